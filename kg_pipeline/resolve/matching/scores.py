"""Every link between names that some threshold would accept: within each document first, then across them."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache
from heapq import nsmallest
from itertools import combinations, pairwise
from typing import NamedTuple

from kg_pipeline.resolve.findings import Sighting
from kg_pipeline.resolve.matching import reasons
from kg_pipeline.resolve.matching.blocking import candidates
from kg_pipeline.resolve.matching.comparison import are_distinct, compare, conflict
from kg_pipeline.resolve.matching.names import LITERAL_TYPES, LOCATION, OTHER, PERSON, Name, name_key
from kg_pipeline.resolve.matching.reasons import Reason

_CALLED = r"(?:known as|a\.?k\.?a\.?|formerly|hereafter|n[ée]e) "
_ALIAS = re.compile(rf"[\"”]?,? ?\(?(?:(?:also|better|commonly|now|formerly) )?{_CALLED}(?:the )?[\"“]?")
MAY_INTRODUCE = rf"\(|{_CALLED}"
"""A text without this has no `_introductions`."""
_BRACKET = re.compile(r" ?\( ?(?:the )?[\"“]?")
_CLOSED = re.compile(r"[\"”]? ?\)")
_LISTED = re.compile(r" ?, |,? (?:and|or|vs\.?|versus|in|of) (?:the )?")
_LONGEST_GAP = 32
_MOST_DOCUMENTS = 20
"""A name in more documents than this is beside everything, and tells nothing."""
_MOST_NEIGHBOURS = 50


_FEW_NAMES = 80
_FEW_RIVALS = 3
_SURE = 0.92
_DOUBTFUL = 0.8
"""A fit below this is no rival to one above it."""

_Fits = list[tuple[Name, Reason]]


class Surroundings(NamedTuple):
    """What the documents have beside the names themselves."""

    texts: Mapping[str, str]
    names_in: Callable[[str], list[Name]] = lambda _: []
    introducing: Iterable[str] = ()
    """The documents that may say outright that two names are one."""


class Link(NamedTuple):
    score: float
    short: int
    long: int
    document: str | None
    """Where the short name has this meaning; None is wherever it has no other."""
    reason: str
    has_rivals: bool = False
    """Other names fit as well, so only a person can choose."""


def score_names(names: list[Name], around: Surroundings) -> list[Link]:
    """Best first, so that a weak link cannot claim a name that a strong one wants."""
    pairs, texts = candidates(names), around.texts
    is_team = sum(name.kind == PERSON and len(name.core) > 1 for name in names) <= _FEW_NAMES
    across: defaultdict[Name, _Fits] = defaultdict(list)
    within: defaultdict[tuple[Name, str], _Fits] = defaultdict(list)
    for pair in sorted(pairs.anywhere | pairs.together):
        short, long = names[pair[0]], names[pair[1]]
        if not (reason := compare(short, long)):
            continue
        if _is_fuller(short, long):
            short, long = long, short
        shared = short.uses.keys() & long.uses.keys()
        if reason.within < _SURE and any(_are_set_apart(short.uses[at], long.uses[at], texts[at]) for at in shared):
            continue
        if reason is reasons.FIRST_WORDS and _takes_over(short, long):
            # A product's name begins with its maker's, so this is sure only of names that may be people's.
            reason = reasons.BEGINNING if _is_untyped(short) else reasons.BEGINNING._replace(within=_DOUBTFUL)
        if is_team and reason is reasons.PERSONS_PART:
            reason = reason._replace(across=round(reason.across + reasons.NEIGHBOURS, 2))
        if reason.across and pair in pairs.anywhere and not (reason.is_partial and short.index in pairs.crowded):
            across[short].append((long, reason))
        for document in shared:
            within[short, document].append((long, reason))
    _add_introductions(around, within)
    local = [link for (name, document), fits in within.items() if (link := _local(name, document, fits, around))]
    if torn := _torn(local, names):
        local = [link._replace(has_rivals=link in torn) for link in local]
        for link in torn:
            across[names[link.short]] = []
    neighbours = _Neighbours(around.names_in)
    links = [*local, *_explained_elsewhere(local, names, across)]
    settled = {(link.short, link.document) for link in local}
    for short, fits in across.items():
        links += _across(short, fits, neighbours, settled)
    return sorted(links, key=lambda link: (-link.score, link.short, link.long, link.document or "", link.reason))


def _are_set_apart(one: list[Sighting], other: list[Sighting], text: str) -> bool:
    """Whether a document lists two names side by side, or marks one inside the other: "Essary City, Essary"."""
    spans = sorted(
        (each.start, each.end or 0, side)
        for side, group in enumerate((one, other))
        for each in group
        if each.start is not None
    )
    return any(
        a != b and (start < end or _LISTED.fullmatch(text, end, start))
        for (_, end, a), (start, _, b) in pairwise(spans)
    )


def _takes_over(short: Name, long: Name) -> bool:
    """Whether the long name is given once in each document that uses the short one, which then takes its place."""
    return short.kind == long.kind != LOCATION and all(
        len(long.uses.get(document, ())) == 1
        and all((one.start or 0) > (long.uses[document][0].start or 0) for one in sightings)
        for document, sightings in short.uses.items()
    )


def _is_untyped(name: Name) -> bool:
    return name.type == OTHER and all(one.method == "manual" for group in name.uses.values() for one in group)


def _is_fuller(one: Name, other: Name) -> bool:
    """Of two names with one core, the one with a legal form, an id or a title can tell more things apart."""
    if one.core != other.core:
        return one.fullness > other.fullness
    marks = [(bool(name.identity), len(name.suffix), len(name.titles) * (len(name.core) == 1)) for name in (one, other)]
    return (marks[0], one.fullness) > (marks[1], other.fullness)


def _spoken_names(around: Surroundings, document: str) -> list[Name]:
    return [name for name in around.names_in(document) if name.type not in LITERAL_TYPES]


def _add_introductions(around: Surroundings, within: defaultdict[tuple[Name, str], _Fits]) -> None:
    """Add what documents say outright."""
    for document in around.introducing:
        here = _spoken_names(around, document)
        placed = [(one, name) for name in here for one in name.uses[document] if one.start is not None]
        said = [(a, b) for a, b, is_said in _introductions(placed, around.texts[document]) if is_said or _cuts(a, b)]
        if declared := [(name, name_key(one.same_as, True)) for one, name in placed if one.same_as]:
            by_key = {name.key: name for name in here}
            said += [(name, by_key[key]) for name, key in declared if key in by_key and key != name.key]
        for one, other in said:
            if not are_distinct(one, other):
                short, long = (other, one) if _is_fuller(one, other) else (one, other)
                within[short, document].append((long, reasons.DECLARED))


def _introductions(placed: list[tuple[Sighting, Name]], text: str) -> Iterator[tuple[Name, Name, bool]]:
    """Neighbouring names of one document, and whether words say that they are one, or only brackets suggest it."""
    for (one, first), (other, second) in pairwise(sorted(placed, key=_place)):
        start, end = one.end or 0, other.start or 0
        if first is second or not 0 < end - start <= _LONGEST_GAP:
            continue
        if _ALIAS.fullmatch(text, start, end):
            yield first, second, True
        elif _BRACKET.fullmatch(text, start, end) and _CLOSED.match(text, other.end or 0):
            yield first, second, False


def _place(pair: tuple[Sighting, Name]) -> tuple[int | None, int | None, int]:
    return pair[0].start, pair[0].end, pair[1].index


def _cuts(one: Name, other: Name) -> bool:
    """Whether a word in brackets is made of the other name's letters: "Velmora Trade Board (VelTB)"."""
    short, long = sorted((one, other), key=lambda name: name.fullness)
    letters = iter(long.key)
    is_coined = any(sum(map(str.isupper, spelling)) > 1 for spelling in short.spellings)
    return (
        len(short.core) == 1 < len(long.core)
        and is_coined
        and short.key[0] == long.key[0]
        and short.key not in long.words
        and (long.kind != PERSON or short.kind in (PERSON, OTHER))
        and all(letter in letters for letter in short.key)
    )


def _local(name: Name, document: str, fits: _Fits, around: Surroundings) -> Link | None:
    """The fuller name that a document means by a short one, where just one fits."""
    # Two letters are the initials of some name in any long document.
    if len(name.key) == 2 and len(_spoken_names(around, document)) > _FEW_NAMES:
        fits = [
            (long, why) for long, why in fits if why.words != reasons.ACRONYM.words or long.kind == name.kind != OTHER
        ]
    if not fits:
        return None
    fits = sorted(fits, key=lambda fit: (-fit[1].within, -len(fit[0].uses[document]), fit[0].index))
    long, reason = fits[0]
    rivals = [other for other, why in fits if why.within >= min(_DOUBTFUL, reason.within)]
    if reason is reasons.DECLARED:
        rivals = [other for other, why in fits if why is reasons.DECLARED]
    if (reason.is_partial or reason is reasons.DECLARED) and _disagree(rivals):
        return None
    return Link(reason.within, name.index, long.index, document, f"{reason.words}, in the same document")


def _torn(local: list[Link], names: list[Name]) -> set[Link]:
    """Only one of "Mr. Orrel" and "Mrs. Orrel" is Sam Orrel, and nothing says which."""
    titled = defaultdict(list)
    for link in local:
        if names[link.short].titles:
            titled[link.long, link.document].append(link)
    return {one for group in titled.values() if _disagree([names[link.short] for link in group]) for one in group}


def _disagree(names: list[Name]) -> bool:
    return any(conflict(*two) for two in combinations(names, 2))


def _explained_elsewhere(local: list[Link], names: list[Name], across: Mapping[Name, _Fits]) -> Iterator[Link]:
    """A short name that documents explain in just one way means the same where it is not explained."""
    meanings = defaultdict(list)
    for link in local:
        if link.score >= reasons.ELSEWHERE and not link.has_rivals:
            meanings[names[link.short]].append(link)
    for short, links in meanings.items():
        longs = sorted({names[link.long] for link in links}, key=lambda name: name.fullness)
        rivals = [long for long, reason in across.get(short, ()) if reason.across >= reasons.ELSEWHERE]
        if len(longs) > _FEW_RIVALS or _disagree([*longs, *rivals]):
            continue
        if _travels(short, longs[-1]):
            yield Link(reasons.ELSEWHERE, short.index, longs[-1].index, None, "what other documents mean by it")


def _travels(short: Name, long: Name) -> bool:
    """Whether a short name says enough to keep its meaning outside the document that explains it."""
    if short.is_generic:
        return False
    if len(short.core) > 1:
        return True
    if short.capitals and short.key in long.core:
        return False
    if short.capitals:
        return long.kind != PERSON and (len(short.key) > 2 or long.kind in (LOCATION, OTHER))
    return long.kind == PERSON or short.type == long.type != OTHER


class _Neighbours:
    def __init__(self, names_in: Callable[[str], list[Name]]) -> None:
        @cache
        def rarest(document: str) -> list[Name]:
            here = (name for name in names_in(document) if 1 < len(name.uses) <= _MOST_DOCUMENTS)
            telling = (name for name in here if name.type not in LITERAL_TYPES and not name.is_generic)
            return nsmallest(_MOST_NEIGHBOURS, telling, key=lambda name: (len(name.uses), name.index))

        self._rarest = rarest

    def shared(self, name: Name, documents: Iterable[str], other: Name) -> set[Name]:
        """The names beside `name` in these documents that another document has beside `other`."""
        return {
            third
            for document in documents
            for third in self._rarest(document)
            if third is not name
            and third is not other
            and any(there in other.uses for there in third.uses if there != document)
        }

    def of_both(self, one: Name, other: Name) -> set[Name]:
        rarer, commoner = sorted((one, other), key=lambda name: (len(name.uses), name.index))
        return self.shared(rarer, nsmallest(_MOST_DOCUMENTS, rarer.uses), commoner)


def _named(neighbours: Collection[Name]) -> str:
    return " and ".join(str(name) for name in sorted(neighbours, key=lambda name: (len(name.uses), name.index))[:2])


def _across(short: Name, fits: _Fits, neighbours: _Neighbours, settled: set[tuple[int, str | None]]) -> Iterator[Link]:
    partial = [(long, reason) for long, reason in fits if reason.is_partial]
    best = max((reason.across for _, reason in partial), default=0)
    rivals = [(long, reason) for long, reason in partial if reason.across >= min(best, _DOUBTFUL)]
    is_ambiguous = _disagree([long for long, _ in rivals])
    for long, reason in fits:
        if reason.is_partial and (is_ambiguous or (long, reason) not in rivals):
            continue
        is_weak = reason.is_partial and reason.across < reasons.ELSEWHERE
        if is_weak and len(shared := neighbours.of_both(short, long)) > 1:
            score = round(reason.across + reasons.NEIGHBOURS, 2)
            yield Link(score, short.index, long.index, None, f"{reason.words}; both are used beside {_named(shared)}")
        else:
            yield Link(reason.across, short.index, long.index, None, reason.words)
    for document in short.uses if is_ambiguous else ():
        if (short.index, document) not in settled:
            yield from _by_company(short, document, rivals, neighbours)


def _by_company(short: Name, document: str, rivals: _Fits, neighbours: _Neighbours) -> Iterator[Link]:
    """Of several names that fit, the one that is used beside this document's other names."""
    company = [(neighbours.shared(short, [document], long), long, reason) for long, reason in rivals]
    (shared, long, reason), *others = sorted(company, key=lambda fit: (-len(fit[0]), fit[1].index))
    against = [len(theirs) for theirs, other, _ in others if conflict(long, other)]
    if against and len(shared) > 2 * max(against):
        words = f"{reason.words}; of those that fit, only this one is used beside {_named(shared)}"
        score = min(round(reason.across + reasons.NEIGHBOURS, 2), reasons.ELSEWHERE)
        yield Link(score, short.index, long.index, document, words)
    elif len(rivals) <= _FEW_RIVALS:
        for long, reason in rivals:
            yield Link(reason.across, short.index, long.index, document, f"{reason.words}, but others fit too", True)
