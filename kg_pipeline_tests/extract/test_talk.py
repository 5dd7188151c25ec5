"""What the shipped model finds in everyday speech, with the default methods."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline.extract.talk_reader import TalkReader
from kg_pipeline.schema.reports import Progress
from kg_pipeline.sources.chunks import chunks_of
from kg_pipeline_tests.extract.reading import call
from kg_pipeline_tests.folders import QuickFolder

DECIDED = {
    "lgtm, ship it": "affirmed",
    "ok, going with postgres": "affirmed",
    "let's not do the rewrite": "denied",
    "Any objection? … None. Then it's in.": "affirmed",
    "alright we're sticking with the old vendor then": "affirmed",
    "no, we're dropping the android app": "denied",
}
UNDECIDED = [
    "I don't remember that we ever agreed to that.",
    "Decision on the release date",
    "Q2 revenue was $800,000.",
    "did anyone decide which vendor we use?",
]
TURNS = [
    ("Isbet Marlune", "Can you make me a co-host?"),
    ("Tavi Orrel", "Sure."),
    ("Isbet Marlune", "Tavi, can you review the contract by Friday?"),
    ("Tavi Orrel", "Will do."),
    ("Isbet Marlune", "I'll book the hall tomorrow. Actually, scratch that."),
    ("Tavi Orrel", "I'll send the quote."),
    ("Isbet Marlune", "Thanks."),
    ("Tavi Orrel", "I sent the quote."),
]


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder = QuickFolder(tmp_path_factory.mktemp("talk"))
    folder.configure(methods=["patterns", "ner"])
    for n, said in enumerate([*DECIDED, *UNDECIDED, "An upcoming task is testing the importer."]):
        folder.write(f"note{n}.md", said)
        folder.write(f"said{n}.vtt", f"WEBVTT\n\n00:01.000 --> 00:04.000\n<v Isbet Marlune>{said}\n")
    cues = (f"00:{n:02}.000 --> 00:{n + 1:02}.000\n{name}: {words}\n" for n, (name, words) in enumerate(TURNS))
    folder.write("call.vtt", "WEBVTT\n\n" + "\n".join(cues))
    for name in ("call.txt", "call.md"):
        folder.write(name, "".join(f"{name}: {words}\n" for name, words in TURNS))
    folder.write("terms.md", "ok, going with the rack from Quorvane. It costs $9,000.")
    folder.write(
        "asked.txt",
        "Tavi: Can we get the new rack for $7,000?\nIsbet: Okay, we decided to do it.\nTavi: Thanks.\nIsbet: Bye.",
    )
    folder.write("event.md", "An upcoming event is going to Essary this weekend.")
    folder.write("lower.md", "asked tavi to move the dashboards from grafana to datadog")
    chat = [("Tavi", "can we get the $24,000 rack?"), ("Ondine", "lunch anyone"), ("Isbet", "yep fine by me, order it")]
    folder.write("chat.txt", "".join(f"5/13/26, 9:0{n} AM - {who}: {words}\n" for n, (who, words) in enumerate(chat)))
    assert folder.run().ok
    return folder


def found(team, table, document):
    return [row for row in team.rows(table) if row["document"] == document]


@pytest.mark.parametrize("form", ["note{}.md", "said{}.vtt"])
def test_everyday_speech_is_a_decision_with_its_stance_or_is_none(team, form):
    stances = {
        said: [row["polarity"] for row in found(team, "decisions", form.format(n)) if row["polarity"] != "proposed"]
        for n, said in enumerate([*DECIDED, *UNDECIDED])
    }
    assert stances == {said: [stance] for said, stance in DECIDED.items()} | {said: [] for said in UNDECIDED}
    (task,) = found(team, "records", form.format(len(stances)))
    assert (task["class"], task["title"]) == ("Task", "Testing the importer")


@pytest.mark.parametrize("name", ["call.vtt", "call.txt", "call.md"])
def test_a_call_gives_the_same_tasks_however_it_is_saved_and_a_favour_is_none(team, name):
    tasks = [
        (one["fields"]["owner"], one["title"], one["fields"]["status"])
        for one in team.tasks()
        if one["document"] == name
    ]
    assert tasks == [
        ("Tavi Orrel", "Review the contract by Friday", "open"),
        ("Isbet Marlune", "Book the hall tomorrow", "cancelled"),
        ("Tavi Orrel", "Send the quote", "done"),
    ]


def test_an_event_is_named_without_its_date(team):
    assert [row["title"] for row in found(team, "records", "event.md")] == ["Going to Essary"]


def test_an_answer_takes_in_the_request_some_turns_back(team):
    (decision,) = (one for one in team.decisions() if one["document"] == "chat.txt")
    assert (decision["relation_type"], decision["amount"], decision["method"]) == ("APPROVES", 24_000, "talk")
    assert decision["src_name"].startswith("Isbet") and "lunch" not in decision["text"]


@pytest.mark.parametrize(("name", "amount"), [("terms.md", 9000), ("asked.txt", 7000)])
def test_an_amount_beside_the_words_that_settle_it_reaches_the_rules(team, name, amount):
    assert [row["amount"] for row in found(team, "decisions", name) if row["polarity"] == "affirmed"] == [amount]


def test_names_in_lower_case_and_tools_are_found(team):
    assert [row["text"] for row in found(team, "mentions", "lower.md")] == ["tavi", "grafana", "datadog"]


PIECES = st.sampled_from(
    [*DECIDED, "I'll send it", "[SEP]", "> ", "\n", "- ", "🎉", "`", '"', "…", "x" * 300, ". " * 300]
)


@settings(max_examples=25)
@given(st.lists(st.lists(PIECES | st.text(max_size=4), min_size=1, max_size=4).map(" ".join), min_size=1, max_size=3))
def test_any_text_gives_the_same_finds_again_each_inside_its_chunk(turns):
    reader, document = TalkReader(Progress()), call(*((f"P{n % 2}", said) for n, said in enumerate(turns)))
    reader.prepare()
    for chunk in chunks_of(document):
        finds = reader.extract(view := reader.view(document, chunk))
        assert all(0 <= one.start < one.end <= len(chunk.text) for one in (*finds.decisions, *finds.records))
        assert reader.extract(view) == finds


TITLES = {
    **dict.fromkeys(["Rejected", "Declined", "Not approved"], "denied"),
    **dict.fromkeys(["Decisions needed", "For approval", "Proposed"], "proposed"),
}


def test_what_is_listed_as_refused_or_waiting_is_not_affirmed(tmp_path):
    folder = QuickFolder(tmp_path)
    folder.configure(methods=["patterns", "ner"])
    items = "- Go with Quorvane for $40,000\n- Laptops: $9,000\n- Ordered chairs for $700\n- Move to Postgres\n"
    forms = ["## {}\n\n", "{}:\n", "{}\n\n", "# Board\n\n## {}\n\nWe drop the app.\n\n### Costs\n\n"]
    notes = {f"{title} {n}.md": (title, form) for title in TITLES for n, form in enumerate(forms)}
    for name, (title, form) in notes.items():
        folder.write(name, form.format(title) + items)
    assert folder.run().ok
    for name, (title, _) in notes.items():
        rows = found(folder, "decisions", name)
        assert {row["polarity"] for row in rows} == {TITLES[title]}, name
        assert sorted(row["amount"] for row in rows if row["amount"]) == [700, 9000, 40000], name
