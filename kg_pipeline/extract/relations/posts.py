"""The nouns that tie one name to another, as in "CTO of" and "a town in", and the titles that precede a name."""

import re

from kg_pipeline.text import english
from kg_pipeline.text.english import words

_OFFICES = words(
    """governor gov mayor senator sen rep congressman congresswoman minister premier chancellor judge justice sheriff
    commissioner secretary secretary-general ambassador diplomat councillor councilman councilwoman legislator lawmaker
    prosecutor assemblyman assemblywoman alderman envoy consul comptroller dictator"""
)
_POSTS = words(
    """ceo cto cfo coo cio ciso cmo cpo vp svp evp director head chief chair chairman chairwoman chairperson executive
    spokesman spokeswoman spokesperson employee treasurer"""
)
# "Redfinch engineer" may as well name what the person works on, so these need a known organisation, or "at".
_ROLES = words(
    """accountant administrator adviser advisor agent aide analyst architect assistant associate attorney candidate
    coach commander consultant contractor coordinator correspondent counsel dean delegate deputy designer developer
    economist editor engineer expert fellow inspector instructor intern investigator journalist lawyer lead leader
    lecturer lobbyist manager officer official partner physician physicist principal producer professor programmer
    publisher recruiter reporter representative researcher scientist specialist staffer strategist superintendent
    supervisor pilot nurse chef curator librarian registrar trustee
    teacher technician worker writer democrat republican capt lt sgt col gen adm"""
)
SITES = words(
    """town city village capital port suburb district county province region municipality island neighborhood
    neighbourhood borough commune township state community resort section area plant factory office bureau store
    headquarters center centre facility campus branch warehouse lab laboratory site hospital hotel airport school"""
)
_COMPASS = r"(?:(?:north|south)(?:-?(?:east|west))?|east|west)(?:ern)?"
PART_OF_PLACE = rf"(?:{_COMPASS}|central|downtown|suburban|rural|upstate|coastal|nearby|far|extreme)"
_PEOPLE = words(
    """actress author billionaire boy girl guard heir magnate man poet priest pupil star student teen tycoon
    widow woman"""
)
_NOUNS = {
    "?POST": _POSTS,
    "?PRESIDES": words("president"),
    "?OFFICE": _OFFICES,
    "?ROLE": _ROLES,
    "?MEMBER": words("member"),
    "?FOUNDER": words("founder cofounder"),
    "?OWNER": words("owner"),
    "?NATIVE": words("native"),
    "?RESIDENT": words("resident"),
    "?CITIZEN": words("citizen"),
    "?UNIT": words("subsidiary division unit affiliate"),
    "?KILLED": words("assassin killer murderer"),
    "?DOER": _PEOPLE,
    "?IN": SITES,
}
_CANDIDATE_OF = {noun: candidate for candidate, nouns in _NOUNS.items() for noun in nouns}

JOBS = _OFFICES | _POSTS | _ROLES | words("president founder co-founder cofounder member owner")
"""Capitalised before a full name, these are its title. Elsewhere they may be part of a name: "Redfinch Manager"."""
QUALIFIERS = words(
    """acting assistant associate chief co deputy engineering executive ex finance financial foreign former general
    interim junior managing marketing operating operations prime principal product program project regional sales
    security senior software staff technical technology vice"""
)
FORMER = re.compile(r"(?i)\b(?:former(?:ly)?|ex(?=-)|retired|previous(?:ly)?|one-?time|then(?=-)|late|no\s+longer)\b")

_WORD = rf"(?!{english.any_of(english.FUNCTION_WORDS)})[a-z\d][\w-]{{0,24}}"
# Any other noun that looks like a person's: "clerk" is missed, but not "anchorman" or "ecologist".
_DOER = rf"(?={_WORD})[a-z-]{{2,20}}(?:er|[ts]or|ist|man|ian|ant|eon|mat)"
_NOUN = rf"(?i:(?:co-|ex-|vice-)?(?:{'|'.join(sorted(_CANDIDATE_OF))})|{_DOER})(?![\w-])"
_MODIFIER = rf"(?:{_WORD}|[A-Z][a-z]+(?:ic|an|ish|ese|al)|(?i:{'|'.join(sorted(QUALIFIERS))}))"
NOUNS = rf"(?:{_MODIFIER}\s+){{0,3}}{_NOUN}(?:\s+(?:and|&)\s+(?:{_MODIFIER}\s+){{0,2}}{_NOUN})?"
"""One or two of the nouns with their modifiers: "senior engineer", "founder and chief executive"."""
LINK = (
    rf"(?:(?:\s+(?:of|for)|\s*,)(?:\s+[A-Z][\w&]*){{1,3}}(?=\s+at\s)|\s+(?:of|for)(?:\s+{_WORD}){{1,3}}"
    rf"|\s+(?:of|in)\s+the(?:\s+{_WORD}){{0,2}}\s+(?:chapter|department|branch|office|division|unit|program|section))?"
    r"\s+(?P<link>of|at|for|with|in|from|(?:(?<=ambassador\s)|(?<=envoy\s))to)\s+"
)
"""From the noun to its name, past any field: " of sales at "."""
DESCRIPTOR = (
    rf"(?:(?:{_MODIFIER}|\S+-based)\s+){{0,3}}"
    rf"(?:{_NOUN}|company|firm|start-?up|group|agency|newspaper|station|party|bank|charity|consultancy)\s+"
)
"""What may stand before a name to say what it is: "valve maker Quorvane"."""
_ALLEGED = re.compile(r"\b(?:accused|alleged|suspected|supposed|purported|would-be|presumed)\b")
_ANY_NOUN = re.compile(rf"(?<![\w-]){_NOUN}")


def singular(nouns: str) -> str | None:
    """The phrase with its last word in the singular, if that is the plural of a post."""
    one = re.sub(r"men$", "man", nouns.removesuffix("s"))
    return one if one != nouns and one.rpartition(" ")[2].casefold() in JOBS else None


def candidate_for(nouns: str, link: str = "") -> str | None:
    """What a phrase says of the name that `link` joins it to. Without a link, the name stands before it."""
    if _ALLEGED.search(nouns):
        return None
    last = re.sub(r"^(?:co|ex|vice)-", "", _ANY_NOUN.findall(nouns)[-1].casefold())
    candidate = _CANDIDATE_OF.get(last, "?DOER")
    if candidate in ("?ROLE", "?DOER") and not link:
        return "?TITLED" if candidate == "?ROLE" else candidate
    if last == "candidate" and link == "at":
        return None
    if link == "from" and candidate != "?IN":
        return "?FROM"
    if candidate == "?DOER":
        # A "supporter of" or an "investor in" Quorvane does not belong to it.
        return {"of": None, "in": "?RESIDENT"}.get(link, "?AFFILIATE")
    if link == "in" and candidate != "?IN":
        return {"?OFFICE": "?OFFICE", "?ROLE": "?RESIDENT"}.get(candidate)
    if candidate == "?IN" and link not in ("", "of", "in"):
        return None
    if link == "at" and candidate == "?ROLE":
        return "?POST"
    return "?ROLE" if link in ("for", "with") and candidate == "?POST" and not last.startswith("spokes") else candidate
