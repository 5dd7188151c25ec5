"""Clusters of names as entities, with the reason for each merge and the merges that are in doubt."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import polars as pl

from kg_pipeline.resolve.clusters import Clusters
from kg_pipeline.resolve.findings import ENTITY, EXACT_TYPES, Row, Sighting, sightings_in
from kg_pipeline.resolve.library import Library
from kg_pipeline.resolve.matching.distinct import key_of, likeliest_type
from kg_pipeline.resolve.matching.names import OTHER, PERSON, Name, name_ids
from kg_pipeline.resolve.matching.words import TITLES
from kg_pipeline.schema.ids import short_id
from kg_pipeline.schema.judgements import Side
from kg_pipeline.schema.patches import rows_of
from kg_pipeline.schema.tables import among, conform

_CLUTTER = re.compile(r"['’]s\b|^the\s|,(?! (?i:inc|ltd|llc|jr|sr)\b)")

_Part = tuple[Name, str, int, int, str]
"""A name in one spelling: how many sightings and how many mentions it has, and the first document with one."""


def _best_spelling(names: Iterable[Name]) -> tuple[str, Name]:
    """What a person would call it: whole words in their usual order and case, with no title, and then the commonest."""
    spelled = [(spelling, name) for name in names for spelling in name.spellings]
    return (
        spelled[0]
        if len(spelled) == 1
        else max(sorted(spelled, key=lambda one: one[1].id), key=lambda one: _merit(*one))
    )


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
    )


def _merged_properties(
    sightings: list[Sighting], canonical: str, strategies: Mapping[str, str], library: Library
) -> str:
    """A JSON object. Among equals the newest document wins; an undated one counts as the oldest."""
    said: dict[str, list[tuple[Sighting, Any]]] = {}
    for one in sorted(sightings, key=lambda one: (library.day_of(one.document) or "", *_place(one))):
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
    def __init__(
        self, clusters: Clusters, sightings: pl.DataFrame, library: Library, strategies: Mapping[str, str]
    ) -> None:
        """`sightings` are all those of the clusters' names."""
        self.clusters, self._library, self._strategies = clusters, library, strategies
        self._names = names = clusters.nodes.names
        self._keys = Counter(name.key for name in names.values())
        placed = _with_clusters(sightings, clusters)
        self._parts = placed.group_by("cluster", "named", "name").agg(
            size=pl.len(), mentions=pl.col("start").count(), first=pl.col("document").min(), documents="document"
        )
        # A name that documents use for several things belongs to none of them, unless some leave it unexplained.
        self._owners: dict[str, str] = {}
        parts: dict[str, list[_Part]] = defaultdict(list)
        for cluster, named, spelling, size, mentions, first in self._parts.drop("documents").iter_rows():
            parts[cluster].append((names[named], spelling, size, mentions, first))
            if self._owners.setdefault(named, cluster) != cluster:
                self._owners[named] = clusters.of_node(named)
        groups = _disputed(placed)
        self.by_cluster = {cluster: self._entity(cluster, some, groups.get(cluster)) for cluster, some in parts.items()}
        self._found = pl.DataFrame(
            [(cluster, entity["id"], entity["name"], entity["type"]) for cluster, entity in self.by_cluster.items()],
            dict.fromkeys(("cluster", *ENTITY), pl.String),
            orient="row",
        )
        self.of_sightings = placed.select("cluster").join(self._found, on="cluster", maintain_order="left")[ENTITY]

    def _entity(self, cluster: str, parts: list[_Part], group: list[Sighting] | None) -> Row:
        """`group` has its sightings, if they differ in type or have properties."""
        members = {part[0] for part in parts}
        own = [name for name in members if self._owners[name.id] == cluster]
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
            entity["properties"] = _merged_properties(described, spelled, self._strategies, self._library)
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
            [(at, one.key, one.type, one.identity, one.is_firm, self._owners[at]) for at, one in self._names.items()],
            dict.fromkeys(("named", "key", "type", "identity"), pl.String)
            | {"is_firm": pl.Boolean, "owner": pl.String},
            orient="row",
        )
        parts = self._parts.join(self._found, on="cluster").join(about, on="named")
        # Sorted while they are few.
        uses = parts.sort("entity", "name", "named").with_row_index("part")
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


def _with_clusters(sightings: pl.DataFrame, clusters: Clusters) -> pl.DataFrame:
    def frame(rows: list[tuple[str, str, str]], *columns: str) -> pl.DataFrame:
        return pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")

    usual = [(at, name.type, clusters.of_node(at)) for at, name in clusters.nodes.names.items()]
    placed = sightings.join(frame(usual, "named", "name_type", "cluster"), on="named", maintain_order="left")
    if apart := [(*use, clusters.of_node(node)) for use, node in clusters.nodes.uses.items()]:
        moved = frame(apart, "named", "document", "own")
        placed = placed.join(moved, on=["named", "document"], how="left", maintain_order="left")
        placed = placed.with_columns(cluster=pl.coalesce("own", "cluster"))
    return placed


def _disputed(placed: pl.DataFrame) -> dict[str, list[Sighting]]:
    """The sightings of the clusters that their names alone do not describe."""
    odd = placed.filter((pl.col("type").fill_null(OTHER) != pl.col("name_type")) | pl.col("properties").is_not_null())
    kinds = placed.select("cluster", "name_type").unique()
    wanted = pl.concat([odd["cluster"], kinds.filter(pl.col("cluster").is_duplicated())["cluster"]]).unique()
    chosen = placed.filter(among("cluster", wanted))
    groups = defaultdict(list)
    for cluster, one in zip(chosen["cluster"].to_list(), sightings_in(chosen), strict=True):
        groups[cluster].append(one)
    return groups


def exact_id(kind: str, key: str) -> str:
    return short_id("e", "exactly", kind, key)


def exact_id_of(sighting: Sighting) -> str | None:
    """For a document, a tag, a folder or a URL."""
    if sighting.method != "structure" or sighting.type not in EXACT_TYPES:
        return None
    return exact_id(sighting.type, sighting.name.casefold() if sighting.type == "tag" else sighting.name)


def exact_entities(sightings: pl.DataFrame, documents: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The entities, and each sighting's.

    A document goes by its title, and a tag by its commonest spelling, in mixed case if it has that.
    """
    spelled = sightings.group_by("exact", "type", "name").agg(pl.len(), pl.col("start").count())
    name = pl.col("name")
    is_mixed = (name != name.str.to_lowercase()) & (name != name.str.to_uppercase())
    ranked = spelled.sort(is_mixed, "len", "name", descending=[True, True, False])
    things = ranked.group_by("exact", "type").agg(name.first(), aliases=name, mentions=pl.col("start").sum())
    titles = rows_of(documents[["id", "title"]], "id", things.filter(type="document")["name"])
    titled = things.join(titles, left_on="name", right_on="id", how="left")
    named = titled.with_columns(name=pl.when(type="document").then("title").otherwise("name"))
    aliases = pl.col("aliases").list.set_difference(pl.concat_list("name")).list.sort()
    about = named.select("exact", entity="exact", entity_name="name", entity_type="type")
    entities = conform("entities", named.with_columns(id="exact", aliases=aliases, properties=pl.lit("{}")))
    return entities, sightings[["exact"]].join(about, on="exact", maintain_order="left")[ENTITY]


def _described(identifier: str, name: str, kind: str, spellings: Iterable[str] = (), mentions: int = 0) -> Row:
    aliases = sorted([one for one in spellings if one != name])
    return {"id": identifier, "name": name, "type": kind, "aliases": aliases, "mentions": mentions, "properties": "{}"}
