"""A checked rule as plain data, and the fields that it can read. Nothing of its text is ever executed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from kg_pipeline.config.ontology import Ontology, Property

PASS, FLAG, REJECT = "PASS", "FLAG", "REJECT"
OUTCOMES = (PASS, FLAG, REJECT)  # mildest first
MESSAGE_VERBS = ("notify", "open_ticket")
FOLLOW_UP = "emit_followup_edge"
VERBS = {"flag": FLAG, "reject": REJECT} | dict.fromkeys((*MESSAGE_VERBS, FOLLOW_UP), PASS)


@dataclass(frozen=True)
class Constant:
    value: bool | float | str | None


@dataclass(frozen=True)
class Field:
    name: str
    """One of `FIELDS`, or a property of an end, as in "tgt.tier"."""


@dataclass(frozen=True)
class Sim:
    field: str
    concept: str


@dataclass(frozen=True)
class Operation:
    """`and`, `or`, `not`, `+ - * /`, `< <= > >= ==`, `in` (text in text) or `among` (the first is one of the rest)."""

    operator: str
    operands: tuple[Term, ...]


Term = Constant | Field | Sim | Operation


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

    @property
    def fields(self) -> list[str]:
        """The names of those that it reads, each once."""
        named = (term for term in terms(self.condition) if isinstance(term, Field | Sim))
        return list(dict.fromkeys(term.name if isinstance(term, Field) else term.field for term in named))

    @property
    def sims(self) -> list[Sim]:
        return [term for term in terms(self.condition) if isinstance(term, Sim)]


def terms(term: Term) -> Iterator[Term]:
    """The term and all that it contains, left to right."""
    yield term
    if isinstance(term, Operation):
        for operand in term.operands:
            yield from terms(operand)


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
    **_all(Kind.DATE, "decided_at valid_from valid_until"),
    **_all(Kind.NUMBER, "confidence evidence_count amount percent"),
    "polarity": Kind.POLARITY,
    "is_active": Kind.TRUTH,
}

ALIASES = {"confidence_score": "confidence"}
_KINDS = {"boolean": Kind.TRUTH, "date": Kind.DATE} | _all(Kind.NUMBER, "integer float money percent")


def reads_parties(fields: Iterable[str]) -> bool:
    """Whether the value of any of these depends on the entities."""
    return any(name.startswith(("src", "tgt", "approver_role", "approved_by")) for name in fields)


def property_fields(ontology: Ontology) -> dict[str, Property]:
    return {f"{end}.{name}": one for end in ("src", "tgt") for name, one in ontology.properties.items()}


def kind_of(one: Property) -> Kind:
    return _KINDS.get(one.type, Kind.TEXT)
