"""From the active findings to entities and the facts between them.

Only the documents that have changed are read, and those that the change concerns. Names are still matched as a whole.
"""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import polars as pl

from kg_pipeline.config.settings import Consolidation
from kg_pipeline.resolve import deltas, net
from kg_pipeline.resolve.clusters import Clusters
from kg_pipeline.resolve.decisions import emitted_statements, parties, standing, with_approvers
from kg_pipeline.resolve.endings import with_periods_closed
from kg_pipeline.resolve.entities import Entities, exact_entities
from kg_pipeline.resolve.findings import Documents, Row, Sighting, Sightings
from kg_pipeline.resolve.history import with_claims, with_history
from kg_pipeline.resolve.matching.distinct import Named, distinct_names
from kg_pipeline.resolve.matching.scores import MAY_INTRODUCE, Link, Surroundings, score_names
from kg_pipeline.resolve.overlaps import HYBRID
from kg_pipeline.resolve.readings import ENTITY, Corpus
from kg_pipeline.resolve.relations import with_judged_facts
from kg_pipeline.schema.judgements import Judgement
from kg_pipeline.schema.tables import SCHEMAS, Tables, conform, table


class Scored(NamedTuple):
    """All that depends on neither the settings of consolidation nor the judgements of names."""

    corpus: Corpus
    delta: deltas.Delta
    named: Named
    links: list[Link]
    emits: list[Row]
    parties: dict[tuple[str, str], Sighting]


class Consolidated(NamedTuple):
    tables: Tables
    read: int
    """How many documents that took."""


@contextmanager
def _uncollected() -> Iterator[None]:
    """Looking through a growing heap again and again would make the time grow faster than the input."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_uncollected()
def score(corpus: Corpus, kept: Tables, scores: pl.DataFrame | None = None) -> Scored:
    """`scores` go with what was kept and with the same emits. They spare comparing names, if no document is new."""
    delta, documents = deltas.read_changes(corpus, kept), corpus.documents
    emits = standing(corpus.active.emits)
    ends = parties(emits, documents)
    texts = documents.texts | {emit["id"]: "" for emit in emits}
    sightings = Sightings(delta.kept["kept_sightings"].filter(pl.col("exact").is_null()))
    named = distinct_names(pl.concat([sightings.table(), sightings.add([*ends.values()])]), sightings, texts)
    if scores is None or not delta.is_empty:
        links = score_names(named.names, Surroundings(texts, named.names_in, _introducing(documents, named)))
    else:
        links = [Link(*row) for row in scores.iter_rows()]
    return Scored(corpus, delta, named, links, emits, ends)


@_uncollected()
def consolidate(scored: Scored, judgements: Sequence[Judgement], settings: Consolidation) -> Consolidated:
    corpus, delta, named, links, emits, ends = scored
    documents, ontology = corpus.documents, corpus.ontology
    clusters = Clusters(named.names, links, judgements, settings.threshold, ontology)
    entities = Entities(clusters, named, documents, settings.strategies)
    exact = exact_entities(delta.kept["kept_sightings"], documents.frame)
    kept, read = _with_facts(scored, _with_entities(delta.kept["kept_sightings"], entities, exact))
    relations = with_judged_facts(kept["kept_relations"], judgements, entities, exact["id"], ontology)
    # Only now, since an assertion may bring an entity of its own.
    every, names = pl.concat([table("entities", entities.by_cluster.values()), exact]), entities.names()
    emitted = with_claims(list(emitted_statements(emits, ends, names)), documents)
    statements = pl.concat([with_approvers(kept["kept_statements"], every), emitted])
    tables = {
        "entities": every.sort("name", "id"),
        "names": names,
        "merges": table("merges", entities.merges()).unique().sort(pl.all()),
        "statements": with_history(statements, judgements, set(every.filter(type="location")["name"])),
        "doubtful": kept["doubtful"].sort(-pl.col("score"), "document", "start", "id"),
        "figures": net.one_of_each_wording(kept["kept_figures"]),
        "scores": pl.DataFrame(links, SCHEMAS["scores"], orient="row"),
        "doubts": table("doubts", entities.doubts()),
        "mentions": _mentions(kept["kept_sightings"]),
        "relations": with_periods_closed(relations, every, ontology),
    }
    return Consolidated(kept | tables, read)


def _with_entities(sightings: pl.DataFrame, entities: Entities, exact: pl.DataFrame) -> pl.DataFrame:
    numbered = sightings.select("exact").with_row_index()
    rows = numbered.filter(pl.col("exact").is_null())["index"]
    # The parties of emitted decisions come after the documents' sightings.
    matched = entities.sightings.head(rows.len()).select(rows, *ENTITY)
    about = exact.select(exact="id", entity="id", entity_name="name", entity_type="type")
    placed = pl.concat([matched, numbered.join(about, on="exact").drop("exact")]).sort("index")
    return sightings.with_columns(placed.select(ENTITY))


def _with_facts(scored: Scored, sightings: pl.DataFrame) -> tuple[Tables, int]:
    """Those of the documents that have been read, and of those in which a sighting has another entity than it had."""
    reading, kept, _ = scored.delta
    before = kept["kept_sightings"]
    has_moved = pl.any_horizontal(pl.col(name).ne_missing(before[name]) for name in ENTITY)
    readings = [reading] if reading.names else []
    if moved := set(sightings.filter(has_moved)["document"].unique()) - reading.names:
        readings.append(deltas.read_again(scored.corpus, kept, moved))
    for one in readings:
        facts = one.facts(sightings.filter(is_read := deltas.among(one.names)))
        kept = deltas.joined(kept | {name: kept[name].filter(~is_read) for name in facts}, facts)
    return kept | {"kept_sightings": sightings}, sum(len(one.names) for one in readings)


def _introducing(documents: Documents, named: Named) -> list[str]:
    by_words = documents.frame.filter(pl.col("text").str.contains(MAY_INTRODUCE))["id"]
    return pl.concat([by_words, named.placed.drop_nulls("same_as")["document"]]).unique().sort().to_list()


def _mentions(sightings: pl.DataFrame) -> pl.DataFrame:
    other = pl.col("also_found_by")
    mentions = sightings.drop_nulls("start").with_columns(
        type=pl.when(method="manual").then("type").otherwise("entity_type"),
        method=pl.when(other.is_null()).then("method").otherwise(pl.lit(HYBRID)),
        model=pl.concat_str("model", other, separator=" + ", ignore_nulls=True),
    )
    return conform("mentions", mentions).sort(pl.all())
