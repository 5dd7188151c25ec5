"""Where extractors saw the same words, one sighting stands for all."""

import re
from collections.abc import Iterator

from kg_pipeline.consolidation.found import EXACT_TYPES, Sighting

FIRM = 0.98
"""A type at least this sure can keep two like names apart."""


def align(sightings: list[Sighting], text: str) -> None:
    """Set `stands_for` among the sightings of one document."""
    placed = [one for one in sightings if one.start is not None and one.type not in EXACT_TYPES]
    for group in _overlapping(sorted(placed, key=_span)):
        if len(group) > 1:
            _settle(group)
    tags = {_span(one) for one in sightings if one.type == "tag" and one.start is not None}
    lower_case: set[str] | None = None
    for one in placed:
        if one.method == "patterns" and not one.stands_for and one.confidence < FIRM and one.name.istitle():
            # With no second opinion, a word that the document also writes in lower case is no name.
            lower_case = lower_case or set(re.findall(r"(?<![\w/@<.-])[a-z]{3,}(?![\w/>-])", text))
            if one.name.lower() in lower_case and one.type != "code" and (one.type != "person" or one.confidence < 0.5):
                one.type = "topic"
        elif one.method == "ner" and _span(one) in tags:
            one.stands_for = next(tag for tag in sightings if tag.type == "tag" and _span(tag) == _span(one))


def _span(sighting: Sighting) -> tuple[int, int]:
    return sighting.start or 0, sighting.end or 0


def _overlap(one: Sighting, other: Sighting) -> bool:
    return _span(one)[0] < _span(other)[1] and _span(other)[0] < _span(one)[1]


def _overlapping(ordered: list[Sighting]) -> Iterator[list[Sighting]]:
    group: list[Sighting] = []
    reach = 0
    for one in ordered:
        start, end = _span(one)
        if group and start >= reach:
            yield group
            group = []
        group.append(one)
        reach = max(reach, end)
    yield group


def _settle(group: list[Sighting]) -> None:
    recognised = [one for one in group if one.method == "ner"]
    kept: list[Sighting] = []
    for one in sorted(group, key=lambda one: (_rank(one, recognised), -len(one.name), -one.confidence)):
        rivals = [other for other in kept if _overlap(one, other) and not _may_nest(one, other)]
        if not rivals or one.method == "manual":
            kept.append(one)
            continue
        # The head of an English name is its last part.
        winner = one.stands_for = max(rivals, key=lambda other: (_span(other) == _span(one), _span(other)))
        if one.method == "ner" and winner.method != "manual" and winner.confidence < 0.5:
            is_whole = one.name == winner.name or one.type != "location"
            if winner.type in (None, "code", "topic") or is_whole:
                winner.type = one.type if is_whole else "other"
                winner.confidence = min(one.confidence, 0.5)


def _may_nest(one: Sighting, other: Sighting) -> bool:
    """A topic may hold a name, as "Quorvane renewal" does, without being it."""
    return "topic" in (one.type, other.type) and one.name != other.name


def _rank(one: Sighting, recognised: list[Sighting]) -> int:
    if one.method == "manual":
        return 0
    if one.method == "ner":
        return 3
    if one.type == "topic":
        return 4
    if one.confidence >= 0.5 or one.method == "structure":
        is_guess = one.type == "person" and one.confidence < FIRM
        return 4 if is_guess and any(other.name != one.name and one.name in other.name for other in recognised) else 1
    # A pattern's end is the whole name, where the model stopped short of its end or cut it in pieces.
    start, end = _span(one)
    inside = [other for other in recognised if _overlap(one, other)]
    holds_all = all(start <= _span(other)[0] and _span(other)[1] <= end for other in inside)
    is_longer = all(_span(other) != (start, end) for other in inside)
    is_titled = bool(inside) and inside[-1].type == "person" and " " in inside[-1].name and _span(inside[-1])[1] == end
    return 2 if holds_all and is_longer and not is_titled else 4
