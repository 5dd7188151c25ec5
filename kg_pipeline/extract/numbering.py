"""The number that tells a thing from others of its name: "Inspection Order 7741", "Pump Station No. 7"."""

import re

from kg_pipeline.text import english
from kg_pipeline.text.currencies import AFTER_NUMBER
from kg_pipeline.text.date_forms import MONTH_NAME
from kg_pipeline.text.numerals import COUNTED, MAGNITUDE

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
    if rest["sign"] or last in _LABELS:
        is_count = (
            not rest["sign"] and _RECIPIENT.search(text, max(start - 16, 0), start) and _COUNTED.match(text, rest.end())
        )
        return None if is_count else rest
    # After any other word it may count what follows, as in "sent Quorvane 12 laptops", or be a score or a sum.
    is_other = _RECIPIENT.search(text, max(start - 16, 0), start) or text[end] == "\n"
    is_subject = _VERB.match(text, rest.end()) and not re.search(
        r"(?i)\b(?:in|at|from|for|of) $", text[max(start - 6, 0) : start]
    )
    is_plain = rest["number"].isdigit() and (len(rest["number"]) < 4 or _YEAR.fullmatch(rest["number"]))
    return rest if not is_other and (is_subject or not (is_plain or _COUNTED.match(text, rest.end()))) else None
