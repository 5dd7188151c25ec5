import json
import shutil

import pytest

from kg_pipeline import KgError
from kg_pipeline.store.log import Log
from kg_pipeline.store.paths import Paths
from kg_pipeline_tests.folders import rule

EXAMPLE = '[[example]]\nname = "big"\nrelation_type = "APPROVES"\namount = 900\noutcome = "FLAG"\n'


def named(name, condition):
    return rule(condition).replace('"limit"', f'"{name}"')


def decide(workspace, *decisions):
    supplied = [{"src": "Isbet", "tgt": "Quorvane", "relation_type": "APPROVES"} | one for one in decisions]
    workspace.write_lines("d.jsonl", *({"id": n, "text": "x", "decisions": [one]} for n, one in enumerate(supplied)))


def test_a_workspace_that_was_never_run_is_linted_and_its_examples_set_the_exit_code(workspace):
    workspace.write("rules/a.rules", rule("amount > 500 or percent > 15"))
    workspace.write("rules/team/a.examples.toml", EXAMPLE)
    workspace.write("rules/a.exmaples.toml", EXAMPLE)
    result = workspace.kg("rules", "check")
    assert result.exit_code == 0 and "1 of 1 example passed" in result.stdout
    assert "write 0.15" in result.stdout and "a.exmaples.toml\n    it is not read" in result.stdout
    assert not (workspace.path / ".kg").exists()

    workspace.write("rules/a.rules", rule("percent > 0.15"))
    result = workspace.kg("rules", "check")
    assert result.exit_code == 1
    assert "big  rules/team/a.examples.toml:1\n    expected FLAG, got PASS" in result.stdout
    assert 'rule "limit": Nothing to test: percent is absent' in result.stdout

    workspace.write("rules/a.rules", rule("ammount > 500"))
    result = workspace.kg("rules", "check", "--json")
    assert result.exit_code == 2 and json.loads(result.stdout)["error"].startswith("rules/a.rules:3: ")


def test_an_example_fails_if_the_wrong_rules_give_the_right_outcome(workspace):
    workspace.write("rules/a.rules", named("a", "True") + named("b", "True").replace("when", "enabled false\nwhen"))
    workspace.write("rules/a.examples.toml", EXAMPLE + 'fire = ["b"]')
    result = workspace.kg("rules", "check")
    assert result.exit_code == 1 and 'expected "b" to fire, but "a" did\n    rule "b" is switched off' in result.stdout


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("amount", "ammount", 9, 'Did you mean "amount"?'),
        ("900", '"lots"', 9, "amount must be"),
        ("900", "$900", 9, "not valid TOML"),
        ('"FLAG"', '"flag"', 10, 'Did you mean "FLAG"?'),
        ('outcome = "FLAG"', "", 6, "outcome is missing"),
        ("amount = 900", "src = 0", 9, "src must be text"),
        ("amount = 900", "start = 0", 9, 'unknown key "start"'),
        ("amount = 900", 'fire = ["limt"]', 9, 'Did you mean "limit"?'),
        ("amount = 900", 'tgt_properties = { tier = "gold" }', 9, "ontology.toml"),
        ("amount = 900", 'tgt_properties = "gold"', 9, "must be a table"),
        ("[[example]]", "[[examples]]", 6, "[[example]]"),
        ('"big"', '"first"', 7, "The first is at line 1"),
    ],
)
def test_a_mistake_in_an_example_is_named_at_its_own_line(workspace, old, new, line, said):
    workspace.write("rules/a.rules", rule("True"))
    workspace.write("rules/a.examples.toml", EXAMPLE.replace("big", "first") + EXAMPLE.replace(old, new))
    with pytest.raises(KgError) as raised:
        workspace.check_rules()
    assert str(raised.value).startswith(f"rules/a.examples.toml:{line}: ") and said in str(raised.value)


def test_check_says_what_each_current_rule_makes_of_history_and_writes_nothing(workspace):
    decide(workspace, {"amount": 900}, {"amount": 9}, {"quantitative_data": "$500 or $900"}, {})
    workspace.run()
    rules = named("big", "amount > 500") + named("huge", "amount > 1e6") + named("deep", "percent > 0.2")
    workspace.write("rules/a.rules", rules + named("off", "True").replace("when", "enabled false\nwhen"))
    stored = workspace.stored()
    found = workspace.check_rules()
    big = found["rules"][0]
    assert (big["fired"], big["causes"], big["absent"]) == (1, {"amount is unreadable": 1}, {"amount": 1})
    assert found["outcomes"] == {"PASS": 2, "FLAG": 2, "REJECT": 0}
    assert (found["never_fired"], found["never_tested"], found["switched_off"]) == (["deep", "huge"], ["deep"], ["off"])
    assert "nothing to test on 4: percent is absent in 4" in workspace.kg("rules", "check").stdout
    assert workspace.stored() == stored
    shutil.rmtree(workspace.path / ".kg/derived")
    assert workspace.check_rules() == found


def test_an_amount_without_its_currency_is_a_warning_once_there_are_several(workspace):
    safe = named("a", 'amount > 5 and currency == "USD"') + named("b", "amount is None or amount > 0")
    workspace.write("rules/a.rules", safe + rule("5 < amount * 2 < 50"))
    decide(workspace, {"amount": 9, "currency": "USD"}, {})
    assert workspace.run().warnings == []
    decide(workspace, {"amount": 9, "currency": "USD"}, {"amount": 9, "currency": "JPY"})
    [warning] = workspace.run().warnings
    assert warning.place == 'rule "limit"' and "JPY, USD" in warning.reason
    assert workspace.check_rules()["warnings"] == [
        {"place": "rules/a.rules:13", "rule": "limit", "reason": warning.reason}
    ]


def test_sim_gives_the_gates_score_and_no_denial_or_question_is_an_approval(workspace):
    workspace.write("a.md", "We did not approve the discount.\n\nCan you approve 20%?\n")
    decide(workspace, {"relation_type": "GAVE_CONSENT"})
    workspace.write("rules/a.rules", rule("sim(relation_type, APPROVAL) > 0.4"))
    workspace.run()
    stored = workspace.stored()
    audit = {row["decision"]: row for row in workspace.rows("audit")}
    judged = {row["polarity"]: audit[row["id"]] for row in workspace.rows("decisions")}
    assert (judged["denied"]["fired"], judged["proposed"]["fired"]) == (False, False)

    found = workspace.sim("GAVE_CONSENT")
    assert found["model"] == judged["affirmed"]["model_id"]
    assert found["concepts"][0]["label"]["score"] == judged["affirmed"]["score"] > 0
    denied = workspace.sim("NOT_APPROVED")["concepts"][0]
    assert (denied["concept"], denied["label"]["score"], denied["topic"]["score"]) == ("APPROVAL", 0, 1)
    assert "as relation_type, proposed" in workspace.kg("rules", "sim", "approved", "--polarity", "proposed").stdout
    assert 'Did you mean "denied"?' in workspace.kg("rules", "sim", "approved", "--polarity", "denyed").stderr
    assert workspace.kg("rules", "sim", " ").exit_code == 2
    assert workspace.stored() == stored


def test_history_lists_what_each_version_changed_and_keeps_its_files(workspace):
    assert workspace.rule_history() == []
    decide(workspace, {})
    first = "".join(named(name, "amount > 5") for name in "abcd")
    second = "# New\n" + named("a", "amount>5  # as before") + named("b", "amount > 6") + named("e", "True")
    second += named("d", "amount > 5").replace("when", "enabled false\nwhen")
    for text in (first, second, first):
        workspace.write("rules/a.rules", text)
        workspace.run()
    one, two, three = workspace.rule_history()
    assert (one["added"], one["version"]) == (list("abcd"), three["version"])
    changes = [two[key] for key in ("rules", "added", "changed", "removed", "switched_off")]
    assert changes == [list("abe"), ["e"], ["b"], ["c"], ["d"]] and three["switched_on"] == ["d"]
    assert [one["current"], two["current"], three["current"]] == [False, False, True]
    assert workspace.rule_version(workspace.rows("decisions")[0]["policy"])["files"] == {"rules/a.rules": first}
    assert workspace.kg("rules", "history", two["version"][:6]).stdout.endswith(second)
    assert "several versions" in workspace.kg("rules", "history", "").stderr
    assert "no version" in workspace.kg("rules", "history", "xyz").stderr


def test_history_needs_neither_the_old_rules_nor_todays_to_load(workspace):
    old = json.dumps({"rules/a.rules": 'rule "old"\nwhen\nAND(regoin = \'x)\nthen\nexplode()\n'})
    Log(Paths(workspace.path)).commit(policies=[{"version": "abc", "files": old, "at": "2020-01-01T00:00:00Z"}])
    workspace.write("rules/a.rules", "broken")
    assert 'added: "old"' in workspace.kg("rules", "history").stdout
    assert "explode()" in workspace.kg("rules", "history", "a").stdout
