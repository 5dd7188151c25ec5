"""Documents, entities and records a page at a time, one document to read, and the workspace at a glance."""

from datetime import date
from typing import Any, cast

import polars as pl

from kg_pipeline.config.ontology import BUILT_IN_CLASSES
from kg_pipeline.engine import reports
from kg_pipeline.query import decisions
from kg_pipeline.query.lookup import decoded, find_entity, with_evidence
from kg_pipeline.query.snapshot import Snapshot, among, read_day, written_by
from kg_pipeline.schema.errors import NotFoundError, check_choice, did_you_mean
from kg_pipeline.schema.query_results import Overview
from kg_pipeline.schema.results import Document, DocumentSummary, Entity, Page, Record, RecordGroup, Task, check_page
from kg_pipeline.text.unicode import storable

_STATUS, _DUE = (pl.col("fields").str.json_path_match(f"$.{name}") for name in ("status", "due"))


def list_documents(snapshot: Snapshot, text: str | None, limit: int | None, offset: int) -> Page[DocumentSummary]:
    check_page(limit, offset)

    def newest_first() -> pl.DataFrame:
        about = snapshot.rows("documents", columns=[*DocumentSummary.__annotations__])
        return about.sort("published_at", descending=True, nulls_last=True, maintain_order=True)

    found = _containing(snapshot.kept("documents by date", ["documents"], newest_first), text, pl.col("id", "title"))
    return Page(found[offset:][:limit].to_dicts(), found.height)


def list_entities(
    snapshot: Snapshot, text: str | None, type: str | None, limit: int | None, offset: int
) -> Page[Entity]:
    check_page(limit, offset)

    def ranked() -> pl.DataFrame:
        entities = snapshot["entities"].sort("mentions", descending=True, maintain_order=True)
        return entities.with_columns(names=pl.concat_list("name", "aliases").list.join("\n"))

    found = _containing(snapshot.kept("entities by mentions", ["entities"], ranked), text, pl.col("names"))
    found = found.filter(pl.col("type") == storable(type)) if type else found
    rows = found[offset:][:limit].drop("names").to_dicts()
    return Page((decoded(row, "properties") for row in rows), found.height)


def _containing(rows: pl.DataFrame, text: str | None, columns: pl.Expr) -> pl.DataFrame:
    if not text or not (sought := storable(text).strip().lower()):
        return rows
    return rows.filter(pl.any_horizontal(_bare(columns).str.contains(_bare(pl.lit(sought)), literal=True)))


def _bare(texts: pl.Expr) -> pl.Expr:
    """So that "alvarez" finds Álvarez."""
    return texts.str.to_lowercase().str.normalize("NFD").str.replace_all("[\u0300-\u036f]", "").str.normalize("NFC")


def read_document(snapshot: Snapshot, name: str, start: int, length: int | None) -> Document:
    check_page(length, start)
    if (found := snapshot.rows("documents", pl.col("id") == storable(name))).is_empty():
        raise NotFoundError(f'There is no document "{name}". It may have been moved or removed, or not be read yet.')
    document: Document = decoded(found.row(0, named=True), "metadata")
    whole = document["text"]
    start = min(start, len(whole))
    end = len(whole) if length is None else min(start + length, len(whole))
    inside = (pl.col("document") == name) & (pl.col("start") < end) & (pl.col("end") > start)

    def marks(table: str, *columns: str) -> list[Any]:
        return snapshot.rows(table, inside, columns=["start", "end", *columns]).sort("start", "end").to_dicts()

    return document | {
        "text": whole[start:end],
        "start": start,
        "end": end,
        "length": len(whole),
        "line": whole.count("\n", 0, start) + 1,
        "turns": [turn for turn in document["turns"] or () if turn["start"] < end and turn["end"] > start],
        "mentions": marks("mentions", "entity", "type"),
        "decisions": marks("decisions", "id", "outcome"),
        "records": marks("records", "id", "class"),
    }


def list_tasks(snapshot: Snapshot, owner: str | None, as_of: str | date | None) -> list[Task]:
    is_theirs = pl.col("owner") == find_entity(snapshot, owner)[0]["id"] if owner else pl.lit(True)
    return tasks_of(snapshot, is_theirs, read_day(as_of))


def tasks_of(snapshot: Snapshot, where: pl.Expr, day: str | None) -> list[Task]:
    tasks = snapshot["records"].filter(pl.col("class") == "Task", where)
    return [decoded(row, "fields") for row in with_evidence(snapshot, tasks.filter(written_by(snapshot, day)))]


def list_records(
    snapshot: Snapshot,
    declared: list[str],
    kind: str | None,
    document: str | None,
    owner: str | None,
    unowned: bool,
    status: str | None,
    as_of: str | date | None,
    by_due: bool,
    limit: int | None,
    offset: int,
) -> Page[Record]:
    check_page(limit, offset)
    records = _of_class(snapshot, declared, kind)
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
    records = records.filter(written_by(snapshot, read_day(as_of)))
    if by_due:
        # What is over would otherwise fill the first pages, being the oldest.
        is_over = _STATUS.is_in(["done", "cancelled"]).fill_null(False)
        records = records.sort(is_over, _DUE, nulls_last=True, maintain_order=True)
    shown = records[offset:][:limit]
    titled = shown.join(_titles(snapshot, shown["document"]), on="document", how="left", maintain_order="left")
    return Page((decoded(row, "fields") for row in with_evidence(snapshot, titled, ("owner",))), records.height)


def count_records(
    snapshot: Snapshot, declared: list[str], kind: str | None, by: str, text: str | None, limit: int | None, offset: int
) -> Page[RecordGroup]:
    """The newest document first, or the largest owner. Records with no owner make a group whose `id` is null."""
    check_page(limit, offset)
    check_choice("grouping", by, ("owner", "document"))
    groups = _of_class(snapshot, declared, kind).group_by(id=by).agg(count=pl.len(), open=(_STATUS == "open").sum())
    if by == "owner":
        names = snapshot["entities"].select("id", "name", date=pl.lit(None, pl.String))
        searched = pl.col("name")
    else:
        found = snapshot.rows("documents", among("id", groups["id"]), columns=["id", "title", "published_at"])
        names = found.select("id", name="title", date=pl.col("published_at").str.slice(0, 10))
        searched = pl.col("id", "name", "date")
    named = _containing(groups.join(names, on="id", how="left"), text, searched)
    named = named.sort("date", "count", "id", descending=[True, True, False], nulls_last=True)
    return Page(named[offset:][:limit].to_dicts(), named.height)


def _of_class(snapshot: Snapshot, declared: list[str], kind: str | None) -> pl.DataFrame:
    """`declared` has the ontology's classes, of which there may be no record yet."""
    records = snapshot["records"]
    if kind is None:
        return records
    classes = {name.casefold(): name for name in (*BUILT_IN_CLASSES, *declared, *records["class"].unique().sort())}
    check_choice("record class", kind := classes.get(kind.casefold(), kind), list(classes.values()))
    return records.filter(pl.col("class") == kind)


def _titles(snapshot: Snapshot, ids: pl.Series) -> pl.DataFrame:
    found = snapshot.rows("documents", among("id", ids), columns=["id", "title"])
    return found.select(document="id", document_title="title")


def overview(snapshot: Snapshot) -> Overview:
    flagged, doubts, possibles = decisions.awaiting(snapshot)
    published = {
        "name": snapshot.paths.root.name,
        "totals": snapshot.manifest.counts,
        "entity_types": _counts_by_type(snapshot, "entities"),
        "edge_types": _counts_by_type(snapshot, "edges"),
        "to_review": {"decisions": flagged.height, "merges": doubts.height, "possible": possibles.height},
        "uncovered_figures": int((possibles["rules"].list.len() > 0).sum()),
    }
    return cast(Overview, published | reports.report_history(snapshot.paths))


def _counts_by_type(snapshot: Snapshot, table: str) -> dict[str, int]:
    """The commonest first."""

    def count() -> dict[str, int]:
        counts = snapshot.rows(table, columns=["type"])["type"].value_counts()
        return dict(counts.sort("count", "type", descending=[True, False]).iter_rows())

    return dict(snapshot.kept(("types of", table), [table], count))
