"""The stance of a relation label: whether it affirms, denies or only proposes its act."""

import re
import unicodedata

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
