"""A damaged log: what is wrong with it, what is left of it, and the spare copy of what nobody can compute again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kg_pipeline import schema
from kg_pipeline.deferred import pl
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.reports import Problem
from kg_pipeline.store.derived import Derived, Receipt
from kg_pipeline.store.log import COMMIT, FORMAT_FILE, Log, cut_short, read_end, read_format, scan
from kg_pipeline.store.paths import Paths
from kg_pipeline.store.segments import ABOUT, REPAIR, DamageError, Place, Segment, damage, find_places, open_segment

_LONGEST_GAP = 10**7
KINDS = ("judgements", "emits")


def find_damage(paths: Paths, *, is_polling: bool = False) -> list[Problem]:
    """For one who `is_polling`, a file that this process has read is read again only if it has been written since."""
    # Before the log, which only grows.
    end, manifest = read_end(paths), Derived(paths).receipt("graph_projection")
    try:
        log = Log(paths)
        damaged = log.damaged(afresh=not is_polling)
        built = manifest.details.get("log", 0) if manifest else 0
        reached = end["length"] * (log.identity() in (None, end["id"])) if end else built
        if not damaged and reached > log.length():
            raise cut_short(log.folder, log.length(), reached)
    except DamageError as error:
        return [Problem(".kg/log", str(error))]
    return [Problem(file.relative_to(paths.root).as_posix(), f"{file.name} is {_fault(file)}") for file in damaged]


def _fault(file: Path) -> str:
    return f"damaged: it differs from what was committed. {REPAIR}" if file.exists() else f"missing. {REPAIR}"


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
        for kind in schema.events.EVENTS if commits else ():
            self.holes[kind].update(commits)

    def _take(self, place: Place) -> None:
        folder = self.folder / place.name
        if place.last - self.length > _LONGEST_GAP:
            raise KgError(f"{folder} is named like a commit, but cannot be one. Move it out of the log.")
        self.extend_to(place.first - 1)
        commits, self.length = range(self.length + 1, place.last + 1), place.last
        files = {kind: file for kind in schema.events.EVENTS if (file := folder / f"{kind}.parquet").is_file()}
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
            if kinds <= segment.checksums.keys() <= schema.events.EVENTS.keys():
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


def make_spares(log: Log) -> tuple[dict[str, pl.DataFrame], dict[str, object]]:
    """A second copy of the judgements and emits, which a compaction leaves in one file each, for a repair to draw on.

    Gives the tables, and the details for their receipt. Needs the run lock, so that nothing is packed meanwhile.
    """
    heads = {kind: log.head(kind) for kind in (*KINDS, "purges")}
    segments = log.segments()
    # A good copy must not give way to one of damaged bytes.
    for segment in segments:
        checksums = {kind: one for kind, one in segment.checksums.items() if kind in KINDS}
        for file in segment._replace(checksums=checksums).damaged() if checksums else ():
            raise damage(file)
    length = segments[-1].place.last if segments else 0
    tables = {
        f"spare_{kind}": log.read(kind, columns=[*schema.events.EVENTS[kind], COMMIT], until=length) for kind in KINDS
    }
    return tables, {"spares": {"id": log.identity(), "length": length, "heads": heads}}


def read_spares(derived: Derived, receipt: Receipt) -> Iterator[tuple[str, pl.DataFrame]]:
    for kind in KINDS:
        with suppress(KgError, OSError, pl.exceptions.PanicException):
            yield kind, derived.read(receipt, f"spare_{kind}")
