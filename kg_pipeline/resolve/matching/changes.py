"""Which names a change of sightings concerns, and their links anew. A full build has kept nothing."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from kg_pipeline.resolve.components import connected
from kg_pipeline.resolve.library import Library
from kg_pipeline.resolve.matching.blocking import BLOCK_ORDER, Candidates, Pair, blocks_of, candidates
from kg_pipeline.resolve.matching.comparison import compare
from kg_pipeline.resolve.matching.distinct import distinct_names, key_of
from kg_pipeline.resolve.matching.introductions import introductions_in
from kg_pipeline.resolve.matching.names import PARTING
from kg_pipeline.resolve.matching.register import Register, as_rows
from kg_pipeline.resolve.matching.scores import Surroundings, in_order, is_team, is_telling, score_names
from kg_pipeline.schema.patches import Kept, Patched, places_of, places_where, rows_of, taken
from kg_pipeline.schema.tables import SCHEMAS, among

ALL_FROM = 0.3
"""Where more than this share of the names is touched, finding the others that it concerns costs more than it saves."""
_LINK_ORDER = ("short", "long", "document", "reason", "score", "has_rivals")


class Matched(NamedTuple):
    kept: Kept
    library: Library
    register: Register
    keys: set[str]
    """Of the names that came or went, and of those whose sightings or links are other than they were."""
    compared: int
    """How many names' links were made again."""


def match(kept: Kept, lost: pl.DataFrame, library: Library) -> Matched:
    """`lost` are the sightings that have been taken out. Those that were put in are not yet `named`."""
    before, sightings = kept["kept_names"].rows, kept["kept_sightings"]
    is_new = pl.col("named").is_null() & pl.col("exact").is_null()
    keys = set(keys_of(lost["named"].drop_nulls().unique()))
    if before.height:
        keys.update(key_of(*one) for one in sightings.rows.filter(is_new).select("name", "type").unique().iter_rows())
    former = taken(before, stale := places_of(before["key"], keys))
    places = places_where(sightings.rows, is_new | among("named", former["id"]))
    if not (len(places) or keys):
        return Matched(kept, library, Register(before, sightings.rows), keys, 0)

    touched = taken(sightings.rows, places)
    names, ids = distinct_names(touched, library)
    has_moved = ids.ne_missing(touched["named"])
    sightings = sightings.setting(places[has_moved.to_numpy()], ids.filter(has_moved).to_frame())
    rows = as_rows(names, touched.with_columns(ids))
    edited = {*lost["document"].unique(), *touched["document"].filter(has_moved).unique()}
    introductions, theirs = kept["kept_introductions"], rows_of(sightings.rows, "document", edited)
    now = kept | {
        "kept_sightings": sightings,
        "kept_names": kept["kept_names"].replacing(stale, rows, ["id"]),
        "kept_introductions": introductions.replacing(
            places_of(introductions.rows["document"], edited), introductions_in(theirs, library.frame)
        ),
    }
    register = Register(now["kept_names"].rows, sightings.rows)
    register.adopt(names, rows)
    blocks = blocks_of(names)
    now["kept_blocks"] = kept["kept_blocks"].revising(among("name", former["id"]), blocks, BLOCK_ORDER)

    full_names, concerned = int(register.rows["is_full_name"].sum()), None
    if len(names) <= ALL_FROM * register.rows.height and is_team(full_names) == is_team(
        int(before["is_full_name"].sum())
    ):
        concerned = {*former["id"], *rows["id"]}
        concerned |= {*_by_pairs(kept, now, register, concerned, blocks), *theirs["named"].drop_nulls()}
        concerned |= _by_company(kept, former, rows, edited)
        concerned = connected(concerned, _titled(former, register.rows))
    relinked, compared = _relink(now, register, concerned, library, full_names)
    changed = pl.concat([kept["scores"].rows, relinked["scores"].rows])
    changed = changed if concerned is None else changed.filter(among("short", concerned))
    ends = changed.filter(changed.is_unique()).select(pl.col("short").append(pl.col("long")).unique()).to_series()
    return Matched(
        now | relinked, library, register, {*keys, *rows["key"].to_list(), *keys_of(ends).to_list()}, compared
    )


def keys_of(ids: pl.Series) -> pl.Series:
    return ids.str.split_exact(PARTING, 1).struct[0].alias(ids.name)


def _by_pairs(kept: Kept, now: Kept, register: Register, touched: set[str], blocks: pl.DataFrame) -> Iterator[str]:
    """The names that are or were short for a touched one, and those whose pairs it has made or broken."""
    earlier = Register(kept["kept_names"].rows, kept["kept_sightings"].rows)
    old_blocks = kept["kept_blocks"].rows.filter(among("name", touched))
    wanted = {*blocks["block"], *old_blocks["block"]}
    both = []
    for tables, names in ((kept, earlier), (now, register)):
        both.append(found := candidates(tables["kept_blocks"].rows, names.uses_of, wanted))
        pairs = _with_any(found.anywhere | found.together, touched)
        loaded = names.load({end for pair in pairs for end in pair})
        yield from (in_order(*two)[0].id for pair in pairs if compare(*(two := [loaded[end] for end in pair])))
        yield from (end for row in _introductions(tables, touched) for end in row[1:3])
    old, new = both
    others = (old.anywhere ^ new.anywhere) | (old.together ^ new.together)
    yield from (end for pair in others if touched.isdisjoint(pair) for end in pair)
    yield from old.crowded ^ new.crowded


def _by_company(kept: Kept, former: pl.DataFrame, rows: pl.DataFrame, edited: set[str]) -> set[str]:
    """The names whose links went by the other names of a document, of which one that tells is touched."""
    both = pl.concat([former["documents"], rows["documents"]])
    telling = both.filter(pl.Series([is_telling(size) for size in both.list.len()], dtype=pl.Boolean))
    return set(kept["kept_company"].rows.filter(among("document", {*edited, *telling.explode()}))["name"])


def _titled(*names: pl.DataFrame) -> pl.DataFrame:
    """Those of one document may be torn between them, and so are linked together."""
    return pl.concat(rows.filter("has_titles").select("id", "documents") for rows in names).explode("documents")


def _relink(
    now: Kept, register: Register, concerned: set[str] | None, library: Library, full_names: int
) -> tuple[Kept, int]:
    """The links of these names, or of all."""
    shorts = set(register.rows["id"].to_list()) if concerned is None else concerned
    loaded, wanted = register.load(shorts), None
    if concerned is not None:
        wanted = set(blocks_of(loaded[one] for one in shorts if one in loaded)["block"])
    pairs = candidates(now["kept_blocks"].rows, register.uses_of, wanted)
    introductions = _introductions(now, concerned)
    if concerned is not None:
        pairs = Candidates(_with_any(pairs.anywhere, shorts), _with_any(pairs.together, shorts), pairs.crowded)
        register.load(
            {end for pair in (*pairs.anywhere, *pairs.together, *(row[1:3] for row in introductions)) for end in pair}
        )
    links, company = score_names(
        shorts, loaded, pairs, Surroundings(library, full_names, register.names_in, introductions)
    )

    def renewed(name: str, rows: list[Any], by: Sequence[str]) -> Patched:
        stale = pl.repeat(True, pl.len()) if concerned is None else among(by[0], concerned)
        return now[name].replacing(stale, pl.DataFrame(rows, SCHEMAS[name], orient="row"), by)

    tables = {
        "scores": renewed("scores", links, _LINK_ORDER),
        "kept_company": renewed("kept_company", company, ["name", "document"]),
    }
    return tables, len(shorts)


def _with_any(pairs: set[Pair], names: set[str]) -> set[Pair]:
    return {pair for pair in pairs if not names.isdisjoint(pair)}


def _introductions(tables: Kept, names: set[str] | None) -> list[tuple[str, str, str, bool]]:
    rows = tables["kept_introductions"].rows
    return (
        rows if names is None or rows.is_empty() else rows.filter(among("one", names) | among("other", names))
    ).rows()
