"""Each number in a text, and what the words around it make of it: an amount, a percentage or neither."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Literal

from kg_pipeline.model.currencies import AFTER_NUMBER, BEFORE_NUMBER, iso_code
from kg_pipeline.model.date_forms import MONTH_NAME
from kg_pipeline.model.numerals import (
    COUNTED,
    IN_DIGITS,
    IN_WORDS,
    MAGNITUDE,
    SCALES,
    UNDER_100,
    from_digits,
    from_words,
)

Kind = Literal["amount", "percent"]

_VAGUE = (
    rf"(?:(?:a )?few|several|(?:a )?couple(?: of)?|many|some(?= {MAGNITUDE}))\b(?: {MAGNITUDE}){{0,2}}"
    r"|(?:(?:tens|hundreds) of )?(?:hundreds|thousands|millions|billions|lakhs|crores)\b(?: of\b)?"
    r"|(?:five|six|seven|eight|[5-8])[- ]figures?\b|(?:double|single)[- ]digits?\b|multi-?[mb]illion\b"
)
_NUMBER = (
    rf"(?<![a-z])(?P<vague>{_VAGUE})|(?<![a-z])(?P<words>{IN_WORDS})|(?<!\d)(?!(?<=[\w.])\.)(?P<digits>{IN_DIGITS})"
    r"(?P<fraction> ?[½¼¾⅓⅔]| \d/\d\b|/\d\d?(?= ?%))?"
    rf"(?:[- ]?(?P<scale>{'|'.join(SCALES)})(?:(?![a-z\d&])|(?=usd|eur|gbp)))?"
)
_PERCENT = (
    r"[- ]{0,2}(?:%(?![\da-f]{2})|percentage points?\b|per[- ]?cent\b|pct\b|(?P<basis>basis points?\b)|(?P<mille>‰))"
)
_CERTAINTY = r" (?:sure|certain|confident|convinced|positive that|with you|on board)\b"
_EMPHASIS = r"[ ,]{1,2}(?:agree[ds]?|correct|right|true|behind|clear|yes|ok|okay|fine|support this)\b"
_SUFFIX = rf"(?:[.,]-)?[- ]{{0,2}}(?P<currency>{AFTER_NUMBER})(?!\d)"
# More of the number, in a form that is not read: "$5OO", "$1, 000", "$2 hundred thousand".
_REMAINDER = rf"\w{{1,20}}|[,.] 0\d\d\b| (?:{MAGNITUDE}|thousands\b)"
_CENTS = rf"(?: and)? (?:(?P<digits>\d\d?)|(?P<words>{IN_WORDS})) (?:cents?|pence)\b"

_NOUN = (
    "budget|cost|price|fee|spend|spending|salary|bonus|funding|revenue|amount|stipend|deposit|rent|penalty|allowance"
)
# "Invoice 4521" names one; "an invoice for 4521" prices it.
_NUMBERED = "invoice|payment|refund|expense|reimbursement|grant|credit|loan|donation|purchase|discount|rebate"
_VERB = "pays?|paid|paying|spends?|spent|costs?|costing|charged?|charges|refund(?:ed)?|reimbursed?|invoiced|budgeted"
_LINK = (
    "of|is|was|are|be|will|would|should|at|to|by|from|between|up|set|now|about|around|roughly|approximately|only|just"
    "|over|under|cap|capped|limit|increased?|raised|cut|reduced|lowered|approved|total|totall?ing|comes|exceeding"
)
_LEAD = (
    rf"\b(?:(?P<verb>{_VERB})(?: (?:them|him|her|us|me|(?!{_NUMBERED}|ticket|order|issue)(?-i:[A-Z][a-z]{{1,20}})))?"
    rf"|(?:{_NOUN}|priced|worth)s?|(?P<numbered>{_NUMBERED})s?(?P<priced> for)?)\b"
    r"(?: (?:for|on|per)(?: [\w-]{1,20}){1,3}?(?= (?:is|was|will|to|from)\b|:))?"
    rf"(?P<link>(?: {{1,3}}(?:{_LINK})\b| ?[:=]){{0,5}}) {{0,3}}~?(?=\w)"
)
_TRAIL = rf" (?:(?:annual|monthly|total|signing) )?(?:{_NOUN}|{_NUMBERED}|in (?:fees|costs|cash|funding|revenue))\b"
_ENDS_PHRASE = (
    r" {0,3}(?:$|[^\w ]|(?:for|to|per|a|an|each|on|in|and|or|but|not|instead|rather|from|by|with|as|if|so|at|is|was"
    r"|this|next|last|until|total|plus|up|upfront|monthly|annually|yesterday|today|tomorrow|[a-z]{2,15}ed)\b)"
)
_LABEL = (
    r"(?:#|\b(?:ticket|issue|pr|bug|order|invoice|release|version|tier|phase|plan|option|item|step|level|sprint|room"
    rf"|section|project|no\.|{MONTH_NAME}\.?) )$"
)
_CALENDAR = rf"[/:]\d|-\d\d?-\d|(?: of)? (?!(?-i:may)){MONTH_NAME}"
_LABEL_REACH = 12


@dataclass
class Figure:
    """A number with its unit. `kind` is None for one that measures neither; `value` is None if it cannot be read."""

    start: int
    end: int
    value: Decimal | None
    kind: Kind | None = None
    currency: str | None = None
    scaled: bool = False
    # Nothing ties it to a unit or a name, so it may share its neighbour's unit: the 10 of "10-15%".
    free: bool = False
    # "A discount of 15" could be either kind.
    either: bool = False


@cache
def pattern(source: str) -> re.Pattern[str]:
    """Compiled on first use, so that importing costs nothing."""
    return re.compile(source, re.ASCII | re.IGNORECASE)


def preceded_by(source: str, text: str, position: int, reach: int = 60) -> re.Match[str] | None:
    """Search a bounded stretch before `position`, which keeps the whole scan linear. `source` ends in `$`."""
    return pattern(source).search(text, max(0, position - reach), position)


def find_figures(text: str) -> Iterator[Figure]:
    """The figures of a text whose white space is all plain blanks, in order."""
    prefixes = {
        match.end(): match
        for match in pattern(rf"(?P<currency>{BEFORE_NUMBER})(?: ?(?P<sign>[$€£¥]))? {{0,2}}[-~]?").finditer(text)
    }
    leads = {match.end(): match for match in pattern(_LEAD).finditer(text)}
    position = taken = 0
    while number := pattern(_NUMBER).search(text, position):
        start, position = number.span()
        prefix = prefixes.get(start)
        glued = text[start - 1 : start].isalpha() and text[start - 1].isascii()
        if (
            prefix is None
            and " " in (number["digits"] or "")
            and (glued or preceded_by(_LABEL, text, start, _LABEL_REACH))
        ):
            # In "Q3 500 EUR" and "May 12 500 EUR" the blank does not group thousands.
            position = text.index(" ", start)
            continue
        if prefix is None and glued:
            continue
        if prefix and prefix.start() < taken and (_is_year(number) or pattern(COUNTED).match(text, position)):
            prefix = None
        figure = Figure(start, position, _value(number), scaled=bool(number["scale"]))
        if not _as_percent(figure, number, text) and not _as_money(figure, number, prefix, text):
            _as_bare(figure, number, leads.get(start), text)
        position = taken = figure.end
        yield figure


def _value(number: re.Match[str]) -> Decimal | None:
    if number["vague"] or number["fraction"]:
        return None
    if number["words"]:
        # The end of "nineteen ninety" is not the number that was meant.
        is_tail = preceded_by(rf"\b(?!one ){UNDER_100} $", number.string, number.start(), _LABEL_REACH)
        return None if is_tail else from_words(number["words"])
    value = from_digits(number["digits"])
    if number["scale"]:
        return None if value is None else value * SCALES[number["scale"].lower()]
    # A unit price in English, and thousands in much of Europe.
    return None if _three_places(number, ".") else value


def _three_places(number: re.Match[str], mark: str) -> bool:
    return bool(pattern(rf"[1-9]\d{{0,2}}[{mark}]\d{{3}}").fullmatch(number[0]))


def _is_year(number: re.Match[str]) -> bool:
    return bool(pattern(r"(?:19|20)\d\d").fullmatch(number[0]))


def _as_percent(figure: Figure, number: re.Match[str], text: str) -> bool:
    unit = pattern(_PERCENT).match(text, figure.end)
    if unit is None:
        return False
    figure.end = unit.end()
    emphatic = figure.value == 100 and (
        pattern(_EMPHASIS).match(text, figure.end)
        or (preceded_by(r"\bagreed?,? $", text, figure.start) and not pattern(r" \w").match(text, figure.end))
    )
    if emphatic or pattern(_CERTAINTY).match(text, figure.end):
        return True
    # Rates often have three decimals and are rarely in the thousands, so here the comma is the doubtful mark.
    if _three_places(number, "."):
        figure.value = Decimal(number[0])
    elif _three_places(number, ","):
        figure.value = None
    if figure.value is not None:
        figure.value /= 100 if unit["basis"] else 10 if unit["mille"] else 1
    figure.kind = "percent"
    return True


def _as_money(figure: Figure, number: re.Match[str], prefix: re.Match[str] | None, text: str) -> bool:
    suffix = pattern(_SUFFIX).match(text, figure.end)
    if suffix and _belongs_elsewhere(suffix, number, prefix, text):
        suffix = None
    if prefix and not number["digits"] and not prefix[0].endswith(" "):
        prefix = None
    marks = [match["currency"] for match in (prefix, suffix) if match]
    if not marks:
        return _as_cents(figure, text)
    # These signs serve several currencies, so "$500 CAD" is Canadian.
    specific = [mark for mark in marks if mark.lower() not in ("$", "¥", "dollar", "dollars")]
    codes = {iso_code(mark) for mark in specific or marks}
    figure.kind = "amount"
    figure.start = prefix.start() if prefix else figure.start
    figure.end = suffix.end() if suffix else figure.end
    if len(codes) == 1:
        figure.currency = codes.pop()
    else:
        figure.value = None
    if not suffix and (tail := pattern(_REMAINDER).match(text, figure.end)):
        figure.value, figure.end = None, tail.end()
    elif not suffix and " " in (number["digits"] or "") and pattern(COUNTED).match(text, figure.end):
        figure.value = None  # "$500 200 times"
    elif figure.value is not None and (cents := pattern(_CENTS).match(text, figure.end)):
        figure.value += (Decimal(cents["digits"]) if cents["digits"] else from_words(cents["words"]) or Decimal()) / 100
        figure.end = cents.end()
    return True


def _belongs_elsewhere(suffix: re.Match[str], number: re.Match[str], prefix: re.Match[str] | None, text: str) -> bool:
    """Whether the currency after a number is the next number's ("in 2026 USD 500"), or is a weight."""
    if suffix["currency"].lower() in ("pound", "pounds") and not prefix:
        return bool(pattern(r" of\b").match(text, suffix.end()) or preceded_by(r"\bweigh.*$", text, number.start()))
    if not pattern(r" \d").match(text, suffix.end()):
        return False
    return bool(_is_year(number) or preceded_by(_LABEL, text, number.start()))


def _as_cents(figure: Figure, text: str) -> bool:
    unit = pattern(r" ?(?:cents?\b|¢|(?P<pence>pence\b))").match(text, figure.end)
    if unit is None or preceded_by(r"\b(?:my|our|your|his|her|their) $", text, figure.start):
        return False
    figure.kind, figure.end, figure.currency = "amount", unit.end(), "GBP" if unit["pence"] else None
    figure.value = None if figure.value is None else figure.value / 100
    return True


def _as_bare(figure: Figure, number: re.Match[str], lead: re.Match[str] | None, text: str) -> None:
    """A number with no unit is an amount only beside a money word."""
    trail = pattern(_TRAIL).match(text, figure.end)
    if (
        number[0].lower() in ("401k", "one", "half", "half a", "half an")
        or (number["vague"] and not pattern(r"hundred|thousand|illion|lakh|crore|figure|grand").search(number[0]))
        or pattern(rf"\w|{_CALENDAR}").match(text, figure.end)
        or (not trail and pattern(COUNTED).match(text, figure.end))
        or (number[0].endswith(" of") and not trail)
        or (not lead and preceded_by(rf"{_LABEL}|(?:\d[/:]|[a-z]-|\d-\d\d?-|%)$", text, figure.start, _LABEL_REACH))
    ):
        return
    figure.free = not _is_year(number)
    if lead and _prices(lead, number, text):
        figure.kind = "amount"
        # "A budget of 2000" is money, but "the budget of 2026" and "move the budget to 2030" need not be.
        if _is_year(number) and int(number[0]) % 50:
            figure.value = None
        if (lead["numbered"] or "").lower() in ("discount", "rebate") and figure.value and figure.value <= 100:
            figure.value, figure.either = None, True
    elif trail and figure.free and (figure.value is None or figure.value >= 100) and number[0].count(".") < 2:
        figure.kind = "amount"


def _prices(lead: re.Match[str], number: re.Match[str], text: str) -> bool:
    """Whether the number is the money word's value, and not its year, its name or a count."""
    link = lead["link"].lower().split()
    if _is_year(number) and (link[-1] in ("by", "from", "between") if link else not lead["verb"]):
        return False
    if lead["numbered"] and not lead["priced"] and link in ([], [":"]):
        return False
    if not link and not lead["verb"] and pattern(r"\d\.\d(?:\.\d+)?|\d").fullmatch(number[0]):
        return False
    if lead["verb"] and lead["verb"].lower().startswith("pa") and link[-1:] in (["at"], ["by"]):
        return False
    if lead["verb"] and not link:
        return bool(pattern(_ENDS_PHRASE).match(text, number.end()))
    return not pattern(r" of\b").match(text, number.end())
