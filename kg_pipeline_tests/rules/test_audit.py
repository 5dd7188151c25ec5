"""What the audit gets right only with many rows, or many calls of `sim()`."""

import numpy as np
import polars as pl
import pytest

from kg_pipeline.rules.gate import _cases, judge
from kg_pipeline.schema.tables import table
from kg_pipeline_tests.folders import CHAT_RULE

YES, NO = "sim(relation_type, APPROVAL)", "sim(relation_type, REFUND)"


@pytest.mark.parametrize("height", [3, 128, 129, 256, 257, 700])
def test_each_row_keeps_its_own_signs_however_many_sets_of_them_there_are(height):
    rows = np.arange(height)
    signs = {f"{turn}.{bit}": pl.Series(rows >> bit & 1 == 1) for turn in range(2) for bit in range(10)}
    cases, codes = _cases(height, signs.items())
    held = pl.DataFrame(signs).iter_rows(named=True)
    assert [cases[code] for code in codes] == [{sign for sign in row if row[sign]} for row in held]
    assert len(cases) <= max(height, 128)


def test_sets_of_signs_that_no_row_has_do_not_pile_up():
    for count in range(1, 13):
        cases, codes = _cases(2, ((str(n), pl.Series([True, None])) for n in range(count)))
        assert len(cases) <= 128 and [len(cases[code]) for code in codes] == [count, 0]


@pytest.mark.parametrize(
    ("condition", "deciding"),
    [
        (f"{NO} > 0.1 or {NO} > 0.2 or {NO} > 0.3 or ({YES} > 0.4 and True)", ("APPROVAL", 0.4)),
        (f"{YES} > 0.1 and {YES} > 0.2 and False", ("APPROVAL", 0.1)),
        (f"{YES} * 2 > 1 or {NO} > 0.2", ("APPROVAL", None)),
    ],
)
def test_of_many_calls_the_audit_shows_the_first_that_decided_or_else_the_first(gate, condition, deciding):
    row = gate.audit(condition)
    assert (row["matched_concept"], row["threshold"]) == deciding


def test_a_division_is_exact_in_every_row(gate):
    tables = gate.judge('rule "r"\nwhen amount / 10 == 0.3\nthen flag("x")\nend', *[{"amount": 3}] * 3)
    assert tables["decisions"]["outcome"].to_list() == ["FLAG"] * 3


def test_concepts_need_no_model_until_there_is_a_decision(gate):
    policy = gate.policy(CHAT_RULE)
    assert judge(table("statements"), table("entities"), policy, None)["audit"].is_empty()
    with pytest.raises(ValueError, match="needs an embedder"):
        judge(table("statements", [{"id": "d"}]), table("entities"), policy, None)
