"""The shapes that Python, the HTTP API and `--json` share: the graph's rows, and what upkeep of the log gives.

`query_results` and `review_results` have those of their folders. Days and times are ISO 8601 strings, and offsets
count code points.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NotRequired, TypeVar, cast

# Before Python 3.12, pydantic describes no other kind to OpenAPI.
from typing_extensions import TypedDict

from kg_pipeline.schema.errors import KgError

T = TypeVar("T")
Outcome = Literal["PASS", "FLAG", "REJECT"]
Values = dict[str, Any]
"""Under names that the user has chosen, such as an entity's properties."""


class Page(list[T]):
    """A list of rows that knows the `total` from which a limit and an offset took them."""

    def __init__(self, rows: Iterable[Any], total: int) -> None:
        super().__init__(rows)
        self.total = total


def check_page(limit: int | None, offset: int = 0) -> None:
    if offset < 0 or (limit or 0) < 0:
        raise KgError("A limit and an offset cannot be negative. Give 0 or more.")


def part_of(row: Mapping[str, Any], shape: type[T]) -> T:
    """The keys that the shape declares, in its order."""
    return cast(T, {name: row[name] for name in shape.__annotations__})


class Notice(TypedDict):
    place: str
    reason: str


class Offsets(TypedDict):
    start: int
    end: int


class Span(TypedDict):
    """All null for what was asserted, inferred or emitted."""

    document: str | None
    start: int | None
    end: int | None


class Place(Span):
    """`link` leads to the message, comment or object in the service that it came from."""

    line: int | None
    page: int | None
    speaker: str | None
    at: str | None
    link: str | None


class Quote(Place):
    quote: str | None


class Method(TypedDict):
    method: str | None
    model: str | None


class Finding(Method, Span):
    """A request may stand in another document than its answer."""


class Period(TypedDict):
    valid_from: str | None
    valid_until: str | None


class Validity(Period):
    valid_from_precision: str | None
    valid_until_precision: str | None


class Named(TypedDict):
    id: str
    name: str
    type: str


class Node(Named):
    mentions: int


class _Described(Named):
    aliases: list[str]
    properties: Values


class Entity(_Described):
    mentions: int


class Mention(Quote, Method):
    text: str
    type: str
    entity: str


class Merge(TypedDict):
    name: str
    into: str
    score: float | None
    reason: str


class Triple(TypedDict):
    id: str
    src_name: str
    type: str
    tgt_name: str


class Premise(Triple):
    document: str | None
    line: int | None
    page: int | None
    at: str | None
    link: str | None
    quote: str | None


class RelationFields(Triple, Quote, Method, Validity):
    src: str
    tgt: str
    confidence: float | None
    stated_at: str | None
    ended_by: str | None
    label: str | None
    premises: list[str] | None


class Relation(RelationFields):
    evidence: list[Finding] | None


class Fact(Relation):
    """A relation with the whole `period` of which it is evidence."""

    period: str | None
    ended: bool
    inferred_from: NotRequired[list[Premise]]


class Reason(TypedDict):
    rule: str
    outcome: Outcome
    reason: str | None


class RuleResult(Reason):
    """`fired` is null if the rule could not be evaluated."""

    fired: bool | None
    matched_concept: str | None
    score: float | None
    threshold: float | None


class AuditEntry(RuleResult):
    model_id: str | None
    matched_by: str | None


class Statement(Span):
    id: str
    relation_type: str
    polarity: str
    text: str
    outcome: Outcome
    decided_at: str | None
    valid_until: str | None


class Terms(TypedDict):
    """`percent` is a fraction: 15% is 0.15."""

    amount: float | None
    currency: str | None
    percent: float | None
    approved_by: str | None
    approved_via: str | None
    policy_ref: str | None


class DecisionSummary(Statement):
    """`is_active` comes with a day to hold it against, and is null if it hangs on an unreadable date."""

    src_name: str
    tgt_name: str
    review: Literal["accepted", "declined", "outdated"] | None
    is_active: NotRequired[bool | None]


class DecisionFields(DecisionSummary, Terms, Place, Method, Validity):
    src: str | None
    tgt: str | None
    src_given: str | None
    tgt_given: str | None
    approver_given: str | None
    supporting_sentences: list[str]
    temporal_info: str | None
    quantitative_data: str | None
    decision_trace: str | None
    provenance: str | None
    decided_at_precision: str | None
    confidence_score: float | None
    unreadable: list[str]
    title: str
    topic: str | None
    topic_name: str | None
    restates: str | None
    amends: str | None
    reverses: str | None
    settles: str | None
    superseded_by: str | None
    answered: Outcome | None
    needs_review: bool
    policy: str
    review_note: str | None
    review_by: str | None
    reviews: list[str] | None
    """The ids of the judgements in force that have followed it here."""
    emitted_by: str | None


class Decision(DecisionFields, Quote):
    evidence: list[Finding] | None
    audit: list[AuditEntry]


class Precedent(Decision):
    score: float
    similarity: float | None
    shared_words: list[str]
    reasons: list[Reason]


_Classed = TypedDict("_Classed", {"id": str, "class": str})


class RecordFields(_Classed, Span, Method):
    title: str
    fields: Values
    owner: str | None
    topic: str | None
    topic_name: str | None


class Task(RecordFields, Quote):
    evidence: list[Finding] | None


class Record(Task):
    document_title: str | None
    owner_name: str | None


class RecordGroup(TypedDict):
    """Only a document has a `date`."""

    id: str | None
    name: str | None
    date: str | None
    count: int
    open: int


class Profile(_Described):
    """An entity with all that is known of it. `totals` counts what a limit has cut."""

    current: list[Decision]
    merges: list[Merge]
    relations: list[Fact]
    decisions: list[Decision]
    tasks: list[Task]
    mentions: list[Mention]
    namesakes: list[Named]
    totals: dict[Literal["current", "relations", "decisions", "tasks", "mentions", "documents"], int]


class TimelineEvent(Quote):
    """`type` is that of the fact or the decision, as `what` spells it."""

    id: str
    kind: Literal["began", "stated", "decided", "event", "due", "ended", "expired"]
    what: str
    type: str | None
    date: str | None
    day: str | None
    precision: str | None
    model: str | None


class DocumentSummary(TypedDict):
    id: str
    title: str
    published_at: str | None
    source: str
    uri: str | None
    via: str | None
    tags: list[str]
    stale: bool


class Turn(Offsets):
    speaker: str | None
    at: str | None
    words: int | None
    id: str | None
    answers: str | None
    quoted: str | None
    reactions: list[dict[Literal["name", "by"], str | None]] | None


class MentionSpan(Offsets):
    entity: str
    type: str


class DecisionSpan(Offsets):
    id: str
    outcome: Outcome


class RecordSpan(Offsets, _Classed):
    pass


class Document(DocumentSummary, Offsets):
    """Its `text` from `start` to `end`, of its whole `length`, with the spans of what was found there."""

    text: str
    length: int
    line: int
    link: str | None
    metadata: Values
    pages: list[int] | None
    turns: list[Turn]
    mentions: list[MentionSpan]
    decisions: list[DecisionSpan]
    records: list[RecordSpan]


class MemoryFields(Span, Method):
    id: str
    text: str
    section: str
    type: Literal["semantic", "procedural", "anti_pattern"]
    triggers: list[str]
    agent: str | None
    user: str | None


class Memory(MemoryFields):
    score: float
    tokens: int


class CatchUp(TypedDict):
    """Whether the graph has every write so far, and the `error` of the last pass."""

    done: bool
    error: str | None


class Compaction(TypedDict):
    before: int
    after: int


class Backup(TypedDict):
    path: str
    commits: int
    bytes: int


class SharedChunk(Offsets):
    document: str
    shared_with: list[str]


class Purge(TypedDict):
    """How much was erased, the chunks `kept` for other documents, and the user's own files that are `untouched`."""

    documents: list[str]
    versions: int
    extractions: int
    replies: int
    messages: int
    judgements: int
    kept: list[SharedChunk]
    untouched: list[str]
    failures: list[Notice]


class Repair(TypedDict):
    damaged: list[str]
    """Files of the log, and commits of which nothing was left."""
    backup: str | None
    restored: dict[str, int]
    """How many events of each kind the backup gave."""
    lost: list[Notice]
    set_aside: str | None
    """The folder that has the damaged files."""
    failures: list[Notice]
    """Of bringing the graph up to date afterwards."""
