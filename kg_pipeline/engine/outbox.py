"""The messages that rules send: queued in the log once, and delivered until they are acknowledged."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from filelock import FileLock, Timeout

from kg_pipeline import schema
from kg_pipeline.config.settings import origin_of
from kg_pipeline.deferred import pl
from kg_pipeline.engine import backlog, redaction, webhooks
from kg_pipeline.engine.project import Project
from kg_pipeline.rules import actions
from kg_pipeline.schema.reports import Problem
from kg_pipeline.store.derived import Receipt
from kg_pipeline.store.log import COMMIT, Log, now
from kg_pipeline.store.trust import is_trusted
from kg_pipeline.text.permalinks import permalink, turn_at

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
    old = _old(project, tables["decisions"], is_first=not armings) if set(triggers.values()) - armed else set()
    messages, at = [], now()
    with log.locked():
        sent = log.read("messages", columns=["sender", "decision", "said"])
        news = [
            (rule, action, row)
            for rule, action in triggers
            for row in _news(
                tables["decisions"], actions.fired_on(tables, rule), sent.filter(sender=actions.sender_of(rule, action))
            )
        ]
        names = _names(tables["entities"], {row[end] for *_, row in news for end in ("src", "tgt")}) if news else {}
        read_again = _read_again(project, {row["document"] for *_, row in news}) if news and armings else set()
        origins = _origins(project, state, {row["document"] for *_, row in news}) if news else {}
        for rule, action, row in news:
            source, uri, turns = origins.get(row["document"], ("", None, None))
            row["link"] = permalink(source, uri, turn_at(turns, row["start"] or 0))
            row |= {f"{end}_name": names.get(row[end], row[f"{end}_given"]) for end in ("src", "tgt")}
            is_held = (triggers[rule, action] not in armed and row["id"] in old) or row["document"] in read_again
            messages.append(actions.message(rule, action, row, at) | {"state": HELD if is_held else WAITING})
        is_new = not armings or armed != set(triggers.values())
        log.commit(messages=messages, armings=[{"triggers": sorted(triggers.values())}] * is_new)
    return sum(one["state"] == WAITING for one in messages)


def _names(entities: pl.DataFrame, ids: set[str | None]) -> dict[str, str]:
    return dict(entities.select("id", "name").filter(schema.tables.among("id", filter(None, ids))).iter_rows())


def _origins(project: Project, state: Receipt, ids: set[str | None]) -> dict[str, tuple[Any, ...]]:
    def chosen(rows: pl.LazyFrame) -> pl.LazyFrame:
        return rows.filter(pl.col("id").is_in(list(filter(None, ids)))).select("id", "source", "uri", "turns")

    return {row[0]: row[1:] for row in project.derived.read(state, "documents", chosen).iter_rows()}


def _news(decisions: pl.DataFrame, is_asked: pl.Series | bool, known: pl.DataFrame) -> Iterator[dict[str, Any]]:
    """Those that are not known by id, nor in the very words of a known one that is gone, as after a move."""
    known = known.unique("decision", keep="last")
    gone = Counter(known.filter(~pl.col("decision").is_in(decisions["id"].implode()))["said"])
    for row in decisions.filter(is_asked, ~pl.col("id").is_in(known["decision"].implode())).iter_rows(named=True):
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
    known = [(row["id"], actions.said_in(row)) for row in before]
    new = _news(decisions, True, pl.DataFrame(known, {"decision": pl.String, "said": pl.String}, orient="row"))
    return set(decisions["id"]) - {row["id"] for row in new if row["document"]}


def _read_again(project: Project, documents: set[str | None]) -> set[str]:
    """Those that were whole in the last graph, and are unchanged but for their extractors. Those bring no news."""
    is_asked = pl.col("document").is_in(list(filter(None, documents)))
    activations = project.log.read("activations", is_asked, columns=["document", "version", "recipe", COMMIT])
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
