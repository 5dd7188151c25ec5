"""Repairing a damaged log: salvage it, take again from the sources what they can give, and say what is lost."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import polars as pl

from kg_pipeline.engine.batches import drop_rounds, rounds
from kg_pipeline.engine.outbox import HELD, messages_of, queue_messages
from kg_pipeline.engine.plan import DERIVING, STAGES, WRITING, with_following
from kg_pipeline.engine.salvage import Salvage, set_aside
from kg_pipeline.engine.unattended import Unpaid
from kg_pipeline.resolve.decisions import MODEL as EMITTED
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.reports import Progress
from kg_pipeline.schema.results import Notice, Repair
from kg_pipeline.store.backup import last_backup
from kg_pipeline.store.compaction import sweep
from kg_pipeline.store.damage import KINDS, Remains
from kg_pipeline.store.derived import Derived, Receipt, drop_views
from kg_pipeline.store.locks import commit_lock, run_lock, views_lock
from kg_pipeline.store.log import COMMIT, Log
from kg_pipeline.store.paths import Paths
from kg_pipeline.store.replies import read_journal

_LOSSES = {
    "judgements": "reviews and other judgements. If one was an undo, what it took back is in force again.",
    "emits": "emitted decisions. Their callers can send them again.",
    "messages": "messages.",
    "deliveries": "what became of messages.",
    "replies": "replies of the LLM. They are paid for again only if their text has to be extracted again.",
    "redos": "requests to extract again. Repeat one that had not finished.",
    "policies": "earlier versions of the rules.",
    "pins": "which concept model was in use. The one that the settings name is pinned anew.",
    "purges": "the times of purges.",
}
"""The other kinds are made again, and what cannot be is named by its document."""


def accept_short_log(paths: Paths, progress: Progress) -> None:
    """For a rebuild. Later commits keep their numbers, so that a repair can still fill them from any copy."""
    progress.note(f"{paths.log} is older than the workspace. `kg repair --from BACKUP` adds what a later copy has.")
    for one in repair(paths, None, progress, is_from_log=True)["lost"]:
        progress.note(f"Lost: {one['place']}: {one['reason']}")


def repair(paths: Paths, named: Path | None, progress: Progress, *, is_from_log: bool = False) -> Repair:
    """One that `is_from_log` looks at no backup and no source."""
    if not paths.state.is_dir() and not (named := named or last_backup(paths)):
        raise KgError(f"{paths.root} has no log. Start with `kg run`, or restore one with `kg repair --from BACKUP`.")
    with run_lock(paths, progress):
        with views_lock(paths), commit_lock(paths):
            salvage = Salvage(paths)
            journal, torn = read_journal(paths.journal)
            batches = [Paths(batch) for folder in rounds(paths) for batch in folder.glob("*/")]
            broken = [file for folder in rounds(paths) for file in _damaged_in(folder)]
            damaged = [*salvage.own.damaged, *[paths.journal] * bool(torn), *broken]
            gone = [f"commit {span}" for span in _spans(salvage.own.gone)]
            backup = _consult(salvage, named, bool(damaged or gone) and not is_from_log, progress)
            if salvage.is_older_than_purge:
                progress.note("This log is older than a purge, and has what that erased. Repeat the purge.")
            aside = set_aside(paths, damaged)
            if salvage.is_needed:
                salvage.mend()
            if salvage.is_needed or salvage.own.damaged:
                drop_views(paths)
                salvage.commit()
                # What it has kept was read from the log as that was. Until now, it held the spare judgements.
                Derived(paths).forget(DERIVING[0].name)
        sweep(log := Log(paths))
        log.verify(afresh=True)
        # Replies are paid for. What the workers made of them is made again.
        replies = [*journal, *(row for batch in batches if broken for row in _replies_in(batch))]
        if backup and not salvage.is_backup_older_than_purge:
            replies += read_journal(backup / paths.journal.name)[0]
        added = _log_replies(log, replies)
        paths.journal.unlink(missing_ok=True)
        if broken:
            drop_rounds(paths)

        lost = list(_by_commit(salvage))
        if unread := torn - max(added - len(journal), 0) if torn else 0:
            lost.append(_notice("replies", f"up to {unread:,} of a run that was cut short. A run asks again."))
        failures: list[Notice] = []
        if salvage.is_needed:
            try:
                _derive(Unpaid(paths.root, progress), salvage, lost, failures, is_from_log)
            except KgError as error:
                failures.append(_notice("the graph", f"{error} The log is repaired, and a run does the rest."))
    return Repair(
        damaged=[*(file.relative_to(paths.root).as_posix() for file in damaged), *gone],
        backup=str(backup) if backup else None,
        restored=salvage.restored,
        lost=lost,
        set_aside=str(aside) if aside else None,
        failures=failures,
    )


def _consult(salvage: Salvage, named: Path | None, is_damaged: bool, progress: Progress) -> Path | None:
    """The backup that was drawn on. One that was not named is no reason to stop, as a later repair can add it."""
    if not (folder := named or (last_backup(salvage.paths) if is_damaged else None)):
        return None
    try:
        if folder.is_relative_to(salvage.paths.log) or not (backup := Remains(folder)).length:
            raise KgError(f"{folder} holds no backup. Name a folder that `kg backup` has written.")
        salvage.draw_on(backup)
    except (KgError, OSError) as error:
        if named:
            raise
        progress.note(f"The last backup is of no use. {error}")
        return None
    if salvage.is_backup_older_than_purge:
        progress.note(f"{folder} is older than a purge. Only what is known to have outlived that was taken.")
    return folder


def _damaged_in(folder: Path) -> Iterator[Path]:
    """Of a round of the workers."""
    for batch in folder.glob("*/"):
        remains = Remains(Paths(batch).log)
        yield from remains.damaged
        yield from [remains.folder] * bool(remains.gone)
    for file in (*folder.glob("*.json"), *folder.glob("*/*.json")):
        try:
            json.loads(file.read_bytes())
        except ValueError:
            yield file


def _replies_in(batch: Paths) -> list[dict[str, Any]]:
    return [*Remains(batch.log).events("replies").drop(COMMIT).collect().to_dicts(), *read_journal(batch.journal)[0]]


def _log_replies(log: Log, replies: list[dict[str, Any]]) -> int:
    """Those that the log lacks, and says how many that were."""
    if not replies:
        return 0
    known = set(log.read("replies", columns=["question", "content"]).iter_rows())
    new = {key: row for row in replies if (key := (row["question"], row["content"])) not in known}
    log.commit(replies=list(new.values()))
    return len(new)


def _derive(project: Unpaid, salvage: Salvage, lost: list[Notice], failures: list[Notice], is_from_log: bool) -> None:
    """A run that pays for nothing and sends nothing. It looks at the files only if the log lacks some of them."""
    log, derived, before = project.log, project.derived, salvage.published
    decisions = _decisions(derived, before)
    if before and salvage.doubted["messages"]:
        # Now, while the graph still has every decision that a message may have been sent about.
        with suppress(KgError):
            queue_messages(project, before)
    kinds = {kind for kind, holes in salvage.doubted.items() if holes}
    first = DERIVING[0]
    if kinds & {"documents", "listings"}:
        first = WRITING[0]
    elif kinds & {"extractions", "activations", "redos"}:
        first = WRITING[1]
    names = with_following(project, [(DERIVING[0] if is_from_log else first).name])
    try:
        for stage in (stage for stage in STAGES if stage.name in names):
            receipt = stage.refresh(project)
            failures += [_notice(*notice) for notice in receipt.notices.get("failed", ())]
            if count := receipt.counts.get("waiting"):
                lost.append(_notice("extractions", f"the LLM has no reply for {count:,} chunks. `kg run` asks it."))
    finally:
        lost += _by_name(log, kinds, decisions, _decisions(derived, derived.receipt("graph_projection")))


def _decisions(derived: Derived, published: Receipt | None) -> dict[str, dict[str, Any]]:
    with suppress(KgError):
        rows = derived.read(published, "decisions").iter_rows(named=True) if published else ()
        return {row["id"]: row for row in rows}
    return {}


def _by_commit(salvage: Salvage) -> Iterator[Notice]:
    def when(commits: set[int]) -> str:
        known = sorted(salvage.own.times[number] for number in commits if number in salvage.own.times)
        times = dict.fromkeys(f"{str(at)[:19].replace('T', ' ')} UTC" for at in (*known[:1], *known[-1:]))
        return f"commit {', '.join(_spans(commits))}" + (f" ({' to '.join(times)})" if times else "")

    gone = salvage.own.gone & salvage.holes["replies"]
    if unknown := gone & set.union(*(salvage.holes[kind] for kind in KINDS)):
        yield _notice(when(unknown), "all that it held, which may have been judgements, an undo or emitted decisions.")
    if others := gone - unknown:
        yield _notice(when(others), "any LLM replies, messages or old texts that it held, but no judgement or emit.")
    for kind, what in _LOSSES.items():
        if commits := salvage.holes[kind] - gone:
            yield _notice(f"{kind} of {when(commits)}", what)


def _by_name(
    log: Log, kinds: set[str], before: dict[str, dict[str, Any]], after: dict[str, dict[str, Any]]
) -> Iterator[Notice]:
    """What the rest of the log, and the last graph, show of the losses."""
    if "documents" in kinds:
        logged = log.read("documents", columns=["version"])["version"].implode()
        is_lost = pl.col("version").is_not_null() & ~pl.col("version").is_in(logged)
        present = set(log.current("listings")["document"])
        for name in sorted(set(log.read("listings", is_lost, columns=["document"])["document"])):
            yield _notice(
                name, "an earlier version of its text." if name in present else "its text, as no file has it."
            )
    emitted = set(log.read("emits", columns=["id"])["id"])
    for name, row in before.items():
        if "emits" in kinds and row["model"] == EMITTED and name not in emitted:
            yield _notice(name, f'the emitted decision "{row["text"]}", whose verdict was {row["outcome"]}.')
        elif "judgements" in kinds and (now := after.get(name, row)["review"]) != row["review"]:
            note = f' ("{row["review_note"]}")' if row["review_note"] else ""
            was = f"{row['review'] or 'not reviewed'}{note}"
            yield _notice(name, f'"{row["text"]}" was {was}, and is now {now or "not reviewed"}.')
    if kinds & {"messages", "deliveries"}:
        for rule, count in messages_of(log).filter(state=HELD).group_by("rule", maintain_order=True).len().iter_rows():
            held = f"{count:,} are held, and may have been sent before. `kg outbox --release RULE` sends them."
            yield _notice(f'messages of the rule "{rule}"', held)


def _spans(numbers: set[int]) -> Iterator[str]:
    for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in run)
        yield f"{first} to {rest[-1]}" if rest else str(first)


def _notice(place: str, reason: str) -> Notice:
    return {"place": place, "reason": reason}
