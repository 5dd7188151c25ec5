import json

import pytest

from kg_pipeline import KgError
from kg_pipeline_tests.extract.llm.scripted import error, reply
from kg_pipeline_tests.folders import rule

POLICY = "Discounts over 15% go to finance"
SENTENCE = "Isbet gave Quorvane 25% off."


def example(fires, **fields):
    pairs = [{"field": name, "value": value} for name, value in fields.items()]
    return {"about": "a discount", "fires": fires, "fields": pairs}


def answer(text, *examples):
    examples = examples or (example(True, percent=0.3), example(False, percent=0.1))
    return {"rule": text, "examples": list(examples), "cannot": None}


GOOD, MISSPELT = answer(rule("percent > 0.15")), answer(rule("discount > 0.15"))


def saved(workspace):
    return sorted(path.name for path in workspace.path.glob("rules/*"))


@pytest.fixture
def history(workspace, model):
    decision = {"src": "Isbet", "tgt": "Quorvane", "relation_type": "APPROVES", "approved_via": "fax"}
    workspace.write_lines(
        "a.jsonl",
        {"id": "deep", "text": SENTENCE, "decisions": [decision | {"percent": 0.25, "start": 0, "end": len(SENTENCE)}]},
        {"id": "slight", "text": "A little off.", "decisions": [decision | {"percent": 0.05}]},
    )
    assert workspace.run().ok


def test_a_draft_is_tried_and_explained_and_writes_nothing(workspace, model, history):
    model.says(GOOD)
    stored = workspace.stored()
    draft = workspace.draft_rule(POLICY)
    assert draft["status"] == "drafted" and draft["llm_calls"] == 1
    assert draft["explanation"].startswith("Flags a decision when its percent is over 15%.")
    assert [one["outcome"] for one in draft["examples"]] == ["FLAG", "PASS"]
    [flip] = draft["history"]["flips"]
    assert (flip["before"], flip["after"], flip["text"]) == ("PASS", "FLAG", SENTENCE)
    assert workspace.stored() == stored and not saved(workspace)


def test_history_shows_only_what_the_draft_changes(workspace, model, history):
    workspace.write("rules/new.rules", rule("percent > 0").replace("limit", "not run yet"))
    model.says(GOOD)
    assert workspace.draft_rule(POLICY)["history"] == {"decisions": 2, "fired": 1, "flips": []}


def test_the_model_is_grounded_and_the_workspace_stays_data(workspace, model, history):
    workspace.write("rules/old.rules", rule("amount > 5").replace("limit", "an old rule"))
    workspace.write("ontology.toml", '[types.organization.properties]\ntier = {type = "enum", values = ["gold"]}')
    model.says(GOOD)
    workspace.draft_rule(POLICY)
    [call] = model.calls
    assert all(word in call.system for word in ("policy_ref", "a fraction", "open_ticket", "emit_followup_edge"))
    for word in (POLICY, "an old rule", "tgt.tier", "gold", "fax", "acceded to"):
        assert word in call.question and word not in call.system
    assert f">\n{POLICY}\n</data-" in call.question


@pytest.mark.parametrize(
    ("first", "told"),
    [
        (MISSPELT, 'unknown field "discount"'),
        (answer(rule("tgt.tier == 1")), 'unknown property "tgt.tier"'),
        (answer(rule("percent > 15")), "percent is a fraction"),
        (answer(rule("percent > 0.5")), "should fire"),
        (answer(rule("percent > 0.15").replace("limit", "taken")), 'a second rule named "taken"'),
        (answer('include "other.rules"\n' + GOOD["rule"]), "include"),
        (answer(GOOD["rule"] + rule("True").replace("limit", "more")), "2 rules"),
        (answer("# a note\r" + rule("True").replace("limit", "more").replace("\n", "\r") + GOOD["rule"]), "2 rules"),
        (answer(GOOD["rule"].replace("when", "enabled false\nwhen")), "turned off"),
        (answer("# \u202e\n" + GOOD["rule"]), "U+202E"),
        (answer(GOOD["rule"], example(True, percent=0.3)), "one that it does not"),
        (answer(GOOD["rule"], example(True, percnt=0.3), example(False)), 'Did you mean "percent"'),
        (answer(GOOD["rule"], example(True, percent="a lot"), example(False)), "must be a number"),
        (answer(GOOD["rule"], example(True, decided_at="May"), example(False)), "must be a date"),
        ({"rule": 5}, '"rule"'),
        ("Certainly!", "JSON"),
        (reply('{"rule": "ru', finish="length"), "cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_flawed_draft_goes_back_for_repair(workspace, model, first, told):
    workspace.write("rules/old.rules", rule("amount > 5").replace("limit", "taken"))
    model.says(first, GOOD)
    draft = workspace.draft_rule(POLICY)
    assert draft["rule"] == GOOD["rule"] and told in draft["repairs"][0] and told in model.calls[1].last


def test_a_draft_that_keeps_naming_an_unknown_field_is_refused_and_never_saved(workspace, model):
    model.says(MISSPELT)
    result = workspace.kg("rules", "draft", POLICY, input="approve\n")
    assert result.exit_code == 2 and 'unknown field "discount"' in result.output and len(model.calls) == 4
    with pytest.raises(KgError, match="unknown field"):
        workspace.save_rule(MISSPELT["rule"])
    assert not saved(workspace)


def test_a_caution_that_the_model_stands_by_is_left_to_the_person(workspace, model):
    model.says(answer(rule("percent > 1.5"), example(True, percent=2), example(False, percent=1)))
    assert "1.5 means 150%" in workspace.kg("rules", "draft", "Flag rises of over 150%").stdout
    assert len(model.calls) == 2


def test_examples_may_give_every_kind_of_field(workspace, model):
    condition = 'sim(relation_type, APPROVAL) > 0.4 and tgt_type == "vendor" and evidence_count < 2 and not is_active'
    fields = {"relation_type": "SIGNED_OFF", "tgt_type": "vendor", "decided_at": "2026-05-01", "evidence_count": 1}
    said = answer(rule(condition), example(True, **fields, valid_until="2026-04-01"), example(False, **fields))
    model.says(f'<think>{{"rule": "no"}}</think>Here:\n```json\n{json.dumps(said)}\n```')
    assert workspace.draft_rule(POLICY)["repairs"] == []


def test_the_model_may_say_that_the_fields_cannot_express_a_policy(workspace, model):
    model.says({"rule": None, "examples": [], "cannot": "No field has the weather."})
    result = workspace.kg("rules", "draft", "No deals in the rain", "--json")
    draft = json.loads(result.stdout)
    assert (result.exit_code, draft["status"], draft["reason"]) == (2, "inexpressible", "No field has the weather.")


@pytest.mark.parametrize("typed", ["", "quit\napprove\n", "\n", "aprove\n", "object\n"])
def test_nothing_is_saved_without_approval(workspace, model, typed):
    model.says(GOOD)
    result = workspace.kg("rules", "draft", POLICY, input=typed)
    assert result.exit_code == 0 and "percent > 0.15" in result.stdout and "Nothing was saved" in result.stdout
    assert not saved(workspace) and len(model.calls) == 1


def test_objections_guide_the_next_draft_and_the_approved_one_governs(workspace, model, history):
    model.says(GOOD, GOOD, answer(rule("percent > 0.2", "reject")))
    result = workspace.kg("rules", "draft", POLICY, input="object\nMake it 20%\no Reject them\napprove\n")
    assert SENTENCE in result.stdout and "Saved rules/limit.rules" in result.stdout
    assert all(words in model.calls[2].question for words in ("Make it 20%", "Reject them", "percent > 0.15"))
    workspace.run()
    assert sorted(row["outcome"] for row in workspace.rows("decisions")) == ["PASS", "REJECT"]


def test_json_is_one_value_with_answers_too(workspace, model):
    model.says(GOOD)
    assert json.loads(workspace.kg("rules", "draft", POLICY, "--json").stdout)["saved"] is None
    result = workspace.kg("rules", "draft", POLICY, "--json", input="o again\napprove\n")
    assert json.loads(result.stdout)["saved"] == "rules/limit.rules"


@pytest.mark.parametrize("line_break", ["\n", "\r", "\r\n", "\u2028", "\x85"])
def test_a_policy_stays_a_comment(workspace, model, line_break):
    model.says(GOOD)
    policy = "It's \x1b\ud800 15%\n" + rule("True", "reject").replace("limit", "more")
    path = workspace.save_rule(workspace.draft_rule(policy.replace("\n", line_break))["text"])
    assert '# rule "more"' in path.read_text(encoding="utf-8")
    assert [one.name for one in workspace._open().policy.rules] == ["limit"]


def test_saving_checks_again_and_never_overwrites(workspace):
    workspace.write("rules/limit.rules", "# mine\n")
    assert workspace.save_rule(GOOD["rule"]).name == "limit-2.rules"
    with pytest.raises(KgError, match="a second rule"):
        workspace.save_rule(GOOD["rule"])
    assert workspace.save_rule(GOOD["rule"].replace('"limit"', '"../.."')).name == "rule.rules"
    assert saved(workspace) == ["limit-2.rules", "limit.rules", "rule.rules"]
    assert (workspace.path / "rules/limit.rules").read_text() == "# mine\n"


def test_calls_are_retried_and_capped(workspace, model):
    model.says(error(503), GOOD)
    assert workspace.draft_rule(POLICY)["llm_calls"] == 2
    workspace.configure(llm=model.settings + "max_calls = 2")
    model.says(MISSPELT)
    with pytest.raises(KgError, match="max_calls = 2"):
        workspace.draft_rule(POLICY)
    assert len(model.calls) == 2


def test_an_llm_that_is_missing_or_not_accepted_is_explained(workspace, model, monkeypatch):
    monkeypatch.setattr("kg_pipeline.models.endpoints.is_trusted", lambda address: False)
    assert "kg trust" in workspace.kg("rules", "draft", POLICY).stderr and not model.calls
    assert "plain words" in workspace.kg("rules", "draft", " ").stderr
    workspace.configure()
    result = workspace.kg("rules", "draft", POLICY)
    assert result.exit_code == 2 and "[llm]" in result.stderr


def test_examples_may_give_properties_and_roles(workspace, model):
    workspace.write("ontology.toml", '[types.organization.properties]\nseats = "integer"')
    big = {"tgt.seats": 500, "approved_by": "Isbet"}
    examples = example(True, **big, approver_role="intern"), example(False, **big, approver_role="CFO"), example(False)
    model.says(answer(rule('tgt.seats > 100 and approver_role != "CFO"'), *examples))
    assert workspace.draft_rule("Only the CFO approves for large customers")["repairs"] == []
