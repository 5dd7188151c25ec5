"""Opening a workspace, which all of its methods share."""

from __future__ import annotations

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from kg_pipeline.schema.errors import KgError, MisconfiguredError
from kg_pipeline.schema.progress import Progress
from kg_pipeline.store.paths import Paths, at_home, find_workspace
from kg_pipeline.store.shelf import Shelf

if TYPE_CHECKING:
    from kg_pipeline.api.background import Background
    from kg_pipeline.engine.project import Project
    from kg_pipeline.query.snapshot import Snapshot
    from kg_pipeline.store.log import Log

T = TypeVar("T")


class Base:
    def __init__(
        self, path: str | PathLike[str], *, progress: Progress | None = None, background: bool = False
    ) -> None:
        """With `background`, a write returns once it is on the disk, and another process updates the graph."""
        self.path = at_home(path).resolve()
        if not self.path.is_dir():
            state = "is a file" if self.path.exists() else "does not exist"
            raise KgError(f"{path} {state}. Name the folder that holds the documents.")
        self._progress = progress or Progress()
        self._shelf = Shelf()
        self._background: Background | None = None
        if background:
            from kg_pipeline.api.background import Background

            self._background = Background(self.path)

    def __repr__(self) -> str:
        return f"Workspace({str(self.path)!r})"

    @classmethod
    def find(cls, start: str | PathLike[str] = ".", *, progress: Progress | None = None) -> Self:
        """The workspace that holds `start`."""
        return cls(find_workspace(Path(start).resolve()), progress=progress)

    def wait(self, timeout: float | None = None, *, refresh: bool = False) -> dict[str, Any]:
        """Wait until the background has been through every write so far, and with `refresh` through the files too.

        Gives whether it is `done`, and the `error` of its last pass. It calls the LLM only under `llm.unattended`.
        """
        if not self._background:
            raise KgError("Nothing catches up in the background. Open it with background=True, or call run().")
        if refresh:
            self._wrote(files=True)
        return self._background.wait(timeout)

    def resume(self) -> None:
        """Have the background take up the writes that an earlier one was stopped before it had finished with."""
        if Paths(self.path).behind.exists():
            self._wrote(files=True)

    def close(self) -> None:
        """Stop the background process. What it has not published waits for the next run, or for `resume`."""
        if self._background:
            self._background.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wrote(self, *, files: bool) -> None:
        if self._background:
            self._background.wrote(files)

    def _open(self) -> Project:
        from kg_pipeline.engine.project import Project

        try:
            return Project(self.path, self._progress)
        except KgError as error:
            raise MisconfiguredError(str(error)) from None

    def _warn_of_old_verdicts(self) -> None:
        from kg_pipeline.engine.reports import why_outdated

        # Finding out takes longer than most questions, and by default nobody is listening.
        if type(self._progress) is not Progress and (reason := why_outdated(self.path)):
            self._progress.note(reason)

    def _log(self) -> Log:
        from kg_pipeline.store.log import Log

        return Log(Paths(self.path))

    def _ask(self, question: Callable[[Snapshot], T], *, or_empty: bool = False) -> T:
        from kg_pipeline.query.snapshot import ask

        return ask(Paths(self.path), question, self._shelf, or_empty=or_empty)
