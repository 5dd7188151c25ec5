"""The turns of a conversation that stands in a text, whatever kind of file that came from."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cache
from typing import NamedTuple

from kg_pipeline.schema.documents import Document, Notice, Turn
from kg_pipeline.sources.spoken import without_asides
from kg_pipeline.text import english
from kg_pipeline.text.dates import resolve
from kg_pipeline.text.markdown import Line, lines_of, plain_spaces
from kg_pipeline.text.markers import STATUSES, marker_at, role_of
from kg_pipeline.text.speakers import could_be_speaker, is_speech, speaker_name

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_WEEKDAY = r"(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)|\d\d?/\d\d?"
    rf"|(?:{_WEEKDAY},? )?(?:{_MONTH} \d\d?(?:st|nd|rd|th)?|\d\d? {_MONTH})(?:,? \d{{4}})?"
    rf"|{_WEEKDAY}|(?i:today|yesterday)"
)
_TIME = r"\d\d?:\d\d?(?::\d\d?)?(?:[.,]\d{1,3})?(?: ?[AaPp]\.? ?[Mm]\b\.?)?"
_STAMP = rf"(?:(?P<day>{_DAY})(?:,? at |,? {{1,2}}|T))?(?P<time>{_TIME})(?:Z| (?:UTC|GMT|[A-Z]{{1,2}}[SD]?T)\b)?"
_DATED = rf"(?P<day>\d{{1,4}}[-/.]\d\d?[-/.]\d{{2,4}}),? (?P<time>{_TIME}|\d\d?\.\d\d(?:\.\d\d)?)"
_BOLD = r"[*_]{0,3}"
_WHO = rf"{_BOLD}@?(?P<who>[^\s:：<>\[\]|#*_(][^:：\n\[\]<>*]{{0,70}}?(?: \[\w+\])?){_BOLD}"
_COLON = rf" ?[:：]{_BOLD}"
_END, _NEXT = r"[ \t]*$", r"[ \t]*\n{1,2}[ \t]*"
_BADGE = r"(?: ?:[\w+-]{1,40}:)?(?: {1,2}(?:APP|BOT|WORKFLOW))?"
_BETWEEN = rf"(?:(?:[ \t]*[-–—,·|])?[ \t]+|{_NEXT}|(?<=[a-z]))"

DIRECT_MESSAGE = r"(?im)^[\d:/. \t-]{5,30}From [^\n]{1,200}\((?:direct message|privately)\) ?:"
"""In Zoom's saved chat. It suits both `re` and Polars."""

_DIVIDER = re.compile(rf"\W{{0,12}}(?:{_STAMP}(?:(?:,| --> ){_TIME})?|(?P<date>{_DAY}))\W{{0,12}}")
"""A line that only gives the time or the day."""

_NUMERIC = re.compile(r"(\d\d?)([-/.])(\d\d?)(?:\2(\d{4}|\d\d))?")
_CLOCK = re.compile(r"(?i)(\d+)[:.](\d+)(?:[:.](\d+))?(?:[.,]\d+)?(?: ?([ap]))?")

_HAS_A_TIME = re.compile(r"\d:\d\d|\d\d,? \d\d?\.\d\d|\d --> \d")
_HAS_A_LABEL = re.compile(r"(?m)^[^\n:：]{1,90}[:：]|^[^\n<]{0,30}<\S{1,60}> ")
_FIELD = re.compile(r"\W{0,3}[^\W\d][\w ()/-]{0,30}:\W{0,3}(?:\s|$)")
_DIRECTION_MARKS = dict.fromkeys(map(ord, "\u200e\u200f\u202a\u202c\ufeff"), " ")


class _Layout(NamedTuple):
    opening: re.Pattern[str]
    """From the start of a line to the words, with the groups `who`, `day` and `time` where it has them."""
    is_sure: bool = False
    """Nothing but a conversation looks like it."""
    is_log: bool = False
    """A program wrote the whole file, so a turn lasts until the next."""
    via: str | None = None


def _layout(opening: str, is_sure: bool = False, is_log: bool = False, via: str | None = None) -> _Layout:
    return _Layout(re.compile(rf"[ \t]{{0,4}}(?:{opening})", re.MULTILINE), is_sure, is_log, via)


_MESSAGES = (
    # WhatsApp on Android and on iPhones. Its own notices have no name.
    _layout(rf"{_DATED} [-–] (?:~ ?)?(?:{_WHO}: )?", is_log=True, via="whatsapp"),
    _layout(rf"\[{_DATED}\] (?:~ ?)?{_WHO}: ", is_log=True, via="whatsapp"),
    _layout(rf"\[(?P<time>{_TIME}), (?P<day>{_DAY})\] {_WHO}: ", True, True, "whatsapp"),
    # Zoom's saved chat, its chat window and its saved captions.
    _layout(rf"{_STAMP}\s{{1,3}}From {{1,2}}{_WHO}(?: {{1,2}}[Tt]o {{1,2}}[^:\n]{{1,90}})? ?:", True, True, "meeting"),
    _layout(rf"(?:From )?{_WHO} to Everyone:?[ \t]+\(?{_STAMP}\)?:?{_END}", True, via="meeting"),
    _layout(rf"\[{_WHO}\] {_STAMP}{_END}", True, True, "meeting"),
    # Teams, old and new, and its transcripts.
    _layout(rf"{_BOLD}\[{_STAMP}\]{_BOLD} {_WHO}{_END}", via="teams"),
    _layout(rf"[^\n]{{0,300}} by {_WHO}{_NEXT}(?:(?P=who){_NEXT})?{_STAMP}(?:{_NEXT}(?P=who))?{_END}", via="teams"),
    _layout(rf"{_STAMP} --> {_TIME}{_NEXT}{_WHO}{_END}", via="meeting"),
    # Slack, Meet, Discord and transcription services: a name and a time, on one line or on two.
    _layout(rf"{_WHO}{_BADGE}{_BETWEEN}{_BOLD}[\[(]?{_STAMP}[\])]?:?{_BOLD}{_END}"),
)
"""A line opens a message, in which "Tavi: approved" is only text."""

_LABELS = (
    _layout(rf"(?:[\[(]?{_STAMP}[\])]?[ \t]+)?<[@+ ]?(?P<who>[^\W\d][\w|^\[\]-]{{0,30}})(?::[\w.]+)?>[ \t]+(?=\S)"),
    _layout(rf"{_BOLD}[\[(]?{_STAMP}[\])]?{_BOLD}[ \t]+(?:[-–|][ \t]+)?{_WHO}{_COLON}[ \t]+(?=\S)"),
    _layout(rf"{_WHO} [\[(]?{_STAMP}[\])]?{_BOLD}{_COLON}[ \t]+(?=\S)"),
    _layout(rf"{_WHO}{_COLON}(?:[ \t]+|(?<=：))(?=\S)"),
)
"""A name stands before the words on their own line, as a field's name does."""


def without_direct_messages(text: str) -> tuple[str, int]:
    """With empty lines in their place, and how many there were."""
    whole = rf"{DIRECT_MESSAGE}.*(?:\n(?![\d:/. \t-]{{5,30}}From |#).*)*"
    return re.subn(whole, lambda message: "\n" * message[0].count("\n"), text)


class _Calendar:
    """One file's days. All of them together settle whether the day or the month comes first."""

    def __init__(self, written: list[str], known: date | None) -> None:
        self._known, self._day = known, cache(self._read)
        numeric = [one for one in dict.fromkeys(written) if _NUMERIC.fullmatch(one)]
        readings = {order: [self._numeric(one, order) for one in numeric] for order in ("dmy", "mdy")}
        orders = {order: [day for day in days if day] for order, days in readings.items() if all(days)}
        if len(orders) > 1:
            # Dotted dates are day first, a chat runs forward, and the note's own date is likely one of its days.
            fit = {
                order: (order == "dmy" and "." in "".join(numeric), days == sorted(days), known in days)
                for order, days in orders.items()
            }
            orders = {order: days for order, days in orders.items() if fit[order] == max(fit.values())}
        self._order = next(iter(orders)) if len({tuple(days) for days in orders.values()}) == 1 else None
        self.doubt = None
        if not self._order:
            self.doubt = (
                f'the chat\'s dates, such as "{numeric[0]}", could have the day or the month first, and are not used. '
                'Add a first line with the day of its first message, as "Date: YYYY-MM-DD".'
            )

    def moment(self, day: str | None, time: str | None) -> str | None:
        """In ISO 8601. With no day, a time of day or the time into a recording as HH:MM:SS."""
        found, clock = self._day(day) if day else None, _clock(time, bool(day)) if time else None
        if found:
            return f"{found}T{clock}" if clock and clock < "24" and max(clock.split(":")) < "60" else str(found)
        return clock

    def _read(self, written: str) -> date | None:
        if parts := _NUMERIC.fullmatch(written):
            return self._numeric(written, self._order) if self._order and (parts[4] or self._known) else None
        period = resolve(written, self._known, prefer="past")
        return period.first if period and period.first == period.last else None

    def _numeric(self, written: str, order: str) -> date | None:
        left, _, right, year = next(iter(_NUMERIC.findall(written)))
        day, month = map(int, (left, right) if order == "dmy" else (right, left))
        with suppress(ValueError):
            if year:
                return date(int(year) + 2000 * (len(year) == 2), month, day)
            known = self._known or date(2000, 12, 31)
            return min(
                (date(known.year + step, month, day) for step in (0, -1) if self._known or not step),
                key=lambda one: abs(one - known),
            )
        return None


def _clock(written: str, is_of_a_day: bool) -> str | None:
    if not (parts := _CLOCK.match(written)):
        return None
    hour, minute, second = (int(part or 0) for part in parts.groups()[:3])
    if parts[4]:
        hour = hour % 12 + 12 * (parts[4].lower() == "p")
    elif not parts[3] and not is_of_a_day:
        # "12:31" may be minutes into a recording or an hour of the day.
        return None
    return f"{hour:02}:{minute:02}:{second:02}"


@dataclass
class _Found:
    layout: _Layout
    who: str
    start: int
    words: int
    end: int
    day: str | None
    time: str | None


def with_turns(document: Document, warnings: list[Notice]) -> Document:
    """The same text, with its turns if it has a conversation."""
    has_times = bool(_HAS_A_TIME.search(document.text, document.body_start))
    labels = _HAS_A_LABEL.finditer(document.text, document.body_start)
    if not has_times and not (next(labels, None) and next(labels, None)):
        return document
    body = without_asides(document.text[document.body_start :])
    text = plain_spaces(document.text[: document.body_start] + body).translate(_DIRECTION_MARKS)
    lines = lines_of(text, document.body_start)
    found = _turns(text, lines, _MESSAGES) if has_times else []
    if not _is_chat(text, found) and not _is_dialogue(text, found := _turns(text, lines, _LABELS)):
        return document
    known = date.fromisoformat(document.published_at[:10]) if document.published_at else None
    calendar = _Calendar([one.day for one in found if one.day], known)
    if calendar.doubt:
        warnings.append(Notice(document.id, calendar.doubt))
    turns = [
        Turn(start=one.start, words=one.words, end=one.end, speaker=speaker_name(one.who), at=at)
        for one in found
        for at in [calendar.moment(one.day, one.time)]
    ]
    is_whole = sum(one.end - one.start for one in found) > len(body.strip()) / 2
    via = found[0].layout.via or ("meeting" if found[0].layout in _LABELS else None)
    first_day = next((turn["at"] for turn in turns if "-" in (turn["at"] or "")), None)
    via, day = document.via or (via if is_whole else None), document.published_at or first_day
    return replace(document, turns=turns, via=via, published_at=day)


def _is_chat(text: str, found: list[_Found]) -> bool:
    """An agenda and a program's log have names beside times too, but nobody in them talks."""
    spoken = sum(is_speech(text[one.words : one.end]) for one in found)
    is_known = any(one.layout.via and (one.layout.is_sure or not _is_iso(one.day)) for one in found)
    return bool(found) and (4 * spoken >= len(found) or (is_known and (spoken > 0 or not _is_agenda(found))))


def _is_iso(day: str | None) -> bool:
    return bool(day and day[:4].isdigit())


def _is_agenda(found: list[_Found]) -> bool:
    return all(one.time and re.match(r"\d+:(?:00|15|30|45)(?!:)", one.time) for one in found) and len(found) > 1


def _is_dialogue(text: str, found: list[_Found]) -> bool:
    if len(found) < (2 if len({one.who for one in found}) > 1 else 3):
        return False
    is_dense = sum(one.end - one.start for one in found) >= 0.6 * (found[-1].end - found[0].start)
    return is_dense and 4 * sum(is_speech(text[one.words : one.end]) for one in found) >= len(found)


def _turns(text: str, lines: list[Line], layouts: tuple[_Layout, ...]) -> list[_Found]:
    openings = dict(_openings(text, lines, layouts))
    found: list[_Found] = []
    turn: _Found | None = None
    day = time = None
    paragraph_end = passed = 0
    for line in lines:
        if line.end <= passed:
            continue
        if line.start in openings:
            layout, opening = openings[line.start]
            given = opening.groupdict()
            day, time, passed = given.get("day") or day, given.get("time") or time, opening.end()
            turn = _Found(layout, given["who"], line.start, passed, passed, day, time) if given["who"] else None
            found += [turn] if turn else []
            paragraph_end = 0
            if layouts is _LABELS:
                time = None
        elif line.kind == "text" and (divider := _DIVIDER.fullmatch(line.text)) and _divides(turn):
            day, time = divider["date"] or divider["day"] or day, divider["time"]
            # Slack names a speaker once, and gives their later messages only a time.
            if turn and layouts is _MESSAGES and time:
                found.append(turn := _Found(turn.layout, turn.who, line.start, line.end, line.end, day, time))
            else:
                turn = None
            paragraph_end = 0
        elif turn and _ends(turn, line, layouts is _LABELS):
            # What follows the last message of a pasted chat is the note's own text again.
            turn.end, turn = paragraph_end or turn.end, None
        elif turn and line.kind == "blank" and turn.end > turn.words and not turn.layout.is_log:
            paragraph_end = paragraph_end or turn.end
        if turn and line.end > turn.words and line.kind != "blank":
            turn.end = line.start + len(line.text.rstrip())
    if turn:
        turn.end = paragraph_end or turn.end
    for one in found:
        one.words = one.end - len(text[one.words : one.end].lstrip())
    return [one for one in found if one.words < one.end]


def _divides(turn: _Found | None) -> bool:
    """As the whole of a message, "Friday" or "10:30" is an answer."""
    return not turn or (turn.end > turn.words and not turn.layout.is_log)


def _ends(turn: _Found, line: Line, is_labelled: bool) -> bool:
    if turn.layout.is_log:
        return False
    if is_labelled:
        return line.kind in ("blank", "heading", "label") or bool(_FIELD.match(line.text))
    return line.kind == "heading"


def _openings(
    text: str, lines: list[Line], layouts: tuple[_Layout, ...]
) -> Iterator[tuple[int, tuple[_Layout, re.Match[str]]]]:
    matches = [
        (layout, opening)
        for line in _outside_lists(lines)
        if layouts is _LABELS or _HAS_A_TIME.search(text, line.start, line.end + 160)
        for layout in layouts
        if (opening := layout.opening.match(text, line.start))
    ]
    uses = Counter(who for _, who in {(opening.start(), opening["who"]) for _, opening in matches})
    named = {who for who, count in uses.items() if who and could_be_speaker(who, recurs=count > 1)}
    # A name that is passed over would leave its words to the speaker before, so the layout vouches for it.
    shapes = {_shape(opening) for _, opening in matches if layouts is _MESSAGES and opening["who"] in named}
    taken, openers = 0, Counter(layout for layout, _ in matches)
    for layout, opening in matches:
        who, at = opening["who"], opening.start("who")
        if opening.start() < taken or (who and (role_of(who) or marker_at(text, at, at + 80))):
            continue
        if who and openers[layout] == 1 and opening[0].count(who) == 1 and f" by {who}" in opening[0]:
            # A byline.
            continue
        is_free = layout.is_sure or (layout.is_log and not _is_iso(opening["day"])) or text[at - 1 : at] == "<"
        if not who or is_free or who in named or (_shape(opening) in shapes and (layout.via or _is_label(who))):
            taken = opening.end()
            yield opening.start(), (layout, opening)


def _shape(opening: re.Match[str]) -> str:
    return re.sub(r"\w+", "_", opening[0].replace(opening["who"], "_"))


def _is_label(who: str) -> bool:
    """As "see you at 10:30" is not."""
    words = who.casefold().split()
    return len(words) < 5 and english.FUNCTION_WORDS.isdisjoint(words)


def _outside_lists(lines: list[Line]) -> Iterator[Line]:
    """Under "Action items" or "Present", a name before a colon is an owner or an attendee."""
    in_section = in_list = False
    before = None
    for line in lines:
        if line.kind == "heading":
            in_section = role_of(line.title) not in (None, *STATUSES)
        elif line.kind == "blank":
            in_list &= before is not None and before.kind == "label"
        elif len(line.text) < 50 and role_of(line.text) in ("tasks", "decisions", "decision", "approvals"):
            in_list = True
        elif line.kind in ("text", "label") and (not (in_section or in_list) or _HAS_A_TIME.search(line.text[:90])):
            yield line
        before = line
