"""Decisions in plain sentences: who did what act, to whom, and whether it was done, refused or only asked for."""

import re
from typing import NamedTuple

from kg_pipeline.extraction import english
from kg_pipeline.extraction.blocks import Sentence
from kg_pipeline.extraction.context import CHANNEL, POLICY
from kg_pipeline.extraction.phrases import Phrase, listed_up_to, noun_phrase_at
from kg_pipeline.model.stance import Polarity

_CONSENT = r"(?:approval|sign-?off|go-ahead|green light|authori[sz]ation|OK|okay)"
_VERBS = {
    "asked": rf"(?:request(?:s|ed|ing)?|ask(?:s|ed|ing)?(?: \w+)? for|seek(?:s|ing)?|sought|needs?|awaiting|pending"
    rf"|awaits|waiting (?:for|on)) (?:\w+['’]s |your |an? )?{_CONSENT}",
    "APPROVES": r"approv(?:e[sd]?|ing)|sign(?:s|ed|ing)?[ -]off|authori[sz](?:e[sd]?|ing)|okayed|ok['’]?e?d"
    rf"|green-?li(?:t|ght(?:s|ed)?)|(?:gave|gives?|given|grant(?:s|ed)?) (?:\w+ ){{0,2}}?{_CONSENT}|granted|ratified",
    "REJECTS": r"reject(?:s|ed)?|declined|veto(?:e[sd])?|turned down|denied|refused|revoked",
    "REFUNDS": r"refund(?:ed)?(?! (?:of|for|request|policy)\b)|issued?(?= an? (?:\S+ ){0,2}refund)",
    "ESCALATES": r"escalat(?:e[sd]?|ing)",
    "DEFERS": r"deferred|postponed|tabled",
    "DECIDES": r"decided(?= (?:not |to|that|on|against|we|the)|:)|agreed(?= (?:not )?to| that| on| upon| we|:)"
    r"|(?:resolved|voted|opted)(?= (?:not )?to| that| for| against)|chose|settled on|concluded(?= that)"
    r"|(?:decision|consensus) (?:is|was)(?: made| reached| taken)?(?= (?:not )?to| that)"
    r"|reached (?:a )?(?:consensus|agreement)|(?:will go|['’]ll go|are going|['’]re going) with",
    "moved": r"moved(?= that| to (?:approve|accept|adopt|authori|appoint|table|amend))|propos(?:e[sd]?)(?= that| to| we| an? )",
}
_VERB = re.compile(
    r"(?:(?<![\w`-])|(?=['’]))(?:"
    + "|".join(f"(?P<{act}>{verbs})".replace(" ", r"\s+") for act, verbs in _VERBS.items())
    + r")(?![\w`-])",
    re.IGNORECASE,
)
_HELPER = english.any_of(
    english.AUXILIARIES | english.ADVERBS | {"to", "please", "no longer", "going", "happy", "able"}
)
_HELPERS = re.compile(rf"(?:(?:\b\w+n['’]t\b|['’](?:ll|ve|d|m|re)\b|{_HELPER})\s*){{0,6}}$", re.IGNORECASE)
_MODAL = re.compile(r"\b(?:will|would|shall|should|can|could|may|might|must|to|please|being)\b|['’](?:ll|d)\b", re.I)
_PASSIVE = re.compile(r"\b(?:was|were|is|are|be|been|being|got|gets?)(?:n['’]t)?\b", re.IGNORECASE)
_PAST = re.compile(r"(?i)\w+(?:ed|['’]d|lit)\b|gave|given|chose|green-?lit")
_PENDING = re.compile(r"\b(?:once|until|before|when|unless|wants?|expects?)\b[^,;]*$", re.IGNORECASE)
_NO_SUBJECT = re.compile(r"(?:^|[,;:–—(]|\s-|\b(?:and|but|so)\b)\W*$")
_PRONOUN = re.compile(r"(?i)\b(I|we|he|she|they|you|everyone|everybody|nobody|no one)\s*$")
_GROUP = re.compile(
    r"(?i)\b(?:board|committee|team|group|council|panel|meeting|members|attendees|participants|directors|management"
    r"|leadership|finance|legal|sales|support|security|procurement|client|customer|manager|chair|C[A-Z]O|VP)\s*$"
)
_APPOSITIVE = re.compile(r"\s*(?:\([^()]{1,60}\)\s*|,[^,;]{1,80},\s*|,\s+who\s+)?")
_OBJECT = re.compile(
    r"\s+(?:(?:on\s+|for\s+)?(?:an?|the|their|our|his|her|it|this|that|another|up to)\b|[\d$€£A-Z\"“])"
)
_NO_OBJECT = re.compile(rf"\s*(?:$|[.,;:!(]|{english.any_of(english.PREPOSITIONS | english.ADVERBS)})")
_CONJUNCTION = re.compile(r"(?:,\s*)?\b(?:and|but|while|whereas|then)\b|;")
_ASIDE = re.compile(r",\s+(?:who|which|as)\b|\b(?:because|since|after|although|so that|given|due to|instead of)\b|;")
_PARTY = re.compile(
    r"\b(?:for|to|with|from|give|offer|grant|use|adopt|hire|choose|pick|keep|drop|on)\s+(?:the\s+)?`?$", re.I
)


class Act(NamedTuple):
    start: int
    end: int
    type: str
    polarity: Polarity
    actors: list[Phrase]
    by_speaker: bool
    target: Phrase | None
    is_past: bool = False


def acts_in(plain: str, sentence: Sentence) -> list[Act]:
    """One act a clause, so that "approved 10% but rejected 30%" is two decisions with their own numbers."""
    acts: list[Act] = []
    verbs = list(_VERB.finditer(plain, sentence.start, sentence.end))
    start = sentence.start
    while verbs:
        verb = verbs.pop(0)
        joint = None
        while verbs and not (joint := _last(_CONJUNCTION, plain, verb.end(), verbs[0].start())):
            verbs.pop(0)
        end = start + len(plain[start : joint.start() if joint else sentence.end].rstrip())
        if act := _read(plain, sentence, verb, start, end, acts[-1] if acts else None):
            acts.append(act)
        if joint:
            start = sentence.end - len(plain[joint.end() : sentence.end].lstrip())
    return [acts[0]._replace(start=sentence.start, end=sentence.end)] if len(acts) == 1 else acts


def marked_act(plain: str, sentence: Sentence) -> Act:
    """The act of a sentence that its author marked as a decision, where a bare "Approve the budget" is one."""
    start, end, _ = sentence
    said = next((act for act in acts_in(plain, sentence) if act.polarity != "proposed"), None)
    if said and said.type != "DECIDES":
        return said
    kind, polarity, verb_end = _carried_out(plain, start, end)
    actors = said.actors if said else []
    target = _target(plain, sentence, verb_end, end, actors, common=False)
    return Act(start, end, kind, said.polarity if said and kind == "DECIDES" else polarity, actors, False, target)


_INSTRUCTION = re.compile(
    r"(?i)\s*(?:that\s+)?(?:(?:we|the\s+\w+)\s*(?:will|shall|['’]ll|hereby|agreed?s?|decided?s?)?\s+)?"
    r"(?P<no>(?:do\s+|does\s+)?not\s+|don['’]t\s+|won['’]t\s+|against\s+)?(?:to\s+)?(?P<nor>not\s+)?"
    r"(?:(?P<APPROVES>approv\w+|authori[sz]\w+|sign\s+off|grant\w*)|(?P<REJECTS>reject\w*|decline|deny|refuse)"
    r"|(?P<REFUNDS>refund\w*)|(?P<ESCALATES>escalat\w+)|(?P<DEFERS>defer|postpone))?"
)


def _carried_out(plain: str, start: int, end: int) -> tuple[str, Polarity, int]:
    """What is decided may be an act itself: "(agreed) not to approve the refund"."""
    found = _INSTRUCTION.match(plain, start, end)
    assert found, "every part of the pattern is optional"
    kind = found.lastgroup if found.lastgroup in _VERBS else "DECIDES"
    negated = bool(found["no"] or found["nor"])
    if kind == "REJECTS":
        return ("DECIDES", "affirmed", found.end()) if negated else (kind, "denied", found.end())
    return kind, "denied" if negated else "affirmed", found.end()


def _read(plain: str, sentence: Sentence, verb: re.Match[str], start: int, end: int, before: Act | None) -> Act | None:
    kind = verb.lastgroup or ""
    helpers = _HELPERS.search(plain, max(start, verb.start() - 80), verb.start())
    subject_end = helpers.start() if helpers else verb.start()
    left, auxiliary = plain[start:subject_end], plain[subject_end : verb.start()]
    is_past = bool(_PAST.match(verb[0]))
    pronoun, group = _PRONOUN.search(left), _GROUP.search(left)
    actors = _names_before(plain, sentence, start, subject_end)
    agent = _agent(plain, sentence, verb.end(), end)
    bare = bool(_NO_SUBJECT.search(left))
    headline = not (pronoun or group or bare or auxiliary.strip()) and _NO_OBJECT.match(plain, verb.end(), end)
    passive = is_past and bool(_PASSIVE.search(auxiliary) or agent or (headline and not actors and kind != "DECIDES"))

    polarity = _polarity(plain, sentence, verb, left, auxiliary)
    if kind in ("asked", "moved"):
        is_request = kind == "asked" or actors or pronoun
        if not is_request or polarity == "denied":
            return None
        kind, polarity = ("APPROVES" if kind == "asked" else _carried_out(plain, verb.end(), end)[0]), "proposed"
    elif polarity != "affirmed" and kind in ("REJECTS", "DEFERS", "DECIDES"):
        return None
    elif passive:
        # "The promise is rejected" describes a machine; a person's act is told in the past, or names them.
        habitual = re.search(r"\b(?:is|are|gets?)\b", auxiliary) or (
            headline and kind != "APPROVES" and len(left.split()) > 5
        )
        if habitual and not agent and (kind not in ("APPROVES", "DECIDES") or verb[0] in ("granted", "authorized")):
            return None
    elif bare and not (
        before or auxiliary.strip() or verb[0].startswith(("decision", "consensus", "Decision", "Consensus"))
    ):
        # "Approved vendors are listed below" has no act in it.
        if not is_past or not (
            kind == "DECIDES"
            or _OBJECT.match(plain, verb.end(), end)
            or (kind == "APPROVES" and _NO_OBJECT.match(plain, verb.end(), end))
        ):
            return None
    elif not (actors or pronoun or group or bare or re.match(r"(?i)decision|consensus", verb[0])):
        if polarity == "affirmed" or kind != "APPROVES":
            return None
    elif not is_past and polarity == "affirmed" and kind not in ("APPROVES", "DECIDES") and not pronoun:
        return None

    rest = verb.end()
    if kind == "DECIDES" and polarity == "affirmed":
        kind, polarity, rest = _carried_out(plain, verb.end(), end)
    elif kind == "REJECTS":
        polarity = "denied"
    by_speaker = (bare and not passive) or bool(pronoun and pronoun[1] in ("I", "i"))
    if passive:
        actors = agent
    elif bare and before:
        actors, by_speaker = before.actors, before.by_speaker
    elif group and not actors:
        actors = [Phrase(start + group.start(), start + group.start() + len(group[0].rstrip()), "topic")]
    if polarity == "proposed" and pronoun and pronoun[1].casefold() == "you":
        by_speaker = True
    common = kind != "DECIDES"
    target = passive and kind != "DECIDES" and _target(plain, sentence, start, subject_end, actors, common=False)
    target = target or _target(plain, sentence, rest, end, actors, common and not passive)
    target = target or (noun_phrase_at(plain, start, subject_end) if passive and common else None)
    return Act(start, end, kind, polarity, actors, by_speaker and not actors, target, is_past)


def _polarity(plain: str, sentence: Sentence, verb: re.Match[str], left: str, auxiliary: str) -> Polarity:
    asked = plain[sentence.start : sentence.end].endswith("?")
    if asked or english.DOUBT.search(left) or _PENDING.search(left):
        return "proposed"
    if english.NEGATION.search(auxiliary) or re.search(r"(?i)\b(?:nobody|no one|neither\b.*|^\W*no\s.*)\s*$", left):
        return "denied"
    return "proposed" if _MODAL.search(auxiliary) else "affirmed"


def _last(pattern: re.Pattern[str], plain: str, start: int, end: int) -> re.Match[str] | None:
    return next(reversed(list(pattern.finditer(plain, start, end))), None)


def _names_before(plain: str, sentence: Sentence, start: int, end: int) -> list[Phrase]:
    for n, name in enumerate(sentence.names):
        if name.kind == "name" and start <= name.start and name.end <= end:
            gap = re.sub(r"^\s+(?:from|of|at|in)\s+\w+(?: [A-Z]\w+)*", "", plain[name.end : end])
            if _APPOSITIVE.fullmatch(gap) and not re.search(
                r"\b(?:for|to|with|on|in|at)\s+$", plain[start : name.start]
            ):
                return [one for one in listed_up_to(plain, sentence.names, n) if one.start >= start]
    return []


def _agent(plain: str, sentence: Sentence, start: int, end: int) -> list[Phrase]:
    """Who did it, in "approved (on Monday) by Isbet"."""
    by = re.compile(r"\s*(?:(?:on|in|via|over|last)\s+\S+\s+|\w+(?:ly|day)\s+)?by:?\s+(?:the\s+)?@?").match(
        plain, start, end
    )
    if not by or CHANNEL.match(plain, plain.rfind("by", start, by.end())):
        return []
    named = [name for name in sentence.names if name.start == by.end()]
    phrase = noun_phrase_at(plain, by.end(), end)
    return named or ([phrase] if phrase and _GROUP.search(plain[phrase.start : phrase.end]) else [])


def _target(plain: str, sentence: Sentence, start: int, end: int, actors: list[Phrase], common: bool) -> Phrase | None:
    """The party that the act concerns; failing that, with `common`, the thing."""
    aside = _ASIDE.search(plain, start, end)
    end = aside.start() if aside else end
    terms = [found.span() for pattern in (CHANNEL, POLICY) for found in pattern.finditer(plain, start, end)]
    names = [
        name
        for name in sentence.names
        if start <= name.start < end
        and name not in actors
        and not any(left <= name.start < right for left, right in terms)
        and not all(english.is_common(word) or word[0].isdigit() for word in plain[name.start : name.end].split())
    ]
    for name in names:
        is_object = plain[start : name.start].strip().casefold() in ("", "the", "on", "on the")
        if is_object or plain.startswith(("'s", "’s"), name.end) or _PARTY.search(plain, start, name.start):
            return name
    if not common:
        return None
    opening = re.compile(r"\s*(?:on|for|of)\b").match(plain, start, end)
    return names[0] if names else noun_phrase_at(plain, opening.end() if opening else start, end)
