"""What each kind of construction finds, and the pieces of wording that they share."""

import re
from typing import NamedTuple

from kg_pipeline.extract.blocks import Sentence
from kg_pipeline.extract.phrases import Phrase
from kg_pipeline.extract.relations import posts
from kg_pipeline.text import english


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
_PART = rf"(?:{posts.PART_OF_PLACE} ){{0,3}}"
_ADJECTIVE = (
    r"(?:[a-z-]+(?:ed|ing|al|ive|ous|ent|ic|ist|est|-run|-wing)"
    r"|state|city|county|new|small(?:er)?|larger?|giant|private)"
)
THE = rf"(?:The |the (?:{_ADJECTIVE} ){{0,2}})?(?:\S+-based )?{_PART}(?:[\"“]_)?"
COMMA = spaced(rf"_,_{TITLES}")
STOP = spaced(r"_(?:$|[,.;:()|–—]|-\s)")
REACH = 80
"""How far back a pattern looks, which keeps a long sentence linear."""


def words_before(pattern: re.Pattern[str], plain: str, sentence: Sentence, name: Phrase) -> re.Match[str] | None:
    return pattern.search(plain, max(sentence.start, name.start - REACH), name.start)
