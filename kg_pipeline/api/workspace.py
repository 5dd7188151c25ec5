"""`Workspace`, the Python API. A method checks its arguments and calls the folder that does the work."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import date
from os import PathLike
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from kg_pipeline.api import background as api_background
from kg_pipeline.config import ontology, settings
from kg_pipeline.deferred import pl
from kg_pipeline.defs import in_process
from kg_pipeline.engine import (
    outbox,
    plan,
    project,
    purge,
    repair,
    reports,
    run,
    starter_files,
    watcher,
)
from kg_pipeline.engine.stages import consolidated_entities, extracted_events
from kg_pipeline.publish import keywords
from kg_pipeline.publish.exports import contents, formats
from kg_pipeline.query import (
    ask,
    assistant,
    centrality,
    decisions,
    entities,
    listings,
    lookup,
    matching,
    paths,
    precedents,
    recall,
    records,
    rule_history,
    search,
    snapshot,
    verify,
    walk,
    why,
)
from kg_pipeline.query import snapshot as query_snapshot
from kg_pipeline.query import walk as query_walk
from kg_pipeline.review import edits, emits, judgements, ontology_drafts, queue, rule_checks, rule_drafts, what_if
from kg_pipeline.rules import conformance
from kg_pipeline.rules import policy as rules_policy
from kg_pipeline.schema import tables
from kg_pipeline.schema import tables as schema_tables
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
from kg_pipeline.sources import inbox
from kg_pipeline.store import backup, compaction, damage, locks, log, replay, segments, trust
from kg_pipeline.store.derived import Shelf
from kg_pipeline.store.paths import ONTOLOGY_FILE, Paths, at_home, find_workspace
from kg_pipeline.text.unicode import storable

if TYPE_CHECKING:
    import networkx as nx

    from kg_pipeline.engine.project import Project
    from kg_pipeline.publish.exports.contents import Graph
    from kg_pipeline.query.snapshot import Snapshot
    from kg_pipeline.query.walk import Allowed
    from kg_pipeline.review.emits import Emitter
    from kg_pipeline.review.judgements import Ledger
    from kg_pipeline.store.log import Log

T = TypeVar("T")
DEBOUNCE, SILENCE = 2.0, 60.0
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
        self._shelf = Shelf()
        self._emitter: Emitter | None = None
        self._background: api_background.Background | None = None
        if background:
            self._background = api_background.Background(self.path)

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
        try:
            return project.Project(self.path, self._progress)
        except KgError as error:
            raise MisconfiguredError(str(error)) from None

    def _warn_of_old_verdicts(self) -> None:
        # Finding out takes longer than most questions, and by default nobody is listening.
        if type(self._progress) is not Progress and (reason := reports.why_outdated(self.path)):
            self._progress.note(reason)

    def _log(self) -> Log:
        return log.Log(Paths(self.path))

    def _ask(self, question: Callable[[Snapshot], T], *, or_empty: bool = False) -> T:
        return snapshot.ask(Paths(self.path), question, self._shelf, or_empty=or_empty)

    @staticmethod
    def _materialize(project: Project, names: list[str]) -> None:
        in_process.materialize(project, names)

    def init(self) -> list[Path]:
        """Write a commented `kg.toml`, a sample rule and a `.kgignore`, where missing. Returns what it wrote."""
        return starter_files.scaffold(self.path)

    def run(self, *, redo: str | None = None, allow_empty: bool = False) -> RunReport:
        """Bring the graph up to date with the files, the settings and the rules, redoing only what is stale.

        `redo` names a method or a model whose findings are to be extracted, and paid for, again.
        A source that has become empty stops the run, unless `allow_empty` confirms that its documents are to go.
        """
        project = self._open()
        project.allows_empty = allow_empty
        if redo is not None:
            extracted_events.redo(project, redo)
        return run.run(project, self._materialize)

    def dry_run(self) -> Estimate:
        """What `run` would extract, and the calls, tokens and cost of that. Calls no server and changes nothing."""
        return reports.estimate_run(self._open())

    def trust(self, *, revoke: bool = False) -> list[str]:
        """Accept the servers that the settings name, for all of this user's workspaces. Returns their addresses."""
        given = self._open().settings
        named = filter(None, (given.llm.base_url, given.embeddings.base_url, *dict(given.actions).values()))
        if origins := sorted({settings.origin_of(address) for address in named if not settings.is_loopback(address)}):
            trust.set_trust(origins, not revoke)
        return origins

    def rebuild(self) -> RunReport:
        """Derive everything again from the log and the settings, with no source file and no extraction."""
        return run.rebuild(self._open(), self._materialize)

    def status(self) -> Status:
        """What is published, what is stale and what failed. Changes nothing."""
        if problems := damage.find_damage(paths := Paths(self.path), is_polling=True):
            return reports.report_damaged(paths, problems)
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
        for name, seconds in (("debounce", debounce), ("silence", silence)):
            if not 0 <= seconds < math.inf:
                raise KgError(f"{name} must be a number of seconds, 0 or more, not {seconds}.")
        followed, stop = self.path / at_home(file) if file else None, stop or Event()
        for made in watcher.passes(self.path, followed, debounce, silence, stop, self._progress):
            if on_pass:
                on_pass(made)

    def add_documents(self, documents: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Add or replace documents, each as a line of JSON Lines has it. If one is refused, none is written.

        Gives the `ids`, those of them that `changed`, and `warnings`. The next run reads them.
        """
        lines, warnings = inbox.as_lines(documents)
        for name, source in self._sources_of([*lines]).items():
            if source != inbox.file_of(name):
                raise ConflictError(f'The id "{name}" is that of a document from {source}. Give this one another.')
        changed = [name for name, line in lines.items() if inbox.put(self.path, inbox.file_of(name), line)]
        self._wrote(files=True)
        return {"ids": [*lines], "changed": changed, "warnings": [one._asdict() for one in warnings]}

    def remove_document(self, id: str) -> None:
        """Take back a document or a call that was handed in. The next run drops all that rests on it."""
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
        # Before the lock, for which every emit waits.
        lines = inbox.turn_lines(turns)
        with locks.commit_lock(Paths(self.path)):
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
        is_one = snapshot.among("id", (storable(one) for one in ids))
        found = self._ask(lambda state: state.rows("documents", is_one, columns=["id", "source"]), or_empty=True)
        return dict(found.iter_rows())

    def show(self, name: str, *, as_of: str | date | None = None, limit: int | None = None) -> dict[str, Any]:
        """An entity, by name, alias or id, with its merges, relations, decisions, tasks and mentions.

        With `as_of`, only the relations that hold on that day, and what had been decided and written by then.
        With `limit`, no more than that of each kind, the relations that are stated most first. `totals` counts all.
        """
        check_page(limit)
        day = day_of(as_of)
        return self._ask(lambda snapshot: entities.describe(snapshot, name, day, limit))

    def timeline(self, name: str, *, limit: int | None = None, offset: int = 0) -> Page:
        """An entity's facts, decisions, tasks and events by date, each with its sentence. The undated come last."""
        check_page(limit, offset)
        return self._ask(lambda snapshot: entities.timeline(snapshot, name, limit, offset))

    def why(self, id_or_name: str) -> dict[str, Any]:
        """What an entity, a fact, a decision, a record, a memory or a judgement rests on. Its `kind` says which it is.

        Give an id, the start of one, an emit's key or an entity's name. A decision comes with each rule that judged
        it, as the rule was then, and the values that it saw.
        """
        self._warn_of_old_verdicts()
        return self._ask_with_emits(lambda snapshot: why.why(snapshot, id_or_name))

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
        check_page(limit, offset)
        wanted = decisions.Wanted(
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
            present = decisions.with_pending(snapshot)
            tests = *made, *wanted.tests(present)
            return decisions.list_decisions(
                present, *tests, day=wanted.active_on or day, newest_first=newest_first, limit=limit, offset=offset
            )

        self._warn_of_old_verdicts()
        return self._ask_with_emits(listed)

    def tasks(self, *, owner: str | None = None, as_of: str | date | None = None) -> list[dict[str, Any]]:
        """Tasks in the documents dated by `as_of`, each with its sentence. `owner` is a name, an alias or an id."""
        day = day_of(as_of)
        return self._ask(
            lambda snapshot: lookup.list_tasks(
                snapshot, lookup.find_entity(snapshot, owner)[0]["id"] if owner else None, day
            )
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
        check_page(limit, offset)
        wanted = list(self._open().ontology.records) if kind else [], kind, document, owner, status, day_of(as_of)
        return self._ask(
            lambda snapshot: records.list_records(
                snapshot, records.chosen_records(snapshot, *wanted, unowned=unowned), limit, offset
            )
        )

    def record_groups(
        self, by: Literal["owner", "document"], kind: str | None = None, *, limit: int | None = None, offset: int = 0
    ) -> Page:
        """For each owner or document: its `id` and `name`, its `count` of records, and how many are `open`."""
        check_page(limit, offset)
        check_choice("grouping", by, ("owner", "document"))
        wanted = list(self._open().ontology.records) if kind else [], kind
        return self._ask(
            lambda state: records.count_records(state, records.chosen_records(state, *wanted), by, limit, offset)
        )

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
        if not query.strip() or k < 1:
            raise KgError("Give some words to search for, and ask for at least one result.")
        check_choice("kind of result", among, keywords.KINDS)
        filters = matching.Filters(
            type, source, channel, *query_snapshot.read_period(since, until), query_snapshot.read_day(as_of)
        )
        return self._ask(
            lambda snapshot: search.search(snapshot, query, k, among, filters, self._progress, use_graph=graph)
        )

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
        text, day = _question(query, k), day_of(as_of)
        wanted = decisions.Wanted(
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
            lambda snapshot: precedents.precedents(snapshot, text, k, wanted, day, include_rejected, self._progress)
        )

    def ask(self, question: str, *, k: int = 5, llm: bool = True) -> dict[str, Any]:
        """The `evidence` for a question, starting from `k` passages, and the LLM's `answer` if there is an LLM.

        `answer` is set only if `status` is "answered", which takes at least one of its `citations` to be found in the
        text. Otherwise `status` is "evidence_only", "unsupported", "unanswered", or "failed" with a `reason`.
        """
        question, drafter = _question(question, k), None
        if llm and assistant.has_llm(settings := self._open().settings):
            drafter = assistant.Drafter(settings, self._progress, "answer")
        self._warn_of_old_verdicts()

        # Each search is a question of its own, so that a run which publishes meanwhile repeats no paid call.
        def find(query: str, passages: int) -> list[dict[str, Any]]:
            return self._ask_with_emits(lambda snapshot: ask.gather(snapshot, query, passages, self._progress))

        return ask.Inquiry(question, k, find, drafter).result()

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
        query, action = query.strip(), action.strip()
        if not query and not action:
            raise KgError('Give a question or an action: `kg recall "how do I release?"`, or `--action "git push"`.')
        if k < 1 or budget < 1:
            raise KgError("k and the budget must be 1 or more.")
        asker = {"agent": agent, "user": user}
        return self._ask(lambda snapshot: recall.recall(snapshot, query, action, k, budget, asker, self._progress))

    def path_between(
        self, a: str, b: str, *, depth: int = 6, types: Sequence[str] = (), as_of: str | date | None = None
    ) -> dict[str, Any]:
        """The shortest chain of at most `depth` edges, either way round, each step with its direction and sentence.

        It passes through a document, a tag, a folder or a URL only if there is no other within `depth`.
        """
        _check_range("depth", depth, 1)
        return self._ask(
            lambda snapshot: paths.path_between(walk.Walk(snapshot, _allowed(snapshot, types, as_of)), a, b, depth)
        )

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
        """`{nodes, edges, total, cut}`: the entity, the best `limit` of those within `depth`, and the ways to them.

        `types` are those of the edges to follow, and `entity_types` those of the entities to list.
        """
        check_choice("direction", direction, ("both", "out", "in"))
        _check_range("depth", depth, 1)
        _check_range("limit", limit, 1, 1000)
        _check_range("offset", offset, 0)

        def question(snapshot: Snapshot) -> dict[str, Any]:
            walk = query_walk.Walk(snapshot, _allowed(snapshot, types, as_of))
            wanted = query_walk.known_types(snapshot, "entities", entity_types)
            return paths.neighbours(walk, name, depth, wanted, direction, limit, offset)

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
        _check_range("k", k, 1)
        return self._ask(
            lambda snapshot: centrality.central(
                snapshot, _allowed(snapshot, types, as_of), walk.known_types(snapshot, "entities", entity_types), k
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
        _check_range("k", k, 1)
        _check_range("members", members, 1)
        return self._ask(
            lambda snapshot: centrality.communities(
                snapshot,
                _allowed(snapshot, types, as_of),
                walk.known_types(snapshot, "entities", entity_types),
                k,
                members,
            )
        )

    def cypher(
        self, query: str, parameters: Mapping[str, Any] | None = None, *, limit: int = 1000, timeout: float = 30
    ) -> dict[str, Any]:
        """`{columns, rows, cut}` for one read-only Cypher query, given `timeout` seconds. Needs the Ladybug store."""
        _check_range("limit", limit, 1)
        _check_range("timeout", timeout, 0.001, 86_400)
        return self._ask(lambda snapshot: walk.cypher(snapshot, query, parameters or {}, limit, timeout))

    def overview(self) -> dict[str, Any]:
        """What is published and when, the last extraction, what the LLM has cost, failures, and what awaits review.

        Unlike `status`, it looks at no source file.
        """

        def glance(snapshot: Snapshot) -> dict[str, Any]:
            decisions, doubts = queue.awaiting(snapshot)
            return {
                "totals": snapshot.manifest.counts,
                "entity_types": listings.counts_by_type(snapshot, "entities"),
                "edge_types": listings.counts_by_type(snapshot, "edges"),
                "to_review": {"decisions": decisions.height, "merges": doubts.height},
            }

        return {"name": self.path.name, **self._ask(glance, or_empty=True), **reports.report_history(self.path)}

    def documents(self, containing: str | None = None, *, limit: int | None = None, offset: int = 0) -> Page:
        """Without their text, the newest first. `containing` is part of an id or a title."""
        check_page(limit, offset)
        return self._ask(lambda snapshot: listings.list_documents(snapshot, containing, limit, offset))

    def document(self, id: str, *, start: int = 0, length: int | None = None) -> dict[str, Any]:
        """A document's `text` from `start` to `end`, of its whole `length`, with the spans of what was found there."""
        check_page(length, start)
        return self._ask(lambda snapshot: listings.read_document(snapshot, id, start, length))

    def entities(
        self, containing: str | None = None, *, type: str | None = None, limit: int | None = None, offset: int = 0
    ) -> Page:
        """The most mentioned first. `containing` is part of a name or an alias."""
        check_page(limit, offset)
        return self._ask(lambda snapshot: listings.list_entities(snapshot, containing, type, limit, offset))

    def table(self, name: str) -> pl.DataFrame:
        """One of the tables that `export` writes."""
        check_choice("table", name, tables.EXPORTED)
        return self._ask(lambda snapshot: formats.for_users(name, snapshot[name]).clone())

    def to_networkx(self, *, as_of: str | date | None = None) -> nx.MultiDiGraph[str]:
        """Entities as nodes; relations, and decisions that were not rejected, as edges keyed by their id.

        A record is a node too, with edges to its document and its owner.
        With `as_of`, the relations that hold on that day, and the decisions made by then.
        """
        return contents.to_networkx(self._graph(as_of))

    def export(
        self, out: str | PathLike[str], *, format: str | None = None, as_of: str | date | None = None
    ) -> list[Path]:
        """Write the tables, or the graph of `to_networkx`, to `out`. Returns the files.

        "jsonl", "csv" and "parquet" write a folder with every table. "graphml", "turtle" and "cypher" write the graph
        as one file, and "neo4j" as a folder; these four take `as_of`.
        With no format, an ending of .graphml, .ttl or .cypher decides, and a folder gets "jsonl".
        """
        path = at_home(out)
        format = formats.format_for(path, format)
        if as_of is not None and format not in formats.GRAPH_FORMATS:
            raise KgError(
                f"A {format} export holds the tables with all their history, and cannot be as of a day. "
                f"Leave the day out, or choose from: {', '.join(formats.GRAPH_FORMATS)}."
            )
        self._warn_of_old_verdicts()
        if format in formats.GRAPH_FORMATS:
            return formats.write_graph(self._graph(as_of), format, path, self.path, self._progress)
        tables = self._ask(
            lambda snapshot: {name: formats.for_users(name, snapshot[name]) for name in schema_tables.EXPORTED}
        )
        return formats.write_tables(tables, format, path)

    def _graph(self, as_of: str | date | None) -> Graph:
        day = day_of(as_of)

        def read(snapshot: Snapshot) -> Graph:
            tables = {name: snapshot.rows(name, columns=columns) for name, columns in contents.NEEDS.items()}
            records = snapshot["records"].filter(query_snapshot.written_by(snapshot, day))
            return contents.graph_of(
                tables | {"edges": query_snapshot.edges_on(snapshot, day), "records": records}, day
            )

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
        first, last = (None if day is None else str(day) for day in (valid_from, valid_until))
        given = Judgement(action="assert", relation=type, valid_from=first, valid_until=last, note=note)
        return self._judge(lambda ledger: [judgements.assert_fact(ledger, src, tgt, given, self._progress)])[0]

    def retract_fact(
        self, src: str, type: str | None = None, tgt: str | None = None, *, note: str | None = None
    ) -> dict[str, Any]:
        """Withdraw a relation, wherever it is stated. Alone, `src` is the id of one of its rows."""
        return self._judge(lambda ledger: [judgements.retract_fact(ledger, src, type, tgt, note)])[0]

    def undo(self, id: str | None = None, *, note: str | None = None) -> dict[str, Any]:
        """Take back a judgement; by default, the last that is in force."""
        made = self._judge(lambda ledger: [ledger.undo(id, note)])[0]
        undone = next(one for one in self.judgements() if one["id"] == made["undoes"])
        return made | {"summary": f"{made['summary']} ({undone['summary']})"}

    def judgements(self) -> list[dict[str, Any]]:
        """Every judgement, oldest first, with the id of the one that undid it."""
        history = replay.judgements(self._log())
        undone_by = {one.undoes: one.id for one in history}
        return [_as_dict(one) | {"undone_by": undone_by.get(one.id)} for one in history]

    def review_queue(
        self, kind: Literal["decision", "merge"] | None = None, *, limit: int | None = None, offset: int = 0
    ) -> Page:
        """What awaits a person: flagged decisions, and pairs of names that just missed the threshold."""
        check_page(limit, offset)
        if kind:
            check_choice("kind of review", kind, ("decision", "merge"))
        self._warn_of_old_verdicts()
        return self._ask(
            lambda snapshot: queue.queue(snapshot, kind, limit, offset), or_empty=bool(self._log().head("emits"))
        )

    def review(self, answers: Mapping[str, bool], *, note: str | None = None) -> list[dict[str, Any]]:
        """Accept (True) or decline (False) items of the queue by id, all or none. Returns a judgement for each."""
        return self._judge(
            lambda ledger: [queue.settle(ledger, item, answer, note) for item, answer in answers.items()]
        )

    def _pair(self, action: Action, one: str, other: str, note: str | None) -> dict[str, Any]:
        def judge(ledger: Ledger) -> list[Judgement]:
            left, right = (
                judgements.side_of(ledger.snapshot, end, wherever_used=action == "separate")[0] for end in (one, other)
            )
            return [ledger.pair(Judgement(action=action, left=left, right=right, note=note))]

        return self._judge(judge)[0]

    def _judge(self, judge: Callable[[Ledger], list[Judgement]]) -> list[dict[str, Any]]:
        def record(snapshot: Snapshot) -> list[Judgement]:
            with judgements.ledger_of(snapshot) as ledger:
                return judge(ledger)

        project = self._open()
        made = self._ask(record, or_empty=bool(project.log.head("emits")))
        self._wrote(files=False)
        if not self._background and (obstacle := plan.catch_up(project)):
            self._progress.note(f"This is recorded, and the next `kg run` applies it: {obstacle}")
        return [_as_dict(one) for one in made]

    def emit(self, decision: Mapping[str, Any]) -> dict[str, Any]:
        """Judge a decision by the current rules, and log it. Returns its `id`, `outcome` and `audit`.

        Later emits on the same object reuse what the first one loaded, and those of several threads share a commit.
        Messages are queued, and `send` posts them.
        """
        emit: Callable[[Any], dict[str, Any]] = self._shelf.get("emit", None, lambda: emits.Grouped(self._emit_all))
        return emit(decision)

    def evaluate(
        self, decision: Mapping[str, Any], *, rule_files: Mapping[str, str | None] | None = None
    ) -> dict[str, Any]:
        """The `outcome` and `audit` that `emit` would give now, or with drafts as `diff` takes. Records nothing."""
        if rule_files:
            emitter = emits.Emitter(self._open().trying({}, None, rule_files), self._shelf, pin=False)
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
        emitter = self._emitter
        if not emitter or not emitter.is_current() or (pin and not emitter.has_pinned):
            emitter = self._emitter = emits.Emitter(self._open(), self._shelf, pin=pin)
        return emitter

    def outbox(self, *, state: str | None = "waiting") -> list[dict[str, Any]]:
        """Messages that are "waiting", "held" or "delivered", or with None all, oldest first."""
        if state:
            check_choice("state", state, (outbox.WAITING, outbox.HELD, outbox.DELIVERED))
        rows = outbox.messages_of(self._log()).select("body", "state").iter_rows()
        return [json.loads(body) | {"state": its} for body, its in rows if state in (None, its)]

    def send(self, *, release: str | None = None) -> list[dict[str, str]]:
        """Post the waiting messages to their webhooks, and return what failed.

        `release` names a rule whose held messages, about decisions older than it, are wanted after all.
        """
        project = self._open()
        if release is not None:
            held = outbox.messages_of(project.log).filter(state=outbox.HELD)
            if release not in held["rule"]:
                hint = did_you_mean(release, held["rule"]) or " `kg outbox --all` lists them."
                raise KgError(f'No message of a rule "{release}" is held.{hint}')
            outbox.set_state(project.log, held.filter(rule=release)["key"].to_list(), outbox.WAITING)
        return [asdict(problem) for problem in outbox.deliver(project)]

    def acknowledge(self, keys: Iterable[str]) -> None:
        """Take messages off the outbox, as their receiver or to give them up."""
        log = self._log()
        states = dict(outbox.messages_of(log).select("key", "state").iter_rows())
        keys = [keys] if isinstance(keys, str) else list(keys)
        for key in (key for key in keys if key not in states):
            raise KgError(f'There is no message "{key}". `kg outbox` lists those that wait.')
        outbox.set_state(log, [key for key in keys if states[key] != outbox.DELIVERED], outbox.DELIVERED)

    def expired(self, on: str | date, *, since: str | date | None = None) -> list[dict[str, Any]]:
        """Affirmed decisions whose last valid day is before `on`, and not before `since`; the latest first."""
        return self._ask(lambda snapshot: decisions.expired(snapshot, on, since))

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
        check_page(limit)
        project = self._open()
        trial = project.trying(settings or {}, None if rules is None else at_home(rules), rule_files)
        found = self._ask(lambda snapshot: what_if.difference(snapshot, trial, limit))
        if what_if.has_unextracted(project):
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
        with locks.commit_lock(Paths(self.path)):
            project = self._open()
            if version not in (None, project.version):
                raise ConflictError("The settings or the rules have been edited since you read them. Read them again.")
            changed = edits.apply(project, settings or {}, rule_files or {})
            self._wrote(files=True)
            return {"changed": changed, "version": self._open().version}

    def tune(self) -> dict[str, Any]:
        """What each threshold merges, and how well that agrees with the judgements. Changes nothing."""
        project = self._open()
        return self._ask(lambda _: what_if.curve(project, self._shelf))

    def rules(self, relation_type: str | None = None, *, polarity: str | None = None) -> list[dict[str, Any]]:
        """The rules as they are written now, each with its `meaning`, those that are switched off last.

        With `relation_type`, only those that could fire on a decision of that kind, whatever else it states.
        """
        project = self._open()
        if relation_type is None:
            if polarity is not None:
                raise KgError("A polarity needs a relation_type, such as APPROVES. Give both, or neither.")
            return rule_checks.list_rules(project.policy)

        bearing = precedents.bearing_on(project, relation_type, polarity)
        return [rule for rule in rule_checks.list_rules(project.policy) if rule["name"] in bearing]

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
        return rule_checks.list_rules(self._open().trying({}, None, rule_files).policy)

    def check_rules(self, rule_files: Mapping[str, str | None] | None = None) -> dict[str, Any]:
        """Lint the rules, and try them on their examples and on every decision so far. Changes nothing.

        `ok` is false if an example fails. A rule or an example that does not load raises `KgError`.
        """
        return rule_checks.check(self._open().trying({}, None, rule_files or {}))

    def sim(self, text: str, polarity: str | None = None) -> dict[str, Any]:
        """The text's score against each concept. Without a polarity, it has the one that its words give."""
        return rule_checks.scores(self._open(), text, polarity)

    def toggle_rule(self, name: str, *, enabled: bool) -> dict[str, Any]:
        """Edit the rule's file, and return the rule with whether it `changed`. The next run applies it."""
        # Two switches in one file must not undo each other.
        with locks.commit_lock(Paths(self.path)):
            policy = self._open().policy
            if name not in policy.places:
                hint = did_you_mean(name, policy.places) or " `kg rules list` names them."
                raise NotFoundError(f'there is no rule "{name}".{hint}')
            if changed := any(rule.name == name for rule in policy.rules) != enabled:
                rules_policy.switch(self.path, policy.places[name], enabled)
                self._wrote(files=True)
            return next(rule for rule in self.rules() if rule["name"] == name) | {"changed": changed}

    def rule_history(self) -> list[dict[str, Any]]:
        """Each version of the rules that a run put in force, oldest first. It needs only the log."""
        found = rule_history.versions(log.Log(Paths(self.path)))
        if found:
            self._warn_of_old_verdicts()
        return found

    def rule_version(self, version: str) -> dict[str, Any]:
        """One entry of the history, by its version or the start of it, with its files, concepts and ontology."""
        return rule_history.one_version(log.Log(Paths(self.path)), version)

    def check_ontology(self, text: str | None = None) -> dict[str, Any]:
        """Validate `ontology.toml`, or a `text` in its place, and hold what was extracted against it. Changes nothing.

        Gives the `world`, the names of the `types` and `links`, the number of `documents` that were checked,
        the `violations`, each with its `line` and `quote`, and `warnings`.
        """
        if text is None and not (self.path / ONTOLOGY_FILE).exists():
            raise KgError(f"{self.path} has no {ONTOLOGY_FILE}. Write one, with sections such as [types.customer].")
        project = self._open()
        if text is not None:
            project.ontology = ontology.parse_ontology(storable(text), ONTOLOGY_FILE)
        tables = consolidated_entities.consolidated_now(project, "documents", "entities", "mentions", "relations")
        found = conformance.apply_ontology(
            project.ontology, tables["entities"], tables["mentions"], tables["relations"]
        )
        return {
            "world": project.ontology.world,
            "types": sorted(project.ontology.types),
            "links": sorted(project.ontology.links),
            "documents": tables["documents"].height,
            "violations": lookup.with_evidence(snapshot.Snapshot.of(project.paths, tables), found.violations),
            "warnings": [{"place": place, "reason": reason} for place, reason in found.warnings],
        }

    def draft_rule(
        self, policy: str, *, previous: str | None = None, objection: str | Sequence[str] | None = None
    ) -> dict[str, Any]:
        """Ask the LLM for a rule that does what `policy` says, and check, try and explain it.

        `status` is "drafted", with a `text` for `save_rule`, or else "refused" or "inexpressible", with a `reason`.
        For another draft, pass the last one's `rule` as `previous`, and the objection or all of them so far.
        """
        if not policy.strip():
            raise KgError('Give the policy in plain words, as in "Discounts over 15% need a review".')
        objections = [objection] if isinstance(objection, str) else objection or []
        project = self._open()
        drafter = assistant.Drafter(project.settings, self._progress)

        said = [_sendable(one) for one in objections if one.strip()]
        return rule_drafts.draft_rule(project, drafter, _sendable(policy), previous and _sendable(previous), said)

    def save_rule(self, text: str) -> Path:
        """Check one rule beside the others as they are now, and write it to a new file under `rules/`."""
        path = edits.save_rule(self._open, text)
        self._wrote(files=True)
        return path

    def draft_ontology(self, *, llm: bool = True) -> dict[str, Any]:
        """An ontology of the published graph, as `text`. The LLM, if there is one, adds hints and groups synonyms."""
        found = self._ask(lambda state: ontology_drafts.survey(state["entities"], state["relations"]))
        if not found.types:
            raise KgError("The graph has no entities to draft from. Add documents, and `kg run`.")
        draft: dict[str, Any] = {"text": ontology_drafts.written(found), "repairs": [], "model": None, "llm_calls": 0}
        if llm and assistant.has_llm(settings := self._open().settings):
            try:
                drafter = assistant.Drafter(settings, self._progress)
                text, repairs = ontology_drafts.advised(found, drafter)
            except KgError as error:
                raise KgError(f"{error}\nTo draft from the graph's statistics alone, pass --no-llm.") from None
            draft = {"text": text, "repairs": repairs, "model": drafter.model, "llm_calls": drafter.budget.tally.calls}
        return draft | {"ontology": ontology.parse_ontology(draft["text"], "the draft").model_dump(mode="json")}

    def save_ontology(self, text: str) -> Path:
        """Check an ontology, and write it to `ontology.toml` unless there is one."""
        path = edits.save_ontology(self.path, text)
        self._wrote(files=True)
        return path

    def compact(self) -> dict[str, int]:
        """Pack the log's small segments into few that say the same. Gives their number `before` and `after`."""
        log = self._existing_log()
        with locks.run_lock(log.paths, self._progress):
            return compaction.compact(log)

    def verify(self) -> dict[str, Any]:
        """Check the log's files, and compare what is published with a replay of the log. Changes nothing.

        Gives `ok`, the `problems`, and in `not_replayed` the reason if there was nothing to compare.
        """
        try:
            self._existing_log()
        except segments.DamageError:
            return verify.damaged(damage.find_damage(Paths(self.path)))
        return verify.verify(self._open())

    def backup(self, out: str | PathLike[str]) -> dict[str, Any]:
        """Copy the log to a new folder, also during a run. Gives its `path`, and its `commits` and `bytes`."""
        log, folder = self._existing_log(), at_home(out).resolve()
        if folder.is_relative_to(log.paths.state):
            raise KgError(f"{folder} is inside {log.paths.state}, and would be lost with it. Name a folder elsewhere.")
        made = backup.back_up(log, folder)
        backup.remember_backup(log.paths, folder)
        return {"path": str(folder), **made}

    def repair(self, backup: str | PathLike[str] | None = None) -> Repair:
        """Bring a damaged log back with all that is intact. Calls no LLM and sends no message.

        What is not comes from `backup`, by default the last one, or from the sources. Gives what was `damaged`, the
        `backup` and the events `restored` from it, what is `lost`, the folder `set_aside`, and any `failures`.
        """
        return repair.repair(Paths(self.path), None if backup is None else at_home(backup).resolve(), self._progress)

    def purge(self, document: str, *, dry_run: bool = False) -> dict[str, Any]:
        """Erase, for good, every version of a document whose source is gone, and all that was derived from it.

        `document` is its id, or a folder or a file of such documents. Gives their names, how much was erased, the
        chunks `kept` for other documents, the user's own files in `.kg` that are `untouched`, and any `failures`.
        """
        with locks.run_lock(self._existing_log().paths, self._progress):
            erasure = purge.plan_erasure(project := self._open(), storable(document))
            report = erasure.report(project.log)
            if dry_run:
                return report | {"failures": []}
            purge.erase(project, erasure)
            try:
                self._materialize(project, names := [stage.name for stage in plan.DERIVING])
            except KgError as error:
                raise KgError(
                    f"It is erased from the log, but stays in the graph until a run succeeds. {error}"
                ) from None
            return report | {"failures": list(map(asdict, reports.report_run(project, names, from_log=True).failures))}

    def _existing_log(self) -> Log:
        if not (log := self._log()).exists():
            log.verify()
            raise KgError(f"{self.path} has no log yet. Start with `kg run`.")
        return log


def day_of(as_of: str | date | None) -> str | None:
    return snapshot.read_day(as_of)


def _question(text: str, k: int) -> str:
    if not text.strip() or k < 1:
        raise KgError("Give some words to look for, and ask for at least one result.")
    return storable(text).strip()


def _allowed(snapshot: Snapshot, types: Sequence[str], as_of: str | date | None) -> Allowed:
    return walk.Allowed(walk.known_types(snapshot, "edges", types), day_of(as_of))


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
