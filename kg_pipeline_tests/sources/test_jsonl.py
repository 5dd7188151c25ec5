import pytest

from kg_pipeline.sources.formats.jsonl import read_lines
from kg_pipeline_tests.folders import rule

SPANS = [{"start": 0, "end": 4, "type": "person"}, {"start": 10, "end": 18, "type": "organization"}]


def test_supplied_annotations_are_recorded_as_manual_and_pass_the_gate(workspace):
    workspace.configure(methods=[])
    workspace.write("rules/a.rules", rule('percent > 0.2 and approved_via == "slack"'))
    line = {
        "id": "crm/7",
        "text": "Tavi\r\nand Quorvane\u2028",
        "published_at": "2026-05-12",
        "metadata": {"via": "Slack"},
        "mentions": SPANS,
        "relations": [{"src": 0, "type": "co-funds", "tgt": 1}],
        "decisions": [
            {"src": "Tavi", "tgt": 1, "relation_type": "APPROVED", "quantitative_data": "30% off", "valid_until": "Q3"},
            {"src": "Isbet", "tgt": "Quorvane", "relation_type": "NOT_APPROVED", "amount": 12},
        ],
    }
    workspace.write_lines("crm.jsonl", line)
    workspace.run()
    assert workspace.table("documents").select("id", "text").rows() == [(line["id"], line["text"])]
    assert workspace.table("mentions").select("text", "method").rows() == [("Tavi", "manual"), ("Quorvane", "manual")]
    assert workspace.triples() == {("Tavi", "co-funds", "Quorvane")}
    first, second = workspace.decisions()
    assert (first["outcome"], first["percent"], first["valid_until"]) == ("FLAG", 0.3, "2026-09-30")
    assert (second["polarity"], second["amount"], second["tgt"]) == ("denied", 12, first["tgt"])


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"id": "a", "text": "cut', "not valid JSON"),
        ('{"id": "a", "text": "\\ud800"}', "not valid JSON"),
        ('["a"]', "not a JSON object"),
        ('{"id": "a"}', '"text" is missing'),
        ('{"id": "a", "text": ["b"]}', '"text" should be a valid string'),
        ('{"id": "a", "text": "abc", "mentions": [{"start": 1, "end": 9}]}', "mentions[0] spans 1 to 9"),
        ('{"id": "a", "text": "abc", "relations": [{"src": 0, "type": "X", "tgt": 1}]}', "points at mention 0"),
        (
            '{"id": "a", "text": "", "decisions": [{"src": "A", "tgt": "B", "relation_type": "X", "ammount": 1}]}',
            'Did you mean "amount"?',
        ),
    ],
)
def test_a_bad_line_is_named_and_the_others_are_read(line, reason):
    failed = []
    read = list(read_lines("d.jsonl", f'{{"id": 1, "text": "one"}}\n\n{line}\n{{"id": "z", "text": ""}}', failed, []))
    assert [document.id for _, document in read] == ["1", "z"]
    assert failed[0].place == "d.jsonl:3" and reason in failed[0].reason


def test_a_misspelt_key_is_pointed_out():
    warnings = []
    list(read_lines("d.jsonl", '{"id": "a", "text": "b", "mentons": [], "author": "c"}', [], warnings))
    assert ['Did you mean "mentions"?' in warning.reason for warning in warnings] == [True]


def test_no_document_of_a_file_is_removed_while_it_has_a_bad_line(workspace):
    one, two, three = ({"id": name, "text": name} for name in ("one", "two", "three"))
    workspace.write_lines("d.jsonl", one, two)
    workspace.run()
    workspace.write_lines("d.jsonl", "{broken", three)
    documents = workspace.run().documents
    assert (documents.added, documents.removed, documents.failed) == (1, 0, 1)
    workspace.write_lines("d.jsonl", three)
    assert workspace.run().documents.removed == 2


def test_a_duplicate_id_names_both_places_and_the_known_document_stays(workspace):
    workspace.write_lines("z.jsonl", {"id": "same", "text": "first"})
    workspace.run()
    workspace.write_lines("a.jsonl", {"id": "other", "text": "x"}, {"id": "same", "text": "second"})
    (failure,) = workspace.run().failures
    assert failure.place == "z.jsonl:1" and "a.jsonl:2" in failure.reason
    assert workspace.table("documents").filter(id="same")["text"].item() == "first"
