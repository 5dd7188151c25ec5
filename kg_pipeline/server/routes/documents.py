from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from kg_pipeline.schema.results import Document, DocumentSummary
from kg_pipeline.schema.review_results import Added, Appended, DocumentId
from kg_pipeline.server.access import Reader, Writer
from kg_pipeline.server.routes.parameters import PAGE, Body, Limit, Listed, Offset, Route, Row, Wait, WithGraph, listed

router = APIRouter(tags=["documents"], route_class=Route)
Id = Annotated[str, Query(min_length=1, description="A document's id.")]


class Documents(Body):
    documents: list[Row] = Field(
        max_length=1000,
        description="Each as a line of JSON Lines: id and text, and perhaps title, published_at, metadata and more.",
        examples=[[{"id": "deal-1", "text": "Isbet approved 10% for Quorvane.", "published_at": "2026-05-12"}]],
    )


class Turns(Body):
    call: str = Field(examples=["weekly-2026-05-12"])
    turns: list[Row] = Field(examples=[[{"speaker": "Tavi", "text": "I'll send it.", "timestamp": "00:12:31"}]])
    after: int | None = Field(None, ge=0, description="How many turns come before these. It makes a retry safe.")


class AddedWithGraph(Added, WithGraph):
    pass


class AppendedWithGraph(Appended, WithGraph):
    pass


class DocumentIdWithGraph(DocumentId, WithGraph):
    pass


@router.get("/documents")
def documents(
    workspace: Reader, containing: str | None = None, limit: Limit = PAGE, offset: Offset = 0
) -> Listed[DocumentSummary]:
    """Without their text, the newest first."""
    return listed(workspace.documents(containing, limit=limit, offset=offset))


@router.get("/document")
def document(
    workspace: Reader, id: Id, start: Offset = 0, length: Annotated[int, Query(ge=0, le=1_000_000)] = 100_000
) -> Document:
    """Its text, and the spans of what was found there. Offsets count code points."""
    return workspace.document(id, start=start, length=length)


@router.post("/documents")
def add_documents(workspace: Writer, body: Documents, wait: Wait = 0) -> AddedWithGraph:
    """Add documents, or replace those that were added under these ids."""
    return {**workspace.add_documents(body.documents), "graph": workspace.wait(wait)}


@router.delete("/document")
def remove_document(workspace: Writer, id: Id, wait: Wait = 0) -> DocumentIdWithGraph:
    """Take back a document or a call that was handed in."""
    workspace.remove_document(id)
    return {"id": id, "graph": workspace.wait(wait)}


@router.post("/turns")
def append_turns(workspace: Writer, body: Turns, wait: Wait = 0) -> AppendedWithGraph:
    """Add turns to a call's transcript."""
    return {**workspace.append_turns(body.call, body.turns, after=body.after), "graph": workspace.wait(wait)}
