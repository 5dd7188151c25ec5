"""What the words around a name say of it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from kg_pipeline.resolve.findings import Sighting
from kg_pipeline.resolve.matching.names import LOCATION, PERSON, Name
from kg_pipeline.resolve.matching.words import TITLES

_AFTER_PERSON = re.compile(r",? who\b|, \d\d?, ")
_CALLED = r"(?:known as|a\.?k\.?a\.?|formerly|hereafter|n[ée]e) "
_ALIAS = re.compile(rf"[\"”]?,? ?\(?(?:(?:also|better|commonly|now|formerly) )?{_CALLED}(?:the )?[\"“]?")
MAY_INTRODUCE = rf"\(|{_CALLED}"
"""A text without this has no `introductions`."""
_BRACKET = re.compile(r" ?\( ?(?:the )?[\"“]?")
_CLOSED = re.compile(r"[\"”]? ?\)")
_LISTED = re.compile(r" ?, |,? (?:and|or|vs\.?|versus|in|of) (?:the )?")
_LONGEST_GAP = 32


class Surroundings(NamedTuple):
    """What the documents have beside the names themselves."""

    texts: Mapping[str, str]
    names_in: Callable[[str], list[Name]] = lambda _: []
    introducing: Iterable[str] = ()
    """The documents that may say outright that two names are one."""


def suggested_kinds(mentions: Iterable[tuple[int, str, int, int]], texts: Mapping[str, str]) -> dict[int, str]:
    """ "Mr. Orrel" is a person, and "in Essary" a place. A mention is its name's index, its document and its span."""
    votes: dict[int, Counter[str]] = defaultdict(Counter)
    for index, document, start, end in mentions:
        text = texts[document]
        words = text[start - 16 if start > 16 else 0 : start].rsplit(None, 1)
        before = words[-1].lower() if words else ""
        if before.rstrip(".") in TITLES or _AFTER_PERSON.match(text, end):
            votes[index][PERSON] += 1
        elif before in ("in", "near", "across") and not text.startswith(("'s", "’s"), end):
            votes[index][LOCATION] += 1
    return {index: max(sorted(cast), key=cast.__getitem__) for index, cast in votes.items()}


def introductions(placed: list[tuple[Sighting, Name]], text: str) -> Iterator[tuple[Name, Name, bool]]:
    """Neighbouring names of one document, and whether words say that they are one, or only brackets suggest it."""
    for (one, first), (other, second) in pairwise(sorted(placed, key=_place)):
        start, end = one.end or 0, other.start or 0
        if first is second or not 0 < end - start <= _LONGEST_GAP:
            continue
        if _ALIAS.fullmatch(text, start, end):
            yield first, second, True
        elif _BRACKET.fullmatch(text, start, end) and _CLOSED.match(text, other.end or 0):
            yield first, second, False


def are_set_apart(one: list[Sighting], other: list[Sighting], text: str) -> bool:
    """Whether a document lists two names side by side, or marks one inside the other: "Essary City, Essary"."""
    spans = sorted(
        (each.start, each.end or 0, side)
        for side, group in enumerate((one, other))
        for each in group
        if each.start is not None
    )
    return any(
        a != b and (start < end or _LISTED.fullmatch(text, end, start))
        for (_, end, a), (start, _, b) in pairwise(spans)
    )


def takes_over(short: Name, long: Name) -> bool:
    """Whether the long name is given once in each document that uses the short one, which then takes its place."""
    return short.kind == long.kind != LOCATION and all(
        len(long.uses.get(document, ())) == 1
        and all((one.start or 0) > (long.uses[document][0].start or 0) for one in sightings)
        for document, sightings in short.uses.items()
    )


def _place(pair: tuple[Sighting, Name]) -> tuple[int | None, int | None, int]:
    return pair[0].start, pair[0].end, pair[1].index
