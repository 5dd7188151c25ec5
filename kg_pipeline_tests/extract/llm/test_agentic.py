import json

import pytest

from kg_pipeline_tests.extract.llm.scripted import facts, reply

FILLER = "The terms are as they were. " * 35
CONTRACT = f"# Parties\n\nThe supplier is Quorvane. {FILLER}\n\n# Delivery\n\nThe supplier ships to Essary. {FILLER}"


def read(number):
    function = {"name": "read_part", "arguments": json.dumps({"number": number})}
    return reply(None, "tool_calls", [{"id": "c1", "type": "function", "function": function}])


@pytest.fixture
def contracts(workspace, use_llm):
    use_llm(agentic=["contracts/"], agentic_turns=2)
    workspace.write("contracts/a.md", CONTRACT)


def test_the_model_may_read_another_chunk_but_quotes_only_its_own(workspace, server, contracts):
    def script(call):
        if "tools" not in call.body or "Delivery" not in call.text:
            return facts()
        if "The supplier is Quorvane" not in call.body["messages"][-1]["content"]:
            return read(1)
        ends = {"src": "Quorvane", "type": "SHIPS_TO", "tgt": "Essary"}
        return facts(
            relations=[
                ends | {"quote": quote} for quote in ("The supplier ships to Essary.", "The supplier is Quorvane.")
            ]
        )

    server.script = script
    workspace.write("plain.md", CONTRACT)
    report = workspace.run()
    assert (report.llm_calls, report.dropped, sum("tools" in call.body for call in server.calls)) == (5, 1, 3)
    assert workspace.triples() == {("Quorvane", "SHIPS_TO", "Essary")}

    for name in ("plain.md", "contracts/a.md"):
        workspace.write(name, CONTRACT.replace("is Quorvane.", "is Quorvane now."))
    assert workspace.run().chunks.extracted == 1 + 2


def test_the_loop_is_bounded_and_its_turns_are_kept_at_a_cap(workspace, server, contracts, use_llm):
    server.script = lambda call: read(99) if "tools" in call.body else facts()
    use_llm(agentic=["contracts/"], agentic_turns=2, max_calls=3)
    assert not workspace.run().ok
    assert workspace.run().ok and len(server.calls) == 2 * (2 + 1)
    assert "1 to 2" in server.calls[-1].body["messages"][-1]["content"]
