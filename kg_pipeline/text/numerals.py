"""Numbers in digits of any common locale or in English words: what dates and quantities both count with."""

import re
from decimal import Decimal

_ONES = "one|two|three|four|five|six|seven|eight|nine"
_TEENS = "ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen"
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_ORDINALS = (
    "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth|eleventh|twelfth|thirteenth|fourteenth|fifteenth"
    "|sixteenth|seventeenth|eighteenth|nineteenth"
)
_VALUES = {
    **{word: value for value, word in enumerate(f"zero|{_ONES}|{_TEENS}".split("|"))},
    **{word: 10 * value for value, word in enumerate(_TENS.split("|"), start=2)},
}
# Where these are written, the comma is the decimal mark.
CONTINENTAL_SCALES = {
    word: 10**power
    for power, words in {
        3: "tausend|tsd|mille|tusen|tusind|duizend|tys|тысяч|тыс",
        6: "millionen|mio|millones|millón|milhões|milhão|milioni|milione|miljoen|miljoner|miljon|millioner|млн",
        9: "milliarden|milliarde|milliarder|milliards|milliard|mrd|mld|mdr|miliardi|miliardo|miljard"
        "|miljarder|mil millones|bilhões|bilhão|млрд",
    }.items()
    for word in words.split("|")
}
SCALES: dict[str, int] = CONTINENTAL_SCALES | {
    word: 10**power
    for power, words in {
        2: "hundred",
        3: "thousand|thou|grand|k",
        5: "lakhs|lakh|lacs|lac",
        6: "millions|million|mill|mil|mln|mm|mn|m",
        7: "crores|crore|cr",
        9: "billions|billion|bil|bln|bn|b",
        12: "trillions|trillion|trn|tn|lakh crore",
    }.items()
    for word in words.split("|")
}
SCALES["dozen"] = 12
_MYRIADS = {"万": 10**4, "萬": 10**4, "만": 10**4, "億": 10**8, "亿": 10**8, "억": 10**8, "兆": 10**12, "조": 10**12}
_BELOW_MYRIAD = {"百": 100, "백": 100, "千": 1000, "천": 1000}
_DENOMINATORS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "eighth": 8, "tenth": 10}

# The sources below expect ASCII case-insensitive matching, `(?ai:...)`, under which `lower()` is a safe look-up key.
SPACE = r"[\s\u00a0\u2000-\u200a\u202f\u3000]"
UNDER_100 = rf"(?:(?:{_TENS})(?:[-\s](?:{_ONES}))?|{_TEENS}|{_ONES}|zero)\b"
UNDER_1000 = rf"(?:(?:a|{_ONES})\shundred(?:(?:\sand)?\s{UNDER_100})?|{UNDER_100})"
ORDINAL = rf"(?:\d\d?(?:st|nd|rd|th)|(?:(?:twenty|thirty)[-\s])?(?:{_ORDINALS})|twentieth|thirtieth)\b"
ILLEGIBLE = "[illegible number]"
"""Stands in a scan's text for one that OCR is unsure of."""
MAGNITUDE = r"(?:dozen|hundred|thousand|grand|lakh|million|crore|billion|trillion)\b"
_FRACTION = r"(?:half(?:[-\s]an?)?|(?:a\s)?quarter(?:\sof)?[-\s]a|(?:a\s)?quarter(?=[-\s][mb]illion))\b"
_PART = rf"{UNDER_100}(?:[-\s]and[-\s]a[-\s]half\b|\spoint(?:\s(?:zero|{_ONES})\b){{1,4}})?"
IN_WORDS = (
    rf"(?:{_PART}|point(?:\s(?:zero|{_ONES})\b){{1,4}}(?=\s(?:per|{MAGNITUDE}))|{_FRACTION}|a(?=\s{MAGNITUDE})|(?=hundred\b|thousand\b){MAGNITUDE})"
    rf"(?:[-\s]{MAGNITUDE}(?:(?:\sand)?[-\s]{_PART}|\sand\sa\shalf\b)?){{0,8}}"
)
IN_DIGITS = r"\d{1,3}(?:[ \u00a0\u2000-\u200a\u202f\u3000]\d{3}(?!\d))++(?:[.,]\d++)*+|\.?\d++(?:[.,'’]\d++)*+"
_EAST_ASIAN = "".join([*_MYRIADS, *_BELOW_MYRIAD])
IN_MYRIADS = rf"(?:\d[\d,.]{{0,8}}[{_EAST_ASIAN}]{{1,2}}){{1,5}}(?:\d[\d,]{{0,4}}(?<!,))?"
AND_A_SHARE = rf"(?:and|&)[-\s](?:(?:an?|{_ONES})[-\s](?:{'|'.join(_DENOMINATORS)})s?|[1-9]/[2-8])\b"
SHARE = rf"(?:(?:an?|{_ONES})[-\s](?:{'|'.join(_DENOMINATORS)})s?\b|half\b|[1-9]/(?:[2-8]|10)\b)"

# What follows a number that counts things: a unit, or a word that looks plural.
_NOT_PLURAL = (
    "gets|buys|as|is|was|has|does|its|his|ours|theirs|yes|always|towards|onwards|afterwards|perhaps|whereas|besides|thanks"
    "|covers|remains|includes|excludes|needs|stands|applies|goes|seems|looks|sounds|works|stays|exceeds|requires"
    "|this|sometimes"
)
COUNTED = (
    r"[-\s](?:(?:more|new|extra|additional|other|business|working|calendar|story|free|full-time|senior)\s)?"
    rf"(?!(?:{_NOT_PLURAL})\b)(?:[a-z]{{1,20}}[a-rtv-z]s|[cg]pus|people|person|staff|fte|headcount|children|feet"
    r"|(?:minute|hour|day|week|month|year|seat|user)|min|sec|hr|ms|[kmgt]i?b|kg|km|px|[ap]m)\b"
)

_GROUPED = r"[1-9]\d{0,2}(?:_\d{3})+|[1-9]\d?(?:_\d\d)+_\d{3}"
_MOST_CHARACTERS = 40
# Scales multiply, and a few in a row would outgrow a decimal's precision.
_MOST_IN_WORDS = 10**21


def from_digits(written: str) -> Decimal | None:
    """Read `IN_DIGITS`; None if malformed. In the shape `1,234` or `1.234`, the marks have their English meaning."""
    if len(written) > _MOST_CHARACTERS:
        return None
    written = re.sub(r"[\s'’]", "_", written)
    for point, group in (".,", ",."):
        whole, _, fraction = written.partition(point)
        if group in whole and "_" in whole:
            continue
        if re.fullmatch(rf"\d*|{_GROUPED}", whole.replace(group, "_")) and re.fullmatch(r"\d*", fraction):
            return Decimal(f"0{whole.replace(group, '').replace('_', '')}.{fraction}0")
    return None


def from_words(written: str) -> Decimal | None:
    """Read `IN_WORDS`, or words and digits; None if they make no one number, as in "two thousand three thousand"."""
    terms: list[Decimal] = []
    place: Decimal | None = None
    scale = 1
    for word in re.findall(rf"{AND_A_SHARE}|{IN_DIGITS}|[a-z]+", written.lower(), re.ASCII):
        if word in SCALES:
            scale = SCALES[word]
            smaller = []
            while terms and terms[-1] < scale:
                smaller.append(terms.pop())
            if not smaller and terms:
                smaller.append(terms.pop())
            term = sum(smaller, Decimal(0 if smaller else 1)) * scale
            if term > _MOST_IN_WORDS or (terms and (terms[-1] <= term or terms[-1] % (10 * scale))):
                return None
            terms.append(term)
            place = None
        elif word == "point":
            place = Decimal(1)
        elif word in _VALUES:
            scale = 1
            if place is not None:
                place /= 10
            terms.append(_VALUES[word] * (place or Decimal(1)))
        elif word[0] in "0123456789.":
            if (value := from_digits(word)) is None:
                return None
            scale = 1
            terms.append(value)
        elif word == "half" or not word.isalpha():
            terms.append(scale * from_share(word.removeprefix("and").lstrip("&- ")))
        elif word == "quarter":
            terms.append(Decimal("0.25"))
    return sum(terms, Decimal(0)) if terms else None


def from_ordinal(written: str) -> int:
    """Read `ORDINAL`."""
    if written[0].isdigit():
        return int(written.lower().rstrip("stndrh"))
    *tens, last = re.split(r"[-\s]+", written.lower().replace("ieth", "y"))
    return sum(_VALUES[word] for word in tens) + (_VALUES.get(last) or _ORDINALS.split("|").index(last) + 1)


def from_myriads(written: str) -> Decimal | None:
    """Read `IN_MYRIADS`, the Chinese, Japanese and Korean way: 1億2000万 is 120,000,000."""
    total = group = Decimal(0)
    for digits, units in re.findall(r"([\d,.]+)(\D*)", written):
        if (value := from_digits(digits)) is None:
            return None
        group += value * _BELOW_MYRIAD.get(units[:1], 1)
        if units[-1:] in _MYRIADS:
            total, group = total + group * _MYRIADS[units[-1]], Decimal(0)
    # 3万5 is 35,000 in Chinese and 30,005 in Japanese.
    return None if re.search(r"[^\d,.]\d$", written) else total + group


def from_share(written: str) -> Decimal:
    """Read `SHARE`."""
    *count, part = re.split(r"[-\s/]", written.lower())
    if part.isdigit():
        return Decimal(count[0]) / Decimal(part)
    return Decimal(_VALUES.get("".join(count), 1)) / _DENOMINATORS[part.removesuffix("s")]
