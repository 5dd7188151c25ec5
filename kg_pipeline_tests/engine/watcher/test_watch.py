import json
import math
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import pytest

from kg_pipeline.engine import unattended, watcher
from kg_pipeline.engine.watcher import Schedule
from kg_pipeline_tests.engine.watcher.calls import PATIENCE, TRANSCRIPTS, one_pass, say, watching

CHECKOUT = Path(__file__).parents[3]


@contextmanager
def kg_watch(*arguments):
    program = "from kg_pipeline.cli import script; script()"
    command = [sys.executable, "-c", program, "watch", "--json", *arguments]
    with subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def await_line(process, words):
    assert any(words in line for line in iter(process.stderr.readline, ""))


@pytest.mark.skipif(os.name != "posix", reason="sends SIGTERM")
@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_a_watcher_that_is_killed_and_restarted_ends_with_the_records_of_one_pass(workspace, name):
    say(workspace, name, range(6))
    arguments = str(workspace.path / name), "--debounce", "0"
    with kg_watch(*arguments) as first:
        await_line(first, "Watching")
        say(workspace, name, range(6, 9))
        # The first segment is written under the run lock, early in a pass.
        while first.poll() is None and not (workspace.path / ".kg/log/000000000001").exists():
            with pytest.raises(subprocess.TimeoutExpired):
                first.wait(0.01)
    say(workspace, name, range(9, 12))
    with kg_watch(*arguments) as second:
        await_line(second, "processed")
        say(workspace, name, range(12, 15))
        await_line(second, "processed")
        second.terminate()
        assert json.loads(second.communicate(timeout=PATIENCE)[0])["passes"] >= 2 and second.returncode == 0
    assert len(workspace.rows("records")) == 15 and workspace.exported() == workspace.exported_afresh()


def test_two_watchers_do_the_work_once_and_an_idle_pass_leaves_the_log_alone(workspace, use_llm, server):
    use_llm(unattended=True)
    workspace.write("a.md", "Kestrow ships to Lund.")
    with watching(workspace, silence=0) as one, watching(workspace, silence=0) as other:
        assert {one().outcome, other().outcome} == {"processed", "nothing new"} and len(server.calls) == 1
    before = workspace.stored()
    one_pass(workspace)
    assert [file.name for file, at in workspace.stored().items() if before.get(file) != at] == ["last_pass.json"]


def test_a_broken_file_of_settings_or_rules_does_not_end_the_watcher(workspace):
    workspace.write("kg.toml", "[oops")
    workspace.write("a.md", "Tavi will send the map.")
    with watching(workspace) as next_pass:
        assert "kg.toml" in next_pass().reason
        workspace.write("rules/a.rules", "rule oops")
        workspace.configure()
        next_pass(lambda made: "a.rules" in made.reason)
        workspace.delete("rules/a.rules")
        next_pass(lambda made: made.outcome == "processed")


def test_failures_back_off_until_something_changes_or_the_time_is_up(workspace, monkeypatch):
    monkeypatch.setattr(unattended, "FIRST_WAIT", 200)
    workspace.write("rules/a.rules", "rule oops")
    assert [one_pass(workspace).outcome for _ in range(2)] == ["failed", "backed off"]
    workspace.write("a.md", "New.")
    assert one_pass(workspace).outcome == "failed"
    for module in (unattended, watcher):
        monkeypatch.setattr(module, "seconds_to_retry", lambda _: 0)
    with watching(workspace) as next_pass:
        made = [next_pass() for _ in range(3)]
    waits = [datetime.fromisoformat(one.retry_at) - datetime.fromisoformat(one.at) for one in made]
    assert [wait.seconds // 100 for wait in waits] == [4, 8, 9]


def test_an_empty_transcript_is_said_to_be_so(workspace):
    workspace.write("a.md", "A note.")
    workspace.write("call.txt", "")
    assert one_pass(workspace, "call.txt").outcome == "empty transcript"
    assert json.loads(workspace.kg("status", "--json").stdout)["last_pass"]["outcome"] == "empty transcript"


def test_a_file_that_no_run_reads_starts_no_pass(workspace):
    workspace.write("a.md", "One.")
    with watching(workspace) as next_pass:
        next_pass()
        workspace.write(".a.md.swp", "One and")
        time.sleep(0.2)
        workspace.write("new", "Two.")
        (workspace.path / "new").replace(workspace.path / "a.md")
        assert next_pass().outcome == "processed"


def test_changes_are_debounced_but_never_starve_a_pass():
    schedule = Schedule(2)
    schedule.passed(math.inf)
    schedule.changed(0)
    assert not schedule.is_due(1) and schedule.is_due(2)
    assert next(now for now in range(100) if schedule.changed(now) or schedule.is_due(now)) == 10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["missing.txt"], "does not exist"), (["a.bin"], "not among the sources"), (["--silence", "nan"], "0 or more")],
)
def test_a_mistake_in_the_command_is_named(workspace, monkeypatch, arguments, message):
    workspace.write("a.bin", "x")
    monkeypatch.chdir(workspace.path)
    result = workspace.kg("watch", *arguments)
    assert result.exit_code == 2 and message in result.stderr
