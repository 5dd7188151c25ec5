import json
from pathlib import Path
from threading import Event

import polars as pl
import pytest

from kg_pipeline import KgError
from kg_pipeline.engine.purge import erase, plan_erasure
from kg_pipeline_tests.extract.llm.scripted import error, reply, supplies
from kg_pipeline_tests.folders import rule

SHARED = "# Ports\n\n" + "Kestrow ships to Essary. The harbour is deep, and open in all seasons. " * 12
SECRET = "# Pilot\n\nLilacfern ships to Quorvane.\n\nIsbet Marlune approved a 25% discount for Lilacfern.\n\n"


def traces(workspace, *words):
    """The files under .kg that hold a word, in their bytes or in their decoded rows."""

    def content(file):
        rows = repr(pl.read_parquet(file).rows()) if file.suffix == ".parquet" else ""
        return (file.read_bytes() + rows.encode()).lower()

    files = (file for file in (workspace.path / ".kg").rglob("*") if file.is_file())
    return {file.name for file in files if any(word.encode() in content(file) for word in words)}


def test_every_version_under_every_name_goes_and_the_others_stay_paid_for(workspace, server, use_llm):
    use_llm(methods=["patterns", "llm"])
    workspace.write("kg.toml", 'stores.graph = "ladybug"\n' + (workspace.path / "kg.toml").read_text())
    workspace.write("rules/a.rules", rule("percent > 0.1", "notify"))
    workspace.write("other.md", SHARED)
    workspace.write("draft.md", SECRET + "Lilacfern waits. " * 50)
    workspace.run()
    (workspace.path / "draft.md").rename(workspace.path / "pilot.md")
    workspace.run()
    workspace.write("pilot.md", SECRET + "Lilacfern is late. " * 50 + "\n\n" + SHARED)
    workspace.run()
    workspace.merge("Lilacfern@pilot.md", "Kestrow")
    assert traces(workspace, "lilacfern") >= {"replies.parquet", "messages.parquet", "judgements.parquet"}
    workspace.delete("pilot.md")
    calls = len(server.calls)

    done = json.loads(workspace.kg("purge", "pilot.md", "--yes", "--json").stdout)
    assert (done["documents"], done["versions"], done["judgements"]) == (["draft.md", "pilot.md"], 3, 1)
    assert [chunk["shared_with"] for chunk in done["kept"]] == [["other.md"]]
    assert not traces(workspace, "lilacfern", "pilot.md", "draft.md")
    assert workspace._log().read("purges").height == 1 and workspace.verify()["ok"]
    assert workspace.run().chunks.extracted == 0 and len(server.calls) == calls
    assert workspace.exported() == workspace.exported_afresh()


def test_what_a_failed_run_had_extracted_of_it_goes_too(workspace, server, use_llm):
    workspace.write("pilot.md", "Kestrow ships to Essary.")
    workspace.run()
    server.script = lambda call: error(400) if "Ports" in call.text else supplies(call)
    workspace.write("pilot.md", SECRET + "Lilacfern waits. " * 80 + "\n\n" + SHARED)
    assert not workspace.run().ok and "extractions.parquet" in traces(workspace, "lilacfern")
    workspace.delete("pilot.md")
    workspace.purge("pilot.md")
    assert not traces(workspace, "lilacfern")


def test_another_document_that_has_taken_its_old_name_stays(workspace):
    workspace.write("a.md", SECRET)
    workspace.run()
    (workspace.path / "a.md").rename(workspace.path / "b.md")
    workspace.run()
    workspace.write("a.md", "Kestrow uses Redfinch.")
    workspace.delete("b.md")
    workspace.run()
    assert workspace.purge("b.md")["versions"] == 2 and not traces(workspace, "lilacfern")
    assert workspace.triples() == {("Kestrow", "USES", "Redfinch")} and workspace.run().chunks.extracted == 0


def test_it_is_refused_while_the_source_is_there_and_without_a_yes(workspace):
    workspace.write("a.md", SECRET)
    workspace.write_lines("notes.jsonl", {"id": "line", "text": "One."}, {"id": "next", "text": "Two."})
    workspace.run()
    for name, said in {"a.md": "Delete it first", "line": "Take it out of that file", "a.mb": "Did you mean"}.items():
        with pytest.raises(KgError, match=said):
            workspace.purge(name)
    workspace.write(".kgignore", "a.md")
    with pytest.raises(KgError, match="still exists"):
        workspace.purge("a.md")
    workspace.delete("a.md")
    result = workspace.kg("purge", "a.md")
    assert result.exit_code == 2 and "would erase a.md: 1 version" in result.stderr and traces(workspace, "lilacfern")
    workspace.write_lines("notes.jsonl", {"id": "next", "text": "Two."})
    assert workspace.purge("line")["documents"] == ["line"] and workspace.run().totals["documents"] == 1


def move(workspace, old, new):
    (workspace.path / old).rename(workspace.path / new)


def test_its_old_name_is_purged_though_a_file_that_no_run_has_read_has_taken_it(workspace):
    workspace.write("a.md", SECRET)
    workspace.run()
    move(workspace, "a.md", "b.md")
    workspace.run()
    workspace.delete("b.md")
    workspace.write("a.md", "Kestrow uses Redfinch.")
    assert workspace.purge("b.md")["versions"] == 2 and not traces(workspace, "lilacfern")
    assert workspace.run().ok and workspace.triples() == {("Kestrow", "USES", "Redfinch")}


@pytest.mark.parametrize("name, is_read", [("Lilacfern", False), ("LILACFERN", True)])
def test_a_judgement_stays_if_another_file_has_the_name(workspace, name, is_read):
    workspace.write("a.md", "Lilacfern uses Redfinch.")
    workspace.write("b.md", "Kestrow uses Redfinch.")
    workspace.run()
    workspace.merge("Lilacfern", "Kestrow")
    workspace.write("c.md", f"{name} uses Essary.")
    if is_read:
        workspace.run()
    workspace.delete("a.md")
    assert workspace.purge("a.md", dry_run=True)["judgements"] == 0


def test_a_message_is_not_sent_again_for_a_document_that_lives_on_under_another_name(workspace):
    workspace.write("rules/a.rules", rule("percent > 0.1", "notify"))
    workspace.write("a.md", SECRET)
    workspace.run()
    move(workspace, "a.md", "b.md")
    sent = workspace._log().read("messages")
    workspace.purge("a.md")
    workspace.run()
    assert sent.height == 1 and workspace._log().read("messages").equals(sent)
    workspace.delete("b.md")
    workspace.purge("b.md")
    assert not traces(workspace, "lilacfern")


def test_a_judgement_about_its_use_of_a_common_name_goes(workspace):
    workspace.write("pilot.md", "Lilacfern uses Redfinch.")
    workspace.write("b.md", "Kestrow uses Redfinch. Lilacfern uses Essary.")
    workspace.run()
    workspace.merge("Lilacfern@pilot.md", "Kestrow")
    workspace.delete("pilot.md")
    assert workspace.purge("pilot.md")["judgements"] == 1 and not traces(workspace, "pilot.md")


def test_an_emit_about_the_document_that_has_taken_its_old_name_stays_as_it_is(workspace):
    workspace.write("a.md", SECRET)
    workspace.run()
    move(workspace, "a.md", "b.md")
    workspace.run()
    workspace.write("a.md", "Kestrow uses Redfinch.")
    workspace.delete("b.md")
    workspace.run()
    (log := workspace._log()).commit(emits=[{"src": "Kestrow", "src_document": name} for name in ("a.md", "b.md")])
    erase(project := workspace._open(), plan_erasure(project, "b.md"))
    assert log.read("emits")["src_document"].to_list() == ["a.md", None]


def test_purging_an_old_name_of_a_document_that_lives_on_spares_its_other_names(workspace):
    workspace.write("a.md", SECRET)
    for old, new in (("a.md", "b.md"), ("b.md", "a.md")):
        workspace.run()
        (workspace.path / old).rename(workspace.path / new)
    workspace.run()
    assert workspace.purge("b.md")["documents"] == ["b.md"] and workspace.run().chunks.extracted == 0


def test_a_users_own_files_anywhere_in_the_state_folder_outlast_a_purge_a_rebuild_and_compaction(workspace):
    workspace.write("a.md", SECRET)
    workspace.write("b.md", "Kestrow uses Redfinch.")
    workspace.run()
    state = workspace.path / ".kg"
    folders = [state, *filter(Path.is_dir, state.rglob("*")), state / "log/batches", state / "embedded"]
    own = [folder / name for folder in [*folders, state / "damaged"] for name in ("mine.txt", "data/mine.json")]
    for file in own:
        workspace.write(file, "Mine.")
    workspace.rebuild()
    workspace.compact()
    workspace.delete("a.md")
    assert workspace.purge("a.md")["untouched"] == [".kg/data", ".kg/mine.txt", ".kg/log/data"]
    assert workspace.run().ok and workspace.verify()["ok"] and not traces(workspace, "lilacfern", "a.md")
    assert [file for file in own if not file.exists()] == []


def test_a_purge_knows_every_file_that_kg_keeps(workspace):
    workspace.write("a.md", SECRET)
    workspace.watch(stop=(stop := Event()), on_pass=lambda _: stop.set())
    workspace.delete("a.md")
    assert workspace.purge("a.md")["untouched"] == [] and not traces(workspace, "a.md")


@pytest.mark.parametrize("since", [{}, {"model": "two"}, {"methods": ["patterns"]}, {"temperature": 0.5}])
def test_replies_about_other_documents_stay_though_their_extraction_never_finished(workspace, server, use_llm, since):
    def replies():
        return set(workspace._log().read("replies")["content"])

    server.script = lambda call: reply(supplies(call)[:-1], finish="length")
    workspace.write("pilot.md", "Lilacfern ships to Quorvane.")
    for name, port in (("edited.md", "Essary"), ("removed.md", "Portmeer"), ("failing.md", "Tarnhold")):
        workspace.write(name, f"Kestrow ships to {port}.")
    assert not workspace.run().ok
    before = replies()
    workspace.write("edited.md", "Kestrow ships to Hallowick.")
    workspace.delete("removed.md")
    workspace.delete("pilot.md")
    use_llm(**since)
    workspace.purge("pilot.md")
    assert len(before) == 4 and replies() == {one for one in before if "Lilacfern" not in one}
    assert not traces(workspace, "lilacfern")


@pytest.mark.parametrize("place", ["board", "board/", "board/all.jsonl"])
def test_a_folder_or_a_file_of_documents_goes_in_one_purge_once_none_is_read(workspace, place):
    workspace.write_lines("board/all.jsonl", *({"id": f"n{n}", "text": f"Lilacfern uses Port{n}."} for n in range(3)))
    workspace.write("board.md", "Kestrow uses Redfinch.")
    workspace.write("boardroom/a.md", "Kestrow uses Essary.")
    workspace.run()
    with pytest.raises(KgError, match='still holds "n0"'):
        workspace.purge(place)
    workspace.delete("board/all.jsonl")
    assert workspace.purge(place)["documents"] == ["n0", "n1", "n2"] and not traces(workspace, "lilacfern")
    assert workspace.run().totals["documents"] == 2


def test_a_file_that_runs_now_skip_neither_stops_its_purge_nor_is_deleted(workspace):
    workspace.write("a.md", "---\ntags: [private]\n---\n" + SECRET)
    workspace.run()
    workspace.configure(extraction='skip_tags = ["private"]')
    assert workspace.purge("a.md")["versions"] == 1 and not traces(workspace, "lilacfern")
    assert (workspace.path / "a.md").exists()
