"""What earlier runs logged and this one leaves out for privacy. It is out of the graph, but only a purge erases it."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from kg_pipeline.deferred import pl
from kg_pipeline.schema.documents import Notice
from kg_pipeline.sources.conversations import DIRECT_MESSAGE
from kg_pipeline.sources.formats.roster_columns import is_secret
from kg_pipeline.store.log import Log

_MOST_NAMED = 3
_CELL = re.compile(r"^- ([^:\n]+): (.*)", re.MULTILINE)


def _place_of(document: str, places: Container[str]) -> str | None:
    """The one that is this id, or its start up to a folder's or a file's end."""
    ends = (end for gap in re.finditer("[/#]", document) for end in gap.span())
    return next((document[:end] for end in (*ends, len(document)) if document[:end] in places), None)


class _Past(NamedTuple):
    id: str
    secret_in: str | None
    """Its file, if its own text shows that it is private."""


@lru_cache(maxsize=16)
def _examined(log: Path) -> list[dict[str, _Past]]:
    """Holds the past versions as last found. A version is a hash of its content, so none is read twice."""
    return [{}]


def private_versions(log: Log, withheld: Iterable[str], read: pl.Series) -> dict[str, str]:
    """Those in the log, each with what `kg purge` takes to erase it. `read` are the versions that the files hold."""
    logged, known = log.keys("documents"), (held := _examined(log.folder))[0]
    # Numbers are compared five times as fast.
    versions = logged.filter(~logged.hash().is_in(read.hash().implode())).to_list()
    known = known | _examine(log, [version for version in versions if version not in known])
    held[0] = past = {version: known[version] for version in versions if version in known}
    found = {version: one.secret_in for version, one in past.items() if one.secret_in}
    if places := set(withheld):
        found |= {version: place for version, one in past.items() if (place := _place_of(one.id, places))}
    return found


def _examine(log: Log, versions: list[str]) -> dict[str, _Past]:
    """By their own text, since the file may be gone by now, or have lost the column."""
    if not versions:
        return {}
    rows = log.read(
        "documents", pl.col("version").is_in(versions), columns=["version", "id", "source", "format", "text"]
    )
    has_direct = pl.col("format").is_in(["text", "markdown"]) & pl.col("text").str.contains(DIRECT_MESSAGE)
    cells = pl.when(format="roster").then("text").otherwise(pl.lit(""))
    return {
        version: _Past(name, source if is_direct or any(is_secret(*cell) for cell in _CELL.findall(text)) else None)
        for version, name, source, is_direct, text in rows.select(
            "version", "id", "source", has_direct.alias("is_direct"), cells
        ).iter_rows()
    }


def still_withheld(earlier: Iterable[str], read: pl.Series) -> set[str]:
    """The places that the last run warned of, whose files may be gone, but for those that are read again."""
    if not (places := set(earlier)):
        return places
    return places - {_place_of(document, places) for document in read.filter(read.str.contains_any(list(places)))}


def purge_advice(versions: Mapping[str, str]) -> list[Notice]:
    """Where there are many, one command takes them all: it spares what is still read there."""
    by_top = defaultdict(set)
    for place in versions.values():
        by_top[re.split("(?<=[^/.])[/#]", place)[0]].add(place)
    places = sorted(place for top, some in by_top.items() for place in (some if len(some) <= _MOST_NAMED else [top]))
    return [
        Notice(place, f"the log still holds what is now left out of this for privacy. Erase it with `{_purge(place)}`.")
        for place in places
    ]


def _purge(place: str) -> str:
    return shlex.join(["kg", "purge", *["--"] * place.startswith("-"), place])
