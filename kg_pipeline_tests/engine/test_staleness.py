import shutil
import subprocess
import sys

import pytest

from kg_pipeline_tests.folders import QuickFolder, rule

PROJECTIONS = ["graph_projection", "vector_projection"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    workspace = QuickFolder(tmp_path_factory.mktemp("original"))
    workspace.write("a.md", "Isbet Marlune approved a 25% discount for Quorvane.\n\nIsbet works at Kestrow.")
    workspace.write("rules/a.rules", rule("percent > 0.5"))
    assert len(workspace.run().materialized) == 6
    return workspace


@pytest.fixture
def built(original, workspace):
    shutil.copytree(original.path, workspace.path, dirs_exist_ok=True)
    # Takes note of the copies' times.
    assert not workspace.run().materialized
    return workspace


def test_a_new_threshold_extracts_nothing_and_starts_at_consolidation(built):
    assert "Isbet" not in built.names().values()
    built.configure(threshold=0.99)
    assert built.status().stale == ["consolidated_entities", "gated_decisions", *PROJECTIONS]
    report = built.run()
    assert (report.chunks.extracted, report.documents.unchanged) == (0, 1)
    assert report.materialized == ["consolidated_entities", "gated_decisions", *PROJECTIONS]
    assert "Isbet" in built.names().values()


def test_a_new_rule_starts_at_the_gate_and_judges_history_again(built):
    for limit, outcome in ((0.2, "FLAG"), (0.5, "PASS")):
        built.write("rules/a.rules", rule(f"percent > {limit}"))
        assert built.run().materialized == ["gated_decisions", *PROJECTIONS]
        assert built.decisions()[0]["outcome"] == outcome


def test_a_new_search_model_gets_a_new_index_and_nothing_else(built):
    built.configure(search="Xenova/all-MiniLM-L6-v2")
    assert built.run().materialized == ["vector_projection"]
    assert built.search("price reduction")


def test_a_run_with_nothing_to_do_writes_nothing(built):
    before = built.stored()
    built.write("rules/a.rules", "# Only a comment is new.\n" + rule("percent > 0.5"))
    (built.path / "a.md").touch()
    report = built.run()
    assert (report.materialized, report.documents.unchanged, report.chunks.reused) == ([], 1, 1)
    assert built.stored() == before


def test_a_file_that_is_no_source_stops_at_the_first_asset(built):
    built.write("logo.gif", b"GIF89a")
    assert built.run().materialized == ["source_documents"]


def test_a_run_replaces_what_was_deleted(built):
    before = built.exported()
    shutil.rmtree(built.path / ".kg/derived")
    assert built.run().chunks.extracted == 0
    assert built.exported() == before and built.search("discount")


def test_many_runs_leave_one_generation_of_each_table(built):
    for n in range(4):
        built.write("b.md", f"Kestrow uses Redfinch {n}.")
        built.run()
    names = [file.name for file in built.path.glob(".kg/derived/*/*")]
    assert "relations.parquet" in names and len(names) == len(set(names))


def test_a_table_that_has_not_changed_is_not_written_again(built):
    before = built.stored()
    built.write("rules/a.rules", rule("percent > 0.01"))
    built.run()
    written = {file.stem for file in built.stored().keys() - before.keys() if "derived" in file.parts}
    assert {"decisions", "audit"} <= written and not written & {"documents", "passages_terms", "decisions_terms"}


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        (["run"], "dagster polars langgraph"),
        (["status"], "dagster polars langgraph"),
        (["decisions"], "dagster lancedb"),
        (["search", "a"], "dagster lancedb"),
    ],
)
def test_an_idle_run_and_the_queries_do_not_import_what_they_do_not_use(built, command, unwanted):
    script = f"import sys, kg_pipeline.cli as cli; cli.main({command}, standalone_mode=False); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], cwd=built.path, capture_output=True, text=True, check=True)
    assert set(unwanted.split()).isdisjoint(done.stdout.splitlines()[-1].split())
