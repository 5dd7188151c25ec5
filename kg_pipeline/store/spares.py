"""A second copy of the events that nobody can compute again, among the derived tables, for a repair to draw on.

After a compaction all judgements are in one file, and so are all emits.
"""

from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.events import EVENTS
from kg_pipeline.schema.tables import Tables
from kg_pipeline.store.derived import Derived, Receipt
from kg_pipeline.store.log import COMMIT, Log
from kg_pipeline.store.segments import damage

KINDS = ("judgements", "emits")


def make_spares(log: Log) -> tuple[Tables, dict[str, object]]:
    """The tables, and the details for their receipt. Needs the run lock, so that nothing is packed meanwhile."""
    heads = {kind: log.head(kind) for kind in (*KINDS, "purges")}
    segments = log.segments()
    # A good copy must not give way to one of damaged bytes.
    for segment in segments:
        checksums = {kind: one for kind, one in segment.checksums.items() if kind in KINDS}
        for file in segment._replace(checksums=checksums).damaged() if checksums else ():
            raise damage(file)
    length = segments[-1].place.last if segments else 0
    tables = {f"spare_{kind}": log.read(kind, columns=[*EVENTS[kind], COMMIT], until=length) for kind in KINDS}
    return tables, {"spares": {"id": log.identity(), "length": length, "heads": heads}}


def read_spares(derived: Derived, receipt: Receipt) -> Iterator[tuple[str, pl.DataFrame]]:
    for kind in KINDS:
        with suppress(KgError, OSError, pl.exceptions.PanicException):
            yield kind, derived.read(receipt, f"spare_{kind}")
