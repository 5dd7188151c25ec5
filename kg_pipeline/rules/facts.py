"""The one projection of a decision that rules read: a column for each field, and one for each `sim()` call."""

import json
import math
import re
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any

import polars as pl

from kg_pipeline.config.ontology import Value
from kg_pipeline.models.embeddings import Embedder
from kg_pipeline.resolve.findings import EXACT_TYPES
from kg_pipeline.resolve.relations import entity_places
from kg_pipeline.rules.policy import Policy
from kg_pipeline.rules.rule import COLUMNS, DAY, FIELDS, VALIDITY, Kind, Sim, kind_of, spoilers
from kg_pipeline.rules.similarity import matches
from kg_pipeline.rules.totals import totals
from kg_pipeline.text.stance import stance_of

ACT = "act"
"""The label that is scored against APPROVAL in place of `relation_type`."""
_APPROVED = " and approved"
_NUMBERS = ("amount", "percent")

# When a decision or an agreement is an approval: "We agreed to a 40% discount", but not "We chose Postgres".
# Its label says only that something was decided, so its words have to say what. The patterns suit both `re` and Polars.
_DECIDES = r"(?i)^(?:decid|decision|agree|cho+se|settled?s?.on)"
_CONCESSION = r"(?:discount|rebate|refund|credit|waiver|exception|exemption|concession|offer|deal|promo)"
_GRANTS = (
    rf"(?i)\b(?:{_CONCESSION}s?\b|grant|waiv|allow|permit|accept|approv|authori[sz]|pay\b|fund\b"
    r"|(?:drop|lower|cut|reduc|match)\w*\s+(?:\w+\s+){0,2}pric"
    r"|(?:fee|bill|invoice|salar|rent|subscription|renewal|their\s+rate)\w*\s+(?:[a-z]+\s+){0,3}by\s+[0-9]"
    r"|giv(?:e|ing)\s+(?:them|him|her|the|an?|(?-i:[A-Z]))|agreed\s+to\s+(?:an?|the|their|his|her)\s)|(?:%|cent)\s+off\b"
)
# A share of something, or a change in it, grants nothing by itself.
_MEASURES = r"(?i)(?:%|cent)\s+of\s|\b(?:is|was|are|by)\s+[0-9.]+\s?(?:%|per)"
_WITHHOLDS = (
    r"(?i)(?:^(?:[^:]*:)?|\b(?:decisions?|decided|resolved|resolution|agreed|outcome)\W*:|\b(?:decide[sd]|agree[sd]?|resolved|voted|opted|chose|decision\s+(?:is|was)))[\s_]*"
    r"(?:(?:to|that|on|we|will|should|would|shall|just|first|there|be|give|offer|grant|them|the|a)[\s_]+|we['’](?:ll|d)\s+)*"
    r"(?:(?:not|no|against|reject|refuse|decline|deny|veto|revoke|rescind|withdraw|withhold|defer|postpone|delay|table"
    r"|shelve|park|pause|wait|hold[\s_](?:off|back)|revisit|reconsider|review|discuss|consider|think|talk|ask|escalate|investigate|decide"
    r"|look[\s_]into|pass[\s_]on|say[\s_]no|push[\s_]back|won['’]t|can['’]t|cannot|turn\s+(?:\S+\s+){0,4}down)(?:\b|_)"
    rf"|(?:cancel|drop|end|stop|remove|scrap|kill|pull|skip|ban|forgo|take\s+back)\s+(?:\S+\s+){{0,4}}{_CONCESSION})"
    r"|\b(?:is|was|be)\s+(?:(?:far|way|much)\s+)?(?:too\s|not\s+(?:ok|acceptable|possible|an\s+option)|unacceptable|off\s+the\s+table)"
    r"|\bon\s+(?:hold|ice)\b"
)
_ASIDE = r"(?is)(?:,\s*(?:as|who|whose|which)|\s(?:because|since|given\s+that))\s.*"
"""Why it was decided, which may speak of any refusal or delay."""
# What opens as a refusal or a delay may grant all the same.
_YET = (
    r"(?i)\b(?:and|but|then|instead)\s+(?:(?:to|we|will)\s+)*(?:give|grant|offer|allow|approve|waive|pay)\s"
    r"|\bnot?\s+(?:to\s+)?(?:exceed|more\s+than|go\s+(?:above|beyond|over))"
)

Readers = Mapping[str, Callable[[Any], Value]]

_TYPES = {Kind.NUMBER: pl.Float64, Kind.TRUTH: pl.Boolean}


class Unreadable(Enum):
    VALUE = "unreadable"


UNREADABLE = Unreadable.VALUE
Reading = Value | Unreadable | None


def property_readers(policy: Policy) -> Readers:
    """By their names in an entity, whichever end the rules read them of."""
    return {field.partition(".")[2]: one.read for field, one in policy.properties.items()}


def read_properties(properties: str | None, readers: Readers) -> dict[str, Reading]:
    """A reading for each reader, from an entity's JSON. None is absent."""
    try:
        given = json.loads(properties) if properties and readers else {}
    except ValueError:
        given = None
    if not isinstance(given, dict):
        return dict.fromkeys(readers, UNREADABLE)
    return {name: _reading(given.get(name), read) for name, read in readers.items()}


def _reading(given: Any, read: Callable[[Any], Value]) -> Reading:
    if given is None:
        return None
    try:
        value = read(given)
        if isinstance(value, str):
            value.encode()  # JSON can hold half a character, which a table cannot.
    except ValueError:
        return UNREADABLE
    return UNREADABLE if isinstance(value, float) and not math.isfinite(value) else value


def _one_text(given: Any) -> str:
    match given:
        case str(text) | [str(text)]:
            return text
    raise ValueError("not one text")


ROLE: Readers = {"role": _one_text}


def approvers(entities: pl.DataFrame) -> pl.DataFrame:
    """For each `approved_by` that names an entity, that entity's `id` and `properties`, unless `is_ambiguous`."""
    # A note may be titled with a person's name.
    entities = entities.filter(~pl.col("type").is_in(sorted(EXACT_TYPES)).fill_null(False))
    by_name = entities.select("id", "properties", approved_by="name")
    by_alias = entities.select("id", "properties", approved_by="aliases").explode("approved_by", empty_as_null=False)
    named = pl.concat([by_name, by_alias.join(by_name, on="approved_by", how="anti")]).drop_nulls("approved_by")
    return (
        named.group_by("approved_by")
        .agg(pl.col("id", "properties").first(), is_ambiguous=pl.col("id").n_unique() > 1)
        .with_columns(pl.when(~pl.col("is_ambiguous")).then(name) for name in ("id", "properties"))
    )


def unknown(field: str) -> pl.Expr:
    """Whether the field has a value that could not be read. Its own column is then null, as when it is absent."""
    return pl.col(f"{field}?")


def score(sim: Sim) -> pl.Expr:
    return pl.col(_column(sim, "score"))


def matched_by(sim: Sim) -> pl.Expr:
    return pl.col(_column(sim, "matched_by"))


def in_context(statements: pl.DataFrame, past: pl.DataFrame, entities: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    """With all that the rules read of entities and of the `past`, so that each row can be judged alone."""
    fields = policy.fields
    columns = [*_of_ends(statements, entities, policy, fields), *totals(fields, statements, past, entities)]
    return statements.with_columns(*columns, *(_of_approver(statements, entities) if "approver_role" in fields else ()))


def project(statements: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    """Of statements that are `in_context`, only the fields that the rules read, since each is a pass over them all."""
    fields = policy.fields
    facts = statements.with_columns(_stated(field, statements).alias(field) for field in fields)
    facts = facts.select("id", *fields, *_unreadable(facts, fields))
    spoilt = [field for field in fields if facts[f"{field}?"].any()]
    facts = facts.with_columns(pl.when(~unknown(field)).then(field) for field in spoilt)
    if any(map(reads_act, policy.sims)):
        facts = facts.with_columns(pl.when(~unknown("relation_type")).then(acts_of(statements)).alias(ACT))
    if set(VALIDITY) <= set(fields):
        facts = facts.with_columns(is_active=_is_active())
        facts = facts.with_columns(pl.col("is_active").is_null().alias("is_active?"))
    return facts


def with_scores(facts: pl.DataFrame, policy: Policy, embedder: Embedder) -> pl.DataFrame:
    """Adds the score of each `sim()` call, computed once for each distinct value."""
    for keys in dict.fromkeys(map(_scored_on, policy.sims)):
        scored = _distinct(facts, *keys).sort(keys[::-1])
        runs = scored.partition_by("polarity") if "polarity" in keys else [scored]
        values = [(run[keys[0]].to_list(), run["polarity"][0] if "polarity" in keys else None) for run in runs]
        for sim in (sim for sim in policy.sims if _scored_on(sim) == keys):
            found = [one for run in values for one in matches(*run, policy.concepts[sim.concept], embedder)]
            scored = scored.with_columns(
                pl.Series(_column(sim, "score"), [match.score for match in found], pl.Float64),
                pl.Series(_column(sim, "matched_by"), [match.matched_by for match in found], pl.Categorical),
            )
        facts = facts.with_columns(_looked_up(facts, scored, *keys))
    return facts


def _scored_on(sim: Sim) -> tuple[str, ...]:
    return (ACT, "polarity") if reads_act(sim) else sim.inputs


def _column(sim: Sim, part: str) -> str:
    return f"{part} of sim({sim.field}, {sim.concept})"


def _distinct(rows: pl.DataFrame, *keys: str) -> pl.DataFrame:
    return rows.lazy().select(keys).unique().collect(engine="streaming").drop_nulls()


def _looked_up(rows: pl.DataFrame, known: pl.DataFrame, *keys: str) -> list[pl.Series]:
    """The other columns of `known`, for each of the rows."""
    return rows.select(keys).join(known, on=keys, how="left", maintain_order="left").drop(keys).get_columns()


def _of_ends(statements: pl.DataFrame, entities: pl.DataFrame, policy: Policy, fields: list[str]) -> list[pl.Series]:
    ends = [end for end in ("src", "tgt") if any(end in spoilers(field) for field in fields)]
    if not ends:
        return []
    rows = dict(zip(ends, entity_places(entities, *(statements[end] for end in ends)), strict=True))
    known = entities.select(pl.col("name").alias(""), _type="type")
    if policy.properties:
        involved = pl.repeat(False, entities.height, eager=True)
        for end in {field.partition(".")[0] for field in policy.properties}:
            involved.scatter(rows[end].drop_nulls().unique(), True)
        kinds = {field.partition(".")[2]: kind_of(one) for field, one in policy.properties.items()}
        properties = entities.select(pl.when(involved).then("properties")).to_series()
        known = known.with_columns(_read(properties, property_readers(policy), kinds).select(pl.all().name.prefix(".")))
    return [
        column.gather(rows[end]).alias(end + column.name)
        for end in ends
        for column in known
        if end + column.name.removesuffix("?") in fields
    ]


def _of_approver(statements: pl.DataFrame, entities: pl.DataFrame) -> list[pl.Series]:
    wanted = statements["approved_by"].drop_nulls().unique().implode()
    aliases = entities.select("aliases").with_row_index().explode("aliases")
    is_called = entities["name"].is_in(wanted).scatter(aliases["index"].filter(aliases["aliases"].is_in(wanted)), True)
    named = approvers(entities.filter(is_called)).filter(pl.col("approved_by").is_in(wanted))
    roles = named.with_columns(_read(named["properties"], ROLE, {"role": Kind.TEXT})).select(
        "approved_by", (unknown("role") | pl.col("is_ambiguous")).alias("approver_role?"), approver_role="role"
    )
    return _looked_up(statements, roles, "approved_by")


def _read(properties: pl.Series, readers: Readers, kinds: dict[str, Kind]) -> pl.DataFrame:
    """For each reader a column of values, and one that says which are unreadable."""
    distinct = properties.unique().drop_nulls()
    readings = [read_properties(text, readers) for text in distinct]
    columns = [distinct]
    for name, kind in kinds.items():
        values = [None if reading[name] is UNREADABLE else reading[name] for reading in readings]
        columns.append(pl.Series(f".{name}", values, _TYPES.get(kind, pl.String)))
        columns.append(pl.Series(f".{name}?", [reading[name] is UNREADABLE for reading in readings], pl.Boolean))
    # The dot keeps a property that is called "properties" apart from the key.
    found = _looked_up(properties.to_frame(), pl.DataFrame(columns), properties.name)
    return pl.DataFrame([column.alias(column.name[1:]) for column in found])


def _stated(field: str, statements: pl.DataFrame) -> pl.Expr:
    if field in VALIDITY:
        return pl.col(field).str.slice(0, DAY)
    if field in COLUMNS:
        return pl.col(COLUMNS[field])
    if field == "evidence_count":
        return pl.col("supporting_sentences").list.len().fill_null(0).cast(pl.Float64)
    if field == "polarity" and statements["polarity"].has_nulls():
        stances = {label: stance_of(label) for label in _distinct(statements, "relation_type").to_series()}
        return pl.coalesce(field, pl.col("relation_type").replace_strict(stances, default=None, return_dtype=pl.String))
    return pl.col(field)


def _unreadable(facts: pl.DataFrame, fields: list[str]) -> list[pl.Expr]:
    # Few decisions list anything, so the lists are searched once and not once for each field.
    listed = facts.select(name="unreadable").with_row_index("row").filter(pl.col("name").list.len() > 0)
    listed = listed.explode("name", empty_as_null=False)
    columns = []
    for field in fields:
        rows = listed.filter(pl.col("name").is_in(spoilers(field)))["row"].unique(maintain_order=True)
        signs = [pl.lit(pl.repeat(False, facts.height, eager=True).scatter(rows, True))]
        if f"{field}?" in facts:
            signs.append(unknown(field))
        if FIELDS.get(field) == Kind.NUMBER:
            signs.append(~pl.col(field).is_finite())
        columns.append(pl.any_horizontal(signs).fill_null(False).alias(f"{field}?"))
    return columns


def _is_active() -> pl.Expr:
    """Null where the answer needs a date that is unreadable, or the date of a decision that has none."""
    day, start, end = map(pl.col, VALIDITY)
    has_begun = (start.is_null() & ~unknown("valid_from")) | (start <= day)
    still_runs = (end.is_null() & ~unknown("valid_until")) | (day <= end)
    return has_begun & still_runs


def reads_act(sim: Sim) -> bool:
    return (sim.field, sim.concept) == ("relation_type", "APPROVAL")


def act_of(statement: Mapping[str, Any]) -> str | None:
    label: str | None = statement.get("relation_type")
    if label is None or not re.search(_DECIDES, label):
        return label
    said = f"{label}: {statement.get('text') or ''}"
    has_number = any(
        statement.get(name) is not None or name in (statement.get("unreadable") or ()) for name in _NUMBERS
    )
    grants = re.search(_GRANTS, said) or (has_number and not re.search(_MEASURES, said))
    withholds = re.search(_WITHHOLDS, re.sub(_ASIDE, "", said)) and not re.search(_YET, said)
    return label + _APPROVED if grants and not withholds else label


def acts_of(statements: pl.DataFrame) -> pl.Series:
    """`act_of` for each row."""
    label, said = pl.col("relation_type"), pl.col("said")
    labels = statements["relation_type"].cast(pl.String)
    deciding = (
        statements.select(label.cast(pl.String), "text", "unreadable", *_NUMBERS)
        .with_row_index("row")
        .filter(label.str.contains(_DECIDES))
    )
    has_number = pl.any_horizontal(
        pl.col(name).is_not_null() | pl.col("unreadable").list.contains(name).fill_null(False) for name in _NUMBERS
    )
    granting = deciding.with_columns(said=label + ": " + pl.col("text").fill_null("")).filter(
        said.str.contains(_GRANTS) | (has_number & ~said.str.contains(_MEASURES)),
        ~said.str.replace(_ASIDE, "").str.contains(_WITHHOLDS) | said.str.contains(_YET),
    )
    return labels.clone().scatter(granting["row"], granting["relation_type"] + _APPROVED).alias(ACT)
