"""Each number in a text, and what the words around it make of it: an amount, a percentage or neither."""

import re
from collections.abc import Iterator
from decimal import Decimal

from kg_pipeline.text.currencies import AFTER_NUMBER, BEFORE_NUMBER, decimals_of, iso_code, scale_in
from kg_pipeline.text.money_cues import (
    ENDS_PHRASE,
    Figure,
    as_bare,
    closes_money,
    is_lookalike,
    is_numbered,
    is_year,
    leads_in,
    opens_money,
    pattern,
    preceded_by,
)
from kg_pipeline.text.numerals import (
    AND_A_SHARE,
    CONTINENTAL_SCALES,
    COUNTED,
    ILLEGIBLE,
    IN_DIGITS,
    IN_MYRIADS,
    IN_WORDS,
    MAGNITUDE,
    SCALES,
    SHARE,
    UNDER_100,
    from_digits,
    from_myriads,
    from_share,
    from_words,
)

_VAGUE = (
    rf"(?:(?:a )?few|several|(?:a )?couple(?: of)?|many|some(?= {MAGNITUDE}))\b(?: {MAGNITUDE}){{0,2}}"
    r"|(?:(?:tens|hundreds) of )?(?:hundreds|thousands|millions|billions|lakhs|crores)\b(?: of\b)?"
    r"|(?:five|six|seven|eight|[5-8])[- ]figures?\b|(?:double|single)[- ]digits?\b|multi-?[mb]illion\b"
)
_OFF = r"[- ](?:off|discount)\b|(?<=half)(?: the|)[- ]price\b"
_SCALE = "|".join(sorted(SCALES, key=len, reverse=True))
_NUMBER = (
    rf"(?P<illegible>{re.escape(ILLEGIBLE)})|(?<![a-z])(?P<vague>{_VAGUE})"
    rf"|(?<![\w/])(?<!\d )(?P<share>{SHARE})(?:(?={_OFF})"
    rf"|(?: of)?(?: an?| one)?(?: (?P<whole>{MAGNITUDE})|(?= per ?cent\b)))"
    rf"|(?<![a-z])(?P<words>{IN_WORDS})(?P<k> k\b)?|(?<![\d,.])(?P<myriads>{IN_MYRIADS})"
    rf"|(?<!\d)(?!(?<=[\w.])\.)(?P<digits>{IN_DIGITS})(?P<fraction> ?[½¼¾⅓⅔]| \d/\d\b|/\d\d?(?= ?%))?"
    rf"(?:[- ]?(?P<scale>{_SCALE})(?:(?![a-zà-ž²³\d&])|(?=usd|eur|gbp)|(?-i:(?<=[km])(?=[A-Z]{{3}}\b))))?"
)
_PERCENT = (
    r"[- ]{0,2}(?:%(?![\da-f]{2})|percentage points?\b|per[- ]?cento?\b|pct\b|pro[zc]ent\b|pour ?cent\b|por ci?ento\b"
    r"|درصد|(?<=\d)pp\b|(?P<doubtful>(?<=\d)pc\b)|(?P<basis>basis points?\b|(?<!\d{4} )(?<!\d{4})bps\b)|(?P<mille>‰))"
)
_CERTAINTY = r" (?:sure|certain|confident|convinced|positive that|with you|on board)\b"
_EMPHASIS = r"[ ,]{1,2}(?:agree[ds]?|correct|right|true|behind|clear|yes|ok|okay|fine|support this)\b"
_SUFFIX = (
    rf"(?:[.,]-)?[- ]{{0,2}}(?:(?:extra|more|additional) (?=[a-z]{{4}}))?(?P<currency>{AFTER_NUMBER})"
    r"(?:(?<=\d€)(?P<cents>\d\d)\b|(?!\d))"
)
# "$90,000 (CAD)" and "90,000 in KWD", but not "$90,000 in CAD licences".
_ASIDE = rf" (?:\((?:in )?|(?P<in>in ))(?P<currency>{AFTER_NUMBER})(?P<cents>)(?(in)(?={ENDS_PHRASE})|\))"
# Between a scale and its currency: "1,5 Mio. €", "3 millions d'euros".
_JOINT = rf"(?:(?<=mio|mrd|tsd|tys|mld|mln|тыс|млн|лрд)\.| d[ei]| d['’])(?= ?{AFTER_NUMBER})"
_PREFIX = (
    rf"(?P<currency>{BEFORE_NUMBER})(?: ?(?P<sign>[$€£¥]))?(?:(?<=[a-z]):|(?<=\([a-z]{{3}})\)(?= \d+,\d))?"
    r" {0,2}(?:[-~]|\((?=[\d,.]{2,20}\)))?"
)
# More of the number, in a form that is not read: "$5OO", "$1, 000", "$5 (million)".
_REMAINDER = (
    rf"\w{{1,20}}|[,.] 0\d\d\b|, \d{{3}}(?:,\d{{3}})*(?={ENDS_PHRASE})|- ?l+ions?\b| (?-i:[TL])(?![\w&-])"
    r"| (?:\(|\(?in )?(?:thousands?|(?:m|b|tr)il+i?o?ns?|lakhs?|crores?)\b(?! of)\)?| ?[x×] ?10 ?\^ ?\d"
)
_CENTS = (
    rf"(?:,? and|,)? (?P<count>\d{{1,3}}|{IN_WORDS})"
    r"(?: ?¢| (?:cents?|pence|centavos?|centimes?|pais[ae]|kobo|fils|baisa|millimes?|öre|øre)\b)"
)
_UNNAMED_CENTS = rf" (?:\d\d|{UNDER_100})(?=$|[,.;!?](?!\d)| (?:for|each|per)\b)"
_LARGE = r"(?:hundred|thousand|lakhs?|lacs?|crores?|cr|million|billion|trillion)\b"
_UNIT_NEXT = rf"(?= ?(?:%|per ?cent|pct\b|{AFTER_NUMBER}))"
_MORE = (
    r"(?P<loose>(?: point \d+|\+|[- ](?:odd|something|ish|plus|or so|or more))"
    rf"(?:[- ]{_LARGE}|{_UNIT_NEXT})| point \d+)"
    rf"|[- ]{AND_A_SHARE}(?:(?: of)?(?: an?)?(?:[- ](?:{_SCALE})\b|{_UNIT_NEXT})|(?={ENDS_PHRASE}))|[- ]{_LARGE}"
)
# After a scale, a smaller number goes on with it: "1 crore 20 lakh", "two thousand 500 dollars".
_LOWER_PLACES = (
    rf"(?:,| and)? (?P<part>(?:\d{{1,3}} ?(?:{_LARGE}|k\b)|(?=\S+(?: \S+)? {_LARGE}){IN_WORDS})(?!{COUNTED})"
    rf"|(?:\d{{1,3}}|{IN_WORDS}) ?(?:{_LARGE})?(?= ?{AFTER_NUMBER}))"
)
_MOST_PARTS = 8


def find_figures(text: str) -> Iterator[Figure]:
    """The figures of a text whose white space is all plain blanks, in order."""
    if not pattern(_NUMBER).search(text):
        return
    prefixes = {match.end(): match for match in pattern(_PREFIX).finditer(text)}
    leads = leads_in(text)
    position = taken = 0
    while number := pattern(_NUMBER).search(text, position):
        start, position = number.span()
        prefix = prefixes.get(start)
        glued = text[start - 1 : start].isalpha() and text[start - 1].isascii()
        if prefix is None and " " in (number["digits"] or "") and (glued or is_numbered(text, start)):
            # In "Q3 500 EUR" and "May 12 500 EUR" the blank does not group thousands.
            position = text.index(" ", start)
            continue
        if prefix is None and glued:
            continue
        if prefix and prefix.start() < taken and (is_year(number) or pattern(COUNTED).match(text, position)):
            prefix = None
        figure = Figure(start, position, _value(number), scaled=bool(number["scale"]))
        _extend(figure, text)
        if (
            prefix
            and is_lookalike(prefix["currency"])
            and not opens_money(prefix, figure, prefix.start() in leads, text)
        ):
            prefix = None
            if glued:
                continue
        if not _as_percent(figure, number, text) and not _as_money(figure, number, prefix, text):
            as_bare(figure, number, leads.get(start), text)
        position = taken = figure.end
        yield figure


def _extend(figure: Figure, text: str) -> None:
    """Take in the rest of a number that is said in parts: "2 and a half million", "1 crore 20 lakh"."""
    for _ in range(_MOST_PARTS):
        more = pattern(_MORE).match(text, figure.end)
        is_known = figure.value is not None and not (more and more["loose"])
        if not more and preceded_by(rf"\b{_LARGE}$", text, figure.end, reach=10):
            more = pattern(_LOWER_PLACES).match(text, figure.end)
            # "Five thousand and six thousand" are two.
            if more and from_words(text[figure.start : more.end()]) is None:
                return
        if not more:
            return
        figure.end, figure.scaled = more.end(), figure.scaled or bool(pattern(_LARGE).search(more[0]))
        figure.value = from_words(text[figure.start : figure.end]) if is_known else None


def _value(number: re.Match[str]) -> Decimal | None:
    if number["illegible"] or number["vague"] or number["fraction"]:
        return None
    if number["share"]:
        return from_share(number["share"]) * SCALES.get((number["whole"] or "").lower(), 1)
    if number["myriads"]:
        return from_myriads(number["myriads"])
    if number["words"]:
        # The end of "nineteen ninety" is not the number that was meant.
        head = preceded_by(rf"\b{UNDER_100}(?: oh)? $", number.string, number.start(), reach=16)
        # In "one ten percent discount", the "one" counts discounts.
        is_tail = head and (head[0].lower() != "one " or pattern(r" \w+s\b").match(number.string, number.end()))
        return None if is_tail else from_words(number[0])
    value = from_digits(number["digits"])
    if number["scale"]:
        if number["scale"].lower() in CONTINENTAL_SCALES and pattern(r"[1-9]\d?\d?[.,]\d{3}").fullmatch(
            number["digits"]
        ):
            return None
        return None if value is None else value * SCALES[number["scale"].lower()]
    # A unit price in English, and thousands in much of Europe.
    return None if _three_places(number, ".") else value


def _three_places(number: re.Match[str], mark: str) -> bool:
    return bool(pattern(rf"[1-9]\d{{0,2}}[{mark}]\d{{3}}").fullmatch(number[0]))


def _as_percent(figure: Figure, number: re.Match[str], text: str) -> bool:
    unit = pattern(_PERCENT).match(text, figure.end)
    if unit is None:
        return _as_reduction(figure, number, text) or _as_turkish_percent(figure, number, text)
    figure.end = unit.end()
    emphatic = figure.value == 100 and (
        pattern(_EMPHASIS).match(text, figure.end)
        or (preceded_by(r"\bagreed?,? $", text, figure.start) and not pattern(r" \w").match(text, figure.end))
    )
    if emphatic or pattern(_CERTAINTY).match(text, figure.end):
        return True
    # Rates often have three decimals and are rarely in the thousands, so here the comma is the doubtful mark.
    if _three_places(number, ".") and unit.start() == number.end():
        figure.value = Decimal(number[0])
    elif _three_places(number, ",") or unit["doubtful"]:
        figure.value = None
    if figure.value is not None:
        figure.value /= 100 if unit["basis"] else 10 if unit["mille"] else 1
    figure.kind = "percent"
    return True


def _as_reduction(figure: Figure, number: re.Match[str], text: str) -> bool:
    """A share taken off a price: "a third off", "half price"."""
    off = pattern(_OFF).match(text, figure.end)
    if not off or not number["share"] or number["whole"] or preceded_by(r"\b(?:first|second) $", text, figure.start):
        return False
    figure.kind, figure.end, figure.value = "percent", off.end(), from_share(number["share"]) * 100
    return True


def _as_turkish_percent(figure: Figure, number: re.Match[str], text: str) -> bool:
    if not (pattern(r"[1-9]\d(?:,\d)?").fullmatch(number[0]) and preceded_by(r"(?<![^ (])%$", text, figure.start, 2)):
        return False
    if pattern(r"[\w%]").match(text, figure.end):
        return False
    figure.kind, figure.start = "percent", figure.start - 1
    return True


def _as_money(figure: Figure, number: re.Match[str], prefix: re.Match[str] | None, text: str) -> bool:
    joint = pattern(_JOINT).match(text, figure.end) if number["scale"] else None
    suffix = pattern(_SUFFIX).match(text, joint.end() if joint else figure.end)
    if not suffix and (prefix or figure.scaled or "," in number[0]):
        suffix = pattern(_ASIDE).match(text, figure.end)
    if suffix and _belongs_elsewhere(suffix, number, prefix, text):
        suffix = None
    if suffix and is_lookalike(suffix["currency"]) and not closes_money(suffix, figure, prefix, text):
        suffix = None
    if prefix and not (number["digits"] or number["myriads"] or number["illegible"]) and not prefix[0].endswith(" "):
        prefix = None
    marks = [match["currency"] for match in (prefix, suffix) if match]
    if not marks:
        return _as_cents(figure, text)
    # These signs serve several currencies, so "$500 CAD" is Canadian.
    specific = [mark for mark in marks if mark.lower() not in ("$", "¥", "dollar", "dollars")]
    codes = {iso_code(mark) for mark in specific or marks}
    figure.kind, is_one_part = "amount", figure.end == number.end()
    figure.start = prefix.start() if prefix else figure.start
    figure.end = suffix.end() if suffix else figure.end
    if len(codes) == 1:
        figure.currency = codes.pop()
    else:
        figure.value = None
    figure.is_currency_in_doubt = figure.currency is None
    # With no cents, the dot can only group thousands.
    if is_one_part and _three_places(number, ".") and not decimals_of(figure.currency):
        figure.value = Decimal(number[0].replace(".", ""))
    # "Mil" is a million in English slang, and a thousand in Spanish and Portuguese.
    if (number["scale"] or "").lower() == "mil" and figure.currency not in ("USD", "GBP", "CAD", "AUD", "NZD"):
        figure.value = None
    if figure.value is not None:
        figure.value *= max(map(scale_in, marks))
        figure.value += Decimal(suffix["cents"] or 0) / 100 if suffix else 0
    if not suffix and (tail := pattern(_REMAINDER).match(text, figure.end)):
        figure.value, figure.end = None, tail.end()
    elif not suffix and " " in (number["digits"] or "") and pattern(COUNTED).match(text, figure.end):
        figure.value = None  # "$500 200 times"
    elif figure.value is not None and (cents := pattern(_CENTS).match(text, figure.end)):
        places = 3 if pattern("fils|baisa|millime").search(cents[0]) and figure.currency != "AED" else 2
        figure.value += (from_words(cents["count"]) or Decimal()).scaleb(-places)
        figure.end = cents.end()
    elif suffix and suffix["currency"].endswith("s") and (cents := pattern(_UNNAMED_CENTS).match(text, figure.end)):
        figure.value, figure.end = None, cents.end()
    return True


def _belongs_elsewhere(suffix: re.Match[str], number: re.Match[str], prefix: re.Match[str] | None, text: str) -> bool:
    """Whether the currency after a number is the next number's ("in 2026 USD 500"), or is a weight."""
    if suffix["currency"].lower() in ("pound", "pounds") and not prefix:
        return bool(pattern(r" of\b").match(text, suffix.end()) or preceded_by(r"\bweigh.*$", text, number.start()))
    if not pattern(r" \d").match(text, suffix.end()):
        return False
    return bool(is_year(number) or is_numbered(text, number.start()))


def _as_cents(figure: Figure, text: str) -> bool:
    unit = pattern(r" ?(?:cents?\b|¢|(?P<pence>pence\b|(?<=\b\d\d)p\b))").match(text, figure.end)
    if unit is None or preceded_by(r"\b(?:my|our|your|his|her|their) $", text, figure.start):
        return False
    figure.kind, figure.end, figure.currency = "amount", unit.end(), "GBP" if unit["pence"] else None
    figure.value = None if figure.value is None else figure.value / 100
    return True
