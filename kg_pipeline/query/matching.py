"""How well each passage, entity or decision matches a text, by keywords and by meaning, and which of them count."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from kg_pipeline.config.ontology import BUILT_IN_TYPES
from kg_pipeline.models.embeddings import search_model
from kg_pipeline.publish.keywords import Keywords, Kind, embeddable, terms_of, words_in, words_of
from kg_pipeline.publish.stores.choice import open_vector_store
from kg_pipeline.query.snapshot import Snapshot, among, day_written, decisions_on, entities_on, written_by
from kg_pipeline.resolve.findings import EXACT_TYPES
from kg_pipeline.rules.rule import REJECT
from kg_pipeline.schema.errors import KgError, ModelUnavailableError, StoreError, check_choice, did_you_mean
from kg_pipeline.schema.reports import Progress
from kg_pipeline.store.derived import Derived
from kg_pipeline.text.english import FUNCTION_WORDS
from kg_pipeline.text.unicode import refuse_empty_filters, storable

_DEPTH = 200
_MOST_NAMED = 2000
"""A filter that leaves no more rows than this names them to the store. Otherwise the store is asked for more hits."""
_QUALIFIER = r"\s*\([^()]*\)$"


class Matches(NamedTuple):
    """Each array has a place for every row of the table. Rows that a filter left out have 0."""

    keywords: np.ndarray
    """BM25."""
    meaning: np.ndarray
    """The cosine, for the nearest."""

    @property
    def fused(self) -> np.ndarray:
        """Each score as a share of its best. What is not among the nearest is at most as near as the last."""
        fused = self.keywords / max(self.keywords.max(initial=0), 1e-9)
        if (near := self.meaning[self.meaning > 0]).size:
            fused += np.where(self.meaning > 0, self.meaning, near.min() * (self.keywords > 0)) / near.max()
        return np.asarray(fused)

    def ways(self, row: int) -> list[str]:
        return [way for way in self._fields if getattr(self, way)[row] > 0]


def read_question(text: str, k: int) -> str:
    if not text.strip() or k < 1:
        raise KgError("Give some words to look for, and ask for at least one result.")
    return storable(text).strip()


def terms_in(query: str) -> list[str]:
    """Without words such as "the", unless it has no others."""
    words = words_of(query)
    return terms_of([word for word in words if word not in FUNCTION_WORDS] or words)


def keywords_of(snapshot: Snapshot, kind: Kind) -> Keywords:
    keys, terms = f"{kind}_keys", f"{kind}_terms"
    height = snapshot.manifest.counts[kind]
    return snapshot.kept(
        ("keywords", kind), [keys, terms, kind], lambda: Keywords(snapshot[keys], snapshot.rows(terms), height)
    )


def match(
    snapshot: Snapshot, kind: Kind, query: str, allowed: np.ndarray, k: int, progress: Progress, exact: bool = False
) -> Matches:
    """`allowed` says for each row whether it may be found."""
    meaning = np.zeros(allowed.size)
    if index := _vectors(snapshot, kind, progress):
        keys = _vector_keys(snapshot, kind)
        wanted = keys if allowed.all() else keys.filter(allowed[keys["row"].to_numpy()])
        if wanted.height:
            with or_keywords_alone(progress):
                found = _nearest(snapshot, index, kind, query, wanted, keys, max(_DEPTH, 2 * k), progress, exact)
                np.maximum.at(meaning, found["row"].to_numpy(), found["score"].to_numpy())
    return Matches(keywords_of(snapshot, kind).scores(terms_in(query)) * allowed, meaning)


def _vector_keys(snapshot: Snapshot, kind: Kind) -> pl.DataFrame:
    if kind != "entities":
        return snapshot[f"{kind}_keys"]
    return snapshot.kept("keys of names", [kind], lambda: embeddable(kind, snapshot[kind]).select("row", "key"))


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
    if index["versions"][kind] != manifest.details["keywords"][kind]["version"]:
        progress.note(f"The vectors lag behind the graph, so recent {kind} match by keywords alone. See `kg status`.")
    return index if kind in index["spaces"] else None


def _nearest(
    snapshot: Snapshot,
    index: dict[str, Any],
    kind: Kind,
    query: str,
    wanted: pl.DataFrame,
    keys: pl.DataFrame,
    depth: int,
    progress: Progress,
    exact: bool,
) -> pl.DataFrame:
    embedder = search_model(snapshot.paths.root, index["model"], index["server"], progress)
    assert embedder
    vector = embedder.embed([storable(query)])[0]
    store = snapshot.shelf.get("vectors", index, lambda: open_vector_store(index["store"], snapshot.paths))
    total, is_shared = keys.height, bool(snapshot.paths.view)
    is_few = wanted.height <= _MOST_NAMED and (wanted.height < total or is_shared)
    named = wanted["key"].unique().to_list() if is_few else None
    # Enough for half the usual depth to pass the filter.
    limit = depth if named else max(depth, min(depth * total // (2 * wanted.height), total))
    # What a view leaves out is in the store too, and must not take the place of what it has.
    others = max(index["sizes"][kind] - keys["key"].n_unique(), 0) if is_shared and not named else 0
    scores = store.nearest(index["spaces"][kind], vector, limit + others, named, exact or others > _MOST_NAMED)
    hits = pl.DataFrame({"key": scores.keys(), "score": scores.values()}, {"key": pl.String, "score": pl.Float64})
    if others:
        hits = hits.filter(among("key", keys["key"])).top_k(limit, by="score")
    # This also drops whatever lagging vectors hold and the published tables do not.
    return wanted.join(hits, on="key")


class _Phrases:
    """Rows by a phrase of theirs, to be found in a list of words."""

    def __init__(self, phrases: pl.DataFrame) -> None:
        worded = phrases.select("row", words=words_in(pl.col("phrase")))
        says_something = pl.col("words").list.eval(~pl.element().is_in(sorted(FUNCTION_WORDS))).list.any()
        keyed = worded.filter(says_something).select("row", key=pl.col("words").list.join(" ")).unique()
        keyed = keyed.filter(pl.col("key").str.len_chars() > 1).sort("key", "row")
        self._keys, self._rows = keyed["key"].to_list(), keyed["row"].to_numpy()

    def within(self, words: Sequence[str]) -> Iterator[tuple[range, np.ndarray]]:
        """Each phrase that the words contain: where, and whose it is."""
        for start in range(len(words)):
            for end in range(start + 1, len(words) + 1):
                first = bisect_left(self._keys, phrase := " ".join(words[start:end]))
                if first == len(self._keys) or not self._keys[first].startswith(phrase):
                    break
                if self._keys[first] == phrase:
                    yield range(start, end), self._rows[first : bisect_right(self._keys, phrase, first)]


class _Lists:
    def __init__(self, pairs: pl.DataFrame, key: str, value: str) -> None:
        ordered = pairs.sort(key, value)
        self.keys, self.values = ordered[key].to_numpy(), ordered[value].to_numpy()

    def __getitem__(self, key: int) -> np.ndarray:
        first, end = np.searchsorted(self.keys, np.array([key, key + 1], self.keys.dtype))
        return self.values[first:end]


class Links:
    """Which passages mention which entities, and which names and titles a text contains. Both go by their rows."""

    def __init__(self, passages: pl.DataFrame, entities: pl.DataFrame, mentions: pl.DataFrame) -> None:
        passages, entities = passages.with_row_index("row"), entities.with_row_index("row")
        self.size = passages.height
        self.is_exact = entities["type"].is_in(sorted(EXACT_TYPES)).to_numpy()
        spans = passages.select("document", "start", "end", passage="row").sort("document", "start")
        pairs = (
            mentions.join(entities.select("row", entity="id"), on="entity")
            .sort("start")
            .join_asof(spans, on="start", by="document", check_sortedness=False)
            .filter(pl.col("start") < pl.col("end"))
            .select("passage", entity="row")
            .unique()
        )
        self.entities_in, self.passages_with = _Lists(pairs, "passage", "entity"), _Lists(pairs, "entity", "passage")
        self.titles = _Phrases(passages.select("row", phrase=pl.col("title").str.replace(_QUALIFIER, "")).drop_nulls())
        things = entities.filter(~self.is_exact)
        self.names = _Phrases(things.select("row", phrase=pl.concat_list("name", "aliases")).explode("phrase"))

    def mention_any(self, is_chosen: np.ndarray) -> np.ndarray:
        """For each passage, whether it mentions one of the chosen entities."""
        found = np.zeros(self.size, bool)
        found[self.entities_in.keys[is_chosen[self.entities_in.values]]] = True
        return found


def links_of(snapshot: Snapshot) -> Links:
    def link() -> Links:
        mentions = snapshot.rows("mentions", columns=["document", "start", "entity"])
        return Links(snapshot["passages"], snapshot["entities"], mentions)

    return snapshot.kept("links", ["passages", "entities", "mentions"], link)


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
