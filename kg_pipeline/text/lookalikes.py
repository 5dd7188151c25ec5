"""Codes and names of currencies that are also words, units or acronyms, and when they are money."""

import re

from kg_pipeline.text.currencies import iso_code
from kg_pipeline.text.money_cues import ENDS_PHRASE, MONEY_WORD
from kg_pipeline.text.numerals import COUNTED
from kg_pipeline.text.scanning import Figure, pattern, preceded_by

_WORDS = "all top try"
_LOOKALIKES = (
    "amd ang awg bam bob bsd btn cdf che chw cop cou crc cup cve dem dop ern gel gip irr kgs lak lsl ltl lvl mad mdl "
    "mnt mop mro mru nad nis nlg npr pab pen php ron scr sdg shp sle sos srd ssp stn svc tmt ttd usn ves wst xdr xts "
    "xxx yer won sol sole real dram som kip"
)
_UNITS = "awg kgs"
_WRITTEN_WITH_A_DOLLAR_SIGN = ("BSD", "COP", "CUP", "DOP", "NAD", "SRD", "TTD")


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
    is_large = (figure.value or 0) >= 100 and not pattern(r"20[1-4]\d").fullmatch(text, figure.start, figure.end)
    is_thing = preceded_by(r"\b(?:the|our) $", text, prefix.start()) and not pattern(MONEY_WORD).match(text, figure.end)
    return prefix["currency"].isupper() and is_large and not is_thing


def closes_money(suffix: re.Match[str], figure: Figure, prefix: re.Match[str] | None, text: str) -> bool:
    """The same after a number: in "90,000 ALL", but not in "200 AMD servers" or "$500 all in"."""
    mark = suffix["currency"]
    if _counts_things(text, suffix.end()) or pattern(r"-|[ ]up\b| \d").match(text, suffix.end()):
        return False
    if prefix:
        return iso_code(mark) in (iso_code(prefix["currency"]), *_WRITTEN_WITH_A_DOLLAR_SIGN)
    is_large = figure.value is None or (
        figure.value >= 100 and not pattern(r"20[1-4]\d").fullmatch(text, figure.start, figure.end)
    )
    if _is_plain_word(mark):
        return is_large and bool(
            preceded_by(r"\d[,']\d{3}$|\dk$", text, figure.end)
            and pattern(r"$|[.,;!]| for\b").match(text, suffix.end())
        )
    is_last = bool(pattern(f"{ENDS_PHRASE}|{MONEY_WORD}").match(text, suffix.end()))
    if mark.isupper():
        return is_last or is_large
    # In "proposal 7904 won", the number is a name.
    return is_last and is_large and not pattern(r"\d+[1-9]").fullmatch(text, figure.start, figure.end)


def _counts_things(text: str, end: int) -> bool:
    return bool(pattern(rf"(?: (?-i:[A-Z])\w*)?{COUNTED}").match(text, end)) and not pattern(MONEY_WORD).match(
        text, end
    )
