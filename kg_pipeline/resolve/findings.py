"""What the extractors found, before it is about entities.

Sightings and documents are tables, with an object for only those rows that something asks for. Most names are like no
other, so most of a million mentions need never leave their columns.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import polars as pl

from kg_pipeline.extract.relations.candidates import ANCHOR

Row = dict[str, Any]
EXACT_TYPES = frozenset({"document", "tag", "folder", "url"})
"""Entities of these types are what their name says, and are never merged with anything."""
TALK, AMOUNTS, MARKED = "talk", "amounts", "marked"
"""The methods of the model of talk, of the reader of figures, and of a decision that only a person has found."""
REPLY, WORDING = "reply", "wording"
"""Those of a decision that is only an answer, and of one in a team's own words."""
REQUEST = "request"
"""That of the evidence for what an answer answers."""

FIRM = 0.98
"""A type at least this sure can keep two like names apart."""
BY_ROLE = 0.97
"""How sure a type is that a name has from its place in a sentence."""

_TEXT = pl.String()
_COLUMNS: dict[str, pl.DataType] = {
    **dict.fromkeys(("document", "name", "type"), _TEXT),
    **dict.fromkeys(("start", "end"), pl.Int64()),
    "confidence": pl.Float64(),
    **dict.fromkeys(("method", "model", "same_as", "properties", "also_found_by", "identity"), _TEXT),
}
"""In the order of a sighting's fields."""
_ROWS_AT_ONCE, _PAGE = 50_000, 512

ENTITY = ["entity", "entity_name", "entity_type"]
"""All that a fact takes from the entity of a sighting."""
ENDS = ("src", "tgt", "owner")


@dataclass(slots=True, eq=False)
class Sighting:
    """One extractor's mention. Facts hold their ends as sightings, which learn their entity in the end."""

    document: str
    name: str
    type: str | None
    start: int | None = None
    end: int | None = None
    confidence: float = 0.0
    method: str = "structure"
    model: str = ""
    same_as: str | None = None
    properties: str | None = None
    also_found_by: str | None = None
    """The other model, where a language model and another method saw exactly the same words."""
    identity: str | None = None
    """The supplied id of the entity that it means, where it has no properties of its own."""
    stands_for: "Sighting | None" = None
    """The better sighting of the same words, if another extractor has one."""
    entity: Row | None = None

    @property
    def best(self) -> "Sighting":
        return self.stands_for or self


class Found(NamedTuple):
    sightings: list[Sighting]
    relations: list[Row]
    decisions: list[Row]
    records: list[Row]
    figures: list[Row]
    """Each sentence with an amount or a percentage, as the approval that it might be."""


def by_document(facts: Iterable[Row]) -> dict[str, list[Row]]:
    grouped = defaultdict(list)
    for fact in facts:
        grouped[fact["document"]].append(fact)
    return grouped


def is_settled(decision: Row) -> bool:
    return bool(decision["polarity"] != "proposed")


def overlap(one: Row, other: Row) -> bool:
    """Of two things in one document."""
    return None not in (one["start"], other["start"]) and one["start"] < other["end"] and other["start"] < one["end"]


class Placed:
    """Facts by where they stood when they were added, so that a long document does not cost its square."""

    def __init__(self, facts: Iterable[Row]) -> None:
        self._all: dict[int, Row] = {}
        self._pages: dict[tuple[str, int], list[Row]] = defaultdict(list)
        for fact in facts:
            self.add(fact)

    def __iter__(self) -> Iterator[Row]:
        return iter(list(self._all.values()))

    def add(self, fact: Row) -> None:
        self._all[id(fact)] = fact
        for page in _pages_of(fact):
            self._pages[page].append(fact)

    def remove(self, *facts: Row) -> None:
        for fact in facts:
            del self._all[id(fact)]

    def overlapping(self, span: Row) -> list[Row]:
        """In the order of their starts."""
        near = {id(one): one for page in _pages_of(span) for one in self._pages.get(page, ()) if id(one) in self._all}
        return sorted((one for one in near.values() if overlap(one, span)), key=itemgetter("start"))


def _pages_of(span: Row) -> list[tuple[str, int]]:
    pages = () if span["start"] is None else range(span["start"] // _PAGE, span["end"] // _PAGE + 1)
    return [(span["document"], page) for page in pages]


def sightings_in(frame: pl.DataFrame) -> list[Sighting]:
    """They share their equal texts, which would otherwise take more memory than they do."""
    shared, sightings = dict[str, str]().setdefault, list[Sighting]()
    for some in frame.select(*_COLUMNS).iter_slices(_ROWS_AT_ONCE):
        columns = [(column.to_list(), column.dtype == _TEXT) for column in some]
        sightings += map(Sighting, *(map(shared, values, values) if is_text else values for values, is_text in columns))
    return sightings


def table_of(sightings: Sequence[Sighting]) -> pl.DataFrame:
    return pl.DataFrame({name: list(map(attrgetter(name), sightings)) for name in _COLUMNS}, _COLUMNS)


class Sightings:
    """A sighting goes by its `row`, and has one object at most."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame.select(*_COLUMNS).rechunk()
        self.objects: dict[int, Sighting] = {}
        self.count = self._frame.height

    def at(self, rows: Sequence[int]) -> list[Sighting]:
        if new := [row for row in dict.fromkeys(rows) if row not in self.objects]:
            self.objects.update(zip(new, sightings_in(self._frame[new]), strict=True))
        return [self.objects[row] for row in rows]

    def table(self) -> pl.DataFrame:
        """Those that were found."""
        return self._frame.with_row_index("row")

    def add(self, sightings: Sequence[Sighting]) -> pl.DataFrame:
        """Rows for objects, as they are now."""
        first, self.count = self.count, self.count + len(sightings)
        self.objects.update(enumerate(sightings, first))
        return table_of(sightings).with_row_index("row", first)


class Documents(Mapping[str, Row]):
    def __init__(self, frame: pl.DataFrame, chunks: pl.DataFrame) -> None:
        self.frame = frame
        ids = frame["id"].to_list()
        self.texts: dict[str, str] = dict(zip(ids, frame["text"].to_list(), strict=True))
        self._places = dict(zip(ids, range(len(ids)), strict=True))
        self.chunks = chunks
        self._about = frame.select("id", "title", "published_at", "uri", "via", "metadata").rechunk()
        self._rows: dict[str, Row] = {}

    def __getitem__(self, name: str) -> Row:
        if (row := self._rows.get(name)) is None:
            row = self._rows[name] = self._about.row(self._places[name], named=True) | {"text": self.texts[name]}
        return row

    @cached_property
    def _stretches(self) -> dict[str, list[Row]]:
        return by_document(self.chunks.sort("start").to_dicts())

    def around(self, name: str, offset: int) -> Row:
        """What the heading and the turn at this place say: its `topic`, `date` and `is_subtopic`."""
        begun = bisect_right(stretches := self._stretches[name], offset, key=itemgetter("start"))
        return {column: stretches[begun - 1][column] if begun else None for column in ("topic", "date", "is_subtopic")}

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def flatten(findings: pl.DataFrame, chunks: pl.DataFrame) -> tuple[Found, pl.DataFrame, Sightings]:
    """`findings` has a row for each use of an extraction: where it stands beside what it found.

    Each fact is also given what `chunks` says of the chunk and the turn in which it starts.
    `Found` has all the facts, and the sightings of the documents in which an extractor found any. The frame has the
    other documents' sightings: what was supplied stands as it is, so these need no aligning.
    """
    count = pl.col("mentions").list.len().cast(pl.Int64)
    findings = findings.sort("document", "offset", "method", "key").with_columns(first=count.cum_sum() - count)

    def rows(kind: str) -> pl.DataFrame:
        held = findings.select("document", "offset", "method", "model", "first", kind)
        flat = held.filter(pl.col(kind).list.len() > 0).explode(kind).unnest(kind)
        ends = [name for name in ENDS if name in flat.columns]
        return flat.with_columns(pl.col("start", "end") + pl.col("offset"), pl.col(ends) + pl.col("first"))

    mentions = rows("mentions").with_columns(also_found_by=pl.lit(None, pl.String), identity=pl.lit(None, pl.String))
    sightings = Sightings(mentions)
    is_found = (pl.col("method") != "manual") | (pl.col("type") == ANCHOR)
    is_mixed = mentions["document"].is_in(mentions.filter(is_found)["document"].unique().implode())

    def facts(kind: str) -> list[Row]:
        placed = rows(kind).sort("document", "start", nulls_last=True, maintain_order=True)
        ends = [name for name in ENDS if name in placed.columns]
        sightings.at(pl.concat([placed[end] for end in ends]).drop_nulls().to_list())
        listed = placed.join_asof(chunks, on="start", by="document", check_sortedness=False).to_dicts()
        for fact in listed:
            for end in ends:
                fact[end] = sightings.objects.get(fact[end])
        return listed

    mixed = sightings.at(is_mixed.arg_true().to_list())
    stated = facts("decisions")
    decisions, figures = ([one for one in stated if (one["method"] == AMOUNTS) == wanted] for wanted in (False, True))
    found = Found(mixed, facts("relations"), decisions, facts("records"), figures)
    return found, sightings.table().filter(~is_mixed), sightings
