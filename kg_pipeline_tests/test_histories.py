"""The seven guarantees, while edits, runs, emits, judgements, settings, compactions and rebuilds mix at random."""

import shutil
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from kg_pipeline import KgError
from kg_pipeline.query.verify import CHECKS
from kg_pipeline_tests import folders
from kg_pipeline_tests.folders import QuickFolder
from kg_pipeline_tests.test_guarantees import NAMES, TEXTS, extractions, render

PEOPLE = st.sampled_from(["Isbet Marlune", "I. Marlune", "Isolde Marlune", "Tavi Orrel", "Quorvane"])
LIMITS = st.sampled_from([0.1, 0.3])
PEOPLES_OWN = ("judgements", "emits")


class Team(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.home = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.asked = self.stack.enter_context(extractions())
        self.notes, self.neighbour = QuickFolder(self.home / "notes"), QuickFolder(self.home / "neighbour")
        self.broken, self.answers, self.limit = set(), {}, None

    @initialize(texts=st.dictionaries(NAMES, TEXTS, min_size=2, max_size=3), limit=LIMITS)
    def start(self, texts, limit):
        self.neighbour.write("a.md", "Zanzibar uses Marzipan.")
        self.neighbour.run()
        for name, paragraphs in texts.items():
            self.write(name, paragraphs)
        self.change_the_rule(limit)
        self.run()

    @rule(name=NAMES, paragraphs=TEXTS)
    def write(self, name, paragraphs):
        self.notes.write(name, render(name, paragraphs))
        self.broken.discard(name)

    @rule(name=NAMES)
    def delete(self, name):
        (self.notes.path / name).unlink(missing_ok=True)
        self.broken.discard(name)

    @rule()
    def spoil_a_file(self):
        self.notes.write("lines.jsonl", "{\n")
        self.broken.add("lines.jsonl")

    @rule(threshold=st.sampled_from([0.5, 0.85, 1.0]))
    def change_the_threshold(self, threshold):
        self.notes.configure(threshold=threshold)

    @rule(limit=LIMITS)
    def change_the_rule(self, limit):
        self.notes.write("rules/a.rules", folders.rule(f"percent > {limit}"))
        self.limit = limit

    @rule(src=PEOPLE, percent=st.sampled_from([0.05, 0.2, 0.4]))
    def emit(self, src, percent):
        # A name may be ambiguous.
        with suppress(KgError):
            answer = self.notes.emit({"src": src, "tgt": "Hallowick", "relation_type": "APPROVES", "percent": percent})
            self.answers[answer["id"]] = answer["outcome"] == ("FLAG" if percent > self.limit else "PASS")

    @rule(verb=st.sampled_from(["merge", "separate"]), one=PEOPLE, other=PEOPLE)
    def judge(self, verb, one, other):
        with suppress(KgError):
            getattr(self.notes, verb)(one, other)

    @rule()
    def compact(self):
        before = self.notes.status().stale
        self.notes.compact()
        assert self.notes.status().stale == before

    @rule()
    def rebuild(self):
        self.notes.run()
        before = self.notes.exported()
        shutil.rmtree(self.notes.path / ".kg/derived")
        assert self.notes.rebuild().ok and self.notes.exported() == before, "replay"

    @rule()
    def run(self):
        assert self.notes.run().ok == (not self.broken), "failure is never success"
        assert set(self.asked.values()) == {1}, "extract once"
        project = self.notes._open()
        assert not [one.name for one in CHECKS if one.is_damage and one.run(project).faults], "evidence"
        decisions = {one["id"]: one for one in self.notes.rows("decisions")}
        assert all(self.answers.values()) and self.answers.keys() <= decisions.keys(), "one gate"
        for one in decisions.values():
            assert one["outcome"] == ("FLAG" if (one["percent"] or 0) > self.limit else "PASS"), "one gate"
        exported = self.notes.exported()
        assert "Zanzibar" not in str(exported) and len(self.neighbour.rows("documents")) == 1, "sealed"
        assert self.broken or exported == self.afresh(project.log), "no residue"

    def afresh(self, log):
        """A first run on the present files, with what people and programs have said."""
        counted = self.asked.copy()
        with tempfile.TemporaryDirectory() as scratch:
            copy = QuickFolder(Path(scratch))
            shutil.copytree(self.notes.path, scratch, ignore=shutil.ignore_patterns(".kg"), dirs_exist_ok=True)
            copy._log().commit(**{kind: log.read(kind).to_dicts() for kind in PEOPLES_OWN})
            assert copy.run().ok
            self.asked.clear()
            self.asked.update(counted)
            return copy.exported()

    def teardown(self):
        with self.stack:
            if self.limit:
                self.run()


TestTeam = Team.TestCase
TestTeam.settings = settings(max_examples=4, stateful_step_count=15)
