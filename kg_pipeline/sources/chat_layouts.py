"""How chat and meeting programs open a turn, in what they save and in what is pasted from them."""

import re
from typing import NamedTuple

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_WEEKDAY = r"(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}"
DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)|\d\d?/\d\d?"
    rf"|(?:{_WEEKDAY},? )?(?:{_MONTH} \d\d?(?:st|nd|rd|th)?|\d\d? {_MONTH})(?:,? \d{{4}})?"
    rf"|{_WEEKDAY}|(?i:today|yesterday)"
)
_TIME = r"\d\d?:\d\d?(?::\d\d?)?(?:[.,]\d{1,3})?(?: ?[AaPp]\.? ?[Mm]\b\.?)?"
_STAMP = rf"(?:(?P<day>{DAY})(?:,? at |,? {{1,2}}|T))?(?P<time>{_TIME})(?:Z| (?:UTC|GMT|[A-Z]{{1,2}}[SD]?T)\b)?"
_DATED = rf"(?P<day>\d{{1,4}}[-/.]\d\d?[-/.]\d{{2,4}}),? (?P<time>{_TIME}|\d\d?\.\d\d(?:\.\d\d)?)"
_BOLD = r"[*_]{0,3}"
_WHO = rf"{_BOLD}@?(?P<who>[^\s:：<>\[\]|#*_(][^:：\n\[\]<>*]{{0,70}}?(?: \[\w+\])?){_BOLD}"
_COLON = rf" ?[:：]{_BOLD}"
_END, _NEXT = r"[ \t]*$", r"[ \t]*\n{1,2}[ \t]*"
_BADGE = r"(?: ?:[\w+-]{1,40}:)?(?: {1,2}(?:APP|BOT|WORKFLOW))?"
_BETWEEN = rf"(?:(?:[ \t]*[-–—,·|])?[ \t]+|{_NEXT}|(?<=[a-z]))"


class Layout(NamedTuple):
    opening: re.Pattern[str]
    """From the start of a line to the words, with the groups `who`, `day` and `time` where it has them."""
    is_sure: bool = False
    """Nothing but a conversation looks like it."""
    is_log: bool = False
    """A program wrote the whole file, so a turn lasts until the next."""
    via: str | None = None


def _layout(opening: str, is_sure: bool = False, is_log: bool = False, via: str | None = None) -> Layout:
    return Layout(re.compile(rf"[ \t]{{0,4}}(?:{opening})", re.MULTILINE), is_sure, is_log, via)


MESSAGES = (
    # WhatsApp on Android and on iPhones. Its own notices have no name.
    _layout(rf"{_DATED} [-–] (?:~ ?)?(?:{_WHO}: )?", is_log=True, via="whatsapp"),
    _layout(rf"\[{_DATED}\] (?:~ ?)?{_WHO}: ", is_log=True, via="whatsapp"),
    _layout(rf"\[(?P<time>{_TIME}), (?P<day>{DAY})\] {_WHO}: ", True, True, "whatsapp"),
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

LABELS = (
    _layout(rf"(?:[\[(]?{_STAMP}[\])]?[ \t]+)?<[@+ ]?(?P<who>[^\W\d][\w|^\[\]-]{{0,30}})(?::[\w.]+)?>[ \t]+(?=\S)"),
    _layout(rf"{_BOLD}[\[(]?{_STAMP}[\])]?{_BOLD}[ \t]+(?:[-–|][ \t]+)?{_WHO}{_COLON}[ \t]+(?=\S)"),
    _layout(rf"{_WHO} [\[(]?{_STAMP}[\])]?{_BOLD}{_COLON}[ \t]+(?=\S)"),
    _layout(rf"{_WHO}{_COLON}(?:[ \t]+|(?<=：))(?=\S)"),
)
"""A name stands before the words on their own line, as a field's name does."""

DIRECT_MESSAGE = r"(?im)^[\d:/. \t-]{5,30}From [^\n]{1,200}\((?:direct message|privately)\) ?:"
"""In Zoom's saved chat. It suits both `re` and Polars."""

DIVIDER = re.compile(rf"\W{{0,12}}(?:{_STAMP}(?:(?:,| --> ){_TIME})?|(?P<date>{DAY}))\W{{0,12}}")
"""A line that only gives the time or the day."""


def without_direct_messages(text: str) -> tuple[str, int]:
    """With empty lines in their place, and how many there were."""
    whole = rf"{DIRECT_MESSAGE}.*(?:\n(?![\d:/. \t-]{{5,30}}From |#).*)*"
    return re.subn(whole, lambda message: "\n" * message[0].count("\n"), text)
