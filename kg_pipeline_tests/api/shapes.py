"""Holding a value against its declared type, more strictly than pydantic: no key is undeclared, and 1 is no float."""

from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from typing_extensions import is_typeddict

from kg_pipeline import Page

fields_of = cache(get_type_hints)


def is_shape(kind):
    return is_typeddict(kind) or is_dataclass(kind)


class Checker:
    """`met` has the shapes that some value has filled."""

    def __init__(self, *, is_json=False):
        self._is_json, self.met = is_json, set()

    def faults(self, value, hint, place="result", bound=None):
        kind, arguments = get_origin(hint) or hint, get_args(hint)
        if hint is Any:
            return []
        if isinstance(hint, TypeVar):
            return self.faults(value, bound, place)
        if kind in (Union, UnionType):
            # Of a value that is none of them, the faults as the shape that it comes nearest to.
            options = [one for one in arguments if value is None or one is not type(None)]
            return min((self.faults(value, one, place) for one in options), key=len)
        if is_shape(kind):
            return self._of_a_shape(vars(value) if is_dataclass(value) else value, kind, place, *arguments)
        if kind is Literal:
            fits = value in arguments
        else:
            kind = list if kind is Page and self._is_json else kind
            fits = type(value) is kind if kind in (int, float) else isinstance(value, kind)
        if not fits:
            return [f"{place} is {value!r:.60}, which is no {hint}"]
        if kind is dict:
            inner = [*((key, arguments[0]) for key in value), *((one, arguments[1]) for one in value.values())]
        else:
            inner = [(one, arguments[0]) for one in value] if kind in (list, Page) else []
        return [fault for one, its in inner for fault in self.faults(one, its, f"{place}[]", bound)]

    def _of_a_shape(self, value, shape, place, bound=None):
        if not isinstance(value, dict):
            return [f"{place} is {value!r:.60}, which is no {shape.__name__}"]
        fields = fields_of(shape)
        found = [f"{place} has the undeclared key {key}" for key in value.keys() - fields.keys()]
        found += [f"{place} lacks {key}" for key in getattr(shape, "__required_keys__", fields.keys()) - value.keys()]
        for key in value.keys() & fields.keys():
            found += self.faults(value[key], fields[key], f"{place}.{key}", bound)
        if not found:
            self.met.add(shape)
        return found


def parts_of(hint, place):
    """Every type within a type, each with the method or the key that has it."""
    kind = get_origin(hint) or hint
    yield hint, place
    for one in () if kind is Literal else get_args(hint):
        yield from parts_of(one, place)
    for key, one in fields_of(kind).items() if is_shape(kind) else ():
        yield from parts_of(one, key)
