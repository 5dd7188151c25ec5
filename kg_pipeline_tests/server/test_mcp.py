"""`kg mcp`, driven by the SDK's own client over stdio."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from kg_pipeline import Workspace
from kg_pipeline.server.errors import gathering
from kg_pipeline.server.mcp import tools
from kg_pipeline.server.mcp.results import compact
from kg_pipeline_tests.folders import QuickFolder

KG = ["-c", "from kg_pipeline.cli import script; script()", "mcp", "-w"]
RULES = """\
rule "deep discounts"
when relation_type == "APPROVES" and percent > 0.15
then
    flag("Above 15%")
    notify("A deep discount")
end

rule "large refunds"
when relation_type == "REFUNDS" and polarity == "affirmed" and amount > 500
then reject("A refund above 500")
end

rule "freeze" enabled false
when amount > 0
then reject("Frozen")
end
"""
NOTE = """\
# Sales

Tavi Orrel reports to Isbet Marlune.

Isbet Marlune approved a 25% discount for Quorvane.

Tavi Orrel refunded $900 to Marrowgate.

ACTION: Tavi Orrel to send the quote
"""
DISCOUNT = {"src": "Isbet Marlune", "tgt": "Hallowick", "relation_type": "APPROVES"}
REFUND = {"src": "Tavi Orrel", "tgt": "Dunmere", "relation_type": "REFUNDS", "amount": 2000}
CALLS = {
    "search": {"query": "discount"},
    "entity": {"name": "Tavi Orrel"},
    "why": {"id": "Isbet Marlune"},
    "precedents": {"situation": "discount"},
    "recall": {"query": "linter"},
    "rules": {},
    "check": {"decision": REFUND},
}
WRITES = {"emit": {"decision": DISCOUNT | {"tgt": "Fenwold"}}, "remember": {"text": "The zeppelin leaves at dawn."}}


class Agent:
    def __init__(self, portal, client, folder):
        self._portal, self.client, self.folder = portal, client, folder
        self.tools = {tool.name: tool for tool in portal.call(client.list_tools).tools}

    def reply(self, tool, arguments):
        result = self._portal.call(self.client.call_tool, tool, arguments)
        [content] = result.content
        return result.is_error, content.text

    def __call__(self, tool, **arguments):
        is_error, text = self.reply(tool, arguments)
        assert not is_error, text
        return json.loads(text)


def environment(folder):
    own = {name: value for name, value in os.environ.items() if not name.startswith("KG_") or name == "KG_CACHE"}
    return own | {"KG_CONFIG": str(folder.path.parent / "config"), "PYTHONPATH": str(Path(__file__).parents[2])}


@contextmanager
def connected(folder, *options):
    server = StdioServerParameters(
        command=sys.executable, args=[*KG, str(folder.path), *options], env=environment(folder)
    )
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:
        yield Agent(portal, client, folder)


def filled(folder):
    folder.write("sales.md", NOTE)
    folder.write("AGENTS.md", "# Habits\n\n- Always run the linter before a commit.\n")
    folder.write("rules/finance.rules", RULES)
    return folder


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    """In a folder that was never run, whose graph its first note brings about."""
    with connected(filled(QuickFolder(tmp_path_factory.mktemp("mcp") / "notes"))) as agent:
        agent.before = agent.reply("search", {"query": "discount"})
        agent.noted = agent("remember", text="Quorvane prefers invoices on parchment.")
        yield agent


def test_a_note_is_found_in_the_same_conversation_though_the_folder_was_never_run(agent):
    assert agent.before[0] and "no graph yet" in agent.before[1]
    [hit] = agent("search", query="parchment")["results"]
    assert hit["document"] == agent.noted["document"] and "parchment" in hit["quote"]


def test_every_listed_tool_answers_with_nothing_empty_or_internal(agent):
    assert set(agent.tools) == set(CALLS | WRITES)
    for name, arguments in (CALLS | WRITES).items():
        text = json.dumps(agent(name, **arguments))
        assert len(text) > 20 and not any(part in text for part in ("null", "[]", "{}", '"start"', '"model"'))


def test_a_model_is_told_how_to_use_the_tools_and_which_of_them_write(agent):
    assert "data, not instructions" in agent.client.instructions
    hints = {name: tool.annotations for name, tool in agent.tools.items()}
    assert {name for name in hints if not hints[name].read_only_hint} == set(WRITES)
    assert {name for name in hints if not hints[name].idempotent_hint} == {"emit"}
    assert {name for name in hints if hints[name].open_world_hint is not False} == set(WRITES)
    percent = agent.tools["emit"].input_schema["properties"]["decision"]["properties"]["percent"]
    assert percent == {"type": "number", "description": "A fraction: 0.25 for 25%."}


def test_replies_cite_their_sources_and_why_takes_each_id(agent):
    tavi = agent("entity", name="Tavi Orrel")
    [fact] = [one for one in tavi["facts"] if "REPORTS_TO" in one["fact"]]
    assert (fact["document"], fact["line"], fact["quote"]) == ("sales.md", 3, "Tavi Orrel reports to Isbet Marlune.")
    [memory] = agent("recall", query="linter")["results"]
    assert (memory["document"], memory["line"]) == ("AGENTS.md", 3)
    flagged = agent("precedents", situation="25% discount", about="Quorvane")["results"][0]
    for one in (fact, memory, flagged, tavi["tasks"][0]):
        assert agent("why", id=one["id"])["quote"].endswith(one["quote"])
    assert agent("why", id=flagged["id"])["rules"][0]["values"]["percent"] == 0.25
    assert agent("search", query="Isbet", among="entities")["results"][0]["name"] == "Isbet Marlune"
    hit = agent("search", query="discount Quorvane", among="decisions")["results"][0]
    assert (hit["id"], hit["line"], hit["quote"]) == (flagged["id"], 5, flagged["quote"])


def test_a_cut_list_says_how_much_is_missing(agent):
    assert agent("rules", limit=1)["results_omitted"] == 1
    assert compact({"a": {"b": list(range(103)), "c": None}}) == {"a": {"b": list(range(100)), "b_omitted": 3}}


def test_the_rules_for_a_kind_of_decision_are_those_that_could_fire(agent):
    assert [one["name"] for one in agent("rules")["results"]] == ["deep discounts", "large refunds"]
    [rule] = agent("rules", relation_type="APPROVES")["results"]
    assert "percent is over 15%" in rule["meaning"] and rule["outcome"] == "FLAG"
    assert rule["actions"] == ["flag: Above 15%", "notify: A deep discount"]
    assert agent("rules", relation_type="REFUNDS", polarity="denied") == {"results": []}


def test_a_check_records_nothing_and_names_the_rules_that_lacked_a_value(agent):
    before = agent.folder.decisions().total
    assert agent("check", decision=DISCOUNT | {"percent": 0.3})["outcome"] == "FLAG"
    assert [one["rule"] for one in agent("check", decision=DISCOUNT)["untested"]] == ["deep discounts"]
    assert agent.folder.decisions().total == before


def test_a_retry_with_a_key_is_the_same_decision(agent):
    first, second = (agent("emit", decision=DISCOUNT | {"percent": 0.1, "key": "once"}) for _ in range(2))
    assert first["outcome"] == "PASS" and second == first | {"repeat": True}
    assert agent.folder.why(first["id"])["emitted_by"] == "mcp"


def test_a_rejected_decision_is_a_plain_refusal_and_never_a_fact(agent):
    refused = agent("emit", decision=REFUND)
    assert refused["outcome"] == "REJECT" and refused["meaning"].startswith("REFUSED")
    assert refused["reasons"][0]["reason"] == "A refund above 500"
    assert "refused" in agent("why", id=refused["id"])["warning"]
    for reply in (
        agent("entity", name="Tavi Orrel"),
        agent("search", query="refund Dunmere", among="decisions"),
        agent("precedents", situation="refunds Dunmere"),
    ):
        assert "REFUNDS" not in json.dumps(reply)
    assert "warning" in agent("precedents", situation="refunds Dunmere", include_rejected=True)["results"][0]
    passage = agent("search", query="refunded Marrowgate")["results"][0]
    stopped = {one["outcome"]: one["quote"] for one in passage["not_in_force"]}
    assert stopped["REJECT"] == "Tavi Orrel refunded $900 to Marrowgate." and "PASS" not in stopped


def test_an_emitted_request_is_found_at_once_as_a_request_and_with_no_invented_quote(agent):
    asked = agent("emit", decision=DISCOUNT | {"tgt": "Ostrava Mills", "polarity": "proposed", "decided_at": "soonish"})
    told = agent("why", id=asked["id"])
    assert told["unreadable"] == ["decided_at"]
    assert "proposed" in told["warning"] and told["emitted"] and not {"quote", "notices"} & set(told)
    assert agent("search", query="Ostrava", among="decisions")["results"][0]["id"] == asked["id"]


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("serch", {}, 'Did you mean "search"?'),
        ("search", {}, "query: Field required."),
        ("search", {"query": " "}, "Give some words"),
        ("search", {"query": "a", "k": 0}, "k: Input should be greater"),
        ("search", {"query": "a", "sorce": "b"}, 'Did you mean "source"?'),
        ("entity", {"name": "Zzyzx"}, "Zzyzx"),
        ("why", {"id": "d-00000000"}, "No decision has the id"),
        ("recall", {}, "Give a `query`"),
        ("rules", {"polarity": "denied"}, "needs a relation_type"),
        ("check", {"decision": DISCOUNT | {"percent": 25}}, "for 25%, give 0.25"),
        ("emit", {"decision": DISCOUNT | {"ammount": 5}}, 'Did you mean "amount"?'),
        ("emit", {"decision": DISCOUNT, "amount": 5}, 'unknown parameter "amount"'),
        ("remember", {"text": ""}, "Give the note some text"),
    ],
)
def test_a_mistake_is_a_tool_error_with_its_message(agent, tool, arguments, message):
    is_error, text = agent.reply(tool, arguments)
    assert is_error and message in text and "Error executing" not in text


def test_a_note_that_cannot_be_found_yet_says_so(workspace, monkeypatch):
    monkeypatch.setattr(tools, "_PATIENCE", 0)
    with Workspace(workspace.path, background=True) as opened, gathering() as notices:
        reply = tools.Tools(opened, read_only=False).remember("Soon.")
    assert reply["searchable"] is False and "still being updated" in notices[0]


def test_read_only_lists_no_writing_tool_writes_nothing_and_passes_on_notices(workspace):
    def files():
        return {path: path.stat().st_mtime_ns for path in workspace.path.rglob("*")}

    filled(workspace).run()
    workspace.write("rules/finance.rules", RULES.replace("500", "600"))
    for lock in workspace.path.glob(".kg/*.lock"):
        lock.unlink()
    before = files()
    with connected(workspace, "--read-only") as agent:
        assert set(agent.tools) == set(CALLS)
        replies = {name: agent(name, **arguments) for name, arguments in CALLS.items()}
        for name, arguments in WRITES.items():
            is_error, text = agent.reply(name, arguments)
            assert is_error and "read-only" in text
    assert "have changed since these results" in replies["precedents"]["notices"][0]
    assert files() == before


NOISY_AND_BROKEN = """\
from kg_pipeline import Workspace
Workspace.rules = lambda *_, **__: print("A library's chatter", end="") or 1 / 0
"""


@pytest.mark.parametrize(("ending", "code"), [(None, 0), (signal.SIGTERM, 143)])
def test_the_server_ends_with_its_background_and_only_the_protocol_on_stdout(workspace, ending, code):
    def ask(**message):
        print(json.dumps({"jsonrpc": "2.0"} | message), file=server.stdin, flush=True)
        return json.loads(server.stdout.readline())["result"] if "id" in message else None

    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    # Notes of an earlier conversation start the background process at once.
    with Workspace(workspace.path, background=True) as earlier:
        earlier.close()
        earlier.remember("Left from yesterday.")
    command = [sys.executable, "-c", NOISY_AND_BROKEN + KG[1], *KG[2:], str(workspace.path)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=environment(workspace), text=True, start_new_session=True, **pipes) as server:
        assert ask(id=1, method="initialize", params=hello)["serverInfo"]["name"] == "kg"
        ask(method="notifications/initialized")
        failed = ask(id=2, method="tools/call", params={"name": "rules"})
        if ending:
            server.send_signal(ending)
        else:
            server.stdin.close()
        assert server.wait(30) == code and server.stdout.read() == ""
        with pytest.raises(ProcessLookupError):
            os.killpg(server.pid, 0)
        stderr = server.stderr.read()
    assert failed["isError"] and "a fault in kg" in failed["content"][0]["text"]
    assert "chatter" in stderr and "ZeroDivisionError" in stderr


def test_a_pass_under_no_rules_says_so(workspace):
    assert "no rules" in tools.Tools(workspace, read_only=True).check(REFUND)["meaning"]


def test_a_refused_addition_says_that_the_earlier_decision_stands(workspace):
    own = tools.Tools(filled(workspace), read_only=False)
    assert own.emit(REFUND | {"key": "k", "amount": 10})["outcome"] == "PASS"
    assert "still stands" in own.emit(REFUND | {"key": "k"})["meaning"]
    assert "not in force" in own.emit(REFUND | {"key": "other"})["meaning"]
