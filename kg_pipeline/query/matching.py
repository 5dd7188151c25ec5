"""How well each passage, entity or decision matches a text, by keywords and by meaning, and which of them count."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from kg_pipeline.config.addresses import as_named
from kg_pipeline.config.ontology import BUILT_IN_TYPES
from kg_pipeline.models.embeddings import search_model
from kg_pipeline.publish.keywords import Keywords, Kind, Postings, embeddable, index_tables, terms_of, words_of
from kg_pipeline.publish.stores.choice import open_vector_store
from kg_pipeline.query.links import mentioning
from kg_pipeline.query.overlays import Hashes, hashes_of, texts
from kg_pipeline.query.snapshot import Snapshot, counts_by_type, day_written, decisions_on, entities_on, written_by
from kg_pipeline.rules.rule import REJECT
from kg_pipeline.schema.errors import KgError, ModelUnavailableError, StoreError, check_choice, did_you_mean
from kg_pipeline.schema.patches import GONE, Part
from kg_pipeline.schema.reports import Progress
from kg_pipeline.schema.tables import among
from kg_pipeline.store.derived import Derived
from kg_pipeline.text.english import FUNCTION_WORDS
from kg_pipeline.text.unicode import refuse_empty_filters, storable

_DEPTH = 200
_MOST_NAMED = 2000
"""A filter that leaves no more rows than this names them to the store. Otherwise the store is asked for more hits."""


@dataclass(frozen=True)
class Matches:
    """Each array has a place for every row of the table. Rows that a filter left out have 0."""

    keywords: np.ndarray
    """BM25."""
    meaning: np.ndarray
    """The cosine, for the nearest."""

    @cached_property
    def fused(self) -> np.ndarray:
        """Each score as a share of its best. What is not among the nearest is at most as near as the last."""
        fused = self.keywords / max(self.keywords.max(initial=0), 1e-9)
        if (near := self.meaning[self.meaning > 0]).size:
            fused += np.where(self.meaning > 0, self.meaning, near.min() * (self.keywords > 0)) / near.max()
        return np.asarray(fused)

    def ways(self, row: int) -> list[str]:
        return [way for way in ("keywords", "meaning") if getattr(self, way)[row] > 0]


def read_question(text: str, k: int) -> str:
    if not text.strip() or k < 1:
        raise KgError("Give some words to look for, and ask for at least one result.")
    return storable(text).strip()


def terms_in(query: str) -> list[str]:
    """Without words such as "the", unless it has no others."""
    words = words_of(query)
    return terms_of([word for word in words if word not in FUNCTION_WORDS] or words)


def keywords_of(snapshot: Snapshot, kind: Kind) -> Keywords:
    def postings(keys: str, terms: str) -> Postings:
        def read() -> Postings:
            derived = Derived(snapshot.paths)
            # Narrowed, so that the table is not held in memory beside its postings.
            return Postings(*(derived.read(snapshot.manifest, name, lambda rows: rows) for name in (keys, terms)))

        return snapshot.kept(("postings", keys), [keys, terms], read)

    def join() -> Keywords:
        parts = zip(snapshot.table(kind).parts, index_tables(kind), strict=False)
        return Keywords([(postings(*names), part.places) for part, names in parts])

    return snapshot.kept(("keywords", kind), [kind, *chain(*index_tables(kind))], join)


def match(
    snapshot: Snapshot, kind: Kind, query: str, allowed: np.ndarray, k: int, progress: Progress, exact: bool = False
) -> Matches:
    """`allowed` says for each row whether it may be found."""
    meaning = np.zeros(allowed.size)
    if (index := _vectors(snapshot, kind, progress)) and allowed.any():
        with or_keywords_alone(progress):
            keys = _VectorKeys(snapshot, kind)
            scores = _nearest(snapshot, index, kind, query, allowed, keys, max(_DEPTH, 2 * k), progress, exact)
            np.maximum.at(meaning, *keys.rows_with(scores))
    return Matches(keywords_of(snapshot, kind).scores(terms_in(query)) * allowed, meaning * allowed)


class _VectorKeys:
    """The keys of each row's vectors."""

    def __init__(self, snapshot: Snapshot, kind: Kind) -> None:
        table = snapshot.table(kind)
        names = {part.generation: keys for part, (keys, _) in zip(table.parts, index_tables(kind), strict=False)}

        def read(part: Part) -> tuple[pl.DataFrame, Hashes]:
            keys = embeddable(kind, part.read(None)) if kind == "entities" else snapshot[names[part.generation]]
            return keys.select("row", "key").rechunk(), Hashes(keys["key"])

        self._parts = table.each("vector keys", read)

    def count(self, allowed: np.ndarray) -> int:
        return sum(int(np.count_nonzero(is_one)) for _, is_one in self._allowed(allowed))

    def of(self, allowed: np.ndarray) -> pl.Series:
        return pl.concat(keys["key"].filter(is_one) for keys, is_one in self._allowed(allowed)).unique()

    def _allowed(self, allowed: np.ndarray) -> Iterator[tuple[pl.DataFrame, np.ndarray]]:
        allowed = np.append(allowed, False)
        return ((keys, allowed[places[keys["row"].to_numpy()]]) for (keys, _), places in self._parts)

    def rows_with(self, scores: dict[str, float]) -> tuple[np.ndarray, np.ndarray]:
        """Rows and their scores. This drops whatever lagging vectors hold and the published tables do not."""
        hashes = hashes_of(texts(scores))
        found = [
            (places[row], scores.get(key, 0))
            for (keys, index), places in self._parts
            for row, key in keys[index.find(hashes)].iter_rows()
            if places[row] != GONE
        ]
        return np.array([row for row, _ in found], int), np.array([score for _, score in found], float)


@contextmanager
def or_keywords_alone(progress: Progress) -> Iterator[None]:
    """The keywords are published with the graph, so they still answer when the store or the model is down."""
    try:
        yield
    except (ModelUnavailableError, StoreError) as error:
        progress.note(f"This goes by keywords alone. {error}")


def _vectors(snapshot: Snapshot, kind: Kind, progress: Progress) -> dict[str, Any] | None:
    receipt = (derived := Derived(snapshot.paths.whole)).receipt("vector_projection")
    if not receipt or not receipt.details or (not receipt.inputs and not receipt.details["store"]):
        progress.note("There are no vectors yet, so this goes by keywords alone. See `kg status`.")
        return None
    if not (index := receipt.details)["store"]:
        return None
    manifest = (snapshot.paths.view and derived.receipt("graph_projection")) or snapshot.manifest
    if index["sources"][kind] != manifest.tables[kind]:
        progress.note(f"The vectors lag behind the graph, so recent {kind} match by keywords alone. See `kg status`.")
    return index if kind in index["spaces"] else None


def _nearest(
    snapshot: Snapshot,
    index: dict[str, Any],
    kind: Kind,
    query: str,
    allowed: np.ndarray,
    keys: _VectorKeys,
    depth: int,
    progress: Progress,
    exact: bool,
) -> dict[str, float]:
    everything = np.ones(allowed.size, bool)
    total, is_shared = (
        snapshot.kept(("vectors", kind), [kind], lambda: keys.count(everything)),
        bool(snapshot.paths.view),
    )
    if not (wanted := total if allowed.all() else keys.count(allowed)):
        return {}
    embedder = search_model(snapshot.paths.root, index["model"], index["server"], progress)
    assert embedder
    vector = embedder.embed([storable(query)])[0]
    build = index["store"], index["build"]
    store = snapshot.shelf.get("vectors", build, lambda: open_vector_store(index["store"], snapshot.paths))
    is_few = wanted <= _MOST_NAMED and (wanted < total or is_shared)
    named = keys.of(allowed).to_list() if is_few else None
    # Enough for half the usual depth to pass the filter.
    limit = depth if named else max(depth, min(depth * total // (2 * wanted), total))
    # What a view leaves out is in the store too, and must not take the place of what it has.
    own = keys.of(everything) if is_shared and not named else None
    others = 0 if own is None else max(index["sizes"][kind] - len(own), 0)
    scores = store.nearest(index["spaces"][kind], vector, limit + others, named, exact or others > _MOST_NAMED)
    if own is not None and others:
        shown = (hits := texts(scores)).filter(hits.is_in(own.implode())).head(limit)
        return {key: scores[key] for key in shown}
    return scores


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
    allowed = np.ones(snapshot.table(kind).height, bool)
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
            tests.append(among("id", decisions_on(snapshot[kind], filters.as_of)["id"]))
    if kind == "decisions" and not filters.rejected:
        tests.append(pl.col("outcome") != REJECT)
    return allowed & _passing(snapshot[kind], *tests) if tests else allowed


def _passing(rows: pl.DataFrame, *tests: pl.Expr) -> np.ndarray:
    return rows.select(pl.all_horizontal(tests).fill_null(False)).to_series().to_numpy()


def _of_type(snapshot: Snapshot, kind: Kind, given: str) -> np.ndarray:
    entities = snapshot["entities"]
    types = {name.casefold(): name for name in sorted({*BUILT_IN_TYPES, *counts_by_type(snapshot, "entities")})}
    if given.casefold() not in types and given.casefold() in ("passage", "entity", "decision"):
        raise KgError(f'"{given}" is no type of entity. `--among` chooses between passages, entities and decisions.')
    check_choice("entity type", chosen := types.get(given.casefold(), given), list(types.values()))
    is_one = _passing(entities, pl.col("type") == chosen)
    if kind == "entities":
        return is_one
    ids = entities["id"].filter(is_one)
    if kind == "passages":
        return snapshot.kept(("mentioning", chosen), [kind, "mentions", "entities"], lambda: mentioning(snapshot, ids))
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
    path = as_named(source.replace("\\", "/").removeprefix("./").rstrip("/"))
    pattern = "(?s)^" + ".*".join(map(pl.escape_regex, path.split("*"))) + "($|/)"
    is_from = pl.any_horizontal(pl.col("id", "source").str.contains(pattern)) | (pl.col("id") == source)
    if (found := documents.filter(is_from | (path == "."))["id"]).is_empty():
        files = documents["source"].drop_nulls().unique()
        hint = did_you_mean(path, {*files, *files.str.replace("/[^/]*$", "")})
        raise KgError(
            f'No document comes from "{source}".{hint or " Give a path in the workspace, or a pattern with *."}'
        )
    return found
