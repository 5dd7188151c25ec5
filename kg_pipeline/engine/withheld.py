"""What earlier runs logged and this one leaves out for privacy. It is out of the graph, but only a purge erases it."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping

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


def private_versions(log: Log, withheld: Iterable[str], read: Iterable[str]) -> dict[str, str]:
    """Those in the log, each with what `kg purge` takes to erase it. `read` are the versions that the files hold."""
    is_past = ~pl.col("version").is_in(pl.Series(list(read), dtype=pl.String).implode())
    # By their own text, since the file may be gone by now, or have lost the column.
    rows = log.read("documents", is_past & (pl.col("format") == "roster"), columns=["version", "source", "text"])
    found = {
        version: source
        for version, source, text in rows.iter_rows()
        if any(is_secret(key, value) for key, value in _CELL.findall(text))
    }
    has_direct = pl.col("format").is_in(["text", "markdown"]) & pl.col("text").str.contains(DIRECT_MESSAGE)
    found |= dict(log.read("documents", is_past & has_direct, columns=["version", "source"]).iter_rows())
    if places := set(withheld):
        past = log.read("documents", is_past, columns=["version", "id"])
        found |= {version: place for version, name in past.iter_rows() if (place := _place_of(name, places))}
    return found


def still_withheld(earlier: Iterable[str], read: Iterable[str]) -> set[str]:
    """The places that the last run warned of, whose files may be gone, but for those that are read again."""
    places = set(earlier)
    return places and places - {_place_of(document, places) for document in read}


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
