"""Memory between questions."""

from collections.abc import Callable, Hashable
from threading import RLock
from typing import Any, TypeVar

T = TypeVar("T")


class Shelf:
    """What earlier questions read or worked out, each thing kept until what it came from changes."""

    def __init__(self) -> None:
        self._things: dict[Hashable, tuple[object, Any]] = {}
        self._locks: dict[Hashable, RLock] = {}

    def has(self, name: Hashable, version: object) -> bool:
        return name in self._things and self._things[name][0] == version

    def get(self, name: Hashable, version: object, make: Callable[[], T]) -> T:
        with self._locks.setdefault(name, RLock()):
            if not self.has(name, version):
                # The old one goes first, so that the two are not in memory together.
                self._things[name] = object(), None
                self._things[name] = version, make()
            thing: T = self._things[name][1]
            return thing
