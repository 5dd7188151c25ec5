"""An identifier's number said alone: "8141", once a document has had EIP-8141."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache

from kg_pipeline.resolve.findings import Sighting
from kg_pipeline.resolve.tallies import Answer, Tallies, Tally
from kg_pipeline.text.identifiers import IDENTIFIER, number_of
from kg_pipeline.text.numerals import COUNTED

_NUMBER = re.compile(rf"\d(?<![\w$€£#/:.,-]\d)\d{{2,6}}(?![\w%/:-]|[.,]\d|{COUNTED})")
"""It starts with the digit, which spares a look behind every other character."""
_NEIGHBOURS, _NEIGHBOURHOOD = 5, 300
_ANYTHING = re.compile(r"\d+00|(?:19|20)\d\d|1024|2048|4096|8192")
"""As likely a sum, a year or a size."""


def with_bare_numbers(sightings: list[Sighting], texts: Mapping[str, str], tallies: Tallies) -> list[Sighting]:
    """Four digits or more also mean the only identifier that the workspace has for them, where they recur."""
    here: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    placed = defaultdict(list)
    for one in sightings:
        if one.type == IDENTIFIER and one.method == "patterns":
            placed[one.document].append(one)
            if one.name[0] != "#":
                here[one.document][number_of(one.name)].add(one.name)
    votes = ((document, number, name) for document in here for number, some in here[document].items() for name in some)
    elsewhere = tallies.question("identifiers", _meanings(tallies.name("identifiers", votes)))

    added = []
    for document in sorted({one.document for one in sightings}):
        for one in placed[document]:
            if one.name[0] == "#" and len(meant := here[document][one.name[1:]]) == 1:
                one.name = min(meant)
            elif one.name[0] == "#":
                here[document][one.name[1:]] = meant or {one.name}
        numbers = [one for one in _NUMBER.finditer(texts[document]) if not _ANYTHING.fullmatch(one[0])]
        counts, taken = Counter(one[0] for one in numbers), {one.end for one in placed[document]}
        for number in (one for one in numbers if one.end() not in taken):
            recurs = len(number[0]) > 3 and counts[number[0]] > 1
            meant = here[document].get(number[0]) or set(
                filter(None, [elsewhere(document, number[0]) if recurs else None])
            )
            if len(meant) == 1:
                added.append(
                    Sighting(document, min(meant), IDENTIFIER, *number.span(), 0.9, "patterns", "kg-identifiers")
                )
    return [*sightings, *added]


def _meanings(anywhere: Tally) -> Answer:
    @cache
    def proposals() -> list[tuple[int, str]]:
        return [(int(number), name[:-4]) for number in anywhere if len(number) == 4 for name in anywhere[number]]

    def meaning(number: str) -> str | None:
        """A team that has EIP-8037, EIP-8070 and more of their neighbours means an EIP by "8045"."""
        if names := anywhere[number]:
            return min(names) if len(names) == 1 else None
        near = Counter(series for known, series in proposals() if abs(known - int(number)) < _NEIGHBOURHOOD)
        usual = (series for series, count in near.items() if count >= max(_NEIGHBOURS, 0.75 * near.total()))
        return next((series + number for series in usual), None)

    return meaning
