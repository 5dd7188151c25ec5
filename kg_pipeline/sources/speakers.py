"""Who is speaking on a line of minutes, a chat log or a transcript."""

import re
from typing import NamedTuple

from kg_pipeline.model import english
from kg_pipeline.sources.conventions import role_of

_TIME = r"[\[(]?(?:\d{4}-\d\d-\d\d[ T]|\d\d?[/.]\d\d?[/.]\d{2,4},? )?\d{1,2}:\d\d(?::\d\d)?(?:\s?[APap][Mm])?[\])]?"
TIMESTAMP = re.compile(rf"\s*{_TIME}\s+(?:[-|]\s+)?")
NICK = re.compile(r"\s*<[@+ ]?([^\W\d][\w|^\[\]-]{0,30})(?::[\w.]+)?>[ \t]+")
_NAME = r"[^\W\d_][\w'’.\u0300-\u036f-]{0,30}"
_LABELLED = re.compile(
    rf"\s*@?({_NAME}(?: {_NAME}){{0,3}}?)(?:\s{{1,3}}(?:said|says|wrote|replied|added)\s?(?::|,(?=\s*[\"“]))"
    rf"|(?:\s{{0,3}}(?:\([^()\n]{{1,40}}\)|{_TIME}))?\s{{0,3}}[:：])\s+(?=\S)"
)
# Chat apps paste a line of the name and the time above each message.
_BYLINE = re.compile(rf"({_NAME}(?: {_NAME}){{0,3}}?)\s+{_TIME}\s*$")
_SPEECH = re.compile(
    r"[\"“]|[+-][01]\b|.*?(?:\b(?:I|[Ww]e|[Yy]ou|[Ll]et['’]s|[Yy]es|[Nn]o|[Aa]pproved|[Aa]greed|[Rr]ejected|OK)\b|\?)"
)
_PARTICLES = frozenset({"de", "da", "di", "del", "van", "von", "der", "den", "la", "le", "al", "bin"})
_ASIDES = frozenset({"fyi", "btw", "imo", "tbd", "tbc", "aob", "ok", "no", "yes", "why", "who", "how", "all", "re"})
_SURE, _LIKELY = 0.99, 0.6


class Name(NamedTuple):
    start: int
    end: int


def _could_be_name(word: str) -> bool:
    return word[0].isupper() and not english.is_common(word) and not english.CALENDAR.fullmatch(word.casefold())


def speaker_at(text: str, plain: str, start: int, end: int) -> tuple[Name, float, int] | None:
    """The speaker, how sure it is that this is one, and where their words begin."""
    if nick := NICK.match(plain, start, end):
        return Name(*nick.span(1)), _SURE, nick.end()
    byline = _BYLINE.match(plain, start, end)
    if byline and all(map(_could_be_name, byline[1].split())):
        return Name(*byline.span(1)), _SURE, end
    found = _LABELLED.match(plain, start, end)
    if not found or role_of(found[1]):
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
    is_given_name = words[0] in ("Will", "May", "Mark", "Grant", "Don") and speech
    is_initials = (
        1 < len(found[1]) < 4 and found[1].isupper() and found[1].casefold() in english.FUNCTION_WORDS - _ASIDES
    )
    if not (is_given_name or is_initials) and (not common or common[-1]):
        return None
    if not speech and len(said.split()) < 3:
        return None
    return name, _SURE if speech else _LIKELY, found.end()
