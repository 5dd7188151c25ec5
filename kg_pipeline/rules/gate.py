"""The gate: every rule judges every decision, and the most severe outcome wins.

A condition becomes Polars expressions over the facts, in three-valued logic. A null value is absent, unless one of its
doubts holds: then it is unknown. An absent value is false as a test, so a null test is unknown, and Polars' own `and`,
`or` and `not` do the rest. `single.py` is the same for one decision.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from kg_pipeline.models.embeddings import Embedder
from kg_pipeline.rules.facts import in_context, matched_by, project, score, unknown, with_scores
from kg_pipeline.rules.overrides import unreviewed
from kg_pipeline.rules.policy import Policy
from kg_pipeline.rules.rule import (
    ARITHMETIC,
    FLAG,
    ORDERINGS,
    PASS,
    REJECT,
    Call,
    Constant,
    Field,
    Operation,
    Rule,
    Sim,
    Term,
    no_number,
    unreadable,
)
from kg_pipeline.schema.tables import Tables, table

_FEW = 128
_SIGNS = pl.col(r"^\?.*$")


def judge(statements: pl.DataFrame, entities: pl.DataFrame, policy: Policy, embedder: Embedder | None) -> Tables:
    """The `decisions` and `audit` tables. The embedder is needed only if the policy uses concepts.

    The audit runs rule after rule, so the rows of any one decision are in the order of the rules.
    """
    outcome, audit = try_rules(in_context(statements, statements, entities, policy), policy, embedder)
    decisions = statements.with_columns(outcome=outcome, policy=pl.lit(policy.version))
    return {"decisions": unreviewed(decisions), "audit": audit}


def try_rules(statements: pl.DataFrame, policy: Policy, embedder: Embedder | None) -> tuple[pl.Expr, pl.DataFrame]:
    """The outcomes and the audit of statements that are `in_context`."""
    audits = _audits(statements, policy, embedder) if policy.rules and statements.height else []
    return _most_severe(audits), pl.concat(audits, rechunk=False) if audits else table("audit")


def _audits(statements: pl.DataFrame, policy: Policy, embedder: Embedder | None) -> list[pl.DataFrame]:
    facts = project(statements, policy)
    if policy.uses_concepts:
        if embedder is None:
            raise ValueError("a policy that uses concepts needs an embedder")
        facts = with_scores(facts, policy, embedder)
    model_id = embedder.id if embedder else None
    # All rules share the memory of the ids, and of the columns that they leave null.
    blank = table("audit").clear(facts.height).with_columns(decision=facts["id"].rechunk())
    return [blank.with_columns(_audit(rule, facts, model_id)) for rule in policy.rules]


def _most_severe(audits: list[pl.DataFrame]) -> pl.Expr:
    def any_rule_says(outcome: str) -> pl.Expr:
        return pl.any_horizontal(False, *(audit["outcome"] == outcome for audit in audits))

    return pl.coalesce(*(pl.when(any_rule_says(one)).then(pl.lit(one)) for one in (REJECT, FLAG)), pl.lit(PASS))


@dataclass(frozen=True)
class _Compiled:
    value: pl.Expr
    doubts: dict[str, pl.Expr] = field(default_factory=dict)
    """Why the value may be unknown, and the rows where it is so for that reason."""
    deciding_call: pl.Expr | None = None
    """The index of the `sim()` call that explains the value best."""

    @property
    def unknown(self) -> pl.Expr:
        return pl.any_horizontal(self.doubts.values()) if self.doubts else pl.lit(False)

    @property
    def absent(self) -> pl.Expr:
        return self.value.is_null() & ~self.unknown


class _Plan:
    """The steps that evaluate one condition. Each operation gets columns of its own, which later steps refer to:
    nested into one expression, they would double in size at every level.
    """

    def __init__(self, condition: Term) -> None:
        self.calls: list[Call] = []
        self._steps: list[dict[str, pl.Expr]] = []
        self.result = self._store(self._test(condition))

    def run(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """The facts, with the columns that `result` refers to."""
        for step in self._steps:
            frame = frame.with_columns(**step)
        return frame

    def _test(self, term: Term) -> _Compiled:
        test = self._visit(term, None)
        return _Compiled(test.value & ~test.absent, test.doubts) if isinstance(term, Field) else test

    def _visit(self, term: Term, threshold: float | None) -> _Compiled:
        match term:
            case Constant(value):
                return _Compiled(pl.lit(value, pl.Float64 if isinstance(value, float) else None))
            case Field(name):
                return _Compiled(pl.col(name), _doubts_about(term))
            case Sim():
                self.calls.append(Call(term, threshold))
                return _Compiled(score(term), _doubts_about(term), pl.lit(len(self.calls) - 1, pl.Int32))
            case Operation("and" | "or" | "not" as name, operands):
                return self._store(_apply(name, [self._test(operand) for operand in operands]))
            case Operation(name, operands):
                return self._store(_apply(name, [self._visit(operand, term.threshold) for operand in operands]))

    def _store(self, compiled: _Compiled) -> _Compiled:
        step: dict[str, pl.Expr] = {}
        self._steps.append(step)

        def stored(expression: pl.Expr) -> pl.Expr:
            name = f"step {len(self._steps)}.{len(step)}"
            step[name] = expression
            return pl.col(name)

        doubts = {cause: stored(rows) for cause, rows in compiled.doubts.items()}
        call = compiled.deciding_call
        return _Compiled(stored(compiled.value), doubts, None if call is None else stored(call))


def _doubts_about(term: Field | Sim) -> dict[str, pl.Expr]:
    return {unreadable(name): unknown(name) for name in term.inputs}


def _divide(left: pl.Expr, right: pl.Expr) -> pl.Expr:
    # Polars divides by a constant by multiplying with its reciprocal, which would make 3 / 10 exceed 0.3.
    return left / (right + pl.int_range(pl.len()) * 0)


def _contains(needle: pl.Expr, haystack: pl.Expr) -> pl.Expr:
    return haystack.str.contains(needle, literal=True)


def _apply(name: str, operands: Sequence[_Compiled]) -> _Compiled:
    first, last = operands[0], operands[-1]
    if name == "not":
        return _Compiled(~first.value, first.doubts, first.deciding_call)
    if name in ("and", "or"):
        return _joined(name, operands)
    if name == "among":
        return _joined("or", [_apply("==", [first, choice]) for choice in operands[1:]])
    call = first.deciding_call if first.deciding_call is not None else last.deciding_call
    if name == "==":
        value = pl.when(~first.unknown & ~last.unknown).then(first.value.eq_missing(last.value))
        return _Compiled(value, _doubts(operands), call)
    # Beside an absent operand the result is settled, whatever the other one holds.
    present = ~first.absent & ~last.absent
    if name in ARITHMETIC:
        result = (_divide if name == "/" else ARITHMETIC[name])(first.value, last.value)
        doubts = _doubts(operands, present)
        cause = no_number(name)
        doubts[cause] = doubts.get(cause, pl.lit(False)) | ~result.is_finite().fill_null(True)
        return _Compiled(pl.when(result.is_finite()).then(result), doubts, call)
    test = _contains if name == "in" else ORDERINGS[name]
    return _Compiled(present & test(first.value, last.value), _doubts(operands, present), call)


def _joined(name: str, tests: Sequence[_Compiled]) -> _Compiled:
    value = (pl.all_horizontal if name == "and" else pl.any_horizontal)(test.value for test in tests)
    calls = [(test.value, test.deciding_call) for test in tests if test.deciding_call is not None]
    call = calls[0][1] if calls else None
    if len(calls) > 1:
        call = pl.coalesce(*(pl.when(part.eq_missing(value)).then(index) for part, index in calls), call)
    return _Compiled(value, _doubts(tests, value.is_null()), call)


def _doubts(operands: Sequence[_Compiled], matters: pl.Expr | None = None) -> dict[str, pl.Expr]:
    gathered: dict[str, list[pl.Expr]] = {}
    for operand in operands:
        for cause, rows in operand.doubts.items():
            gathered.setdefault(cause, []).append(rows)
    merged = {cause: pl.any_horizontal(rows) for cause, rows in gathered.items()}
    return merged if matters is None else {cause: rows & matters for cause, rows in merged.items()}


def _audit(rule: Rule, frame: pl.DataFrame, model_id: str | None) -> list[pl.Series]:
    """The audit's columns that this rule fills, for each row of the facts. Each distinct text is worded once."""
    plan = _Plan(rule.condition)
    fired, tested, doubts = plan.result.value, rule.fields_tested, plan.result.doubts
    signs = {"fired": fired.fill_null(False), "unknown": fired.is_null(), **doubts}
    signs |= {f"no {name}": pl.col(name).is_null() & ~unknown(name) for name in tested}
    own = {"fired": fired, **_deciding_sim(plan)}
    named = [rows.alias(f"?{sign}") for sign, rows in signs.items()]
    found = plan.run(frame.lazy()).with_columns(*named, **own).select(_SIGNS, *own).collect(engine="in-memory")

    cases, codes = _cases(found.height, ((sign, found[f"?{sign}"]) for sign in signs))
    results = [None if "unknown" in case else "fired" in case for case in cases]
    reasons = [
        rule.reason(result, [name for name in tested if f"no {name}" in case], case & doubts.keys())
        for result, case in zip(results, cases, strict=True)
    ]
    # Gathering from a list with nulls takes five times as long as blanking the rows afterwards.
    reason = _coded("reason", [text or "" for text in reasons]).gather(codes)
    return [
        _repeated("rule", rule.name, found.height),
        _coded("outcome", [rule.outcome_if(result) for result in results]).gather(codes),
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


def _deciding_sim(plan: _Plan) -> dict[str, pl.Expr]:
    if (deciding := plan.result.deciding_call) is None:
        return {}

    def of_deciding(values: list[pl.Expr]) -> pl.Expr:
        if len(values) == 1:
            return values[0]
        return pl.coalesce(pl.when(deciding == index).then(value) for index, value in enumerate(values))

    return {
        "matched_concept": of_deciding([pl.lit(call.sim.concept, pl.Categorical) for call in plan.calls]),
        "score": of_deciding([score(call.sim) for call in plan.calls]),
        "threshold": of_deciding([pl.lit(call.threshold, pl.Float64) for call in plan.calls]),
        "matched_by": of_deciding([matched_by(call.sim) for call in plan.calls]),
    }
