"""Scores in the log and thresholds after it, the queue of possible decisions, and learning from its answers."""

import json

import pytest

from kg_pipeline import KgError
from kg_pipeline.resolve.refit import Heard, refitted
from kg_pipeline_tests.extract.llm.scripted import Server, facts
from kg_pipeline_tests.folders import rule

SAID = "ok, going with the $24,000 rack from Quorvane"
MISSED = "The $900 ladder is a teapot."


def configure(workspace, **talk):
    workspace.configure(
        "\n".join(f"talk.{key}_threshold = {value}" for key, value in talk.items()), methods=["patterns", "ner"]
    )


@pytest.fixture
def doubtful(workspace):
    """Nothing is sure at a threshold of 1."""
    configure(workspace, decision=1)
    workspace.write("rules/limit.rules", rule("amount > 500"))
    workspace.write("note.md", f"{SAID}\n")
    assert workspace.run().ok
    return workspace


def test_a_possible_decision_is_in_no_graph_until_accepted_and_then_the_rules_judge_it(doubtful):
    (item,) = json.loads(doubtful.kg("review", "--json").stdout)
    assert (item["kind"], item["document"], item["start"], item["end"]) == ("possible", "note.md", 0, len(SAID))
    assert f"    {SAID}\n    note.md:1 · 24,000 USD · score" in doubtful.kg("review").stdout
    before = doubtful.exported()
    assert not doubtful.decisions() and "note.md" not in doubtful.names().values()

    doubtful.review({item["id"]: True})
    assert [(one["amount"], one["outcome"]) for one in doubtful.decisions()] == [(24_000, "FLAG")]
    assert [one["kind"] for one in doubtful.review_queue()] == ["decision"]
    accepted = doubtful.exported()
    assert doubtful.rebuild().ok and doubtful.exported() == accepted

    doubtful.undo()
    assert doubtful.exported() == before and doubtful.review_queue() == [item]


def test_a_declined_one_stays_out_through_an_edit_a_move_and_a_lower_threshold_and_goes_with_a_purge(doubtful):
    doubtful.review({doubtful.review_queue("possible")[0]["id"]: False})
    doubtful.write("note.md", moved := f"morning all\n\n{SAID}\n")
    assert doubtful.run().ok
    doubtful.delete("note.md")
    doubtful.write("moved.md", moved)
    configure(doubtful, decision=0.2)
    assert doubtful.run().ok and not doubtful.decisions() and not doubtful.review_queue()

    doubtful.delete("moved.md")
    doubtful.purge("moved.md")
    assert doubtful.judgements() == []


def test_moving_a_threshold_extracts_nothing_and_what_if_shows_it_first(doubtful):
    tried = doubtful.diff({"talk.decision_threshold": 0.5})
    assert [(one["text"], one["outcome"]) for one in tried["added"]] == [(SAID, "FLAG")]
    assert tried["possible"] == {"before": 1, "after": 0}
    assert "review: 1 → 0" in doubtful.kg("diff", "--set", "talk.queue_threshold=1").stdout
    configure(doubtful, decision=0.5)
    assert doubtful.run().chunks.extracted == 0
    assert [one["id"] for one in doubtful.decisions()] == [tried["added"][0]["id"]]
    assert doubtful.exported() == doubtful.exported_afresh()


def test_a_missed_sentence_is_marked_whole_and_a_wrong_decision_dismissed(workspace):
    workspace.write("rules/limit.rules", rule("amount > 500"))
    workspace.write("note.md", text := f"Tavi approved the plan. {MISSED} Bye.\n")
    assert workspace.run().ok
    wrong = workspace.decisions()[0]["id"]
    made = workspace.mark("note.md", text.index("ladder"), text.index(" is"))
    assert workspace.kg("review", "--dismiss", wrong).exit_code == 0
    (decision,) = workspace.decisions()
    assert (decision["quote"], decision["outcome"], decision["method"]) == (MISSED, "FLAG", "marked")
    assert [one["id"] for one in workspace.why(decision["id"])["judgements"]] == [made["id"]]
    assert workspace.why("note.md")["judgements"] == []

    workspace.write("note.md", text.replace(MISSED, f"~~{MISSED}~~"))
    assert workspace.run().ok and not workspace.decisions()
    for span, message in (((5, 500), "no span"), ((30, 35), "Nothing is said")):
        with pytest.raises(KgError, match=message):
            workspace.mark("note.md", *span)


@pytest.mark.parametrize(
    ("text", "whole"),
    [
        ("For $900, and not a cent more,\nthe ladder is a teapot.", None),
        ("- a cup\n- the $900 ladder is a teapot\n- a saucer", "the $900 ladder is a teapot"),
        ("The ladder is a teapot. It costs $900.", None),
    ],
)
def test_a_mark_takes_in_its_whole_sentence_and_its_terms(workspace, text, whole):
    workspace.write("note.md", text)
    assert workspace.run().ok
    workspace.mark("note.md", at := text.index("ladder"), at + 6)
    assert [(one["quote"], one["amount"]) for one in workspace.decisions()] == [(whole or text, 900)]


def test_the_later_answer_stands_and_none_outlasts_a_change_to_its_sentence(workspace):
    workspace.write("note.md", text := "Tavi approved the refund.")
    assert workspace.run().ok
    for _ in range(2):
        workspace.mark("note.md", 0, len(text))
        workspace.dismiss(workspace.decisions()[0]["id"])
        assert not workspace.decisions()
    workspace.write("note.md", f"For $90,000, {text}")
    assert workspace.run().ok and [one["amount"] for one in workspace.decisions()] == [90_000]


def test_answers_move_the_scores_of_like_sentences_in_other_documents(workspace):
    configure(workspace, decision=1, queue=0)
    for n in range(8):
        workspace.write(f"{n}.md", f"I guess we could keep number {n} as it is")
    assert workspace.run().ok
    *others, last = workspace.review_queue("possible")
    workspace.review({one["id"]: True for one in others})
    (raised,) = workspace.review_queue("possible")
    assert raised["id"] == last["id"] and raised["score"] > max(last["score"], 0.5)


def test_a_wording_that_is_always_declined_sinks_and_one_that_is_accepted_rises():
    examples = [(Heard(f"{n} is {word}", 0.3), word == "blessed") for n in range(10) for word in ("blessed", "noted")]
    blessed, noted, other = refitted(examples, [Heard(said, 0.3) for said in ("x is blessed", "x is noted", "hello")])
    assert noted < 0.25 < other < 0.5 < blessed


def test_an_llm_reads_only_the_likely_parts_of_a_call_unless_asked_and_settles_them(workspace):
    filler = [
        f"Tavi Orrel: The cache on host {n} was warm, and the graphs looked much as they did before." for n in range(60)
    ]
    turns = [*filler[:30], "Isbet Marlune: Okay, no objections, so let's go with Postgres.", *filler[30:]]
    cues = (f"{n:02}:00.000 --> {n:02}:01.000\n{turn}\n" for n, turn in enumerate(turns[1:]))
    workspace.write("call.vtt", "WEBVTT\n\n" + "\n".join(cues))
    with Server() as server:
        server.script, llm = lambda _: facts(), f'base_url = "{server.url}"\nmodel = "one"\n'
        workspace.configure(methods=["patterns", "ner", "llm"], llm=llm)
        estimated = workspace.dry_run().llm.calls
        assert workspace.run().ok
        assert ["Postgres" in call.text for call in server.calls] == [True] and estimated == 1
        assert not workspace.decisions() and "Postgres" in workspace.review_queue("possible")[0]["text"]

        workspace.configure(methods=["patterns", "ner", "llm"], llm=f'{llm}read = "everything"')
        assert workspace.run().ok and all(any(turn[-70:] in one.text for one in server.calls) for turn in turns[1:])
        server.shutdown()
