"""Whom a verb is about, when other words stand between the two: "Isbet, 44, was the engineer who founded…"."""

import re

from kg_pipeline.extract.blocks import Sentence
from kg_pipeline.extract.phrases import Phrase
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


def distant_subject(plain: str, sentence: Sentence, at: int, *, is_finite: bool, is_personal: bool) -> Phrase | None:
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
