"""Wordings whose meaning hangs on what their ends are: "A, B" relates two places, but not two products.

The patterns never see NER's types, so they record a candidate, and consolidation gives it a type or drops it.
"""

import re
from typing import NamedTuple

from kg_pipeline.schema.findings import Mention

ANCHOR = "?"
"""The type of a mention that only points at words: it stands for whatever name another finding has there."""

GROUP = re.compile(
    r"(?i)\b(?:team|committee|subcommittee|board|panel|working group|task force|guild|club|party|WG|SIG|TSC|PMC)$"
)
"""One is a member of these, not an employee."""
INSTITUTION = re.compile(
    r"\b(?:School|College|University|Hospital|Cent(?:er|re)|Embassy|Museum|Library|Laboratory|Observatory|Institute"
    r"|Airport|Hotel|Prison|Zoo|Plant|National (?:Forest|Park))\b"
)
"""A model takes these for places, but they employ people too."""
PERSON, ORGANIZATION, LOCATION = "person", "organization", "location"
Ends = tuple[str, str]


class Candidate(NamedTuple):
    readings: dict[Ends, str]
    """The relation's type, by the types of its source and its target."""
    usual: tuple[str | None, str | None] = (None, None)
    """What the wording alone says each end is. An end that it says nothing of is an anchor."""


_EMPLOYED = {(PERSON, ORGANIZATION): "WORKS_AT"}
_INSIDE = {(LOCATION, LOCATION): "LOCATED_IN"}
_SITED = _INSIDE | {(ORGANIZATION, LOCATION): "LOCATED_IN"}
_HAILS = {(PERSON, LOCATION): "COMES_FROM"}
_RESIDES = {(PERSON, LOCATION): "LOCATED_IN"}
_GOVERNS = {(PERSON, LOCATION): "HOLDS_OFFICE_IN"}
_POSTED = {(PERSON, LOCATION): "WORKS_IN"}
_AT_WORK = PERSON, ORGANIZATION
_AFFILIATED = {_AT_WORK: "AFFILIATED_WITH"}

CANDIDATES = {
    "?POST": Candidate(_EMPLOYED, _AT_WORK),
    "?POSTED": Candidate(_POSTED),
    "?PRESIDES": Candidate(_EMPLOYED | _GOVERNS, _AT_WORK),
    "?OFFICE": Candidate(_EMPLOYED | _GOVERNS),
    "?ROLE": Candidate(_EMPLOYED),
    "?TITLED": Candidate(_EMPLOYED | _HAILS),
    "?DOER": Candidate(_AFFILIATED | _HAILS),
    "?AFFILIATE": Candidate(_AFFILIATED),
    "?HEADS": Candidate({_AT_WORK: "MANAGES", (PERSON, "other"): "MANAGES"}),
    "?KILLED": Candidate({(PERSON, PERSON): "KILLED"}),
    "?ACQUIRED": Candidate({(ORGANIZATION, ORGANIZATION): "ACQUIRED"}),
    "?SHOT": Candidate({(PERSON, PERSON): "SHOT"}),
    "?JOINED": Candidate(_EMPLOYED | {(ORGANIZATION, ORGANIZATION): "MEMBER_OF"}, _AT_WORK),
    "?LEFT": Candidate(_EMPLOYED | {(ORGANIZATION, ORGANIZATION): "MEMBER_OF"}, _AT_WORK),
    "?MEMBER": Candidate({_AT_WORK: "MEMBER_OF", (ORGANIZATION, ORGANIZATION): "MEMBER_OF"}, _AT_WORK),
    "?FOUNDER": Candidate({_AT_WORK: "FOUNDED"}, _AT_WORK),
    "?OWNER": Candidate({_AT_WORK: "OWNS", (PERSON, "other"): "OWNS", (ORGANIZATION, ORGANIZATION): "OWNS"}),
    "?UNIT": Candidate({(ORGANIZATION, ORGANIZATION): "PART_OF"}, (ORGANIZATION, ORGANIZATION)),
    "?BORN": Candidate({(PERSON, LOCATION): "BORN_IN"}, (PERSON, LOCATION)),
    "?NATIVE": Candidate(_HAILS, (PERSON, LOCATION)),
    "?BASED": Candidate(_SITED | _RESIDES, (ORGANIZATION, LOCATION)),
    "?CITIZEN": Candidate({(PERSON, LOCATION): "CITIZEN_OF"}),
    "?AMONG": Candidate(_SITED | _HAILS),
    "?NEAR": Candidate({(LOCATION, LOCATION): "NEAR", (ORGANIZATION, LOCATION): "NEAR"}),
    "?RESIDENT": Candidate(_RESIDES),
    "?INSIDE": Candidate(_INSIDE),
    "?IN": Candidate(_SITED),
    "?OF": Candidate(_EMPLOYED | _HAILS | _SITED),
    "?FROM": Candidate(_EMPLOYED | _HAILS),
    "?BESIDE": Candidate(_EMPLOYED | _SITED),
    # A place in brackets after a place is as often its other name.
    "?BRACKETED": Candidate(_EMPLOYED | {(ORGANIZATION, LOCATION): "LOCATED_IN"}),
    "?COMPOUND": Candidate(_AFFILIATED | {(ORGANIZATION, LOCATION): "LOCATED_IN"}),
    "?DATELINE": Candidate({(ORGANIZATION, LOCATION): "REPORTS_FROM"}, (ORGANIZATION, None)),
    "?ADDRESS": Candidate(_SITED, (None, LOCATION)),
}


def anchor(mention: Mention) -> Mention:
    return Mention(mention.name, ANCHOR, mention.start, mention.end, 0.0)
