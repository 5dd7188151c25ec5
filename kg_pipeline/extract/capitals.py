"""Names in capitals, which a model trained on mixed case misses, cuts short or takes for acronyms."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from kg_pipeline.text import english


class Span(NamedTuple):
    start: int
    end: int
    type: str
    score: float


Recognise = Callable[[str], Sequence[tuple[int, int, str, float]]]

_RUN = re.compile(r"(?<![\w./#@=-])[A-Z]+(?:[ -][A-Z]+){0,5}(?![\w/=-]|\.\w)")
_SPOKEN = re.compile(r"(?=[A-Z]*[AEIOU])[A-Z]{5,}|[A-Z]{4}[ -][A-Z]{4}")
_DATELINE = re.compile(r"(?: ?, ?[A-Z][\w. ]{1,24})? ?\( ?[A-Z]")
_CONTEXT = 40
_MOST_RUNS = 4
"""Each costs a reading of its own, and a text with more is shouting."""
_SURE = 0.8


def with_capitals_reread(prose: str, names: list[Span], recognise: Recognise) -> list[Span]:
    """The model's spans, with what it makes of each run of capitals when that is written as a name."""
    runs = [run for run in _RUN.finditer(prose) if _is_doubtful(prose, run, names)]
    for run in runs[:_MOST_RUNS]:
        start, end = run.span()
        place = as_place(run[0].title(), recognise) if _DATELINE.match(prose, end) else 0.0
        reread = [Span(start, end, "location", place)] if place >= _SURE else list(_reread(prose, run, recognise))
        if not reread or prose[start : reread[0].start] not in ("", "THE ") or reread[-1].end < end:
            continue
        start, end = min(start, reread[0].start), reread[-1].end
        reread[0] = reread[0]._replace(start=start)
        rivals = [name for name in names if name.start < end and start < name.end]
        if all(start <= name.start and name.end <= end for name in rivals):
            names = sorted([name for name in names if name not in rivals] + reread)
    return names


def as_place(words: str, recognise: Recognise) -> float:
    """How sure the model is that the words, by themselves, are one place."""
    frame = "It is in "
    whole = len(frame), len(frame + words), "location"
    return next((one[3] for one in recognise(f"{frame}{words}.") if tuple(one[:3]) == whole), 0.0)


def _is_doubtful(prose: str, run: re.Match[str], names: list[Span]) -> bool:
    if not any(not english.is_common(word[0]) for word in _SPOKEN.finditer(run[0])):
        return False
    is_whole = any(name.start <= run.start() and run.end() <= name.end for name in names)
    # The model takes the place of a dateline for a team.
    return not is_whole or bool(_DATELINE.match(prose, run.end()))


def _reread(prose: str, run: re.Match[str], recognise: Recognise) -> Iterator[Span]:
    start, end = run.span()
    left = prose.find(" ", start - _CONTEXT, start) + 1 or start if start > _CONTEXT else 0
    for at, stop, kind, score in recognise(prose[left:start] + run[0].title() + prose[end : end + _CONTEXT]):
        # Any strange word looks like a surname once it is in mixed case.
        if left + at < end and start < left + stop and score >= _SURE and (kind != "person" or " " in run[0]):
            yield Span(left + at, left + stop, kind, score)
