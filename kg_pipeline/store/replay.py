"""The log's present: the active version of each document, and the extractions in use for it."""

import json
import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from kg_pipeline.schema.events import EVENTS
from kg_pipeline.schema.judgements import Judgement
from kg_pipeline.schema.patches import rows_of
from kg_pipeline.schema.readers import KEYS, Labels, declared_labels
from kg_pipeline.schema.tables import Tables, conform
from kg_pipeline.store.log import COMMIT, Log


@dataclass(eq=False)
class Life:
    id: str
    start: int
    versions: list[str] = field(default_factory=list)
    sources: set[str] = field(default_factory=set)
    removed: float = math.inf
    until: float = math.inf
    """The commit from which the id is another life's."""


def lives_of(log: Log) -> list[Life]:
    """Oldest first."""
    lives, latest = [], dict[str, Life]()
    for number, name, version, source in log.read("listings", columns=[COMMIT, "document", "version", "source"]).rows():
        life = latest.get(name)
        if version and (not life or life.removed <= number):
            if life:
                life.until = number
            lives.append(life := Life(name, number))
            latest[name] = life
        if life and version:
            life.versions.append(version)
            life.sources.add(source)
        elif life:
            life.removed = min(life.removed, number)
    return lives


def heirs_of(log: Log, lives: list[Life], gone: set[Life]) -> dict[Life, Life]:
    """Where each of those that are gone was moved to: a later life that began with its last text."""
    texts = dict(log.read("documents", columns=["version", "text"]).with_columns(pl.col("text").hash()).iter_rows())
    born = defaultdict(list)
    for life in lives:
        # A repair may have lost a version's text.
        born[texts.get(life.versions[0], life.versions[0])].append(life)
    heirs = {}
    for life in (life for life in lives if life in gone):
        later = [one for one in born[texts.get(life.versions[-1], life.versions[-1])] if one.start > life.start]
        # A move may show as a copy first. Of several that began with the same text, one at most is the heir.
        if later:
            heirs[life] = next((one for one in later if one.start >= life.removed), later[-1])
    return heirs


def moves(log: Log, documents: set[str]) -> dict[str, str]:
    """The present ids of those of these documents that have been moved."""
    present = set(log.current("activations")["document"])
    if documents <= present:
        return {}
    lives = lives_of(log)
    gone = {life for life in lives if life.id not in present or life.until < math.inf}
    heirs, latest, found = heirs_of(log, lives, gone), {life.id: life for life in lives}, {}
    for name in (documents - present) & latest.keys():
        life = latest[name]
        while life in heirs:
            life = heirs[life]
        if life not in gone:
            found[name] = life.id
    return found


def with_other_names(log: Log, lives: list[Life], chosen: list[Life], gone: set[Life]) -> list[Life]:
    """These lives, and of those that are gone, the ones that they were moved from or to."""
    linked, living_on = defaultdict(list), set()
    for life, heir in heirs_of(log, lives, gone).items():
        if heir in gone:
            linked[life].append(heir)
            linked[heir].append(life)
        else:
            living_on.add(life)
    found = dict.fromkeys(chosen)
    for first in chosen:
        for life in (names := [first]):
            names += [one for one in linked[life] if one not in names]
        # Otherwise its history belongs to a document that is still there.
        if living_on.isdisjoint(names):
            found |= dict.fromkeys(names)
    return list(found)


def declared_in(log: Log, *where: pl.Expr) -> dict[str, Labels]:
    """The readers that versions of documents name themselves."""
    has_key = pl.col("metadata").str.contains_any(list(KEYS), ascii_case_insensitive=True)
    found = log.read("documents", has_key, *where, columns=["version", "metadata"]).iter_rows()
    return {version: labels for version, text in found if (labels := declared_labels(json.loads(text)))}


def has_labels(log: Log) -> bool:
    """Whether any document has ever had readers."""
    return bool(log.read("listings", pl.col("readers").is_not_null(), columns=["document"]).height or declared_in(log))


class Active:
    """The log's present at one moment. The events of a document are read only when it is asked for."""

    def __init__(self, log: Log) -> None:
        self._log, self._until = log, log.length()
        self._rows = log.current("activations", self._until, is_numbered=True)
        self.emits = emits(log)

    def states(self) -> pl.DataFrame:
        """Each `document` with a `state`, which changes whenever its text or its findings may have."""
        log, until, last = self._log, self._until, self._rows[["document", "version", "recipe", COMMIT]]
        if log.head("redos"):
            # A redo changes what an activation's keys stand for.
            found = _uses(self._rows, 0).join(log.read("extractions", columns=["key", COMMIT], until=until), on="key")
            last = last.join(found.group_by("document").agg(found=pl.col(COMMIT).max()), on="document", how="left")
        state = pl.concat_str(pl.exclude("document"), separator=" ", ignore_nulls=True)
        return last.select("document", state=state)

    def texts(self, names: Collection[str]) -> Tables:
        """Their rows of `documents` and `passages`."""
        active = rows_of(self._rows, "document", names)
        documents = self._with_events(active.select("version", "stale"), "documents")
        return {"documents": conform("documents", documents), "passages": _passages(documents, _chunks(active))}

    def stretches(self, documents: pl.DataFrame) -> pl.DataFrame:
        """The `document` and `start` of each chunk and dated turn, with what its heading says and its turn's `date`."""
        chunks = _chunks(rows_of(self._rows, "document", documents["id"].to_list()))
        return _dated_by_turn(chunks.drop("end", "keys"), turn_days(documents))

    def findings(self, names: Collection[str]) -> pl.DataFrame:
        """An extraction's columns, once for each `document` and `offset` that uses it."""
        active = rows_of(self._rows, "document", names).select("version", "document", "keys", "chunks")
        return self._with_events(
            _uses(self._with_events(active, "documents", "body_start"), "body_start"), "extractions"
        )

    def _with_events(self, uses: pl.DataFrame, kind: str, *wanted: str) -> pl.DataFrame:
        """Each use, in its order, beside the last event that its first column names."""
        key, until = uses.columns[0], self._until if uses.height else 0
        columns = [key, *wanted] if wanted else [name for name in EVENTS[kind] if name != "annotations"]
        # Only the keys are joined: Polars takes seconds over nested columns that come in many pieces.
        events = self._log.read(kind, pl.col(key).is_in(uses[key].implode()), columns=columns, until=until).rechunk()
        places = events.select(key).with_row_index("place").filter(pl.col(key).is_last_distinct())
        placed = uses.join(places, on=key, maintain_order="left")
        return placed.drop("place").hstack(events.drop(key)[placed["place"]])


def _chunks(active: pl.DataFrame) -> pl.DataFrame:
    return active.select("document", "chunks").explode("chunks").unnest("chunks").drop_nulls("start")


def _uses(active: pl.DataFrame, body_start: str | int) -> pl.DataFrame:
    """Each extraction's `key`, with the `document` and the `offset` at which it stands."""
    whole = active.select("keys", "document", offset=body_start).cast({"offset": pl.Int64})
    used = pl.concat([whole, _chunks(active).select("keys", "document", offset="start")])
    return used.explode("keys").drop_nulls("keys").rename({"keys": "key"})


def turn_days(documents: pl.DataFrame) -> pl.DataFrame:
    """The `day` that holds from each `start` on, in conversations that have dates. It is null for an undated turn."""
    spoken = documents.filter(pl.col("turns").list.len() > 0).select("turns", document="id")
    day = pl.col("at").str.extract(r"^(\d{4}-\d\d-\d\d)")
    turns = spoken.explode("turns").unnest("turns").select("document", pl.col("start").cast(pl.Int64), day=day)
    return turns.filter(pl.col("day").ne_missing(pl.col("day").shift().over("document")))


def _dated_by_turn(chunks: pl.DataFrame, days: pl.DataFrame) -> pl.DataFrame:
    """One chunk may hold several days' turns, so it is parted where the day changes."""
    if days.is_empty():
        return chunks
    days = days.cast({"start": chunks.schema["start"]})
    parts = pl.concat(frame.select("document", "start") for frame in (chunks, days)).unique().sort("document", "start")
    for frame in (chunks, days):
        parts = parts.join_asof(frame, on="start", by="document", check_sortedness=False)
    return parts.with_columns(date=pl.coalesce("day", "date")).drop("day")


def emits(log: Log) -> list[dict[str, Any]]:
    return log.read("emits").to_dicts() if log.head("emits") else []


def judgements(log: Log) -> list[Judgement]:
    """All that were ever made, oldest first. One about a document that has moved names it as it is called now."""
    if not log.head("judgements"):
        return []
    events = log.read("judgements").to_dicts()
    placed = [side for event in events for side in (event["left"], event["right"]) if side and side["document"]]
    moved = moves(log, {side["document"] for side in placed}) if placed else {}
    for side in placed:
        side["document"] = moved.get(side["document"], side["document"])
    return [Judgement.from_event(event) for event in events]


def _passages(documents: pl.DataFrame, chunks: pl.DataFrame) -> pl.DataFrame:
    # Sliced here, since a join would copy a long document's text once for each of its chunks.
    texts = dict(zip(documents["id"], documents["text"], strict=True))
    spans = chunks.select("document", "start", "end")
    text = pl.Series("text", [texts[name][start:end] for name, start, end in spans.iter_rows()], dtype=pl.String)
    titles = documents.select("title", document="id")
    return conform("passages", spans.with_columns(text).join(titles, on="document", maintain_order="left"))
