import shutil
from contextlib import closing

import polars as pl
import pytest

from kg_pipeline import KgError, Progress
from kg_pipeline.engine.project import Project
from kg_pipeline.publish.stores.choice import open_vector_store
from kg_pipeline.query.verify import CHECKS, MOST_SPELLINGS
from kg_pipeline_tests.folders import QuickFolder, rule

EXAMPLE = __file__.rpartition("kg_pipeline_tests")[0] + "data/example"


def failing(workspace):
    project = Project(workspace.path, Progress())
    return {check.name for check in CHECKS if check.run(project).faults}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = QuickFolder(tmp_path_factory.mktemp("original"))
    folder.write("team/a.md", "Café ☕. Isbet approved a 25% discount for Quorvane. Tavi will send the map by Friday.")
    folder.write("b.md", "Isbet approved a 90% discount for Hallowick. Isbet works for Kestrow.")
    folder.write("CLAUDE.md", "- Never push to main.\n")
    folder.write("rules/a.rules", rule("percent > 0.5", "reject"))
    folder.run()
    for percent in (0.1, 0.9):
        folder.emit({"src": "Tavi", "tgt": "Newcomer", "relation_type": "APPROVES", "percent": percent})
    folder.assert_fact("Tavi", "KNOWS", "Isbet")
    folder.run()
    return folder


@pytest.fixture
def built(original, workspace):
    shutil.copytree(original.path, workspace.path, dirs_exist_ok=True)
    return workspace


def test_a_sound_workspace_passes_also_when_the_log_is_ahead_or_compacted(built):
    assert failing(built) == set()
    built.emit({"src": "Tavi", "tgt": "Later", "relation_type": "APPROVES"})
    built.compact()
    assert failing(built) == set()


def test_the_example_passes(workspace):
    shutil.copytree(EXAMPLE, workspace.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".kg", "rules"))
    workspace.configure()
    assert workspace.run().ok and failing(workspace) == set()


@pytest.mark.parametrize(
    ("table", "damage", "check"),
    [
        ("mentions", lambda rows: rows.with_columns(pl.col("start") + 1), "spans_are_true"),
        ("passages", lambda rows: rows.with_columns(pl.col("text").str.to_uppercase()), "spans_are_true"),
        ("decisions", lambda rows: rows.with_columns(pl.col("end") + 999), "spans_are_true"),
        ("records", lambda rows: rows.with_columns(document=pl.lit("gone.md")), "spans_are_true"),
        ("entities", lambda rows: rows.filter(pl.col("name") != "Quorvane"), "no_edge_dangles"),
        ("edges", lambda rows: rows.with_columns(tgt=pl.lit("e-0")), "no_edge_dangles"),
        ("documents", lambda rows: rows.with_columns(pl.col("text") + "!"), "projections_match_log"),
        ("passages", lambda rows: rows.slice(1), "projections_match_log"),
        ("decisions", lambda rows: rows.filter(pl.col("answered").ne_missing("REJECT")), "projections_match_log"),
        ("decisions", lambda rows: rows.with_columns(outcome=pl.lit("REJECT")), "projections_match_log"),
        ("edges", lambda rows: rows.filter(kind="decision"), "projections_match_log"),
        ("entities_keys", lambda rows: rows.slice(1), "projections_match_log"),
        (
            "entities",
            lambda rows: rows.with_columns(aliases=pl.lit([str(n) for n in range(MOST_SPELLINGS + 1)])),
            "no_oversized_cluster",
        ),
    ],
)
def test_a_damaged_table_fails_its_check(built, table, damage, check):
    derived = Project(built.path, Progress()).derived
    file = derived.file(derived.receipt("graph_projection"), table)
    damage(pl.read_parquet(file.read_bytes())).write_parquet(file)
    assert check in failing(built)


def test_a_damaged_log_fails_its_check(built):
    next((built.path / ".kg/log").glob("*/extractions.parquet")).write_bytes(b"lost")
    assert failing(built) == {"projections_match_log"}


def test_a_file_that_failed_and_a_fact_outside_the_ontology_fail_theirs_alone(built):
    built.write("c.jsonl", "{")
    built.write("ontology.toml", 'world = "closed"\n[types.customer]\n')
    built.run()
    assert failing(built) == {"no_failed_chunks", "ontology_holds"}


def test_a_lost_vector_fails_its_check(workspace):
    workspace.configure(search="Xenova/all-MiniLM-L6-v2")
    workspace.write("a.md", "Isbet approved a 25% discount for Quorvane.")
    assert workspace.run().ok and failing(workspace) == set()
    with closing(open_vector_store("lancedb", Project(workspace.path, Progress()).paths)) as store:
        store.delete(space := min(store.spaces()), [min(store.keys(space))])
    assert failing(workspace) == {"vectors_match_graph"}


def test_nothing_passes_before_it_is_built(workspace):
    with pytest.raises(KgError, match="has not been built"):
        failing(workspace)
