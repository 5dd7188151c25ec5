"""The one amount and the one percentage that a decision states, or that it cannot be told which."""

import re
from itertools import pairwise
from typing import NamedTuple

from kg_pipeline.text.figures import find_figures
from kg_pipeline.text.scanning import Figure, Kind, pattern, preceded_by
from kg_pipeline.text.totals import scale_by_words, total_of

_NEARBY = 200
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


def read_quantities(text: str) -> Quantities:
    """What the sentences of one decision say of money and percentages."""
    plain, places = _plain(text)
    figures = list(find_figures(plain))
    for left, right in pairwise(figures):
        _share_unit(left, right, plain)
    amounts, percents = (
        _standing([figure for figure in figures if figure.kind == kind or figure.either], plain) for kind in _KINDS
    )
    _multiply(amounts, figures, plain)
    for figure in (*amounts, *percents):
        scale_by_words(figure, plain)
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
    totals = {one.start: total_of(figures, index, text) for index, one in enumerate(figures) if one.kind == "amount"}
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
