"""The gate for one decision, in plain Python: a table's fixed costs are too high for a caller who waits.

It mirrors `facts.py` and `gate.py`, and a property test holds it to exactly their rows.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from kg_pipeline.models.embeddings import Embedder
from kg_pipeline.rules.facts import ACT, ROLE, UNREADABLE, Reading, act_of, property_readers, read_properties, reads_act
from kg_pipeline.rules.policy import Policy
from kg_pipeline.rules.rule import (
    ARITHMETIC,
    COLUMNS,
    DAY,
    ORDERINGS,
    OUTCOMES,
    PASS,
    VALIDITY,
    Call,
    Constant,
    Field,
    Rule,
    Sim,
    Term,
    no_number,
    spoilers,
    unreadable,
)
from kg_pipeline.rules.similarity import Match, matches
from kg_pipeline.schema.tables import SCHEMAS
from kg_pipeline.text.stance import stance_of

Row = Mapping[str, Any]
_Facts = dict[str, Any]
_SCORES_KEPT = 4096
_BLANK = dict.fromkeys(SCHEMAS["audit"])


class _Result(NamedTuple):
    value: Any
    """None is absent, or unknown if there are doubts."""
    doubts: frozenset[str] = frozenset()
    call: tuple[Call, Match | None] | None = None
    """The `sim()` call that explains the value best."""


class Judge:
    """Judges by one policy. Threads may share it, if they may share the embedder."""

    def __init__(self, policy: Policy, embedder: Embedder | None) -> None:
        if policy.uses_concepts and embedder is None:
            raise ValueError("a policy that uses concepts needs an embedder")
        self._rules = policy.rules
        self._spoilers = {field: spoilers(field) for field in policy.fields}
        self._readers = property_readers(policy)
        self._model_id = embedder.id if embedder else None

        @lru_cache(maxsize=_SCORES_KEPT)
        def match(concept: str, text: str, polarity: str | None = None) -> Match:
            assert embedder is not None
            return matches([text], polarity, policy.concepts[concept], embedder)[0]

        self._match = match

    def judge_one(
        self, statement: Row, src: Row | None, tgt: Row | None, approver: Row | None
    ) -> tuple[str, list[dict[str, Any]]]:
        """The outcome, and the audit's rows in the order of the rules.

        The arguments are rows of `statements` and `entities`, where a missing key is null. If `approved_by` is
        ambiguous (see `facts.approvers`), list "approver_role" in the statement's `unreadable`.
        """
        facts = self._facts(statement, {"src": src or {}, "tgt": tgt or {}}, approver or {})
        return self._verdict(statement.get("id"), facts)

    def judge_projected(self, row: Row) -> tuple[str, list[dict[str, Any]]]:
        """The same for a row of `facts.project`."""
        return self._verdict(row["id"], {name: UNREADABLE if row.get(f"{name}?") else row[name] for name in row})

    def _verdict(self, decision: str | None, facts: _Facts) -> tuple[str, list[dict[str, Any]]]:
        rows = [self._row(decision, rule, facts) for rule in self._rules]
        return max((row["outcome"] for row in rows), key=OUTCOMES.index, default=PASS), rows

    def _facts(self, statement: Row, ends: Mapping[str, Row], approver: Row) -> _Facts:
        of_entities: _Facts = {"approver_role": read_properties(approver.get("properties"), ROLE)["role"]}
        for end, entity in ends.items():
            of_entities |= {end: entity.get("name"), f"{end}_type": entity.get("type")}
            readings = read_properties(entity.get("properties"), self._readers)
            of_entities |= {f"{end}.{name}": reading for name, reading in readings.items()}
        facts: _Facts = {}
        for field, names in self._spoilers.items():
            if names.isdisjoint(statement.get("unreadable") or ()):
                facts[field] = of_entities[field] if field in of_entities else _stated(field, statement)
            else:
                facts[field] = UNREADABLE
        return facts | {ACT: act_of(statement), "is_active": _is_active(*map(facts.get, VALIDITY))}

    def _row(self, decision: str | None, rule: Rule, facts: _Facts) -> dict[str, Any]:
        fired, doubts, deciding = self._test(rule.condition, facts)
        row: dict[str, Any] = _BLANK | {
            "decision": decision,
            "rule": rule.name,
            "outcome": rule.outcome_if(fired),
            "reason": rule.reason(fired, [name for name in rule.fields_tested if facts[name] is None], doubts),
            "fired": fired,
        }
        if deciding:
            call, match = deciding
            row |= {"matched_concept": call.sim.concept, "threshold": call.threshold, "model_id": self._model_id}
            if match:
                row |= {"score": match.score, "matched_by": match.matched_by}
        return row

    def _test(self, term: Term, facts: _Facts) -> _Result:
        test = self._evaluate(term, facts, None)
        return _Result(False) if _is_absent(test) else test

    def _evaluate(self, term: Term, facts: _Facts, threshold: float | None) -> _Result:
        if isinstance(term, Constant):
            return _Result(term.value)
        if isinstance(term, Field):
            value = facts[term.name]
            return _Result(None, frozenset([unreadable(term.name)])) if value is UNREADABLE else _Result(value)
        if isinstance(term, Sim):
            return self._sim(Call(term, threshold), facts)
        if term.operator in ("and", "or", "not"):
            return _apply(term.operator, [self._test(operand, facts) for operand in term.operands])
        return _apply(term.operator, [self._evaluate(operand, facts, term.threshold) for operand in term.operands])

    def _sim(self, call: Call, facts: _Facts) -> _Result:
        values = {name: facts[name] for name in call.sim.inputs}
        doubts = frozenset(unreadable(name) for name, value in values.items() if value is UNREADABLE)
        if doubts or None in values.values():
            return _Result(None, doubts, (call, None))
        values |= {call.sim.field: facts[ACT]} if reads_act(call.sim) else {}
        match = self._match(call.sim.concept, *values.values())
        return _Result(match.score, doubts, (call, match))


def _stated(field: str, statement: Row) -> Reading:
    if field == "evidence_count":
        return float(len(statement.get("supporting_sentences") or ()))
    value: Any = statement.get(COLUMNS.get(field, field))
    if value is None:
        label = statement.get("relation_type")
        return stance_of(label) if field == "polarity" and label is not None else None
    if isinstance(value, str):
        return value[:DAY] if field in VALIDITY else value
    return float(value) if math.isfinite(value) else UNREADABLE


def _is_active(day: Reading, start: Reading, end: Reading) -> Reading:
    def in_order(first: Reading, last: Reading) -> bool | None:
        return first <= last if isinstance(first, str) and isinstance(last, str) else None

    holds = (start is None or in_order(start, day), end is None or in_order(day, end))
    return False if False in holds else UNREADABLE if None in holds else True


def _is_absent(result: _Result) -> bool:
    return result.value is None and not result.doubts


def _apply(name: str, operands: Sequence[_Result]) -> _Result:
    first, last = operands[0], operands[-1]
    if name == "not":
        return first if first.doubts else _Result(not first.value, first.doubts, first.call)
    if name in ("and", "or"):
        return _joined(name, operands)
    if name == "among":
        return _joined("or", [_apply("==", (first, choice)) for choice in operands[1:]])
    call = first.call or last.call
    # Beside an absent operand the result is settled, whatever the other one holds.
    if name != "==" and (_is_absent(first) or _is_absent(last)):
        return _Result(None if name in ARITHMETIC else False, call=call)
    if doubts := first.doubts | last.doubts:
        return _Result(None, doubts, call)
    if name == "==":
        return _Result(first.value == last.value, doubts, call)
    if name == "in":
        return _Result(first.value in last.value, doubts, call)
    if name in ORDERINGS:
        return _Result(ORDERINGS[name](first.value, last.value), doubts, call)
    number = math.nan if name == "/" and last.value == 0 else ARITHMETIC[name](first.value, last.value)
    if math.isfinite(number):
        return _Result(number, doubts, call)
    return _Result(None, frozenset([no_number(name)]), call)


def _joined(name: str, tests: Sequence[_Result]) -> _Result:
    settling = name == "or"
    values = [test.value for test in tests]
    value = settling if settling in values else None if None in values else not settling
    doubts = frozenset(doubt for test in tests for doubt in test.doubts) if value is None else frozenset()
    calling = [test for test in tests if test.call]
    call = next((test.call for test in calling if test.value is value), calling[0].call) if calling else None
    return _Result(value, doubts, call)
