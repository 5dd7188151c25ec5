"""A price beside a count. "40 laptops at $2,000 each" commits 80,000, and must not pass a limit as 2,000."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from kg_pipeline.text.numerals import COUNTED, SHARE, UNDER_100, from_share, from_words
from kg_pipeline.text.scanning import Figure, is_numbered, pattern, preceded_by

_PERIODS = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month", "quarterly": "quarter"}
_PERIODS |= {"yearly": "year", "annually": "year", "annum": "year", "yr": "year", "mo": "month", "hr": "hour"}
_TIMES = {*_PERIODS.values(), "night", "minute"}
_IN_A_YEAR = {"month": 12, "quarter": 4, "year": 1}
_EACH = "each"

_RATE = (
    rf"(?: ?/ ?| per | (?:an?|each|every) (?=(?:{'|'.join(sorted(_TIMES))}|head|seat|user|person|unit|piece)\b))"
    r"(?P<unit>[a-z]{2,20})\b|(?: [a-z]{3,12}(?= each\b(?! [a-z]+\b(?<! for))))? (?:each|apiece|ea)\b"
    r"| (?P<adverb>hourly|daily|weekly|monthly|quarterly|yearly|annually)\b"
)
_TIMES_SIGN = r" {0,3}[x×] {0,3}| times "
_MULTIPLES = {"twice": 2, "double": 2, "doubling": 2, "thrice": 3, "triple": 3, "treble": 3, "quadruple": 4}
_MULTIPLE_OF = (
    rf"\b(?:(?P<word>{'|'.join(_MULTIPLES)})|(?P<count>\d\d?(?:\.\d)?|{UNDER_100})(?: times|x)(?= [a-z])|"
    rf"(?P<share>{SHARE})(?: of)?)"
    r"(?: (?:the|that|their|our|his|her|usual|standard|original|requested)){0,3} $"
)
_REPEATED = r" (?P<word>twice|thrice)\b(?! (?:a|per|each|every|\w+ly)\b)| ?x(?P<count>\d\d?)\b"
_THINGS = r"(?:[- ](?!(?:and|but|or|then|at)\b)[a-z][\w-]{0,20}){1,5}?"
_BEFORE = rf"(?P<things>{_THINGS})(?:,? (?P<link>at|of|@|[x×])|,)? \(?"
_AFTER = r",? (?:for|over|across|[x×])(?: (?:all|the|next|first|up to|another)){0,3} "
_ONE_PERIOD = r",? (?:for|over) (?:an?|the)(?: (?:full|whole|next|first))? (?P<unit>year|quarter|month|week)\b"
_NEIGHBOURS = 3


class Total(NamedTuple):
    """What a price is multiplied by, None if that is in doubt, and the stretch of text that says so."""

    factor: Decimal | None
    start: int
    end: int


class _Count(NamedTuple):
    value: Decimal | None
    unit: str
    start: int
    end: int


def total_of(figures: Sequence[Figure], index: int, text: str) -> Total | None:
    """None if nothing multiplies the amount `figures[index]`, as in "$500 for 3 seats" and "$500 a month"."""
    price = figures[index]
    earlier = [one for one in figures[max(0, index - _NEIGHBOURS) : index] if _may_count(one, price, text)]
    later = [one for one in figures[index + 1 : index + 1 + _NEIGHBOURS] if _may_count(one, price, text)]
    rates, end = _rates(text, price.end)
    counts = []
    if earlier and pattern(_TIMES_SIGN).fullmatch(text, earlier[-1].end, price.start):
        counts.append(_Count(earlier[-1].value, _EACH, earlier[-1].start, earlier[-1].end))
    elif earlier and (things := _things_priced(earlier[-1], price, text)):
        counts.append(_Count(earlier[-1].value, _EACH, earlier[-1].start, things.end()))
    elif earlier and (gap := pattern(_BEFORE).fullmatch(text, earlier[-1].end, price.start)):
        count, link = _count(earlier[-1], text), (gap["link"] or "").lower()
        is_of_each = count and link == "of" and count.unit not in _TIMES and count.end == gap.end("things")
        if count and (is_of_each or link in ("@", "x", "×")) and count.unit not in rates:
            counts.append(count._replace(unit=_EACH))
        elif count and link == "at" and not any(_fits(rate, count.unit) for rate in rates):
            # "40 laptops at $2,000" may be the price of one or of all.
            if not rates or count.unit not in _TIMES:
                return Total(None, count.start, end)
            counts.append(count)
        elif count:
            counts.append(count)
    for one in later:
        if pattern(_TIMES_SIGN).fullmatch(text, end, one.start) and not _is_time(one, text):
            counts.append(_Count(one.value, _EACH, one.start, end := one.end))
        elif pattern(_AFTER).fullmatch(text, end, one.start) and (count := _count(one, text)):
            counts.append(count)
            end = count.end
    if period := pattern(_ONE_PERIOD).match(text, end):
        counts.append(_Count(Decimal(1), period["unit"].lower(), period.start(), period.end()))
    placed = {count.start for count in counts}
    loose = [count for one in (*earlier, *later) if one.start not in placed and (count := _count(one, text))]
    return _multiplied(price, rates, counts, [count for count in loose if not _is_date(count, text)], text)


def scale_by_words(figure: Figure, text: str) -> None:
    """Apply the "twice" of "twice $5,000", or the "half" of "half of the 10%"."""
    words = preceded_by(_MULTIPLE_OF, text, figure.start) or pattern(_REPEATED).match(text, figure.end)
    if words is None or preceded_by(r"\b(?:first|second|third|fourth|last|next|this|per) $", text, words.start()):
        return
    share = words.groupdict().get("share")
    if share and " of " not in words[0] and share.lower() != "half":
        return
    factor = from_share(share) if share else _MULTIPLES.get((words["word"] or "").lower()) or from_words(words["count"])
    figure.value = None if figure.value is None or factor is None else figure.value * factor
    figure.start, figure.end = min(figure.start, words.start()), max(figure.end, words.end())


def _things_priced(count: Figure, price: Figure, text: str) -> re.Match[str] | None:
    """The last word of "three $5,000 grants"."""
    is_few = count.value is not None and 1 < count.value < 1000 and text[count.end : price.start] == " "
    return pattern(rf"(?: (?!for|per|and|plus)[a-z]{{3,12}})??{COUNTED}").match(text, price.end) if is_few else None


def _multiplied(price: Figure, rates: list[str], counts: list[_Count], loose: list[_Count], text: str) -> Total | None:
    signed = [count for count in counts if count.unit == _EACH]
    used, factors = signed.copy(), [count.value for count in signed]
    for rate in rates:
        if signed and rate not in _TIMES:
            continue
        plain, others = ([one for one in some if _fits(rate, one.unit)] for some in (counts, loose))
        used += plain or others
        if plain or others:
            factors.append(_times(rate, plain[0]) if len(plain) == 1 and used.count(plain[0]) == 1 else None)
    if not used:
        return None
    known = [factor for factor in factors if factor is not None]
    product = Decimal(1)
    for factor in known:
        product *= factor
    end = max(_rates(text, price.end)[1], *(count.end for count in used))
    return Total(product if known == factors else None, min(price.start, *(count.start for count in used)), end)


def _rates(text: str, end: int) -> tuple[list[str], int]:
    """The units of "per seat per month", and where they end."""
    units: list[str] = []
    while len(units) < 3 and (rate := pattern(_RATE).match(text, end)):
        unit = (rate["unit"] or rate["adverb"] or _EACH).lower()
        units.append(_EACH if unit in ("unit", "piece", "item") else _singular(_PERIODS.get(unit, unit)))
        end = rate.end()
    return units, end


def _may_count(figure: Figure, price: Figure, text: str) -> bool:
    start, end = min(figure.end, price.end), max(figure.start, price.start)
    in_sentence = end - start < 120 and not pattern(r"[.;!?] ").search(text, start, end)
    return figure.kind is None and in_sentence and not is_numbered(text, figure.start)


def _count(figure: Figure, text: str) -> _Count | None:
    """The number with the noun that it counts, which may be a few words on: "40 new Dell laptops"."""
    skipped = r"(?: (?!(?:at|for|and|or|to|in|on|of|the|we|per|each)\b)[a-z][\w-]{0,20}){0,2}?"
    things = pattern(rf"{skipped}{COUNTED}").match(text, figure.end)
    if things is None:
        return None
    # "The 2026 licences" are not 2,026 licences.
    is_year = pattern(r"20[1-4]\d").fullmatch(text, figure.start, figure.end)
    unit = _singular(things[0].lower().replace("-", " ").split()[-1])
    return _Count(None if is_year else figure.value, _PERIODS.get(unit, unit), figure.start, things.end())


def _singular(noun: str) -> str:
    return "person" if noun in ("people", "head") else noun.removesuffix("s")


def _is_time(figure: Figure, text: str) -> bool:
    count = _count(figure, text)
    return count is not None and count.unit in _TIMES


def _is_date(count: _Count, text: str) -> bool:
    """Whether it says when, as "in 3 months" does, and not for how long."""
    when = preceded_by(r"\b(?:in|within|after|every|net) $", text, count.start)
    return count.unit in _TIMES and bool(when or pattern(r" ago\b").match(text, count.end))


def _fits(rate: str, unit: str) -> bool:
    return (rate in _TIMES) == (unit in _TIMES)


def _times(rate: str, count: _Count) -> Decimal | None:
    if count.value is None or rate in (_EACH, count.unit):
        return count.value
    return count.value * _IN_A_YEAR[rate] if count.unit == "year" and rate in _IN_A_YEAR else None
