"""What a thing in the graph rests on. Lists that grow with the workspace are cut, and come with a count."""

import json
import re
from functools import cached_property
from typing import cast

import polars as pl

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.config.settings import Settings
from kg_pipeline.query import entities
from kg_pipeline.query.decisions import joined, pending, reasons_of, with_audits
from kg_pipeline.query.lookup import Row, decoded, find_entity, touching, with_evidence
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.resolve import decisions
from kg_pipeline.resolve.matching.names import name_key
from kg_pipeline.rules.anchors import present_id
from kg_pipeline.rules.explanation import explain
from kg_pipeline.rules.facts import in_context, project
from kg_pipeline.rules.policy import Policy, load_policy
from kg_pipeline.rules.rule import REJECT, TOTAL, Rule, reads_parties
from kg_pipeline.rules.totals import totals
from kg_pipeline.schema.errors import KgError, NotFoundError
from kg_pipeline.schema.ids import short_id
from kg_pipeline.schema.judgements import DECISION_ID, Judgement, Side
from kg_pipeline.schema.query_results import Evidence, NameEvidence, Why
from kg_pipeline.schema.results import part_of
from kg_pipeline.schema.review_results import PastJudgement
from kg_pipeline.schema.tables import among, table
from kg_pipeline.store.log import Log
from kg_pipeline.store.replay import judgements
from kg_pipeline.text.unicode import storable

_MOST = 20
_ID = re.compile(r"[edrtmjp]-[0-9a-f]{4,}")
_SHORT_ID = re.compile(r"[edrtmj]-[0-9a-f]{1,3}")
_TABLES = {"e": ["entities"], "d": ["decisions"], "r": ["relations"], "t": ["records"], "m": ["memories", "doubts"]}
_MISSING = {
    "d": "No decision has the id {}. Its sentence may have been deleted since; `kg decisions` lists those there are.",
    "r": "No fact has the id {}. It may have been edited or retracted since; `kg show NAME` lists an entity's.",
    "t": "No record has the id {}. `kg records` lists them.",
    "m": "No memory or doubtful merge has the id {}. `kg recall --json` and `kg review` list them.",
    "p": "{} is the id of a possible decision, which is in no graph. `kg review` shows it with its sentence.",
    "j": "No judgement has the id {}. `kg judgements` lists them.",
}
_ENDS = ("src", "tgt")


def why(snapshot: Snapshot, given: str) -> Why:
    if not (given := storable(given).strip()):
        raise KgError("Give an id, an emit's key or a name. `kg decisions` and `kg show NAME` print ids.")
    return cast(Why, _Inquiry(snapshot).about(given))


def _marks(judgement: Judgement, decision: Row) -> bool:
    if judgement.right:
        return any(side.entity == decision["id"] for side in judgement.sides)
    side = judgement.sentence
    return bool(side and side.document == decision["document"] and side.name in (decision["quote"] or ""))


class _Inquiry:
    def __init__(self, published: Snapshot) -> None:
        self._log, self._pending = Log(published.paths), pending(published)
        self._snapshot = joined(published, self._pending)

    @cached_property
    def _history(self) -> list[Judgement]:
        return judgements(self._log)

    def about(self, given: str) -> Row:
        if (keyed := self._rows("decisions", short_id("d", "emitted", given))).height:
            return self._decision(keyed)
        is_id = _ID.fullmatch(start := given.lower())
        if is_id and (found := self._by_id(start)):
            return found

        if DECISION_ID.fullmatch(start) and (heir := self._heir_of(start)):
            return self._decision(self._rows("decisions", heir))
        # An entity's former id still leads to it, and a name such as "T-1000" only looks like an id.
        if is_id and start[0] in _MISSING and not self._is_a_name(start):
            raise NotFoundError(_MISSING[start[0]].format(start))
        if _SHORT_ID.fullmatch(start) and not self._is_a_name(start):
            raise KgError(f'"{given}" is too little of an id. Give at least four digits after the hyphen.')
        return self._entity(find_entity(self._snapshot, given)[0])

    def _heir_of(self, identifier: str) -> str | None:
        reviews = (self._home_of(one) for one in self._history if one.decision == identifier)
        return next(filter(None, reviews), None) or present_id(self._log, identifier, self._snapshot["decisions"])

    def _home_of(self, review: Judgement) -> str | None:
        return next(
            iter(self._snapshot["decisions"].filter(pl.col("reviews").list.contains(pl.lit(review.id)))["id"]), None
        )

    def _is_a_name(self, lowered: str) -> bool:
        return bool(self._snapshot.rows("names", pl.col("key") == name_key(lowered), columns=["key"]).height)

    def _by_id(self, start: str) -> Row | None:
        begins = pl.col("id").str.starts_with(start)
        homes = {one.id: "judgements" for one in self._history if one.id.startswith(start)} if start[0] == "j" else {}
        for name in _TABLES.get(start[0], ()):
            homes |= dict.fromkeys(self._snapshot.rows(name, begins, columns=["id"])["id"], name)
        if len(homes) > 1:
            raise KgError(f'{len(homes)} ids start with "{start}". Give more of one: {", ".join(sorted(homes)[:10])}.')
        if not homes:
            return None
        [(identifier, name)] = homes.items()
        if name == "judgements":
            return self._judgement(identifier)
        found = self._rows(name, identifier)
        row = found.row(0, named=True)
        match name:
            case "entities":
                return self._entity(row)
            case "decisions":
                return self._decision(found)
            case "relations":
                return self._fact(found)
            case "doubts":
                return {"kind": "doubt"} | row | {"evidence": [], "judgements": []}
            case "records":
                row |= {"kind": "record", "fields": json.loads(row["fields"])}
        return {"kind": "memory"} | row | {"evidence": self._evidence(row), "judgements": []}

    def _rows(self, name: str, identifier: str) -> pl.DataFrame:
        return self._snapshot.having(name, "id", [identifier])

    def _evidence(self, row: Row) -> list[Evidence]:
        """A piece for each method that found it. What was inferred, asserted or emitted stands in no document."""
        if row["document"] is None:
            return []
        pieces = table("mentions", (row | {"text": None} | piece for piece in row.get("evidence") or [{}]))
        return [part_of(piece, Evidence) for piece in with_evidence(self._snapshot, pieces)]

    def _judged(self, chosen: list[Judgement]) -> list[PastJudgement]:
        undone_by = {one.undoes: one.id for one in self._history}
        return [
            PastJudgement(
                id=one.id,
                action=one.action,
                summary=str(one),
                note=one.note,
                at=one.at,
                by=one.by,
                undone_by=undone_by.get(one.id),
            )
            for one in chosen[-_MOST:]
        ]

    def _entity(self, entity: Row) -> Row:
        mentions, merges = (self._snapshot.having(name, "entity", [entity["id"]]) for name in ("mentions", "merges"))
        # Each spelling and each method is seen once before any is seen again.
        varied = mentions.sort(pl.int_range(pl.len()).over("text", "method", "model"), maintain_order=True)
        quoted = entities.in_their_lines(self._snapshot, varied.head(_MOST))
        return {
            "kind": "entity",
            **decoded(entity, "properties"),
            "evidence": [part_of(mention, NameEvidence) for mention in quoted],
            "merges": merges.drop("entity").head(5 * _MOST).to_dicts(),
            "merge_count": merges.height,
            "named_by": [] if mentions.height else self._naming(entity["id"]),
            "judgements": self._judged(self._about_entity(entity)),
        }

    def _naming(self, entity: str) -> list[str]:
        """The facts and decisions to which an entity with no mention owes its place."""
        found = (self._snapshot.rows(name, touching(entity), columns=["id"]) for name in ("decisions", "relations"))
        return pl.concat(found)["id"].head(_MOST).to_list()

    def _about_entity(self, entity: Row) -> list[Judgement]:
        if not (sided := [one for one in self._history if one.right]):
            return []
        uses = self._snapshot.having("names", "entity", [entity["id"]], ["key", "document", "identity"])
        keys, identities = {name_key(entity["name"]), *uses["key"].unique()}, set(uses["identity"].unique())

        def is_meant(side: Side) -> bool:
            if side.entity:
                return bool(side.entity == entity["id"])
            if (key := name_key(side.name, side.type == "person")) not in keys:
                return False
            if side.document and uses.height:
                return not uses.filter(key=key, document=side.document).is_empty()
            is_a_namesake = side.is_firm and uses.height and side.type not in self._types_of(entity, key)
            return not is_a_namesake and (not side.identity or side.identity in identities)

        return [one for one in sided if any(map(is_meant, one.sides))]

    def _types_of(self, entity: Row, key: str) -> set[str]:
        is_it = (pl.col("entity") == entity["id"]) & (pl.col("key") == key)
        return {entity["type"], *self._snapshot.rows("names", is_it, columns=["type"])["type"].unique()}

    def _decision(self, found: pl.DataFrame) -> Row:
        [row] = with_audits(self._snapshot, found)
        is_pending = row["id"] in self._pending["decisions"]["id"]
        verdict = _verdict_of(self._snapshot, self._log, row, is_pending)
        del row["audit"]
        placed = set(self._snapshot["decisions"]["reviews"].explode())
        # One that no decision holds is undone or not yet published, and is known by its id alone.
        its = ({one.id for one in self._history if one.decision == row["id"]} - placed) | set(row["reviews"] or ())
        reviews = self._judged([one for one in self._history if one.id in its or _marks(one, row)])
        grounds = {"evidence": self._evidence(row), "judgements": reviews, "pending": is_pending}
        return {"kind": "decision", **row, **grounds, **verdict}

    def _fact(self, found: pl.DataFrame) -> Row:
        [row] = with_evidence(self._snapshot, found, _ENDS)
        is_same = pl.all_horizontal(pl.col(name) == row[name] for name in (*_ENDS, "type"))
        related = self._snapshot.rows("relations", is_same | among("id", [row["ended_by"], *(row["premises"] or ())]))
        others = related.filter(is_same, pl.col("id") != row["id"])

        def stated(ids: list[str]) -> list[Row]:
            rows = with_evidence(self._snapshot, related.filter(among("id", ids)), _ENDS)
            return sorted(rows, key=lambda one: ids.index(one["id"]))

        # The premise of a rule's edge is a decision.
        decision = self._decision(self._rows("decisions", row["premises"][0])) if row["method"] == "rule" else None
        asserted = {row["id"], row["ended_by"], *(row["premises"] or ())}
        return {
            "kind": "fact",
            **row,
            "evidence": self._evidence(row),
            "inferred_from": stated(row["premises"] or []),
            "decision": decision,
            "ending": next(iter(stated([row["ended_by"]])), None),
            "also": stated(others["id"].head(_MOST).to_list()),
            "also_count": others.height,
            "judgements": self._judged([one for one in self._history if short_id("r", one.id) in asserted]),
        }

    def _judgement(self, identifier: str) -> Row:
        one = next(one for one in self._history if one.id == identifier)
        tied = [other for other in self._history if other.undoes == one.id or other.id == one.undoes]
        name, subject = (
            ("decisions", self._home_of(one) or one.decision) if one.decision else ("relations", short_id("r", one.id))
        )
        concerned = self._rows(name, subject).to_dicts() if one.decision or one.action == "assert" else []
        return {
            "kind": "judgement",
            **self._judged([one])[0],
            "subject": subject if concerned else None,
            "evidence": [piece for row in concerned for piece in self._evidence(row)],
            "judgements": self._judged(tied),
        }


def _verdict_of(snapshot: Snapshot, log: Log, decision: Row, is_pending: bool) -> Row:
    """`rules` has what each made of it, and `answers` what its callers were told, oldest first."""
    emits = log.read("emits", pl.col("id") == decision["id"]).to_dicts() if decision["answered"] else []
    # Any other was judged by the run that published it, against these very entities.
    judged = decisions.standing(emits)[0] if is_pending or decision["answered"] == REJECT else None
    policy = _logged_policy(log, decision["policy"]) if decision["audit"] else None
    rules = {rule.name: rule for rule in policy.rules} if policy else {}
    seen = _seen(snapshot, decision, policy, judged) if policy else {}
    is_of_another_graph = judged and (judged["graph"] or "") != snapshot.manifest.inputs
    return {
        "rules": [_tried(entry, rules.get(entry["rule"]), seen) for entry in decision["audit"]],
        "parties_may_differ": bool(reads_parties(seen) and is_of_another_graph),
        "key": emits[0]["key"] if emits else None,
        "answers": [
            {name: emit[name] for name in ("at", "by", "outcome", "policy")} | {"reasons": reasons_of(emit)}
            for emit in emits[-_MOST:]
        ],
    }


def _logged_policy(log: Log, version: str) -> Policy | None:
    """None if this release cannot read it: the log outlives the language, and the audit then speaks alone."""
    for event in log.read("policies", pl.col("version") == version).tail(1).to_dicts():
        try:
            concepts = Settings.model_validate({"concepts": json.loads(event["concepts"] or "{}")}).concepts
            ontology = Ontology.model_validate_json(event["ontology"] or "{}")
            return load_policy(json.loads(event["files"]), concepts, ontology)
        except (KgError, ValueError):
            break
    return None


def _seen(snapshot: Snapshot, decision: Row, policy: Policy, emit: Row | None) -> Row:
    """The gate's own projection of the decision."""
    ends = {end: emit[f"{end}_entity"] if emit else decision[end] for end in _ENDS}
    is_involved = among("id", ends.values())
    if (approver := decision["approved_by"]) and any("approver_role" in rule.fields for rule in policy.rules):
        is_involved |= (pl.col("name") == approver) | pl.col("aliases").list.contains(pl.lit(approver))
    entities = snapshot.rows("entities", is_involved)
    for end in _ENDS:
        if emit and ends[end] not in entities["id"].to_list():
            stranger = {"id": end, "name": emit[end], "type": emit[f"{end}_type"] or "other", "properties": "{}"}
            entities, ends[end] = pl.concat([entities, table("entities", [stranger])]), end
    statement = in_context(table("statements", [decision | ends]), table("statements"), entities, policy)
    if any(map(TOTAL.fullmatch, policy.fields)):
        own = table("statements", [decision])
        statement = statement.with_columns(totals(policy.fields, own, snapshot["decisions"], snapshot["entities"]))
    return project(statement, policy).row(0, named=True)


def _tried(entry: Row, rule: Rule | None, seen: Row) -> Row:
    fields = [*rule.fields, *(name for sim in rule.sims for name in sim.inputs)] if rule else []
    values = {name: seen[name] for name in fields}
    sim = {"concept": entry["matched_concept"], "model": entry["model_id"]}
    sim |= {name: entry[name] for name in ("score", "threshold", "matched_by")}
    return {
        "rule": entry["rule"],
        "result": _result(entry),
        "outcome": entry["outcome"],
        "reason": entry["reason"],
        "meaning": rule and explain(rule),
        "values": values,
        "absent": [name for name, value in values.items() if value is None and not seen[f"{name}?"]],
        "unreadable": [name for name in values if seen[f"{name}?"]],
        "sim": sim if sim["concept"] else None,
    }


def _result(entry: Row) -> str:
    if entry["fired"] is None:
        return "not_evaluated"
    return "fired" if entry["fired"] else "nothing_to_test" if entry["reason"] else "not_fired"
