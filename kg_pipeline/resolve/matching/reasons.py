"""Every reason for which two names may be one, with its score."""

from typing import NamedTuple

ELSEWHERE = 0.86
"""The score of a short name that other documents explain, all in one way."""
NEIGHBOURS = 0.05
"""What it adds that two names are used beside the same uncommon names, or that the workspace has few people."""


class Reason(NamedTuple):
    words: str
    across: float
    """The score of names from different documents."""
    within: float
    """The score where one document uses both."""
    is_partial: bool = False
    """The shorter name could fit others too, and counts only where it fits no other."""


SAME_ID = Reason("the same supplied id", 1.0, 1.0)
DECLARED = Reason("introduced as another name for it", 0, 1.0)
SAME_NAME = Reason("the same name, without an id", 0.97, 0.97, True)
RETYPED = Reason("the same name", 0.97, 0.97)
SPACING = Reason("the same letters, spaced differently", 0.97, 0.97)
TITLE = Reason("the same but for a title", 0.96, 0.96)
SUFFIX = Reason("the same but for a company suffix", 0.95, 0.95, True)
LINKS = Reason("the same but for a small word", 0.93, 0.93)
MIDDLE_NAME = Reason("the same but for a middle name", 0.92, 0.94, True)
ORDER = Reason("a person's names in another order", 0.9, 0.92)
ABBREVIATION = Reason("a word is abbreviated", 0.89, 0.93, True)
TYPO = Reason("one letter apart", 0.88, 0.9)
PLURAL = Reason("the same but for a final s", 0.87, 0.9)
INITIAL = Reason("an initial for the first name", 0.87, 0.92, True)
NICKNAME = Reason("a nickname", 0.87, 0.92, True)
TITLED = Reason("the same single name, with a title", 0.86, 0.9, True)
PERSONS_PART = Reason("part of a person's name", 0.82, 0.9, True)
DESCRIBED = Reason("the same but for a word that says what it is", 0.86, 0.9, True)
ACRONYM = Reason("its initials", 0.82, 0.95, True)
TRUNCATION = Reason("its abbreviation", 0.82, 0.9, True)
REWORDED = Reason("the same words in another order", 0.82, 0.88)
ENDING = Reason("the last words of a longer name", 0.78, 0.87, True)
BEGINNING = Reason("the first words of a longer name", 0.78, 0.86, True)
OTHER_SUFFIX = Reason("different company suffixes", 0.8, 0.8)
SHORT_TYPO = Reason("one-word names one letter apart", 0.8, 0.86)
SIMILAR = Reason("a similar spelling", 0.77, 0.8)
FIRST_WORDS = Reason("how a longer name begins", 0, 0.76, True)
LOOSE_PART = Reason("part of a longer name", 0, 0.76, True)
