import json
import tempfile
import threading
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline import KgError
from kg_pipeline.engine.stages import gated_decisions
from kg_pipeline_tests.folders import QuickFolder, marked


def are_one(workspace, one, other):
    return workspace.show(one)["id"] == workspace.show(other)["id"]


def test_a_merge_shows_at_once_and_survives_thresholds_new_documents_and_a_rebuild(team):
    made = json.loads(team.kg("merge", "Skipper", "Tavi Orrel", "--json").stdout)
    assert team.show("Skipper")["merges"][0]["reason"] == f"merged by hand ({made['id']})"
    team.configure(threshold=1)
    team.write_names("more.jsonl", e="[Skipper|person] rang.")
    team.run()
    team.rebuild()
    assert (team.show("Skipper")["name"], len(team.show("Skipper")["mentions"])) == ("Tavi Orrel", 4)


def test_a_name_merged_by_hand_keeps_its_own_aliases(team):
    team.merge("Isbet Marlune", "Tavi Orrel")
    assert are_one(team, "I. Marlune", "Tavi Orrel")


def test_a_separation_parts_an_alias_at_any_threshold(team):
    team.separate("Isbet", "Isbet Marlune")
    team.separate("I. Marlune", team.show("Isbet Marlune")["id"])
    team.configure(threshold=0)
    team.run()
    assert team.show("Isbet Marlune")["aliases"] == []


def test_two_people_of_one_name_are_parted_by_document(team):
    team.separate("Tavi Orrel@b", "Tavi Orrel")
    with pytest.raises(KgError, match="could be 2 entities"):
        team.show("Tavi Orrel")
    assert len({row["entity"] for row in team.rows("mentions") if row["text"] == "Tavi Orrel"}) == 2
    team.merge("Skipper", "Tavi Orrel@b")
    assert {row["document"] for row in team.show("Skipper")["mentions"]} == {"b", "d"}


def test_the_id_of_any_member_resolves_while_its_name_has_evidence(team):
    old = team.show("Skipper")["id"]
    team.merge(old, "Tavi Orrel")
    assert team.show(old)["name"] == "Tavi Orrel" != team.show(old)["id"]
    team.write_names("team.jsonl", c="[Tavi Orrel|person]")
    team.run()
    with pytest.raises(KgError, match="No entity has the id"):
        team.show(old)


def test_a_contradiction_is_refused_with_the_judgements_that_it_contradicts(team):
    first, second = team.merge("Skipper", "Tavi Orrel"), team.separate("Tavi Orrel", "Isbet Marlune")
    for command, names, against in (
        ("merge", ("Isbet Marlune", "Skipper"), [first, second]),
        ("separate", ("Tavi Orrel", "Skipper"), [first]),
    ):
        result = team.kg(command, *names)
        assert result.exit_code == 2 and all(one["id"] in result.stderr for one in against)
    assert team.merge("tavi orrel", "skipper")["id"] == first["id"]
    assert len(team.judgements()) == 2


def test_an_undo_of_nothing_or_a_second_one_is_refused(team):
    assert "nothing to undo" in team.kg("undo").stderr
    made = team.merge("Skipper", "Tavi Orrel")
    undo = team.undo(made["id"])
    for identifier, reason in ((made["id"], "undone already"), (undo["id"], "itself an undo"), ("j-0", "no judgement")):
        result = team.kg("undo", identifier)
        assert result.exit_code == 2 and reason in result.stderr
    assert f"undone by {undo['id']}" in team.kg("judgements").stdout


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("merge", "Skiper", "Tavi Orrel"), 'Did you mean "Skipper"'),
        (("merge", "Skipper", "skipper"), "the same name"),
        (("separate", "Skipper@a", "Skipper"), 'a does not mention "Skipper"'),
        (("assert", "Skipper", "OWNS", "Kestrow", "--from", "soonish"), "cannot be read as a date"),
        (("assert", "Skipper", "OWNS", "Kestrow", "--from", "2025", "--until", "2024"), "before it begins"),
        (("assert", "Isbet", "LIKES", "I. Marlune"), "are one entity"),
        (("retract", "Isbet", "SOLD", "Kestrow"), "it has OWNS"),
        (("retract", "r-0"), "No relation has the id"),
        (("review", "--accept", "m-0"), "awaits review"),
    ],
)
def test_a_mistake_is_explained_and_not_recorded(team, arguments, reason):
    result = team.kg(*arguments)
    assert result.exit_code == 2 and reason in result.stderr and not team.judgements()


def test_the_queue_is_answered_by_id_or_in_turn(team):
    (item,) = team.review_queue()
    assert {item["name"], item["other"]} == {"Quorvane Ltd", "Quorvane GmbH"}
    assert "Tavi Orrel joined Quorvane Ltd." in team.kg("review").stdout
    team.kg("review", "--decline", item["id"])
    assert not team.review_queue() and not are_one(team, "Quorvane Ltd", "Quorvane GmbH")
    team.undo()
    team.kg("review", "-i", input="y\n")
    assert not team.review_queue() and are_one(team, "Quorvane Ltd", "Quorvane GmbH")


def test_an_asserted_fact_beats_a_later_document_and_may_name_something_new(team):
    team.assert_fact("Orla Tarn", "owns", "Kestrow", valid_from="2023")
    assert ("Orla Tarn", "OWNS", "Kestrow") in team.triples()
    assert [row["src_name"] for row in team.show("Kestrow", as_of="2025")["relations"]] == ["Orla Tarn"]
    assert "asserted by hand" in team.kg("show", "Orla Tarn").stdout
    team.retract_fact("Orla Tarn", "OWNS", "Kestrow")
    assert "Orla Tarn" not in team.names().values()


def test_a_retracted_fact_stays_out_wherever_it_is_stated_again(team):
    team.retract_fact(team.show("Kestrow")["relations"][0]["id"])
    again = marked("[I. Marlune|person] has [Kestrow].") | {"relations": [{"src": 0, "type": "OWNS", "tgt": 1}]}
    team.write_lines("more.jsonl", again | {"id": "e"})
    team.run()
    assert not team.show("Kestrow")["relations"]
    team.undo()
    assert len(team.show("Kestrow")["relations"]) == 2


def test_a_judgement_does_not_wait_for_a_run_or_break_it(team, monkeypatch):
    judge = gated_decisions._verdicts

    def merging_meanwhile(*arguments, **options):
        monkeypatch.setattr(gated_decisions, "_verdicts", judge)
        (other := threading.Thread(target=team.merge, args=("Skipper", "Tavi Orrel"))).start()
        other.join(20)
        assert team.judgements()
        return judge(*arguments, **options)

    monkeypatch.setattr(gated_decisions, "_verdicts", merging_meanwhile)
    team.configure(threshold=0.86)
    assert team.run().ok and are_one(team, "Skipper", "Tavi Orrel")


def test_a_judgement_applies_no_other_pending_change(team):
    team.configure(threshold=1)
    assert "the next `kg run` applies it" in team.kg("merge", "Skipper", "Tavi Orrel").stderr
    assert are_one(team, "Isbet", "Isbet Marlune")


NAMES = ["Isbet Marlune", "I. Marlune", "Isbet", "Tavi Orrel", "T. Orrel", "Isbet@a"]
JUDGEMENTS = st.tuples(st.sampled_from(["merge", "separate", "assert", "retract"]), st.permutations(NAMES))


@settings(max_examples=8)
@given(st.lists(JUDGEMENTS, min_size=1, max_size=3))
def test_judgements_and_their_undoing_restore_the_export(judgements):
    with tempfile.TemporaryDirectory() as scratch:
        folder = QuickFolder(Path(scratch))
        met = {"relations": [{"src": 0, "type": "MET", "tgt": 1}]}
        folder.write_lines(
            "a.jsonl",
            marked("[Isbet Marlune|person] met [T. Orrel|person]. [Isbet|person] left.") | met | {"id": "a"},
            marked("[Tavi Orrel|person] met [I. Marlune|person].") | met | {"id": "b"},
        )
        folder.run()
        exports = []
        for action, (one, other, *_) in judgements:
            before, count = folder.exported(), len(folder.judgements())
            folder.kg(action, one, *(["MET"] if action in ("assert", "retract") else []), other)
            exports += [before] * (len(folder.judgements()) - count)
        for before in reversed(exports):
            folder.undo()
            assert folder.exported() == before


def test_a_short_name_merged_by_hand_is_not_claimed_by_a_newcomer(team):
    team.merge("Skipper", "Tavi Orrel")
    for text in ("[Skipper Tarn|person] came.", "[Skipper Tarn|person] came. [Skipper|person] left."):
        team.write_names("more.jsonl", e=text)
        team.run()
        assert not are_one(team, "Skipper Tarn", "Tavi Orrel") and are_one(team, "Skipper@d", "Tavi Orrel")


def test_a_judgement_follows_its_document_when_it_moves_and_warns_when_it_is_gone(workspace):
    workspace.write("a.md", "Present: Tavi Orrel, Isbet Marlune")
    workspace.write("b.md", "Present: Tavi Orrel, Orla Tarn")
    workspace.run()
    workspace.separate("Tavi Orrel@a.md", "Tavi Orrel")
    (workspace.path / "a.md").rename(workspace.path / "c.md")
    workspace.run()
    workspace.write("c.md", "Present: Tavi Orrel, Gus Pell")
    assert not workspace.run().warnings and not are_one(workspace, "Tavi Orrel@c.md", "Tavi Orrel@b.md")
    workspace.delete("c.md")
    assert "which is gone" in workspace.run().warnings[0].reason


def test_a_fact_is_about_the_entity_whatever_it_was_called_and_can_be_asserted_again(team):
    team.assert_fact("Isbet", "LIKES", "Kestrow", valid_from=date(2024, 6, 10))
    team.retract_fact("Isbet Marlune", "LIKES", "Kestrow")
    team.assert_fact("Isbet", "LIKES", "Kestrow", valid_from=date(2024, 6, 10))
    team.write_names("more.jsonl", e="[Isbet Tarn|person] came. [Isbet|person] left.")
    team.run()
    assert ("Isbet Marlune", "LIKES", "Kestrow") in team.triples()


def test_a_second_reviewer_is_not_given_the_first_ones_answer_to_a_doubtful_merge(workspace):
    workspace.write_names("a.jsonl", a="[Bob Tarn|person] met [Bob Tiller|person].", b="[Bob|person] sails.")
    workspace.run()
    answer = {workspace.review_queue("merge")[0]["id"]: True}
    # So that the item is still in the graph, as it is until a server has caught up.
    workspace.configure(threshold=0.86)
    first = workspace.acting_as("Oda").review(answer)
    assert workspace.acting_as("Oda").review(answer) == first
    with pytest.raises(KgError, match="answered already: by Oda"):
        workspace.acting_as("Tavi").review(answer)
