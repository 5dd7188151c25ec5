"""Following a workspace: one unattended pass after each change."""

import math
import time
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event

from kg_pipeline.engine.backlog import extractors_of
from kg_pipeline.engine.looks import Look, last_began, one_look
from kg_pipeline.engine.plan import STAGES
from kg_pipeline.engine.polls import polling
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.run import run_unattended
from kg_pipeline.engine.stage import state_of
from kg_pipeline.engine.unattended import Unattended, make_pass, seconds_to_next_day, seconds_to_retry
from kg_pipeline.engine.watched_files import Files
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.reports import Pass, Progress
from kg_pipeline.store.locks import run_lock_if_free
from kg_pipeline.store.paths import Paths

_SHORTEST_POLL, _USUAL_POLL = 0.02, 0.05
_MOST_DEBOUNCES = 5


@dataclass
class Schedule:
    """Its times are those of any one steady clock."""

    debounce: float
    wake_at: float = -math.inf
    """When a pass is due with no change: at the start, for a retry, or for work that waits."""
    first_change: float = math.inf
    last_change: float = math.inf
    state: str | None = None
    """How the files stood for the last pass."""

    def changed(self, now: float) -> None:
        self.first_change, self.last_change = min(self.first_change, now), now

    def is_due(self, now: float) -> bool:
        if self.first_change == math.inf:
            return now >= self.wake_at
        # A call in which nobody pauses must still be read.
        return now >= min(self.last_change + self.debounce, self.first_change + _MOST_DEBOUNCES * self.debounce)

    def is_false_alarm(self, state: str, now: float) -> bool:
        """What was told of may be a file that no run reads. Then it goes on waiting."""
        before, self.state = self.state, state
        if is_false := state == before and now < self.wake_at:
            self.passed(self.wake_at)
        return is_false

    def passed(self, wake_at: float) -> None:
        self.wake_at, self.first_change, self.last_change = wake_at, math.inf, math.inf


def times_due(files: Files, schedule: Schedule, stop: Event) -> Iterator[None]:
    """Yields for as long as a pass is due, so until the schedule is told of one. Ends when `stop` is set."""
    poll = min(max(schedule.debounce / 2, _SHORTEST_POLL), _USUAL_POLL)
    with closing(files), polling(files.root, lambda: files.settings):
        while not stop.is_set():
            if files.has_changed():
                schedule.changed(time.monotonic())
            if schedule.is_due(time.monotonic()):
                yield
            stop.wait(poll)


def passes(
    root: Path, followed: Path | None, debounce: float, silence: float, stop: Event, progress: Progress
) -> Iterator[Pass]:
    """One now and one after each change, until `stop` is set."""
    paths, files, schedule = Paths(root), Files(root, followed), Schedule(debounce)
    is_cold = True
    for _ in times_due(files, schedule, stop):
        paths.prepare()
        # Never waited for, so that another's long run cannot keep this one from stopping.
        with run_lock_if_free(paths) as is_free:
            if not is_free:
                continue
            look, state = files.look(last_began(paths)), files.state()
            if schedule.is_false_alarm(state, time.monotonic()):
                continue
            growing = files.growing(silence)
            made = make_pass(paths, state, files.followed, partial(run_unattended, root, progress, growing, look))
            schedule.passed(_wake_at(root, made, growing.values()))
        yield made
        if is_cold and not stop.is_set():
            is_cold = False
            _warm_up(root, progress)


def is_behind(root: Path, growing: Collection[str], look: Look | None) -> bool:
    """Whether a pass has anything new to try. What has failed and not changed since is not, nor is a first run."""
    if not Paths(root).log.is_dir():
        return False
    try:
        with one_look(project := Unattended(root, Progress(), growing), look):
            # Without the vectors, which a command leaves behind on purpose.
            return any(state_of(project, stage.name) != stage.inputs(project) for stage in STAGES[:-1])
    except Exception:
        # The pass will say what is wrong.
        return True


def _warm_up(root: Path, progress: Progress) -> None:
    """A first pass with nothing to do loads nothing, which would leave that wait to the first new turn."""
    # What fails here is for a pass to report.
    with suppress(KgError, OSError):
        for extractor in extractors_of(Project(root, progress)):
            if extractor.method != "llm":
                extractor.prepare()


def _wake_at(root: Path, made: Pass, quiet_at: Collection[float]) -> float:
    """When time alone will let a pass get further than this one did."""
    if made.retry_at:
        return time.monotonic() + seconds_to_retry(made)
    with suppress(KgError, OSError):
        if not made.waiting or not Project(root, Progress()).settings.llm.unattended:
            return math.inf
    return min([*quiet_at, time.monotonic() + seconds_to_next_day()])
