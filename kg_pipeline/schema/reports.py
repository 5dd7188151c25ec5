"""What a run did, and how a workspace stands."""

from dataclasses import dataclass, field
from typing import Literal, TypedDict


@dataclass(frozen=True)
class Problem:
    place: str
    reason: str


class PlannedMemory(TypedDict):
    document: str
    start: int
    end: int
    text: str
    section: str
    type: str
    triggers: list[str]
    examples: list[str]


class MemoryTally(TypedDict, total=False):
    """Empty where there are no memories."""

    count: int
    types: dict[str, int]
    triggers: dict[str, int]
    tokens: int


@dataclass(frozen=True)
class DocumentCounts:
    added: int
    changed: int
    removed: int
    unchanged: int
    failed: int
    """Files and lines that could not be read, and documents with a chunk that failed."""
    moved: int
    """Removed documents whose very text came back under a new id; they count as added and removed too."""


@dataclass(frozen=True)
class ChunkCounts:
    extracted: int
    reused: int
    failed: int


@dataclass(frozen=True)
class Spending:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """In the currency of the settings' prices; None without them."""

    def __str__(self) -> str:
        cost = "" if self.cost is None else f", costing {self.cost:,.{2 if self.cost >= 1 else 4}f}"
        calls = f"{self.calls:,} call{'' if self.calls == 1 else 's'}"
        return f"{calls}, {self.input_tokens:,} tokens in and {self.output_tokens:,} out{cost}"


@dataclass(frozen=True)
class Estimate:
    """What a run would do."""

    documents: DocumentCounts
    chunks: ChunkCounts
    llm_calls: int
    llm: Spending
    failures: list[Problem]
    skipped: list[Problem]
    warnings: list[Problem]
    memories: list[PlannedMemory] = field(default_factory=list, kw_only=True)
    """The keyless atoms of the agent files."""


@dataclass(frozen=True)
class RunReport:
    documents: DocumentCounts
    chunks: ChunkCounts
    llm_calls: int
    llm: Spending
    dropped: int
    """Items that an extractor gave but could not place in the text."""
    materialized: list[str]
    totals: dict[str, int]
    """The size of each published table, and the number of each verdict."""
    failures: list[Problem]
    skipped: list[Problem]
    warnings: list[Problem]
    waiting: int = 0
    """Chunks that an unattended pass left for the LLM. A short note that is read at once counts as one."""
    index_waits: bool = False
    """An unattended pass left the search index behind, as it needs an embeddings server."""
    memories: MemoryTally = field(default_factory=lambda: MemoryTally(), kw_only=True)
    closed: dict[str, int] = field(default_factory=dict, kw_only=True)
    """How many documents name each reader group. Those under "" are for the owner alone."""

    @property
    def ok(self) -> bool:
        return not self.failures


@dataclass(frozen=True)
class Pass:
    """One unattended look at a workspace."""

    at: str
    """When it ended, in ISO 8601 with the local offset."""
    outcome: Literal["nothing new", "empty transcript", "backed off", "failed", "processed"]
    documents: int = 0
    """Added, changed or removed."""
    extracted: int = 0
    llm_calls: int = 0
    waiting: int = 0
    index_waits: bool = False
    reason: str | None = None
    retry_at: str | None = None


@dataclass(frozen=True)
class Freshness:
    """How a remote source stands. Its times are in ISO 8601."""

    source: str
    files: int
    polled_at: str | None
    """When the last poll that went through began."""
    changed_at: str | None
    failure: str | None


@dataclass(frozen=True)
class Status:
    published: bool
    stale: list[str]
    """The assets that the next run would materialise."""
    totals: dict[str, int]
    failures: list[Problem]
    skipped: list[Problem]
    warnings: list[Problem]
    unattended: bool
    """Whether passes that nobody asked for may call the LLM or an embeddings server."""
    waiting: int
    """Chunks that such passes have left for the LLM."""
    last_pass: Pass | None
    is_damaged: bool = field(default=False, kw_only=True)
    """The log needs `kg repair`, and the `failures` say where."""
    sources: list[Freshness] = field(default_factory=list, kw_only=True)
    """The remote ones. A reader is told of none."""


class Progress:
    """Says nothing. Subclass it to show a run's progress."""

    def note(self, message: str) -> None:
        """Something the user should know, such as a first download."""

    def advance(self, task: str, done: int, total: int) -> None:
        """`done` of `total` steps of the named task are finished."""
