"""Where a name that a model found begins and ends."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kg_pipeline.extract.phrases import number_after, with_stop
from kg_pipeline.text import english

# A name holds no markup and no list of names.
_PART = re.compile(
    r"[^\s,;:|()\[\]<>\"“”*`/](?:[^\s,;:|()\[\]<>\"“”*`/]|[ \xa0](?! )|\s*\n[ \t]*"
    r"|, (?=(?:Inc|Ltd|LLC|Jr|Sr)\b)|/(?=\d))*"
)
_DANGLING_START = re.compile(r"(?:[-–—.'’&\s]|(?:of|and|for|the)\s)+")
_DANGLING_END = re.compile(r"(?:[-–—&\s]|['’]s?|\s(?i:of|and|for|the|at|in)){1,6}$")
_FIRST_HALF = re.compile(r"\b[A-Z]{2,}-$")
_SECOND_HALF = re.compile(r"-[A-Z]{2,}\b")
_TITLE = re.compile(rf"(?:(?i:{english.any_of(english.TITLES)}\.?|{english.any_of(english.ABBREVIATED_TITLES)}\.)\s+)+")
_INITIALS_BEFORE = re.compile(r"\b(?:[A-Z]\.){1,3}$")
_INITIALS_AFTER = re.compile(r"(?:(?<=\b[A-Z])\.|(?<=\b[A-Z]\.))[A-Z]\b(?:\.[A-Z]\b)*")
_SUFFIX = re.compile(rf"(?:,? (?:{english.SUFFIX.pattern}|LLC|LLP|PLC|GmbH)| I{{2,3}})(?![\w-])")
_OPENING_WORD = re.compile(r"\b(?:Mount|Mt\.|Lake|Fort|Cape) $")
_COMPASS = re.compile(r"\b(?:North|South|East|West)ern $")
_PARTICLES = english.words("Van Von De Del Di Da La Le Mac")
_NATIONALITY = re.compile(r"[A-Z][a-z]+(?:an|ese|ish|ine|i)")
_SURE = 0.9


class _Name(NamedTuple):
    start: int
    end: int
    type: str
    score: float


def whole_names(prose: str, spans: Iterable[tuple[int, int, str, float]]) -> Iterator[_Name]:
    """The model's spans, in order, mended: without a title or a possessive, and with a suffix."""
    reached = 0
    names = _joined(prose, [_Name(*span) for span in spans])
    for name, following in zip(names, [*names[1:], None], strict=False):
        for start, end in _parts(prose, name.start, name.end):
            if name.type == "person" and (title := _TITLE.match(prose, start, end)):
                start = title.end()
            if name.type != "person" and (compass := _COMPASS.search(prose, max(start - 9, reached), start)):
                start = compass.start()
            if initials := _INITIALS_BEFORE.search(prose, max(start - 6, reached), start):
                start = initials.start()
            if more := _INITIALS_AFTER.match(prose, end) or _SUFFIX.match(prose, end):
                end = more.end()
            if (
                start < end
                and (rest := number_after(prose, start, end))
                and not _has_own_name(prose, rest, name, following)
            ):
                end = rest.end()
                name = name._replace(type="other") if rest["words"] or name.type == "person" else name
            if reached <= start < end:
                reached = with_stop(prose, start, end)
                yield name._replace(start=start, end=reached)


def _has_own_name(prose: str, rest: re.Match[str], name: _Name, following: _Name | None) -> bool:
    """Whether the number goes with the words after this name: "Quorvane Holdings Inspection Order 7741"."""
    if name.type == "person" and _is_sure_and_full(prose, name):
        return True
    if not following or not following.start < rest.end("words") <= following.end:
        return False
    return _is_sure_and_full(prose, following)


def _is_sure_and_full(prose: str, name: _Name) -> bool:
    return name.score >= _SURE and " " in prose[name.start : name.end]


def _joined(prose: str, names: list[_Name]) -> list[_Name]:
    joined: list[_Name] = []
    for name in names:
        if joined and (kind := _type_as_one(prose, joined[-1], name)):
            joined[-1] = _Name(joined[-1].start, name.end, kind, max(joined[-1].score, name.score))
        else:
            joined.append(name)
    return joined


def _type_as_one(prose: str, left: _Name, right: _Name) -> str | None:
    """The type of the name that two spans are pieces of, if they are."""
    gap, first, second = prose[left.end : right.start], prose[left.start : left.end], prose[right.start : right.end]
    if gap.strip() in ("'", "’") and second.startswith("s "):
        return right.type
    if gap == " '" and left.type == right.type == "person":
        return left.type
    if gap == " " and _OPENING_WORD.fullmatch(first + gap):
        return "location"
    if gap == " " and first in _PARTICLES:
        return left.type
    # Without its nationality, a "Foreign Ministry" would be every country's.
    if gap == " " and (left.type, right.type) == ("other", "organization") and _NATIONALITY.fullmatch(first):
        return right.type
    if gap == " " and second in english.NAME_HEADS:
        return right.type
    if gap in (" of ", " of the ", " for ") and first in english.NAME_HEADS:
        return left.type
    if gap == " and " and " " not in first and english.is_common(first) and right.type == "organization":
        return right.type
    if first.rpartition(" ")[2] in english.NAME_HEADS:
        return None
    # Two people or two places in a row are two, unless the model doubts one of them.
    if gap in (" ", "-") and left.type == right.type and min(left.score, right.score) < _SURE:
        return left.type
    if gap == " " and "person" not in (left.type, right.type) and max(left.score, right.score) < _SURE:
        return right.type
    return None


def _parts(prose: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for part in _PART.finditer(prose, start, end):
        left, right = part.span()
        if dangling := _DANGLING_START.match(prose, left, right):
            left = dangling.end()
        if dangling := _DANGLING_END.search(prose, left, right):
            right = dangling.start()
        # The model often takes only one half of "JSON-LD".
        if prose[left : left + 2].isupper() and (half := _FIRST_HALF.search(prose, max(left - 12, 0), left)):
            left = half.start()
        if prose[right - 2 : right].isupper() and (half := _SECOND_HALF.match(prose, right)):
            right = half.end()
        if right - left > 1:
            yield left, right
