"""Clusters of names as entities, with the reason for each merge and the merges that are in doubt."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from kg_pipeline.resolve.clusters import Clusters
from kg_pipeline.resolve.findings import EXACT_TYPES, Row, Sighting, Sightings
from kg_pipeline.resolve.matching.distinct import Named, key_of, likeliest_type
from kg_pipeline.resolve.matching.names import OTHER, PERSON, Name, name_ids
from kg_pipeline.resolve.matching.words import TITLES
from kg_pipeline.schema.ids import short_id
from kg_pipeline.schema.judgements import Side
from kg_pipeline.schema.tables import conform

_CLUTTER = re.compile(r"['’]s\b|^the\s|,(?! (?i:inc|ltd|llc|jr|sr)\b)")

_Part = tuple[Name, str, int, int, str]
"""A name in one spelling: how many sightings and how many mentions it has, and the first document with one."""


def _best_spelling(names: Iterable[Name]) -> tuple[str, Name]:
    """What a person would call it: whole words in their usual order and case, with no title, and then the commonest."""
    spelled = [(spelling, name) for name in names for spelling in name.spellings]
    return spelled[0] if len(spelled) == 1 else max(spelled, key=lambda one: _merit(*one))


def _merit(spelling: str, name: Name) -> tuple[Any, ...]:
    # A hyphen makes no fuller name: "Quor-Vane" is only another spelling of "Quorvane".
    words = min(sum(len(word) > 1 and word not in name.dotted for word in name.core), len(spelling.split()))
    is_post = name.kind == PERSON and not TITLES.isdisjoint(name.core)
    is_bare = not name.titles and (name.kind != PERSON or "of" not in name.words)
    return (
        not is_post,
        min(words, 2),
        is_bare,
        not name.dotted.intersection(name.core),
        not _CLUTTER.search(spelling),
        not spelling.islower() and not spelling.isupper(),
        name.spellings[spelling],
        len(spelling),
        spelling,
        -name.index,
    )


def _merged_properties(
    sightings: list[Sighting], canonical: str, strategies: Mapping[str, str], documents: Mapping[str, Row]
) -> str:
    """A JSON object. Among equals the newest document wins; an undated one counts as the oldest."""
    said: dict[str, list[tuple[Sighting, Any]]] = {}
    for one in sorted(sightings, key=lambda one: (documents[one.document]["published_at"] or "", *_place(one))):
        for name, value in json.loads(one.properties or "{}").items():
            if value not in (None, "", []):
                said.setdefault(name, []).append((one, value))
    merged = {name: _value(values, canonical, strategies.get(name, "canonical")) for name, values in said.items()}
    return json.dumps(merged, ensure_ascii=False, sort_keys=True)


def _place(sighting: Sighting) -> tuple[str, int, str]:
    return sighting.document, sighting.start or 0, sighting.properties or ""


def _value(values: list[tuple[Sighting, Any]], canonical: str, strategy: str) -> Any:
    if strategy == "union":
        items = (item for _, value in values for item in (value if isinstance(value, list) else [value]))
        by_text = {json.dumps(item, sort_keys=True): item for item in items}
        return [by_text[text] for text in sorted(by_text)]
    preferred = [value for one, value in values if one.name == canonical and strategy == "canonical"]
    return preferred[-1] if preferred else values[-1][1]


class Entities:
    """Making these gives its entity to every sighting that has an object."""

    def __init__(
        self, clusters: Clusters, named: Named, documents: Mapping[str, Row], strategies: Mapping[str, str]
    ) -> None:
        self.clusters, self._documents, self._strategies = clusters, documents, strategies
        self._names = names = named.names
        self._keys = Counter(name.key for name in names)
        placed = _with_clusters(named.placed, clusters)
        self._parts = placed.group_by("cluster", "index", "name").agg(
            size=pl.len(), mentions=pl.col("start").count(), first=pl.col("document").min(), documents="document"
        )
        # A name that documents use for several things belongs to none of them, unless some leave it unexplained.
        self._owners: dict[int, int] = {}
        parts: dict[int, list[_Part]] = defaultdict(list)
        for cluster, index, *part in self._parts.drop("documents").iter_rows():
            parts[cluster].append((names[index], *part))
            if self._owners.setdefault(index, cluster) != cluster:
                self._owners[index] = clusters.of_node(index)
        groups = _disputed(placed, named.sightings)
        self.by_cluster = {cluster: self._entity(cluster, some, groups.get(cluster)) for cluster, some in parts.items()}

        homes = np.full(named.sightings.count, -1)
        homes[placed["row"].to_numpy()] = placed["cluster"].to_numpy()
        objects = named.sightings.objects
        for one, home in zip(objects.values(), homes[list(objects)].tolist(), strict=True):
            if home >= 0:
                one.entity = self.by_cluster[home]
        self._found = pl.DataFrame(
            [(cluster, entity["id"], entity["name"], entity["type"]) for cluster, entity in self.by_cluster.items()],
            {"cluster": pl.Int64, "entity": pl.String, "entity_name": pl.String, "entity_type": pl.String},
            orient="row",
        )
        self.sightings = placed.join(self._found, on="cluster", maintain_order="left")
        """Each with its `entity`, `entity_name` and `entity_type`."""

    def _entity(self, cluster: int, parts: list[_Part], group: list[Sighting] | None) -> Row:
        """`group` has its sightings, if they differ in type or have properties."""
        members = {part[0] for part in parts}
        own = [name for name in members if self._owners[name.index] == cluster]
        spelled, name = _best_spelling(own or members)
        if not own:
            first = min(part[4] for part in parts if part[0] is name)
            identifier = short_id("e", name.key, name.type, name.identity, first)
        elif self._keys[name.key] > 1:
            identifier = name_ids(name.key, name.type, name.identity)[1]
        else:
            identifier = short_id("e", name.key)
        if told := self.clusters.types.of_entity(members):
            kind = told
        elif (name.is_firm and name.type != OTHER) or sum(part[2] for part in parts) == 1:
            kind = name.type
        else:
            firm = (one.type for one in members if one.is_firm and one.type != OTHER)
            kind = min(firm, default=None) or (likeliest_type(group) if group else name.type)
        entity = _described(identifier, spelled, kind, {part[1] for part in parts}, sum([part[3] for part in parts]))
        if group and (described := [one for one in group if one.properties]):
            entity["properties"] = _merged_properties(described, spelled, self._strategies, self._documents)
        return entity

    def of_side(self, side: Side) -> Row | None:
        return self.by_cluster.get(self.clusters.of_side(side))

    def holding_mentions_of(self, side: Side) -> list[Row]:
        return [self.by_cluster[cluster] for cluster in self.clusters.holding_mentions_of(side)]

    def create(self, side: Side) -> Row:
        """The entity of a name that only an asserted fact uses."""
        key = key_of(side.name, side.type)
        more = (side.type, side.identity, side.document) if side.document or key in self._keys else ()
        entity = self.by_cluster[self.clusters.of_side(side)] = _described(
            short_id("e", key, *more), side.name, side.type
        )
        return entity

    def names(self) -> pl.DataFrame:
        """Which entity each spelling means in each document."""
        about = pl.DataFrame(
            [(one.index, one.key, one.type, one.identity, one.is_firm, self._owners[one.index]) for one in self._names],
            {"index": pl.Int64, **dict.fromkeys(("key", "type", "identity"), pl.String)}
            | {"is_firm": pl.Boolean, "owner": pl.Int64},
            orient="row",
        )
        parts = self._parts.join(self._found, on="cluster").join(about, on="index")
        # Sorted while they are few.
        uses = parts.sort("entity", "name", "index").with_row_index("part")
        uses = uses.with_columns(document=pl.col("documents").list.sort(), is_own=pl.col("owner") == pl.col("cluster"))
        uses = uses.drop("documents").explode("document")
        is_new = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in ("part", "document"))
        return conform("names", uses.filter(is_new))

    def merges(self) -> Iterator[Row]:
        for merge in self.clusters.merges:
            if entity := self.by_cluster.get(self.clusters.of_node(merge.node)):
                yield merge._asdict() | {"entity": entity["id"]}

    def doubts(self) -> Iterator[Row]:
        for link in self.clusters.doubts():
            ends = [self.by_cluster.get(self.clusters.of_use(end, link.document)) for end in (link.short, link.long)]
            short, long = self._names[link.short], self._names[link.long]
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


def _with_clusters(placed: pl.DataFrame, clusters: Clusters) -> pl.DataFrame:
    usual = pl.Series(map(clusters.of_node, range(len(clusters.nodes.names))), dtype=pl.Int64)
    apart = [(*use, clusters.of_node(node)) for use, node in clusters.nodes.uses.items()]
    moved = pl.DataFrame(apart, {"index": pl.Int64, "document": pl.String, "cluster": pl.Int64}, orient="row")
    placed = placed.join(moved, on=["index", "document"], how="left", maintain_order="left")
    return placed.with_columns(pl.col("cluster").fill_null(usual.gather(placed["index"])))


def _disputed(placed: pl.DataFrame, sightings: Sightings) -> dict[int, list[Sighting]]:
    """The sightings of the clusters that their names alone do not describe."""
    odd = placed.filter((pl.col("type").fill_null(OTHER) != pl.col("name_type")) | pl.col("properties").is_not_null())
    kinds = placed.select("cluster", "name_type").unique()
    wanted = pl.concat([odd["cluster"], kinds.filter(pl.col("cluster").is_duplicated())["cluster"]]).unique()
    chosen = placed.filter(pl.col("cluster").is_in(wanted.implode()))
    groups = defaultdict(list)
    for cluster, one in zip(chosen["cluster"].to_list(), sightings.at(chosen["row"].to_list()), strict=True):
        groups[cluster].append(one)
    return groups


def exact_id(kind: str, key: str) -> str:
    return short_id("e", "exactly", kind, key)


def exact_id_of(sighting: Sighting) -> str | None:
    """For a document, a tag, a folder or a URL."""
    if sighting.method != "structure" or sighting.type not in EXACT_TYPES:
        return None
    return exact_id(sighting.type, sighting.name.casefold() if sighting.type == "tag" else sighting.name)


def exact_entities(sightings: pl.DataFrame, documents: pl.DataFrame) -> pl.DataFrame:
    """A document goes by its title, and a tag by its commonest spelling, in mixed case if it has that."""
    spelled = sightings.drop_nulls("exact").group_by("exact", "type", "name").agg(pl.len(), pl.col("start").count())
    name = pl.col("name")
    is_mixed = (name != name.str.to_lowercase()) & (name != name.str.to_uppercase())
    ranked = spelled.sort(is_mixed, "len", "name", descending=[True, True, False])
    things = ranked.group_by("exact", "type").agg(name.first(), aliases=name, mentions=pl.col("start").sum())
    titled = things.join(documents.select("title", name="id"), on="name", how="left")
    named = titled.with_columns(name=pl.when(type="document").then("title").otherwise("name"))
    aliases = pl.col("aliases").list.set_difference(pl.concat_list("name")).list.sort()
    return conform("entities", named.with_columns(id="exact", aliases=aliases, properties=pl.lit("{}")))


def _described(identifier: str, name: str, kind: str, spellings: Iterable[str] = (), mentions: int = 0) -> Row:
    aliases = sorted([one for one in spellings if one != name])
    return {"id": identifier, "name": name, "type": kind, "aliases": aliases, "mentions": mentions, "properties": "{}"}
