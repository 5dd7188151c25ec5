"""Decisions from programs, and the messages that rules send."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from datetime import date
from typing import TYPE_CHECKING, Any

from kg_pipeline.api.workspace import Base
from kg_pipeline.schema.errors import KgError, check_choice, did_you_mean

if TYPE_CHECKING:
    from kg_pipeline.review.emits import Emitter


class Acting(Base):
    _emitter: Emitter | None = None

    def emit(self, decision: Mapping[str, Any]) -> dict[str, Any]:
        """Judge a decision by the current rules, and log it. Returns its `id`, `outcome` and `audit`.

        Later emits on the same object reuse what the first one loaded, and those of several threads share a commit.
        Messages are queued, and `send` posts them.
        """
        from kg_pipeline.review.grouping import Grouped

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
        from kg_pipeline.query.expiry import expired

        return self._ask(lambda snapshot: expired(snapshot, on, since))
