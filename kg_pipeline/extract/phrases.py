"""Whole names and noun phrases, found without a model."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kg_pipeline.extract.relations.posts import JOBS, QUALIFIERS
from kg_pipeline.schema.findings import Mention
from kg_pipeline.text import english
from kg_pipeline.text.currencies import AFTER_NUMBER
from kg_pipeline.text.date_forms import MONTH_NAME
from kg_pipeline.text.numerals import COUNTED, MAGNITUDE
from kg_pipeline.text.quantities import read_quantities

# The number that tells a thing from others of its name: "Inspection Order 7741", "Pump Station No. 7".
_NUMBERED = re.compile(
    r"(?P<words>(?:[ \xa0][A-Z][a-z]{1,20}){0,5}?)"
    r"(?:(?P<sign>,?[ \xa0](?:(?:Nos?|Nr|no|nr)\.?|[Nn]umber|№)[ \xa0]?|[ \xa0]?#[ \xa0]?|(?<=[A-Z])-|"
    r"(?<=\bNo)\.[ \xa0]?)|[ \xa0]|\n(?!\d+[.)]))"
    r"(?P<number>(?:[A-Z]{1,4}-?|v)?\d++(?:[-./][A-Z]{0,4}\d++){0,4}+(?:-?[A-Z]|[a-jl-z](?<!\d0s))?)(?![\w%]|[,:]\d)"
)
_MEASURE = re.compile(
    rf"(?ai)[ ]?(?:%|per ?cent|[ap]\.?m\b|{AFTER_NUMBER}(?<!all)|{MAGNITUDE}|(?!(?-i:may)){MONTH_NAME})"
)
_COUNTED = re.compile(rf"(?a:(?: (?-i:[a-z]{{3,12}}))??{COUNTED})")
_VERB = re.compile(r" (?:is|was|has|had|will|does|did|can|[a-z]{3,}ed)\b")
_RECIPIENT = re.compile(
    r"(?i)\b(?:g[ia]ves?|pa(?:id|ys?)|sen[dt]s?|sold|(?:offer|owe|charge|refund|bill|quote|grant)\w*) (?:the )?$"
)
_YEAR = re.compile(r"(?:19|20)\d\d")
_LABELS = english.words(
    """act agreement amendment annex appendix article batch bay berth bill block build building bulletin case change
    chapter claim contract directive dock edition flight floor form gate hall incident invoice issue item level licence
    license line lot milestone mission model notice option order part permit phase pier plan plant platform policy
    project proposal protocol regulation release report request resolution room route rule schedule section site sprint
    stage standard station step terminal ticket tier track unit version ward warehouse zone"""
)

CONFIDENCE = 0.6
"""Of every fact that a pattern finds."""
_HINT = 0.3

_TOKEN = re.compile(r"`[^`\s]{2,80}`|[^\W_](?:[\w\u0300-\u036f]|[-'’.&/](?=\w))*(?:\+\+|#(?!\w))?")
_CLITIC = re.compile(r"['’](?:s|ll|d|ve|re|m|t)$", re.IGNORECASE)
_ADJECTIVE = re.compile(r"(?<=\w)-(?:based|born|owned|led|backed|funded|run|made|area|style)$")
_FULL_STOP = re.compile(r"(?: (?!\.\s*$))?\.(?![\w.])")
_INITIALS = re.compile(r"[A-Z](?:\.[A-Z])*")
_AFTER_INITIAL = re.compile(r"\.| [A-Z]{5}")
_GAP = re.compile(r"[ \xa0]|[ \t]*\n[ \t>]*")
_PARTICLE = re.compile(r" (?:&|de|del|della|da|di|du|la|le|al|bin|van|von|der|den|ter|van de[rn]?|de la) ")
_INSTITUTIONS = re.compile(
    r"University|Bank|Department|Ministry|Institute|Board|Office|Council|School|Port|Isle|City|District"
)
_COMPANY_SUFFIX = re.compile(r"(?:Inc|Ltd|LLC|Corp|GmbH|PLC|LLP|Jr|Sr)")
_VERSION = re.compile(r"v?\d{1,5}(?:\.\d+)*")
_AFTER_VERSION = re.compile(
    rf"\s*(?:[,.;:)!?](?!\d)|$|{english.any_of(english.FUNCTION_WORDS)}|(?:uses|depends|requires|runs|replaces)\b)"
)
_LONGEST_PHRASE = 5
_Token = tuple[int, int, str]
_BEFORE_FIGURE = re.compile(r"[A-Z][A-Za-z]{0,3}(?=\.? ?\d)")
_AND = re.compile(r"\s*(?:,\s*(?:and\s+)?|and\s+|&\s+|/\s*)(?:the\s+)?")


def number_after(text: str, start: int, end: int) -> re.Match[str] | None:
    """The rest of the name at `start`, up to its number. Its group `words` has those that stand before the number."""
    rest = _NUMBERED.match(text, end)
    if not rest or _MEASURE.match(text, rest.end()):
        return None
    words = rest["words"].casefold().split()
    if any(word in english.FUNCTION_WORDS or english.CALENDAR.fullmatch(word) for word in words):
        return None
    if english.CALENDAR.fullmatch(rest["number"].casefold()) or re.fullmatch(r"\d{4}-\d\d-\d\d", rest["number"]):
        return None
    last = text[start : rest.end("words")].casefold().split()[-1]
    is_recipient = _RECIPIENT.search(text, max(start - 16, 0), start)
    if rest["sign"] or last in _LABELS:
        is_count = not rest["sign"] and is_recipient and _COUNTED.match(text, rest.end())
        return None if is_count else rest
    # After any other word it may count what follows, as in "sent Quorvane 12 laptops", or be a score or a sum.
    is_other = is_recipient or text[end] == "\n"
    is_subject = _VERB.match(text, rest.end()) and not re.search(
        r"(?i)\b(?:in|at|from|for|of) $", text[max(start - 6, 0) : start]
    )
    is_plain = rest["number"].isdigit() and (len(rest["number"]) < 4 or _YEAR.fullmatch(rest["number"]))
    return rest if not is_other and (is_subject or not (is_plain or _COUNTED.match(text, rest.end()))) else None


class Phrase(NamedTuple):
    start: int
    end: int
    kind: str = "name"
    """"name", "code", or "topic" for a common noun phrase."""

    def mention(self, text: str, hint: str | None = None) -> Mention:
        """`hint` is the type that the phrase's place in its sentence suggests."""
        name = " ".join(re.sub(r"\n[ \t>]*", " ", text[self.start : self.end]).split())
        if self.kind != "name":
            return Mention(name, self.kind, self.start, self.end, CONFIDENCE if self.kind == "code" else _HINT)
        return Mention(name, hint, self.start, self.end, _HINT)


def _tokens(text: str, start: int, end: int) -> list[_Token]:
    tokens = []
    for found in _TOKEN.finditer(text, start, end):
        word = word if (word := found[0]).isalnum() else _CLITIC.sub("", word)
        tokens.append((found.start(), found.start() + len(word), word))
    return tokens


def _is_capitalised(word: str) -> bool:
    return word[0].isupper() or (word[0].isalpha() and any(letter.isupper() for letter in word[1:3]))


def names_in(text: str, start: int, end: int) -> list[Phrase]:
    """Runs of capitalised words, and code spans, in one sentence."""
    tokens = _tokens(text, start, end)
    runs: list[list[_Token]] = []
    found = []
    for before, token in zip([None, *tokens], tokens, strict=False):
        at, stop, word = token
        # Most words, and neither a name nor a version.
        if word.isalpha() and word.islower():
            continue
        last = runs[-1][-1] if runs else None
        if word[0] == "`":
            found.append(Phrase(at + 1, stop - 1, "code"))
        elif (word == "May" and before and before[2][0].isdigit()) or is_currency(text, at):
            continue
        elif _is_capitalised(word):
            if adjective := _ADJECTIVE.search(word):
                token = at, at + adjective.start(), word[: adjective.start()]
            if last and _continues(text, last, token):
                runs[-1].append(token)
            else:
                runs.append([token])
        elif last and last is before and text[last[1] : at] == " " and _is_version(text, token, end):
            runs[-1].append(token)
    opening = tokens[0][0] if tokens else start
    names = (_trimmed(text, part, opening) for run in runs for part in _between_titles(text, run))
    return sorted(found + [_completed(text, name, end) for name in names if name])


def is_currency(text: str, at: int) -> bool:
    """As the capitals of "SEK 70,000" are, which look like a name."""
    money = _BEFORE_FIGURE.match(text, at)
    return money is not None and any(one.startswith(money[0]) for one in read_quantities(text[at : at + 30]).written)


def _completed(text: str, name: Phrase, end: int) -> Phrase:
    rest = number_after(text, name.start, name.end)
    is_its_own = rest is not None and not rest["words"] and rest.end() <= end
    return name._replace(end=rest.end() if rest and is_its_own else with_stop(text, name.start, name.end))


def with_stop(text: str, start: int, end: int) -> int:
    """The end of a name, past the full stop of a closing abbreviation: "Inc.", "Jr.", "S.A."."""
    stop = _FULL_STOP.match(text, end)
    if not stop or start == end:
        return end
    last = text[start:end].rsplit(maxsplit=1)[-1]
    is_region = english.REGION.fullmatch(last) and ("." in last or text[max(start - 2, 0) : start] == ", ")
    return stop.end() if (is_region or english.SUFFIX.fullmatch(last)) and last[-1] != "." else end


def _between_titles(text: str, run: list[_Token]) -> Iterator[list[_Token]]:
    """Both names in "Quorvane Vice President Isbet Marlune"."""
    words = [token[2].casefold().removeprefix("ex-") for token in run]
    if all(word in JOBS or word in QUALIFIERS for word in words) and words[-1] in JOBS:
        return
    part: list[_Token] = []
    for n, (token, word) in enumerate(zip(run, words, strict=True)):
        is_abbreviated = word in english.ABBREVIATED_TITLES and text[token[1] : token[1] + 1] == "."
        if word in english.TITLES or is_abbreviated or (word in JOBS and len(run) - n > 2):
            while part and part[-1][2].casefold() in QUALIFIERS | JOBS:
                part.pop()
            yield part
            part = []
        else:
            part.append(token)
    yield part


def _is_version(text: str, token: _Token, end: int) -> bool:
    """A number belongs to the name before it, unless it counts what follows."""
    return bool(_VERSION.fullmatch(token[2]) and _AFTER_VERSION.match(text, token[1], end))


def _continues(text: str, last: _Token, token: _Token) -> bool:
    gap, word = text[last[1] : token[0]], token[2]
    if word == "I" and not _AFTER_INITIAL.match(text, token[1]):
        return False
    return bool(
        _GAP.fullmatch(gap)
        or _PARTICLE.fullmatch(gap)
        or (gap == ". " and (_INITIALS.fullmatch(last[2]) or last[2] in ("St", "Mt", "Ft")))
        or (gap in (" of ", " of the ") and _INSTITUTIONS.fullmatch(last[2]))
        or (gap == ", " and _COMPANY_SUFFIX.fullmatch(word))
    )


def _trimmed(text: str, run: list[_Token], opening: int) -> Phrase | None:
    """Without the words that are capitalised only because they open a sentence, or are a date."""

    def is_no_name(token: _Token) -> bool:
        word = token[2].casefold()
        if len(word) == 1 and word.isalpha() and text.startswith(". ", token[1]) and len(run) > 1:
            return False
        return word in english.FUNCTION_WORDS or bool(english.CALENDAR.fullmatch(word)) or word[0].isdigit()

    if run and run[0][2] in ("Former", "Born"):
        run = run[1:]
    first = run[0][2].casefold() if run and run[0][0] == opening else ""
    if first and (
        english.is_common(first) or first.removesuffix("ed") in english.VERBS or first.endswith(("ded", "ted"))
    ):
        run = run[1:] if len(run) == 1 or first in english.VERBS or first.endswith("ed") else run
    # Will, May and Don are people too, when a surname follows.
    while (
        run and is_no_name(run[0]) and not (run[0][2] in ("Will", "May", "Don") and run[1:] and not is_no_name(run[1]))
    ):
        run = run[1:]
    while run and is_no_name(run[-1]) and not _VERSION.fullmatch(run[-1][2]):
        run = run[:-1]
    return Phrase(run[0][0], run[-1][1]) if run and run[-1][1] - run[0][0] > 1 else None


def noun_phrase_at(text: str, start: int, end: int) -> Phrase | None:
    """The words from `start` up to the first that cannot belong to a noun phrase, less its determiner and numbers."""
    words: list[_Token] = []
    reached = start
    for at, stop, word in _tokens(text, start, min(end, start + 160)):
        folded, gap = word.casefold(), text[reached:at].strip(" \t\n$€£%")
        if gap not in ("", "'s", "’s") or word[0] == "`":
            break
        reached = stop
        if not words and (folded in english.DETERMINERS or word[0].isdigit() or english.CALENDAR.fullmatch(folded)):
            continue
        if folded in english.FUNCTION_WORDS or (words and _is_participle(text, folded, stop, end)):
            break
        words.append((at, stop, word))
    if not 0 < len(words) <= _LONGEST_PHRASE or words[-1][1] - words[0][0] < 3:
        return None
    return Phrase(words[0][0], words[-1][1], "topic")


def _is_participle(text: str, word: str, stop: int, end: int) -> bool:
    """In "a firm based in Essary" and "a tool using the API", it starts a clause of its own."""
    if not word.endswith(("ed", "ing")) and word not in ("written", "built", "made", "known", "run"):
        return False
    following = _tokens(text, stop, min(end, stop + 40))[:1]
    if not following or text[stop : following[0][0]].strip():
        return False
    return following[0][2][0].isupper() or following[0][2] in english.PREPOSITIONS | english.DETERMINERS


def listed_from(text: str, names: list[Phrase], first: int) -> list[Phrase]:
    """The name at index `first` and those listed after it: "A, B and C"."""
    last = closed = first
    while last + 1 < len(names) and (gap := _joiner(text, names[last], names[last + 1])):
        last += 1
        closed = last if gap.strip() != "," else closed
    return names[first : closed + 1]


def listed_up_to(text: str, names: list[Phrase], last: int) -> list[Phrase]:
    """The name at index `last` and those listed before it."""
    first = last
    while first and (gap := _joiner(text, names[first - 1], names[first])):
        if first == last and gap.strip() == ",":
            break
        first -= 1
    return names[first : last + 1]


def _joiner(text: str, left: Phrase, right: Phrase) -> str | None:
    gap = text[left.end : right.start].replace("`", "")
    return gap if _AND.fullmatch(gap) else None
