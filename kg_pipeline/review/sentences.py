"""Saying that a sentence is a decision, or that it is none."""

import polars as pl

from kg_pipeline.extract import blocks
from kg_pipeline.extract.talk import decisions
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.resolve.answers import Answer, side_at, span_of
from kg_pipeline.review.judgements import Ledger, told
from kg_pipeline.schema import review_results
from kg_pipeline.schema.documents import Chunk, Document
from kg_pipeline.schema.errors import KgError, NotFoundError
from kg_pipeline.schema.judgements import Action, Judgement, in_force
from kg_pipeline.sources.chunks import LONGEST
from kg_pipeline.sources.spoken import speech_of


def mark(ledger: Ledger, document: str, start: int, end: int, note: str | None) -> review_results.Judgement:
    """The span is widened to whole sentences, so that it cannot leave out an amount or a "not"."""
    read = _document(ledger.snapshot, document)
    if not 0 <= start < end <= len(read.text):
        raise KgError(f"{start} to {end} is no span of {document}, which has {len(read.text):,} characters.")
    is_touched = (pl.col("document") == document) & (pl.col("start") < end) & (pl.col("end") > start)
    chunks = ledger.snapshot.rows("passages", is_touched, columns=["start", "end"]).sort("start").rows()
    chunk = speech_of(read).chunk(chunks[0][0], chunks[-1][1]) if chunks else Chunk(0, 0, "")
    page = blocks.read_page(chunk.text, turns=chunk.turns)
    sentences = [(block, sentence) for block in page.blocks for sentence in block.sentences]
    touched = [
        n for n, (_, one) in enumerate(sentences) if one.start < end - chunk.start and start - chunk.start < one.end
    ]
    if not touched:
        raise KgError(f"Nothing is said at {start} to {end} of {document}. Give the span of a sentence.")
    (_, first), (block, last) = sentences[touched[0]], sentences[touched[-1]]
    ends = [last.end, *(at for _, at in decisions.terms_after(page, block, sentences[touched[-1] + 1 :]))]
    start, end = (chunk.start + at for at in blocks.with_markup(page, first.start, ends[-1]))
    if end - start > LONGEST:
        raise KgError(f"A decision has {LONGEST:,} characters at most. Mark only the sentences that settle it.")
    return told(answer(ledger, "mark", document, start, end, note))


def dismiss(ledger: Ledger, identifier: str, note: str | None) -> review_results.Judgement:
    if (found := ledger.snapshot.rows("decisions", pl.col("id") == identifier)).is_empty():
        raise NotFoundError(f'No extracted decision has the id "{identifier}". Give a whole id from `kg decisions`.')
    decision = found.row(0, named=True)
    if decision["start"] is None or decision["method"] == "manual":
        raise KgError(f"{identifier} was supplied or emitted, not read from a sentence. Change it where it came from.")
    return told(answer(ledger, "dismiss", decision["document"], decision["start"], decision["end"], note))


def answer(
    ledger: Ledger,
    action: Action,
    document: str,
    start: int,
    end: int,
    note: str | None,
    item: str | None = None,
    act: str | None = None,
) -> Judgement:
    """The later of two answers stands, so a mistake needs no undo. `item` is the one in the queue that it answers."""
    text = _document(ledger.snapshot, document).text
    side, place = side_at(document, text, start, end), Answer(start, end, action == "mark")
    spans = (
        (one, span_of(its, text))
        for one in in_force(ledger.history)
        if (its := one.sentence) and its.document == document
    )
    earlier = [one for one, span in spans if span and place.is_about({"end": span[1]})]
    if earlier and (earlier[-1].action, earlier[-1].sentence) == (action, side):
        return ledger.repeated(earlier[-1], item)
    if earlier and item and earlier[-1].action != action:
        other = earlier[-1].id
        raise KgError(
            f"Cannot {action} {side}: that contradicts {other}. Take that back first, with `kg undo {other}`."
        )
    return ledger.add(Judgement(action=action, left=side, doubt=item, relation=act, note=note))


def _document(snapshot: Snapshot, name: str) -> Document:
    if (found := snapshot.rows("documents", pl.col("id") == name, columns=["text", "turns", "via"])).is_empty():
        raise NotFoundError(f'There is no document "{name}". Give an id as `kg decisions` and `kg search` print it.')
    text, turns, via = found.row(0)
    return Document(id=name, source=name, format="", title="", text=text, turns=turns or [], via=via)
