"""What each kind of construction finds, and the pieces of wording that they share."""

import re
from typing import NamedTuple

from kg_pipeline.extraction import english
from kg_pipeline.extraction.blocks import Sentence
from kg_pipeline.extraction.phrases import Phrase


class Tie(NamedTuple):
    src: Phrase
    candidate: str | None
    tgt: Phrase
    ended: bool = False


def spaced(source: str) -> re.Pattern[str]:
    """A blank stands for white space, and "_" for white space that may be missing, as around punctuation."""
    return re.compile(source.replace(" ", r"\s+").replace("_", r"\s*"))


BRACKETS = r"(?:_\([^()]{1,60}\)|_\))?"
AGE = rf"{BRACKETS}(?:_,_(?:\d\d?|[A-Z]-[A-Z][\w.]{{1,8}}))?"
TITLES = rf"(?:(?i:{'|'.join(sorted(english.TITLES))})\.? ){{0,2}}"
_COMPASS = r"(?:(?:north|south)(?:-?(?:east|west))?|east|west)(?:ern)?"
_PART = rf"(?:(?:{_COMPASS}|central|downtown|suburban|rural|upstate|coastal|nearby|far|extreme) ){{0,3}}"
THE = rf"(?:the (?:(?:[a-z]+(?:ed|ing|al)|state|city|county|new) )?)?(?:\S+-based )?{_PART}"
COMMA = spaced(rf"_,_{TITLES}")
STOP = spaced(r"_(?:$|[,.;:()|–—]|-\s)")
REACH = 80
"""How far back a pattern looks, which keeps a long sentence linear."""


def words_before(pattern: re.Pattern[str], plain: str, sentence: Sentence, name: Phrase) -> re.Match[str] | None:
    return pattern.search(plain, max(sentence.start, name.start - REACH), name.start)
