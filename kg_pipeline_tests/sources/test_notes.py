import pytest

from kg_pipeline.sources.files import UnreadableError
from kg_pipeline.sources.formats.markdown import read_note
from kg_pipeline_tests.extract.reading import found_in


def read(text, name="a.md"):
    warnings = []
    return read_note(name, "markdown", text, warnings), warnings


@pytest.mark.parametrize(
    "tags", ["[Sales, q3]", "Sales, q3", "Sales q3", "#Sales #q3", '\n  - Sales\n  - "#q3"', "\n\t- Sales\n\t- q3"]
)
def test_tags_are_read_however_they_are_written(tags):
    assert read(f"---\nTags: {tags}\n---\ntext")[0].tags == ["Sales", "q3"]


@pytest.mark.parametrize(
    ("name", "text", "day"),
    [
        ("a.md", "---\ndate: 2026-05-12\n---\nDate: 2020-01-01", "2026-05-12"),
        ("a.md", "---\ndate: 12 May 2026\n---\n", "2026-05-12"),
        ("a.md", "---\ndate: 2026-05-12 09:30\n---\n", "2026-05-12T09:30:00"),
        ("a.md", "# Weekly\n\n**Date:** May 12, 2026\n", "2026-05-12"),
        ("a.md", "# Weekly, 12 May 2026\n", "2026-05-12"),
        ("standup 2026-05-12.md", "Nothing new.", "2026-05-12"),
        ("a.md", "The lease ends on 12 May 2026.", None),
    ],
)
def test_the_date_comes_from_the_content_or_the_name(name, text, day):
    assert read(text, name)[0].published_at == day


@pytest.mark.parametrize("written", ["01/02/2026", "2026-13-45", "soon"])
def test_an_unclear_date_is_reported_and_never_guessed(written):
    document, (warning,) = read(f"---\ndate: {written}\n---\ntext")
    assert document.published_at is None and written in warning.reason and "YYYY-MM-DD" in warning.reason


@pytest.mark.parametrize(
    ("text", "title"), [("---\ntitle: No\n---\n# B", "No"), ("# The **plan**", "The plan"), ("x", "a")]
)
def test_the_title_is_declared_or_the_heading_or_the_name(text, title):
    assert read(text)[0].title == title


@pytest.mark.parametrize("line", ["title: Plan: part two", "title: *alias"])
def test_broken_front_matter_is_named_by_its_line(line):
    with pytest.raises(UnreadableError, match="quotes") as caught:
        read(f"---\nvia: slack\n{line}\n---\ntext")
    assert caught.value.line == 3


def test_text_between_two_rules_is_no_front_matter():
    assert read("---\nKestrow uses Redfinch.\n---\nMore.")[0].body_start == 0


def test_an_escaped_emoji_and_a_wikilink_are_titles():
    assert read('---\ntitle: "Go \\ud83d\\ude80"\n---\n')[0].title == "Go 🚀"
    assert read("---\ntitle: [[Plan]]\n---\n")[0].title == "Plan"


@pytest.mark.parametrize("null", ["null", "NULL", "~", ""])
def test_a_null_in_front_matter_is_absent(read_files, null):
    front = "".join(f"{key}: {null}\n" for key in ("title", "via", "date", "tags", "url"))
    reading = read_files({"a.md": f"---\n{front}---\nHello.", "b.md": '---\ntitle: "null"\n---\nHello.'})
    document = reading.documents["a.md"]
    assert (document.title, document.via, document.published_at, document.tags, document.uri) == (
        "a",
        None,
        None,
        [],
        None,
    )
    assert reading.documents["b.md"].title == "null" and not reading.warnings


@pytest.mark.parametrize(
    "head",
    [
        "Created: May 12, 2026 9:30 AM\nLast Edited Time: June 2, 2026 4:00 PM\nTags: Sales, Weekly, Finance",
        "Created time: May 12, 2026 9:30 AM\nReviewers: Oda Brenlow, Tavi Orrel",
        "Created: May 1, 2026 9:30 AM\nDate: May 12, 2026",
        "| Created | @May 12, 2026 9:30 AM |",
        "| Date | Agenda | Notes |\n|---|---|---|\n\nDate: 12 May 2026",
        "Date | Agenda\n---|---\n\nDate: 12 May 2026",
    ],
)
def test_properties_under_a_title_give_the_date_and_no_speaker(read_files, head):
    reading = read_files({"a.md": f"# Weekly\n\n{head}\n\nAll is well."})
    assert reading.documents["a.md"].published_at == "2026-05-12" and not reading.warnings
    assert found_in(reading.documents["a.md"], "mentions") == []


@pytest.mark.parametrize("text", ["for ~$500 or so, in ~3 days", "in ~/a and ~/b for $500", "for $500 (~5~10 days)"])
def test_a_tilde_for_about_strikes_nothing(text):
    assert [one["text"] for one in found_in(f"Isbet approved it {text}.", "decisions")] == [
        f"Isbet approved it {text}."
    ]


@pytest.mark.parametrize("form", ["<!--\n{}\n-->", "<div hidden>\n\n{}\n\n</div>", "<del>{}</del>"])
def test_what_is_hidden_stays_so_across_chunks(form):
    assert found_in(form.format("\n\n".join(["## Old\n\nIsbet approved $500."] * 80)), "decisions") == []
