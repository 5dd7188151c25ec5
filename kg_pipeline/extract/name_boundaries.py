"""Where a name that a model found begins and ends."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from kg_pipeline.extract.phrases import number_after, with_stop
from kg_pipeline.text import english

_Recognise = Callable[[str], Sequence[tuple[int, int, str, float]]]

_RUN = re.compile(r"(?<![\w./#@=-])[A-Z]+(?:[ -][A-Z]+){0,5}(?![\w/=-]|\.\w)")
_SPOKEN = re.compile(r"(?=[A-Z]*[AEIOU])[A-Z]{5,}|[A-Z]{4}[ -][A-Z]{4}")
_DATELINE = re.compile(r"(?: ?, ?[A-Z][\w. ]{1,24})? ?\( ?[A-Z]")
_CONTEXT = 40
_MOST_RUNS = 4
"""Each costs a reading of its own, and a text with more is shouting."""
_SURE_IN_CAPITALS = 0.8


# A name holds no markup and no list of names.
_PART = re.compile(
    r"[^\s,;:|()\[\]<>\"“”*`/](?:[^\s,;:|()\[\]<>\"“”*`/]|[ \xa0](?! )|\s*\n[ \t]*"
    r"|, (?=(?:Inc|Ltd|LLC|Jr|Sr)\b)|/(?=\d))*"
)
_DANGLING_START = re.compile(r"(?:[-–—.'’&\s]|(?:of|and|for|the)\s)+")
_DANGLING_END = re.compile(r"(?:[-–—&\s]|['’]s?|\s(?i:of|and|for|the|at|in)){1,6}$")
_HEAD = re.compile(r"\b[A-Z][a-z]+ $")
_FIRST_HALF = re.compile(r"\b[A-Z]{2,}-$")
_SECOND_HALF = re.compile(r"-[A-Z]{2,}\b")
_TITLE = re.compile(rf"(?:(?i:{english.any_of(english.TITLES)}\.?|{english.any_of(english.ABBREVIATED_TITLES)}\.)\s+)+")
_INITIALS_BEFORE = re.compile(r"\b(?:[A-Z]\.){1,3}$")
_INITIALS_AFTER = re.compile(r"(?:(?<=\b[A-Z])\.|(?<=\b[A-Z]\.))[A-Z]\b(?:\.[A-Z]\b)*")
_SUFFIX = re.compile(rf"(?:,? (?:{english.SUFFIX.pattern}|LLC|LLP|PLC|GmbH)| I{{2,3}})(?![\w-])")
_IN_CAPITALS = r"(?:[A-Z]{1,2} )?[A-Z][A-Z-]{2,}"
# "Radio Tarn" is a name without the place before it, which "Public Radio" is not.
_BROADCASTER = (
    r"(?:Radio|Television) (?!Net|Sta|Co)[A-Z]|(?:[A-Z][\w-]+ ){2,3}(?:Radio|Television)\b|\w+ \w*[Rr]adio Network"
)
_PLACE_FIRST = [
    re.compile(rf"({place}) (?={_IN_CAPITALS}|(?P<station>{_BROADCASTER}))")
    for place in ("[A-Z][a-z]+ [A-Z][a-z]+", "[A-Z][a-z]+")
]
_OPENING_WORD = re.compile(r"\b(?:Mount|Mt\.|Lake|Fort|Cape) $")
_COMPASS = re.compile(r"\b(?:North|South|East|West)ern $")
_ORDINAL = re.compile(r"\b\d{1,3}(?:st|nd|rd|th) $")
_NUMBERED = re.compile(r"\b(?:Circuit|District|Army|Fleet|Division|Brigade|Regiment)\b")
_PARTICLES = english.words("Van Von De Del Di Da La Le Mac")
_CODE = re.compile(r"\w*\d{5}\w* ")
_REST_OF_PERSON = re.compile(
    r"(?<=\b[A-Z]\.) [A-Z][a-z]+\b|-(?![a-z]*(?:ed|ing|like|style|era|born|run)\b)[a-z]{2,5}\b"
)
_MORE_CAPITALS = re.compile(
    rf"(?: (?!(?i:{english.any_of(english.TITLES | english.FUNCTION_WORDS)}))[A-Z]{{4,}}\b){{1,3}}"
)
_UP_TO_HEAD = re.compile(rf"(?: [A-Z][a-z]+){{0,2}} {english.any_of(english.NAME_HEADS)}")
_NATIONALITY = re.compile(r"[A-Z][a-z]+(?:an|ese|ish|ine|i)")
_SURE = 0.9
_SURELY_A_PLACE = 0.995


class _Name(NamedTuple):
    start: int
    end: int
    type: str
    score: float


def whole_names(prose: str, recognise: _Recognise) -> Iterator[_Name]:
    """The model's spans, in order, mended: without a title or a possessive, and with a suffix."""
    reached = 0
    joined = _joined(prose, _with_capitals_reread(prose, [_Name(*name) for name in recognise(prose)], recognise))
    names = [part for one in joined for part in _without_place(prose, one, recognise)]
    for name, following in zip(names, [*names[1:], None], strict=False):
        limit = following.start if following else len(prose)
        for start, end in _parts(prose, name.start, name.end):
            if name.type == "person" and (title := _TITLE.match(prose, start, end)):
                start = title.end()
            if place := _OPENING_WORD.search(prose, max(start - 6, reached), start):
                start, name = place.start(), name._replace(type="location")
            if name.type != "person" and (compass := _COMPASS.search(prose, max(start - 9, reached), start)):
                start = compass.start()
            if name.type == "organization" and (ordinal := _ORDINAL.search(prose, max(start - 6, reached), start)):
                start = ordinal.start() if _NUMBERED.search(prose, start, end) else start
            if initials := _INITIALS_BEFORE.search(prose, max(start - 6, reached), start):
                start = initials.start()
            if more := _INITIALS_AFTER.match(prose, end) or _SUFFIX.match(prose, end):
                end = more.end()
            if code := _CODE.match(prose, start, end):
                start = code.end()
            if rest := _rest(prose, name.type, start, end, limit):
                end = rest.end()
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


def _rest(prose: str, kind: str, start: int, end: int, limit: int) -> re.Match[str] | None:
    """The words that the model stopped short of, up to the next name."""
    if kind == "person":
        return _REST_OF_PERSON.match(prose, end, limit)
    if prose[start:end].isupper() and prose[start:end][-3:].isalpha() and end - start > 2:
        more = _MORE_CAPITALS.match(prose, end, limit)
        return more if more and not any(map(english.is_common, more[0].split())) else None
    return _UP_TO_HEAD.match(prose, end, limit)


def _with_capitals_reread(prose: str, names: list[_Name], recognise: _Recognise) -> list[_Name]:
    """The model's spans, with what it makes of each run of capitals when that is written as a name.

    A model trained on mixed case misses such names, cuts them short or takes them for acronyms.
    """
    runs = [run for run in _RUN.finditer(prose) if _is_doubtful(prose, run, names)]
    for run in runs[:_MOST_RUNS]:
        start, end = run.span()
        place = _as_place(run[0].title(), recognise) if _DATELINE.match(prose, end) else 0.0
        reread = (
            [_Name(start, end, "location", place)]
            if place >= _SURE_IN_CAPITALS
            else list(_reread(prose, run, recognise))
        )
        if not reread or prose[start : reread[0].start] not in ("", "THE ") or reread[-1].end < end:
            continue
        start, end = min(start, reread[0].start), reread[-1].end
        reread[0] = reread[0]._replace(start=start)
        rivals = [name for name in names if name.start < end and start < name.end]
        if all(start <= name.start and name.end <= end for name in rivals):
            names = sorted([name for name in names if name not in rivals] + reread)
    return names


def _as_place(words: str, recognise: _Recognise) -> float:
    """How sure the model is that the words, by themselves, are one place."""
    frame = "It is in "
    whole = len(frame), len(frame + words), "location"
    return next((one[3] for one in recognise(f"{frame}{words}.") if tuple(one[:3]) == whole), 0.0)


def _is_doubtful(prose: str, run: re.Match[str], names: list[_Name]) -> bool:
    if not any(not english.is_common(word[0]) for word in _SPOKEN.finditer(run[0])):
        return False
    is_whole = any(name.start <= run.start() and run.end() <= name.end for name in names)
    # The model takes the place of a dateline for a team.
    return not is_whole or bool(_DATELINE.match(prose, run.end()))


def _reread(prose: str, run: re.Match[str], recognise: _Recognise) -> Iterator[_Name]:
    start, end = run.span()
    left = prose.find(" ", start - _CONTEXT, start) + 1 or start if start > _CONTEXT else 0
    for at, stop, kind, score in recognise(prose[left:start] + run[0].title() + prose[end : end + _CONTEXT]):
        # Any strange word looks like a surname once it is in mixed case.
        if (
            left + at < end
            and start < left + stop
            and score >= _SURE_IN_CAPITALS
            and (kind != "person" or " " in run[0])
        ):
            yield _Name(left + at, left + stop, kind, score)


def _without_place(prose: str, name: _Name, recognise: _Recognise) -> list[_Name]:
    """A place and an acronym or a station are two names, which the model runs together: "the Essary TVM"."""
    code = _CODE.match(prose, name.start, name.end)
    for pattern in _PLACE_FIRST if name.type != "person" else ():
        words = pattern.match(prose, code.end() if code else name.start, name.end)
        # The model knows few small towns, but before a station's name little else can stand.
        if words and (score := _as_place(words[1], recognise)) >= (_SURE if words["station"] else _SURELY_A_PLACE):
            return [_Name(*words.span(1), "location", score), _Name(words.end(), name.end, "organization", name.score)]
    return [name]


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
        if prose.startswith("of ", left) and (head := _HEAD.search(prose, max(left - 30, 0), left)):
            left = head.start()
        elif dangling := _DANGLING_START.match(prose, left, right):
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
