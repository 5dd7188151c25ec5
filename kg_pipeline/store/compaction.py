"""Compacting the log: many small segments become one that says the same. All of this needs the run lock."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, BinaryIO
from uuid import uuid4

from kg_pipeline.store.files import SCRATCH, remove_own, replacing, sync_folder
from kg_pipeline.store.log import Log, scan
from kg_pipeline.store.segments import ROW_GROUP, Place, Segment, damage, is_of_a_segment, list_places, prepare_segment

if TYPE_CHECKING:
    import polars as pl

Edit = Callable[["pl.LazyFrame"], "pl.LazyFrame"]
_TOO_MANY = 256
_FULL = 16 * 2**20
"""A segment of so many bytes is left alone, so that no event is copied again and again."""
_PAGE = 64 * 2**20
"""A page is compressed by itself. In one, each version of a growing document costs only what it adds to the last."""


def is_cluttered(log: Log) -> bool:
    segments = log.segments()
    return len(segments) > _TOO_MANY and sum(len(group) - 1 for group in _groups(segments)) > _TOO_MANY


def compact(log: Log) -> dict[str, int]:
    """Gives the number of segments `before` and `after`."""
    sweep(log)
    before = log.segments()
    for group in _groups(before):
        if len(group) > 1:
            pack(log, group)
    return {"before": len(before), "after": len(log.segments())}


def _groups(segments: Sequence[Segment]) -> Iterator[list[Segment]]:
    group: list[Segment] = []
    held = 0
    for segment in segments:
        size = sum(segment.file(kind).stat().st_size for kind in segment.checksums if segment.file(kind).exists())
        if group and max(held, size) >= _FULL:
            yield group
            group, held = [], 0
        group.append(segment)
        held += size
    yield group


def pack(log: Log, group: Sequence[Segment], edits: Mapping[str, Edit] | None = None) -> None:
    """Put one segment in the place of several that follow one another. Others may commit meanwhile.

    With `edits`, it says something else of those kinds, and so they get new heads.
    """
    # A new checksum must not vouch for damaged bytes.
    for file in (file for segment in group for file in segment.damaged()):
        raise damage(file)
    with log.locked():
        log.stamp_format()

    def write(kind: str, file: BinaryIO) -> None:
        events = scan(group, kind, is_numbered=True)
        events = edits[kind](events) if edits and kind in edits else events
        events.sink_parquet(file, row_group_size=ROW_GROUP, data_page_size=_PAGE)

    heads = {kind: head for segment in group for kind, head in segment.heads.items()}
    heads |= {kind: uuid4().hex for kind in edits or ()}
    times = [time for segment in group for time in segment.times()]
    scratch = log.folder / f"{SCRATCH}pack"
    prepare_segment(scratch, {kind: partial(write, kind) for kind in heads}, {"heads": heads, "times": times})
    place = Place(group[0].place.first, group[-1].place.last, max(one.place.generation for one in group) + 1)
    scratch.rename(log.folder / place.name)
    sync_folder(log.folder)
    sweep(log)
    log.note_end()


def sweep(log: Log) -> None:
    """Delete the folders that packs have replaced, as a crash may have left them."""
    if not any(log.folder.glob("*-*-*")):
        return
    # Whoever holds the lock counts on the segments that they found.
    with log.locked():
        replaced = [log.folder / place.name for place in list_places(log.folder)[1]]
        # One that is left only for a user's own file is no news to readers.
        if any(is_of_a_segment(file.name) for folder in replaced for file in folder.glob("*")):
            with replacing(log.packing_file) as file:
                file.write(uuid4().hex.encode())
    for folder in replaced:
        remove_own(folder, is_of_a_segment)
