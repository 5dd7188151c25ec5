"""GraphML, kept to what networkx, Gephi and yEd share: typed keys, single values and no nulls."""

from typing import BinaryIO

import polars as pl

from kg_pipeline.publish.exports.contents import (
    BACKSLASHED,
    EDGE_COLUMNS,
    NODE_COLUMNS,
    REPLACEMENT,
    SIGNATURE,
    Graph,
    escaped,
    joined,
    stated,
    write_lines,
)

_TYPES: dict[pl.DataType, str] = {pl.Int64(): "long", pl.Float64(): "double", pl.Boolean(): "boolean"}
_ATTRIBUTES = {"id": "id", "src": "source", "tgt": "target"}
# A parser would turn a bare carriage return into a line feed.
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;", "\n": "&#10;"}
_NOT_XML = r"[\x00-\x08\x0B\x0C\x0E-\x1F\x{FFFE}\x{FFFF}]"


def write_graphml(graph: Graph, file: BinaryIO) -> int:
    """Returns how many characters XML could not hold."""
    keys = [
        f'<key id="{tag}_{name}" for="{tag}" attr.name="{name}" attr.type="{_TYPES.get(dtype, "string")}"/>'
        for tag, columns in (("node", NODE_COLUMNS), ("edge", EDGE_COLUMNS))
        for name, dtype in {"label": pl.String(), **columns}.items()
        if name not in _ATTRIBUTES
    ]
    top = ['<?xml version="1.0" encoding="UTF-8"?>', f"<!-- {SIGNATURE} -->"]
    top += ['<graphml xmlns="http://graphml.graphdrawing.org/xmlns">', *keys, '<graph id="kg" edgedefault="directed">']
    write_lines(pl.Series(top), file)
    lost = 0
    for tag, label, batches in (("node", pl.col("name"), graph.nodes()), ("edge", _edge_label(), graph.edges())):
        for batch in batches:
            lines = _elements(tag, stated(batch.with_columns(label=label)))
            lost += int(lines.str.count_matches(_NOT_XML).sum())
            write_lines(lines.str.replace_all(_NOT_XML, REPLACEMENT), file)
    file.write(b"</graph>\n</graphml>\n")
    return lost


def _edge_label() -> pl.Expr:
    """A drawing shows only the label, where a denied approval must not look like an approval."""
    doubts = pl.concat_str(
        pl.when(pl.col("polarity") != "affirmed").then("polarity"),
        pl.when("needs_review").then(pl.lit("flagged")),
        joined("until ", pl.col("valid_until")).fill_null(
            pl.when(pl.col("ended_by").is_not_null()).then(pl.lit("ended"))
        ),
        separator=", ",
        ignore_nulls=True,
    )
    return pl.when(doubts != "").then(joined(pl.col("type"), " (", doubts, ")")).otherwise("type")


def _elements(tag: str, batch: pl.DataFrame) -> pl.Series:
    attributes = [joined(f' {as_}="', pl.col(name), '"') for name, as_ in _ATTRIBUTES.items() if name in batch.columns]
    data = [
        joined(f'<data key="{tag}_{name}">', _value(name, dtype), "</data>")
        for name, dtype in batch.schema.items()
        if name not in _ATTRIBUTES
    ]
    element = pl.concat_str(joined(f"<{tag}", *attributes, ">"), *data, pl.lit(f"</{tag}>"), ignore_nulls=True)
    return batch.select(element).to_series()


def _value(name: str, dtype: pl.DataType) -> pl.Expr:
    value = pl.col(name)
    if dtype in _TYPES:
        return value.cast(pl.String)
    if isinstance(dtype, pl.List):
        # As JSON, whose escapes also carry what XML cannot.
        value = joined('["', value.list.eval(escaped(pl.element(), BACKSLASHED)).list.join('", "'), '"]')
    return escaped(value, _ESCAPES)
