import pytest

from kg_pipeline import KgError
from kg_pipeline.query.snapshot import ask
from kg_pipeline.store.paths import Paths


@pytest.fixture
def built(workspace):
    workspace.write("Kestrow.md", "#ops\n\nIsbet Marlune works at Kestrow. Isbet Orrel works at Kestrow.")
    workspace.write("b.md", "# Tides\n\nThe harbour is dredged in spring.")
    workspace.run()
    return workspace


def test_a_name_finds_the_thing_before_the_note_of_that_name(built):
    entity = built.show("KESTROW")
    assert entity["type"] == "organization" and entity["namesakes"][0]["type"] == "document"
    assert (entity["relations"][0]["line"], entity["relations"][0]["quote"]) == (3, "Isbet Marlune works at Kestrow.")
    assert built.show(entity["id"]) == entity


def test_a_timeline_says_which_word_is_the_type(built):
    assert [(one["what"], one["type"]) for one in built.timeline("Isbet Orrel")] == [
        ("Isbet Orrel WORKS_AT Kestrow", "WORKS_AT")
    ]


def test_tasks_go_by_due_date_and_their_owners_and_calls_are_searched(workspace):
    head = "---\ntitle: Weekly sync\ndate: {}\n---\n\n"
    workspace.write(
        "a.md",
        head.format("2026-05-05") + "- [ ] Book the room\n- [x] Pay the fee by 6 May\n\n"
        "ACTION: Inés Álvarez to send the quote by 30 June\n",
    )
    workspace.write("b.md", head.format("2026-05-12") + "ACTION: Tavi Orrel to call the bank by 20 May\n")
    workspace.run()
    dues = [one["fields"]["due"] for one in workspace.records(by_due=True)]
    assert dues == ["2026-05-20", "2026-06-30", None, "2026-05-06"]

    def groups(by, containing=None):
        return [(one["name"], one["date"]) for one in workspace.record_groups(by, containing=containing)]

    assert groups("owner", "alvarez") == [("Inés Álvarez", None)]
    assert groups("document") == [("Weekly sync", "2026-05-12"), ("Weekly sync", "2026-05-05")]
    assert groups("document", "05-05") == groups("document", "a.md") == [("Weekly sync", "2026-05-05")]


def test_an_unknown_name_gets_a_suggestion_and_an_ambiguous_one_the_candidates(built):
    with pytest.raises(KgError, match='Did you mean "Kestrow"'):
        built.show("Kestro")
    with pytest.raises(KgError, match=r"(?s)Isbet Marlune.*Isbet Orrel"):
        built.show("Isbet")


@pytest.mark.parametrize("query", ["harbour", '"harbour', "harbour' OR 1=1 --", "NOT harbour AND (x*"])
def test_a_query_is_only_text_and_a_hit_is_a_span(built, query):
    (hit,) = built.search(query)
    assert hit["text"] == (built.path / hit["document"]).read_text()[hit["start"] : hit["end"]]
    assert "harbour" in hit["text"] and hit["score"] > 0


def test_entities_can_be_searched(built):
    assert [hit["name"] for hit in built.search("orrel", among="entities")] == ["Isbet Orrel"]


def test_a_reader_sees_one_whole_state_though_a_run_publishes_meanwhile(built):
    def question(snapshot):
        documents = snapshot["documents"].height
        if documents == 2:
            built.write("c.md", "Tavi works at Quorvane.")
            built.run()
        return documents, snapshot["relations"].height

    assert ask(Paths(built.path), question) == (3, 4)


def test_a_limit_keeps_the_relations_that_are_stated_most_and_counts_all(workspace):
    workspace.write("a.md", "Kestrow uses Greyling. Kestrow uses Redfinch. Kestrow uses Tarn.")
    workspace.write("b.md", "Kestrow uses Redfinch.")
    workspace.run()
    entity = workspace.show("Kestrow", limit=1)
    assert [row["tgt_name"] for row in entity["relations"]] == ["Redfinch"] * 2 and len(entity["mentions"]) == 1
    assert entity["totals"] == {"relations": 4, "current": 0, "decisions": 0, "tasks": 0, "mentions": 4, "documents": 2}


def test_records_with_no_owner_can_be_listed(workspace):
    workspace.write("call.md", "ACTION: Tavi Orrel to send the quote\n\n- [ ] Book the room\n")
    workspace.run()
    assert workspace.records().total == 2
    assert [record["title"] for record in workspace.records(unowned=True)] == ["Book the room"]


def test_a_workspace_that_is_asked_often_answers_the_same_from_memory_until_the_next_run(workspace):
    for product in ("Redfinch", "Mossback"):
        workspace.write("a.md", f"Kestrow uses {product}.")
        workspace.run()
        first, *later = ((workspace.show("Kestrow"), workspace.timeline("Kestrow")) for _ in range(6))
        assert later == [first] * 5 and first[0]["relations"][0]["tgt_name"] == product in first[1][0]["what"]
