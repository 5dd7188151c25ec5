"""The normal form of a name, under which its spellings are one."""

import re
import unicodedata

from kg_pipeline.schema.ids import short_id

_AFTER_COMMA = re.compile(r"(?:jr|sr|ii|iii|iv|phd|md|esq|inc|corp|co|ltd|llc|llp|plc|gmbh)\W*")
_TOKEN = re.compile(r"\d+(?:\.\d+)+|[^\W_]+[+#]*")
_ACCENTS = re.compile(r"[\u0300-\u036f]")
_APOSTROPHE = re.compile(r"\s?['’]s$|['’]|\s['’](?=s\b)")
_LETTERS = re.compile(r"(?<!\S)[a-z](?: [a-z])+(?!\S)")
_NAMELESS = "?"
"""The key of a name that is nothing but accents."""
_UNDECOMPOSED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})


def name_key(name: str, is_person: bool = False) -> str:
    """Lower-case words without accents, punctuation or "the". `+`, `#` and version dots stay."""
    text = name.lower() if name.isascii() else _folded(name)
    if text.replace(" ", "").isalpha():
        tokens = text.split()
    else:
        text = _APOSTROPHE.sub("", text).replace("&", " and ")
        surname, comma, given = text.partition(",")
        if is_person and comma and not _AFTER_COMMA.fullmatch(given.strip()):
            text = f"{given} {surname}"
        tokens = _TOKEN.findall(text) if text.isascii() else _with_marks(text)
    while len(tokens) > 1 and tokens[0] == "the":
        del tokens[0]
    key = " ".join(tokens)
    # "U.S.A.", "U. S. A." and "USA" are one word.
    return _LETTERS.sub(lambda run: run[0].replace(" ", ""), key) or " ".join(_folded(name).split()) or _NAMELESS


def name_ids(key: str, type: str, identity: str) -> tuple[str, str]:
    """A name's id, and the one that it has while a namesake exists. More evidence may change a type."""
    return short_id("e", key), short_id("e", key, type, identity)


def _folded(name: str) -> str:
    text = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", name).casefold())
    return unicodedata.normalize("NFC", _ACCENTS.sub("", text).casefold()).translate(_UNDECOMPOSED)


def _with_marks(text: str) -> list[str]:
    """Marks such as Devanagari's vowel signs are no word characters to `re`, yet tell names apart."""
    masked = "".join("a" if unicodedata.category(letter)[0] == "M" else letter for letter in text)
    return [text[token.start() : token.end()] for token in _TOKEN.finditer(masked)]
