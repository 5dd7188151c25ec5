import re
import time
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline.text.date_forms import DATE, DURATION
from kg_pipeline.text.dates import Period, duration_end, find_day, resolve

TUESDAY = date(2026, 5, 12)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def days(span):
    first, _, last = span.partition("..")
    return Period(date.fromisoformat(first), date.fromisoformat(last or first))


def table(rows):
    return [(written, span) for span, spellings in rows.items() for written in spellings.split("|")]


ABSOLUTE = table(
    {
        "2026-05-12": "2026-05-12|2026/05/12|20260512|12.05.2026|12 May 2026|May 12th, 2026|12-May-2026|12-may-26"
        "|the 12th of May, 2026|2026-05-12T23:30:00-08:00|2026-05-12 00:10:00.123Z|Tue, 12 May 2026 23:30:00 -0800"
        "|Tuesday, May 12, 2026|12\u00a0May\u00a02026|12MAY2026",
        "2026-05-13": "5/13/2026|13/5/2026|5/13/26|13-05-2026",
        "2026-05-05": "05/05/2026",
        "2026-02-01": "01.02.2026",
        "2026-05-01..2026-05-31": "May 2026|2026-05|05/2026|May of 2026|May '26",
        "2026-07-01..2026-09-30": "Q3 2026|2026-Q3|2026Q3|Q3'26|the third quarter of 2026",
        "2026-10-01..2026-12-31": "the last quarter of 2026",
        "2026-07-01..2026-12-31": "H2 2026|the second half of 2026",
        "2027-01-01..2027-12-31": "2027",
        "2027-12-31": "the end of 2027|year-end 2027|EOY 2027",
        "2028-02-29": "end of February 2028",
    }
)
RELATIVE = table(
    {
        "2026-05-12": "today|Tuesday|Tuesday, May 12|May 12|12 May|EOD|end of day|close of business",
        "2026-05-11": "yesterday|last Monday",
        "2026-05-13": "tomorrow|EOD tomorrow",
        "2026-05-14": "the day after tomorrow",
        "2026-05-15": "Friday|Fri|this Friday|next Friday|EOD Friday|end of day Friday",
        "2026-05-22": "Friday next week",
        "2026-05-19": "next Tuesday|in a week",
        "2026-05-05": "last Tuesday|Tuesday, May 5",
        "2026-05-09": "3 days ago",
        "2026-05-26": "in two weeks|two weeks from now",
        "2026-05-17": "EOW|the end of the week",
        "2026-05-31": "EOM|end of month|the end of the month|end of May|month-end",
        "2026-06-01": "the start of next month",
        "2026-06-30": "EOQ|end of this quarter|the end of next month",
        "2026-09-30": "Sept. 30|end of Q3|30 Sep",
        "2026-12-31": "EOY|year-end|the end of the year",
        "2027-03-31": "end of March",
        "2028-02-29": "February 29",
        "2026-05-04..2026-05-10": "last week",
        "2026-05-01..2026-05-31": "May|may|this month",
        "2026-06-01..2026-06-30": "next month|June|mid-June",
        "2027-03-01..2027-03-31": "March|next March|March next year",
        "2026-03-01..2026-03-31": "last March|March of this year",
        "2026-04-01..2026-06-30": "Q2|this quarter",
        "2026-01-01..2026-03-31": "last quarter",
        "2026-07-01..2026-09-30": "Q3|the third quarter|next quarter",
        "2026-01-01..2026-06-30": "H1|the first half of the year",
        "2027-01-01..2027-12-31": "next year",
    }
)


@pytest.mark.parametrize(("written", "span"), ABSOLUTE)
def test_a_date_with_a_year_needs_no_anchor(written, span):
    assert resolve(written, None) == resolve(written, date(1999, 1, 1)) == days(span)


@pytest.mark.parametrize(("written", "span"), RELATIVE)
def test_a_relative_date_follows_the_anchor_and_is_unknown_without_one(written, span):
    assert resolve(written, TUESDAY) == days(span)
    assert resolve(written, None) is None


@pytest.mark.parametrize("flags", [0, re.IGNORECASE | re.VERBOSE])
def test_the_pattern_takes_each_expression_whole_under_any_flags(flags):
    host = re.compile(rf"until\s({DATE})", flags)
    assert host.groups == 1
    for written, _ in ABSOLUTE + RELATIVE:
        for tail in (".", " unless renewed", ", then stop", ""):
            assert host.findall(f"Valid until {written}{tail}") == [written]


@pytest.mark.parametrize(
    "text",
    [
        "We may ship",
        "This may work, and option 2 may not",
        "May I ask?",
        "They march on",
        "release 2.1",
        "version 1.2.3",
        "2000 stickers",
        "2000 of them, see issues/1997",
        "$2000 or 2000 USD",
        "issue 2019, #2020, CVE-2021-44228",
        "10.0.12.2026",
        "Jan sat in the sun",
        "the mayor's marketing decision",
        "a day of the week",
        "the first half of the meeting",
    ],
)
def test_the_pattern_leaves_other_words_and_numbers_alone(text):
    assert re.findall(DATE, text) == []


@pytest.mark.parametrize(
    "written",
    ["", "soon", "month", "01/02/2026", "2026-02-30", "February 30", "13/13/2026", "Q5", "Q3 FY26", "in 9999 years"],
)
def test_what_is_ambiguous_or_impossible_is_unknown(written):
    assert resolve(written, TUESDAY) is None


@pytest.mark.parametrize(
    ("written", "prefer", "first"),
    [
        ("Q3", "past", "2025-07-01"),
        ("Q2", "past", "2026-04-01"),
        ("March", "nearest", "2026-03-01"),
        ("July", "nearest", "2026-07-01"),
        ("Friday", "past", "2026-05-08"),
        ("next Friday", "past", "2026-05-15"),
        ("end of May", "past", "2026-05-31"),
    ],
)
def test_prefer_chooses_the_occurrence_unless_one_is_current(written, prefer, first):
    assert resolve(written, TUESDAY, prefer=prefer).first.isoformat() == first


@pytest.mark.parametrize(
    ("written", "start", "last"),
    [
        ("6 months", "2026-05-12", "2026-11-11"),
        ("half a year", "2026-01-01", "2026-06-30"),
        ("two weeks", "2026-05-12", "2026-05-25"),
        ("a year", "2024-02-29", "2025-02-28"),
        ("90 days", "2026-01-01", "2026-03-31"),
        ("thirty (30) days", "2026-01-01", "2026-01-30"),
        ("one month", "2026-01-31", "2026-02-28"),
        ("twenty-four months", "2026-01-01", "2027-12-31"),
        ("a year and a half", "2026-01-01", "2027-06-30"),
        ("1.5 years", "2026-01-01", "2027-06-30"),
    ],
)
def test_a_duration_ends_on_its_last_included_day(written, start, last):
    assert re.findall(DURATION, f"valid for {written}.") == [written]
    assert duration_end(written, date.fromisoformat(start)) == date.fromisoformat(last)


@pytest.mark.parametrize("written", ["0 days", "a while", "1.5 months", "5 business days", "9999 years"])
def test_a_duration_with_no_definite_end_is_unknown(written):
    assert duration_end(written, TUESDAY) is None


@pytest.mark.parametrize(
    ("text", "day"),
    table(
        {
            "2026-05-12": "standup_2026_05_12.md|20260512-notes.md|2026/05/12/notes.md|GMT20260512-101500.vtt"
            "|notes-12-may-2026.md|12.05.2026|01/02/2026, moved to 2026-05-12|2026-13-45 2026-05-12"
            "|12-13 May 2026|May 12, 2026 (follows 2026-05-05)|Item 3 May 12, 2026",
            "2017-03-15": "meeting.2017-03-15-18.00.log.txt",
            "2015-09-23": "2015-09-sept-23.md",
            "2019-06-06": "June 6, 2019 Meeting Notes|June 6-7, 2019",
            "2025-09-17": "Date: 2025-09-17:00:00Z",
            "2015-07-22": "July 22nd 2015",
        }
    ),
)
def test_the_first_complete_day_of_a_name_is_found(text, day):
    assert find_day(text) == date.fromisoformat(day)


@pytest.mark.parametrize(
    "text",
    ["May 2026", "May 12", "01/02/2026", "2026-02-30", "v2024.1.15", "a20260512f", "2015-08-sept-23", "1202605127"],
)
def test_a_name_without_a_sure_day_has_none(text):
    assert find_day(text) is None


@seeded
@given(st.dates(date(1900, 1, 1), date(2099, 12, 31)))
def test_a_formatted_day_reads_back(day):
    for shape in ("%Y-%m-%d", "%d.%m.%Y", "%B %d, %Y", "%a, %d %b %Y", "%d-%b-%Y", "%Y%m%d"):
        written = day.strftime(shape)
        assert resolve(written, None) == Period(day, day)
        assert find_day(f"notes_{written}.md") == day


@seeded
@given(st.dates(date(1900, 1, 1), date(2099, 12, 31)), st.integers(1, 9999))
def test_a_term_of_n_days_holds_n_days(start, count):
    assert duration_end(f"{count} days", start) == start + timedelta(count - 1)


@seeded
@given(st.text() | st.just("ſept 1 2026"), st.sampled_from([date.min, date.max]) | st.dates())
def test_no_text_and_no_anchor_raises(text, anchor):
    for written in (text, *(written for written, _ in RELATIVE[::3])):
        period = resolve(written, anchor)
        assert period is None or period.first <= period.last
    duration_end(text, anchor)
    duration_end("a year", anchor)
    find_day(text)


@pytest.mark.parametrize("unit", ["1", " ", "1-", "May ", "end of "])
def test_a_long_line_takes_linear_time(unit):
    text = unit * (15_000 // len(unit))
    started = time.process_time()
    re.findall(f"{DATE}|{DURATION}", text), find_day(text), resolve(text, TUESDAY)
    assert time.process_time() - started < 2
