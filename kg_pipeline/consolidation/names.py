"""The normal form of a name, under which its spellings are one."""

import re
import unicodedata
from functools import lru_cache

COMPANY_SUFFIXES = frozenset(
    {"inc", "incorporated", "corp", "corporation", "co", "company", "ltd", "limited", "llc", "llp", "lp", "plc"}
    | {"gmbh", "ag", "sa", "sarl", "bv", "nv", "oy", "ab", "pty", "kk", "spa"}
)
_GENERATIONS = frozenset({"jr", "sr", "ii", "iii", "iv", "phd"})
_LEADING = frozenset({"the", "mr", "mrs", "ms", "mx", "dr", "prof", "sir"})
_TOKEN = re.compile(r"\d+(?:\.\d+)+|[^\W_]+[+#]*")
_ACCENTS = re.compile(r"[\u0300-\u036f]")


@lru_cache(maxsize=1 << 18)
def name_key(name: str, is_person: bool = False) -> str:
    """Lower-case words without accents, punctuation or a title. `+`, `#` and version dots stay."""
    text = unicodedata.normalize("NFKD", unicodedata.normalize("NFKC", name).casefold())
    text = unicodedata.normalize("NFC", _ACCENTS.sub("", text)).casefold().replace("&", " and ")
    text = re.sub(r"\s?['’]s$|['’]", "", text)
    # "U.S.A." and "USA" are one word; "J. Smith" is two.
    text = re.sub(r"(?<!\w)(?:[a-z]\.){2,}", lambda letters: letters[0].replace(".", "") + " ", text)
    surname, comma, given = text.partition(",")
    if is_person and comma and given.strip(" .") not in _GENERATIONS | COMPANY_SUFFIXES:
        text = f"{given} {surname}"
    # Marks such as Devanagari's vowel signs are no word characters to `re`, yet tell names apart.
    tokens = text.split() if any(unicodedata.category(letter)[0] == "M" for letter in text) else _TOKEN.findall(text)
    while len(tokens) > 1 and tokens[0] in _LEADING:
        tokens.pop(0)
    return " ".join(tokens) or " ".join(name.casefold().split())


def without_suffix(tokens: list[str]) -> list[str]:
    while len(tokens) > 1 and (tokens[-1] in COMPANY_SUFFIXES or tokens[-1] == "and"):
        tokens = tokens[:-1]
    return tokens


def initials_of(key: str) -> set[str]:
    tokens = without_suffix(key.split())
    major = [token for token in tokens if token not in ("of", "and", "the", "for", "de", "van", "von")]
    return {"".join(token[0] for token in words) for words in (tokens, major) if len(words) > 1}
