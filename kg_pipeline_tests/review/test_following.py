"""A review follows its decision through moves and edits, and says who gave it."""

import getpass
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant
from hypothesis.stateful import rule as step

from kg_pipeline import KgError
from kg_pipeline_tests.folders import QuickFolder, rule
from kg_pipeline_tests.releases.sample import HERE, REFUND

SAID = "Isbet approved $75,500 for Quorvane, who supply the valvs."
OTHER = "Isbet approved $60,000 for Hallowick, who supply the pumps."
NOTE = f"# Board\n\n## 2026-05-05\n\n{SAID}\n\n{OTHER}\n"
MENDED = NOTE.replace("valvs", "valves")


@pytest.fixture
def board(workspace):
    workspace.write("rules/a.rules", rule("amount > 10000"))
    workspace.write("a.md", NOTE)
    assert workspace.run().ok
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


def test_purging_a_files_old_name_leaves_its_decline(board):
    judge(board, False)
    after(board, NOTE, "b.md")
    board.purge("a.md")
    assert board.run().ok and board.decisions()[0]["outcome"] == "REJECT"
    assert "a.md" not in str(board._log().read("judgements").to_dicts())


def test_a_review_from_the_first_release_follows_too(workspace):
    shutil.copytree(HERE / "format-1/log", workspace.path / ".kg/log")
    shutil.copytree(HERE / "format-1/files", workspace.path, dirs_exist_ok=True)
    workspace.configure()
    text = (workspace.path / "minutes.md").read_text()
    workspace.delete("minutes.md")
    workspace.write("2026/board.md", text.replace("Quorvane.", "Quorvane, at last.").replace("$800", "$80"))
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
