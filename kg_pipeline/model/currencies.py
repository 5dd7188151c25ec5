"""How currencies are written. None marks money whose currency the word alone does not tell."""

import re

_CODES = (
    "USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|NZD|HKD|SGD|SEK|NOK|DKK|ISK|PLN|CZK|HUF|BGN|UAH|RUB|BRL|MXN|ARS|CLP|ZAR"
    "|NGN|KES|EGP|AED|SAR|QAR|ILS|KRW|TWD|THB|IDR|MYR|VND|PKR|BDT|LKR|BTC"
)
# "PHP 8" and "COP 28" are not money, and "try 500" never is.
_WORDLIKE_CODES = "PHP|TRY|COP|PEN|RON"
_SIGNS: dict[str, str | None] = {
    **{"us$": "USD", "ca$": "CAD", "c$": "CAD", "au$": "AUD", "a$": "AUD", "nz$": "NZD", "hk$": "HKD", "s$": "SGD"},
    **{"r$": "BRL", "mx$": "MXN", "nt$": "TWD", "cn¥": "CNY", "rmb": "CNY", "$": "USD", "€": "EUR", "£": "GBP"},
    **{"¥": "JPY", "₹": "INR", "₩": "KRW", "₽": "RUB", "₺": "TRY", "₪": "ILS", "₴": "UAH", "₦": "NGN", "₱": "PHP"},
    **{"₫": "VND", "฿": "THB", "zł": "PLN", "kr": None, "kč": "CZK", "sfr": "CHF", "u$s": "USD", "u$d": "USD"},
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
    **{"円": "JPY", "元": None, "원": "KRW"},
}
# Money only in this case, and on one side of the number.
_SHORT_BEFORE: dict[str, str | None] = {"Fr.": None, "RM": "MYR", "Rp": "IDR", "R": "ZAR"}
_SHORT_AFTER = {"Fr.": None, "Ft": "HUF", "TL": "TRY", ":-": None}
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
_MARK = "|".join([*map(re.escape, _SIGNS), _CODES, *_SCALED])
_NAME = "|".join(re.escape(name).replace(r"\ ", r"\s") for name in _NAMES)
# "R 4.2" and "RM 101" are a version and a room.
_SHORT = r"(?-i:Fr\.|Rp\.?|RM(?=\d\d|\s\d+[,.]\d)|R(?=\s?\d{1,3}[, ]\d{3}))"

# Sources for `(?ai:...)`.
BEFORE_NUMBER = (
    rf"(?:(?<![a-z])(?:(?:kr|sfr|rs)\.|{_MARK}|rs|euros?|(?-i:(?:US|CA|AU|NZ|HK) \$)|{_SHORT}"
    rf"|(?-i:{_WORDLIKE_CODES})(?=\s?\d[\d,.]{{2}}\d))|[$€£¥₹])"
)
AFTER_NUMBER = rf"(?:{_MARK}|(?-i:{_WORDLIKE_CODES}|{'|'.join(map(re.escape, _SHORT_AFTER))})|(?:{_NAME})s?)(?![a-z])"


def iso_code(written: str) -> str | None:
    """The code for a match of `BEFORE_NUMBER` or `AFTER_NUMBER`."""
    key = " ".join(written.lower().split()).rstrip(".").replace(" $", "$")
    return _KNOWN.get(key, _KNOWN.get(key.removesuffix("s"), key.upper()))


def scale_in(written: str) -> int:
    """The thousand of TEUR, and 1 for a plain currency."""
    return _SCALED.get(written.lower(), (None, 1))[1]
