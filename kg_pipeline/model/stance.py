"""The stance of a relation label: whether it affirms, denies or only proposes its act."""

import re
import unicodedata
from typing import Literal

Polarity = Literal["affirmed", "denied", "proposed"]

_DENYING = re.compile(
    r"\b(?:not|no(?! (?:objections?|conditions?|changes?|limits?)\b)"
    r"|never|non(?= approv| authori)|cannot|\w+n['’]t|(?:did|do|does|was|is|wo|ca)nt"
    r"|den(?:y|ying|ie[sd]|ial)|reject\w*|refus\w+|declin\w+|veto\w*|revok\w+"
    r"|revocation|rescind\w*|withdr[ae]w\w*|withh[eo]ld\w*|disapprov\w+|disallow\w*|unapproved|unauthori[sz]ed"
    r"|turn(?:s|ed)? down)\b"
)
_PROPOSING = re.compile(
    r"^(?:request(?:s|ed|ing)?|ask\w*|propos(?:es?|ed|ing)|suggest\w*|recommend\w*|seek\w*|sought|await\w*"
    r"|needs?|requires?|wants?|submit\w*|consider\w*|may|might|should)\b|\b(?:pending|requested|proposed|needed)\b"
    r"|\brequest$"
)
_GRANTS = r"(?:approve[sd]|grant(?:s|ed)|accept(?:s|ed)|authori[sz]e[sd])"
_GRANTED_REQUEST = re.compile(rf"\b{_GRANTS}\b.*\brequest$|\brequest {_GRANTS}$")
# What follows a granting verb is the thing granted (APPROVED_WITHDRAWAL), unless it takes the grant back.
_GRANTED_THING = re.compile(
    rf"{_GRANTS} (?!.*\b(?:not?|never|pending|denied|rejected|refused|revoked|rescinded|vetoed|withdrawn)\b)"
)


def label_words(label: str) -> str:
    """`GRANTED_APPROVAL`, `grantedApproval` and `granted-approval` all give "granted approval"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", label))
    return " ".join(re.findall(r"[^\W_]+(?:['’]t)?", spaced.casefold()))


def stance_of(label: str) -> Polarity:
    words = label_words(label)
    if _GRANTED_THING.match(words):
        return "affirmed"
    if _DENYING.search(words):
        return "denied"
    if _PROPOSING.search(words) and not _GRANTED_REQUEST.search(words):
        return "proposed"
    return "affirmed"
