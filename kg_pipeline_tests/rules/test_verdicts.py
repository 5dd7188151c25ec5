"""Judging again only what has changed ends where judging everything would."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline.rules import verdicts
from kg_pipeline.schema.events import EVENTS
from kg_pipeline.schema.patches import NEW, Patched
from kg_pipeline.schema.tables import table
from kg_pipeline.store.table_files import hold
from kg_pipeline_tests.folders import rule
from kg_pipeline_tests.rules.conftest import APPROVAL, entity

RULES = rule("total(tgt, 30) > 10", "reject") + rule('tgt.tier == "gold" or approver_role == "cook"').replace(
    '"limit"', '"who"'
)
DECISIONS = st.none() | st.tuples(st.sampled_from([4.0, 7.0]), st.sampled_from([None, None, "PASS", "REJECT"]))


def refusals(ids):
    events = ({"id": one, "outcome": "REJECT", "audit": [{"rule": "old"}] * (int(one) % 3)} for one in ids)
    return pl.DataFrame(list(events), EVENTS["emits"])


def judged(gate, last, decisions, tier="tin", role="clerk"):
    rows = (
        APPROVAL | {"id": str(n), "amount": one[0], "answered": one[1], "approved_by": "Isbet"}
        for n, one in enumerate(decisions)
        if one
    )
    entities = table(
        "entities", [entity("e-1", "Isbet", role=role), entity("e-2", "Quorvane", "organization", tier=tier)]
    )
    return verdicts.judged(table("statements", rows), entities, gate.policy(RULES), None, refusals, last)


def stored(tables):
    return {name: hold([f"base/{name}"], one.rows, None) for name, one in tables.items()}


NOTHING = {name: Patched.new(table(name)) for name in ("audit", "recalled_verdicts")}


@settings(max_examples=15)
@given(
    st.lists(DECISIONS, min_size=4, max_size=4),
    st.dictionaries(st.integers(0, 3), DECISIONS, max_size=2),
    st.sampled_from([{}, {"tier": "gold"}, {"role": "cook"}]),
)
def test_a_change_ends_where_a_full_build_would(gate_with, first, edits, parties):
    gate, then = gate_with(None), [edits.get(n, one) for n, one in enumerate(first)]
    last = stored(judged(gate, NOTHING, first)[1])
    decisions, kept = judged(gate, last, then, **parties)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(verdicts, "_FEW", 0)
        expected, whole = judged(gate, NOTHING, then, **parties)
    assert decisions.equals(expected) and all(kept[name].rows.equals(whole[name].rows) for name in whole)
    origins = kept["audit"].origins
    assert kept["audit"].rows.filter(origins != NEW).equals(last["audit"].rows[origins[origins != NEW]])


def test_only_the_decisions_whose_facts_have_changed_are_judged_again(gate_with):
    gate, first = gate_with(None), [(4.0, None), None, (4.0, None), (1.0, "REJECT")]
    last = stored(judged(gate, NOTHING, first)[1])
    decisions, kept = judged(gate, last, [first[0], (4.0, None), *first[2:]])
    assert decisions["outcome"].to_list() == ["PASS", "PASS", "REJECT", "REJECT"]
    assert kept["audit"].rows[kept["audit"].added]["decision"].to_list() == ["1", "2"] * 2
