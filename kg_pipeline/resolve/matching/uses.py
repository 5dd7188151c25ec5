"""Which documents use which names, kept in arrays."""

from collections.abc import Iterator, KeysView, Mapping
from functools import cached_property

import numpy as np
import polars as pl

from kg_pipeline.resolve.findings import Sighting
from kg_pipeline.resolve.sightings import Sightings


class UseIndex:
    """A use is the sightings of one name in one document. Uses are numbered name by name."""

    def __init__(self, placed: pl.DataFrame, sightings: Sightings, names: int) -> None:
        """`placed` has each sighting's `row`, its `document`, and its name's `index`."""
        self._sightings = sightings
        codes = placed.select(pl.col("row").first().over("document")).to_series().to_numpy()
        pairs = placed["index"].to_numpy().astype(np.int64) * sightings.count + codes
        order = np.argsort(pairs, kind="stable")
        starts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
        self._rows, self._starts = placed["row"].to_numpy()[order], np.append(starts, order.size)
        self._names, self._codes = placed["index"].to_numpy()[order[starts]], codes[order[starts]]
        self._documents = placed["document"].gather(order[starts])
        self.firsts: list[int] = np.searchsorted(self._names, np.arange(names + 1)).tolist()
        """Each name's first use."""

    def documents(self, first: int, end: int) -> list[str]:
        return self._documents.slice(first, end - first).to_list()

    def sightings(self, use: int) -> list[Sighting]:
        return self._sightings.at(self._rows[self._starts[use] : self._starts[use + 1]].tolist())

    def names_in(self, document: str) -> list[int]:
        names, spans = self._by_document
        first, end = spans.get(document, (0, 0))
        return list(names[first:end].tolist())

    @cached_property
    def _by_document(self) -> tuple[np.ndarray, dict[str, tuple[int, int]]]:
        order = np.argsort(self._codes, kind="stable")
        starts = np.flatnonzero(np.diff(self._codes[order].astype(np.int64), prepend=-1))
        spans = zip(starts.tolist(), [*starts[1:].tolist(), order.size], strict=False)
        return self._names[order], dict(zip(self._documents.gather(order[starts]).to_list(), spans, strict=True))


class Uses(Mapping[str, list[Sighting]]):
    """One name's sightings in each document."""

    __slots__ = ("_end", "_first", "_index", "_numbers")

    def __init__(self, index: UseIndex, name: int) -> None:
        self._index, self._first, self._end = index, index.firsts[name], index.firsts[name + 1]
        self._numbers: dict[str, int] | None = None

    def _numbered(self) -> dict[str, int]:
        if self._numbers is None:
            documents = self._index.documents(self._first, self._end)
            self._numbers = dict(zip(documents, range(self._first, self._end), strict=True))
        return self._numbers

    def __getitem__(self, document: str) -> list[Sighting]:
        return self._index.sightings(self._numbered()[document])

    def __contains__(self, document: object) -> bool:
        return document in self._numbered()

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbered())

    def __len__(self) -> int:
        return self._end - self._first

    def keys(self) -> KeysView[str]:
        return self._numbered().keys()
