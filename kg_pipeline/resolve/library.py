"""All the documents of a workspace, of which a change needs only a few in memory."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import accumulate

import polars as pl

_ROWS_A_SEARCH = 500
"""Indexing so many takes as long as one search."""


class Spans:
    """Where a sorted column has each text."""

    def __init__(self, column: pl.Series) -> None:
        self._column, self._searches = column, len(column) // _ROWS_A_SEARCH

    def of(self, text: str) -> tuple[int, int]:
        """The first place, and how many there are."""
        if not self._searches:
            return self._all.get(text, (0, 0))
        self._searches -= 1
        first = self._column.search_sorted(text, "left")
        return first, self._column.search_sorted(text, "right") - first

    @cached_property
    def _all(self) -> dict[str, tuple[int, int]]:
        runs = self._column.rle().struct.unnest()
        sizes = runs["len"].to_list()
        return dict(zip(runs["value"].to_list(), zip(accumulate(sizes, initial=0), sizes, strict=False), strict=True))


class Library(Mapping[str, str]):
    """Each document's text, by its id."""

    def __init__(self, frame: pl.DataFrame) -> None:
        """`frame` is the table `documents`."""
        self.frame, self._spans = frame, Spans(frame["id"])
        self._read: dict[str, str] = {}

    def __getitem__(self, name: str) -> str:
        if (text := self._read.get(name)) is None:
            text = self._read[name] = self.frame["text"][self._place(name)]
        return text

    def day_of(self, name: str) -> str | None:
        day: str | None = self.frame["published_at"][self._place(name)]
        return day

    def _place(self, name: str) -> int:
        place, is_there = self._spans.of(name)
        if not is_there:
            raise KeyError(name)
        return place

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and bool(self._spans.of(name)[1])

    def __iter__(self) -> Iterator[str]:
        return iter(self.frame["id"].to_list())

    def __len__(self) -> int:
        return self.frame.height
