"""How alike two names are, token by token, and what keeps them apart at any threshold."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from kg_pipeline.consolidation.names import without_suffix

_LARGEST_BLOCK = 60
_NUMBER = re.compile(r"\d+(?:\.\d+)*|\b(?:ii|iii|iv|vi|vii|viii|ix|jr|sr)$")
_LITERAL_TYPES = ("code", "topic")


class Name(NamedTuple):
    key: str
    type: str
    is_firm: bool = False
    """Its type was supplied or is beyond doubt."""


class Match(NamedTuple):
    score: float
    reason: str
    is_partial: bool = False
    """The shorter name could fit other names too, and counts only if it fits no other."""


class Pair(NamedTuple):
    match: Match
    one: Name
    other: Name


def vetoed(one: Name, other: Name) -> bool:
    types = {one.type, other.type}
    if len(types) > 1 and "other" not in types and one.is_firm and other.is_firm:
        return True
    if _NUMBER.findall(one.key) != _NUMBER.findall(other.key):
        return True
    return " " in one.key and " " in other.key and _compare(one, other) is None


def compare(one: Name, other: Name) -> Match | None:
    return None if one.key == other.key or vetoed(one, other) else _compare(one, other)


def _compare(one: Name, other: Name) -> Match | None:
    short, long = sorted((one.key.split(), other.key.split()), key=lambda tokens: (len(tokens), tokens))
    types = {one.type, other.type}
    if _letters(one) == _letters(other):
        return Match(0.97, "the same letters, spaced differently")
    if not types.isdisjoint(_LITERAL_TYPES):
        return None
    is_person = any(name.type == "person" and name.is_firm for name in (one, other))
    if not is_person and (core := without_suffix(short)) == without_suffix(long):
        if core == short:
            return Match(0.95, "the same but for a company suffix")
        return (
            Match(0.93, "the same but for a company suffix")
            if _abbreviates(short[-1], long[-1])
            else Match(0.8, "different company suffixes")
        )
    fuller = max(one, other, key=lambda name: name.key.count(" "))
    is_people = "person" in types if len(short) > 1 else fuller.type == "person"
    if is_people and (match := _compare_people(short, long, types == {"person"})):
        return match
    different = [(a, b) for a, b in zip(short, long, strict=False) if a != b]
    if len(short) == len(long) and len(different) == 1 and _is_typo(*different[0]):
        return Match(0.88 if len(short) > 1 else 0.8, "one letter apart")
    return None


def _letters(name: Name) -> str:
    """A person's handle may join its words with anything."""
    return re.sub(r"[ _.-]" if name.type == "person" else " ", "", name.key)


def _compare_people(short: list[str], long: list[str], both_people: bool) -> Match | None:
    if len(short) == 1:
        # Towns and firms are named after surnames, so a surname has to be a person's already.
        fits = len(long) > 1 and len(short[0]) > 2 and short[0] in (long[0], long[-1] if both_people else None)
        return Match(0.86, "part of the only full name that fits", True) if fits else None
    if sorted(short) == sorted(long):
        return Match(0.9, "the same words in another order")
    middles = zip(short[1:-1], long[1:-1], strict=False)
    if short[-1] != long[-1] or not all(_is_initial(a, b) or a == b for a, b in middles):
        return None
    if short[0] == long[0]:
        return Match(0.92, "the same but for a middle name", len(short) < len(long))
    return Match(0.87, "an initial of the only full name that fits", True) if _is_initial(short[0], long[0]) else None


def _is_initial(one: str, other: str) -> bool:
    return one[0] == other[0] and 1 in (len(one), len(other))


def _abbreviates(one: str, other: str) -> bool:
    return one.startswith(other) or other.startswith(one) or {one, other} == {"ltd", "limited"}


def _is_typo(one: str, other: str) -> bool:
    """Short words and endings differ on purpose: John and Joan, Daniel and Daniela."""
    same_ends = one[0] == other[0] and one[-1] == other[-1]
    return same_ends and min(len(one), len(other)) >= 6 and Levenshtein.distance(one, other, score_cutoff=1) == 1


def scored_pairs(names: Iterable[Name]) -> list[Pair]:
    """Every pair worth merging at some threshold, best first."""
    pairs = [Pair(match, one, other) for one, other in _candidates(names) if (match := compare(one, other))]
    fits = defaultdict(list)
    for pair in pairs:
        if pair.match.is_partial:
            short, long = sorted((pair.one, pair.other), key=lambda name: (len(name.key), name))
            fits[short].append(long)
    ambiguous = {short for short, longs in fits.items() if any(vetoed(*two) for two in combinations(longs, 2))}
    kept = [
        pair
        for pair in pairs
        if not pair.match.is_partial
        or min(pair.one, pair.other, key=lambda name: (len(name.key), name)) not in ambiguous
    ]
    return sorted(kept, key=lambda pair: (-pair.match.score, pair.one, pair.other))


def _candidates(names: Iterable[Name]) -> Iterator[tuple[Name, Name]]:
    blocks = defaultdict(list)
    for name in sorted(names):
        tokens = name.key.split()
        keys = {"=" + "".join(without_suffix(tokens)), "=" + _letters(name)}
        if name.type not in _LITERAL_TYPES:
            keys |= {*tokens, f"{tokens[0]}|{tokens[-1]}"}
            # Where a name's words are too common to block on, one of them and the outline of the other still are not.
            keys |= {f"{a}~{b[0]}{b[-1]}" for a, b in ((tokens[0], tokens[-1]), (tokens[-1], tokens[0]))}
            keys |= {f"^{name.key[:3]}", f"${name.key[-3:]}"} if len(tokens) == 1 and len(name.key) >= 6 else set()
        for key in keys:
            blocks[key].append(name)
    yield from {two for block in blocks.values() if len(block) <= _LARGEST_BLOCK for two in combinations(block, 2)}
