"""What the columns of a decision log or an action list are called, and what its statuses and units mean."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from kg_pipeline.text.currencies import iso_code, scale_in
from kg_pipeline.text.numerals import ILLEGIBLE, SCALES

Verdict = Literal["approved", "decided", "rejected", "proposed", "deferred", "void"]

_COLUMNS = {
    "task": r"(?:actions?|tasks?)(?: items?| points?| required| name| description)?|to.?dos?|next steps?",
    "decided": r"(?:decisions?|resolutions?)(?: made| taken| description| summary| title| details?)?|outcomes?"
    r"|what was (?:decided|agreed)",
    "what": r"what|items?|description|request|proposal|subject|topic|purpose",
    "approver": r"(?:approved|authori[sz]ed|signed.off|decided|made) by|approvers?|decision.?makers?|deciders?",
    "owner": r"(?:action |task |decision )?owners?|who|assignees?|assigned to|responsible|lead|by whom|dri",
    "due": r"due(?: date| by)?|deadline|(?:by )?when|target date",
    "date": r"date(?: decided| approved| of decision)?|(?:decision|approval) date|(?:decided|approved) on",
    "status": r"(?:(?:approval|decision|action|task|request|review|current|overall|final) )?(?:status|state)|verdict"
    r"|done|completed?|(?:\w+ )?(?:approval|sign.?off)|approved",
    "granted": r"approved (?:amount|budget|cost)|amount approved",
    "amount": r"(?:(?:requested|total|estimated|est\.?|expected|annual|contract|order|net|gross) )?"
    r"(?:amount|cost|budget|value|price|spend|fee)(?: requested| impact| estimate| in(?: \w+)?)?|total|sum",
    "percent": r"discount|percent(?:age)?",
    "currency": r"currency|ccy",
    "party": r"(?:vendor|supplier|customer|client|payee)(?: name)?",
    "reason": r"reason|rationale|justification|why",
    "terms": r"policy|valid (?:from|until|through)|expires|effective",
}
_OBJECTIONS: dict[Verdict, str] = {
    "rejected": r"rejected|declined|denied|refused|vetoed|disapproved|not (?:approved|agreed|accepted|granted)|no.go",
    "void": r"withdrawn|cancell?ed|superseded|revoked|reversed|obsolete",
    "deferred": r"deferred|postponed|parked|tabled|on.hold",
    "proposed": r"(?:pending|a?waiting)(?! (?:for )?(?:payment|delivery|invoice|order|po)\b)|not yet|tb[acd]|undecided"
    r"|(?:in|under|final) (?:review|discussion)|needs (?:more|approval|review)|\w+\?",
}
"""They count wherever they stand in a status: "Closed - rejected", "Approved by legal, pending CFO"."""
_VERDICTS: dict[Verdict, str] = {
    "rejected": r"reject|decline|(?:no|n|false)$",
    "proposed": r"propos(?:ed|al)|draft|open|requested|submitted|new|to be \w+|(?:needs|for) \w+"
    r"|(?:approval|decision) (?:needed|requ\w+)",
    "approved": r"(?:(?!(?:not|non|never|un|if|once|when|until|unless|get)\b)\w+[ -])?approved|approve$|authori[sz]ed"
    r"|granted|signed.off|(?:yes|y|true)$",
    "decided": r"decided|agreed|accepted|adopted|final|made|confirmed|done|closed|completed?|implemented|active",
    "void": r"void",
}
_TICKS = dict.fromkeys("✅✓✔☑", "yes") | dict.fromkeys("❌✗✘", "no")
_COLUMN = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _COLUMNS.items()))
_VERDICT = re.compile(
    r"[\W\d]*(?:" + "|".join(rf"(?P<{name}>(?:{words})\b)" for name, words in _VERDICTS.items()) + ")"
)
_UNIT = re.compile(
    r"(?i)\([^()]*\)|\[[^\[\]]*\]|(?:\b[km])?[$€£¥](?:[km]\b|['’]?000s?)?|[%:?*]"
    r"|[ _][km]?(?:usd|eur|gbp|chf|cad|aud|nzd|jpy|inr|[sdn][eko]k|cents)$"
)
_FIGURE = re.compile(r"(?P<before>[A-Z]{0,2}[$€£¥₹] ?)?(?P<number>\d(?:[\d,.' ]*\d)?)(?P<after> ?(?:[A-Z]{3}|[€£$]))?")
_UNIT_WORD = re.compile(r"\b[km](?=[$€£¥₹])|[a-z]{0,2}[$€£¥₹]|(?<![\d,.])000s?\b|[a-z]+")
_NO_UNIT = re.compile(r"(?:/|\bper\b) ?\w+|\w&\w|\b(?:all|grand|top|b|cr|m2)\b")
_IN_CENTS = re.compile(r"(?i)(?<!and )(?<!& )(?<![a-z])(?:cents|pence)\b")
SCALE_NAMES = {10**3: "thousand", 10**5: "lakh", 10**6: "million", 10**7: "crore", 10**9: "billion"}


@lru_cache(maxsize=4096)
def meaning_of(header: str) -> str | None:
    """One of the keys of `_COLUMNS`, for headers such as "Approved by:", "due_date" and "Cost (EUR)"."""
    for words in (header, _UNIT.sub(" ", header[:80])):
        if found := _COLUMN.fullmatch(" ".join(words.replace("_", " ").casefold().split())):
            return found.lastgroup
    return None


def objection_in(words: str) -> Verdict | None:
    """What they say against a yes, other than of its past."""
    words = re.sub(r"\b(?:was|previously|formerly|initially) \w+", "", words[:300].casefold())
    return next((name for name, one in _OBJECTIONS.items() if re.search(rf"\b(?:{one})(?!\w)", words)), None)


def verdict_of(status: str) -> Verdict | None:
    """By its first words, as in "Approved with conditions", unless later ones object."""
    found = _VERDICT.match(plain_status(status))
    return objection_in(status) or next((name for name in _VERDICTS if found and found[name]), None)


def is_status(words: str) -> bool:
    """And nothing more, as "Not approved" is, and "Open office" and "Launch postponed" are not."""
    is_short = re.fullmatch(r"(?i)(?:(?:not?|on|in|under|signed|approval|decision) )?[^\s?]+", words)
    return bool(is_short and verdict_of(words))


def plain_status(status: str) -> str:
    return _TICKS.get(status.rstrip("\ufe0f"), status.casefold())


def unit_in(label: str) -> tuple[str, str]:
    """The currency and the scale that a label such as "Cost (kEUR)" or "$ '000" names. Either may be empty."""
    currency = scale = ""
    for word in _UNIT_WORD.findall(_NO_UNIT.sub(" ", label[:200].casefold())):
        code = iso_code(word)
        currency = currency or (word if len(word) == 1 and code else code or "")
        size = 1000 if word[0] == "0" else SCALES.get(word.removesuffix("s"), scale_in(word))
        scale = scale or SCALE_NAMES.get(size, "")
    return currency, scale


def with_unit(label: str, value: str, usual: str = "") -> str:
    """A number with the unit that its label gives it. `usual` is "%", or the currency that stands beside it."""
    currency, scale = unit_in(label)
    if (currency or usual not in ("", "%")) and (short := re.fullmatch(r"(?i)([\d.,]+) ?([km])", value)):
        value, scale = short[1], unit_in(short[2])[1]
    if not (figure := _FIGURE.fullmatch(value)):
        return value
    own, number = (figure["before"] or figure["after"] or "").strip(), figure["number"]
    if _IN_CENTS.search(label):
        if not re.fullmatch(r"\d+|\d{1,3}(?:[,.' ]\d{3})+", number):
            return ILLEGIBLE
        digits = re.sub(r"\D", "", number).zfill(3)
        number = f"{digits[:-2]}.{digits[-2:]}"
    elif own and not scale:
        return value
    if not own and ("%" in label or (usual == "%" and not currency)):
        # A spreadsheet exports 20% as 0.2.
        is_fraction = "%" not in label and re.fullmatch(r"0[.,]\d+", number)
        return f"{float(number.replace(',', '.')) * 100:g}%" if is_fraction else f"{number}%"
    unit, number = own or currency or usual, f"{number} {scale}".strip()
    return f"{unit}{number}" if unit and not unit[-1].isalpha() else f"{number} {unit}".strip()


def is_voided(header: list[str], gone: Iterable[int]) -> bool:
    """Whether a log's row goes with these cells of it, since what is left would pass for an approval."""
    meanings = dict(enumerate(map(meaning_of, header)))
    has = set(meanings.values())
    vital = (has & {"task", "decided", "what"} or {"party"}) | {"status"}
    return bool(has & {"task", "decided", "status", "approver", "amount"}) and any(
        meanings.get(n) in vital for n in gone
    )


def names_columns(cells: list[str]) -> bool:
    """Whether a row is a header. A form's row has a value beside each label, and "Approved" may be either."""
    names = [n for n, cell in enumerate(cells) if meaning_of(cell) and not (" " not in cell and verdict_of(cell))]
    return len(names) > 2 or (len(names) == 2 and any(n % 2 for n in names))
