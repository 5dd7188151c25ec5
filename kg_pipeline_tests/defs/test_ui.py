import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from threading import Event
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener
from uuid import uuid4

import dagster as dg
import psycopg
import pytest
from click.testing import CliRunner

from kg_pipeline import KgError, Progress
from kg_pipeline.cli import main
from kg_pipeline.defs import ui
from kg_pipeline.defs.instance import alone_on_postgres, prepare
from kg_pipeline.defs.resources import BROKER, POSTGRES, DataFolder
from kg_pipeline.engine.plan import DERIVING, STAGES
from kg_pipeline.store.locks import run_lock
from kg_pipeline.store.paths import Paths
from kg_pipeline_tests.defs.deployment import Deployment, wait_for
from kg_pipeline_tests.extract.llm.scripted import Server, supplies
from kg_pipeline_tests.folders import QuickFolder


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ | {"DAGSTER_HOME": str(tmp_path / "home"), POSTGRES: ""})
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def database(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as server:
        server.execute(f"create database {(name := 'dagster_' + uuid4().hex)}")
        yield f"{postgres_url.rpartition('/')[0]}/{name}"
        server.execute(f"drop database {name} with (force)")


@contextmanager
def kg_ui(data, log):
    # As a script's background job starts: deaf to Ctrl-C.
    code = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); from kg_pipeline.cli import script; script()"
    command = [sys.executable, "-c", code, "ui", data, "--port=0", "--json"]
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, env=os.environ) as process,
    ):
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()
            process.wait(90)
            print(log.read_text())
    assert process.returncode == 0


def is_served(url):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", urlsplit(url).port))


def mutate(url, call):
    query = json.dumps({"query": f"mutation {{ {call} {{ __typename }} }}"}).encode()
    with build_opener(ProxyHandler({})).open(
        Request(f"{url}/graphql", query, {"Content-Type": "application/json"})
    ) as reply:
        assert b"Success" in (said := reply.read()), said


def cancel_with_another_queued(folder, instance, url):
    """While the model is at the third of three notes. Gives the ids of the two runs."""
    released = Event()
    with Server() as model:
        model.script = lambda call: (call.number == 3 and released.wait(180), supplies(call))[1]
        llm = f'base_url = "{model.url}"\nmodel = "one"\nunattended = true\nconcurrency = 1'
        with run_lock(Paths(folder.path), Progress()):
            for name in "abc":
                folder.write(f"{name}.md", f"Kestrow ships to Port{name}.\n" + "It is far. " * 60)
            folder.configure(methods=["llm"], llm=llm)
        wait_for(lambda: len(model.calls) == 3)
        (first,) = instance.get_runs(
            dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED], tags={"dagster/partition": "other"})
        )
        wait_for(lambda: is_served(url))
        mutate(url, f'launchRunReexecution(reexecutionParams: {{parentRunId: "{first.run_id}", strategy: ALL_STEPS}})')
        (second,) = instance.get_runs(dg.RunsFilter(tags={"dagster/parent_run_id": first.run_id}))
        assert second.status == dg.DagsterRunStatus.QUEUED
        mutate(url, f'terminateRun(runId: "{first.run_id}")')
        released.set()
        wait_for(lambda: instance.get_run_by_id(second.run_id).is_finished)
        model.shutdown()
    statuses = [instance.get_run_by_id(run.run_id).status.name for run in (first, second)]
    assert statuses == ["CANCELED", "SUCCESS"] and len(folder.triples()) == len(model.calls) == 3
    return {first.run_id, second.run_id}


def test_the_daemon_on_postgres_follows_each_change_of_a_threshold_and_outlives_a_cancel(tmp_path, home, database):
    edited, other = folders = [QuickFolder(tmp_path / "data" / name) for name in ("edited", "other")]
    for folder in folders:
        folder.write("a.md", "Isbet approved a 25% discount for Quorvane.")
    os.environ |= {POSTGRES: database, "KG_SENSOR_SECONDS": "1", "KG_DATA": str(tmp_path / "data")}
    os.environ |= prepare(home)
    seen = set()

    def next_runs(count):
        def finished():
            return [run for run in instance.get_runs() if run.is_finished and run.run_id not in seen]

        wait_for(lambda: len(finished()) >= count)
        new = finished()
        seen.update(run.run_id for run in new)
        assert all(run.is_success for run in new)
        return {run.tags["dagster/partition"]: built_by(run) for run in new}

    def tick():
        for request in deployment.tick().run_requests:
            # The daemon would drop a second request with the same key, as after an edit back.
            assert request.run_key is None
            deployment.launch(request)

    def built_by(run):
        events = instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_MATERIALIZATION)
        assert all(event.asset_materialization.metadata["built"].value for event in events)
        return {event.asset_materialization.asset_key.to_user_string() for event in events}

    with dg.DagsterInstance.get() as instance:
        # The first runs are made here, as a process for each would double the test's time.
        (deployment := Deployment(instance)).tick("new_workspaces")
        tick()
        assert next_runs(2) == {name: {stage.name for stage in STAGES} for name in ("edited", "other")}
        edited.configure(threshold=0.95)
        tick()
        assert next_runs(1) == (derived := {"edited": {stage.name for stage in DERIVING}})
        with kg_ui(tmp_path / "data", tmp_path / "log") as url:
            # Both workspaces at once, so that one tick of the sensor serves them.
            edited.configure(threshold=0.85)
            seen |= cancel_with_another_queued(other, instance, url)
            assert next_runs(1) == derived and not edited.status().stale
            assert url.startswith("http://127.0.0.1:") and build_opener(ProxyHandler({})).open(url).status == 200
            assert len(instance.get_runs()) == 6
        observed = instance.fetch_observations(dg.AssetKey("consolidation_settings"), 9).records
        again, b, a = (one.asset_observation.data_version for one in observed if one.partition_key == "edited")
        assert a == again != b
    assert not list(home.rglob("*.db"))


def test_starting_again_keeps_the_history_and_fails_the_run_that_died(tmp_path, home, monkeypatch):
    from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteRepositoryOrigin
    from dagster._core.test_utils import create_run_for_test

    monkeypatch.setattr(ui, "_run", lambda *_: 0)
    ui.serve(tmp_path, 0, print)
    with dg.DagsterInstance.get() as instance:
        for location in ("kg_pipeline", "theirs"):
            origin = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(location), "repository").get_job_origin("job")
            create_run_for_test(instance, location, status=dg.DagsterRunStatus.STARTED, remote_job_origin=origin)
        ui.serve(tmp_path, 0, print)
        assert {run.job_name: run.is_failure for run in instance.get_runs()} == {"kg_pipeline": True, "theirs": False}
        assert not instance.telemetry_enabled


def test_a_dagster_yaml_of_the_users_is_left_alone(home, database):
    (home / "dagster.yaml").write_text("# mine\n")
    prepare(home)
    os.environ[POSTGRES] = database
    with pytest.raises(KgError, match="is your own"):
        prepare(home)
    assert (home / "dagster.yaml").read_text() == "# mine\n"


def test_what_keeps_it_from_starting_is_said_plainly(tmp_path, home, workspace, monkeypatch):
    def refusal(data=tmp_path, port=0):
        result = CliRunner().invoke(main, ["ui", str(data), f"--port={port}"], catch_exceptions=False)
        assert result.exit_code == 2
        return result.stderr

    monkeypatch.setattr(ui, "_run", lambda *_: 0)
    assert "is not a folder" in refusal(tmp_path / "none") and "Name the folder above" in refusal(workspace.path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another with --port" in refusal(port=taken.getsockname()[1])
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        os.environ[POSTGRES] = f"postgres://kg:secret@127.0.0.1:{deaf.getsockname()[1]}/kg"
        assert "that the server is running" in (said := refusal()) and "secret" not in said
    os.environ[POSTGRES] = "sqlite:///kg"
    assert "must look like postgresql://" in refusal()
    monkeypatch.setitem(sys.modules, "dagster_webserver", None)
    assert ".[ui]" in refusal()


def test_a_second_one_on_the_same_database_is_refused(tmp_path, home, database):
    os.environ[POSTGRES] = database
    with alone_on_postgres(), pytest.raises(KgError, match="Another `kg ui` is using the database"):
        ui.serve(tmp_path, 0, print)


def test_a_worker_on_another_folder_is_refused(tmp_path, home):
    os.environ[BROKER] = "redis://127.0.0.1"
    DataFolder(tmp_path / "data").announce(home)
    DataFolder(tmp_path / "data").require_announced()
    with pytest.raises(KgError, match="Start it with that folder"):
        DataFolder(tmp_path / "copy").require_announced()
