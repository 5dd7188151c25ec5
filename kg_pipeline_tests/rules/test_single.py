from unittest.mock import Mock

import pytest
from hypothesis import given, seed, settings

from kg_pipeline.rules.facts import in_context, project
from kg_pipeline.rules.gate import judge
from kg_pipeline.rules.single import Judge
from kg_pipeline.schema.tables import SCHEMAS, table
from kg_pipeline_tests.folders import CHAT_RULE
from kg_pipeline_tests.rules.conftest import PROPERTIES, entity
from kg_pipeline_tests.rules.language import KINDS, POOLS, randoms, rules

ACTIONS = ['reject("No")', 'flag("Look")', 'notify("finance")', 'flag("Look")\nemit_followup_edge("NEEDS_AUDIT")']
STORED = [name for name in KINDS if name in SCHEMAS["statements"]]
ODD = {
    "amount": [float("nan"), float("inf"), 3, -0.0],
    "decided_at": ["2026-01-01T09:30:00"],
    "approver_role": [["CFO", "CEO"], ["slack"], 7, "\ud800"],
    "tgt.seats": ["many", "12"],
}


def drawn(random, n):
    """The arguments of `judge_one`, with values that are absent or unreadable."""

    def value(name):
        return random.choice([random.choice(POOLS[KINDS[name]])] * 3 + [None, random.choice(ODD.get(name, [None]))])

    def party(end):
        properties = {name: value(f"{end}.{name}") for name in PROPERTIES}
        return random.choice([entity(f"{end}-{n}", value(end), value(f"{end}_type"), **properties)] * 5 + [{}])

    src, tgt = party("src"), party("tgt")
    approver = random.choice([entity(f"a-{n}", f"approver {n}", role=value("approver_role"))] * 3 + [None])
    statement = {name: value(name) for name in STORED} | {
        "id": f"d-{n}",
        "src": src.get("id"),
        "tgt": tgt.get("id"),
        "approved_by": f"approver {n}" if approver else random.choice([None, "Nobody"]),
        "supporting_sentences": random.choice([None, [], ["One.", "Two."]]),
        "unreadable": random.choice([None, [], random.sample(list(KINDS), 2), random.sample(list(KINDS), 10)]),
    }
    return {name: given for name, given in statement.items() if given is not None}, src, tgt, approver


@seed(1)
@settings(max_examples=20, deadline=None, database=None)
@given(randoms)
def test_one_decision_gets_exactly_the_rows_that_it_gets_in_a_table(gate, random):
    policy = gate.policy(rules(random, random.choice([1, 2, 12]), ACTIONS))
    cases = [drawn(random, n) for n in range(30)]
    statements = table("statements", (statement for statement, *_ in cases))
    entities = table("entities", (one for _, *parties in cases for one in parties if one))
    tables = judge(statements, entities, policy, gate.embedder)
    rows, single = tables["audit"].to_dicts(), Judge(policy, gate.embedder)
    facts = project(in_context(statements, statements, entities, policy), policy)
    for n, (case, outcome) in enumerate(zip(cases, tables["decisions"]["outcome"], strict=True)):
        assert (
            single.judge_one(*case)
            == single.judge_projected(facts.row(n, named=True))
            == (outcome, rows[n :: len(cases)])
        )


def test_with_no_rules_a_decision_passes(gate):
    assert Judge(gate.policy(""), None).judge_one({}, {}, {}, None) == ("PASS", [])


def test_a_label_is_embedded_once(gate):
    model = Mock(wraps=gate.embedder)
    single = Judge(gate.policy(CHAT_RULE), model)
    first = single.judge_one({"relation_type": "MONEY_WAS_RETURNED"}, {}, {}, None)
    assert model.embed.called
    model.reset_mock()
    assert single.judge_one({"relation_type": "MONEY_WAS_RETURNED"}, {}, {}, None) == first
    assert not model.embed.called


def test_concepts_need_an_embedder(gate):
    with pytest.raises(ValueError, match="needs an embedder"):
        Judge(gate.policy(CHAT_RULE), None)
