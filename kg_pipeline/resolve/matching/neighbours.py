"""The company that a name keeps, as evidence of what it means."""

from collections.abc import Callable, Collection, Iterable
from functools import cache
from heapq import nsmallest

from kg_pipeline.resolve.matching.names import LITERAL_TYPES, Name

_MOST_DOCUMENTS = 20
"""A name in more documents than this is beside everything, and tells nothing."""
_MOST_NEIGHBOURS = 50


class Neighbours:
    def __init__(self, names_in: Callable[[str], list[Name]]) -> None:
        @cache
        def rarest(document: str) -> list[Name]:
            here = (name for name in names_in(document) if 1 < len(name.uses) <= _MOST_DOCUMENTS)
            telling = (name for name in here if name.type not in LITERAL_TYPES and not name.is_generic)
            return nsmallest(_MOST_NEIGHBOURS, telling, key=lambda name: (len(name.uses), name.index))

        self._rarest = rarest

    def shared(self, name: Name, documents: Iterable[str], other: Name) -> set[Name]:
        """The names beside `name` in these documents that another document has beside `other`."""
        return {
            third
            for document in documents
            for third in self._rarest(document)
            if third is not name
            and third is not other
            and any(there in other.uses for there in third.uses if there != document)
        }

    def of_both(self, one: Name, other: Name) -> set[Name]:
        rarer, commoner = sorted((one, other), key=lambda name: (len(name.uses), name.index))
        return self.shared(rarer, nsmallest(_MOST_DOCUMENTS, rarer.uses), commoner)


def named(neighbours: Collection[Name]) -> str:
    return " and ".join(str(name) for name in sorted(neighbours, key=lambda name: (len(name.uses), name.index))[:2])
