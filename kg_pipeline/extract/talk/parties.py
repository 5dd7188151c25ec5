"""The parties to an act: who did it, and whom or what it concerns."""

import re

from kg_pipeline.extract.blocks import Sentence
from kg_pipeline.extract.phrases import Phrase, listed_up_to, noun_phrase_at
from kg_pipeline.extract.terms import CHANNEL, POLICY
from kg_pipeline.text import english

GROUP = re.compile(
    r"(?i)\b(?:board|committee|team|group|council|panel|meeting|members|attendees|participants|directors|management"
    r"|leadership|finance|legal|sales|support|security|procurement|client|customer|manager|chair|C[A-Z]O|VP)\s*$"
)
_APPOSITIVE = re.compile(r"\s*(?:\([^()]{1,60}\)\s*|,[^,;]{1,80},\s*|,\s+who\s+)?")
_ASIDE = re.compile(r",\s+(?:who|which|as)\b|\b(?:because|since|after|although|so that|given|due to|instead of)\b|;")
_PARTY = re.compile(
    r"\b(?:for|to|with|from|give|offer|grant|use|adopt|hire|choose|pick|keep|drop|on)\s+(?:the\s+)?`?$", re.I
)


def names_before(plain: str, sentence: Sentence, start: int, end: int) -> list[Phrase]:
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


def agent_after(plain: str, sentence: Sentence, start: int, end: int) -> list[Phrase]:
    """Who did it, in "approved (on Monday) by Isbet"."""
    by = re.compile(
        r"\s*(?:(?:on|in|via|over|last)\s+\S+\s+|\w+(?:ly|day)\s+)?(?:by:?|(?<=approval )from)\s+(?:the\s+)?@?"
    ).match(plain, start, end)
    if not by or CHANNEL.match(plain, max(plain.rfind("by", start, by.end()), start)):
        return []
    named = [name for name in sentence.names if name.start == by.end()]
    phrase = noun_phrase_at(plain, by.end(), end)
    return named or ([phrase] if phrase and GROUP.search(plain[phrase.start : phrase.end]) else [])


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
