import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kg_pipeline import Workspace
from kg_pipeline_tests.folders import CHAT_RULE

NOTE = """---
date: 2026-05-12
via: {via}
---
Isbet Marlune: "Signed off on a 25% discount for Quorvane, who were close to leaving for Hallowick. Valid through Q3."
"""


@pytest.mark.parametrize("methods", [["patterns"], ["patterns", "ner"]])
def test_a_discount_agreed_in_chat_is_flagged_and_the_same_by_email_passes(workspace, methods):
    workspace.configure(methods=methods)
    workspace.write("rules/finance.rules", CHAT_RULE)
    workspace.write("note.md", NOTE.format(via="slack"))
    workspace.run()
    (decision,) = workspace.decisions()
    assert (decision["src_name"], decision["tgt_name"]) == ("Isbet Marlune", "Quorvane")
    assert (decision["percent"], decision["valid_until"], decision["decided_at"]) == (0.25, "2026-09-30", "2026-05-12")
    assert (decision["outcome"], decision["needs_review"], decision["approved_by"]) == ("FLAG", True, "Isbet Marlune")
    assert decision["quote"].startswith("Signed off") and decision["quote"].endswith("through Q3.")
    (audit,) = decision["audit"]
    assert (audit["matched_concept"], audit["threshold"]) == ("APPROVAL", 0.4)
    assert audit["score"] > 0.4
    assert "potion" in audit["model_id"] or "MiniLM" in audit["model_id"]
    assert workspace.show("Quorvane")["type"] == "organization"

    workspace.write("note.md", NOTE.format(via="email"))
    assert workspace.run().chunks.extracted == 0
    (again,) = workspace.decisions()
    assert (again["id"], again["outcome"]) == (decision["id"], "PASS")


def test_the_example_shows_merges_a_flag_and_a_rejection_and_then_needs_no_network(tmp_path):
    example = Path(__file__).parents[1] / "data/example"
    workspace = Workspace(shutil.copytree(example, tmp_path / "example", ignore=shutil.ignore_patterns(".kg")))
    report = workspace.run()
    assert report.ok and not report.skipped
    discount, purchase, reversal = workspace.decisions(outcome="FLAG")
    assert (discount["tgt_name"], purchase["amount"], reversal["topic_name"]) == ("Quorvane", 24_000, "old ledger")
    assert reversal["reverses"] and [one["amount"] for one in workspace.review_queue("possible")] == [13_500]
    (rejected,) = workspace.decisions(outcome="REJECT")
    assert workspace.show("Isbet")["aliases"] == ["IM", "Isbet"]
    assert workspace.show("Quorvane")["aliases"] == ["Quorvane Inc."]
    assert [task["fields"]["due"] for task in workspace.tasks(owner="Tavi")] == ["2026-05-15", "2026-05-29"]
    assert workspace.search("money back for broken goods", k=1)[0]["document"].startswith("chat/support")

    graph = workspace.to_networkx()
    assert graph.is_directed() and graph.is_multigraph()
    facts = [kind for *_, kind in graph.edges(data="kind") if kind in ("relation", "decision")]
    assert len(facts) == report.totals["relations"] + report.totals["decisions"] - 1
    assert rejected["id"] not in {key for _, _, key in graph.edges(keys=True)}
    assert rejected["id"] not in {hit["id"] for hit in workspace.search("cracked valves", among="decisions")}

    workspace.path.joinpath("new.md").write_text("Tavi Orrel approved $40 for Essary.")
    assert_offline(workspace.path, ["run"], ["search", "Essary"], ["recall", "commit"], ["rules", "sim", "waved on"])


def assert_offline(folder, *commands):
    """In a new process, so that each model is loaded again."""
    code = f"""
import os, sys
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print(event, arguments, file=sys.stderr, flush=True)
        os._exit(9)
sys.addaudithook(watch)
from kg_pipeline.cli import main
for command in {commands}:
    assert not main(command, standalone_mode=False)"""
    result = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, check=False)
    assert result.returncode == 0 and "Essary" in result.stdout, result.stderr
