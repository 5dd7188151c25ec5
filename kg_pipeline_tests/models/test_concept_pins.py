"""Which concept model a workspace keeps, when the hub does not give it the default."""

import huggingface_hub
import pytest

from kg_pipeline.models import embeddings
from kg_pipeline.models.embeddings import DISTILLED_CONCEPT_MODEL, load_embedder
from kg_pipeline.schema.reports import Progress
from kg_pipeline.store.log import Log
from kg_pipeline.store.paths import Paths
from kg_pipeline_tests.folders import rule

DEAL = {"src": "Isbet", "tgt": "Quorvane", "relation_type": "BLESSED"}


@pytest.fixture(scope="module", autouse=True)
def stand_in():
    """Loaded while the real hub's files are within reach."""
    load_embedder(DISTILLED_CONCEPT_MODEL, Progress())


@pytest.fixture(autouse=True)
def judged(workspace, hub, tiny_static, monkeypatch):
    """Under a name that this process has not loaded yet."""
    monkeypatch.setattr(embeddings, "DEFAULT_CONCEPT_MODEL", hub.model)
    hub.folder = tiny_static
    workspace.write("kg.toml", (workspace.path / "kg.toml").read_text() + f'concepts = "{hub.model}"\n')
    workspace.write("rules/a.rules", rule("sim(relation_type, APPROVAL) > 0.4"))
    workspace.write_lines("a.jsonl", {"id": "a", "text": "Blessed.", "decisions": [DEAL]})


def pins(workspace):
    return Log(Paths(workspace.path)).read("pins")["model"].to_list()


def judges(workspace):
    return {row["model_id"] for row in workspace.rows("audit")}


@pytest.mark.parametrize("outage", [503, 429, "offline", "unreachable"])
def test_a_passing_failure_pins_nothing_and_the_next_run_judges_again(workspace, hub, monkeypatch, outage):
    with monkeypatch.context() as meanwhile:
        if outage == "offline":
            meanwhile.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
        elif outage == "unreachable":
            meanwhile.setattr(hub, "verify_request", lambda *_: False)
        else:
            meanwhile.setattr(hub, "refusal", outage)
        report = workspace.run()
        assert report.ok and "stand-in" in report.warnings[0].reason and judges(workspace) == {DISTILLED_CONCEPT_MODEL}
        assert outage == 503 or workspace.emit(DEAL)["audit"][0]["model_id"] == DISTILLED_CONCEPT_MODEL
        assert pins(workspace) == []
    assert not workspace.run().warnings and pins(workspace) == [hub.model] and judges(workspace) == {hub.model}
    assert workspace.run().materialized == []
    assert workspace.emit(DEAL)["audit"][0]["model_id"] == hub.model


@pytest.mark.parametrize("status", [403, 404])
def test_a_refusal_pins_the_stand_in_so_that_verdicts_stay_put(workspace, hub, status):
    hub.refusal = status
    assert not workspace.run().warnings and pins(workspace) == [DISTILLED_CONCEPT_MODEL]
    hub.refusal = None
    assert workspace.rebuild().ok and judges(workspace) == {DISTILLED_CONCEPT_MODEL}
