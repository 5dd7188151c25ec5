"""Dagster on Postgres, with two Celery workers on Redis."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from collections import Counter
from contextlib import ExitStack
from uuid import uuid4

import dagster as dg
import psycopg
import pytest

from kg_pipeline.defs.instance import prepare
from kg_pipeline.defs.resources import POSTGRES
from kg_pipeline_tests.defs.deployment import wait_for
from kg_pipeline_tests.extract.llm.scripted import Server, supplies
from kg_pipeline_tests.folders import QuickFolder

NOTES, CONCURRENCY = 9, 2
"""Three batches of three: one for each worker, and one that waits."""
KG = [sys.executable, "-c", "from kg_pipeline.cli import main; main()"]
# Dagster looks for finished steps once a second, and a dozen of them follow one another.
HURRIED = "import dagster_celery.core_execution_loop as x, dagster._cli as cli; x.TICK_SECONDS = 0.1; cli.main()"


@pytest.fixture
def start(tmp_path):
    def started(*command):
        output = stack.enter_context((tmp_path / f"{uuid4().hex}.log").open("w"))
        process = stack.enter_context(subprocess.Popen(command, stdout=output, stderr=output))
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        yield started


@pytest.fixture
def instance(tmp_path, monkeypatch, postgres_url, start):
    if not shutil.which("redis-server"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install Redis: .ci/install-debian redis-server")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    start("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", tmp_path)
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {(database := f'workers_{uuid4().hex}')}")
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv(POSTGRES, f"{postgres_url.rpartition('/')[0]}/{database}")
    sizes = {"KG_BATCH_CHARACTERS": "140", "KG_STEP_SECONDS": "1"}
    places = {"KG_DATA": str(tmp_path / "data"), "KG_BROKER_URL": f"redis://127.0.0.1:{port}/0"}
    for name, value in (prepare(home) | sizes | places).items():
        monkeypatch.setenv(name, value)
    with dg.DagsterInstance.get() as opened:
        yield opened


def test_two_workers_share_the_batches_and_a_killed_one_loses_only_its_calls_in_flight(tmp_path, instance, start):
    notes = QuickFolder(tmp_path / "data/notes")
    for n in range(NOTES):
        notes.write(f"{n}.md", f"Kestrow ships to Port{n}.")
    instance.add_dynamic_partitions("workspace", ["notes"])
    with Server() as server:
        llm = f'base_url = "{server.url}"\nmodel = "one"\nconcurrency = {CONCURRENCY}'
        notes.configure(methods=["patterns", "llm"], search="distilled:Xenova/all-MiniLM-L6-v2", llm=llm)
        # Each batch gets its first answer, and then none until both workers are in the middle of one.
        answered, release = set(), threading.Event()

        def script(call):
            if (batch := batch_of(notes, call.text)) in answered:
                release.wait(240)
            answered.add(batch)
            return supplies(call)

        server.script = script
        doomed, other = (start(*KG, "worker", "--name", name) for name in ("doomed", "other"))
        job = ["job", "execute", "-m", "kg_pipeline.defs.definitions", "-j", "kg_build"]
        run = start(sys.executable, "-c", HURRIED, *job, "--tags", json.dumps({"dagster/partition": "notes"}))
        wait_for(
            lambda: len(answered) == 2 and len(server.calls) == 2 + 2 * CONCURRENCY,
            run,
            doomed,
            other,
            seconds=240,
            pause=0.05,
        )
        doomed.kill()
        release.set()
        # A worker that starts looks at once for steps that are overdue, where a busy one takes minutes.
        start(*KG, "worker", "--name", "late")
        assert run.wait(240) == 0

        asked = Counter(call.text for call in server.calls)
        assert len(asked) == NOTES and asked.total() == NOTES + CONCURRENCY
        assert notes.run().materialized == [] and len(notes.triples()) >= NOTES
        server.script = supplies
        assert notes.exported() == notes.exported_afresh()
        server.shutdown()

    [record] = instance.get_runs()
    taken = [
        (event.step_key, data["Celery worker"].value.removeprefix("celery@"))
        for event in instance.all_logs(record.run_id, dg.DagsterEventType.ENGINE_EVENT)
        if "Celery worker" in (data := event.dagster_event.engine_event_data.metadata)
    ]
    assert {worker for step, worker in taken if "extracted_events_batch" in step} >= {"doomed", "other"}
    vectors = instance.get_latest_materialization_event(dg.AssetKey("vector_projection")).asset_materialization
    assert vectors.metadata["batches"].value > 1 and vectors.metadata["embedded"].value > NOTES


def batch_of(notes, text):
    log = notes._log()
    [version] = log.read("documents").filter(text=text)["version"]
    return next(plan for plan in log.paths.batches.glob("*/*/plan.json") if version in plan.read_text())
