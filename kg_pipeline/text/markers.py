"""How minute-takers, meeting bots and decision records mark a decision, a task or who was there.

Also how a sentence shows that it goes on from the one before.
"""

import re
from typing import Literal, NamedTuple, get_args

Status = Literal["rejected", "proposed", "deferred", "void"]
Role = Literal["decision", "decisions", "approvals", "tasks", "attended", "chaired", "absent", Status]
MarkerKind = Literal["decided", "approved", "rejected", "proposed", "task"]

_DECISION = r"(?:decision|resolution|conclusion|agreement|outcome)"
_MATTERS = r"(?: (?:requests?|items|decisions?|resolutions?|proposals?|purchases|approvals?|options|alternatives))?"
_ROLES: dict[Role, str] = {
    "decision": rf"(?:the |final |our |decision )?(?:{_DECISION}|consensus)(?: ?(?:/|&|and) ?{_DECISION})?",
    "decisions": rf"(?:key |main |summary of |meeting )?{_DECISION}s?(?: ?(?:/|&|and) ?(?:{_DECISION}|vote)s?)?"
    r"(?: made| taken| reached| log)?|agreed(?: items)?|decided|resolved|what we (?:decided|agreed)",
    "approvals": r"approved(?: items| requests)?|approvals(?: given| granted)?",
    "tasks": r"(?:new |open |summary of |agreed |follow.?up )?(?:action(?:s|[ -]items?|[ -]points?)?|tasks|to.?dos?"
    r"|next (?:steps?|actions)|follow.?ups?)(?: ?(?:/|&|and) ?(?:next steps|owners|follow.?ups?|action items|tasks))?",
    "attended": r"(?:(?:meeting|remote|other|also|members?|directors|people) )?(?:attendees?|attendance|attending"
    r"|present|participants?|guests?|observers?|remote|deciders|decision.makers|scribes?|scribe s|note.?takers?"
    r"|minute.?takers?)(?: present)?|in attendance|roll call",
    "chaired": r"(?:co-)?chairs?|chaired by|chair s|facilitators?|moderators?",
    "absent": r"regrets|apologies|absent|excused",
    "rejected": rf"(?:rejected|declined|denied|refused|not approved|turned down){_MATTERS}|rejections",
    "proposed": rf"(?:proposed|pending){_MATTERS}|proposals?|(?:under|in) review|open decisions"
    r"|(?:decisions?|approvals?) (?:needed|required|requested|pending|sought|to make)|to be (?:approv|decid)ed"
    r"|(?:(?:items|requests) )?(?:for|awaiting|needs?|needing) (?:your |board )?(?:approval|decision|sign.?off)",
    "deferred": rf"(?:deferred|postponed|on hold){_MATTERS}",
    "void": rf"(?:withdrawn|cancell?ed){_MATTERS}",
}
STATUSES: dict[Role | None, Status] = {status: status for status in get_args(Status)}
"""The roles of titles under which nothing is a yes."""
_ROLE = re.compile("|".join(f"(?P<{role}>{pattern})" for role, pattern in _ROLES.items()))

_KINDS: dict[MarkerKind, str] = {
    "proposed": r"proposed(?: resolution| decision)?|draft resolution|proposal|motion",
    "approved": r"approved",
    "rejected": r"rejected|declined",
    "decided": r"(?:final |key )?decision(?: made)?|decided|(?:further )?resolved|resolution|agreed|agreement|consensus"
    r"|conclusion(?: ?/ ?resolution)?|outcome|accepted",
    "task": r"(?:new )?action(?:[ -]items?|[ -]points?|s)?|to[ -]?do|task|follow[ -]?up|next steps?|(?-i:AI|AP)",
}
_WORD = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items())
_NUMBER = r"(?:[ -]{0,3}(?:#|no\.? ?)?\d[\w./-]{0,12})?"
_ASIDE = r"(?:\s{0,3}[(\[](?P<aside>[^()\[\]\n]{1,60})[)\]]|(?-i:(?<=[A-Z]{2}) (?P<whose>@?[^\W\d]\w*(?: [A-Z]\w+)?)))?"
_LEAD = r"(?:[^\w\s\"'`#!\[]{1,3}\s*)?(?:\[(?:new|done|pending)\]\s*)?"
_MARKERS = (
    re.compile(rf"{_LEAD}(?:{_WORD}){_NUMBER}{_ASIDE}\s*(?:[:：](?!//)|\s[-–—]+\s|[–—]|=>|->|→)\s*", re.IGNORECASE),
    re.compile(rf"{_LEAD}\[!?(?:{_WORD}){_NUMBER}\]:?\s*", re.IGNORECASE),
    re.compile(
        r"[#!@](?:(?P<decided>agreed?|accept(?:ed)?|decision|decided|resolved|resolution)|(?P<approved>approved)"
        r"|(?P<rejected>reject(?:ed)?)|(?P<proposed>proposal|proposed|motion)|(?P<task>action|todo|task))[:\s]\s*",
        re.IGNORECASE,
    ),
    re.compile(r"(?:proposed?|proposal) (?P<proposed>[#!]agreed?)\s+", re.IGNORECASE),
    # Capitals need no colon: "RESOLVED, that the budget…", "TODO renew the domain".
    re.compile(
        r"(?:(?:NOW,? )?(?:THEREFORE,? )?BE IT |IT (?:IS|WAS) )?(?:FURTHER )?(?:(?P<decided>RESOLVED|AGREED|DECIDED"
        r"|DECISION)|(?P<task>ACTION(?: ITEM)?|TODO)),?\s+(?=@?\w*[a-z])"
    ),
)
UNDO = re.compile(r"[#!]undo\s*$", re.IGNORECASE)
NOTHING = re.compile(
    r"\W*(?:none|n/?a|tb[acd]|nothing|no (?:new )?(?:action|decision|resolution|conclusion)s?\b.{0,20})?\W*", re.I
)
# MeetBot's summaries end each item with who said it and when.
BOT_STAMP = re.compile(r"\s*\(\S+,\s+\d\d:\d\d(?::\d\d)?\)\s*$")

_STATUS = re.compile(
    r"^[\W_]{0,8}status\b[\W_]{1,12}(proposed|draft|pending|rejected|declined|accepted|approved)\b",
    re.IGNORECASE | re.MULTILINE,
)

# Sentences that mean nothing without the one before them. No chunk starts with one, and a decision takes them in.
_TERM = r"(?:offer|discount|refund|approval|deal|exception|terms?|amount|cost|price|total|budget|value|fee)"
ADDS_TERMS = re.compile(
    rf"(?i)\W*(?:(?:the\s+)?{_TERM}\s*(?::|(?:is|was|will\s+be|comes\s+to|of)\s+(?:about\s+|up\s+to\s+)?[\W\d]|[$€£\d])"
    rf"|(?:(?:this|that|it|the\s+{_TERM})(?:\s+is|\s+are|['’]s|\s+will\s+be)?\s+)?"
    r"(?:valid|good\s+(?:until|through|for)|effective|expir\w+|applies|runs|lasts|holds|starts|starting|until|through"
    r"|capped|limited\s+to|up\s+to|worth|costs|because|reason|rationale|per|under\s+(?:the\s+|policy)|policy"
    r"|they\s+(?:were|are|had|have))\b)"
)
ON_A_MOTION = re.compile(
    r"(?i)\W*(?:(?:[\w.'’-]+\s+){0,3}seconded\b|second(?::|\s+by)|moved(?::|\s+by)|(?:the\s+)?motion\s+(?!to\b|that\b|by\b)\w"
    r"|carried|passed|failed|defeated|all\s+in\s+favou?r|ayes?\b|nays?\b|noes\b|absten\w+|abstain\w*|(?:roll.call\s+)?vote\b)"
)
DANGLING = re.compile(
    r"(?i)(?:\b(?:of|the|an?|and|or)(?=[.,…–— -]*$)|\b(?:for|to|at|by|with|in|on|from|about|is|was|not|I|we)(?!\w|\.$)"
    r"|\w(?=[,…–—-]|\.\.\.| [–—-]))(?P<marks>[.,…–— -]{0,5})$"
)
"""The end of a sentence that was cut off. Captions close even those with a full stop."""


class Marker(NamedTuple):
    kind: MarkerKind
    end: int
    aside: tuple[int, int] | None
    """Where it names somebody: "TODO(tavi):", "ACTION Tavi:"."""


def role_of(label: str) -> Role | None:
    """What a heading or a label announces."""
    words = re.sub(r"\(.{2,}?\)|^[\W\d_]+|[^\w/&\s-]", " ", label.casefold())
    found = _ROLE.fullmatch(" ".join(words.split()))
    return next((role for role in _ROLES if found and found[role]), None)


def marker_at(text: str, start: int, end: int) -> Marker | None:
    for pattern in _MARKERS:
        if found := pattern.match(text, start, end):
            groups = found.groupdict()
            kind = next(kind for kind in _KINDS if groups.get(kind))
            # In a chat with a model, "AI:" is a speaker.
            if groups[kind] in ("AI", "AP") and not re.search(
                r"^.{0,9}[(\[@]|^\S+ (?:\S+ ){1,2}(?:to|will) ", text[start:end]
            ):
                return None
            aside = next((found.span(name) for name in ("aside", "whose") if groups.get(name)), None)
            return Marker(kind, found.end(), aside)
    return None


def record_status(text: str) -> str:
    """The stance that a decision record's status gives to its Decision section."""
    found = _STATUS.search(text, 0, 2000)
    status = found[1].casefold() if found else ""
    if status in ("rejected", "declined"):
        return "denied"
    return "proposed" if status in ("proposed", "draft", "pending") else "affirmed"
