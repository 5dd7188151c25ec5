"""The patterns' candidates, typed by what their ends turned out to be, or dropped."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container
from operator import attrgetter

import polars as pl

from kg_pipeline.extract.relations.candidates import (
    ANCHOR,
    CANDIDATES,
    GROUP,
    INSTITUTION,
    LOCATION,
    ORGANIZATION,
    PERSON,
    Ends,
)
from kg_pipeline.resolve.findings import BY_ROLE, EXACT_TYPES, FIRM, Found, Row, Sighting
from kg_pipeline.resolve.matching.names import LITERAL_TYPES
from kg_pipeline.resolve.tallies import Tallies, Tally
from kg_pipeline.schema.tables import SCHEMAS

_PLACE = re.compile(
    r"(?:Port|Lake|Mount|Fort|Cape|Room)\s|.*\s(?:City|County|Island|Airport|Station|Street|Bay|Office)$"
)
_PLACING = ("LOCATED_IN", "BORN_IN", "COMES_FROM", "REPORTS_FROM", "WORKS_IN")
_EMPLOYING = ("?POST", "?POSTED", "?PRESIDES", "?ROLE", "?TITLED", "?OF")
_SURELY_A_PLACE = 0.85
_WIDER_STEPS = 2
_KNOWN = ""
"""A vote that a name's type is known, and not guessed."""
_NOT_NAMES = EXACT_TYPES | {ANCHOR, "topic"}


def settle_constructions(found: Found, tallies: Tallies, supplied: pl.DataFrame | None = None) -> Found:
    """Takes aligned sightings. Leaves no candidate, no anchor, and no name that only a dropped candidate had.

    `supplied` are the sightings of documents that have no others, and which only vote on what a name is.
    """
    read: list[tuple[Row, Row | None]] = [(row, row) for row in found.relations]

    def settle(wanted: Container[str], topic: str, votes: Tally) -> None:
        due = [n for n, row in enumerate(found.relations) if row["method"] == "patterns" and row["type"] in wanted]
        documents = {found.relations[n]["document"] for n in due}
        names = _Names([one for one in found.sightings if one.document in documents], tallies, topic, votes)
        readings = {n: _read(found.relations[n], names) for n in due}
        # Only now, so that no reading depends on which came before it.
        for n, settled in readings.items():
            read[n] = found.relations[n], settled
            if settled:
                _give_types(settled, settled.pop("ends"))

    before = _voters(found.sightings)
    votes = tallies.cast("types", _votes(before if supplied is None else pl.concat([before, supplied[before.columns]])))
    settle(CANDIDATES.keys() - {"?LEFT"}, "types", votes)
    # What someone left is known best from what the other sentences made of it.
    after = _voters(found.sightings)
    is_retyped = after["type"].ne_missing(before["type"]) | (after["confidence"] != before["confidence"])
    taken_back = _votes(before.filter(is_retyped)).with_columns(-pl.col("weight"))
    corrections = pl.concat([taken_back, _votes(after.filter(is_retyped))])
    settle({"?LEFT"}, "later types", tallies.cast("later types", corrections, after=votes))
    relations = [_as_membership(settled) for _, settled in read if settled]
    relations += _at_employers_places(relations)
    relations += _in_wider_places(relations)
    facts = (*relations, *found.decisions, *found.records)
    needed = {end.best for fact in facts for key in ("src", "tgt", "owner") if (end := fact.get(key))}
    spare = {row[key].best for row, settled in read if not settled for key in ("src", "tgt")} - needed
    sightings = [one for one in found.sightings if one.type != ANCHOR and not (one in spare and _is_guess(one))]
    return found._replace(sightings=sightings, relations=relations)


def _is_guess(sighting: Sighting) -> bool:
    return sighting.method == "patterns" and sighting.type in (None, "topic")


def _voters(sightings: list[Sighting]) -> pl.DataFrame:
    columns = {
        name: SCHEMAS["kept_sightings"][name] for name in ("document", "name", "type", "start", "confidence", "method")
    }
    return pl.DataFrame({name: list(map(attrgetter(name), sightings)) for name in columns}, columns)


def _votes(sightings: pl.DataFrame) -> pl.DataFrame:
    named = sightings.drop_nulls(["start", "type"]).filter(~pl.col("type").is_in([*_NOT_NAMES, _KNOWN]))
    # A speaker, an attendee or the end of a verb is known better than a model knows a strange word.
    sure = pl.col("confidence")
    is_known = (sure == BY_ROLE) | ((pl.col("method") != "ner") & (sure >= FIRM))
    weight = (sure * 100).round().cast(pl.Int64) * pl.when(is_known).then(20).otherwise(1)
    known = named.filter(is_known).select("document", key="name", value=pl.lit(_KNOWN), weight=pl.lit(1, pl.Int64))
    return pl.concat([named.select("document", key="name", value="type", weight=weight), known])


class _Names:
    """The names that stand, by where they are and by what the whole workspace takes them for."""

    def __init__(self, sightings: list[Sighting], tallies: Tallies, topic: str, votes: Tally) -> None:
        def usual(name: str) -> str | None:
            cast = {kind: weight for kind, weight in votes[name].items() if kind != _KNOWN}
            return max(cast, key=cast.__getitem__, default=None)

        self._usual = tallies.question(topic, usual, votes)
        self._is_known = tallies.question(
            f"known {topic}", lambda name: "yes" if _KNOWN in votes[name] else None, votes
        )
        self._placed: dict[str, list[Sighting]] = defaultdict(list)
        for one in sightings:
            if one.start is not None and one.type and one.type not in _NOT_NAMES:
                self._placed[one.document].append(one)
        for placed in self._placed.values():
            placed.sort(key=lambda one: (one.start, one.end))

    def under(self, end: Sighting) -> list[Sighting]:
        """The names that an end stands for, in their order."""
        if end.type != ANCHOR:
            return [end.best]
        placed = self._placed[end.document]
        stop = bisect_left(placed, end.end or 0, key=lambda one: one.start or 0)
        return [one for one in placed[max(stop - 4, 0) : stop] if (one.end or 0) > (end.start or 0)]

    def type_of(self, name: Sighting) -> str | None:
        is_sure = name.confidence >= FIRM and (name.method != "ner" or not self._is_known(name.document, name.name))
        if is_sure or name.type in LITERAL_TYPES or not (usual := self._usual(name.document, name.name)):
            return name.type or (LOCATION if _PLACE.match(name.name) else None)
        return usual


def _read(row: Row, names: _Names) -> Row | None:
    sources, targets = names.under(row["src"]), names.under(row["tgt"])
    if not sources or not targets:
        return None
    # The head of an English name is its last part; "Essary Fire Brigade" also begins with a place.
    src, tgt = sources[-1], targets[-2:][0 if row["type"] == "?COMPOUND" else -1]
    if src is tgt:
        return None
    readings, usual = CANDIDATES[row["type"]]
    known = names.type_of(src), names.type_of(tgt)
    ends = known[0] or "", known[1] or ""
    if ends == (PERSON, LOCATION) and INSTITUTION.search(tgt.name) and row["type"] in _EMPLOYING:
        return None if row["type"] == "?POSTED" else row | {"src": src, "type": "WORKS_AT", "tgt": tgt, "ends": ends}
    # The model's doubtful place is likelier an employer, which another candidate says.
    if row["type"] == "?POSTED" and tgt.confidence < _SURELY_A_PLACE:
        return None
    # One leaves places as often as employers, so there the model's word for a place stands.
    if ends not in readings and not (row["type"] == "?LEFT" and ends[1] == LOCATION):
        ends = _assumed(row["src"], known[0], usual[0]), _assumed(row["tgt"], known[1], usual[1])
    if ends not in readings:
        return None
    return row | {"src": src, "type": readings[ends], "tgt": tgt, "ends": ends}


def _as_membership(row: Row) -> Row:
    """Whatever the wording, so that "left the Safety Committee" closes "works at the Safety Committee"."""
    is_group = row["method"] == "patterns" and row["type"] == "WORKS_AT" and GROUP.search(row["tgt"].best.name)
    return row | {"type": "MEMBER_OF"} if is_group else row


def _assumed(end: Sighting, taken_for: str | None, usual: str | None) -> str:
    """The type that the wording suggests, unless the name is known to be something else."""
    name = end.best
    is_open = taken_for is None or (usual == ORGANIZATION and taken_for == "other")
    is_doubtful = taken_for != "topic" and name.confidence < FIRM and " " not in name.name
    return usual if usual and end.type != ANCHOR and (is_open or is_doubtful) else taken_for or ""


def _give_types(relation: Row, ends: Ends) -> None:
    for name, kind in zip((relation["src"], relation["tgt"]), ends, strict=True):
        if name.type is None:
            name.type = kind
        elif name.method == "ner" and name.confidence < FIRM and name.type != kind:
            name.type, name.confidence = kind, BY_ROLE


def _at_employers_places(relations: list[Row]) -> list[Row]:
    """Whom a sentence puts at "Quorvane in Essary" works in Essary."""
    stated = [row for row in relations if row["method"] == "patterns"]
    sites = {row["src"].best: row["tgt"] for row in stated if row["type"] == "LOCATED_IN"}
    return [
        row | {"type": "WORKS_IN", "tgt": sites[row["tgt"].best]}
        for row in stated
        if row["type"] == "WORKS_AT" and row["tgt"].best in sites
    ]


def _in_wider_places(relations: list[Row]) -> list[Row]:
    """What a sentence puts in "Essary, Velmora" it also puts in Velmora."""
    placing = [row for row in relations if row["method"] == "patterns" and row["type"] in _PLACING]
    wider = {
        row["src"].best: row["tgt"]
        for row in placing
        if row["type"] == "LOCATED_IN" and row["src"].best.type == LOCATION
    }
    implied: list[Row] = []
    for _ in range(_WIDER_STEPS):
        placing = [row | {"tgt": wider[row["tgt"].best]} for row in placing if row["tgt"].best in wider]
        implied += placing
    return implied
