import csv
import json

import pyarrow.parquet as pq
import pytest

from kg_pipeline import KgError

CONTRACT = {
    "documents": "id title published_at text",
    "mentions": "document start end text type entity method model",
    "entities": "id name type aliases",
    "relations": "id src type tgt document start end method model confidence valid_from valid_until",
    "decisions": "id src tgt relation_type polarity decided_at document start end amount currency percent outcome "
    "needs_review supporting_sentences temporal_info quantitative_data decision_trace provenance approved_by "
    "approved_via valid_from valid_until policy_ref confidence_score",
    "audit": "decision rule outcome reason matched_concept score threshold model_id",
    "records": "id class title fields document start end",
    "memories": "id text section type triggers document start end",
}
AWKWARD = ["=1+1", "R&D <East>", 'O\'Tarn "North", Ltd\\', "bell\x07\u2028two"]


@pytest.fixture
def built(workspace):
    lines = [
        {"id": str(n), "text": name, "mentions": [{"start": 0, "end": len(name)}]} for n, name in enumerate(AWKWARD)
    ]
    workspace.write_lines("names.jsonl", *lines, {"id": "t", "text": "TODO: book a room"})
    workspace.run()
    return workspace


def test_every_format_has_the_contracts_tables_and_text_stays_text(built, tmp_path):
    for format in ("jsonl", "csv", "parquet"):
        built.export(tmp_path, format=format)
    for table, columns in CONTRACT.items():
        assert set(columns.split()) <= set(pq.read_schema(tmp_path / f"{table}.parquet").names)
    assert pq.read_table(tmp_path / "mentions.parquet")["text"].to_pylist() == AWKWARD
    assert [json.loads(line)["text"] for line in (tmp_path / "mentions.jsonl").read_text().splitlines()] == AWKWARD
    assert json.loads((tmp_path / "records.jsonl").read_text())["fields"]["status"] == "open"
    with (tmp_path / "mentions.csv").open(newline="", encoding="utf-8") as file:
        assert [row["text"] for row in csv.DictReader(file)] == ["'=1+1", *AWKWARD[1:]]


def test_a_formula_cannot_pass_for_front_matter(workspace, tmp_path):
    texts = ["---\ntitle: Plan\n---\nSee the plan (soon).", "---\n1+SUM(A1)", "---\n1+app|'x'!A1"]
    workspace.write_lines("a.jsonl", *({"id": str(n), "text": text} for n, text in enumerate(texts)))
    workspace.run()
    workspace.export(tmp_path / "out", format="csv")
    with (tmp_path / "out/documents.csv").open(newline="", encoding="utf-8") as file:
        assert [row["text"] for row in csv.DictReader(file)] == [texts[0], f"'{texts[1]}", f"'{texts[2]}"]


@pytest.mark.parametrize("out", ["export", "."])
def test_an_export_inside_the_workspace_is_never_read_as_a_source(built, out):
    for _ in range(2):
        built.export(built.path / out)
        assert built.run().materialized == []


def test_an_export_overwrites_no_file_of_the_users(built):
    built.write("documents.jsonl", "mine")
    with pytest.raises(KgError, match="not from an earlier export"):
        built.export(built.path)
    assert (built.path / "documents.jsonl").read_text() == "mine"


def test_an_ending_that_is_no_format_is_refused(workspace, tmp_path):
    workspace.run()
    refused = workspace.kg("export", "--out", str(tmp_path / "graph.gexf"))
    assert refused.exit_code == 2 and "--format" in refused.stderr and not (tmp_path / "graph.gexf").exists()
