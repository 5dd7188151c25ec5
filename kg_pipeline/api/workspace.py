"""`Workspace`, the Python API. Each method calls the folder that checks its arguments and does the work."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import asdict, replace
from datetime import date
from functools import partial
from getpass import getuser
from os import PathLike
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, Concatenate, Literal, ParamSpec, Self, TypeVar, cast

from kg_pipeline.api import worker
from kg_pipeline.config import settings
from kg_pipeline.deferred import pl
from kg_pipeline.defs import in_process
from kg_pipeline.engine import (
    outbox,
    plan,
    polls,
    project,
    purge,
    repair,
    reports,
    run,
    starter_files,
    views,
    watcher,
)
from kg_pipeline.engine.stages import extracted_events
from kg_pipeline.publish.exports import contents
from kg_pipeline.query import (
    ask,
    centrality,
    decisions,
    entities,
    exports,
    listings,
    matching,
    paths,
    precedents,
    recall,
    rule_history,
    search,
    snapshot,
    verify,
    walk,
    why,
)
from kg_pipeline.review import (
    edits,
    emits,
    judgements,
    ontology_drafts,
    queue,
    rule_checks,
    rule_drafts,
    sentences,
    what_if,
)
from kg_pipeline.schema import query_results, results, review_results
from kg_pipeline.schema.errors import (
    KgError,
    MisconfiguredError,
    check_choice,
    did_you_mean,
)
from kg_pipeline.schema.readers import groups_in
from kg_pipeline.schema.reports import Estimate, Pass, Progress, RunReport, Status
from kg_pipeline.store import backup, compaction, damage, derived, locks, log, segments, trust
from kg_pipeline.store.paths import Paths, at_home, find_workspace
from kg_pipeline.text.unicode import storable

if TYPE_CHECKING:
    import networkx as nx

    from kg_pipeline.engine.project import Project
    from kg_pipeline.engine.views import View
    from kg_pipeline.query.snapshot import Snapshot
    from kg_pipeline.review.judgements import Ledger
    from kg_pipeline.store.log import Log

P = ParamSpec("P")
T = TypeVar("T")
DEBOUNCE, SILENCE = 2.0, 60.0
_LONGEST_NAME = 200
BUDGET = 600
"""Tokens: room for the longest block of code and a few rules."""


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
        self._paths, self._shelf = Paths(self.path), derived.Shelf()
        self._by: str | None = None
        self._groups: frozenset[str] | None = None
        self._seen_already: tuple[Paths, derived.Shelf] | None = None
        self._background = worker.Background(self.path) if background else None

    def __repr__(self) -> str:
        return f"Workspace({str(self.path)!r})"

    @classmethod
    def find(cls, start: str | PathLike[str] = ".", *, progress: Progress | None = None) -> Self:
        """The workspace that holds `start`."""
        return cls(find_workspace(Path(start).resolve()), progress=progress)

    def acting_as(self, by: str) -> Self:
        """The same workspace, whose judgements, emits and edits of rules bear this name and not the system's user's."""
        if not (name := " ".join(storable(by).split())) or len(name) > _LONGEST_NAME:
            raise KgError(f"Say who is acting, in 1 to {_LONGEST_NAME} characters.")
        other = copy(self)
        other._by = name
        return other

    def reading_as(self, *groups: str) -> Self:
        """The same workspace, as if it held only the open documents and those of these reader groups.

        It cannot run, send, back up, repair or purge, which take in every document.
        """
        other, given = copy(self), frozenset(groups_in(map(storable, groups)))
        other._groups = given if self._groups is None else given & self._groups
        return other

    def _view(self) -> View | None:
        return None if self._groups is None else views.view_of(self.path, self._groups, self._shelf)

    def _seen(self) -> tuple[Paths, derived.Shelf]:
        """Every answer starts here."""
        if self._seen_already:
            return self._seen_already
        if not (view := self._view()):
            return self._paths, self._shelf
        paths = view.open(self._progress)
        return paths, view.shelf if paths.view else self._shelf

    def _for_one_answer(self) -> Self:
        """A copy that checks a reader's access now, and not again at each step."""
        other = copy(self)
        other._seen_already = self._seen()
        return other

    def _require_owner(self) -> None:
        if self._groups is not None:
            raise KgError("This takes in every document, so it is not for a reader. Leave the reader groups out.")

    def _actor(self) -> str:
        try:
            return self._by or getuser()
        except (KeyError, OSError):
            # A container's user may have no name.
            return f"user {os.getuid()}"

    def wait(self, timeout: float | None = None, *, refresh: bool = False) -> results.CatchUp:
        """Wait until the background has been through every write so far, and with `refresh` through the files too.

        It calls the LLM only under `llm.unattended`.
        """
        if not self._background:
            raise KgError("Nothing catches up in the background. Open it with background=True, or call run().")
        if refresh:
            self._background.growing = []
            self._background.doubt_notifications()
            self._wrote(files=True)
        state = self._background.wait(timeout)
        return (
            state | {"error": reports.error_for(self._seen()[0], state["error"])}
            if state["error"] and self._view()
            else state
        )

    def resume(self, *, watch: bool = False) -> None:
        """Have the background take up the writes that an earlier one was stopped before it had finished with.

        With `watch`, it also takes up every edit of the files until `close`, once the workspace has had its first run.
        """
        if self._paths.behind.exists():
            self._wrote(files=True)
        if watch and self._background:
            self._background.follow(DEBOUNCE, SILENCE)

    def close(self) -> None:
        """Stop the background process. What it has not published waits for the next run, or for `resume`."""
        if self._background:
            self._background.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wrote(self, *, files: bool) -> None:
        if files and self._shelf.has("catalogue", None):
            views.catalogue_of(self.path, self._shelf).wake()
        if self._background:
            self._background.wrote(files)

    def _open(self, paths: Paths | None = None) -> Project:
        paths = paths or self._seen()[0]
        try:
            return project.Project(self.path, self._progress, paths)
        except KgError as error:
            raise MisconfiguredError(str(error)) from None

    def _open_rules(self) -> Project:
        """For work on the settings and the rules, which all readers share."""
        if view := self._view():
            view.look()
        return self._open(self._paths)

    def _open_all(self) -> Project:
        self._require_owner()
        return self._open()

    def _warning_of_old_verdicts(self) -> Self:
        now = self._for_one_answer()
        # Finding out takes longer than most questions, and by default nobody is listening.
        if type(self._progress) is not Progress and (reason := reports.why_outdated(now._seen()[0])):
            self._progress.note(reason)
        return now

    def _log(self) -> Log:
        self._require_owner()
        return log.Log(self._paths)

    def _ask(self, question: Callable[Concatenate[Snapshot, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        paths, shelf = self._seen()
        return snapshot.ask(paths, lambda state: question(state, *args, **kwargs), shelf)

    def _ask_at_any_time(self, question: Callable[[Snapshot], T]) -> T:
        paths, shelf = self._seen()
        return snapshot.ask(paths, question, shelf, or_empty=True)

    def _ask_with_emits(self, question: Callable[Concatenate[Snapshot, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Emitted decisions can be asked about before the first run."""
        paths, shelf = self._seen()
        has_emits = bool(log.Log(paths).head("emits"))
        return snapshot.ask(paths, lambda state: question(state, *args, **kwargs), shelf, or_empty=has_emits)

    def _judge(self, judge: Callable[Concatenate[Ledger, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        project = self._open_rules()
        made = self._ask_with_emits(judgements.record, self._actor(), lambda ledger: judge(ledger, *args, **kwargs))
        self._wrote(files=False)
        if not self._background and (obstacle := plan.catch_up(project)):
            self._progress.note(f"This is recorded, and the next `kg run` applies it: {obstacle}")
        return made

    def _edited(self, answer: T, rule_files: Sequence[str] = ()) -> T:
        if rule_files:
            edits.attribute(self._open_rules(), rule_files, self._actor())
        self._wrote(files=True)
        return answer

    def _emits(self) -> emits.Emits:
        paths, shelf = self._seen()
        opening, wrote = partial(self._open, paths), partial(self._wrote, files=False)
        return shelf.get(("emits", self._groups), None, lambda: emits.Emits(opening, shelf, wrote))

    def _record_classes(self, kind: str | None) -> list[str]:
        return list(self._open_rules().ontology.records) if kind else []

    @staticmethod
    def _materialize(project: Project, names: list[str]) -> None:
        in_process.materialize(project, names)

    def init(self) -> list[Path]:
        """Write a commented `kg.toml`, a sample rule and a `.kgignore`, where missing. Returns what it wrote."""
        self._require_owner()
        return starter_files.scaffold(self.path)

    def run(self, *, redo: str | None = None, allow_empty: bool = False, thorough: bool = False) -> RunReport:
        """Bring the graph up to date with the files, the settings and the rules, redoing only what is stale.

        `redo` names a method or a model whose findings are to be extracted, and paid for, again.
        A source that has become empty stops the run, unless `allow_empty` confirms that its documents are to go.
        Remote sources are polled first; if `thorough`, also for the edits of which their services give no sign.
        """
        project = self._open_all()
        project.allows_empty = allow_empty
        if redo is not None:
            extracted_events.redo(project, redo)
        polls.poll_all(project, thorough=thorough)
        return run.run(project, self._materialize)

    def dry_run(self) -> Estimate:
        """What `run` would extract, and the calls, tokens and cost of that. Calls no server and changes nothing."""
        return reports.estimate_run(self._open_all())

    def trust(self, *, revoke: bool = False) -> list[str]:
        """Accept the servers and the remote sources that the settings name, and return their addresses.

        A server is accepted for all of this user's workspaces, and a source for this one alone.
        """
        given = self._open_all().settings
        named = filter(None, (given.llm.base_url, given.embeddings.base_url, *given.actions.addresses.values()))
        origins = sorted({settings.origin_of(address) for address in named if not settings.is_loopback(address)})
        if accepted := origins + [trust.grant_of(self.path, address) for address in given.remotes]:
            trust.set_trust(accepted, not revoke)
        return [*origins, *map(str, given.remotes)]

    def rebuild(self) -> RunReport:
        """Derive everything again from the log and the settings, with no source file and no extraction."""
        return run.rebuild(self._open_all(), self._materialize)

    def status(self) -> Status:
        """What is published, what is stale and what failed. Changes nothing."""
        if problems := damage.find_damage(paths := self._paths, is_polling=True):
            found = reports.report_damaged(paths, problems)
            # Nothing can be told of a reader's view without the log.
            return found if self._groups is None else replace(found, totals={}, last_pass=None)
        return reports.report_status(self._open())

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
        self._require_owner()
        for name, seconds in (("debounce", debounce), ("silence", silence)):
            if not 0 <= seconds < math.inf:
                raise KgError(f"{name} must be a number of seconds, 0 or more, not {seconds}.")
        followed, stop = self.path / at_home(file) if file else None, stop or Event()
        for made in watcher.passes(self.path, followed, debounce, silence, stop, self._progress):
            if on_pass:
                on_pass(made)

    def add_documents(self, documents: Sequence[Mapping[str, Any]]) -> review_results.Added:
        """Add or replace documents, each as a line of JSON Lines has it. If one is refused, none is written.

        The next run reads them.
        """
        return self._edited(edits.add_documents(*self._seen(), documents, self._view()))

    def remove_document(self, id: str) -> None:
        """Take back a document or a call that was handed in. The next run drops all that rests on it."""
        edits.remove_document(*self._seen(), id, self._view())
        self._wrote(files=True)

    def append_turns(
        self, call: str, turns: Sequence[Mapping[str, Any]], *, after: int | None = None
    ) -> review_results.Appended:
        """Add turns, each `{speaker, text, timestamp}`, to a call.

        `after` is the number of turns that come before these. With it, a retry adds nothing twice.
        """
        return self._edited(edits.append_turns(self._paths, call, turns, after, self._view()))

    def remember(self, text: str, *, title: str | None = None) -> review_results.DocumentId:
        """Keep a note as a document dated today. The same note on the same day is kept once."""
        return self._edited(edits.remember(*self._seen(), text, title, self._view()))

    def show(self, name: str, *, as_of: str | date | None = None, limit: int | None = None) -> results.Profile:
        """An entity, by name, alias or id, with its merges, relations, decisions, tasks and mentions.

        `current` has the decisions about it that still stand, the newest first.
        With `as_of`, only the relations that hold on that day, and what had been decided and written by then.
        With `limit`, no more than that of each kind, the relations that are stated most first.
        """
        return self._ask(entities.describe, name, as_of, limit)

    def timeline(self, name: str, *, limit: int | None = None, offset: int = 0) -> results.Page[results.TimelineEvent]:
        """An entity's facts, decisions, tasks and events by date, each with its sentence. The undated come last."""
        return self._ask(entities.timeline, name, limit, offset)

    def why(self, id_or_name: str) -> query_results.Why:
        """What an entity, a fact, a decision, a record, a memory or a judgement rests on. Its `kind` says which it is.

        Give an id, the start of one, an emit's key or an entity's name. A decision comes with each rule that judged
        it, as the rule was then, and the values that it saw.
        """
        return self._warning_of_old_verdicts()._ask_with_emits(why.why, id_or_name)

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
        current: bool = False,
        since: str | date | None = None,
        until: str | date | None = None,
        active_on: str | date | None = None,
        as_of: str | date | None = None,
        newest_first: bool = False,
        limit: int | None = None,
        offset: int = 0,
    ) -> results.Page[results.Decision]:
        """Decisions, oldest first, each with its sentence and its audit. The list's `total` counts all that match.

        `approver` and `about`, which is a party or the topic, are names, aliases or ids; `policy_ref` is the one cited.
        With `as_of`, those made by then. With that or `active_on`, each says whether it `is_active` on the day.
        `current` leaves out those that a later decision has superseded.
        `since` and `until` keep those decided in that range, whose ends count, and drop those with no date.
        """
        wanted = decisions.Wanted(
            outcome=outcome,
            approver=approver,
            about=about,
            channel=channel,
            policy_ref=policy_ref,
            min_confidence=min_confidence,
            needs_review=needs_review,
            current=current,
            since=snapshot.read_day(since, "first"),
            until=snapshot.read_day(until),
            active_on=snapshot.read_day(active_on),
        )
        return self._warning_of_old_verdicts()._ask_with_emits(
            decisions.find_decisions, wanted, as_of, newest_first, limit, offset
        )

    def tasks(self, *, owner: str | None = None, as_of: str | date | None = None) -> list[results.Task]:
        """Tasks in the documents dated by `as_of`, each with its sentence. `owner` is a name, an alias or an id."""
        return self._ask(listings.list_tasks, owner, as_of)

    def records(
        self,
        kind: str | None = None,
        *,
        document: str | None = None,
        owner: str | None = None,
        unowned: bool = False,
        status: Literal["open", "done", "cancelled"] | None = None,
        as_of: str | date | None = None,
        by_due: bool = False,
        limit: int | None = None,
        offset: int = 0,
    ) -> results.Page[results.Record]:
        """Records in the documents dated by `as_of`, each with its sentence. `kind` is a class, such as "Event".

        `unowned` keeps those that have no owner. `by_due` puts the earliest due date first, and what is over last.
        """
        declared = self._record_classes(kind)
        return self._ask(
            listings.list_records, declared, kind, document, owner, unowned, status, as_of, by_due, limit, offset
        )

    def record_groups(
        self,
        by: Literal["owner", "document"],
        kind: str | None = None,
        *,
        containing: str | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> results.Page[results.RecordGroup]:
        """How many records each owner or document has, and how many are open.

        The newest document comes first, or the largest owner. `containing` is part of a name, a path or a date.
        """
        return self._ask(listings.count_records, self._record_classes(kind), kind, by, containing, limit, offset)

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
    ) -> list[query_results.Hit]:
        """The `k` best matches by keywords and by meaning, and for passages through the `graph` too.

        `type` is that of an entity, of one that a passage mentions, or of a party to a decision. `source` is a
        document, a file, a folder or a pattern with `*`. `since` and `until` leave out the undated; `as_of` keeps it.
        """
        filters = matching.Filters(type, source, channel, *snapshot.read_period(since, until), snapshot.read_day(as_of))
        return self._ask(search.search, query, k, among, filters, self._progress, use_graph=graph)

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
    ) -> list[results.Precedent]:
        """Up to `k` past decisions like `query`, the likest first, with their `reasons`. The filters are `decisions`'.

        Each says whether it `is_active` today, or on `as_of`. Rejected ones come only if they are asked for.
        """
        wanted = decisions.Wanted(
            outcome=outcome,
            approver=approver,
            about=about,
            channel=channel,
            policy_ref=policy_ref,
            min_confidence=min_confidence,
            active_on=snapshot.read_day(active_on),
        )
        return self._warning_of_old_verdicts()._ask_with_emits(
            precedents.precedents, query, k, wanted, as_of, include_rejected, self._progress
        )

    def ask(self, question: str, *, k: int = 5, llm: bool = True) -> query_results.Answer:
        """The `evidence` for a question, starting from `k` passages, and the LLM's `answer` if there is an LLM."""
        unused = [now := self._warning_of_old_verdicts()]

        # Each search is a question of its own, so that a run which publishes meanwhile repeats no paid call.
        # Access may end while the LLM thinks, so it is checked again for each but the first.
        def find(query: str, passages: int) -> list[dict[str, Any]]:
            return (unused.pop() if unused else self)._ask_with_emits(ask.gather, query, passages, self._progress)

        return ask.Inquiry(question, k, find, now._open() if llm else None).result()

    def recall(
        self,
        query: str = "",
        *,
        action: str = "",
        k: int = 5,
        budget: int = BUDGET,
        agent: str | None = None,
        user: str | None = None,
    ) -> list[results.Memory]:
        """At most `k` memories that bear on a question or on an action, best first, within `budget` tokens."""
        return self._ask(recall.recall, query, action, k, budget, {"agent": agent, "user": user}, self._progress)

    def path_between(
        self, a: str, b: str, *, depth: int = 6, types: Sequence[str] = (), as_of: str | date | None = None
    ) -> query_results.Chain:
        """The shortest chain of at most `depth` edges, either way round, each step with its direction and sentence.

        It passes through a document, a tag, a folder or a URL only if there is no other within `depth`.
        """
        return self._ask(paths.path_between, a, b, depth, types, as_of)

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
    ) -> query_results.Neighbourhood:
        """The entity, the best `limit` of those within `depth`, and the ways to them.

        `types` are those of the edges to follow, and `entity_types` those of the entities to list.
        """
        return self._ask(paths.neighbours, name, depth, types, entity_types, direction, as_of, limit, offset)

    def central(
        self,
        *,
        k: int = 10,
        types: Sequence[str] = (),
        entity_types: Sequence[str] = (),
        as_of: str | date | None = None,
    ) -> list[query_results.CentralNode]:
        """The `k` entities with the highest PageRank. Documents, tags, folders and URLs are listed only on request."""
        return self._ask(centrality.central, k, types, entity_types, as_of)

    def communities(
        self,
        *,
        k: int = 10,
        members: int = 10,
        types: Sequence[str] = (),
        entity_types: Sequence[str] = (),
        as_of: str | date | None = None,
    ) -> list[query_results.Community]:
        """The `k` largest groups of closely tied entities, each with its size and its most central `members`."""
        return self._ask(centrality.communities, k, members, types, entity_types, as_of)

    def cypher(
        self, query: str, parameters: Mapping[str, Any] | None = None, *, limit: int = 1000, timeout: float = 30
    ) -> query_results.CypherRows:
        """The rows of one read-only Cypher query, given `timeout` seconds. Needs the Ladybug store."""
        return self._ask(walk.cypher, query, parameters or {}, limit, timeout)

    def overview(self) -> query_results.Overview:
        """What is published and when, the last extraction, what the LLM has cost, failures, and what awaits review.

        Unlike `status`, it looks at no source file.
        """
        return self._ask_at_any_time(listings.overview)

    def documents(
        self, containing: str | None = None, *, limit: int | None = None, offset: int = 0
    ) -> results.Page[results.DocumentSummary]:
        """Without their text, the newest first. `containing` is part of an id or a title."""
        return self._ask(listings.list_documents, containing, limit, offset)

    def document(self, id: str, *, start: int = 0, length: int | None = None) -> results.Document:
        """A document's text, or `length` characters of it from `start`, with the spans of what was found there."""
        return self._ask(listings.read_document, id, start, length)

    def entities(
        self, containing: str | None = None, *, type: str | None = None, limit: int | None = None, offset: int = 0
    ) -> results.Page[results.Entity]:
        """The most mentioned first. `containing` is part of a name or an alias."""
        return self._ask(listings.list_entities, containing, type, limit, offset)

    def table(self, name: str) -> pl.DataFrame:
        """One of the tables that `export` writes."""
        return self._ask(exports.table, name)

    def to_networkx(self, *, as_of: str | date | None = None) -> nx.MultiDiGraph[str]:
        """Entities as nodes; relations, and decisions that were not rejected, as edges keyed by their id.

        A record is a node too, with edges to its document and its owner.
        With `as_of`, the relations that hold on that day, and the decisions made by then.
        """
        return contents.to_networkx(self._ask(exports.graph, as_of))

    def export(
        self,
        out: str | PathLike[str],
        *,
        format: str | None = None,
        as_of: str | date | None = None,
        name: str | None = None,
    ) -> list[Path]:
        """Write the tables, or the graph of `to_networkx`, to `out`. Returns the files.

        "jsonl", "csv" and "parquet" write a folder with every table. "graphml", "turtle" and "cypher" write the graph
        as one file, and "neo4j" as a folder; these four take `as_of`.
        With no format, an ending of .graphml, .ttl or .cypher decides, and a folder gets "jsonl".
        Cypher replaces what a database holds under its `name`, by default that of the workspace's folder.
        """
        return self._warning_of_old_verdicts()._ask(exports.export, at_home(out), format, as_of, name, self._progress)

    def merge(self, a: str, b: str, *, note: str | None = None) -> review_results.Judgement:
        """Make two names one entity, at any threshold. Each is a name, NAME@DOCUMENT or an id."""
        return self._judge(judgements.pair, "merge", a, b, note)

    def separate(self, a: str, b: str, *, note: str | None = None) -> review_results.Judgement:
        """Keep two names apart, at any threshold."""
        return self._judge(judgements.pair, "separate", a, b, note)

    def assert_fact(
        self,
        src: str,
        type: str,
        tgt: str,
        *,
        valid_from: str | date | None = None,
        valid_until: str | date | None = None,
        note: str | None = None,
    ) -> review_results.Judgement:
        """Add a relation that beats extracted ones. A name that no document uses becomes an entity.

        Between two decisions' ids, the type is REVERSES, AMENDS, RESTATES or SETTLES, and the later one comes first.
        """
        return self._judge(judgements.assert_fact, src, type, tgt, (valid_from, valid_until), note, self._progress)

    def retract_fact(
        self, src: str, type: str | None = None, tgt: str | None = None, *, note: str | None = None
    ) -> review_results.Judgement:
        """Withdraw a relation everywhere, or a link of two decisions. Alone, `src` is the id of a relation's row."""
        return self._judge(judgements.retract_fact, src, type, tgt, note)

    def undo(self, id: str | None = None, *, note: str | None = None) -> review_results.Judgement:
        """Take back a judgement; by default, the last that is in force."""
        return self._judge(judgements.undo, id, note)

    def judgements(self) -> list[review_results.LoggedJudgement]:
        """Every judgement, oldest first, with the id of the one that undid it."""
        return self._ask_at_any_time(judgements.list_judgements)

    def review_queue(
        self, kind: Literal["decision", "merge", "possible"] | None = None, *, limit: int | None = None, offset: int = 0
    ) -> results.Page[review_results.ToReview]:
        """What awaits a person: flagged decisions, names that nearly merged, and possible decisions."""
        return self._warning_of_old_verdicts()._ask_with_emits(queue.queue, kind, limit, offset)

    def review(self, answers: Mapping[str, bool], *, note: str | None = None) -> list[review_results.Judgement]:
        """Accept (True) or decline (False) items of the queue by id, all or none. Returns a judgement for each."""
        return self._judge(queue.review, answers, note)

    def mark(self, document: str, start: int, end: int, *, note: str | None = None) -> review_results.Judgement:
        """Say that the sentences at this span of a document's text are a decision. The rules then judge it."""
        return self._judge(sentences.mark, document, start, end, note)

    def dismiss(self, decision: str, *, note: str | None = None) -> review_results.Judgement:
        """Say that what was extracted under this id is no decision."""
        return self._judge(sentences.dismiss, decision, note)

    def emit(self, decision: Mapping[str, Any]) -> review_results.Emitted:
        """Judge a decision by the current rules, and log it.

        Later emits on the same object reuse what the first one loaded, and those of several threads share a commit.
        Messages are queued, and `send` posts them.
        """
        return self._emits().emit(decision, self._actor())

    def evaluate(
        self, decision: Mapping[str, Any], *, rule_files: Mapping[str, str | None] | None = None
    ) -> review_results.Verdict:
        """The verdict that `emit` would give now, or with drafts as `diff` takes. Records nothing."""
        return self._emits().evaluate(decision, rule_files)

    def outbox(self, *, state: str | None = "waiting") -> list[review_results.Message]:
        """Messages that are "waiting", "held" or "delivered", or with None all, oldest first."""
        if state:
            check_choice("state", state, (outbox.WAITING, outbox.HELD, outbox.DELIVERED))
        rows = outbox.messages_of(self._log()).select("body", "state").iter_rows()
        return [json.loads(body) | {"state": its} for body, its in rows if state in (None, its)]

    def send(self, *, release: str | None = None) -> list[results.Notice]:
        """Post the waiting messages to their webhooks, and return what failed.

        `release` names a rule whose held messages, about decisions older than it, are wanted after all.
        """
        project = self._open_all()
        if release is not None:
            held = outbox.messages_of(project.log).filter(state=outbox.HELD)
            if release not in held["rule"]:
                hint = did_you_mean(release, held["rule"]) or " `kg outbox --all` lists them."
                raise KgError(f'No message of a rule "{release}" is held.{hint}')
            outbox.set_state(project.log, held.filter(rule=release)["key"].to_list(), outbox.WAITING)
        return [{"place": one.place, "reason": one.reason} for one in outbox.deliver(project)]

    def acknowledge(self, keys: Iterable[str]) -> None:
        """Take messages off the outbox, as their receiver or to give them up."""
        log = self._log()
        states = dict(outbox.messages_of(log).select("key", "state").iter_rows())
        keys = [keys] if isinstance(keys, str) else list(keys)
        for key in (key for key in keys if key not in states):
            raise KgError(f'There is no message "{key}". `kg outbox` lists those that wait.')
        outbox.set_state(log, [key for key in keys if states[key] != outbox.DELIVERED], outbox.DELIVERED)

    def expired(self, on: str | date, *, since: str | date | None = None) -> list[results.Decision]:
        """Affirmed decisions whose last valid day is before `on`, and not before `since`; the latest first."""
        return self._ask(decisions.expired, on, since)

    def diff(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        rules: str | PathLike[str] | None = None,
        rule_files: Mapping[str, str | None] | None = None,
        limit: int | None = None,
    ) -> review_results.Difference:
        """What would merge or split, be found or lost, and the verdicts that would flip. Changes nothing.

        `settings` has dotted keys, such as "consolidation.threshold". `rules` is a file that takes the place of the
        one with its name under `rules/`, or else joins them. `rule_files` has texts by paths such as "rules/a.rules",
        and None for a file to do without. No list is longer than `limit`.
        """
        project = (now := self._for_one_answer())._open()
        trial = project.trying(settings or {}, None if rules is None else at_home(rules), rule_files)
        return now._ask(what_if.difference, project, trial, limit)

    def apply(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        rule_files: Mapping[str, str | None] | None = None,
        version: str | None = None,
    ) -> review_results.Applied:
        """Write what `diff` was given to `kg.toml` and the rule files. The next run acts on it.

        With the `version` that `configuration` gave, it refuses if anyone has edited them since.
        """
        applied = edits.apply(self._paths, self._open_rules, settings or {}, rule_files or {}, version)
        return self._edited(applied, applied["changed"])

    def tune(self) -> review_results.Tuning:
        """What each threshold merges, and how well that agrees with the judgements. Changes nothing."""
        return self._ask(what_if.curve, self._open())

    def rules(self, relation_type: str | None = None, *, polarity: str | None = None) -> list[review_results.Rule]:
        """The rules as they are written now, each with its `meaning`, those that are switched off last.

        With `relation_type`, only those that could fire on a decision of that kind, whatever else it states.
        """
        return rule_checks.list_rules(self._open_rules(), relation_type, polarity)

    def configuration(self) -> review_results.Configuration:
        """The `threshold`, and the texts of the `rule_files` and the `ontology`, with a `version` for `apply`."""
        return edits.configuration(self._open_rules())

    def validate_rules(self, rule_files: Mapping[str, str | None]) -> list[review_results.Rule]:
        """The rules as they would be with these texts, as `diff` takes them. A mistake raises `KgError`."""
        return rule_checks.list_rules(self._open_rules().trying({}, None, rule_files))

    def check_rules(self, rule_files: Mapping[str, str | None] | None = None) -> review_results.RuleCheck:
        """Lint the rules, and try them on their examples and on every decision so far. Changes nothing.

        A rule or an example that does not load raises `KgError`.
        """
        return rule_checks.check_rules(self._open().trying({}, None, rule_files or {}))

    def sim(self, text: str, polarity: str | None = None) -> review_results.Similarity:
        """The text's score against each concept. Without a polarity, it has the one that its words give."""
        return rule_checks.scores(self._open_rules(), text, polarity)

    def toggle_rule(self, name: str, *, enabled: bool) -> review_results.ToggledRule:
        """Switch a rule on or off in its file. The next run applies it."""
        rule = edits.toggle_rule(self._paths, self._open_rules, name, enabled)
        return self._edited(rule, [rule["file"]]) if rule["changed"] else rule

    def rule_history(self) -> list[review_results.RuleChange]:
        """Each version of the rules that a run put in force, oldest first. It needs only the log."""
        if found := rule_history.versions(log.Log(self._paths)):
            self._warning_of_old_verdicts()
        return found

    def rule_version(self, version: str) -> review_results.RuleVersion:
        """One entry of the history, by its version or the start of it, with its files, concepts and ontology."""
        return rule_history.one_version(log.Log(self._paths), version)

    def check_ontology(self, text: str | None = None) -> review_results.OntologyCheck:
        """Validate `ontology.toml`, or a `text` in its place, and hold the findings against it. Changes nothing."""
        return rule_checks.check_ontology(self._open(), text)

    def draft_rule(
        self, policy: str, *, previous: str | None = None, objection: str | Sequence[str] | None = None
    ) -> review_results.RuleDraft:
        """Ask the LLM for a rule that does what `policy` says, and check, try and explain it.

        For another draft, pass the last one's `rule` as `previous`, and the objection or all of them so far.
        """
        return rule_drafts.draft_rule(self._open(), policy, previous, objection)

    def save_rule(self, text: str) -> Path:
        """Check one rule beside the others as they are now, and write it to a new file under `rules/`."""
        path = edits.save_rule(self._open, text)
        return self._edited(path, [path.relative_to(self.path).as_posix()])

    def draft_ontology(self, *, llm: bool = True) -> review_results.ProposedOntology:
        """An ontology of the published graph, as `text`. The LLM, if there is one, adds hints and groups synonyms."""
        return self._ask(ontology_drafts.draft_ontology, self._open() if llm else None)

    def save_ontology(self, text: str) -> Path:
        """Check an ontology, and write it to `ontology.toml` unless there is one."""
        return self._edited(edits.save_ontology(self.path, text))

    def compact(self) -> results.Compaction:
        """Pack the log's small segments into few that say the same. Gives their number `before` and `after`."""
        log = self._existing_log()
        with locks.run_lock(log.paths, self._progress):
            return cast("results.Compaction", compaction.compact(log))

    def verify(self) -> query_results.Verification:
        """Check the log's files, and compare what is published with a replay of the log. Changes nothing."""
        try:
            self._existing_log()
        except segments.DamageError:
            return verify.damaged(damage.find_damage(self._paths))
        return verify.verify(self._open())

    def backup(self, out: str | PathLike[str]) -> results.Backup:
        """Copy the log to a new folder, also during a run."""
        log, folder = self._existing_log(), at_home(out).resolve()
        if folder.is_relative_to(log.paths.state):
            raise KgError(f"{folder} is inside {log.paths.state}, and would be lost with it. Name a folder elsewhere.")
        made = backup.back_up(log, folder)
        backup.remember_backup(log.paths, folder)
        return {"path": str(folder), "commits": made["commits"], "bytes": made["bytes"]}

    def repair(self, backup: str | PathLike[str] | None = None) -> results.Repair:
        """Bring a damaged log back with all that is intact. Calls no LLM and sends no message.

        What is not comes from `backup`, by default the last one, or from the sources.
        """
        self._require_owner()
        return repair.repair(self._paths, None if backup is None else at_home(backup).resolve(), self._progress)

    def purge(self, document: str, *, dry_run: bool = False) -> results.Purge:
        """Erase, for good, every version of a document whose source is gone, and all that was derived from it.

        `document` is its id, or a folder or a file of such documents.
        """
        with locks.run_lock(self._existing_log().paths, self._progress):
            erasure = purge.plan_erasure(project := self._open(), storable(document))
            report = erasure.report(project.log)
            if dry_run:
                return cast("results.Purge", report | {"failures": []})
            purge.erase(project, erasure)
            try:
                self._materialize(project, names := [stage.name for stage in plan.DERIVING])
            except KgError as error:
                raise KgError(
                    f"It is erased from the log, but stays in the graph until a run succeeds. {error}"
                ) from None
            failures = reports.report_run(project, names, from_log=True).failures
            return cast("results.Purge", report | {"failures": list(map(asdict, failures))})

    def _existing_log(self) -> Log:
        if not (log := self._log()).exists():
            log.verify()
            raise KgError(f"{self.path} has no log yet. Start with `kg run`.")
        return log
