"""What some documents say: the sightings that stand, and then, once those have entities, the facts.

The documents must be whole threads. All else that they take from the rest of the workspace goes through `Tallies`.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import polars as pl

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.config.settings import Settings
from kg_pipeline.resolve import net
from kg_pipeline.resolve.answers import Answers, answers_in, as_findings, item_id
from kg_pipeline.resolve.candidates import settle_constructions
from kg_pipeline.resolve.conversations import with_conversations
from kg_pipeline.resolve.decisions import resolve_figures, resolve_statements, united_decisions, without_recaps
from kg_pipeline.resolve.entities import exact_id_of
from kg_pipeline.resolve.findings import (
    AMOUNTS,
    ENTITY,
    REPLY,
    TALK,
    WORDING,
    Documents,
    Found,
    Placed,
    Row,
    Sighting,
    flatten,
    is_settled,
)
from kg_pipeline.resolve.history import with_claims
from kg_pipeline.resolve.identifiers import with_bare_numbers
from kg_pipeline.resolve.issues import insiders_of, unrecorded_figures, with_issues, without_hearsay, without_outsiders
from kg_pipeline.resolve.library import Library
from kg_pipeline.resolve.memories import resolve_memories
from kg_pipeline.resolve.overlaps import align_documents
from kg_pipeline.resolve.records import resolve_records
from kg_pipeline.resolve.refit import Example
from kg_pipeline.resolve.relations import relabelled, resolve_links, resolve_relations
from kg_pipeline.resolve.speakers import with_people
from kg_pipeline.resolve.talk import examples_in, sift
from kg_pipeline.resolve.tallies import Tallies
from kg_pipeline.resolve.threads import Threads
from kg_pipeline.resolve.topics import with_topics
from kg_pipeline.resolve.wordings import with_wordings
from kg_pipeline.schema.judgements import Judgement
from kg_pipeline.schema.patches import rows_of
from kg_pipeline.schema.tables import Tables, conform, table
from kg_pipeline.store.replay import Active
from kg_pipeline.text.quantities import read_quantities


class Corpus(NamedTuple):
    """All that a reading goes by."""

    active: Active
    library: Library
    answers: Answers
    examples: Sequence[Example]
    settings: Settings
    ontology: Ontology


def corpus_of(
    active: Active, library: Library, judgements: Sequence[Judgement], settings: Settings, ontology: Ontology
) -> Corpus:
    answers, found = answers_in(judgements, library), []
    if answers:
        stretches = active.stretches(rows_of(library.frame, "id", answers))
        found = flatten(active.findings(answers), stretches)[0].decisions
    return Corpus(active, library, answers, examples_in(answers, found, library), settings, ontology)


class Reading:
    def __init__(self, corpus: Corpus, names: set[str], tallies: Tallies) -> None:
        self.names, self._ontology = names, corpus.ontology
        frame = rows_of(corpus.library.frame, "id", names)
        self._documents = documents = Documents(frame, corpus.active.stretches(frame))
        findings, texts = corpus.active.findings(names), documents.texts
        answers = {name: some for name, some in corpus.answers.items() if name in names}
        findings = pl.concat([findings, as_findings(answers, documents, findings.schema)]) if answers else findings
        found, supplied, self._sightings = flatten(findings, documents.chunks)
        heard = [one for one in found.decisions if one["method"] == TALK]
        found, doubtful = sift(found, findings, texts, answers, corpus.examples, corpus.settings.talk)
        found, threads = resolve_links(found, corpus.library, tallies), Threads(documents)
        found = found._replace(decisions=without_recaps(united_decisions(found.decisions)))
        agent_files = set(findings.filter(pl.col("memories").list.len() > 0)["document"])
        found = with_wordings(found, corpus.settings.wordings, documents, answers, agent_files)
        is_insider = insiders_of(threads, documents, tallies)
        # Before answers are linked, and again after names in lower case are read.
        found = without_hearsay(found, threads)
        found = with_people(with_conversations(found, heard, threads, documents, answers), texts, tallies)
        found = without_outsiders(without_hearsay(found, threads), threads, is_insider)
        figures = net.uncovered(unrecorded_figures(found), found.decisions, threads, texts, answers, tallies)
        numbered = with_issues(with_bare_numbers(found.sightings, texts, tallies), texts, tallies)
        aligned = align_documents(numbered, texts)
        found = settle_constructions(found._replace(sightings=aligned, figures=figures), tallies, supplied)
        self._found = found = _with_implied_ends(with_topics(found, threads, documents))
        standing = self._standing(supplied, found.sightings)
        self._rows = standing["row"]
        self.tables = {
            "kept_sightings": conform("kept_sightings", standing),
            "kept_votes": tallies.votes,
            "kept_lookups": tallies.lookups,
            "kept_doubtful": table("doubtful", _still_doubtful(doubtful, found.decisions, texts)),
            "memories": resolve_memories(findings),
        }

    def _standing(self, supplied: pl.DataFrame, others: list[Sighting]) -> pl.DataFrame:
        exact = pl.Series(map(exact_id_of, others), dtype=pl.String)
        placed = pl.concat([supplied, self._sightings.add(others).with_columns(exact=exact)], how="diagonal")
        placed, texts = placed.sort("document", maintain_order=True), self._documents.texts
        spans = zip(*(placed[column].to_list() for column in ("document", "start", "end")), strict=True)
        words = [None if start is None else texts[document][start:end] for document, start, end in spans]
        facts = (*self._found.decisions, *self._found.records)
        quoted = {end.best for fact in facts for key in ("subject", "owner") if (end := fact.get(key))}
        is_quoted = pl.col("row").is_in([row for row, one in self._sightings.objects.items() if one in quoted])
        unknown = dict.fromkeys(("party", "named", *ENTITY))
        return placed.with_columns(text=pl.Series(words, dtype=pl.String), is_quoted=is_quoted, **unknown)

    def facts(self, sightings: pl.DataFrame) -> Tables:
        """`sightings` are its own, in their order, each with its entity. It can be asked again with other entities."""
        documents, found, objects = self._documents, self._found, self._sightings.objects
        entity = cache(lambda *about: dict(zip(("id", "name", "type"), about, strict=True)))
        ends = sightings.select(*ENTITY, row=self._rows).filter(pl.col("row").is_in(list(objects)))
        for *about, row in ends.iter_rows():
            objects[row].entity = entity(*about)
        places = set(_of(sightings, found.records).filter(entity_type="location").select("document", "name").rows())
        parties = _of(sightings, found.figures).filter(pl.col("exact").is_null())
        relations = relabelled(list(resolve_relations(found.relations, documents)), self._ontology)
        return {
            "kept_relations": table("kept_relations", relations),
            "kept_statements": with_claims(list(resolve_statements(found.decisions, documents)), documents),
            "kept_figures": table("kept_figures", resolve_figures(found.figures, documents, parties)),
            "records": table("records", resolve_records(found.records, documents, self._ontology, places)),
        }


def _of(sightings: pl.DataFrame, facts: list[Row]) -> pl.DataFrame:
    return sightings.filter(pl.col("document").is_in(list({fact["document"] for fact in facts})))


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
