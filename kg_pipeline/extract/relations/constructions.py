"""Relations that need no verb: "Isbet Marlune, CTO of Quorvane", "Essary-based Quorvane", "Port Essary, Velmora"."""

import re
from collections.abc import Iterator

from kg_pipeline.extract.blocks import Page, Sentence
from kg_pipeline.extract.periods import Period, stated_period
from kg_pipeline.extract.phrases import CONFIDENCE, Phrase
from kg_pipeline.extract.relations import posts
from kg_pipeline.extract.relations.addresses import addresses, datelines, within_opening
from kg_pipeline.extract.relations.appositives import (
    at_a_place,
    sharing_a_post,
    with_its,
    with_noun_after,
    with_noun_between,
)
from kg_pipeline.extract.relations.candidates import CANDIDATES, anchor
from kg_pipeline.extract.relations.neighbours import neighbours
from kg_pipeline.extract.relations.origins import origins
from kg_pipeline.extract.relations.ties import REACH, Tie, spaced
from kg_pipeline.schema.findings import Findings, Relation
from kg_pipeline.text import english
from kg_pipeline.text.countries import COUNTRIES

_FURTHER = spaced(r"_['’]s |_\(_")
# Two plain words are nearly always one name, and a candidate for each would swell the log.
_TWO_NAMES = re.compile(r" \S+ |[A-Z.]{2} | [A-Z][A-Z-]")
_OF_THE_WHOLE = ("?OF", "?POST", "?ROLE", "?PRESIDES")


def find_constructions(page: Page, found: Findings) -> None:
    for block in page.blocks:
        for sentence in block.sentences if block.kind != "heading" else ():
            names = [name for name in sentence.names if name.kind == "name"]
            for tie in _ties(page.plain, sentence, names) if names else ():
                _add(page.plain, sentence, tie, found)
                if tie.candidate in ("?POST", "?ROLE"):
                    _add(page.plain, sentence, tie._replace(candidate="?POSTED"), found)
                if tie.candidate in _OF_THE_WHOLE and (part := _possessed(page.plain, tie, names)):
                    _add(page.plain, sentence, tie._replace(tgt=part, candidate="?ROLE"), found)


def _ties(plain: str, sentence: Sentence, names: list[Phrase]) -> Iterator[Tie]:
    starting = {name.start: name for name in names}
    for name in names:
        yield from with_noun_after(plain, sentence, name, starting)
        yield from at_a_place(plain, sentence, name, starting)
        yield from with_its(plain, sentence, name)
        yield from origins(plain, sentence, name, starting)
        if _TWO_NAMES.search(plain, name.start, name.end):
            yield Tie(name, "?COMPOUND", name)
    for n, left in enumerate(names):
        # The next name may stand in brackets between the two.
        for right in names[n + 1 : n + 4]:
            if right.start - left.end < REACH:
                yield from with_noun_between(plain, sentence, left, right)
                yield from neighbours(plain, sentence, names, n, right)
    yield from sharing_a_post(plain, names)
    yield from datelines(plain, sentence, names)
    yield from addresses(plain, sentence, names)
    yield from within_opening(plain, sentence, names)


def _possessed(plain: str, tie: Tie, names: list[Phrase]) -> Phrase | None:
    """The second name in "of Essary's Valve School", or in "of the EVS (Essary Valve School)"."""
    gap = _FURTHER.match(plain, tie.tgt.end) if tie.src.end < tie.tgt.start else None
    name = next((name for name in names if name.start == gap.end()), None) if gap else None
    is_short_form = name and any(plain[one.start : one.end].isupper() for one in (name, tie.tgt))
    return name if gap and ("(" not in gap[0] or is_short_form) else None


def _add(plain: str, sentence: Sentence, tie: Tie, found: Findings) -> None:
    if not tie.candidate:
        return
    ends = [end.mention(plain) for end in (tie.src, tie.tgt)]
    if ends[1].name.casefold() in posts.QUALIFIERS or all(end.name in COUNTRIES for end in ends):
        return
    src, tgt = (
        found.mention(end if usual and not all(map(english.is_common, end.name.split())) else anchor(end))
        for end, usual in zip(ends, CANDIDATES[tie.candidate].usual, strict=True)
    )
    period = stated_period(plain, tie.tgt.end, sentence.end) if tie.src.end < tie.tgt.start else Period()
    period = period._replace(ended=tie.ended)
    found.relations.append(Relation(src, tie.candidate, tgt, sentence.start, sentence.end, CONFIDENCE, *period))
