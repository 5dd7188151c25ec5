"""What the patterns find in a note, as plain values."""

import json

from kg_pipeline.extract.patterns import Patterns
from kg_pipeline.extract.relations.candidates import CANDIDATES
from kg_pipeline.schema.documents import Document
from kg_pipeline.sources.chunks import chunks_of
from kg_pipeline.sources.formats.markdown import read_note
from kg_pipeline.sources.turns import Said, transcript


def call(*said, via="meeting"):
    text, turns = transcript(Said(*one) for one in said)
    return Document(id="call", source="call", format="vtt", title="Call", text=text, turns=turns, via=via)


def found_in(text, kind, extractor=None):
    extractor = extractor or Patterns()
    document = read_note("a.md", "markdown", text, []) if isinstance(text, str) else text
    rows = []
    for chunk in chunks_of(document):
        view = extractor.view(document, chunk)
        event = extractor.extract(view).as_event() if view else {kind: []}
        for row in event[kind]:
            for end in row.keys() & {"src", "tgt", "owner"}:
                row[end] = None if row[end] is None else event["mentions"][row[end]]["name"]
            rows.append(row | json.loads(row.get("fields", "{}")) | {"quote": chunk.text[row["start"] : row["end"]]})
    return rows


def triples(text, extractor=None):
    """Without the candidates, which only consolidation can read."""
    rows = found_in(text, "relations", extractor)
    return [(row["src"], row["type"], row["tgt"]) for row in rows if row["type"] not in CANDIDATES]
