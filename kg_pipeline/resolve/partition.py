"""Disjoint sets that refuse to unite what a person has separated."""

from collections.abc import Iterable


class Partition:
    """Any number is an item, and alone until it is joined."""

    def __init__(self, apart: Iterable[tuple[int, int]] = ()) -> None:
        self._parent: dict[int, int] = {}
        self._apart: dict[int, set[int]] = {}
        for one, other in apart:
            self._apart.setdefault(one, set()).add(other)
            self._apart.setdefault(other, set()).add(one)
        self._marks = {item: {item} for item in self._apart}

    def find(self, item: int) -> int:
        root, parent = item, self._parent
        while root in parent:
            root = parent[root]
        while item != root:
            parent[item], item = root, parent[item]
        return root

    def stand_in(self, item: int, original: int) -> None:
        """Keep an item from whatever the original is kept from."""
        if marks := self._marks.get(self.find(original)):
            self._marks.setdefault(self.find(item), set()).update(marks)

    def may_join(self, one: int, other: int) -> bool:
        if not self._apart:
            return True
        theirs = self._marks.get(self.find(other), set())
        return all(self._apart[mark].isdisjoint(theirs) for mark in self._marks.get(self.find(one), ()))

    def join(self, one: int, other: int) -> None:
        one, other = self.find(one), self.find(other)
        if one != other:
            self._parent[one] = other
            if one in self._marks:
                self._marks.setdefault(other, set()).update(self._marks.pop(one))
