"""The shapes of judgements, verdicts, messages, rules, trials, drafts and edits."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from kg_pipeline.schema.findings import Polarity
from kg_pipeline.schema.judgements import Action
from kg_pipeline.schema.results import (
    AuditEntry,
    Decision,
    Merge,
    Notice,
    Outcome,
    Period,
    Quote,
    Reason,
    RuleResult,
    Span,
    Statement,
    Terms,
    Values,
)


class JudgementSummary(TypedDict):
    id: str
    action: Action
    summary: str
    note: str | None
    at: str
    by: str | None


class PastJudgement(JudgementSummary):
    undone_by: str | None


class Side(TypedDict):
    name: str
    type: str
    document: str | None


class Judgement(JudgementSummary, Period):
    left: Side | None
    right: Side | None
    relation: str | None
    decision: str | None
    despite: list[str] | None
    doubt: str | None
    undoes: str | None


class LoggedJudgement(Judgement, PastJudgement):
    is_lost: bool
    """It is a review whose decision is no longer found."""


class Doubt(TypedDict):
    """Two names that just missed the threshold."""

    id: str
    entity: str
    name: str
    document: str | None
    other_entity: str
    other: str
    score: float
    reason: str


class Usage(Span):
    line: int
    link: str | None
    quote: str


class MergeToReview(Doubt):
    kind: Literal["merge"]
    example: Usage | None
    other_example: Usage | None


class DecisionToReview(Decision):
    kind: Literal["decision"]


class PossibleToReview(Quote):
    """A sentence that may be a decision. It is in no graph unless it is accepted."""

    kind: Literal["possible"]
    id: str
    text: str
    relation_type: str
    polarity: Polarity
    score: float
    amount: float | None
    currency: str | None
    percent: float | None
    rules: list[str]
    """Those that would stop it if it were an approval."""
    repeats: int


ToReview = DecisionToReview | MergeToReview | PossibleToReview


class Verdict(TypedDict):
    """A `repeat` was answered from the log."""

    outcome: Outcome
    audit: list[AuditEntry]
    policy: str
    repeat: bool


class Emitted(Verdict):
    id: str


class Rule(TypedDict):
    name: str
    enabled: bool
    priority: int
    description: str
    meaning: str
    outcome: Outcome
    actions: list[dict[Literal["verb", "message"], str]]
    fields: list[str]
    file: str
    line: int


class ToggledRule(Rule):
    changed: bool


class TestedRule(Rule):
    """With what it made of every decision, and the number of `examples` on which it fired."""

    fired: int
    not_evaluated: int
    causes: dict[str, int]
    nothing_to_test: int
    absent: dict[str, int]
    examples: int


class Expectation(TypedDict):
    outcome: Outcome
    fire: list[str] | None


class ExampleResult(TypedDict):
    name: str
    file: str
    line: int
    ok: bool
    expected: Expectation
    outcome: Outcome
    fired: list[str]
    read: dict[str, str | float]
    audit: list[RuleResult]


class RuleWarning(Notice):
    rule: str | None


class RuleCheck(TypedDict):
    """`ok` is false if an example fails."""

    ok: bool
    version: str
    warnings: list[RuleWarning]
    examples: list[ExampleResult]
    decisions: int
    outcomes: dict[Outcome, int]
    rules: list[TestedRule]
    never_fired: list[str]
    never_tested: list[str]
    switched_off: list[str]


class RuleChange(TypedDict):
    """A version of the rules, and what sets it apart from the one before."""

    version: str
    at: str
    current: bool
    by: list[str]
    """Who made the change, where that was through kg and not in an editor."""
    rules: list[str]
    added: list[str]
    changed: list[str]
    removed: list[str]
    switched_on: list[str]
    switched_off: list[str]
    concepts_changed: list[str]
    ontology_changed: bool


class RuleVersion(RuleChange):
    files: dict[str, str]
    concepts: Values
    ontology: Values


class ConceptMatch(TypedDict):
    score: float
    matched_by: str
    nearest: str | None


class ConceptScore(TypedDict):
    """As a decision's `label`, and as any other field."""

    concept: str
    label: ConceptMatch
    topic: ConceptMatch


class Similarity(TypedDict):
    text: str
    polarity: str
    model: str
    concepts: list[ConceptScore]


class Violation(Quote):
    kind: str
    subject: str
    name: str
    problem: str


class OntologySummary(TypedDict):
    world: Literal["open", "closed"]
    types: list[str]
    links: list[str]
    documents: int
    warnings: list[Notice]


class OntologyCheck(OntologySummary):
    violations: list[Violation]


class Configuration(TypedDict):
    """`talk` has the thresholds of the model of talk, if that is in use."""

    threshold: float
    talk: dict[str, float] | None
    rule_files: dict[str, str]
    ontology: str | None
    version: str


class Applied(TypedDict):
    changed: list[str]
    version: str


class EntityPart(TypedDict):
    id: str
    name: str
    names: list[str]


class Regrouping(TypedDict):
    id: str
    name: str
    parts: list[EntityPart]
    merges: list[Merge]


class PropertyChange(TypedDict):
    id: str
    name: str
    before: Values
    after: Values


class EntityChanges(TypedDict):
    before: int
    after: int
    merged: list[Regrouping]
    split: list[Regrouping]
    changed: list[PropertyChange]


class _Flip(Span):
    decision: str
    text: str
    before: Outcome
    after: Outcome


class Flip(_Flip):
    rules_before: list[Reason]
    rules_after: list[Reason]


class Find(Span):
    """A decision or a proposal with its verdict, or a task with its title and none."""

    id: str
    kind: Literal["decision", "proposal", "task"]
    text: str
    outcome: Outcome | None


class Difference(TypedDict):
    """`totals` counts what a limit has cut."""

    entities: EntityChanges
    verdicts: list[Flip]
    outcomes: dict[Literal["before", "after"], dict[Outcome, int]]
    added: list[Find]
    removed: list[Find]
    possible: dict[Literal["before", "after"], int]
    """How many possible decisions wait in the review queue."""
    totals: dict[Literal["merged", "split", "changed", "verdicts", "added", "removed"], int]


class Agreement(TypedDict):
    agreed: int
    wrong_merges: int
    missed_merges: int
    precision: float | None
    recall: float | None


class CurvePoint(Agreement):
    threshold: float
    entities: int
    merges: int
    to_review: int


class Tuning(TypedDict):
    threshold: float
    suggested: float | None
    curve: list[CurvePoint]


class DraftExample(TypedDict):
    about: str
    fields: dict[str, bool | float | str]
    fires: bool
    outcome: Outcome


class DraftFlip(_Flip):
    reason: str | None


class Backtest(TypedDict):
    decisions: int
    fired: int
    flips: list[DraftFlip]


class _Draft(TypedDict):
    repairs: list[str]
    model: str | None
    llm_calls: int


class RuleDraft(_Draft):
    """One that was drafted has a `text` for `save_rule`, and any other a `reason`."""

    status: Literal["drafted", "refused", "inexpressible"]
    policy: str
    name: str | None
    rule: str | None
    text: str | None
    explanation: str | None
    history: Backtest | None
    reason: str | None
    examples: list[DraftExample]
    warnings: list[str]


class ProposedOntology(_Draft):
    text: str
    ontology: Values


class Added(TypedDict):
    ids: list[str]
    changed: list[str]
    warnings: list[Notice]


class Appended(TypedDict):
    document: str
    turns: int


class DocumentId(TypedDict):
    id: str


class AnnouncedDecision(Statement, Terms):
    src: str
    tgt: str
    policy: str
    cites: NotRequired[list[str]]
    """The other documents that its text quotes."""
    link: NotRequired[str | None]


class Message(TypedDict):
    key: str
    verb: str
    rule: str
    message: str
    at: str
    decision: AnnouncedDecision
    state: Literal["waiting", "held", "delivered"]
