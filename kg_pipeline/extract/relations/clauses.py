"""Relations that a sentence states outright, between whole names or short noun phrases."""

import re
from bisect import bisect_left

from kg_pipeline.extract.blocks import Block, Page, Sentence
from kg_pipeline.extract.phrases import CONFIDENCE, Phrase, listed_from, listed_up_to, noun_phrase_at
from kg_pipeline.extract.relations import posts
from kg_pipeline.extract.relations.candidates import CANDIDATES, GROUP, anchor
from kg_pipeline.extract.relations.verbs import NON_FINITE, PATTERNS, POST, VERB, Pattern
from kg_pipeline.extract.terms import period_of
from kg_pipeline.schema.findings import Findings, Mention, Relation
from kg_pipeline.text import english

_REACH = 200
_SAYS = r"(?:said|says|told|thought|thinks|believe[sd]|claim(?:s|ed)|heard|hears|knew|knows|saw|report(?:s|ed))"
_FINITE = (
    r"(?:is|was|has|had|[a-z]{2,}ed|became|began|bought|built|came|drew|fled|gave|got|grew|left|led|made|met|quit|ran"
    r"|shot|sold|spent|stood|took|went|won|wore|wrote)\b"
)
# An aside does not open with a name: that would be the next of a list, or the subject of its own clause.
_ASIDES = r"(?:\s*\([^()]{1,60}\))?(?:(?:\s*,\s*[a-z\d][^,;]{0,80}(?=,)){1,3},)?"
_PREDICATE = re.compile(rf"{_ASIDES}(?:\s*,?\s*who)?\s+(?:[a-z]+ly\s+|later\s+|then\s+)?(?={_FINITE})")
_REPORTING = re.compile(rf"{_ASIDES}\s+(?={_SAYS}\b)")
_OBJECT = re.compile(
    rf"{english.any_of(english.PREPOSITIONS - {'after', 'before', 'since', 'as'})}\s+(?:the\s+)?$", re.I
)
_NEW_CLAUSE = re.compile(
    rf"[;:\"“”]|\b(?:I|we|you|he|she|it|they|who|whom|whose|which|that|where|while|because|{_SAYS}|will|may|can|must"
    r"|accused|charged|suspected|alleged|acquitted|cleared|(?:plann|want|hop|intend|tri|fail|refus|offer)ed)\b"
)
_ADVERB = r"(?:(?:later|then|also|eventually|finally|subsequently)\s+)?"
_IS_THE_ONE = re.compile(r"(?:is|was)\s+(?:an?|the)\s+(?:[\w-]+\s+){1,4}(?:who|that)\s+")
_DESCRIBES = re.compile(r"(?:\s*,\s*\d\d)?\s*,\s*(?:(?:an?|the)\s+(?:[\w-]+\s+){1,3})?")
_BY_MEANS = re.compile(r"fired\s+the\s+(?:[\w-]+\s+){1,2}(?:that|which)\s+")
_AND = re.compile(rf"\s(?:and|but|and\s+who)\s+{_ADVERB}$")
_OWNS_UP = re.compile(rf"\b(?:when|after|(?:admit|confess)\w*(?:\s+that)?)\s+s?he\s+(?:had\s+)?{_ADVERB}$")


_ADVERBS = (
    r"(?:(?:also|now|still|currently|already|only|mainly|mostly|heavily|both|all|recently|just|then|later"
    r"|(?:eventual|final|original|successful|subsequent|joint)ly|\w+\s+(?:earlier|later))\s+)*"
)
_BEFORE_VERB = re.compile(
    rf"`?\s*(?:\([^()]{{1,60}}\)\s*|(?:,\s+\d\d\s*)?[,(–—_]\s*(?:who|which)\s+|,[^,;]{{1,80}},\s+(?:who\s+)?|(?:,\s+\d\d\s*)?,\s+(?=was|is|convicted|serving))?{_ADVERBS}"
)
_SAME_SUBJECT = re.compile(rf"\b(?:and|but)\s+{_ADVERBS}$")
_SPEAKER = re.compile(rf"\bI\s*{_ADVERBS}$")
_OBJECT_OF = re.compile(rf"{english.any_of(english.PREPOSITIONS)}\s+(?:the\s+)?`?$", re.IGNORECASE)
_TITLE = english.any_of(english.TITLES | english.ABBREVIATED_TITLES)
_OPENING = re.compile(rf"\s*(?:(?:[Tt]he|an?|our)\s+)?(?:(?i:{_TITLE})\.?\s+)*`?")
_DESCRIBED = re.compile(rf"(?=[a-z]){posts.DESCRIPTOR}")
_CLAUSE = re.compile(r";|:\s|\bbut\b")
_DENIED = re.compile(
    r"\b(?:would|could|might|should|false(?:ly)?|untrue|deny|denie[sd]|no evidence|nor|until"
    r"|supposedly|wrong(?:ful)?ly)\b",
    re.I,
)
_NOT_YET = re.compile(r"\b(?:when|once)\b", re.I)
_PLACING = ("?INSIDE", "?FROM", "?BORN", "?NATIVE", "?RESIDENT")
_PART_OF_PLACE = re.compile(rf"{posts.PART_OF_PLACE}\s+|(?:[a-z]+\s+){{0,2}}{english.any_of(posts.SITES)}\s+of\s+")
_PERSONAL = ("?KILLED", "?SHOT", "?BORN")
_POSSESSIVE = re.compile(r"\s?['’]s\b")
_VICTIM = re.compile(r"\s?['’]s\s+(?:\d+\s+)?(?:murder|assassination|slaying|killing)\b")
_EPITHET = re.compile(
    rf"(?:\s?['’]s\b)?\s*(?:(?!{english.any_of(english.FUNCTION_WORDS)}|[a-z]+(?:ing|ed)\s)[\w-]+\.?\s+){{1,4}}"
)
_KIND_OF_PLACE = re.compile(rf"\s+{english.any_of(posts.SITES)}")
_CONDITION = re.compile(r"\b(?:if|unless|provided that|in theory)\b")
_NO_LONGER = re.compile(r"\b(?:no\s+longer|used\s+to|formerly|previously)\s+$")
_DOES_NOT = re.compile(r"\bdo(?:es)?(?:\s+not|n['’]t)\s+$")
_ANY_MORE = re.compile(r"\bany\s?(?:more|longer)\s*(?:[.,;!]|$)")
_HOLDS_POST = re.compile(rf"\s+(?:(?:an?|the|our)\s+)?(?P<nouns>{posts.NOUNS}){posts.LINK}(?:[Tt]he\s+)?")
_PAST = re.compile(r"(?:fatally\s+)?(?:[\w-]+ed|left|quit|led|had|began|became|grew|shot|went|slain)\b")
_MOVES = ("?JOINED", "?LEFT", "?POST")
# Not "left Isbet a note" or "left Redfinch running".
_AFTER_MOVE = re.compile(
    rf"\s*(?:$|[,.;:!()–—]|{english.any_of(english.PREPOSITIONS - {'out', 'off', 'behind', 'up', 'without'})}"
    r"|(?:and|but|because|last|this|yesterday|today|recently|earlier|back|\w+\s+\w+\s+ago)\b)"
)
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
    verbs = list(VERB.finditer(plain, sentence.start, sentence.end))
    starts = [verb.start() for verb in verbs]
    for verb, reach in zip(verbs, [*starts[1:], sentence.end], strict=False):
        pattern = PATTERNS[(verb.lastindex or 1) - 1]
        post = _HOLDS_POST.match(plain, verb.end(), sentence.end) if pattern.type in (POST, "IS_A") else None
        if pattern.type == POST and not post:
            continue
        over = _over(plain, sentence, verb, reach)
        if not _is_asserted(plain, sentence, verb, over):
            subjects = []
            continue
        at = over.start() if over else verb.start()
        if not subjects or not _SAME_SUBJECT.search(plain, floor, at):
            subjects = _subjects(plain, block, sentence, at, verb[0] if not over else "used", pattern, floor)
        if not subjects:
            continue
        if over or posts.FORMER.search(plain, verb.start(), post.end("nouns") if post else verb.end()):
            pattern = pattern._replace(time="ends" if pattern.time == "ends" else "held")
        objects = [] if pattern.type == POST else _objects(plain, sentence, verb, pattern, starts)
        floor = objects[-1].end if objects else verb.end()
        claims = [(pattern, other) for other in objects if not (post and pattern.time == "held")]
        for claim, other in [*claims, *_employer(plain, sentence, pattern, post)]:
            period = period_of(plain, sentence.start, max(other.end, floor), reach, claim.time)
            for subject in subjects:
                src, tgt = _ends(plain, claim, subject, other, found)
                kind = "MEMBER_OF" if claim.type in _MOVES and other.kind == "topic" else claim.type
                found.relations.append(Relation(src, kind, tgt, sentence.start, sentence.end, CONFIDENCE, *period))


def _ends(plain: str, pattern: Pattern, subject: Phrase | Mention, other: Phrase, found: Findings) -> tuple[int, int]:
    ends = [subject if isinstance(subject, Mention) else subject.mention(plain, pattern.src)]
    ends.append(other.mention(plain, pattern.tgt))
    if pattern.type in CANDIDATES and not any(CANDIDATES[pattern.type].usual):
        ends = [end if end.type else anchor(end) for end in ends]
    first, second = map(found.mention, ends)
    return (second, first) if pattern.passive else (first, second)


def _over(plain: str, sentence: Sentence, verb: re.Match[str], reach: int) -> re.Match[str] | None:
    """The words before a verb that say it holds no more."""
    start = max(sentence.start, verb.start() - 20)
    if _ANY_MORE.search(plain, verb.end(), reach) and (negation := _DOES_NOT.search(plain, start, verb.start())):
        return negation
    return _NO_LONGER.search(plain, start, verb.start())


def _is_asserted(plain: str, sentence: Sentence, verb: re.Match[str], over: re.Match[str] | None) -> bool:
    before = _CLAUSE.split(plain[sentence.start : (over or verb).start()])[-1]
    after = _CLAUSE.split(plain[verb.end() : sentence.end])[0]
    doubted = english.DOUBT.search(plain, sentence.start, verb.start()) or _CONDITION.search(after)
    # "When Isbet joins" is still to come, but "when Isbet joined" has happened.
    is_pending = _NOT_YET.search(before) and not (_PAST.match(verb[0]) or verb[0].startswith("was"))
    return not (doubted or is_pending or english.NEGATION.search(before) or _DENIED.search(before))


def _subjects(
    plain: str, block: Block, sentence: Sentence, at: int, verb: str, pattern: Pattern, floor: int
) -> list[Phrase | Mention]:
    if block.speaker and not pattern.common and _SPEAKER.search(plain, sentence.start, at):
        return [block.speaker]
    is_finite = not NON_FINITE.match(verb)
    is_past = _PAST.match(verb) or not is_finite
    is_plural = not is_past and not re.match(r"['’]|\w+s\b|co-", verb)
    phrase = _opening_phrase(plain, sentence, at)
    for n, name in enumerate(sentence.names):
        if name.end > at or not _BEFORE_VERB.fullmatch(plain, name.end, at):
            continue
        if re.search(r"\b(?:who|which)\s+$", plain[name.end : at]):
            return [name]
        listed = [one for one in listed_up_to(plain, sentence.names, n) if one.start >= floor]
        listed = listed if is_plural or is_past else listed[-1:]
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
    if is_past or verb.startswith("was"):
        far = _distant_subject(plain, sentence, at, is_finite=is_finite, is_personal=pattern.type in _PERSONAL)
        return [far] if far else []
    return []


def _distant_subject(plain: str, sentence: Sentence, at: int, *, is_finite: bool, is_personal: bool) -> Phrase | None:
    """The subject of the clause that a past or non-finite verb at `at` continues.

    `is_personal` says that only a person can do what the verb says, so that "he" is no one else.
    """
    described = next((name for name in reversed(sentence.names) if name.end <= at), None)
    if described and not is_finite and _DESCRIBES.fullmatch(plain, described.end, at):
        return described if not plain.startswith("after", at) else None
    clause = _clause_before(plain, sentence, at, _PREDICATE)
    if not clause:
        return None
    name, start = clause
    if start == at or _IS_THE_ONE.fullmatch(plain, start, at) or _BY_MEANS.fullmatch(plain, start, at):
        return name
    link = _AND.search(plain, start, at)
    is_alone = not any(start <= other.start < at for other in sentence.names)
    if not link and is_personal and is_alone:
        link = _OWNS_UP.search(plain, start, at)
    # Without a link, a name in between may be the one who acts: "Isbet thanked Tavi for founding Quorvane".
    if not link and (is_finite or not is_alone):
        return None
    return None if _NEW_CLAUSE.search(plain, start, link.start() if link else at) else name


def possessor(plain: str, sentence: Sentence, at: int) -> Phrase | None:
    """Whom "his", "her" or "its" at `at` stands for, if a subject is the only name before it."""
    clause = _clause_before(plain, sentence, at, _PREDICATE) or _clause_before(plain, sentence, at, _REPORTING)
    return clause[0] if clause and not any(clause[1] <= other.start < at for other in sentence.names) else None


def _clause_before(plain: str, sentence: Sentence, at: int, predicate: re.Pattern[str]) -> tuple[Phrase, int] | None:
    """The nearest name that has a verb of its own, and where that verb starts."""
    for name in reversed([name for name in sentence.names if at - _REACH < name.end <= at]):
        verb = predicate.match(plain, name.end, min(at + 20, sentence.end))
        is_object = _OBJECT.search(plain, max(sentence.start, name.start - 20), name.start)
        if verb and verb.end() <= at and (not is_object or verb[0].split()[-1:] == ["who"]):
            return name, verb.end()
    return None


def _opening_phrase(plain: str, sentence: Sentence, verb: int) -> Phrase | None:
    """The noun phrase that is all of the sentence before its verb."""
    if re.match(r"(?i)(?:this|that|these|those|an?|another|some)\b", plain[sentence.start : verb]):
        return None
    phrase = noun_phrase_at(plain, sentence.start, verb)
    return phrase if phrase and _BEFORE_VERB.fullmatch(plain, phrase.end, verb) else None


def _objects(plain: str, sentence: Sentence, verb: re.Match[str], pattern: Pattern, verbs: list[int]) -> list[Phrase]:
    opening = _OPENING.match(plain, verb.end(), sentence.end)
    at = opening.end() if opening else verb.end()
    if pattern.type in ("?KILLED", "?SHOT"):
        people = _people(plain, sentence, at)
        # One kills projects and processes too, and the model takes a strange word for a surname.
        is_alone = verb[0].endswith("killed") and len(verb[0].split()) < 3 and not _is_in_full(plain, sentence)
        return [] if is_alone else people
    if pattern.tgt == "location" or pattern.type in _PLACING:
        at = part.end() if (part := _PART_OF_PLACE.match(plain, at, sentence.end)) else at
        if part and (named := [name for name in sentence.names if name.start == at]):
            return named
    described = None if pattern.common else _DESCRIBED.match(plain, at, sentence.end)
    if described and (named := [name for name in sentence.names if name.start == described.end()]):
        return named
    phrase = noun_phrase_at(plain, verb.end(), min((start for start in verbs if start > at), default=sentence.end))
    first = next((n for n, name in enumerate(sentence.names) if name.start == at), None)
    if first is not None and pattern.type in _PLACING:
        phrase = None if _KIND_OF_PLACE.match(plain, sentence.names[first].end, sentence.end) else phrase
    if first is not None and (not phrase or phrase.end <= sentence.names[first].end):
        names = listed_from(plain, sentence.names, first)
        if pattern.type in _MOVES and not _AFTER_MOVE.match(plain, names[-1].end, sentence.end):
            return []
        # In "A uses B and C uses D", C is no object.
        return [name for name in names if name is names[0] or not any(0 < start - name.end < 3 for start in verbs)]
    if pattern.type in CANDIDATES:
        is_group = phrase and pattern.type in _MOVES and GROUP.search(plain, phrase.start, phrase.end)
        return [phrase] if phrase and is_group and " " in plain[phrase.start : phrase.end] else []
    if not phrase or not (pattern.common or first is not None):
        return []
    words = plain[phrase.start : phrase.end]
    is_definite = pattern.type == "IS_A" and not re.match(r"\s+an?\s", plain[verb.end() : at])
    if is_definite and not (_THING.search(words) or _POST.search(words)):
        return []
    if _VAGUE.search(words) or (words.split()[0] in english.VERBS - english.WORK_VERBS and not _THING.search(words)):
        return []
    field = re.compile(r"\s+of\s+(?=[a-z])").match(plain, phrase.end, sentence.end) if _POST.search(words) else None
    whole = field and noun_phrase_at(plain, field.end(), sentence.end)
    return [phrase._replace(end=whole.end) if whole and plain[whole.start].islower() else phrase]


def _people(plain: str, sentence: Sentence, at: int) -> list[Phrase]:
    """The names from `at`, past what describes them: "the Essary club owner Tavi Orrel"."""
    last = None
    first = bisect_left(sentence.names, at, key=lambda name: name.start)
    for n, name in enumerate(sentence.names[first : first + 4], first):
        if name.start == at or (name.start > at and _EPITHET.fullmatch(plain, at, name.start)):
            last, at = n, name.end
    if last is None or (_POSSESSIVE.match(plain, at) and not _VICTIM.match(plain, at)):
        return []
    return listed_from(plain, sentence.names, last)


def _is_in_full(plain: str, sentence: Sentence) -> bool:
    return any(" " in plain[name.start : name.end] for name in sentence.names)


def _employer(
    plain: str, sentence: Sentence, pattern: Pattern, post: re.Match[str] | None
) -> list[tuple[Pattern, Phrase]]:
    """The name after a post: "an engineer at Quorvane", "the CTO of Quorvane"."""
    name = next((name for name in sentence.names if post and name.start == post.end()), None)
    if not post or not name or english.is_common(plain[name.start : name.end]):
        return []
    candidate = posts.candidate_for(post["nouns"], post["link"])
    # Whoever was a founder or a native still is one.
    time = "holds" if candidate in ("?FOUNDER", "?NATIVE", "?IN") else pattern.time
    return [(pattern._replace(type=candidate, time=time), name)] if candidate else []
