"""Which files instruct an agent."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from kg_pipeline.sources.readers import FORMATS
from kg_pipeline.store.paths import STATE_FOLDER

_USUAL = (
    "CLAUDE.md",
    "AGENTS.md",
    ".cursorrules",
    "**/.cursor/rules/**/*.mdc",
    "copilot-instructions.md",
)
_USUAL_FOLDERS = {".github", ".claude"}


class AgentFiles:
    def __init__(self, paths: Sequence[str] = ()) -> None:
        patterns = [*_USUAL, *paths]
        self._spec = GitIgnoreSpec.from_lines(patterns)
        named = {part for pattern in patterns for part in pattern.split("/")}
        self._entered = (named | _USUAL_FOLDERS) - {STATE_FOLDER, ".git"}

    def __contains__(self, name: str) -> bool:
        is_text = FORMATS.get(PurePosixPath(name).suffix.lower(), "text") in ("markdown", "text")
        return is_text and self._spec.match_file(name)

    def is_hidden(self, name: str, source: str) -> bool:
        """A hidden folder is entered only if a pattern names it, and only agent files are taken from it."""
        below = name.removeprefix(source)
        if not below.startswith(".") and "/." not in below:
            return False
        # It holds copies of the whole repository.
        if below.endswith(".claude/worktrees/"):
            return True
        hidden = {part for part in below.split("/") if part.startswith(".")}
        return not hidden <= self._entered or not (name.endswith("/") or name in self)
