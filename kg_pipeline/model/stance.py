"""The stance of a relation label: whether it affirms, denies or only proposes its act."""

import re
from typing import Literal

Polarity = Literal["affirmed", "denied", "proposed"]

_DENYING = re.compile(
    r"\b(?:not|no|never|non|cannot|\w+n['’]t|den(?:y|ie[sd]|ial)|reject\w*|refus\w+|declin\w+|veto\w*|revok\w+"
    r"|revocation|rescind\w*|withdr[ae]w\w*|withh[eo]ld\w*|disapprov\w+|disallow\w*|unapproved|unauthori[sz]ed"
    r"|turn(?:s|ed)? down)\b"
)
_PROPOSING = re.compile(
    r"^(?:request(?:s|ed|ing)?|ask\w*|propos(?:es?|ed|ing)|suggest\w*|recommend\w*|seek\w*|sought|await\w*"
    r"|needs?|requires?|wants?|submit\w*|consider\w*|may|might|should)\b|\b(?:pending|requested|proposed|needed)\b"
    r"|\brequest$"
)
_GRANTING = re.compile(r"\b(?:approve[sd]|grant(?:s|ed)|accept(?:s|ed))\b.*\brequest$")


def label_words(label: str) -> str:
    """`GRANTED_APPROVAL`, `grantedApproval` and `granted-approval` all give "granted approval"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label)
    return " ".join(re.findall(r"[^\W_]+(?:['’]t)?", spaced.casefold()))


def stance_of(label: str) -> Polarity:
    words = label_words(label)
    if _DENYING.search(words):
        return "denied"
    if _PROPOSING.search(words) and not _GRANTING.search(words):
        return "proposed"
    return "affirmed"
