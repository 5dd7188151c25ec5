"""Relations that a sentence states outright, between whole names or short noun phrases."""

import re
from typing import NamedTuple

from kg_pipeline.extraction import english
from kg_pipeline.extraction.blocks import Block, Page, Sentence
from kg_pipeline.extraction.context import validity
from kg_pipeline.extraction.phrases import CONFIDENCE, Phrase, listed_from, listed_up_to, noun_phrase_at
from kg_pipeline.model.findings import Findings, Mention, Relation


class _Pattern(NamedTuple):
    type: str
    verb: str
    src: str | None = None
    tgt: str | None = None
    common: bool = False
    """A common noun phrase may be an end, as well as a name."""
    passive: bool = False


_BE = r"(?:is|are|am|['’]m)(?: (?:also|now|still|currently))?"
_PATTERNS = (
    _Pattern(
        "WORKS_AT", rf"works? (?:at|for)|{_BE} (?:working (?:at|for)|employed (?:at|by))", "person", "organization"
    ),
    _Pattern("WORKS_ON", rf"works? on|{_BE} working on", "person"),
    _Pattern("WORKS_WITH", r"works? with|partners? with"),
    _Pattern("REPORTS_TO", r"reports? to", "person", "person"),
    _Pattern("MEMBER_OF", rf"{_BE} (?:a member|members) of|sits? on|joined(?![^.,]* for )"),
    _Pattern("PART_OF", rf"{_BE} (?:a )?(?:part|subsidiary|division|component) of|belongs? to", common=True),
    _Pattern("LOCATED_IN", rf"{_BE} (?:based|located|headquartered) in|lives? in", None, "location"),
    _Pattern("DEPENDS_ON", rf"depends? (?:up)?on|rel(?:y|ies) on|requires?|{_BE} dependent on", common=True),
    _Pattern("DEPENDS_ON", rf"{_BE} required by", common=True, passive=True),
    _Pattern("USES", rf"uses?|runs? on|{_BE} (?:using|built (?:on|with)|powered by|written in)", common=True),
    _Pattern("USES", rf"{_BE} used by", common=True, passive=True),
    _Pattern("MANAGES", r"manages?|leads?|heads?|chairs?", "person", common=True),
    _Pattern("MANAGES", rf"{_BE} (?:managed|led|headed|run) by", None, "person", common=True, passive=True),
    _Pattern("OWNS", r"owns?", common=True),
    _Pattern("OWNS", rf"{_BE} owned by|['’]s owner is", common=True, passive=True),
    _Pattern("MAINTAINS", r"maintains?", common=True),
    _Pattern("MAINTAINS", rf"{_BE} maintained by", common=True, passive=True),
    _Pattern("FOUNDED", r"(?:co-)?founded", "person", "organization"),
    _Pattern("FOUNDED", r"was (?:co-)?founded by", "organization", "person", passive=True),
    _Pattern("ACQUIRED", r"(?:has )?acquired", "organization", "organization"),
    _Pattern("ACQUIRED", r"(?:was|has been) acquired by", "organization", "organization", passive=True),
    _Pattern("MAKES", r"makes|manufactures|produces|builds|sells", common=True),
    _Pattern("SUPPLIES", r"supplies"),
    _Pattern("PAYS", r"pays?"),
    _Pattern("REPLACES", r"replaces|replaced|supersedes"),
    _Pattern("COMPETES_WITH", r"competes? with"),
    _Pattern("NAMED", rf"{_BE} (?:code-?named|also known as)", common=True),
    _Pattern("IS_A", rf"{_BE}(?= (?:an?|the|our) )", common=True),
    _Pattern("HAS_A", r"(?:has|have)(?= an? )", common=True),
)
_VERB = re.compile(
    r"(?:(?<![\w'’-])|(?=['’]))(?:"
    + "|".join(f"({pattern.verb})".replace(" ", r"\s+") for pattern in _PATTERNS)
    + r")(?![\w'’-])"
)
_ADVERBS = r"(?:(?:also|now|still|currently|already|only|mainly|mostly|heavily|both|all|recently)\s+)*"
_BEFORE_VERB = re.compile(rf"`?\s*(?:\([^()]{{1,60}}\)\s*|,\s+(?:who|which)\s+|,[^,;]{{1,80}},\s+)?{_ADVERBS}")
_SAME_SUBJECT = re.compile(rf"\b(?:and|but)\s+{_ADVERBS}$")
_SPEAKER = re.compile(rf"\bI\s*{_ADVERBS}$")
_OBJECT_OF = re.compile(rf"{english.any_of(english.PREPOSITIONS)}\s+(?:the\s+)?`?$", re.IGNORECASE)
_OPENING = re.compile(r"\s*(?:(?:the|an?|our)\s+)?`?")
_CLAUSE = re.compile(r";|:\s|\bbut\b")
_DENIED = re.compile(
    r"\b(?:would|could|might|should|false|untrue|deny|denie[sd]|no evidence|nor|when|once|until)\b", re.I
)
_CONDITION = re.compile(r"\b(?:if|unless|provided that|in theory)\b")
_EMPLOYER = re.compile(r"\s+(at|of|for|with)\s+(?:the\s+)?")
_POST = re.compile(
    r"(?i)(?:C[A-Z]O|VP|head|lead|chair|founder|president|(?:engine|manag|develop|design|offic|research)er|director"
    r"|analyst|architect|scientist|employee|intern|accountant|counsel|professor)$"
)
# In talk, only phrases with such a head name a thing that outlasts the sentence.
_THING = re.compile(
    r"(?i)\b(?:service|system|team|api|pipeline|app|application|server|database|module|library|component|platform"
    r"|project|cluster|site|tool|plugin|gateway|dashboard|pilot|job|worker|queue|cache|store|panel|committee|board)$"
)
_VAGUE = re.compile(
    r"(?i)^(?:bit|little|lot)\b|\b(?:thing|idea|bit|lot|way|point|question|problem|issue|case|reason|example|kind|sort|matter|one|good|bad"
    r"|look|chance|couple|number|set|list|fan|concern|comment|thought|opinion|time|sense|part|same|fact|goal|answer"
    r"|little|different|path|stuff|step|option|choice|result|mistake|pain|mess|start|difference|change|work|people|use|best|right|wrong)s?$"
)


def find_relations(page: Page, found: Findings) -> None:
    for block in page.blocks:
        for sentence in block.sentences:
            if block.kind != "heading" and not page.plain[sentence.start : sentence.end].endswith("?"):
                _read_sentence(page.plain, block, sentence, found)


def _read_sentence(plain: str, block: Block, sentence: Sentence, found: Findings) -> None:
    subjects: list[Phrase | Mention] = []
    floor = sentence.start
    verbs = list(_VERB.finditer(plain, sentence.start, sentence.end))
    for verb in verbs:
        pattern = _PATTERNS[(verb.lastindex or 1) - 1]
        if not _is_asserted(plain, sentence, verb):
            subjects = []
            continue
        if not _SAME_SUBJECT.search(plain, floor, verb.start()):
            subjects = _subjects(plain, block, sentence, verb, pattern, floor)
        if not subjects:
            continue
        objects = _objects(plain, sentence, verb, pattern, [later.start() for later in verbs])
        floor = objects[-1].end if objects else verb.end()
        for subject in subjects:
            for other in objects:
                _add(plain, sentence, pattern, subject, other, found)
        if pattern.type == "IS_A" and objects and (employer := _employer(plain, sentence, objects[0])):
            _add(plain, sentence, _PATTERNS[0], subjects[0], employer, found)


def _add(
    plain: str, sentence: Sentence, pattern: _Pattern, subject: Phrase | Mention, other: Phrase, found: Findings
) -> None:
    first = found.mention(subject if isinstance(subject, Mention) else subject.mention(plain, pattern.src))
    second = found.mention(other.mention(plain, pattern.tgt))
    src, tgt = (second, first) if pattern.passive else (first, second)
    period = validity(plain[other.end : sentence.end])
    found.relations.append(Relation(src, pattern.type, tgt, sentence.start, sentence.end, CONFIDENCE, *period))


def _is_asserted(plain: str, sentence: Sentence, verb: re.Match[str]) -> bool:
    before = _CLAUSE.split(plain[sentence.start : verb.start()])[-1]
    after = _CLAUSE.split(plain[verb.end() : sentence.end])[0]
    doubted = english.DOUBT.search(plain, sentence.start, verb.start()) or _CONDITION.search(after)
    return not (doubted or english.NEGATION.search(before) or _DENIED.search(before))


def _subjects(
    plain: str, block: Block, sentence: Sentence, verb: re.Match[str], pattern: _Pattern, floor: int
) -> list[Phrase | Mention]:
    if block.speaker and not pattern.common and _SPEAKER.search(plain, sentence.start, verb.start()):
        return [block.speaker]
    is_plural = not re.match(r"['’]|\w+(?:s|ed)\b|co-", verb[0])
    phrase = _opening_phrase(plain, sentence, verb.start())
    for n, name in enumerate(sentence.names):
        if name.end > verb.start() or not _BEFORE_VERB.fullmatch(plain, name.end, verb.start()):
            continue
        if re.search(r"\b(?:who|which)\s+$", plain[name.end : verb.start()]):
            return [name]
        listed = [one for one in listed_up_to(plain, sentence.names, n) if one.start >= floor]
        listed = listed if is_plural or verb[0].endswith("ed") else listed[-1:]
        # "The head of Quorvane lives in Essary" says nothing of where Quorvane is.
        if not listed or _OBJECT_OF.search(plain, sentence.start, listed[0].start):
            continue
        if is_plural and len(listed) == 1 and plain[name.end - 1] != "s":
            return []
        # In "The payments API uses…", the name is only the end of the subject.
        is_part = phrase and sentence.start < phrase.start < name.start and name.kind == "name"
        return [phrase] if phrase and is_part and _THING.search(plain, name.start, name.end) else list(listed)
    if phrase and pattern.common and not is_plural and not _VAGUE.search(words := plain[phrase.start : phrase.end]):
        is_technical = pattern.type in ("USES", "DEPENDS_ON") and not block.speaker
        if _THING.search(words) or is_technical:
            return [phrase]
    return []


def _opening_phrase(plain: str, sentence: Sentence, verb: int) -> Phrase | None:
    """The noun phrase that is all of the sentence before its verb."""
    if re.match(r"(?i)(?:this|that|these|those|an?|another|some)\b", plain[sentence.start : verb]):
        return None
    phrase = noun_phrase_at(plain, sentence.start, verb)
    return phrase if phrase and _BEFORE_VERB.fullmatch(plain, phrase.end, verb) else None


def _objects(plain: str, sentence: Sentence, verb: re.Match[str], pattern: _Pattern, verbs: list[int]) -> list[Phrase]:
    opening = _OPENING.match(plain, verb.end(), sentence.end)
    at = opening.end() if opening else verb.end()
    phrase = noun_phrase_at(plain, verb.end(), min((start for start in verbs if start > at), default=sentence.end))
    first = next((n for n, name in enumerate(sentence.names) if name.start == at), None)
    if first is not None and (not phrase or phrase.end <= sentence.names[first].end):
        names = listed_from(plain, sentence.names, first)
        # In "A uses B and C uses D", C is no object.
        return [name for name in names if name is names[0] or not any(0 < start - name.end < 3 for start in verbs)]
    if not phrase or not (pattern.common or first is not None):
        return []
    words = plain[phrase.start : phrase.end]
    is_definite = pattern.type == "IS_A" and not re.match(r"\s+an?\s", plain[verb.end() : at])
    if is_definite and not (_THING.search(words) or _POST.search(words)):
        return []
    if _VAGUE.search(words) or words.split()[0] in english.VERBS - english.WORK_VERBS:
        return []
    field = re.compile(r"\s+of\s+(?=[a-z])").match(plain, phrase.end, sentence.end) if _POST.search(words) else None
    whole = field and noun_phrase_at(plain, field.end(), sentence.end)
    return [phrase._replace(end=whole.end) if whole and plain[whole.start].islower() else phrase]


def _employer(plain: str, sentence: Sentence, post: Phrase) -> Phrase | None:
    """The name after a post: "an engineer at Quorvane", "the CTO of Quorvane"."""
    link = _EMPLOYER.match(plain, post.end, sentence.end)
    if not link or not _POST.search(plain[post.start : post.end].partition(" of ")[0]):
        return None
    name = next((name for name in sentence.names if name.start == link.end()), None)
    return name if name and not english.is_common(plain[name.start : name.end]) else None
