"""Judging emitted decisions and logging them with their answers, those of many threads in one commit."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from threading import Event, Lock
from time import monotonic, sleep
from typing import Any, NamedTuple

import polars as pl

from kg_pipeline.engine.outbox import WAITING
from kg_pipeline.engine.policies import concept_model, policy_events
from kg_pipeline.engine.project import Project
from kg_pipeline.query.decisions import with_pending
from kg_pipeline.query.snapshot import Snapshot, ask
from kg_pipeline.resolve.decisions import ENDS, standing, statement_as_judged, statement_of
from kg_pipeline.resolve.findings import Row
from kg_pipeline.resolve.matching.names import name_key
from kg_pipeline.review.parties import Parties
from kg_pipeline.rules.actions import message, sender_of, senders
from kg_pipeline.rules.rule import REJECT, TOTAL, reads_parties
from kg_pipeline.rules.single import Judge
from kg_pipeline.rules.totals import totals
from kg_pipeline.schema.errors import ConflictError, KgError, NoGraphError
from kg_pipeline.schema.events import EVENTS
from kg_pipeline.schema.ids import digest, short_id
from kg_pipeline.schema.judgements import in_force
from kg_pipeline.schema.results import part_of
from kg_pipeline.schema.review_results import Emitted, Verdict
from kg_pipeline.schema.tables import conform, table
from kg_pipeline.sources.supplied import read_emitted
from kg_pipeline.store.derived import Shelf
from kg_pipeline.store.locks import run_lock_if_free
from kg_pipeline.store.log import COMMIT, Log, now
from kg_pipeline.store.replay import judgements
from kg_pipeline.text.stance import label_words

_PUBLISHING_SECONDS, _LARGEST_GROUP = 10, 256


class _Group(NamedTuple):
    """What is yet to be committed."""

    emits: list[Row]
    messages: list[Row]


class Emitter:
    """Keeps what one emit has loaded for the next. It serves one reading of the settings and the rules."""

    def __init__(self, project: Project, shelf: Shelf, *, pin: bool = True) -> None:
        self.project, self._shelf, self.has_pinned = project, shelf, pin
        self._judge = Judge(project.policy, concept_model(project, pin=pin) if project.policy.uses_concepts else None)
        self._pins = project.log.head("pins")
        self._parties: Parties | None = None
        self._stamp = b""
        self._segments: dict[str, list[int]] = defaultdict(list)
        """Where each decision's events are."""
        self._occurrences: Counter[str] = Counter()
        self._read_up_to = 0
        self._mark: object = None
        self._has_logged_policy = False
        self._busy = Lock()

    def is_current(self) -> bool:
        """A run may since have pinned the model for which this one has a stand-in."""
        has_model = not self.project.policy.uses_concepts or self._pins == self.project.log.head("pins")
        return has_model and self.project.is_current()

    def emit(self, decisions: list[tuple[Any, str]]) -> list[Emitted | KgError] | None:
        """Each with who sent it, as if one after the other, but with one commit.

        A mistake in one does not stop the others.

        None, with nothing logged, if the settings or the rules are no longer those that it serves.
        """
        # Before the lock, since it takes a while after a run has published.
        parties, log = self._trusted_parties(), self.project.log
        with self._busy, log.locked():
            # `apply` writes its files one by one under this lock, so what was read without it may be half of a change.
            if not self.is_current():
                return None
            self._read_on()
            group = _Group([], [])
            answers: list[Emitted | KgError] = []
            for decision, by in decisions:
                try:
                    answers.append(self._answer(decision, parties, group, by))
                except KgError as error:
                    answers.append(error)
            if group.emits:
                policies = [] if self._has_logged_policy else policy_events(self.project)
                log.commit(emits=group.emits, messages=group.messages, policies=policies)
                self._has_logged_policy = True
                self._catch_up(log.length())
                for identifier in {event["id"] for event in group.emits}:
                    self._segments[identifier].append(self._read_up_to)
        return answers

    def check(self, decision: Any) -> Emitted:
        """The answer that `emit` would give now. It does without the log's lock, which is a file to write."""
        parties = self._trusted_parties()
        with self._busy:
            self._read_on()
            return self._answer(decision, parties, _Group([], []))

    def _read_on(self) -> None:
        log = self.project.log
        if log.mark(self._read_up_to) != self._mark:
            # The log was deleted, restored or compacted.
            self._segments, self._read_up_to, self._has_logged_policy = defaultdict(list), 0, False
        # What another process commits during a check is left for the next reading.
        if (length := log.length()) > self._read_up_to:
            # Also those that a reader may not see, whose ids are taken all the same.
            new = Log(log.paths.whole).read("emits", columns=[COMMIT, "id"], after=self._read_up_to, until=length)
            for segment, identifier in dict.fromkeys(new.iter_rows()):
                self._segments[identifier].append(segment)
        self._catch_up(length)

    def _answer(self, decision: Any, parties: Parties, group: _Group, by: str | None = None) -> Emitted:
        given = read_emitted(decision)
        request = digest(given)
        identifier = self._id(given, request, {event["id"] for event in group.emits})
        if identifier in self.project.paths.hidden_ids("emits"):
            raise ConflictError("This key is taken. Give the decision another.")
        history = [
            event
            for segment in self._segments.get(identifier, ())
            for event in self.project.log.read(
                "emits", pl.col("id") == identifier, after=segment - 1, until=segment
            ).to_dicts()
        ]
        history += [event for event in group.emits if event["id"] == identifier]
        # No addition may reverse a person's refusal.
        if history and self._was_declined(identifier):
            return _told(standing(history)[0] | {"outcome": REJECT}, is_repeat=True)
        if repeat := next((event for event in history if event["request"] == request), None):
            return _told(repeat if repeat["outcome"] == REJECT else standing(history)[0], is_repeat=True)
        event = self._judged(parties, given, history, identifier, group)
        if history and history[0]["outcome"] == REJECT:
            return _told(event, is_repeat=True)
        event |= {"id": identifier, "request": request, "by": by, "readers": self.project.paths.readers}
        group.messages.extend(self._messages(event, history, group))
        group.emits.append(event)
        return _told(event, is_repeat=False)

    def _catch_up(self, length: int) -> None:
        self._read_up_to = length
        self._mark = self.project.log.mark(self._read_up_to)

    def _was_declined(self, identifier: str) -> bool:
        reviews = [one.action for one in in_force(judgements(self.project.log)) if one.decision == identifier]
        return reviews[-1:] == ["decline"]

    def _id(self, given: Row, request: str, uncommitted: set[str]) -> str:
        """With no key, the same words said twice are two decisions."""
        if "key" in given:
            return short_id("d", "emitted", given["key"])
        # Counted among its likes alone, so that an id says nothing of what else has been emitted.
        occurrence = self._occurrences[request]
        while (
            identifier := short_id("d", "emitted", request, occurrence)
        ) in self._segments or identifier in uncommitted:
            occurrence += 1
        if occurrence > len(uncommitted):
            self._occurrences[request] = occurrence - len(uncommitted)
        return identifier

    def _published(self) -> Parties:
        stamp = self.project.derived.stamp("graph_projection")
        if not self._parties or stamp != self._stamp:
            threshold = self.project.settings.consolidation.threshold
            self._parties = ask(
                self.project.paths, lambda snapshot: Parties(snapshot, threshold), self._shelf, or_empty=True
            )
            self._stamp = stamp
        return self._parties

    def _trusted_parties(self) -> Parties:
        """Where the graph has been deleted, every party would pass for a stranger, of whom no rule knows anything."""
        paths, is_last_look, deadline = self.project.paths, False, monotonic() + _PUBLISHING_SECONDS
        # The gate logs an arming the first time that it runs, a moment before the first graph is published.
        while not (parties := self._published()).snapshot.manifest.tables and self.project.log.head("armings"):
            if not any(reads_parties(rule.fields) for rule in self.project.policy.rules):
                break
            if is_last_look or monotonic() > deadline:
                way_out = "Run `kg rebuild`." if is_last_look else "Try again when the run has finished."
                raise NoGraphError(f"The rules read the entities, but {paths.root} has no graph. {way_out}")
            with run_lock_if_free(paths) as is_last_look:
                sleep(0 if is_last_look else 0.05)
        return parties

    def _judged(self, parties: Parties, given: Row, history: list[Row], identifier: str, group: _Group) -> Row:
        entities = {}
        for end in ENDS:
            named, entities[end] = parties.resolve(given, end)
            given = given | named
        if "approved_by" in given:
            meant = parties.meanings(given["approved_by"], "person")
            given["approver_known_as"] = meant[0]["name"] if len(meant) == 1 else ""
            given["approved_by"] = given["approver_known_as"] or given["approved_by"]
        at = now()
        event = dict.fromkeys(EVENTS["emits"]) | {"day": at[:10]} | given
        if history:
            (earlier,) = standing(history)
            self._require_same(earlier, given, entities)
            if earlier["outcome"] == REJECT:
                return earlier
            event = _merged(earlier, given)
        statement = statement_of(event, entities["src"])
        if (statement["valid_from"] or "") > (statement["valid_until"] or "~"):
            raise KgError(f"It would end on {statement['valid_until']}, before it begins on {statement['valid_from']}.")
        approvers = parties.called(statement["approved_by"]) if statement["approved_by"] else []
        statement["unreadable"] += ["approver_role"] * (len(approvers) > 1)
        src, tgt = (
            entities[end] or {"name": event[end], "type": event[f"{end}_type"] or "other", "properties": "{}"}
            for end in ENDS
        )
        statement |= self._totals(statement, entities, identifier, group)
        outcome, audit = self._judge.judge_one(statement, src, tgt, approvers[0] if len(approvers) == 1 else None)
        verdict = {"outcome": outcome, "audit": audit, "policy": self.project.policy.version}
        ids = {f"{end}_entity": entity and entity["id"] for end, entity in entities.items()}
        ids |= {f"{end}_known_as": entity and entity["name"] for end, entity in entities.items()}
        return event | verdict | ids | {"at": at, "graph": parties.snapshot.manifest.inputs or None}

    def _totals(self, statement: Row, ends: dict[str, Row | None], identifier: str, group: _Group) -> Row:
        """Over what is published, what has been emitted since, and what is about to be committed with it."""
        if not any(map(TOTAL.fullmatch, fields := self.project.policy.fields)):
            return {}

        def add_up(snapshot: Snapshot) -> Row:
            waiting = map(statement_as_judged, standing(group.emits))
            past = pl.concat([conform("statements", with_pending(snapshot)["decisions"]), table("statements", waiting)])
            past = past.unique("id", keep="last", maintain_order=True).filter(pl.col("id") != identifier)
            own = table("statements", [statement | {end: one and one["id"] for end, one in ends.items()}])
            return {column.name: column[0] for column in totals(fields, own, past, snapshot["entities"])}

        return ask(self.project.paths, add_up, self._shelf, or_empty=True)

    def _require_same(self, earlier: Row, given: Row, entities: dict[str, Row | None]) -> None:
        def is_same(end: str) -> bool:
            known = (entity := entities[end]) and earlier[end] in (entity["name"], *entity["aliases"])
            return bool(known) or name_key(earlier[end]) == name_key(given[end])

        if not all(map(is_same, ENDS)) or label_words(earlier["relation_type"]) != label_words(given["relation_type"]):
            raise KgError(
                f'The key "{given["key"]}" is that of another decision, {earlier["id"]}: '
                f"{earlier['src']} {earlier['relation_type']} {earlier['tgt']}. Give this one a key of its own."
            )

    def _messages(self, event: Row, history: list[Row], group: _Group) -> list[Row]:
        fired = {entry["rule"] for entry in event["audit"] if entry["fired"]}
        if not (due := [sender for sender in senders(self.project.policy) if sender[0].name in fired]):
            return []
        # A refused addition is news of its own, and must not use up the one message about the decision.
        about = f"{event['id']} {event['request']}" if history and event["outcome"] == REJECT else event["id"]
        sent = set(self.project.log.read("messages", pl.col("decision") == about)["sender"]) if history else set()
        sent |= {one["sender"] for one in group.messages if one["decision"] == about}
        told = statement_of(event) | {f"{end}_name": event[end] for end in ENDS} | {"link": None}
        return [
            message(*sender, told, event["at"]) | {"decision": about, "state": WAITING}
            for sender in due
            if sender_of(*sender) not in sent
        ]


def _merged(earlier: Row, given: Row) -> Row:
    """Sentences united, the newest value that is not empty, and the highest confidence."""
    sentences = [*(earlier["supporting_sentences"] or ()), *given.get("supporting_sentences", ())]
    confidences = [one["confidence_score"] for one in (earlier, given) if one.get("confidence_score") is not None]
    newer = {name: value for name, value in given.items() if value is not None}
    united = {
        "supporting_sentences": list(dict.fromkeys(sentences)),
        "confidence_score": max(confidences, default=None),
    }
    return earlier | newer | united | _newest_numbers(earlier, given)


def _newest_numbers(earlier: Row, given: Row) -> Row:
    """A number in the new words replaces the old one, readable or not. One that they leave out stays."""
    before, added = statement_of(earlier), statement_of(dict.fromkeys(earlier) | {"day": earlier["day"]} | given)
    numbers, doubtful = {"currency": added["currency"] or before["currency"]}, []
    for name in ("amount", "percent"):
        source = added if added[name] is not None or name in added["unreadable"] else before
        numbers[name] = source[name]
        doubtful += [source["quantitative_data"] or source["text"]] * (name in source["unreadable"])
    return numbers | ({"quantitative_data": "; ".join(dict.fromkeys(doubtful))} if doubtful else {})


def _told(event: Row, is_repeat: bool) -> Emitted:
    audit: list[Any] = [
        {name: value for name, value in entry.items() if name != "decision"} for entry in event["audit"]
    ]
    return {
        "id": event["id"],
        "outcome": event["outcome"],
        "audit": audit,
        "policy": event["policy"],
        "repeat": is_repeat,
    }


@dataclass
class _Call:
    decision: Any
    by: str
    woken: Event = field(default_factory=Event)
    result: Emitted | BaseException | None = None


class Emits:
    """A workspace's. The first caller serves all that wait, and hands over to the first that came meanwhile."""

    def __init__(self, open_project: Callable[[], Project], shelf: Shelf, on_commit: Callable[[], None]) -> None:
        self._open, self._shelf, self._on_commit = open_project, shelf, on_commit
        self._emitter: Emitter | None = None
        self._queue: list[_Call] = []
        self._lock = Lock()

    def evaluate(self, decision: Any, rule_files: Mapping[str, str | None] | None) -> Verdict:
        if rule_files:
            emitter = Emitter(self._open().trying({}, None, rule_files), self._shelf, pin=False)
        else:
            emitter = self._current(pin=False)
        return part_of(emitter.check(decision), Verdict)

    def emit(self, decision: Any, by: str) -> Emitted:
        call = _Call(decision, by)
        with self._lock:
            self._queue.append(call)
            if len(self._queue) == 1:
                call.woken.set()
        try:
            call.woken.wait()
        finally:
            # Even after Ctrl-C, since those behind it would otherwise wait for ever.
            call.woken.wait()
            if call.result is None:
                self._lead()
        if isinstance(call.result, BaseException):
            raise call.result
        assert call.result
        return call.result

    def _lead(self) -> None:
        group = self._queue[:_LARGEST_GROUP]
        results: Sequence[Emitted | BaseException]
        try:
            results = self._serve([(call.decision, call.by) for call in group])
        except BaseException as error:
            results = [error] * len(group)
        for call, result in zip(group, results, strict=True):
            call.result = result
        with self._lock:
            del self._queue[: len(group)]
            for call in (*group, *self._queue[:1]):
                call.woken.set()

    def _serve(self, decisions: list[tuple[Any, str]]) -> list[Emitted | KgError]:
        answers = emitter.emit(decisions) if (emitter := self._emitter) and emitter.has_pinned else None
        while answers is None:
            answers = self._current(pin=True).emit(decisions)
        if any(isinstance(one, dict) for one in answers):
            self._on_commit()
        return answers

    def _current(self, *, pin: bool) -> Emitter:
        emitter = self._emitter
        if not emitter or not emitter.is_current() or (pin and not emitter.has_pinned):
            emitter = self._emitter = Emitter(self._open(), self._shelf, pin=pin)
        return emitter
