"""Two names with next to nothing between them: "Isbet of Quorvane", "Essary-based Quorvane"."""

import re
from collections.abc import Iterator

from kg_pipeline.extract.blocks import Sentence
from kg_pipeline.extract.phrases import Phrase, listed_up_to
from kg_pipeline.extract.relations import posts
from kg_pipeline.extract.relations.candidates import INSTITUTION
from kg_pipeline.extract.relations.ties import AGE, BRACKETS, COMMA, STOP, THE, TITLES, Tie, spaced, words_before
from kg_pipeline.extract.relations.verbs import UP_TO_PLACE
from kg_pipeline.text import english

_SITE_NOUNS = posts.SITES | english.words("river lake valley mine base station prison park forest cave hill farm")
_SITE = rf"(?:[a-z]+ ){{0,2}}(?:(?:{'|'.join(sorted(_SITE_NOUNS))})s?|counties|cities)"
_PLAIN_WORD = rf"(?!{english.any_of(english.FUNCTION_WORDS)})[a-z\d][\w-]*"
_SLAYING = r"(?:murder|assassination|slaying|killing)"
_TAKEOVER = r"(?:acquisition|takeover)"
_DONE = r"(?:\d{4} )?"
# A noun names a deed whether or not it was done, so these need "the" or an owner right before them.
_DEEDS = (("?KILLED", _SLAYING), ("?ACQUIRED", _TAKEOVER))
_DEED_OF = [(candidate, spaced(rf"\b[Tt]he {_DONE}{noun} of {TITLES}$")) for candidate, noun in _DEEDS]
_BY = spaced(rf"(?:_,)? by (?:[a-z]+ ){{0,3}}{TITLES}")
_BORN = spaced(rf"\bBorn {UP_TO_PLACE} $")
_FORWARD = (
    ("?BORN", spaced(rf"{AGE}_[,(:]_[Bb]orn {UP_TO_PLACE} {THE}")),
    ("?BASED", spaced(rf"{BRACKETS}(?:_,)?(?: an?(?: [a-z-]+){{1,3}})? (?:based|headquartered|located) in {THE}")),
    ("?OF", spaced(rf"(?:{AGE}_,)? (?:formerly )?of {THE}")),
    ("?FROM", spaced(rf"(?:{AGE}_,)? from {THE}")),
    ("?BESIDE", spaced(rf" at {THE}")),
    ("?IN", spaced(rf"{BRACKETS}(?:_,)? in {THE}(?:(?:{_SITE}|(?:[a-z]+ )?department) of )?")),
    ("?IN", spaced(rf"(?:_['’]s)? {_SITE} (?:in|at) {THE}")),
    ("?IN", spaced(rf"{BRACKETS}_,_(?:an? |the )?(?:[\w-]+ ){{0,2}}{_SITE} (?:in|on) {THE}")),
    (
        "?IN",
        spaced(
            rf"(?:_,)? (?:on|in) the (?:[a-z]+ )?(?:coast|outskirts|edge|heart|{posts.PART_OF_PLACE}|island) of {THE}"
        ),
    ),
    (
        "?BASED",
        spaced(rf"{BRACKETS}_,_(?:with|which has|whose) (?:its )?(?:headquarters|offices?) (?:is |are )?in {THE}"),
    ),
    # Whatever the noun, a name that is "a … in" a place is there.
    ("?IN", spaced(rf"{BRACKETS}_,_an? (?:{_PLAIN_WORD} ){{1,4}}(?:of [\d,\s]{{3,10}}(?:people )?)?in {THE}")),
    ("?IN", spaced(rf"(?:_,)? (?:which is|situated|lying) in {THE}")),
    *((candidate, spaced(rf"_['’]s {_DONE}{noun} of {TITLES}")) for candidate, noun in _DEEDS),
    ("?NEAR", spaced(rf"(?: {_SITE})?(?:_,)? (?:an? {_SITE} )?(?:near|(?:just )?outside(?: of)?) {THE}")),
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
    ("?IN", spaced(rf"_['’]s (?:(?:{posts.PART_OF_PLACE}|ruling|official|state(?:-run|-owned)?|national) ){{1,2}}")),
    ("?IN", spaced(rf" (?:branch|office|bureau|chapter|headquarters|plant|campus) of {THE}")),
    ("?FROM", spaced(r"(?:_['’]s)? native (?:son|daughter)(?:_,)? ")),
    (
        "?INSIDE",
        spaced(
            rf"(?:_['’]s {_SITE}| (?:suburb|town|city|capital|village|port|island|province|county|region|state)) of "
        ),
    ),
)
_BRACKET, _CLOSING = spaced(r"_\(_"), spaced(r"_[),]")
_OWNS = spaced(r"_['’]s\b")
_SITE_WORD = spaced(rf"{_SITE} ")
_OBJECT = spaced(r"\b(?!(?:the|of|at|for|from|by|in|and|said)\b)[a-z]+ (?:the )?$")
_SITES = spaced(r" (?:provinces|counties|districts|islands|regions)\b")
_SEATED = re.compile(rf"{INSTITUTION.pattern}|{english.any_of(english.NAME_HEADS - {'Company', 'Group', 'Party'})}")
_HAS_TIE = spaced(r"\b(?:of|from|at|in) (?:the )?$")


def neighbours(plain: str, sentence: Sentence, names: list[Phrase], n: int, right: Phrase) -> Iterator[Tie]:
    """Two neighbouring names with next to nothing between them."""
    left = names[n]
    gap = plain[left.end : right.start].removeprefix(".")
    for candidate, pattern in _FORWARD:
        if pattern.fullmatch(gap) and not _is_told_of(plain, sentence, left, right):
            # "We met Quorvane in Essary" says where we met, but an institution stays where it is.
            is_seated = _SITE_WORD.search(gap) or _SEATED.search(plain, left.start, left.end)
            is_object = not is_seated and words_before(_OBJECT, plain, sentence, left)
            is_plural = _SITES.match(gap)
            pair = listed_up_to(plain, names[max(n - 3, 0) : n + 1], min(n, 3))
            for one in pair if candidate in ("?OF", "?IN") else [left]:
                if one is left or is_plural or not words_before(_HAS_TIE, plain, sentence, pair[0]):
                    is_inside = candidate == "?IN" and (is_object or one is not left)
                    yield Tie(one, "?INSIDE" if is_inside else candidate, right, "formerly" in gap)
            return
    for candidate, pattern in _BACKWARD:
        if pattern.fullmatch(gap):
            yield Tie(right, candidate, left)
    if _BY.fullmatch(gap):
        yield from (Tie(right, deed, left) for deed, noun in _DEED_OF if words_before(noun, plain, sentence, left))
    if _BRACKET.fullmatch(gap) and _CLOSING.match(plain, right.end, sentence.end):
        yield Tie(left, "?BRACKETED", right)
    elif COMMA.fullmatch(gap) and words_before(_BORN, plain, sentence, left):
        after = [one for one in names[n + 1 : n + 4] if not STOP.match(plain, one.end, sentence.end)]
        yield from (Tie(one, "?BORN", left) for one in after[:1])


def _is_told_of(plain: str, sentence: Sentence, left: Phrase, right: Phrase) -> bool:
    """In "told Isbet of Quorvane's offer", the second name belongs to what follows it."""
    owns = _OWNS.match(plain, right.end, sentence.end)
    return bool(owns and plain[owns.end() : owns.end() + 2].islower())
