"""The hard caps of one run. A call reserves the most that it could use before it is made."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from threading import Condition

from filelock import FileLock

from kg_pipeline.config.settings import Llm
from kg_pipeline.store.files import replacing

_SHORTEST_REPLY = 256


class CapError(Exception):
    pass


@dataclass(frozen=True)
class Reservation:
    input_tokens: int
    reply_tokens: int


@dataclass
class Tally:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    reserved: int = 0
    """By calls in flight, and for good by those whose cost nobody told us, or whose worker was killed."""
    excess: int = 0
    """By how much a call has ever gone beyond its reservation, on a server that counts more than we foresaw."""

    @classmethod
    def read(cls, ledger: Path) -> "Tally":
        return cls(**json.loads(ledger.read_bytes())) if ledger.exists() else cls()


class Budget:
    def __init__(self, settings: Llm, ledger: Path | None = None) -> None:
        """Budgets with the same `ledger` share the caps, in whatever process they are."""
        self._settings, self._ledger = settings, ledger
        self._changed = Condition()
        self._in_flight = 0
        self.tally = Tally()

    def reserve(self, input_tokens: int) -> Reservation:
        with self._changed:
            while True:
                with self._current() as tally:
                    if reservation := self._take(tally, input_tokens):
                        self._in_flight += 1
                        return reservation
                # The calls in flight will mostly use less than they reserved.
                self._changed.wait()

    def settle(self, reservation: Reservation, used: tuple[int, int] | None, was_made: bool = True) -> None:
        """`used` is input and output tokens. None is a call whose cost nobody told us, which counts in full."""
        reserved = reservation.input_tokens + reservation.reply_tokens
        with self._changed:
            self._in_flight -= 1
            self._changed.notify_all()
            with self._current() as tally:
                tally.calls -= not was_made
                if used is not None:
                    tally.reserved -= reserved
                    tally.input_tokens += used[0]
                    tally.output_tokens += used[1]
                    tally.excess += max(sum(used) - reserved, 0)

    def _take(self, tally: Tally, input_tokens: int) -> Reservation | None:
        limit, reply_tokens = self._settings.max_tokens, self._settings.max_reply_tokens
        if limit is not None:
            room = limit - tally.input_tokens - tally.output_tokens - tally.reserved - input_tokens - tally.excess
            if room < reply_tokens and self._in_flight:
                return None
            if room < min(reply_tokens, _SHORTEST_REPLY):
                raise CapError(f"another call could pass llm.max_tokens = {limit}")
            reply_tokens = min(reply_tokens, room)
        if tally.calls >= self._settings.max_calls:
            raise CapError(f"the run reached llm.max_calls = {self._settings.max_calls}")
        tally.calls += 1
        tally.reserved += input_tokens + tally.excess + reply_tokens
        return Reservation(input_tokens + tally.excess, reply_tokens)

    @contextmanager
    def _current(self) -> Iterator[Tally]:
        if not self._ledger:
            yield self.tally
            return
        with FileLock(self._ledger.with_suffix(".lock"), poll_interval=0.005):
            self.tally = Tally.read(self._ledger)
            yield self.tally
            with replacing(self._ledger) as file:
                file.write(json.dumps(asdict(self.tally)).encode())
