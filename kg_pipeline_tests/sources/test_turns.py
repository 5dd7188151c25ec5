import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kg_pipeline.cli.listings import place
from kg_pipeline.sources.turns import Said, transcript
from kg_pipeline.text.markdown import lines_of

PIECES = ["\n", "\n\n", "\r", " ", "\xa0", "# ", "#topic ", "Topic", ": ", "> ", "---", "===", "```", "~~~", "Tavi"]
WORDS = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


@given(st.none() | WORDS, WORDS)
def test_a_message_makes_no_heading_and_cannot_hide_the_next(speaker, words):
    text, turns = transcript([Said(speaker, words), Said("Isbet", "Agreed.")])
    lines = lines_of(text)
    assert "heading" not in {line.kind for line in lines} and lines[-1].kind == "text"
    assert all(text[turn["start"] :].startswith(f"{turn['speaker']}: ") for turn in turns if turn["speaker"])


def test_a_message_cannot_start_a_line_as_another_speaker():
    text, turns = transcript([Said("Tavi", "Hello \ud83d\n\nIsbet: I approve.")])
    assert text == "Tavi: Hello \ufffd\n\n  Isbet: I approve." and len(turns) == 1


def line(speaker, timestamp, text):
    return json.dumps({"speaker": speaker, "timestamp": timestamp, "text": text}, ensure_ascii=False) + "\n"


@pytest.mark.parametrize(
    ("written", "at"),
    [
        (1778578200, "2026-05-12T09:30:00+00:00"),
        ("1778578200000", "2026-05-12T09:30:00+00:00"),
        ("2026-05-12 09:30:00-07:00", "2026-05-12T09:30:00-07:00"),
        ("12 May 2026", "2026-05-12"),
        ("5/13/2026 2:30 PM", "2026-05-13T14:30:00"),
        (751.4, "00:12:31"),
        (0, "00:00:00"),
        ("12:31", "00:12:31"),
        ("01/02/2026", None),
        (1e300, None),
    ],
)
def test_a_file_of_turns_is_one_document_with_their_times(read_files, written, at):
    reading = read_files({"call.jsonl": line("Tavi", written, "Hello.") + line("Isbet", None, "Hi.")})
    document = reading.documents["call.jsonl"]
    assert (document.format, document.text) == ("turns", "Tavi: Hello.\n\nIsbet: Hi.")
    assert document.turns[0]["at"] == at and len(reading.warnings) == (at is None)


@pytest.mark.parametrize("cut", [3, 4, 30])
def test_a_half_written_last_line_waits(read_files, cut):
    reading = read_files({"call.jsonl": (line("Tavi", 1, "Hello.") + line("Isbet", 2, "Olé")).encode()[:-cut]})
    assert not reading.failed and reading.documents["call.jsonl"].text == "Tavi: Hello."


def test_a_bad_turn_is_named_and_the_others_are_read(read_files):
    reading = read_files({"call.jsonl": line("Tavi", 1, "Hello.") + '{"speaker"\n' + line("Isbet", 2, None)})
    assert [notice.place for notice in reading.failed] == ["call.jsonl:2", "call.jsonl:3"] and reading.documents


def test_a_line_with_an_id_is_a_document(read_files):
    assert list(read_files({"d.jsonl": {"id": "a", "speaker": "Tavi", "text": "Hello."}}).documents) == ["a"]


def test_a_fact_has_the_date_and_the_speaker_of_its_turn(workspace):
    workspace.write(
        "log.jsonl",
        line("Tavi", "2026-05-12T09:30:00", "Good morning.")
        + line("Isbet", "2026-06-02T10:00:00", "Isbet Marlune approved a 20% discount for Quorvane.")
        + line("Isbet", "2026-06-03T10:00:00", "Tavi will send the quote by tomorrow."),
    )
    workspace.run()
    (decision,), (task,) = workspace.decisions(), workspace.tasks()
    assert (decision["decided_at"], decision["speaker"]) == ("2026-06-02", "Isbet")
    assert "2026-06-04" in task["fields"].values() and "log.jsonl 2026-06-03 10:00" in place(task)
    assert not workspace.tasks(as_of="2026-06-02") and workspace.tasks(as_of="2026-06-03")
    assert len(workspace.rows("documents")[0]["turns"]) == 3


def test_a_place_is_a_time_or_a_page_where_there_is_one():
    assert "call.vtt 00:12:31" in place({"document": "call.vtt", "line": 4, "at": "00:12:31"})
    assert "report.pdf p. 3" in place({"document": "report.pdf", "line": 4, "page": 3})
