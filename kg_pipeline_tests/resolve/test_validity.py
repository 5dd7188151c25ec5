from datetime import date

import pytest

from kg_pipeline.resolve.validity import resolve_validity
from kg_pipeline.text.periods import at_precision

TUESDAY = date(2026, 5, 12)


def shown(period):
    ends = (period.valid_from, period.valid_from_precision), (period.valid_until, period.valid_until_precision)
    return tuple(day and at_precision(day, precision) for day, precision in ends)


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        ("since March", None, ("2026-03", None)),
        ("in 2019", "during Q3 2024", ("2019", "2024-Q3")),
        ("March", "June 2025", ("2025-03", "2025-06")),
        ("March", "June 2027", ("2027-03", "2027-06")),
        ("1 May", "2027", ("2026-05-01", "2027")),
        ("November 2024", "February", ("2024-11", "2025-02")),
        ("2019", "yesterday", ("2019", "2026-05-11")),
        ("2019", "two years", ("2019", "2020-12-31")),
        (None, "in two weeks", (None, "2026-05-26")),
        ("2019-2022", None, ("2019", "2022")),
        ("from March to Q3 2025", None, ("2025-03", "2025-Q3")),
        (None, "2019-2022", ("2019", "2022")),
        ("Q1-Q2 2026", "Q1-Q2 2026", ("2026-Q1", "2026-Q2")),
        ("since 2019-2020", None, ("2019", None)),
        (None, "June 12-14", (None, "2026-06-14")),
        ("June 12-14", None, ("2026-06-12", "2026-06-14")),
        ("September", "July", ("2025-09", "2026-07")),
        ("2019–present", None, ("2019", None)),
    ],
)
def test_a_period_is_read_from_either_field_or_both(start, end, expected):
    period = resolve_validity(start, end, TUESDAY, "past")
    assert (shown(period), period.unreadable) == (expected, [])


def test_what_has_ended_did_so_in_the_past():
    assert shown(resolve_validity(None, "March", TUESDAY, "past", ended=True)) == (None, "2026-03")
    assert shown(resolve_validity(None, "March", TUESDAY, "past")) == (None, "2027-03")


def test_without_a_date_to_count_from_only_a_relative_date_is_unreadable():
    assert shown(resolve_validity("March", "June 2025", None, "past")) == ("2025-03", "2025-06")
    assert resolve_validity("2019", "yesterday", None, "past").unreadable == ["valid_until"]
