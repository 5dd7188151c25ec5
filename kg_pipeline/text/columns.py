"""What the columns of a decision log or an action list are called, and what its statuses mean."""

import re
from functools import lru_cache
from typing import Literal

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
    "status": r"(?:approval |decision |action |task )?status|state|done|completed?|approval|approved",
    "granted": r"approved (?:amount|budget)|amount approved",
    "amount": r"(?:requested |total )?(?:amount|cost|budget|value|price|spend)(?: requested| in \w+)?|total|sum",
    "percent": r"discount|percent(?:age)?",
    "currency": r"currency|ccy",
    "party": r"(?:vendor|supplier|customer|client|payee)(?: name)?",
    "reason": r"reason|rationale|justification|why",
    "terms": r"policy|valid (?:from|until|through)|expires|effective",
}
_VERDICTS: dict[Verdict, str] = {
    "rejected": r"reject(?:ed)?|declined?|denied|refused|vetoed|not (?:approved|agreed|accepted)|no.go|(?:no|n|false)$",
    "proposed": r"propos(?:ed|al)|draft|pending|open|requested|submitted|new|tb[acd]|undecided|not yet|a?waiting"
    r"|(?:in|under) (?:review|discussion)|to be \w+|(?:needs|for) \w+|(?:approval|decision) (?:pending|needed|requ\w+)",
    "approved": r"approved|approve$|authori[sz]ed|granted|signed.off|(?:yes|y|true)$",
    "decided": r"decided|agreed|accepted|adopted|final|made|confirmed|done|closed|completed?|implemented|active",
    "deferred": r"deferred|postponed|parked|tabled|on.hold",
    "void": r"withdrawn|cancell?ed|superseded|revoked|reversed|obsolete|void",
}
_COLUMN = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _COLUMNS.items()))
_VERDICT = re.compile(r"\W*(?:" + "|".join(rf"(?P<{name}>(?:{words})\b)" for name, words in _VERDICTS.items()) + ")")
_UNIT = re.compile(r"(?i)\([^()]*\)|\[[^\[\]]*\]|[$€£¥%:?*]|[ _](?:usd|eur|gbp|chf|cad|aud|nzd|jpy|inr|[sdn][eko]k)$")


@lru_cache(maxsize=4096)
def meaning_of(header: str) -> str | None:
    """One of the keys of `_COLUMNS`, for headers such as "Approved by:", "due_date" and "Cost (EUR)"."""
    for words in (header, _UNIT.sub(" ", header[:80])):
        if found := _COLUMN.fullmatch(" ".join(words.replace("_", " ").casefold().split())):
            return found.lastgroup
    return None


def verdict_of(status: str) -> Verdict | None:
    """By its first words, as in "Approved with conditions"."""
    found = _VERDICT.match(status.casefold())
    return next((name for name in _VERDICTS if found and found[name]), None)


def names_columns(cells: list[str]) -> bool:
    """Whether a row is a header. A form's row has a value beside each label, and "Approved" may be either."""
    names = [n for n, cell in enumerate(cells) if meaning_of(cell) and not (" " not in cell and verdict_of(cell))]
    return len(names) > 2 or (len(names) == 2 and any(n % 2 for n in names))
