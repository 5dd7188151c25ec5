"""Damage to each file of a log in turn. The suite tries a sample, and KG_TEST_STRIDE=1 every case."""

import json
import os
import shutil
from itertools import product

import polars as pl
import pytest

from kg_pipeline import KgError
from kg_pipeline.engine.batches import plan_round, work_on
from kg_pipeline.engine.stages.source_documents import SOURCE_DOCUMENTS
from kg_pipeline.schema.events import EVENTS
from kg_pipeline_tests.extract.llm.scripted import Server
from kg_pipeline_tests.extract.llm.test_purge import traces
from kg_pipeline_tests.folders import rule
from kg_pipeline_tests.releases.sample import HERE, _answer
from kg_pipeline_tests.store.disks import crashes
from kg_pipeline_tests.store.test_crashes import Notes

STRIDE = int(os.environ.get("KG_TEST_STRIDE") or 0)
DEAL = {"src": "Isbet", "tgt": "Quorvane", "relation_type": "APPROVES", "percent": 0.4, "decided_at": "2026-05-12"}
SETTINGS = """\
extraction.methods = ["patterns", "llm"]
embeddings.search = "none"
llm.model = "scripted"
llm.base_url = "{}"
"""


def flip(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


DAMAGES = {
    "flipped": flip,
    "cut": lambda file: file.write_bytes(file.read_bytes()[:-9]),
    "emptied": lambda file: file.write_bytes(b""),
    "deleted": lambda file: shutil.rmtree(file) if file.is_dir() else file.unlink(),
}


@pytest.fixture(scope="module")
def server():
    with Server() as running:
        running.script = _answer
        yield running
        running.shutdown()


@pytest.fixture(scope="module")
def lived(tmp_path_factory, server):
    """A pack and single commits. Beside it is a backup from before the packing and before the last reviews."""
    (root := tmp_path_factory.mktemp("repair") / "notes").mkdir()
    notes = Notes(root)
    notes.write("kg.toml", SETTINGS.format(server.url))
    notes.write("rules/a.rules", rule("percent > 0.3").replace("end", '    notify("Look")\nend'))
    notes.write("a.md", "Isbet Marlune approved a 35% discount for Hallowick.\n\nKestrow ships to Essary.")
    notes.write("pilot.md", "Tavi Orrel approved a 50% discount for Lilacfern.\n\nLilacfern ships to Portmeer.")
    notes.emit(DEAL | {"key": "first"})
    notes.run()
    notes.review({one["id"]: True for one in notes.review_queue("decision")[:2]}, note="Early")
    notes.merge("Lilacfern", "Portmeer")
    notes.acknowledge([one["key"] for one in notes.outbox()])
    with pytest.MonkeyPatch.context() as patched:
        patched.setenv("KG_CONFIG", str(root.with_name("config")))
        notes.backup(root.with_name("backup"))
    notes.compact()
    notes.write("b.md", "Oda Brenlow approved a 45% discount for Tarnhold.\n\nRedfinch ships to Tarnhold.")
    notes.run()
    notes.emit(DEAL | {"key": "second"})
    *rest, final = notes.review_queue("decision")
    notes.undo(notes.review({final["id"]: True})[0]["id"])
    notes.review({one["id"]: False for one in rest}, note="Late")
    notes.run()
    notes.acknowledge([one["key"] for one in notes.outbox()])
    return root


@pytest.fixture(scope="module")
def released(tmp_path_factory, server):
    root = tmp_path_factory.mktemp("released") / "notes"
    shutil.copytree(HERE / "format-1/files", root)
    for copy in (root / ".kg/log", root.with_name("backup")):
        shutil.copytree(HERE / "format-1/log", copy)
    Notes(root).write("kg.toml", SETTINGS.format(server.url))
    assert Notes(root).rebuild().ok
    return root


@pytest.fixture
def notes(lived, tmp_path):
    return Notes(shutil.copytree(lived, tmp_path / "notes"))


def events(log, kind, without=None):
    """Read without kg, from every file but one."""
    files = (file for file in sorted(log.glob(f"0*/{kind}.parquet")) if without not in (file, file.parent))
    return {(row["id"], row["at"], row.get("request")) for file in files for row in pl.read_parquet(file).to_dicts()}


def last(notes, kind):
    return sorted(notes.path.glob(f".kg/log/0*/{kind}.parquet"))[-1]


def without_spares(notes):
    """As the graph of a release that kept none."""
    receipt = notes.path / ".kg/derived/consolidated_entities.json"
    fields = json.loads(receipt.read_text())
    del fields["details"]["spares"]
    receipt.write_text(json.dumps(fields))


def afresh(notes, home):
    """The export of a first run, given the same judgements and emits."""
    fresh = Notes(shutil.copytree(notes.path, home, ignore=shutil.ignore_patterns(".kg")))
    fresh._log().commit(**{kind: notes._log().read(kind).to_dicts() for kind in ("judgements", "emits")})
    assert fresh.run().ok
    return fresh.exported()


@pytest.mark.parametrize("sample", ["lived", "released"])
def test_after_any_damage_a_repair_leaves_a_working_workspace_with_all_that_was_elsewhere(
    sample, request, server, tmp_path
):
    root = request.getfixturevalue(sample)
    log, backup = root / ".kg/log", root.with_name("backup")
    cases = [(file, how) for file in sorted(log.rglob("*")) for how in DAMAGES if file.is_file() or how == "deleted"]
    cases = list(product(cases, (None, backup)))[:: STRIDE or (47 if os.environ.get("CI") else 211)]
    whole = Notes(shutil.copytree(root, tmp_path / "whole"))
    calls = len(server.calls)
    whole.run()
    due, waiting = len(server.calls) - calls, {(one["rule"], one["decision"]["id"]) for one in whole.outbox()}
    exports = {}
    for number, ((file, how), given) in enumerate(cases):
        case, calls = f"{file.relative_to(log)} {how}, {given}", len(server.calls)
        notes = Notes(shutil.copytree(root, tmp_path / "notes"))
        if is_bare := number % 3 == 0:
            without_spares(notes)
        DAMAGES[how](notes.path / file.relative_to(root))
        is_unchecked = file.name == "packing" or (how == "flipped" and file.suffix == ".json")
        assert is_unchecked or "kg repair" in notes.status().failures[0].reason, case

        done = notes.repair(given)
        assert not done["failures"] and len(server.calls) == calls and not notes.status().is_damaged, case
        for kind in ("judgements", "emits"):
            kept = events(log, kind, file if is_bare and file.name != "commit.json" else None)
            found = events(notes.path / ".kg/log", kind)
            assert found == kept | (events(backup, kind) if given else set()), case
            assert found == events(log, kind) or done["lost"], case
        assert notes.run().ok and notes.verify() == {"ok": True, "problems": [], "not_replayed": None}, case
        has_replies = file.name == "replies.parquet" or (file / "replies.parquet").exists()
        assert len(server.calls) - calls <= due or has_replies, case
        assert {(one["rule"], one["decision"]["id"]) for one in notes.outbox()} <= waiting, case
        human = frozenset(events(notes.path / ".kg/log", "judgements") | events(notes.path / ".kg/log", "emits"))
        exports[human] = exports.get(human) or afresh(notes, tmp_path / str(len(exports)))
        assert notes.exported() == exports[human], case
        shutil.rmtree(notes.path)


def test_lost_extractions_are_made_again_from_the_replies_and_the_damaged_bytes_are_kept(notes, server):
    exported, calls = notes.exported(), len(server.calls)
    (file := last(notes, "extractions")).write_bytes(b"Spoilt")
    assert file.relative_to(notes.path).as_posix() in notes.kg("status").stdout
    result = notes.kg("repair")
    assert result.exit_code == 0 and "Nothing is lost." in result.stdout
    assert notes.exported() == exported and len(server.calls) == calls
    assert [one.read_bytes() for one in notes.path.glob(".kg/damaged/*/*/*")] == [b"Spoilt"]
    before = notes.stored()
    assert "nothing to repair" in notes.kg("repair").stdout and notes.stored() == before
    notes.delete("b.md")
    notes.purge("b.md")
    assert not (notes.path / ".kg/damaged").exists()


def test_the_graph_gives_back_the_judgements_and_emits_of_a_damaged_pack(notes):
    notes.compact()
    judgements, exported = notes.judgements(), notes.exported()
    for kind in ("judgements", "emits"):
        flip(last(notes, kind))
    assert notes.repair()["lost"] == [] and notes.judgements() == judgements and notes.exported() == exported

    notes.emit(DEAL | {"key": "since the last run"})
    notes.compact()
    flip(last(notes, "emits"))
    [lost] = notes.repair()["lost"]
    assert f"{notes._log().length()} (" in lost["place"] and notes.exported() == exported


def test_damage_that_nobody_has_seen_does_not_spoil_the_spare_copy(notes):
    judgements = notes.judgements()
    pl.read_parquet((file := last(notes, "judgements")).read_bytes()).with_columns(note=pl.lit("?")).write_parquet(file)
    made = notes.merge("Kestrow", "Redfinch")
    assert notes.repair()["lost"] == []
    assert [one for one in notes.judgements() if one["id"] != made["id"]] == judgements


def test_a_backup_in_the_place_of_the_log_costs_no_later_review_or_emit_and_no_second_message(notes, lived, tmp_path):
    judgements, exported = notes.judgements(), notes.exported()
    (notes.path / ".kg/log").rename(tmp_path / "old")
    for command in ("run", "verify", "rebuild", "status"):
        assert "kg repair" in notes.kg(command).output and not (notes.path / ".kg/log").exists()
    shutil.copytree(lived.with_name("backup"), notes.path / ".kg/log")
    assert "kg repair --from" in notes.kg("rebuild").stderr and len(notes.judgements()) == len(judgements)
    assert notes.run().ok and notes.exported() == exported and notes.outbox() == []
    assert notes.judgements() == judgements
    assert "replies" in notes.repair(tmp_path / "old")["restored"] and notes.exported() == exported


def test_a_backup_from_before_a_purge_in_the_place_of_the_log_is_told_of(notes, lived):
    notes.delete("pilot.md")
    notes.purge("pilot.md")
    shutil.rmtree(notes.path / ".kg/log")
    shutil.copytree(lived.with_name("backup"), notes.path / ".kg/log")
    assert "Repeat the purge" in notes.kg("rebuild").stderr
    notes.purge("pilot.md")
    assert not traces(notes, "lilacfern")


@pytest.mark.parametrize(("name", "before"), [("format.json", '"id": "'), ("0*-1/commit.json", '"times": ["')])
def test_json_that_is_overwritten_and_still_parses_is_damage(notes, name, before):
    [file], identity = notes.path.glob(f".kg/log/{name}"), notes._log().identity()
    start, end = file.read_text().split(before)
    file.write_text(f"{start}{before}XXXX{end[4:]}")
    assert file.name in notes.status().failures[0].reason
    assert notes.repair()["lost"] == [] and notes._log().identity() == identity and notes.verify()["ok"]


def test_a_lost_emit_a_lost_undo_and_a_lost_text_are_named(notes):
    without_spares(notes)
    emitted = notes._log().read("emits")["id"][-1]
    accept, undo = (one for one in sorted(notes.path.glob(".kg/log/0*/judgements.parquet"))[-3:-1])
    accepted = pl.read_parquet(accept)["decision"][0]
    for file in (last(notes, "emits"), undo, last(notes, "documents")):
        file.unlink()
    notes.delete("b.md")
    lost = {one["place"]: one["reason"] for one in notes.repair()["lost"]}
    assert "emitted decision" in lost[emitted] and "its text" in lost["b.md"]
    assert "was not reviewed, and is now accepted" in lost[accepted]
    assert notes.purge("b.md")["messages"] == 1 and not traces(notes, "tarnhold")


def test_a_judgement_that_is_made_again_does_not_fall_to_the_undo_of_a_lost_one(workspace):
    workspace.write("a.md", "Kestrow uses Redfinch. Essary uses Tarnhold.")
    workspace.run()
    workspace.merge("Essary", "Tarnhold")
    workspace.undo(workspace.merge("Kestrow", "Redfinch")["id"])
    for file in sorted(workspace.path.glob(".kg/log/*/judgements.parquet"))[:2]:
        file.unlink()
    without_spares(workspace)
    workspace.repair()
    workspace.merge("Kestrow", "Redfinch")
    assert [one["undone_by"] for one in workspace.judgements() if one["action"] == "merge"] == [None]


def test_a_damaged_checksum_is_not_held_against_its_file(notes):
    judgements, about = notes.judgements(), last(notes, "judgements").with_name("commit.json")
    checksum = json.loads(about.read_text())["checksums"]["judgements"]
    about.write_text(about.read_text().replace(checksum, "0000" + checksum[4:]))
    assert notes.status().failures[0].place.endswith("commit.json")
    assert notes.repair()["lost"] == [] and notes.judgements() == judgements


def test_nothing_is_added_to_a_log_whose_last_commit_is_gone(notes):
    shutil.rmtree(sorted(notes.path.glob(".kg/log/0*"))[-1])
    with pytest.raises(KgError, match=r"had reached.*kg repair"):
        notes.emit(DEAL)
    assert "may have been sent" in notes.repair()["lost"][-1]["reason"] and notes.outbox() == []


def test_the_last_backup_is_found_and_one_that_turns_up_later_still_helps(notes, tmp_path):
    judgements = notes.judgements()
    notes.backup(tmp_path / "monday")
    (tmp_path / "monday").rename(tmp_path / "away")
    without_spares(notes)
    last(notes, "judgements").unlink()
    assert notes.repair()["lost"] and notes.judgements() != judgements
    assert notes.kg("repair", "--from", str(tmp_path / "away")).exit_code == 0 and notes.judgements() == judgements
    (tmp_path / "away").rename(tmp_path / "monday")
    shutil.rmtree(notes.path / ".kg/log")
    assert notes.repair()["backup"] == str(tmp_path / "monday") and notes.judgements() == judgements


def test_a_backup_of_another_log_or_of_another_history_gives_nothing(notes, lived, tmp_path):
    last(notes, "emits").unlink()
    for folder, said in ((HERE / "format-1/log", "another log"), (tmp_path / "nowhere", "holds no backup")):
        with pytest.raises(KgError, match=said) as refusal:
            notes.repair(folder)
        assert "move .kg" not in str(refusal.value)
    shutil.rmtree(notes.path / ".kg")
    notes.repair(lived.with_name("backup"))
    for key in "ab":
        notes.emit(DEAL | {"key": key})
    assert notes.repair(lived / ".kg/log")["restored"] == {}


@pytest.mark.parametrize("kind", [*EVENTS, "commit", ""] if STRIDE else ["judgements", ""])
def test_a_backup_from_before_a_purge_brings_back_all_but_what_was_purged(notes, server, tmp_path, kind):
    notes.backup(tmp_path / "monday")
    notes.delete("pilot.md")
    notes.purge("pilot.md")
    exported, judgements, calls = notes.exported(), notes.judgements(), len(server.calls)
    for file in notes.path.glob(f".kg/log/0*/{kind}.*" if kind else ".kg/log/0*"):
        DAMAGES["deleted"](file)
    notes.repair()
    assert not traces(notes, "lilacfern", "pilot.md") and notes.judgements() == judgements
    assert notes.run().ok and notes.exported() == exported and len(server.calls) == calls and notes.outbox() == []


@pytest.mark.parametrize("how", DAMAGES)
def test_a_damaged_journal_costs_only_its_spoilt_replies_and_none_with_a_backup(notes, server, tmp_path, how):
    log, journal = notes._log(), notes.path / ".kg/log/replies.journal"
    lines = [json.dumps(row | {"question": f"q{n}"}) for n, row in enumerate(log.read("replies").to_dicts())]
    journal.write_text("".join(f"\n{line}" for line in lines))
    notes.backup(tmp_path / "monday")
    DAMAGES[how](journal)
    assert notes.repair(tmp_path / "monday")["lost"] == []
    assert {f"q{n}" for n in range(len(lines))} <= set(log.read("replies")["question"]) and notes.run().ok


def test_a_workers_damaged_batch_keeps_its_replies(notes, server):
    notes.write("c.md", "Greyling ships to Essary.")
    SOURCE_DOCUMENTS.refresh(project := notes._open())
    work_on(project, *plan_round(project, 10**6))
    next(notes.path.glob(".kg/log/batches/**/extractions.parquet")).write_bytes(b"")
    with pytest.raises(KgError, match="kg repair"):
        notes.run()
    assert notes.repair()["lost"] == []
    assert (report := notes.run()).ok and not report.llm_calls and ("Greyling", "SHIPS_TO", "Essary") in notes.triples()


def test_a_repair_that_is_cut_short_loses_nothing_and_can_be_repeated(notes, lived, server, tmp_path):
    def finished(folder):
        (one := Notes(folder)).repair(lived.with_name("backup"))
        assert one.run().ok and b"Spoilt" in {file.read_bytes() for file in folder.glob(".kg/damaged/*/*/*")}
        return one.exported(), one.judgements(), one.outbox(), len(server.calls)

    for file in (last(notes, "documents"), last(notes, "messages"), *notes.path.glob(".kg/log/*-1/judgements.*")):
        file.write_bytes(b"Spoilt")
    if not STRIDE:
        # Most of the points, and of the time, are those of an ordinary run.
        notes.write("rules/a.rules", (rules := (notes.path / "rules/a.rules").read_text()) + "rule")
    copies, _ = crashes(notes.path, lambda: notes.repair(lived.with_name("backup")), tmp_path / "copies")
    for folder in [notes.path, *copies.values()] if not STRIDE else ():
        Notes(folder).write("rules/a.rules", rules)
    undisturbed = finished(notes.path)
    for point, folder in [*copies.items()][:: STRIDE or 30]:
        assert finished(folder) == undisturbed, point
