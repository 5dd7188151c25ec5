"""What people have said about names and facts. Judgements hold names, never clusters, which change."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

Action = Literal["merge", "separate", "assert", "retract", "accept", "decline", "mark", "dismiss", "undo"]
DECISION_ID = re.compile(r"d-[0-9a-f]{16}")
DECISION = "decision"
"""The type of a side whose name is a decision's id."""
SENTENCE = "sentence"
"""The type of a side whose name is a document's words, and whose identity tells which occurrence of them."""


@dataclass(frozen=True)
class Side:
    name: str
    type: str
    is_firm: bool = False
    """Its type was beyond doubt, so a namesake of another type is not meant."""
    identity: str = ""
    document: str | None = None
    """Set where only this document's use of the name is meant."""
    entity: str | None = None
    """The id of a document, a tag, a folder or a URL, which never changes."""
    known_as: str | None = None
    """The name of its entity when it was judged."""
    given: str | None = None
    """For a fact, which holds the entity's own name: the other one by which it was meant."""

    def __str__(self) -> str:
        name = " ".join(self.name.split()) if self.type == SENTENCE else self.name
        return f'"{name}"' + (f" in {self.document}" if self.document else "")


@dataclass(frozen=True)
class Anchor:
    """Where a decision stood when it was reviewed. A supplied one may have no span."""

    document: str
    version: str
    start: int | None
    end: int | None
    salt: str | None = None
    """The version with which its fields were hashed, if a purge has put another in that one's place."""


@dataclass(frozen=True, kw_only=True)
class Judgement:
    id: str = ""
    action: Action
    left: Side | None = None
    right: Side | None = None
    relation: str | None = None
    valid_from: str | None = None
    valid_until: str | None = None
    """Both as written; they are resolved against `at`."""
    decision: str | None = None
    seen: str | None = None
    """What the decision said when it was reviewed: a JSON object with a hash of each field."""
    despite: list[str] | None = None
    """The rules that rejected it then."""
    fired: list[str] | None = None
    """Those that flagged or rejected it then. Logs before format 4 have neither this nor an anchor."""
    anchor: Anchor | None = None
    documents: list[str] | None = None
    """Those that its decisions cited, or that stated the fact which it retracts. Logs before format 5 lack them."""
    doubt: str | None = None
    """The doubtful merge or the possible decision that it answers."""
    undoes: str | None = None
    note: str | None = None
    at: str = ""
    by: str | None = None
    readers: list[str] | None = None
    """The groups in whose view it was made."""

    @classmethod
    def from_event(cls, event: Mapping[str, Any]) -> "Judgement":
        sides = {end: Side(**event[end]) for end in ("left", "right") if event[end]}
        return cls(**{**event, **sides, "anchor": event["anchor"] and Anchor(**event["anchor"])})

    @property
    def sides(self) -> tuple[Side, Side]:
        assert self.left and self.right, "only a judgement of names or of a fact has two sides"
        return self.left, self.right

    @property
    def sentence(self) -> Side | None:
        return self.left if self.action in ("mark", "dismiss") else None

    def __str__(self) -> str:
        if self.sentence:
            return f"{self.action} {self.sentence} as {'a' if self.action == 'mark' else 'no'} decision"
        if not self.left:
            return f"{self.action} {self.decision or self.undoes}"
        ends = (("from", self.valid_from), ("until", self.valid_until))
        period = "".join(f" {word} {written}" for word, written in ends if written)
        return f"{self.action} {self.left} {self.relation or 'and'} {self.right}{period}"


def in_force(history: Iterable[Judgement]) -> list[Judgement]:
    """Those that have not been undone, oldest first."""
    history = list(history)
    undone = {judgement.undoes for judgement in history}
    return [judgement for judgement in history if judgement.action != "undo" and judgement.id not in undone]
