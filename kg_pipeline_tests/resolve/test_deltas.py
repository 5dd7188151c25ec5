"""A run reads only the documents that a change concerns, and ends where a full build would."""

import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from kg_pipeline import KgError
from kg_pipeline.engine.stages.consolidated_entities import CONSOLIDATED_ENTITIES
from kg_pipeline.resolve import tallies
from kg_pipeline.resolve.matching import changes
from kg_pipeline.store import table_files
from kg_pipeline_tests.folders import QuickFolder, marked
from kg_pipeline_tests.folders import rule as limit


@pytest.fixture(autouse=True)
def small_changes(monkeypatch):
    """In a workspace this small, any change would be taken for one of everything."""
    monkeypatch.setattr(changes, "ALL_FROM", 1)
    monkeypatch.setattr(tallies, "_MANY_VOTES", 0)
    monkeypatch.setattr(table_files, "FOLDED_FROM", 100)


def day(*messages):
    return json.dumps([{"type": "message", **one} for one in messages])


def mail(sender, body, **headers):
    lines = {"From": f"{sender} <{sender.split()[0]}@example.com>", "Subject": "Racks", **headers}
    return "".join(f"{name.replace('_', '-')}: {value}\n" for name, value in lines.items()) + f"\n{body}\n"


def call(*turns):
    return "".join(json.dumps({"speaker": speaker, "text": text}) + "\n" for speaker, text in turns)


def supplied(name, text):
    return json.dumps({"id": name} | marked(text)) + "\n"


ASKED = {"username": "Tavi Orrel", "ts": "1778578200.1", "text": "Can I buy the Kestrow licence for $7,500?"}
ANSWER = {"username": "Oda Brenn", "ts": "1778664600.1", "thread_ts": ASKED["ts"], "text": "Approved."}
QUOTE = "Hallowick quoted $24,000 for the racks."
PAIRS = {
    "a thread": (("slack/buying/2026-05-13.json", day(ANSWER)), ("slack/buying/2026-05-12.json", day(ASKED))),
    "a reply": (
        ("mail/yes.eml", mail("Oda Brenn", "Approved.", Message_ID="<2@x>", In_Reply_To="<1@x>")),
        ("mail/ask.eml", mail("Tavi Orrel", "May I order the racks for $9,100?", Message_ID="<1@x>")),
    ),
    "a wikilink": (("plan.md", "See [[The Budget]]."), ("money.md", "---\naliases: [The Budget]\n---\nSums.")),
    "a number": (
        ("fork.md", "We like 8141. So 8141 goes in. Tavi Orrel owns Redfinch."),
        ("eip.md", "EIP-8141 is new."),
    ),
    "a type": (
        ("left.md", "Ilse Tarrow left Dunmere."),
        ("roles.jsonl", supplied("roles", "[Dunmere|location] is far.")),
    ),
    "a first name": (
        ("note.md", "DECISION: zorvan signed off on the hall."),
        ("who.jsonl", call(("Zorvan Pell", "Hi."))),
    ),
    "a label": (
        ("one.jsonl", call(("Essa Kirn | Ulm Dastry", "Hello."))),
        ("two.jsonl", call(("Essa Kirn | Corvo Tessaly", "Hello again."))),
    ),
    "a wording": (("quote-1.md", QUOTE), ("quote-2.md", QUOTE)),
    "a fuller name": (
        ("short.md", "ACTION: I. Marlunet to send the contract"),
        ("long.jsonl", supplied("long", "[Isbeth Marlunet|person] sails.")),
    ),
    "an ending": (
        ("2026-01-05.md", "Perrin Vole works at Marrowgate Ltd."),
        ("2026-03-05.md", "Perrin Vole no longer works at Marrowgate Ltd."),
    ),
    "a reversal": (
        ("2026-02-01.md", "DECISION: we will use Postgres for billing."),
        ("2026-04-01.md", "DECISION: we will not use Postgres for billing."),
    ),
}
"""In each, the second file changes what is made of the first."""
FILES = dict(file for pair in PAIRS.values() for file in pair)
PUBLISHED = "mentions", "relations", "statements", "records", "figures"


def started(path):
    folder = QuickFolder(path)
    folder.write("rules/a.rules", limit("amount > 1000"))
    folder.write("slack/channels.json", '[{"id": "C1", "name": "buying"}]')
    folder.write("other.md", "Nothing to do with the rest.")
    return folder


def consolidated(folder):
    derived = folder._open().derived
    receipt = derived.receipt("consolidated_entities")
    return {name: derived.read(receipt, name).to_dicts() for name in receipt.tables}, receipt.details["read"]


def assert_as_a_full_build(folder):
    tables, _ = consolidated(folder)
    folder.rebuild()
    assert tables == consolidated(folder)[0]


@pytest.mark.parametrize(("first", "second"), PAIRS.values(), ids=PAIRS)
def test_a_document_is_read_again_when_another_changes_its_meaning(tmp_path, first, second):
    def of_the_first():
        tables, _ = consolidated(folder)
        return [[row for row in tables[name] if row["document"] == first[0]] for name in PUBLISHED]

    folder = started(tmp_path)
    folder.write(*first)
    folder.run()
    alone = of_the_first()
    folder.write(*second)
    folder.run()
    assert of_the_first() != alone and consolidated(folder)[1] <= 2
    assert_as_a_full_build(folder)
    folder.delete(second[0])
    folder.run()
    assert of_the_first() == alone and consolidated(folder)[1] <= 1


def test_a_change_reads_its_own_document_and_a_merge_or_a_threshold_those_with_the_names(tmp_path):
    folder = started(tmp_path)
    for name, text in FILES.items():
        folder.write(name, text)
    folder.run()
    assert consolidated(folder)[1] == len(FILES) + 1
    folder.write("new.md", "Lunch is at noon.")
    folder.run()
    assert consolidated(folder)[1] == 1
    folder.merge("Zorvan Pell", "Isbeth Marlunet")
    assert consolidated(folder)[1] <= 2
    folder.configure(threshold=0.99)
    folder.run()
    assert 0 < consolidated(folder)[1] <= 4


def test_a_merge_reads_only_the_documents_in_which_it_changes_more_than_an_id(tmp_path):
    folder = started(tmp_path)
    folder.write("ids.md", "Tavi Orrel works at Kestrow Ltd. Tavi Orrel approved $900 for Hallowick Inc.")
    folder.write("both.md", "Tavi Orrel reports to Isbet Marlune.")
    folder.write("task.md", "ACTION: Tavi Orrel to send the contract")
    folder.write("more.md", "Isbet Marlune works at Kestrow Ltd. Isbet Marlune owns Redfinch.\n" * 3)
    folder.run()
    folder.merge("Tavi Orrel", "Isbet Marlune")
    assert consolidated(folder)[1] == 2
    assert_as_a_full_build(folder)


def test_a_new_document_compares_and_clusters_only_the_names_near_its_own(tmp_path):
    folder = started(tmp_path)
    people = [
        f"{a}{b}an {b.title()}{a.lower()}ow" for a in ("Bar", "Cor", "Dul", "Fen") for b in ("lith", "mund", "rask")
    ]
    folder.write("people.jsonl", "".join(supplied(name, f"[{name}|person] sails.") for name in people))
    folder.run()
    folder.write("new.jsonl", supplied("new", "[B. Lithbarow|person] rows."))
    folder.run()
    work = folder._open().derived.receipt("consolidated_entities").details
    assert (work["read"], work["compared"], work["clustered"]) == (1, 1, 2)
    assert_as_a_full_build(folder)


class Changes(RuleBasedStateMachine):
    @initialize(names=st.sets(st.sampled_from(sorted(FILES)), min_size=8))
    def start(self, names):
        self.scratch = tempfile.mkdtemp()
        self.folder, self.threshold, self.closed = started(Path(self.scratch)), 0.85, ["money.md"]
        for name in names:
            self.folder.write(name, FILES[name])

    def teardown(self):
        shutil.rmtree(getattr(self, "scratch", ""), ignore_errors=True)

    @rule(names=st.sets(st.sampled_from(sorted(FILES)), min_size=1, max_size=6))
    def add_or_delete(self, names):
        for name in names:
            self.folder.delete(name) if (self.folder.path / name).exists() else self.folder.write(name, FILES[name])

    @rule(texts=st.lists(st.sampled_from([text for name, text in FILES.items() if name.endswith(".md")]), max_size=4))
    def edit(self, texts):
        self.folder.write("other.md", "Notes.\n\n" + "\n\n".join(texts))

    @rule(action=st.sampled_from(["merge", "separate", "emit", "dismiss"]), a=st.integers(0, 99), b=st.integers(0, 99))
    def judge(self, action, a, b):
        names = [one["name"] for one in self.folder.entities(type="person")] or ["Nobody"]
        ends, items = (names[a % len(names)], names[b % len(names)]), self.folder.review_queue("possible")
        with suppress(KgError):
            if action == "emit":
                self.folder.emit({"src": ends[0], "tgt": ends[1], "relation_type": "PAYS", "amount": a})
            elif action == "dismiss":
                self.folder.review({one["id"]: bool(b % 2) for one in items[:1]})
            else:
                getattr(self.folder, action)(*ends)

    @rule(threshold=st.sampled_from([0.7, 0.85, 1.0]), closed=st.lists(st.sampled_from(sorted(FILES)), min_size=1))
    def configure(self, threshold, closed):
        self.threshold, self.closed = threshold, closed

    @invariant()
    def it_equals_a_full_build_and_so_does_a_readers_view(self):
        present = [name for name in self.closed if (self.folder.path / name).exists()] or ["other.md"]
        access = f'\n[[access]]\npaths = {json.dumps(present)}\nreaders = ["hr"]'
        self.folder.configure(threshold=self.threshold, extraction=access)
        assert self.folder.run(allow_empty=True).ok
        assert self.folder.verify() == {"ok": True, "problems": [], "not_replayed": None}
        view = self.folder.reading_as()._open()
        receipt = view.derived.receipt(CONSOLIDATED_ENTITIES.name)
        view.afresh = True
        afresh = CONSOLIDATED_ENTITIES.build(view)
        for name in receipt.tables:
            assert view.derived.read(receipt, name).equals(view.derived.read(afresh, name)), name


TestChanges = Changes.TestCase
# Shrinking would take minutes, and the steps are few.
TestChanges.settings = settings(max_examples=2, stateful_step_count=6, phases=[Phase.generate])
