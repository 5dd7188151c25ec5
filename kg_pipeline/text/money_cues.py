"""Whether the words around a figure make it money: "a budget of 5000", but not "200 AMD servers"."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Literal

from kg_pipeline.text.currencies import iso_code
from kg_pipeline.text.date_forms import MONTH_NAME
from kg_pipeline.text.numerals import COUNTED

Kind = Literal["amount", "percent"]

_LABEL = (
    r"(?:#|\b(?:ticket|issue|pr|bug|order|invoice|release|version|tier|phase|plan|option|item|step|level|sprint|room"
    rf"|section|project|no\.|{MONTH_NAME}\.?) )$"
)
_LABEL_REACH = 12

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
    rf"(?P<link>(?: {{1,3}}(?:{_LINK})\b| ?[:=]){{0,5}}) {{0,3}}(?:~|(?<=[:=] )\()?(?=\w)"
)
_TRAIL = rf" (?:(?:annual|monthly|total|signing) )?(?:{_NOUN}|{_NUMBERED}|in (?:fees|costs|cash|funding|revenue))\b"
_MONEY_WORD = rf" (?:\w+ )?(?:{_NOUN}|{_NUMBERED})s?\b"
ENDS_PHRASE = (
    r" {0,3}(?:$|[^\w ]|(?:for|to|per|a|an|each|on|in|and|or|but|not|instead|rather|from|by|with|as|if|so|at|is|was"
    r"|this|next|last|until|total|plus|all|up|upfront|monthly|annually|yesterday|today|tomorrow|[a-z]{2,15}ed)\b)"
)
_DECIDED = (
    r"\b(?:approv|authori[sz]|sign(?:s|ed)? off|grant|allocat|okay|greenli|reject|den[iy]|declin|agree"
    r"|requested|committed|award|earmark|set aside|invest)[a-z]{0,5}"
    r"(?: (?:of|on|to|for|up|the|an?|another|extra|additional|full|about|around|over|only|his|her|their|\w+['’]s)){0,4}"
    r":? {1,3}~?$"
)
_WAS_DECIDED = r" (?:(?:is|was|has been) )?(?:approved|authori[sz]ed|granted|allocated|rejected|denied|signed off)\b"
_IN_A_CODE = r"(?:\d[/:]|(?<!\d)[a-z]-|\d-\d\d?-|%)$"
_CALENDAR = rf"[/:]\d|-\d\d?-\d|(?: of)? (?!(?-i:may)){MONTH_NAME}"

_WORDS = "all top try"
_LOOKALIKES = (
    "amd ang awg bam bob bsd btn cdf che chw cop cou crc cup cve dem dop ern gel gip irr kgs lak lsl ltl lvl mad mdl "
    "mnt mop mro mru nad nis nlg npr pab pen php ron scr sdg shp sle sos srd ssp stn svc tmt ttd usn ves wst xdr xts "
    "xxx yer won sol sole real dram som kip"
)
_UNITS = "awg kgs"
_WRITTEN_WITH_A_DOLLAR_SIGN = ("BSD", "COP", "CUP", "DOP", "NAD", "SRD", "TTD")


@dataclass
class Figure:
    """A number with its unit. `kind` is None for one that measures neither; `value` is None if it cannot be read."""

    start: int
    end: int
    value: Decimal | None
    kind: Kind | None = None
    currency: str | None = None
    # "5,000 pesos" names a currency, but not which.
    is_currency_in_doubt: bool = False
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


def is_numbered(text: str, position: int) -> bool:
    """Whether the number at `position` names something, as in "ticket 12" and "May 12"."""
    return bool(preceded_by(_LABEL, text, position, _LABEL_REACH))


def is_year(number: re.Match[str]) -> bool:
    return bool(pattern(r"(?:19|20)\d\d").fullmatch(number[0]))


def is_recent_year(figure: Figure, text: str) -> bool:
    return bool(pattern(r"20[1-4]\d").fullmatch(text, figure.start, figure.end))


def leads_in(text: str) -> dict[int, re.Match[str]]:
    """The money words of a text, by the position at which their number would start."""
    return {match.end(): match for match in pattern(_LEAD).finditer(text)}


def as_bare(figure: Figure, number: re.Match[str], lead: re.Match[str] | None, text: str) -> None:
    """A number with no unit is an amount only beside a money word."""
    trail = pattern(_TRAIL).match(text, figure.end)
    if (
        number[0].lower() in ("401k", "one", "half", "half a", "half an")
        or (number["vague"] and not pattern(r"hundred|thousand|illion|lakh|crore|figure|grand").search(number[0]))
        or pattern(rf"\w|{_CALENDAR}").match(text, figure.end)
        or (not trail and pattern(COUNTED).match(text, figure.end))
        or (number[0].endswith(" of") and not trail)
        or (not lead and (is_numbered(text, figure.start) or preceded_by(_IN_A_CODE, text, figure.start, reach=12)))
    ):
        return
    figure.free = not is_year(number)
    if number["illegible"]:
        # Its sign may be what was misread.
        figure.kind, figure.either = "amount", True
    elif lead and _prices(lead, number, figure.end, text):
        figure.kind = "amount"
        # "A budget of 2000" is money, but "the budget of 2026" and "move the budget to 2030" need not be.
        if is_year(number) and int(number[0]) % 50:
            figure.value = None
        if (lead["numbered"] or "").lower() in ("discount", "rebate") and figure.value and figure.value <= 100:
            figure.value, figure.either = None, True
    elif trail and figure.free and (figure.value is None or figure.value >= 100) and number[0].count(".") < 2:
        figure.kind = "amount"
    elif number[0].lower().endswith("grand") and pattern(ENDS_PHRASE).match(text, figure.end):
        figure.kind = None if pattern(" total").match(text, figure.end) else "amount"
    elif _is_decided_on(figure, number, text):
        figure.kind, figure.value = "amount", None
    elif (
        figure.free
        and (figure.value or 0) >= 5
        and number["digits"]
        and pattern(r" off\b(?!-)").match(text, figure.end)
    ):
        figure.kind, figure.value, figure.either = "amount", None, True


def _is_decided_on(figure: Figure, number: re.Match[str], text: str) -> bool:
    """Whether a large number is itself what was decided. "Approved 50k" is probably money, though nothing says so."""
    is_large = figure.value is None or figure.value >= 100
    # "Approved 4521" is more likely a ticket, and "approved 2.1.3" a release.
    is_round = figure.value is not None and int(figure.value) % 50 == 0
    if not (is_large and (is_round or figure.scaled or number["vague"] or pattern(r"\d[,' ]\d{3}").search(number[0]))):
        return False
    if pattern(_WAS_DECIDED).match(text, figure.end) and not pattern(rf" \w+{COUNTED}").match(text, figure.end):
        return True
    return bool(preceded_by(_DECIDED, text, figure.start) and pattern(ENDS_PHRASE).match(text, figure.end))


def _prices(lead: re.Match[str], number: re.Match[str], end: int, text: str) -> bool:
    """Whether the number is the money word's value, and not its year, its name or a count."""
    link = lead["link"].lower().split()
    if is_year(number) and (link[-1] in ("by", "from", "between") if link else not lead["verb"]):
        return False
    if lead["numbered"] and not lead["priced"] and link in ([], [":"]):
        return False
    if not link and not lead["verb"] and pattern(r"\d\.\d(?:\.\d+)?|\d").fullmatch(number[0]):
        return False
    if lead["verb"] and lead["verb"].lower().startswith("pa") and link[-1:] in (["at"], ["by"]):
        return False
    if lead["verb"] and not link:
        return bool(pattern(ENDS_PHRASE).match(text, end))
    return not pattern(r" of\b").match(text, end)


def is_lookalike(written: str) -> bool:
    """Whether it is as often no currency: the ALL of "ALL 40 laptops", the AMD of "200 AMD servers"."""
    last = written.lower().split()[-1]
    return not {last, last.removesuffix("s")}.isdisjoint(f"{_WORDS} {_LOOKALIKES}".split())


def _is_plain_word(written: str) -> bool:
    """Whether, beside a number, it is most likely just the word or the unit that it spells."""
    return not written.isupper() and written.lower() in f"{_WORDS} {_UNITS}".split()


def opens_money(prefix: re.Match[str], figure: Figure, is_led: bool, text: str) -> bool:
    """Whether a word that looks like a code is one: in "PHP 50,000", but not in "PHP 8" or "the TOP 1000 accounts"."""
    is_named = prefix[0].rstrip().endswith(("-", ":")) or pattern(r"\w|-\d").match(text, figure.end)
    if is_named or _is_plain_word(prefix["currency"]) or _counts_things(text, figure.end):
        return False
    if is_led or figure.scaled or pattern(r"\d[,.' ]\d{3}|\d\d[.,]\d\d$").search(text, figure.start, figure.end):
        return True
    is_large = (figure.value or 0) >= 100 and not is_recent_year(figure, text)
    is_thing = preceded_by(r"\b(?:the|our) $", text, prefix.start()) and not pattern(_MONEY_WORD).match(
        text, figure.end
    )
    return prefix["currency"].isupper() and is_large and not is_thing


def closes_money(suffix: re.Match[str], figure: Figure, prefix: re.Match[str] | None, text: str) -> bool:
    """The same after a number: in "90,000 ALL", but not in "200 AMD servers" or "$500 all in"."""
    mark = suffix["currency"]
    if _counts_things(text, suffix.end()) or pattern(r"-|[ ]up\b| \d").match(text, suffix.end()):
        return False
    if prefix:
        return iso_code(mark) in (iso_code(prefix["currency"]), *_WRITTEN_WITH_A_DOLLAR_SIGN)
    is_large = figure.value is None or (figure.value >= 100 and not is_recent_year(figure, text))
    if _is_plain_word(mark):
        return is_large and bool(
            preceded_by(r"\d[,']\d{3}$|\dk$", text, figure.end)
            and pattern(r"$|[.,;!]| for\b").match(text, suffix.end())
        )
    is_last = bool(pattern(f"{ENDS_PHRASE}|{_MONEY_WORD}").match(text, suffix.end()))
    if mark.isupper():
        return is_last or is_large
    # In "proposal 7904 won", the number is a name.
    return is_last and is_large and not pattern(r"\d+[1-9]").fullmatch(text, figure.start, figure.end)


def _counts_things(text: str, end: int) -> bool:
    return bool(pattern(rf"(?: (?-i:[A-Z])\w*)?{COUNTED}").match(text, end)) and not pattern(_MONEY_WORD).match(
        text, end
    )
