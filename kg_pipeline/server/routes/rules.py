from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import Field
from typing_extensions import TypedDict

from kg_pipeline.schema.errors import NotFoundError
from kg_pipeline.schema.review_results import (
    Applied,
    Configuration,
    Difference,
    OntologySummary,
    ProposedOntology,
    Rule,
    RuleChange,
    RuleCheck,
    RuleDraft,
    RuleVersion,
    ToggledRule,
    Tuning,
    Verdict,
    Violation,
)
from kg_pipeline.server.access import Reader, Writer
from kg_pipeline.server.routes.parameters import (
    PAGE,
    Body,
    Limit,
    Listed,
    Offset,
    Route,
    Row,
    Wait,
    WithGraph,
    listed,
    paged,
)

router = APIRouter(tags=["rules and ontology"], route_class=Route)
Text = Annotated[str, Field(max_length=1_000_000)]


class Drafts(Body):
    rule_files: dict[str, Text | None] = Field(
        default_factory=dict,
        max_length=100,
        description="Texts in place of, or beside, the workspace's own. null does without a file.",
        examples=[{"rules/limits.rules": 'rule "deep"\nwhen\n    percent > 0.3\nthen\n    flag("Deep")\nend\n'}],
    )


class Trial(Drafts):
    decision: Row = Field(examples=[{"src": "Isbet", "tgt": "Quorvane", "relation_type": "APPROVES", "percent": 0.4}])


class Change(Drafts):
    """No other setting can be changed from here, since some name files and servers."""

    threshold: float | None = Field(None, ge=0, le=1)
    talk: dict[Literal["decision_threshold", "queue_threshold", "task_threshold"], float] = Field(default_factory=dict)

    @property
    def settings(self) -> Row:
        merging = {} if self.threshold is None else {"consolidation.threshold": self.threshold}
        return merging | {f"talk.{name}": value for name, value in self.talk.items()}


class Approved(Change):
    version: str | None = Field(None, description="Of /configuration. If that has changed since, the answer is 409.")


class Switch(Body):
    name: str
    enabled: bool


class Policy(Body):
    policy: Text = Field(description="In plain words.")
    previous: Text | None = None
    objection: list[Text] = Field(default_factory=list)


class Ontology(Body):
    text: Text | None = Field(None, description="In place of ontology.toml.")


class OntologyDraft(Body):
    llm: bool = True


class AppliedWithGraph(Applied, WithGraph):
    pass


class ToggledRuleWithGraph(ToggledRule, WithGraph):
    pass


class OntologyText(TypedDict):
    text: str | None


class PagedOntologyCheck(OntologySummary):
    violations: Listed[Violation]


@router.get("/configuration")
def configuration(workspace: Reader) -> Configuration:
    """The threshold, and the texts of the rule files and the ontology."""
    return workspace.configuration()


@router.post("/diff")
def diff(workspace: Reader, body: Change, limit: Limit = PAGE) -> Difference:
    """The entities that would merge or split, and the verdicts that would flip. Changes nothing."""
    return workspace.diff(body.settings, rule_files=body.rule_files, limit=limit)


@router.get("/tune")
def tune(workspace: Reader) -> Tuning:
    """What each threshold merges, and how well that agrees with the judgements."""
    return workspace.tune()


@router.post("/apply")
def apply(workspace: Writer, body: Approved, wait: Wait = 0) -> AppliedWithGraph:
    """Write a threshold and rule files to the workspace."""
    return {
        **workspace.apply(body.settings, rule_files=body.rule_files, version=body.version),
        "graph": workspace.wait(wait),
    }


@router.get("/rules")
def rules(workspace: Reader, limit: Limit = PAGE, offset: Offset = 0) -> Listed[Rule]:
    """As they are written now, those that are switched off last."""
    return paged(workspace.rules(), limit, offset)


@router.get("/rules/history")
def rule_history(workspace: Reader, limit: Limit = PAGE, offset: Offset = 0) -> Listed[RuleChange]:
    """Each version of the rules that a run put in force, the newest first."""
    return paged(workspace.rule_history()[::-1], limit, offset)


@router.get("/rules/version")
def rule_version(workspace: Reader, version: Annotated[str, Query(max_length=100)] = "") -> RuleVersion:
    """One entry of the history with its files, by default the newest. To restore it, give those to /apply."""
    if not version and not (history := workspace.rule_history()):
        raise NotFoundError("No run has put any rules in force yet. Start with `kg run`.")
    return workspace.rule_version(version or history[-1]["version"])


@router.post("/rules/validate")
def validate_rules(workspace: Reader, body: Drafts) -> Listed[Rule]:
    """The rules as they would be with the drafts. A mistake gives 400, with its file and line."""
    return listed(workspace.validate_rules(body.rule_files))


@router.post("/rules/evaluate")
def evaluate(workspace: Reader, body: Trial) -> Verdict:
    """The verdict that a decision would get. Records nothing."""
    return workspace.evaluate(body.decision, rule_files=body.rule_files)


@router.post("/rules/backtest")
def backtest(workspace: Reader, body: Drafts) -> RuleCheck:
    """What each rule makes of its examples and of every decision so far."""
    return workspace.check_rules(body.rule_files)


@router.post("/rules/draft")
def draft_rule(workspace: Writer, body: Policy) -> RuleDraft:
    """Have the LLM draft a rule. Nothing is saved, but calls cost money, so this takes the right to write."""
    return workspace.draft_rule(**dict(body))


@router.post("/rules/toggle")
def toggle_rule(workspace: Writer, body: Switch, wait: Wait = 0) -> ToggledRuleWithGraph:
    """Switch a rule on or off in its file."""
    return {**workspace.toggle_rule(body.name, enabled=body.enabled), "graph": workspace.wait(wait)}


@router.get("/ontology")
def ontology(workspace: Reader) -> OntologyText:
    """The `text` of ontology.toml, or null."""
    return {"text": workspace.configuration()["ontology"]}


@router.post("/ontology/validate")
def validate_ontology(workspace: Reader, body: Ontology, limit: Limit = PAGE, offset: Offset = 0) -> PagedOntologyCheck:
    """What violates the ontology, or a draft of it. A mistake gives 400, with its line."""
    found = workspace.check_ontology(body.text)
    return {**found, "violations": paged(found["violations"], limit, offset)}


@router.post("/ontology/draft")
def draft_ontology(workspace: Writer, body: OntologyDraft) -> ProposedOntology:
    """Propose an ontology from the graph. Nothing is saved, but it may call the LLM."""
    return workspace.draft_ontology(llm=body.llm)
