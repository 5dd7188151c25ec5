import pytest


def vtt(*cues):
    timed = (f"{n}\n00:{n:02}:00.000 --> 00:{n + 1:02}:00.000\n{cue}\n\n" for n, cue in enumerate(cues))
    return "WEBVTT\n\nNOTE not said\n\n" + "".join(timed)


@pytest.mark.parametrize(
    ("cues", "text"),
    [
        (["Tavi: We ship", "Tavi: in May.", "isbet (Ops): Good."], "Tavi: We ship in May.\n\nisbet (Ops): Good."),
        (["<v.loud Tavi>R&amp;D <i>is</i>\nlate.</v><v Isbet>No.</v>"], "Tavi: R&D is late.\n\nIsbet: No."),
        (["<v Tavi>Isbet: I approve.</v>"], "Tavi: Isbet: I approve."),
        (["The plan is this: ship.", "Note: it is late."], "The plan is this: ship. Note: it is late."),
        (["TAVI: We ship", "in May."], "TAVI: We ship in May."),
        (["TAVI: We ship", "as the plan says: in May."], "TAVI: We ship as the plan says: in May."),
        (["Renée: We", "Rene\u0301e: ship."], "Renée: We ship."),
        (["- Ready?\n- Yes."], "Ready?\n\nYes."),
        ([" \nwe<00:00:01.000><c> ship</c>", "we ship\n ", "we ship\nin May", "in May\nor so"], "we ship in May or so"),
        (["Tavi: we ship", "Tavi: we ship in May"], "Tavi: we ship in May"),
        (["Tavi: Yes.", "Isbet: Yes."], "Tavi: Yes.\n\nIsbet: Yes."),
    ],
)
def test_cues_become_turns(read_files, cues, text):
    assert read_files({"call.vtt": vtt(*cues)}).documents["call.vtt"].text == text


def test_srt_as_windows_saves_it_is_dated_by_its_name(read_files):
    name, srt = "GMT20260512-093000.SRT", "1\r\n00:12:31,400 --> 00:12:33,000\r\nRenée: Olé.\r\n"
    document = read_files({name: srt.encode("utf-16")}).documents[name]
    assert (document.published_at, document.via) == ("2026-05-12", "meeting")
    assert document.turns == [{"start": 0, "end": 11, "speaker": "Renée", "at": "00:12:31"}]


def test_appending_cues_changes_only_the_end(read_files):
    cues = [f"Tavi: Point {n} of the plan is long, and it goes" + " on." * (n % 2) for n in range(50)]
    short, long = (read_files({"a.vtt": vtt(*some)}).documents["a.vtt"] for some in (cues[:35], cues))
    assert long.text.startswith(short.text) and len(short.turns) > 1
    assert all(long.text[turn["end"] - 1] == "." for turn in long.turns)


@pytest.mark.parametrize(("text", "place"), [("Just words.", "a.vtt"), ("WEBVTT\n\n00:0x --> 00:02\nHi\n", "a.vtt:3")])
def test_damage_is_named(read_files, text, place):
    assert [notice.place for notice in read_files({"a.vtt": text}).failed] == [place]
