import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline import KgError
from kg_pipeline_tests.folders import QuickFolder, rule

CASES = {
    "discount": (
        "Isbet Marlune",
        "Quorvane",
        "Signed off on a 25% discount, as they were close to leaving.",
        {"approved_via": "slack", "valid_until": "2025-03-31", "decision_trace": "they may leave"},
    ),
    "small": (
        "Odalys Fenwick",
        "Marrowgate",
        "I refunded $450 for the cracked valves.",
        {"policy_ref": "RF-2", "confidence_score": 0.5},
    ),
    "large": ("Odalys Fenwick", "Brindlecote", "I refunded $7,200 for the lost pumps.", {}),
    "request": ("Tavi Orrel", "Quorvane", "Can we give a 10% discount?", {"polarity": "proposed"}),
    "late": ("Joren Pellick", "Kestrow", "Approved hiring two backend engineers.", {"approved_by": "The Board"}),
}


def filled(path, search):
    """The last case is emitted after the run."""
    folder = QuickFolder(path)
    folder.configure(search=search)
    folder.write_names("a.jsonl", a="[Isbet Marlune|person] sells. [Isbet|person] sails.")
    folder.write("rules/a.rules", rule("amount > 5000", "reject") + rule("percent > 0.2").replace("limit", "deep"))
    folder.keys = {}
    for month, (key, (src, tgt, said, more)) in enumerate(CASES.items(), 1):
        if key == "late":
            folder.run()
        decision = {"src": src, "tgt": tgt, "relation_type": "APPROVED", "supporting_sentences": [said]}
        context = {"approved_by": src, "decided_at": f"2025-0{month}-01"}
        folder.keys[folder.emit(decision | context | more)["id"]] = key
    return folder


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return filled(tmp_path_factory.mktemp("decisions"), "none")


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    return filled(tmp_path_factory.mktemp("embedded"), "Xenova/all-MiniLM-L6-v2")


def keys(folder, found):
    return [folder.keys[row["id"]] for row in found]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"approver": "isbet"}, ["discount"]),
        ({"approver": "the board"}, ["late"]),
        ({"about": "Quorvane"}, ["discount", "request"]),
        ({"about": "Brindlecote"}, ["large"]),
        ({"about": "Odalys Fenwick", "outcome": "PASS"}, ["small"]),
        ({"channel": "Slack"}, ["discount"]),
        ({"policy_ref": "rf-2"}, ["small"]),
        ({"min_confidence": 0.6, "as_of": "2025-03-01"}, ["discount", "large"]),
        ({"needs_review": True}, ["discount"]),
        ({"active_on": "2025-03-31"}, ["discount", "small"]),
        ({"active_on": "2025-06-01", "as_of": "2025-03-01"}, ["small"]),
    ],
)
def test_filters_choose_decisions_whether_published_pending_or_refused(built, filters, expected):
    assert keys(built, built.decisions(**filters)) == expected


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"approver": "Isbett Marlune"}, "Isbet Marlune"),
        ({"about": ""}, "is empty"),
        ({"min_confidence": 80}, "from 0 to 1"),
        ({"offset": -1}, "negative"),
        ({"active_on": "soon"}, "Write 2024"),
    ],
)
def test_a_mistaken_filter_is_refused_and_not_taken_to_match_nothing(built, filters, message):
    with pytest.raises(KgError, match=message):
        built.decisions(**filters)


@settings(max_examples=8)
@given(st.integers(0, 6), st.integers(0, 6))
def test_a_page_is_a_slice_of_the_whole_and_knows_its_total(built, offset, limit):
    page = built.decisions(offset=offset, limit=limit)
    assert page == built.decisions()[offset : offset + limit] and page.total == len(CASES)


def test_the_command_says_beside_a_page_how_to_get_the_next(built):
    shown = built.kg("decisions", "--limit", "2", "--offset", "1", "--json")
    assert keys(built, json.loads(shown.stdout)) == ["small", "large"]
    assert "2 to 3 of 5 decisions. For more, pass --offset 3" in shown.stderr


def test_a_precedent_has_its_approver_reasons_and_validity_and_a_request_is_none(built):
    [found] = built.precedents("a discount for a client")
    assert (found["approved_by"], found["outcome"], found["is_active"]) == ("Isbet Marlune", "FLAG", False)
    assert (found["decision_trace"], found["reasons"][0]["rule"]) == ("they may leave", "deep")
    assert built.precedents("discount", as_of="2025-02-01")[0]["is_active"]
    assert not built.precedents("discount", as_of="2024") and not built.precedents("discount", channel="email")


def test_a_rejected_decision_is_a_precedent_only_on_request_and_is_marked(built):
    assert keys(built, built.precedents("refund for pumps")) == ["small"]
    assert keys(built, built.precedents("refund for pumps", include_rejected=True, k=1)) == ["large"]
    assert "REJECTED, so it does not stand" in built.kg("precedents", "pumps", "--include-rejected").stdout


def test_a_decision_is_a_precedent_as_soon_as_it_is_emitted_even_before_any_run(built, workspace):
    assert keys(built, built.precedents("hire an engineer")) == ["late"]
    workspace.emit({"src": "Tavi", "tgt": "Kestrow", "relation_type": "REFUNDED"})
    assert workspace.precedents("refund", about="kestrow")[0]["src_name"] == "Tavi"


def test_meaning_finds_published_and_pending_precedents_in_other_words(embedded):
    assert keys(embedded, embedded.precedents("money back for broken plumbing", k=1)) == ["small"]
    assert keys(embedded, embedded.precedents("recruit more developers")) == ["late"]


@pytest.mark.parametrize("text", ["recipe for lemon cake", "how to tune a violin", "a close football match", "?!"])
def test_unrelated_text_has_no_precedent(embedded, text):
    assert embedded.precedents(text) == []


def test_decisions_can_be_paged_from_the_newest(built):
    assert keys(built, built.decisions(newest_first=True, limit=2, offset=1)) == ["request", "large"]
