"""Switching a rule off or on in its file, with every other byte left as it was."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from kg_pipeline.rules.clauses import Place
from kg_pipeline.rules.parser import blocks
from kg_pipeline.schema.errors import KgError
from kg_pipeline.sources.decoding import UnreadableError, decode
from kg_pipeline.store.files import replacing

# The edit is ASCII, so Latin-1 carries UTF-8 and the code pages through unchanged.
_CODECS = ("latin-1", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
_LINE_END = re.compile(r"\r\n|\r|\n")
_HEADER = re.compile(
    r'(?P<opening>[^"]*"[^"]*"(?:[ \t]*priority\s+-?[0-9]+)?)'
    r'(?:\s|#[^\r\n]*|priority\s+-?[0-9]+|description\s+"[^"]*")*+'
    r"(?P<switch>enabled\s+(?P<value>true|false))?",
    re.IGNORECASE,
)


def switch(root: Path, place: Place, enabled: bool) -> None:
    """`place` is that of a rule that is in the other state."""
    file = (root / place.path).resolve()
    by_hand = f'{"Remove" if enabled else "Write"} "enabled false" in the header of rule "{place.rule}" by hand'
    if not file.is_relative_to(root.resolve()):
        raise KgError(
            f"{place.path}:{place.line}: this file is outside the workspace, and others may share it. {by_hand}."
        )
    if not os.access(file, os.W_OK):
        raise KgError(f"{place.path}: this file is read-only. Make it writable.")
    if (content := _edited(file.read_bytes(), place, enabled)) is None:
        raise KgError(f"{place.path}:{place.line}: this file cannot be edited safely. {by_hand}.")
    with replacing(file) as scratch:
        shutil.copymode(file, scratch.name)
        scratch.write(content)


def _edited(content: bytes, place: Place, enabled: bool) -> bytes | None:
    """An edit counts only if the loader then reads the same text but for the switch, and finds that switch set."""
    for codec in _CODECS:
        with suppress(UnicodeError, UnreadableError, KgError):
            edited = _switched(content.decode(codec), place.line, enabled).encode(codec)
            text = decode(edited)
            states = {block.place.rule: block.is_enabled for block in blocks(place.path, text)}
            if text == _switched(decode(content), place.line, enabled) and states.get(place.rule) == enabled:
                return edited
    return None


def _switched(text: str, line: int, enabled: bool) -> str:
    """No line is added or removed, and off and on again gives the first text back."""
    starts = [0, *(end.end() for end in _LINE_END.finditer(text))]
    if line > len(starts) or not (header := _HEADER.match(text, starts[line - 1])):
        return text
    if not header["switch"]:
        before, after = text[: header.end("opening")], text[header.end("opening") :]
        return text if enabled else f"{before} enabled false{' ' * after[:1].isalpha()}{after}"
    if enabled and not _LINE_END.search(header[0]):
        return text[: header.start("switch")].rstrip(" \t") + text[header.end("switch") :]
    return text[: header.start("value")] + str(enabled).lower() + text[header.end("value") :]
