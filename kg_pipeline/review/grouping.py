"""Calls from many threads, served in groups, so that they share one commit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Event, Lock
from typing import Generic, TypeVar

Given = TypeVar("Given")
Answer = TypeVar("Answer")
_LARGEST = 256


@dataclass
class _Call(Generic[Given, Answer]):
    given: Given
    woken: Event = field(default_factory=Event)
    result: list[Answer | BaseException] = field(default_factory=list)


class Grouped(Generic[Given, Answer]):
    """The first caller serves all that wait, and then hands over to the first that came meanwhile."""

    def __init__(self, serve: Callable[[list[Given]], Sequence[Answer | Exception]]) -> None:
        self._serve = serve
        self._queue: list[_Call[Given, Answer]] = []
        self._lock = Lock()

    def __call__(self, given: Given) -> Answer:
        call = _Call[Given, Answer](given)
        with self._lock:
            self._queue.append(call)
            if len(self._queue) == 1:
                call.woken.set()
        try:
            call.woken.wait()
        finally:
            # Even after Ctrl-C, since those behind it would otherwise wait for ever.
            call.woken.wait()
            if not call.result:
                self._lead()
        if isinstance(result := call.result[0], BaseException):
            raise result
        return result

    def _lead(self) -> None:
        group = self._queue[:_LARGEST]
        results: Sequence[Answer | BaseException]
        try:
            results = self._serve([call.given for call in group])
        except BaseException as error:
            results = [error] * len(group)
        for call, result in zip(group, results, strict=True):
            call.result.append(result)
        with self._lock:
            del self._queue[: len(group)]
            for call in (*group, *self._queue[:1]):
                call.woken.set()
