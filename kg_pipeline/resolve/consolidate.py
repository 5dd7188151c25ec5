"""From the active findings to entities and the facts between them."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

import polars as pl

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.config.settings import Consolidation, Settings
from kg_pipeline.resolve import net
from kg_pipeline.resolve.answers import answers_in, as_findings, item_id
from kg_pipeline.resolve.candidates import settle_constructions
from kg_pipeline.resolve.clusters import Clusters
from kg_pipeline.resolve.conversations import with_conversations
from kg_pipeline.resolve.decisions import (
    emitted_statements,
    parties,
    resolve_figures,
    resolve_statements,
    standing,
    united_decisions,
    without_recaps,
)
from kg_pipeline.resolve.endings import close_periods
from kg_pipeline.resolve.entities import Entities, exact_entities, is_exact
from kg_pipeline.resolve.findings import (
    AMOUNTS,
    REPLY,
    TALK,
    WORDING,
    Documents,
    Found,
    Placed,
    Row,
    Sighting,
    Sightings,
    flatten,
    is_settled,
)
from kg_pipeline.resolve.history import with_history
from kg_pipeline.resolve.identifiers import with_bare_numbers
from kg_pipeline.resolve.matching.distinct import Named, distinct_names
from kg_pipeline.resolve.matching.scores import MAY_INTRODUCE, Link, Surroundings, score_names
from kg_pipeline.resolve.overlaps import HYBRID, align_documents
from kg_pipeline.resolve.records import resolve_records
from kg_pipeline.resolve.relations import (
    entity_of,
    misfits,
    on_links,
    relabelled,
    resolve_links,
    resolve_relations,
    single_valued,
    with_judged_facts,
)
from kg_pipeline.resolve.speakers import with_people
from kg_pipeline.resolve.talk import sift
from kg_pipeline.resolve.threads import Threads
from kg_pipeline.resolve.topics import with_topics
from kg_pipeline.resolve.wordings import with_wordings
from kg_pipeline.schema.judgements import Judgement
from kg_pipeline.schema.tables import SCHEMAS, Tables, conform, table
from kg_pipeline.store.replay import Active
from kg_pipeline.text.quantities import read_quantities


class Scored(NamedTuple):
    """All that depends on neither the settings of consolidation nor the judgements of names."""

    documents: Documents
    found: Found
    """Of its sightings, only the exact ones are left."""
    named: Named
    links: list[Link]
    emits: list[Row]
    parties: dict[tuple[str, str], Sighting]
    possibles: list[Row]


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
def score(
    active: Active, judgements: Sequence[Judgement], settings: Settings, kept: pl.DataFrame | None = None
) -> Scored:
    """`kept` is the `scores` table of the same findings, which spares comparing the names again."""
    documents = Documents(active.documents, active.chunks)
    answers, findings = answers_in(judgements, documents.texts), active.findings
    findings = pl.concat([findings, as_findings(answers, documents, findings.schema)]) if answers else findings
    found, supplied, sightings = flatten(findings, active.chunks)
    heard = [one for one in found.decisions if one["method"] == TALK]
    found, doubtful = sift(found, findings, documents.texts, answers, settings.talk)
    found, threads = resolve_links(found, documents), Threads(documents)
    found = found._replace(decisions=without_recaps(united_decisions(found.decisions)))
    agent_files = set(findings.filter(pl.col("memories").list.len() > 0)["document"])
    found = with_wordings(found, settings.wordings, documents, answers, agent_files)
    found = with_people(with_conversations(found, heard, threads, documents, answers), documents.texts)
    found = found._replace(figures=net.uncovered(found.figures, found.decisions, threads, documents.texts, answers))
    aligned = align_documents(with_bare_numbers(found.sightings, documents.texts), documents.texts)
    is_witness = pl.col("name").is_in(list({one.name for one in aligned} if found.relations else ()))
    witnesses = sightings.at(supplied.filter(is_witness)["row"].to_list())
    found = settle_constructions(found._replace(sightings=aligned), witnesses)
    found = _with_implied_ends(with_topics(found, threads, documents))
    possibles = list(_still_doubtful(doubtful, found.decisions, documents.texts))
    emits = standing(active.emits)
    ends = parties(emits, documents)
    texts = documents.texts | {emit["id"]: "" for emit in emits}
    others = sightings.add([*(one for one in found.sightings if not is_exact(one)), *ends.values()])
    named = distinct_names(pl.concat([supplied, others]), sightings, texts)
    if kept is None:
        around = Surroundings(texts, named.names_in, _introducing(documents, named))
        links = score_names(named.names, around)
    else:
        links = [Link(*row) for row in kept.iter_rows()]
    found = found._replace(sightings=[one for one in found.sightings if is_exact(one)])
    return Scored(documents, found, named, links, emits, ends, possibles)


@_uncollected()
def consolidate(
    scored: Scored, judgements: Sequence[Judgement], settings: Consolidation, ontology: Ontology, *, whole: bool = True
) -> Tables:
    """Without `whole`, only what the gate goes by, and what a threshold of talk moves."""
    documents, found, named, links, emits, ends, possibles = scored
    clusters = Clusters(named.names, links, judgements, settings.threshold, ontology)
    entities = Entities(clusters, named, documents, settings.strategies)
    exact = exact_entities(found.sightings, documents)
    relations = relabelled(list(resolve_relations(found.relations if whole else [], documents)), ontology)
    judged = with_judged_facts(relations, on_links(judgements, ontology), entities, {entity["id"] for entity in exact})
    relations, names = relabelled(judged, ontology), entities.names()
    statements = [*resolve_statements(found.decisions, documents), *emitted_statements(emits, ends, names)]
    places = {one["name"] for one in entities.by_cluster.values() if one["type"] == "location"}
    tables = {
        "entities": table("entities", [*entities.by_cluster.values(), *exact]).sort("name", "id"),
        "names": names,
        "merges": table("merges", entities.merges()).unique().sort(pl.all()),
        "statements": table("statements", with_history(statements, documents, judgements, places)),
        "doubtful": table("doubtful", possibles),
        "figures": table("figures", resolve_figures(found.figures, documents, names)),
        "records": table("records", resolve_records(found.records, documents, ontology, _places(entities, found))),
    }
    if not whole:
        return tables
    unfit = misfits(relations, chain(entities.by_cluster.values(), exact), ontology)
    return tables | {
        "scores": pl.DataFrame(links, SCHEMAS["scores"], orient="row"),
        "doubts": table("doubts", entities.doubts()),
        "mentions": _mentions(entities.sightings, found.sightings, documents.texts),
        "relations": table("relations", close_periods(relations, single_valued(ontology), unfit)),
    }


def _still_doubtful(finds: list[Row], decisions: list[Row], texts: Mapping[str, str]) -> Iterator[Row]:
    """But those that have turned out to be answers, or purchases."""
    linked = Placed(one for one in decisions if is_settled(one) and one["method"] in (REPLY, AMOUNTS, WORDING))
    for find in finds:
        if not linked.overlapping(find):
            read = read_quantities(find["text"])
            about: Row = {
                "amount": read.amount,
                "currency": read.currency,
                "percent": read.percent,
                "rules": [],
                "repeats": 0,
            }
            yield find | about | {"id": item_id(find, texts), "score": find["confidence_score"]}


def _introducing(documents: Documents, named: Named) -> list[str]:
    by_words = documents.frame.filter(pl.col("text").str.contains(MAY_INTRODUCE))["id"]
    return pl.concat([by_words, named.placed.drop_nulls("same_as")["document"]]).unique().sort().to_list()


def _places(entities: Entities, found: Found) -> set[tuple[str, str]]:
    has_records = pl.col("document").is_in(list({record["document"] for record in found.records}))
    return set(entities.sightings.filter(has_records, entity_type="location").select("document", "name").iter_rows())


def _with_implied_ends(found: Found) -> Found:
    """A fact with no named party belongs to its document; a decision then concerns its heading or its topic."""
    implied: dict[tuple[str, str, str], Sighting] = {}

    def sighting(document: str, topic: str | None = None) -> Sighting:
        key = (document, topic, "topic") if topic else (document, document, "document")
        return implied.setdefault(key, Sighting(*key, confidence=0.1))

    for relation in found.relations:
        for end in ("src", "tgt"):
            relation[end] = relation[end] or sighting(relation["document"])
    for decision in found.decisions:
        decision["src"] = decision["src"] or sighting(decision["document"])
        subject = None if decision["topic"] else decision["subject"]
        decision["tgt"] = decision["tgt"] or subject or sighting(decision["document"], decision["topic"])
    return found._replace(sightings=[*found.sightings, *implied.values()])


def _mentions(named: pl.DataFrame, exact: list[Sighting], texts: Mapping[str, str]) -> pl.DataFrame:
    written = [one for one in exact if one.start is not None]
    ids = pl.Series([entity_of(one)["id"] for one in written], dtype=pl.String)
    others = Sightings().add(written).with_columns(entity=ids, entity_type="type")
    placed = pl.concat([named.select(others.columns).drop_nulls("start"), others])
    spans = zip(*(placed[column].to_list() for column in ("document", "start", "end")), strict=True)
    other = pl.col("also_found_by")
    mentions = placed.with_columns(
        text=pl.Series([texts[document][start:end] for document, start, end in spans], dtype=pl.String),
        type=pl.when(method="manual").then("type").otherwise("entity_type"),
        method=pl.when(other.is_null()).then("method").otherwise(pl.lit(HYBRID)),
        model=pl.concat_str("model", other, separator=" + ", ignore_nulls=True),
    )
    return conform("mentions", mentions).sort(pl.all())
