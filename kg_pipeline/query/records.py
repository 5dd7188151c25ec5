"""Records of every class, each with its sentence and the document that it came from."""

import json

import polars as pl

from kg_pipeline.config.ontology import BUILT_IN_CLASSES
from kg_pipeline.query.lookup import find_entity, with_evidence
from kg_pipeline.query.snapshot import Snapshot, among, written_by
from kg_pipeline.schema.errors import NotFoundError, check_choice, did_you_mean
from kg_pipeline.schema.results import Page
from kg_pipeline.text.unicode import storable

_STATUS = pl.col("fields").str.json_path_match("$.status")


def list_records(snapshot: Snapshot, records: pl.DataFrame, limit: int | None, offset: int) -> Page:
    shown = records[offset:][:limit]
    titled = shown.join(_titles(snapshot, shown["document"]), on="document", how="left", maintain_order="left")
    rows = with_evidence(snapshot, titled, ("owner",))
    return Page((row | {"fields": json.loads(row["fields"])} for row in rows), records.height)


def count_records(snapshot: Snapshot, records: pl.DataFrame, by: str, limit: int | None, offset: int) -> Page:
    """The largest group first. Records with no owner make a group whose `id` is null."""
    groups = records.group_by(id=by).agg(count=pl.len(), open=(_STATUS == "open").sum())
    shown = groups.sort("count", "id", descending=[True, False], nulls_last=True)[offset:][:limit]
    names = snapshot["entities"].select("id", "name") if by == "owner" else _titles(snapshot, shown["id"])
    named = shown.join(names.select(id=pl.nth(0), name=pl.nth(1)), on="id", how="left", maintain_order="left")
    return Page(named.to_dicts(), groups.height)


def chosen_records(
    snapshot: Snapshot,
    declared: list[str],
    kind: str | None,
    document: str | None = None,
    owner: str | None = None,
    status: str | None = None,
    day: str | None = None,
    *,
    unowned: bool = False,
) -> pl.DataFrame:
    records = snapshot["records"]
    if kind is not None:
        classes = {name.casefold(): name for name in (*BUILT_IN_CLASSES, *declared, *records["class"].unique().sort())}
        kind = classes.get(kind.casefold(), kind)
        check_choice("record class", kind, list(classes.values()))
        records = records.filter(pl.col("class") == kind)
    if document is not None:
        if storable(document) not in (ids := snapshot.rows("documents", columns=["id"])["id"]):
            hint = did_you_mean(document, ids) or " A file's id is its path in the workspace."
            raise NotFoundError(f'unknown document "{document}".{hint}')
        records = records.filter(document=document)
    if owner is not None:
        records = records.filter(owner=find_entity(snapshot, owner)[0]["id"])
    if unowned:
        records = records.filter(pl.col("owner").is_null())
    if status is not None:
        check_choice("status", status, ("open", "done", "cancelled"))
        records = records.filter(status == _STATUS)
    return records.filter(written_by(snapshot, day))


def _titles(snapshot: Snapshot, ids: pl.Series) -> pl.DataFrame:
    found = snapshot.rows("documents", among("id", ids), columns=["id", "title"])
    return found.select(document="id", document_title="title")
