"""Part of a long listing."""

from collections.abc import Iterable
from typing import Any

from kg_pipeline.schema.errors import KgError


class Page(list[dict[str, Any]]):
    """A list of rows that knows the `total` from which a limit and an offset took them."""

    def __init__(self, rows: Iterable[dict[str, Any]], total: int) -> None:
        super().__init__(rows)
        self.total = total


def check_page(limit: int | None, offset: int = 0) -> None:
    if offset < 0 or (limit or 0) < 0:
        raise KgError("A limit and an offset cannot be negative. Give 0 or more.")
