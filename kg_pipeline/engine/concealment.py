"""The judgements and emitted decisions that concern a closed document, or a name that only such documents have."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple

import polars as pl

from kg_pipeline.engine.access import Closed
from kg_pipeline.engine.salvage import found_in
from kg_pipeline.resolve.entities import exact_id
from kg_pipeline.schema.judgements import DECISION, Judgement, Side
from kg_pipeline.store.derived import Derived
from kg_pipeline.store.log import Log

_Pair = tuple[str, str]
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
    found = found_in(texts, phrases) if (phrases := [words for words in sought.values() if words.strip()]) else ()
    return {name for name, words in sought.items() if words in found}


class _Documents:
    """The closed versions, or the open ones, as far as it takes to tell which names they have."""

    def __init__(self, log: Log, versions: pl.Series) -> None:
        self._log, self._is_one = log, pl.col("version").is_in(versions.implode())
        self._written: dict[str, bool] = {}

    def written(self, names: set[str]) -> set[str]:
        if new := names - self._written.keys():
            found = _occurring(new, self._texts)
            self._written |= {name: name in found for name in new}
        return {name for name in names if self._written[name]}

    @cached_property
    def _texts(self) -> pl.Series:
        columns = "id", "title", "metadata", "annotations", "text"
        found = self._log.read("documents", self._is_one, columns=columns)
        return _words(found.select(pl.concat_str(columns, separator=" ", ignore_nulls=True)).to_series())

    @cached_property
    def mentioned(self) -> pl.Series:
        """The words that an extractor took for a name."""
        used = self._log.read("activations", self._is_one, columns=["keys", "chunks"])
        keys = pl.concat([used["keys"], used["chunks"].explode().struct.field("keys")]).explode()
        found = self._log.read("extractions", pl.col("key").is_in(keys.implode()), columns=["mentions"])
        return found["mentions"].explode().struct.field("name").drop_nulls().unique()


class Names:
    """What a reader can know of names, for one state of the documents."""

    def __init__(self, log: Log, closed: Closed) -> None:
        is_closed = pl.col("document").is_in(list(closed.ever)) | pl.col("version").is_in(list(closed.versions))
        activations = log.read("activations", columns=["document", "version"])
        self._closed = _Documents(log, activations.filter(is_closed)["version"])
        self._open = _Documents(log, activations.unique("document", keep="last").filter(~is_closed)["version"])
        self._is_only_a_word = cache(self._only_a_word)

    def secret(self, pairs: set[_Pair], withheld: set[str], typed: set[str] | None = None) -> set[_Pair]:
        """Of these names, each with that of its entity, the ones that only closed documents or the `withheld` have.

        `typed` is for what the reader's likes did in their own view, and has the names that they made up.
        """
        names = {name for pair in pairs for name in pair}
        closed = self._closed.written(names) | (names & withheld)
        doubtful = {name for pair in pairs if not closed.isdisjoint(pair) for name in pair}
        written = self._open.written(doubtful)
        unknown = doubtful - written
        unknown = unknown | set(filter(self._is_only_a_word, written & closed)) if typed is None else unknown - typed
        return {(name, entity) for name, entity in pairs if name in unknown and {name, entity} & closed & unknown}

    def _only_a_word(self, name: str) -> bool:
        """That somebody saw a falcon tells no reader of the project Falcon."""
        return name in self._closed.mentioned and not _occurring([name], self._open_names)

    @cached_property
    def _open_names(self) -> pl.Series:
        return _words(self._open.mentioned)


class Concealed(NamedTuple):
    judgements: set[str]
    emits: set[str]
    names: set[str]
    """Those of entities that the reader knows only by another."""


def concealed(log: Log, closed: Closed, names: Names, homes: "Homes", groups: frozenset[str]) -> Concealed:
    about = "id", "readers", "provenance", "src_document", "tgt_document", "approved_by", "approver_known_as"
    emits = log.read("emits", columns=[*about, *(name for party in _PARTIES for name in party)]).to_dicts()
    history = list(map(Judgement.from_event, log.read("judgements").to_dicts()))
    sides = [(one, side) for one in history for side in (one.left, one.right) if side and side.type != DECISION]
    parties = [(row, *party) for row in emits for party in _parties(row)]
    # A name that meant no entity when it was given says nothing of any document, whatever they hold.
    typed = {side.name for _, side in sides if _is_new(side)} | {name for _, name, entity in parties if not entity}

    def with_secrets(uses: list[tuple[str, list[str] | None, _Pair]], withheld: set[str]) -> set[str]:
        """Each use is an id, the groups in whose view it was made, and a name with its entity's."""
        found = set()
        for is_ours in (True, False):
            some = [use for use in uses if (use[1] is not None and groups.issuperset(use[1])) == is_ours]
            secret = names.secret({pair for *_, pair in some}, withheld, typed if is_ours else None)
            found |= {identifier for identifier, _, pair in some if pair in secret}
        return found

    resolved = [(row["id"], row["readers"], (name, entity)) for row, name, entity in parties if entity]
    hidden_emits = with_secrets(resolved, set())
    hidden_emits |= {row["id"] for row in emits if closed.ever & {row["src_document"], row["tgt_document"]}}
    cited = {row["id"]: re.sub(r"[:#]L?\d+$", "", row["provenance"].strip()) for row in emits if row["provenance"]}
    hidden_emits |= {identifier for identifier, one in cited.items() if one in closed.ever or one in closed.sources}
    emitted = {row["id"] for row in emits}
    withheld = {name for _, name, _ in parties} - {name for row, name, _ in parties if row["id"] not in hidden_emits}

    known = [(one, side) for one, side in sides if not _is_new(side)]
    uses = [(one.id, one.readers, (side.given or side.name, side.known_as or side.name)) for one, side in known]
    hidden = with_secrets(uses, withheld)
    respelled = {name for name, _ in names.secret({(side.name,) * 2 for _, side in known if side.given}, withheld)}
    places = closed.ever | hidden_emits
    entities = {exact_id("document", name) for name in closed.ever} if any(side.entity for _, side in sides) else ()
    placed = ((one, side) for one, side in sides if not (side.given and side.name in respelled))
    hidden |= {one.id for one, side in placed if side.document in places or side.entity in entities}
    hidden |= {one.id for one in history if _rests_on(one, places, closed.versions, homes, emitted)}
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


class Homes:
    """Where a judgement's decisions stand in the whole graph, for when the log does not tell."""

    def __init__(self, derived: Derived) -> None:
        self._derived = derived

    def of(self, judgement: Judgement, decision: str) -> list[str] | None:
        """The decision's own document first."""
        return self._published.get(judgement.id if judgement.decision else decision)

    @cached_property
    def _published(self) -> dict[str, list[str]]:
        """By the ids of the decisions and of their reviews."""
        if not (manifest := self._derived.manifest()):
            return {}
        columns = "id", "reviews", "document", "evidence"
        try:
            rows = self._derived.read(manifest, "decisions", lambda table: table.select(columns)).iter_rows()
        except FileNotFoundError:
            # A run has replaced the graph just now.
            return self._published
        return {
            name: [document, *(one["document"] for one in evidence or ())]
            for identifier, reviews, document, evidence in rows
            for name in (identifier, *(reviews or ()))
        }


def _rests_on(
    judgement: Judgement, places: frozenset[str], versions: frozenset[str], homes: Homes, emitted: set[str]
) -> bool:
    """A fact can be seen wherever it is stated, but a decision only with all that it cites."""
    linked = [side.name for side in (judgement.left, judgement.right) if side and side.type == DECISION]
    if not (decisions := [judgement.decision] if judgement.decision else linked):
        return bool(judgement.documents) and places.issuperset(judgement.documents or ())
    anchored = [judgement.anchor.document] if judgement.anchor else []
    if not places.isdisjoint([*decisions, *anchored, *(judgement.documents or ())]):
        return True
    # A review of a closed version is shown if it has followed its decision into the open.
    is_open = judgement.anchor and judgement.anchor.version not in versions
    found = [homes.of(judgement, one) for one in decisions if one not in emitted]
    if judgement.documents is not None and (is_open or not judgement.anchor):
        # It may have followed a file that was both moved and edited.
        return any(some and some[0] in places for some in found)
    return any(not is_open if some is None else not places.isdisjoint(some) for some in found)
