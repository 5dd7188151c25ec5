"""Where a concept's own words occur in a text, and whether a relation label does their act or only speaks of it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from kg_pipeline.text.stance import label_words
from kg_pipeline.text.stems import is_irregular, stem

# Labels leave these out, so GAVE_NOD is "gave the nod".
_SKIPPED = {"the", "a", "an", "it", "them", "him", "her", "his", "their", "our", "us"}
_PREPOSITIONS = {"on", "to", "for", "of", "with", "by", "from", "in", "at"}

_VERB = re.compile(r".+(?:ed|ing|(?:at|iz|is|ov|iv|rs)es?|fy|fies)|(?:accept|allow|okay)s?")
# After the name of an act, these name something else: REFUND_POLICY.
_THINGS = (
    "queue policy rating threshold deadline matrix header form window path contact clause process procedure workflow "
    "rule guideline criteria template limit rate period history log report status team owner chain step tool page "
    "button token metric count proposal application review writer"
)
# Beside the name of an act, these say that it did not take place, no longer stands or was only spoken of.
_UNDOING = (
    "expired lapsed overturned reversed skipped failed cancelled voided avoided resolved closed blocked prevented "
    "bypassed removed suspended retracted undid stopped ignored delayed postponed deferred missed "
    "discussed documented mentioned explained described reviewed audited updated tracked checked"
)
# Of all other verbs, only these bring about the act that they stand beside: ISSUED_REFUND, but not CHASED_REFUND.
_DOING = (
    "issued gave granted got obtained received provided processed completed sent paid succeeded raised opened "
    "triggered confirmed approved authorized okayed accepted agreed decided signed made did created recorded logged "
    "added applied started initiated submitted filed performed executed delivered credited prorated automated "
    "secured won posted settled handed"
)
_DECIDING_STEMS = frozenset(map(stem, ("agreed", "decided", "voted")))
_NOUN = re.compile(r".{3,}(?:al|ion|ment|ance)s?|refund|rebate|grant|consent|permit|signoff|chargeback")
# Where a name can be a verb too, these make it one: REFUND_ORDER.
_OBJECTS = "order customer user payment charge fee deposit subscription invoice amount access request exception"
_OBJECT_STEMS = frozenset(map(stem, _OBJECTS.split()))
_DOING_STEMS = frozenset(map(stem, [*_DOING.split(), "success", "done", "event", "decision", "was", "is"]))
_THING_STEMS = frozenset(map(stem, _THINGS.split()))
_UNDOING_STEMS = frozenset(map(stem, _UNDOING.split()))
_CLAUSE_ENDS = {
    "after",
    "because",
    "despite",
    "due",
    "since",
    "for",
    "on",
    "per",
    "under",
    "with",
    "to",
    "and",
    "of",
    "by",
    "from",
}


class Found(NamedTuple):
    """A phrase, and which of a text's words it is."""

    phrase: str
    start: int
    end: int

    def is_spoilt_by(self, other: "Found") -> bool:
        """Whether `other` shares a word with it and goes beyond it, as "de-escalated" does with "escalated"."""
        overlaps = other.start < self.end and self.start < other.end
        return overlaps and (other.start < self.start or other.end > self.end)


class Phrases:
    """Finds phrases in any inflection. With `either_order`, FEE_REVERSED is "reversed the fee"."""

    def __init__(self, phrases: Iterable[str], either_order: bool = False) -> None:
        self._by_first: dict[str, list[tuple[tuple[str, ...], str]]] = defaultdict(list)
        for phrase in phrases:
            key = key_of(phrase)
            turns = either_order and len(key) == 2 and key[1] not in _PREPOSITIONS
            for form in (key, key[::-1]) if turns else (key,) if key else ():
                self._by_first[form[0]].append((form, phrase))

    def find(self, words: Sequence[str]) -> Iterator[Found]:
        stems = tuple(map(stem, words))
        for start, first in enumerate(stems):
            for key, phrase in self._by_first.get(first, ()):
                if stems[start : start + len(key)] == key:
                    yield Found(phrase, start, start + len(key))


def words_of(text: str) -> list[str]:
    words = label_words(text).split()
    return [word for word in words if word not in _SKIPPED] or words


def key_of(phrase: str) -> tuple[str, ...]:
    """SIGNED_OFF is "signed off on", but VOTED is not "voted for"."""
    words = words_of(phrase)
    return tuple(map(stem, words[:-1] if len(words) > 2 and words[-1] in _PREPOSITIONS else words))


def content_words(text: str) -> list[str]:
    words = words_of(text)
    return [word for word in words if word not in _PREPOSITIONS] or words


def part_in_common(label: str, phrase: str) -> str:
    """The words of a phrase that a label has too. Empty if it has all of several, as RAISED_ISSUE_WITH_MANAGER may."""
    stems, words = set(map(stem, content_words(label))), content_words(phrase)
    shared = [word for word in words if stem(word) in stems]
    return "" if len(shared) == len(words) > 1 else " ".join(shared)


def does_act(words: Sequence[str], found: Found) -> bool:
    """Whether a label does the act of a phrase that it contains, and does not just name it.

    What follows a verb is its object, so APPROVED_POLICY is an approval and APPROVAL_POLICY is not.
    """
    first, before, after = words[found.start], words[: found.start], _clause(words[found.end :])
    is_decided = any(stem(word) in _DECIDING_STEMS for word in before)
    if first in ("to", "up"):
        return True
    if _is_verb(first) or (first.endswith("s") and after and not before):
        return is_decided or "to" not in before[-1:] or first.endswith("ed")
    if only_speaks_of(words, found.start, found.end):
        return False
    if {"for", "to", "on", "about"}.intersection(before):
        return is_decided
    # Whatever stands beside the name of an act must be known to do it: no list of the others is ever complete.
    others = [word for word in before if word.endswith(("ed", "ing", "s")) or is_irregular(word)]
    if after and after[0].isalpha() and after[0] not in _PREPOSITIONS:
        has_object = (not before or after[-1] == "request") and stem(after[-1]) in _OBJECT_STEMS
        is_noun = _NOUN.fullmatch(words[found.end - 1]) or found.end - found.start > 1
        if not has_object and (is_noun or after[-1].endswith("ed")):
            others.append(after[0] if stem(after[0]) in _DOING_STEMS else after[-1])
    return all(stem(word) in _DOING_STEMS or word == "has" for word in others)


def only_speaks_of(words: Sequence[str], start: int, end: int) -> bool:
    """Whether the words around `words[start:end]` make it a thing, or say that it did not happen."""
    if _is_verb(words[start]):
        return False
    before, after = _clause(words[:start][::-1]), _clause(words[end:])
    # In REFUND_CANCELLED_ORDER it is the order that was cancelled.
    if any(stem(word) in _UNDOING_STEMS for word in (*before, *after[-1:])):
        return True
    return any(stem(word) in _THING_STEMS and not word.endswith("ed") for word in after)


def speaks_of_acts(phrases: Iterable[str]) -> bool:
    """Whether a concept is itself about policies, cancelling and the like, so that those words are no sign."""
    return any(word in _THING_STEMS or word in _UNDOING_STEMS for phrase in phrases for word in key_of(phrase)[-1:])


def _clause(words: Sequence[str]) -> Sequence[str]:
    return words[: next((index for index, word in enumerate(words) if word in _CLAUSE_ENDS), len(words))]


def _is_verb(word: str) -> bool:
    return bool(_VERB.fullmatch(word) and not _NOUN.fullmatch(word)) or is_irregular(word)
