"""Writing to a terminal, where users' text must stay text."""

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

import click

from kg_pipeline import Progress

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SETTLED = 200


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


def abridged(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def json_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def table(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> Iterator[str]:
    from rich.cells import cell_len

    cells = [[_cell(value) for value in row] for row in (columns, *rows)]
    # One long text must not push every other row's columns off the screen.
    widths = [min(max(map(cell_len, column)), 60) for column in zip(*cells, strict=True)]
    for n, row in enumerate(cells):
        line = "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        yield line if n else click.style(line, bold=True)


def _cell(value: Any) -> str:
    text = value if isinstance(value, str) else "" if value is None else json_text(value)
    return " ".join(safe(text).split())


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

            columns = progress.BarColumn(), progress.TaskProgressColumn(), "{task.fields[left]}"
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
            self._tasks[task] = self._bars.add_task(task, total=total, left="")
        self._bars.update(bar := self._tasks[task], completed=done)
        # The first steps load the models, and would promise many times too long a wait.
        seconds = self._bars.tasks[bar].time_remaining if done >= min(total / 10, _SETTLED) else None
        self._bars.update(bar, left=f"{timedelta(seconds=seconds)} left" if seconds else "")

    def close(self) -> None:
        if self._bars:
            self._bars.stop()
            self._bars, self._tasks = None, {}
