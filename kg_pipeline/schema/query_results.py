"""The shapes of what searches, walks, `why` and `ask` find, and of a look at the whole workspace."""

from typing import Any, Literal

from typing_extensions import TypedDict

from kg_pipeline.schema.results import (
    DecisionFields,
    DecisionSummary,
    Entity,
    Finding,
    MemoryFields,
    Merge,
    Method,
    Node,
    Notice,
    Outcome,
    Period,
    Place,
    Quote,
    Reason,
    RecordFields,
    Relation,
    RelationFields,
    Span,
    Triple,
)
from kg_pipeline.schema.review_results import Doubt, PastJudgement


class Via(TypedDict):
    """The `name` by which the graph led here, from a passage of the `document` or else from the question."""

    document: str | None
    name: str


class _Hit(TypedDict):
    score: float
    matched: list[Literal["keywords", "meaning"]]
    via: Via | None


class PassageHit(_Hit, Place):
    """Its `sentence` is the one that best matches the words that were sought, or null if none has any of them."""

    title: str | None
    text: str
    sentence: Quote | None


class EntityHit(_Hit, Entity):
    pass


class DecisionHit(_Hit, DecisionFields):
    evidence: list[Finding] | None


Hit = PassageHit | EntityHit | DecisionHit


class Edge(Span, Period):
    """It stands for all the `statements` that say the same."""

    id: str
    kind: Literal["relation", "decision"]
    src: str
    type: str
    tgt: str
    polarity: str | None
    needs_review: bool | None
    ended: bool
    statements: int
    stated_at: str | None


class Step(Edge, Triple, Quote, Method):
    direction: Literal["forward", "backward"]
    other_edges: int
    premises: list[str] | None


Chain = TypedDict("Chain", {"from": Node, "to": Node, "found": bool, "nodes": list[Node], "steps": list[Step]})


class Neighbour(Node):
    depth: int
    via: str | None


class Cut(TypedDict):
    nodes: int
    edges: int
    by_type: dict[str, int]


class Neighbourhood(TypedDict):
    nodes: list[Neighbour]
    edges: list[Edge]
    total: int
    cut: Cut


class CentralNode(Node):
    score: float
    neighbours: int


class Community(TypedDict):
    name: str
    size: int
    members: list[CentralNode]


class CypherRows(TypedDict):
    columns: list[str]
    rows: list[list[Any]]
    cut: int


class Evidence(Quote, Method):
    pass


class NameEvidence(Evidence):
    text: str


class _Grounds(TypedDict):
    evidence: list[Evidence]
    judgements: list[PastJudgement]


class SimResult(TypedDict):
    concept: str
    model: str | None
    score: float | None
    threshold: float | None
    matched_by: str | None


class RuleTrace(Reason):
    """A rule as it was when it judged, and the `values` that it saw."""

    result: Literal["fired", "not_fired", "nothing_to_test", "not_evaluated"]
    meaning: str | None
    values: dict[str, bool | float | str | None]
    absent: list[str]
    unreadable: list[str]
    sim: SimResult | None


class PastAnswer(TypedDict):
    at: str
    by: str | None
    outcome: Outcome
    policy: str
    reasons: list[Reason]


class WhyDecision(DecisionFields, Quote, _Grounds):
    kind: Literal["decision"]
    pending: bool
    rules: list[RuleTrace]
    parties_may_differ: bool
    key: str | None
    answers: list[PastAnswer]


class WhyEntity(Entity):
    kind: Literal["entity"]
    evidence: list[NameEvidence]
    judgements: list[PastJudgement]
    merges: list[Merge]
    merge_count: int
    named_by: list[str]


class WhyFact(RelationFields, _Grounds):
    kind: Literal["fact"]
    inferred_from: list[Relation]
    decision: WhyDecision | None
    ending: Relation | None
    also: list[Relation]
    also_count: int


class WhyRecord(RecordFields, _Grounds):
    kind: Literal["record"]


class WhyMemory(MemoryFields, _Grounds):
    kind: Literal["memory"]
    examples: list[str]


class WhyDoubt(Doubt, _Grounds):
    kind: Literal["doubt"]


class WhyJudgement(PastJudgement, _Grounds):
    kind: Literal["judgement"]
    subject: str | None


Why = WhyEntity | WhyDecision | WhyFact | WhyRecord | WhyMemory | WhyDoubt | WhyJudgement


class SourceDecision(DecisionSummary):
    reasons: list[Reason]


class SourceFact(Triple, Period):
    holds_today: bool


class _Source(Span):
    source: str
    id: str | None
    line: int | None
    link: str | None
    decisions: list[SourceDecision]


class Source(_Source):
    kind: Literal["passage", "decision", "fact"]
    title: str | None
    text: str
    facts: list[SourceFact]


class Citation(_Source):
    quote: str


class Answer(TypedDict):
    """There is an `answer` only if at least one of its `citations` was found in the text. A failure has a `reason`."""

    status: Literal["answered", "evidence_only", "unsupported", "unanswered", "failed"]
    answer: str | None
    unsupported: str | None
    reason: str | None
    citations: list[Citation]
    dropped_citations: int
    rejected: list[SourceDecision]
    evidence: list[Source]
    searches: list[str]
    model: str | None
    llm_calls: int
    input_tokens: int
    output_tokens: int


class Spent(TypedDict):
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None


class LastRun(TypedDict):
    at: str
    documents: dict[Literal["added", "changed", "removed", "unchanged"], int]
    chunks: dict[Literal["extracted", "reused", "failed"], int]
    waiting: int
    llm: Spent


class Overview(TypedDict):
    """`problems` counts the failures, skipped files and warnings, of which only the first are listed."""

    name: str
    totals: dict[str, int]
    entity_types: dict[str, int]
    edge_types: dict[str, int]
    uncovered_figures: int
    to_review: dict[Literal["decisions", "merges", "possible"], int]
    published_at: str | None
    outdated: str | None
    last_run: LastRun | None
    spent: Spent | None
    failures: list[Notice]
    skipped: list[Notice]
    warnings: list[Notice]
    problems: dict[Literal["failures", "skipped", "warnings"], int]


class Verification(TypedDict):
    """`not_replayed` has the reason if there was nothing to compare."""

    ok: bool
    problems: list[Notice]
    not_replayed: str | None
