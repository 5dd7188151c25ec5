"""Sightings grouped into entities, with the reason for each merge."""

from collections import Counter, defaultdict
from itertools import groupby

from kg_pipeline.consolidation.found import EXACT_TYPES, Row, Sighting
from kg_pipeline.consolidation.local import explain_locally
from kg_pipeline.consolidation.matching import Match, Name, Pair, scored_pairs, vetoed
from kg_pipeline.consolidation.names import name_key, without_suffix
from kg_pipeline.consolidation.votes import likeliest_type, typed_names
from kg_pipeline.model.ids import short_id

_ELSEWHERE = Match(0.88, "an acronym that another document spells out")


def group_entities(sightings: list[Sighting], titles: dict[str, str], threshold: float) -> tuple[list[Row], list[Row]]:
    """The rows of `entities` and `merges`. Every sighting is given its entity."""
    exact = [one for one in sightings if _is_exact(one)]
    named = sorted((one for one in sightings if not _is_exact(one)), key=lambda one: one.document)
    names = typed_names(named)
    spelling = _spellings(names)
    merges = _merge_within_documents(named, names, threshold)
    cluster_of = _cluster(set(names.values()), threshold, merges)
    members = defaultdict(list)
    for one in named:
        members[cluster_of[names[one]]].append(one)
    types_of_key = Counter(name.key for name in cluster_of)
    entities = {leader: _entity(group, names, types_of_key) for leader, group in members.items()}
    reasons = [
        {"entity": entities[cluster_of[into]]["id"], "name": spelling[name], "into": spelling[into]}
        | {"score": match.score, "reason": match.reason}
        for match, name, into in merges
    ]
    return [*entities.values(), *_exact_entities(exact, titles)], reasons


def _is_exact(sighting: Sighting) -> bool:
    return sighting.method == "structure" and sighting.type in EXACT_TYPES


def _merge_within_documents(named: list[Sighting], names: dict[Sighting, Name], threshold: float) -> set[Pair]:
    """Move a short name's mentions to the full name that it stands for in their own document."""
    merges = set()
    meanings = defaultdict(set)
    for _, in_document in groupby(named, key=lambda one: one.document):
        group = list(in_document)
        explained = explain_locally(group, names)
        for one in group:
            if (found := explained.get(names[one])) and found[1].score >= threshold:
                merges.add(Pair(found[1], names[one], found[0]))
                meanings[names[one]].add(found[0])
                names[one] = found[0]
    # An acronym that the whole workspace spells out in just one way means the same where it is not spelled out.
    for one in named:
        if len(spelled_out := meanings.get(names[one], set())) == 1 and len(one.name) > 2 and one.name.isupper():
            (full,) = spelled_out
            if full.type != "person" and _ELSEWHERE.score >= threshold:
                merges.add(Pair(_ELSEWHERE, names[one], full))
                names[one] = full
    return merges


def _cluster(names: set[Name], threshold: float, merges: set[Pair]) -> dict[Name, Name]:
    clusters = {name: [name] for name in names}
    # Best first, so that a weak link cannot claim a name that a strong one wants.
    for match, one, other in scored_pairs(names):
        left, right = clusters[one], clusters[other]
        if match.score >= threshold and left is not right and not any(vetoed(a, b) for a in left for b in right):
            left += right
            clusters.update(dict.fromkeys(right, left))
            merges.add(Pair(match, *sorted((one, other), key=lambda name: len(name.key))))
    return {name: cluster[0] for name, cluster in clusters.items()}


def _best_spelling(sightings: list[Sighting]) -> str:
    """What a person would call it: whole words, in their usual order and case, and then the commonest."""
    counts = Counter(one.name for one in sightings)

    def merit(name: str) -> tuple[int, bool, bool, int, int]:
        words = sum(len(token) > 1 for token in without_suffix(name_key(name).split()))
        return min(words, 2), "," not in name, name != name.lower() and not name.isupper(), counts[name], len(name)

    return max(sorted(counts), key=merit)


def _spellings(names: dict[Sighting, Name]) -> dict[Name, str]:
    groups = defaultdict(list)
    for one, name in names.items():
        groups[name].append(one)
    return {name: _best_spelling(group) for name, group in groups.items()}


def _entity(group: list[Sighting], names: dict[Sighting, Name], types_of_key: Counter[str]) -> Row:
    spelled = _best_spelling(group)
    name = min(names[one] for one in group if one.name == spelled)
    firm = [names[one].type for one in group if names[one].is_firm and names[one].type != "other"]
    kind = min(firm) if firm else likeliest_type(group)
    # The type is left out of the id where it can be, since more evidence may change it.
    identifier = short_id("e", name.key) if types_of_key[name.key] == 1 else short_id("e", name.key, name.type)
    return _assign(group, {"id": identifier, "name": spelled, "type": kind})


def _exact_entities(sightings: list[Sighting], titles: dict[str, str]) -> list[Row]:
    groups = defaultdict(list)
    for one in sightings:
        groups[one.type, one.name.casefold() if one.type == "tag" else one.name].append(one)
    return [
        _assign(
            group,
            {
                "id": short_id("e", "exactly", kind, key),
                "name": titles[key] if kind == "document" else _best_spelling(group),
                "type": kind,
            },
        )
        for (kind, key), group in groups.items()
    ]


def _assign(group: list[Sighting], entity: Row) -> Row:
    entity["aliases"] = sorted({one.name for one in group} - {entity["name"]})
    entity["mentions"] = sum(one.start is not None for one in group)
    for one in group:
        one.entity = entity
    return entity
