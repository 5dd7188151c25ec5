"""business-rule-engine's own evaluator is the reference for decisions that lack nothing."""

from business_rule_engine import RuleParser
from hypothesis import given, seed, settings
from hypothesis import strategies as st

NUMBERS = st.sampled_from([0.0, 0.1, 0.15, 0.3, 1.0, 3.0, 10.0, -2.0, 500.0])
TEXTS = st.sampled_from(["", "slack", "Slack", "slack thread", "é.*", 'it\'s "#1"'])
DATES = st.sampled_from(["2025-12-31", "2026-01-01", "2026-09-30"])
POLARITIES = st.sampled_from(["affirmed", "denied", "proposed"])
VALUES = {
    **dict.fromkeys(["amount", "percent", "confidence_score"], NUMBERS),
    **dict.fromkeys(["approved_via", "text"], TEXTS),
    **dict.fromkeys(["decided_at", "valid_from", "valid_until"], DATES),
    "polarity": POLARITIES,
}
EQUALITIES = st.sampled_from(["==", "!="])
COMPARISONS = st.sampled_from(["<", "<=", ">", ">=", "==", "!="])
MEMBERSHIPS = st.sampled_from(["in", "not in"])


def written(template, *parts):
    return st.builds(template.format, *parts)


def field(values):
    return st.sampled_from([name for name, own in VALUES.items() if own is values])


def operand(values):
    return field(values) | values.map(repr)


numbers = st.recursive(
    operand(NUMBERS),
    lambda inner: written("({} {} {})", inner, st.sampled_from("+-*/"), inner) | written("-{}", inner),
    max_leaves=4,
)
tests = st.one_of(
    written("{} {} {}", numbers, COMPARISONS, numbers),
    written("{} {} {} {} {}", numbers, COMPARISONS, numbers, COMPARISONS, numbers),
    written("{} {} {}", field(DATES), COMPARISONS, operand(DATES)),
    written("{} {} {}", operand(TEXTS), EQUALITIES | MEMBERSHIPS, operand(TEXTS)),
    written("polarity {} {}", EQUALITIES, operand(POLARITIES)),
    written("{} {} None", st.sampled_from(list(VALUES)), st.sampled_from(["is", "is not"])),
    st.sampled_from(["is_active", "is_active == False", "True", "False"]),
    *(
        written("{} {} {}", field(values), MEMBERSHIPS, st.lists(values, min_size=1, max_size=3))
        for values in (NUMBERS, TEXTS, DATES, POLARITIES)
    ),
)
conditions = st.recursive(
    tests,
    lambda inner: st.one_of(
        written("{}\n{} {}", inner, st.sampled_from(["and", "or"]), inner),
        written("not {}", inner),
        written("({})", inner),
    ),
    max_leaves=5,
)


@seed(1)
@settings(max_examples=60, deadline=None, database=None)
@given(st.lists(conditions, min_size=1, max_size=3), st.lists(st.fixed_dictionaries(VALUES), min_size=1, max_size=6))
def test_compiled_rules_agree_with_the_engine(gate, conditions, decisions):
    text = "".join(f'rule "{n}"\nwhen\n{when}\nthen\nreject("why")\nend\n' for n, when in enumerate(conditions))
    engine = RuleParser()
    engine.parsestr(text)
    outcomes = iter(gate.judge(text, *decisions)["audit"]["outcome"])
    for decision in decisions:
        is_active = decision["valid_from"] <= decision["decided_at"] <= decision["valid_until"]
        for rule in engine:
            outcome = next(outcomes)
            try:
                fired = rule.check_condition(decision | {"is_active": is_active})
            except ZeroDivisionError:
                continue  # The engine gives no answer to compare with.
            assert outcome == ("REJECT" if fired else "PASS")
