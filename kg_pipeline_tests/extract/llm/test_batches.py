"""What workers do, without an executor around them."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from kg_pipeline import Progress
from kg_pipeline.engine import unattended
from kg_pipeline.engine.batches import plan_round, work_on
from kg_pipeline.engine.plan import DERIVING, EXTRACTED_EVENTS, SOURCE_DOCUMENTS, STAGES
from kg_pipeline.engine.reports import report_run
from kg_pipeline.engine.unattended import Unattended
from kg_pipeline_tests.extract.llm.scripted import error, reply, supplies

pytestmark = pytest.mark.usefixtures("ten_notes")


def planned(project):
    SOURCE_DOCUMENTS.refresh(project)
    return plan_round(project, characters=40)


def on_workers(workspace, batches):
    with ThreadPoolExecutor(3) as pool:
        return sum(pool.map(lambda batch: work_on(workspace._open(), batch), batches))


def committed(project):
    for stage in (EXTRACTED_EVENTS, *DERIVING):
        stage.refresh(project)
    return report_run(project, [stage.name for stage in STAGES])


def test_workers_give_what_one_process_gives_and_pay_for_equal_chunks_once(workspace, server, use_llm):
    use_llm(methods=["patterns", "llm"])
    workspace.write("copy.md", "Kestrow ships to Port0.")
    workspace.write_names("names.jsonl", card="[Isbet Marlune|person]")
    batches = planned(project := workspace._open())
    length = project.log.length()
    assert len(batches) > 3 and on_workers(workspace, batches) and project.log.length() == length
    report = committed(project)
    assert (report.llm_calls, len(server.calls), report.chunks.extracted, report.chunks.reused) == (11, 11, 11, 1)
    assert workspace.run().materialized == [] and not any(project.paths.batches.iterdir())
    assert workspace.exported() == workspace.exported_afresh()


def test_the_cap_on_calls_holds_across_workers_and_the_next_run_goes_on(workspace, server, use_llm):
    use_llm(max_calls=7)
    on_workers(workspace, planned(project := workspace._open()))
    report = committed(project)
    assert (len(server.calls), report.chunks.failed) == (7, 3) and "max_calls = 7" in report.failures[0].reason
    assert workspace.run().llm_calls == 3


def test_the_cap_on_tokens_holds_across_workers(workspace, server, use_llm):
    use_llm(max_tokens=12_000, max_reply_tokens=1000)
    server.script = lambda call: reply(supplies(call), usage=(1000, call.body["max_tokens"]))
    on_workers(workspace, planned(project := workspace._open()))
    spent = sum(1000 + call.body["max_tokens"] for call in server.calls)
    assert committed(project).llm.output_tokens + 1000 * len(server.calls) == spent and 4000 <= spent <= 12_000


def test_the_step_that_commits_reports_a_failure_and_does_not_ask_again(workspace, server):
    server.script = lambda call: error(400) if "Port3" in call.text else supplies(call)
    on_workers(workspace, planned(project := workspace._open()))
    calls = len(server.calls)
    assert [one.place for one in committed(project).failures] == ["3.md:1"] and len(server.calls) == calls


def test_a_batch_that_is_delivered_twice_is_paid_for_once(workspace, server):
    batches = planned(project := workspace._open())
    assert on_workers(workspace, sorted(batches * 3)) == 10
    assert committed(project).ok and len(server.calls) == 10


def test_a_run_in_between_waits_for_the_workers_and_takes_over(workspace, server):
    first, *others = planned(project := workspace._open())
    release = threading.Event()
    server.script = lambda call: release.wait(60) and supplies(call)
    with ThreadPoolExecutor(2) as pool:
        working = pool.submit(work_on, workspace._open(), first)
        while not server.calls and not working.done():
            time.sleep(0.01)
        running = pool.submit(workspace.run)
        release.set()
    assert running.result().ok and on_workers(workspace, others) == 0
    assert committed(project).ok and len(server.calls) == len(workspace.triples()) == 10


def test_an_unattended_round_keeps_to_the_days_allowance(workspace, server, use_llm):
    use_llm(unattended=True, max_calls=6)
    for _ in range(2):
        on_workers(workspace, planned(project := Unattended(workspace.path, Progress())))
        report = committed(project)
        assert report.ok and (report.waiting, len(server.calls), project.spent_today().calls) == (4, 6, 6)


def test_a_round_that_uses_up_the_next_days_allowance_publishes_what_it_paid_for(workspace, use_llm, monkeypatch):
    use_llm(unattended=True, max_calls=3)
    for waiting in (7, 4):
        on_workers(workspace, planned(project := Unattended(workspace.path, Progress())))
        assert (committed(project).waiting, len(workspace.triples())) == (waiting, 10 - waiting)
        monkeypatch.setattr(unattended, "_DAY", unattended._DAY // 2)


def test_a_committing_step_that_is_delivered_twice_keeps_to_the_cap(workspace, server, use_llm):
    use_llm(max_calls=3)
    on_workers(workspace, planned(project := workspace._open()))
    EXTRACTED_EVENTS.refresh(project)
    assert (committed(project).chunks.failed, len(server.calls)) == (7, 3)
