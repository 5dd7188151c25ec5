"""Speakers: their names as programs write them, and who is speaking on a line of a note."""

import re
from typing import NamedTuple

from kg_pipeline.schema import limits
from kg_pipeline.text import english
from kg_pipeline.text.markers import role_of

_TIME = r"[\[(]?(?:\d{4}-\d\d-\d\d[ T]|\d\d?[/.]\d\d?[/.]\d{2,4},? )?\d{1,2}:\d\d(?::\d\d)?(?:\s?[APap][Mm])?[\])]?"
TIMESTAMP = re.compile(rf"\s*{_TIME}\s+(?:[-|]\s+)?")
_NICK = re.compile(r"\s*<[@+ ]?([^\W\d][\w|^\[\]-]{0,30})(?::[\w.]+)?>[ \t]+")
_NAME = r"[^\W\d_][\w'’.\u0300-\u036f-]{0,30}"
_LABELLED = re.compile(
    rf"\s*@?({_NAME}(?: {_NAME}){{0,3}}?)(?:\s{{1,3}}(?:said|says|wrote|replied|added)\s?(?::|,(?=\s*[\"“]))"
    rf"|(?:\s{{0,3}}(?:\([^()\n]{{1,40}}\)|{_TIME}))?\s{{0,3}}[:：])\s+(?=\S)"
)
_SPEECH = re.compile(
    r"[\"“]|[+-][01]\b|.*?(?:\b(?:I|[Ww]e|[Yy]ou|[Ll]et['’]s|[Yy]es|[Nn]o|[Aa]pproved|[Aa]greed|[Rr]ejected|OK)\b|\?)"
)
_PARTICLES = frozenset({"de", "da", "di", "del", "van", "von", "der", "den", "la", "le", "al", "bin"})
_ASIDES = frozenset({"fyi", "btw", "imo", "tbd", "tbc", "aob", "ok", "no", "yes", "why", "who", "how", "all", "re"})
_GIVEN_NAMES = ("Will", "May", "Mark", "Grant", "Don")
_PROPERTIES = english.words(
    """created edited modified published posted assigned completed reviewed submitted requested received issued
    recorded exported generated scheduled archived attached verified vendor supplier company invoice solution"""
)
_WORD = re.compile(_NAME)
_UNNAMED = re.compile(
    r"(?i)(?:speaker|participant|person|guest|user)[ _]\w{1,2}|\+\d[\d ()‑-]{6,20}"
    r"|customer|client|caller|agent|host|guest|interviewer|candidate"
)
_TALK = re.compile(
    r"(?i)\?|\+1|\b(?:i|we|you|me|my|let['’]?s|yes|yeah|yep|ok|okay|sure|thanks|please|hi|hello|sorry|approved|agreed)\b"
)
_ADDED = re.compile(
    r"(?i)\s*[(\[](?:unverified|verified|guest|external|ext|extern[eo]?|gast|invité|deactivated|(?:co-)?host|me|you"
    r"|organi[sz]er|presenter|presenting|direct message|via [^()]{1,60}|(?:s?he|they)(?: ?/ ?\w{2,6}){1,2})[)\]]"
    r"|(?<=\S) (?-i:via) \S.*"
)
_SURNAME_FIRST = re.compile(r"([\w'’-]+), (?!(?:Inc|Ltd|LLC|Jr|Sr|PhD|MD|[A-Z]{2,4})\b)([\w'’-]+(?: \w\.?)?)")
_SURE, _LIKELY = 0.99, 0.6


class Name(NamedTuple):
    start: int
    end: int


def speaker_name(written: str) -> str | None:
    """The person, without what a program adds to their name.

    People choose their own names, so a name can be an attempt at a second speaker or a heading too.
    """
    name = " ".join(re.sub(r"[:>]|[#!](?=(?i:topic))", " ", written[:1000]).split()).lstrip("#`~ ")
    name = _ADDED.sub("", name).strip() or name
    name = name[1:-1] if len(name) > 2 and name[0] == name[-1] and name[0] in "'\"" else name
    if turned := _SURNAME_FIRST.fullmatch(name):
        name = f"{turned[2]} {turned[1]}"
    name = name.lstrip("#`~ ")[: limits.LONGEST_SPEAKER].rstrip()
    return f"({name})" if name.casefold() == "topic" else name or None


def could_be_speaker(label: str, *, recurs: bool) -> bool:
    """Whether a label in a conversation is somebody. If it `recurs`, a name such as Oda Price passes too."""
    name = re.sub(r"\s*\(.*?\)|\s+@[\w.-]+$", "", speaker_name(label) or "")
    if len(sides := re.split(r"\s*\|+\s*| [-–—] ", name)) == 2:
        # A person and their employer, in either order. "Action - Tavi" is neither.
        is_named = all(side[:1].isalnum() and not english.is_common(side) for side in sides)
        return is_named and any(could_be_speaker(side, recurs=recurs) for side in sides)
    if _UNNAMED.fullmatch(name):
        return recurs or " " in name
    words = [word for word in name.split() if word not in _PARTICLES]
    if not 0 < len(words) < 5 or len(name) < 2 or not all(map(_WORD.fullmatch, words)):
        return False
    if len(words) > 1 and any(word.islower() for word in words) and not (recurs and name.islower() and len(words) < 3):
        return False
    common = [english.is_common(word) or bool(english.CALENDAR.fullmatch(word.casefold())) for word in words]
    is_initials = recurs and len(name) < 4 and name.isupper() and name.casefold() not in _ASIDES
    if words[0] in _GIVEN_NAMES or is_initials:
        return True
    if words[-1].casefold() in _PROPERTIES or (len(words) > 1 and words[0].casefold() in english.FUNCTION_WORDS):
        return False
    return not common[-1] or (recurs and not common[0])


def is_speech(words: str) -> bool:
    return bool(_TALK.search(words, 0, 400))


def speaker_at(text: str, plain: str, start: int, end: int) -> tuple[Name, float, int] | None:
    """The speaker, how sure it is that this is one, and where their words begin."""
    if nick := _NICK.match(plain, start, end):
        return Name(*nick.span(1)), _SURE, nick.end()
    found = _LABELLED.match(plain, start, end)
    if not found or role_of(found[1]) or found[1].split()[-1].casefold() in _PROPERTIES:
        return None
    name, said = Name(*found.span(1)), plain[found.end() : end]
    words = found[1].split()
    while len(words) > 1 and words[0].casefold().rstrip(".") in english.TITLES:
        name = Name(name.start + len(words.pop(0)) + 1, name.end)
    speech = bool(_SPEECH.match(said))
    if found[1].islower():
        # A lower-case label is as often a field's name, unless it is set off or a time comes before it.
        set_off = text[max(name.start - 1, 0)] in "*@" or TIMESTAMP.fullmatch(
            plain[plain.rfind("\n", 0, start) + 1 : start]
        )
        if len(words) > 1 or not (set_off or speech):
            return None
    elif not all(word != word.lower() or word in _PARTICLES for word in words):
        return None
    common = [english.is_common(word) for word in words if len(word.rstrip(".")) > 1]
    is_given_name = words[0] in _GIVEN_NAMES and speech
    is_initials = (
        1 < len(found[1]) < 4 and found[1].isupper() and found[1].casefold() in english.FUNCTION_WORDS - _ASIDES
    )
    if not (is_given_name or is_initials) and (not common or common[-1]):
        return None
    # A property's value is a date, a name or a list of them.
    if not speech and (len(said.split()) < 3 or not re.search(r"(?<!\S)(?!(?:at|[ap]m)\b)[a-z]", said)):
        return None
    return name, _SURE if speech else _LIKELY, found.end()
