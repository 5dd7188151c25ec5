"""A checked rule as plain data, and the fields that it can read. Nothing of its text is ever executed.

What an operator means and how the audit words a result are here too, so a table and one decision cannot differ in them.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from kg_pipeline.config.ontology import Ontology, Property

PASS, FLAG, REJECT = "PASS", "FLAG", "REJECT"
OUTCOMES = (PASS, FLAG, REJECT)  # mildest first
MESSAGE_VERBS = ("notify", "open_ticket")
FOLLOW_UP = "emit_followup_edge"
VERBS = {"flag": FLAG, "reject": REJECT} | dict.fromkeys((*MESSAGE_VERBS, FOLLOW_UP), PASS)


_Binary = Callable[[Any, Any], Any]
ORDERINGS: dict[str, _Binary] = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
ARITHMETIC: dict[str, _Binary] = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
VALIDITY = ("decided_at", "valid_from", "valid_until")
DAY = len("YYYY-MM-DD")

ALIASES = {"confidence_score": "confidence"}

COLUMNS = {"confidence": "confidence_score", "topic": "topic_name"}
"""The fields whose column has another name."""
TOTALLED = ("tgt", "src", "topic", "approved_by")
TOTAL = re.compile(r"total\((?P<of>\w+), (?P<days>\d+)\)")
"""A call of `total()` is a field of this name."""

_SOURCES = {"approver_role": "approved_by", "src_type": "src", "tgt_type": "tgt"}
_SOURCES |= {name: alias for alias, name in ALIASES.items()}


@dataclass(frozen=True)
class Constant:
    value: bool | float | str | None


@dataclass(frozen=True)
class Field:
    name: str
    """One of `FIELDS`, or a property of an end, as in "tgt.tier"."""

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.name,)


@dataclass(frozen=True)
class Sim:
    field: str
    concept: str

    @property
    def inputs(self) -> tuple[str, ...]:
        """The fields that its value depends on."""
        return (self.field, "polarity") if self.field == "relation_type" else (self.field,)


@dataclass(frozen=True)
class Operation:
    """`and`, `or`, `not`, `+ - * /`, `< <= > >= ==`, `in` (text in text) or `among` (the first is one of the rest)."""

    operator: str
    operands: tuple[Term, ...]

    @cached_property
    def threshold(self) -> float | None:
        """The number that it compares with, if any."""
        if self.operator not in ORDERINGS and self.operator != "==":
            return None
        constants = (operand.value for operand in self.operands if isinstance(operand, Constant))
        return next((value for value in constants if isinstance(value, float)), None)


Term = Constant | Field | Sim | Operation


class Call(NamedTuple):
    """One use of `sim()`, and the number that it is compared with, if any."""

    sim: Sim
    threshold: float | None


@dataclass(frozen=True)
class Action:
    verb: str
    message: str


@dataclass(frozen=True)
class Rule:
    name: str
    priority: int
    description: str
    condition: Term
    actions: tuple[Action, ...]

    @property
    def outcome(self) -> str:
        """The outcome when the rule fires."""
        return max((VERBS[action.verb] for action in self.actions), key=OUTCOMES.index)

    @property
    def message(self) -> str:
        """Its reasons for flagging or rejecting; if it does neither, what it does."""
        reasons = [action.message for action in self.actions if VERBS[action.verb] != PASS]
        return "; ".join(reasons or [f"{action.verb}: {action.message}" for action in self.actions])

    @cached_property
    def fields(self) -> list[str]:
        """The names of those that it reads, each once."""
        return fields_in(self.condition)

    @cached_property
    def fields_tested(self) -> list[str]:
        """Those whose values it needs. Asking whether one is None needs no value."""
        return list(dict.fromkeys(_tested(self.condition)))

    @cached_property
    def sims(self) -> list[Sim]:
        return [term for term in terms(self.condition) if isinstance(term, Sim)]

    def outcome_if(self, fired: bool | None) -> str:
        return FLAG if fired is None else self.outcome if fired else PASS

    def reason(self, fired: bool | None, absent: Sequence[str], doubts: Iterable[str]) -> str | None:
        if fired is None:
            return f"Could not be evaluated: {', '.join(sorted(doubts))}"
        if fired:
            return self.message
        return f"Nothing to test: {', '.join(f'{name} is absent' for name in absent)}" if absent else None


def terms(term: Term) -> Iterator[Term]:
    """The term and all that it contains, left to right."""
    yield term
    if isinstance(term, Operation):
        for operand in term.operands:
            yield from terms(operand)


def fields_in(term: Term) -> list[str]:
    return list(dict.fromkeys(one.inputs[0] for one in terms(term) if isinstance(one, Field | Sim)))


def _tested(term: Term) -> Iterator[str]:
    match term:
        case Field(name) | Sim(name):
            yield name
        case Operation("==" | "among", operands) if Constant(None) in operands:
            return
        case Operation(_, operands):
            for operand in operands:
                yield from _tested(operand)


class Kind(StrEnum):
    """Each value reads well in an error message."""

    TEXT = "text"
    NUMBER = "a number"
    DATE = "a date"
    POLARITY = "a polarity"
    TRUTH = "true or false"
    NONE = "None"


def _all(kind: Kind, names: str) -> dict[str, Kind]:
    return dict.fromkeys(names.split(), kind)


FIELDS: dict[str, Kind] = {
    **_all(Kind.TEXT, "src tgt src_type tgt_type relation_type text document decision_trace provenance"),
    **_all(Kind.TEXT, "temporal_info quantitative_data approved_by approver_role approved_via policy_ref currency"),
    **_all(Kind.TEXT, "topic restates amends reverses settles superseded_by"),
    **_all(Kind.DATE, "decided_at valid_from valid_until"),
    **_all(Kind.NUMBER, "confidence evidence_count amount percent"),
    "polarity": Kind.POLARITY,
    "is_active": Kind.TRUTH,
}

_KINDS = {"boolean": Kind.TRUTH, "date": Kind.DATE} | _all(Kind.NUMBER, "integer float money percent")


def spoilers(field: str) -> set[str]:
    """The names in a statement's `unreadable` that make the field unreadable: its own, and its source's."""
    if TOTAL.fullmatch(field):
        return {field, "amount"}
    return {field, _SOURCES.get(field, field.partition(".")[0])}


def unreadable(field: str) -> str:
    if field == "is_active":
        return "is_active needs a date that is missing or unreadable"
    return f"{field} is unreadable"


def no_number(sign: str) -> str:
    return "a division by zero" if sign == "/" else "a number too large to compute"


def reads_parties(fields: Iterable[str]) -> bool:
    """Whether the value of any of these depends on the entities."""
    return any(name.startswith(("src", "tgt", "approver_role", "approved_by", "total(")) for name in fields)


def reads_figures(fields: Iterable[str]) -> bool:
    return any(name in ("amount", "percent") or TOTAL.fullmatch(name) for name in fields)


def property_fields(ontology: Ontology) -> dict[str, Property]:
    return {f"{end}.{name}": one for end in ("src", "tgt") for name, one in ontology.properties.items()}


def kind_of(one: Property) -> Kind:
    return _KINDS.get(one.type, Kind.TEXT)
