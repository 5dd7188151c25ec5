"""Extractions that a user has asked to have done again. They stay in use until that has happened."""

from __future__ import annotations

from collections.abc import Sequence

from kg_pipeline.deferred import pl
from kg_pipeline.schema.errors import KgError, did_you_mean
from kg_pipeline.store.log import COMMIT, Log, now


def ask_for_redo(log: Log, name: str) -> None:
    """Of all that a method or a model has found. Being in the log, it outlasts a crash or a cap."""
    finders = set(log.read("extractions", columns=["method", "model"]).unique().iter_rows())
    if not (meant := sorted(finder for finder in finders if name in finder)):
        known = sorted({one for finder in finders for one in finder})
        hint = did_you_mean(name, known) or (f" Choose from: {', '.join(known)}." if known else "")
        raise KgError(f'No method or model "{name}" has extracted anything here, so there is nothing to redo.{hint}')
    log.commit(redos=[{"method": method, "model": model, "at": now()} for method, model in meant])


def still_good(log: Log, kind: str, where: pl.Expr, columns: Sequence[str]) -> pl.DataFrame:
    """Extractions or replies, without those from before a redo of their method and model."""
    if not log.head("redos"):
        return log.read(kind, where, columns=columns)
    finder = ["model"] if kind == "replies" else ["method", "model"]
    redos = log.read("redos", columns=["method", "model", COMMIT])
    latest = (redos.filter(method="llm") if kind == "replies" else redos).group_by(finder).agg(redo=pl.max(COMMIT))
    events = log.read(kind, where, columns=list({*columns, *finder, COMMIT}))
    events = events.join(latest, on=finder, how="left", maintain_order="left")
    return events.filter(pl.col(COMMIT) > pl.col("redo").fill_null(0)).select(columns)
