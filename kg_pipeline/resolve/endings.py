"""When each statement of a relation stops holding: at a stated ending, a newer value or an assertion.

Days are ISO text throughout. Ties go by id, so the order of the rows makes no difference.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from heapq import heappop, heappush
from itertools import groupby

import numpy as np
import polars as pl

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.resolve.findings import Row
from kg_pipeline.resolve.relations import ASSERTED, kinds_of, misfits, single_valued, type_key
from kg_pipeline.schema.patches import NEW, Patched, fingerprints, places_in, taken
from kg_pipeline.schema.tables import conform

_READ = ("id", "src", "type", "tgt", "method", "model", "is_symmetric")
_CLOSED = ("valid_from", "valid_until", "valid_from_precision", "valid_until_precision", "ended_by")
_NEVER = date.max.isoformat()
_OPTIONAL = ("stated_at", "valid_from", "valid_until", "valid_from_precision", "valid_until_precision", "ended")


def with_periods_closed(
    kept: pl.DataFrame, entities: pl.DataFrame, ontology: Ontology, last: Patched, known: Patched
) -> tuple[Patched, Patched]:
    """The tables `relations` and `recalled_periods`, from the `last` and the `known` of each."""
    single, groups = single_valued(ontology), _groups(kept, ontology)
    at, own = groups["index"].to_numpy(), fingerprints(kept)
    is_unfit = np.zeros(kept.height, bool)
    is_unfit[at] = misfits(kept.select("src", "type", "tgt")[at], entities, ontology).to_numpy()
    groups = groups.with_columns(own=own[at] + is_unfit[at]).with_columns(
        pl.col("own").sum().over("group").alias("all")
    )
    own[at] = fingerprints(groups.select("own", "all"))

    places = places_in(known.rows["fingerprint"].to_numpy(), own)
    new = np.flatnonzero(places == NEW)
    numbered = taken(kept, new).with_columns(is_unfit=is_unfit[new]).with_row_index()
    may_end = numbered.filter(np.isin(new, at)).select("index", "is_unfit", *_READ, *_OPTIONAL).to_dicts()
    closed = close_periods(may_end, single, {row["id"] for row in may_end if row["is_unfit"]})
    closing = pl.DataFrame(closed, numbered.select("index", *_CLOSED).schema)
    rows = conform(
        "relations", numbered.with_columns(numbered[name].scatter(closing["index"], closing[name]) for name in _CLOSED)
    )
    return last.spliced(places, rows), known.spliced(places, pl.DataFrame({"fingerprint": own[new]}))


def _groups(relations: pl.DataFrame, ontology: Ontology) -> pl.DataFrame:
    """The `index` of each row that may end, and a `group` with all that bear on it. Most facts are never ended."""
    single = {" ".join(type_key(label)): end for label, end in single_valued(ontology).items()}
    symmetric = {" ".join(type_key(label)) for label, link in ontology.links.items() if link.symmetric}
    has_end = pl.col("ended").fill_null(False) | pl.col("valid_until").is_not_null()
    rows = relations.select("src", "tgt", kind=kinds_of(relations), has_end=has_end).with_row_index()
    kind, src, tgt = pl.col("kind"), pl.col("src").hash(), pl.col("tgt").hash()
    is_single = kind.is_in(list(single))
    rows = rows.filter(is_single | kind.is_in(rows.filter("has_end")["kind"].unique().implode()))

    def has_one(end: str) -> pl.Expr:
        return kind.is_in([name for name in single.keys() - symmetric if single[name] == end])

    # Where both ends have one value at a time, an ending is passed along a chain, so the whole link is one group.
    slot = pl.when(has_one("src")).then(tgt).when(has_one("tgt")).then(src).when(~is_single).then(src + tgt)
    rows = rows.with_columns(group=kind.hash(1) + slot.fill_null(0))
    return rows.filter(is_single | pl.col("group").is_in(rows.filter("has_end")["group"].implode()))[["index", "group"]]


def close_periods(relations: list[Row], single: Mapping[str, str], unfit: Container[str] = ()) -> list[Row]:
    """Copies of resolved rows, in their order, with the ends that other rows give them and with `ended_by`.

    `single` maps a type to the end, "src", "tgt" or "both", that has one value at a time. The rows whose
    ids are `unfit` give no such value.
    A row that `is_symmetric` states the same fact as one with its ends swapped.
    """
    rows = [_with_own_ending(row) for row in relations]
    value_ends = {type_key(label): ("src", "tgt") if end == "both" else (end,) for label, end in single.items()}
    facts, slots = defaultdict(list), defaultdict(list)
    # What ended at an unknown time has no place among the days.
    for row in (row for row in rows if row["valid_until"] or not row["ended"]):
        kind = type_key(row["type"])
        pair, is_symmetric = (row["src"], row["tgt"]), row.get("is_symmetric", False)
        facts[kind, min(pair, pair[::-1]) if is_symmetric else pair].append(row)
        if (its_ends := value_ends.get(kind)) and row["id"] not in unfit:
            for slot, value in slots_of(row, its_ends, is_symmetric):
                slots[kind, slot].append((row, value))
    restated = [statements for statements in facts.values() if len(statements) > 1]
    for statements in restated:
        _apply_endings(statements)
    # Sorted, as a row of a one-to-one link is in two slots, and what the first does to it shows in the second.
    for key in sorted(key for key, claims in slots.items() if len(claims) > 1):
        _keep_one_value(slots[key])
    for statements in restated:
        _date_repeated_endings(statements)
    return rows


def slots_of(row: Row, single_ends: Iterable[str], is_symmetric: bool) -> Iterator[tuple[tuple[str, str], str]]:
    """Each place for one value that the row fills, such as the owner of its `tgt`, with the value that it gives."""
    for end in single_ends:
        yield ("" if is_symmetric else end, row["tgt" if end == "src" else "src"]), row[end]


def ever_holds(row: Row) -> bool:
    """Of a closed row. One that ended at an unknown time, or before it began, holds on no day."""
    return begins(row) <= ends(row) and bool(row["valid_until"] or not row["ended_by"])


def begins(row: Row) -> str:
    """A relation's first day. That of an undated one is empty, and so before any other."""
    return row["valid_from"] or row["stated_at"] or ""


def ends(row: Row) -> str:
    return row["valid_until"] or _NEVER


def _said(row: Row) -> str:
    return row["stated_at"] or row["valid_from"] or ""


def _in_order(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (begins(row), row["id"]))


def _is_asserted(row: Row) -> bool:
    return row.get("method") == "manual" and row.get("model") == ASSERTED


def _is_only_an_ending(row: Row) -> bool:
    """Whether it says that the fact is over, and not when it began."""
    return bool(row["ended"]) and not row["valid_from"]


def _with_own_ending(given: Row) -> Row:
    row = dict.fromkeys(_OPTIONAL) | given | {"ended_by": given["id"] if given.get("ended") else None}
    if row["ended"] and not row["valid_until"] and row["stated_at"]:
        row |= {"valid_until": row["stated_at"], "valid_until_precision": "day"}
    return row


def _close(row: Row, last: str, precision: str | None, by: Row) -> None:
    if last < ends(row):
        row |= {"valid_until": last, "valid_until_precision": precision or "day"}
        row["ended_by"] = row["id"] if _is_only_an_ending(row) else by["id"]


def _close_before(row: Row, newer: Row) -> None:
    if begins(row) < begins(newer) <= ends(row) and not newer["valid_from"] and not _is_only_an_ending(newer):
        newer |= {"valid_from": newer["stated_at"], "valid_from_precision": "day"}
    _close(row, _shifted(begins(newer), -1), newer["valid_from_precision"], newer)


def _shifted(day: str, by: int) -> str:
    return date.fromordinal(max(date.fromisoformat(day).toordinal() + by, 1)).isoformat()


def _apply_endings(statements: list[Row]) -> None:
    """All are of one fact."""
    # Copied, so that an end which a row is given here is not passed on as if the row had stated it.
    endings = [dict(row) for row in statements if row["valid_until"] and (_said(row) or row["ended"])]
    if not endings:
        return
    closable = [row for row in statements if not _is_only_an_ending(row)]
    asserted = [row for row in closable if _is_asserted(row)]
    extracted = [row for row in closable if not _is_asserted(row)]
    dated = [row for row in extracted if begins(row)]
    by_hand = [row for row in endings if _is_asserted(row)]
    by_text = [row for row in endings if not _is_asserted(row)]
    # A restatement within an announced term, "until December", does not lift the term, unless it gives another.
    termless = [row for row in dated if not row["valid_until"]]
    terms = [(ends(row), row) for row in by_text if not row["ended"]]
    _close_begun(asserted, [(_said(row), row) for row in by_hand])
    _close_begun(dated, [(row["stated_at"] or ends(row), row) for row in by_text])
    _close_begun([row for row in termless if not row["valid_until"]], terms)
    _close_begun(extracted, [(_NEVER, row) for row in by_hand])
    _close_outdated(asserted, [row for row in by_hand if not row["valid_from"]])
    _close_outdated(dated, [*by_hand, *(row for row in by_text if not row["valid_from"])])


def _close_begun(statements: list[Row], endings: list[tuple[str, Row]]) -> None:
    """Close each statement at the first end after its start. An ending reaches what was said by the day beside it."""
    waiting = _in_order(statements)[::-1]
    begun: list[tuple[str, int, Row]] = []
    for reach, ending in sorted(endings, key=lambda pair: (ends(pair[1]), _said(pair[1]), pair[1]["id"])):
        while waiting and begins(waiting[-1]) <= ends(ending):
            row = waiting.pop()
            heappush(begun, (_said(row), len(waiting), row))
        while begun and begun[0][0] <= reach:
            _close(heappop(begun)[2], ends(ending), ending["valid_until_precision"], ending)


def _close_outdated(statements: list[Row], endings: list[Row]) -> None:
    """April's "works at" was already out of date if May says "left in March", and holds on no day."""

    def turn(row: Row) -> tuple[str, bool]:
        return _said(row), _is_asserted(row)

    endings = sorted(endings, key=lambda row: (turn(row), row["id"]))
    for row in statements:
        later = bisect_right(endings, turn(row), key=turn)
        if later < len(endings) and not row["valid_from"] and not row["valid_until"]:
            _close(row, ends(endings[later]), endings[later]["valid_until_precision"], endings[later])


def _date_repeated_endings(statements: list[Row]) -> None:
    """A "former" long after the fact has ended repeats that end, and sets no later one."""
    latest = None
    for row in sorted(statements, key=lambda row: (begins(row), _is_only_an_ending(row), row["id"])):
        if latest and _is_only_an_ending(row) and ends(row) <= begins(row):
            _close(row, ends(latest), latest["valid_until_precision"], row)
        if begins(row) and (not latest or ends(row) > ends(latest)):
            latest = row


def _keep_one_value(claims: list[tuple[Row, str]]) -> None:
    """All are of one slot. For the time being, each row has the `value` that it gives."""
    for row, value in claims:
        row["value"] = value
    asserted = [row for row, _ in claims if _is_asserted(row)]
    extracted = [row for row, _ in claims if not _is_asserted(row)]
    _succeed(asserted)
    reserved = _reserved(asserted)
    # What is wholly overruled must not close anything on its way out.
    _succeed([row for row in extracted if _first_free_day(row, reserved)[0] is not None])
    for row in _in_order(extracted):
        if begins(row) <= ends(row):
            _overrule(row, reserved)
    for row, _ in claims:
        row.pop("value", None)


def _succeed(statements: list[Row]) -> None:
    """A value that does not yet hold closes those that do, except any that are stated again with it."""
    holding: dict[str, list[Row]] = defaultdict(list)
    last_day: dict[str, str] = {}
    newest: Row | None = None
    taken_until = ""
    dated = (row for row in statements if "" < begins(row) <= ends(row))
    for day, group in groupby(_in_order(dated), key=begins):
        rows = list(group)
        claims = [row for row in rows if not _is_only_an_ending(row)]
        if new := [row for row in claims if last_day.get(row["value"], "") < day]:
            for value in holding.keys() - {row["value"] for row in claims}:
                del last_day[value]
                for older in holding.pop(value):
                    if ends(older) >= day:
                        _close_before(older, new[0])
            if new[0]["valid_from"]:
                for row in new:
                    row |= {"valid_from": day, "valid_from_precision": row["valid_from_precision"] or "day"}
            newest, taken_until = new[0], max(last_day.values(), default="")
        is_taken = bool(claims) or taken_until >= day
        for row in [*claims, *filter(_is_only_an_ending, rows)]:
            # "Tavi no longer owns it" is no new value, and it was over before the present one began.
            if newest and is_taken and _is_only_an_ending(row) and last_day.get(row["value"], "") < day:
                _close_before(row, newest)
                continue
            holding[row["value"]].append(row)
            last_day[row["value"]] = max(last_day.get(row["value"], ""), ends(row))
            taken_until = max(taken_until, ends(row))
        newest = newest if is_taken else rows[0]


@dataclass
class _Reserved:
    """Days that assertions cover without a gap."""

    first: Row
    last: Row
    values: set[str]


def _reserved(asserted: list[Row]) -> list[_Reserved]:
    runs: list[_Reserved] = []
    for row in _in_order(row for row in asserted if "" < begins(row) <= ends(row)):
        if not runs or ends(runs[-1].last) < begins(row):
            runs.append(_Reserved(row, row, set()))
        runs[-1].last = max(runs[-1].last, row, key=ends)
        runs[-1].values.add(row["value"])
    return runs


def _first_free_day(row: Row, reserved: list[_Reserved]) -> tuple[str | None, _Reserved | None]:
    """The row's first day on which no other value is asserted, if it has one, and the next assertion in its way."""
    day = begins(row)
    for index in range(bisect_left(reserved, day, key=lambda run: ends(run.last)), len(reserved)):
        run = reserved[index]
        if begins(run.first) > ends(row):
            break
        if run.values == {row["value"]}:
            continue
        if day < begins(run.first):
            return day, run
        if ends(row) <= ends(run.last):
            return None, run
        day = _shifted(ends(run.last), 1)
    return day, None


def _overrule(row: Row, reserved: list[_Reserved]) -> None:
    day, run = _first_free_day(row, reserved)
    if day is None and run:
        _close(row, _shifted(min(begins(row), begins(run.first)), -1), None, run.first)
        return
    if day != begins(row):
        row |= {"valid_from": day, "valid_from_precision": "day"}
    if run:
        _close_before(row, run.first)
