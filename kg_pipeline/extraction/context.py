"""The context of a statement: when it holds, why, by which channel and under which policy. All as written."""

import re
from typing import Any

from kg_pipeline.model.dates import DATE, DURATION
from kg_pipeline.model.quantities import read_quantities

SHORT_DATE = r"\d\d?/\d\d?\b(?!/)"
"""A day and a month in an unknown order: kept as written, and unreadable."""
_UNTIL = re.compile(
    r"\b(?i:until|till|through|thru|expir(?:es|ing|y)(?:\s+(?:on|in|at|after))?|ends?(?:\s+(?:on|in))?"
    rf"|(?:valid|good)\s+(?:up\s+)?to|for\s+the\s+rest\s+of):?\s+(?:the\s+)?({DATE}|{SHORT_DATE})"
)
_FROM = re.compile(
    rf"\b(?i:effective(?:\s+from)?|(?:starting|starts|beginning)(?:\s+(?:on|in|from))?|as\s+of|since|from):?\s+({DATE})"
)
_RANGE = re.compile(rf"\b(?i:from|between|valid)\s+({DATE})\s*(?:to|and|[–—]|\s-\s)\s*({DATE})")
_DURING = re.compile(rf"\b(?i:(?:valid|good)\s+(?:for|in|during))\s+({DATE})")
_LASTING = re.compile(rf"\b(?i:for\s+(?:the\s+next\s+|another\s+)?|valid\s+|expires\s+(?:in|after)\s+)({DURATION})")
ANY_DATE = re.compile(rf"(?<!\w)(?:{DATE})")
_WHEN = re.compile(rf"(?:^\W*|\b(?i:on)\s+|\b(?=(?i:yesterday|today|last\s)))({DATE})")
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


def validity(text: str) -> tuple[str | None, str | None]:
    """From when and until when the text says that something holds."""
    if between := _RANGE.search(text):
        return between[1], between[2]
    if during := _DURING.search(text):
        return during[1], during[1]
    start, end = _FROM.search(text), _UNTIL.search(text) or _LASTING.search(text)
    return start and start[1], end and end[1]


def context_of(sentences: list[str]) -> dict[str, Any]:
    """The context fields that a decision's own sentences give."""
    text = " ".join(sentences)
    valid_from, valid_until = validity(text)
    reasons = (found for sentence in sentences if (found := _REASON.search(_FROM.sub("", sentence))))
    reason, channel, policy = next(reasons, None), CHANNEL.search(main_clause(sentences[0])), POLICY.search(text)
    times = [*ANY_DATE.findall(text), *_LASTING.findall(text)]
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


def when_decided(sentence: str) -> str | None:
    """The day that a past-tense sentence gives for its act, unless it belongs to the terms or to a plan."""
    main = re.split(r"\b(?:to|that|because|who|which|since)\b", _UNTIL.sub("", _FROM.sub("", sentence)))[0]
    found = _WHEN.search(main)
    return found and found[1]
