import dagster as dg
import pytest

from kg_pipeline_tests.defs.deployment import Deployment
from kg_pipeline_tests.extract.llm.conftest import server, use_llm  # noqa: F401


@pytest.fixture
def deployment(workspace, monkeypatch, request):
    monkeypatch.setenv("KG_DATA", str(workspace.path.parent))
    workspace.write("a.md", "Isbet approved a 25% discount for Quorvane, valid until 2026-06-30.")
    # A schedule finds its instance on the disk, which is slower.
    with dg.instance_for_test() if "schedules" in request.node.name else dg.DagsterInstance.ephemeral() as instance:
        deployment = Deployment(instance)
        deployment.tick("new_workspaces")
        yield deployment
