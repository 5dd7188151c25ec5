"""What the rules that fired call for: messages to send, and edges to add."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any
from uuid import uuid4

import polars as pl

from kg_pipeline.rules.policy import Policy
from kg_pipeline.rules.rule import FOLLOW_UP, MESSAGE_VERBS, REJECT, Action, Rule
from kg_pipeline.schema.ids import digest, short_id
from kg_pipeline.schema.tables import Tables, conform, table

Row = dict[str, Any]
_TOLD = ("id", "relation_type", "polarity", "outcome", "text", "amount", "currency", "percent", "decided_at")
_CONTEXT = ("valid_until", "approved_by", "approved_via", "policy_ref", "document", "start", "end", "link", "policy")


def senders(policy: Policy) -> list[tuple[Rule, Action]]:
    return [(rule, action) for rule in policy.rules for action in rule.actions if action.verb in MESSAGE_VERBS]


def trigger_of(rule: Rule, action: Action, policy: Policy) -> str:
    """Changes whenever the rule may come to fire on other decisions, which makes it a new rule."""
    concepts = [asdict(policy.concepts[sim.concept]) for sim in rule.sims]
    return digest(sender_of(rule, action), asdict(rule.condition), concepts)


def sender_of(rule: Rule, action: Action) -> str:
    """What sends one message about a decision, once. Rewording the message does not send it again."""
    return digest(rule.name, action.verb, [one for one in rule.actions if one.verb == action.verb].index(action))


def said_in(decision: Mapping[str, Any]) -> str:
    """What stays of a decision when its file moves, which changes its id."""
    return digest(decision["text"], decision["decided_at"])


def message(rule: Rule, action: Action, decision: Mapping[str, Any], at: str) -> Row:
    """An event of `messages`. `decision` has the names of its ends in `src_name` and `tgt_name`, and a `link`."""
    # Random, so that two workspaces with one receiver never share a key.
    key = f"msg-{uuid4().hex[:20]}"
    told = {name: decision[name] for name in (*_TOLD, *_CONTEXT)} | {
        end: decision[f"{end}_name"] for end in ("src", "tgt")
    }
    # Its text may quote a request in another document, so purging that one has to find this message.
    told["cites"] = sorted({one["document"] for one in decision["evidence"] or ()} - {decision["document"]})
    body = {"key": key, "verb": action.verb, "rule": rule.name, "message": action.message, "at": at, "decision": told}
    about = {"sender": sender_of(rule, action), "decision": decision["id"], "said": said_in(decision)}
    return about | {"key": key, "verb": action.verb, "rule": rule.name, "body": json.dumps(body)}


def fired_on(tables: Tables, rule: Rule) -> pl.Series:
    """For each decision, whether the rule fired on it."""
    audit = tables["audit"]
    fired = audit["decision"].filter((audit["rule"] == rule.name) & audit["fired"])
    return tables["decisions"]["id"].is_in(fired.implode())


def follow_ups(tables: Tables, policy: Policy) -> pl.DataFrame:
    """Rows of `relations`, from a decision's source to its target."""
    return pl.concat([table("relations"), *_follow_ups(tables, policy)])


def _follow_ups(tables: Tables, policy: Policy) -> Iterator[pl.DataFrame]:
    for rule in policy.rules:
        for kind in dict.fromkeys(action.message for action in rule.actions if action.verb == FOLLOW_UP):
            fired = tables["decisions"].filter(fired_on(tables, rule), pl.col("outcome") != REJECT)
            edges = fired.with_columns(
                id=pl.Series([short_id("r", one, rule.name, kind) for one in fired["id"]], dtype=pl.String),
                type=pl.lit(kind),
                method=pl.lit("rule"),
                model=pl.lit(rule.name),
                confidence="confidence_score",
                stated_at="decided_at",
                premises=pl.concat_list("id"),
                ended_by=None,
                label=None,
            )
            yield conform("relations", edges)
