"""A whole log, made from what is left of a damaged one and from a backup. All of this needs both locks."""

import os
import shutil
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from uuid import uuid4

import polars as pl

from kg_pipeline.resolve.entities import exact_id
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.events import EVENTS
from kg_pipeline.store.compaction import sweep
from kg_pipeline.store.damage import KINDS, Remains, in_order, read_spares
from kg_pipeline.store.derived import Derived, Receipt
from kg_pipeline.store.files import SCRATCH, sync_folder, sync_folders_above, synced
from kg_pipeline.store.log import COMMIT, FORMAT_FILE, Log, now, read_end, write_format
from kg_pipeline.store.paths import Paths, refuse_links
from kg_pipeline.store.segments import ROW_GROUP, Place, prepare_segment

Events = dict[str, pl.LazyFrame]
_KEYS = pl.concat_list("keys", pl.col("chunks").list.eval(pl.element().struct.field("keys").explode()))


class Salvage:
    """Nothing is written before `commit`."""

    def __init__(self, paths: Paths) -> None:
        self.paths, self.own = paths, Remains(paths.log)
        self.published = Derived(paths).receipt("graph_projection")
        built = self.published.details if self.published else {}
        end = read_end(paths)
        if end and self.own.identity not in (None, end["id"]):
            end, built = {}, {}
        self.identity: str | None = self.own.identity or end.get("id")
        self.own.extend_to(end.get("length") or built.get("log", 0))
        self.events: Events = {kind: self.own.events(kind) for kind in EVENTS}
        self.holes = {kind: set(self.own.holes[kind]) for kind in EVENTS}
        """What is lost for good."""
        self.doubted = self.holes
        """What may be incomplete."""
        self.restored: dict[str, int] = {}
        self.is_backup_older_than_purge = False
        self._purge: str | None = self.own.heads.get("purges") or end.get("purges") or built.get("purges")
        """Names the last purge. It is known from beside the log too, since a purge leaves the log in one folder."""
        self.is_older_than_purge = 1 in self.own.times and self._purge != self.own.heads.get("purges")
        """The log itself is, so it is a backup that was put there."""
        if self.is_needed and (receipt := Derived(paths).receipt("consolidated_entities")):
            self._draw_on_spares(receipt)

    @property
    def is_needed(self) -> bool:
        """Whether any segment has to be written."""
        damaged = set(self.own.damaged) - {self.paths.log / FORMAT_FILE}
        return bool(damaged or self.own.gone or self.restored)

    def _draw_on_spares(self, receipt: Receipt) -> None:
        about = receipt.details.get("spares")
        if not about or self.identity not in (None, about["id"]) or about["heads"]["purges"] != self._purge:
            return
        for kind, events in read_spares(Derived(self.paths), receipt):
            found = events.filter(pl.col(COMMIT).is_in(list(self.holes[kind])))
            self.events[kind] = in_order(self.events[kind], found.lazy())
            self.holes[kind] -= set(range(about["length"] + 1))
            if about["heads"][kind] == self.own.heads.get(kind):
                # No commit that is still described has brought any since.
                self.holes[kind] -= self.own.times.keys()
            if kind == "judgements" and self.own.gone <= set(found[COMMIT]):
                # They are committed with nothing else.
                for holes in self.holes.values():
                    holes -= self.own.gone

    def draw_on(self, backup: Remains) -> None:
        """Take what the backup has and the log lacks. Commits keep their numbers, however each is packed."""
        shared = self._shared_with(backup)
        purges = [copy.events("purges").collect().height for copy in (self.own, backup)]
        self.is_backup_older_than_purge = self._purge not in (None, backup.heads.get("purges")) or purges[0] > purges[1]
        for holes in self.holes.values():
            holes.update(range(self.own.length + 1, shared + 1))
        self.own.extend_to(shared)
        self.identity, self._purge = self.identity or backup.identity, self._purge or backup.heads.get("purges")
        self.own.times = {number: at for number, at in backup.times.items() if number <= shared} | self.own.times
        found: Events = {}
        for kind, events in self.events.items():
            # Not only the holes: an earlier repair may have gone without this backup.
            is_wanted = ~pl.col(COMMIT).is_in(_column(events, COMMIT).unique().implode())
            if self.is_backup_older_than_purge:
                is_wanted = pl.col(COMMIT).is_in(list(self.holes[kind]))
            found[kind] = backup.events(kind).filter(is_wanted, pl.col(COMMIT) <= shared)
        if self.is_backup_older_than_purge:
            self.doubted = {kind: set(holes) for kind, holes in self.holes.items()}
            found = self._unpurged(found, backup)
        for kind, events in found.items():
            self.holes[kind] -= set(range(1, shared + 1)) - backup.holes[kind] if self.holes[kind] else set()
            if count := _column(events, COMMIT).len():
                self.events[kind], self.restored[kind] = in_order(self.events[kind], events), count

    def _shared_with(self, backup: Remains) -> int:
        """Up to which commit the backup is this log's. A commit's time, to the microsecond, is its identity."""
        times = self.own.times
        both = times.keys() & backup.times.keys()
        same = max((number for number in both if times[number] == backup.times[number]), default=0)
        is_other = None not in (self.identity, backup.identity) and self.identity != backup.identity
        if not same and (is_other or (both and not self.identity)):
            is_judged = any(self.holes[kind] or _column(self.events[kind], COMMIT).len() for kind in KINDS)
            way_out = " To take that log instead, move .kg out of the workspace first: it has no judgement or emit."
            raise KgError(
                f"{backup.folder} is a backup of another log. Name one of this workspace.{'' if is_judged else way_out}"
            )
        # A log that was once put back to an older state has gone its own way since.
        return same if max(both, default=0) > same else backup.length

    def _unpurged(self, found: Events, backup: Remains) -> Events:
        """A purge does not record what it erased, so only what is shown to have outlived it comes back."""
        own, published = self.events, pl.DataFrame(schema={"id": pl.String, "text": pl.String})
        if self.published and self.published.details.get("purges") == self._purge:
            published = Derived(self.paths).read(self.published, "documents").select("id", "text")
        old = backup.events("documents")
        versions = [_column(own[kind], "version") for kind in ("documents", "listings", "activations")]
        versions.append(_column(old.join(published.lazy(), on=["id", "text"]), "version"))
        is_kept = _among("version", *versions)
        documents = pl.concat([own["documents"], old.filter(is_kept)])
        ids = [_column(documents, "id"), _column(own["listings"], "document"), published["id"]]
        ids += [_column(events["emits"], "id") for events in (own, found)]
        texts = pl.concat([_column(documents, "text"), published["text"]])

        kept = found | {"documents": found["documents"].filter(is_kept)}
        for kind in ("listings", "activations"):
            kept[kind] = found[kind].filter(_among("document", *ids), is_kept | pl.col("version").is_null())
        keys = _column(pl.concat([own["activations"], kept["activations"]]).select(keys=_KEYS), "keys").explode()
        kept["extractions"] = found["extractions"].filter(_among("key", keys))
        chunks = (_column(events["extractions"], "chunk") for events in (own, kept))
        kept["replies"] = found["replies"].filter(_among("chunk", *chunks))
        ends = ("src_document", "tgt_document")
        kept["emits"] = found["emits"].with_columns(pl.when(_among(end, *ids)).then(end) for end in ends)

        about, said = (pl.col("body").str.json_path_match(f"$.decision.{name}") for name in ("document", "text"))
        sayings = found_in(texts, _column(found["messages"].select(said), "body").drop_nulls())
        kept["messages"] = found["messages"].filter((about.fill_null("") == "") | said.is_in(list(sayings)))

        erased = old.filter(~is_kept)
        sides = pl.concat(found["judgements"].select(side).unnest(side) for side in ("left", "right"))
        names = _column(sides, "name").drop_nulls().str.to_lowercase()
        emitted = [_column(events["emits"], end) for events in (own, found) for end in ("src", "tgt")]
        its, theirs = _column(erased, "text"), pl.concat([texts, *emitted])
        only_its = found_in(its.str.to_lowercase(), names) - found_in(theirs.str.to_lowercase(), names)
        gone = _column(erased.filter(~_among("id", *ids)), "id").to_list()
        is_its = pl.any_horizontal(
            test
            for side in (pl.col("left").struct, pl.col("right").struct)
            for test in (
                side.field("name").str.to_lowercase().is_in(list(only_its)),
                side.field("document").is_in(gone),
                side.field("entity").is_in([exact_id("document", name) for name in gone]),
            )
        )
        judged = _column(found["judgements"].filter(is_its), "id")
        kept["judgements"] = found["judgements"].filter(~_among("id", judged), ~_among("undoes", judged))
        return kept

    def mend(self) -> None:
        """Add the events that make what is left agree with itself, so that the next run does the rest."""
        self._list_again()
        logged = _among("version", _column(self.events["documents"], "version"))
        for kind in ("listings", "activations"):
            self._append(kind, self._current(kind).filter(~logged).select("document"))
        self._forget_extractions()
        if self.doubted["messages"] or self.doubted["armings"]:
            # To a rule that is new, every decision so far is old news.
            self._append("armings", pl.LazyFrame({"triggers": [[]]}, EVENTS["armings"]))
        if self.holes["deliveries"]:
            states = in_order(
                *(self.events[kind].select("key", "state", COMMIT) for kind in ("messages", "deliveries"))
            )
            last = states.filter(pl.col("key").is_last_distinct())
            unsure = last.filter(pl.col(COMMIT) <= max(self.holes["deliveries"]), state="waiting")
            self._append("deliveries", unsure.select("key", state=pl.lit("held"), at=pl.lit(now())))

    def _list_again(self) -> None:
        """A purge finds a document by its listings, so none may be left without."""
        if holes := list(self.doubted["listings"]):
            documents = self.events["documents"].select("version", "source", COMMIT, document="id")
            sources = documents.select("version", "source").unique("version")
            active = self.events["activations"].select("document", "version", COMMIT)
            active = active.join(sources, on="version", how="left", maintain_order="left")
            active = active.with_columns(
                source=pl.when(pl.col("version").is_not_null()).then(pl.coalesce("source", "document"))
            )
            listed = self.events["listings"]
            is_lost = pl.col(COMMIT).is_in(holes) & ~pl.col(COMMIT).is_in(_column(listed, COMMIT).implode())
            is_lost |= pl.col("version").is_not_null() & ~_among("version", _column(listed, "version"))
            is_lost |= pl.col("version").is_null() & (pl.col(COMMIT) >= min(holes))
            again = (one.filter(is_lost).with_columns(stale=False) for one in (documents, active))
            self.events["listings"] = in_order(listed, *again)

    def _forget_extractions(self) -> None:
        """An activation without a recipe is planned again. It keeps the keys that still stand for something."""
        known = _column(self.events["extractions"], "key").implode()
        keys = pl.element().filter(pl.element().is_in(known))
        chunk = pl.element().struct.with_fields(pl.field("keys").list.eval(keys))
        active = self._current("activations")
        # After a redo, what a key stood for before would pass for what is lost.
        if not (self.doubted["extractions"] and _column(self.events["redos"], COMMIT).len()):
            uses = active.select("document", key=_KEYS).explode("key").drop_nulls("key")
            active = active.filter(_among("document", _column(uses.filter(~pl.col("key").is_in(known)), "document")))
        lists = pl.col("keys").list.eval(keys), pl.col("chunks").list.eval(chunk)
        self._append("activations", active.drop("recipe").with_columns(*lists, stale=True))

    def _current(self, kind: str) -> pl.LazyFrame:
        events = self.events[kind].collect().rechunk().lazy()
        return events.filter(pl.col("document").is_last_distinct(), pl.col("version").is_not_null())

    def _append(self, kind: str, events: pl.LazyFrame) -> None:
        last = events.with_columns(pl.lit(self.own.length, pl.Int64).alias(COMMIT))
        self.events[kind] = pl.concat([self.events[kind], last], how="diagonal")

    def commit(self) -> None:
        """One rename puts it in the place of every folder. Until then the log is as damaged as it was, and no more."""
        self.paths.log.mkdir(exist_ok=True)
        write_format(self.paths.log, self.identity)
        if self.is_needed:
            heads = {kind: uuid4().hex for kind, events in self.events.items() if _column(events, COMMIT).len()}
            heads |= {"purges": self._purge} if self._purge else {}
            times = [self.own.times.get(number) for number in range(1, self.own.length + 1)]
            files = {kind: partial(self.events[kind].sink_parquet, row_group_size=ROW_GROUP) for kind in heads}
            prepare_segment(scratch := self.paths.log / f"{SCRATCH}pack", files, {"heads": heads, "times": times})
            scratch.rename(self.paths.log / Place(1, self.own.length, self.own.generation + 1).name)
            sync_folder(self.paths.log)
        sweep(log := Log(self.paths))
        log.note_end()


def set_aside(paths: Paths, files: Iterable[Path]) -> Path | None:
    """Keep these files of the log, as they are, in a new folder. They stay in the log too."""
    folder = paths.set_aside / datetime.now(UTC).strftime("%Y-%m-%dT%H%M%S.%fZ")
    refuse_links(files := [file for file in files if file.is_file()])
    for file in files:
        (kept := folder / file.relative_to(paths.log)).parent.mkdir(parents=True, exist_ok=True)
        try:
            # A link needs no room, and no reading from a failing disk.
            os.link(file, kept)
        except OSError:
            with file.open("rb") as source, synced(kept) as copy:
                shutil.copyfileobj(source, copy)
        sync_folders_above(kept, paths.state)
    return folder if files else None


def found_in(texts: pl.Series, phrases: Iterable[str]) -> set[str]:
    wanted = pl.Series(sorted(set(phrases)), dtype=pl.String)
    return set(texts.str.extract_many(wanted.implode(), overlapping=True).explode().drop_nulls())


def _column(events: pl.LazyFrame, name: str) -> pl.Series:
    return events.select(name).collect().to_series()


def _among(column: str, *values: pl.Series) -> pl.Expr:
    return pl.col(column).is_in(pl.concat(values).implode()).fill_null(False)
