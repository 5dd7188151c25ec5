import json
import math

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline import KgError, Workspace
from kg_pipeline.cli.listings import hit_lines
from kg_pipeline.publish.keywords import Keywords, terms_of
from kg_pipeline_tests.folders import QuickFolder, marked, rule


def line(name, text, day=None, via=None, **more):
    return {"id": name, "published_at": day, "metadata": {"via": via} if via else {}} | marked(text) | more


def approval(percent):
    return [{"src": 0, "tgt": 1, "relation_type": "APPROVES", "percent": percent, "start": 0, "end": 45}]


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    notes = QuickFolder(tmp_path_factory.mktemp("notes"))
    notes.configure(methods=[])
    deal = "[Isbet Marlune|person] gave [Quorvane|organization] a discount on valves."
    notes.write_lines(
        "sales/deals.jsonl",
        line("small", deal, "2024-03-05", "slack", decisions=approval(0.1)),
        line("large", deal + " Again.", "2025-01-10", "email", decisions=approval(0.9)),
    )
    notes.write_lines("sales-old.jsonl", line("undated", "[Essary|location] has a discount store."))
    notes.write(
        "keeper's log [1].md", "---\ndate: 2023-06-01\n---\nZoë dredged the harbours. 青嵐堂製作所 got a discount."
    )
    notes.write("rules/a.rules", rule("percent > 0.5", "reject"))
    assert notes.run().ok
    return notes


def documents(hits):
    return sorted(hit["document"] for hit in hits)


LOG = "keeper's log [1].md"


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, [LOG, "large", "small", "undated"]),
        ({"source": "sales"}, ["large", "small"]),
        ({"source": "./sales/"}, ["large", "small"]),
        ({"source": "small"}, ["small"]),
        ({"source": LOG}, [LOG]),
        ({"source": "*.jsonl"}, ["large", "small", "undated"]),
        ({"channel": "Slack"}, ["small"]),
        ({"type": "Location"}, ["undated"]),
        ({"since": "2024"}, ["large", "small"]),
        ({"until": "March 2024"}, [LOG, "small"]),
        ({"as_of": "March 2024"}, [LOG, "small", "undated"]),
        ({"since": "2024", "until": "2024", "channel": "email"}, []),
    ],
)
def test_filters_narrow_the_passages(notes, filters, expected):
    assert documents(notes.search("discount", **filters)) == expected


def test_filters_narrow_entities_and_decisions_and_a_rejected_one_is_never_found(notes):
    def names(**filters):
        return sorted(hit["name"] for hit in notes.search("isbet quorvane essary", among="entities", **filters))

    assert names(type="person") == ["Isbet Marlune"] and names(source="sales-old.jsonl") == ["Essary"]
    assert documents(notes.search("discount", among="decisions", type="organization")) == ["small"]
    for filters in ({"type": "location"}, {"since": "2025"}, {"channel": "email"}, {"as_of": "2023"}):
        assert notes.search("discount", among="decisions", **filters) == []


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"type": "persn"}, 'Did you mean "person"'),
        ({"type": "decision"}, "--among"),
        ({"source": "sale"}, 'Did you mean "sales"'),
        ({"since": "2025", "until": "2024"}, "Swap"),
        ({"channel": "slak"}, 'Did you mean "slack"'),
        ({"channel": " "}, "is empty"),
        ({"source": "\udcff"}, "No document comes from"),
        ({"since": "soon"}, "is no date"),
    ],
)
def test_a_mistaken_filter_says_what_to_write(notes, filters, message):
    with pytest.raises(KgError, match=message):
        notes.search("discount", **filters)


@pytest.mark.parametrize("query", ["HARBOUR", "dredging", "zoe", "Zoe\u0308", "ｚｏｅ", "製作", "the"])
def test_a_word_is_found_in_any_of_its_forms(notes, query):
    assert documents(notes.search(query)) == [LOG]


@settings(max_examples=40)
@given(st.text(st.characters(), min_size=1).filter(str.strip))
def test_any_query_is_only_text(notes, query):
    assert LOG in documents(notes.search(f"{query} harbour {query}"))


def test_the_command_says_how_each_hit_was_reached(notes):
    assert "(keywords, names Quorvane)" in notes.kg("search", "Quorvane", "--channel", "slack").stdout
    assert json.loads(notes.kg("search", "?!", "--json").stdout) == []


def test_a_hit_names_the_sentence_that_matches_best(workspace):
    bullets = "".join(f"- The crane and the harbour, part {n}\n" for n in range(18))
    wrapped = "The ferry rests until\nwinter is over, which the keeper of the light says will be well after\nEaster."
    text = f"# Tides 😀\n\n{bullets}- Paint it. We sold the harbour cranes. Good.\n\nThen lunch. {wrapped}\n"
    workspace.write("a.md", text)
    workspace.write("Lighthouse.md", "It is white.")
    workspace.run()
    for query, quote in (("harbour crane", "We sold the harbour cranes."), ("ferry", wrapped)):
        [hit] = workspace.search(query)
        sentence = hit["sentence"]
        assert text[sentence["start"] : sentence["end"]] == sentence["quote"] == quote
        assert hit["text"] == text[hit["start"] : hit["end"]] != quote
    assert workspace.search("lighthouse")[0]["sentence"] is None
    said = workspace.kg("search", "harbour crane").stdout
    assert said.startswith("a.md:21 ") and "We sold the harbour cranes." in said


def test_the_command_says_when_no_hit_has_the_words(notes):
    hits = notes.search("discount")
    assert "None of these" not in "".join(hit_lines(hits, "passages"))
    assert "None of these" in next(hit_lines([hit | {"matched": ["meaning"]} for hit in hits], "passages"))


def test_a_workspace_that_was_never_run_says_what_to_do(tmp_path):
    with pytest.raises(KgError, match="kg run"):
        Workspace(tmp_path).search("discount")


def test_the_best_passage_leads_on_through_its_entities(workspace):
    decoys = {f"d{n}": f"The firm [Tarn {n}] is based in a town where a firm is based." for n in range(6)}
    bridge = {"a": "[Isbet Marlune|person] founded [Quorvane].", "b": "[Quorvane] has long been based in Essary."}
    workspace.write_names("a.jsonl", **bridge, **decoys)
    workspace.run()
    question = "Where is the firm that Isbet Marlune founded based?"
    first, second = workspace.search(question, k=2)
    assert (first["document"], first["matched"]) == ("a", ["keywords"])
    assert (second["document"], second["via"]) == ("b", {"document": "a", "name": "Quorvane"})
    assert documents(workspace.search(question, k=2, graph=False)) == ["a", "d0"]
    assert documents(workspace.search(question, source="a")) == ["a"]


def test_a_name_in_the_question_finds_passages_that_use_another(workspace):
    board = "[Velmora Harbour Trade Board|organization]"
    workspace.write_names(
        "a.jsonl", a=f"The {board} ([VHTB|organization]) met.", b=f"The {board} sets fees.", c="Fees."
    )
    workspace.run()
    _, second = workspace.search("VHTB")
    assert (second["document"], second["matched"], second["via"]["document"]) == ("b", [], None)


def test_passages_that_have_all_that_was_asked_come_before_what_they_lead_to(workspace):
    longer = "A discount " + "was talked about for a long while and " * 3
    workspace.write_names("a.jsonl", a="[Quorvane] got a discount.", b="[Quorvane] makes valves.", c=longer)
    workspace.run()
    assert [hit["document"] for hit in workspace.search("discount")] == ["a", "c", "b"]


def test_an_open_workspace_sees_what_a_later_run_publishes(workspace):
    reader = Workspace(workspace.path)
    for name in ("Redfinch", "Greyling"):
        workspace.write_names("a.jsonl", **{name: f"[Kestrow] uses [{name}]."})
        workspace.run()
        assert documents(reader.search("Kestrow")) == [name] and reader.show(name)["name"] == name


TEXTS = st.lists(st.sampled_from(["valve", "valves", "tide", "harbour", "the"]), max_size=6)


@given(st.lists(TEXTS, min_size=1, max_size=6), TEXTS)
@settings(max_examples=40)
def test_keyword_scores_are_those_of_bm25(texts, query):
    things = pl.DataFrame({"words": map(" ".join, texts), "key": ""}).with_row_index("row")
    bags, terms = [terms_of(text) for text in texts], set(terms_of(query))
    usual = max(sum(map(len, bags)) / len(bags), 1)

    def score(term, bag):
        holders = sum(term in other for other in bags)
        rarity = math.log(1 + (len(bags) - holders + 0.5) / (holders + 0.5))
        return rarity * bag.count(term) / (bag.count(term) + 1.2 * (0.25 + 0.75 * len(bag) / usual))

    expected = [sum(score(term, bag) for term in terms) for bag in bags]
    assert Keywords.of(things).scores(terms).tolist() == pytest.approx(expected, rel=1e-5)


def test_changing_a_table_that_was_handed_out_changes_no_answer(notes):
    notes.table("entities")[0, "name"] = "Scribbled"
    assert "Scribbled" not in notes.table("entities")["name"]


def test_tables_of_another_layout_count_as_not_built(workspace):
    workspace.write("a.md", "The harbour.")
    workspace.run()
    for receipt in workspace.path.glob(".kg/derived/*.json"):
        receipt.write_text(json.dumps(json.loads(receipt.read_text()) | {"layout": 0}))
    with pytest.raises(KgError, match="kg run"):
        workspace.search("harbour")
    assert workspace.run().chunks.extracted == 0 and documents(workspace.search("harbour")) == ["a.md"]
