"""How currencies are written. None marks money whose currency the word alone does not tell."""

import re

_CODES = (
    "USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|NZD|HKD|SGD|SEK|NOK|DKK|ISK|PLN|CZK|HUF|BGN|UAH|RUB|BRL|MXN|ARS|CLP|ZAR"
    "|NGN|KES|EGP|AED|SAR|QAR|ILS|KRW|TWD|THB|IDR|MYR|VND|PKR|BDT|LKR"
)
# "PHP 8" and "COP 28" are not money, and "try 500" never is.
_WORDLIKE_CODES = "PHP|TRY|COP|PEN|RON"
_SIGNS: dict[str, str | None] = {
    **{"us$": "USD", "ca$": "CAD", "c$": "CAD", "au$": "AUD", "a$": "AUD", "nz$": "NZD", "hk$": "HKD", "s$": "SGD"},
    **{"r$": "BRL", "mx$": "MXN", "nt$": "TWD", "cn¥": "CNY", "rmb": "CNY", "$": "USD", "€": "EUR", "£": "GBP"},
    **{"¥": "JPY", "₹": "INR", "₩": "KRW", "₽": "RUB", "₺": "TRY", "₪": "ILS", "₴": "UAH", "₦": "NGN", "₱": "PHP"},
    **{"₫": "VND", "฿": "THB", "zł": "PLN", "kr": None},
}
_NAMES: dict[str, str | None] = {
    **{"us dollar": "USD", "canadian dollar": "CAD", "australian dollar": "AUD", "new zealand dollar": "NZD"},
    **{"singapore dollar": "SGD", "hong kong dollar": "HKD", "dollar": "USD", "buck": "USD", "euro": "EUR"},
    **{"british pound": "GBP", "pounds sterling": "GBP", "pound": "GBP", "quid": "GBP", "sterling": "GBP"},
    **{"japanese yen": "JPY", "yen": "JPY", "yuan": "CNY", "renminbi": "CNY", "indian rupee": "INR", "rupee": "INR"},
    **{"swiss franc": "CHF", "korean won": "KRW", "mexican peso": "MXN", "reais": "BRL", "zloty": "PLN"},
    **{"rouble": "RUB", "ruble": "RUB", "shekel": "ILS", "franc": None, "peso": None, "kronor": None, "kroner": None},
}
_KNOWN = {**_SIGNS, **_NAMES, "rs": "INR"}
_MARK = "|".join([*map(re.escape, _SIGNS), _CODES])
_NAME = "|".join(name.replace(" ", r"\s") for name in _NAMES)

# Sources for `(?ai:...)`.
BEFORE_NUMBER = rf"(?:(?<![a-z])(?:{_MARK}|rs\.?|euros?|(?-i:{_WORDLIKE_CODES})(?=\s?\d[\d,.]{{2}}\d))|[$€£¥₹])"
AFTER_NUMBER = rf"(?:{_MARK}|(?-i:{_WORDLIKE_CODES})|(?:{_NAME})s?)(?![a-z])"


def iso_code(written: str) -> str | None:
    """The code for a match of `BEFORE_NUMBER` or `AFTER_NUMBER`."""
    key = " ".join(written.lower().split()).rstrip(".")
    return _KNOWN.get(key, _KNOWN.get(key.removesuffix("s"), key.upper()))
