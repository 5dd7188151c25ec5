"""Relations that need no verb: "Isbet Marlune, CTO of Quorvane", "Essary-based Quorvane", "Port Essary, Velmora"."""

import re
from collections.abc import Iterator
from itertools import pairwise

from kg_pipeline.extract.blocks import Page, Sentence
from kg_pipeline.extract.phrases import CONFIDENCE, Phrase, listed_up_to
from kg_pipeline.extract.relations import posts
from kg_pipeline.extract.relations.appositives import (
    AGE,
    BRACKETS,
    COMMA,
    REACH,
    STOP,
    THE,
    TITLES,
    Tie,
    at_a_place,
    sharing_a_post,
    spaced,
    with_its,
    with_noun_after,
    with_noun_between,
    words_before,
)
from kg_pipeline.extract.relations.candidates import CANDIDATES, INSTITUTION, anchor
from kg_pipeline.extract.relations.clauses import possessor
from kg_pipeline.extract.relations.verbs import UP_TO_PLACE
from kg_pipeline.extract.terms import Period, stated_period
from kg_pipeline.schema.findings import Findings, Relation
from kg_pipeline.text import english
from kg_pipeline.text.english import COUNTRIES, STATES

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

_FURTHER = spaced(r"_['’]s |_\(_")
# Two plain words are nearly always one name, and a candidate for each would swell the log.
_TWO_NAMES = re.compile(r" \S+ |[A-Z.]{2} | [A-Z][A-Z-]")
_OF_THE_WHOLE = ("?OF", "?POST", "?ROLE", "?PRESIDES")


def find_constructions(page: Page, found: Findings) -> None:
    for block in page.blocks:
        for sentence in block.sentences if block.kind != "heading" else ():
            names = [name for name in sentence.names if name.kind == "name"]
            for tie in _ties(page.plain, sentence, names) if names else ():
                _add(page.plain, sentence, tie, found)
                if tie.candidate in ("?POST", "?ROLE"):
                    _add(page.plain, sentence, tie._replace(candidate="?POSTED"), found)
                if tie.candidate in _OF_THE_WHOLE and (part := _possessed(page.plain, tie, names)):
                    _add(page.plain, sentence, tie._replace(tgt=part, candidate="?ROLE"), found)


def _ties(plain: str, sentence: Sentence, names: list[Phrase]) -> Iterator[Tie]:
    starting = {name.start: name for name in names}
    for name in names:
        yield from with_noun_after(plain, sentence, name, starting)
        yield from at_a_place(plain, sentence, name, starting)
        yield from with_its(plain, sentence, name)
        yield from _origins(plain, sentence, name, starting)
        if _TWO_NAMES.search(plain, name.start, name.end):
            yield Tie(name, "?COMPOUND", name)
    for n, left in enumerate(names):
        # The next name may stand in brackets between the two.
        for right in names[n + 1 : n + 4]:
            if right.start - left.end < REACH:
                yield from with_noun_between(plain, sentence, left, right)
                yield from _neighbours(plain, sentence, names, n, right)
    yield from sharing_a_post(plain, names)
    yield from _datelines(plain, sentence, names)
    yield from _addresses(plain, sentence, names)
    yield from _within_opening(plain, sentence, names)


def _possessed(plain: str, tie: Tie, names: list[Phrase]) -> Phrase | None:
    """The second name in "of Essary's Valve School", or in "of the EVS (Essary Valve School)"."""
    gap = _FURTHER.match(plain, tie.tgt.end) if tie.src.end < tie.tgt.start else None
    name = next((name for name in names if name.start == gap.end()), None) if gap else None
    is_short_form = name and any(plain[one.start : one.end].isupper() for one in (name, tie.tgt))
    return name if gap and ("(" not in gap[0] or is_short_form) else None


def _add(plain: str, sentence: Sentence, tie: Tie, found: Findings) -> None:
    if not tie.candidate:
        return
    ends = [end.mention(plain) for end in (tie.src, tie.tgt)]
    if ends[1].name.casefold() in posts.QUALIFIERS or all(end.name in COUNTRIES for end in ends):
        return
    src, tgt = (
        found.mention(end if usual and not all(map(english.is_common, end.name.split())) else anchor(end))
        for end, usual in zip(ends, CANDIDATES[tie.candidate].usual, strict=True)
    )
    period = stated_period(plain, tie.tgt.end, sentence.end) if tie.src.end < tie.tgt.start else Period()
    period = period._replace(ended=tie.ended)
    found.relations.append(Relation(src, tie.candidate, tgt, sentence.start, sentence.end, CONFIDENCE, *period))


def _neighbours(plain: str, sentence: Sentence, names: list[Phrase], n: int, right: Phrase) -> Iterator[Tie]:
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


def _origins(plain: str, sentence: Sentence, name: Phrase, starting: dict[int, Phrase]) -> Iterator[Tie]:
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


def _datelines(plain: str, sentence: Sentence, names: list[Phrase]) -> Iterator[Tie]:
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


def _addresses(plain: str, sentence: Sentence, names: list[Phrase]) -> Iterator[Tie]:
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


def _within_opening(plain: str, sentence: Sentence, names: list[Phrase]) -> Iterator[Tie]:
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
