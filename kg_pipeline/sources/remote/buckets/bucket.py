"""A prefix of a bucket as a source: listing, fetching, retries and the words for each fault."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, suppress
from functools import partial
from importlib import import_module
from random import uniform
from typing import TypeVar

from fsspec.asyn import get_loop

from kg_pipeline.schema import limits
from kg_pipeline.sources.remote.buckets.store import Fault, Object, Store
from kg_pipeline.sources.remote.connector import TIMEOUT, Entry, OutOfTimeError, Poll, UnavailableError

_T = TypeVar("_T")
_AT_ONCE = 8
_BYTES_AT_ONCE = 64 * limits.MB
"""A larger object is fetched alone."""
_PAUSES = (0.2, 0.8)
_WHEN_LIMITED = 60


class _FaultError(UnavailableError):
    def __init__(self, fault: Fault, reason: str) -> None:
        super().__init__(reason, _WHEN_LIMITED if fault is Fault.LIMITED else 0)
        self.fault = fault


def connect(poll: Poll) -> closing["Bucket"]:
    module = import_module(f"{__package__}.{poll.address.scheme}")
    return closing(Bucket(poll, module.Store(poll.address.place.partition("/")[0])))


class Bucket:
    def __init__(self, poll: Poll, store: Store) -> None:
        self._poll, self._store = poll, store
        self._name, _, self._key = poll.address.place.partition("/")
        self._objects: dict[str, Object] = {}
        self._is_anonymous = False

    def close(self) -> None:
        with suppress(UnavailableError):
            self._start(self._store.close).result()

    def entries(self) -> Iterator[Entry]:
        try:
            objects = self._listing()
        except _FaultError as error:
            if error.fault is not Fault.NO_CREDENTIALS:
                raise
            # It may be public.
            self.close()
            self._is_anonymous = True
            objects = self._listing()
        top = f"{self._poll.address.scheme}://{self._name}/"
        # Consoles make an empty object for each folder.
        self._objects = {top + one.key: one for one in objects if not one.key.endswith("/")}
        return (Entry(name, one.version, one.size) for name, one in self._objects.items())

    def fetch(self, entries: Sequence[Entry]) -> Iterator[tuple[Entry, bytes | UnavailableError]]:
        waiting = deque(entries)
        running: dict[Future[bytes], Entry] = {}
        try:
            while waiting or running:
                size = sum(entry.size for entry in running.values())
                if waiting and (not running or (len(running) < _AT_ONCE and size + waiting[0].size <= _BYTES_AT_ONCE)):
                    try:
                        self._poll.wait()
                    except OutOfTimeError:
                        # Or objects that take longer than a poll would be begun for ever.
                        while running:
                            yield from self._finished(running)
                        raise
                    wanted = self._objects[(entry := waiting.popleft()).name]
                    # A restore takes hours, and no listing tells of it.
                    if wanted.is_archived and not self._poll.is_thorough:
                        yield entry, UnavailableError(self._reason_of_object(Fault.ARCHIVED))
                    else:
                        running[self._start(partial(self._store.read, wanted))] = entry
                else:
                    yield from self._finished(running)
        finally:
            for future in running:
                future.cancel()

    def _finished(self, running: dict[Future[bytes], Entry]) -> Iterator[tuple[Entry, bytes | UnavailableError]]:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            entry = running.pop(future)
            try:
                yield entry, future.result()
            except _FaultError as error:
                if error.fault in (Fault.FORBIDDEN, Fault.ARCHIVED, Fault.CHANGED, Fault.REFUSED):
                    yield entry, UnavailableError(self._reason_of_object(error.fault))
                elif error.fault is not Fault.MISSING:
                    raise

    def _listing(self) -> list[Object]:
        self._start(partial(self._store.open, anonymously=self._is_anonymous)).result()
        objects = list(self._under(self._key and f"{self._key}/"))
        if objects or not self._key:
            return objects
        # The address may name one object, which then comes before all that start like it.
        try:
            first = next(self._under(self._key), None)
        except _FaultError as error:
            # A policy often allows only "notes/*".
            if error.fault is Fault.FORBIDDEN and self._poll.copy_of(str(self._poll.address)) is None:
                return []
            raise
        return [first] if first and first.key == self._key else []

    def _under(self, prefix: str) -> Iterator[Object]:
        tokens: list[str | None] = [None]
        while True:
            self._poll.wait()
            objects, token = self._start(partial(self._store.page, prefix, tokens[-1])).result()
            yield from objects
            if not token:
                return
            if token in tokens:
                raise _FaultError(Fault.REFUSED, self._reason(Fault.REFUSED))
            tokens.append(token)

    def _start(self, request: Callable[[], Awaitable[_T]]) -> Future[_T]:
        return asyncio.run_coroutine_threadsafe(self._tried(request), get_loop())

    async def _tried(self, request: Callable[[], Awaitable[_T]]) -> _T:
        """With exponential back-off and jitter, as all three clouds ask."""
        pauses, began = list(_PAUSES), time.monotonic()
        while True:
            try:
                return await request()
            except UnavailableError:
                raise
            except Exception as error:
                fault = self._store.fault_of(error)
            if fault not in (Fault.DOWN, Fault.LIMITED) or not pauses or time.monotonic() - began > TIMEOUT / 2:
                raise _FaultError(fault, self._reason(fault))
            await asyncio.sleep(pauses.pop(0) * uniform(0.5, 1))

    def _reason(self, fault: Fault) -> str:
        store = self._store
        match fault:
            case Fault.FORBIDDEN | Fault.BAD_CREDENTIALS | Fault.MISSING | Fault.NO_CREDENTIALS if self._is_anonymous:
                return f"no credentials were found, and it is not public. {store.log_in}."
            case Fault.BAD_CREDENTIALS | Fault.NO_CREDENTIALS:
                return f"its credentials are wrong or have expired, or this machine's clock is off. {store.log_in}."
            case Fault.FORBIDDEN:
                return f"these credentials may not list it. They need {store.permissions}."
            case Fault.NO_BUCKET | Fault.MISSING:
                return f'nothing is called "{self._name}" there. Check that name, and {store.settings}.'
            case Fault.LIMITED:
                return "its service asks for fewer requests. Wait: a later poll goes on from here."
            case Fault.DOWN:
                return f"its service cannot be reached, or broke off. Check the network, and {store.settings}."
            case Fault.CERTIFICATE:
                return f"its certificate is not trusted. Check {store.settings}, or set $SSL_CERT_FILE."
            case _:
                return f"its service did not answer as expected. Check the address, and {store.settings}."

    def _reason_of_object(self, fault: Fault) -> str:
        return {
            Fault.ARCHIVED: "it is archived. Restore it, and it is read within a day, or list it in .kgignore.",
            Fault.CHANGED: "it changed while it was fetched. Run again.",
            Fault.FORBIDDEN: f"it may not be read. Grant {self._store.permissions}, or list it in .kgignore.",
            Fault.REFUSED: "it is not handed out. Check the key that it is encrypted with, or list it in .kgignore.",
        }[fault]
