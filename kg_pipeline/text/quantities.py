"""The one amount and the one percentage that a decision states, or that it cannot be told which.

A price beside a count is multiplied: "40 laptops at $2,000 each" commits 80,000, and must not pass a limit as 2,000.
"""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from math import prod
from typing import NamedTuple

from kg_pipeline.text.figures import find_figures
from kg_pipeline.text.money_cues import Figure, Kind, is_numbered, is_recent_year, pattern, preceded_by
from kg_pipeline.text.numerals import COUNTED, SHARE, UNDER_100, from_share, from_words

_PERIODS = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month", "quarterly": "quarter"}
_PERIODS |= {
    "yearly": "year",
    "annually": "year",
    "annum": "year",
    "yr": "year",
    "mo": "month",
    "hr": "hour",
    "wk": "week",
}
_TIMES = {*_PERIODS.values(), "night", "minute"}
_IN_A_YEAR = {"month": 12, "quarter": 4, "year": 1}
_EACH = "each"

_RATE = (
    rf"(?: ?/ ?| per | (?:an?|each|every) (?=(?:{'|'.join(sorted(_TIMES))}|head|seat|user|person|unit|piece)\b))"
    r"(?P<unit>[a-z]{2,20})\b|(?: [a-z]{3,12}(?= each\b(?! [a-z]+\b(?<! for))))? (?:each|apiece|ea|a pop)\b"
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
_TERM = r"\b(?:for (?:a|one|the|\w+) years?|\w+[ -](?:months|weeks)|\w+[ -]month (?:min|term|contract))\b"
_COUNTED_BEFORE = r"(?:\b(?:per|each) [a-z]+,? (?:it['’]?s|is|costs?)|\d\d (?:at|@)) $"
_NEIGHBOURS = 3

_NEARBY = 200
_LARGEST_BARE = 10**7
_KINDS: tuple[Kind, ...] = ("amount", "percent")
_PLAIN = str.maketrans("％٪＄￥￡￦–—−，．٬٫～", "%%$¥£₩---,.,.~") | {
    ord(zero) + digit: ord("0") + digit for zero in "０٠۰०০๐" for digit in range(10)
}
# Emphasis, note marks and invisible characters may stand inside an amount, and are no part of it.
_UNSEEN = r"[*`†‡\xad\u200b-\u200f\u2060\ufeff]|(?<![\W\d]m)(?<!\dmm)[²³]|[⁰¹⁴-⁹]|\[\^?\w{1,2}\](?!\()"
_NOISE = re.compile(
    r"(?P<times>(?<=[\dk])(?: \* |\*)(?=[$€£\d]))|(?P<power>(?<=[x×*] 10)[⁰¹²³⁴-⁹]+|(?<=[x×*]10)[⁰¹²³⁴-⁹]+)"
    rf"|(?P<area>(?<=[$€£¥₹])[\d.,]{{1,20}} ?mm?(?=[²³]))[²³]|(?:(?i:https?://|www\.)\S*|\s|{_UNSEEN})+"
)

_PAIRED = r" ?[-/~+] ?| (?:to|up to|through|or|and|plus|minus|less) |,? (?:not|instead of|rather than) "
_ADDED = r"(?:\bplus|\+|\banother|\ban additional|\ba further|\ban extra) ?$"
_SET_ASIDE = (
    r"(?:\b(?:not|instead of|rather than|in place of|(?:up|down) from|previously|formerly|originally)|[(,] ?was)"
    r"(?: (?:the|an?|usual|standard|original|previous|proposed|requested)){0,2} {1,3}$"
)
_FROM = r"\bfrom(?: (?:about|around|the current))? {1,3}$"
_TO = r"(?: (?:a|per) \w{1,12}|/\w{1,12})? {1,3}(?:(?:up|down) )?to(?: about| around)? {1,3}"
_ARROW = r" {0,3}(?:-{1,2}>|=>|→) {0,3}"
_RANGE = r"\b(?:rang(?:e[sd]?|ing)|var(?:y|ies|ied|ying)|anywhere|anything|somewhere|runs?|spans?)\b[^.;]*$"
_PLURAL_FROM = r"\b(?:prices|discounts|fees|rates|costs|amounts)(?: of)? from $"
_CHANGE = r"\b(?:rais|increas|cut|reduc|lower|chang|mov|drop|bump|adjust|lift)[^.;]*$"


class Quantities(NamedTuple):
    """`percent` is a fraction. A field named in `unreadable` is None for being unknown, not absent."""

    amount: float | None
    currency: str | None
    percent: float | None
    unreadable: tuple[str, ...]
    written: tuple[str, ...]


def read_quantities(text: str, *, loosely: bool = False) -> Quantities:
    """What the sentences of one decision say of money and percentages.

    `loosely`, "24k" and "11,200" are amounts with no word of money beside them, unless they count something.
    """
    plain, places = _plain(text)
    figures = list(find_figures(plain))
    for figure in figures if loosely else ():
        is_priced = pattern(_RATE).match(plain, figure.end)
        is_round = is_priced or pattern(r"(?:k|grand|thousand|\d,\d{3}|hundred)$").search(
            plain, figure.start, figure.end
        )
        is_large = (
            is_round
            and (10 if is_priced and is_priced["unit"] is None else 1000) <= (figure.value or 0) < _LARGEST_BARE
        )
        figure.kind = "amount" if figure.free and not figure.kind and is_large else figure.kind
    for left, right in pairwise(figures):
        _share_unit(left, right, plain)
    amounts, percents = (
        _standing([figure for figure in figures if figure.kind == kind or figure.either], plain) for kind in _KINDS
    )
    _multiply(amounts, figures, plain)
    for figure in (*amounts, *percents):
        _scale_by_words(figure, plain)
    amount, percent = _only_value(amounts, 0, plain), _only_value(percents, -2, plain)
    currencies = {figure.currency for figure in amounts} - {None}
    is_in_doubt = len(currencies) > 1 or (not currencies and any(one.is_currency_in_doubt for one in amounts))
    doubts = {"amount": amounts and amount is None, "currency": is_in_doubt, "percent": percents and percent is None}
    return Quantities(
        amount=amount,
        currency=currencies.pop() if len(currencies) == 1 else None,
        percent=percent,
        unreadable=tuple(name for name, is_unknown in doubts.items() if is_unknown),
        written=tuple(
            dict.fromkeys(text[places[start] : places[end - 1] + 1] for start, end in _spans(figures, plain))
        ),
    )


def read_figures(sentence: str) -> Quantities:
    """Of a sentence that is known to have a figure, be it only a bare "24k"."""
    return strict if (strict := read_quantities(sentence)).written else read_quantities(sentence, loosely=True)


def is_unit_price(sentence: str, written: str) -> bool:
    """Whether the sentence leaves open how many are bought at this price, as "they are $900 each" does."""
    before, found, after = sentence.partition(written)
    if not found or "%" in written:
        return False
    rates, end = _rates(after, 0)
    if rates and all(rate in _TIMES for rate in rates):
        return rates != ["year"] and bool(pattern(_TERM).search(before + after[end:]))
    return bool(rates or preceded_by(_COUNTED_BEFORE, before, len(before)))


def whole_quantity(text: str, start: int, end: int) -> tuple[int, int]:
    """A span, widened to take in the rest of any amount or percentage that it cuts."""
    left = max(start - _NEARBY, 0)
    plain, places = _plain(text[left : end + _NEARBY])
    for figure in find_figures(plain):
        first, last = left + places[figure.start], left + places[figure.end - 1] + 1
        if figure.kind and first < end and start < last:
            start, end = min(start, first), max(end, last)
    return start, end


def _plain(text: str) -> tuple[str, list[int]]:
    """The text with single blanks and no noise, and where each of its characters came from."""
    text, at = text.translate(_PLAIN), 0
    parts: list[str] = []
    places: list[int] = []
    for noise in _NOISE.finditer(text):
        if noise[0] != " ":
            said = _instead_of(noise)
            parts += [text[at : noise.start()], said]
            places += [*range(at, noise.start()), *(min(noise.start() + n, noise.end() - 1) for n in range(len(said)))]
            at = noise.end()
    return "".join(parts) + text[at:], [*places, *range(at, len(text))]


def _instead_of(noise: re.Match[str]) -> str:
    if noise.lastgroup:
        return {"times": "×", "power": "^9"}.get(noise.lastgroup) or noise[noise.lastgroup]
    if not re.sub(_UNSEEN, "", noise[0]):
        return ""
    # One blank may group thousands, but more than that parts two numbers.
    around = noise.string[noise.start() - 1 : noise.start()] + noise.string[noise.end() : noise.end() + 1]
    return (
        "  "
        if len(noise[0]) > 1 and len(around) == 2 and around.isdigit() and noise.string[noise.end()] != "0"
        else " "
    )


def _share_unit(left: Figure, right: Figure, text: str) -> None:
    """In "10-15%" and "$5 to 10k" one unit serves two numbers."""
    link = pattern(_PAIRED).fullmatch(text, left.end, right.start)
    if link is None or (link[0].lower() == " and " and not preceded_by(r"\bbetween $", text, left.start)):
        return
    for bare, other in ((left, right), (right, left)):
        if bare.free and other.kind and (bare.kind is None or (bare.currency is None and not other.free)):
            bare.kind, bare.currency, bare.either = other.kind, other.currency, other.either
            if other.scaled and not bare.scaled and bare.value is not None and bare.value < 1000:
                bare.value = None
            return


def _multiply(amounts: list[Figure], figures: list[Figure], text: str) -> None:
    """Turn each unit price into its total."""
    totals = {one.start: _total_of(figures, index, text) for index, one in enumerate(figures) if one.kind == "amount"}
    standing = {figure.start for figure in amounts}
    # In "$600 instead of $500 per seat for 10 seats", the count was written beside the price that is set aside.
    is_inherited = any(total and start not in standing for start, total in totals.items())
    for figure in amounts:
        if total := totals.get(figure.start):
            figure.value = None if figure.value is None or total.factor is None else figure.value * total.factor
            figure.start, figure.end = total.start, total.end
        elif is_inherited:
            figure.value = None


def _standing(figures: list[Figure], text: str) -> list[Figure]:
    """Those that the wording does not set aside in favour of another."""
    dropped = {figure.start for figure in figures if preceded_by(_SET_ASIDE, text, figure.start)}
    for left, right in pairwise(figures):
        if pattern(_ARROW).fullmatch(text, left.end, right.start) or _is_change(left, right, text):
            dropped.add(left.start)
        elif pattern(r",? from ").fullmatch(text, left.end, right.start) and preceded_by(r"\bto $", text, left.start):
            dropped.add(right.start)
    return [figure for figure in figures if figure.start not in dropped] or figures


def _is_change(old: Figure, new: Figure, text: str) -> bool:
    if not (pattern(_TO).fullmatch(text, old.end, new.start) and preceded_by(_FROM, text, old.start)):
        return False
    if preceded_by(_RANGE, text, old.start):
        return False
    return not preceded_by(_PLURAL_FROM, text, old.start) or bool(preceded_by(_CHANGE, text, old.start))


def _only_value(figures: list[Figure], power: int, text: str) -> float | None:
    # Said twice, a value is one value. In "$500 plus another $500" it is not.
    added = _ADDED if power else rf"{_ADDED}|\band $"
    if any(preceded_by(added, text, figure.start) for figure in figures[1:]):
        return None
    values = {figure.value for figure in figures}
    if len(values) != 1 or len({figure.currency for figure in figures} - {None}) > 1:
        return None
    value = values.pop()
    # Scaled as a decimal, so that 7% equals the 0.07 that a rule spells.
    return None if value is None else float(value.scaleb(power))


def _spans(figures: list[Figure], plain: str) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for figure in figures:
        if figure.kind:
            is_range = spans and pattern(" ?- ?").fullmatch(plain, spans[-1][1], figure.start)
            spans.append((spans.pop()[0] if is_range else figure.start, figure.end))
    return spans


class _Total(NamedTuple):
    """What a price is multiplied by, None if that is in doubt, and the stretch of text that says so."""

    factor: Decimal | None
    start: int
    end: int


class _Count(NamedTuple):
    value: Decimal | None
    unit: str
    start: int
    end: int


def _total_of(figures: Sequence[Figure], index: int, text: str) -> _Total | None:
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
                return _Total(None, count.start, end)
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


def _scale_by_words(figure: Figure, text: str) -> None:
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


def _multiplied(price: Figure, rates: list[str], counts: list[_Count], loose: list[_Count], text: str) -> _Total | None:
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
    product = prod(known, start=Decimal(1))
    end = max(_rates(text, price.end)[1], *(count.end for count in used))
    return _Total(product if known == factors else None, min(price.start, *(count.start for count in used)), end)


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
    unit = _singular(things[0].lower().replace("-", " ").split()[-1])
    # "The 2026 licences" are not 2,026 licences.
    value = None if is_recent_year(figure, text) else figure.value
    return _Count(value, _PERIODS.get(unit, unit), figure.start, things.end())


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
