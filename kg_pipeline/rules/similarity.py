"""`sim()`: how near a text is to a concept. The concept's own words decide first, and a vector only after them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kg_pipeline.models.embeddings import Embedder
from kg_pipeline.rules.concepts import BUILT_IN, EVERYDAY_LABELS, Concept
from kg_pipeline.text.stance import is_irregular, label_words, stance_of, stem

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


_BATCH = 4096
# A label's distance to its phrase may be at most this share of its distance to a rival. Models spread their cosines
# differently, and a ratio of distances carries over where a fixed margin would not.
_RATIO = 0.7
# A concept may well mean what one or two everyday labels mean, so the nearest of them are no rivals.
_SPARED = 2


class Match(NamedTuple):
    """`nearest` is the phrase or counter-example that the score rests on, if there is one."""

    score: float
    matched_by: str
    nearest: str | None = None


def matches(texts: Sequence[str], polarity: str | None, concept: Concept, embedder: Embedder) -> list[Match]:
    """With a polarity, the texts are relation labels."""
    if polarity is None:
        return match_texts(texts, concept, embedder)
    return match_labels(texts, polarity, concept, embedder)


def match_texts(texts: Sequence[str], concept: Concept, embedder: Embedder) -> list[Match]:
    """Each text's match by topic alone."""
    return _match(texts, concept, embedder, are_labels=False)


def match_labels(labels: Sequence[str], polarity: str, concept: Concept, embedder: Embedder) -> list[Match]:
    """Relation labels of decisions with one polarity, against just the phrases that take the same stance."""
    phrases = tuple(phrase for phrase in concept.phrases if stance_of(phrase) == polarity)
    # NOT_APPROVED is no approval, even when a caller affirms it.
    eligible = [label for label in labels if phrases and stance_of(label) in ("affirmed", polarity)]
    # A merge is none of the built-in acts. As a counter-example, it would change the version of every policy.
    eligible = [label for label in eligible if label != "MERGES" or concept not in BUILT_IN]
    narrowed = Concept(concept.name, phrases, concept.counter_examples)
    matches = dict(zip(eligible, _match(eligible, narrowed, embedder, are_labels=True), strict=True))
    return [matches.get(label, Match(0.0, "phrase")) for label in labels]


def _match(texts: Sequence[str], concept: Concept, embedder: Embedder, are_labels: bool) -> list[Match]:
    keys = set(map(_key_of, concept.phrases))
    against = [example for example in concept.counter_examples if _key_of(example) not in keys]
    settled = list(_by_phrase(texts, concept.phrases, against, are_labels))
    undecided = [text for text, match in zip(texts, settled, strict=True) if match is None]
    by_vector = _by_vector(undecided, concept.phrases, against, embedder, are_labels)
    return [match or next(by_vector) for match in settled]


def _by_phrase(
    texts: Sequence[str], phrases: Sequence[str], against: Sequence[str], are_labels: bool
) -> Iterator[Match | None]:
    wanted, unwanted = _Phrases(phrases, either_order=are_labels), _Phrases(against)
    exactly = {_key_of(example): example for example in against}
    heeds_signs = are_labels and not _speaks_of_acts(phrases)
    for text in texts:
        words = _words_of(text)
        if example := exactly.get(_key_of(text)):
            yield Match(0.0, "phrase", example)
        elif found := sorted(wanted.find(words), key=lambda one: one.start - one.end):
            counters = list(unwanted.find(words))
            refusal = Match(0.0, "phrase")
            for one in found:
                if spoiler := next(filter(one.is_spoilt_by, counters), None):
                    refusal = Match(0.0, "phrase", spoiler.phrase)
                elif not are_labels or _does_act(words, one):
                    yield Match(1.0, "phrase", one.phrase)
                    break
            else:
                yield refusal
        elif not words or (heeds_signs and _only_speaks_of(words, 0, 1)):
            yield Match(0.0, "phrase")
        else:
            yield None


def _by_vector(
    texts: Sequence[str], phrases: Sequence[str], against: Sequence[str], embedder: Embedder, are_labels: bool
) -> Iterator[Match]:
    def embed(some: Sequence[str]) -> NDArray[np.float64]:
        # In a label of two words a preposition weighs too much: HOSTED_ON would be near "signed off on".
        words = [" ".join(_content_words(text)) if are_labels else label_words(text) for text in some]
        # In single precision a product's last digits depend on the size of the batch, and could tip the rounding.
        return np.asarray(embedder.embed(words), dtype=np.float64)

    named = [*phrases, *against]
    anchors = embed([*named, *(EVERYDAY_LABELS if are_labels else ())])
    for start in range(0, len(texts), _BATCH):
        batch = texts[start : start + _BATCH]
        cosines = (embed(batch) @ anchors.T).round(4).clip(max=1.0)
        best = cosines[:, : len(phrases)].max(axis=1)
        rival = cosines[:, len(phrases) : len(named)].max(axis=1, initial=0.0)
        stands_out = best > rival
        nearest = cosines[:, : len(named)].argmax(axis=1)
        if are_labels:
            everyday = np.sort(cosines[:, len(named) :], axis=1)[:, -1 - _SPARED]
            stands_out &= 1 - best <= _RATIO * (1 - np.maximum(rival, everyday))
            # A word in common is not enough: the rest of HAS_AUTHORITY_OVER leads away from "to a higher authority".
            for row in np.flatnonzero(stands_out).tolist():
                if shared := _part_in_common(batch[row], named[nearest[row]]):
                    stands_out[row] = best[row] > (embed([shared])[0] @ anchors[nearest[row]]).round(4)
        for score, index in zip(np.where(stands_out, best, 0.0).tolist(), nearest, strict=True):
            yield Match(score, "vector", named[index])


class _Found(NamedTuple):
    """A phrase, and which of a text's words it is."""

    phrase: str
    start: int
    end: int

    def is_spoilt_by(self, other: "_Found") -> bool:
        """Whether `other` shares a word with it and goes beyond it, as "de-escalated" does with "escalated"."""
        overlaps = other.start < self.end and self.start < other.end
        return overlaps and (other.start < self.start or other.end > self.end)


class _Phrases:
    """Finds phrases in any inflection. With `either_order`, FEE_REVERSED is "reversed the fee"."""

    def __init__(self, phrases: Iterable[str], either_order: bool = False) -> None:
        self._by_first: dict[str, list[tuple[tuple[str, ...], str]]] = defaultdict(list)
        for phrase in phrases:
            key = _key_of(phrase)
            turns = either_order and len(key) == 2 and key[1] not in _PREPOSITIONS
            for form in (key, key[::-1]) if turns else (key,) if key else ():
                self._by_first[form[0]].append((form, phrase))

    def find(self, words: Sequence[str]) -> Iterator[_Found]:
        stems = tuple(map(stem, words))
        for start, first in enumerate(stems):
            for key, phrase in self._by_first.get(first, ()):
                if stems[start : start + len(key)] == key:
                    yield _Found(phrase, start, start + len(key))


def _words_of(text: str) -> list[str]:
    words = label_words(text).split()
    return [word for word in words if word not in _SKIPPED] or words


def _key_of(phrase: str) -> tuple[str, ...]:
    """SIGNED_OFF is "signed off on", but VOTED is not "voted for"."""
    words = _words_of(phrase)
    return tuple(map(stem, words[:-1] if len(words) > 2 and words[-1] in _PREPOSITIONS else words))


def _content_words(text: str) -> list[str]:
    words = _words_of(text)
    return [word for word in words if word not in _PREPOSITIONS] or words


def _part_in_common(label: str, phrase: str) -> str:
    """The words of a phrase that a label has too. Empty if it has all of several, as RAISED_ISSUE_WITH_MANAGER may."""
    stems, words = set(map(stem, _content_words(label))), _content_words(phrase)
    shared = [word for word in words if stem(word) in stems]
    return "" if len(shared) == len(words) > 1 else " ".join(shared)


def _does_act(words: Sequence[str], found: _Found) -> bool:
    """Whether a label does the act of a phrase that it contains, and does not just name it.

    What follows a verb is its object, so APPROVED_POLICY is an approval and APPROVAL_POLICY is not.
    """
    first, before, after = words[found.start], words[: found.start], _clause(words[found.end :])
    is_decided = any(stem(word) in _DECIDING_STEMS for word in before)
    if first in ("to", "up"):
        return True
    if _is_verb(first) or (first.endswith("s") and after and not before):
        return is_decided or "to" not in before[-1:] or first.endswith("ed")
    if _only_speaks_of(words, found.start, found.end):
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


def _only_speaks_of(words: Sequence[str], start: int, end: int) -> bool:
    """Whether the words around `words[start:end]` make it a thing, or say that it did not happen."""
    if _is_verb(words[start]):
        return False
    before, after = _clause(words[:start][::-1]), _clause(words[end:])
    # In REFUND_CANCELLED_ORDER it is the order that was cancelled.
    if any(stem(word) in _UNDOING_STEMS for word in (*before, *after[-1:])):
        return True
    return any(stem(word) in _THING_STEMS and not word.endswith("ed") for word in after)


def _speaks_of_acts(phrases: Iterable[str]) -> bool:
    """Whether a concept is itself about policies, cancelling and the like, so that those words are no sign."""
    return any(word in _THING_STEMS or word in _UNDOING_STEMS for phrase in phrases for word in _key_of(phrase)[-1:])


def _clause(words: Sequence[str]) -> Sequence[str]:
    return words[: next((index for index, word in enumerate(words) if word in _CLAUSE_ENDS), len(words))]


def _is_verb(word: str) -> bool:
    return bool(_VERB.fullmatch(word) and not _NOUN.fullmatch(word)) or is_irregular(word)
