"""Building a format's text for a whole batch at once."""

from collections.abc import Mapping
from typing import BinaryIO

import polars as pl

REPLACEMENT = "\ufffd"
"""Stands for a character that a format cannot hold."""

# Both Turtle and Cypher read these. The last three are line ends to some tools.
BACKSLASHED = {chr(code): f"\\u{code:04X}" for code in (*range(0x20), 0x7F, 0x85, 0x2028, 0x2029)} | {
    "\\": "\\\\",
    '"': '\\"',
    "\n": "\\n",
    "\r": "\\r",
    "\t": "\\t",
}


def joined(*parts: str | pl.Expr) -> pl.Expr:
    """Null if any part is. A `str` is text, and not a column's name."""
    return pl.concat_str(pl.lit(part) if isinstance(part, str) else part for part in parts)


def escaped(text: pl.Expr, escapes: Mapping[str, str]) -> pl.Expr:
    return text.str.replace_many(list(escapes), list(escapes.values()))


def write_lines(lines: pl.Series, file: BinaryIO) -> None:
    file.write(lines.str.join("\n").item().encode() + b"\n")
