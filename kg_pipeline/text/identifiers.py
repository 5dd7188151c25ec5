"""What teams number: proposals, standards, tickets and issues. Each has one spelling, however it was written."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kg_pipeline.text import english
from kg_pipeline.text.currencies import iso_code

IDENTIFIER = "identifier"
"""Their type as entities."""

_SERIES = "EIP|ERC|RIP|BIP|RFC|PEP|JEP|KEP|KIP|ADR"
"""These are identifiers with a space, with nothing between, or in lower case too."""
_FORMS = re.compile(
    r"https?://(?:www\.)?(?:git(?:hub|lab)\.com|codeberg\.org)/(?P<repo>[\w.-]+/[\w.-]+)/(?:-/)?"
    r"(?:issues|pulls?|discussions|merge_requests)/(?P<issue>\d{1,7})\b"
    r"|(?<![\w/.-])(?P<short>[\w.-]+/[\w.-]+#\d{1,7})\b"
    rf"|(?<![\w-])(?P<series>(?i:{_SERIES}))s?[- ]?(?P<number>\d{{1,5}})(?![\w%]|[.,]\d)"
    r"|(?<![\w-])(?P<key>[A-Z][A-Z0-9]{1,9})-(?P<ticket>(?:\d{4}-)?\d{1,7})(?![\w%-]|[.,]\d)"
    r"|\b(?:(?i:issue|pull request|ticket|bug)|PR|MR) (?:number )?#?(?P<named>\d{2,7})(?![\w%]|[.,:]\d)"
    r"|(?:(?<=PR )|(?<=[Ii]ssue ))#(?P<small>\d)\b"
    r"|(?<=[a-z]{3})#(?P<glued>\d{1,5})\b(?![\w-])"
    r"|(?<![\w&/#])#(?P<bare>[1-9]\d{1,4})\b"
)
_SMALL = re.compile(r"[1-9](?:(?<=\bPR \d)|(?<=\b[Pp]ull request \d)|(?<=\b[Ii]ssue \d)(?!:| of\b))(?![\w%/-]|[.,:]\d)")
"""It starts with the digit, which spares a look behind every other character."""
_ISSUES = re.compile(
    r"(?i)(?:\b(?:to|i|we|you|they|will|shall|would|should|can|could|may|must|not|please)|['’](?:ll|t)) issue \d \w"
)
_LABELLED = re.compile(r"\b[A-Z]\w+ $")
_VERB = re.compile(r"(?i)clos|merg|fix|see\b|review|revert|land|approve|reopen|ship|discuss|in\b|on\b|the\b|for\b")
_NO_KEYS = english.words("UTF SHA AES RSA COVID GMT UTC TOP PRE POST MID")


class Identifier(NamedTuple):
    name: str
    start: int
    end: int


def identifiers_in(text: str, start: int = 0, end: int | None = None) -> Iterator[Identifier]:
    for found in _FORMS.finditer(text, start, len(text) if end is None else end):
        if name := _spelling(found):
            yield Identifier(name, *found.span())


def small_numbers_in(text: str) -> Iterator[Identifier]:
    """The digit of "PR 7" or "issue 7", which is too common to be an identifier unless there is such an issue."""
    for found in _SMALL.finditer(text):
        if not _ISSUES.search(text, max(found.start() - 15, 0), found.end() + 2):
            yield Identifier(f"#{found[0]}", *found.span())


def number_of(identifier: str) -> str:
    return re.split(r"[-#]", identifier)[-1]


def _spelling(found: re.Match[str]) -> str | None:
    if found["repo"] or found["short"]:
        return found["short"] or f"{found['repo']}#{found['issue']}"
    if series := found["series"]:
        number = int(found["number"])
        return f"{series.upper()}{' ' if series.upper() in ('RFC', 'PEP') else '-'}{number}"
    if key := found["key"]:
        return None if key in _NO_KEYS or english.CALENDAR.fullmatch(key.lower()) or iso_code(key) else found[0]
    # "Purchase Order #13" and "Resolution #12" count their own kind.
    label = found["bare"] and _LABELLED.search(found.string, max(found.start() - 20, 0), found.start())
    if label and not _VERB.match(label[0]):
        return None
    return f"#{found['named'] or found['small'] or found['glued'] or found['bare']}"
