"""What fields and operators mean, and how the audit words it: the same for a table and for one decision."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from kg_pipeline.rules.policy import Policy
from kg_pipeline.rules.rule import ALIASES, FLAG, PASS, Constant, Field, Operation, Rule, Sim, Term, terms

_Binary = Callable[[Any, Any], Any]

ORDERINGS: dict[str, _Binary] = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
ARITHMETIC: dict[str, _Binary] = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
VALIDITY = ("decided_at", "valid_from", "valid_until")
DAY = len("YYYY-MM-DD")

_SOURCES = {"approver_role": "approved_by", "src_type": "src", "tgt_type": "tgt"}
_SOURCES |= {name: alias for alias, name in ALIASES.items()}


class Call(NamedTuple):
    """One use of `sim()`, and the number that it is compared with, if any."""

    sim: Sim
    threshold: float | None


def inputs(term: Field | Sim) -> tuple[str, ...]:
    """The fields that a term's value depends on."""
    if isinstance(term, Field):
        return (term.name,)
    return (term.field, "polarity") if term.field == "relation_type" else (term.field,)


def fields_read(policy: Policy) -> list[str]:
    """All that the rules need of a decision, but `is_active`, which follows from its dates."""
    read = (term for rule in policy.rules for term in terms(rule.condition) if isinstance(term, Field | Sim))
    names = {name for term in read for name in inputs(term)}
    return sorted(names - {"is_active"} | set(VALIDITY) if "is_active" in names else names)


def spoilers(field: str) -> set[str]:
    """The names in a statement's `unreadable` that make the field unreadable: its own, and its source's."""
    return {field, _SOURCES.get(field, field.partition(".")[0])}


def threshold(operation: Operation) -> float | None:
    if operation.operator not in ORDERINGS and operation.operator != "==":
        return None
    constants = (operand.value for operand in operation.operands if isinstance(operand, Constant))
    return next((value for value in constants if isinstance(value, float)), None)


def fields_tested(rule: Rule) -> list[str]:
    """The fields whose values a condition needs. Asking whether one is None needs no value."""
    return list(dict.fromkeys(_tested(rule.condition)))


def _tested(term: Term) -> Iterator[str]:
    match term:
        case Field(name) | Sim(name):
            yield name
        case Operation("==" | "among", operands) if Constant(None) in operands:
            return
        case Operation(_, operands):
            for operand in operands:
                yield from _tested(operand)


def unreadable(field: str) -> str:
    if field == "is_active":
        return "is_active needs a date that is missing or unreadable"
    return f"{field} is unreadable"


def no_number(operator: str) -> str:
    return "a division by zero" if operator == "/" else "a number too large to compute"


def outcome(rule: Rule, fired: bool | None) -> str:
    return FLAG if fired is None else rule.outcome if fired else PASS


def reason(rule: Rule, fired: bool | None, absent: Sequence[str], doubts: Iterable[str]) -> str | None:
    if fired is None:
        return f"Could not be evaluated: {', '.join(sorted(doubts))}"
    if fired:
        return rule.message
    return f"Nothing to test: {', '.join(f'{name} is absent' for name in absent)}" if absent else None
