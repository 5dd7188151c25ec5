"""The annotations that a JSON line brought, as findings."""

import json
from typing import Any

from kg_pipeline.model.documents import Document
from kg_pipeline.model.findings import Decision, Findings, Mention, Relation
from kg_pipeline.model.stance import label_words, stance_of
from kg_pipeline.model.supplied import Annotations, SuppliedDecision, SuppliedMention

METHOD, MODEL, VERSION = "manual", "supplied", 1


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
    properties = json.dumps(given.properties, ensure_ascii=False, sort_keys=True) if given.properties else None
    return Mention(name, given.type.casefold(), given.start, given.end, properties=properties)


def _decision(given: SuppliedDecision, text: str, ends: list[int], names: list[str]) -> Decision:
    fields: dict[str, Any] = given.model_dump() | {"src": ends[0], "tgt": ends[1]}
    fields["polarity"] = given.polarity or stance_of(given.relation_type)
    if given.end is not None:
        fields["supporting_sentences"] = given.supporting_sentences or [text[given.start : given.end]]
    elif given.supporting_sentences and (quote := given.supporting_sentences[0]) and quote in text:
        fields["start"], fields["end"] = text.index(quote), text.index(quote) + len(quote)
    summary = f"{names[0]} {label_words(given.relation_type)} {names[1]}"
    return Decision(text=" ".join(fields["supporting_sentences"]) or summary, **fields)
