import json
import subprocess
import sys

import pytest

from kg_pipeline import KgError
from kg_pipeline.query import why
from kg_pipeline_tests.folders import CHAT_RULE, QuickFolder, marked, rule

REFUND = {"src": "Odalys Fenwick", "tgt": "Quorvane", "relation_type": "REFUNDED"}
FOLLOW_UP = 'rule "watch"\nwhen\n    percent > 0.2\nthen\n    emit_followup_edge("WATCHES")\nend\n'
NOTE = """\
---
date: 2026-05-12
via: slack
---
Isbet Marlune approved a 25% discount for Quorvane.

ACTION: Tavi Orrel to send the contract by 29 May
"""


def stated(name, text, kind, on):
    return {"id": name, "published_at": on, "relations": [{"src": 0, "type": kind, "tgt": 1}]} | marked(text)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = QuickFolder(tmp_path_factory.mktemp("why"))
    folder.write("note.md", NOTE)
    folder.write("CLAUDE.md", "- Never push to the main branch.\n")
    folder.write("rules/a.rules", CHAT_RULE + rule("amount > 5000", "reject") + FOLLOW_UP)
    folder.write("ontology.toml", '[links.OWNS]\ninverse = "OWNED_BY"\n')
    folder.write_lines(
        "team.jsonl",
        stated("a", "[Joren Pellick|person] has [Kestrow]. [Joren|person] sails.", "OWNS", "2024-03-01"),
        stated("b", "[Skipper|person] is with [Hallowick|organization].", "WORKS_AT", "2024-03-01"),
        {"id": "c", "published_at": "2025-01-10", "text": "Joren Pellick left Hallowick."},
    )
    folder.run()
    folder.merge("Skipper", "Joren Pellick", note="His nickname")
    folder.assert_fact("Tavi Orrel", "KNOWS", "Kestrow", note="I was there")
    folder.run()
    return folder


def fact(folder, kind, **more):
    return folder.why(folder.table("relations").filter(type=kind, **more)["id"][0])


def rules_of(explained):
    return {one["rule"]: one for one in explained["rules"]}


def test_a_verdict_shows_each_rule_with_what_it_saw_and_the_sentence_with_its_finder(built):
    [listed] = built.decisions()
    found = built.why(listed["id"])
    [piece] = found["evidence"]
    assert NOTE[piece["start"] : piece["end"]] == piece["quote"] and (piece["line"], piece["method"]) == (5, "patterns")
    chat = rules_of(found)["deep discounts in chat go to finance"]
    assert (chat["result"], chat["values"]["percent"], chat["values"]["approved_via"]) == ("fired", 0.25, "slack")
    assert (chat["sim"]["concept"], chat["sim"]["score"], chat["sim"]["threshold"]) == ("APPROVAL", 1, 0.4)
    shown = built.kg("why", listed["id"]).stdout
    assert all(part in shown for part in (chat["sim"]["model"], listed["policy"][:12], piece["model"]))


def test_a_rule_on_an_amount_is_not_violated_by_a_decision_without_one_and_says_what_it_could_not_test(built):
    [listed] = built.decisions()
    limit = rules_of(built.why(listed["id"]))["limit"]
    assert (limit["outcome"], limit["result"], limit["absent"]) == ("PASS", "nothing_to_test", ["amount"])
    assert '"limit" had nothing to test' in built.kg("why", listed["id"]).stdout
    assert "nothing to test on 1: amount is absent" in built.kg("rules", "check").stdout


def test_explaining_a_verdict_loads_no_model(built):
    code = "import sys, kg_pipeline; kg_pipeline.Workspace(sys.argv[1]).why(sys.argv[2]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, built.path, built.decisions()[0]["id"]], text=True)
    assert not {"onnxruntime", "model2vec", "tokenizers", "dagster", "lancedb"} & set(loaded.split())


def test_an_entity_shows_its_merges_mentions_and_the_judgements_on_any_of_its_names(built):
    found = built.why("joren")
    assert {"Joren", "Skipper"} <= {name for merge in found["merges"] for name in (merge["name"], merge["into"])}
    assert [one["note"] for one in found["judgements"]] == ["His nickname"]
    assert {piece["document"] for piece in found["evidence"]} == {"a", "b", "c"}
    assert not built.why("Quorvane")["judgements"]


def test_a_fact_shows_its_premises_its_ending_its_judgement_or_its_rule(built):
    assert fact(built, "OWNED_BY")["inferred_from"][0]["document"] == "a"
    assert fact(built, "WORKS_AT", document="b")["ending"]["quote"].startswith("Joren Pellick left")
    [asserted] = (knows := fact(built, "KNOWS"))["judgements"]
    assert asserted["note"] == "I was there" and built.why(asserted["id"])["subject"] == knows["id"]
    assert rules_of(fact(built, "WATCHES")["decision"])["watch"]["result"] == "fired"


def test_every_id_is_explained_in_words_and_as_json_also_by_its_start(built):
    tables = {"entities": "entity", "relations": "fact", "records": "record", "memories": "memory"}
    kinds = [(one, kind) for name, kind in tables.items() for one in built.table(name)["id"]]
    assert {kind for _, kind in kinds} == set(tables.values())
    for identifier, kind in [*kinds, *((one["id"], "judgement") for one in built.judgements())]:
        assert json.loads(built.kg("why", identifier[:9].upper(), "--json").stdout)["kind"] == kind
        assert identifier in built.kg("why", identifier).stdout


def test_listings_print_the_ids_that_why_takes(built):
    assert built.decisions()[0]["id"] in built.kg("decisions").stdout
    tavi = built.show("Tavi Orrel")
    assert all(row["id"] in built.kg("show", "Tavi Orrel").stdout for row in (*tavi["relations"], *tavi["tasks"]))


@pytest.mark.parametrize(
    ("given", "message"),
    [("d-0123456789abcdef", "kg decisions"), ("j-00000000", "kg judgements"), ("Quorvan", "Quorvane"), (" ", "an id")],
)
def test_what_is_unknown_is_refused_with_a_way_on(built, given, message):
    with pytest.raises(KgError, match=message):
        built.why(given)


def test_an_ambiguous_start_lists_its_ids_and_a_name_may_look_like_an_id(workspace):
    workspace.write_names("a.jsonl", a="[T-1000] runs.")
    workspace.write("b.md", "".join(f"ACTION: Tavi to check valve {n}\n\n" for n in range(700)))
    workspace.run()
    assert workspace.why("T-1000")["name"] == "T-1000"
    starts = workspace.table("records")["id"].str.slice(0, 6)
    with pytest.raises(KgError, match="ids start with"):
        workspace.why(starts.filter(starts.is_duplicated())[0])


def test_an_emit_is_explained_at_once_by_its_key_and_by_the_rules_that_judged_it(workspace):
    workspace.write("rules/a.rules", rule('amount > 5000 and tgt == "Quorvane"', "reject"))
    workspace.emit(REFUND | {"key": "crm-1", "amount": 7200})
    workspace.write("rules/a.rules", rule("percent > 0.5"))
    for is_pending in (True, False):
        found = workspace.why("crm-1")
        assert (found["outcome"], found["pending"], found["answers"][0]["outcome"]) == ("REJECT", is_pending, "REJECT")
        assert found["rules"][0]["values"] == {"amount": 7200, "tgt": "Quorvane"}
        workspace.run()
    assert "A refusal stands" in workspace.kg("why", "crm-1").stdout


def test_a_callers_answer_and_a_review_are_shown_beside_the_rule_that_they_overrule(workspace):
    identifier = workspace.emit(REFUND | {"amount": 7200})["id"]
    workspace.write("rules/a.rules", rule("amount > 5000", "reject"))
    workspace.run()
    workspace.review({identifier: True}, note="Agreed with finance")
    workspace.run()
    found = workspace.why(identifier)
    assert (found["outcome"], found["rules"][0]["outcome"], found["review"]) == ("PASS", "REJECT", "accepted")
    shown = workspace.kg("why", identifier).stdout
    assert "can only flag it" in shown and found["judgements"][0]["id"] in shown


def test_an_unreadable_value_is_told_from_an_absent_one(workspace):
    workspace.write("rules/a.rules", rule('amount > 5000 or percent > 0.1 or approver_role == "intern"'))
    workspace.emit(REFUND | {"key": "k", "approved_by": "Odalys", "quantitative_data": "$500 or $9,000"})
    [limit] = workspace.why("k")["rules"]
    assert (limit["result"], limit["unreadable"]) == ("not_evaluated", ["amount"])
    assert limit["absent"] == ["percent", "approver_role"]


def test_rules_that_this_release_cannot_read_are_explained_by_the_audit_alone(built, monkeypatch):
    load = why.load_policy
    monkeypatch.setattr(why, "load_policy", lambda _, *rest: load({"old.rules": "an older language"}, *rest))
    shown = built.kg("why", built.decisions()[0]["id"]).stdout
    assert "cannot read the rule" in shown and "Discount above 15%" in shown


def test_rules_are_checked_against_emitted_decisions_where_there_are_no_documents(workspace):
    workspace.emit(REFUND | {"amount": 7200})
    workspace.write("rules/a.rules", rule("amount > 5000"))
    assert json.loads(workspace.kg("rules", "check", "--json").stdout)["rules"][0]["fired"] == 1
