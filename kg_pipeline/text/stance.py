"""A relation's label: its words without their inflections, and whether it affirms, denies or only proposes its act."""

import re
import unicodedata
from functools import lru_cache

from kg_pipeline.schema.findings import Polarity

# Words such as "missing" and "for" take a stance only beside one of these.
_ACT = r"(?:approv|authori[sz]|sign ?off|consent|permi[st]|clearance|refund|reimburs|repay|escalat)\w*"
_DENYING = re.compile(
    r"\b(?:not|no(?! (?:objections?|conditions?|changes?|limits?)\b)"
    r"|never|cannot|\w+n['’]t|(?:did|do|does|was|is|wo|ca)nt"
    r"|den(?:y|ying|ie[sd]|ial)|reject\w*|refus\w+|declin\w+|veto\w*|revok\w+"
    r"|revocation|rescind\w*|withdr[ae]w\w*|withh[eo]ld\w*|disapprov\w+|disallow\w*|deauthori[sz]\w+"
    r"|turn(?:s|ed)? down|thumbs down|vot(?:es?|ed) (?:against|down)|object(?:s|ed) to|(?:unable|fail(?:s|ed)?) to"
    rf"|ineligible|(?:un|non ?|(?:without|lack(?:s|ed|ing)?|missing) ){_ACT})\b"
)
_PROPOSING = re.compile(
    r"^(?:request(?:s|ed|ing)?|ask\w*|propos(?:es?|ed|ing)|suggest\w*|recommend\w*|seek\w*|sought|await\w*"
    r"|needs?|requires?|wants?|submit\w*|consider\w*|may|might|should|will|would|could|can|must|please)\b"
    r"|\b(?:pending|requested|proposed|needed|awaiting|to be|ask(?:s|ed|ing)? for|wait(?:s|ed|ing)? (?:for|on)"
    r"|(?:plan(?:s|ned)?|intend(?:s|ed)?|threaten(?:s|ed)?|remind(?:s|ed)|promise[sd]|wants?|about) to)\b"
    r"|\b(?:for|about|subject to|(?:want|need|require|request|demand|claim|owe|promise|offer|expect|threaten|plan)"
    rf"(?:s|d|n?ed)) (?:an? )?{_ACT}\b(?<!ed)"
    rf"|\b{_ACT} (?:requests?|claims?|required|sought|recommended|outstanding|(?:over)?due(?! to)|in progress)\b"
    rf"|\b{_ACT} (?:under review|in review|on hold)\b|^appl(?:y|ies|ied) for\b"
    rf"|\b(?:may|might|should|will|would|could|can|must) (?:be )?{_ACT}|\brequest$"
)
_GRANTS = (
    r"(?:(?:approve|authori[sz]e|escalate|reimburse)[sd]?|(?:grant|accept)(?:s|ed)"
    r"|refunded|okayed|upheld|sign(?:s|ed) off)"
)
_GRANTED_REQUEST = re.compile(rf"\b{_GRANTS}\b.*\brequest$|\b(?:request|claim) (?:{_GRANTS}|paid|processed|fulfilled)$")
# What follows a granting verb is the thing granted (APPROVED_WITHDRAWAL, REFUNDED_DECLINED_ORDER),
# unless it takes the grant back.
_GRANTED_THING = re.compile(
    rf"\b{_GRANTS}(?= )(?!.*\b(?:not?|never|pending)\b)"
    r"(?!.*\b(?:denied|rejected|refused|revoked|rescinded|vetoed|withdrawn)(?:$| (?:by|on|in|for|after|later)\b))"
)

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

_BE = ("is", "are", "was", "were")
_IRREGULAR = {"led": "lead", "built": "build", "met": "meet", "ran": "run", "has": "have", "had": "have", "sued": "sue"}


def label_words(label: str) -> str:
    """`GRANTED_APPROVAL`, `grantedApproval` and `granted-approval` all give "granted approval"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", label))
    return " ".join(re.findall(r"[^\W_]+(?:['’]t)?", spaced.casefold()))


def stance_of(label: str) -> Polarity:
    words = label_words(label)
    if grant := _GRANTED_THING.search(words):
        words = words[: grant.end()]
    if _DENYING.search(words):
        return "denied"
    if _PROPOSING.search(words) and not _GRANTED_REQUEST.search(words):
        return "proposed"
    return "affirmed"


def stems(text: str) -> tuple[str, ...]:
    """The words without their inflections, so that APPROVES matches the phrase "approved"."""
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


@lru_cache(maxsize=4096)
def label_key(label: str) -> tuple[str, ...]:
    """`WORKS_AT`, `worked at` and `is working at` give one key; `OWNS` and `OWNED_BY` do not."""
    words = label_words(label).split()
    # "Is owned" is not "owns", so the verb goes only where a preposition is left to give the direction.
    words = words[1:] if len(words) > 2 and words[0] in _BE else words
    return stems(" ".join(_IRREGULAR.get(word, word) for word in words))
