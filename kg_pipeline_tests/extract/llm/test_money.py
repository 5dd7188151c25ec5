import json
import shutil
import subprocess
import sys
import threading
import time

import pytest

from kg_pipeline_tests.extract.llm.scripted import error, facts, reply, supplies
from kg_pipeline_tests.folders import rule

pytestmark = pytest.mark.usefixtures("ten_notes")


def test_a_dry_run_foretells_the_calls_and_changes_nothing_and_the_report_has_the_bill(workspace, server, use_llm):
    use_llm(input_price=2, output_price=10.0)
    workspace.write("copy.md", "Kestrow ships to Port0.")
    estimate = json.loads(workspace.kg("run", "--dry-run", "--json").stdout)
    assert estimate["llm_calls"] == 10 and 0.01 < estimate["llm"]["cost"] < 0.05
    assert not server.calls and not (workspace.path / ".kg").exists()
    assert "10 calls, 10,000 tokens in and 1,000 out, costing 0.0300" in workspace.kg("run").stdout
    assert workspace.dry_run().llm_calls == 0


def test_at_the_cap_on_calls_retries_count_and_the_work_is_kept_and_published(workspace, server, use_llm):
    use_llm(max_calls=7)
    server.script = lambda call: error(503) if call.number == 1 else supplies(call)
    result = workspace.kg("run")
    assert result.exit_code == 1 and "llm.max_calls = 7. Run again to go on" in result.stdout
    assert (len(server.calls), len(workspace.triples())) == (7, 6)
    report = workspace.run()
    assert report.ok and report.llm_calls == 4 and len(workspace.triples()) == 10


@pytest.mark.parametrize("input_tokens", [1000, 3000])
def test_the_cap_on_tokens_holds_even_if_every_reply_is_as_long_as_it_may_be(workspace, server, use_llm, input_tokens):
    use_llm(max_tokens=12_000, max_reply_tokens=1000, concurrency=8)
    server.script = lambda call: reply(supplies(call), usage=(input_tokens, call.body["max_tokens"]))
    report = workspace.run()
    assert 7000 < report.llm.input_tokens + report.llm.output_tokens <= 12_000
    assert "llm.max_tokens" in report.failures[0].reason and report.chunks.failed == 10 - report.llm_calls


def test_only_what_the_model_sees_makes_it_ask_again_and_going_back_is_free(workspace, server, use_llm):
    workspace.run()
    for change in ({"model": "two"}, {"instructions": "Be brief."}, {"entity_types": ["ship"]}, {"temperature": 0.5}):
        use_llm(**change)
        assert workspace.run().llm_calls == 10
    use_llm(concurrency=2, timeout=9, max_calls=50, max_reply_tokens=999, base_url=server.url + "/")
    assert workspace.run().llm_calls == 0
    assert {row["model"] for row in workspace.rows("relations")} == {"one"}


def test_a_new_model_says_its_cost_and_the_old_results_stay_until_the_new_are_in(workspace, server, use_llm):
    workspace.run()
    use_llm(model="two", max_calls=4)
    result = workspace.kg("run")
    assert "Asking two: about 10 calls" in result.stderr and "10 unchanged documents" in result.stderr
    assert sorted(row["model"] for row in workspace.rows("relations")) == ["one"] * 6 + ["two"] * 4


def test_a_move_a_date_a_rule_another_method_and_a_rebuild_cost_nothing(workspace, server, use_llm):
    workspace.run()
    workspace.delete("0.md")
    workspace.write("old/zero.md", "---\ndate: 2026-05-12\n---\nKestrow ships to Port0.")
    workspace.write("rules/a.rules", rule("amount > 5"))
    use_llm(methods=["patterns", "llm"])
    workspace.run()
    before = workspace.exported()
    assert before == workspace.exported_afresh() and len(server.calls) == 20
    shutil.rmtree(workspace.path / ".kg/derived")
    assert workspace.rebuild().ok and workspace.exported() == before and len(server.calls) == 20


def test_after_a_kill_only_the_calls_in_flight_are_paid_for_again(workspace, server, use_llm):
    use_llm(concurrency=2)
    release = threading.Event()
    server.script = lambda call: supplies(call) if call.number <= 5 or release.wait(60) else facts()
    command = [sys.executable, "-c", "from kg_pipeline.cli import main; main()", "run", workspace.path]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None and len(server.calls) < 7:
            time.sleep(0.01)
        run.kill()
    release.set()
    with (workspace.path / ".kg/log/replies.journal").open("a") as journal:
        journal.write('\n{"chunk": "cut sho')
    assert workspace.dry_run().llm_calls == workspace.run().llm_calls == 5
    assert len(workspace.triples()) == 10 and not (workspace.path / ".kg/log/replies.journal").exists()
