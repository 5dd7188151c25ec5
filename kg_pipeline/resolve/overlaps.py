"""What several methods found in the same words is one sighting or one fact, with all its evidence."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping

from kg_pipeline.extract.relations.candidates import ANCHOR
from kg_pipeline.resolve.findings import BY_ROLE, EXACT_TYPES, FIRM, Row, Sighting
from kg_pipeline.resolve.matching.words import TITLES

_NAMED = ("person", "organization", "location")


_TITLE = re.compile(r"\b([A-Z][a-z]{1,3}\.|[A-Z][a-z]+) $")
_PLACED = re.compile(r"\b(?:in|to|from|across|near) $")
_REACH = 16

HYBRID = "hybrid"
_TRUST = {"manual": 0, "llm": 1}
"""Whose value stands where two methods both have one; the patterns come last."""
_EVIDENCE = ("method", "model", "document", "start", "end")
_CONFIDENCES = ("confidence", "confidence_score")


def align_documents(sightings: list[Sighting], texts: Mapping[str, str]) -> list[Sighting]:
    """The sightings that stand, with what the rest of their document tells of them."""
    by_document = defaultdict(list)
    for one in sightings:
        by_document[one.document].append(one)
    aligned = []
    for name, group in by_document.items():
        text = texts[name]
        standing = align(group, text)
        _people_named_like_places(standing, text)
        _with_titles(standing, text)
        aligned += standing
    return aligned


def align(sightings: list[Sighting], text: str) -> list[Sighting]:
    """Of one document's sightings, those that stand for themselves. The others get their `stands_for`."""
    tags = {_span(one) for one in sightings if one.type == "tag" and one.start is not None}
    sightings = [one for one in sightings if one.method != "ner" or _span(one) not in tags]
    placed = [one for one in sightings if one.start is not None and one.type not in EXACT_TYPES and one.type != ANCHOR]
    for group in _overlapping(sorted(placed, key=_span)):
        if len(group) > 1:
            _settle(group)
    needed = {one.stands_for for one in placed}
    noise = set()
    for one in _ordinary_words(placed, text):
        if one.method == "ner" and one not in needed:
            noise.add(one)
        one.type = "topic"
    return [one for one in sightings if not one.stands_for and one not in noise]


def _ordinary_words(placed: list[Sighting], text: str) -> list[Sighting]:
    """Doubtful one-word names that their document mostly writes in lower case."""
    doubtful = [
        one
        for one in placed
        if one.method in ("patterns", "ner")
        and not one.stands_for
        and one.name.isalpha()
        and one.name.istitle()
        and one.type != "code"
        and one.confidence < (0.5 if one.type == "person" else FIRM)
    ]
    words = Counter(re.findall(r"(?<![\w/@<.#`-])[A-Za-z]{3,}(?![\w/>-]|\.\w)", text) if doubtful else ())
    return [one for one in doubtful if words[one.name.lower()] > words[one.name]]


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
        if one.properties and _span(one)[1] == _span(winner)[1] and winner.method != "manual":
            winner.properties = winner.properties or one.properties
        methods = {one.method, winner.method}
        if "llm" in methods and len(methods) > 1 and _span(one) == _span(winner):
            winner.also_found_by = winner.also_found_by or one.model
        is_guess = winner.confidence < FIRM and winner.type != "code" and one.type not in (None, "other", "topic")
        if (
            "llm" in methods
            and winner.method != "manual"
            and (winner.type is None or (is_guess and one.method == "llm" and _span(one) == _span(winner)))
        ):
            winner.type, winner.confidence = one.type, one.confidence
        elif one.method == "ner" and winner.method != "manual" and winner.confidence < 0.5:
            # "Essary Valves" is no place, though it starts with one.
            is_place_in_name = one.type == "location" and one.name != winner.name
            winner.type = (winner.type or "other") if is_place_in_name else one.type
            winner.confidence = min(one.confidence, 0.5)
        elif winner.method == "ner" and winner.confidence < FIRM and one.type in _NAMED and " " not in winner.name:
            # What a word does in its sentence tells more than a model's guess at a word it has never seen.
            winner.type, winner.confidence = one.type, BY_ROLE
        elif winner.method == "ner" and (winner.type, one.type) == ("location", "person") and " " not in winner.name:
            winner.type, winner.confidence = one.type, FIRM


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
    if one.method == "llm":
        return 2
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


def _people_named_like_places(sightings: list[Sighting], text: str) -> None:
    """Where a document has Jordan do what only a person does, its other Jordans are that person too."""
    people = {one.name for one in sightings if one.type == "person" and one.confidence >= FIRM}
    for one in sightings:
        is_in_doubt = one.method == "ner" and one.type == "location" and one.name in people
        if is_in_doubt and not _PLACED.search(text, max((one.start or 0) - _REACH, 0), one.start or 0):
            one.type, one.confidence = "person", FIRM


def _with_titles(sightings: list[Sighting], text: str) -> None:
    """A surname alone takes its title in, since that is all that tells Mr. Orrel from Mrs. Orrel."""
    ends = {one.end for one in sightings}
    for one in sightings:
        if one.type == "person" and one.method != "manual" and one.start and " " not in one.name:
            title = _TITLE.search(text, max(one.start - _REACH, 0), one.start)
            if title and title[1].rstrip(".").lower() in TITLES and title.end(1) not in ends:
                one.name, one.start = title[0] + one.name, title.start()


def unite(
    facts: list[Row], kind_of: Callable[[Row], Hashable], likeness: Callable[[Row, Row], float]
) -> list[list[Row]]:
    """Groups of overlapping facts of one kind, at most one from each method, the most trusted first.

    `likeness` chooses among several that overlap; below zero, two facts are not the same.
    """
    groups: list[list[Row]] = []
    by_kind: dict[Hashable, list[list[Row]]] = {}
    for fact in facts:
        groups.append([fact])
        if fact["start"] is not None:
            by_kind.setdefault((fact["document"], kind_of(fact)), []).append(groups[-1])
    for rivals in by_kind.values():
        if len({group[0]["method"] for group in rivals}) > 1:
            _join(rivals, likeness)
    return [sorted(group, key=lambda fact: _TRUST.get(fact["method"], 2)) for group in groups if group]


def _join(groups: list[list[Row]], likeness: Callable[[Row, Row], float]) -> None:
    """The groups hold one fact each, in the order of their starts. Those that join another are left empty."""
    facts = [group[0] for group in groups]
    pairs = []
    for left, one in enumerate(facts):
        for right in range(left + 1, len(facts)):
            other = facts[right]
            if other["start"] >= one["end"]:
                break
            shared = (min(one["end"], other["end"]) - other["start"]) / (max(one["end"], other["end"]) - one["start"])
            if (alike := likeness(one, other)) >= 0:
                pairs.append((-alike - shared, left, right))
    home = list(groups)
    index = {id(fact): n for n, fact in enumerate(facts)}
    for _, left, right in sorted(pairs):
        staying, leaving = home[left], home[right]
        if {fact["method"] for fact in staying}.isdisjoint(fact["method"] for fact in leaving):
            for fact in leaving:
                home[index[id(fact)]] = staying
            staying += leaving
            leaving.clear()


def combine(group: list[Row]) -> Row:
    """The first value that any of the facts has for each field, the highest confidence, and a span over all."""
    fact = group[0] | {"evidence": [{name: one[name] for name in _EVIDENCE} for one in group]}
    if len(group) == 1:
        return fact
    fact |= {name: next((one[name] for one in group if one[name] is not None), None) for name in group[0]}
    fact |= {name: max(one[name] for one in group) for name in _CONFIDENCES if name in fact}
    span = {"start": min(one["start"] for one in group), "end": max(one["end"] for one in group)}
    return fact | span | {"method": HYBRID, "model": " + ".join(one["model"] for one in group)}
