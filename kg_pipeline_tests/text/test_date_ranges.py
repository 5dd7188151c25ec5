import re
from datetime import date

import pytest

from kg_pipeline.text.date_forms import DATE
from kg_pipeline.text.dates import resolve
from kg_pipeline.text.periods import at_precision
from kg_pipeline_tests.text.test_dates import TUESDAY, days, table

WITH_A_YEAR = table(
    {
        "2026-05-12..2026-05-14": "12–14 May 2026|May 12-14, 2026|12th to 14th of May 2026|2026-05-12 - 2026-05-14"
        "|between 12 and 14 May 2026|from May 12 through May 14, 2026|2026-05-12..2026-05-14|May 12, 2026 to May 14",
        "2025-03-01..2025-06-30": "March to June 2025|Mar-Jun 2025|between March and June 2025|March 2025 until June",
        "2025-11-01..2026-02-28": "November to February 2026|November 2025 to February",
        "2025-12-30..2026-01-02": "30 December – 2 January 2026",
        "2019-01-01..2022-12-31": "2019-2022|2019–22|between 2019 and 2022",
        "2026-01-01..2026-06-30": "Q1-Q2 2026|Q1 2026 to Q2 2026",
    }
)
WITHOUT = table(
    {
        "2026-05-12..2026-05-14": "May 12-14|12–14 May|today to Thursday",
        "2026-05-10..2026-05-14": "May 10-14",
        "2026-03-01..2026-06-30": "March to June",
        "2026-11-01..2027-02-28": "November to February",
        "2026-05-11..2026-05-15": "Monday to Friday",
        "2019-01-01..2026-05-11": "2019 to yesterday",
        "2026-05-13": "5/13|13/5",
        "2026-06-06": "6/6",
    }
)


@pytest.mark.parametrize(("written", "span"), WITH_A_YEAR)
def test_one_end_of_a_range_lends_the_other_its_year_or_month(written, span):
    assert resolve(written, None) == resolve(written, date(1999, 1, 1)) == days(span)


@pytest.mark.parametrize(("written", "span"), WITHOUT)
def test_what_names_no_year_follows_the_anchor(written, span):
    assert resolve(written, TUESDAY) == days(span)
    assert resolve(written, None) is None


@pytest.mark.parametrize(
    "written",
    ["2022-2019", "May 14-12", "12-14", "5/6", "24/7", "May 30-32", "12 to June", "March and June", "2026-13"],
)
def test_a_backward_or_ambiguous_range_is_unknown(written):
    assert resolve(written, TUESDAY) is None


@pytest.mark.parametrize(
    "written", ["May 12-14", "May 12–14, 2026", "12–14 May 2026", "2019-2022", "Q1-Q2 2026", "5/13"]
)
def test_the_pattern_takes_a_short_range_whole(written):
    assert re.findall(DATE, f"It holds since {written}, we hear.") == [written]


def test_the_pattern_leaves_fractions_and_ranges_of_numbers_alone():
    assert re.findall(DATE, "In 3/16 of cases, 1900-2000 users pay $1950-2000") == []


@pytest.mark.parametrize(
    ("written", "precision", "shown"),
    [
        ("end of March 2024", "day", "2024-03-31"),
        ("last week", "week", "2026-W19"),
        ("February 2024", "month", "2024-02"),
        ("Q3 2024", "quarter", "2024-Q3"),
        ("H2 2024", "half", "2024-H2"),
        ("2024", "year", "2024"),
    ],
)
def test_a_date_is_shown_as_exactly_as_it_was_written(written, precision, shown):
    period = resolve(written, TUESDAY)
    assert period.precision == precision
    assert {at_precision(day.isoformat(), precision) for day in period} == {shown}
