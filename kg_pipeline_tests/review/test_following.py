"""A review follows its decision through moves and edits, and says who gave it."""

import getpass
import json
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant
from hypothesis.stateful import rule as step

from kg_pipeline import KgError
from kg_pipeline.schema.ids import digest
from kg_pipeline_tests.folders import QuickFolder, rule
from kg_pipeline_tests.releases.sample import HERE, REFUND

SAID = "Isbet approved $75,500 for Quorvane, who supply the valvs."
OTHER = "Isbet approved $60,000 for Hallowick, who supply the pumps."
NOTE = f"# Board\n\n## 2026-05-05\n\n{SAID}\n\n{OTHER}\n"
MENDED = NOTE.replace("valvs", "valves")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    workspace = QuickFolder(tmp_path_factory.mktemp("original"))
    workspace.write("rules/a.rules", rule("amount > 10000"))
    workspace.write("a.md", NOTE)
    assert workspace.run().ok
    return workspace


@pytest.fixture
def board(original, workspace):
    shutil.copytree(original.path, workspace.path, dirs_exist_ok=True)
    return workspace


def judge(board, answer, **options):
    board.review({(identifier := board.review_queue()[0]["id"]): answer}, **options)
    return identifier


def after(board, text, name="a.md"):
    board.delete("a.md")
    board.write(name, text)
    assert board.run().ok
    return [(one["amount"], one["outcome"]) for one in board.decisions()]


@pytest.mark.parametrize(("answer", "outcome"), [(False, "REJECT"), (True, "PASS")])
@pytest.mark.parametrize(
    ("text", "name"),
    [
        (NOTE, "old/b.md"),
        (MENDED, "a.md"),
        (MENDED, "old/b.md"),
        (f"# Board\n\n## 2026-05-05\n\n{OTHER}\n\nAn aside.\n\n{SAID}\n", "a.md"),
        (NOTE.replace(", who", ",\nwho"), "a.md"),
    ],
)
def test_a_review_and_the_old_id_follow_a_move_or_an_edit(board, text, name, answer, outcome):
    reviewed = judge(board, answer)
    assert dict(after(board, text, name)) == {75_500: outcome, 60_000: "FLAG"}
    found = board.why(reviewed)
    assert (found["document"], found["amount"], len(found["judgements"])) == (name, 75_500, 1)


def test_the_old_id_of_a_decision_that_nobody_reviewed_resolves_too(board):
    old = board.decisions()[0]["id"]
    after(board, MENDED, "b.md")
    assert board.why(old)["id"] == board.decisions()[0]["id"] != old


def test_the_same_sentence_added_above_is_judged_on_its_own(board):
    judge(board, False)
    after(board, NOTE.replace("## 2026", f"## 2026-06-05\n\n{SAID}\n\n## 2026"))
    assert {one["decided_at"]: one["outcome"] for one in board.decisions() if one["amount"] == 75_500} == {
        "2026-05-05": "REJECT",
        "2026-06-05": "FLAG",
    }
    june = next(one["id"] for one in board.review_queue() if one["decided_at"] == "2026-06-05")
    board.review({june: True})
    assert sorted(one["outcome"] for one in board.decisions()) == ["FLAG", "PASS", "REJECT"]


def test_a_decline_holds_for_a_new_amount_and_without_the_rule(board):
    judge(board, False)
    board.delete("rules/a.rules")
    assert after(board, NOTE.replace("75,500", "7,550")) == [(7_550, "REJECT"), (60_000, "PASS")]


@pytest.mark.parametrize("change", ["amount", "rule"])
def test_an_acceptance_lapses_with_a_new_amount_or_rule_and_is_shown_in_the_queue(board, change):
    judge(board.acting_as("Oda"), True, note="Agreed by phone")
    if change == "rule":
        board.write("rules/b.rules", 'rule "larger"\nwhen amount > 70000\nthen flag("Over 70,000")\nend\n')
    after(board, NOTE.replace("75,500", "95,500") if change == "amount" else NOTE)
    assert "accepted by Oda before its terms or rules changed: Agreed by phone" in board.kg("review").stdout
    judge(board, True)
    assert board.decisions()[0]["outcome"] == "PASS"


def test_a_review_whose_sentence_is_gone_is_listed_and_passes_to_no_neighbour(board):
    judge(board, False)
    assert after(board, NOTE.replace(SAID, "")) == [(60_000, "FLAG")]
    assert [one["is_lost"] for one in board.judgements()] == [True]
    assert "its decision is gone" in board.kg("judgements").stdout
    assert after(board, NOTE)[0] == (75_500, "REJECT") and not board.judgements()[0]["is_lost"]


PAID = "Isbet approved $75,500 for Quorvane."
ASKED = "Tavi: can i order the $75,500 rack from Quorvane?\nIsbet: {}\nOda: thanks\n"


@pytest.mark.parametrize(
    ("before", "files", "rejected"),
    [
        (NOTE, {"a.md": f"# Board\n\n## 2026-06-05\n\n{OTHER}", "old/may.md": NOTE}, [75_500]),
        (PAID, {"a.md": "Isbet approved $7,500 for Quorvane, if the contract arrives before the fair opens."}, [7_500]),
        (PAID, {"b.md": "Isbet approved $7,550 for Quorvane Ltd."}, [7_550]),
        (PAID, {"a.md": "Tavi approved $500 for Velmora."}, []),
        (SAID, {"b.md": OTHER}, []),
        (
            f"{PAID}\n\nIsbet approved $20,000 for Quorvane.",
            {"a.md": "Isbet approved $7,550 for Quorvane.\n\nIsbet approved $25,500 for Quorvane."},
            [7_550],
        ),
        (
            ASKED.format("yes"),
            {
                "a.md": ASKED.format("approved, go ahead")
                + "Oda: can i order the $60,000 van from Hallowick?\nIsbet: yes\n"
            },
            [75_500],
        ),
    ],
)
def test_a_decline_goes_by_party_and_figure_where_the_words_mislead(board, before, files, rejected):
    after(board, before)
    judge(board, False)
    board.delete("a.md")
    for name, text in files.items():
        board.write(name, text)
    assert board.run().ok and [one["amount"] for one in board.decisions(outcome="REJECT")] == rejected


ORDER = {"src": "Isbet", "tgt": "Quorvane", "relation_type": "APPROVES", "amount": 75_500}
NEXT = ORDER | {"amount": 60_000}
KEYED = ORDER | {"key": "k1"}
SUPPLIED = [
    ([ORDER, NEXT], [NEXT, ORDER | {"tgt": "Quorvane Ltd"}], {}, [1]),
    ([ORDER, NEXT], [ORDER | {"tgt": "Hallowick"}, NEXT], {}, [0]),
    ([ORDER], [ORDER | {"src": "Tavi"}], {}, [0]),
    ([ORDER, NEXT], [NEXT, ORDER], {"id": "n2"}, [1]),
    ([ORDER, NEXT], [ORDER | {"amount": 7_550}, NEXT], {"id": "n2"}, [0]),
    ([ORDER], [ORDER | {"tgt": "Quorvane Ltd"}], {"id": "n2", "text": "Notes of the May board on Quorvane."}, [0]),
    ([ORDER], [ORDER], {"id": "n2", "text": "Rewritten."}, [0]),
    ([ORDER, ORDER], [NEXT, ORDER, ORDER], {"id": "n2"}, [1]),
    ([KEYED], [KEYED | {"amount": 7_550}], {"id": "n2"}, [0]),
    ([KEYED], [NEXT, KEYED | {"tgt": "Hallowick"}], {"id": "n2", "text": "Notes of the May board on Quorvane."}, [1]),
    ([KEYED], [ORDER | {"key": "k2"}, KEYED | {"tgt": "Hallowick", "amount": 5}], {}, [1]),
    ([KEYED], [ORDER | {"key": "k2"}], {}, [0]),
    # It is gone, and no other decision takes its place.
    ([ORDER, NEXT], [NEXT], {}, []),
    ([ORDER, NEXT], [NEXT | {"currency": "EUR"}], {}, []),
    ([ORDER], [ORDER | {"tgt": "Hallowick", "amount": 500}], {}, []),
    ([ORDER], [ORDER | {"src": "Tavi", "tgt": "Hallowick"}], {}, []),
    ([KEYED, NEXT | {"key": "k2"}], [ORDER | {"key": "k2"}], {}, []),
    ([KEYED], [KEYED | {"tgt": "Hallowick", "amount": 500}], {"id": "n2"}, []),
    ([ORDER], [NEXT], {"id": "n2", "text": "Rewritten."}, []),
]
"""Decisions of which the first is declined, those that follow, changes to their document, and which are rejected."""


def test_a_decline_follows_a_supplied_decision_that_has_no_span(workspace):
    def supply(stage):
        for n, (before, now, changes, _) in enumerate(SUPPLIED):
            line = {"id": "n1", "text": "Notes of the board on Quorvane.", "decisions": before}
            line |= changes | {"decisions": now} if stage else {}
            written = json.dumps(line | {"id": f"{n}/{line['id']}"})
            # Parties of its own keep each case from the others.
            workspace.write_lines(
                f"{n}.jsonl", re.sub("Quorvane|Hallowick", lambda one, n=n: digest(n, one[0]), written)
            )
        assert workspace.run().ok
        rows = workspace.rows("decisions")
        return [[one for one in rows if one["document"].startswith(f"{n}/")] for n in range(len(SUPPLIED))]

    workspace.write("rules/a.rules", rule("amount > 10000"))
    workspace.review({rows[0]["id"]: False for rows in supply(0)})
    for (*case, rejected), rows in zip(SUPPLIED, supply(1), strict=True):
        assert [n for n, one in enumerate(rows) if one["outcome"] == "REJECT"] == rejected, case


@pytest.mark.parametrize("answers", [(False, True), (True, False)])
def test_a_decline_beats_an_acceptance_that_comes_to_rest_on_the_same_decision(board, answers):
    board.write("b.md", NOTE)
    assert board.run().ok
    copies = [one["id"] for one in board.review_queue() if one["amount"] == 75_500]
    for identifier, answer in zip(copies, answers, strict=True):
        board.review({identifier: answer})
    board.delete("b.md")
    assert after(board, NOTE, "c.md")[0] == (75_500, "REJECT") and len(board.decisions()[0]["reviews"]) == 2
    board.undo(next(one["id"] for one in board.judgements() if one["action"] == "decline"))
    assert board.decisions()[0]["outcome"] == "PASS"


def warned_of(board):
    return [one.place for one in board.run().warnings if one.place.startswith("j-")]


def test_a_run_warns_in_one_line_of_declines_that_have_lost_their_decisions_until_they_are_undone(board):
    declines = [one["id"] for one in board.review({one["id"]: False for one in board.review_queue()})]
    assert not warned_of(board)
    board.write("a.md", "# Board\n\nTavi approved $500 for Velmora.\n")
    (line,) = (line for line in board.kg("run").stdout.splitlines() if "j-" in line)
    assert all(word in line for word in (*declines, "kg undo")) and "Quorvane" not in line
    board.undo(declines[0])
    assert warned_of(board) == declines[1:]
    board.write("a.md", NOTE)
    assert not warned_of(board)


@pytest.mark.parametrize(
    ("answer", "other", "is_warned"),
    [
        (False, NOTE.replace(SAID, ""), False),
        (False, f"Old news:\n\n{NOTE}", True),
        (True, NOTE[1:], False),
    ],
)
def test_a_deleted_document_needs_a_warning_only_if_its_declined_words_went_into_another(
    board, answer, other, is_warned
):
    board.write("b.md", "Nothing yet.")
    assert board.run().ok
    judge(board, answer)
    after(board, other, "b.md")
    assert board.judgements()[0]["is_lost"] and bool(warned_of(board)) == is_warned


TERMS = "Isbet approved $75,500 for Quorvane, if they can deliver the valvs on time."
EDITS = [
    ("valvs", "valves", "PASS"),
    (", if they", "  –  if\nthey", "PASS"),
    ("the valvs on time.", "the the **Valves** on-time!", "PASS"),
    ("time.", "time.\n\nLunch was late.", "PASS"),
    ("time.", "time. Lunch was late.", "PASS"),
    ("Quorvane,", "Quorvane every month,", "FLAG"),
    ("time.", "time, and waived all fees.", "FLAG"),
    ("time.", "time\nor a little later.", "FLAG"),
    (" on time", "", "FLAG"),
    ("valvs", "pumps", "FLAG"),
    ("if they", "before they", "FLAG"),
]


def test_an_acceptance_outlasts_a_corrected_typo_but_no_words_of_substance(workspace):
    workspace.write("rules/a.rules", rule("amount > 10000"))
    for n in range(len(EDITS)):
        workspace.write(f"{n:02}.md", TERMS)
    assert workspace.run().ok
    workspace.review({one["id"]: True for one in workspace.review_queue()})
    for n, (old, new, _) in enumerate(EDITS):
        workspace.write(f"{n:02}.md", TERMS.replace(old, new))
    assert workspace.run().ok
    for (*edit, outcome), one in zip(EDITS, workspace.rows("decisions"), strict=True):
        assert (one["outcome"], one["review"]) == (outcome, "accepted" if outcome == "PASS" else "outdated"), edit


def test_an_acceptance_of_new_words_holds_and_the_old_one_comes_back_with_the_old_words(board):
    monthly = NOTE.replace("Quorvane,", "Quorvane every month,")
    judge(board, True, note="Once")
    after(board, monthly)
    judge(board, True, note="Monthly")
    for text, note in ((monthly.replace("valvs", "valves"), "Monthly"), (NOTE, "Once")):
        assert after(board, text)[0] == (75_500, "PASS") and board.decisions()[0]["review_note"] == note


def test_an_acceptance_is_of_the_words_that_were_asked_or_supplied_too(workspace):
    def outcomes(words):
        asked = f"Can I order {words} from Quorvane for $75,500?"
        workspace.write("a.md", f"Tavi: {asked}\nOda: morning all\nOda: it rains\nIsbet: @Tavi approved\n")
        head = "From: {0} <{0}@example.com>\nSubject: Rack\nMessage-ID: <{0}@example.com>\n"
        workspace.write("a.eml", f"{head.format('Tavi')}\n{asked}\n")
        workspace.write("b.eml", f"{head.format('Isbet')}In-Reply-To: <Tavi@example.com>\n\nApproved.\n")
        supplied = ORDER | {"supporting_sentences": [f"Agreed: {words}."]}
        workspace.write_lines("a.jsonl", {"id": "n1", "text": "Notes.", "decisions": [supplied]})
        assert workspace.run().ok
        return {one["document"]: one["outcome"] for one in workspace.decisions() if one["polarity"] == "affirmed"}

    workspace.write("rules/a.rules", rule("amount > 10000"))
    documents = outcomes("the spaer rack")
    workspace.review({one["id"]: True for one in workspace.review_queue("decision")})
    assert len(documents) == 3 and outcomes("the spare rack") == dict.fromkeys(documents, "PASS")
    assert outcomes("the spare rack and cables") == dict.fromkeys(documents, "FLAG")


@pytest.mark.parametrize(
    ("old", "new", "standing"),
    [
        ("refnd", "refund", "mark.md"),
        (" for the laddr", ", for\nthe ladder", "mark.md"),
        ("$900", "$9,000", "dismiss.md"),
        ("laddr.", "laddr and the van.", "dismiss.md"),
    ],
)
def test_a_dismissal_and_a_mark_outlast_a_corrected_typo_and_no_other_change(workspace, old, new, standing):
    def decided_in(text):
        for name, verb in (("dismiss.md", "approved"), ("mark.md", "fancied")):
            workspace.write(name, text.format(verb))
        assert workspace.run().ok
        return [one["document"] for one in workspace.decisions()]

    assert decided_in(text := "It rains. Tavi {} a refnd of $900 for the laddr. Bye.") == ["dismiss.md"]
    workspace.dismiss(workspace.decisions()[0]["id"])
    workspace.mark("mark.md", 10, 14)
    assert decided_in(text.replace(old, new)) == [standing]


@pytest.mark.parametrize(("is_accepted", "outcome"), [(False, "REJECT"), (True, "PASS")])
def test_purging_a_files_old_name_leaves_its_review(board, is_accepted, outcome):
    judge(board, is_accepted)
    after(board, NOTE, "b.md")
    board.purge("a.md")
    assert board.run().ok and board.decisions()[0]["outcome"] == outcome
    assert "a.md" not in str(board._log().read("judgements").to_dicts())


def test_a_review_from_the_first_release_follows_too(workspace):
    shutil.copytree(HERE / "format-1/log", workspace.path / ".kg/log")
    shutil.copytree(HERE / "format-1/files", workspace.path, dirs_exist_ok=True)
    workspace.configure()
    text = (workspace.path / "minutes.md").read_text()
    workspace.delete("minutes.md")
    workspace.write("2026/board.md", text.replace("Quorvane.", "Quorvane!").replace("$800", "$80"))
    assert workspace.run().ok
    reviews = {one["amount"]: one["review"] for one in workspace.decisions() if one["document"]}
    assert reviews == {900: "accepted", 80: "declined", 600: None}


def test_a_second_reviewer_is_told_who_answered(board):
    reviewed = judge(board.acting_as("Oda"), False)
    with pytest.raises(KgError, match="Oda declined it"):
        board.acting_as("Tavi").review({reviewed: False}, note="Mine")
    assert len(board.acting_as("Oda").review({reviewed: False})) == len(board.judgements()) == 1


def test_judgements_emits_and_edits_of_rules_say_who(board):
    first, second = (one["id"] for one in board.review_queue())
    board.kg("review", "--accept", first, "--by", "Oda Brenlow")
    board.kg("review", "--decline", second)
    emitted = board.acting_as("billing bot").emit(REFUND)["id"]
    board.acting_as("Tavi").toggle_rule(board.rules()[0]["name"], enabled=False)
    assert board.run().ok
    assert [one["by"] for one in board.judgements()] == ["Oda Brenlow", getpass.getuser()]
    assert "by Oda Brenlow" in board.kg("judgements").stdout and "by Oda Brenlow" in board.kg("why", first).stdout
    assert "by billing bot" in board.kg("why", emitted).stdout
    assert all(name in "".join(board.exported().values()) for name in ("Oda Brenlow", "billing bot"))
    assert [one["by"] for one in board.rule_history()] == [[], ["Tavi"]]


class Board(RuleBasedStateMachine):
    """Once its decisions are declined, the rule is taken away, so that a lost decline shows as a pass."""

    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.folder, self.name = QuickFolder(Path(self.scratch.name)), "0.md"
        self.lines = {"Quorvane": SAID, "Hallowick": OTHER}
        self.folder.write("rules/a.rules", rule("amount > 10000"))
        self.save()
        made = self.folder.review({one["id"]: False for one in self.folder.review_queue()})
        self.declines = dict(zip(self.lines, made, strict=True))
        self.folder.delete("rules/a.rules")

    def save(self, number=None):
        if number is not None:
            self.folder.delete(self.name)
            self.name = f"{number}.md"
        self.folder.write(self.name, "# Board\n\n" + "\n\n".join(self.lines.values()))
        assert self.folder.run().ok

    @step(
        number=st.none() | st.integers(0, 2),
        edit=st.sampled_from([("", ""), ("valvs", "valves"), ("who supply", "which makes"), ("$", "$1")]),
        turn=st.booleans(),
    )
    def change(self, number, edit, turn):
        self.lines = {party: line.replace(*edit) for party, line in list(self.lines.items())[:: -1 if turn else 1]}
        self.lines = {party: line.replace("$11", "$1") for party, line in self.lines.items()}
        self.save(number)

    @step(party=st.sampled_from(["Quorvane", "Hallowick"]))
    def undo(self, party):
        if decline := self.declines.pop(party, None):
            self.folder.undo(decline["id"])
        self.save()

    @invariant()
    def exactly_the_declined_are_rejected(self):
        assert {one["tgt_name"] for one in self.folder.decisions(outcome="REJECT")} == set(self.declines)

    def teardown(self):
        self.scratch.cleanup()


TestBoard = Board.TestCase
TestBoard.settings = settings(max_examples=6, stateful_step_count=5)
