"""The log: events in one total order, appended in numbered commits that are there whole or not at all."""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property, lru_cache, partial
from io import BytesIO
from itertools import groupby
from pathlib import Path
from threading import get_ident
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, TypeVar, cast
from uuid import uuid4

from kg_pipeline import schema
from kg_pipeline.deferred import pl
from kg_pipeline.schema.errors import KgError
from kg_pipeline.store.files import RANDOM_NAME, SCRATCH, replacing, sync_folder
from kg_pipeline.store.locks import commit_lock
from kg_pipeline.store.paths import Paths
from kg_pipeline.store.segments import (
    REPAIR,
    ROW_GROUP,
    DamageError,
    Place,
    Segment,
    Verified,
    damage,
    find_places,
    list_places,
    open_segment,
    prepare_segment,
    read_about,
)

if TYPE_CHECKING:
    from filelock import FileLock

FORMAT = 5
FORMAT_FILE = "format.json"
COMMIT = "commit"
"""A column that every kind can be asked for: the number of the commit that brought the event."""
_KEYS = {"documents": "version", "extractions": "key"}
"""What each of the large kinds is looked up by."""
_MOST_SEEN, _MOST_KEPT, _A_FEW = 1000, 16, 32
T = TypeVar("T")


class _View(NamedTuple):
    packing: bytes | None
    segments: list[Segment]


_seen: dict[Path, _View] = {}
"""What any reader in this process last found, for the next to start from."""


class _Kept:
    """What this process has worked out of a log, each thing with the segments that it comes from."""

    def __init__(self, log: Path) -> None:
        self.verified = Verified(log)
        self._things: dict[Hashable, tuple[Sequence[Segment], Any]] = {}

    def advanced(
        self, name: Hashable, segments: Sequence[Segment], step: Callable[[T | None, Sequence[Segment]], T]
    ) -> T:
        """`step` gets the thing so far, if that comes from the first of these segments, and the others."""
        earlier, thing = self._things.get(name, ([], None))
        if segments[: len(earlier)] != earlier:
            earlier, thing = [], None
        if thing is None or len(segments) > len(earlier):
            self._things[name] = segments, (thing := step(thing, segments[len(earlier) :]))
        return cast("T", thing)


_kept = lru_cache(maxsize=_MOST_KEPT)(_Kept)


class Log:
    """Under a reader's paths, it gives only the events that they may see."""

    def __init__(self, paths: Paths) -> None:
        self.paths, self.folder = paths, paths.log
        self.packing_file = paths.log / "packing"
        """Gets a new content before replaced folders are deleted, so that readers know to list them again."""
        self._format_file = paths.log / FORMAT_FILE
        self._known = _seen.get(self.folder, _View(None, []))
        """Segments never change, so each one's checksums are read once."""
        self._holder: int | None = None
        if self.exists():
            read_format(self.folder)

    @cached_property
    def _lock(self) -> FileLock:
        return commit_lock(self.paths)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """To be held from reading the log to committing what follows from that. Nobody else appends meanwhile."""
        if self._holder == get_ident():
            yield
            return
        with self._lock:
            self._known, self._holder = self._view(), get_ident()
            try:
                yield
            finally:
                self._holder = None

    def exists(self) -> bool:
        return self._format_file.exists()

    def identity(self) -> str | None:
        """Tells this log, and its copies, from all others."""
        return read_format(self.folder).get("id") if self.exists() else None

    def commit(self, **events: Sequence[Mapping[str, Any]]) -> None:
        """Append events of any kinds, all or none. No events, no segment."""
        files = {}
        for kind, rows in events.items():
            if rows:
                pl.DataFrame(rows, schema=schema.events.EVENTS[kind]).write_parquet(
                    buffer := BytesIO(), row_group_size=ROW_GROUP
                )
                files[kind] = buffer.getvalue()
        if files or not self.exists():
            with self.locked():
                self.verify_if_in_doubt()
                self._require_end()
                self.stamp_format()
                if files:
                    self._append(files)

    def head(self, kind: str) -> str | None:
        """Names the newest events of a kind; it changes whenever one is added."""
        if self.paths.screen and kind in (heads := self.paths.screen().heads):
            return heads[kind]
        return next((one.heads[kind] for one in reversed(self.segments()) if kind in one.heads), None)

    def length(self) -> int:
        """The number of the last commit."""
        return segments[-1].place.last if (segments := self.segments()) else 0

    def mark(self, number: int) -> object:
        """Differs if the commit of this number has become another, or has been packed."""
        return next((one.checksums for one in reversed(self.segments()) if one.place.first <= number), None)

    def read(
        self, kind: str, *where: pl.Expr, columns: Sequence[str] = (), after: int = 0, until: int | None = None
    ) -> pl.DataFrame:
        """The events of a kind, oldest first, from the commits after one number and up to another.

        Each of `where` tests an event by itself. One that tests only its key spares opening the other segments.
        """
        asked = {*columns, *(name for test in where for name in test.meta.root_names())}
        by_key = [test for test in where if set(test.meta.root_names()) == {_KEYS.get(kind)}]

        def collect(segments: list[Segment], until: int) -> pl.DataFrame:
            segments = [one for one in segments if kind in one.checksums]
            chosen = [one for one in segments if one.place.last > after and one.place.first <= until]
            is_cut = chosen and (chosen[0].place.first <= after or chosen[-1].place.last > until)
            is_numbered = bool(is_cut) or COMMIT in asked
            if by_key and chosen and not after:
                events = _scan_rows(chosen, kind, self._keys(segments, kind).filter(*by_key), is_numbered)
            else:
                events = scan(chosen, kind, is_numbered=is_numbered)
            events = self._screened(
                kind, events.filter(pl.col(COMMIT).is_between(after + 1, until)) if is_cut else events
            )
            return (
                (events.filter(*where) if where else events).select(columns or [*schema.events.EVENTS[kind]]).collect()
            )

        return self._reading(collect, until)

    def current(self, kind: str, until: int | None = None, *, is_numbered: bool = False) -> pl.DataFrame:
        """The newest listing or activation of each document that has not been removed, sorted by document."""

        def advance(rows: pl.DataFrame | None, added: Sequence[Segment]) -> pl.DataFrame:
            return _updated(rows, scan(added, kind, is_numbered=True).collect())

        def collect(segments: list[Segment], until: int) -> pl.DataFrame:
            chosen = [one for one in segments if kind in one.checksums]
            if chosen and chosen[-1].place.last > until:
                return _updated(None, self.read(kind, columns=[*schema.events.EVENTS[kind], COMMIT], until=until))
            # Polars lets only one thread at a time use a frame in some ways.
            rows = _kept(self.folder).advanced(("current", kind), chosen, advance).clone()
            return self._screened(kind, rows.lazy()).collect() if self.paths.screen else rows

        rows = self._reading(collect, until)
        return rows if is_numbered else rows.drop(COMMIT)

    def keys(self, kind: str) -> pl.Series:
        """The version of every document, or the key of every extraction. A reader's paths hide none."""

        def collect(segments: list[Segment], _: int) -> pl.DataFrame:
            chosen = [one for one in segments if kind in one.checksums]
            return self._keys(chosen, kind) if chosen else pl.DataFrame(schema={_KEYS[kind]: pl.String})

        return self._reading(collect, None)[_KEYS[kind]]

    def _reading(self, collect: Callable[[list[Segment], int], pl.DataFrame], until: int | None) -> pl.DataFrame:
        while True:
            view = self._view()
            until = view.segments[-1].place.last if until is None and view.segments else until or 0
            try:
                return collect(view.segments, until)
            except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
                if self._packing() == view.packing:
                    self.verify(afresh=True)
                    raise

    def _screened(self, kind: str, events: pl.LazyFrame) -> pl.LazyFrame:
        """After the segments are chosen, so that the screen has seen them all."""
        if self.paths.screen and (hidden := self.paths.screen()):
            return events.filter(hidden.tests.get(kind, True)).with_columns(hidden.columns.get(kind, ()))
        return events

    def _keys(self, segments: list[Segment], kind: str) -> pl.DataFrame:
        """Each event's key, with the first commit of its `segment` and its `row` there."""

        def advance(keys: pl.DataFrame | None, added: Sequence[Segment]) -> pl.DataFrame:
            parts = [
                scan([one], kind, is_numbered=False)
                .select(_KEYS[kind], segment=pl.lit(one.place.first, pl.Int64))
                .with_row_index("row")
                for one in added
            ]
            keys = pl.concat([*([] if keys is None else [keys]), pl.concat(parts).collect()], rechunk=False)
            return keys.rechunk() if keys.n_chunks() > _A_FEW else keys

        return _kept(self.folder).advanced(("keys", kind), segments, advance).clone()

    def damaged(self, *, afresh: bool = True) -> list[Path]:
        """The files that are missing, or differ from what was committed.

        Unless `afresh`, a segment that this process has found whole is read again only if it has been written since.
        """
        verified = _kept(self.folder).verified
        is_whole = None if afresh or self.paths.damage_seen.exists() else verified.has
        while True:
            view = self._listed(but=is_whole)
            found = [file for segment in view.segments for file in verified.check(segment)]
            found += [self._format_file] if not self.exists() and find_places(self.folder) else []
            if self._packing() == view.packing:
                with suppress(OSError):
                    if found:
                        self.paths.damage_seen.touch()
                    elif self.paths.damage_seen.exists():
                        self.paths.damage_seen.unlink()
                return found

    def verify(self, *, afresh: bool = False) -> None:
        for file in self.damaged(afresh=afresh):
            raise damage(file)
        self._require_end()

    def is_only_short(self) -> bool:
        """Whether it is whole but for its last commits, as is a backup that was put in its place."""
        return self.exists() and bool(self._lacking()) and not self.damaged()

    def _lacking(self) -> int:
        end = read_end(self.paths)
        lacking = end.get("length", 0) - self.length()
        return int(lacking) if lacking > 0 and self.identity() in (None, end["id"]) else 0

    def _require_end(self) -> None:
        if lacking := self._lacking():
            raise cut_short(self.folder, self.length(), self.length() + lacking)

    def note_end(self) -> None:
        """Not synced: a note that is behind, or lost, does no harm."""
        with self.locked(), suppress(OSError):
            end = {"id": self.identity(), "length": self.length(), "purges": self.head("purges")}
            self.paths.log_end.write_text(json.dumps(end))

    def verify_if_in_doubt(self) -> None:
        """Checksums take too long for every commit, but no answer may rest on a log known to be damaged."""
        if self.paths.damage_seen.exists():
            self.verify()

    def segments(self) -> list[Segment]:
        return self._view().segments

    def _view(self) -> _View:
        view = self._known
        if self._holder == get_ident():
            return view
        try:
            view = self._extended(view) if view.segments and _is_intact(view.segments[-1]) else self._listed()
        except KgError:
            view = self._listed()
        if view.packing != self._packing():
            view = self._listed()
        # A thread that holds the lock may have appended meanwhile.
        if self._holder is None:
            if len(_seen) > _MOST_SEEN:
                _seen.clear()
            self._known = _seen[self.folder] = view
        return view

    def _extended(self, view: _View) -> _View:
        added, number = [], view.segments[-1].place.last + 1
        while (self.folder / (place := Place(number, number)).name).is_dir():
            added.append(open_segment(self.folder, place))
            number += 1
        return view._replace(segments=view.segments + added) if added else view

    def _listed(self, but: Callable[[Place], bool] | None = None) -> _View:
        failures = 0
        while True:
            packing = self._packing()
            try:
                places = list_places(self.folder)[0]
                segments = [open_segment(self.folder, place) for place in places if not (but and but(place))]
            except KgError:
                # A listing may miss a folder that is added or deleted meanwhile, and yet show a later one.
                if (failures := failures + (self._packing() == packing)) > 2:
                    raise
            else:
                if self._packing() == packing:
                    return _View(packing, segments)

    def _packing(self) -> bytes | None:
        try:
            return self.packing_file.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def stamp_format(self) -> None:
        """Before each write, under the lock, so that an older release refuses the log rather than drop what is new."""
        if not self.exists() and not self.segments():
            self.folder.mkdir(exist_ok=True)
            write_format(self.folder, None)
        elif (found := read_format(self.folder))["format"] < FORMAT:
            write_format(self.folder, found.get("id"))

    def _append(self, files: dict[str, bytes]) -> None:
        # One name will do under the lock, and what a crash left there is found without listing the log.
        place, scratch = Place(number := self.length() + 1, number), self.folder / f"{SCRATCH}segment"
        writers = {kind: partial(_write, content) for kind, content in files.items()}
        prepare_segment(scratch, writers, {"at": datetime.now(UTC).isoformat()})
        scratch.rename(self.folder / place.name)
        self._known = self._known._replace(segments=[*self._known.segments, open_segment(self.folder, place)])
        sync_folder(self.folder)
        self.note_end()


def read_format(log: Path) -> dict[str, Any]:
    about = read_about(log / FORMAT_FILE, "format")
    if not isinstance(found := about["format"], int) or found < 1:
        raise damage(log / FORMAT_FILE)
    if found > FORMAT:
        raise KgError(f"{log} has format {found}, and this kg reads format {FORMAT}. Upgrade kg-pipeline to open it.")
    if len(about) > 1 and not RANDOM_NAME.fullmatch(str(about.get("id"))):
        raise damage(log / FORMAT_FILE)
    return about


def write_format(log: Path, identity: str | None) -> None:
    with replacing(log / FORMAT_FILE) as file:
        file.write(json.dumps({"format": FORMAT, "id": identity or uuid4().hex}).encode())
    sync_folder(log.parent)


def read_end(paths: Paths) -> dict[str, Any]:
    """The log's `id`, `length` and head of `purges`, as of its last write. Empty if that is not known."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        end = json.loads(paths.log_end.read_bytes())
        return {"id": end["id"], "length": int(end["length"]), "purges": end["purges"]}
    return {}


def cut_short(log: Path, length: int, reached: int) -> DamageError:
    state = f"ends with commit {length}" if length else "is gone"
    return DamageError(f"{log} {state}, but had reached commit {reached}. {REPAIR}")


def scan(segments: Sequence[Segment], kind: str, *, is_numbered: bool) -> pl.LazyFrame:
    declared = schema.events.EVENTS[kind] | {COMMIT: pl.Int64()}
    parts = []
    for is_packed, group in groupby(
        (one for one in segments if kind in one.checksums), lambda one: one.place.generation > 0
    ):
        # A column that a later release adds is null in the segments from before it.
        part = pl.scan_parquet(
            [one.file(kind) for one in group],
            schema=declared,
            glob=False,
            include_file_paths="file" if is_numbered and not is_packed else None,
            hive_partitioning=False,
            missing_columns="insert",
            cast_options=pl.ScanCastOptions(missing_struct_fields="insert"),
        )
        if is_numbered and not is_packed:
            number = pl.col("file").str.extract(r"([0-9]{12})[/\\][^/\\]+$").cast(pl.Int64)
            part = part.with_columns(number.alias(COMMIT)).drop("file")
        parts.append(part)
    return pl.concat(parts) if parts else pl.LazyFrame(schema=declared)


def _scan_rows(segments: Sequence[Segment], kind: str, found: pl.DataFrame, is_numbered: bool) -> pl.LazyFrame:
    """At least these rows of these segments."""
    spans = found.group_by("segment").agg(first=pl.min("row"), last=pl.max("row"))
    rows = {segment: (first, last + 1 - first) for segment, first, last in spans.iter_rows()}
    chosen = [one for one in segments if one.place.first in rows]
    if not 0 < len(chosen) <= _A_FEW:
        return scan(chosen, kind, is_numbered=is_numbered)
    return pl.concat(scan([one], kind, is_numbered=is_numbered).slice(*rows[one.place.first]) for one in chosen)


def _updated(rows: pl.DataFrame | None, events: pl.DataFrame) -> pl.DataFrame:
    """Each document's newest event, less removals, given those from before these events."""
    is_there = pl.col("version").is_not_null()
    if rows is None or events.height > _A_FEW:
        # Nested columns are gathered thirty times as fast from one piece as from many.
        events = (events if rows is None else pl.concat([rows, events])).rechunk()
        return events.filter(pl.col("document").is_last_distinct(), is_there).sort("document")
    newest, names = events.filter(pl.col("document").is_last_distinct()).sort("document"), rows["document"]
    parts, start = [], 0
    for n, place in enumerate(names.search_sorted(newest["document"], "left")):
        parts += [rows[start:place], *([newest[n]] if newest["version"][n] is not None else [])]
        start = place + (place < rows.height and names[place] == newest["document"][n])
    return pl.concat([*parts, rows[start:]]).rechunk()


def now() -> str:
    """For an event's `at`: local time with its offset, so that its day is the one on which its author made it."""
    return datetime.now().astimezone().isoformat(timespec="seconds")


def _is_intact(segment: Segment) -> bool:
    """A log that was deleted or restored meanwhile is read afresh."""
    return open_segment(segment.folder.parent, segment.place) == segment


def _write(content: bytes, file: BinaryIO) -> None:
    file.write(content)
