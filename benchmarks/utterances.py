"""Matching finds to labels that are placed by a cue's second or by a line of the file, for `score.py talk`."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

_CUE = re.compile(r"^(?P<clock>[\d:.]+) -->.*\n(?:[^:\n]{1,60}: )?(?P<words>.+)", re.MULTILINE)
_SECONDS, _LONGEST_SECONDS, _LONGEST_LINES = 20, 60, 8


class Find(NamedTuple):
    file: str
    first: float
    last: float


def _said(path: Path) -> Iterator[tuple[float, str]]:
    content = path.read_text(encoding="utf-8")
    if path.suffix == ".vtt":
        for cue in _CUE.finditer(content):
            yield sum(float(part) * 60**n for n, part in enumerate(cue["clock"].split(":")[::-1])), cue["words"].strip()
        return
    for number, line in enumerate(content.split("\n"), 1):
        if line:
            yield number, json.loads(line)["text"] if path.suffix == ".jsonl" else line.partition(": ")[2]


def places_in(path: Path, text: str) -> Callable[[int], float]:
    """From an offset in the document that was read from this file, to its second or line."""
    marks, reached = [], 0
    for place, words in _said(path):
        if (start := text.find(words, reached, reached + len(words) + 400)) >= 0:
            marks.append((start, place))
            reached = start + len(words)
    return lambda offset: marks[max(bisect_right(marks, (offset, float("inf"))), 1) - 1][1]


def _places_hit(find: Find, item: dict) -> list[float]:
    if "seconds" in item:
        is_short = find.last - find.first <= _LONGEST_SECONDS
        return [
            at
            for at in (item["seconds"], *item["also"])
            if is_short and find.first - _SECONDS <= at <= find.last + _SECONDS
        ]
    is_short = find.last - find.first < _LONGEST_LINES
    return [top for top, bottom in item["lines"] if is_short and top <= find.last and find.first <= bottom]


def credit(finds: Iterable[Find], items: list[dict]) -> tuple[float, float]:
    """Precision and recall."""
    used: dict[int, set[float]] = {n: set() for n, item in enumerate(items) if item.get("sure", True)}
    wrong = 0
    for find in sorted(finds):
        near = [(n, at) for n, item in enumerate(items) if item["file"] == find.file for at in _places_hit(find, item)]
        unused = sorted((bool(used[n]), n, at) for n, at in near if n in used and at not in used[n])
        if unused:
            used[unused[0][1]].add(unused[0][2])
        else:
            wrong += all(n in used for n, _ in near)
    right = sum(map(len, used.values()))
    return right / (right + wrong or 1), sum(map(bool, used.values())) / len(used)
