"""Places that commas join, as in "Port Essary, Velmora", told from lists."""

import re
from collections.abc import Iterator
from itertools import pairwise

from kg_pipeline.extract.blocks import Sentence
from kg_pipeline.extract.phrases import Phrase
from kg_pipeline.extract.relations import posts
from kg_pipeline.extract.relations.ties import STOP, Tie, spaced, words_before
from kg_pipeline.text import english
from kg_pipeline.text.countries import COUNTRIES, STATES

_DATELINE = spaced(r"(?:_,_(?P<region>[A-Z][^,()\d]{1,30}?))?(?:_,_[\w.\s]{3,14})?_\(_")
_CAPITALS = re.compile(r"[A-Z][A-Z .-]{3,}")
_ENDS_DATELINE = spaced(r"_\)_(?:$|[-–—\x5f])")
_GOES_ON = spaced(rf"\.? (?:{english.any_of(english.PREPOSITIONS)}|(?:last|this|next|where|when|\w+day)\b|\d)")
_MORE = spaced(r"\.?_(?:,_)?(?:(?:and|or|&|/) (?:the )?[A-Z]|etc\b)")
_OPENS_LIST = spaced(r"(?:[a-z]{2}s_[:(]|\b(?:such as|includ\w+|are|were|like|between|both|e\.g\.,?))_$")
_PLACED = spaced(r"\b(?:in|at|near|of|from|to|the) $")
_IS_NO_END = spaced(rf" (?:and|or)\b|_['’]s\b|-| {posts.NOUNS} [A-Z]")
_ALSO_CITIES = ("New York", "Washington", "Singapore", "Luxembourg")
_FIRST_CLAUSE = spaced(
    r"_,_(?:(?!(?:said|says|about|of\sthe|that|who|from|for)\b)[a-z\d$][\w-]* ){1,14}(?:in|at|near) (?:the )?"
)
_NO_REGION = re.compile(r"(?:S\.A|[BN]\.V|A\.G|L\.P|L\.L\.[CP]|[MJ]\.D|[BM]\.[AS]|[AP]\.M)\.")
_BOTH = spaced(r"\b(?:between|near|area of) $")
_AND = spaced(r" (?:and|or) ")
_COUNTRY = re.compile(r"U\.[SKA]")


def datelines(plain: str, sentence: Sentence, names: list[Phrase]) -> Iterator[Tie]:
    """How a news item opens: "ESSARY, Velmora (Tarn Wire) - …"."""
    for n, place in enumerate(names[:-1]):
        opens = place.start == sentence.start or plain[place.start - 2] == ")"
        line = _DATELINE.match(plain, place.end, sentence.end) if opens else None
        agency = next((name for name in names[n + 1 : n + 3] if line and name.start == line.end()), None)
        if line and agency and _ENDS_DATELINE.match(plain, agency.end, sentence.end):
            # "Tavi (Quorvane) - regrets" has this shape too, but neither capitals nor a day.
            is_plain = _CAPITALS.fullmatch(plain, place.start, place.end) or any(map(str.isdigit, line[0]))
            yield Tie(agency, "?DATELINE" if is_plain else None, place)
            if line["region"] and names[n + 1] is not agency:
                yield Tie(place, "?ADDRESS" if is_plain else "?INSIDE", names[n + 1])


def addresses(plain: str, sentence: Sentence, names: list[Phrase]) -> Iterator[Tie]:
    """Names that only commas part, unless they are a list or the last one opens a clause."""
    chains: list[list[Phrase]] = []
    for name in names:
        if chains and plain[chains[-1][-1].end : name.start].removeprefix(".").strip() == ",":
            chains[-1].append(name)
        else:
            chains.append([name])
    for before, chain in zip([None, *chains], chains, strict=False):
        end = chain[-1].end
        # An abbreviation ends an address, however long: "Fort Tarn, Essary, V.M., said".
        last = next((n for n, one in enumerate(chain[:4]) if n and _is_region(plain, one)), 0)
        if before and len(before) == 1 and len(chain) == 2 and _shares_state(plain, sentence, before[0], chain):
            yield Tie(before[0], "?INSIDE", chain[1])
        if not last and words_before(_PLACED, plain, sentence, chain[0]):
            yield from _in_known_regions(plain, sentence, chain)
        if last == 1 or (last and not _COUNTRY.match(plain, chain[last].start)):
            yield from (Tie(one, "?IN", other) for one, other in pairwise(chain[:last]))
            yield Tie(chain[last - 1], "?ADDRESS", chain[last])
            continue
        if (
            len(chain) != 2
            or _MORE.match(plain, end, sentence.end)
            or words_before(_OPENS_LIST, plain, sentence, chain[0])
        ):
            continue
        is_closed = STOP.match(plain, end, sentence.end)
        if is_closed or _GOES_ON.match(plain, end, sentence.end):
            # One word is too little to tell a person from a product.
            beside = "?BESIDE" if " " in plain[chain[0].start : chain[0].end] else "?IN"
            yield Tie(chain[0], beside if is_closed else "?INSIDE", chain[1])


def within_opening(plain: str, sentence: Sentence, names: list[Phrase]) -> Iterator[Tie]:
    """A state or a country that opens a sentence holds the place of its first clause: "In Ohio, snow fell in Tarn"."""
    if len(names) < 2 or plain[sentence.start : names[0].start] != "In " or _is_town(plain, names[0]):
        return
    if _FIRST_CLAUSE.fullmatch(plain, names[0].end, names[1].start) and _is_town(plain, names[1]):
        is_addressed = len(names) > 2 and plain[names[1].end : names[2].start].strip() == ","
        yield Tie(names[1], None if is_addressed else "?INSIDE", names[0])


def _in_known_regions(plain: str, sentence: Sentence, chain: list[Phrase]) -> Iterator[Tie]:
    """A town before a state or a country is in it, whatever follows, unless more of those follow."""
    n = next((n for n, one in enumerate(chain[:3]) if not _is_town(plain, one)), 0)
    if not n or plain[chain[n].start : chain[n].end] in _ALSO_CITIES:
        return
    is_list = any(not _is_town(plain, one) for one in chain[n + 1 : n + 2])
    if not is_list and not _IS_NO_END.match(plain, chain[n].end, sentence.end):
        yield from (Tie(one, "?INSIDE", other) for one, other in pairwise(chain[: n + 1]))


def _is_town(plain: str, name: Phrase) -> bool:
    written = plain[name.start : name.end]
    return written not in STATES and written not in COUNTRIES and written not in _ALSO_CITIES


def _shares_state(plain: str, sentence: Sentence, town: Phrase, address: list[Phrase]) -> bool:
    """In "between Essary and Tarn, Ohio", the state is named once for both."""
    other, state = address
    is_state = _is_region(plain, state) or plain[state.start : state.end] in STATES
    is_pair = _AND.fullmatch(plain, town.end, other.start) and words_before(_BOTH, plain, sentence, town)
    return bool(is_state and is_pair and _is_town(plain, town) and _is_town(plain, other))


def _is_region(plain: str, name: Phrase) -> bool:
    written = plain[name.start : name.end].replace(" ", "")
    return written.endswith(".") and bool(english.REGION.fullmatch(written)) and not _NO_REGION.fullmatch(written)
