"""Try cosmic-ray's mutants much faster than `cosmic-ray exec`, and without writing to a source file.

    pip install cosmic-ray
    cosmic-ray init .ci/cosmic-ray.toml /tmp/mutants.sqlite
    python .ci/mutate.py /tmp/mutants.sqlite
    cr-report --show-diff --surviving-only /tmp/mutants.sqlite

Tests are collected once. Each mutant gets a fork, which runs only the tests that reach its line, and stops at the first
failure. Tests that use hypothesis or a workspace are left out, unless `--slow` is given. A second call tries only the
survivors and what is still pending.
"""

import argparse
import ast
import difflib
import gc
import os
import pickle
import shlex
import signal
import sys
import tempfile
import threading
import time
import tomllib
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path

os.environ |= {
    "RUST_BACKTRACE": "0",
    "POLARS_MAX_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
}

import pytest
from cosmic_ray.ast import get_ast
from cosmic_ray.mutating import MutationVisitor
from cosmic_ray.plugins import get_operator
from cosmic_ray.work_db import WorkDB, use_db
from cosmic_ray.work_item import TestOutcome, WorkerOutcome, WorkResult

from kg_pipeline.models import embeddings
from kg_pipeline.schema.reports import Progress

CONFIG = tomllib.loads(Path(__file__).with_name("cosmic-ray.toml").read_text())["cosmic-ray"]


class Source:
    def __init__(self, path):
        self.path, self.text = path, Path(path).read_text()
        self.module = import_module(path.removesuffix(".py").replace("/", "."))
        self._tree = pickle.dumps(get_ast(self.text))
        hints = (
            getattr(node, key, None) for node in ast.walk(ast.parse(self.text)) for key in ("annotation", "returns")
        )
        self._hints = [((one.lineno, one.col_offset), (one.end_lineno, one.end_col_offset)) for one in hints if one]

    def is_annotation(self, position):
        return any(start <= tuple(position) < end for start, end in self._hints)

    def mutated(self, mutation):
        visitor = MutationVisitor(mutation.occurrence, get_operator(mutation.operator_name)())
        return visitor.walk(pickle.loads(self._tree)).get_code()

    def install(self, text):
        """Run the text as this module, and hand its definitions to whoever has imported the old ones."""
        old = dict(new := vars(self.module))
        exec(compile(text, self.module.__file__, "exec"), new)
        for names in [vars(module) for name, module in sys.modules.items() if name.startswith("kg_pipeline")]:
            names.update({name: new[name] for name in old.keys() & names.keys() if names[name] is old[name]})
        for name, base in old.items():
            for heir in base.__subclasses__() if isinstance(base, type) and base is not new[name] else ():
                heir.__bases__ = tuple(new[name] if one is base else one for one in heir.__bases__)


def forked(work):
    """What the work returns, or None if it ran out of time or crashed."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            gc.disable()
            with os.fdopen(writer, "wb") as pipe:
                pickle.dump(work(), pipe)
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return pickle.loads(answer) if answer else None


class Mutants:
    """A pytest plugin. This process must run no query itself, since Polars' threads do not survive a fork."""

    def __init__(self, db, options):
        self.db, self.options, self.has_failed = db, options, False
        self.sources = {path: Source(path) for path in CONFIG["module-path"] if options.only in path}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call):
        # Wording a failure takes longer than most tests.
        if call.excinfo:
            self.has_failed, call.excinfo = True, None

    def passes(self, test, following):
        test.ihook.pytest_runtest_protocol(item=test, nextitem=following)
        return not self.has_failed

    def survey(self, tests):
        """Each test's seconds of CPU time and the lines that it reaches, and the modules that they all import."""
        files = {source.module.__file__: path for path, source in self.sources.items()}

        def trace(frame, *_):
            if path := files.get(frame.f_code.co_filename):
                lines.add((path, frame.f_lineno))
                return trace
            return None

        found = {}
        for source in self.sources.values():
            source.install(source.text)
        threading.settrace(trace)
        sys.settrace(trace)
        for test, following in zip(tests, [*tests[1:], None], strict=True):
            lines, start = set(), time.process_time()
            if not self.passes(test, following):
                return f"{test.nodeid} fails without a mutant"
            found[test.nodeid] = time.process_time() - start, lines
        return found, list(sys.modules)

    def killer(self, source, text, tests, seconds):
        try:
            source.install(text)
        except Exception:
            return "import"
        for test, following in zip(tests, [*tests[1:], None], strict=False):
            # CPU time tells an endless loop from a busy machine; the alarm is for a deadlock.
            signal.setitimer(signal.ITIMER_PROF, 1.5 + 3 * seconds[test.nodeid])
            signal.alarm(int(CONFIG["timeout"]))
            if not self.passes(test, following):
                return test.nodeid
        return ""

    def pytest_runtestloop(self, session):
        tests = [
            test
            for test in session.items
            if self.options.slow or not ("workspace" in test.fixturenames or hasattr(test.obj, "hypothesis"))
        ]
        found = "the tests cannot be collected" if session.testsfailed else forked(lambda: self.survey(tests))
        if not isinstance(found, tuple):
            pytest.exit(str(found), 1)
        survey, imported = found
        for name in imported:
            with suppress(ImportError):
                import_module(name)
        seconds = {name: taken for name, (taken, _) in survey.items()}
        survivors = [job for job, result in self.db.completed_work_items if result.test_outcome == TestOutcome.SURVIVED]
        jobs, kills = [*self.db.pending_work_items, *survivors], defaultdict(Counter)
        for path, source in self.sources.items():
            own = [job for job in jobs if str(job.mutations[0].module_path) == path]
            in_module = [test for test in tests if any(path == file for file, _ in survey[test.nodeid][1])]
            for job in sorted(own, key=lambda job: job.mutations[0].start_pos):
                (mutation,) = job.mutations
                if source.is_annotation(mutation.start_pos):
                    self.db.set_result(job.job_id, WorkResult(worker_outcome=WorkerOutcome.SKIPPED))
                    continue
                line, text = (path, mutation.start_pos[0]), source.mutated(mutation)
                # Constants and decorators run on import, so no test reaches their lines.
                chosen = [test for test in in_module if line in survey[test.nodeid][1]] or in_module
                chosen.sort(key=lambda one: (-kills[line][one.nodeid], -kills[path][one.nodeid], seconds[one.nodeid]))
                killer = forked(partial(self.killer, source, text, chosen, seconds))
                kills[line][killer] += 1
                kills[path][killer] += 1
                result = WorkResult(
                    worker_outcome=WorkerOutcome.NORMAL,
                    test_outcome=TestOutcome.SURVIVED if killer == "" else TestOutcome.KILLED,
                    output="timeout or crash" if killer is None else killer,
                    diff="\n".join(difflib.unified_diff(source.text.split("\n"), text.split("\n"), n=0, lineterm="")),
                )
                self.db.set_result(job.job_id, result)
            print(f"{path}: {kills[path]['']} survivors", flush=True)
        return True


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("session", help="the file that `cosmic-ray init` wrote")
    parser.add_argument("tests", nargs="*", help="in place of those in cosmic-ray.toml")
    parser.add_argument("--only", default="", help="a part of the paths of the modules to mutate")
    parser.add_argument("--slow", action="store_true", help="also run tests that use hypothesis or a workspace")
    options = parser.parse_intermixed_args()
    # Loaded here, the model is shared by all forks.
    load = embeddings.load_concept_model
    (loaded := cache(lambda name: load(name, Progress())))("minishlab/potion-retrieval-32M")
    embeddings.load_concept_model = lambda name, *_: loaded(name)
    tests = options.tests or shlex.split(CONFIG["test-command"])[1:]
    with use_db(options.session, WorkDB.Mode.open) as db, tempfile.TemporaryDirectory() as scratch:
        quiet = [f"-pno:{name}" for name in ("terminal", "cacheprovider", "logging", "warnings", "capture")]
        return pytest.main([*quiet, f"--basetemp={scratch}/tests", *tests], [Mutants(db, options)])


if __name__ == "__main__":
    sys.exit(main())
