"""All the documents of a workspace, of which a change needs only a few in memory."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import polars as pl


class Library(Mapping[str, str]):
    """Each document's text, by its id."""

    def __init__(self, frame: pl.DataFrame) -> None:
        """`frame` is the table `documents`."""
        self.frame, self._texts = frame, frame["text"]
        self._read: dict[str, str] = {}

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: n for n, name in enumerate(self.frame["id"].to_list())}

    def __getitem__(self, name: str) -> str:
        if (text := self._read.get(name)) is None:
            text = self._read[name] = self._texts[self._places[name]]
        return text

    def day_of(self, name: str) -> str | None:
        return self.frame["published_at"][self._places[name]]  # type: ignore[no-any-return]

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return self.frame.height
