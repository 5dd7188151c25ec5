from dataclasses import asdict

from fastapi import APIRouter

from kg_pipeline.server.access import Reader, Writer
from kg_pipeline.server.routes.parameters import Row, Wait

router = APIRouter(tags=["state"])


@router.get("/overview")
def overview(workspace: Reader) -> Row:
    """Counts, the last run, spending, failures and what awaits review. It looks at no source file."""
    return workspace.overview() | {"graph": workspace.wait(0)}


@router.get("/status")
def status(workspace: Reader) -> Row:
    """What is published, stale and failed, as `kg status` gives it."""
    return asdict(workspace.status()) | {"graph": workspace.wait(0)}


@router.get("/wait")
def wait_for_graph(workspace: Reader, wait: Wait = 30) -> Row:
    """Returns once the graph has every write that was acknowledged before, or when the time is up."""
    return {"graph": workspace.wait(wait)}


@router.post("/run")
def run(workspace: Writer, wait: Wait = 0) -> Row:
    """Read the files that have changed, in the background. It calls the LLM only under `llm.unattended`."""
    return {"graph": workspace.wait(wait, refresh=True)}
