"""The schema of every derived table, declared once. Dates are ISO 8601 strings."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import polars as pl

from kg_pipeline.schema.events import EVENTS, Columns, texts

Tables = dict[str, pl.DataFrame]

_TEXT, _TEXTS, _NUMBER = pl.String(), pl.List(pl.String), pl.Float64()
_SPAN: Columns = {"document": _TEXT, "start": pl.Int64(), "end": pl.Int64()}
_FINDER: Columns = {"method": _TEXT, "model": _TEXT}
_EVIDENCE = {**_SPAN, **_FINDER, "evidence": pl.List(pl.Struct({**_FINDER, **_SPAN}))}

# A decision before the gate. `unreadable` names the fields whose written value could not be read.
_STATEMENTS: Columns = {
    **texts("id src tgt relation_type polarity decided_at text"),
    **_EVIDENCE,
    "amount": _NUMBER,
    "currency": _TEXT,
    "percent": _NUMBER,
    "supporting_sentences": _TEXTS,
    **texts("temporal_info quantitative_data decision_trace provenance approved_by approved_via"),
    **texts("valid_from valid_until policy_ref"),
    **texts("decided_at_precision valid_from_precision valid_until_precision"),
    "confidence_score": _NUMBER,
    "unreadable": _TEXTS,
    **texts("restates src_given tgt_given approver_given answered emitted_by"),
    **texts("title topic topic_name amends reverses settles superseded_by"),
}
_POSSIBLES: Columns = {"id": _TEXT, **_SPAN, **texts("text relation_type polarity currency"), "rules": _TEXTS}
_POSSIBLES |= {**dict.fromkeys(("score", "amount", "percent"), _NUMBER), "repeats": pl.Int64()}

_RELATIONS: Columns = {
    **texts("id src type tgt"),
    **_EVIDENCE,
    "confidence": _NUMBER,
    **texts("stated_at valid_from valid_until valid_from_precision valid_until_precision ended_by label"),
    "premises": _TEXTS,
}
_FIGURES: Columns = {**_STATEMENTS, "score": _NUMBER, "repeats": pl.Int64()}
_FINGERPRINT: Columns = {"fingerprint": pl.UInt64()}
_CLAIM: Columns = {
    **dict.fromkeys(("words", "main", "replaced", "numbers", "identifiers", "choice", "names"), _TEXTS),
    "is_for": pl.Boolean(),
    "replaced_sum": _NUMBER,
    "said": _TEXT,
}
_CLAIMED = {**_STATEMENTS, **texts("wording published"), "is_answer": pl.Boolean(), "claim": pl.Struct(_CLAIM)}

SCHEMAS: dict[str, Columns] = {
    "documents": {**texts("id title published_at source uri via"), "tags": _TEXTS, "stale": pl.Boolean()}
    | texts("metadata text")
    | {"turns": EVENTS["documents"]["turns"]}
    | {"pages": pl.List(pl.Int64)},
    "passages": {**_SPAN, **texts("title text")},
    "mentions": {**_SPAN, **texts("text type entity method model")},
    "entities": {**texts("id name type"), "aliases": _TEXTS, "mentions": pl.Int64(), "properties": _TEXT},
    # Which entity a spelling means in a document. `is_own` says that the name as a whole is that entity's.
    "names": {**texts("entity name document key type identity"), "is_firm": pl.Boolean(), "is_own": pl.Boolean()},
    # Links between the ids of `kept_names`.
    "scores": {"score": _NUMBER, **texts("short long document reason"), "has_rivals": pl.Boolean()},
    "doubts": {**texts("id entity name document other_entity other"), "score": _NUMBER, "reason": _TEXT},
    # The model's doubtful finds, and the figures that no decision covers. The gate makes the queue of both.
    "doubtful": _POSSIBLES,
    "figures": _FIGURES,
    "possibles": _POSSIBLES,
    "merges": {**texts("entity name into"), "score": _NUMBER, "reason": _TEXT},
    "relations": _RELATIONS,
    "violations": {**texts("kind subject name problem"), **_SPAN},
    "statements": _STATEMENTS,
    "decisions": {
        **_STATEMENTS,
        "outcome": _TEXT,
        "needs_review": pl.Boolean(),
        **texts("policy review review_note review_by"),
        "reviews": _TEXTS,
    },
    # A row for each rule and decision, rule after rule. It is the longest table by far, so its few texts are codes.
    "audit": {
        "decision": _TEXT,
        **dict.fromkeys(("rule", "outcome", "reason", "matched_concept"), pl.Categorical()),
        "score": _NUMBER,
        "threshold": _NUMBER,
        **dict.fromkeys(("model_id", "matched_by"), pl.Categorical()),
        "fired": pl.Boolean(),
    },
    "records": {**texts("id class title fields owner"), **_EVIDENCE, **texts("topic topic_name")},
    "edges": {**texts("id kind src type tgt polarity"), "needs_review": pl.Boolean(), **_SPAN}
    | texts("stated_at valid_from valid_until valid_from_precision valid_until_precision ended_by"),
    "memories": {**texts("id text section type"), "triggers": _TEXTS, **_SPAN, **_FINDER}
    | {"examples": _TEXTS, **texts("agent user")},
    # What each document's reading came to, so that it need not be read again. See `resolve/deltas.py`.
    "kept_documents": {**texts("document state answers"), "ties": _TEXTS},
    # The ends of emitted decisions are sightings too, and have a `party`. `named` is an id of `kept_names`.
    # `is_quoted` says that a fact holds the name of its entity, and not only the id.
    "kept_sightings": {**_SPAN, **texts("name type"), "confidence": _NUMBER, **_FINDER}
    | texts("same_as properties also_found_by identity text party exact named entity entity_name entity_type")
    | {"is_quoted": pl.Boolean()},
    "kept_votes": {**texts("document topic key value"), "weight": pl.Int64()},
    "kept_lookups": texts("document topic key answer"),
    "kept_relations": {**_RELATIONS, "ended": pl.Boolean(), "is_symmetric": pl.Boolean()},
    "kept_statements": _CLAIMED,
    "kept_doubtful": _POSSIBLES,
    "kept_figures": {**_FIGURES, "wording": _TEXT},
    # What matching came to, so that only the names that a change concerns are compared again.
    "kept_names": {**texts("id key type identity kind"), "authority": pl.Int8()}
    | dict.fromkeys(("is_firm", "has_titles", "is_full_name"), pl.Boolean())
    | {"spellings": _TEXTS, "counts": pl.List(pl.UInt32), "documents": _TEXTS},
    "kept_blocks": {**texts("block name"), "is_sought": pl.Boolean()},
    "kept_introductions": {**texts("document one other"), "is_said": pl.Boolean()},
    # The documents whose other names a name's links went by.
    "kept_company": texts("name document"),
    # The keys of the names that each judgement may mean, and the entities that only an assertion has.
    "kept_judged": texts("judgement key entity"),
    # What was worked out for each row of another table, by a hash of all that it depends on. See `patches.recalled`.
    "recalled_emits": _FINGERPRINT | _CLAIMED,
    "recalled_links": _FINGERPRINT | texts("restates amends reverses settles"),
    "recalled_periods": _FINGERPRINT,
    # `answers` counts the audit's rows of a decision that was refused, and is null for one that the rules judge.
    "recalled_verdicts": _FINGERPRINT | texts("outcome policy") | {"answers": pl.UInt32()},
    "recalled_stops": _FINGERPRINT | {"rules": _TEXTS},
    # By the fingerprint of a group of facts, what follows from it, and one more row with no id.
    "recalled_inferences": _FINGERPRINT | _RELATIONS | {"is_capped": pl.Boolean()},
}

EXPORTED = (
    "documents",
    "mentions",
    "entities",
    "merges",
    "relations",
    "decisions",
    "audit",
    "records",
    "memories",
    "violations",
)


def table(name: str, rows: Iterable[Mapping[str, Any]] = ()) -> pl.DataFrame:
    """Rows as the named table; a column that a row leaves out is null."""
    listed = list(rows)
    return pl.DataFrame(listed, schema=SCHEMAS[name]) if listed else _empty(name).clone()


@cache
def _empty(name: str) -> pl.DataFrame:
    """Making one takes a millisecond, and a small run needs dozens."""
    return pl.DataFrame(schema=SCHEMAS[name])


def among(column: str, values: Iterable[str | None]) -> pl.Expr:
    return pl.col(column).is_in(
        pl.Series(values if isinstance(values, pl.Series) else list(values), dtype=pl.String).implode()
    )


def conform(name: str, frame: pl.DataFrame) -> pl.DataFrame:
    """Exactly the named table's columns, in its order and types."""
    chosen = frame[list(SCHEMAS[name])]
    others = {
        column: dtype for (column, dtype), had in zip(SCHEMAS[name].items(), chosen.dtypes, strict=True) if had != dtype
    }
    return chosen.with_columns(pl.col(column).cast(dtype) for column, dtype in others.items()) if others else chosen
