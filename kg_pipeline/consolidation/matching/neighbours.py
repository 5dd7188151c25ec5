"""The company that a name keeps, as evidence of what it means."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from heapq import nsmallest

from kg_pipeline.consolidation.matching.name import LITERAL_TYPES, Name

_MOST_DOCUMENTS = 20
"""A name in more documents than this is beside everything, and tells nothing."""
_MOST_NEIGHBOURS = 50


class Neighbours:
    def __init__(self, names: list[Name]) -> None:
        in_document = defaultdict(list)
        for name in names:
            if 1 < len(name.uses) <= _MOST_DOCUMENTS and name.type not in LITERAL_TYPES and not name.is_generic:
                for document in name.uses:
                    in_document[document].append(name)
        self._rarest = {
            document: nsmallest(_MOST_NEIGHBOURS, here, key=lambda name: (len(name.uses), name.index))
            for document, here in in_document.items()
        }

    def shared(self, name: Name, documents: Iterable[str], other: Name) -> set[Name]:
        """The names beside `name` in these documents that another document has beside `other`."""
        return {
            third
            for document in documents
            for third in self._rarest.get(document, ())
            if third is not name
            and third is not other
            and any(there in other.uses for there in third.uses if there != document)
        }

    def of_both(self, one: Name, other: Name) -> set[Name]:
        rarer, commoner = sorted((one, other), key=lambda name: (len(name.uses), name.index))
        return self.shared(rarer, nsmallest(_MOST_DOCUMENTS, rarer.uses), commoner)


def named(neighbours: Collection[Name]) -> str:
    return " and ".join(str(name) for name in sorted(neighbours, key=lambda name: (len(name.uses), name.index))[:2])
