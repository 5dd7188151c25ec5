import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest

from kg_pipeline import KgError, Workspace
from kg_pipeline.rules import overrides
from kg_pipeline_tests.folders import CHAT_RULE, rule

PAYMENT = {"src": "Isbet Marlune", "tgt": "Quorvane", "relation_type": "APPROVED", "amount": 900}


def emit(workspace, **fields):
    result = workspace.kg("emit", "--json", input=json.dumps(PAYMENT | fields))
    return result.exit_code, json.loads(result.stdout)


def outcomes(workspace):
    return [row["outcome"] for row in workspace.decisions()]


def test_an_emit_is_answered_and_listed_at_once_and_a_run_adds_it_to_the_graph(workspace):
    workspace.write("rules/a.rules", rule("amount > 500"))
    code, answer = emit(workspace, valid_until="Q3 2031")
    assert (code, answer["outcome"], answer["audit"][0]["reason"]) == (0, "FLAG", "Over the limit")
    assert "Isbet Marlune APPROVED Quorvane" in workspace.kg("decisions").stdout
    (listed,) = workspace.decisions()
    assert (listed["decided_at"], listed["valid_until"]) == (date.today().isoformat(), "2031-09-30")
    workspace.run()
    (published,) = workspace.decisions()
    assert {name for name in listed if listed[name] != published[name]} == {"src", "tgt", "topic"}
    assert workspace.to_networkx().has_edge(published["src"], published["tgt"], answer["id"])
    exported = workspace.exported()
    workspace.rebuild()
    assert workspace.exported() == exported


def test_extracted_and_emitted_decisions_pass_one_gate(workspace):
    sentence = "Isbet Marlune approved a 25% discount for Quorvane via Slack."
    workspace.write("rules/a.rules", CHAT_RULE)
    workspace.write("a.md", sentence)
    workspace.run()
    said = {"relation_type": "GRANTED_APPROVAL", "supporting_sentences": sentence, "approved_via": "Slack"}
    answer = workspace.emit(PAYMENT | said)
    assert answer["audit"] == workspace.decisions()[-1]["audit"] and answer["outcome"] == "FLAG"
    assert workspace.emit(PAYMENT | said | {"relation_type": "REQUESTED_APPROVAL"})["outcome"] == "PASS"
    workspace.run()
    assert len({(row["src"], row["tgt"]) for row in workspace.decisions()}) == 1


def test_a_refusal_exits_3_creates_no_entity_and_stands_whatever_the_rules_become(workspace):
    workspace.write("rules/a.rules", rule("amount > 500", "reject"))
    code, answer = emit(workspace, key="k")
    assert (code, answer["outcome"]) == (3, "REJECT")
    workspace.delete("rules/a.rules")
    assert emit(workspace, key="k", amount=5)[0] == 3
    workspace.run()
    (decision,) = workspace.decisions()
    assert (decision["outcome"], decision["policy"], decision["audit"]) == ("REJECT", answer["policy"], answer["audit"])
    assert decision["tgt_name"] == "Quorvane" and not workspace.rows("entities") and not workspace.to_networkx().edges


def test_an_accepted_decision_is_later_flagged_but_never_rejected(workspace):
    workspace.emit(PAYMENT)
    workspace.run()
    workspace.write("rules/a.rules", rule("amount > 500", "reject"))
    assert [flip["after"] for flip in workspace.diff()["verdicts"]] == ["FLAG"]
    workspace.run()
    assert outcomes(workspace) == ["FLAG"]


def test_a_key_makes_a_retry_safe_and_no_key_makes_another_decision(workspace):
    first = workspace.emit(PAYMENT | {"key": "k"})
    stored = workspace.stored()
    assert Workspace(workspace.path).emit(PAYMENT | {"key": "k"}) == first | {"repeat": True}
    assert workspace.stored() == stored
    assert len({first["id"], workspace.emit(PAYMENT)["id"], Workspace(workspace.path).emit(PAYMENT)["id"]}) == 3
    with pytest.raises(KgError, match="that of another decision"):
        workspace.emit(PAYMENT | {"key": "k", "tgt": "Hallowick"})


def test_emits_with_one_key_merge_their_context_unless_that_is_refused(workspace):
    workspace.write("rules/a.rules", rule("amount > 1000", "reject"))
    keyed = PAYMENT | {"key": "k"}
    workspace.emit(keyed | {"supporting_sentences": ["One."], "confidence_score": 0.9, "approved_via": "email"})
    workspace.run()
    workspace.emit(keyed | {"supporting_sentences": ["Two."], "confidence_score": 0.4, "amount": 950})
    assert workspace.emit(keyed | {"amount": 5000})["outcome"] == "REJECT"
    for _ in range(2):
        (merged,) = workspace.decisions()
        fields = ("supporting_sentences", "confidence_score", "approved_via", "amount", "outcome")
        assert [merged[name] for name in fields] == [["One.", "Two."], 0.9, "email", 950, "PASS"]
        workspace.run()


def test_a_warm_emit_follows_the_rules_and_the_graph_as_they_change(workspace):
    short = PAYMENT | {"src": "Isbet"}
    assert workspace.emit(short)["outcome"] == "PASS"
    workspace.write("rules/a.rules", rule('src == "Isbet Marlune" and src_type == "person"'))
    assert workspace.emit(short)["outcome"] == "PASS"
    workspace.write("a.md", "Present: Isbet Marlune, Tavi Orrel")
    workspace.run()
    assert workspace.emit(short)["outcome"] == "FLAG"
    workspace.write("rules/a.rules", rule('src == "Isbet Marlunx" and src_type == "person"'))
    assert workspace.emit(short)["outcome"] == "PASS"


def test_emits_at_once_are_all_kept_and_one_key_only_once(workspace):
    def one(n):
        return (workspace if n % 2 else Workspace(workspace.path)).emit(PAYMENT | {"key": str(n // 2)})["repeat"]

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(one, range(12))) == 6
    assert len(workspace.decisions()) == 6


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ("", "nothing on stdin"),
        ("{src: 1}", "stdin:1: this is not one JSON value"),
        ("[]", "one JSON object"),
        ('{"src": "a", "tgt": "b"}', 'no "relation_type"'),
        (json.dumps(PAYMENT | {"ammount": 1}), 'Did you mean "amount"'),
        (json.dumps(PAYMENT | {"amount": "$5k"}), "quantitative_data"),
        (json.dumps(PAYMENT | {"amount": float("nan")}), "finite"),
        (json.dumps(PAYMENT | {"src": "\ud800"}), "src"),
        (json.dumps(PAYMENT | {"currency": "$"}), "give a code"),
        (json.dumps(PAYMENT | {"percent": 25}), "give 0.25"),
        (json.dumps(PAYMENT | {"valid_from": "2031", "valid_until": "2030"}), "before it begins"),
        (json.dumps(PAYMENT | {"polarity": "yes"}), "affirmed"),
        (json.dumps(PAYMENT)[:-1] + ', "amount": 1}', "twice"),
    ],
)
def test_bad_input_is_explained_and_not_logged(workspace, given, reason):
    result = workspace.kg("emit", input=given)
    assert result.exit_code == 2 and reason in result.stderr and not (workspace.path / ".kg/log").exists()


def test_an_acceptance_holds_until_the_decisions_terms_change(workspace):
    note = "---\nvia: {}\n---\n{}Isbet approved $900 for Quorvane.\n\nTavi approved $800 for Hallowick."
    workspace.write("rules/a.rules", rule("amount > 500"))
    workspace.write("a.md", note.format("slack", ""))
    workspace.run()
    first, second = (item["id"] for item in workspace.review_queue())
    workspace.kg("review", "--accept", first, "--decline", second, "--note", "Checked")
    assert "contradicts" in workspace.kg("review", "--decline", first).stderr
    workspace.write("a.md", note.format("slack", "An edit elsewhere.\n\n"))
    workspace.configure(threshold=1)
    workspace.run()
    assert outcomes(workspace) == ["PASS", "REJECT"] and not workspace.review_queue()
    assert len(workspace.to_networkx().edges) == 1 and workspace.decisions()[0]["review_note"] == "Checked"
    workspace.write("a.md", note.format("email", ""))
    workspace.run()
    assert outcomes(workspace) == ["FLAG", "REJECT"]


def test_a_review_does_not_pass_to_the_same_words_about_something_else(workspace):
    workspace.write("rules/a.rules", rule("amount > 500"))
    item = "## {}\n\nRESOLVED: pay $900.\n\n"
    workspace.write("a.md", "# Board\n\n" + item.format("Valves"))
    workspace.run()
    workspace.review({workspace.review_queue()[0]["id"]: True})
    workspace.write("a.md", "# Board\n\n" + item.format("Yacht"))
    workspace.run()
    assert outcomes(workspace) == ["FLAG"]


def test_a_review_outlives_a_release_in_which_reviews_cover_more(workspace, monkeypatch):
    workspace.write("rules/a.rules", rule("amount > 500"))
    workspace.review({workspace.emit(PAYMENT)["id"]: True})
    monkeypatch.setattr(overrides, "_SAID", (*overrides._SAID, "method"))
    workspace.rebuild()
    assert outcomes(workspace) == ["PASS"]


def test_a_review_of_an_emit_stands_when_its_approver_gets_a_fuller_name(workspace):
    workspace.write("rules/a.rules", rule("amount > 500"))
    workspace.review({workspace.emit(PAYMENT | {"src": "I. Marlune", "approved_by": "I. Marlune"})["id"]: False})
    workspace.write_names("a.jsonl", a="[Isbet Marlune|person] sails.")
    workspace.run()
    assert [(row["approved_by"], row["review"]) for row in workspace.decisions()] == [("Isbet Marlune", "declined")]


def test_an_emit_does_not_get_past_a_rule_on_entities_while_their_graph_is_gone(workspace):
    workspace.write("rules/a.rules", rule('tgt_type == "organization"', "reject"))
    workspace.write_names("a.jsonl", a="[Quorvane|organization] sells valves.")
    workspace.run()
    shutil.rmtree(workspace.path / ".kg/derived")
    code, answer = emit(workspace)
    assert code == 2 and "kg rebuild" in answer["error"]
    workspace.rebuild()
    assert emit(workspace)[0] == 3 and outcomes(workspace) == ["REJECT"]


def test_an_emitted_decision_can_be_reviewed_before_any_run_and_only_if_flagged(workspace):
    workspace.write("rules/a.rules", rule("amount > 500"))
    flagged, passed = workspace.emit(PAYMENT), workspace.emit(PAYMENT | {"amount": 1})
    workspace.review({flagged["id"]: False})
    assert outcomes(workspace) == ["REJECT", "PASS"]
    with pytest.raises(KgError, match="is not flagged"):
        workspace.review({passed["id"]: True})


def test_a_sweep_lists_what_has_expired_by_its_date(workspace):
    for until, label in (("2030-03-31", "APPROVED"), ("2030-06-30", "APPROVED"), ("2030-01-31", "NOT_APPROVED")):
        workspace.emit(PAYMENT | {"valid_until": until, "relation_type": label})
    workspace.run()
    assert [row["valid_until"] for row in workspace.expired("2030-06-30")] == ["2030-03-31"]
    assert [row["valid_until"] for row in workspace.expired("2031", since="June 2030")] == ["2030-06-30"]
    assert "until 2030-03-31" in workspace.kg("sweep", "2030-04-01").stdout


@pytest.mark.parametrize(
    "variant",
    [{"src": "Isbet"}, {"src": "I. Marlune"}, {"tgt": "Quorvane Inc."}, {"approved_by": "isbet marlune "}],
)
def test_no_other_form_of_a_name_gets_past_a_rule(workspace, variant):
    workspace.write_names("a.jsonl", a="[Isbet Marlune|person] met [Quorvane|organization].")
    condition = 'src == "Isbet Marlune" and tgt == "Quorvane" and approved_by == "Isbet Marlune"'
    workspace.write("rules/a.rules", rule(condition, "reject"))
    workspace.run()
    assert workspace.emit(PAYMENT | {"approved_by": "Isbet Marlune"} | variant)["outcome"] == "REJECT"


@pytest.mark.parametrize(
    ("first", "addition", "outcome"),
    [
        ({"amount": 900}, {"quantitative_data": "10%"}, "FLAG"),
        ({"quantitative_data": "$100"}, {"supporting_sentences": ["Raised to $900."]}, "FLAG"),
        ({"quantitative_data": "$5-10k"}, {"quantitative_data": "10%"}, "FLAG"),
        ({"amount": 100}, {"quantitative_data": "$5-10k"}, "FLAG"),
        ({"quantitative_data": "$5-10k"}, {"amount": 100}, "PASS"),
    ],
)
def test_an_addition_neither_erases_nor_hides_a_number(workspace, first, addition, outcome):
    workspace.write("rules/a.rules", rule("amount > 500"))
    keyed = PAYMENT | {"key": "k", "amount": None}
    workspace.emit(keyed | first)
    assert workspace.emit(keyed | addition)["outcome"] == outcome


def test_an_acceptance_answers_no_later_approver_or_rejection_and_a_decline_is_final(workspace):
    workspace.write("rules/a.rules", rule("amount > 500"))
    keyed = PAYMENT | {"key": "k", "approved_by": "Boss"}
    identifier = workspace.emit(keyed)["id"]
    workspace.review({identifier: True})
    workspace.emit(keyed | {"approved_by": "Intern"})
    assert outcomes(workspace) == ["FLAG"]
    workspace.review({identifier: True})
    workspace.write("rules/a.rules", rule("amount > 500", "reject"))
    workspace.run()
    assert outcomes(workspace) == ["FLAG"]
    workspace.review({identifier: False})
    assert workspace.emit(keyed | {"supporting_sentences": ["Thanks."]})["outcome"] == "REJECT"


def test_an_id_keeps_meaning_one_of_two_namesakes(workspace):
    workspace.write_names("a.jsonl", a="[Tavi Orrel|person]", b="[Tavi Orrel|person]")
    workspace.run()
    workspace.separate("Tavi Orrel@a", "Tavi Orrel")
    ids = [workspace.show(f"Tavi Orrel@{document}")["id"] for document in "ab"]
    for identifier in ids:
        workspace.emit(PAYMENT | {"src": identifier})
    workspace.run()
    assert [row["src"] for row in workspace.decisions()] == ids
