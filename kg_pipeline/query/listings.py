"""Documents, entities and records a page at a time, one document to read, and the workspace at a glance."""

from datetime import date
from typing import Any, cast

import polars as pl

from kg_pipeline.config.ontology import BUILT_IN_CLASSES
from kg_pipeline.engine import reports
from kg_pipeline.query import decisions
from kg_pipeline.query.lookup import decoded, find_entity, with_evidence
from kg_pipeline.query.snapshot import Snapshot, counts_by_type, read_day, written_by
from kg_pipeline.schema.errors import NotFoundError, check_choice, did_you_mean
from kg_pipeline.schema.query_results import Overview
from kg_pipeline.schema.results import Document, DocumentSummary, Entity, Page, Record, RecordGroup, Task, check_page
from kg_pipeline.text.permalinks import permalink, turn_at
from kg_pipeline.text.unicode import storable

_STATUS, _DUE = (pl.col("fields").str.json_path_match(f"$.{name}") for name in ("status", "due"))


def list_documents(snapshot: Snapshot, text: str | None, limit: int | None, offset: int) -> Page[DocumentSummary]:
    check_page(limit, offset)
    documents, columns = snapshot.table("documents"), [*DocumentSummary.__annotations__]

    def dated(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(_bare(pl.col("id", "title")).name.prefix("bare_"))

    found = _containing(documents.made("summaries", dated, *columns), text, pl.col("bare_id", "bare_title"))
    return Page(_first(found, "published_at", limit, offset)[columns].to_dicts(), found.height)


def list_entities(
    snapshot: Snapshot, text: str | None, type: str | None, limit: int | None, offset: int
) -> Page[Entity]:
    check_page(limit, offset)
    entities, names = snapshot.table("entities"), _bare(pl.concat_list("name", "aliases").list.join("\n"))
    found = entities.made(
        "bare names",
        lambda rows: rows.select("row", "type", "mentions", names=names),
        "type",
        "mentions",
        "name",
        "aliases",
    )
    found = _containing(found, text, pl.col("names"))
    found = found.filter(pl.col("type") == storable(type)) if type else found
    rows = entities.at(_first(found, "mentions", limit, offset)["row"].to_numpy()).to_dicts()
    return Page((decoded(row, "properties") for row in rows), found.height)


def _first(rows: pl.DataFrame, by: str, limit: int | None, offset: int) -> pl.DataFrame:
    """A page of the greatest. Equal ones keep the table's order."""
    order = rows.lazy().select(by, "row").with_row_index().sort(by, "row", descending=[True, False], nulls_last=True)
    return rows[
        order.head(min(rows.height, offset + (rows.height if limit is None else limit))).collect()["index"][offset:]
    ]


def _containing(rows: pl.DataFrame, text: str | None, bare: pl.Expr) -> pl.DataFrame:
    if not text or not (sought := storable(text).strip().lower()):
        return rows
    return rows.filter(pl.any_horizontal(bare.str.contains(_bare(pl.lit(sought)), literal=True)))


def _bare(texts: pl.Expr) -> pl.Expr:
    """So that "alvarez" finds Álvarez."""
    return texts.str.to_lowercase().str.normalize("NFD").str.replace_all("[\u0300-\u036f]", "").str.normalize("NFC")


def read_document(snapshot: Snapshot, name: str, start: int, length: int | None) -> Document:
    check_page(length, start)
    if (found := snapshot.having("documents", "id", [storable(name)])).is_empty():
        raise NotFoundError(f'There is no document "{name}". It may have been moved or removed, or not be read yet.')
    document: Document = decoded(found.row(0, named=True), "metadata")
    whole = document["text"]
    start = min(start, len(whole))
    end = len(whole) if length is None else min(start + length, len(whole))
    inside = (pl.col("start") < end) & (pl.col("end") > start)

    def marks(table: str, *columns: str) -> list[Any]:
        return (
            snapshot.having(table, "document", [name], ["start", "end", *columns])
            .filter(inside)
            .sort("start", "end")
            .to_dicts()
        )

    return document | {
        "text": whole[start:end],
        "start": start,
        "end": end,
        "length": len(whole),
        "line": whole.count("\n", 0, start) + 1,
        "link": permalink(document["source"], document["uri"], turn_at(document["turns"], start)),
        "turns": [turn for turn in document["turns"] or () if turn["start"] < end and turn["end"] > start],
        "mentions": marks("mentions", "entity", "type"),
        "decisions": marks("decisions", "id", "outcome"),
        "records": marks("records", "id", "class"),
    }


def list_tasks(snapshot: Snapshot, owner: str | None, as_of: str | date | None) -> list[Task]:
    is_theirs = pl.col("owner") == find_entity(snapshot, owner)[0]["id"] if owner else pl.lit(True)
    return list(tasks_of(snapshot, is_theirs, read_day(as_of)))


def tasks_of(
    snapshot: Snapshot, where: pl.Expr, day: str | None, *, open_first: bool = False, limit: int | None = None
) -> Page[Task]:
    tasks = snapshot["records"].filter(pl.col("class") == "Task", where).filter(written_by(snapshot, day))
    tasks = tasks.sort(_STATUS.ne_missing("open"), maintain_order=True) if open_first and tasks.height > 1 else tasks
    return Page((decoded(row, "fields") for row in with_evidence(snapshot, tasks[:limit])), tasks.height)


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
        if snapshot.having("documents", "id", [storable(document)], ["id"]).is_empty():
            ids = snapshot.rows("documents", columns=["id"])["id"]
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
        names = snapshot.having("entities", "id", groups["id"]).select("id", "name", date=pl.lit(None, pl.String))
        searched = pl.col("name")
    else:
        found = snapshot.having("documents", "id", groups["id"], ["id", "title", "published_at"])
        names = found.select("id", name="title", date=pl.col("published_at").str.slice(0, 10))
        searched = pl.col("id", "name", "date")
    named = _containing(groups.join(names, on="id", how="left"), text, _bare(searched))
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
    found = snapshot.having("documents", "id", ids, ["id", "title"])
    return found.select(document="id", document_title="title")


def overview(snapshot: Snapshot) -> Overview:
    flagged, doubts, possibles = decisions.awaiting(snapshot)
    published = {
        "name": snapshot.paths.root.name,
        "totals": snapshot.manifest.counts,
        "entity_types": counts_by_type(snapshot, "entities"),
        "edge_types": counts_by_type(snapshot, "edges"),
        "to_review": {"decisions": flagged.height, "merges": doubts.height, "possible": possibles.height},
        "uncovered_figures": int((possibles["rules"].list.len() > 0).sum()),
    }
    return cast(Overview, published | reports.report_history(snapshot.paths))
