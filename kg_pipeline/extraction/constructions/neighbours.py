"""Two names with next to nothing between them: "Isbet of Quorvane", "Essary-based Quorvane"."""

from collections.abc import Iterator

from kg_pipeline.extraction import posts
from kg_pipeline.extraction.blocks import Sentence
from kg_pipeline.extraction.constructions.ties import AGE, BRACKETS, COMMA, STOP, THE, TITLES, Tie, spaced, words_before
from kg_pipeline.extraction.phrases import Phrase, listed_up_to
from kg_pipeline.extraction.verbs import UP_TO_PLACE

_SITE = rf"(?:[a-z]+ ){{0,2}}(?:{'|'.join(sorted(posts.SITES))})s?"
_BORN = spaced(rf"\bBorn {UP_TO_PLACE} $")
_FORWARD = (
    ("?BORN", spaced(rf"{AGE}_[,(:]_[Bb]orn {UP_TO_PLACE} {THE}")),
    ("?BASED", spaced(rf"{BRACKETS}(?:_,)?(?: an?(?: [a-z-]+){{1,3}})? (?:based|headquartered|located) in {THE}")),
    ("?OF", spaced(rf"(?:{AGE}_,)? (?:formerly )?of {THE}")),
    ("?FROM", spaced(rf"(?:{AGE}_,)? from {THE}")),
    ("?BESIDE", spaced(rf" at {THE}")),
    ("?IN", spaced(rf"{BRACKETS}(?:_,)? in {THE}(?:{_SITE} of )?")),
    ("?IN", spaced(rf"(?:_['’]s)? {_SITE} (?:in|at) {THE}")),
    ("?INSIDE", spaced(rf" (?:section|area|district|neighbou?rhood|region|province) of {THE}")),
    ("?RESIDENT", spaced(rf"{AGE}_,_(?:an?|the) (?:[\w-]+ ){{1,5}}(?:living|who lives|who works) in {THE}")),
    ("?FROM", spaced(rf"{AGE}_,_(?:an?|the) (?:[\w-]+ ){{1,4}}(?:who grew up in|from) {THE}")),
    ("?FROM", spaced(r"_['’]s (?:native|home_town(?: of|_,)) ")),
)
_BACKWARD = (
    ("?BASED", spaced(r"_-_based (?:[a-z]+ ){0,3}")),
    ("?BORN", spaced(r"_-_born (?:[a-z]+ ){0,3}")),
    ("?HEADS", spaced(rf"{BRACKETS}(?:_,)? (?:headed|led|run|chaired|managed) by {TITLES}")),
    ("?OF", spaced(rf"_['’]s {TITLES}")),
    ("?INSIDE", spaced(rf"(?:_['’]s {_SITE}| (?:suburb|town|city|capital|village|port|island)) of ")),
)
_BRACKET, _CLOSING = spaced(r"_\(_"), spaced(r"_[),]")
_OWNS = spaced(r"_['’]s\b")
_SITE_WORD = spaced(rf"{_SITE} ")
_OBJECT = spaced(r"\b(?!(?:the|of|at|for|from|by|in|and|said)\b)[a-z]+ (?:the )?$")
_HAS_TIE = spaced(r"\b(?:of|from|at|in) (?:the )?$")


def neighbours(plain: str, sentence: Sentence, names: list[Phrase], n: int, right: Phrase) -> Iterator[Tie]:
    """Two neighbouring names with next to nothing between them."""
    left = names[n]
    gap = plain[left.end : right.start].removeprefix(".")
    for candidate, pattern in _FORWARD:
        if pattern.fullmatch(gap) and not _is_told_of(plain, sentence, left, right):
            # "We met Quorvane in Essary" says where we met.
            is_object = not _SITE_WORD.search(gap) and words_before(_OBJECT, plain, sentence, left)
            pair = listed_up_to(plain, names[max(n - 1, 0) : n + 1], min(n, 1))
            for one in pair if candidate in ("?OF", "?IN") else [left]:
                if one is left or not words_before(_HAS_TIE, plain, sentence, one):
                    is_inside = candidate == "?IN" and (is_object or one is not left)
                    yield Tie(one, "?INSIDE" if is_inside else candidate, right, "formerly" in gap)
            return
    for candidate, pattern in _BACKWARD:
        if pattern.fullmatch(gap):
            yield Tie(right, candidate, left)
    if _BRACKET.fullmatch(gap) and _CLOSING.match(plain, right.end, sentence.end):
        yield Tie(left, "?BRACKETED", right)
    elif COMMA.fullmatch(gap) and words_before(_BORN, plain, sentence, left):
        after = [one for one in names[n + 1 : n + 4] if not STOP.match(plain, one.end, sentence.end)]
        yield from (Tie(one, "?BORN", left) for one in after[:1])


def _is_told_of(plain: str, sentence: Sentence, left: Phrase, right: Phrase) -> bool:
    """In "told Isbet of Quorvane's offer", the second name belongs to what follows it."""
    owns = _OWNS.match(plain, right.end, sentence.end)
    return bool(owns and plain[owns.end() : owns.end() + 2].islower())
