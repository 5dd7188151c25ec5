"""A derived table as files: a base, and perhaps one patch with all that has changed since.

A patch is a Parquet file of the rows that the base lacks. Its metadata says how to interleave the two.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from kg_pipeline.deferred import np, pl
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.patches import GONE, NEW, Narrow, Part, Patched, runs_of, stretches, taken

FOLDED_FROM = 0.02
"""The share of a base's rows that may come or go before the table is written whole again."""
# A reader decodes whole groups, so long texts come in small ones. Large groups let a dictionary pay off on the audit,
# whose ids repeat only once for each rule.
_ROW_GROUPS = {"documents": 512, "audit": 2_000_000}
_RUNS = "kg.runs"
"""The first row and the length of each stretch of the table. The patch's own rows count up to -1."""
_MOST_HELD = 200
_held: dict[str, tuple[object, Patched]] = {}
"""What this process has written or read whole, by its last file. The longest unused comes first."""


def as_base(name: str, rows: pl.DataFrame) -> memoryview:
    rows.clone().write_parquet(content := BytesIO(), compression="lz4", row_group_size=_ROW_GROUPS.get(name, 65_536))
    return content.getbuffer()


def as_patch(table: Patched) -> memoryview:
    places, added = table.origins.copy(), table.added
    places[added] = np.arange(-len(added), 0)
    rows = taken(table.rows, added).rechunk()
    rows.write_parquet(content := BytesIO(), compression="lz4", metadata={_RUNS: json.dumps(runs_of(places))})
    return content.getbuffer()


def is_worth_patching(base: str, table: Patched) -> bool:
    height, added = _height(base), len(table.added)
    return max(added, height - (table.rows.height - added)) <= FOLDED_FROM * height


def read(files: Sequence[str]) -> Patched:
    if table := _from_memory(files):
        return table
    with _opened(files) as (base, *patch):
        # The next patch will need the base too.
        whole = _from_memory(files[:1]) or hold(files[:1], pl.read_parquet(base).rechunk(), None)
        if not patch:
            return whole
        added, places = _read_patch(patch[0])
        return hold(files, taken(pl.concat([added, whole.rows]), places + added.height), np.maximum(places, NEW))


def parts(files: Sequence[str]) -> list[Part]:
    """The base, which is read only on demand, and the patch if there is one."""

    def of_base(narrow: Narrow | None) -> pl.DataFrame:
        return narrowed(files[:1], narrow) if narrow else read(files[:1]).rows

    base, height = Path(files[0]).parent.name, _height(files[0])
    if len(files) == 1:
        return [Part(base, np.arange(height, dtype=np.int32), of_base)]
    with _opened(files) as (_, patch):
        added, sources = _read_patch(patch)
    places = np.full(height + added.height, GONE, np.int32)
    places[sources] = np.arange(len(sources), dtype=np.int32)
    return [Part(base, places[:height], of_base), Part.of(Path(files[1]).parent.name, places[height:], added)]


def _height(base: str) -> int:
    if table := _from_memory([base]):
        return table.rows.height
    with _opened([base]) as (file,):
        return int(pl.scan_parquet(file).select(pl.len()).collect().item())


def narrowed(files: Sequence[str], narrow: Narrow) -> pl.DataFrame:
    if table := _from_memory(files):
        return narrow(table.rows.lazy()).collect()
    with _opened(files) as (base, *patch):
        if not patch:
            return narrow(pl.scan_parquet(base)).collect()
        added, places = _read_patch(patch[0])
        # A new row sorts just after the base's row before it. Filters still reach the file through all this.
        rows = pl.scan_parquet(base, row_index_name=_RUNS).cast({_RUNS: pl.Int64})
        is_kept = pl.col(_RUNS).is_in(pl.Series(_gone(places), dtype=pl.Int64).implode()).not_()
        after = pl.Series(_RUNS, np.maximum.accumulate(np.maximum(places, NEW))[places < 0], pl.Int64)
        both = [rows.filter(is_kept, pl.col(_RUNS) <= places.max(initial=NEW)), added.insert_column(0, after).lazy()]
        return narrow(pl.concat(both).sort(_RUNS, maintain_order=True).drop(_RUNS)).collect()


def hold(
    files: Sequence[str], rows: pl.DataFrame, origins: np.ndarray | None, hashed: np.ndarray | None = None
) -> Patched:
    """Keep in memory what these files hold. Without `origins`, they are a base alone."""
    folders = [Path(file).parent.name for file in files]
    origins = np.arange(rows.height, dtype=np.int32) if origins is None else origins
    table = Patched(rows, origins, folders[0], ".".join(folders), hashed)
    _held[files[-1]] = _stamp(files), replace(table, rows=rows.clone())
    for oldest in list(_held)[:-_MOST_HELD]:
        _held.pop(oldest, None)
    return table


def is_held_as(files: Sequence[str], rows: pl.DataFrame) -> bool:
    """Spares encoding a table only to find that it has not changed.

    A patched one is never kept for this reason: its base may have rows that have been purged since.
    """
    table = _from_memory(files) if len(files) == 1 else None
    return bool(table and table.rows.shape == rows.shape and table.rows.equals(rows))


def forget_deleted() -> None:
    for file in list(_held):
        if not os.path.isfile(file):  # noqa: PTH113
            _held.pop(file, None)


def _from_memory(files: Sequence[str]) -> Patched | None:
    found = _held.pop(files[-1], None)
    if not found or found[0] != _stamp(files):
        return None
    _held[files[-1]] = found
    # Polars lets only one thread at a time use a frame in some ways.
    return replace(found[1], rows=found[1].rows.clone())


def _stamp(files: Sequence[str]) -> object:
    """A file that was damaged must not seem whole to a process that read it before."""
    try:
        return [(about.st_size, about.st_mtime_ns, about.st_ctime_ns) for about in map(os.stat, files)]
    except FileNotFoundError:
        # Equal to no other.
        return object()


@contextmanager
def _opened(files: Sequence[str]) -> Iterator[list[BinaryIO]]:
    """An open file stays readable even if a run cleans its generation up meanwhile."""
    # Another process may have replaced what this one holds.
    forget_deleted()
    with ExitStack() as stack:
        opened: list[BinaryIO] = [stack.enter_context(Path(file).open("rb")) for file in files]
        try:
            yield opened
        except (pl.exceptions.ComputeError, pl.exceptions.ColumnNotFoundError, pl.exceptions.SchemaError, KeyError):
            raise KgError(f"{' or '.join(files)} is damaged. Run `kg rebuild`.") from None


def _read_patch(file: BinaryIO) -> tuple[pl.DataFrame, np.ndarray]:
    content = file.read()
    runs = np.array(json.loads(pl.read_parquet_metadata(BytesIO(content))[_RUNS]), np.int32).reshape(-1, 2)
    return pl.read_parquet(content), stretches(*runs.T).astype(np.int32)


def _gone(places: np.ndarray) -> np.ndarray:
    """The base's rows that the table lacks, up to the last that it has."""
    is_gone = np.ones(places.max(initial=NEW) + 1, bool)
    is_gone[places[places >= 0]] = False
    return np.flatnonzero(is_gone)
