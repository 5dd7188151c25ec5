"""How currencies are written. None marks money whose currency the word alone does not tell."""

import re

from iso4217 import Currency

# Documents outlive a currency, and banks and exchanges use a few codes that the standard lacks.
_UNLISTED = "ANG BGN BYR CUC DEM EEK FRF HRK LTL LVL MRO NLG SLL VEF ZMK ZWL BTC CNH USDC USDT"
_DECIMALS = dict.fromkeys(_UNLISTED.split(), 2) | {currency.code: currency.exponent for currency in Currency}
_SIGNS: dict[str, str | None] = {
    **{"us$": "USD", "ca$": "CAD", "c$": "CAD", "au$": "AUD", "a$": "AUD", "nz$": "NZD", "hk$": "HKD", "s$": "SGD"},
    **{"r$": "BRL", "mx$": "MXN", "nt$": "TWD", "cn¥": "CNY", "rmb": "CNY", "$": "USD", "€": "EUR", "£": "GBP"},
    **{"¥": "JPY", "₹": "INR", "₩": "KRW", "₽": "RUB", "₺": "TRY", "₪": "ILS", "₴": "UAH", "₦": "NGN", "₱": "PHP"},
    **{"₫": "VND", "฿": "THB", "zł": "PLN", "kr": None, "kč": "CZK", "sfr": "CHF", "u$s": "USD", "u$d": "USD"},
}
_SIGNS |= {
    **{"₡": "CRC", "₲": "PYG", "₵": "GHS", "gh₵": "GHS", "₸": "KZT", "₮": "MNT", "₭": "LAK", "₼": "AZN", "₾": "GEL"},
    **{"֏": "AMD", "؋": "AFN", "៛": "KHR", "৳": "BDT", "₿": "BTC", "﷼": None, "₨": None, "nis": "ILS"},
    **{"j$": "JMD", "tt$": "TTD", "n$": "NAD", "ec$": "XCD", "rd$": "DOP", "mex$": "MXN", "sg$": "SGD", "e£": "EGP"},
    **{"ksh": "KES", "ush": "UGX", "tsh": "TZS", "dhs": None, "fcfa": None, "د.ك": "KWD", "د.إ": "AED", "ر.س": "SAR"},
}
_NAMES: dict[str, str | None] = {
    **{"us dollar": "USD", "canadian dollar": "CAD", "australian dollar": "AUD", "new zealand dollar": "NZD"},
    **{"singapore dollar": "SGD", "hong kong dollar": "HKD", "dollar": "USD", "buck": "USD", "euro": "EUR"},
    **{"british pound": "GBP", "pounds sterling": "GBP", "pound": "GBP", "quid": "GBP", "sterling": "GBP"},
    **{"japanese yen": "JPY", "yen": "JPY", "yuan": "CNY", "renminbi": "CNY", "indian rupee": "INR", "rupee": "INR"},
    **{"swiss franc": "CHF", "korean won": "KRW", "mexican peso": "MXN", "reais": "BRL", "zloty": "PLN"},
    **{"rouble": "RUB", "ruble": "RUB", "shekel": "ILS", "franc": None, "peso": None, "kronor": None, "kroner": None},
}
_NAMES |= {
    **{"u.s. dollar": "USD", "dólares": None, "swedish kronor": "SEK", "swedish krona": "SEK", "kronen": None},
    **{"norwegian kroner": "NOK", "danish kroner": "DKK", "franken": "CHF", "złotych": "PLN", "forint": "HUF"},
    **{"rand": "ZAR", "baht": "THB", "naira": "NGN", "ringgit": "MYR", "rupiah": "IDR", "lei": None, "lira": None},
    **{"dirham": None, "riyal": None, "dinar": None, "shilling": None, "рублей": "RUB", "руб": "RUB", "грн": "UAH"},
    **{"円": "JPY", "元": None, "원": "KRW", "rial": None, "krona": None, "krone": None, "koruna": "CZK", "leu": None},
    **{"kwacha": None, "manat": None, "birr": "ETB", "cedi": "GHS", "dong": "VND", "dram": "AMD", "kip": "LAK"},
    **{"sol": "PEN", "sole": "PEN", "real": "BRL", "lire": None, "american dollar": "USD", "omani rial": "OMR"},
    **{"czech crown": "CZK", "دينار": None, "درهم": None, "ريال": None},
}
# Such as "Kuwaiti Dinar" and "Tenge". Gold and the other units of account have no decimals, and no name that is money.
_OFFICIAL = {one.currency_name.lower(): one.code for one in Currency if one.exponent is not None}
_NAMES = {name: code for name, code in _OFFICIAL.items() if re.fullmatch("[a-z ]+", name)} | _NAMES
# The list has "Pakistan Rupee", where people write "Pakistani rupees": a country is known by its first letters.
_BY_COUNTRY = {(name[:4], name.split()[-1]): code for name, code in _OFFICIAL.items() if " " in name}
_SHARED = ("dollar", "pound", "rupee", "ruble", "rouble", "won", "crown")
_NATIONALITY = r"(?:(?-i:[A-Z][a-z]{2,12}\s){1,2}|[a-z]{3,12}(?:an|i|ese|ish)\s)"
# Money only in this case, and on one side of the number.
_SHORT_BEFORE: dict[str, str | None] = {"Fr.": None, "RM": "MYR", "Rp": "IDR", "R": "ZAR", "KD": "KWD", "Tk": "BDT"}
_SHORT_AFTER = {"Fr.": None, "Ft": "HUF", "TL": "TRY", "KD": "KWD", "CFA": None, ":-": None}
# Accounts put the scale into the currency: 50 TEUR, 5 MSEK, 2 mkr.
_SCALED: dict[str, tuple[str | None, int]] = {
    **{"tkr": (None, 10**3), "mkr": (None, 10**6), "mnkr": (None, 10**6), "mdkr": (None, 10**9)},
    **{"t€": ("EUR", 10**3), "md€": ("EUR", 10**9), "mds€": ("EUR", 10**9)},
    **{
        letter + code.lower(): (code, scale)
        for letter, scale in (("t", 10**3), ("k", 10**3), ("m", 10**6))
        for code in ("EUR", "USD", "CHF", "SEK", "NOK", "DKK")
    },
}
_KNOWN = {
    **{**_SIGNS, **_NAMES, "rs": "INR"},
    **{mark.lower().rstrip("."): code for mark, code in (_SHORT_BEFORE | _SHORT_AFTER).items()},
    **{mark: code for mark, (code, _) in _SCALED.items()},
}
_MARK = "|".join([rf"(?=[a-z]{{3,4}}(?![a-z]))(?:{'|'.join(_DECIMALS)})", *map(re.escape, _SIGNS), *_SCALED])
_NAME = "|".join(re.escape(name).replace(r"\ ", r"\s") for name in sorted(_NAMES, key=len, reverse=True))
# "R 4.2" and "RM 101" are a version and a room.
_SHORT = r"(?-i:Fr\.|Rp\.?|KD|Tk\.?|RM(?=\d\d|\s\d+[,.]\d)|R(?=\s?\d{1,3}[, ]\d{3}))"

# Sources for `(?ai:...)`.
BEFORE_NUMBER = (
    rf"(?:(?<![a-z])(?:(?:kr|sfr|rs|ksh|dhs)\.|{_MARK}|rs|euros?|(?-i:(?:US|CA|AU|NZ|HK) \$)|{_SHORT}"
    r"|(?-i:[A-Z]{1,3})[$£])|[$€£¥₹])"
)
AFTER_NUMBER = (
    rf"(?:{_MARK}|(?-i:{'|'.join(map(re.escape, _SHORT_AFTER))})|"
    rf"(?:{_NATIONALITY}?(?:{_NAME})|(?:czech|swedish|danish|norwegian)\scrown)s?)(?![a-z])"
)


def iso_code(written: str) -> str | None:
    """The code for a match of `BEFORE_NUMBER` or `AFTER_NUMBER`."""
    key = " ".join(written.lower().split()).rstrip(".").replace(" $", "$")
    if key not in _KNOWN and (code := key.rstrip("$£").upper()) in _DECIMALS:
        return code
    name = key if key in _KNOWN else key.removesuffix("s")
    if name in _KNOWN:
        return _KNOWN[name]
    head = name.rpartition(" ")[2]
    return _BY_COUNTRY.get((name[:4], head)) or (None if head in _SHARED else _KNOWN.get(head, _KNOWN.get(f"{head}s")))


def decimals_of(code: str | None) -> int:
    """3 for the Kuwaiti dinar and 0 for the yen."""
    decimals = _DECIMALS.get(code or "")
    return 2 if decimals is None else decimals


def scale_in(written: str) -> int:
    """The thousand of TEUR, and 1 for a plain currency."""
    return _SCALED.get(written.lower(), (None, 1))[1]
