import json

import pytest

from kg_pipeline_tests.extract.llm.scripted import error, reply

RULE, OTHER = "Erstattungen über 50 € braucht Ilse vorab.", "Preise stehen immer in Cent."
ITEM = {
    "text": "Erstattungen über 50 € muss Ilse freigeben.",
    "quote": RULE,
    "type": "procedural",
    "triggers": ["Order Refund", "always", "x" * 49],
    "examples": ["give the customer her money back"],
}


def memories(*items):
    return json.dumps({"memories": items})


@pytest.fixture(autouse=True)
def shop(workspace, use_llm, server):
    workspace.write("AGENTS.md", f"# Laden\n{RULE}\n\n{OTHER}\n")
    server.script = lambda call: memories(ITEM) if RULE in call.text else memories()


def stored(workspace):
    return [(row["method"], row["text"], row["triggers"]) for row in workspace.rows("memories")]


def test_a_models_rule_takes_its_atoms_place_and_what_it_invents_is_dropped(workspace, server):
    server.script = lambda call: memories(ITEM, ITEM | {"quote": "Alles ist gratis."}, "junk")
    assert workspace.dry_run().llm_calls == 1
    report = workspace.run()
    assert (report.ok, report.llm_calls, report.dropped) == (True, 1, 2)
    assert stored(workspace) == [("llm", ITEM["text"], ["order-refund"]), ("patterns", OTHER, [])]
    assert workspace.recall("money back")[0]["text"] == workspace.recall(action="refund order 7")[0]["text"]


def test_a_section_is_paid_for_once(workspace, server, use_llm):
    workspace.run()
    workspace.write("AGENTS.md", f"# Laden\n{RULE}\n\n{OTHER}\n# Lager\nDas Lager schließt um acht.")
    use_llm(entity_types=["shop"])
    assert workspace.run().llm_calls == 1 and len(server.calls) == 2


@pytest.mark.parametrize("answer", [error(401), "Gern!"])
def test_when_the_model_fails_the_keyless_atoms_of_the_new_version_stand(workspace, server, answer):
    workspace.run()
    workspace.write("AGENTS.md", f"# Laden\n{OTHER}\n")
    server.script = lambda call: answer
    assert "keyless memories stand" in workspace.run().failures[0].reason
    assert stored(workspace) == [("patterns", OTHER, [])]
    server.script = lambda call: memories()
    assert workspace.run().ok


def test_a_cut_reply_splits_the_section(workspace, server):
    whole = server.script
    server.script = lambda call: reply("{", "length") if RULE in call.text and OTHER in call.text else whole(call)
    assert workspace.run().llm_calls == 3 and stored(workspace)[0][0] == "llm"


def test_notes_and_agent_files_share_one_cap(workspace, server, use_llm):
    workspace.write("note.md", "Kestrow ships to Port1.")
    use_llm(max_calls=1)
    assert not workspace.run().ok and len(server.calls) == 1
