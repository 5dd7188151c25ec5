"""Relations that need no verb: "Isbet Marlune, CTO of Quorvane", "Essary-based Quorvane", "Port Essary, Velmora"."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from kg_pipeline.extraction import english, posts
from kg_pipeline.extraction.blocks import Page, Sentence
from kg_pipeline.extraction.candidates import CANDIDATES, anchor
from kg_pipeline.extraction.periods import Period, stated_period
from kg_pipeline.extraction.phrases import CONFIDENCE, Phrase, listed_up_to
from kg_pipeline.extraction.verbs import UP_TO_PLACE
from kg_pipeline.model.findings import Findings, Relation


class _Tie(NamedTuple):
    src: Phrase
    candidate: str | None
    tgt: Phrase
    ended: bool = False


def _gap(source: str) -> re.Pattern[str]:
    """A blank stands for white space, and "_" for white space that may be missing, as around punctuation."""
    return re.compile(source.replace(" ", r"\s+").replace("_", r"\s*"))


_BRACKETS = r"(?:_\([^()]{1,60}\)|_\))?"
_AGE = rf"{_BRACKETS}(?:_,_(?:\d\d?|[A-Z]-[A-Z][\w.]{{1,8}}))?"
_ARTICLE = r"(?:(?:an?|the|another|one of the|now|then|formerly|previously) ){0,2}"
_TITLES = rf"(?:(?i:{'|'.join(sorted(english.TITLES))})\.? ){{0,2}}"
_COMPASS = r"(?:(?:north|south)(?:-?(?:east|west))?|east|west)(?:ern)?"
_PART = rf"(?:(?:{_COMPASS}|central|downtown|suburban|rural|upstate|coastal|nearby|far|extreme) ){{0,3}}"
_THE = rf"(?:the (?:(?:[a-z]+(?:ed|ing|al)|state|city|county|new) )?)?(?:\S+-based )?{_PART}"
_SITE = rf"(?:[a-z]+ ){{0,2}}(?:{'|'.join(sorted(posts.SITES))})s?"

_APPOSITIVE = _gap(rf"{_AGE}(?:_[,(–—\x5f]_|_--_| as | to be )(?P<article>{_ARTICLE})(?P<nouns>{posts.NOUNS})")
_LINK = _gap(rf"(?:{posts.LINK}|_,_){_THE}")
_TITLE = _gap(rf"{_BRACKETS}(?P<owns>_['’]s?)? (?P<nouns>{posts.NOUNS})\.?(?P<comma>_,)? {_TITLES}")
_FRONTED = _gap(rf"\b[Tt]he (?P<nouns>{posts.NOUNS}){posts.LINK}(?:the )?$")
_DESCRIBED = _gap(rf"{_AGE}_,_(?:(?:an?|the|another|one of) )?(?:former )?")
_NOUNS = _gap(rf"(?:_['’]s)? (?P<nouns>{posts.NOUNS})")
_FORMER = _gap(r"(?i)\b(?:former |ex-|retired )$")
_COMMA = _gap(rf"_,_{_TITLES}")
_BORN = _gap(rf"\bBorn {UP_TO_PLACE} $")
_DATELINE = _gap(r"(?:_,_(?P<region>[A-Z][^,()\d]{1,30}?))?(?:_,_[\w.\s]{3,14})?_\(_")

_FORWARD = (
    ("?BORN", _gap(rf"{_AGE}_[,(:]_[Bb]orn {UP_TO_PLACE} {_THE}")),
    ("?BASED", _gap(rf"{_BRACKETS}(?:_,)?(?: an?(?: [a-z-]+){{1,3}})? (?:based|headquartered|located) in {_THE}")),
    ("?OF", _gap(rf"(?:{_AGE}_,)? (?:formerly )?of {_THE}")),
    ("?FROM", _gap(rf"(?:{_AGE}_,)? from {_THE}")),
    ("?BESIDE", _gap(rf" at {_THE}")),
    ("?IN", _gap(rf"{_BRACKETS}(?:_,)? in {_THE}(?:{_SITE} of )?")),
    ("?IN", _gap(rf"(?:_['’]s)? {_SITE} (?:in|at) {_THE}")),
    ("?INSIDE", _gap(rf" (?:section|area|district|neighbou?rhood|region|province) of {_THE}")),
    ("?RESIDENT", _gap(rf"{_AGE}_,_(?:an?|the) (?:[\w-]+ ){{1,5}}(?:living|who lives|who works) in {_THE}")),
    ("?FROM", _gap(rf"{_AGE}_,_(?:an?|the) (?:[\w-]+ ){{1,4}}(?:who grew up in|from) {_THE}")),
    ("?FROM", _gap(r"_['’]s (?:native|home_town(?: of|_,)) ")),
)
_BACKWARD = (
    ("?BASED", _gap(r"_-_based (?:[a-z]+ ){0,3}")),
    ("?BORN", _gap(r"_-_born (?:[a-z]+ ){0,3}")),
    ("?HEADS", _gap(rf"{_BRACKETS}(?:_,)? (?:headed|led|run|chaired|managed) by {_TITLES}")),
    ("?OF", _gap(rf"_['’]s {_TITLES}")),
    ("?INSIDE", _gap(rf"(?:_['’]s {_SITE}| (?:suburb|town|city|capital|village|port|island)) of ")),
)
_BRACKET, _CLOSING = _gap(r"_\(_"), _gap(r"_[),]")
_CAPITALS = re.compile(r"[A-Z][A-Z .-]{3,}")
_ENDS_DATELINE = _gap(r"_\)_(?:$|[-–—\x5f])")
_STOP = _gap(r"_(?:$|[,.;:()|–—]|-\s)")
_GOES_ON = _gap(rf"\.? (?:{english.any_of(english.PREPOSITIONS)}|(?:last|this|next|where|when|\w+day)\b|\d)")
_VERB = _gap(rf" (?:{english.any_of(english.AUXILIARIES)}|said\b|says\b|[a-z]+ed\b)")
_OWNS = _gap(r"_['’]s\b")
_MORE = _gap(r"\.?_(?:,_)?(?:(?:and|or|&|/) (?:the )?[A-Z]|etc\b)")
_OPENS_LIST = _gap(r"(?:[a-z]{2}s_[:(]|\b(?:such as|including|like|between|both|e\.g\.,?))_$")
_SITE_WORD = _gap(rf"{_SITE} ")
_COUNTRY = re.compile(r"U\.[SKA]")
_OBJECT = _gap(r"\b(?!(?:the|of|at|for|from|by|in|and|said)\b)[a-z]+ (?:the )?$")
_HAS_TIE = _gap(r"\b(?:of|from|at|in) (?:the )?$")
_OF_THE_WHOLE = ("?OF", "?POST", "?ROLE", "?PRESIDES")
_REACH = 80
"""How far back a pattern looks, which keeps a long sentence linear."""


def find_constructions(page: Page, found: Findings) -> None:
    for block in page.blocks:
        for sentence in block.sentences if block.kind != "heading" else ():
            names = [name for name in sentence.names if name.kind == "name"]
            for tie in _ties(page.plain, sentence, names) if names else ():
                _add(page.plain, sentence, tie, found)
                if tie.candidate in _OF_THE_WHOLE and (part := _possessed(page.plain, tie, names)):
                    _add(page.plain, sentence, tie._replace(tgt=part, candidate="?ROLE"), found)


def _ties(plain: str, sentence: Sentence, names: list[Phrase]) -> Iterator[_Tie]:
    starting = {name.start: name for name in names}
    for name in names:
        yield from _with_noun_after(plain, sentence, name, starting)
        if " " in plain[name.start : name.end]:
            yield _Tie(name, "?COMPOUND", name)
    for n, left in enumerate(names):
        # The next name may stand in brackets between the two.
        for right in names[n + 1 : n + 3]:
            if right.start - left.end < _REACH:
                yield from _with_noun_between(plain, sentence, left, right)
                yield from _bare(plain, sentence, names, n, right)
    yield from _dateline(plain, sentence, names)
    yield from _addresses(plain, sentence, names)


def _possessed(plain: str, tie: _Tie, names: list[Phrase]) -> Phrase | None:
    """The school in "Isbet of Essary's Valve School"."""
    owns = _OWNS.match(plain, tie.tgt.end) if tie.src.end < tie.tgt.start else None
    return next((name for name in names if name.start == owns.end() + 1), None) if owns else None


def _add(plain: str, sentence: Sentence, tie: _Tie, found: Findings) -> None:
    if not tie.candidate:
        return
    ends = [end.mention(plain) for end in (tie.src, tie.tgt)]
    is_named = not any(all(map(english.is_common, end.name.split())) for end in ends)
    if not (CANDIDATES[tie.candidate].usual and is_named):
        ends = [anchor(end) for end in ends]
    src, tgt = map(found.mention, ends)
    period = stated_period(plain, tie.tgt.end, sentence.end) if tie.src.end < tie.tgt.start else Period()
    period = period._replace(ended=tie.ended)
    found.relations.append(Relation(src, tie.candidate, tgt, sentence.start, sentence.end, CONFIDENCE, *period))


def _before(pattern: re.Pattern[str], plain: str, sentence: Sentence, name: Phrase) -> re.Match[str] | None:
    return pattern.search(plain, max(sentence.start, name.start - _REACH), name.start)


def _with_noun_after(plain: str, sentence: Sentence, name: Phrase, starting: dict[int, Phrase]) -> Iterator[_Tie]:
    """The forms "Isbet, CTO of Quorvane" and "Isbet, a Quorvane spokeswoman"."""
    post = _APPOSITIVE.match(plain, name.end, sentence.end)
    link = post and _LINK.match(plain, post.end(), sentence.end)
    if post and link and (other := starting.get(link.end())):
        # In "According to Isbet, the CTO of Quorvane has resigned", the post is someone else's.
        is_subject = post["article"] and _VERB.match(plain, other.end, sentence.end)
        if not is_subject and (link["link"] or "(" in post[0]):
            candidate = posts.candidate_for(post["nouns"], link["link"] or "at")
            yield _Tie(name, candidate, other, bool(posts.FORMER.search(post[0])))
    elif (opening := _DESCRIBED.match(plain, name.end, sentence.end)) and (other := starting.get(opening.end())):
        post = _NOUNS.match(plain, other.end, sentence.end)
        if post and not _VERB.match(plain, post.end(), sentence.end):
            yield _Tie(name, posts.candidate_for(post["nouns"]), other, "former" in opening[0])


def _with_noun_between(plain: str, sentence: Sentence, left: Phrase, right: Phrase) -> Iterator[_Tie]:
    """The forms "Quorvane's CTO, Isbet", "Quorvane spokeswoman Isbet" and "the CTO of Quorvane, Isbet"."""
    if post := _TITLE.fullmatch(plain, left.end, right.start):
        # "Quorvane hired engineer Tavi" and "Kestrow will lead Redfinch" are clauses.
        is_clause = not post["owns"] and re.match(r"\w+(?:ed|s)\s|lead\b|head\b|chair\b", post["nouns"])
        if not is_clause and (not post["comma"] or _closes(plain, sentence, left, right)):
            ended = bool(posts.FORMER.search(post["nouns"]) or _before(_FORMER, plain, sentence, left))
            yield _Tie(right, posts.candidate_for(post["nouns"]), left, ended)
    elif _COMMA.fullmatch(plain, left.end, right.start) and _STOP.match(plain, right.end, sentence.end):
        post = _before(_FRONTED, plain, sentence, left)
        # After a comma, the post belongs to the name before it.
        if post and not plain[max(sentence.start, post.start() - 3) : post.start()].rstrip().endswith(","):
            ended = bool(posts.FORMER.search(post["nouns"]))
            yield _Tie(right, posts.candidate_for(post["nouns"], post["link"]), left, ended)


def _closes(plain: str, sentence: Sentence, left: Phrase, right: Phrase) -> bool:
    """A name after a post and a comma holds it, unless it opens a clause: "To Quorvane's CTO, Tavi wrote…"."""
    is_fronted = plain[sentence.start : left.start].strip() in ("A", "An", "As a", "As an", "A former")
    return is_fronted or bool(_STOP.match(plain, right.end, sentence.end))


def _bare(plain: str, sentence: Sentence, names: list[Phrase], n: int, right: Phrase) -> Iterator[_Tie]:
    """Two neighbouring names with next to nothing between them."""
    left = names[n]
    gap = plain[left.end : right.start].removeprefix(".")
    for candidate, pattern in _FORWARD:
        if pattern.fullmatch(gap) and not _is_told_of(plain, sentence, left, right):
            # "We met Quorvane in Essary" says where we met.
            is_object = not _SITE_WORD.search(gap) and _before(_OBJECT, plain, sentence, left)
            for one in (
                listed_up_to(plain, names[max(n - 1, 0) : n + 1], min(n, 1)) if candidate in ("?OF", "?IN") else [left]
            ):
                if one is left or not _before(_HAS_TIE, plain, sentence, one):
                    is_inside = candidate == "?IN" and (is_object or one is not left)
                    yield _Tie(one, "?INSIDE" if is_inside else candidate, right, "formerly" in gap)
            return
    for candidate, pattern in _BACKWARD:
        if pattern.fullmatch(gap):
            yield _Tie(right, candidate, left)
    if _BRACKET.fullmatch(gap) and _CLOSING.match(plain, right.end, sentence.end):
        yield _Tie(left, "?BESIDE", right)
    elif _COMMA.fullmatch(gap) and _before(_BORN, plain, sentence, left):
        after = [one for one in names[n + 1 : n + 4] if not _STOP.match(plain, one.end, sentence.end)]
        yield from (_Tie(one, "?BORN", left) for one in after[:1])


def _is_told_of(plain: str, sentence: Sentence, left: Phrase, right: Phrase) -> bool:
    """In "told Isbet of Quorvane's offer", the second name belongs to what follows it."""
    owns = _OWNS.match(plain, right.end, sentence.end)
    return bool(owns and plain[owns.end() : owns.end() + 2].islower())


def _dateline(plain: str, sentence: Sentence, names: list[Phrase]) -> Iterator[_Tie]:
    """How a news item opens: "ESSARY, Velmora (Tarn Wire) - …"."""
    for n, place in enumerate(names[:-1]):
        opens = place.start == sentence.start or plain[place.start - 2] == ")"
        line = _DATELINE.match(plain, place.end, sentence.end) if opens else None
        agency = next((name for name in names[n + 1 : n + 3] if line and name.start == line.end()), None)
        if line and agency and _ENDS_DATELINE.match(plain, agency.end, sentence.end):
            # "Tavi (Quorvane) - regrets" has this shape too, but neither capitals nor a day.
            is_plain = _CAPITALS.fullmatch(plain, place.start, place.end) or any(map(str.isdigit, line[0]))
            yield _Tie(agency, "?DATELINE" if is_plain else None, place)
            if line["region"] and names[n + 1] is not agency:
                yield _Tie(place, "?ADDRESS" if is_plain else "?INSIDE", names[n + 1])


def _addresses(plain: str, sentence: Sentence, names: list[Phrase]) -> Iterator[_Tie]:
    """Names that only commas part, unless they are a list or the last one opens a clause."""
    chains: list[list[Phrase]] = []
    for name in names:
        if chains and plain[chains[-1][-1].end : name.start].removeprefix(".").strip() == ",":
            chains[-1].append(name)
        else:
            chains.append([name])
    for chain in chains:
        end = chain[-1].end
        # An abbreviation ends an address, however long: "Fort Tarn, Essary, V.M., said".
        last = next((n for n, one in enumerate(chain[:4]) if n and _is_region(plain, one)), 0)
        if last == 1 or (last and not _COUNTRY.match(plain, chain[last].start)):
            yield from (_Tie(one, "?IN", other) for one, other in pairwise(chain[:last]))
            yield _Tie(chain[last - 1], "?ADDRESS", chain[last])
            continue
        if len(chain) != 2 or _MORE.match(plain, end, sentence.end) or _before(_OPENS_LIST, plain, sentence, chain[0]):
            continue
        is_closed = _STOP.match(plain, end, sentence.end)
        if is_closed or _GOES_ON.match(plain, end, sentence.end):
            yield _Tie(chain[0], "?BESIDE" if is_closed else "?INSIDE", chain[1])


def _is_region(plain: str, name: Phrase) -> bool:
    return plain[name.end - 1] == "." and bool(english.REGION.fullmatch(plain[name.start : name.end].replace(" ", "")))
