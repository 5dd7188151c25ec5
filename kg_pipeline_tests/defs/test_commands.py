"""`kg run` and the instance of $DAGSTER_HOME."""

from concurrent.futures import ThreadPoolExecutor

import dagster as dg
import pytest

from kg_pipeline import Progress
from kg_pipeline.defs.instance import RUN_IN, busy
from kg_pipeline.engine.plan import DERIVING
from kg_pipeline.store.locks import run_lock
from kg_pipeline.store.paths import Paths


@pytest.fixture
def instance(workspace):
    workspace.write("a.md", "Isbet approved a 25% discount for Quorvane.")
    with dg.instance_for_test(set_dagster_home=True) as instance:
        yield instance


def test_a_run_appears_in_the_instance_under_a_name_that_is_no_other_workspaces(workspace, instance, monkeypatch):
    assert workspace.run().ok
    [first] = instance.get_runs()
    assert first.is_success and first.tags["dagster/partition"] == str(workspace.path)

    monkeypatch.setenv("KG_DATA", str(workspace.path.parent))
    workspace.configure(threshold=0.9)
    assert workspace.run().ok and workspace.run().ok
    second, _ = instance.get_runs()
    events = instance.all_logs(second.run_id, dg.DagsterEventType.ASSET_MATERIALIZATION)
    built = {one.asset_key.to_user_string(): one for one in (event.asset_materialization for event in events)}
    assert built.keys() == {stage.name for stage in DERIVING} and built["gated_decisions"].partition == "notes"
    assert built["gated_decisions"].metadata["decisions"].value == 1


def test_a_killed_run_does_not_hold_up_its_workspace(workspace, instance):
    tags = {RUN_IN: workspace.path.as_uri(), "dagster/partition": "notes"}
    instance.add_run(dg.DagsterRun("job", status=dg.DagsterRunStatus.STARTED, tags=tags))
    with run_lock(Paths(workspace.path), Progress()), ThreadPoolExecutor() as sensor:
        assert sensor.submit(busy, instance).result() == {"notes"}
    assert busy(instance) == set() and instance.get_runs()[0].is_failure


@pytest.mark.parametrize("settings", [None, "storage: 3", "storage: ["])
def test_a_home_that_cannot_be_used_is_named_with_the_way_out(workspace, tmp_path, monkeypatch, settings):
    monkeypatch.setenv("DAGSTER_HOME", str(home := tmp_path / "home"))
    if settings:
        home.mkdir()
        (home / "dagster.yaml").write_text(settings)
    result = workspace.kg("run")
    assert result.exit_code == 2 and "DAGSTER_HOME" in result.stderr and "unset it" in result.stderr


def test_a_home_under_a_user_who_does_not_exist_is_no_folder(workspace, monkeypatch):
    monkeypatch.setenv("DAGSTER_HOME", "~nobody-at-all/dagster")
    result = workspace.kg("run")
    assert result.exit_code == 2 and "is no folder" in result.stderr
