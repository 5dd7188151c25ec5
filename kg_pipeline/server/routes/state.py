from dataclasses import dataclass

from fastapi import APIRouter

from kg_pipeline.schema.query_results import Overview
from kg_pipeline.schema.reports import Status
from kg_pipeline.schema.results import CatchUp
from kg_pipeline.server.access import Reader, Writer
from kg_pipeline.server.routes.parameters import Route, Wait, WithGraph

router = APIRouter(tags=["state"], route_class=Route)


class OverviewWithGraph(Overview, WithGraph):
    pass


@dataclass(frozen=True)
class StatusWithGraph(Status):
    graph: CatchUp


@router.get("/overview")
def overview(workspace: Reader) -> OverviewWithGraph:
    """Counts, the last run, spending, failures and what awaits review. It looks at no source file."""
    return {**workspace.overview(), "graph": workspace.wait(0)}


@router.get("/status")
def status(workspace: Reader) -> StatusWithGraph:
    """What is published, stale and failed, as `kg status` gives it."""
    return StatusWithGraph(**vars(workspace.status()), graph=workspace.wait(0))


@router.get("/wait")
def wait_for_graph(workspace: Reader, wait: Wait = 30) -> WithGraph:
    """Returns once the graph has every write that was acknowledged before, or when the time is up."""
    return {"graph": workspace.wait(wait)}


@router.post("/run")
def run(workspace: Writer, wait: Wait = 0) -> WithGraph:
    """Read the files that have changed, in the background. It calls the LLM only under `llm.unattended`."""
    return {"graph": workspace.wait(wait, refresh=True)}
