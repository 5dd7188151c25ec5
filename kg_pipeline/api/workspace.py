"""`Workspace`, the Python API. A method checks its arguments and calls the folder that does the work."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import date
from functools import partial
from os import PathLike
from pathlib import Path
from threading import Event
from time import monotonic
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from kg_pipeline.schema.errors import (
    ConflictError,
    KgError,
    MisconfiguredError,
    NotFoundError,
    check_choice,
    did_you_mean,
)
from kg_pipeline.schema.ids import short_id
from kg_pipeline.schema.judgements import Action, Judgement
from kg_pipeline.schema.reports import Estimate, Pass, Progress, Repair, RunReport, Status
from kg_pipeline.schema.results import Page, check_page
from kg_pipeline.store.derived import Shelf
from kg_pipeline.store.paths import ONTOLOGY_FILE, Paths, at_home, find_workspace, is_workspace
from kg_pipeline.text.unicode import storable

if TYPE_CHECKING:
    import networkx as nx
    import polars as pl

    from kg_pipeline.api.background import Background
    from kg_pipeline.engine.project import Project
    from kg_pipeline.publish.exports.contents import Graph
    from kg_pipeline.query.snapshot import Snapshot
    from kg_pipeline.query.walk import Allowed
    from kg_pipeline.review.emits import Emitter
    from kg_pipeline.review.judgements import Ledger
    from kg_pipeline.store.log import Log

T = TypeVar("T")
DEBOUNCE, SILENCE = 2.0, 60.0
_SHORTEST_POLL, _USUAL_POLL = 0.02, 0.25
_REST_PER_LOOK = 20
"""A large workspace is polled less often, so that looking takes a twentieth of a core at most."""


class Workspace:
    """A folder of documents and the graph built from it. A user's mistake raises `KgError`."""

    def __init__(
        self, path: str | PathLike[str], *, progress: Progress | None = None, background: bool = False
    ) -> None:
        """With `background`, a write returns once it is on the disk, and another process updates the graph."""
        self.path = at_home(path).resolve()
        if not self.path.is_dir():
            state = "is a file" if self.path.exists() else "does not exist"
            raise KgError(f"{path} {state}. Name the folder that holds the documents.")
        self._progress = progress or Progress()
        self._shelf = Shelf()
        self._background: Background | None = None
        if background:
            from kg_pipeline.api.background import Background

            self._background = Background(self.path)

    def __repr__(self) -> str:
        return f"Workspace({str(self.path)!r})"

    @classmethod
    def find(cls, start: str | PathLike[str] = ".", *, progress: Progress | None = None) -> Self:
        """The workspace that holds `start`."""
        return cls(find_workspace(Path(start).resolve()), progress=progress)

    def wait(self, timeout: float | None = None, *, refresh: bool = False) -> dict[str, Any]:
        """Wait until the background has been through every write so far, and with `refresh` through the files too.

        Gives whether it is `done`, and the `error` of its last pass. It calls the LLM only under `llm.unattended`.
        """
        if not self._background:
            raise KgError("Nothing catches up in the background. Open it with background=True, or call run().")
        if refresh:
            self._wrote(files=True)
        return self._background.wait(timeout)

    def resume(self) -> None:
        """Have the background take up the writes that an earlier one was stopped before it had finished with."""
        if Paths(self.path).behind.exists():
            self._wrote(files=True)

    def close(self) -> None:
        """Stop the background process. What it has not published waits for the next run, or for `resume`."""
        if self._background:
            self._background.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wrote(self, *, files: bool) -> None:
        if self._background:
            self._background.wrote(files)

    def _open(self) -> Project:
        from kg_pipeline.engine.project import Project

        try:
            return Project(self.path, self._progress)
        except KgError as error:
            raise MisconfiguredError(str(error)) from None

    def _warn_of_old_verdicts(self) -> None:
        from kg_pipeline.engine.reports import why_outdated

        # Finding out takes longer than most questions, and by default nobody is listening.
        if type(self._progress) is not Progress and (reason := why_outdated(self.path)):
            self._progress.note(reason)

    def _log(self) -> Log:
        from kg_pipeline.store.log import Log

        return Log(Paths(self.path))

    def _ask(self, question: Callable[[Snapshot], T], *, or_empty: bool = False) -> T:
        from kg_pipeline.query.snapshot import ask

        return ask(Paths(self.path), question, self._shelf, or_empty=or_empty)

    def _run(self, project: Project, *, may_send: bool = True) -> RunReport:
        from kg_pipeline.engine.hashes import save_hashes
        from kg_pipeline.engine.outbox import deliver
        from kg_pipeline.engine.plan import STAGES, catch_up, stale_stages
        from kg_pipeline.engine.reports import report_run
        from kg_pipeline.models.endpoints import endpoints_in_use
        from kg_pipeline.store.compaction import compact, is_cluttered, sweep
        from kg_pipeline.store.locks import run_lock

        for endpoint in endpoints_in_use(project.settings) if may_send else ():
            endpoint.require_trust()
        if not is_workspace(self.path) and (outer := next(filter(is_workspace, self.path.parents), None)):
            self._progress.note(
                f"{self.path} becomes a workspace of its own, which {outer} will no longer read or apply its rules to. "
                f"To undo that, delete {project.paths.state} before you review or emit anything there."
            )
        materialized: list[str] = []
        with run_lock(project.paths, self._progress):
            project.log.verify_if_in_doubt()
            sweep(project.log)
            # What follows is planned after the sources are read, as they may hold nothing new; a first run needs all.
            is_first = not project.derived.receipt(STAGES[1].name)
            for stages in (STAGES,) if is_first else (STAGES[:1], STAGES[1:]):
                if stale := stale_stages(project, stages, retrying=True):
                    if not materialized:
                        project.log.verify()
                    self._materialize(project, stale)
                    materialized += stale
            # A judgement made meanwhile found this run in its way.
            if stale_stages(project, STAGES[2:3]):
                catch_up(project)
            report = report_run(project, materialized)
            save_hashes(project.paths)
            if is_cluttered(project.log):
                compact(project.log)
        return replace(report, failures=[*report.failures, *deliver(project)])

    def _run_unattended(self, growing: Collection[str]) -> RunReport:
        from kg_pipeline.engine.unattended import Unattended

        project = Unattended(self.path, self._progress, growing)
        return self._run(project, may_send=project.may_spend)

    @staticmethod
    def _materialize(project: Project, names: list[str]) -> None:
        from kg_pipeline.defs.in_process import materialize

        materialize(project, names)

    def init(self) -> list[Path]:
        """Write a commented `kg.toml`, a sample rule and a `.kgignore`, where missing. Returns what it wrote."""
        from kg_pipeline.engine.starter_files import scaffold

        return scaffold(self.path)

    def run(self, *, redo: str | None = None, allow_empty: bool = False) -> RunReport:
        """Bring the graph up to date with the files, the settings and the rules, redoing only what is stale.

        `redo` names a method or a model whose findings are to be extracted, and paid for, again.
        A source that has become empty stops the run, unless `allow_empty` confirms that its documents are to go.
        """
        project = self._open()
        project.allows_empty = allow_empty
        if redo is not None:
            from kg_pipeline.engine.stages import extracted_events

            extracted_events.redo(project, redo)
        return self._run(project)

    def dry_run(self) -> Estimate:
        """What `run` would extract, and the calls, tokens and cost of that. Calls no server and changes nothing."""
        from kg_pipeline.engine.reports import estimate_run

        return estimate_run(self._open())

    def trust(self, *, revoke: bool = False) -> list[str]:
        """Accept the servers that the settings name, for all of this user's workspaces. Returns their addresses."""
        from kg_pipeline.config.settings import is_loopback, origin_of
        from kg_pipeline.store.trust import set_trust

        settings = self._open().settings
        named = filter(None, (settings.llm.base_url, settings.embeddings.base_url, *dict(settings.actions).values()))
        if origins := sorted({origin_of(address) for address in named if not is_loopback(address)}):
            set_trust(origins, not revoke)
        return origins

    def rebuild(self) -> RunReport:
        """Derive everything again from the log and the settings, with no source file and no extraction."""
        from kg_pipeline.engine.plan import DERIVING
        from kg_pipeline.engine.reports import report_run
        from kg_pipeline.store.locks import run_lock

        project, names = self._open(), [stage.name for stage in DERIVING]
        if not project.log.exists():
            project.log.verify()
            raise KgError(f"{self.path} has no log to rebuild from. Start with `kg run`.")
        with run_lock(project.paths, self._progress):
            if project.log.is_only_short():
                from kg_pipeline.engine.repair import accept_short_log

                accept_short_log(project.paths, self._progress)
            project.log.verify()
            project.afresh = True
            project.derived.forget(names[0])
            # The old vectors serve searches until it is certain that there is a new graph.
            self._materialize(project, names[:-1])
            self._materialize(project, names[-1:])
            return report_run(project, names, from_log=True)

    def status(self) -> Status:
        """What is published, what is stale and what failed. Changes nothing."""
        from kg_pipeline.engine.reports import report_damaged, report_status
        from kg_pipeline.store.damage import find_damage

        if damage := find_damage(paths := Paths(self.path), is_polling=True):
            return report_damaged(paths, damage)
        return report_status(self._open())

    def watch(
        self,
        file: str | PathLike[str] | None = None,
        *,
        debounce: float = DEBOUNCE,
        silence: float = SILENCE,
        stop: Event | None = None,
        on_pass: Callable[[Pass], object] | None = None,
    ) -> None:
        """Make a pass now and after each change, until `stop` is set. A pass that has begun is finished.

        With `file`, relative to the workspace, only its changes start passes. A pass starts `debounce` seconds after
        the last change, and the LLM reads a file's tail once it has been left alone for `silence` seconds.
        """
        from kg_pipeline.engine.watcher import Files, Schedule, make_pass
        from kg_pipeline.store.locks import run_lock_if_free

        for name, seconds in (("debounce", debounce), ("silence", silence)):
            if not 0 <= seconds < math.inf:
                raise KgError(f"{name} must be a number of seconds, 0 or more, not {seconds}.")
        paths, stop = Paths(self.path), stop or Event()
        files, schedule = Files(self.path, self.path / at_home(file) if file else None), Schedule(debounce)
        poll = min(max(debounce / 2, _SHORTEST_POLL), _USUAL_POLL)
        is_cold = True
        while not stop.is_set():
            started, made = monotonic(), None
            if files.has_changed():
                schedule.changed(monotonic())
            rest = max(poll, _REST_PER_LOOK * (monotonic() - started))
            if schedule.is_due(monotonic()):
                paths.prepare()
                # Never waited for, so that another's long run cannot keep this one from stopping.
                with run_lock_if_free(paths) as is_free:
                    if is_free:
                        files.look()
                        growing = files.growing(silence)
                        made = make_pass(paths, files.state(), files.followed, partial(self._run_unattended, growing))
                        schedule.passed(self._wake_at(made, growing.values()))
            if made and on_pass:
                on_pass(made)
            if made and is_cold and not stop.is_set():
                is_cold = False
                self._warm_up()
            stop.wait(rest)

    def _warm_up(self) -> None:
        """A first pass with nothing to do loads nothing, which would leave that wait to the first new turn."""
        import kg_pipeline.defs.in_process  # noqa: F401
        from kg_pipeline.engine.backlog import extractors_of

        # What fails here is for a pass to report.
        with suppress(KgError, OSError):
            for extractor in extractors_of(self._open()):
                if extractor.method != "llm":
                    extractor.prepare()

    def _wake_at(self, made: Pass, quiet_at: Collection[float]) -> float:
        """When time alone will let a pass get further than this one did."""
        from kg_pipeline.engine.unattended import seconds_to_next_day
        from kg_pipeline.engine.watcher import seconds_to_retry

        if made.retry_at:
            return monotonic() + seconds_to_retry(made)
        with suppress(KgError, OSError):
            if not made.waiting or not self._open().settings.llm.unattended:
                return math.inf
        return min([*quiet_at, monotonic() + seconds_to_next_day()])

    def add_documents(self, documents: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Add or replace documents, each as a line of JSON Lines has it. If one is refused, none is written.

        Gives the `ids`, those of them that `changed`, and `warnings`. The next run reads them.
        """
        from kg_pipeline.sources import inbox

        lines, warnings = inbox.as_lines(documents)
        for name, source in self._sources_of([*lines]).items():
            if source != inbox.file_of(name):
                raise ConflictError(f'The id "{name}" is that of a document from {source}. Give this one another.')
        changed = [name for name, line in lines.items() if inbox.put(self.path, inbox.file_of(name), line)]
        self._wrote(files=True)
        return {"ids": [*lines], "changed": changed, "warnings": [one._asdict() for one in warnings]}

    def remove_document(self, id: str) -> None:
        """Take back a document or a call that was handed in. The next run drops all that rests on it."""
        from kg_pipeline.sources import inbox

        if not inbox.remove(self.path, inbox.file_of(id)):
            source = self._sources_of([id]).get(id)
            if source and source != inbox.file_of(id):
                raise ConflictError(f'"{id}" comes from {source}, which is not ours to change. Remove it there.')
            raise NotFoundError(f'No document "{id}" has been handed in.')
        self._wrote(files=True)

    def append_turns(
        self, call: str, turns: Sequence[Mapping[str, Any]], *, after: int | None = None
    ) -> dict[str, Any]:
        """Add turns, each `{speaker, text, timestamp}`, to a call. Gives its `document` and its number of `turns`.

        `after` is the number of turns that come before these. With it, a retry adds nothing twice.
        """
        from kg_pipeline.sources import inbox
        from kg_pipeline.store.locks import commit_lock

        # Before the lock, for which every emit waits.
        lines = inbox.turn_lines(turns)
        with commit_lock(Paths(self.path)):
            document, count = inbox.append(self.path, call, lines, after)
        self._wrote(files=True)
        return {"document": document, "turns": count}

    def remember(self, text: str, *, title: str | None = None) -> dict[str, Any]:
        """Keep a note as a document dated today, and give its `id`. The same note on the same day is kept once."""
        if not text.strip():
            raise KgError("Give the note some text.")
        day = date.today().isoformat()
        note = {"title": title or f"Note of {day}", "text": text, "published_at": day, "metadata": {"via": "note"}}
        (name,) = self.add_documents([{"id": short_id("note", note), **note}])["ids"]
        return {"id": name}

    def _sources_of(self, ids: list[str]) -> dict[str, str]:
        """As the last run found them."""
        from kg_pipeline.query.snapshot import among

        is_one = among("id", (storable(one) for one in ids))
        found = self._ask(lambda state: state.rows("documents", is_one, columns=["id", "source"]), or_empty=True)
        return dict(found.iter_rows())

    def show(self, name: str, *, as_of: str | date | None = None, limit: int | None = None) -> dict[str, Any]:
        """An entity, by name, alias or id, with its merges, relations, decisions, tasks and mentions.

        With `as_of`, only the relations that hold on that day, and what had been decided and written by then.
        With `limit`, no more than that of each kind, the relations that are stated most first. `totals` counts all.
        """
        from kg_pipeline.query.entities import describe

        check_page(limit)
        day = day_of(as_of)
        return self._ask(lambda snapshot: describe(snapshot, name, day, limit))

    def timeline(self, name: str, *, limit: int | None = None, offset: int = 0) -> Page:
        """An entity's facts, decisions, tasks and events by date, each with its sentence. The undated come last."""
        from kg_pipeline.query.entities import timeline

        check_page(limit, offset)
        return self._ask(lambda snapshot: timeline(snapshot, name, limit, offset))

    def why(self, id_or_name: str) -> dict[str, Any]:
        """What an entity, a fact, a decision, a record, a memory or a judgement rests on. Its `kind` says which it is.

        Give an id, the start of one, an emit's key or an entity's name. A decision comes with each rule that judged
        it, as the rule was then, and the values that it saw.
        """
        from kg_pipeline.query.why import why

        self._warn_of_old_verdicts()
        return self._ask_with_emits(lambda snapshot: why(snapshot, id_or_name))

    def decisions(
        self,
        *,
        outcome: Literal["PASS", "FLAG", "REJECT"] | None = None,
        approver: str | None = None,
        about: str | None = None,
        channel: str | None = None,
        policy_ref: str | None = None,
        min_confidence: float | None = None,
        needs_review: bool | None = None,
        active_on: str | date | None = None,
        as_of: str | date | None = None,
        newest_first: bool = False,
        limit: int | None = None,
        offset: int = 0,
    ) -> Page:
        """Decisions, oldest first, each with its sentence and its audit. The list's `total` counts all that match.

        `approver` and `about`, which is either party, are names, aliases or ids; `policy_ref` is the one cited.
        With `as_of`, those made by then. With that or `active_on`, each says whether it `is_active` on the day.
        """
        import polars as pl

        from kg_pipeline.query.decisions import Wanted, list_decisions, with_pending

        check_page(limit, offset)
        wanted = Wanted(
            outcome=outcome,
            approver=approver,
            about=about,
            channel=channel,
            policy_ref=policy_ref,
            min_confidence=min_confidence,
            needs_review=needs_review,
            active_on=day_of(active_on),
        )
        day = day_of(as_of)
        made = [(pl.col("decided_at") <= day).fill_null(True)] if day else []

        def listed(snapshot: Snapshot) -> Page:
            present = with_pending(snapshot)
            tests = *made, *wanted.tests(present)
            return list_decisions(
                present, *tests, day=wanted.active_on or day, newest_first=newest_first, limit=limit, offset=offset
            )

        self._warn_of_old_verdicts()
        return self._ask_with_emits(listed)

    def tasks(self, *, owner: str | None = None, as_of: str | date | None = None) -> list[dict[str, Any]]:
        """Tasks in the documents dated by `as_of`, each with its sentence. `owner` is a name, an alias or an id."""
        from kg_pipeline.query.lookup import find_entity, list_tasks

        day = day_of(as_of)
        return self._ask(
            lambda snapshot: list_tasks(snapshot, find_entity(snapshot, owner)[0]["id"] if owner else None, day)
        )

    def records(
        self,
        kind: str | None = None,
        *,
        document: str | None = None,
        owner: str | None = None,
        unowned: bool = False,
        status: Literal["open", "done", "cancelled"] | None = None,
        as_of: str | date | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> Page:
        """Records in the documents dated by `as_of`, each with its sentence. `kind` is a class, such as "Event".

        `unowned` keeps those that have no owner.
        """
        from kg_pipeline.query.records import chosen_records, list_records

        check_page(limit, offset)
        wanted = list(self._open().ontology.records) if kind else [], kind, document, owner, status, day_of(as_of)
        return self._ask(
            lambda snapshot: list_records(snapshot, chosen_records(snapshot, *wanted, unowned=unowned), limit, offset)
        )

    def record_groups(
        self, by: Literal["owner", "document"], kind: str | None = None, *, limit: int | None = None, offset: int = 0
    ) -> Page:
        """For each owner or document: its `id` and `name`, its `count` of records, and how many are `open`."""
        from kg_pipeline.query.records import chosen_records, count_records

        check_page(limit, offset)
        check_choice("grouping", by, ("owner", "document"))
        wanted = list(self._open().ontology.records) if kind else [], kind
        return self._ask(lambda state: count_records(state, chosen_records(state, *wanted), by, limit, offset))

    def _ask_with_emits(self, question: Callable[[Snapshot], T]) -> T:
        """Emitted decisions can be asked about before the first run."""
        return self._ask(question, or_empty=bool(self._log().head("emits")))

    def search(
        self,
        query: str,
        *,
        k: int = 5,
        among: Literal["passages", "entities", "decisions"] = "passages",
        type: str | None = None,
        source: str | None = None,
        channel: str | None = None,
        since: str | date | None = None,
        until: str | date | None = None,
        as_of: str | date | None = None,
        graph: bool = True,
    ) -> list[dict[str, Any]]:
        """The `k` best matches by keywords and by meaning, and for passages through the `graph` too.

        `type` is that of an entity, of one that a passage mentions, or of a party to a decision. `source` is a
        document, a file, a folder or a pattern with `*`. `since` and `until` leave out the undated; `as_of` keeps it.
        """
        from kg_pipeline.publish.keywords import KINDS
        from kg_pipeline.query.matching import Filters
        from kg_pipeline.query.search import search
        from kg_pipeline.query.snapshot import read_day, read_period

        if not query.strip() or k < 1:
            raise KgError("Give some words to search for, and ask for at least one result.")
        check_choice("kind of result", among, KINDS)
        filters = Filters(type, source, channel, *read_period(since, until), read_day(as_of))
        return self._ask(lambda snapshot: search(snapshot, query, k, among, filters, self._progress, use_graph=graph))

    def precedents(
        self,
        query: str,
        *,
        k: int = 5,
        outcome: Literal["PASS", "FLAG", "REJECT"] | None = None,
        approver: str | None = None,
        about: str | None = None,
        channel: str | None = None,
        policy_ref: str | None = None,
        min_confidence: float | None = None,
        active_on: str | date | None = None,
        as_of: str | date | None = None,
        include_rejected: bool = False,
    ) -> list[dict[str, Any]]:
        """Up to `k` past decisions like `query`, the likest first, with their `reasons`. The filters are `decisions`'.

        Each says whether it `is_active` today, or on `as_of`. Rejected ones come only if they are asked for.
        """
        from kg_pipeline.query.decisions import Wanted
        from kg_pipeline.query.precedents import precedents

        text, day = _question(query, k), day_of(as_of)
        wanted = Wanted(
            outcome=outcome,
            approver=approver,
            about=about,
            channel=channel,
            policy_ref=policy_ref,
            min_confidence=min_confidence,
            active_on=day_of(active_on),
        )
        self._warn_of_old_verdicts()
        return self._ask_with_emits(
            lambda snapshot: precedents(snapshot, text, k, wanted, day, include_rejected, self._progress)
        )

    def ask(self, question: str, *, k: int = 5, llm: bool = True) -> dict[str, Any]:
        """The `evidence` for a question, starting from `k` passages, and the LLM's `answer` if there is an LLM.

        `answer` is set only if `status` is "answered", which takes at least one of its `citations` to be found in the
        text. Otherwise `status` is "evidence_only", "unsupported", "unanswered", or "failed" with a `reason`.
        """
        from kg_pipeline.query.ask import Inquiry, gather
        from kg_pipeline.query.assistant import Drafter, has_llm

        question, drafter = _question(question, k), None
        if llm and has_llm(settings := self._open().settings):
            drafter = Drafter(settings, self._progress, "answer")
        self._warn_of_old_verdicts()

        # Each search is a question of its own, so that a run which publishes meanwhile repeats no paid call.
        def find(query: str, passages: int) -> list[dict[str, Any]]:
            return self._ask_with_emits(lambda snapshot: gather(snapshot, query, passages, self._progress))

        return Inquiry(question, k, find, drafter).result()

    def recall(
        self,
        query: str = "",
        *,
        action: str = "",
        k: int = 5,
        budget: int = BUDGET,
        agent: str | None = None,
        user: str | None = None,
    ) -> list[dict[str, Any]]:
        """At most `k` memories that bear on a question or on an action, best first, within `budget` tokens."""
        from kg_pipeline.query.recall import recall

        query, action = query.strip(), action.strip()
        if not query and not action:
            raise KgError('Give a question or an action: `kg recall "how do I release?"`, or `--action "git push"`.')
        if k < 1 or budget < 1:
            raise KgError("k and the budget must be 1 or more.")
        asker = {"agent": agent, "user": user}
        return self._ask(lambda snapshot: recall(snapshot, query, action, k, budget, asker, self._progress))

    def path_between(
        self, a: str, b: str, *, depth: int = 6, types: Sequence[str] = (), as_of: str | date | None = None
    ) -> dict[str, Any]:
        """The shortest chain of at most `depth` edges, either way round, each step with its direction and sentence.

        It passes through a document, a tag, a folder or a URL only if there is no other within `depth`.
        """
        from kg_pipeline.query.paths import path_between
        from kg_pipeline.query.walk import Walk

        _check_range("depth", depth, 1)
        return self._ask(lambda snapshot: path_between(Walk(snapshot, _allowed(snapshot, types, as_of)), a, b, depth))

    def neighbours(
        self,
        name: str,
        *,
        depth: int = 1,
        types: Sequence[str] = (),
        entity_types: Sequence[str] = (),
        direction: Literal["both", "out", "in"] = "both",
        as_of: str | date | None = None,
        limit: int = 50,
        offset: int = 0,
    ) -> dict[str, Any]:
        """`{nodes, edges, total, cut}`: the entity, the best `limit` of those within `depth`, and the ways to them."""
        from kg_pipeline.query.paths import neighbours
        from kg_pipeline.query.walk import Walk, known_types

        check_choice("direction", direction, ("both", "out", "in"))
        _check_range("depth", depth, 1)
        _check_range("limit", limit, 1, 1000)
        _check_range("offset", offset, 0)

        def question(snapshot: Snapshot) -> dict[str, Any]:
            walk = Walk(snapshot, _allowed(snapshot, types, as_of))
            wanted = known_types(snapshot, "entities", entity_types)
            return neighbours(walk, name, depth, wanted, direction, limit, offset)

        return self._ask(question)

    def central(
        self,
        *,
        k: int = 10,
        types: Sequence[str] = (),
        entity_types: Sequence[str] = (),
        as_of: str | date | None = None,
    ) -> list[dict[str, Any]]:
        """The `k` entities with the highest PageRank. Documents, tags, folders and URLs are listed only on request."""
        from kg_pipeline.query.centrality import central
        from kg_pipeline.query.walk import known_types

        _check_range("k", k, 1)
        return self._ask(
            lambda snapshot: central(
                snapshot, _allowed(snapshot, types, as_of), known_types(snapshot, "entities", entity_types), k
            )
        )

    def communities(
        self,
        *,
        k: int = 10,
        members: int = 10,
        types: Sequence[str] = (),
        entity_types: Sequence[str] = (),
        as_of: str | date | None = None,
    ) -> list[dict[str, Any]]:
        """The `k` largest groups of closely tied entities, each with its size and its most central `members`."""
        from kg_pipeline.query.centrality import communities
        from kg_pipeline.query.walk import known_types

        _check_range("k", k, 1)
        _check_range("members", members, 1)
        return self._ask(
            lambda snapshot: communities(
                snapshot, _allowed(snapshot, types, as_of), known_types(snapshot, "entities", entity_types), k, members
            )
        )

    def cypher(
        self, query: str, parameters: Mapping[str, Any] | None = None, *, limit: int = 1000, timeout: float = 30
    ) -> dict[str, Any]:
        """`{columns, rows, cut}` for one read-only Cypher query, given `timeout` seconds. Needs the Ladybug store."""
        from kg_pipeline.query.walk import cypher

        _check_range("limit", limit, 1)
        _check_range("timeout", timeout, 0.001, 86_400)
        return self._ask(lambda snapshot: cypher(snapshot, query, parameters or {}, limit, timeout))

    def overview(self) -> dict[str, Any]:
        """What is published and when, the last extraction, what the LLM has cost, failures, and what awaits review.

        Unlike `status`, it looks at no source file.
        """
        from kg_pipeline.engine.reports import report_history
        from kg_pipeline.query.documents import counts_by_type
        from kg_pipeline.review.queue import awaiting

        def glance(snapshot: Snapshot) -> dict[str, Any]:
            decisions, doubts = awaiting(snapshot)
            return {
                "totals": snapshot.manifest.counts,
                "entity_types": counts_by_type(snapshot, "entities"),
                "edge_types": counts_by_type(snapshot, "edges"),
                "to_review": {"decisions": decisions.height, "merges": doubts.height},
            }

        return {"name": self.path.name, **self._ask(glance, or_empty=True), **report_history(self.path)}

    def documents(self, containing: str | None = None, *, limit: int | None = None, offset: int = 0) -> Page:
        """Without their text, the newest first. `containing` is part of an id or a title."""
        from kg_pipeline.query.documents import list_documents

        check_page(limit, offset)
        return self._ask(lambda snapshot: list_documents(snapshot, containing, limit, offset))

    def document(self, id: str, *, start: int = 0, length: int | None = None) -> dict[str, Any]:
        """A document's `text` from `start` to `end`, of its whole `length`, with the spans of what was found there."""
        from kg_pipeline.query.documents import read_document

        check_page(length, start)
        return self._ask(lambda snapshot: read_document(snapshot, id, start, length))

    def entities(
        self, containing: str | None = None, *, type: str | None = None, limit: int | None = None, offset: int = 0
    ) -> Page:
        """The most mentioned first. `containing` is part of a name or an alias."""
        from kg_pipeline.query.documents import list_entities

        check_page(limit, offset)
        return self._ask(lambda snapshot: list_entities(snapshot, containing, type, limit, offset))

    def table(self, name: str) -> pl.DataFrame:
        """One of the tables that `export` writes."""
        from kg_pipeline.publish.exports.formats import for_users
        from kg_pipeline.schema.tables import EXPORTED

        check_choice("table", name, EXPORTED)
        return self._ask(lambda snapshot: for_users(name, snapshot[name]).clone())

    def to_networkx(self, *, as_of: str | date | None = None) -> nx.MultiDiGraph[str]:
        """Entities as nodes; relations, and decisions that were not rejected, as edges keyed by their id.

        A record is a node too, with edges to its document and its owner.
        With `as_of`, the relations that hold on that day, and the decisions made by then.
        """
        from kg_pipeline.publish.exports.contents import to_networkx

        return to_networkx(self._graph(as_of))

    def export(
        self, out: str | PathLike[str], *, format: str | None = None, as_of: str | date | None = None
    ) -> list[Path]:
        """Write the tables, or the graph of `to_networkx`, to `out`. Returns the files.

        "jsonl", "csv" and "parquet" write a folder with every table. "graphml", "turtle" and "cypher" write the graph
        as one file, and "neo4j" as a folder; these four take `as_of`.
        With no format, an ending of .graphml, .ttl or .cypher decides, and a folder gets "jsonl".
        """
        from kg_pipeline.publish.exports.formats import GRAPH_FORMATS, for_users, format_for, write_graph, write_tables
        from kg_pipeline.schema.tables import EXPORTED

        path = at_home(out)
        format = format_for(path, format)
        if as_of is not None and format not in GRAPH_FORMATS:
            raise KgError(
                f"A {format} export holds the tables with all their history, and cannot be as of a day. "
                f"Leave the day out, or choose from: {', '.join(GRAPH_FORMATS)}."
            )
        self._warn_of_old_verdicts()
        if format in GRAPH_FORMATS:
            return write_graph(self._graph(as_of), format, path, self.path, self._progress)
        tables = self._ask(lambda snapshot: {name: for_users(name, snapshot[name]) for name in EXPORTED})
        return write_tables(tables, format, path)

    def _graph(self, as_of: str | date | None) -> Graph:
        from kg_pipeline.publish.exports.contents import NEEDS, graph_of
        from kg_pipeline.query.snapshot import edges_on, written_by

        day = day_of(as_of)

        def read(snapshot: Snapshot) -> Graph:
            tables = {name: snapshot.rows(name, columns=columns) for name, columns in NEEDS.items()}
            records = snapshot["records"].filter(written_by(snapshot, day))
            return graph_of(tables | {"edges": edges_on(snapshot, day), "records": records}, day)

        return self._ask(read)

    def merge(self, a: str, b: str, *, note: str | None = None) -> dict[str, Any]:
        """Make two names one entity, at any threshold. Each is a name, NAME@DOCUMENT or an id."""
        return self._pair("merge", a, b, note)

    def separate(self, a: str, b: str, *, note: str | None = None) -> dict[str, Any]:
        """Keep two names apart, at any threshold."""
        return self._pair("separate", a, b, note)

    def assert_fact(
        self,
        src: str,
        type: str,
        tgt: str,
        *,
        valid_from: str | date | None = None,
        valid_until: str | date | None = None,
        note: str | None = None,
    ) -> dict[str, Any]:
        """Add a relation that beats extracted ones. A name that no document uses becomes an entity."""
        from kg_pipeline.review.judgements import assert_fact

        first, last = (None if day is None else str(day) for day in (valid_from, valid_until))
        given = Judgement(action="assert", relation=type, valid_from=first, valid_until=last, note=note)
        return self._judge(lambda ledger: [assert_fact(ledger, src, tgt, given, self._progress)])[0]

    def retract_fact(
        self, src: str, type: str | None = None, tgt: str | None = None, *, note: str | None = None
    ) -> dict[str, Any]:
        """Withdraw a relation, wherever it is stated. Alone, `src` is the id of one of its rows."""
        from kg_pipeline.review.judgements import retract_fact

        return self._judge(lambda ledger: [retract_fact(ledger, src, type, tgt, note)])[0]

    def undo(self, id: str | None = None, *, note: str | None = None) -> dict[str, Any]:
        """Take back a judgement; by default, the last that is in force."""
        made = self._judge(lambda ledger: [ledger.undo(id, note)])[0]
        undone = next(one for one in self.judgements() if one["id"] == made["undoes"])
        return made | {"summary": f"{made['summary']} ({undone['summary']})"}

    def judgements(self) -> list[dict[str, Any]]:
        """Every judgement, oldest first, with the id of the one that undid it."""
        from kg_pipeline.store.replay import judgements

        history = judgements(self._log())
        undone_by = {one.undoes: one.id for one in history}
        return [_as_dict(one) | {"undone_by": undone_by.get(one.id)} for one in history]

    def review_queue(
        self, kind: Literal["decision", "merge"] | None = None, *, limit: int | None = None, offset: int = 0
    ) -> Page:
        """What awaits a person: flagged decisions, and pairs of names that just missed the threshold."""
        from kg_pipeline.review.queue import queue

        check_page(limit, offset)
        if kind:
            check_choice("kind of review", kind, ("decision", "merge"))
        self._warn_of_old_verdicts()
        return self._ask(
            lambda snapshot: queue(snapshot, kind, limit, offset), or_empty=bool(self._log().head("emits"))
        )

    def review(self, answers: Mapping[str, bool], *, note: str | None = None) -> list[dict[str, Any]]:
        """Accept (True) or decline (False) items of the queue by id, all or none. Returns a judgement for each."""
        from kg_pipeline.review.queue import settle

        return self._judge(lambda ledger: [settle(ledger, item, answer, note) for item, answer in answers.items()])

    def _pair(self, action: Action, one: str, other: str, note: str | None) -> dict[str, Any]:
        from kg_pipeline.review.judgements import side_of

        def judge(ledger: Ledger) -> list[Judgement]:
            left, right = (side_of(ledger.snapshot, end, wherever_used=action == "separate")[0] for end in (one, other))
            return [ledger.pair(Judgement(action=action, left=left, right=right, note=note))]

        return self._judge(judge)[0]

    def _judge(self, judge: Callable[[Ledger], list[Judgement]]) -> list[dict[str, Any]]:
        from kg_pipeline.engine.plan import catch_up
        from kg_pipeline.review.judgements import ledger_of

        def record(snapshot: Snapshot) -> list[Judgement]:
            with ledger_of(snapshot) as ledger:
                return judge(ledger)

        project = self._open()
        made = self._ask(record, or_empty=bool(project.log.head("emits")))
        self._wrote(files=False)
        if not self._background and (obstacle := catch_up(project)):
            self._progress.note(f"This is recorded, and the next `kg run` applies it: {obstacle}")
        return [_as_dict(one) for one in made]

    _emitter: Emitter | None = None

    def emit(self, decision: Mapping[str, Any]) -> dict[str, Any]:
        """Judge a decision by the current rules, and log it. Returns its `id`, `outcome` and `audit`.

        Later emits on the same object reuse what the first one loaded, and those of several threads share a commit.
        Messages are queued, and `send` posts them.
        """
        from kg_pipeline.review.emits import Grouped

        emit: Callable[[Any], dict[str, Any]] = self._shelf.get("emit", None, lambda: Grouped(self._emit_all))
        return emit(decision)

    def evaluate(
        self, decision: Mapping[str, Any], *, rule_files: Mapping[str, str | None] | None = None
    ) -> dict[str, Any]:
        """The `outcome` and `audit` that `emit` would give now, or with drafts as `diff` takes. Records nothing."""
        from kg_pipeline.review.emits import Emitter

        if rule_files:
            emitter = Emitter(self._open().trying({}, None, rule_files), self._shelf, pin=False)
        else:
            emitter = self._current_emitter(pin=False)
        return {name: value for name, value in emitter.check(decision).items() if name != "id"}

    def _emit_all(self, decisions: list[Any]) -> list[dict[str, Any] | KgError]:
        answers = emitter.emit(decisions) if (emitter := self._emitter) and emitter.has_pinned else None
        while answers is None:
            answers = self._current_emitter(pin=True).emit(decisions)
        if any(isinstance(one, dict) for one in answers):
            self._wrote(files=False)
        return answers

    def _current_emitter(self, *, pin: bool) -> Emitter:
        from kg_pipeline.review.emits import Emitter

        emitter = self._emitter
        if not emitter or not emitter.is_current() or (pin and not emitter.has_pinned):
            emitter = self._emitter = Emitter(self._open(), self._shelf, pin=pin)
        return emitter

    def outbox(self, *, state: str | None = "waiting") -> list[dict[str, Any]]:
        """Messages that are "waiting", "held" or "delivered", or with None all, oldest first."""
        from kg_pipeline.engine.outbox import DELIVERED, HELD, WAITING, messages_of

        if state:
            check_choice("state", state, (WAITING, HELD, DELIVERED))
        rows = messages_of(self._log()).select("body", "state").iter_rows()
        return [json.loads(body) | {"state": its} for body, its in rows if state in (None, its)]

    def send(self, *, release: str | None = None) -> list[dict[str, str]]:
        """Post the waiting messages to their webhooks, and return what failed.

        `release` names a rule whose held messages, about decisions older than it, are wanted after all.
        """
        from kg_pipeline.engine.outbox import HELD, WAITING, deliver, messages_of, set_state

        project = self._open()
        if release is not None:
            held = messages_of(project.log).filter(state=HELD)
            if release not in held["rule"]:
                hint = did_you_mean(release, held["rule"]) or " `kg outbox --all` lists them."
                raise KgError(f'No message of a rule "{release}" is held.{hint}')
            set_state(project.log, held.filter(rule=release)["key"].to_list(), WAITING)
        return [asdict(problem) for problem in deliver(project)]

    def acknowledge(self, keys: Iterable[str]) -> None:
        """Take messages off the outbox, as their receiver or to give them up."""
        from kg_pipeline.engine.outbox import DELIVERED, messages_of, set_state

        log = self._log()
        states = dict(messages_of(log).select("key", "state").iter_rows())
        keys = [keys] if isinstance(keys, str) else list(keys)
        for key in (key for key in keys if key not in states):
            raise KgError(f'There is no message "{key}". `kg outbox` lists those that wait.')
        set_state(log, [key for key in keys if states[key] != DELIVERED], DELIVERED)

    def expired(self, on: str | date, *, since: str | date | None = None) -> list[dict[str, Any]]:
        """Affirmed decisions whose last valid day is before `on`, and not before `since`; the latest first."""
        from kg_pipeline.query.decisions import expired

        return self._ask(lambda snapshot: expired(snapshot, on, since))

    def diff(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        rules: str | PathLike[str] | None = None,
        rule_files: Mapping[str, str | None] | None = None,
        limit: int | None = None,
    ) -> dict[str, Any]:
        """The entities that would merge or split, and the verdicts that would flip. Changes nothing.

        `settings` has dotted keys, such as "consolidation.threshold". `rules` is a file that takes the place of the
        one with its name under `rules/`, or else joins them. `rule_files` has texts by paths such as "rules/a.rules",
        and None for a file to do without. No list is longer than `limit`, and `totals` counts them in full.
        """
        from kg_pipeline.review.what_if import difference, has_unextracted

        check_page(limit)
        project = self._open()
        trial = project.trying(settings or {}, None if rules is None else at_home(rules), rule_files)
        found = self._ask(lambda snapshot: difference(snapshot, trial, limit))
        if has_unextracted(project):
            self._progress.note(
                "Some documents have yet to be extracted, and this leaves out what a run would find there."
            )
        return found

    def apply(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        rule_files: Mapping[str, str | None] | None = None,
        version: str | None = None,
    ) -> dict[str, Any]:
        """Write what `diff` was given to `kg.toml` and the rule files. The next run acts on it.

        With the `version` that `configuration` gave, it refuses if anyone has edited them since.
        Gives the files that `changed`, and the new `version`.
        """
        from kg_pipeline.review.edits import apply
        from kg_pipeline.store.locks import commit_lock

        with commit_lock(Paths(self.path)):
            project = self._open()
            if version not in (None, project.version):
                raise ConflictError("The settings or the rules have been edited since you read them. Read them again.")
            changed = apply(project, settings or {}, rule_files or {})
            self._wrote(files=True)
            return {"changed": changed, "version": self._open().version}

    def tune(self) -> dict[str, Any]:
        """What each threshold merges, and how well that agrees with the judgements. Changes nothing."""
        from kg_pipeline.review.what_if import curve

        project = self._open()
        return self._ask(lambda _: curve(project, self._shelf))

    def rules(self, relation_type: str | None = None, *, polarity: str | None = None) -> list[dict[str, Any]]:
        """The rules as they are written now, each with its `meaning`, those that are switched off last.

        With `relation_type`, only those that could fire on a decision of that kind, whatever else it states.
        """
        from kg_pipeline.review.rule_checks import list_rules

        project = self._open()
        if relation_type is None:
            if polarity is not None:
                raise KgError("A polarity needs a relation_type, such as APPROVES. Give both, or neither.")
            return list_rules(project.policy)
        from kg_pipeline.query.precedents import bearing_on

        bearing = bearing_on(project, relation_type, polarity)
        return [rule for rule in list_rules(project.policy) if rule["name"] in bearing]

    def configuration(self) -> dict[str, Any]:
        """The `threshold`, and the texts of the `rule_files` and the `ontology`, with a `version` for `apply`."""
        project = self._open()
        return {
            "threshold": project.settings.consolidation.threshold,
            "rule_files": project.own_rule_files(),
            "ontology": project.text_of(ONTOLOGY_FILE),
            "version": project.version,
        }

    def validate_rules(self, rule_files: Mapping[str, str | None]) -> list[dict[str, Any]]:
        """The rules as they would be with these texts, as `diff` takes them. A mistake raises `KgError`."""
        from kg_pipeline.review.rule_checks import list_rules

        return list_rules(self._open().trying({}, None, rule_files).policy)

    def check_rules(self, rule_files: Mapping[str, str | None] | None = None) -> dict[str, Any]:
        """Lint the rules, and try them on their examples and on every decision so far. Changes nothing.

        `ok` is false if an example fails. A rule or an example that does not load raises `KgError`.
        """
        from kg_pipeline.review.rule_checks import check

        return check(self._open().trying({}, None, rule_files or {}))

    def sim(self, text: str, polarity: str | None = None) -> dict[str, Any]:
        """The text's score against each concept. Without a polarity, it has the one that its words give."""
        from kg_pipeline.review.rule_checks import scores

        return scores(self._open(), text, polarity)

    def toggle_rule(self, name: str, *, enabled: bool) -> dict[str, Any]:
        """Edit the rule's file, and return the rule with whether it `changed`. The next run applies it."""
        from kg_pipeline.rules.policy import switch
        from kg_pipeline.store.locks import commit_lock

        # Two switches in one file must not undo each other.
        with commit_lock(Paths(self.path)):
            policy = self._open().policy
            if name not in policy.places:
                hint = did_you_mean(name, policy.places) or " `kg rules list` names them."
                raise NotFoundError(f'there is no rule "{name}".{hint}')
            if changed := any(rule.name == name for rule in policy.rules) != enabled:
                switch(self.path, policy.places[name], enabled)
                self._wrote(files=True)
            return next(rule for rule in self.rules() if rule["name"] == name) | {"changed": changed}

    def rule_history(self) -> list[dict[str, Any]]:
        """Each version of the rules that a run put in force, oldest first. It needs only the log."""
        from kg_pipeline.query.rule_history import versions
        from kg_pipeline.store.log import Log

        found = versions(Log(Paths(self.path)))
        if found:
            self._warn_of_old_verdicts()
        return found

    def rule_version(self, version: str) -> dict[str, Any]:
        """One entry of the history, by its version or the start of it, with its files, concepts and ontology."""
        from kg_pipeline.query.rule_history import one_version
        from kg_pipeline.store.log import Log

        return one_version(Log(Paths(self.path)), version)

    def check_ontology(self, text: str | None = None) -> dict[str, Any]:
        """Validate `ontology.toml`, or a `text` in its place, and hold what was extracted against it. Changes nothing.

        Gives the `world`, the names of the `types` and `links`, the number of `documents` that were checked,
        the `violations`, each with its `line` and `quote`, and `warnings`.
        """
        from kg_pipeline.config.ontology import parse_ontology
        from kg_pipeline.engine.stages.consolidated_entities import consolidated_now
        from kg_pipeline.query.lookup import with_evidence
        from kg_pipeline.query.snapshot import Snapshot
        from kg_pipeline.rules.conformance import apply_ontology

        if text is None and not (self.path / ONTOLOGY_FILE).exists():
            raise KgError(f"{self.path} has no {ONTOLOGY_FILE}. Write one, with sections such as [types.customer].")
        project = self._open()
        if text is not None:
            project.ontology = parse_ontology(storable(text), ONTOLOGY_FILE)
        ontology, tables = project.ontology, consolidated_now(project, "documents", "entities", "mentions", "relations")
        found = apply_ontology(ontology, tables["entities"], tables["mentions"], tables["relations"])
        return {
            "world": ontology.world,
            "types": sorted(ontology.types),
            "links": sorted(ontology.links),
            "documents": tables["documents"].height,
            "violations": with_evidence(Snapshot.of(project.paths, tables), found.violations),
            "warnings": [{"place": place, "reason": reason} for place, reason in found.warnings],
        }

    def draft_rule(
        self, policy: str, *, previous: str | None = None, objection: str | Sequence[str] | None = None
    ) -> dict[str, Any]:
        """Ask the LLM for a rule that does what `policy` says, and check, try and explain it.

        `status` is "drafted", with a `text` for `save_rule`, or else "refused" or "inexpressible", with a `reason`.
        For another draft, pass the last one's `rule` as `previous`, and the objection or all of them so far.
        """
        from kg_pipeline.query.assistant import Drafter

        if not policy.strip():
            raise KgError('Give the policy in plain words, as in "Discounts over 15% need a review".')
        objections = [objection] if isinstance(objection, str) else objection or []
        project = self._open()
        drafter = Drafter(project.settings, self._progress)
        from kg_pipeline.review.rule_drafts import draft_rule

        said = [_sendable(one) for one in objections if one.strip()]
        return draft_rule(project, drafter, _sendable(policy), previous and _sendable(previous), said)

    def save_rule(self, text: str) -> Path:
        """Check one rule beside the others as they are now, and write it to a new file under `rules/`."""
        from kg_pipeline.review.edits import save_rule

        path = save_rule(self._open, text)
        self._wrote(files=True)
        return path

    def draft_ontology(self, *, llm: bool = True) -> dict[str, Any]:
        """An ontology of the published graph, as `text`. The LLM, if there is one, adds hints and groups synonyms."""
        from kg_pipeline.config.ontology import parse_ontology
        from kg_pipeline.query.assistant import Drafter, has_llm
        from kg_pipeline.review.ontology_drafts import survey, written

        found = self._ask(lambda state: survey(state["entities"], state["relations"]))
        if not found.types:
            raise KgError("The graph has no entities to draft from. Add documents, and `kg run`.")
        draft: dict[str, Any] = {"text": written(found), "repairs": [], "model": None, "llm_calls": 0}
        if llm and has_llm(settings := self._open().settings):
            from kg_pipeline.review.ontology_drafts import advised

            try:
                drafter = Drafter(settings, self._progress)
                text, repairs = advised(found, drafter)
            except KgError as error:
                raise KgError(f"{error}\nTo draft from the graph's statistics alone, pass --no-llm.") from None
            draft = {"text": text, "repairs": repairs, "model": drafter.model, "llm_calls": drafter.budget.tally.calls}
        return draft | {"ontology": parse_ontology(draft["text"], "the draft").model_dump(mode="json")}

    def save_ontology(self, text: str) -> Path:
        """Check an ontology, and write it to `ontology.toml` unless there is one."""
        from kg_pipeline.review.edits import save_ontology

        path = save_ontology(self.path, text)
        self._wrote(files=True)
        return path

    def compact(self) -> dict[str, int]:
        """Pack the log's small segments into few that say the same. Gives their number `before` and `after`."""
        from kg_pipeline.store.compaction import compact
        from kg_pipeline.store.locks import run_lock

        log = self._existing_log()
        with run_lock(log.paths, self._progress):
            return compact(log)

    def verify(self) -> dict[str, Any]:
        """Check the log's files, and compare what is published with a replay of the log. Changes nothing.

        Gives `ok`, the `problems`, and in `not_replayed` the reason if there was nothing to compare.
        """
        from kg_pipeline.query.verify import damaged, verify
        from kg_pipeline.store.damage import find_damage
        from kg_pipeline.store.segments import DamageError

        try:
            self._existing_log()
        except DamageError:
            return damaged(find_damage(Paths(self.path)))
        return verify(self._open())

    def backup(self, out: str | PathLike[str]) -> dict[str, Any]:
        """Copy the log to a new folder, also during a run. Gives its `path`, and its `commits` and `bytes`."""
        from kg_pipeline.store.backup import back_up, remember_backup

        log, folder = self._existing_log(), at_home(out).resolve()
        if folder.is_relative_to(log.paths.state):
            raise KgError(f"{folder} is inside {log.paths.state}, and would be lost with it. Name a folder elsewhere.")
        made = back_up(log, folder)
        remember_backup(log.paths, folder)
        return {"path": str(folder), **made}

    def repair(self, backup: str | PathLike[str] | None = None) -> Repair:
        """Bring a damaged log back with all that is intact. Calls no LLM and sends no message.

        What is not comes from `backup`, by default the last one, or from the sources. Gives what was `damaged`, the
        `backup` and the events `restored` from it, what is `lost`, the folder `set_aside`, and any `failures`.
        """
        from kg_pipeline.engine.repair import repair

        return repair(Paths(self.path), None if backup is None else at_home(backup).resolve(), self._progress)

    def purge(self, document: str, *, dry_run: bool = False) -> dict[str, Any]:
        """Erase, for good, every version of a document whose source is gone, and all that was derived from it.

        `document` is its id, or a folder or a file of such documents. Gives their names, how much was erased, the
        chunks `kept` for other documents, the user's own files in `.kg` that are `untouched`, and any `failures`.
        """
        from kg_pipeline.engine.plan import DERIVING
        from kg_pipeline.engine.purge import erase, plan_erasure
        from kg_pipeline.engine.reports import report_run
        from kg_pipeline.store.locks import run_lock

        with run_lock(self._existing_log().paths, self._progress):
            erasure = plan_erasure(project := self._open(), storable(document))
            report = erasure.report(project.log)
            if dry_run:
                return report | {"failures": []}
            erase(project, erasure)
            try:
                self._materialize(project, names := [stage.name for stage in DERIVING])
            except KgError as error:
                raise KgError(
                    f"It is erased from the log, but stays in the graph until a run succeeds. {error}"
                ) from None
            return report | {"failures": list(map(asdict, report_run(project, names, from_log=True).failures))}

    def _existing_log(self) -> Log:
        if not (log := self._log()).exists():
            log.verify()
            raise KgError(f"{self.path} has no log yet. Start with `kg run`.")
        return log


def day_of(as_of: str | date | None) -> str | None:
    from kg_pipeline.query.snapshot import read_day

    return read_day(as_of)


def _question(text: str, k: int) -> str:
    if not text.strip() or k < 1:
        raise KgError("Give some words to look for, and ask for at least one result.")
    return storable(text).strip()


BUDGET = 600
"""Tokens: room for the longest block of code and a few rules."""


def _allowed(snapshot: Snapshot, types: Sequence[str], as_of: str | date | None) -> Allowed:
    from kg_pipeline.query.walk import Allowed, known_types

    return Allowed(known_types(snapshot, "edges", types), day_of(as_of))


def _check_range(what: str, given: float, least: float, most: float = 10**9) -> None:
    if not least <= given <= most:
        bound = f"at most {most:,}" if given > most else f"at least {least}"
        raise KgError(f"{what} is {given}. Make it {bound}.")


def _as_dict(judgement: Judgement) -> dict[str, Any]:
    sides = {
        end: side and {"name": side.name, "type": side.type, "document": side.document}
        for end, side in (("left", judgement.left), ("right", judgement.right))
    }
    told = {name: value for name, value in asdict(judgement).items() if name != "seen"}
    return told | sides | {"summary": str(judgement)}


def _sendable(text: str) -> str:
    """A terminal in another encoding gives half characters, which no request or file can hold."""
    return storable(text).strip()
