import time
from datetime import date, timedelta
from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline.resolve.endings import close_periods

SINGLE = {"OWNS": "src", "REPORTS_TO": "tgt"}
JAN, FEB, MAR, APR, MAY = (f"2024-0{month}-10" for month in range(1, 6))
BY_HAND = {"method": "manual", "model": "asserted"}


def said(name, day, type="OWNS", tgt="Kestrow", **more):
    """The id is the name, which is the `src` with a digit for a further statement."""
    return {"id": name, "src": name.rstrip("0123456789"), "type": type, "tgt": tgt, "stated_at": day} | more


def works(name, day, **more):
    return said(name, day, "WORKS_AT", **more)


def closed(*rows):
    return [(row["valid_from"], row["valid_until"], row["ended_by"]) for row in close_periods(list(rows), SINGLE)]


def holds(row, day):
    is_over = row["valid_until"] < day if row["valid_until"] else row["ended_by"]
    return (row["valid_from"] or row["stated_at"] or day) <= day and not is_over


OPEN = None, None, None


def test_an_ending_closes_earlier_statements_and_a_later_one_opens_a_new_period():
    rows = works("tavi", JAN), works("tavi1", FEB), works("tavi2", MAR, ended=True), works("tavi3", APR)
    assert closed(*rows) == [(None, MAR, "tavi2")] * 3 + [OPEN]


def test_a_later_statement_with_an_end_closes_and_lends_its_precision():
    term = works("tavi1", MAY, valid_until="2024-03-31", valid_until_precision="quarter")
    first, _ = close_periods([works("tavi", JAN), term], {})
    assert (first["valid_until"], first["valid_until_precision"], first["ended_by"]) == (
        "2024-03-31",
        "quarter",
        "tavi1",
    )


def test_a_term_survives_a_restatement_and_yields_to_an_extension():
    term = works("tavi", JAN, valid_until=APR)
    assert closed(term, works("tavi1", FEB))[1] == (None, APR, "tavi")
    assert closed(term, works("tavi1", FEB, valid_until=MAY))[1] == (None, MAY, None)


def test_news_of_an_ending_closes_what_was_already_out_of_date_but_a_past_stint_does_not():
    assert closed(works("tavi", MAR), works("tavi1", APR, ended=True, valid_until=FEB))[0] == (None, FEB, "tavi1")
    assert closed(works("tavi", MAR), works("tavi1", APR, valid_from=JAN, valid_until=FEB))[0] == OPEN


def test_an_ending_that_is_repeated_keeps_its_first_date():
    assert closed(works("tavi", JAN, ended=True), works("tavi1", MAY, ended=True))[1] == (None, JAN, "tavi1")


def test_an_ending_with_no_date_is_over_and_closes_nothing():
    assert closed(works("tavi", JAN), works("tavi1", None, ended=True)) == [OPEN, (None, None, "tavi1")]
    assert closed(works("tavi", JAN), works("tavi1", None, ended=True, valid_until=FEB))[0] == (None, FEB, "tavi1")


def test_a_newer_value_closes_the_older_and_the_older_may_come_back():
    assert closed(said("tavi", JAN), said("isbet", FEB, "own"), said("tavi1", MAR)) == [
        (None, "2024-02-09", "isbet"),
        (FEB, "2024-03-09", "tavi1"),
        (MAR, None, None),
    ]


def test_only_the_single_valued_end_of_a_single_valued_type_is_replaced():
    assert closed(works("tavi", JAN), works("isbet", FEB)) == [OPEN] * 2
    assert closed(said("tavi", JAN), said("tavi1", FEB, tgt="Redfinch")) == [OPEN] * 2
    bosses = said("tavi", JAN, "REPORTS_TO", "isbet"), said("tavi1", FEB, "reportsTo", "oren")
    assert closed(*bosses)[0] == (None, "2024-02-09", "tavi1")


def test_values_of_one_day_all_stand_and_naming_one_again_closes_nothing():
    assert closed(said("tavi", JAN), said("isbet", JAN), said("tavi1", FEB)) == [OPEN] * 3


def test_an_undated_statement_neither_closes_nor_is_closed():
    assert closed(said("tavi", None), said("isbet", JAN), said("tavi1", FEB, ended=True))[:2] == [OPEN] * 2


def test_a_former_value_is_no_new_one():
    rows = said("isbet", FEB), said("tavi", MAR, ended=True), said("oren", APR, valid_until=JAN)
    assert closed(*rows) == [OPEN, (None, "2024-02-09", "tavi"), (None, JAN, None)]


def test_an_assertion_beats_earlier_later_and_undated_values_and_any_ending():
    others = said("tavi", JAN), said("oren", MAR), said("pell", None), said("isbet1", APR, ended=True)
    asserted, *rest = closed(said("isbet", FEB, **BY_HAND), *others)
    assert asserted == (FEB, None, None) and rest[:3] == [(None, "2024-02-09", "isbet")] * 3


def test_a_value_stated_during_an_assertion_holds_once_that_is_over():
    assert closed(said("isbet", JAN, valid_until=MAR, **BY_HAND), said("tavi", FEB))[1] == ("2024-03-11", None, None)


def test_an_asserted_end_closes_what_was_extracted_until_then():
    rows = (
        works("tavi", APR, valid_until=FEB, **BY_HAND),
        *(works(f"tavi{n}", d) for n, d in enumerate([None, JAN, APR])),
    )
    assert closed(*rows, works("tavi9", MAY))[1:] == [(None, FEB, "tavi")] * 3 + [OPEN]


def test_a_newer_assertion_replaces_an_older():
    assert closed(said("tavi", JAN, **BY_HAND), said("isbet", FEB, **BY_HAND))[0] == (None, "2024-02-09", "isbet")


DAYS = [f"2024-01-0{day}" for day in range(1, 9)]
day = st.sampled_from(DAYS[:-1])
seldom = st.none() | st.none() | day
statement = st.fixed_dictionaries(
    {"src": st.sampled_from("abc"), "valid_from": seldom, "valid_until": seldom},
).flatmap(
    lambda row: st.one_of(
        st.builds(lambda on, ended: row | {"stated_at": on, "ended": ended}, day | seldom, st.booleans()),
        st.builds(lambda on: row | {"stated_at": on}, day),
        st.builds(lambda on: row | {"stated_at": on} | BY_HAND, day),
    )
)
histories = st.lists(statement, max_size=8).map(lambda rows: [said(f"r{n}", None) | row for n, row in enumerate(rows)])


@settings(max_examples=150)
@given(histories, st.randoms(use_true_random=True))
def test_the_order_of_rows_makes_no_difference(rows, random):
    shuffled = random.sample(rows, len(rows))
    assert sorted(close_periods(shuffled, SINGLE), key=lambda row: row["id"]) == close_periods(rows, SINGLE)


@settings(max_examples=150)
@given(histories)
def test_there_is_one_value_on_any_day_unless_several_were_stated_on_one(rows):
    starts = {(row["src"], row["valid_from"] or row["stated_at"]) for row in rows}
    dated = [row for row in close_periods(rows, SINGLE) if row["valid_from"] or row["stated_at"]]
    for day in DAYS:
        for one, other in combinations({row["src"] for row in dated if holds(row, day)}, 2):
            assert any({(one, start), (other, start)} <= starts for start in DAYS if start <= day)


@settings(max_examples=100)
@given(histories)
def test_what_is_extracted_changes_no_day_of_an_assertion(rows):
    alone = close_periods([row for row in rows if "model" in row], SINGLE)
    together = close_periods(rows, SINGLE)
    for day in DAYS:
        asserted = [row for row in alone if holds(row, day)]
        assert [row["id"] for row in together if "model" in row and holds(row, day)] == [row["id"] for row in asserted]
        assert not asserted or {row["src"] for row in together if holds(row, day)} == {row["src"] for row in asserted}


def test_a_long_history_is_not_compared_pair_by_pair():
    days = [(date(1970, 1, 1) + timedelta(n)).isoformat() for n in range(20_000)]
    rows = [said(f"{'ab'[n // 7 % 2]}{n}", day, ended=n % 5 == 0) for n, day in enumerate(days)]
    started = time.process_time()
    close_periods(rows, SINGLE)
    assert time.process_time() - started < 5
