"""Short names that their own document explains: a surname, initials, an acronym."""

from collections import defaultdict

from kg_pipeline.consolidation.alignment import FIRM
from kg_pipeline.consolidation.found import Sighting
from kg_pipeline.consolidation.matching import Match, Name, vetoed
from kg_pipeline.consolidation.names import initials_of, name_key
from kg_pipeline.consolidation.votes import likeliest_type

_DECLARED = Match(1.0, "introduced as a short form in the same document")
_ACRONYM = Match(0.95, "the initials of a name in the same document")
_PART = Match(0.9, "part of a full name in the same document")


def _follows(short: list[Sighting], full: list[Sighting]) -> bool:
    """Two letters fit too many names, unless they stand in brackets right after one."""
    return not {one.start for one in short}.isdisjoint(one.end + 2 for one in full if one.end)


def explain_locally(sightings: list[Sighting], names: dict[Sighting, Name]) -> dict[Name, tuple[Name, Match]]:
    """For the sightings of one document, each short name's full name, where just one fits."""
    by_name = defaultdict(list)
    for one in sightings:
        by_name[names[one]].append(one)
    by_initials, by_part = defaultdict(list), defaultdict(list)
    full_names = sorted(name for name in by_name if " " in name.key and name.type not in ("code", "topic"))
    for name in full_names:
        first, *_, last = name.key.split()
        for initials in initials_of(name.key) | ({first[0] + last[0]} if name.type == "person" else set()):
            by_initials[initials].append(name)
        # "Pierre-Antoine Sool" has the parts "pierre antoine" and "sool"; the handle "build-bot" has none.
        spelled = [words for one in by_name[name] if len(words := one.name.replace(",", " ").split()) > 1]
        is_person = name.type == "person" and not any(map(str.isdigit, name.key))
        for part in {name_key(words[n]) for words in spelled for n in (0, -1)} if is_person else ():
            by_part[part].append(name)
    explained = {}
    for name, group in by_name.items():
        if any(" " in one.name for one in group) or name.type == "topic":
            continue
        could_be_person = likeliest_type(group) == "person" or not (
            name.is_firm or any(one.confidence >= FIRM and one.type != "other" for one in group)
        )
        declared = {name_key(one.same_as, True) for one in group if one.same_as}
        if declared:
            fitting, match = [full for full in full_names if full.key in declared], _DECLARED
        elif any(one.name[1:].isupper() for one in group) and name.key in by_initials:
            is_person = likeliest_type(group) == "person"
            fitting = [
                full
                for full in by_initials[name.key]
                if full.type == "person" or (not is_person and (len(name.key) > 2 or _follows(group, by_name[full])))
            ]
            match = _ACRONYM
        else:
            fitting, match = by_part[name.key] if could_be_person and name.type != "code" else [], _PART
        if fitting and not any(vetoed(fitting[0], other) for other in fitting[1:]):
            explained[name] = fitting[0], match
    return explained
