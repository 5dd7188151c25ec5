"""Following a workspace as it changes."""

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from os import PathLike
from threading import Event
from time import monotonic

from kg_pipeline.api.building import Running
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.reports import Pass
from kg_pipeline.store.paths import Paths, at_home

DEBOUNCE, SILENCE = 2.0, 60.0
_SHORTEST_POLL, _USUAL_POLL = 0.02, 0.25
_REST_PER_LOOK = 20
"""A large workspace is polled less often, so that looking takes a twentieth of a core at most."""


class Watching(Running):
    def watch(
        self,
        file: str | PathLike[str] | None = None,
        *,
        debounce: float = DEBOUNCE,
        silence: float = SILENCE,
        stop: Event | None = None,
        on_pass: Callable[[Pass], object] | None = None,
    ) -> None:
        """Make a pass now and after each change, until `stop` is set. A pass that has begun is finished.

        With `file`, relative to the workspace, only its changes start passes. A pass starts `debounce` seconds after
        the last change, and the LLM reads a file's tail once it has been left alone for `silence` seconds.
        """
        from kg_pipeline.engine.passes import make_pass
        from kg_pipeline.engine.watcher import Files, Schedule
        from kg_pipeline.store.locks import run_lock_if_free

        for name, seconds in (("debounce", debounce), ("silence", silence)):
            if not 0 <= seconds < math.inf:
                raise KgError(f"{name} must be a number of seconds, 0 or more, not {seconds}.")
        paths, stop = Paths(self.path), stop or Event()
        files, schedule = Files(self.path, self.path / at_home(file) if file else None), Schedule(debounce)
        poll = min(max(debounce / 2, _SHORTEST_POLL), _USUAL_POLL)
        is_cold = True
        while not stop.is_set():
            started, made = monotonic(), None
            if files.has_changed():
                schedule.changed(monotonic())
            rest = max(poll, _REST_PER_LOOK * (monotonic() - started))
            if schedule.is_due(monotonic()):
                paths.prepare()
                # Never waited for, so that another's long run cannot keep this one from stopping.
                with run_lock_if_free(paths) as is_free:
                    if is_free:
                        files.look()
                        growing = files.growing(silence)
                        made = make_pass(paths, files.state(), files.followed, partial(self._run_unattended, growing))
                        schedule.passed(self._wake_at(made, growing.values()))
            if made and on_pass:
                on_pass(made)
            if made and is_cold and not stop.is_set():
                is_cold = False
                self._warm_up()
            stop.wait(rest)

    def _warm_up(self) -> None:
        """A first pass with nothing to do loads nothing, which would leave that wait to the first new turn."""
        import kg_pipeline.defs.in_process  # noqa: F401
        from kg_pipeline.engine.backlog import extractors_of

        # What fails here is for a pass to report.
        with suppress(KgError, OSError):
            for extractor in extractors_of(self._open()):
                if extractor.method != "llm":
                    extractor.prepare()

    def _wake_at(self, made: Pass, quiet_at: Collection[float]) -> float:
        """When time alone will let a pass get further than this one did."""
        from kg_pipeline.engine.passes import seconds_to_retry
        from kg_pipeline.engine.unattended import seconds_to_next_day

        if made.retry_at:
            return monotonic() + seconds_to_retry(made)
        with suppress(KgError, OSError):
            if not made.waiting or not self._open().settings.llm.unattended:
                return math.inf
        return min([*quiet_at, monotonic() + seconds_to_next_day()])
