"""What an extractor found in one chunk.

Spans count from the chunk's start and dates stay as written, so findings hold wherever the chunk stands.
An end (`src`, `tgt`, `owner`) is an index into the findings' mentions; `None` is the document, or its topic.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from kg_pipeline.schema.memories import MemoryType

Polarity = Literal["affirmed", "denied", "proposed"]
LOWEST_SCORE = 0.05
"""Of a find of the model of talk. Nothing less likely is logged."""


@dataclass(frozen=True, slots=True)
class Mention:
    name: str
    type: str | None
    """None where the extractor saw a name but cannot tell of what."""
    start: int | None = None
    end: int | None = None
    confidence: float = 1.0
    """How sure the extractor is of the type."""
    same_as: str | None = None
    """The full name that the text itself gives for this one: "Isbet Marlune (IM)"."""
    properties: str | None = None
    """What is said of the entity here, as a JSON object."""


@dataclass(frozen=True, slots=True)
class Relation:
    src: int | None
    type: str
    tgt: int | None
    start: int | None = None
    end: int | None = None
    confidence: float = 1.0
    valid_from: str | None = None
    valid_until: str | None = None
    ended: bool = False
    """The text says that it holds no more ("left", "no longer", "former"): since `valid_until`, if that is given."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    src: int | None
    tgt: int | None
    relation_type: str
    polarity: Polarity
    text: str
    start: int | None = None
    end: int | None = None
    key: str | None = None
    listed: bool = False
    """It stands in a list of decisions, which may only repeat what the document said earlier."""
    overheard: bool = False
    """A pattern found it, unmarked, in a conversation, where such words often mean something else."""
    decided_at: str | None = None
    amount: float | None = None
    currency: str | None = None
    percent: float | None = None
    supporting_sentences: list[str] = field(default_factory=list)
    temporal_info: str | None = None
    quantitative_data: str | None = None
    decision_trace: str | None = None
    provenance: str | None = None
    approved_by: str | None = None
    approved_via: str | None = None
    valid_from: str | None = None
    valid_until: str | None = None
    policy_ref: str | None = None
    confidence_score: float = 1.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    kind: str
    title: str
    start: int
    end: int
    owner: int | None = None
    fields: str = "{}"
    """A JSON object, since a workspace's own classes bring their own fields."""
    marked: bool = True
    """The author called it a task; otherwise it stands only if its owner turns out to be a person."""
    overheard: bool = False
    score: float | None = None
    """How likely the model of talk holds it to be one."""


@dataclass(frozen=True, slots=True)
class Memory:
    text: str
    """Understandable alone, so it may have words from outside its span, such as its list's label."""
    section: str
    type: MemoryType
    start: int
    end: int
    triggers: list[str] = field(default_factory=list)
    """Only those that a language model named. The search model's are derived."""
    examples: list[str] = field(default_factory=list)
    """Requests for which it should be recalled."""


@dataclass(slots=True)
class Findings:
    mentions: list[Mention] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    dropped: int = 0
    """Items that could not be placed in the text."""
    memories: list[Memory] = field(default_factory=list)
    _index: dict[Mention, int] = field(default_factory=dict, compare=False, repr=False)

    def mention(self, mention: Mention) -> int:
        """The mention's index, adding it if it is new."""
        if mention not in self._index:
            self._index[mention] = len(self.mentions)
            self.mentions.append(mention)
        return self._index[mention]

    def as_event(self) -> dict[str, Any]:
        lists = {
            kind: [{name: getattr(item, name) for name in item.__slots__} for item in getattr(self, kind)]
            for kind in ("mentions", "relations", "decisions", "records", "memories")
        }
        return {**lists, "dropped": self.dropped}
