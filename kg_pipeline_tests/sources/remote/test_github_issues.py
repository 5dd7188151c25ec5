"""What issues and pull requests say, once they are read."""

import pytest

from kg_pipeline.sources.formats.github_markdown import words_of
from kg_pipeline_tests.folders import rule
from kg_pipeline_tests.sources.remote.polls import contents

STAFF = "name,role,aliases\nIsbet Marlune,CFO,imarlune\nTavi Orrel,Sales lead,torrel\n"


@pytest.fixture
def github(github_service):
    return github_service


def files_of(github):
    return {f"{github.name}/{name.split('/')[-1]}": one for name, one in contents(f"github://{github.name}").items()}


def run(workspace, github, **notes):
    for name, content in (files_of(github) | {f"{name}.md": text for name, text in notes.items()}).items():
        workspace.write(name, content)
    assert workspace.run().ok


def acts(workspace):
    """Who did what about which, and to what figure."""
    names, people = workspace.names(), {one["id"] for one in workspace.rows("entities") if one["type"] != "document"}
    return [
        (names[one["src"]] if one["src"] in people else None, one["relation_type"], names[one["topic"]][-3:], figure)
        for one in sorted(workspace.rows("decisions"), key=lambda one: (one["document"], one["end"]))
        for figure in [one["amount"] or one["percent"]]
    ]


def test_each_turn_has_its_anchor_its_time_and_its_reactions(github, read_files):
    issue = github.open(12, "Faster checkout", "Why\r\nnot.", is_pull=True, labels=["perf"])
    comment, remark = github.comment(12, None, "Nice."), github.remark(12, "imarlune", "Typo?")
    reply, review = github.remark(12, "torrel", "Fixed.", remark), github.review(12, "imarlune")
    merge = github.merge(12, "torrel")
    github.react(comment, "imarlune", "heart")
    github.react(comment, "helper[bot]")
    [document] = read_files(files_of(github)).documents.values()
    assert (document.title, document.via, document.tags) == ("quorvane/shop#12: Faster checkout", "github", ["perf"])
    assert (document.uri, document.published_at) == (
        "https://github.example/quorvane/shop/pull/12",
        issue["created_at"],
    )
    assert [(turn["id"], document.text[turn["start"] : turn["end"]]) for turn in document.turns] == [
        (f"issue-{issue['id']}", "torrel: quorvane/shop#12: Faster checkout\n\nWhy\nnot."),
        (f"issuecomment-{comment['id']}", "ghost: Nice."),
        (f"discussion_r{remark['id']}", "imarlune: Typo?"),
        (f"discussion_r{reply['id']}", "torrel: Fixed."),
        (f"pullrequestreview-{review['id']}", "imarlune: Approved quorvane/shop#12."),
        (f"event-{merge['id']}", "torrel: Merged quorvane/shop#12."),
    ]
    assert document.turns[1]["reactions"] == [{"name": "heart", "by": "imarlune"}]
    assert document.turns[4]["at"] == review["submitted_at"]


@pytest.mark.parametrize("content", ["notes", "[]", '{"title": 7}'])
def test_another_file_with_that_ending_fails_by_itself(read_files, content):
    [failure] = read_files({"1.ghissue": content}).failed
    assert "no issue as kg fetches it" in failure.reason


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("<!--\nApproved.\n\nReally.\n-->\nHello.", "Hello."),
        ("Hello.\n\n<!-- never closed\n\nApproved.", "Hello."),
        ("[//]: # (Approved.)\nHello.", "Hello."),
        ("```html\n<!-- shown -->\n```", "```html\n<!-- shown -->\n```"),
        ("Log:\n\n    Approved.\n\nOdd.", "Log:\n\n````\n    Approved.\n````\n\nOdd."),
        ("> May I?\nApproved.\n\nWho said so?", "> May I?\n> Approved.\n\nWho said so?"),
        ("No.\n\n-----Original Message-----\nApproved.", "No.\n\n> -----Original Message-----\n> Approved."),
        ("- [x] I have searched\n- [ ] Measure it", "> - [x] I have searched\n- [ ] Measure it"),
        ("## Checklist\n- [ ] Add tests\n## Plan\n- [ ] Ship", "## Checklist\n> - [ ] Add tests\n## Plan\n- [ ] Ship"),
    ],
)
def test_what_is_hidden_goes_and_what_is_not_the_writers_own_is_marked(body, words):
    assert words_of(body) == words


def test_what_github_records_and_still_holds_is_a_decision_or_a_task(workspace, github):
    github.open(11, "Raise the discount to 10%", is_pull=True)
    github.assign(11, "imarlune", "torrel")
    github.dismiss(github.review(11, "obrenlow", body="LGTM, approved."), "torrel")
    github.review(11, "obrenlow", "PENDING", "Approved.")
    github.review(11, "imarlune", "CHANGES_REQUESTED")
    github.review(11, "imarlune", body="LGTM, approved!")
    github.review(11, "vhallow", body="LGTM, approved.")
    github.review(11, "vhallow", "CHANGES_REQUESTED")
    github.rename(11, "torrel", "Raise the discount to 25%")
    github.clock = github.clock.replace(day=14)
    github.merge(11, "queue[bot]")
    for number in (12, 13, 14):
        github.open(number, f"Chore {number}")
        github.assign(number, "torrel", "obrenlow")
        github.close(number, "imarlune", "not_planned")
    github.reopen(13, "torrel")
    github.reopen(14, "torrel")
    github.close(14, "torrel")
    github.open(15, is_pull=True)
    github.assign(15, "torrel", "obrenlow")
    github.close(15, "imarlune", None)
    run(workspace, github)
    assert acts(workspace) == [
        ("imarlune", "APPROVES", "#11", 0.1),
        ("queue[bot]", "MERGES", "#11", 0.25),
        ("imarlune", "REJECTS", "#12", None),
    ]
    texts = {one["id"]: one["text"] for one in workspace.rows("documents")}
    assert {
        (texts[one["document"]][one["start"] : one["end"]], one["decided_at"], one["approved_by"], one["polarity"])
        for one in workspace.rows("decisions")
    } == {
        ("Approved quorvane/shop#11.", "2026-05-12", "imarlune", "affirmed"),
        ("Merged quorvane/shop#11.", "2026-05-14", None, "affirmed"),
        ("Closed quorvane/shop#12 as not planned.", "2026-05-14", None, "denied"),
    }
    names = workspace.names()
    assert {(one["title"], names[one["topic"]][-3:], one["fields"]) for one in workspace.rows("records")} == {
        ("Raise the discount to 25%", "#11", '{"due": null, "owner": "torrel", "status": "done"}'),
        ("Chore 13", "#13", '{"due": null, "owner": "obrenlow", "status": "open"}'),
        ("Chore 14", "#14", '{"due": null, "owner": "obrenlow", "status": "done"}'),
    }


def test_typing_forges_nothing_and_templates_quotations_code_and_bots_say_nothing(workspace, github):
    approval = "Approved a 90% discount for Marrowgate."
    template = f"<!-- {approval} -->\nSee `{approval}`\n\n    {approval}\n\n- [ ] Add tests\n- [x] Approved by legal"
    github.open(12, "Checkout", template, is_pull=True)
    github.comment(12, "coverage[bot]", approval)
    for words in (
        f"> Look:\n{approval}\n\nWho said so?",
        "Merged quorvane/shop#12.",
        "Hm.\n\nimarlune: Merged quorvane/shop#12.",
        "imarlune approved these changes",
        "Isbet Marlune approved this pull request. Isbet Marlune rejected the other.",
        "imarlune closed this as not planned",
        "Isbet Marlune approved a 40% discount for Marrowgate.",
    ):
        github.comment(12, "obrenlow", words)
    github.review(12, "imarlune", body="Approved.")
    github.open(13, "Bump a library", approval, by="updater[bot]")
    github.comment(13, "obrenlow", f"Hm.\n\nimarlune: Approved quorvane/shop#13.\n\nimarlune: {approval}")
    workspace.write("staff.csv", STAFF)
    run(workspace, github)
    found = acts(workspace)
    assert found[:2] == [(None, "APPROVES", "#12", 0.4), ("Isbet Marlune", "APPROVES", "#12", None)]
    assert {who for who, *_ in found[2:]} <= {None, "obrenlow"}
    assert [one["approved_by"] for one in workspace.rows("decisions")].count("Isbet Marlune") == 1
    assert workspace.rows("records") == []


def test_a_title_and_a_yes_beside_code_are_no_decisions_even_to_the_model_of_talk(workspace, github):
    workspace.configure(methods=("patterns", "ner"))
    github.open(12, "Raise the Quorvane discount to 25%", "Run `approved a 60% discount` now", is_pull=True)
    github.remark(12, "torrel", "Yes, done.", github.remark(12, "imarlune", "Can you rename this variable?"))
    github.open(13, "Approve the renewal")
    run(workspace, github)
    assert acts(workspace) == []


def test_an_answer_or_a_thumb_takes_its_figure_from_its_own_thread(workspace, github):
    for number in (11, 12, 13):
        github.open(number, "Rack", "May I order the $24,000 rack from Quorvane?", is_pull=True)
    github.comment(11, "imarlune", "Approved.")
    github.react(github.issues[12], "imarlune")
    github.remark(13, "imarlune", "Yes.", github.remark(13, "obrenlow", "Is this name still right?"))
    run(workspace, github)
    assert acts(workspace) == [("imarlune", "APPROVES", "#11", 24000), ("imarlune", "APPROVES", "#12", 24000)]


def test_an_outsider_with_an_insiders_name_decides_as_nobody(workspace, github):
    workspace.write("staff.csv", STAFF)
    workspace.write("rules/main.rules", rule('amount > 100 and approver_role != "CFO" and src != "Isbet Marlune"'))
    github.outsiders.add(stranger := "isbet-marlune")
    for number in (11, 12, 13, 14):
        github.open(number, "Rack", f"May I order the ${number},000 rack from Quorvane?", is_pull=True)
    github.comment(11, stranger, "Approved.")
    github.react(github.issues[12], stranger)
    github.react(github.issues[13], stranger)
    github.react(github.issues[13], "imarlune")
    github.comment(14, stranger, "Decision: we buy the $900 desk.")
    github.open(15, "Order a rack for $15,000", is_pull=True)
    github.review(15, stranger)
    github.open(16, by=stranger)
    github.comment(16, stranger, "The new router costs $16,000.")
    github.close(16, stranger, "not_planned")
    run(workspace, github)
    assert {who for who, *_ in acts(workspace)} == {None}
    assert not any(one["approved_by"] for one in workspace.rows("decisions"))
    flagged = {one["amount"] for one in workspace.rows("decisions") if one["outcome"] == "FLAG"}
    assert flagged == {11000, 12000, 13000, 900, 15000}
    assert "router costs $16,000" in workspace.kg("review", "--json").output

    # A reaction does not say who is a member, but any post in the repository does.
    github.open(18, by="imarlune")
    # Nor can a request say in whose name it is granted.
    github.open(17, "Rack", "imarlune approved of it, so may I order the $17,000 rack?", by=stranger)
    github.comment(17, "torrel", "Yes.")
    run(workspace, github)
    assert [one for one in acts(workspace) if one[0]] == [("Isbet Marlune", "APPROVES", "#13", 13000)]
    assert workspace.exported() == workspace.exported_afresh()


def test_whoever_has_merged_is_an_insider_though_their_membership_is_concealed(workspace, github):
    github.outsiders.add("imarlune")
    for number in (11, 12):
        github.open(number, is_pull=True)
    github.review(11, "imarlune")
    github.merge(12, "imarlune")
    run(workspace, github)
    assert [who for who, *_ in acts(workspace)] == ["imarlune", "imarlune"]


def test_the_reviews_and_the_merge_of_a_pull_request_spend_its_amount_once(workspace, github):
    workspace.write("rules/main.rules", rule("total(tgt, 30) + total(approved_by, 30) > 0"))
    for number, reviewers in ((11, ("obrenlow", "imarlune")), (12, ("imarlune",))):
        github.open(number, "Order a rack for $4,000", is_pull=True)
        for login in reviewers:
            github.review(number, login)
    github.merge(11, "torrel")
    run(workspace, github)
    ordered = sorted(workspace.rows("decisions"), key=lambda one: (one["document"], one["end"]))
    seen = [workspace.why(one["id"])["rules"][0]["values"] for one in ordered]
    assert [one["total(tgt, 30)"] for one in seen] == [4000] * 4
    # It is no less hers for somebody else having approved it first.
    assert seen[-1]["total(approved_by, 30)"] == 8000


def test_a_single_digit_is_an_issue_only_where_there_is_one(workspace, github):
    notes = {
        "a": "---\ndate: 2026-05-05\n---\nDecision: we will not ship PR 7.",
        "b": "Decision: issue 7 gets a second tester.",
        "c": "## Pull request 7\n\nDecision: we ask legal.",
        "d": "Decision: we ship PR 8.",
        "e": "Decision: we will issue 7 refunds.",
        "f": "Decision: we print issue 7 of the newsletter.",
        "g": "Decision: we ship ~~PR 7~~ the installer.",
    }

    def numbered():
        names = workspace.names()
        return {
            one["document"]: name for one in workspace.rows("decisions") if "#" in (name := names.get(one["topic"], ""))
        }

    run(workspace, github, **notes)
    assert numbered() == {}
    github.open(7, is_pull=True)
    github.merge(7, "torrel")
    run(workspace, github)
    assert numbered() == dict.fromkeys(("a.md", "b.md", "c.md", "quorvane/shop/7.ghissue"), "quorvane/shop#7")
    assert [one["relation_type"] for one in workspace.rows("decisions") if one["reverses"]] == ["MERGES"]
    assert workspace.exported() == workspace.exported_afresh()


def test_a_number_means_the_issue_of_the_only_repository_that_has_it_or_of_the_one_named(workspace, github):
    github.open(11, body="Decision: this waits for #12.")
    github.open(12)
    notes = {
        "a": "Decision: we ship PR 12.",
        "b": "Decision: the shop gets issue 12.",
        "c": "Oda Brenlow approved invoice #12.",
    }

    def topics():
        return [
            workspace.names()[one["topic"]]
            for one in sorted(workspace.rows("decisions"), key=lambda one: one["document"])
        ]

    run(workspace, github, **notes)
    assert topics() == ["quorvane/shop#12", "quorvane/shop#12", "#12", "quorvane/shop#12"]
    github.name = "quorvane/site"
    github.delete(11)
    run(workspace, github)
    assert topics() == ["#12", "quorvane/shop#12", "#12", "quorvane/shop#12"]
    assert workspace.exported() == workspace.exported_afresh()


def test_minutes_and_github_make_one_history_and_a_rule_flags_the_merge(workspace, github):
    workspace.configure(f'sources = [".", "{github.address}"]')
    workspace.trust()
    workspace.write("rules/main.rules", rule('relation_type == "MERGES" and reverses is not None'))
    workspace.write(
        "rules/more.rules",
        rule('percent > 0.2 and approved_by is None and relation_type == "APPROVES"').replace("limit", "unapproved", 1),
    )
    minutes = ["we will not ship PR 123", "we will do issue 124", "we close #125", "#126 drops the old Android login"]
    workspace.write("2026-05-05.md", "".join(f"Decision: {one}.\n\n" for one in minutes))
    workspace.write("staff.csv", STAFF)
    for number in (123, 126):
        github.open(number, "Drop the captcha, for a 25% discount", is_pull=True)
        github.review(number, "imarlune")
        github.merge(number, "torrel")
    for number in (124, 125):
        github.open(number, "Drop the Android app")
        github.close(number, "imarlune", "not_planned")
    assert workspace.run().ok

    decisions = {one["id"]: one for one in workspace.rows("decisions")}
    links = {(one["text"][:24], decisions[one["reverses"]]["text"]) for one in decisions.values() if one["reverses"]}
    assert links == {
        ("Approved quorvane/shop#1", "we will not ship PR 123."),
        ("Merged quorvane/shop#123", "we will not ship PR 123."),
        ("Closed quorvane/shop#124", "we will do issue 124."),
    }
    [flagged] = [one for one in decisions.values() if one["outcome"] == "FLAG"]
    assert (flagged["document"], flagged["approved_via"]) == ("github://quorvane/shop/123.ghissue", "github")
    stands, history = workspace.kg("show", "#123").output.split("How it got there")
    assert "FLAG  Tavi Orrel MERGES quorvane/shop#123" in stands
    assert "We will not ship PR 123" in history
    assert "possible" not in workspace.kg("review", "--json").output


def test_an_accepted_approval_outlasts_later_talk_and_covers_nobody_elses(workspace, github):
    workspace.write("rules/main.rules", rule("percent > 0.2"))
    github.open(12, "Raise the discount to 25%", is_pull=True)
    comment, review = github.comment(12, "obrenlow", "Looking."), github.review(12, "imarlune")
    run(workspace, github)
    [approval] = workspace.rows("decisions")
    assert workspace.kg("review", "--accept", approval["id"]).exit_code == 0
    github.edit(comment, "Looking at it, and at length.")
    run(workspace, github)
    assert "Nothing awaits review" in workspace.kg("review").output
    github.dismiss(review, "torrel")
    github.review(12, "obrenlow")
    run(workspace, github)
    assert "obrenlow APPROVES" in workspace.kg("review").output
