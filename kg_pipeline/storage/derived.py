"""What the stages have built: immutable generations of tables, and one receipt a stage that points at them."""

from __future__ import annotations

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from kg_pipeline.model.errors import KgError
from kg_pipeline.storage.files import SCRATCH, replacing, sync_folder, synced
from kg_pipeline.storage.paths import Paths

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Receipt:
    """A stage's last result. The receipt of `graph_projection` is the manifest of what is published."""

    inputs: str
    """A hash of all that the result depends on."""
    tables: dict[str, str] = field(default_factory=dict)
    """Each table's generation."""
    counts: dict[str, int] = field(default_factory=dict)
    notices: dict[str, Sequence[tuple[str, str]]] = field(default_factory=dict)
    """Places and reasons, under "failed", "skipped" and "warnings"."""
    details: dict[str, Any] = field(default_factory=dict)


class Derived:
    def __init__(self, paths: Paths) -> None:
        self._folder = paths.derived

    def receipt(self, stage: str) -> Receipt | None:
        """None if the stage has not run, or if some of what it wrote has been deleted."""
        receipt = self._parse(self._folder / f"{stage}.json")
        if receipt and all(self._file(receipt, name).is_file() for name in receipt.tables):
            return receipt
        return None

    def read(self, receipt: Receipt, name: str) -> pl.DataFrame:
        import polars as pl

        # An open file stays readable even if a run cleans its generation up meanwhile.
        with self._file(receipt, name).open("rb") as file:
            try:
                return pl.read_parquet(file)
            except pl.exceptions.PolarsError:
                raise KgError(f"{file.name} is damaged. Run `kg rebuild`.") from None

    def write(self, tables: dict[str, pl.DataFrame]) -> dict[str, str]:
        """Write a new generation, which nobody sees until a receipt names it."""
        generation = self._folder / uuid4().hex
        generation.mkdir(parents=True)
        for name, frame in tables.items():
            with synced(generation / f"{name}.parquet") as file:
                # Large groups let a dictionary pay off on the audit, whose ids repeat only once for each rule.
                frame.write_parquet(file, row_group_size=2_000_000 if name == "audit" else None)
        sync_folder(generation)
        return dict.fromkeys(tables, generation.name)

    def save(self, stage: str, receipt: Receipt) -> None:
        """Swap the stage's receipt, then delete the generations that no receipt pins. Needs the run lock."""
        self._folder.mkdir(exist_ok=True)
        with replacing(self._folder / f"{stage}.json") as file:
            file.write(json.dumps(asdict(receipt)).encode())
        receipts = filter(None, map(self._parse, self._folder.glob("*.json")))
        pinned = {generation for kept in receipts for generation in kept.tables.values()}
        for entry in self._folder.iterdir():
            if entry.is_dir() and entry.name not in pinned:
                shutil.rmtree(entry, ignore_errors=True)
            elif entry.name.startswith(SCRATCH):
                entry.unlink()

    def stamp(self, stage: str) -> bytes:
        """Changes when the stage's receipt does."""
        try:
            return (self._folder / f"{stage}.json").read_bytes()
        except FileNotFoundError:
            return b""

    def forget(self, stage: str) -> None:
        """What is published stays, since its manifest pins it."""
        (self._folder / f"{stage}.json").unlink(missing_ok=True)

    def _file(self, receipt: Receipt, name: str) -> Path:
        return self._folder / receipt.tables[name] / f"{name}.parquet"

    @staticmethod
    def _parse(file: Path) -> Receipt | None:
        try:
            return Receipt(**json.loads(file.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None
