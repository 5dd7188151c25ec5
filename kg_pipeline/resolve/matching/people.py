"""What the words before a person's name add to it."""

import re

from kg_pipeline.resolve.findings import Sighting
from kg_pipeline.resolve.matching.words import TITLES
from kg_pipeline.resolve.overlaps import FIRM

_TITLE = re.compile(r"\b([A-Z][a-z]{1,3}\.|[A-Z][a-z]+) $")
_PLACED = re.compile(r"\b(?:in|to|from|across|near) $")
_REACH = 16


def with_titles(sightings: list[Sighting], text: str) -> None:
    """A surname alone takes its title in, since that is all that tells Mr. Orrel from Mrs. Orrel."""
    ends = {one.end for one in sightings}
    for one in sightings:
        if one.type == "person" and one.method != "manual" and one.start and " " not in one.name:
            title = _TITLE.search(text, max(one.start - _REACH, 0), one.start)
            if title and title[1].rstrip(".").lower() in TITLES and title.end(1) not in ends:
                one.name, one.start = title[0] + one.name, title.start()


def people_named_like_places(sightings: list[Sighting], text: str) -> None:
    """Where a document has Jordan do what only a person does, its other Jordans are that person too."""
    people = {one.name for one in sightings if one.type == "person" and one.confidence >= FIRM}
    for one in sightings:
        is_in_doubt = one.method == "ner" and one.type == "location" and one.name in people
        if is_in_doubt and not _PLACED.search(text, max((one.start or 0) - _REACH, 0), one.start or 0):
            one.type, one.confidence = "person", FIRM
