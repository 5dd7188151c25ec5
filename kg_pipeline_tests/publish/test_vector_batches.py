from kg_pipeline.engine.plan import STAGES, VECTOR_PROJECTION
from kg_pipeline.engine.stages import vector_projection

MODEL = "distilled:Xenova/all-MiniLM-L6-v2"


def test_the_stage_stores_what_workers_embedded_and_does_the_rest_itself(workspace, monkeypatch):
    workspace.configure(search=MODEL)
    for n in range(6):
        workspace.write(f"{n}.md", f"The harbour has {n} cranes.")
    project = workspace._open()
    for stage in STAGES[:-1]:
        stage.refresh(project)
    first, *others = vector_projection.plan_embedding(project, characters=50)
    assert vector_projection.embed(project, first) and not vector_projection.embed(project, first)
    # As after a run that was killed.
    undone, *again = vector_projection.plan_embedding(project, characters=50)
    assert again and not any(vector_projection.embed(project, batch) for batch in others)
    by_workers = sum(vector_projection.embed(project, batch) for batch in again)
    by_stage = []
    monkeypatch.setattr(project.progress, "advance", lambda task, done, total: by_stage.append(done))
    assert VECTOR_PROJECTION.refresh(project).counts["embedded"] == 6 > by_workers + max(by_stage) > by_workers
    assert not vector_projection.embed(project, undone) and not project.paths.embedded.exists()
    found = workspace.search("port with lifting gear", k=6)
    assert workspace.rebuild().ok and workspace.search("port with lifting gear", k=6) == found and len(found) == 6
