"""The messages that rules send: queued in the log once, and delivered until they are acknowledged."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from filelock import FileLock, Timeout

from kg_pipeline.config.settings import origin_of
from kg_pipeline.deferred import pl
from kg_pipeline.engine import backlog, redaction, webhooks
from kg_pipeline.engine.project import Project
from kg_pipeline.rules import actions
from kg_pipeline.schema.reports import Problem
from kg_pipeline.store.derived import Receipt
from kg_pipeline.store.log import COMMIT, Log, now
from kg_pipeline.store.trust import is_trusted

WAITING, HELD, DELIVERED = "waiting", "held", "delivered"
_BATCH = 50


def queue_messages(project: Project, state: Receipt) -> int:
    """Log what the rules now call for and have not before. What is about old decisions is held."""
    log, policy = project.log, project.policy
    triggers = {(rule, action): actions.trigger_of(rule, action, policy) for rule, action in actions.senders(policy)}
    armings = log.read("armings")["triggers"].to_list()
    armed = set(armings[-1]) if armings else set()
    if armings and not triggers and not armed:
        return 0
    tables = {name: project.derived.read(state, name) for name in ("decisions", "audit", "entities") if triggers}
    names = dict(tables["entities"].select("id", "name").iter_rows()) if triggers else {}
    old = _old(project, tables["decisions"], is_first=not armings) if set(triggers.values()) - armed else set()
    read_again = _read_again(project) if triggers and armings else set()
    messages, at = [], now()
    with log.locked():
        sent = log.read("messages", columns=["sender", "decision", "said"])
        for (rule, action), trigger in triggers.items():
            known = dict(sent.filter(sender=actions.sender_of(rule, action)).select("decision", "said").iter_rows())
            for row in _news(actions.fired_on(tables, rule), known, tables["decisions"]["id"]):
                row |= {f"{end}_name": names.get(row[end], row[f"{end}_given"]) for end in ("src", "tgt")}
                is_held = (trigger not in armed and row["id"] in old) or row["document"] in read_again
                messages.append(actions.message(rule, action, row, at) | {"state": HELD if is_held else WAITING})
        is_new = not armings or armed != set(triggers.values())
        log.commit(messages=messages, armings=[{"triggers": sorted(triggers.values())}] * is_new)
    return sum(one["state"] == WAITING for one in messages)


def _news(decisions: pl.DataFrame, known: dict[str, str], present: pl.Series) -> Iterator[dict[str, Any]]:
    """Those that are not known by id, nor in the very words of a known one that is gone, as after a move."""
    gone = Counter(known[identifier] for identifier in known.keys() - set(present))
    for row in decisions.iter_rows(named=True):
        if row["id"] in known:
            continue
        if row["document"] and gone[said := actions.said_in(row)]:
            gone[said] -= 1
        else:
            yield row


def _old(project: Project, decisions: pl.DataFrame, is_first: bool) -> set[str]:
    """The decisions that the workspace had before this run. An emitted one was answered by the rules of its time."""
    published = project.derived.receipt("graph_projection")
    if not published and not is_first:
        return set(decisions["id"])
    before = (
        project.derived.read(published, "decisions").select("id", "text", "decided_at").to_dicts() if published else []
    )
    new = _news(decisions, {row["id"]: actions.said_in(row) for row in before}, decisions["id"])
    return set(decisions["id"]) - {row["id"] for row in new if row["document"]}


def _read_again(project: Project) -> set[str]:
    """Documents that were whole in the last graph, and are unchanged but for their extractors. Those bring no news."""
    activations = project.log.read("activations", columns=["document", "version", "recipe", COMMIT])
    version, recipe, commit = (pl.col(name).last().over("document") for name in ("version", "recipe", COMMIT))
    tests = [
        pl.col("version") == version,
        pl.col("recipe").ne_missing(recipe),
        ~pl.col("recipe").str.starts_with(backlog.PUT_OFF),
    ]
    if published := project.derived.receipt("graph_projection"):
        tests += [pl.col(COMMIT) <= published.details["log"], commit > published.details["log"]]
    return set(activations.filter(tests)["document"])


def messages_of(log: Log) -> pl.DataFrame:
    """Every message, oldest first, in its present state."""
    changes = log.read("deliveries").unique("key", keep="last", maintain_order=True).select("key", "state")
    return log.read("messages").update(changes, on="key")


def set_state(log: Log, keys: list[str], state: str) -> None:
    log.commit(deliveries=[{"key": key, "state": state, "at": now()} for key in keys])


def deliver(project: Project) -> list[Problem]:
    """Post what waits for a webhook. What is not acknowledged goes on waiting, and is reported."""
    addresses = project.settings.actions.addresses
    if not addresses or not project.log.head("messages"):
        return []
    try:
        # Whoever holds the lock is sending these very messages.
        with FileLock(project.paths.state / "outbox.lock", blocking=False):
            waiting = messages_of(project.log).filter(state=WAITING)
            return [
                Problem(f"actions.{verb}", reason)
                for verb, address in addresses.items()
                for reason in _post_all(project, verb, address, waiting.filter(verb=verb))
            ]
    except Timeout:
        return []


def _post_all(project: Project, verb: str, address: str, waiting: pl.DataFrame) -> Iterator[str]:
    if waiting.is_empty():
        return
    # Only the origin is shown, since a webhook's path is often its secret.
    origin = origin_of(address)
    if not is_trusted(address):
        yield f"{waiting.height:,} to send to {origin}, which you have not accepted. If you trust it, run `kg trust`."
        return

    log, done = project.log, list[str]()
    bodies = redaction.as_seen_by(project, project.settings.actions.readers(verb), waiting["body"].to_list())
    try:
        for n, (key, body) in enumerate(zip(waiting["key"], bodies, strict=True)):
            if not (refusal := webhooks.post(address, key, body)):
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
