"""Verdicts before any review. A decision is judged again only if it has changed, or what rules read of others."""

from collections.abc import Callable, Mapping
from itertools import chain

import numpy as np
import polars as pl

from kg_pipeline.models.embeddings import Embedder
from kg_pipeline.rules import gate
from kg_pipeline.rules.facts import in_context, project
from kg_pipeline.rules.overrides import unreviewed
from kg_pipeline.rules.policy import Policy
from kg_pipeline.rules.rule import FLAG, REJECT
from kg_pipeline.rules.single import Judge
from kg_pipeline.schema.patches import NEW, Patched, fingerprints, places_in, taken
from kg_pipeline.schema.tables import conform, table

_FEW = 100


def judged(
    statements: pl.DataFrame,
    entities: pl.DataFrame,
    policy: Policy,
    embedder: Embedder | None,
    emits: Callable[[pl.Series], pl.DataFrame],
    last: Mapping[str, Patched],
) -> tuple[pl.DataFrame, dict[str, Patched]]:
    """The `decisions`, and then `audit` and `recalled_verdicts`, which `last` has as the same policy left them.

    An emitted decision that was accepted is at worst flagged. One that was refused comes last in each table, with the
    verdict that its caller got. `emits` gives the events with some ids.
    """
    is_refused = statements["answered"].eq_missing(REJECT).to_numpy()
    standing, refused = (taken(statements, np.flatnonzero(some)) for some in (~is_refused, is_refused))
    facts, known = in_context(standing, standing, entities, policy), last["recalled_verdicts"]
    wanted = np.append(fingerprints(facts), fingerprints(refused))
    places = places_in(known.rows["fingerprint"].to_numpy(), wanted)
    of_standing, of_refused = (np.flatnonzero(some == NEW) for some in np.split(places, [standing.height]))

    parts = [_by_rules(taken(facts, of_standing), policy, embedder)]
    parts += [_as_answered(ids, emits(ids))] if len(ids := refused["id"].gather(of_refused)) else []
    verdicts, audit = (pl.concat(frames) for frames in zip(*parts, strict=True))
    verdicts = conform("recalled_verdicts", verdicts.with_columns(fingerprint=wanted[places == NEW]))
    now = known.spliced(places, verdicts)
    rows = _audit_places(known.rows, now.rows, places, len(policy.rules))
    decisions = unreviewed(pl.concat([standing, refused]).with_columns(now.rows["outcome"], now.rows["policy"]))
    return decisions, {"recalled_verdicts": now, "audit": last["audit"].spliced(rows, audit)}


def try_rules(facts: pl.DataFrame, policy: Policy, embedder: Embedder | None) -> tuple[pl.Expr, pl.DataFrame]:
    """As `gate.try_rules`, which takes milliseconds to set up each rule, however few the statements."""
    if not 0 < facts.height <= _FEW:
        return gate.try_rules(facts, policy, embedder)
    outcomes, audits = zip(
        *map(Judge(policy, embedder).judge_projected, project(facts, policy).to_dicts()), strict=True
    )
    return pl.lit(pl.Series(outcomes)), table("audit", chain.from_iterable(zip(*audits, strict=True)))


def _by_rules(facts: pl.DataFrame, policy: Policy, embedder: Embedder | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    outcome, audit = try_rules(facts, policy, embedder)
    was_accepted = pl.col("answered").is_not_null() & (pl.col("outcome") == REJECT)
    verdicts = (
        facts.select("answered")
        .with_columns(outcome=outcome)
        .with_columns(
            outcome=pl.when(was_accepted).then(pl.lit(FLAG)).otherwise("outcome"),
            policy=pl.lit(policy.version),
            answers=pl.lit(None, pl.UInt32),
        )
    )
    return verdicts.drop("answered"), audit


def _as_answered(ids: pl.Series, emits: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Of several refusals under one id, the first stands."""
    events = ids.to_frame().join(emits.unique("id", keep="first"), on="id", maintain_order="left")
    entries = events.select("audit", decision="id").filter(pl.col("audit").list.len() > 0).explode("audit")
    verdicts = events.select("outcome", "policy", answers=pl.col("audit").list.len().fill_null(0))
    return verdicts, conform("audit", entries.unnest("audit")) if entries.height else table("audit")


def _audit_places(before: pl.DataFrame, now: pl.DataFrame, places: np.ndarray, rules: int) -> np.ndarray:
    """Where the audit had each of its rows, given where `recalled_verdicts` had each of its own."""
    was_standing, (standing, refused) = before["answers"].null_count(), np.split(places, [now["answers"].null_count()])
    by_rule = np.where(standing == NEW, NEW, standing + was_standing * np.arange(rules, dtype=np.int32)[:, None])
    had, has = (one["answers"].fill_null(0).to_numpy().astype(np.int32) for one in (before, now[len(standing) :]))
    firsts = np.append(had.cumsum() - had + was_standing * rules, NEW)[refused]
    answers = (firsts - has.cumsum() + has).repeat(has) + np.arange(has.sum())
    return np.append(by_rule, np.where(refused.repeat(has) == NEW, NEW, answers).astype(np.int32))
