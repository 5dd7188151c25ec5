from kg_pipeline.engine.plan import STAGES
from kg_pipeline.schema.events import EVENTS
from kg_pipeline_tests.folders import rule


def test_a_stage_writes_only_what_it_declares(workspace):
    workspace.write("a.md", "Isbet approved a 25% discount for Quorvane. Kestrow uses Redfinch.")
    workspace.write("AGENTS.md", "- Always run the tests.")
    workspace.write("ontology.toml", '[links.USES]\ninverse = "USED_BY"\n')
    workspace.write("rules/a.rules", rule("percent > 0.1", "notify"))
    workspace.configure("[stores]\ngraph = 'ladybug'")
    project, earlier = workspace._open(), {}
    project.paths.prepare()
    for stage in STAGES:
        heads = {kind: project.log.head(kind) for kind in EVENTS}
        receipt = stage.build(project)
        assert {kind for kind in EVENTS if project.log.head(kind) != heads[kind]} <= set(stage.events), stage.name
        assert {name for name, _ in receipt.tables.items() - earlier.items()} <= set(stage.tables), stage.name
        project.derived.save(stage.name, receipt)
        earlier |= receipt.tables
    assert ("Redfinch", "USED_BY", "Kestrow") in workspace.triples()
