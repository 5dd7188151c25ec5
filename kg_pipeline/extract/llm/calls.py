"""Calls to the model within bounds: concurrency, caps, back-off, and an early stop when none can succeed."""

import json
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from threading import Condition, Event, Lock, Semaphore
from time import monotonic

from filelock import FileLock

from kg_pipeline.config.settings import Llm
from kg_pipeline.extract.extractor import ExtractionError
from kg_pipeline.models import openai_api
from kg_pipeline.schema.chat import LlmError, Reply, Request, most_tokens
from kg_pipeline.store.files import replacing

_SHORTEST_REPLY = 256

FIRST_WAIT = 0.5
_LONGEST_WAIT = 120
_MOST_ADAPTATIONS = 8
# So many failed calls in a row, about so many different texts, are the server's fault and not a text's.
_DOWN_CALLS, _DOWN_TEXTS = 12, 3


class _CapError(Exception):
    pass


@dataclass(frozen=True)
class _Reservation:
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
    """The hard caps of one run. A call reserves the most that it could use before it is made."""

    def __init__(self, settings: Llm, ledger: Path | None = None) -> None:
        """Budgets with the same `ledger` share the caps, in whatever process they are."""
        self._settings, self._ledger = settings, ledger
        self._changed = Condition()
        self._in_flight = 0
        self.tally = Tally()

    def reserve(self, input_tokens: int) -> _Reservation:
        with self._changed:
            while True:
                with self._current() as tally:
                    if reservation := self._take(tally, input_tokens):
                        self._in_flight += 1
                        return reservation
                # The calls in flight will mostly use less than they reserved.
                self._changed.wait()

    def settle(self, reservation: _Reservation, used: tuple[int, int] | None, was_made: bool = True) -> None:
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

    def _take(self, tally: Tally, input_tokens: int) -> _Reservation | None:
        limit, reply_tokens = self._settings.max_tokens, self._settings.max_reply_tokens
        if limit is not None:
            room = limit - tally.input_tokens - tally.output_tokens - tally.reserved - input_tokens - tally.excess
            if room < reply_tokens and self._in_flight:
                return None
            if room < min(reply_tokens, _SHORTEST_REPLY):
                raise _CapError(f"another call could pass llm.max_tokens = {limit}")
            reply_tokens = min(reply_tokens, room)
        if tally.calls >= self._settings.max_calls:
            raise _CapError(f"the run reached llm.max_calls = {self._settings.max_calls}")
        tally.calls += 1
        tally.reserved += input_tokens + tally.excess + reply_tokens
        return _Reservation(input_tokens + tally.excess, reply_tokens)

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


class Caller:
    def __init__(self, provider: "openai_api.OpenAiChat", settings: Llm, budget: Budget) -> None:
        self._provider, self._settings, self._budget = provider, settings, budget
        # One call at a time until one is answered, so that a wrong key or option costs one call and not many.
        self._slots = Semaphore(1)
        self._is_answering = False
        self._state = Lock()
        self._stopped = Event()
        self._why_stopped = ""
        self._resume_at = 0.0
        self._failures: list[str] = []
        self.tried: set[str] = set()
        """What a call was made about."""

    def stop(self, reason: str) -> None:
        with self._state:
            self._why_stopped = self._why_stopped or reason
        self._stopped.set()

    def call(self, request: Request, about: str, keep: Callable[[Reply], None]) -> Reply:
        """`keep` is given the reply before its slot is freed, so no more than `concurrency` are ever at risk."""
        retries = adaptations = 0
        size, longest = most_tokens(request.as_text()), self._settings.max_reply_tokens
        while True:
            try:
                with self._slots:
                    return self._attempt(request, size, longest, about, keep)
            except LlmError as error:
                if error.fault == "adapted" and (adaptations := adaptations + 1) <= _MOST_ADAPTATIONS:
                    longest = error.reply_tokens or longest
                    continue
                if error.fault != "passing" or retries == self._settings.retries:
                    why = "" if error.fault == "declined" else self._why_stopped
                    raise ExtractionError(why or f"the LLM call failed: {error}.") from None
                if error.retry_after is None:
                    self._stopped.wait(min(FIRST_WAIT * 2**retries * random.uniform(0.75, 1.25), _LONGEST_WAIT))
                retries += 1

    def _attempt(self, request: Request, size: int, longest: int, about: str, keep: Callable[[Reply], None]) -> Reply:
        reservation = self._reserve(size)
        self.tried.add(about)
        used: tuple[int, int] | None = None
        try:
            reply = self._provider.complete(request, min(reservation.reply_tokens, longest))
            used = reply.input_tokens, reply.output_tokens
        except LlmError as error:
            used = error.used
            self._note_failure(error, about)
            raise
        finally:
            self._budget.settle(reservation, used)
        keep(reply)
        self._note_answer()
        return reply

    def _note_answer(self) -> None:
        with self._state:
            self._failures.clear()
            if not self._is_answering and self._settings.concurrency > 1:
                self._slots.release(self._settings.concurrency - 1)
            self._is_answering = True

    def _reserve(self, size: int) -> _Reservation:
        while not self._stopped.wait(max(self._resume_at - monotonic(), 0)):
            try:
                reservation = self._budget.reserve(size)
            except _CapError as cap:
                self.stop(f"not done, as {cap}. Run again to go on, or raise it in kg.toml.")
                break
            # Reserving may have taken as long as another call, whose answer may be to stop or to pause.
            if not self._stopped.is_set() and self._resume_at <= monotonic():
                return reservation
            self._budget.settle(reservation, (0, 0), was_made=False)
        raise ExtractionError(self._why_stopped)

    def _note_failure(self, error: LlmError, about: str) -> None:
        if error.fault == "declined":
            self._note_answer()
        if error.fault in ("adapted", "declined"):
            return
        with self._state:
            self._failures.append(about)
            is_down = len(self._failures) >= _DOWN_CALLS and len(set(self._failures)) >= _DOWN_TEXTS
            # The server's request to wait holds for every call, not only for the one that heard it.
            self._resume_at = max(self._resume_at, monotonic() + (error.retry_after or 0))
        if error.fault == "fatal":
            self.stop(f"not done: {error}.")
        elif (error.retry_after or 0) > _LONGEST_WAIT:
            self.stop(
                f"not done: the server asks for a pause of {error.retry_after:.0f} s, {error}. Run again after it."
            )
        elif is_down:
            self.stop(f"not done, as every call fails: {error}. Check the server, and run again.")
