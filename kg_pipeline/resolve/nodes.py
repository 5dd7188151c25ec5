"""What clustering joins: names, single documents' uses of names, and names that only a judgement knows."""

from collections import defaultdict
from functools import cached_property

from kg_pipeline.resolve.matching.distinct import key_of
from kg_pipeline.resolve.matching.names import OTHER, Name
from kg_pipeline.schema.judgements import Side


class Nodes:
    """A name's node is its index; the others are numbered after the names, as they are asked for."""

    def __init__(self, names: list[Name]) -> None:
        self.names = names
        self.uses: dict[tuple[int, str], int] = {}
        self.absent: dict[int, Side] = {}
        self._absent_by_key: dict[tuple[str, str | None], int] = {}

    def of_use(self, name: int, document: str) -> int:
        return self.uses.setdefault((name, document), self._next())

    def holding(self, name: int, document: str | None) -> int:
        """The node that a name's mentions in a document go with."""
        return self.uses.get((name, document or ""), name)

    def of_side(self, side: Side) -> int:
        key = key_of(side.name, side.type)
        if (name := self.meant_by(side)) and side.document is None:
            return name.index
        if name and side.document is not None and side.document in name.uses:
            return self.of_use(name.index, side.document)
        node = self._absent_by_key.setdefault((key, side.document), self._next())
        self.absent.setdefault(node, side)
        return node

    def meant_by(self, side: Side) -> Name | None:
        """A vote on a type may go the other way after an edit, and the name is still the same."""
        fitting = [
            name
            for name in self._written.get(side.name) or self._written.get(key_of(side.name, side.type), [])
            if (name.type == side.type or not (name.is_firm and side.is_firm) or OTHER in (name.type, side.type))
            and (name.identity == side.identity or not (name.identity and side.identity))
        ]
        return max(
            fitting,
            key=lambda name: (name.type == side.type, name.identity == side.identity, len(name.uses)),
            default=None,
        )

    @cached_property
    def _written(self) -> dict[str, list[Name]]:
        written = defaultdict(list)
        for name in self.names:
            for text in {name.key, *name.spellings}:
                written[text].append(name)
        return written

    def _next(self) -> int:
        return len(self.names) + len(self.uses) + len(self.absent)
