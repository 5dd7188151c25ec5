import pytest

from kg_pipeline.config.ontology import Property
from kg_pipeline_tests.rules.conftest import entity

PEOPLE = [
    entity("p-1", "Isbet Marlune", aliases=["Isbet", "Isbet", "Marlune", "Tavi Oren"], role="CFO"),
    entity("p-2", "Dov Marlune", aliases=["Dov Marlune", "Marlune"], role=["CFO", "CEO"]),
    entity("p-3", "Tavi Oren", role=["intern"]),
    entity("p-4", "Wren"),
    entity("p-5", "Ash", role="CFO"),
    entity("p-6", "Ash", role="intern"),
    entity("p-7", "Seven", role=7),
]


def quorvane(**properties):
    return [entity("e-2", "Quorvane", "organization", **properties)]


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("Isbet Marlune", "CFO"),
        ("Isbet", "CFO"),
        ("Tavi Oren", "intern"),
        ("Wren", None),
        ("Nobody", None),
        (None, None),
    ],
)
def test_the_approver_is_found_by_name_and_else_by_alias(gate, name, role):
    assert gate.audit(f"approver_role == {role!r}", entities=PEOPLE, approved_by=name)["fired"]


@pytest.mark.parametrize(
    "decision",
    [
        *({"approved_by": name} for name in ("Marlune", "Ash", "Dov Marlune", "Seven")),
        *({"approved_by": "Isbet", "unreadable": [name]} for name in ("approver_role", "approved_by")),
    ],
)
def test_the_role_is_unreadable_unless_it_is_one_text_of_one_approver(gate, decision):
    row = gate.audit('approver_role != "CFO"', entities=PEOPLE, **decision)
    assert (row["fired"], row["reason"]) == (None, "Could not be evaluated: approver_role is unreadable")


def test_a_rule_reads_the_typed_properties_of_both_ends(gate):
    entities = [entity("e-1", "Isbet", seats=1), *quorvane(tier="gold", seats=40, vip=True, renews="2026-09-30")]
    condition = 'tgt.tier == "gold" and tgt.seats > src.seats and tgt.vip and tgt.renews > "2026-01-01"'
    assert gate.audit(condition, entities=entities)["fired"]


@pytest.mark.parametrize(("properties", "tgt"), [({}, "e-2"), ({"seats": None}, "e-2"), ({"seats": 9}, None)])
def test_a_missing_property_or_party_is_absent(gate, properties, tgt):
    row = gate.audit("tgt.seats > 5", entities=quorvane(**properties), tgt=tgt)
    assert (row["fired"], row["reason"]) == (False, "Nothing to test: tgt.seats is absent")


@pytest.mark.parametrize("properties", ['{"seats": "many"}', '{"seats": NaN}', "[]", "{"])
def test_a_property_that_cannot_be_read_is_unreadable(gate, properties):
    row = gate.audit("tgt.seats > 5", entities=[{"id": "e-2", "properties": properties}])
    assert (row["outcome"], row["reason"]) == ("FLAG", "Could not be evaluated: tgt.seats is unreadable")


@pytest.mark.parametrize(
    ("condition", "fired"),
    [
        ("tgt.vip", False),
        ("not tgt.vip", True),
        ("tgt.vip == False", False),
        ("tgt.vip != True", True),
        ("tgt.vip is None", True),
        ("tgt.vip and True", False),
        ("not (tgt.vip or False)", True),
    ],
)
def test_an_absent_boolean_is_none_and_an_unreadable_one_is_unknown(gate, condition, fired):
    assert gate.audit(condition)["fired"] is fired
    assert gate.audit(condition, unreadable=["tgt"])["fired"] is None


def test_with_no_entities_all_that_comes_from_them_is_absent(gate):
    condition = "src is None and tgt.seats is None and approver_role is None and not sim(tgt.tier, REFUND) > 0.4"
    assert gate.audit(condition, entities=[], src=None, approved_by="Isbet")["fired"]


def test_only_the_properties_that_rules_use_are_read_and_each_once(gate, monkeypatch):
    read = []
    monkeypatch.setattr(Property, "read", lambda _, given: read.append(given) or given)
    entities = [*quorvane(tier="gold", seats=4), entity("e-3", "Bystander", tier="tin")]
    rules = 'rule "r"\nwhen src.tier == tgt.tier\nthen flag("Same")\nend'
    gate.judge(rules, {}, {}, {"src": "e-2"}, entities=entities)
    assert read == ["gold"]
