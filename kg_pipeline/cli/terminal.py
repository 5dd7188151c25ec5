"""Writing to a terminal, where users' text must stay text."""

import re
import shutil
import sys
import textwrap
from typing import Any

import click

from kg_pipeline import Progress

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def safe(text: object) -> str:
    """Without the control characters with which a document could repaint the screen."""
    return _CONTROL.sub("\ufffd", str(text))


def styled(text: object, **style: Any) -> str:
    return click.style(" ".join(safe(text).split()), **style)


def quoted(text: str, indent: int = 4, longest: int = 400) -> str:
    words = " ".join(safe(text).split())
    words = words if len(words) <= longest else words[:longest].rstrip() + "…"
    width = min(shutil.get_terminal_size((120, 24)).columns, 120)
    return textwrap.fill(
        words, width, initial_indent=" " * indent, subsequent_indent=" " * indent, break_on_hyphens=False
    )


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


class Bars(Progress):
    """Progress bars with the time left on a terminal; in a pipe or a log, only the notes."""

    def __init__(self) -> None:
        self._bars: Any = None
        self._tasks: dict[str, Any] = {}

    def note(self, message: str) -> None:
        if self._bars:
            self._bars.console.print(safe(message), markup=False, highlight=False, emoji=False)
        else:
            click.echo(safe(message), err=True)

    def advance(self, task: str, done: int, total: int) -> None:
        if not total or not sys.stderr.isatty():
            return
        if not self._bars:
            from rich import progress
            from rich.console import Console

            columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn()
            self._bars = progress.Progress(
                progress.SpinnerColumn(finished_text="✓"),
                "{task.description}",
                *columns,
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._bars.start()
            # Ctrl-C may end the process at once, which would leave it hidden.
            self._bars.console.show_cursor()
        if task not in self._tasks:
            self._tasks[task] = self._bars.add_task(task, total=total)
        self._bars.update(self._tasks[task], completed=done)

    def close(self) -> None:
        if self._bars:
            self._bars.stop()
            self._bars, self._tasks = None, {}
