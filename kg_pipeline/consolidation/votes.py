"""One type for each name, from the votes of all its mentions."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from math import fsum

from kg_pipeline.consolidation.alignment import FIRM
from kg_pipeline.consolidation.found import Sighting
from kg_pipeline.consolidation.matching import Name
from kg_pipeline.consolidation.names import name_key

_OPPOSITES = {"person": "location", "location": "person"}


def key_of(sighting: Sighting) -> str:
    is_handle = sighting.type == "person" and sighting.name.islower() and " " not in sighting.name
    if sighting.type == "code" or (is_handle and not sighting.name.isalpha()):
        return sighting.name.casefold()
    return name_key(sighting.name, sighting.type == "person")


def likeliest_type(sightings: Iterable[Sighting]) -> str:
    weights = defaultdict(list)
    for one in sightings:
        # A speaker or an attendee is a person, whatever a model makes of the name.
        is_known = one.method != "ner" and one.confidence >= FIRM
        weights[one.type or "other"].append(one.confidence * (20 if is_known else 1) if one.type else 0.01)
    return max(sorted(weights), key=lambda kind: fsum(weights[kind]))


def typed_names(sightings: Iterable[Sighting]) -> dict[Sighting, Name]:
    """A name is one thing unless types that were supplied say otherwise, or it is surely both a person and a place.

    Models waver between organisation, place and person on unfamiliar names, so their other disagreements are noise.
    """
    by_key = defaultdict(list)
    for one in sightings:
        by_key[key_of(one)].append(one)
    names = {}
    for key, group in by_key.items():
        supplied = Counter(one.type for one in group if one.method == "manual" and one.type not in (None, "other"))
        usual = max(sorted(filter(None, supplied)), key=supplied.__getitem__) if supplied else likeliest_type(group)
        sure = {one.type for one in group if one.confidence >= FIRM}
        apart = {*supplied, _OPPOSITES.get(usual)} if usual in sure else set(supplied)
        for one in group:
            stands_apart = one.type in supplied or (one.type in apart and one.confidence >= FIRM)
            kind = one.type if one.type and stands_apart else usual
            names[one] = Name(key, kind, kind in supplied or kind in sure)
    return names
