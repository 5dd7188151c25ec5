"""What is left of a log, or of a backup of one: read file by file, with no damage in the way of the rest."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import polars as pl

from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.events import EVENTS
from kg_pipeline.store.log import COMMIT, FORMAT_FILE, read_format, scan
from kg_pipeline.store.segments import ABOUT, DamageError, Place, Segment, find_places, open_segment

_LONGEST_GAP = 10**7


class Remains:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.length = self.generation = 0
        self.identity: str | None = None
        self.damaged: list[Path] = []
        self.gone: set[int] = set()
        """The commits of which nothing is left, not even what kinds they had."""
        self.holes: dict[str, set[int]] = defaultdict(set)
        """The commits whose events of each kind cannot be read."""
        self.times: dict[int, str] = {}
        self.heads: dict[str, str] = {}
        self._segments: list[Segment] = []
        """With only their intact files."""
        self._overlapping: list[tuple[Segment, int]] = []
        """Each with the first commit that no earlier folder has."""
        for place in find_places(folder):
            self.generation = max(self.generation, place.generation)
            if place.last > self.length:
                self._take(place)
        self._read_format()

    def extend_to(self, length: int) -> None:
        """The log is known to have been so long."""
        self._lose(range(self.length + 1, length + 1))
        self.length = max(self.length, length)

    def events(self, kind: str) -> pl.LazyFrame:
        """Oldest first, with the numbers of their commits."""
        events = scan(self._segments, kind, is_numbered=True)
        rests = [
            scan([one], kind, is_numbered=True).filter(pl.col(COMMIT) >= first) for one, first in self._overlapping
        ]
        return in_order(events, *rests)

    def _read_format(self) -> None:
        try:
            self.identity = read_format(self.folder).get("id")
        except DamageError:
            self.damaged += [self.folder / FORMAT_FILE] if self.length or (self.folder / FORMAT_FILE).exists() else []

    def _lose(self, commits: range) -> None:
        self.gone.update(commits)
        for kind in EVENTS if commits else ():
            self.holes[kind].update(commits)

    def _take(self, place: Place) -> None:
        folder = self.folder / place.name
        if place.last - self.length > _LONGEST_GAP:
            raise KgError(f"{folder} is named like a commit, but cannot be one. Move it out of the log.")
        self.extend_to(place.first - 1)
        commits, self.length = range(self.length + 1, place.last + 1), place.last
        files = {kind: file for kind in EVENTS if (file := folder / f"{kind}.parquet").is_file()}
        segment, damaged = self._checked(place, set(files))
        if not segment:
            # Its checksums are gone, so a file that reads to its end is taken at its word.
            segment = Segment(folder, place, dict.fromkeys(files, ""), {})
            damaged = [folder / ABOUT, *(file for kind, file in files.items() if not _decodes(segment, kind))]
            self._lose(range(0) if files else commits)
        for kind in (kind for kind in segment.checksums if segment.file(kind) in damaged):
            self.holes[kind].update(commits)
        intact = {kind: one for kind, one in segment.checksums.items() if segment.file(kind) not in damaged}
        if commits.start == place.first:
            self._segments.append(segment._replace(checksums=intact))
        else:
            self._overlapping.append((segment._replace(checksums=intact), commits.start))
            damaged = [folder / ABOUT, *files.values()]
        self.damaged += damaged

    def _checked(self, place: Place, kinds: set[str]) -> tuple[Segment | None, list[Path]]:
        """The segment and its damaged files. No segment if it is its description that is damaged."""
        with suppress(DamageError):
            segment = open_segment(self.folder, place)
            if kinds <= segment.checksums.keys() <= EVENTS.keys():
                damaged = segment.damaged()
                if segment.folder / ABOUT in damaged:
                    return None, []
                for number, at in enumerate(segment.times(), place.first):
                    if at:
                        self.times.setdefault(number, at)
                self.heads |= segment.heads
                return segment, damaged
        return None, []


def in_order(events: pl.LazyFrame, *more: pl.LazyFrame) -> pl.LazyFrame:
    """By commit, and within one as they are given."""
    return pl.concat([events, *more], how="diagonal").sort(COMMIT, maintain_order=True) if more else events


def _decodes(segment: Segment, kind: str) -> bool:
    try:
        scan([segment], kind, is_numbered=True).collect()
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return False
    return True
