"""Running totals: what has been approved for one party, or by one, in the days up to a decision."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date
from itertools import accumulate
from typing import Any

import polars as pl

from kg_pipeline.resolve.findings import EXACT_TYPES, REQUEST
from kg_pipeline.resolve.matching.names import name_key
from kg_pipeline.rules.rule import REJECT, TOTAL

Row = dict[str, Any]
_COUNTS = (
    (pl.col("polarity") == "affirmed")
    & ~pl.col("relation_type").is_in(["DEFERS", "ESCALATES"])
    & pl.col("amount").is_finite()
)
_READ = "id", "src", "tgt", "src_given", "tgt_given", "topic_name", "approved_by", "decided_at", "amount", "currency"


def totals(fields: Iterable[str], judged: pl.DataFrame, past: pl.DataFrame, entities: pl.DataFrame) -> list[pl.Series]:
    """For each `total()` among the fields, its value for each judged statement.

    `past` has every statement, in order. One that is not among them comes after all of its day.
    """
    wanted = [found for field in fields if (found := TOTAL.fullmatch(field))]
    if not wanted:
        return []
    names = dict(entities.filter(~pl.col("type").is_in(sorted(EXACT_TYPES))).select("id", "name").iter_rows())
    counted = _once(
        past.filter(
            _COUNTS, pl.col("answered").ne_missing(REJECT), ~pl.col("id").is_in(past["amends"].drop_nulls().implode())
        )
    )
    own = judged.select(*_READ, counts=_COUNTS.fill_null(False), request=_request()).to_dicts()
    return [
        pl.Series(found[0], _running(own, counted, found["of"], int(found["days"]), names), pl.Float64)
        for found in wanted
    ]


def _request() -> pl.Expr:
    cited = pl.col("evidence").list.filter(pl.element().struct.field("method") == REQUEST).list.last()
    return pl.format("{} {} {}", cited.struct.field("document"), cited.struct.field("start"), "amount")


def _once(statements: pl.DataFrame) -> list[dict[str, Any]]:
    """Two people who approve one request spend its amount once."""
    rows = statements.select(*_READ, request=_request())
    return rows.filter(pl.col("request").is_null() | pl.col("request").is_first_distinct()).to_dicts()


def _party(row: Row, field: str, names: Mapping[str, str]) -> str | None:
    """By name, since an emitted decision's party may have no entity yet."""
    if field in ("src", "tgt"):
        name = names.get(row[field]) if row[field] else row[f"{field}_given"]
    else:
        name = row["topic_name" if field == "topic" else field]
    return name and name_key(name)


def _day(row: Row) -> int | None:
    return date.fromisoformat(row["decided_at"][:10]).toordinal() if row["decided_at"] else None


def _running(judged: list[Row], past: list[Row], field: str, days: int, names: Mapping[str, str]) -> list[float | None]:
    """What has no date may lie in any period, and what has no currency may be in any, so both always count."""
    places = {key: n for n, row in enumerate(past) for key in (row["id"], row["request"]) if key}
    groups: dict[str | None, dict[tuple[str | None, bool], list[tuple[int, int, float]]]] = defaultdict(dict)
    for n, row in enumerate(past):
        kind = row["currency"], not row["decided_at"]
        groups[_party(row, field, names)].setdefault(kind, []).append((_day(row) or 0, n, row["amount"]))
    ledgers = {
        party: {
            kind: (ordered := sorted(rows), [0, *accumulate(one[2] for one in ordered)]) for kind, rows in kinds.items()
        }
        for party, kinds in groups.items()
        if party
    }

    def total(row: Row) -> float:
        day, place = _day(row), places.get(row["id"], places.get(row["request"]))
        found = float(row["amount"])
        for (currency, is_undated), (rows, sums) in ledgers.get(_party(row, field, names) or "", {}).items():
            if currency and row["currency"] and currency != row["currency"]:
                continue
            first, last = 0, len(rows)
            if is_undated == (day is None):
                last = bisect_left(rows, (day or 0, len(past) if place is None else place))
            if day and not is_undated:
                first = bisect_right(rows, (day - days + 1, -1))
            found += sums[last] - sums[min(first, last)]
        return round(found, 6)

    return [total(row) if row["counts"] else None for row in judged]
