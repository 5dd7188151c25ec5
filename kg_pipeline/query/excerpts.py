"""The sentence of a passage that a search has found it for."""

import math
import re
from functools import lru_cache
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
        text = passage["text"]
        # Finding sentences takes longest, so it is spared the remarks that have none of the words.
        remarks = (one for one in _REMARK.finditer(text) if rarity.keys() & _terms(one[0]))
        spans = [span for remark in remarks for span in _sentences(remark)]
        scores = [
            (math.fsum(rarity[term] for term in rarity.keys() & terms), len(phrase.intersection(pairwise(terms))))
            for terms in (_terms(text[start:end]) for start, end in spans)
        ]
        if not any(weight for weight, _ in scores):
            return None, None
        start, end = spans[scores.index(max(scores))]
        return passage["start"] + start, passage["start"] + end

    rows = [(passage["document"], *best(passage)) for passage in passages]
    places = pl.DataFrame(rows, {"document": pl.String, "start": pl.Int64, "end": pl.Int64}, orient="row")
    return [place if place["quote"] else None for place in with_evidence(snapshot, places)]


def _terms(text: str) -> list[str]:
    return list(map(_term, words_of(text)))


@lru_cache(maxsize=20_000)
def _term(word: str) -> str:
    return terms_of([word])[0]


def _sentences(remark: re.Match[str]) -> list[Span]:
    start = bullet.end() if (bullet := BULLET.match(remark.string, *remark.span())) else remark.start()
    return sentences_in(remark.string[start : remark.end()], start)
