"""business-rule-engine's own evaluator is the reference for decisions that lack nothing."""

from functools import cache
from itertools import chain
from types import SimpleNamespace

from business_rule_engine import RuleParser
from hypothesis import given, seed, settings

from kg_pipeline.rules.concepts import catalogue
from kg_pipeline.rules.rule import FIELDS
from kg_pipeline.rules.similarity import match_labels, match_texts
from kg_pipeline_tests.rules.conftest import PROPERTIES, entity
from kg_pipeline_tests.rules.language import KINDS, POOLS, randoms, rules


class Party(str):
    """A name that has properties, as `tgt` and `tgt.tier` need."""


class Label(str):
    """A relation type that knows its decision's polarity."""


def drawn(random, n):
    """One decision: as the engine's names, as a statement, and its entities."""
    values = {name: random.choice(POOLS[kind]) for name, kind in KINDS.items()}
    own = SimpleNamespace(**values)
    names = {name: values[name] for name in FIELDS} | {
        "confidence": own.confidence_score,
        "confidence_score": own.confidence_score,
        "evidence_count": random.randrange(4),
        "is_active": own.valid_from <= own.decided_at <= own.valid_until,
        "approved_by": f"approver {n}",
        "relation_type": Label(own.relation_type),
        "APPROVAL": "APPROVAL",
    }
    names["relation_type"].polarity = own.polarity
    entities = [entity(f"a-{n}", names["approved_by"], role=own.approver_role)]
    for end in ("src", "tgt"):
        properties = {name: values[f"{end}.{name}"] for name in PROPERTIES}
        entities.append(entity(f"{end}-{n}", values[end], values[f"{end}_type"], **properties))
        names[end] = Party(values[end])
        vars(names[end]).update(properties)
    ends = {"src": f"src-{n}", "tgt": f"tgt-{n}", "relation_type": own.relation_type, "topic_name": own.topic}
    return names, names | ends | {"supporting_sentences": ["So."] * names["evidence_count"]}, entities


@cache
def score(text, polarity, name, embedder):
    concept = catalogue({})[name]
    matches = match_labels([text], polarity, concept, embedder) if polarity else match_texts([text], concept, embedder)
    return matches[0].score


@seed(1)
@settings(max_examples=15, deadline=None, database=None)
@given(randoms)
def test_compiled_rules_agree_with_the_engine(gate, random):
    # The engine goes on with infinity where the gate says that a number is too large.
    text = rules(random, 10).replace("1e308", "7")
    names, decisions, entities = zip(*(drawn(random, n) for n in range(8)), strict=True)
    outcomes = iter(gate.judge(text, *decisions, entities=chain(*entities))["audit"]["outcome"])
    engine = RuleParser()
    engine.parsestr(text)
    engine.register_function(lambda of, name: score(str(of), getattr(of, "polarity", None), name, gate.embedder), "sim")
    try:
        for rule in engine:
            for own in names:
                outcome = next(outcomes)
                try:
                    fired = rule.check_condition(own)
                except ZeroDivisionError:
                    continue  # The engine gives no answer to compare with.
                assert outcome == ("REJECT" if fired else "PASS"), rule.conditions
    finally:
        engine.unregister_function("sim")
