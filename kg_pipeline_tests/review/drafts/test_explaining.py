import pytest

from kg_pipeline.config.ontology import parse_ontology
from kg_pipeline.rules.explanation import explain
from kg_pipeline.rules.gate import judge
from kg_pipeline.rules.policy import load_policy
from kg_pipeline.schema.tables import table

ONTOLOGY = parse_ontology('[types.customer.properties]\nseats = "integer"', "ontology.toml")


def policy(condition, actions='flag("why")'):
    return load_policy({"a.rules": f'rule "r"\nwhen\n{condition}\nthen\n{actions}\nend'}, {}, ONTOLOGY)


def explained(*parts):
    return explain(policy(*parts).rules[0])


def test_a_rule_is_explained_in_plain_words():
    assert explained('percent > 0.15 and approved_via == "slack"') == (
        'Flags a decision when its percent is over 15% and it was approved via "slack". '
        "A decision with no percent passes."
    )


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("0.07 <= percent", "its percent is at least 7%."),
        ("percent > 15", "its percent is over 1,500%."),
        ("amount < 1234567.891", "its amount is under 1,234,567.891."),
        ('decided_at >= "2026-01-01"', "its date is on or after 2026-01-01."),
        ("valid_until < decided_at", "its end date is before its date."),
        ("policy_ref is None", "it has no policy reference."),
        ("policy_ref is not None", "its policy reference is stated."),
        ('approved_via != "email"', 'it was not approved via "email" (or it has no channel).'),
        ("not amount > 5", "its amount is not over 5 (or it has no amount)."),
        ('currency in ["USD", None]', 'its currency is one of "USD", absent.'),
        ('polarity not in ["denied", "proposed"]', 'its polarity is not one of "denied", "proposed".'),
        ('"churn" not in text', 'its text does not contain "churn".'),
        ("is_active == False", "it is not active on its own date."),
        ("not is_active", "it is not active on its own date."),
        ("sim(relation_type, APPROVAL) > 0.4", "the similarity of its type to APPROVAL is over 0.4."),
        ("tgt.seats > 5", "its target's seats is over 5."),
        ("amount * (1 - percent) > 5", "its amount times (1 minus its percent) is over 5."),
        ("is_active and (amount > 1 or amount < 0)", "date and (its amount is over 1 or its amount is under 0)."),
        ("not (is_active or amount > 1)", "it is not so that (it is active on its own date or its amount is over 1)."),
    ],
)
def test_each_kind_of_test_has_its_words(condition, words):
    assert words in explained(condition)


def test_every_action_is_told():
    actions = 'notify("Tell\\nCFO")\nreject("no")\nopen_ticket("Look")\nemit_followup_edge("NEEDS_AUDIT")'
    assert explained("True", actions) == (
        'Rejects every decision. It also sends the notice "Tell\\nCFO", opens the ticket "Look" and adds a '
        "NEEDS_AUDIT edge to the graph."
    )
    assert explained("amount > 5", 'notify("Hi")').startswith('Sends the notice "Hi" for a decision when its amount')
    assert explained("amount > 5", 'reject("no")').endswith("cannot be read, the decision is flagged instead.")


@pytest.mark.parametrize(
    "condition",
    [
        "percent > 0.1",
        "not percent > 0.1",
        "percent > 0.1 or amount > 1",
        "percent > 0.1 or percent is None",
        "percent * 2 < 1 and amount > 1",
        "not (percent < 0.1 and amount > 1)",
        "percent > 0.1 or percent in [None, 0.05]",
        "percent > 0.1 or percent + 1 != 2",
    ],
)
def test_what_it_says_of_an_absent_value_is_what_the_gate_does(condition):
    rows = table("statements", [{"id": "d", "relation_type": "APPROVES", "amount": 5.0}])
    [outcome] = judge(rows, table("entities"), policy(condition), None)["decisions"]["outcome"]
    assert ("A decision with no percent" in explained(condition)) == (outcome == "PASS")
