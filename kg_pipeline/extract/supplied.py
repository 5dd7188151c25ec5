"""The annotations that a JSON line or a reader brought, as findings."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from kg_pipeline.schema.documents import Document
from kg_pipeline.schema.findings import Decision, Findings, Mention, Relation
from kg_pipeline.schema.ids import digest
from kg_pipeline.sources.supplied import Annotations, ReaderAnnotations, StatedFacts, SuppliedDecision, SuppliedMention
from kg_pipeline.text.stance import label_words, stance_of

METHOD, MODEL, VERSION = "manual", "supplied", 1


def copies(document: Document) -> Iterator[tuple[str, str, str, Callable[[], Findings]]]:
    """The key, the method, the model and the findings of each set of facts that a document brings."""
    if not document.annotations:
        return
    stated = ReaderAnnotations.model_validate_json(document.annotations).stated
    if not stated:
        key = digest(METHOD, VERSION, document.text, document.annotations)
        yield key, METHOD, MODEL, partial(supplied_findings, document)
    for facts in stated:
        yield digest(VERSION, facts.model_dump_json()), facts.method, facts.model, partial(stated_findings, facts)


def stated_findings(facts: StatedFacts) -> Findings:
    found = Findings()
    index: dict[int | None, int | None] = {None: None}
    for n, one in enumerate(facts.mentions):
        # Where a page gives a bare name, the text may tell what it is.
        kind, sure = (None, 0.0) if one.type == "other" and facts.method != METHOD else (one.type, 1.0)
        index[n] = found.mention(Mention(one.name, kind, one.start, one.end, sure, one.same_as, _json(one.properties)))
    found.relations = [Relation(index[r.src], r.type, index[r.tgt], r.start, r.end) for r in facts.relations]
    return found


def supplied_findings(document: Document) -> Findings:
    annotations = Annotations.model_validate_json(document.annotations or "{}")
    text = document.text
    found = Findings()
    index = [found.mention(_mention(given, text)) for given in annotations.mentions]
    for relation in annotations.relations:
        src, tgt = annotations.mentions[relation.src], annotations.mentions[relation.tgt]
        start, end = min(src.start, tgt.start), max(src.end, tgt.end)
        terms = relation.confidence, relation.valid_from, relation.valid_until, relation.ended
        found.relations.append(Relation(index[relation.src], relation.type, index[relation.tgt], start, end, *terms))
    for decision in annotations.decisions:
        ends = [
            index[party] if isinstance(party, int) else found.mention(Mention(party, None))
            for party in (decision.src, decision.tgt)
        ]
        found.decisions.append(_decision(decision, text, ends, [found.mentions[end].name for end in ends]))
    return found


def _mention(given: SuppliedMention, text: str) -> Mention:
    name = " ".join(text[given.start : given.end].split())
    return Mention(name, given.type.casefold(), given.start, given.end, properties=_json(given.properties))


def _json(properties: dict[str, Any]) -> str | None:
    return json.dumps(properties, ensure_ascii=False, sort_keys=True) if properties else None


def _decision(given: SuppliedDecision, text: str, ends: list[int], names: list[str]) -> Decision:
    fields: dict[str, Any] = given.model_dump() | {"src": ends[0], "tgt": ends[1]}
    fields["polarity"] = given.polarity or stance_of(given.relation_type)
    if given.end is not None:
        fields["supporting_sentences"] = given.supporting_sentences or [text[given.start : given.end]]
    elif given.supporting_sentences and (quote := given.supporting_sentences[0]) and quote in text:
        fields["start"], fields["end"] = text.index(quote), text.index(quote) + len(quote)
    summary = f"{names[0]} {label_words(given.relation_type)} {names[1]}"
    return Decision(text=" ".join(fields["supporting_sentences"]) or summary, **fields)
