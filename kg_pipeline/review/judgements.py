"""Judgements by hand: what a person typed as the names that one holds, those in force, and why a new one is refused."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from datetime import date
from functools import cached_property
from itertools import count
from typing import TypeVar, cast

import polars as pl

from kg_pipeline.query.decisions import unpublished, with_pending
from kg_pipeline.query.lookup import find_entity, in_one_document, spelled
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.resolve.findings import EXACT_TYPES, Row
from kg_pipeline.resolve.history import LINKS
from kg_pipeline.resolve.matching.distinct import key_of
from kg_pipeline.resolve.relations import type_key, validity_of
from kg_pipeline.schema import review_results
from kg_pipeline.schema.errors import KgError, NotFoundError, UnknownEntityError, check_choice, did_you_mean
from kg_pipeline.schema.ids import short_id
from kg_pipeline.schema.judgements import DECISION, DECISION_ID, Action, Judgement, Side, in_force
from kg_pipeline.schema.reports import Progress
from kg_pipeline.store.log import Log, now
from kg_pipeline.store.replay import judgements
from kg_pipeline.text.stance import label_words
from kg_pipeline.text.unicode import storable

T = TypeVar("T")
_Node = tuple[object, ...]
_NAME = "key", "type", "identity"


class Ledger:
    def __init__(self, snapshot: Snapshot, history: list[Judgement], by: str) -> None:
        self.snapshot, self.history, self.by = snapshot, history, by
        self._hidden = snapshot.paths.hidden_ids("judgements")

    @cached_property
    def unpublished(self) -> set[str]:
        return unpublished(self.snapshot)

    @cached_property
    def _namesakes(self) -> set[str]:
        names = self.snapshot["names"].select("key", "type", "identity").unique()
        return set(names.filter(pl.col("key").is_duplicated())["key"])

    def add(self, judgement: Judgement) -> Judgement:
        # A repair may have shortened the history, and a new judgement must not fall to an old undo.
        taken = {name for one in self.history for name in (one.id, one.undoes)} | self._hidden
        # Counted among its likes alone, so that an id says nothing of what else has been judged.
        ids = (short_id("j", number, str(judgement)) for number in count())
        made = replace(judgement, id=next(one for one in ids if one not in taken), at=now(), by=self.by)
        made = replace(made, readers=self.snapshot.paths.readers)
        self.history.append(made)
        return made

    def repeated(self, standing: Judgement, item: str | None) -> Judgement:
        """A second reviewer must not take the first one's answer for their own, and undo it."""
        if item and standing.by != self.by:
            who = standing.by or "somebody"
            raise KgError(
                f"{item} is answered already: by {who} on {standing.at[:10]}, in {standing.id}. Nothing was recorded."
            )
        return standing

    def pair(self, judgement: Judgement) -> Judgement:
        """A merge or a separation. One that is in force already is not made twice."""
        left, right = judgement.sides
        for side in judgement.sides:
            if side.entity:
                raise KgError(f"{side} is a {side.type}, which is only what its name says. Name a person or a thing.")
        ends = {self._node(left), self._node(right)}
        if len(ends) == 1:
            raise KgError(
                f"{left} and {right} are the same name. To mean its use in one document, write NAME@DOCUMENT."
            )
        standing = [one for one in in_force(self.history) if one.action in ("merge", "separate")]
        for one in standing:
            if one.action == judgement.action and set(map(self._node, one.sides)) == ends:
                return self.repeated(one, judgement.doubt)
        if against := self._contradicted(judgement, standing):
            listed = "".join(f"\n  {one.id}  {one}" for one in against)
            raise KgError(f"Cannot {judgement}: that contradicts{listed}\nTake one back first, with `kg undo ID`.")
        return self.add(judgement)

    def _node(self, side: Side) -> _Node:
        key = key_of(side.name, side.type)
        return (key, side.document, side.type, side.identity) if key in self._namesakes else (key, side.document)

    def _contradicted(self, judgement: Judgement, standing: list[Judgement]) -> list[Judgement]:
        merged = defaultdict(list)
        for one in standing:
            if one.action == "merge":
                a, b = map(self._node, one.sides)
                merged[a].append((b, one))
                merged[b].append((a, one))

        def reach(side: Side) -> dict[_Node, list[Judgement]]:
            """Each name that merges tie to this one, with those merges."""
            found: dict[_Node, list[Judgement]] = {self._node(side): []}
            for node in (pending := list(found)):
                for other, one in merged[node]:
                    if other not in found:
                        found[other] = [*found[node], one]
                        pending.append(other)
            return found

        left, right = map(reach, judgement.sides)
        if judgement.action == "separate":
            return left.get(self._node(judgement.sides[1]), [])
        for one in standing:
            a, b = map(self._node, one.sides)
            for near, far in ((a, b), (b, a)):
                if one.action == "separate" and near in left and far in right:
                    return [*left[near], one, *right[far]]
        return []


def record(snapshot: Snapshot, by: str, judge: Callable[[Ledger], T]) -> T:
    """What `judge` adds is committed together, or not at all. Nobody else judges meanwhile."""
    log = Log(snapshot.paths)
    with log.locked():
        ledger = Ledger(snapshot, judgements(log), by)
        known = len(ledger.history)
        answer = judge(ledger)
        log.commit(judgements=[asdict(one) for one in ledger.history[known:]])
    return answer


def told(judgement: Judgement) -> review_results.Judgement:
    sides = {
        end: side and {"name": side.name, "type": side.type, "document": side.document}
        for end, side in (("left", judgement.left), ("right", judgement.right))
    }
    fields = {
        name: value
        for name, value in asdict(judgement).items()
        if name not in ("seen", "fired", "anchor", "documents", "readers")
    }
    return cast(review_results.Judgement, fields | sides | {"summary": str(judgement)})


def list_judgements(snapshot: Snapshot) -> list[review_results.LoggedJudgement]:
    history = judgements(Log(snapshot.paths))
    reviews = {one.id for one in in_force(history) if one.decision}
    lost = reviews - set(with_pending(snapshot)["decisions"]["reviews"].explode()) - unpublished(snapshot)
    undone_by = {one.undoes: one.id for one in history}
    return [{**told(one), "undone_by": undone_by.get(one.id), "is_lost": one.id in lost} for one in history]


def pair(ledger: Ledger, action: Action, a: str, b: str, note: str | None) -> review_results.Judgement:
    left, right = (_side_of(ledger.snapshot, end, wherever_used=action == "separate")[0] for end in (a, b))
    return told(ledger.pair(Judgement(action=action, left=left, right=right, note=note)))


def undo(ledger: Ledger, identifier: str | None, note: str | None) -> review_results.Judgement:
    if not (standing := in_force(ledger.history)) and not identifier:
        raise KgError("There is nothing to undo: no judgement is in force.")
    identifier = identifier or standing[-1].id
    target = next((one for one in ledger.history if one.id == identifier), None)
    if not target:
        hint = did_you_mean(identifier, (one.id for one in standing)) or " `kg judgements` lists them."
        raise NotFoundError(f'There is no judgement "{identifier}" to undo.{hint}')
    if target.action == "undo":
        raise KgError(f"{identifier} is itself an undo. To bring {target.undoes} back, make that judgement again.")
    if earlier := next((one for one in ledger.history if one.undoes == identifier), None):
        raise KgError(f"{identifier} was undone already, by {earlier.id} on {earlier.at[:10]}.")
    made = ledger.add(Judgement(action="undo", undoes=identifier, note=note))
    return told(made) | {"summary": f"{made} ({target})"}


def _side_of(snapshot: Snapshot, typed: str, *, wherever_used: bool = False) -> tuple[Side, str]:
    """The side that a name, NAME@DOCUMENT or an id means, and its entity's id.

    With `wherever_used`, a name will do even though its documents use it for different entities.
    """
    if typed != storable(typed):
        raise KgError(f'"{storable(typed)}" has half a character. Give the name in UTF-8.')
    if row := in_one_document(snapshot, typed):
        # A supplied id says which one is meant wherever it is used.
        return _as_side(snapshot, row, None if row["identity"] else row["document"]), row["entity"]
    rows = spelled(snapshot["names"], typed)
    if rows.select(_NAME).n_unique() == 1 and (wherever_used or rows["is_own"].any()):
        row = rows.sort("is_own", descending=True, maintain_order=True).row(0, named=True)
        return _as_side(snapshot, row), row["entity"]
    entity, _ = find_entity(snapshot, typed)
    return side_in(snapshot, entity, entity["name"]), entity["id"]


def side_in(snapshot: Snapshot, entity: Row, name: str, document: str | None = None) -> Side:
    rows = snapshot["names"].filter(
        pl.col("document") == document if document else True, entity=entity["id"], name=name
    )
    if rows.is_empty():
        return Side(name, entity["type"], entity=entity["id"] if entity["type"] in EXACT_TYPES else None)
    row = rows.sort("is_own", descending=True, maintain_order=True).row(0, named=True)
    return _as_side(snapshot, row, document if row["is_own"] else row["document"])


def _as_side(snapshot: Snapshot, row: Row, document: str | None = None) -> Side:
    known_as = snapshot["entities"].filter(id=row["entity"])["name"].item()
    return Side(row["name"], row["type"], row["is_firm"], row["identity"], document, known_as=known_as)


def _end_of(snapshot: Snapshot, typed: str) -> tuple[Side, str]:
    """A fact is about an entity, so it holds the entity's own name, whose meaning a new document will not change."""
    meant, identifier = _side_of(snapshot, typed)
    return _own_side(snapshot, identifier, meant.name), identifier


def _own_side(snapshot: Snapshot, identifier: str, given: str | None) -> Side:
    entity = snapshot["entities"].filter(id=identifier).row(0, named=True)
    side = side_in(snapshot, entity, entity["name"])
    return side if given == side.name else replace(side, given=given)


def _end_or_new(snapshot: Snapshot, typed: str) -> tuple[Side, str | None]:
    """For a name that is in no document, a side of its own and no entity."""
    if not typed.strip():
        raise KgError("A fact needs a name at each end.")
    try:
        return _end_of(snapshot, typed)
    except UnknownEntityError:
        return Side(" ".join(typed.split()), "other"), None


def assert_fact(
    ledger: Ledger,
    src: str,
    type: str,
    tgt: str,
    days: Iterable[str | date | None],
    note: str | None,
    progress: Progress,
) -> review_results.Judgement:
    """`days` are the first and the last on which it holds."""
    if DECISION_ID.fullmatch(src):
        return _link(ledger, "assert", src, type, tgt, note)
    (left, from_id), (right, to_id) = (_end_or_new(ledger.snapshot, end) for end in (src, tgt))
    if left == right or (from_id and from_id == to_id):
        raise KgError(f"{left} and {right} are one entity, and a fact joins two.")
    first, last = (None if day is None else str(day) for day in days)
    judgement = Judgement(
        action="assert", left=left, right=right, relation=_label(type), valid_from=first, valid_until=last, note=note
    )
    period = validity_of(replace(judgement, at=date.today().isoformat()))
    for field in period.unreadable:
        raise KgError(f'"{getattr(judgement, field)}" cannot be read as a date. Write it as 2026-05-12 or "May 2026".')
    if period.valid_from and period.valid_until and period.valid_from > period.valid_until:
        raise KgError(f"The fact would end on {period.valid_until}, before it begins on {period.valid_from}.")
    for side, entity in ((left, from_id), (right, to_id)):
        if not entity:
            progress.note(f"{side} is a new entity.{did_you_mean(side.name, ledger.snapshot['entities']['name'])}")
    facts = [one for one in in_force(ledger.history) if one.relation == judgement.relation]
    if facts and replace(facts[-1], id="", at="", by=None, readers=None) == judgement:
        return told(facts[-1])
    return told(ledger.add(judgement))


def retract_fact(
    ledger: Ledger, src: str, type: str | None, tgt: str | None, note: str | None
) -> review_results.Judgement:
    """With no type and no target, `src` is the id of a relation."""
    if type and tgt and DECISION_ID.fullmatch(src):
        return _link(ledger, "retract", src, type, tgt, note)
    snapshot = ledger.snapshot
    relations = snapshot["relations"]
    if type is None or tgt is None:
        if type or tgt or (found := relations.filter(id=src)).is_empty():
            raise NotFoundError(
                f'No relation has the id "{src}". Give one from `kg show NAME --json`, or SRC TYPE TGT.'
            )
        _require_stated(found)
        fact = found.row(0, named=True)
        there = dict(
            snapshot["names"]
            .filter(pl.col("document").eq_missing(fact["document"]))
            .select("entity", "name")
            .iter_rows()
        )
        left, right = (_own_side(snapshot, fact[end], there.get(fact[end])) for end in ("src", "tgt"))
        stated = relations.filter(**{name: fact[name] for name in ("src", "type", "tgt")})
        return _retract(ledger, left, right, stated, note)
    (left, from_id), (right, to_id) = (_end_of(snapshot, end) for end in (src, tgt))
    between = sorted(set(relations.filter(src=from_id, tgt=to_id)["type"]))
    if not (label := next((one for one in between if type_key(one) == type_key(type)), None)):
        hint = f" From the first to the second, it has {', '.join(between)}." if between else " See `kg show NAME`."
        raise KgError(f"The graph has no fact {left} {_label(type)} {right} to retract.{hint}")
    _require_stated(stated := relations.filter(src=from_id, tgt=to_id, type=label))
    return _retract(ledger, left, right, stated, note)


def _retract(
    ledger: Ledger, left: Side, right: Side, stated: pl.DataFrame, note: str | None
) -> review_results.Judgement:
    stated = stated.filter(pl.col("premises").is_null())
    documents = [] if stated["document"].has_nulls() else sorted(set(stated["document"]))
    made = Judgement(
        action="retract", left=left, right=right, relation=stated["type"][0], documents=documents, note=note
    )
    return told(ledger.add(made))


def cited_by(*decisions: Row) -> list[str]:
    places = (place for one in decisions for place in (one, *(one["evidence"] or ())))
    return sorted({place["document"] for place in places} - {None})


def _link(
    ledger: Ledger, action: Action, later: str, type: str, earlier: str, note: str | None
) -> review_results.Judgement:
    check_choice("link between decisions", link := type.lower(), LINKS)
    rows = {row["id"]: row for row in ledger.snapshot["decisions"].select("id", "decided_at", *LINKS).to_dicts()}
    for missing in (one for one in (later, earlier) if one not in rows):
        raise NotFoundError(f'No decision has the id "{missing}". Give a whole id from `kg decisions`.')
    if action == "retract" and rows[later][link] != earlier:
        raise KgError(f"The graph does not say that {later} {link} {earlier}. `kg why {later}` shows its links.")
    before = [earlier]
    for one in before if action == "assert" else ():
        before += {rows[one][name] for name in LINKS} & (rows.keys() - set(before))
    if action == "assert" and (
        later in before or (rows[later]["decided_at"] or "~") < (rows[earlier]["decided_at"] or "")
    ):
        raise KgError(f"{later} does not come after {earlier}. Name the later decision first.")
    left, right = (Side(one, DECISION, entity=one) for one in (later, earlier))
    documents = cited_by(*ledger.snapshot["decisions"].filter(pl.col("id").is_in([later, earlier])).to_dicts())
    made = Judgement(action=action, left=left, right=right, relation=link.upper(), documents=documents, note=note)
    return told(ledger.add(made))


def _require_stated(rows: pl.DataFrame) -> None:
    if not rows["premises"].null_count():
        premises = ", ".join(rows["premises"][0])
        raise KgError(f"This fact is inferred. Retract one that it follows from, which `kg show` lists: {premises}.")


def _label(typed: str) -> str:
    if not (label := re.sub(r"\s+", "_", label_words(typed).strip()).upper()):
        raise KgError(f'"{typed}" is no type of relation. Give one such as WORKS_AT.')
    return label
