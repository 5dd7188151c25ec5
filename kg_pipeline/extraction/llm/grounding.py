"""A model's items placed in the text. What cannot be placed is dropped and counted."""

import json
import re

from kg_pipeline.extraction.llm.answers import CONFIDENCE, OTHER_LINK, Answer, RecordItem, RelationItem, label_of
from kg_pipeline.extraction.llm.placing import Placer
from kg_pipeline.extraction.llm.vocabulary import Vocabulary
from kg_pipeline.model.findings import Findings, Record, Relation


def ground(
    answer: Answer, text: str, offset: int, elsewhere: str, found: Findings, vocabulary: Vocabulary | None = None
) -> None:
    """Adds to `found`. `text` stands at `offset` in its chunk; a party may also be named in `elsewhere`."""
    vocabulary = vocabulary or Vocabulary()
    placer = Placer(text, offset, elsewhere, found, vocabulary)
    placed = [
        *map(placer.entity, sorted(answer.entities, key=lambda item: -len(item.name))),
        *(_relation(item, placer, found, vocabulary) for item in answer.relations),
        *(_record(item, placer, found) for item in answer.records),
    ]
    found.dropped += answer.malformed + placed.count(False)
    if answer.decisions:
        # Its patterns are slow to compile.
        from kg_pipeline.extraction.llm.decisions import ground_decisions

        ground_decisions(answer.decisions, placer, found)


def _relation(item: RelationItem, placer: Placer, found: Findings, vocabulary: Vocabulary) -> bool:
    verb = (item.other_type or "") if vocabulary.links and item.type.upper() == OTHER_LINK else item.type
    quote = placer.quote(item.quote, (item.src, verb, item.tgt))
    if not quote or not placer.is_named(item.tgt) or (src := placer.party(item.src, quote)) is None:
        return False
    start, end = placer.shifted(quote)
    period = placer.written(item.valid_from, quote), placer.written(item.valid_until, quote)
    tgt = placer.party(item.tgt, quote)
    label = vocabulary.link_named(verb or item.type) or label_of(verb)
    relation = Relation(src, label, tgt, start, end, CONFIDENCE, *period, item.ended)
    found.relations += [] if relation in found.relations else [relation]
    return True


def _record(item: RecordItem, placer: Placer, found: Findings) -> bool:
    if not (quote := placer.quote(item.quote, (item.owner, item.title))):
        return False
    date = placer.written(item.date, quote)
    is_ticked = re.search(r"(?i)\[x\]", placer.read(placer.sentence(quote))[:8])
    fields = {"due": date, "status": "done" if is_ticked else "open"} if item.kind == "task" else {"when": date}
    start, end = placer.shifted(quote)
    for owner in dict.fromkeys(placer.party(name, quote) for name in re.split(r",? and |, ", item.owner or "")):
        record = Record(
            kind=item.kind.title(), title=item.title, start=start, end=end, owner=owner, fields=json.dumps(fields)
        )
        found.records.append(record)
    return True
