"""What one rule says about each decision, and why."""

from collections.abc import Iterator

import polars as pl

from kg_pipeline.governance import facts
from kg_pipeline.governance.expressions import Plan
from kg_pipeline.governance.rules import FLAG, PASS, Constant, Field, Operation, Rule, Sim, Term
from kg_pipeline.model.tables import SCHEMAS


def audit_rule(rule: Rule, frame: pl.LazyFrame, model_id: str | None) -> pl.LazyFrame:
    """A row of the audit for each row of the facts."""
    plan = Plan(rule.condition)
    fired = plan.result.value
    absent = {
        f"{name} is absent": pl.col(name).is_null() & ~facts.unknown(name) for name in _fields_tested(rule.condition)
    }
    columns = {
        "decision": pl.col("id"),
        "rule": pl.lit(rule.name),
        "outcome": pl.when(fired).then(pl.lit(rule.outcome)).when(~fired).then(pl.lit(PASS)).otherwise(pl.lit(FLAG)),
        "reason": pl.when(fired)
        .then(pl.lit(rule.message))
        .when(~fired)
        .then(_listing("Nothing to test: ", absent))
        .otherwise(_listing("Could not be evaluated: ", plan.result.doubts)),
        "fired": fired,
        **_deciding_sim(plan, model_id),
    }
    typed = (columns.get(name, pl.lit(None)).cast(dtype).alias(name) for name, dtype in SCHEMAS["audit"].items())
    return plan.run(frame).select(typed)


def _fields_tested(term: Term) -> Iterator[str]:
    """The fields whose values a condition needs. Asking whether one is None needs no value."""
    match term:
        case Field(name) | Sim(name):
            yield name
        case Operation("==" | "among", operands) if Constant(None) in operands:
            return
        case Operation(_, operands):
            for operand in operands:
                yield from _fields_tested(operand)


def _listing(opening: str, causes: dict[str, pl.Expr]) -> pl.Expr:
    """The causes that hold in each row; null where none does."""
    if not causes:
        return pl.lit(None, pl.String)
    holding = [pl.when(rows).then(pl.lit(cause)) for cause, rows in causes.items()]
    listed = pl.lit(opening) + pl.concat_str(holding, separator=", ", ignore_nulls=True)
    return pl.when(pl.any_horizontal(causes.values())).then(listed)


def _deciding_sim(plan: Plan, model_id: str | None) -> dict[str, pl.Expr]:
    if (deciding := plan.result.deciding_call) is None:
        return {}

    def of_deciding(values: list[pl.Expr]) -> pl.Expr:
        return pl.coalesce(pl.when(deciding == index).then(value) for index, value in enumerate(values))

    return {
        "matched_concept": of_deciding([pl.lit(call.sim.concept) for call in plan.calls]),
        "score": of_deciding([facts.score(call.sim) for call in plan.calls]),
        "threshold": of_deciding([pl.lit(call.threshold, pl.Float64) for call in plan.calls]),
        "model_id": pl.lit(model_id),
        "matched_by": of_deciding([facts.matched_by(call.sim) for call in plan.calls]),
    }
