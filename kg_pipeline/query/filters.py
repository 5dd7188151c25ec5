"""Which passages, entities or decisions a search may find."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from kg_pipeline.config.ontology import BUILT_IN_TYPES
from kg_pipeline.publish.searchable import Kind
from kg_pipeline.query.as_of import day_written, decisions_on, entities_on, written_by
from kg_pipeline.query.links import links_of
from kg_pipeline.query.snapshot import Snapshot, among
from kg_pipeline.rules.rule import REJECT
from kg_pipeline.schema.errors import KgError, check_choice, did_you_mean
from kg_pipeline.text.unicode import refuse_empty_filters, storable


@dataclass(frozen=True)
class Filters:
    type: str | None = None
    """Of an entity, of one that a passage mentions, or of a party to a decision."""
    source: str | None = None
    """A document, a file or a folder, or a pattern with `*`."""
    channel: str | None = None
    since: str | None = None
    until: str | None = None
    """These two leave out what is undated, which `as_of` keeps."""
    as_of: str | None = None
    rejected: bool = False
    """Whether decisions that the gate refused count too."""

    def __post_init__(self) -> None:
        refuse_empty_filters(self, "type", "source", "channel")


def allowed_rows(snapshot: Snapshot, kind: Kind, filters: Filters) -> np.ndarray:
    rows = snapshot[kind]
    allowed = np.ones(rows.height, bool)
    if filters.type:
        allowed &= _of_type(snapshot, kind, filters.type)
    tests = _about_the_text(snapshot, kind, filters)
    if kind == "entities":
        if tests:
            mentions = snapshot.rows("mentions", columns=["entity", "document", "start"])
            tests = [among("id", mentions.filter(tests)["entity"].unique())]
        if filters.as_of:
            tests.append(among("id", entities_on(snapshot, filters.as_of)["id"]))
    elif filters.as_of:
        tests.append(written_by(snapshot, filters.as_of))
        if kind == "decisions":
            tests.append(among("id", decisions_on(rows, filters.as_of)["id"]))
    if kind == "decisions" and not filters.rejected:
        tests.append(pl.col("outcome") != REJECT)
    return allowed & _passing(rows, *tests) if tests else allowed


def _passing(rows: pl.DataFrame, *tests: pl.Expr) -> np.ndarray:
    return rows.select(pl.all_horizontal(tests).fill_null(False)).to_series().to_numpy()


def _of_type(snapshot: Snapshot, kind: Kind, given: str) -> np.ndarray:
    entities = snapshot["entities"]
    types = {name.casefold(): name for name in sorted({*BUILT_IN_TYPES, *entities["type"].unique()})}
    if given.casefold() not in types and given.casefold() in ("passage", "entity", "decision"):
        raise KgError(f'"{given}" is no type of entity. `--among` chooses between passages, entities and decisions.')
    check_choice("entity type", chosen := types.get(given.casefold(), given), list(types.values()))
    is_one = _passing(entities, pl.col("type") == chosen)
    if kind == "entities":
        return is_one
    if kind == "passages":
        return links_of(snapshot).mention_any(is_one)
    ids = entities["id"].filter(is_one)
    return _passing(snapshot[kind], among("src", ids) | among("tgt", ids))


def _about_the_text(snapshot: Snapshot, kind: Kind, filters: Filters) -> list[pl.Expr]:
    tests = []
    if filters.source:
        tests.append(among("document", _from_source(snapshot, storable(filters.source))))
    channel = storable(filters.channel or "").strip().lower()
    if channel:
        check_channel(snapshot, channel)
    if channel and kind == "decisions":
        tests.append(pl.col("approved_via").str.to_lowercase() == channel)
    elif channel:
        is_there = pl.col("via").str.to_lowercase() == channel
        tests.append(among("document", snapshot.rows("documents", is_there, columns=["id"])["id"]))
    if filters.since or filters.until:
        day = pl.col("decided_at") if kind == "decisions" else day_written(snapshot)
        tests.append(day.is_between(pl.lit(filters.since or "0"), pl.lit(filters.until or "9999-99")))
    return tests


def check_channel(snapshot: Snapshot, channel: str) -> None:
    """A slip must not pass for a channel in which nothing happened."""

    def used() -> set[str]:
        return set(snapshot.rows("documents", columns=["via"])["via"].drop_nulls().str.to_lowercase().unique())

    known = {"slack", "email", "meeting", *snapshot.kept("channels", ["documents"], used)}
    known |= set(snapshot["decisions"]["approved_via"].drop_nulls().str.to_lowercase().unique())
    if (channel := storable(channel).strip().lower()) not in known and (hint := did_you_mean(channel, known)):
        raise KgError(f'Nothing came through a channel called "{channel}".{hint}')


def _from_source(snapshot: Snapshot, source: str) -> pl.Series:
    documents = snapshot.rows("documents", columns=["id", "source"])
    path = source.replace("\\", "/").removeprefix("./").rstrip("/")
    pattern = "(?s)^" + ".*".join(map(pl.escape_regex, path.split("*"))) + "($|/)"
    is_from = pl.any_horizontal(pl.col("id", "source").str.contains(pattern)) | (pl.col("id") == source)
    if (found := documents.filter(is_from | (path == "."))["id"]).is_empty():
        files = documents["source"].drop_nulls().unique()
        hint = did_you_mean(path, {*files, *files.str.replace("/[^/]*$", "")})
        raise KgError(
            f'No document comes from "{source}".{hint or " Give a path in the workspace, or a pattern with *."}'
        )
    return found
