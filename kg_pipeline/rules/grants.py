"""When a decision or an agreement is an approval: "We agreed to a 40% discount", but not "We chose Postgres".

Its label says only that something was decided, so its words have to say what. The patterns suit both `re` and Polars.
"""

import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from kg_pipeline.rules.rule import Sim

ACT = "act"
"""The label that is scored against APPROVAL in place of `relation_type`."""
_APPROVED = " and approved"
_NUMBERS = ("amount", "percent")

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
