"""RDF as Turtle. Every edge is a statement with PROV-O evidence; only one that holds is a plain triple as well."""

from collections.abc import Iterable
from typing import BinaryIO
from urllib.parse import quote

import polars as pl

from kg_pipeline.publish.exports.contents import (
    BACKSLASHED,
    DATES,
    SIGNATURE,
    Graph,
    escaped,
    joined,
    stated,
    write_lines,
)

_BASE = "urn:kg-pipeline:"
_PREFIXES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "prov": "http://www.w3.org/ns/prov#",
    "kg": f"{_BASE}term:",
    **{name: f"{_BASE}{name}:" for name in ("id", "type", "rel", "doc", "quote", "finder")},
}
_PREDICATES = {"name": "rdfs:label", "aliases": "skos:altLabel"}
_EDGE_CLASSES = {"relation": "kg:Relation", "decision": "kg:Decision", "record": "kg:RecordLink"}
# These are said by links to other resources, and not by literals.
_LINKS = {"id", "kind", "src", "tgt", "document", "start", "end", "quote", "method", "model", "premises", "ended_by"}


def write_turtle(graph: Graph, file: BinaryIO) -> int:
    """Returns 0, since Turtle holds every character."""
    top = [f"# {SIGNATURE}", *(f"@prefix {name}: <{iri}> ." for name, iri in _PREFIXES.items())]
    if graph.day:
        top.append(f'kg:export kg:as_of "{graph.day}"^^xsd:date .')
    write_lines(pl.Series(top), file)
    for batch in graph.nodes():
        _write(batch, [joined("a kg:Node, ", _name("type", batch["type"]))], None, file)
    doubtful = pl.concat(part.filter(~_holds_itself(part), kind="decision")["id"] for part in graph.edge_parts)
    for batch in graph.edges():
        src, predicate, tgt = _id(pl.col("src")), _name("rel", batch["type"]), _id(pl.col("tgt"))
        said = [
            joined("a rdf:Statement, ", pl.col("kind").replace_strict(_EDGE_CLASSES)),
            joined("rdf:subject ", src, " ; rdf:predicate ", predicate, " ; rdf:object ", tgt),
            joined("kg:ended_by ", _id(pl.col("ended_by"))),
        ]
        _write(
            batch,
            said,
            pl.when(_holds_itself(batch) & ~_follows_from(batch, doubtful)).then(
                joined(src, " ", predicate, " ", tgt, " .")
            ),
            file,
        )
    _write_sources(graph, file)
    return 0


def _follows_from(batch: pl.DataFrame, decisions: pl.Series) -> pl.Expr:
    """A rule's follow-up edge is no firmer than its decision, which is its one premise."""
    if "premises" not in batch.columns:
        return pl.lit(False)
    return pl.col("premises").list.first().is_in(decisions.implode()).fill_null(False)


def _holds_itself(batch: pl.DataFrame) -> pl.Expr:
    if "is_active" in batch.columns:
        in_force = pl.col("is_active").fill_null(False)
    else:
        # With no day to ask about, and no clock, only what had begun when it was said and has no end is safe.
        in_force = pl.col("valid_until").is_null() & pl.col("ended_by").is_null()
        in_force &= (pl.col("valid_from") <= pl.col("stated_at")).fill_null(True)
        if "unreadable" in batch.columns:
            for name in ("valid_from", "valid_until"):
                in_force &= ~pl.col("unreadable").list.contains(name).fill_null(False)
    return in_force & (pl.col("polarity") == "affirmed") & ~pl.col("needs_review")


def _write(batch: pl.DataFrame, said: list[pl.Expr], triple: pl.Expr | None, file: BinaryIO) -> None:
    values = stated(batch)
    batch = batch.with_columns(values)
    said = said + [_property(name, dtype) for name, dtype in values.schema.items() if name not in _LINKS]
    after = [] if triple is None else [triple]
    if "premises" in values.columns:
        said.append(joined("prov:wasDerivedFrom ", pl.col("premises").list.eval(_id(pl.element())).list.join(", ")))
    if "document" in batch.columns:
        document, passage = _name("doc", batch["document"]), joined("quote:", pl.col("id"))
        source = pl.when(pl.col("quote").is_not_null()).then(passage).otherwise(document)
        said += [joined("prov:wasDerivedFrom ", source), joined("prov:wasAttributedTo ", _finder(batch))]
        after.append(
            joined(
                *(passage, " a kg:Quote ; prov:value ", _string(pl.col("quote")), " ; prov:wasQuotedFrom ", document),
                *(" ; kg:start ", pl.col("start"), " ; kg:end ", pl.col("end"), " ."),
            )
        )
    lines = pl.concat_str(_block(_id(pl.col("id")), said), *after, separator="\n", ignore_nulls=True)
    write_lines(batch.select(lines).to_series(), file)


def _write_sources(graph: Graph, file: BinaryIO) -> None:
    """Each document and each pair of method and model that something cites, once."""
    citing = [part for part in (*graph.node_parts, *graph.edge_parts) if "document" in part.columns]
    documents = pl.concat(part.select("document").unique() for part in citing).drop_nulls().unique().sort("document")
    titles = pl.Series([graph.titles.get(name) for name in documents["document"]], dtype=pl.String)
    finders = pl.concat(part.select("method", "model").unique() for part in citing).drop_nulls("method").unique()
    finders = finders.sort("method", "model")
    for rows, subject, kind in (
        (documents.with_columns(name=titles), _name("doc", documents["document"]), "prov:Entity, kg:Document"),
        (finders, _finder(finders), "prov:Agent"),
    ):
        if rows.height:
            said = [pl.lit(f"a {kind}"), *(_property(name, dtype) for name, dtype in rows.schema.items())]
            write_lines(rows.select(_block(subject, said)).to_series(), file)


def _block(subject: pl.Expr, said: Iterable[pl.Expr]) -> pl.Expr:
    return joined("\n", subject, " ", pl.concat_str(said, separator=" ;\n  ", ignore_nulls=True), " .")


def _property(name: str, dtype: pl.DataType) -> pl.Expr:
    value = pl.col(name)
    if isinstance(dtype, pl.List):
        value = value.list.eval(_string(pl.element())).list.join(", ")
    elif name in DATES or dtype == pl.Float64:
        value = joined('"', value, '"^^xsd:date' if name in DATES else '"^^xsd:double')
    elif dtype == pl.String:
        value = _string(value)
    return joined(_PREDICATES.get(name, f"kg:{name}"), " ", value)


def _string(text: pl.Expr) -> pl.Expr:
    return joined('"', escaped(text, BACKSLASHED), '"')


def _id(value: pl.Expr) -> pl.Expr:
    return joined("id:", value)


def _finder(rows: pl.DataFrame) -> pl.Expr:
    return _name("finder", rows["method"] + (":" + rows["model"]).fill_null(""))


def _name(prefix: str, texts: pl.Series) -> pl.Expr:
    """A user's text as a name in one of our namespaces. Percent-encoding keeps different texts apart."""

    def spelt(text: str) -> str:
        local = quote(text, safe=":")
        is_plain = "~" not in local and not local.startswith(("-", ".")) and not local.endswith(".")
        return f"{prefix}:{local}" if is_plain else f"<{_PREFIXES[prefix]}{local}>"

    names = {text: spelt(text) for text in texts.drop_nulls().unique()}
    return pl.lit(pl.Series([names.get(text) for text in texts.to_list()], dtype=pl.String))
