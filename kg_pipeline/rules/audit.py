"""What one rule says about each decision, and why. Each distinct text is worded once, and rows get its code."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from kg_pipeline.rules import facts
from kg_pipeline.rules import semantics as meaning
from kg_pipeline.rules.expressions import Plan
from kg_pipeline.rules.rule import Rule

_FEW = 128
_SIGNS = pl.col(r"^\?.*$")


def audit_rule(rule: Rule, frame: pl.DataFrame, model_id: str | None) -> list[pl.Series]:
    """The audit's columns that this rule fills, with a row for each row of the facts."""
    plan = Plan(rule.condition)
    fired, tested, doubts = plan.result.value, meaning.fields_tested(rule), plan.result.doubts
    signs = {"fired": fired.fill_null(False), "unknown": fired.is_null(), **doubts}
    signs |= {f"no {name}": pl.col(name).is_null() & ~facts.unknown(name) for name in tested}
    own = {"fired": fired, **_deciding_sim(plan)}
    named = [rows.alias(f"?{sign}") for sign, rows in signs.items()]
    found = plan.run(frame.lazy()).with_columns(*named, **own).select(_SIGNS, *own).collect(engine="in-memory")

    cases, codes = _cases(found.height, ((sign, found[f"?{sign}"]) for sign in signs))
    results = [None if "unknown" in case else "fired" in case for case in cases]
    reasons = [
        meaning.reason(rule, result, [name for name in tested if f"no {name}" in case], case & doubts.keys())
        for result, case in zip(results, cases, strict=True)
    ]
    # Gathering from a list with nulls takes five times as long as blanking the rows afterwards.
    reason = _coded("reason", [text or "" for text in reasons]).gather(codes)
    return [
        _repeated("rule", rule.name, found.height),
        _coded("outcome", [meaning.outcome(rule, result) for result in results]).gather(codes),
        *found.select(pl.when(pl.any_horizontal(_SIGNS)).then(reason)),
        *found.select(*own),
        *([_repeated("model_id", model_id, found.height)] if plan.calls else []),
    ]


def _cases(height: int, signs: Iterable[tuple[str, pl.Series]]) -> tuple[list[frozenset[str]], pl.Series]:
    """Sets of signs, and for each row the index of the set that holds in it."""
    cases: list[frozenset[str]] = [frozenset()]
    codes = np.zeros(height, np.uint8)
    for sign, rows in signs:
        if not rows.any():
            continue
        codes = codes.astype(np.min_scalar_type(2 * len(cases) - 1), copy=False)
        codes += codes
        codes += rows.fill_null(False).to_numpy().view(np.uint8)
        cases = [either for case in cases for either in (case, case | {sign})]
        # Each sign doubles the cases, so drop those that no row has.
        if len(cases) > _FEW:
            occurs = np.bincount(codes) > 0
            cases = [cases[index] for index in np.flatnonzero(occurs)]
            codes = (occurs.cumsum() - 1).astype(np.uint32)[codes]
    return cases, pl.Series(codes).cast(pl.UInt32)


def _coded(name: str, texts: Sequence[str | None]) -> pl.Series:
    return pl.Series(name, texts, pl.Categorical)


def _repeated(name: str, text: str | None, height: int) -> pl.Series:
    return _coded(name, [text]).new_from_index(0, height)


def _deciding_sim(plan: Plan) -> dict[str, pl.Expr]:
    if (deciding := plan.result.deciding_call) is None:
        return {}

    def of_deciding(values: list[pl.Expr]) -> pl.Expr:
        if len(values) == 1:
            return values[0]
        return pl.coalesce(pl.when(deciding == index).then(value) for index, value in enumerate(values))

    return {
        "matched_concept": of_deciding([pl.lit(call.sim.concept, pl.Categorical) for call in plan.calls]),
        "score": of_deciding([facts.score(call.sim) for call in plan.calls]),
        "threshold": of_deciding([pl.lit(call.threshold, pl.Float64) for call in plan.calls]),
        "matched_by": of_deciding([facts.matched_by(call.sim) for call in plan.calls]),
    }
