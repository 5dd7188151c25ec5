"""Names for ids and ids for names: finding an entity, and giving a row its names and its sentence."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import Any

import polars as pl
from rapidfuzz import fuzz, process

from kg_pipeline.query.overlays import Hashes, found_in, hashes_of, texts
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.resolve.findings import EXACT_TYPES
from kg_pipeline.resolve.matching.names import name_ids, name_key
from kg_pipeline.schema.errors import KgError, NotFoundError, UnknownEntityError, did_you_mean
from kg_pipeline.schema.patches import Part
from kg_pipeline.text.permalinks import permalink, turn_at

Row = dict[str, Any]
ENTITY_ID = re.compile(r"e-[0-9a-f]{16}")
_SPELLED = ("id", "name", "aliases")


def with_names(snapshot: Snapshot, facts: pl.DataFrame, ends: Iterable[str]) -> pl.DataFrame:
    if not (ends := list(ends)):
        return facts
    named = snapshot.having("entities", "id", pl.concat(facts[end] for end in ends), ["id", "name"])
    names = dict(named.iter_rows())
    for end in ends:
        facts = facts.with_columns(pl.Series(f"{end}_name", map(names.get, facts[end].to_list()), pl.String))
        if f"{end}_given" in facts.columns:
            facts = facts.with_columns(pl.coalesce(f"{end}_name", f"{end}_given"))
    return facts


def with_evidence(snapshot: Snapshot, facts: pl.DataFrame, ends: Iterable[str] = ()) -> list[Any]:
    """Rows with their `quote`, its `line`, `page`, `speaker`, `at` and `link`, and a name beside each given end."""
    if facts.is_empty():
        return []
    facts = with_names(snapshot, facts, ends)
    cited = snapshot.having("documents", "id", facts["document"], ["id", "text", "turns", "pages", "source", "uri"])
    ids, *columns = (column.to_list() for column in cited)
    bodies, turns, pages, sources, uris = (dict(zip(ids, column, strict=True)) for column in columns)
    line_ends = {name: [end.start() for end in re.finditer("\n", text)] for name, text in bodies.items()}
    rows = facts.to_dicts()
    for row in rows:
        text, start = bodies.get(row["document"], ""), row["start"]
        row["quote"] = None if start is None else _balanced(text[start : row["end"]])
        row["line"] = None if start is None else bisect_left(line_ends[row["document"]], start) + 1
        row["page"] = None if start is None else bisect_right(pages[row["document"]] or [], start) or None
        turn = {} if start is None else turn_at(turns[row["document"]], start)
        row["speaker"], row["at"] = turn.get("speaker"), turn.get("at")
        row["link"] = None if start is None else permalink(sources[row["document"]], uris[row["document"]], turn)
    return rows


def _balanced(quote: str) -> str:
    """A span may begin or end inside bold text."""
    return quote.replace("**", "") if quote.count("**") % 2 else quote


def decoded(row: Row, name: str) -> Any:
    """With the JSON in one of its columns read."""
    return row | {name: json.loads(row[name] or "{}")}


def touching(entity: str) -> pl.Expr:
    return (pl.col("src") == entity) | (pl.col("tgt") == entity)


def spelled(names: pl.DataFrame, typed: str) -> pl.DataFrame:
    """The rows whose `name` is what was typed: exactly, or else but for case, or else in normal form."""
    typed = " ".join(typed.split())
    for is_same in (pl.col("name") == typed, pl.col("name").str.to_lowercase() == typed.lower()):
        if not (found := names.filter(is_same)).is_empty():
            return found
    return names.filter(pl.col("key").is_in([name_key(typed), name_key(typed, is_person=True)]))


def in_one_document(snapshot: Snapshot, typed: str) -> Row | None:
    """The row of `names` that NAME@DOCUMENT means. None for any other text, such as an address."""
    splits = ((typed[:at], typed[at + 1 :]) for at, letter in enumerate(typed) if letter == "@" and at)
    for name, document in splits:
        if snapshot.having("documents", "id", [document], ["id"]).is_empty():
            continue
        here = snapshot.having("names", "document", [document])
        if (rows := spelled(here, name)).is_empty():
            raise KgError(f'{document} does not mention "{name}".{did_you_mean(name, here["name"])}')
        if len(ids := sorted(set(rows["entity"]))) > 1:
            raise KgError(f'{document} uses "{name}" for several entities. Give an id: {", ".join(ids)}.')
        return rows.row(0, named=True)
    return None


def find_entity(snapshot: Snapshot, name: str) -> tuple[Row, list[Any]]:
    """The entity that an id or a name means, and the documents, tags and folders that share the name."""
    found = snapshot.having("entities", "id", [used["entity"] if (used := in_one_document(snapshot, name)) else name])
    if found.is_empty():
        ids = _former_id(snapshot, name) if ENTITY_ID.fullmatch(name) else _named(snapshot, name)
        found = snapshot.having("entities", "id", ids)
    things = found.filter(~pl.col("type").is_in(sorted(EXACT_TYPES)))
    chosen = found if things.is_empty() else things
    if chosen.height > 1 and (exact := chosen.filter(pl.col("name").str.to_lowercase() == name.lower())).height == 1:
        chosen = exact
    if chosen.height > 1:
        uses = snapshot.having("names", "entity", chosen["id"], ["entity", "document"])
        places = dict(uses.group_by("entity").agg(pl.col("document").min()).iter_rows())
        options = chosen.sort("mentions", descending=True, maintain_order=True).head(10).iter_rows(named=True)
        listed = "".join(
            f"\n  {one['id']}  {one['name']} ({one['type']}) {places.get(one['id'], '')}" for one in options
        )
        way = "an id, or NAME@DOCUMENT" if len(set(places.values())) > 1 else "an id or a fuller name"
        raise KgError(f'"{name}" could be {chosen.height} entities. Give {way}:{listed}')
    entity = chosen.row(0, named=True)
    return entity, found.filter(pl.col("id") != entity["id"]).select("id", "name", "type").to_dicts()


def _former_id(snapshot: Snapshot, identifier: str) -> list[str]:
    """An entity's id is that of one of its names, and that of any other leads to it too."""
    members = snapshot.rows("names", columns=["entity", "is_own", "key", "type", "identity"]).unique()
    found = [row[:2] for row in members.iter_rows() if identifier in name_ids(*row[2:])]
    if not found:
        raise NotFoundError(f"No entity has the id {identifier}; no document uses its name now. Try `kg search`.")
    return [entity for entity, is_own in found if is_own] or [entity for entity, _ in found]


def namesakes_of(snapshot: Snapshot, entity: Row) -> list[Any]:
    """The others that have its name as a name or an alias."""
    others = _called(snapshot, entity["name"].lower()).filter(pl.col("id") != entity["id"])
    return others.select("id", "name", "type").to_dicts()


def _spellings(entities: pl.DataFrame) -> pl.DataFrame:
    every = entities.select("row", "id", spelling=pl.concat_list("name", "aliases")).explode("spelling")
    return every.with_columns(lower=pl.col("spelling").str.to_lowercase())


def _called(snapshot: Snapshot, lower: str) -> pl.DataFrame:
    def index(part: Part) -> Hashes:
        spellings = _spellings(part.columns(*_SPELLED).with_row_index("row"))
        return Hashes(spellings["lower"], spellings["row"].to_numpy())

    entities = snapshot.table("entities")
    return entities.at(found_in(entities.each("by spelling", index), hashes_of(texts([lower]))), ["id", "name", "type"])


def _named(snapshot: Snapshot, name: str) -> list[str]:
    def keyed(entities: pl.DataFrame) -> pl.DataFrame:
        spellings = _spellings(entities)
        return spellings.with_columns(key=texts(map(name_key, spellings["spelling"].to_list())))

    if ids := _called(snapshot, name.strip().lower())["id"].to_list():
        return ids
    key, spellings = name_key(name), snapshot.table("entities").made("name keys", keyed, *_SPELLED)
    ids = spellings.filter(key=key)["id"].to_list()
    ids = ids or spelled(snapshot.rows("names", columns=["entity", "name", "key"]), name)["entity"].to_list()
    if (
        ids := ids
        or spellings["id"].filter((" " + spellings["key"] + " ").str.contains(f" {key} ", literal=True)).to_list()
    ):
        return ids
    near = _near(name, spellings.sort("row", maintain_order=True))
    raise UnknownEntityError(f'No entity is called "{name}".{near} `kg search` finds any words.')


def _near(name: str, spellings: pl.DataFrame) -> str:
    found = process.extract(name.lower(), spellings["lower"].to_list(), scorer=fuzz.ratio, limit=20, score_cutoff=60)
    close = spellings[[row for _, score, row in found if score > found[0][1] - 10]] if found else spellings.clear()
    names = [f'"{one}"' for one in close.unique("id", maintain_order=True)["spelling"].unique(maintain_order=True)[:3]]
    return f" Did you mean {' or '.join(names)}?" if names else ""
