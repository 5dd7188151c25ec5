"""The workspace's names as a table, with an object for only those that something asks for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, KeysView, Mapping, Sequence
from itertools import accumulate
from operator import attrgetter

import polars as pl

from kg_pipeline.resolve.library import Spans
from kg_pipeline.resolve.matching.names import Name, Use
from kg_pipeline.schema.patches import rows_of
from kg_pipeline.schema.tables import SCHEMAS, conform

_PLAIN = ("id", "key", "type", "identity", "kind", "authority", "is_firm")


def as_rows(names: list[Name], sightings: pl.DataFrame) -> pl.DataFrame:
    """Of `kept_names`. The names are in order, and `sightings` are all theirs, in the order of the documents."""
    columns = {column: list(map(attrgetter(column), names)) for column in _PLAIN}
    columns["has_titles"] = [bool(name.titles) for name in names]
    columns["is_full_name"] = [name.is_full_name for name in names]
    rows = pl.DataFrame(columns, {column: SCHEMAS["kept_names"][column] for column in columns}).lazy()
    spelled = sightings.lazy().group_by("named", "name").len().sort("name")
    spelled = spelled.group_by("named").agg(spellings="name", counts="len")
    used = sightings.lazy().select("named", "document").unique(maintain_order=True)
    for lists in (spelled, used.group_by("named").agg(documents="document")):
        rows = rows.join(lists, left_on="id", right_on="named", maintain_order="left")
    return conform("kept_names", rows.collect())


class Register:
    def __init__(self, rows: pl.DataFrame, sightings: pl.DataFrame) -> None:
        """The tables `kept_names` and `kept_sightings`."""
        self.rows, self._spans = rows, Spans(sightings["document"])
        self._columns = [sightings[name] for name in ("named", *Use._fields)]
        self.loaded: dict[str, Name] = {}
        self._uses: dict[str, dict[str, list[Use]]] = {}

    def adopt(self, names: Sequence[Name], rows: pl.DataFrame) -> None:
        """Objects that are there already, with their rows."""
        documents, sizes = rows["documents"].explode().rechunk(), rows["documents"].list.len().to_list()
        for name, end, size in zip(names, accumulate(sizes), sizes, strict=True):
            name.uses = _Uses(self, name.id, documents, end - size, size)
            self.loaded[name.id] = name

    def load(self, ids: Iterable[str]) -> Mapping[str, Name]:
        """All that have been loaded, and so those of these that exist."""
        if missing := [one for one in ids if one not in self.loaded]:
            rows, names = rows_of(self.rows, "id", missing), []
            for _, key, type, identity, kind, authority, is_firm, *spelled in rows[
                [*_PLAIN, "spellings", "counts"]
            ].iter_rows():
                spellings = dict(zip(*spelled, strict=True))
                names.append(name := Name(key, type, identity, is_firm, authority=authority, spellings=spellings))
                name.take_apart(kind)
            self.adopt(names, rows)
        return self.loaded

    def uses_of(self, ids: Iterable[str]) -> pl.DataFrame:
        """Each `name` with each `document` that has it."""
        return (
            rows_of(self.rows[["id", "documents"]], "id", ids)
            .select(name="id", document="documents")
            .explode("document")
        )

    def names_in(self, document: str) -> list[Name]:
        names = self.load(here := self.uses_in(document))
        return [names[one] for one in here]

    def uses_in(self, document: str) -> dict[str, list[Use]]:
        if (uses := self._uses.get(document)) is None:
            uses = self._uses[document] = defaultdict(list)
            span = self._spans.of(document)
            for named, *use in zip(*(column.slice(*span).to_list() for column in self._columns), strict=True):
                if named:
                    uses[named].append(Use(*use))
        return uses


class _Uses(Mapping[str, list[Use]]):
    """One name's. They stay in their tables until something asks for them."""

    __slots__ = ("_column", "_first", "_id", "_listed", "_register", "_size")

    def __init__(self, register: Register, id: str, documents: pl.Series, first: int, size: int) -> None:
        self._register, self._id, self._column, self._first, self._size = register, id, documents, first, size
        self._listed: KeysView[str] | None = None

    def keys(self) -> KeysView[str]:
        if self._listed is None:
            self._listed = dict.fromkeys(self._column.slice(self._first, self._size).to_list()).keys()
        return self._listed

    def __getitem__(self, document: str) -> list[Use]:
        if document not in self.keys():
            raise KeyError(document)
        return self._register.uses_in(document)[self._id]

    def __contains__(self, document: object) -> bool:
        return document in self.keys()

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __len__(self) -> int:
        return self._size
