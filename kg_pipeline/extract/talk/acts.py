"""Decisions in plain sentences: who did what act, to whom, and whether it was done, refused or only asked for."""

import re
from typing import NamedTuple

from kg_pipeline.extract.blocks import Sentence
from kg_pipeline.extract.phrases import Phrase, listed_up_to, noun_phrase_at
from kg_pipeline.extract.terms import CHANNEL, POLICY
from kg_pipeline.schema.findings import Polarity
from kg_pipeline.text import english

_GROUP = re.compile(
    r"(?i)\b(?:board|committee|team|group|council|panel|meeting|members|attendees|participants|directors|management"
    r"|leadership|finance|legal|sales|support|security|procurement|client|customer|manager|chair|C[A-Z]O|VP)\s*$"
)
_APPOSITIVE = re.compile(r"\s*(?:\([^()]{1,60}\)\s*|,[^,;]{1,80},\s*|,\s+who\s+)?")
_ASIDE = re.compile(r",\s+(?:who|which|as)\b|\b(?:because|since|after|although|so that|given|due to|instead of)\b|;")
_PARTY = re.compile(
    r"\b(?:for|to|with|from|give|offer|grant|use|adopt|hire|choose|pick|keep|drop|on)\s+(?:the\s+)?`?$", re.I
)


_CONSENT = r"(?:approval|sign-?off|go-ahead|green light|authori[sz]ation|OK|okay)"
_DO = english.any_of(english.VERBS | {"authorise", "authorize", "table"})
_VERBS = {
    "asked": rf"(?:request(?:s|ed|ing)?|ask(?:s|ed|ing)?(?: \w+)? for|seek(?:s|ing)?|sought|needs?|awaiting|pending"
    rf"|awaits|waiting (?:for|on)) (?:\w+['’]s |your |an? )?{_CONSENT}",
    "received": rf"(?:got|received|obtained) (?:\w+ )?{_CONSENT}|{_CONSENT} (?:was|has been) (?:given|received)",
    "APPROVES": r"(?:(?:pre|re|auto)-?)?approv(?:e[sd]?|ing)|sign(?:s|ed|ing)?[ -]off|authori[sz](?:e[sd]?|ing)|okayed"
    rf"|ok['’]?e?d|green-?li(?:t|ght(?:s|ed)?)|(?:gave|gives?|given|grant(?:s|ed)?) (?:\w+ ){{0,2}}?{_CONSENT}|granted"
    r"|ratified",
    "REJECTS": r"reject(?:s|ed)?(?! that)|veto(?:e[sd])?|turned down|revoked|denied(?! that)"
    r"|(?:declined|refused)(?! (?:by |from )?[\d$€£]| \w+ly| to (?!approve|sign|authori|pay|refund|fund|grant))",
    "REFUNDS": r"refund(?:ed)?(?! (?:of|for|request|policy)\b)|issued?(?= an? (?:\S+ ){0,2}refund)",
    "ESCALATES": r"escalat(?:e[sd]?|ing)",
    "DEFERS": r"deferred|postponed|tabled",
    "DECIDES": r"decided(?= (?:not |to|that|on|against|we|the)|:)|agreed(?= (?:not )?to| that| on| upon| we|:)"
    r"|(?:resolved|voted(?: \d+[-–]\d+| unanimously)?|opted)(?= (?:not )?to [a-z]+ | that| for| against)"
    r"|chose|settled on|concluded(?= that)"
    r"|(?:decision|consensus) (?:is|was)(?: made| reached| taken)?(?= (?:not )?to| that)"
    r"|reached (?:a )?(?:consensus|agreement)|(?:will go|['’]ll go|are going|['’]re going) with",
    "moved": rf"(?:moved(?: and seconded)?|motion(?:ed)?)(?: (?:made )?by [^.;:]{{1,70}}?)?(?= that| to {_DO})"
    r"|propos(?:e[sd]?)(?= that| to| we| an? )",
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
_PRESENT = re.compile(r"\b(?:is|are|gets?)\b", re.IGNORECASE)
_PAST = re.compile(r"(?i)\w+(?:ed|['’]d|lit)\b|\w+-approved|got|\w+ (?:was|has)|gave|given|chose|green-?lit")
_PENDING = re.compile(r"\b(?:once|until|before|when|unless|wants?|expects?)\b[^,;]*$", re.IGNORECASE)
_DISBELIEF = re.compile(
    r"(?i)(?:(?:n['’]?t|\bnot|\bnever)\s+(?:\w+ly\s+)?(?:remember|recall|think|believe|sure|aware)|\bdoubt)\b[^,;]*$"
)
_NO_SUBJECT = re.compile(r"(?:^|[,;:–—(]|\s-|\b(?:and|but|so)\b)\W*$")
_PRONOUN = re.compile(r"(?i)\b(I|we|he|she|they|you|everyone|everybody|nobody|no one)\s*$")
_THE_MEETING = ("meeting", "group", "team", "members", "attendees", "participants")
_OBJECT = re.compile(
    r"\s+(?:(?:on\s+|for\s+)?(?:an?|the|their|our|his|her|it|this|that|another|up to)\b|[\d$€£A-Z\"“])"
)
_NO_OBJECT = re.compile(rf"\s*(?:$|[.,;:!(]|{english.any_of(english.PREPOSITIONS | english.ADVERBS)})")
_NEW_QUESTION = re.compile(r";|(?:,|\s[-–—])\s*(?:so\s+)?(?:can|could|would|will|who|what|when|any)\b")
_COMMA = re.compile(",")
_NEW_SUBJECT = re.compile(r",\s+(?:I|we|[A-Z][\w ]{1,40})\s$")
_CONJUNCTION = re.compile(r"(?:,\s*)?\b(?:and|but|while|whereas|then)\b|;")

_INSTRUCTION = re.compile(
    r"(?i)\s*(?:that\s+)?(?:(?:we|the\s+\w+)\s*(?:will|shall|['’]ll|hereby|agreed?s?|decided?s?)?\s+)?"
    r"(?P<no>(?:do\s+|does\s+)?not\s+|don['’]t\s+|won['’]t\s+|against\s+)?(?:to\s+)?(?P<nor>not\s+)?"
    r"(?:(?P<APPROVES>approv\w+|authori[sz]\w+|sign\s+off|grant\w*)|(?P<REJECTS>reject\w*|decline|deny|refuse)"
    r"|(?P<REFUNDS>refund\w*)|(?P<ESCALATES>escalat\w+)|(?P<DEFERS>defer|postpone))?"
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
    verb: int | None = None
    """Where it starts."""


def acts_in(plain: str, sentence: Sentence) -> list[Act]:
    """One act a clause, so that "approved 10% but rejected 30%" is two decisions with their own numbers."""
    acts: list[Act] = []
    verbs = list(_VERB.finditer(plain, sentence.start, sentence.end))
    start = sentence.start
    while verbs:
        verb = verbs.pop(0)
        joint = None
        while verbs and not (joint := _last(_CONJUNCTION, plain, verb.end(), verbs[0].start())):
            # "After Finance refused, Isbet approved…": a comma parts two acts if the second has its own subject.
            if _NEW_SUBJECT.search(plain, verb.end(), verbs[0].start()):
                joint = _last(_COMMA, plain, verb.end(), verbs[0].start())
                break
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
    target = target_in(plain, sentence, verb_end, end, actors, common=False)
    return Act(start, end, kind, said.polarity if said and kind == "DECIDES" else polarity, actors, False, target)


def target_in(
    plain: str, sentence: Sentence, start: int, end: int, actors: list[Phrase], common: bool
) -> Phrase | None:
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
        if plain.startswith(("'s", "’s"), name.end) or _PARTY.search(plain, start, name.start):
            return name
        # "Travel budget approved" opens with a capital, but is about a budget.
        phrase = noun_phrase_at(plain, start, end) if name.start == sentence.start else None
        if phrase and phrase.end > name.end:
            if len(names) == 1:
                return phrase
        elif plain[start : name.start].strip().casefold() in ("", "the", "on", "on the"):
            return name
    if not common:
        return None
    opening = re.compile(r"\s*(?:on|for|of)\b").match(plain, start, end)
    return names[0] if names else noun_phrase_at(plain, opening.end() if opening else start, end)


def _carried_out(plain: str, start: int, end: int) -> tuple[str, Polarity, int]:
    """What is decided may be an act itself: "(agreed) not to approve the refund"."""
    found = _INSTRUCTION.match(plain, start, end)
    assert found, "every part of the pattern is optional"
    kind = found.lastgroup if found.lastgroup in _VERBS else "DECIDES"
    negated = bool(found["no"] or found["nor"])
    if kind == "REJECTS":
        return ("DECIDES", "affirmed", found.end()) if negated else (kind, "denied", found.end())
    return kind, "denied" if negated else "affirmed", found.end()


class _Clause(NamedTuple):
    """What stands around an act's verb."""

    verb: str
    subject: str
    auxiliary: str
    rest: str
    names: list[Phrase]
    agent: list[Phrase]

    @property
    def is_past(self) -> bool:
        return bool(_PAST.match(self.verb))

    @property
    def has_no_subject(self) -> bool:
        return bool(_NO_SUBJECT.search(self.subject))

    @property
    def is_by_somebody(self) -> bool:
        return bool(self.names or _PRONOUN.search(self.subject) or _GROUP.search(self.subject))

    @property
    def is_headline(self) -> bool:
        """As in "Travel budget approved."."""
        return not (self.is_by_somebody or self.has_no_subject or self.auxiliary) and bool(_NO_OBJECT.match(self.rest))

    @property
    def is_passive(self) -> bool:
        return self.is_past and bool(_PASSIVE.search(self.auxiliary) or self.agent or self.is_headline)


def _is_decision(clause: _Clause, kind: str, polarity: Polarity, continues: bool) -> bool:
    """Whether people decided something, where the same verbs also describe programs and serve as adjectives."""
    if kind in ("asked", "moved"):
        is_formal = not clause.verb.casefold().startswith("propos")
        return polarity != "denied" and (is_formal or clause.is_by_somebody)
    if kind == "received":
        return True
    if polarity != "affirmed" and kind in ("REJECTS", "DEFERS", "DECIDES"):
        return False
    if clause.verb.casefold().startswith(("decision", "consensus")):
        return True
    if clause.is_passive:
        # "The promise is rejected" describes a machine; a person's act is told in the past, or names them.
        is_habit = _PRESENT.search(clause.auxiliary) or (clause.is_headline and len(clause.subject.split()) > 5)
        is_personal = kind in ("APPROVES", "DECIDES") and not clause.verb.startswith(("granted", "authori"))
        return bool(clause.agent) or is_personal or not is_habit
    if clause.has_no_subject and not (continues or clause.auxiliary):
        # "Approved vendors are listed below" has no act in it.
        has_object = _OBJECT.match(clause.rest) or (kind == "APPROVES" and _NO_OBJECT.match(clause.rest))
        return clause.is_past and (kind == "DECIDES" or bool(has_object))
    is_habit_of = not clause.is_past and polarity == "affirmed" and kind not in ("APPROVES", "DECIDES")
    return bool(_PRONOUN.search(clause.subject)) or (
        (clause.is_by_somebody or clause.has_no_subject) and not is_habit_of
    )


def _read(plain: str, sentence: Sentence, verb: re.Match[str], start: int, end: int, before: Act | None) -> Act | None:
    helpers = _HELPERS.search(plain, max(start, verb.start() - 80), verb.start())
    subject_end, rest = helpers.start() if helpers else verb.start(), verb.end()
    clause = _Clause(
        verb[0],
        plain[start:subject_end],
        plain[subject_end : verb.start()].strip(),
        plain[rest:end],
        _names_before(plain, sentence, start, subject_end),
        _agent_after(plain, sentence, rest, end),
    )
    kind, polarity = verb.lastgroup or "", _polarity(plain, sentence, clause)
    if _DISBELIEF.search(clause.subject) or not _is_decision(clause, kind, polarity, before is not None):
        return None
    if kind == "asked":
        kind, polarity = "APPROVES", "proposed"
    elif kind == "received":
        kind, clause = "APPROVES", clause._replace(auxiliary="was")
    elif kind == "moved":
        (kind, _, rest), polarity = _carried_out(plain, rest, end), "proposed"
    elif kind == "DECIDES":
        kind, polarity, rest = _carried_out(plain, rest, end)
    elif kind == "REJECTS":
        polarity = "denied"

    actors, by_speaker = _actors(clause, start, polarity, before)
    is_of_a_thing = kind != "DECIDES"
    if clause.is_passive and is_of_a_thing and verb.lastgroup != "DECIDES":
        target = target_in(plain, sentence, start, subject_end, actors, common=False)
        target = target or target_in(plain, sentence, rest, end, actors, common=False)
        target = target or noun_phrase_at(plain, start, subject_end)
    else:
        target = target_in(plain, sentence, rest, end, actors, common=is_of_a_thing)
    return Act(start, end, kind, polarity, actors, by_speaker, target, clause.is_past, verb.start())


def _names_before(plain: str, sentence: Sentence, start: int, end: int) -> list[Phrase]:
    for n, name in enumerate(sentence.names):
        if name.kind == "name" and start <= name.start and name.end <= end:
            gap = re.sub(r"^\s+(?:from|of|at|in)\s+\w+(?: [A-Z]\w+)*", "", plain[name.end : end])
            if _APPOSITIVE.fullmatch(gap) and not re.search(
                r"\b(?:for|to|with|on|in|at)\s+$", plain[start : name.start]
            ):
                listed = [one for one in listed_up_to(plain, sentence.names, n) if one.start >= start]
                # In "a discount for Quorvane and Isbet approved it", the first name belongs to the clause before.
                return listed[-1:] if _PARTY.search(plain, start, listed[0].start) else listed
    return []


def _agent_after(plain: str, sentence: Sentence, start: int, end: int) -> list[Phrase]:
    """Who did it, in "approved (on Monday) by Isbet"."""
    by = re.compile(
        r"\s*(?:(?:on|in|via|over|last)\s+\S+\s+|\w+(?:ly|day)\s+)?(?:by:?|(?<=approval )from)\s+(?:the\s+)?@?"
    ).match(plain, start, end)
    if not by or CHANNEL.match(plain, max(plain.rfind("by", start, by.end()), start)):
        return []
    named = [name for name in sentence.names if name.start == by.end()]
    phrase = noun_phrase_at(plain, by.end(), end)
    return named or ([phrase] if phrase and _GROUP.search(plain[phrase.start : phrase.end]) else [])


def _actors(clause: _Clause, start: int, polarity: Polarity, before: Act | None) -> tuple[list[Phrase], bool]:
    """Those named as acting, and whether it is the speaker instead."""
    if clause.is_passive or clause.names:
        return clause.agent if clause.is_passive else clause.names, False
    if clause.has_no_subject:
        return (before.actors, before.by_speaker) if before else ([], True)
    if (group := _GROUP.search(clause.subject)) and (name := group[0].rstrip()).casefold() not in _THE_MEETING:
        return [Phrase(start + group.start(), start + group.start() + len(name), "topic")], False
    pronoun = _PRONOUN.search(clause.subject)
    # In "Can you approve it?", the request is the speaker's.
    return [], bool(pronoun and pronoun[1].casefold() in (("i", "you") if polarity == "proposed" else ("i",)))


def _polarity(plain: str, sentence: Sentence, clause: _Clause) -> Polarity:
    left, auxiliary = clause.subject, clause.auxiliary
    # In "Isbet approved it; can someone tell sales?", only the last part asks.
    asked = plain[sentence.start : sentence.end].endswith("?") and not _NEW_QUESTION.search(clause.rest)
    if asked or english.DOUBT.search(left) or _PENDING.search(left):
        return "proposed"
    if english.NEGATION.search(auxiliary) or re.search(
        r"(?i)\b(?:nobody|no one|neither\b.*|^\W*no\s[^,;–—-]*)\s*$", left
    ):
        return "denied"
    return (
        "proposed"
        if _MODAL.search(auxiliary) and not auxiliary.casefold().startswith(("happy", "am happy", "'m happy"))
        else "affirmed"
    )


def _last(pattern: re.Pattern[str], plain: str, start: int, end: int) -> re.Match[str] | None:
    return next(reversed(list(pattern.finditer(plain, start, end))), None)
