"""A model's items placed in the text. What cannot be placed is dropped and counted."""

import json
import re

from kg_pipeline.extract.llm.answers import CONFIDENCE, OTHER_LINK, Answer, RecordItem, RelationItem, label_of
from kg_pipeline.extract.llm.placing import Placer
from kg_pipeline.extract.llm.vocabulary import Vocabulary
from kg_pipeline.extract.turns import read_turns
from kg_pipeline.schema.findings import Findings, Record, Relation


def ground(
    answer: Answer,
    text: str,
    offset: int,
    elsewhere: str,
    found: Findings,
    vocabulary: Vocabulary | None = None,
    turns: str = "",
) -> None:
    """Adds to `found`. `text` stands at `offset` in its chunk; a party may also be named in `elsewhere`."""
    vocabulary = vocabulary or Vocabulary()
    placer = Placer(text, offset, elsewhere, found, vocabulary, read_turns(turns))
    placed = [
        *map(placer.entity, sorted(answer.entities, key=lambda item: -len(item.name))),
        *(_relation(item, placer, found, vocabulary) for item in answer.relations),
        *(_record(item, placer, found, vocabulary) for item in answer.records),
    ]
    found.dropped += answer.malformed + placed.count(False)
    if answer.decisions:
        # Its patterns are slow to compile.
        from kg_pipeline.extract.llm.decisions import ground_decisions

        ground_decisions(answer.decisions, placer, found)


def _relation(item: RelationItem, placer: Placer, found: Findings, vocabulary: Vocabulary) -> bool:
    verb = (item.other_type or "") if vocabulary.links and item.type.upper() == OTHER_LINK else item.type
    quote = placer.quote(item.quote, (item.src, verb, item.tgt))
    if not quote or not placer.is_named(item.tgt) or (src := placer.party(item.src, quote)) is None:
        return False
    start, end = placer.shifted(quote)
    period = placer.value(item.valid_from, quote), placer.value(item.valid_until, quote)
    tgt = placer.party(item.tgt, quote)
    label = vocabulary.link_named(verb or item.type) or label_of(verb)
    relation = Relation(src, label, tgt, start, end, CONFIDENCE, *period, item.ended)
    found.relations += [] if relation in found.relations else [relation]
    return True


def _record(item: RecordItem, placer: Placer, found: Findings, vocabulary: Vocabulary) -> bool:
    kind = vocabulary.class_named(item.kind)
    if not kind or not (quote := placer.quote(item.quote, (kind, item.owner, item.title))):
        return False
    fields: dict[str, str | None] = {}
    if kind == "Task":
        is_ticked = re.search(r"(?i)\[x\]", placer.read(placer.sentence(quote))[:8])
        fields = {"due": placer.value(item.date, quote), "status": "done" if is_ticked else "open"}
    elif kind == "Event":
        fields = {"when": placer.value(item.date, quote), "where": placer.written(item.where, quote)}
    for given, value in item.fields:
        if (name := vocabulary.field_named(kind, given)) and (words := placer.value(value, quote)):
            fields[name] = words
        else:
            found.dropped += 1
    start, end = placer.shifted(quote)
    # A speaker's name may have a comma in it.
    names = [item.owner] if placer.is_speaker(item.owner or "") else re.split(r",? and |, ", item.owner or "")
    owners = list(dict.fromkeys(placer.party(name, quote) for name in names))
    for owner in owners if kind == "Task" else owners[:1]:
        record = Record(kind=kind, title=item.title, start=start, end=end, owner=owner, fields=json.dumps(fields))
        found.records.append(record)
    return True
