"""The messages that rules send: queued in the log once, and delivered until they are acknowledged."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from kg_pipeline.model.addresses import origin_of
from kg_pipeline.model.ids import digest
from kg_pipeline.model.reports import Problem
from kg_pipeline.pipeline.project import Project
from kg_pipeline.storage.log import Log, now
from kg_pipeline.storage.trust import is_trusted

if TYPE_CHECKING:
    import polars as pl

    from kg_pipeline.model.tables import Tables

WAITING, HELD, DELIVERED = "waiting", "held", "delivered"
_BATCH = 50


def queue_messages(project: Project, tables: Tables, entities: pl.DataFrame) -> int:
    """Log what the rules now call for and have not before. A new rule's messages about old decisions are held."""
    from kg_pipeline.governance.actions import fired_on, message, senders, subject_of, trigger_of

    log, policy = project.log, project.policy
    triggers = {(rule, action): trigger_of(rule, action, policy) for rule, action in senders(policy)}
    armings = log.scan("armings").collect()["triggers"].to_list()
    armed = set(armings[-1]) if armings else set()
    if armings and not triggers and not armed:
        return 0
    identities = _identities(tables["decisions"]) if triggers else {}
    names = dict(entities.select("id", "name").iter_rows()) if triggers else {}
    old = _old(project, identities, is_first=not armings) if set(triggers.values()) - armed else set()
    messages, at = [], now()
    with log.lock:
        sent = set(log.scan("messages").select("subject").collect()["subject"])
        for (rule, action), trigger in triggers.items():
            for row in fired_on(tables, rule).iter_rows(named=True):
                if (subject := subject_of(rule, action, identities[row["id"]])) not in sent:
                    row |= {f"{end}_name": names.get(row[end], row[f"{end}_given"]) for end in ("src", "tgt")}
                    is_held = trigger not in armed and identities[row["id"]] in old
                    messages.append(message(rule, action, row, subject, at) | {"state": HELD if is_held else WAITING})
        is_new = not armings or armed != set(triggers.values())
        log.commit(messages=messages, armings=[{"triggers": sorted(triggers.values())}] * is_new)
    return sum(one["state"] == WAITING for one in messages)


def _identities(decisions: pl.DataFrame) -> dict[str, str]:
    """A decision's id changes when its file moves, which is no news."""
    seen: Counter[tuple[Any, ...]] = Counter()
    identities = {}
    for identifier, document, *said in decisions.select("id", "document", "text", "decided_at").iter_rows():
        seen[tuple(said)] += document is not None
        identities[identifier] = identifier if document is None else digest(said, seen[tuple(said)])
    return identities


def _old(project: Project, identities: dict[str, str], is_first: bool) -> set[str]:
    """The decisions that the workspace had before this run. An emitted one was answered by the rules of its time."""
    emitted = {identity for identifier, identity in identities.items() if identifier == identity}
    if published := project.derived.receipt("graph_projection"):
        return emitted | set(_identities(project.derived.read(published, "decisions")).values())
    return emitted if is_first else set(identities.values())


def messages_of(log: Log) -> pl.DataFrame:
    """Every message, oldest first, in its present state."""
    changes = log.scan("deliveries").unique("key", keep="last", maintain_order=True).select("key", "state")
    return log.scan("messages").update(changes, on="key").collect()


def set_state(log: Log, keys: list[str], state: str) -> None:
    log.commit(deliveries=[{"key": key, "state": state, "at": now()} for key in keys])


def deliver(project: Project) -> list[Problem]:
    """Post what waits for a webhook. What is not acknowledged goes on waiting, and is reported."""
    addresses = {verb: address for verb, address in project.settings.actions if address}
    if not addresses or not project.log.head("messages"):
        return []
    try:
        # Whoever holds the lock is sending these very messages.
        with FileLock(project.paths.state / "outbox.lock", blocking=False):
            waiting = messages_of(project.log).filter(state=WAITING)
            return [
                Problem(f"actions.{verb}", reason)
                for verb, address in addresses.items()
                for reason in _post_all(project.log, address, waiting.filter(verb=verb))
            ]
    except Timeout:
        return []


def _post_all(log: Log, address: str, waiting: pl.DataFrame) -> Iterator[str]:
    if waiting.is_empty():
        return
    # Only the origin is shown, since a webhook's path is often its secret.
    origin = origin_of(address)
    if not is_trusted(address):
        yield f"{waiting.height:,} to send to {origin}, which you have not accepted. If you trust it, run `kg trust`."
        return
    from kg_pipeline.providers.webhooks import post

    done: list[str] = []
    try:
        for n, (key, body) in enumerate(waiting.select("key", "body").iter_rows()):
            if not (refusal := post(address, key, body)):
                done.append(key)
            elif refusal.is_down:
                yield f"{waiting.height - n:,} still to send to {origin}: {refusal.reason}."
                return
            else:
                yield f"{origin} did not take {key}: {refusal.reason}. To give it up: kg outbox --ack {key}"
            if len(done) == _BATCH:
                set_state(log, done, DELIVERED)
                done = []
    finally:
        set_state(log, done, DELIVERED)
