"""Facts that a file states outright, gathered by its reader for `Document.annotations`."""

import re
from typing import Any

from kg_pipeline.sources.supplied import ReaderAnnotations, StatedFacts, StatedMention, StatedRelation


def mention(facts: StatedFacts, text: str, name: str, type: str, properties: dict[str, Any] | None = None) -> int:
    """The index of a name, which gets the span of its first use in the text, if it has one."""
    for index, known in enumerate(facts.mentions):
        if (known.name, known.type) == (name, type):
            known.properties = (properties or {}) | known.properties
            return index
    # The name comes first, so that the search can skip ahead to it.
    found = re.search(rf"{re.escape(name)}(?<!\w.{{{len(name)}}})(?!\w)", text)
    start, end = found.span() if found else (None, None)
    facts.mentions.append(StatedMention(name=name, type=type, start=start, end=end, properties=properties or {}))
    return len(facts.mentions) - 1


def relate(facts: StatedFacts, src: int | None, type: str, tgt: int | None) -> None:
    """`None` is the document itself."""
    if src != tgt and (relation := StatedRelation(src=src, type=type, tgt=tgt)) not in facts.relations:
        facts.relations.append(relation)


def annotations(*stated: StatedFacts) -> str | None:
    kept = [facts for facts in stated if facts.mentions]
    return ReaderAnnotations(stated=kept).model_dump_json(exclude_defaults=True) if kept else None
