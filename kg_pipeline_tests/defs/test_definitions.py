import re
from datetime import datetime

import dagster as dg
import pytest
import yaml

from kg_pipeline.defs.definitions import defs
from kg_pipeline.defs.instance import settings
from kg_pipeline.defs.sensors import kg_mistake
from kg_pipeline.query.verify import CHECKS
from kg_pipeline_tests.extract.llm.scripted import error
from kg_pipeline_tests.folders import QuickFolder, rule
from kg_pipeline_tests.manual import CHECKOUT, blocks

DOWNSTREAM = ("consolidated_entities", "gated_decisions", "graph_projection", "vector_projection")


def shown(result, asset):
    return {name: value.value for name, value in result.asset_materializations_for_node(asset)[0].metadata.items()}


def why_failed(result):
    (failure,) = result.get_step_failure_events()
    return failure.step_failure_data.user_failure_data.description


def test_the_checkouts_files_load_the_definitions_without_telemetry():
    dg.Definitions.validate_loadable(defs)
    (location,) = yaml.safe_load((CHECKOUT / "workspace.yaml").read_text())["load_from"]
    assert location["python_module"]["module_name"] == "kg_pipeline.defs.definitions"
    written = yaml.safe_load((CHECKOUT / "dagster.yaml").read_text())
    assert written == settings(on_postgres=False) and written["telemetry"] == {"enabled": False}


def test_the_manuals_code_location_loads_and_keeps_its_own_executor():
    (code,) = blocks("docs/operations.md", "python")
    exec(code, names := {})
    merged = dg.Definitions.merge(names["defs"], dg.Definitions(executor=dg.multiprocess_executor))
    dg.Definitions.validate_loadable(merged)
    assert merged.resolve_asset_graph().get(dg.AssetKey("graph_projection")).child_keys == {dg.AssetKey("flagged")}


def test_a_partition_materialised_in_dagster_is_what_kg_run_would_have_built(workspace, deployment):
    result = deployment.materialize()
    assert result.success and len(result.get_asset_materialization_events()) == 6
    gated = shown(result, "gated_decisions")
    assert gated["passed"] == gated["dagster/row_count"] == 1 and gated["preview"][0]["document"] == "a.md"
    assert "outcome" in [column.name for column in gated["dagster/column_schema"].columns]
    checked = {(one.check_name, one.partition, one.passed) for one in result.get_asset_check_evaluations()}
    assert checked == {(check.name, "notes", True) for check in CHECKS}
    assert workspace.run().materialized == []
    assert workspace.exported() == QuickFolder.exported_afresh(workspace)


def test_no_text_of_a_document_reaches_dagsters_storage(workspace, deployment):
    workspace.write("b.md", "---\ndate: Quorvane day\n---\nTavi will send Quorvane the map.")
    workspace.write_lines("c.jsonl", {"id": "c", "text": "Quorvane", "Quorvane": 1}, "Quorvane")
    workspace.write("ontology.toml", 'world = "closed"\n[types.customer]\n')
    result = deployment.materialize()
    failing = {one.check_name for one in result.get_asset_check_evaluations() if not one.passed}
    assert result.success and failing == {"no_failed_chunks", "ontology_holds"}
    stored = "".join(map(dg.serialize_value, deployment.instance.all_logs(result.run_id)))
    assert "c.jsonl:2: this is not valid JSON" in stored and not re.search("quorvane|isbet|tavi", stored, re.IGNORECASE)


def test_only_a_person_or_the_setting_lets_a_run_spend_and_nothing_is_paid_twice(
    workspace, deployment, use_llm, server
):
    (request,) = deployment.tick().run_requests
    assert shown(deployment.launch(request), "extracted_events")["waiting"] == 1 and not server.calls
    assert deployment.materialize(*DOWNSTREAM).success and not server.calls
    assert shown(deployment.materialize("extracted_events"), "extracted_events")["llm_calls"] == 1
    again = shown(deployment.materialize("extracted_events"), "extracted_events")
    assert (again["built"], again["llm_calls"], again["extracted"], len(server.calls)) == (False, 0, 0, 1)
    config = {"ops": {"extracted_events": {"config": {"redo": "one"}}}}
    assert deployment.materialize("extracted_events", config=config).success and len(server.calls) == 2


def test_a_runs_config_cannot_show_a_variable(workspace, deployment, monkeypatch):
    monkeypatch.setenv("KG_LLM_API_KEY", "hunter2")
    given = {"env": "KG_LLM_API_KEY"}
    result = deployment.materialize(
        "extracted_events", config={"ops": {"extracted_events": {"config": {"redo": given}}}}
    )
    assert "nothing to redo" in why_failed(result) and "hunter2" not in str(result.all_events)
    with pytest.raises(dg.DagsterInvalidConfigError):
        kg_mistake.execute_in_process({"ops": {"open_workspace": {"config": {"message": given}}}})


def test_the_graph_is_not_published_from_inputs_that_disagree(workspace, deployment):
    workspace.run()
    before = workspace.exported()
    workspace.write("a.md", "Tavi approved a 30% discount for Hallowick.")
    assert deployment.materialize("source_documents", "extracted_events", "consolidated_entities").success
    assert "gated_decisions is out of date" in why_failed(deployment.materialize("graph_projection"))
    assert workspace.exported() == before


def test_a_mistake_in_a_rule_fails_one_run_with_its_line_and_holds_up_no_other_workspace(workspace, deployment):
    workspace.write("rules/a.rules", rule("ammount > 5"))
    QuickFolder(workspace.path.with_name("other"))
    deployment.tick("new_workspaces")
    broken, sound = deployment.tick().run_requests
    assert "notes: rules/a.rules:3" in why_failed(deployment.launch(broken)) and sound.partition_key == "other"
    assert [request.partition_key for request in deployment.tick().run_requests] == ["other"]
    assert "rules/a.rules:3" in why_failed(deployment.materialize())


def test_a_workspace_with_a_run_under_way_gets_no_second_one(deployment):
    job = deployment.repository.get_job("kg_build")
    tags = {"dagster/partition": "notes"}
    run = deployment.instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED, tags=tags)
    assert not deployment.tick().run_requests
    deployment.instance.report_run_failed(run)
    assert deployment.tick().run_requests


def test_assets_that_a_failed_run_did_not_record_are_requested_again_though_they_are_built(workspace, deployment):
    (request,) = deployment.tick().run_requests
    job, assets = deployment.repository.get_job("kg_build"), frozenset(request.asset_selection)
    run = deployment.instance.create_run_for_job(job, tags=request.tags, asset_selection=assets)
    deployment.instance.report_run_failed(run)
    QuickFolder(workspace.path).run()
    (again,) = deployment.tick().run_requests
    assert set(again.asset_selection) == assets


def test_the_schedules_retry_a_failed_chunk_count_what_expired_and_compact(workspace, deployment, use_llm, server):
    use_llm(("patterns", "llm"), retries=0)
    answer, server.script = server.script, lambda call: error(500)
    assert not workspace.run().ok
    server.script = answer
    assert not deployment.scheduled("retry_failures")
    use_llm(("patterns", "llm"), unattended=True)
    (retried,) = deployment.scheduled("retry_failures")
    assert shown(retried, "extracted_events")["llm_calls"] == 1 and not deployment.scheduled("retry_failures")

    for day, expected in ((datetime(2026, 6, 30), 0), (datetime(2026, 7, 1), 1)):
        (swept,) = deployment.scheduled("expiry_sweep", day)
        (seen,) = swept.asset_observations_for_node("sweep_expired")
        assert (seen.partition, seen.metadata["newly_expired"].value) == ("notes", expected)

    QuickFolder(workspace.path.with_name("broken")).write(".kg/log/format.json", '{"format": 99}')
    deployment.tick("new_workspaces")
    (packed,) = deployment.scheduled("log_compaction")
    assert why_failed(packed).startswith("broken: ") and workspace.compact()["before"] == 1
