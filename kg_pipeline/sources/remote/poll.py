"""One poll: list a remote source, fetch what differs from its mirror, and keep how that went."""

import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from math import inf
from pathlib import Path

from filelock import FileLock, Timeout

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Notice
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.reports import Progress
from kg_pipeline.sources.folders import AgentFiles
from kg_pipeline.sources.remote.connector import Connector, Entry, OutOfTimeError, Poll, UnavailableError, connect
from kg_pipeline.sources.remote.mirror import Mirror, Standing
from kg_pipeline.sources.remote.selection import select
from kg_pipeline.store.locks import run_lock, run_lock_if_free
from kg_pipeline.store.paths import Paths, path_of
from kg_pipeline.store.trust import may_read

_THOROUGH_EVERY = 86400
_UNTRUSTED = "this workspace may not read it yet. If you want it to, with your credentials, run `kg trust`."


@dataclass(frozen=True)
class LastPoll:
    """Its times are Unix times, and 0 for never."""

    began: float = 0
    succeeded: float = 0
    changed: float = 0
    was_thorough: float = 0
    rests_until: float = 0
    is_unfinished: bool = False
    files: int = 0
    failure: str | None = None


def last_poll(mirror: Mirror) -> LastPoll:
    with suppress(TypeError):
        return LastPoll(**mirror.recall("last"))
    return LastPoll()


def poll(
    mirror: Mirror,
    agent_files: AgentFiles,
    progress: Progress,
    *,
    thorough: bool = False,
    deadline: float = inf,
    grace: float = 0,
) -> None:
    """What fails is kept for the next run to report. With a `deadline`, it waits for no other poll or run.

    A failure makes the source's documents stale, unless a poll has succeeded in the last `grace` seconds.
    """
    mirror.prepare()
    with suppress(Timeout), _alone(mirror, progress, may_wait=deadline == inf):
        last, now = last_poll(mirror), time.time()
        # At once, so that one that is killed is not begun again and again.
        mirror.keep("last", asdict(last := replace(last, began=now, rests_until=0, is_unfinished=True)))
        thorough = thorough or not 0 <= now - last.was_thorough < _THOROUGH_EVERY
        visit = Poll(mirror.address, mirror.root, mirror.recall("cursor"), thorough, mirror.copy_of, deadline)
        sync = _Sync(mirror, visit, progress)
        try:
            sync.run(agent_files)
        except OutOfTimeError:
            pass
        except Exception as error:
            rest = error.seconds if isinstance(error, UnavailableError) else 0
            last = replace(last, failure=_reason(error), rests_until=time.time() + rest, is_unfinished=False)
            standing = mirror.standing()
            failed = [one for one in standing.failed if one.place != mirror.prefix]
            notice = Notice(mirror.prefix, f"{last.failure} Nothing was removed.")
            is_outdated = standing.is_outdated or now - last.succeeded >= grace
            mirror.keep("standing", vars(replace(standing, failed=[notice, *failed], is_outdated=is_outdated)))
        else:
            was_thorough = now if thorough else last.was_thorough
            last = LastPoll(now, now, last.changed, was_thorough, files=sync.files)
        finally:
            mirror.keep("cursor", visit.cursor)
        mirror.keep("last", asdict(replace(last, changed=now) if sync.has_changed else last))


def _alone(mirror: Mirror, progress: Progress, *, may_wait: bool) -> AbstractContextManager[object]:
    lock = FileLock(mirror.records / "poll.lock")
    if may_wait:
        with suppress(Timeout):
            return lock.acquire(blocking=False)
        progress.note(f"{mirror.address} is being polled already; waiting for that to finish.")
    return lock.acquire(blocking=may_wait)


def _reason(error: Exception) -> str:
    if isinstance(error, UnavailableError | KgError):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"its copy cannot be kept ({error.filename}: {error.strerror}). Make room there, or allow writing."
    # A library's own words may quote a credential.
    return f"its service did not answer as expected ({type(error).__name__}). Check the address, and run again."


class _Sync:
    def __init__(self, mirror: Mirror, visit: Poll, progress: Progress) -> None:
        self._mirror, self._visit, self._progress = mirror, visit, progress
        self._held = mirror.held()
        self._failed: list[Notice] = []
        self.files, self.has_changed = 0, False

    def run(self, agent_files: AgentFiles) -> None:
        mirror = self._mirror
        if not may_read(mirror.root, mirror.address):
            raise UnavailableError(_UNTRUSTED)
        with connect(self._visit) as connector:
            listing = {entry.name: entry for entry in connector.entries()}
            file_of = partial(self._ignore_file, connector)
            wanted, failed, skipped = select(mirror.root, mirror.prefix, listing, agent_files, file_of)
            # One that has grown too large keeps its last good version.
            gone = self._held.keys() - {entry.name for entry in wanted} - {name for name, _ in failed}
            self._fetch(connector, differing := self._differing(wanted))
        fetched = [entry for entry in differing if mirror.staged(entry).exists()]
        has_news = bool(fetched or gone) or not mirror.standing().is_whole
        with self._between_runs() if has_news else nullcontext():
            refused = mirror.apply(fetched, gone) if has_news else []
            failed = sorted([*failed, *refused, *self._failed])
            mirror.keep("standing", vars(Standing(True, failed, skipped, self._visit.hidden_until)))
        mirror.drop_staged(but_for=fetched)
        self.files = sum(f"{entry.name}/".startswith(mirror.prefix) for entry in wanted)
        self.has_changed = bool(gone) or len(fetched) > len(refused)

    @contextmanager
    def _between_runs(self) -> Iterator[None]:
        paths = Paths(self._mirror.root)
        with run_lock_if_free(paths) as is_free:
            if not is_free and self._visit.deadline < inf:
                raise OutOfTimeError
            with run_lock(paths, self._progress):
                yield

    def _differing(self, entries: Iterable[Entry]) -> list[Entry]:
        return [entry for entry in entries if not self._mirror.is_current(entry, self._held.get(entry.name))]

    def _fetch(self, connector: Connector, entries: list[Entry]) -> None:
        lacking = [entry for entry in entries if not self._mirror.staged(entry).exists()]
        for done, (entry, content) in enumerate(connector.fetch(lacking) if lacking else (), 1):
            if isinstance(content, UnavailableError):
                self._failed.append(Notice(entry.name, str(content)))
            else:
                self._mirror.stage(entry, content)
            self._progress.advance(f"Fetching {self._mirror.address}", done, len(lacking))

    def _ignore_file(self, connector: Connector, entry: Entry) -> Path:
        if entry.size > (limit := limits.LARGEST_SETTINGS):
            self._failed.append(Notice(entry.name, f"{limits.too_large('this file', entry.size, limit)} Shorten it."))
        else:
            self._fetch(connector, self._differing([entry]))
        for name, reason in self._failed:
            raise UnavailableError(f"{name} says what is not to be read, and failed: {reason}")
        staged = self._mirror.staged(entry)
        return staged if staged.exists() else path_of(self._mirror.root, entry.name)
