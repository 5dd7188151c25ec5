"""A place that a noun beside it gives to a name: "Quorvane's Essary plant", "Tarn, Velmora's highest peak"."""

from collections.abc import Iterator

from kg_pipeline.extract.blocks import Sentence
from kg_pipeline.extract.phrases import Phrase
from kg_pipeline.extract.relations.subjects import possessor
from kg_pipeline.extract.relations.ties import AGE, BRACKETS, STOP, Tie, spaced, words_before

_REGION = r"(?:_,_[A-Z][\w.]{1,14}_,)?"
_HOME = spaced(rf"{_REGION} (?:birthplace|home_town)\b")
_RESIDENCE = spaced(rf"{_REGION} (?:home|apartment|flat|ranch|residence)\b")
_PREMISES = spaced(rf"{_REGION} (?:headquarters|plant|factory|office|campus|laboratory|lab|warehouse|branch)\b")
_FIRM = spaced(r" (?:[a-z-]+ ){0,2}(?:company|firm|agency|newspaper|bank|start-?up|charity|consultancy|think tank)\b")
# "Velmora's largest bank" is in Velmora, but "Velmora's largest creditor" need not be.
_FOREMOST = (
    r"_['’]s (?:[a-z-]+ )?(?:[a-z]+est|most [a-z]+|leading|major|top|national|main) (?:[a-z-]+ ){0,2}?"
    r"(?:cit(?:y|ie)|town|port|peak|mountain|river|lake|island|province|region|airport|bank|compan(?:y|ie)|firm|newspaper"
    r"|universit(?:y|ie)|producer|employer|lawyer|writer|poet|artist|scientist|singer|actor|politician)s?\b"
)
_AFTER = (
    (spaced(r"_['’]s "), _HOME, "?FROM"),
    (spaced(r"_['’]s "), _RESIDENCE, "?RESIDENT"),
    (spaced(r"_['’]s "), _PREMISES, "?IN"),
    (spaced(rf"{BRACKETS}_,_(?:an?|the) "), _FIRM, "?IN"),
    (spaced(rf"{AGE}(?:_,_| is )(?:one of )?"), spaced(_FOREMOST), "?AMONG"),
)
_FRONTED = spaced(rf"{_FOREMOST}_,_")
_HIS_NATIVE = spaced(r"\b(?:his|her) (?:native|home_town(?: of|_,)|home state of) $")
_HIS_HOME = spaced(r"\b(?:his|her) home in (?:the )?$")
_HIS = spaced(r"\b(?:his|her) $")


def origins(plain: str, sentence: Sentence, name: Phrase, starting: dict[int, Phrase]) -> Iterator[Tie]:
    for before, after, candidate in _AFTER:
        gap = before.match(plain, name.end, sentence.end)
        place = starting.get(gap.end()) if gap else None
        if place and after.match(plain, place.end, sentence.end):
            yield Tie(name, candidate, place)
    gap = _FRONTED.match(plain, name.end, sentence.end)
    if gap and (other := starting.get(gap.end())) and STOP.match(plain, other.end, sentence.end):
        yield Tie(other, "?AMONG", name)
    is_home = _HOME.match(plain, name.end, sentence.end)
    for wording, candidate in ((_HIS if is_home else _HIS_NATIVE, "?FROM"), (_HIS_HOME, "?RESIDENT")):
        pronoun = words_before(wording, plain, sentence, name)
        if pronoun and (person := possessor(plain, sentence, pronoun.start())):
            yield Tie(person, candidate, name)
