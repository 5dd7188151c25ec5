"""Every link between names that some threshold would accept: within each document first, then across them."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from functools import cache
from heapq import nsmallest
from itertools import combinations, pairwise
from typing import NamedTuple

import polars as pl

from kg_pipeline.resolve.matching import reasons
from kg_pipeline.resolve.matching.blocking import BLOCK_ORDER, Candidates, blocks_of, candidates
from kg_pipeline.resolve.matching.comparison import are_distinct, compare, conflict
from kg_pipeline.resolve.matching.names import LITERAL_TYPES, LOCATION, OTHER, PERSON, Name
from kg_pipeline.resolve.matching.reasons import Reason

_LISTED = re.compile(r" ?, |,? (?:and|or|vs\.?|versus|in|of) (?:the )?")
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
    """What the workspace has beside the names themselves."""

    texts: Mapping[str, str]
    full_names: int
    """How many names of people have several words."""
    names_in: Callable[[str], list[Name]] = lambda _: []
    introductions: Iterable[tuple[str, str, str, bool]] = ()
    """Rows of `kept_introductions`."""


class Link(NamedTuple):
    score: float
    short: str
    long: str
    document: str | None
    """Where the short name has this meaning; None is wherever it has no other."""
    reason: str
    has_rivals: bool = False
    """Other names fit as well, so only a person can choose."""


def is_team(full_names: int) -> bool:
    return full_names <= _FEW_NAMES


def is_telling(documents: int) -> bool:
    """Whether a name that so many documents have says something of the names beside it."""
    return 1 < documents <= _MOST_DOCUMENTS


def in_order(one: Name, other: Name) -> tuple[Name, Name]:
    """The short one first, whose link it would be."""
    return (other, one) if _is_fuller(one, other) else (one, other)


def score_names(
    shorts: Container[str], names: Mapping[str, Name], pairs: Candidates, around: Surroundings
) -> tuple[list[Link], list[tuple[str, str]]]:
    """The links from these names, given all their pairs, and each of them with the documents whose company counted."""
    across: defaultdict[Name, _Fits] = defaultdict(list)
    within: defaultdict[tuple[Name, str], _Fits] = defaultdict(list)
    for pair in pairs.anywhere | pairs.together:
        if not (reason := compare(one := names[pair[0]], other := names[pair[1]])):
            continue
        short, long = in_order(one, other)
        if short.id not in shorts:
            continue
        shared = short.uses.keys() & long.uses.keys()
        if reason.within < _SURE and any(_are_set_apart(short, long, at, around.texts) for at in shared):
            continue
        if reason is reasons.FIRST_WORDS and _takes_over(short, long):
            # A product's name begins with its maker's, so this is sure only of names that may be people's.
            reason = reasons.BEGINNING if _is_untyped(short) else reasons.BEGINNING._replace(within=_DOUBTFUL)
        if is_team(around.full_names) and reason is reasons.PERSONS_PART:
            reason = reason._replace(across=round(reason.across + reasons.NEIGHBOURS, 2))
        if reason.across and pair in pairs.anywhere and not (reason.is_partial and short.id in pairs.crowded):
            across[short].append((long, reason))
        for document in shared:
            within[short, document].append((long, reason))
    for document, *ends, is_said in around.introductions:
        one, other = (names[end] for end in ends)
        short, long = in_order(one, other)
        if short.id in shorts and (is_said or _cuts(one, other)) and not are_distinct(one, other):
            within[short, document].append((long, reasons.DECLARED))
    local = [link for (name, document), fits in within.items() if (link := _local(name, document, fits, around))]
    if torn := _torn(local, names):
        local = [link._replace(has_rivals=link in torn) for link in local]
        for link in torn:
            across[names[link.short]] = []
    neighbours, company = _Neighbours(around.names_in), []
    links = [*local, *_explained_elsewhere(local, names, across)]
    settled = {(link.short, link.document) for link in local}
    for short, fits in across.items():
        links += _across(short, fits, neighbours, settled)
        while neighbours.looked_at:
            company.append((short.id, neighbours.looked_at.pop()))
    return links, company


def links_among(names: Mapping[str, Name]) -> list[Link]:
    """For a few names that stand in no text."""

    def uses_of(ids: Iterable[str]) -> pl.DataFrame:
        return pl.DataFrame([(one, at) for one in ids for at in names[one].uses], ["name", "document"], orient="row")

    pairs = candidates(blocks_of(names.values()).sort(BLOCK_ORDER), uses_of)
    return score_names(names, names, pairs, Surroundings({}, sum(name.is_full_name for name in names.values())))[0]


def _are_set_apart(one: Name, other: Name, document: str, texts: Mapping[str, str]) -> bool:
    """Whether a document lists two names side by side, or marks one inside the other: "Essary City, Essary"."""
    spans = sorted(
        (each.start, each.end or 0, side)
        for side, name in enumerate((one, other))
        for each in name.uses[document]
        if each.start is not None
    )
    return any(
        a != b and (start < end or _LISTED.fullmatch(texts[document], end, start))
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
    if len(name.key) == 2 and sum(one.type not in LITERAL_TYPES for one in around.names_in(document)) > _FEW_NAMES:
        fits = [
            (long, why) for long, why in fits if why.words != reasons.ACRONYM.words or long.kind == name.kind != OTHER
        ]
    if not fits:
        return None
    if len(fits) > 1:
        fits = sorted(fits, key=lambda fit: (-fit[1].within, -len(fit[0].uses[document]), fit[0].id))
    long, reason = fits[0]
    rivals = [other for other, why in fits if why.within >= min(_DOUBTFUL, reason.within)]
    if reason is reasons.DECLARED:
        rivals = [other for other, why in fits if why is reasons.DECLARED]
    if (reason.is_partial or reason is reasons.DECLARED) and _disagree(rivals):
        return None
    return Link(reason.within, name.id, long.id, document, f"{reason.words}, in the same document")


def _torn(local: list[Link], names: Mapping[str, Name]) -> set[Link]:
    """Only one of "Mr. Orrel" and "Mrs. Orrel" is Sam Orrel, and nothing says which."""
    titled = defaultdict(list)
    for link in local:
        if names[link.short].titles:
            titled[link.long, link.document].append(link)
    return {one for group in titled.values() if _disagree([names[link.short] for link in group]) for one in group}


def _disagree(names: list[Name]) -> bool:
    return any(conflict(*two) for two in combinations(names, 2))


def _explained_elsewhere(local: list[Link], names: Mapping[str, Name], across: Mapping[Name, _Fits]) -> Iterator[Link]:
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
            yield Link(reasons.ELSEWHERE, short.id, longs[-1].id, None, "what other documents mean by it")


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
            here = (name for name in names_in(document) if is_telling(len(name.uses)))
            telling = (name for name in here if name.type not in LITERAL_TYPES and not name.is_generic)
            return nsmallest(_MOST_NEIGHBOURS, telling, key=lambda name: (len(name.uses), name.id))

        self._rarest = rarest
        self.looked_at: set[str] = set()

    def shared(self, name: Name, documents: list[str], other: Name) -> set[Name]:
        """The names beside `name` in these documents that another document has beside `other`."""
        self.looked_at.update(documents)
        return {
            third
            for document in documents
            for third in self._rarest(document)
            if third is not name
            and third is not other
            and any(there in other.uses for there in third.uses if there != document)
        }

    def of_both(self, one: Name, other: Name) -> set[Name]:
        rarer, commoner = sorted((one, other), key=lambda name: (len(name.uses), name.id))
        return self.shared(rarer, nsmallest(_MOST_DOCUMENTS, rarer.uses), commoner)


def _named(neighbours: Collection[Name]) -> str:
    return " and ".join(str(name) for name in sorted(neighbours, key=lambda name: (len(name.uses), name.id))[:2])


def _across(short: Name, fits: _Fits, neighbours: _Neighbours, settled: set[tuple[str, str | None]]) -> Iterator[Link]:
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
            yield Link(score, short.id, long.id, None, f"{reason.words}; both are used beside {_named(shared)}")
        else:
            yield Link(reason.across, short.id, long.id, None, reason.words)
    for document in short.uses if is_ambiguous else ():
        if (short.id, document) not in settled:
            yield from _by_company(short, document, rivals, neighbours)


def _by_company(short: Name, document: str, rivals: _Fits, neighbours: _Neighbours) -> Iterator[Link]:
    """Of several names that fit, the one that is used beside this document's other names."""
    company = [(neighbours.shared(short, [document], long), long, reason) for long, reason in rivals]
    (shared, long, reason), *others = sorted(company, key=lambda fit: (-len(fit[0]), fit[1].id))
    against = [len(theirs) for theirs, other, _ in others if conflict(long, other)]
    if against and len(shared) > 2 * max(against):
        words = f"{reason.words}; of those that fit, only this one is used beside {_named(shared)}"
        score = min(round(reason.across + reasons.NEIGHBOURS, 2), reasons.ELSEWHERE)
        yield Link(score, short.id, long.id, document, words)
    elif len(rivals) <= _FEW_RIVALS:
        for long, reason in rivals:
            yield Link(reason.across, short.id, long.id, document, f"{reason.words}, but others fit too", True)
