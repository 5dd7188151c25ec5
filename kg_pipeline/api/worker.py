"""Catching up after writes and edits, in a process of its own, so that no caller waits for it or shares its GIL."""

import gc
import json
import os
import subprocess
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Condition, Event, Thread
from time import monotonic, time_ns
from typing import Any

from kg_pipeline.engine import looks, plan, project, run, unattended, watched_files, watcher
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.reports import Progress
from kg_pipeline.schema.results import CatchUp
from kg_pipeline.store.files import sync_folder
from kg_pipeline.store.locks import run_lock
from kg_pipeline.store.paths import INBOX_FOLDER, Paths

_QUIET, _LONGEST_DELAY, _IDLE = 1.0, 30.0, 3600.0
"""In seconds: a full pass waits for a pause in the writes, but not for ever; an idle process gives back its memory."""
_STOPPED: dict[str, Any] = {
    "error": "The background run was stopped. What was written is kept; `kg run` adds it.",
    "was_full": True,
    "was_cut_short": True,
}


class Background:
    """Writes are counted. A quick pass publishes what is new in the log; a full one also reads, embeds and sends."""

    def __init__(self, root: Path) -> None:
        self._paths = Paths(root)
        self._changed = Condition()
        self._written = self._done = self._waiting = 0
        self._has_new_files = self._is_closed = False
        self._owed_since: float | None = None
        self._error: str | None = None
        self._is_error_marked = False
        self.growing: list[str] = []
        """The edited files that have not gone quiet, whose tails the LLM leaves for later."""
        self._doubted_at = 0
        self._thread: Thread | None = None
        self._follower: Thread | None = None
        self._stop = Event()
        self._process: subprocess.Popen[str] | None = None

    def wrote(self, files: bool) -> None:
        with self._changed:
            self._mark(is_behind=True)
            self._written += 1
            self._has_new_files |= files
            if not self._thread and not self._is_closed:
                self._thread = Thread(target=self._work, name="kg catch-up", daemon=True)
                self._thread.start()
            self._changed.notify_all()

    def doubt_notifications(self) -> None:
        """The next pass that reads files looks at them all."""
        self._doubted_at = time_ns()

    def follow(self, debounce: float, silence: float) -> None:
        """From now on, an edit of a file counts as a write."""
        with self._changed:
            if not self._follower and not self._is_closed:
                self._follower = Thread(target=self._follow, args=(debounce, silence), name="kg watch", daemon=True)
                self._follower.start()

    def wait(self, timeout: float | None) -> CatchUp:
        with self._changed:
            wanted = self._written
            if timeout != 0:
                self._waiting += 1
                self._changed.notify_all()
                try:
                    self._changed.wait_for(lambda: self._done >= wanted or self._is_closed, timeout)
                finally:
                    self._waiting -= 1
            is_done = self._done >= wanted
            if self._error and self._is_error_marked and not self._has_marked_error():
                self._error = None
            return {"done": is_done, "error": self._error if is_done else None}

    def close(self) -> None:
        """A pass that is cut short loses nothing, and the next run finishes it."""
        with self._changed:
            self._is_closed = True
            if self._process:
                # Dagster would turn SIGTERM into an exception, and the worker print it.
                self._process.kill()
            self._changed.notify_all()
            threads = self._thread, self._follower
        self._stop.set()
        for thread in filter(None, threads):
            thread.join()

    def _follow(self, debounce: float, silence: float) -> None:
        """Unlike a watcher, it does not try a failed pass again until something changes."""
        root = self._paths.root
        files, schedule = watched_files.Files(root), watcher.Schedule(debounce)
        for _ in watcher.times_due(files, schedule, self._stop):
            # The change may be a write of our own, which a pass is reading already.
            self._await_passes()
            look = files.look()
            if schedule.is_false_alarm(files.state(), monotonic()):
                continue
            self._doubted_at = max(self._doubted_at, files.missed_at)
            # What programs hand in is whole, and they may be waiting for it.
            quiet_at = {name: at for name, at in files.growing(silence).items() if name.split("/")[0] != INBOX_FOLDER}
            self.growing = [*quiet_at]
            # After a pass that was cut short, taking the mistake back leaves nothing stale but the error.
            if not self._is_closed and (watcher.is_behind(root, quiet_at, look) or self._has_new_files):
                self.wrote(files=True)
            # Paid work that waits may be free to go at these times.
            schedule.passed(min([*quiet_at.values(), monotonic() + unattended.seconds_to_next_day()]))

    def _await_passes(self) -> None:
        with self._changed:
            wanted = self._written
            self._changed.wait_for(lambda: self._done >= wanted or self._is_closed)

    def _mark(self, *, is_behind: bool) -> None:
        """For the next server, if this one is killed. The write is safe without it, so a failure here is not its."""
        with suppress(OSError):
            if not is_behind:
                self._paths.behind.unlink()
            elif not self._paths.behind.exists():
                self._paths.prepare()
                self._paths.behind.touch()
                sync_folder(self._paths.state)

    def _mark_error(self) -> None:
        """So that a good run of any process can take it back."""
        self._is_error_marked = False
        with suppress(OSError):
            self._paths.prepare()
            self._paths.behind.write_text("failed")
            self._is_error_marked = True

    def _has_marked_error(self) -> bool:
        with suppress(OSError):
            return bool(self._paths.behind.stat().st_size)
        return False

    def _work(self) -> None:
        while turn := self._next_turn():
            (written, is_full, has_new_files), started = turn, monotonic()
            # One more process, but no third: it may be the pass itself that kills them, by taking all memory.
            reply = self._ask(is_full) or self._ask(is_full) or _STOPPED
            with self._changed:
                if reply["error"]:
                    self._mark_error()
                elif reply["was_full"] and written == self._written:
                    self._mark(is_behind=False)
                # Or the next pass would be a quick one, and say that the graph has files which it never read.
                self._has_new_files |= has_new_files and reply.get("was_cut_short", False)
                self._done, self._error = written, reply["error"]
                self._owed_since = None if reply["was_full"] else self._owed_since or started
                self._changed.notify_all()
                # A stream of writes that nobody waits for gets half of the time at most.
                self._changed.wait_for(
                    lambda: bool(self._waiting and self._done < self._written) or self._is_closed, monotonic() - started
                )

    def _next_turn(self) -> tuple[int, bool, bool] | None:
        """The writes so far, whether the pass is full, and whether files are new. None ends the thread."""
        with self._changed:
            patience = _IDLE if self._owed_since is None else _QUIET
            is_behind = self._changed.wait_for(lambda: self._done < self._written or self._is_closed, patience)
            if self._is_closed or (not is_behind and self._owed_since is None):
                self._stop_process()
                self._thread = None
                return None
            is_overdue = self._owed_since is not None and monotonic() - self._owed_since > _LONGEST_DELAY
            has_new_files, self._has_new_files = self._has_new_files, False
            return self._written, has_new_files or not is_behind or is_overdue, has_new_files

    def _ask(self, is_full: bool) -> dict[str, Any] | None:
        """None if the process has died."""
        with suppress(OSError, ValueError):
            with self._changed:
                if not self._is_closed and (not self._process or self._process.poll() is not None):
                    self._stop_process()
                    # -P keeps the current folder, which may be a stranger's, off the import path.
                    command = [sys.executable, "-P", "-m", "kg_pipeline.api.worker", str(self._paths.root)]
                    # In a session of its own, since a terminal's Ctrl-C is ours to act on.
                    self._process = subprocess.Popen(
                        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
                    )
                process = self._process
            if process and process.stdin and process.stdout:
                print(json.dumps([is_full, self.growing, self._doubted_at]), file=process.stdin, flush=True)
                return dict(json.loads(process.stdout.readline()))
        with self._changed:
            self._stop_process()
        return None

    def _stop_process(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(OSError), process:
                process.kill()


def make_pass(
    root: Path, is_full: bool, growing: Collection[str] = (), look: Callable[[], looks.Look | None] | None = None
) -> dict[str, Any]:
    try:
        if not is_full and not plan.catch_up(project.Project(root, Progress())):
            return {"error": None, "was_full": False}
        with run_lock(Paths(root), Progress()):
            taken = look() if look else None
            failures = run.run_unattended(root, Progress(), growing, taken).failures
        more = f" (and {len(failures) - 1:,} more)" if len(failures) > 1 else ""
        error = f"{failures[0].place}: {failures[0].reason}{more}" if failures else None
    except Exception as cause:
        error = str(cause) if isinstance(cause, KgError) else f"{type(cause).__name__}: {cause}"
        return {"error": error, "was_full": True, "was_cut_short": True}
    return {"error": error, "was_full": True}


def _listen(requests: SimpleQueue[str]) -> None:
    """Stdin ends when the parent does, even by a kill. A pass must not go on without it, holding locks and spending."""
    with os.fdopen(os.dup(0)) as lines:
        for line in lines:
            requests.put(line.strip())
    os._exit(0)


def main() -> None:
    """A pass for each line on stdin, and a line of JSON in reply."""
    # As `kg` does for itself. A warm process holds millions of objects, which a full collection goes through.
    gc.set_threshold(200_000, 20, 100)
    if hasattr(os, "nice"):
        os.nice(5)
    # Whatever a library prints must not pass for a reply.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    requests: SimpleQueue[str] = SimpleQueue()
    Thread(target=_listen, args=(requests,), daemon=True).start()
    root, files = Path(sys.argv[1]), None

    def look(doubted_at: int) -> looks.Look | None:
        nonlocal files
        if files:
            return files.look(max(doubted_at, looks.last_began(Paths(root))))
        files = watched_files.Files(root)
        return files.look()

    while True:
        try:
            is_full, growing, doubted_at = json.loads(requests.get(timeout=_QUIET))
        except Empty:
            # Where every pass looks at all files anyway, nothing is gained by looking in between.
            if files and files.is_exact:
                files.has_changed()
        else:
            print(json.dumps(make_pass(root, is_full, growing, partial(look, doubted_at))), file=replies, flush=True)


if __name__ == "__main__":
    # A service manager sends SIGTERM to every process, which a run turns into the first. The parent may be gone.
    with suppress(KeyboardInterrupt, BrokenPipeError):
        main()
    os._exit(0)
