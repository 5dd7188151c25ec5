"""Clusters of names as entities, with the reason for each merge and the merges that are in doubt."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from kg_pipeline.consolidation.canonical import best_spelling, merged_properties
from kg_pipeline.consolidation.clusters import Clusters
from kg_pipeline.consolidation.found import EXACT_TYPES, Row, Sighting
from kg_pipeline.consolidation.matching.distinct import key_of, likeliest_type
from kg_pipeline.consolidation.matching.name import OTHER, Name
from kg_pipeline.consolidation.names import name_ids
from kg_pipeline.model.ids import short_id
from kg_pipeline.model.judgements import Side

_Use = tuple[Name, str]


def is_exact(sighting: Sighting) -> bool:
    return sighting.method == "structure" and sighting.type in EXACT_TYPES


class Entities:
    """Making these gives every sighting its entity."""

    def __init__(self, clusters: Clusters, documents: Mapping[str, Row], strategies: Mapping[str, str]) -> None:
        self._clusters, self._documents, self._strategies = clusters, documents, strategies
        names = clusters.nodes.names
        self._namesakes = {key for key, count in Counter(name.key for name in names).items() if count > 1}
        self._uses: dict[int, list[_Use]] = defaultdict(list)
        self._owners: dict[Name, int] = {}
        for name in names:
            homes = {document: clusters.of_use(name.index, document) for document in name.uses}
            for document, cluster in homes.items():
                self._uses[cluster].append((name, document))
            # A name that documents use for several things belongs to none of them, unless some leave it unexplained.
            distinct = set(homes.values())
            self._owners[name] = distinct.pop() if len(distinct) == 1 else clusters.of_node(name.index)
        self.by_cluster = {cluster: self._entity(cluster, uses) for cluster, uses in self._uses.items()}

    def _entity(self, cluster: int, uses: list[_Use]) -> Row:
        own = {name for name, _ in uses if self._owners[name] == cluster}
        spelled, name = best_spelling(own or {name for name, _ in uses})
        group = [one for name, document in uses for one in name.uses[document]]
        if not own:
            identifier = short_id("e", name.key, name.type, name.identity, min(at for one, at in uses if one is name))
        elif name.key in self._namesakes:
            identifier = name_ids(name.key, name.type, name.identity)[1]
        else:
            identifier = short_id("e", name.key)
        if (name.is_firm and name.type != OTHER) or len(group) == 1:
            kind = name.type
        else:
            firm = (one.type for one, _ in uses if one.is_firm and one.type != OTHER)
            kind = min(firm, default=None) or likeliest_type(group)
        entity = _assign(group, {"id": identifier, "name": spelled, "type": kind})
        if described := [one for one in group if one.properties]:
            entity["properties"] = merged_properties(described, spelled, self._strategies, self._documents)
        return entity

    def cluster_of(self, side: Side) -> int:
        return self._clusters.of_side(side)

    def of_side(self, side: Side) -> Row | None:
        return self.by_cluster.get(self.cluster_of(side))

    def holding_mentions_of(self, side: Side) -> list[Row]:
        return [self.by_cluster[cluster] for cluster in self._clusters.holding_mentions_of(side)]

    def create(self, side: Side) -> Row:
        """The entity of a name that only an asserted fact uses."""
        key = key_of(side.name, side.type)
        entity = {"id": short_id("e", key), "name": side.name, "type": side.type}
        if side.document or any(name.key == key for name in self._owners):
            entity["id"] = short_id("e", key, side.type, side.identity, side.document)
        self.by_cluster[self.cluster_of(side)] = _assign([], entity)
        return entity

    def names(self) -> Iterator[Row]:
        """Which entity each spelling means in each document."""
        for cluster, uses in self._uses.items():
            entity = self.by_cluster[cluster]["id"]
            for name, document in uses:
                is_own = self._owners[name] == cluster
                for spelling in name.spellings if len(name.spellings) == 1 else {o.name for o in name.uses[document]}:
                    yield {
                        "entity": entity,
                        "name": spelling,
                        "document": document,
                        "key": name.key,
                        "type": name.type,
                        "identity": name.identity,
                        "is_firm": name.is_firm,
                        "is_own": is_own,
                    }

    def merges(self) -> Iterator[Row]:
        for merge in self._clusters.merges:
            if entity := self.by_cluster.get(self._clusters.of_node(merge.node)):
                yield merge._asdict() | {"entity": entity["id"]}

    def doubts(self) -> Iterator[Row]:
        for link in self._clusters.doubts():
            ends = [self.by_cluster.get(self._clusters.of_use(end, link.document)) for end in (link.short, link.long)]
            short, long = (self._clusters.nodes.names[end] for end in (link.short, link.long))
            if ends[0] and ends[1]:
                yield {
                    "id": short_id("m", short.key, short.type, long.key, long.type, link.document),
                    "entity": ends[0]["id"],
                    "name": str(short),
                    "document": link.document,
                    "other_entity": ends[1]["id"],
                    "other": str(long),
                    "score": link.score,
                    "reason": link.reason,
                }


def exact_entities(sightings: list[Sighting], documents: Mapping[str, Row]) -> list[Row]:
    groups = defaultdict(list)
    for one in sightings:
        groups[one.type, one.name.casefold() if one.type == "tag" else one.name].append(one)
    return [
        _assign(
            group,
            {
                "id": short_id("e", "exactly", kind, key),
                "name": documents[key]["title"] if kind == "document" else _commonest(group),
                "type": kind,
            },
        )
        for (kind, key), group in groups.items()
    ]


def _commonest(sightings: list[Sighting]) -> str:
    counts = Counter(one.name for one in sightings)
    return max(sorted(counts), key=lambda name: (name != name.lower() and not name.isupper(), counts[name]))


def _assign(group: list[Sighting], entity: Row) -> Row:
    entity["aliases"] = sorted({one.name for one in group} - {entity["name"]})
    entity["mentions"] = sum([one.start is not None for one in group])
    entity["properties"] = "{}"
    for one in group:
        one.entity = entity
    return entity
