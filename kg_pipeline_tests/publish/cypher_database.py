"""ArcadeDB, which runs Neo4j's dialect of Cypher unchanged. Its Java machine is kept out of the tests' own process."""

import atexit
import os
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import cache
from multiprocessing import get_context
from pathlib import Path


class CypherError(Exception):
    pass


class Database:
    """It builds each index again for every set of labels, which is slow, and fails within a batch's transaction."""

    has_indexes = False

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        return self

    def __exit__(self, *_):
        with self._folder:
            _process().submit(_close, self._folder.name).result()

    def run(self, statement):
        if statement.startswith(("CREATE CONSTRAINT", "CREATE INDEX")) and not self.has_indexes:
            return []
        return _process().submit(_run, self._folder.name, statement).result()

    def load(self, script):
        for statement in statements_of(script):
            self.run(statement)


def statements_of(script):
    *statements, rest = script.split(";\n")
    assert not rest
    return statements


@cache
def _process():
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(), ignore_errors=True)
    return ProcessPoolExecutor(1, get_context("spawn"), _start, (folder,))


def _start(folder):
    # It logs to the working folder and to its standard streams. And no run is long enough to gain from compiling.
    os.environ["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1"
    os.chdir(folder)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


@cache
def _opened(folder):
    import arcadedb_embedded

    return arcadedb_embedded.create_database(str(Path(folder, "graph")))


def _run(folder, statement):
    database = _opened(folder)
    try:
        # Without one, it cannot give a node two relationships in a statement.
        with database.transaction() if "MERGE (a)" in statement else nullcontext():
            result = database.command("opencypher", statement)
            return [tuple(row.values()) for row in (result.to_list() if result else ())]
    except Exception as error:
        raise CypherError(f"{error}\n{statement}") from None


def _close(folder):
    _opened(folder).close()
