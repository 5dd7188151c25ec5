"""A condition as Polars expressions over the facts, in three-valued logic.

A null value is absent, unless one of its doubts holds: then it is unknown. An absent value is false as a test,
so a null test is unknown, and Polars' own `and`, `or` and `not` do the rest. `single.py` is the same for one decision.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from kg_pipeline.rules import facts
from kg_pipeline.rules import semantics as meaning
from kg_pipeline.rules.rule import Constant, Field, Operation, Sim, Term
from kg_pipeline.rules.semantics import ARITHMETIC, ORDERINGS, Call


@dataclass(frozen=True)
class Compiled:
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


class Plan:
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

    def _test(self, term: Term) -> Compiled:
        test = self._visit(term, None)
        return Compiled(test.value & ~test.absent, test.doubts) if isinstance(term, Field) else test

    def _visit(self, term: Term, threshold: float | None) -> Compiled:
        match term:
            case Constant(value):
                return Compiled(pl.lit(value, pl.Float64 if isinstance(value, float) else None))
            case Field(name):
                return Compiled(pl.col(name), _doubts_about(term))
            case Sim():
                self.calls.append(Call(term, threshold))
                return Compiled(facts.score(term), _doubts_about(term), pl.lit(len(self.calls) - 1, pl.Int32))
            case Operation("and" | "or" | "not" as name, operands):
                return self._store(_apply(name, [self._test(operand) for operand in operands]))
            case Operation(name, operands):
                threshold = meaning.threshold(term)
                return self._store(_apply(name, [self._visit(operand, threshold) for operand in operands]))

    def _store(self, compiled: Compiled) -> Compiled:
        step: dict[str, pl.Expr] = {}
        self._steps.append(step)

        def stored(expression: pl.Expr) -> pl.Expr:
            name = f"step {len(self._steps)}.{len(step)}"
            step[name] = expression
            return pl.col(name)

        doubts = {cause: stored(rows) for cause, rows in compiled.doubts.items()}
        call = compiled.deciding_call
        return Compiled(stored(compiled.value), doubts, None if call is None else stored(call))


def _doubts_about(term: Field | Sim) -> dict[str, pl.Expr]:
    return {meaning.unreadable(name): facts.unknown(name) for name in meaning.inputs(term)}


def _divide(left: pl.Expr, right: pl.Expr) -> pl.Expr:
    # Polars divides by a constant by multiplying with its reciprocal, which would make 3 / 10 exceed 0.3.
    return left / (right + pl.int_range(pl.len()) * 0)


def _contains(needle: pl.Expr, haystack: pl.Expr) -> pl.Expr:
    return haystack.str.contains(needle, literal=True)


def _apply(name: str, operands: Sequence[Compiled]) -> Compiled:
    first, last = operands[0], operands[-1]
    if name == "not":
        return Compiled(~first.value, first.doubts, first.deciding_call)
    if name in ("and", "or"):
        return _joined(name, operands)
    if name == "among":
        return _joined("or", [_apply("==", [first, choice]) for choice in operands[1:]])
    call = first.deciding_call if first.deciding_call is not None else last.deciding_call
    if name == "==":
        value = pl.when(~first.unknown & ~last.unknown).then(first.value.eq_missing(last.value))
        return Compiled(value, _doubts(operands), call)
    # Beside an absent operand the result is settled, whatever the other one holds.
    present = ~first.absent & ~last.absent
    if name in ARITHMETIC:
        result = (_divide if name == "/" else ARITHMETIC[name])(first.value, last.value)
        doubts = _doubts(operands, present)
        cause = meaning.no_number(name)
        doubts[cause] = doubts.get(cause, pl.lit(False)) | ~result.is_finite().fill_null(True)
        return Compiled(pl.when(result.is_finite()).then(result), doubts, call)
    test = _contains if name == "in" else ORDERINGS[name]
    return Compiled(present & test(first.value, last.value), _doubts(operands, present), call)


def _joined(name: str, tests: Sequence[Compiled]) -> Compiled:
    value = (pl.all_horizontal if name == "and" else pl.any_horizontal)(test.value for test in tests)
    calls = [(test.value, test.deciding_call) for test in tests if test.deciding_call is not None]
    call = calls[0][1] if calls else None
    if len(calls) > 1:
        call = pl.coalesce(*(pl.when(part.eq_missing(value)).then(index) for part, index in calls), call)
    return Compiled(value, _doubts(tests, value.is_null()), call)


def _doubts(operands: Sequence[Compiled], matters: pl.Expr | None = None) -> dict[str, pl.Expr]:
    gathered: dict[str, list[pl.Expr]] = {}
    for operand in operands:
        for cause, rows in operand.doubts.items():
            gathered.setdefault(cause, []).append(rows)
    merged = {cause: pl.any_horizontal(rows) for cause, rows in gathered.items()}
    return merged if matters is None else {cause: rows & matters for cause, rows in merged.items()}
