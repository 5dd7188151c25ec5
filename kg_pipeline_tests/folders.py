"""A workspace that a test can edit, run and read in a line each."""

import json
import re
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from click.testing import CliRunner

from kg_pipeline import Workspace
from kg_pipeline.cli import main
from kg_pipeline.engine.run import refresh
from kg_pipeline.publish.stores.choice import open_vector_store
from kg_pipeline.store.paths import Paths

CHAT_RULE = """\
rule "deep discounts in chat go to finance" priority 10
when
    sim(relation_type, APPROVAL) > 0.4    # soft: any wording of an approval
    and percent > 0.15                    # hard
    and approved_via == "slack"
then
    flag("Discount above 15% agreed in chat")
end
"""


def rule(condition, verb="flag"):
    return f'rule "limit"\nwhen\n    {condition}\nthen\n    {verb}("Over the limit")\nend\n'


def marked(text):
    """A text and its mentions, from "[Isbet Marlune|person] met [Quorvane]."."""
    plain, mentions = "", []
    for n, part in enumerate(re.split(r"\[(.*?)\]", text)):
        name, _, kind = part.partition("|") if n % 2 else (part, "", "")
        if n % 2:
            mentions.append({"start": len(plain), "end": len(plain + name), "type": kind or "other"})
        plain += name
    return {"text": plain, "mentions": mentions}


class Folder(Workspace):
    """Its runs go through Dagster, as a user's do."""

    def __init__(self, path):
        path.mkdir(parents=True, exist_ok=True)
        super().__init__(path)
        self.configure()

    def configure(self, top="", *, methods=("patterns",), search="none", threshold=0.85, extraction="", llm=""):
        self.write(
            "kg.toml",
            f"{top}\n[extraction]\nmethods = {json.dumps(methods)}\n{extraction}\n"
            f"[llm]\n{llm}\n[consolidation]\nthreshold = {threshold}\n[embeddings]\nsearch = {json.dumps(search)}\n",
        )

    def write(self, name, content):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)

    def write_lines(self, name, *lines):
        self.write(name, "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines))

    def write_names(self, name, **documents):
        """JSON Lines with supplied mentions. A document is a text that marks them as [Isbet|person]."""
        self.write_lines(name, *({"id": key} | marked(text) for key, text in documents.items()))

    def delete(self, name):
        (self.path / name).unlink()

    def rows(self, table):
        return self.table(table).to_dicts()

    def names(self):
        return {entity["id"]: entity["name"] for entity in self.rows("entities")}

    def triples(self):
        names = self.names()
        return {(names[row["src"]], row["type"], names[row["tgt"]]) for row in self.rows("relations")}

    def exported(self):
        with tempfile.TemporaryDirectory() as out:
            return {file.name: file.read_text(encoding="utf-8") for file in self.export(out)}

    def exported_afresh(self):
        """The export of a first run on a copy of the files."""
        with tempfile.TemporaryDirectory() as scratch:
            copy = type(self)(Path(scratch))
            shutil.copytree(self.path, scratch, ignore=shutil.ignore_patterns(".kg"), dirs_exist_ok=True)
            assert copy.run().ok
            return copy.exported()

    def stored(self):
        """Every file of the log and the stores, with the time of its last write."""
        files = (file for file in (self.path / ".kg").rglob("*") if file.is_file() and file.suffix != ".lock")
        return {file: file.stat().st_mtime_ns for file in files}

    def vector_keys(self, store="lancedb"):
        with closing(open_vector_store(store, Paths(self.path))) as opened:
            return {space: opened.keys(space) for space in sorted(opened.spaces())}

    def kg(self, *arguments, input=None):
        return CliRunner().invoke(main, [*arguments, "-w", str(self.path)], input=input, catch_exceptions=False)


class QuickFolder(Folder):
    """Its runs call the assets' stages directly, which spares a test of something else Dagster's half second."""

    _materialize = staticmethod(refresh)
