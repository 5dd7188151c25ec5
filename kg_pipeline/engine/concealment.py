"""The judgements and emitted decisions that concern a closed document, or a name that only such documents have."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from kg_pipeline.engine.access import Closed
from kg_pipeline.resolve.entities import exact_id
from kg_pipeline.schema.judgements import DECISION, Judgement, Side
from kg_pipeline.store.derived import Derived
from kg_pipeline.store.log import Log

_PARTIES = ("src", "src_known_as", "src_entity"), ("tgt", "tgt_known_as", "tgt_entity")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
"""Scripts that put no spaces between words."""


def _words(texts: Iterable[str | None] | pl.Series) -> pl.Series:
    series = texts if isinstance(texts, pl.Series) else pl.Series(list(texts), dtype=pl.String)
    return (" " + series.str.to_lowercase() + " ").str.replace_all(r"[\W_]+", " ")


def _occurring(names: Collection[str], texts: pl.Series) -> set[str]:
    """As whole words. `texts` are `_words`."""
    sought = {
        name: words.strip() if _UNSPACED.search(words) else words
        for name, words in zip(names, _words(names), strict=True)
    }
    patterns = pl.Series(sorted({words for words in sought.values() if words.strip()}), dtype=pl.String)
    if patterns.is_empty():
        return set()
    found = set(texts.str.extract_many(patterns.implode(), overlapping=True).explode().unique())
    return {name for name, words in sought.items() if words in found}


class Names:
    """Which names stand in closed documents, and which in open ones, for one state of the documents."""

    def __init__(self, log: Log, closed: Closed) -> None:
        self._log = log
        self._is_closed = pl.col("id").is_in(list(closed.ever)) | pl.col("version").is_in(list(closed.versions))
        self._known: dict[bool, dict[str, bool]] = {True: {}, False: {}}

    def standing(self, names: Collection[str], *, in_closed: bool) -> set[str]:
        known = self._known[in_closed]
        if new := [name for name in names if name not in known]:
            found = _occurring(new, self._closed if in_closed else self._open)
            known |= {name: name in found for name in new}
        return {name for name in names if known[name]}

    @cached_property
    def _closed(self) -> pl.Series:
        return self._texts(self._is_closed)

    @cached_property
    def _open(self) -> pl.Series:
        active = self._log.read("activations", columns=["document", "version"]).unique("document", keep="last")
        return self._texts(~self._is_closed & pl.col("version").is_in(active["version"].implode()))

    def _texts(self, where: pl.Expr) -> pl.Series:
        columns = "id", "title", "metadata", "annotations", "text"
        found = self._log.read("documents", where, columns=columns)
        return _words(found.select(pl.concat_str(columns, separator=" ", ignore_nulls=True)).to_series())

    def secret(self, pairs: set[tuple[str, str]], typed: set[str], withheld: set[str]) -> set[tuple[str, str]]:
        """Of these names, each with that of its entity, the ones that a reader cannot know.

        People have `typed` some that were in no document, and others are in what is `withheld` anyway.
        """
        names = {name for pair in pairs for name in pair}
        closed = self.standing(names, in_closed=True) | (names & withheld)
        doubtful = {name for pair in pairs if not closed.isdisjoint(pair) for name in pair} - typed
        unknown = doubtful - self.standing(doubtful, in_closed=False)
        return {(name, entity) for name, entity in pairs if name in unknown and {name, entity} & closed & unknown}


class Concealed(NamedTuple):
    judgements: set[str]
    emits: set[str]
    names: set[str]
    """Those of entities that the reader knows only by another."""


def concealed(log: Log, closed: Closed, names: Names) -> Concealed:
    about = "id", "src_document", "tgt_document", "approved_by", "approver_known_as"
    emits = log.read("emits", columns=[*about, *(name for party in _PARTIES for name in party)]).to_dicts()
    history = list(map(Judgement.from_event, log.read("judgements").to_dicts()))
    sides = [(one.id, side) for one in history for side in (one.left, one.right) if side and side.type != DECISION]
    parties = [(row["id"], *party) for row in emits for party in _parties(row)]

    # A name that meant no entity when it was given says nothing of any document, whatever they hold.
    typed = {side.name for _, side in sides if _is_new(side)} | {name for _, name, entity in parties if not entity}
    secret = names.secret({(name, entity) for _, name, entity in parties if entity}, typed, set())
    hidden_emits = {row["id"] for row in emits if closed.ever & {row["src_document"], row["tgt_document"]}}
    hidden_emits |= {identifier for identifier, *party in parties if tuple(party) in secret}

    typed = {side.name for _, side in sides if _is_new(side)}
    typed |= {name for identifier, name, _ in parties if identifier not in hidden_emits}
    known = [
        (identifier, (side.given or side.name, side.known_as or side.name))
        for identifier, side in sides
        if not _is_new(side)
    ]
    own = {(side.name, side.name) for _, side in sides if side.given}
    secret = names.secret({pair for _, pair in known} | own, typed, {name for _, name, _ in parties} - typed)
    places = closed.ever | hidden_emits
    entities = {exact_id("document", name) for name in closed.ever} if any(side.entity for _, side in sides) else ()
    hidden = {identifier for identifier, pair in known if pair in secret}
    respelled = {name for name, _ in own & secret}
    placed = ((identifier, side) for identifier, side in sides if not (side.given and side.name in respelled))
    hidden |= {identifier for identifier, side in placed if side.document in places or side.entity in entities}
    homes = _Homes(log, {row["id"] for row in emits})
    hidden |= {one.id for one in history if _rests_on(one, places, homes)}
    return Concealed(hidden | {one.id for one in history if one.undoes in hidden}, hidden_emits, respelled)


def as_given(names: Collection[str]) -> list[pl.Expr]:
    """The sides of judgements, with the names by which they were meant in place of these."""
    sides = []
    for side in (pl.col("left"), pl.col("right")):
        given = side.struct.field("given")
        other = side.struct.with_fields(
            name=given, known_as=given, identity=pl.lit(""), document=pl.lit(None, pl.String)
        )
        sides.append(
            pl.when(side.struct.field("name").is_in(list(names)), given.is_not_null()).then(other).otherwise(side)
        )
    return sides


def _parties(emit: dict[str, Any]) -> Iterator[tuple[str, str | None]]:
    """Each name, with its entity's if it had one. Logs before format 5 do not have that, nor say if an approver did."""
    for name, known_as, entity in _PARTIES:
        yield emit[name], emit[entity] and (emit[known_as] or emit[name])
    if approver := emit["approved_by"]:
        yield approver, None if emit["approver_known_as"] == "" else approver


def _is_new(side: Side) -> bool:
    return side.type == "other" and not (side.known_as or side.entity)


class _Homes:
    """Where the decisions of a judgement stand that was logged without its documents."""

    def __init__(self, log: Log, emitted: set[str]) -> None:
        self._derived, self._emitted = Derived(log.paths), emitted

    def of(self, judgement: Judgement, decision: str) -> list[str] | None:
        if decision in self._emitted:
            return []
        return self._published.get(judgement.id if judgement.decision else decision)

    @cached_property
    def _published(self) -> dict[str, list[str]]:
        """By the ids of the decisions and of their reviews."""
        if not (manifest := self._derived.receipt("graph_projection")):
            return {}
        columns = "id", "reviews", "document", "evidence"
        rows = self._derived.read(manifest, "decisions", lambda table: table.select(columns)).iter_rows()
        return {
            name: [document, *(one["document"] for one in evidence or ())]
            for identifier, reviews, document, evidence in rows
            for name in (identifier, *(reviews or ()))
        }


def _rests_on(judgement: Judgement, places: frozenset[str], homes: _Homes) -> bool:
    """A fact can be seen wherever it is stated, but a decision only with all that it cites."""
    linked = [side.name for side in (judgement.left, judgement.right) if side and side.type == DECISION]
    if not (decisions := [judgement.decision] if judgement.decision else linked):
        return bool(judgement.documents) and places.issuperset(judgement.documents or ())
    anchored = [judgement.anchor.document] if judgement.anchor else []
    if not places.isdisjoint([*decisions, *anchored, *(judgement.documents or ())]):
        return True
    if judgement.documents is not None:
        return False
    found = [homes.of(judgement, one) for one in decisions]
    return any(not judgement.anchor if some is None else not places.isdisjoint(some) for some in found)
