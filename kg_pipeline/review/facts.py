"""Asserting and retracting facts."""

import re
from dataclasses import replace
from datetime import date

import polars as pl

from kg_pipeline.resolve.by_hand import validity_of
from kg_pipeline.resolve.relations import type_key
from kg_pipeline.review.judgements import Ledger
from kg_pipeline.review.sides import end_of, end_or_new, side_in
from kg_pipeline.schema.errors import KgError, NotFoundError, did_you_mean
from kg_pipeline.schema.judgements import Judgement, in_force
from kg_pipeline.schema.progress import Progress
from kg_pipeline.text.stance import label_words


def assert_fact(ledger: Ledger, src: str, tgt: str, given: Judgement, progress: Progress) -> Judgement:
    (left, from_id), (right, to_id) = (end_or_new(ledger.snapshot, end) for end in (src, tgt))
    if left == right or (from_id and from_id == to_id):
        raise KgError(f"{left} and {right} are one entity, and a fact joins two.")
    judgement = replace(given, left=left, right=right, relation=_label(given.relation or ""))
    period = validity_of(replace(judgement, at=date.today().isoformat()))
    for field in period.unreadable:
        raise KgError(f'"{getattr(judgement, field)}" cannot be read as a date. Write it as 2026-05-12 or "May 2026".')
    if period.valid_from and period.valid_until and period.valid_from > period.valid_until:
        raise KgError(f"The fact would end on {period.valid_until}, before it begins on {period.valid_from}.")
    for side, entity in ((left, from_id), (right, to_id)):
        if not entity:
            progress.note(f"{side} is a new entity.{did_you_mean(side.name, ledger.snapshot['entities']['name'])}")
    facts = [one for one in in_force(ledger.history) if one.relation == judgement.relation]
    if facts and replace(facts[-1], id="", at="") == judgement:
        return facts[-1]
    return ledger.add(judgement)


def retract_fact(ledger: Ledger, src: str, type: str | None, tgt: str | None, note: str | None) -> Judgement:
    """With no type and no target, `src` is the id of a relation."""
    snapshot = ledger.snapshot
    relations = snapshot["relations"]
    if type is None or tgt is None:
        if type or tgt or (found := relations.filter(id=src)).is_empty():
            raise NotFoundError(
                f'No relation has the id "{src}". Give one from `kg show NAME --json`, or SRC TYPE TGT.'
            )
        _require_stated(found)
        fact = found.row(0, named=True)
        ends = (snapshot["entities"].filter(id=fact[end]).row(0, named=True) for end in ("src", "tgt"))
        left, right = (side_in(snapshot, entity, entity["name"]) for entity in ends)
        return ledger.add(Judgement(action="retract", left=left, right=right, relation=fact["type"], note=note))
    (left, from_id), (right, to_id) = (end_of(snapshot, end) for end in (src, tgt))
    between = sorted(set(relations.filter(src=from_id, tgt=to_id)["type"]))
    if not (label := next((one for one in between if type_key(one) == type_key(type)), None)):
        hint = f" From the first to the second, it has {', '.join(between)}." if between else " See `kg show NAME`."
        raise KgError(f"The graph has no fact {left} {_label(type)} {right} to retract.{hint}")
    _require_stated(relations.filter(src=from_id, tgt=to_id, type=label))
    return ledger.add(Judgement(action="retract", left=left, right=right, relation=label, note=note))


def _require_stated(rows: pl.DataFrame) -> None:
    if not rows["premises"].null_count():
        premises = ", ".join(rows["premises"][0])
        raise KgError(f"This fact is inferred. Retract one that it follows from, which `kg show` lists: {premises}.")


def _label(typed: str) -> str:
    if not (label := re.sub(r"\s+", "_", label_words(typed).strip()).upper()):
        raise KgError(f'"{typed}" is no type of relation. Give one such as WORKS_AT.')
    return label
