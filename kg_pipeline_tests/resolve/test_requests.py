"""Terms that come from the conversation, under a rule that flags more than $10,000."""

import json

import pytest

from kg_pipeline_tests.folders import rule

RACK = "May I order the $24,000 rack from Quorvane?"
DAY = 86_400
FIRST = 1_778_576_400
"""2026-05-12, in the morning."""


@pytest.fixture
def team(workspace):
    workspace.write("rules/limit.rules", rule('amount > 10000 and polarity == "affirmed"'))
    return workspace


def post(team, *messages):
    """Each is (second, speaker, text), and then the second of its thread or its reactions."""
    team.write("slack/channels.json", '[{"id": "C1", "name": "ops"}]')
    team.write("slack/users.json", "[]")
    for day in (0, 1):
        posted = [
            {"ts": str(FIRST + at), "user": who, "text": text}
            | dict(("reactions", one) if isinstance(one, list) else ("thread_ts", str(FIRST + one)) for one in more)
            for at, who, text, *more in messages
            if at // DAY == day
        ]
        team.write(f"slack/ops/2026-05-{12 + day}.json", json.dumps(posted))


def mail(team, name, sender, body, subject="Rack", day=12, answers=None):
    head = f"From: {sender} <a@example.com>\nDate: {day} May 2026 09:00 +0000\nMessage-ID: <{name}@example.com>\n"
    head += f"In-Reply-To: <{answers}@example.com>\n" if answers else ""
    team.write(f"{name}.eml", f"{head}Subject: {subject}\n\n{body}\n")


def settled(team):
    assert team.run().ok
    return [one for one in team.decisions() if one["polarity"] != "proposed"]


def terms(team):
    return [(one["src_name"], one["amount"], one["outcome"]) for one in settled(team)]


def test_a_reply_follows_the_mail_that_it_answers_as_that_arrives_changes_and_goes(team):
    mail(team, "reply", "Isbet Marlune", "Approved.", "Re: Rack", 13, answers="ask")
    (alone,) = settled(team)
    assert (alone["outcome"], alone["unreadable"]) == ("FLAG", ["amount", "percent"])

    mail(team, "ask", "Tavi Orrel", RACK)
    (linked,) = settled(team)
    assert (linked["id"], linked["amount"], linked["tgt_name"]) == (alone["id"], 24_000, "Quorvane")
    cited = [(one["document"], one["quote"]) for one in team.why(linked["id"])["evidence"]]
    assert cited == [("reply.eml", "Approved."), ("ask.eml", RACK)]
    assert not team.review_queue("possible")

    mail(team, "ask", "Tavi Orrel", RACK.replace("24,", "2,"))
    assert terms(team) == [("Isbet Marlune", 2000, "PASS")]
    exported = team.exported()
    assert exported == team.exported_afresh() and team.rebuild().ok and team.exported() == exported

    team.delete("ask.eml")
    assert settled(team) == [alone]


@pytest.mark.parametrize(
    ("body", "subject"),
    [
        (f"Fine by me.\n\nOn Tue, 12 May 2026 at 09:00, Tavi Orrel wrote:\n> Hi,\n>\n> {RACK}", "Re: Rack"),
        (f"ok\n\nFrom: Tavi Orrel\nSent: 12 May 2026 09:00\nTo: Isbet Marlune\nSubject: Rack\n\n{RACK}", "RE: Rack"),
        ("Approved.", "Re: Approval needed: $24,000 for the rack"),
    ],
)
def test_a_request_may_be_only_quoted_or_in_the_subject(team, body, subject):
    mail(team, "reply", "Isbet Marlune", body, subject)
    assert terms(team) == [("Isbet Marlune", 24_000, "FLAG")]


def test_an_answer_below_a_quoted_request_in_chat_is_the_speakers_own(team):
    post(team, (0, "Oda", "can i get a $90 mic?"), (9, "Isbet", f"&gt; {RACK}\nApproved."))
    assert terms(team) == [("Isbet", 24_000, "FLAG")]


def test_a_requests_dates_count_from_its_own_day(team):
    mail(team, "ask", "Tavi Orrel", "Can we give Quorvane 20% off until tomorrow?")
    mail(team, "reply", "Isbet Marlune", "Approved.", "Re: Rack", 20, answers="ask")
    assert [(one["percent"], one["valid_until"]) for one in settled(team)] == [(0.2, "2026-05-13")]


@pytest.mark.parametrize("answer", ["Approved.", "yes go", "+1", "👍", "<@U9> ok, do it"])
@pytest.mark.parametrize("where", [(DAY, 0), (60,)], ids=["in the thread next day", "after chatter"])
def test_a_short_answer_takes_the_amount_asked_for(team, answer, where):
    post(team, (0, "Tavi", RACK), (30, "Oda", "the printer is jammed again"), (where[0], "Isbet", answer, *where[1:]))
    assert terms(team) == [("Isbet", 24_000, "FLAG")]


@pytest.mark.parametrize(
    "answer",
    [
        "ok, let me check",
        "thanks",
        "approved?",
        "what is it for?",
        "yes but not this year",
        "Send it to finance first",
        "Go ahead and cancel it",
        "Happy birthday Oda!",
        "no clue, ask Oda",
    ],
)
def test_other_replies_approve_nothing_and_leave_the_figure_to_the_queue(team, answer):
    post(team, (0, "Tavi", RACK), (60, "Isbet", answer, 0))
    assert not settled(team) and [one["amount"] for one in team.review_queue("possible")] == [24_000]


@pytest.mark.parametrize(
    ("emoji", "by", "expected"),
    [
        ("+1::skin-tone-3", ["Isbet", "Oda"], [("Isbet", 24_000, "FLAG")]),
        ("white_check_mark", ["Isbet"], [("Isbet", 24_000, "FLAG")]),
        ("x", ["Isbet"], [("Isbet", 24_000, "PASS")]),
        ("eyes", ["Isbet"], []),
        ("+1", ["Tavi"], []),
    ],
)
def test_somebody_elses_reaction_answers_a_request(team, emoji, by, expected):
    post(team, (0, "Tavi", RACK, [{"name": emoji, "users": by}]))
    assert terms(team) == expected


@pytest.mark.parametrize("methods", [["patterns"], ["patterns", "ner"]])
@pytest.mark.parametrize(("first", "percent"), [("Can we give Brindle 5% off?", 0.05), ("Can I swap desks?", None)])
@pytest.mark.parametrize("at", [60, DAY])
def test_an_answer_takes_nothing_from_another_thread(team, methods, first, percent, at):
    team.configure(methods=methods)
    post(team, (0, "Oda", "Can we give Hallowick 70% off?"), (10, "Tavi", first), (at, "Isbet", "Approved.", 10))
    assert [(one["percent"], one["unreadable"]) for one in settled(team)] == [(percent, [])]


@pytest.mark.parametrize(
    ("answer", "amount"), [("Approved.", None), ("tavi: go ahead", 24_000), ("yes to the mic", 90)]
)
def test_of_two_open_requests_an_answer_takes_the_one_that_it_names_or_is_unreadable(team, answer, amount):
    post(team, (0, "Tavi", RACK), (10, "Oda", "can i get a $90 mic?"), (20, "Isbet", answer))
    (decision,) = settled(team)
    assert (decision["amount"], "amount" in decision["unreadable"]) == (amount, amount is None)


@pytest.mark.parametrize(
    ("said", "amount"),
    [
        ("Isbet approved the Quorvane renewal. It comes to $48,000.", 48_000),
        ("Isbet approved the Quorvane renewal.\n\nIt comes to $48,000.", 48_000),
        ("Tavi requested $30,000 for Quorvane. Isbet approved it.", 30_000),
        ("Tavi: Can we pay Quorvane $30,000?\nIsbet: Yes, go ahead.", 30_000),
        ("went ahead and ordered 20 laptops at $2,400 each", 48_000),
        ("bought $14,000 of credits", 14_000),
        ("fyi renewed the monitoring contract, 31k", 31_000),
        ("Isbet approved the plan.\n\nQ2 revenue was $800,000.", None),
    ],
)
def test_an_amount_reaches_the_rules_from_wherever_it_stands(team, said, amount):
    team.write("note.md", said)
    assert [(one["amount"], one["outcome"]) for one in settled(team)] == [(amount, "FLAG" if amount else "PASS")]
    assert not team.review_queue("possible")


@pytest.mark.parametrize(
    ("thread", "amount"),
    [
        (["Tavi: Can we renew Quorvane? It is $40,000 and saves us a hire.", "Isbet: Approved."], 40_000),
        ([f"Tavi: {RACK}", "Isbet: Approved, and add the $50 cable."], None),
        ([f"Tavi: {RACK}", "Isbet: Approved, up to $20,000."], 20_000),
        ([f"Tavi: {RACK}", "Tavi: shipping is $200", "Isbet: Approved."], None),
        ([f"Tavi: {RACK}", "Tavi: they came down to $21,000", "Isbet: Approved."], 21_000),
        ([f"Tavi: {RACK} Shipping comes to $200.", "Isbet: Approved."], None),
        (["Tavi: Can I get a $2,000 desk?", "Oda: Can I get a $30,000 van?", "Isbet: @Oda go ahead"], 30_000),
        (["Tavi: Any objections to me ordering the $24,000 rack?", "Isbet: Nope"], 24_000),
    ],
)
def test_no_smaller_figure_and_no_turn_of_phrase_takes_a_request_past_the_limit(team, thread, amount):
    post(team, *((n, *said.split(": ", 1), 0) for n, said in enumerate(thread)))
    assert terms(team) == [("Isbet", amount, "FLAG")]


def test_a_unit_price_whose_count_stands_elsewhere_is_unreadable(team):
    post(team, (0, "Tavi", "can we get 4 laptops?"), (5, "Tavi", "$4,200 each", 0), (9, "Isbet", "Approved.", 0))
    assert terms(team) == [("Isbet", None, "FLAG")]


def test_purging_a_request_erases_the_message_that_quoted_it(team):
    team.write("rules/limit.rules", rule("amount > 10000", "notify"))
    team.write("other.md", "Hello.")
    assert team.run().ok
    mail(team, "ask", "Tavi Orrel", RACK)
    mail(team, "reply", "Isbet Marlune", "Approved.", "Re: Rack", 13, answers="ask")
    assert team.run().ok and "24,000" in json.dumps(team.outbox(state=None))
    team.delete("ask.eml")
    team.purge("ask.eml")
    assert "24,000" not in json.dumps(team.outbox(state=None))


def test_a_bare_sum_is_read_before_a_word_that_only_looks_plural(team):
    post(team, (0, "Tavi", "the Quorvane renewal is 18k this yr, ok to sign?"), (9, "Isbet", "approved"))
    assert terms(team) == [("Isbet", 18_000, "FLAG")]


def test_a_later_decision_about_something_else_answers_nothing(team):
    asked = (0, "Tavi", "is the Quorvane contract ok to sign?"), (9, "Isbet", "approved")
    post(team, *asked, (20, "Joren", "lets go with Redfinch for the wiki"))
    assert [one["src_name"] for one in settled(team) if "Quorvane" in one["text"]] == ["Isbet"]


@pytest.mark.parametrize("words", ["wait no, sorry, no budget", "actually scratch that", "On second thoughts, no."])
def test_an_answer_that_is_taken_back_is_reversed_and_another_request_is_left_open(team, words):
    other = 12, "Joren", "can i book the $15,000 stand?"
    post(team, (0, "Tavi", RACK), (9, "Isbet", "yes"), other, (20, "Isbet", words))
    granted, withdrawn = settled(team)
    assert (withdrawn["polarity"], withdrawn["reverses"]) == ("denied", granted["id"])
    assert [one["amount"] for one in team.review_queue("possible")] == [15_000]
