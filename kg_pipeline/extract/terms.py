"""The context of a statement: when it holds, why, by which channel and under which policy. All as written."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from kg_pipeline.extract.relations.verbs import Time
from kg_pipeline.text.date_forms import MILESTONE, SEASON, dates_in, durations_in
from kg_pipeline.text.quantities import read_quantities

_SHORT_DATE = re.compile(r"(?<![\w/.])\d\d?/\d\d?\b(?!/)")
"""A day and a month in an unknown order: kept as written, and unreadable."""
# Each of these cues ends where its date begins.
_UNTIL = re.compile(
    r"(?i)\b(?:until|till?|through|thru|expir(?:es?|ing|y)(?:\s+(?:on|in|at|after))?|end(?:s|ing)?(?:\s+(?:on|in|at))?"
    r"|(?:valid|good)\s+(?:up\s+)?to|up\s+to(?=\s+\D)|for(?=\s+(?:the\s+)?rest\s+of)):?\s+(?:the\s+)?"
)
_FROM = re.compile(
    r"(?i)\b(?:effective(?:\s+(?:from|on|in))?|(?:starting|starts|beginning)(?:\s+(?:on|in|from))?|as\s+of|since|from)"
    r":?\s+(?:the\s+)?"
)
_RANGE = re.compile(r"(?i)\b(?:from|between|valid)\s+(?:the\s+)?")
_RANGE_LINK = re.compile(r"\s*(?:to|and|[–—]|\s-\s)\s*")
_IS_RANGE = re.compile(r"\w[-–][A-Z]|\d–\d|[a-z] \d\d?-\d")
_DURING = re.compile(r"(?i)\b(?:valid|good)\s+(?:for|in|during)\s+(?:the\s+)?")
_LASTING = re.compile(
    r"(?i)\b(?:for\s+(?:the\s+(?:next|first)\s+|another\s+(?!day|week|month|quarter|year)|up\s+to\s+)?|valid\s+|expires\s+(?:in|after)\s+)"
)
_COUNTED_FROM = re.compile(r"(?i)\s+from\s+")
_WHEN = re.compile(r"(?i)^\W*|\bon\s+")
_IS_PAST = re.compile(r"(?i)\b(?:yesterday|today|ago|last)\b(?! \w+ (?:of|in)\b)")
# A bound that is no date is still a bound, and a rule must not take it for absent.
_CLAUSE = r"((?:[^\s.,;:!?()]|[.,:](?=\d))+(?:[ ](?!(?:and|but|because|so)\b)(?:[^\s.,;:!?()]|[.,:](?=\d))+){0,7})"
_TO_NO_DATE = re.compile(rf"\s+to\s+(?=the\s(?:\S+\s)??(?i:{SEASON}|{MILESTONE}|end|start|day|date|time)\b){_CLAUSE}")
_BETWEEN, _AND_NO_DATE = re.compile(r"(?i)\bbetween\s+(?:the\s+)?"), re.compile(rf"\s+and\s+(?=the\s){_CLAUSE}")
_FROM_NO_DATE = re.compile(
    r"\b(?:[Ff]rom|[Bb]etween)\s+(?!now\b)((?:the\s+)?[a-z]{3,20})\s+(?:to|and|until|through)\s+$"
)
_SEASONS = f"{SEASON}|{MILESTONE}"
_OPEN_END = re.compile(
    r"(?i)\b(?:(?:until|(?<!the\s)till|(?:valid|good|runs|running)\s+(?:through|thru)|expir(?:es|ing)(?:\s+(?:on|in|at|with))?"
    rf"|(?:valid|good)\s+(?:up\s+)?to(?=\s+the\b)|end(?:s|ing)(?=\s+(?:when|once|after|upon)\s)"
    rf"|through(?=\s+(?:the\s+)?(?:rest\s+of|(?:(?:next|this|contract|their)\s+)?(?:{_SEASONS}))(?![\w-]))):?\s+"
    r"|(?=(?:for\s+(?:the\s+(?:rest|remainder|duration|life|term)\s+of|as\s+long\s+as|the\s+next\s+(?:week|month|quarter|year))"
    rf"|valid\s+(?:for\s+(?:the\s+)?(?:{_SEASONS})|during|while))\b))" + _CLAUSE
)
_OPEN_START = re.compile(
    r"(?i)\b(?:(?:valid\s+from|effective\s+from|as\s+of(?!\s+(?:right\s+)?now))\s+"
    r"|(?:effective|starting|starts|beginning)\s+(?=(?:upon|after|when|once|(?:on|at|from)(?=\s+(?!\d|scratch|least)[a-z]))\s))"
    + _CLAUSE
)
_REASON = re.compile(
    r"\b(?:because(?:\s+of)?|since(?!\s+\d)|given(?:\s+that)?|due\s+to|owing\s+to|so\s+that|in\s+order\s+to"
    r"|on\s+the\s+grounds\s+that|as(?=\s+(?:they|it|we|he|she|there)\b)|(?:reason|rationale|why):)\s+(.{3,})"
    r"|,\s+((?:who|which)\s+.{3,})|\s(to\s+(?:avoid|keep|retain|prevent|save|reduce)\s.{3,})",
    re.IGNORECASE,
)
_CHANNELS = {
    "slack": r"slack",
    "email": r"e-?mail",
    "teams": r"(?:microsoft\s+|ms\s+)?(?-i:Teams)",
    "zoom": r"zoom",
    "phone": r"(?:tele)?phone(?:\s+call)?|call",
    "meeting": r"(?:\w+\s+)?meeting",
    "whatsapp": r"whatsapp",
    "discord": r"discord",
    "irc": r"irc",
}
CHANNEL = re.compile(
    r"\b(?:via|over|on|in|by|at|during|through)\s+(?:(?:an?|the|our|today['’]s)\s+)?(?:"
    + "|".join(f"(?P<{name}>{pattern})" for name, pattern in _CHANNELS.items())
    + r")\b(?!\s+(?:licen[cs]e|seat|plan|subscription|contract|support|marketing|cent[er]))",
    re.IGNORECASE,
)
POLICY = re.compile(
    r"\b(?i:under|per|according\s+to|in\s+line\s+with|pursuant\s+to|citing)\s+(?:the\s+|our\s+)?(?:(?i:policy)\s+)?"
    r"([A-Z]{2,}[-_ ]?\d[\w.-]*\w|[A-Z]{2,}-\d|(?:[\w-]+\s+){1,4}?(?i:policy)(?:\s+v?\d[\w.]*\b)?)"
    r"|\b(?i:policy)(?:\s+ref)?:?\s+([A-Z]*[-_]?\d(?:[\w.-]*\w)?)"
)
# What follows these words is no longer about the act itself.
_DIGRESSION = re.compile(
    r"\b(?:after|before|when|because|since|who|which|that|to(?=\s+[a-z]+\s)(?!\s+(?:the|an?)\b))\b"
)

_DATED = re.compile(r"(?i)(?:^|\b(?:in|on|at|as\s+of|effective|since))\s*(?:the\s+)?$")
_RELATIVE = re.compile(r"(?i)(?:.*\s)?(?:yesterday|today|last|this|ago)\b")
_FRONTED = re.compile(r"(?i)(?:(?:back\s+)?in|on|as\s+of|since)\s+|")
_BOUND = re.compile(r"\s+(?:since|from|until|between)\s[^,;()]{1,60}")
_LASTED = re.compile(r"\bfor\s.*")
_REACH = 120


def date_after(cue: re.Pattern[str], text: str, *, short: bool = False) -> str | None:
    """The first whole date that follows the cue. With `short`, "5/6" counts as one."""
    dates = [*dates_in(text), *(_SHORT_DATE.finditer(text) if short else ())]
    return _words(_cued(cue, text, dates))


def _cued(cue: re.Pattern[str], text: str, dates: Sequence[re.Match[str]]) -> re.Match[str] | None:
    ends = {found.end() for found in cue.finditer(text)} if dates else set()
    return next((date for date in dates if not ends.isdisjoint(_openings(date))), None)


def _openings(date: re.Match[str]) -> tuple[int, int]:
    """A cue may take a date's first word: "expires in two weeks", "until the end of May"."""
    opening = re.match(r"(?i)(?:the|in)\s+|", date[0])
    return date.start(), date.start() + (opening.end() if opening else 0)


def _words(date: re.Match[str] | None) -> str | None:
    return date and re.sub(r"(?i)^the\s+", "", date[0])


def validity(text: str) -> tuple[str | None, str | None]:
    """From when and until when the text says that something holds."""
    return _validity(text, list(dates_in(text)), _cued(_LASTING, text, list(durations_in(text))))


def _validity(text: str, dates: list[re.Match[str]], term: re.Match[str] | None) -> tuple[str | None, str | None]:
    for first, last in pairwise(dates):
        if _RANGE_LINK.fullmatch(text, first.end(), last.start()) and _cued(_RANGE, text, [first]):
            return _words(first), _words(last)
    for date in dates:
        link = _AND_NO_DATE if _cued(_BETWEEN, text, [date]) else _TO_NO_DATE
        if _cued(_RANGE, text, [date]) and (closing := link.match(text, date.end())):
            return _words(date), closing[1]
        if (opening := _FROM_NO_DATE.search(text, max(date.start() - 40, 0), date.start())) and not any(
            dates_in(opening[1])
        ):
            return opening[1], _words(date)
    start = _words(
        _cued(_RANGE, text, [date for date in dates if _IS_RANGE.search(date[0])]) or _cued(_FROM, text, dates)
    )
    if start and start.endswith("day") and f"since {start}" in text:
        start = f"since {start}"
    reckoned = next((date for date in dates if term and date.start() <= term.start() < date.end()), None)
    if not reckoned and (during := _cued(_DURING, text, dates)):
        return _words(during), _words(during)
    end = _words(_cued(_UNTIL, text, [*dates, *_SHORT_DATE.finditer(text)]))
    if term and reckoned and (counted := _COUNTED_FROM.match(text, term.end(), reckoned.end())):
        start = start or text[counted.end() : reckoned.end()]
    elif term and reckoned and reckoned.end() > term.end():
        term = reckoned
    # "Expires in 6 months" is a term, which includes its first day.
    if term and (not end or end == _words(reckoned)):
        end = term[0]
    return start or _open(_OPEN_START, text), end or _open(_OPEN_END, text)


def _open(bound: re.Pattern[str], text: str) -> str | None:
    found = bound.search(text)
    return found and found[1]


def context_of(sentences: list[str]) -> dict[str, Any]:
    """The context fields that a decision's own sentences give."""
    text = " ".join(sentences)
    dates, term = list(dates_in(text)), _cued(_LASTING, text, list(durations_in(text)))
    valid_from, valid_until = _validity(text, dates, term)
    reasons = (found for sentence in sentences if (found := _REASON.search(_without_starts(sentence))))
    reason, channel, policy = next(reasons, None), CHANNEL.search(main_clause(sentences[0])), POLICY.search(text)
    times = [date[0] for date in dates]
    times += [term[0]] if term and not any(term[0] in time for time in times) else []
    return {
        "supporting_sentences": sentences,
        "temporal_info": "; ".join(dict.fromkeys(times)) or None,
        "quantitative_data": "; ".join(read_quantities(text).written) or None,
        "decision_trace": reason and reason[reason.lastindex or 1].rstrip(" ."),
        "approved_via": channel and channel.lastgroup,
        "valid_from": valid_from,
        "valid_until": valid_until,
        "policy_ref": policy and (policy[1] or policy[2]),
    }


def main_clause(sentence: str) -> str:
    """What is said of the act itself, without "…after they complained by email"."""
    return _DIGRESSION.split(sentence, maxsplit=1)[0]


def _without_starts(sentence: str) -> str:
    """The "since" of "since Monday" gives no reason."""
    starts = {at for date in dates_in(sentence) for at in _openings(date)} if "since" in sentence.lower() else set()
    return _FROM.sub(lambda cue: "" if cue.end() in starts else cue[0], sentence)


def when_decided(sentence: str) -> str | None:
    """The day that a past-tense sentence gives for its act, unless it belongs to the terms or to a plan."""
    plan = re.search(r"\b(?:to|that|because|who|which|since)\b", sentence)
    for date in dates_in(sentence):
        if plan and plan.start() < date.start():
            break
        # In "last quarter's invoices" it dates the thing.
        is_other = (
            _cued(_UNTIL, sentence, [date])
            or _cued(_FROM, sentence, [date])
            or sentence.startswith(("'s", "’s"), date.end())
        )
        is_past = _IS_PAST.search(date[0]) and not re.search(r"(?i)\b(?:from|after|week) today", date[0])
        if not is_other and (is_past or _cued(_WHEN, sentence, [date])):
            return date[0]
    return None


class Period(NamedTuple):
    valid_from: str | None = None
    valid_until: str | None = None
    ended: bool = False


def period_of(plain: str, opening: int, start: int, end: int, time: Time) -> Period:
    """Of a verb whose objects are followed by the words from `start` to `end`, in a sentence from `opening`."""
    tail = plain[start:end]
    if time == "holds":
        return Period(*validity(tail))
    if time == "held":
        # "Worked there for three years" does not say when they ended.
        first, last = validity(_LASTED.sub("", tail))
        if first and not last and re.search(r"\b(?:as\s+of|since|effective)\b", tail):
            return Period(None, first, True)
        # "In 2019, Tavi owned Kestrow" gives the one stretch of time that is known.
        during = None if first or last else _day_in(tail[:_REACH]) or _fronted_day(plain, opening, start)
        return Period(first or during, last or during, True)
    day = _day_in(tail[:_REACH]) or _fronted_day(plain, opening, start)
    return Period(day) if time == "begins" else Period(None, day, time == "ends")


def stated_period(plain: str, start: int, end: int) -> Period:
    """Of a post, which only a date right after it belongs to: "CTO of Quorvane since 2019"."""
    bound = _BOUND.match(plain, start, end)
    return Period(*validity(bound[0])) if bound else Period()


def _day_in(clause: str) -> str | None:
    day = next(dates_in(clause), None)
    before = clause[: day.start()] if day else ""
    if not day or re.search(r"[,;]|\b(?:and|but)\b", before) or main_clause(before) != before:
        return None
    return day[0] if _DATED.search(before) or _RELATIVE.match(day[0]) else None


def _fronted_day(plain: str, opening: int, end: int) -> str | None:
    lead = _FRONTED.match(plain, opening, end)
    start = lead.end() if lead else opening
    day = next((day for day in dates_in(plain, start, end) if day.start() == start), None)
    # April and June are people too.
    is_date = day and (day.start() > opening or _RELATIVE.match(day[0]) or day[0][0].isdigit())
    return day[0] if day and is_date else None
