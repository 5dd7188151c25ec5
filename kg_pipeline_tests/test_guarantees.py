"""The guarantees of the README, over random histories of adds, edits, moves, deletes and changes of settings."""

import json
import shutil
from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from kg_pipeline import Workspace
from kg_pipeline.extract.ner import Names
from kg_pipeline.extract.patterns import Patterns
from kg_pipeline.extract.structure import Structure
from kg_pipeline_tests.folders import CHAT_RULE, QuickFolder, rule

PARAGRAPHS = st.sampled_from(
    [
        "# Pricing",
        "## Decisions",
        "## Action items",
        "Present: Isbet Marlune (IM), Tavi Orrel (TO), Zoë Ardévane (ZA)",
        'Isbet Marlune: "Signed off on a 25% discount for Quorvane. Valid through Q3."',
        "Isbet rejected a $900 refund for Quorvane Inc. yesterday.",
        "IM: I'll send the quote by Friday.",
        "- Tavi to book the room\n- Ship 🎉 **Redfinch** in March",
        "RESOLVED: ship it",
        "Kestrow uses Redfinch and `post_entry`. See [[b]] and [[Greyling]]. #billing",
        "I. Marlune works at Quorvane. Isolde Marlune works at Hallowick.",
        "```\nACTION: not a task\n```",
        "There was a long talk about nothing in particular. " * 20,
    ]
)
TEXTS = st.lists(PARAGRAPHS, min_size=1, max_size=6)
NAMES = st.sampled_from(["a.md", "b.md", "team/2026-05-12 b.txt", "team/c.md", "lines.jsonl"])
STEPS = st.one_of(
    st.tuples(st.just("write"), NAMES, TEXTS),
    st.tuples(st.just("edit"), st.integers(0, 9), st.integers(0, 9), PARAGRAPHS),
    st.tuples(st.just("move"), st.integers(0, 9), NAMES),
    st.tuples(st.just("delete"), st.integers(0, 9)),
    st.tuples(st.just("threshold"), st.sampled_from([0.5, 0.85, 0.91, 1.0])),
    st.tuples(st.just("methods"), st.sampled_from([["patterns"], ["ner"], ["patterns", "ner"]])),
    st.tuples(st.just("rules"), st.sampled_from(["", CHAT_RULE, rule("amount > 500", "reject")])),
)
HISTORIES = st.tuples(
    st.dictionaries(NAMES, TEXTS, min_size=2, max_size=4),
    st.lists(st.lists(STEPS, min_size=1, max_size=3), min_size=2, max_size=3),
)


def render(name, paragraphs):
    if name.endswith(".jsonl"):
        mention = {"mentions": [{"start": 0, "end": 4, "type": "thing"}], "published_at": "2026-01-05"}
        return "".join(
            json.dumps({"id": f"line-{n}", "text": text} | mention) + "\n" for n, text in enumerate(paragraphs)
        )
    front = "---\ndate: 2026-05-12\nvia: slack\ntags: [sales]\n---\n" if name == "a.md" else ""
    return front + "\n\n".join(paragraphs) + "\n"


def apply(step, files, options, folder):
    names = sorted(files)
    match step:
        case "write", name, paragraphs:
            files[name] = paragraphs
        case "edit", n, at, paragraph if names:
            old = files[names[n % len(names)]]
            files[names[n % len(names)]] = [*old[: at % len(old)], paragraph, *old[at % len(old) + 1 :]]
        case "move", n, name if names:
            files[name] = files.pop(names[n % len(names)])
        case "delete", n if names:
            del files[names[n % len(names)]]
        case "rules", text:
            folder.write("rules/gate.rules", text)
        case "threshold" | "methods" as option, value:
            options[option] = value
    for name in set(names) - set(files):
        (folder.path / name).unlink(missing_ok=True)


def live(history, folder):
    files, batches = dict(history[0]), history[1]
    options = {"methods": ["patterns", "ner"]}
    for batch in [[], *batches]:
        for step in batch:
            apply(step, files, options, folder)
        folder.configure(**options)
        for name, paragraphs in files.items():
            folder.write(name, render(name, paragraphs))
        assert folder.run().ok


@pytest.fixture(scope="module")
def lived(tmp_path_factory):
    """Gives a workspace that has been run after each batch of a history's steps, and what was extracted for that.

    The tests have one seed, so that each history is lived once.
    """
    known = {}

    def copy(history):
        if (key := json.dumps(history)) not in known:
            with extractions() as asked:
                live(history, folder := QuickFolder(tmp_path_factory.mktemp("lived")))
            known[key] = folder.path, asked
        folder = QuickFolder(tmp_path_factory.mktemp("copy"))
        shutil.copytree(known[key][0], folder.path, dirs_exist_ok=True)
        return folder, known[key][1]

    return copy


@contextmanager
def extractions():
    """Counts what each real extractor is asked to read."""
    asked = Counter()

    def counting(kind):
        real = kind.extract

        def extract(self, view):
            asked[kind.method, view] += 1
            return real(self, view)

        return patch.object(kind, "extract", extract)

    with counting(Patterns), counting(Names), counting(Structure):
        yield asked


@seed(0)
@settings(max_examples=9)
@given(history=HISTORIES)
def test_nothing_is_extracted_twice(lived, history):
    folder, earlier = lived(history)
    with extractions() as asked:
        shutil.rmtree(folder.path / ".kg/derived")
        assert folder.run().chunks.extracted == 0
        assert set((earlier + asked).values()) == {1}


@seed(0)
@settings(max_examples=9)
@given(history=HISTORIES)
def test_the_log_and_the_settings_alone_give_the_same_export(lived, history):
    folder, _ = lived(history)
    with extractions() as asked:
        before = folder.exported()
        for entry in [*folder.path.iterdir(), *(folder.path / ".kg").iterdir()]:
            if entry.name not in ("kg.toml", "rules", ".kg", "log"):
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        assert Workspace(folder.path).rebuild().ok
        assert folder.exported() == before
        assert not asked


@seed(0)
@settings(max_examples=9)
@given(history=HISTORIES)
def test_a_history_leaves_no_residue(lived, history):
    folder, _ = lived(history)
    assert folder.exported() == folder.exported_afresh()


@seed(0)
@settings(max_examples=9)
@given(history=HISTORIES)
def test_every_fact_has_its_evidence(lived, history):
    folder, _ = lived(history)
    texts = {document["id"]: document["text"] for document in folder.rows("documents")}
    entities = folder.names()
    for table in ("mentions", "relations", "decisions", "records"):
        for fact in folder.rows(table):
            text = texts[fact["document"]]
            assert fact["method"] and fact["model"]
            assert all(fact[end] in entities for end in ("src", "tgt", "entity") if end in fact)
            if fact["start"] is None:
                assert table == "relations" and fact["method"] == "structure"
                continue
            assert 0 <= fact["start"] < fact["end"] <= len(text)
            quote = text[fact["start"] : fact["end"]]
            if table == "mentions":
                assert fact["text"] == quote
            elif table != "relations":
                assert fact.get("text", fact.get("title")).split()[0].casefold() in quote.casefold()
