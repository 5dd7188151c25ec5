"""When remote sources are polled: all before a run that somebody asked for, and otherwise each when it is due."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from math import inf
from pathlib import Path
from threading import Event, Thread

from kg_pipeline.config.settings import Settings
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.unattended import Unattended
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.reports import Freshness, Progress
from kg_pipeline.sources.folders import AgentFiles
from kg_pipeline.sources.remote.mirror import Mirror, forget_others
from kg_pipeline.sources.remote.poll import last_poll, poll
from kg_pipeline.store.paths import SETTINGS_FILE

_GLANCE = 1.0
_GRACE = 3600
"""Marking a source's documents stale and back adds to the log for each, which a hiccup is not worth."""


class Polls:
    def __init__(self, root: Path, settings: Settings) -> None:
        self._settings = settings
        self.mirrors = [Mirror(root, address) for address in settings.remotes]

    def due(self) -> list[Mirror]:
        """That which has waited longest comes first. A time in the future means that the clock was put back."""
        now, lasts = time.time(), {mirror: last_poll(mirror) for mirror in self.mirrors}
        resting = {
            mirror
            for mirror, last in lasts.items()
            if last.began <= now < max(last.began + self._settings.poll_seconds, last.rests_until)
        }
        return sorted(lasts.keys() - resting, key=lambda mirror: (lasts[mirror].began, mirror.prefix))

    def unfinished(self) -> list[Mirror]:
        return [mirror for mirror in self.mirrors if last_poll(mirror).is_unfinished]

    def take(
        self,
        mirrors: Iterable[Mirror],
        progress: Progress,
        *,
        thorough: bool = False,
        seconds: float = inf,
        grace: float = _GRACE,
    ) -> None:
        """Each may take so many `seconds`."""
        for mirror in mirrors:
            agent_files, deadline = AgentFiles(self._settings.memories.paths), time.monotonic() + seconds
            poll(mirror, agent_files, progress, thorough=thorough, deadline=deadline, grace=grace)

    def freshness(self) -> list[Freshness]:
        lasts = {str(mirror.address): last_poll(mirror) for mirror in self.mirrors}
        return [
            Freshness(source, last.files, _iso(last.succeeded), _iso(last.changed), last.failure)
            for source, last in lasts.items()
        ]


def forget_dropped(project: Project) -> None:
    """Needs the run lock. Settings that are missing, as during a checkout, have taken no source out."""
    if project.text_of(SETTINGS_FILE) is not None:
        forget_others(project.paths.root, project.settings.remotes)


def poll_all(project: Project, *, thorough: bool) -> None:
    """For a run that somebody asked for."""
    polls = Polls(project.paths.root, project.settings)
    polls.take(polls.mirrors, project.progress, thorough=thorough, grace=0)


def poll_for_step(project: Project) -> None:
    """A backfill loads all history. A sensor's run only finishes the polls that were too long for a tick."""
    if isinstance(project, Unattended):
        polls = Polls(project.paths.root, project.settings)
        polls.take(polls.unfinished(), project.progress)
    else:
        poll_all(project, thorough=True)


@contextmanager
def polling(root: Path, settings: Callable[[], Settings]) -> Iterator[None]:
    """Meanwhile the mirrors are kept up to date, so that a watcher has only files to follow, and never waits."""
    stop = Event()

    def take(polls: Polls, scheme: str) -> None:
        # Where nothing can be written, the pass says so.
        with suppress(KgError, OSError):
            polls.take((one for one in polls.due() if one.address.scheme == scheme and not stop.is_set()), Progress())

    def keep_polling() -> None:
        """A thread for each service: one's first load may last hours, and its sources share a rate limit."""
        threads: dict[str, Thread] = {}
        while not stop.is_set():
            polls = Polls(root, settings())
            for scheme in {mirror.address.scheme for mirror in polls.due()}:
                if not (scheme in threads and threads[scheme].is_alive()):
                    threads[scheme] = Thread(target=take, args=(polls, scheme), name=f"kg poll {scheme}", daemon=True)
                    threads[scheme].start()
            stop.wait(_GLANCE)

    Thread(target=keep_polling, name="kg poll", daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _iso(moment: float) -> str | None:
    return datetime.fromtimestamp(int(moment), UTC).isoformat() if moment else None
