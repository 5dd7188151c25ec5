"""The sentence of a passage that a search has found it for."""

import math
import re
from itertools import pairwise

import polars as pl

from kg_pipeline.publish.keywords import terms_of, words_of
from kg_pipeline.query.lookup import Row, with_evidence
from kg_pipeline.query.matching import keywords_of, terms_in
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.schema.results import Quote
from kg_pipeline.text.blocks import Span, sentences_in
from kg_pipeline.text.markdown import BULLET

_WRAP = r"(?<![.!?])(?:(?<=.{60})\n[ \t>]*(?=[^\W\d_])|\n[ \t>]*(?=[a-z]))(?![\w .-]{1,30}[:)>] )"
"""After a long line or before a small letter, unless a speaker follows."""
_REMARK = re.compile(rf".+(?:{_WRAP}.+)*")


def best_sentences(snapshot: Snapshot, passages: list[Row], query: str) -> list[Quote | None]:
    """For each passage, the one with the rarest of the words, and of several the one that has them in order."""
    rarity = {term: keywords_of(snapshot, "passages").rarity(term) for term in terms_in(query)}
    phrase = set(pairwise(terms_of(words_of(query))))

    def best(passage: Row) -> Span | tuple[None, None]:
        spans = _sentences(text := passage["text"])
        scores = [
            (math.fsum(rarity[term] for term in rarity.keys() & terms), len(phrase.intersection(pairwise(terms))))
            for terms in (terms_of(words_of(text[start:end])) for start, end in spans)
        ]
        if not any(weight for weight, _ in scores):
            return None, None
        start, end = spans[scores.index(max(scores))]
        return passage["start"] + start, passage["start"] + end

    rows = [(passage["document"], *best(passage)) for passage in passages]
    places = pl.DataFrame(rows, {"document": pl.String, "start": pl.Int64, "end": pl.Int64}, orient="row")
    return [place if place["quote"] else None for place in with_evidence(snapshot, places)]


def _sentences(text: str) -> list[Span]:
    spans = []
    for remark in _REMARK.finditer(text):
        start = bullet.end() if (bullet := BULLET.match(text, *remark.span())) else remark.start()
        spans += sentences_in(text[start : remark.end()], start)
    return spans
