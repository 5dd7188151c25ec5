"""A review outlasts a change of extractor, and holds for what an LLM found as for anything else."""

# ruff: noqa: F811

import re

import pytest

from kg_pipeline_tests.extract.llm.conftest import server, use_llm  # noqa: F401
from kg_pipeline_tests.extract.llm.scripted import facts
from kg_pipeline_tests.folders import rule

LEAD = "The old pumps leak."
NOTE = f"{LEAD} Isbet approved $75,500 for Quorvane, who supply\nthe valvs.\n\nIsbet approved $60,000 for Hallowick.\n"


def clauses(call, **more):
    """Quotes less than the sentence, where the patterns take all of it."""
    found = re.finditer(r"Isbet (?:approved|blessed) \S+ for (\w+)", call.text)
    items = [{"src": "Isbet", "tgt": one[1], "relation_type": "APPROVES", "quote": one[0]} for one in found]
    return facts(decisions=[items[0] | more, *items[1:]])


@pytest.fixture
def board(workspace, server, use_llm):
    server.script = clauses
    workspace.write("rules/a.rules", rule("amount > 10000"))
    return workspace


def read(board, text=NOTE):
    board.write("a.md", text)
    assert board.run().ok
    return board.decisions()


def outcomes(board, text=NOTE):
    return [one["outcome"] for one in read(board, text)]


@pytest.mark.parametrize(
    ("first", "then", "cited", "answer", "outcome"),
    [
        ("patterns", "llm", [], True, "PASS"),
        ("patterns", "llm", [LEAD], False, "REJECT"),
        ("llm", "patterns", [], False, "REJECT"),
        ("llm", "patterns", [LEAD], True, "PASS"),
    ],
)
def test_a_review_outlasts_an_extractor_that_cuts_its_span_differently(
    board, server, use_llm, first, then, cited, answer, outcome
):
    server.script = lambda call: clauses(call, supporting_sentences=cited)
    use_llm([first])
    old, _ = read(board)
    board.review({old["id"]: answer})

    use_llm([then])
    new, other = read(board)
    assert new["method"] == then and new["id"] != old["id"] and new["end"] != old["end"]
    assert (new["outcome"], other["outcome"], board.why(old["id"])["id"]) == (outcome, "FLAG", new["id"])
    assert outcomes(board, f"# Board\n\n{NOTE}".replace("valvs", "valves")) == [outcome, "FLAG"]


@pytest.mark.parametrize(("answer", "outcome"), [(True, "FLAG"), (False, "REJECT")])
def test_where_a_new_extractor_reads_other_terms_only_a_decline_holds(board, server, use_llm, answer, outcome):
    use_llm(["patterns"])
    board.review({read(board)[0]["id"]: answer})
    server.script = lambda call: clauses(call, relation_type="REFUNDS")
    use_llm()
    assert outcomes(board) == [outcome, "FLAG"] and not board.judgements()[0]["is_lost"]


@pytest.mark.parametrize(("answer", "outcome"), [(True, "PASS"), (False, "REJECT")])
def test_a_review_of_what_only_the_llm_found_costs_no_call_and_follows_an_edit(board, server, use_llm, answer, outcome):
    use_llm(["patterns", "llm"])
    found, _ = read(board, text := NOTE.replace("approved", "blessed"))
    board.review({found["id"]: answer})
    assert found["method"] == "llm" and board.rebuild().ok
    assert outcomes(board, text) == [outcome, "FLAG"] and len(server.calls) == 1

    assert outcomes(board, f"# Board\n\n{text}".replace("valvs", "valves")) == [outcome, "FLAG"]
    assert len(server.calls) == 2
    lapsed = "FLAG" if answer else outcome
    # These words are outside the quote, and on another line.
    assert outcomes(board, text.replace("valvs", "valves every month")) == [lapsed, "FLAG"]
    assert outcomes(board, text.replace("75,500", "95,500")) == [lapsed, "FLAG"]
    assert outcomes(board, text) == [outcome, "FLAG"] and len(server.calls) == 4
