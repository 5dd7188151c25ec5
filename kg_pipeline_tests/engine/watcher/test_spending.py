import pytest

from kg_pipeline.engine import unattended
from kg_pipeline_tests.engine.watcher.calls import TRANSCRIPTS, one_pass, say, watching
from kg_pipeline_tests.extract.llm.scripted import error

BOTH = ("patterns", "llm")


def asked(server):
    return sorted(call.text for call in server.calls)


def tasks(workspace):
    return " ".join(row["title"] for row in workspace.rows("records"))


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_the_llm_reads_closed_chunks_then_the_quiet_tail_and_is_asked_what_one_run_asks(
    workspace, use_llm, server, name
):
    use_llm(BOTH, unattended=True)
    for start in (0, 8, 16):
        say(workspace, name, range(start, start + 8))
        made = one_pass(workspace)
        assert made.outcome == "processed" and made.waiting and f"quote {start + 7}" in tasks(workspace)
    assert ("Kestrow", "SHIPS_TO", "Port0") in workspace.triples() and "Port23" not in "".join(asked(server))
    assert one_pass(workspace).outcome == "nothing new"
    assert one_pass(workspace, silence=0).waiting == 0
    watched = asked(server)
    server.calls.clear()
    assert workspace.exported() == workspace.exported_afresh() and asked(server) == watched


def test_the_tail_is_read_when_the_call_goes_quiet_with_no_further_change(workspace, use_llm, server):
    use_llm(unattended=True)
    with watching(workspace, silence=0.5) as next_pass:
        next_pass()
        workspace.write("call.txt", "Isbet: Kestrow ships to Port1.\n")
        assert next_pass(lambda made: made.llm_calls).waiting == 0


def test_by_default_nothing_is_spent_and_a_run_finishes_what_waits(workspace, use_llm, server):
    use_llm(BOTH)
    say(workspace, "call.txt", range(10))
    workspace.run()
    server.calls.clear()
    say(workspace, "call.txt", [10])
    waiting = one_pass(workspace, silence=0).waiting
    workspace.write("note.md", "# One\n\nKestrow ships to Lund.\n\n# Two\n\nTavi will send the map.\n")
    assert one_pass(workspace, silence=0).waiting == waiting + 1 and not server.calls
    assert "quote 10" in tasks(workspace) and ("Kestrow", "SHIPS_TO", "Port0") in workspace.triples()
    status, shown = workspace.status(), workspace.kg("status").stdout
    assert (status.unattended, status.waiting, status.failures) == (False, waiting + 1, [])
    assert "spending is off" in shown and "processed" in shown and not status.totals["stale_documents"]
    assert workspace.run().llm_calls == waiting + 1 and not workspace.status().waiting
    assert workspace.exported() == workspace.exported_afresh()


@pytest.mark.parametrize("agentic", [[], ["*.md"]])
def test_a_question_about_a_whole_document_waits_while_it_grows(workspace, use_llm, server, agentic):
    use_llm(unattended=True, agentic=agentic)
    workspace.write(
        "a.md", "".join(f"# Part {n}\n\n" + "Words here. " * (60 if agentic else 2) + "\n" for n in range(5))
    )
    assert one_pass(workspace).waiting and not server.calls


def test_another_models_results_stay_while_the_new_ones_wait(workspace, use_llm):
    workspace.write("a.md", "Kestrow ships to Lund.")
    workspace.run()
    use_llm(model="two")
    assert one_pass(workspace).waiting == 1 and workspace.triples()


def test_the_cap_holds_for_a_days_passes_together(workspace, use_llm, server, monkeypatch):
    use_llm(unattended=True, max_calls=3)
    for start in (0, 2, 4):
        for n in (start, start + 1):
            workspace.write(f"{n}.md", f"Kestrow ships to Port{n}.")
        made = one_pass(workspace, silence=0)
    assert (made.outcome, made.waiting, len(server.calls)) == ("processed", 3, 3)
    monkeypatch.setattr(unattended, "_DAY", unattended._DAY // 2)
    assert one_pass(workspace, silence=0).llm_calls == 3


def test_failed_calls_count_towards_the_cap(workspace, use_llm, server):
    use_llm(unattended=True, max_calls=2)
    server.script = lambda _: error(500)
    for n in range(2):
        workspace.write(f"{n}.md", f"Kestrow ships to Port{n}.")
        one_pass(workspace, silence=0)
    assert len(server.calls) == 2


def test_an_embeddings_server_is_not_called_unattended(workspace, server):
    workspace.write("kg.toml", f'[extraction]\nmethods = []\n[embeddings]\nsearch = "e"\nbase_url = "{server.url}"\n')
    workspace.write("a.md", "Kestrow ships to Lund.")
    made = one_pass(workspace)
    assert made.outcome == "processed" and made.index_waits and not server.calls
    assert workspace.status().stale == ["vector_projection"]
