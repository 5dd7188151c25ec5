"""English words without their inflections, so that APPROVES matches the phrase "approved"."""

import re
from functools import lru_cache

from kg_pipeline.text.stance import label_words

_IRREGULAR_VERBS = (
    "break broke broken, bring brought, buy bought, choose chose chosen, forgive forgave forgiven, "
    "freeze froze frozen, get got gotten, give gave given, go goes went gone, greenlight greenlit, "
    "hold held, keep kept, lend lent, light lit, make made, pay paid, repay repaid, sell sold, send sent, "
    "spend spent, take took taken, withdraw withdrew withdrawn, withhold withheld, write wrote written, "
    "forget forgot forgotten, lose lost, override overrode overridden, undo undid undone, uphold upheld, win won"
)
_BASE_FORMS = {form: base for base, *forms in map(str.split, _IRREGULAR_VERBS.split(",")) for form in forms}
_TENSE = re.compile(r"(.*[aeiouy].*?)(?:(?<!e)ed|ing)")
# A short syllable keeps its silent e, so that "noted" is not "not".
_SHORT = re.compile(r"[^aeiou]*[aeiou][^aeiouwxy]")


def stems(text: str) -> tuple[str, ...]:
    return tuple(map(stem, label_words(text).split()))


def is_irregular(word: str) -> bool:
    return word in _BASE_FORMS


@lru_cache(maxsize=65536)
def stem(word: str) -> str:
    word = _BASE_FORMS.get(word, word)
    word = re.sub(r"(?<=..)ie[sd]$", "y", word)
    word = re.sub(r"(?<=.[^su])s$", "", word)
    if len(word) < 40 and (tense := _TENSE.fullmatch(word)):
        word = tense[1] + "e" if _SHORT.fullmatch(tense[1]) else re.sub(r"(?<=..)([bdgmnprt])\1$", r"\1", tense[1])
    word = re.sub(r"eed$", "ee", word)
    if word.endswith("e") and len(word) > 3 and not _SHORT.fullmatch(word[:-1]):
        word = word[:-1]
    return re.sub(r"(?<=...)is$", "iz", re.sub(r"(?<=...)ll$", "l", word))
