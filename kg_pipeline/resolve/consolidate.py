"""From the active findings to entities and the facts between them.

Each step does only what a change concerns, and puts that in place in the tables of the last consolidation.
"""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from threading import Lock
from typing import NamedTuple

import polars as pl

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.config.settings import Consolidation, Settings
from kg_pipeline.resolve import deltas
from kg_pipeline.resolve.decisions import Emitted, parties, placed_emits, standing
from kg_pipeline.resolve.entities import exact_id
from kg_pipeline.resolve.facts import across_documents
from kg_pipeline.resolve.findings import Row, Sighting, table_of
from kg_pipeline.resolve.library import Library
from kg_pipeline.resolve.matching.changes import Matched, match
from kg_pipeline.resolve.overlaps import HYBRID
from kg_pipeline.resolve.readings import Corpus, corpus_of
from kg_pipeline.resolve.regrouping import Regrouping
from kg_pipeline.resolve.relabelling import ENTITY_COLUMNS, new_ids, relabelled_facts
from kg_pipeline.resolve.relations import with_judged_facts
from kg_pipeline.schema.judgements import Judgement
from kg_pipeline.schema.patches import Kept, Patched, places_where, rows_of, taken
from kg_pipeline.schema.tables import Tables, among, conform, table
from kg_pipeline.store.replay import Active

_COLLECTOR = Lock()


class Last(NamedTuple):
    """The consolidation to start from."""

    kept: Kept
    settings: Consolidation


class Scored(NamedTuple):
    """All that depends on neither the settings of consolidation nor the judgements of names."""

    corpus: Corpus
    delta: deltas.Delta
    matched: Matched
    lost: pl.DataFrame
    """The sightings that were taken out."""
    emits: list[Row]
    parties: dict[tuple[str, str], Sighting]
    last: Last


class Consolidated(NamedTuple):
    kept: Kept
    work: dict[str, int]
    """How many documents were `read`, and how many names `compared` and `clustered`."""

    @property
    def tables(self) -> Tables:
        return {name: one.rows for name, one in self.kept.items()}


@contextmanager
def _uncollected() -> Iterator[None]:
    """Looking through a growing heap again and again would make the time grow faster than the input."""
    # Of several threads, only the first turns it off and on again.
    is_first = gc.isenabled() and _COLLECTOR.acquire(blocking=False)
    try:
        if is_first:
            gc.disable()
        yield
    finally:
        if is_first:
            gc.enable()
            _COLLECTOR.release()


@_uncollected()
def score(
    active: Active, last: Last, judgements: Sequence[Judgement], settings: Settings, ontology: Ontology
) -> Scored:
    kept, states = deltas.with_texts(active, last.kept)
    corpus = corpus_of(active, library := Library(kept["documents"].rows), judgements, settings, ontology)
    delta, emits = deltas.read_changes(corpus, kept, states), standing(active.emits)
    sightings, unsaid = _with_parties(delta.kept["kept_sightings"], ends := parties(emits, library))
    lost = pl.concat([rows_of(kept["kept_sightings"].rows, "document", delta.stale), unsaid])
    matched = match(delta.kept | {"kept_sightings": sightings}, lost, library)
    return Scored(corpus, delta, matched, lost, emits, ends, last)


@_uncollected()
def consolidate(scored: Scored, judgements: Sequence[Judgement], settings: Consolidation) -> Consolidated:
    ontology = scored.corpus.ontology
    groups = Regrouping(scored.matched, _exact_ids(scored), judgements, (scored.last.settings, settings), ontology)
    kept, read = _with_facts(scored, groups)
    wanted = {side.entity for one in judgements if one.right for side in one.sides if side.entity}
    existing = groups.sightings.rows[["exact"]].filter(among("exact", wanted))["exact"].unique()
    relations = with_judged_facts(kept["kept_relations"].rows, judgements, groups.entities, existing, ontology)
    kept |= groups.tables()

    kept |= across_documents(kept, relations, _emitted(scored, kept), judgements, ontology)
    kept["doubtful"] = Patched.new(kept["kept_doubtful"].rows.sort(-pl.col("score"), "document", "start", "id"))
    work = {"read": read, "compared": scored.matched.compared, "clustered": len(groups.entities.clusters.nodes.names)}
    return Consolidated(kept, work)


def _with_parties(sightings: Patched, ends: Mapping[tuple[str, str], Sighting]) -> tuple[Patched, pl.DataFrame]:
    """With the ends of the emitted decisions that stand now. Also gives those that it has taken out."""
    places = places_where(sightings.rows, sightings.rows["party"].is_not_null())
    held = taken(sightings.rows, places)
    if not (ends or held.height):
        return sightings, held
    now = table_of(list(ends.values())).with_columns(party=pl.Series(map(" ".join, ends), dtype=pl.String))
    differs = pl.concat([held[now.columns], now]).is_unique()
    is_gone, new = differs[: held.height], pl.concat([held.clear(), now.filter(differs[held.height :])], how="diagonal")
    return sightings.replacing(places[is_gone.to_numpy()], new, ["document", "party"]), held.filter(is_gone)


def _exact_ids(scored: Scored) -> set[str]:
    """Of the documents, tags, folders and URLs that may be other than they were."""
    stale = scored.delta.stale
    new = rows_of(scored.matched.kept["kept_sightings"].rows[["document", "exact"]], "document", stale)
    # Others may link to a document whose title has changed.
    titled = (
        exact_id("document", name) for name in rows_of(scored.last.kept["documents"].rows[["id"]], "id", stale)["id"]
    )
    return {*titled, *pl.concat([scored.lost["exact"], new["exact"]]).drop_nulls().unique().to_list()}


def _with_facts(scored: Scored, groups: Regrouping) -> tuple[Kept, int]:
    """Those of the documents that have been read, and of those in which a sighting has another entity than it had."""
    (reading, _, stale), kept, sightings = scored.delta, scored.matched.kept, groups.sightings.rows
    readings, facts = [reading] if reading and reading.names else [], [{name: table(name) for name in ENTITY_COLUMNS}]
    if moved := groups.moved - stale:
        ids, unread = new_ids(kept["kept_sightings"].rows, sightings, moved)
        readings += [deltas.read_again(scored.corpus, kept, unread)] if unread else []
        facts.append(relabelled_facts(kept, ids, moved.difference(*(one.names for one in readings))))
    if not (changed := stale.union(moved, *(one.names for one in readings))):
        return dict(kept), 0
    for one in readings:
        facts.append(one.facts(rows_of(sightings, "document", one.names).filter(pl.col("party").is_null())))
    new = {name: pl.concat([some[name] for some in facts]) for name in ENTITY_COLUMNS}
    new["mentions"] = _mentions(rows_of(sightings, "document", changed))
    return deltas.replaced(kept, changed, new), sum(len(one.names) for one in readings)


def _emitted(scored: Scored, kept: Kept) -> list[Emitted]:
    if scored.emits:
        ids = dict(kept["kept_sightings"].rows[["party", "entity"]].drop_nulls("party").iter_rows())
        rows = {row["id"]: row for row in kept["entities"].rows.filter(among("id", ids.values())).to_dicts()}
        for end, sighting in scored.parties.items():
            sighting.entity = rows[ids[" ".join(end)]]
    return placed_emits(scored.emits, scored.parties, kept["names"].rows)


def _mentions(sightings: pl.DataFrame) -> pl.DataFrame:
    other = pl.col("also_found_by")
    mentions = sightings.drop_nulls("start").with_columns(
        type=pl.when(method="manual").then("type").otherwise("entity_type"),
        method=pl.when(other.is_null()).then("method").otherwise(pl.lit(HYBRID)),
        model=pl.concat_str("model", other, separator=" + ", ignore_nulls=True),
    )
    return conform("mentions", mentions).sort(pl.all())
