"""What Tesseract has read on one machine stays in the graph when another lacks it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from kg_pipeline import schema
from kg_pipeline.sources.readers import NEEDS_OCR, SCAN
from kg_pipeline.store.log import Log

if TYPE_CHECKING:
    from kg_pipeline.sources.documents import Reading


def keep_scans(log: Log, reading: Reading, listed: Mapping[str, Mapping[str, Any]]) -> set[str]:
    """The listed documents that cannot be read here. What the reading has of their other pages is taken out of it."""
    places = {place for place, reason in (*reading.skipped, *reading.warnings) if reason.endswith(NEEDS_OCR)}
    # A mail's place has its line in the mailbox.
    files = places | {place.rpartition(":")[0] for place in places}
    if not (versions := {row["version"] for row in listed.values() if row["source"] in files}):
        return set()
    logged = log.read("documents", schema.tables.among("version", versions), columns=["id", "format"])
    scans = set(logged.filter(format=SCAN)["id"])
    for name in scans:
        reading.documents.pop(name, None)
    return scans
