"""Documents and turns that programs hand in, kept as files under `kg-inbox/` and read like any other source.

No id becomes part of a path, and a call's name only once it has been checked.
"""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kg_pipeline.schema.documents import Notice
from kg_pipeline.schema.errors import ConflictError, KgError
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.readers import Labels, declared_labels
from kg_pipeline.sources.formats.jsonl import check_turn, read_lines
from kg_pipeline.store.files import replacing, sync_folder, sync_folders_above
from kg_pipeline.store.paths import INBOX_FOLDER, STATE_FOLDER, is_shared, make_private

_CALL = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9 ._-]{0,98}[A-Za-z0-9])?")
_CALLS = f"{INBOX_FOLDER}/calls/"


def file_of(document: str) -> str:
    """Where a document of this id is, if it was handed in."""
    name = document.removeprefix(_CALLS).removesuffix(".jsonl")
    if document == f"{_CALLS}{name}.jsonl" and _CALL.fullmatch(name):
        return document
    return f"{INBOX_FOLDER}/documents/{digest(document)[:24]}.jsonl"


def file_of_call(call: str) -> str:
    if not _CALL.fullmatch(call):
        raise KgError("A call's name is up to 100 letters and digits, with spaces, dots, - or _ between them.")
    return f"{_CALLS}{call}.jsonl"


def labels_in(root: Path, name: str) -> Labels:
    """Those that a document which was handed in gives itself, whether or not a run has read it."""
    if name.startswith(_CALLS) or not (path := _path_of(root, name)).is_file():
        return []
    read = read_lines(name, path.read_text("utf-8", "replace"), [], [])
    return [label for _, one in read for label in declared_labels(json.loads(one.metadata))]


def as_lines(documents: Sequence[Any]) -> tuple[dict[str, str], list[Notice]]:
    """Each document's line by its id, and warnings. One that a run could not read is refused."""
    lines: dict[str, str] = {}
    warnings: list[Notice] = []
    for n, document in enumerate(documents):
        place, failed, doubts = f"documents[{n}]", list[Notice](), list[Notice]()
        line = _line(document, place)
        read = [one for _, one in read_lines(place, line, failed, doubts)]
        if failed:
            raise KgError(f"{place}: {failed[0].reason}")
        if (name := read[0].id) in lines or name.startswith(f"{INBOX_FOLDER}/"):
            fault = "is given twice" if name in lines else f"starts with {INBOX_FOLDER}/, which is kept for calls"
            raise KgError(f'{place}: the id "{name}" {fault}. Give it another.')
        lines[name] = line
        warnings += [Notice(place, reason) for _, reason in doubts]
    return lines, warnings


def put(root: Path, name: str, text: str) -> bool:
    """Says whether that changed anything."""
    path = _path_of(root, name)
    if path.is_file() and path.read_bytes() == text.encode():
        # A retry may overtake the first try, or follow one that was killed, before that has synced its folders.
        sync_folders_above(path, root)
        return False
    make_private(root / INBOX_FOLDER, but_for_group=is_shared(root / STATE_FOLDER))
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
        sync_folders_above(path.parent, root)
    with replacing(path) as file:
        file.write(text.encode())
    return True


def remove(root: Path, name: str) -> bool:
    if existed := (path := _path_of(root, name)).is_file():
        path.unlink()
        sync_folder(path.parent)
    return existed


def turn_lines(turns: Sequence[Any]) -> list[str]:
    """One that a run could not read is refused."""
    return [_turn(turn, f"turns[{n}]") for n, turn in enumerate(turns)]


def append(root: Path, call: str, new: list[str], after: int | None) -> tuple[str, int]:
    """The call's document, and how many turns it has with these `turn_lines`. Needs the commit lock."""
    path = _path_of(root, name := file_of_call(call))
    held = [line + "\n" for line in path.read_text("utf-8", "replace").split("\n") if line] if path.is_file() else []
    start = len(held) if after is None else after
    repeated = held[start : start + len(new)]
    if not 0 <= start <= len(held) or repeated != new[: len(repeated)]:
        raise ConflictError(f'"{call}" has {len(held)} turns, and these do not follow turn {after}. Nothing was added.')
    if lines := held + new[len(repeated) :]:
        put(root, name, "".join(lines))
    return name, len(lines)


def _path_of(root: Path, name: str) -> Path:
    if (path := root / name).resolve() != path:
        raise KgError(f"{name} leads through a symbolic link. Make {INBOX_FOLDER} a plain folder.")
    return path


def _turn(turn: Any, place: str) -> str:
    line = _line(turn, place)
    if unknown := turn.keys() - {"speaker", "text", "timestamp"}:
        raise KgError(f'{place}: unknown key "{min(map(str, unknown))}". A turn has speaker, text and timestamp.')
    if reason := check_turn(line):
        raise KgError(f"{place}: {reason}")
    # Without a speaker, a first line would not pass for a turn. The keys are in one order, as a retry's may not be.
    return _line({"speaker": None, **dict(sorted(turn.items()))}, place)


def _line(given: Any, place: str) -> str:
    if not isinstance(given, Mapping):
        raise KgError(f"{place} is not a JSON object.")
    try:
        return json.dumps(dict(given), ensure_ascii=False, allow_nan=False).encode().decode() + "\n"
    except (TypeError, ValueError, RecursionError):
        raise KgError(
            f"{place} holds something that JSON cannot, such as NaN or half a character. Remove it."
        ) from None
