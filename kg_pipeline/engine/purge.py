"""Erasing a document from the log: the one exception to append-only. All of this needs the run lock."""

import json
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import polars as pl

from kg_pipeline.config.addresses import is_remote
from kg_pipeline.engine.backlog import Backlog, extractors_of, logged_documents
from kg_pipeline.engine.batches import gather
from kg_pipeline.engine.changed_files import by_id
from kg_pipeline.engine.looks import Look
from kg_pipeline.engine.plan import WRITING
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.salvage import found_in
from kg_pipeline.engine.stages.source_documents import Changes, look_at_sources
from kg_pipeline.engine.stages.vector_projection import discard
from kg_pipeline.extract.agent_files.llm import InstructedModel
from kg_pipeline.extract.llm.extractor import LanguageModel
from kg_pipeline.extract.plan import plan_extraction
from kg_pipeline.resolve.entities import exact_id
from kg_pipeline.schema.errors import KgError, NotFoundError, did_you_mean
from kg_pipeline.schema.tables import among
from kg_pipeline.sources.remote.mirror import forget_others, leftovers
from kg_pipeline.store.compaction import Edit, pack, sweep
from kg_pipeline.store.derived import drop_views
from kg_pipeline.store.files import SCRATCH, remove_own
from kg_pipeline.store.locks import views_lock
from kg_pipeline.store.log import COMMIT, Log, now
from kg_pipeline.store.paths import path_of
from kg_pipeline.store.replay import Life, heirs_of, lives_of, with_other_names
from kg_pipeline.store.segments import STRAY, copies_within, is_of_a_segment, strays

_COUNTED = ("extractions", "replies", "messages", "judgements")
_OF_A_LOG = ("format.json", "replies.journal", "plan.json", "outcome.json", "ledger.json")


@dataclass
class Erasure:
    names: list[str]
    doomed: dict[str, pl.Expr]
    """Which events of each kind go."""
    kept: list[dict[str, Any]]
    """Its chunks that another document has too."""
    within: Callable[[pl.Expr], pl.Expr]
    """Whether an id meant this document at the time of an event."""
    heirs: dict[str, Life]
    """By its last version, where it lives on under another name."""

    def report(self, log: Log) -> dict[str, Any]:
        counts = {kind: log.read(kind, where, columns=[COMMIT]).height for kind, where in self.doomed.items()}
        shown = {"versions": counts["documents"], **{kind: counts[kind] for kind in _COUNTED}}
        return {"documents": self.names, **shown, "kept": self.kept, "untouched": list(_untouched(log))}


def _untouched(log: Log) -> Iterator[str]:
    for path in (*log.paths.foreign(), *strays(log.folder, log.paths.batches)):
        yield path.relative_to(log.paths.root).as_posix()


def plan_erasure(project: Project, name: str) -> Erasure:
    """`name` is a document's id, or a folder or a file that documents came from."""
    log = project.log
    for folder in copies_within(log.folder, log.paths.batches):
        raise KgError(f"{folder} is no part of the log, and would keep any copy of the document. {STRAY}")
    gather(project)
    project.replies.settle()
    sweep(log)
    log.verify(afresh=True)
    lives, changes = lives_of(log), look_at_sources(project, Look(project.paths.root, project.settings))
    # From here on, all of them.
    changes = changes._replace(listings=by_id(changes.table))
    gone = {life for life in lives if life.id not in changes.listings or life.removed < float("inf")}
    named, redacted = _named(name, lives, changes)
    erased = with_other_names(log, lives, named, gone)
    _require_unread(project, erased, changes)

    survivors = set(lives) - set(erased)
    versions = {one for life in erased for one in life.versions} - {one for life in survivors for one in life.versions}
    versions |= (private := {one for life in redacted for one in life.versions} & changes.private.keys())
    listings = changes.table
    backlog = Backlog(project, listings, changes.reread.reading.documents)
    pending = [(plan.document.id, job) for plan in backlog.plans for job in plan.jobs()]
    is_its = _among("version", versions)
    unlogged = pl.Series([one.text for one in changes.reread.reading.documents.values()], dtype=pl.String)
    uses = _uses(log)
    others = pl.DataFrame(
        [(document, job.key) for document, job in pending], {"document": str, "key": str}, orient="row"
    )
    others = pl.concat([uses.filter(~is_its).select("document", "key"), others])
    asked = {job.extractor.subject(job.view) for _, job in pending if isinstance(job.extractor, LanguageModel)}
    needed, asked = _of_others(project, set(others["key"]), asked, versions)
    stretches = defaultdict(list)
    for life in erased:
        stretches[life.start, life.until].append(life.id)

    def within(document: pl.Expr) -> pl.Expr:
        spans = (document.is_in(ids) & pl.col(COMMIT).is_between(*span, "left") for span, ids in stretches.items())
        return pl.any_horizontal(document.is_in([]), *spans).fill_null(False)

    about = pl.col("body").str.json_path_match("$.decision.document")
    # One from before the log first lists its document was spared by an earlier purge, and is weighed again.
    starts = {life.id: life.start for life in reversed(lives)}
    is_left = pl.col(COMMIT) < about.replace_strict(starts, default=log.length() + 1, return_dtype=pl.Int64)
    is_sent = within(about) | (is_left & (about != "")).fill_null(False)
    cites = pl.col("body").str.json_path_match("$.decision.cites")
    if quoted := [json.dumps(life.id, ensure_ascii=False) for life in erased]:
        is_sent |= cites.str.contains_any(quoted).fill_null(False)
    is_sent &= ~_among("key", _standing_in(log, is_sent, _among("version", listings["version"]), unlogged))
    is_judged = pl.any_horizontal(within(pl.col(side).struct.field("document")) for side in ("left", "right"))
    heirs = {
        life.versions[-1]: heir for life, heir in heirs_of(log, lives, gone & set(erased)).items() if heir in survivors
    }
    anchor = pl.col("anchor").struct
    is_judged |= within(anchor.field("document")) & ~anchor.field("version").is_in(list(heirs))
    names = sorted({life.id for life in (*erased, *redacted)})
    is_judged |= pl.any_horizontal(_is_the_document(side, erased) for side in ("left", "right"))
    only_its = _names_only_in(log, is_its, unlogged)
    is_judged |= pl.any_horizontal(
        pl.col(side).struct.field("name").is_in(only_its) for side in ("left", "right")
    ).fill_null(False)
    judged = log.read("judgements", is_judged, columns=["id"])["id"]
    doomed = {
        "documents": is_its,
        "listings": within(pl.col("document")) | _among("version", private),
        "activations": within(pl.col("document")) | is_its,
        "extractions": ~_among("key", needed),
        "replies": ~_among("chunk", asked),
        "messages": is_sent,
        "deliveries": _among("key", log.read("messages", is_sent, columns=["key"])["key"]),
        "judgements": _among("id", judged) | _among("undoes", judged),
    }
    return Erasure(names, doomed, _shared(uses.filter(is_its), others), within, heirs)


def _named(name: str, lives: list[Life], changes: Changes) -> tuple[list[Life], list[Life]]:
    """Those that go whole, and those that are still read and lose only their versions with a secret."""
    own = [life for life in lives if life.id == name]
    # An id that leads into its file may hold others, as one mail of a mailbox holds its attachments.
    if not own or any(_is_at(source, name) for life in own for source in life.sources):
        own = [life for life in lives if any(_is_at(name, one) for one in (life.id, *life.sources))]
    if not own:
        hint = did_you_mean(name, {life.id for life in lives}) or " A file's id is its path in the workspace."
        raise NotFoundError(f'The log has no document "{name}".{hint}')
    private = [life for life in own if not changes.private.keys().isdisjoint(life.versions)]
    for listed in (changes.listings[life.id] for life in own if life.id in changes.listings):
        if private:
            still_read = [life for life in private if life.id in changes.listings]
            return [life for life in private if life.id not in changes.listings], still_read
        source, document = listed["source"], listed["document"]
        if is_remote(source):
            raise KgError(
                f"{document} was still there at the last poll, so a run would read it again. "
                "Delete it there or list it in .kgignore, and run `kg run --thorough` first."
            )
        if source == document:
            raise KgError(f"{document} still exists, so a run would read it again. Delete it first.")
        raise KgError(
            f'{source} still holds "{document}", so a run would read it again. Take it out of that file first.'
        )
    return own, []


def _is_at(place: str, name: str) -> bool:
    """Whether an id or a path is this place, or in it. "notes" does not hold "notes-2026.md"."""
    return name == place or name.startswith((place,) if place.endswith(("/", "#")) else (f"{place}/", f"{place}#"))


def _require_unread(project: Project, erased: list[Life], changes: Changes) -> None:
    """A file that a run has seen and passed over may stay. One that it does not look at may have been forgotten."""
    reading = changes.reread.reading
    seen = {place for place, _ in (*reading.withheld, *reading.skipped)}

    def is_seen(name: str) -> bool:
        return name in changes.reread.digests.of or any(_is_at(place, name) for place in seen)

    for name in {life.id for life in erased if life.id in life.sources} - changes.listings.keys():
        if not is_remote(name) and (project.paths.root / name).exists() and not is_seen(name):
            raise KgError(f"{name} still exists, though it is not read. Delete it first.")
    # The copies of a source that was taken out go with the rest.
    root, dropped = project.paths.root, set(chain(*leftovers(project.paths.root, project.settings.remotes).values()))
    for name in sorted({one for life in erased for one in life.sources if is_remote(one)} - dropped):
        if path_of(root, name).is_file() and not is_seen(name):
            raise KgError(f"The mirror still has a copy of {name}. Run `kg run` first, which deletes it.")


def _of_others(project: Project, keys: set[str], asked: set[str], versions: set[str]) -> tuple[set[str], set[str]]:
    """The keys of extractions and the chunks of replies that stay, given those that are in use.

    A run that failed or was cut short leaves more, and nothing says whose. It stays if it is shown to be another's.
    """
    log = project.log
    found = log.read("extractions", columns=["key", "chunk"])
    replies = log.read("replies", columns=["chunk", "model"])
    asked |= set(found.filter(_among("key", keys))["chunk"].drop_nulls())
    is_its = _among("version", versions)
    used = _uses(log).filter(is_its)["key"]
    its = found.filter(_among("key", used))["chunk"].drop_nulls()
    unclaimed = replies.filter(~_among("chunk", [*asked, *its]))
    if unclaimed.is_empty() and found.filter(~_among("key", [*keys, *used])).is_empty():
        return keys, asked

    extractors = [one for one in extractors_of(project) if not isinstance(one, LanguageModel)]
    for model in set(unclaimed["model"]):
        llm = project.settings.llm.model_copy(update={"model": model})
        settings = project.settings.model_copy(update={"llm": llm})
        extractors.append(InstructedModel(settings, project.ontology, project.replies, project.progress))
    for document in logged_documents(project, log.read("documents", ~is_its, columns=["version"])["version"].to_list()):
        for job in plan_extraction(document, extractors).jobs():
            keys.add(job.key)
            if isinstance(job.extractor, LanguageModel):
                asked.add(job.extractor.subject(job.view))
    asked |= _quoting_others(log, set(unclaimed["chunk"]) - asked, is_its)
    return keys | set(found.filter(_among("chunk", asked))["key"]), asked


def _quoting_others(log: Log, chunks: set[str], is_its: pl.Expr) -> set[str]:
    """For replies to a prompt of the past, which cannot be asked again: by whose words they quote."""
    written = pl.col("content").str.extract_all(r'"quote":\s*"[^"\\]{12,}').alias("quote")
    quotes = log.read("replies", _among("chunk", chunks), columns=["chunk", "content"]).select("chunk", written)
    quotes = quotes.explode("quote").drop_nulls().with_columns(pl.col("quote").str.replace(r'^"quote":\s*"', ""))
    if quotes.is_empty():
        return set()
    its, theirs = (found_in(_texts(log, where), quotes["quote"]) for where in (is_its, ~is_its))
    return set(quotes.filter(_among("quote", theirs - its))["chunk"]) - set(
        quotes.filter(_among("quote", its - theirs))["chunk"]
    )


def erase(project: Project, erasure: Erasure) -> None:
    """One rename erases it all, and records that. What is derived is then stale, and any run mends it."""
    log = project.log
    for stage in WRITING:
        project.derived.forget(stage.name)
    edits: dict[str, Edit] = {kind: _without(where) for kind, where in erasure.doomed.items()}
    edits["emits"] = lambda emits: emits.with_columns(
        pl.when(~erasure.within(pl.col(name))).then(name) for name in ("src_document", "tgt_document")
    )
    edits["judgements"] = lambda events: _moved(
        _forgetting(events.filter(~erasure.doomed["judgements"]), erasure), erasure.heirs
    )
    with log.locked():
        for path in [*log.paths.caches(), *log.paths.state.glob(f"{SCRATCH}*"), *log.folder.glob(f"{SCRATCH}*")]:
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        discard(project)
        forget_others(log.paths.root, project.settings.remotes)
        # Nobody can say whose text damaged bytes hold.
        remove_own(log.paths.set_aside, lambda name: is_of_a_segment(name) or name in _OF_A_LOG)
        record = pl.LazyFrame({"at": [now()], COMMIT: [log.length()]})
        edits["purges"] = lambda earlier: pl.concat([earlier, record])
    # No view is built from the log until that is rid of the document.
    with views_lock(log.paths):
        drop_views(log.paths)
        pack(log, log.segments(), edits)
    # An id that another document has by now may be left with the activation of a third.
    listed = log.current("listings")["document"]
    unlisted = log.current("activations").filter(~_among("document", listed))
    log.commit(activations=unlisted.select("document").to_dicts())


def _forgetting(judgements: pl.LazyFrame, erasure: Erasure) -> pl.LazyFrame:
    """A review of an answer has hashes of what its request said, from which an amount could be guessed."""
    is_old_name = pl.col("anchor").struct.field("version").is_in(list(erasure.heirs)).fill_null(False)
    cited = pl.col("documents").list.set_intersection(pl.lit(erasure.names, pl.List(pl.String)))
    has_cited = pl.when(cited.list.len() > 0).then(erasure.within(cited.list.first())).otherwise(False)
    blank = pl.col("seen").str.replace_all(r'"[0-9a-f]{16}"', '""')
    return judgements.with_columns(
        seen=pl.when(has_cited & ~is_old_name).then(blank).otherwise("seen"),
        documents=pl.when(has_cited).then(pl.col("documents").list.set_difference(cited)).otherwise("documents"),
    )


def _moved(judgements: pl.LazyFrame, heirs: dict[str, Life]) -> pl.LazyFrame:
    """Erasing a file's old name must not lift a decline that has followed it."""
    if not heirs:
        return judgements
    version = pl.field("version")
    document = version.replace_strict({old: one.id for old, one in heirs.items()}, default=pl.field("document"))
    salt = pl.field("salt").fill_null(pl.when(version.is_in(list(heirs))).then(version))
    present = version.replace({old: one.versions[0] for old, one in heirs.items()})
    return judgements.with_columns(pl.col("anchor").struct.with_fields(document=document, version=present, salt=salt))


def _without(where: pl.Expr) -> Edit:
    return lambda events: events.filter(~where)


def _among(column: str, values: Iterable[str]) -> pl.Expr:
    return among(column, values).fill_null(False)


def _is_the_document(side: str, lives: list[Life]) -> pl.Expr:
    ids = [exact_id("document", life.id) for life in lives if life.until == float("inf")]
    return pl.col(side).struct.field("entity").is_in(ids).fill_null(False)


def _names_only_in(log: Log, is_its: pl.Expr, unlogged: pl.Series) -> list[str]:
    """Of the names that people have judged, those that these versions have, and no other document or emit."""
    sides = log.read("judgements", columns=["left", "right"])
    if not (names := sorted({one["name"] for side in sides for one in side if one and one["name"]})):
        return []

    def found(texts: pl.Series) -> set[str]:
        lower = found_in(texts.str.to_lowercase(), {name.lower() for name in names})
        return {name for name in names if name.lower() in lower}

    emitted = {name for ends in log.read("emits", columns=["src", "tgt"]).iter_rows() for name in ends}
    return sorted(found(_texts(log, is_its)) - found(_texts(log, ~is_its)) - found(unlogged) - emitted)


def _standing_in(log: Log, is_sent: pl.Expr, present: pl.Expr, unlogged: pl.Series) -> pl.Series:
    """The keys of messages that alone keep another document's decision from being sent again, as after a move."""
    messages = log.read("messages", columns=["key", "sender", "body", COMMIT]).select(
        "key", "sender", is_its=is_sent, text=pl.col("body").str.json_path_match("$.decision.text")
    )
    alone = messages.filter(pl.col("is_its").all().over("sender", "text")).drop_nulls("text")
    if alone.is_empty():
        return alone["key"]
    return alone.filter(_among("text", found_in(pl.concat([_texts(log, present), unlogged]), alone["text"])))["key"]


def _texts(log: Log, where: pl.Expr) -> pl.Series:
    return log.read("documents", where, columns=["text"])["text"]


def _uses(log: Log) -> pl.DataFrame:
    """Each `key` that any activation has ever named, with its `document`, its `version`, and a chunk's span."""
    activations = log.read("activations").rechunk().drop_nulls("version")
    chunks = activations.select("document", "version", "chunks").explode("chunks").unnest("chunks")
    uses = pl.concat([chunks, activations], how="diagonal").select("document", "version", "start", "end", key="keys")
    return uses.explode("key").drop_nulls("key")


def _shared(own: pl.DataFrame, others: pl.DataFrame) -> list[dict[str, Any]]:
    sharers = defaultdict(set)
    both = own.drop_nulls("start").join(others.unique().rename({"document": "other"}), on="key")
    for document, start, end, other in both.select("document", "start", "end", "other").iter_rows():
        sharers[document, start, end].add(other)
    return [
        {"document": document, "start": start, "end": end, "shared_with": sorted(names)}
        for (document, start, end), names in sorted(sharers.items())
    ]
