"""Answers from tables that are a base and a patch."""

import shutil

import polars as pl
import pytest

from kg_pipeline import KgError
from kg_pipeline.query import links
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.schema import patches
from kg_pipeline.store import table_files
from kg_pipeline.store.derived import Derived
from kg_pipeline_tests.folders import QuickFolder, marked

FIRST = {
    "a": ("Harbour works", "[Isbet Marlune|person] works at [Quorvane|organization]. They like the harbour works."),
    "c": ("Valves", "[Tavi Orrel|person] approved $500 for [Quorvane|organization].\n\nACTION: [Tavi|person] to pay"),
    "e": ("Tides", "[Oda Brenlow|person] works at [Kestrow|organization], which reads about valves and lilacfern."),
}
NEW = ("Valves", "[Oda|person] approved $900 for [Redfinch|organization]. [Isbet Marlune|person] saw the tides.")


def write(workspace, name, title, text):
    workspace.write_lines(f"{name}.jsonl", {"id": name, "title": title, "published_at": "2026-05-01"} | marked(text))


def answers(workspace):
    def attempt(ask, *given, **options):
        try:
            return ask(*given, **options)
        except KgError as error:
            return str(error)

    return [
        workspace.search("what was decided on the valves of Isbet Marlune?"),
        workspace.search("harbour works tides", type="person", since="2026"),
        *(workspace.search("Oda approved", among=kind) for kind in ("entities", "decisions")),
        *(attempt(ask, name) for ask in (workspace.show, workspace.neighbours) for name in ("marlune", "Kestrow")),
        workspace.entities("o", limit=3, offset=1),
        workspace.documents("e"),
        workspace.document("c"),
        workspace.overview()["edge_types"],
    ]


@pytest.fixture
def patched(workspace, monkeypatch):
    monkeypatch.setattr(table_files, "FOLDED_FROM", 100)
    # As if the changes were many and scattered.
    monkeypatch.setattr(patches, "_MOST_PIECES", 1)
    for name, document in FIRST.items():
        write(workspace, name, *document)
    workspace.run()
    return workspace


def test_a_server_answers_from_patches_as_from_a_rebuild_and_indexes_no_base_again(patched, tmp_path, monkeypatch):
    answers(patched)
    indexed, phrases = [], links._Phrases
    monkeypatch.setattr(links, "_Phrases", lambda rows: indexed.extend(rows["phrase"]) or phrases(rows))
    write(patched, "b", *NEW)
    patched.run()
    answers(patched)
    write(patched, "a", "Cranes", FIRST["a"][1])
    patched.delete("e.jsonl")
    patched.run()
    found, tables = answers(patched), Derived(patched._paths).manifest().tables
    assert all("." in tables[name] for name in ("documents", "passages", "entities", "mentions", "edges"))
    assert "Cranes" in indexed and "Harbour works" not in indexed and patched.verify()["ok"]

    fresh = QuickFolder(shutil.copytree(patched.path, tmp_path / "fresh"))
    assert fresh.rebuild().ok and answers(fresh) == found


def test_a_purge_leaves_no_word_in_the_index_of_a_base_or_of_a_patch(patched):
    write(patched, "b", "Ferns", "The lilacfern grows.")
    patched.run()
    for name in "be":
        patched.delete(f"{name}.jsonl")
    patched.run()
    for name in "be":
        patched.purge(name)
    assert not [
        file for file in patched.path.glob(".kg/derived/*/*") if "lilacfern" in str(pl.read_parquet(file).rows())
    ]


def test_a_question_to_an_earlier_state_throws_out_nothing_of_the_present(patched):
    def snapshot():
        return Snapshot(patched._paths, Derived(patched._paths).manifest(), patched._shelf)

    earlier = snapshot()
    write(patched, "b", *NEW)
    patched.run()
    kept = snapshot().kept("thing", ["documents"], object)
    assert earlier.kept("thing", ["documents"], object) is not kept is snapshot().kept("thing", ["documents"], object)
