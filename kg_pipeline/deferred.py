"""Imports that wait for their first use, so that `kg --help` and an idle run load no Polars, model or Dagster.

A folder whose `__init__` has `__getattr__ = deferred_modules(__name__)` gives its modules this way: after
`from kg_pipeline.query import search`, the module is loaded when `search.NAME` is first used.
`from kg_pipeline.query.search import NAME` loads it at once, as ever.
"""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["deferred_modules", "np", "pl"]


class _Deferred(ModuleType):
    """Unlike importlib's LazyLoader before Python 3.12, this is safe when two threads are the first to use it."""

    def __getattr__(self, name: str) -> object:
        return getattr(import_module(self.__name__), name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(import_module(self.__name__), name, value)

    @property
    def __dict__(self) -> dict[str, object]:  # type: ignore[override]
        return vars(import_module(self.__name__))


def deferred_modules(package: str) -> Callable[[str], ModuleType]:
    def module(name: str) -> ModuleType:
        if not find_spec(f"{package}.{name}"):
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return _Deferred(f"{package}.{name}")

    return module


if TYPE_CHECKING:
    import numpy as np
    import polars as pl
else:
    np, pl = _Deferred("numpy"), _Deferred("polars")
