from typing import Literal

from fastapi import APIRouter
from pydantic import Field

from kg_pipeline.schema.review_results import Judgement, LoggedJudgement, ToReview
from kg_pipeline.server.access import Reader, Writer
from kg_pipeline.server.routes.parameters import (
    PAGE,
    Body,
    Limit,
    Listed,
    Offset,
    Route,
    Wait,
    WithGraph,
    listed,
    paged,
)

router = APIRouter(tags=["judgements"], route_class=Route)


class Noted(Body):
    note: str | None = Field(None, max_length=4000)


class Answers(Noted):
    answers: dict[str, bool] = Field(description="By the id of an item of the queue: accept it, or decline it.")


class Pair(Noted):
    a: str
    b: str


class Assertion(Noted):
    src: str
    type: str
    tgt: str
    valid_from: str | None = None
    valid_until: str | None = None


class Retraction(Noted):
    id: str = Field(description="Of any statement of the relation.")


class Marking(Noted):
    document: str
    start: int
    end: int


class Dismissal(Noted):
    decision: str


class Undo(Noted):
    id: str = Field(min_length=1, description="Of a judgement.")


class JudgementWithGraph(Judgement, WithGraph):
    pass


class Reviewed(WithGraph):
    judgements: list[Judgement]


@router.get("/reviews")
def review_queue(
    workspace: Reader,
    kind: Literal["decision", "merge", "possible"] | None = None,
    limit: Limit = PAGE,
    offset: Offset = 0,
) -> Listed[ToReview]:
    """Flagged decisions, doubtful merges and possible decisions that nobody has answered."""
    return listed(workspace.review_queue(kind, limit=limit, offset=offset))


@router.post("/reviews")
def review(workspace: Writer, body: Answers, wait: Wait = 0) -> Reviewed:
    """Answer items of the queue, all or none."""
    return {"judgements": workspace.review(body.answers, note=body.note), "graph": workspace.wait(wait)}


@router.get("/judgements")
def judgements(
    workspace: Reader, in_force: bool = False, limit: Limit = PAGE, offset: Offset = 0
) -> Listed[LoggedJudgement]:
    """The newest first. `in_force` leaves out undos and what they undid."""
    kept = [one for one in workspace.judgements() if not (in_force and (one["undoes"] or one["undone_by"]))]
    return paged(kept[::-1], limit, offset)


@router.post("/judgements/merge")
def merge(workspace: Writer, body: Pair, wait: Wait = 0) -> JudgementWithGraph:
    """Make two names one entity."""
    return {**workspace.merge(**dict(body)), "graph": workspace.wait(wait)}


@router.post("/judgements/separate")
def separate(workspace: Writer, body: Pair, wait: Wait = 0) -> JudgementWithGraph:
    """Keep two names apart."""
    return {**workspace.separate(**dict(body)), "graph": workspace.wait(wait)}


@router.post("/judgements/assert")
def assert_fact(workspace: Writer, body: Assertion, wait: Wait = 0) -> JudgementWithGraph:
    """Add a relation by hand."""
    return {**workspace.assert_fact(**dict(body)), "graph": workspace.wait(wait)}


@router.post("/judgements/retract")
def retract_fact(workspace: Writer, body: Retraction, wait: Wait = 0) -> JudgementWithGraph:
    """Withdraw a relation, wherever it is stated."""
    return {**workspace.retract_fact(body.id, note=body.note), "graph": workspace.wait(wait)}


@router.post("/judgements/mark")
def mark(workspace: Writer, body: Marking, wait: Wait = 0) -> JudgementWithGraph:
    """Say that the sentences at a span are a decision."""
    return {**workspace.mark(**dict(body)), "graph": workspace.wait(wait)}


@router.post("/judgements/dismiss")
def dismiss(workspace: Writer, body: Dismissal, wait: Wait = 0) -> JudgementWithGraph:
    """Say that an extracted decision is none."""
    return {**workspace.dismiss(**dict(body)), "graph": workspace.wait(wait)}


@router.post("/judgements/undo")
def undo(workspace: Writer, body: Undo, wait: Wait = 0) -> JudgementWithGraph:
    """Take a judgement back."""
    return {**workspace.undo(body.id, note=body.note), "graph": workspace.wait(wait)}
