from datetime import date

import pytest

from kg_pipeline.text.date_forms import dates_in
from kg_pipeline.text.dates import resolve

TUESDAY = date(2026, 5, 12)
LAST_DAYS = [
    (written, day)
    for day, spellings in {
        "2026-05-13": "noon tomorrow|two days ahead of Friday|the end of the day tomorrow",
        "2026-05-14": "the day after tomorrow|the day before Friday|EOD the day after tomorrow",
        "2026-05-15": "5pm on Friday|Friday|next Friday",
        "2026-05-19": "a week from today|a week today",
        "2026-05-20": "a week tomorrow|tomorrow week|the 20th|Monday-Wednesday next week|the Wednesday of next week",
        "2026-05-22": "a week from Friday|Friday week|the Friday after next|a week on Friday|Friday the 22nd"
        "|next Friday, May 22|Friday (May 22)|Fri 5/22|Friday morning next week|two Fridays from now|Friday 22nd"
        "|Friday 22 May|Friday 22|Friday, the 22nd of May|ten days from now|today + 10 days|a week from this Friday",
        "2026-05-24": "EOW next week|the end of next week|early next week",
        "2026-05-25": "the start of the week after next",
        "2026-05-26": "one week from next Tuesday",
        "2026-05-27": "tomorrow fortnight",
        "2026-05-28": "two weeks on Thursday",
        "2026-05-29": "the Friday before June 1|Friday in two weeks|the last Friday of the month"
        "|two weeks and three days from today|one week prior to June 5|two days before month-end",
        "2026-05-31": "the week after next|the end of the week after next|the week before June 5",
        "2026-06-01": "the first Monday of next month|a fortnight from Monday|the first of June"
        "|the first Monday of the month|Monday fortnight",
        "2026-06-02": "3 days before June 5|the day after the first Monday in June",
        "2026-06-03": "three weeks from tomorrow|tomorrow in three weeks|two days earlier than June 5|June 1 to 3",
        "2027-06-03": "June 1 - June 3, 2027",
        "2026-06-04": "Thursday the 4th",
        "2026-06-05": "June fifth|next month on the 5th|June 5|the first Friday after June 1"
        "|3 weeks from Friday, May 15|the night of June 5",
        "2026-06-07": "the end of the first week of June",
        "2026-06-08": "the Monday after June 5",
        "2026-06-10": "Wednesday in the week of June 8",
        "2026-06-11": "Thursday of the second week of June",
        "2026-06-12": "three weeks after the Friday after next|a month from today",
        "2026-06-14": "the second week of June|the week of June 8|the first two weeks of June",
        "2026-06-15": "the first half of June|the 15th of next month|the second Monday after June 1",
        "2026-06-19": "two weeks after June 5|June 5 + 2 weeks",
        "2026-06-21": "June the twenty-first|the twenty-first of June",
        "2026-06-26": "the last Friday in June|the last Fri in June|the last Friday next month",
        "2026-06-30": "the last day of June|the last week of June|the middle of June|the final day of the quarter"
        "|the last day of next month|next month",
        "2026-07-01": "the first day of Q3|thirty (30) days after June 1",
        "2026-07-03": "Friday in the first week of July",
        "2026-07-05": "June 5 plus 30 days",
        "2026-07-15": "one month from June 15",
        "2026-07-21": "the 3rd week of July",
        "2026-07-31": "the month after next",
        "2026-09-09": "120 days from today|one hundred and twenty days from today",
        "2026-09-28": "two days before the end of Q3",
        "2026-09-30": "the last month of Q3|the end of Q3",
        "2026-11-03": "the Tuesday after the first Monday in November",
        "2026-11-12": "half a year from today",
        "2026-11-19": "the third Thursday of November",
        "2026-12-31": "the end of the second half of the year",
        "2027-01-04": "the first Monday in 2027",
        "2027-03-31": "six months after the end of Q3|Q1 next year",
        "2027-05-13": "a year and a day from today",
        "2027-05-18": "a year from next Monday",
        "2027-06-05": "June 5 next year|the fifth of June 2027|June 5 in 2027|June 5th, next year",
        "2027-06-25": "the last Friday in June next year",
        "2027-06-30": "next year in June",
        "2027-07-13": "the 2nd Tuesday in July 2027",
        "2027-11-25": "the last Thursday in November 2027",
        None: "30 days after signing|10 business days from Monday|Friday or Monday|Friday the 23rd"
        "|Friday of the following week|June 5 or 6|5 or 6 June|June or July|Friday or so|Friday-ish|Thursday/Friday"
        "|tomorrow or the day after|June 30 or the launch, whichever comes first|the Friday before the launch"
        "|the Monday after Easter|the last Friday of the sprint|the first business day of June"
        "|the last working day of the month|the fifth Friday in June|the second to last Friday in June"
        "|a few days after Friday|a couple of weeks from tomorrow|2-3 weeks from today|two or three days after Monday"
        "|48 hours before Friday|the end of the month following signing|fiscal Q3|Q3 of next fiscal year"
        "|the following Friday|every other Friday|the weekend after June 5|three weeks into Q3|the eve of June 5"
        "|the night before Friday|a week and a half from Friday|week 2 of June"
        "|the last Friday before Christmas|June 5 the year after next|June 5 of the following year"
        "|March two years from now|Q3 FY27|FY27 Q3|the end of the fiscal year|the end of the financial year"
        "|45 days from the invoice date|five working days before June 5|two sprints from Monday|72 hours from now"
        "|a week or two from Friday|Friday (or Monday)|Friday or early next week|Monday, Tuesday or Wednesday"
        "|June 5/6|June 5 or thereabouts|June 5 or July 3|this time next week|this time next year|a Friday in June"
        "|the Friday following the audit|Monday after Easter|Friday week after next|2 wks from Friday"
        "|the weekend of June 6|Friday this week or next|this Friday or next|the 5th or the 6th|Friday but one"
        "|June 5 less two days|in 6 days after signing|Black Friday|Easter Monday|summer 2027|week 24 of 2027"
        "|Friday in June|the Friday closest to June 5|the Monday on or after June 5|net 30 from June 1|Friday week 24"
        "|June's last Friday|3w from tomorrow|June 1 and 2, 2027",
    }.items()
    for written in spellings.split("|")
]


@pytest.mark.parametrize(("written", "last"), LAST_DAYS)
def test_a_date_is_taken_whole_and_then_is_read_whole_or_unknown(written, last):
    assert [found[0] for found in dates_in(f"Send it by {written}.")] == [written]
    period = resolve(written, TUESDAY)
    assert (period and period.last.isoformat()) == last


@pytest.mark.parametrize(
    "rest",
    [
        "at the latest",
        "or earlier",
        "before the board meets",
        "so that we can sign",
        "or Tavi will",
        "for 3 seats",
        "in Essary",
    ],
)
def test_the_words_after_a_date_that_do_not_change_it_are_left(rest):
    assert [found[0] for found in dates_in(f"Send it by Friday {rest}.")] == ["Friday"]


@pytest.mark.parametrize(
    ("prefer", "day"), [("future", "2027-05-03"), ("past", "2026-05-04"), ("nearest", "2026-05-04")]
)
def test_a_reckoned_day_recurs_as_a_named_one_does(prefer, day):
    assert resolve("the first Monday in May", TUESDAY, prefer=prefer).first.isoformat() == day
