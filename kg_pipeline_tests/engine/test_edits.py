import os
import shutil

import polars as pl
import pytest

from kg_pipeline import KgError

TWENTY_SECTIONS = "\n\n".join(
    f"## Part {n}\n\nStep {n} of the plan starts {'in March' if n == 7 else 'later'}." for n in range(20)
)


def indexed(workspace):
    """Every keyword on the disk, and the number of vectors of entities and of passages."""
    terms = " ".join(pl.read_parquet(workspace.path / ".kg/derived/*/*_terms.parquet")["term"])
    return terms, [len(keys) for keys in workspace.vector_keys().values()]


def test_editing_one_paragraph_extracts_one_chunk(workspace):
    workspace.write("plan.md", TWENTY_SECTIONS)
    assert workspace.run().chunks.extracted == 20
    workspace.write("plan.md", TWENTY_SECTIONS.replace("in March", "in April"))
    report = workspace.run()
    assert (report.documents.changed, report.chunks.extracted, report.chunks.reused) == (1, 1, 19)


def test_a_moved_file_is_not_extracted_again(workspace):
    workspace.write("plan.md", TWENTY_SECTIONS)
    workspace.run()
    workspace.delete("plan.md")
    workspace.write("old/plan.md", TWENTY_SECTIONS)
    report = workspace.run()
    assert (report.documents.moved, report.chunks.extracted) == (1, 0)
    assert workspace.triples() == {("plan", "IN_FOLDER", "old")}


def test_an_edit_elsewhere_keeps_the_ids_of_facts(workspace):
    facts = "Isbet approved the budget.\n\nIsbet approved the budget.\n\nKestrow uses Redfinch.\n\nTODO: book a room"
    ids = []
    for text in (facts, f"Tavi rejected the plan.\n\n{facts}"):
        workspace.write("a.md", text)
        workspace.run()
        ids.append({row["id"] for table in ("decisions", "relations", "records") for row in workspace.rows(table)})
    assert len(ids[0]) == 4 and ids[0] < ids[1]


def test_a_deleted_file_is_in_no_table_alias_vector_row_or_export(workspace):
    workspace.configure(methods=["patterns", "ner"], search="Xenova/all-MiniLM-L6-v2")
    workspace.write("a.md", "Quorvane's pilot is codenamed LILACFERN.")
    workspace.write("b.md", "Quorvane makes valves.")
    workspace.run()
    assert "LILACFERN" in workspace.names().values() and "lilacfern" in indexed(workspace)[0]
    workspace.delete("a.md")
    workspace.run()
    terms, vectors = indexed(workspace)
    assert "lilacfern" not in (str(workspace.exported()) + terms).casefold()
    assert vectors == [len(workspace.rows("entities")), 1]
    assert {hit["document"] for hit in workspace.search("LILACFERN")} <= {"b.md"}
    assert workspace.triples() == {("Quorvane", "MAKES", "valves")}


def test_a_run_that_only_deletes_and_a_run_on_an_emptied_folder_equal_a_fresh_run(workspace):
    workspace.write("a.md", "Kestrow uses Redfinch.")
    workspace.write("b.md", "Isbet approved the budget.")
    workspace.run()
    for name in ("a.md", "b.md"):
        workspace.delete(name)
        report = workspace.run()
        assert report.ok and report.documents.removed == 1
        assert workspace.exported() == workspace.exported_afresh()
    assert set(workspace.exported().values()) == {""}
    assert workspace.search("budget") == []


def test_a_missing_source_folder_is_an_error_and_removes_nothing(workspace):
    workspace.configure('sources = ["drive"]')
    workspace.write("drive/a.md", "Kestrow uses Redfinch.")
    workspace.run()
    before = workspace.stored()
    shutil.rmtree(workspace.path / "drive")
    with pytest.raises(KgError, match='"drive" is missing'):
        workspace.run()
    assert workspace.stored() == before
    assert ("Kestrow", "USES", "Redfinch") in workspace.triples()
    assert "is missing" in workspace.status().failures[0].reason


def test_an_edit_that_keeps_size_and_time_is_seen(workspace):
    workspace.write("a.md", "Kestrow uses Redfinch.")
    workspace.run()
    before = (workspace.path / "a.md").stat()
    workspace.write("a.md", "Kestrow uses Greyling.")
    os.utime(workspace.path / "a.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert workspace.run().documents.changed == 1
    assert workspace.triples() == {("Kestrow", "USES", "Greyling")}
    assert "Redfinch" not in str(workspace.exported())


def test_deleting_one_of_two_equal_files_leaves_the_other_its_facts(workspace):
    workspace.write("a.md", "Kestrow uses Redfinch.")
    workspace.write("b.md", "Kestrow uses Redfinch.")
    chunks = workspace.run().chunks
    assert (chunks.extracted, chunks.reused) == (1, 1)
    workspace.delete("a.md")
    workspace.run()
    assert [row["document"] for row in workspace.rows("relations")] == ["b.md"]
    assert [hit["document"] for hit in workspace.search("Redfinch")] == ["b.md"]


def test_a_quote_in_a_file_name_touches_only_that_file(workspace):
    workspace.write("keeper's log.md", "Kestrow uses Redfinch.")
    workspace.write("tides.md", "Marrowgate uses Greyling.")
    workspace.run()
    assert workspace.table("relations").filter(document="keeper's log.md").height == 1
    assert [hit["document"] for hit in workspace.search("keeper's log")] == ["keeper's log.md"]
    tides = workspace.table("relations").filter(document="tides.md").to_dicts()
    workspace.delete("keeper's log.md")
    workspace.run()
    assert workspace.rows("relations") == tides
    assert "redfinch" not in indexed(workspace)[0] and "marrowg" in indexed(workspace)[0]


def test_relations_in_both_directions_are_two_edges(workspace):
    workspace.write("a.md", "Ann manages Bob. Bob pays Ann.")
    workspace.run()
    graph, names = workspace.to_networkx(), workspace.names()
    edges = {(names[src], kind, names[tgt]) for src, tgt, kind in graph.edges(data="type")}
    assert edges == {("Ann", "MANAGES", "Bob"), ("Bob", "PAYS", "Ann")}
