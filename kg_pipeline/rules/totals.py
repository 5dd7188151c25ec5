"""Running totals: what has been approved for one party, or by one, in the days up to a decision."""

from collections.abc import Iterable
from datetime import date
from functools import lru_cache

import numpy as np
import polars as pl

from kg_pipeline.resolve.findings import EXACT_TYPES, REQUEST
from kg_pipeline.resolve.matching.names import name_key
from kg_pipeline.resolve.relations import entity_places
from kg_pipeline.rules.rule import REJECT, TOTAL
from kg_pipeline.sources.supplied import GITHUB

_COUNTS = (
    (pl.col("polarity") == "affirmed")
    & ~pl.col("relation_type").is_in(["DEFERS", "ESCALATES"])
    & pl.col("amount").is_finite()
)
_READ = "id", "src", "tgt", "src_given", "tgt_given", "topic_name", "approved_by", "decided_at", "amount", "currency"
_UNDATED = 0
_key_of = lru_cache(maxsize=1 << 17)(name_key)


def totals(fields: Iterable[str], judged: pl.DataFrame, past: pl.DataFrame, entities: pl.DataFrame) -> list[pl.Series]:
    """For each `total()` among the fields, its value for each judged statement.

    `past` has every statement, in order. One that is not among them comes after all of its day.
    """
    wanted = [found for field in fields if (found := TOTAL.fullmatch(field))]
    if not wanted:
        return []
    is_amended = pl.col("id").is_in(past["amends"].drop_nulls().implode())
    counted = _read(past, _COUNTS & pl.col("answered").ne_missing(REJECT) & ~is_amended)
    counted = counted.with_row_index("place")
    places = counted.select("id", "place").unique("id", keep="last")
    own = _read(judged, _COUNTS).join(places, on="id", how="left", maintain_order="left")
    columns = []
    for found in wanted:
        parties = _parties(pl.concat([own.select(_READ), counted.select(_READ)]), found["of"], entities)
        asked, spent = own.with_columns(party=parties[: own.height]), counted.with_columns(party=parties[own.height :])
        # Two people who approve one request spend its amount once, though each of them has approved it.
        firsts = spent.drop_nulls("request").group_by("request", "party").agg(first=pl.col("place").min())
        spent = spent.filter(pl.col("request").is_null() | pl.col("place").is_in(firsts["first"].implode()))
        asked = asked.join(firsts, on=("request", "party"), how="left", maintain_order="left")
        asked = asked.with_columns(place=pl.coalesce("first", "place", counted.height))
        sums = _running(asked, spent, int(found["days"]))
        column = np.full(judged.height, np.nan)
        column[own["row"]] = sums
        # NumPy rounds some halves the other way.
        broken = np.flatnonzero(column % 1 > 0)
        column[broken] = [round(one, 6) for one in column[broken].tolist()]
        columns.append(pl.Series(found[0], column, nan_to_null=True))
    return columns


def _read(statements: pl.DataFrame, counts: pl.Expr) -> pl.DataFrame:
    cited = pl.col("evidence").list.filter(pl.element().struct.field("method") == REQUEST).list.last()
    request = pl.format("{} {} {}", cited.struct.field("document"), cited.struct.field("start"), "amount")
    # The request of a review or a merge is its pull request.
    request = pl.when(model=GITHUB).then(pl.format("{} {}", "document", "amount")).otherwise(request)
    day = pl.col("decided_at").str.slice(0, 10).str.to_date("%F", strict=False) - pl.date(1, 1, 1)
    rows = (
        statements.select(*_READ, "evidence", "document", "model", counts=counts).with_row_index("row").filter("counts")
    )
    return rows.select("row", *_READ, request=request, day=(day.dt.total_days() + 1).fill_null(_UNDATED))


def _parties(rows: pl.DataFrame, field: str, entities: pl.DataFrame) -> pl.Series:
    """By name, since an emitted decision's party may have no entity yet."""
    if field in ("src", "tgt"):
        ends = entities.select(pl.col("name", "type").gather(*entity_places(entities, rows[field])))
        name = pl.when(rows[field].is_null()).then(rows[f"{field}_given"])
        names = ends.select(name.when(~pl.col("type").is_in(sorted(EXACT_TYPES))).then("name")).to_series()
    else:
        names = rows["topic_name" if field == "topic" else field]
    distinct = names.filter(names != "").unique()
    return names.replace_strict(distinct, pl.Series(map(_key_of, distinct.to_list()), dtype=pl.String), default=None)


def _running(judged: pl.DataFrame, past: pl.DataFrame, days: int) -> np.ndarray:
    """What has no date may lie in any period, and what has no currency may be in any, so both always count."""
    # A ledger has one party's amounts in one currency, with or without dates. It is known by its first row's place.
    past = past.drop_nulls("party").with_columns(is_dated=pl.col("day") != _UNDATED)
    past = past.with_columns(ledger=pl.col("place").first().over("party", "currency", "is_dated").cast(pl.Int64))
    past = past.sort("ledger", "day", "place").with_columns(sum=pl.col("amount").cum_sum().over("ledger"))
    ledgers = past.unique("ledger").select("party", "ledger", "is_dated", kept_in="currency")
    asked = judged.select("party", "currency", "day", "place").with_row_index().join(ledgers, on="party")
    asked = asked.filter((pl.col("currency") == pl.col("kept_in")).fill_null(True)).sort("ledger")

    def before(day: pl.Expr, place: pl.Expr) -> np.ndarray:
        """How many rows of all ledgers stand before such a one."""
        moment = pl.struct("ledger", day=day.cast(pl.Int64), place=place.cast(pl.Int64))
        rows = past.select(pl.struct("ledger", "day", pl.col("place").cast(pl.Int64))).to_series()
        return rows.search_sorted(asked.select(moment).to_series(), side="left").to_numpy().astype(np.int64)

    day, is_dated, zero = pl.col("day"), pl.col("is_dated"), pl.col("place") * 0
    is_alike = is_dated == (day != _UNDATED)
    opening = before(zero, zero)
    last = before(pl.when(is_alike).then(day).otherwise(date.max.toordinal() + 1), pl.col("place"))
    first = np.minimum(before(pl.when(is_alike & is_dated).then(day - days + 1).otherwise(0), zero), last)
    sums = np.append(0.0, past["sum"].to_numpy())
    spent = np.where(last > opening, sums[last], 0) - np.where(first > opening, sums[first], 0)
    found = judged["amount"].to_numpy(writable=True).copy()
    np.add.at(found, asked["index"].to_numpy(), spent)
    return found
