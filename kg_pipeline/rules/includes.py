"""Rule files that other rule files include, so that workspaces can share them."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from kg_pipeline.rules.clauses import Place
from kg_pipeline.rules.parser import includes
from kg_pipeline.schema.errors import KgError, did_you_mean
from kg_pipeline.text.unicode import storable

_RULE_FILE = re.compile(r"rules(?:/\w[\w .-]{0,59}){1,4}\.rules")
Read = Callable[[str], str]
"""A file's text, from its path relative to the workspace."""


def with_included(files: Mapping[str, str], root: Path, read: Read) -> dict[str, str]:
    """The files and all that they include, each once, by their paths from `root`."""
    found: dict[str, str] = {}
    seen: set[Path] = set()

    def is_new(name: str) -> bool:
        count = len(seen)
        seen.add(_real(root / name))
        return len(seen) > count

    for name in (pending := list(filter(is_new, sorted(files)))):
        found[name] = files[name] if name in files else read(name)
        located = [_locate(root, name, place, written) for place, written in includes(name, found[name])]
        pending += filter(is_new, located)
    return found


def with_draft(own: Mapping[str, str], draft: Path, root: Path, read: Read) -> dict[str, str]:
    """As `with_included` would give if the draft were saved over the file with its name, or else joined the files.

    `own` are the files under rules/. The file that is replaced may be one that they include.
    """
    current = with_included(own, root, read)
    name = Path(os.path.relpath(draft.absolute(), root)).as_posix()
    if any(_real(root / one) == _real(draft) for one in current):
        return current
    text = read(name)
    namesakes = [one for one in current if Path(one).name == draft.name]
    # A local file often has the name of the shared one that it includes.
    replaced = [one for one in namesakes if one in own] or namesakes
    if not replaced:
        return with_included({**own, name: text}, root, read)
    texts = dict.fromkeys(replaced, "") | {replaced[0]: text}
    return with_included(
        {one: texts.get(one, own[one]) for one in own}, root, lambda one: texts[one] if one in texts else read(one)
    )


def with_texts(
    own: Mapping[str, str], texts: Mapping[str, str | None], root: Path, current: Collection[str]
) -> dict[str, str]:
    """The files under rules/ with these texts in their places. The texts may be a remote caller's.

    So they can bring no file into play that the `current` rules do not have already, nor find out whether it exists.
    """
    for name, text in texts.items():
        if name not in own and not _RULE_FILE.fullmatch(name):
            raise KgError(f'"{name}" is no name for a rule file. Give one such as rules/finance.rules.')
        if text and (text != storable(text) or "\0" in text):
            raise KgError(f"{name} has a NUL or half a character. Remove it.")
    # Checked as they will be read, since a carriage return ends a comment, and an include may follow it.
    lines = {name: text and re.sub(r"\r\n?", "\n", text) for name, text in texts.items()}
    files = {name: text for name, text in sorted({**own, **lines}.items()) if text is not None}
    known, removed = ({_real(root / name) for name in names} for names in (current, own.keys() - files.keys()))
    for name, text in files.items():
        for place, written in includes(name, text):
            if (target := _target(root, name, written)) not in known:
                hint = " Add the line to the file by hand."
                raise place.error("a draft can include only the files that the rules have already", hint)
            if target in removed:
                raise place.error(f'"{written}" is included, so it cannot be removed', " Remove this line too.")
    return files


def _target(root: Path, including: str, written: str) -> Path:
    # From where the file really is, so that a shared file means the same however it was reached.
    return _real(_real(root / including).parent / written.replace("\\", "/"))


def _locate(root: Path, including: str, place: Place, written: str) -> str:
    real = _target(root, including, written)
    # A stranger's folder must not have any other file read, and quoted back in an error.
    if real.suffix.lower() != ".rules":
        raise place.error(f'"{written}" is not a rule file', " Include a file whose name ends in .rules.")
    try:
        if real.is_file():
            return Path(os.path.relpath(real, _real(root))).as_posix()
        near = did_you_mean(real.name, sorted(one.name for one in real.parent.glob("*.rules") if one.is_file()))
    except OSError as error:
        raise place.error(f'"{written}" cannot be read ({error.strerror})', " Check its path.") from None
    raise place.error(f'there is no file "{written}"', near or " Give its path from the folder of this file.")


def _real(path: Path) -> Path:
    """`Path.resolve` raises on a loop of links."""
    return Path(os.path.realpath(path))
