"""Random conditions over the whole rule language, and values for the fields that they read."""

from hypothesis import strategies as st

from kg_pipeline.rules.rule import FIELDS, Kind, kind_of, property_fields
from kg_pipeline_tests.rules.conftest import ONTOLOGY

POOLS = {
    Kind.NUMBER: [0.0, 0.1, 0.15, 0.3, 1.0, 3.0, 10.0, -2.0, 500.0],
    Kind.TEXT: [
        "",
        "slack",
        "Slack",
        "slack thread",
        "é.*",
        'it\'s "#1"',
        "APPROVES",
        "NOT_APPROVED",
        "sent cash back",
    ],
    Kind.DATE: ["2025-12-31", "2026-01-01", "2026-09-30"],
    Kind.POLARITY: ["affirmed", "denied", "proposed"],
    Kind.TRUTH: [True, False],
}
KINDS = FIELDS | {name: kind_of(one) for name, one in property_fields(ONTOLOGY).items()}
KINDS["confidence_score"] = Kind.NUMBER
# Hypothesis takes longer over one draw than the gate over a rule, so it draws the seed and these draw the rest.
randoms = st.randoms(use_true_random=True)

_EQUALITIES = ["==", "!="]
_COMPARISONS = ["<", "<=", ">", ">=", *_EQUALITIES]
_MEMBERSHIPS = ["in", "not in"]


def rules(random, count, actions=('reject("why")',)):
    writer = _Writer(random)
    return "".join(
        f'rule "{n:02}"\nwhen\n{writer.condition(3)}\nthen\n{random.choice(actions)}\nend\n' for n in range(count)
    )


class _Writer:
    def __init__(self, random):
        self.pick = random.choice

    def condition(self, depth):
        if not depth:
            return self.test()
        one, other = self.condition(depth - 1), self.condition(self.pick(range(depth)))
        compared = f"(not ({one})) {self.pick(_EQUALITIES)} (not ({other}))"
        return self.pick([one, f"not {one}", f"({one})", f"{one}\nand {other}", f"{one}\nor {other}", compared])

    def test(self):
        pick, kind = self.pick, self.pick(list(POOLS))
        choices = ", ".join(pick([self.operand(kind)] * 5 + ["None"]) for _ in range(pick([1, 2, 3])))
        return pick(
            [
                f"{self.number(2)} {pick(_COMPARISONS)} {self.number(1)}",
                f"{self.number(1)} {pick(_COMPARISONS)} {self.number(0)} {pick(_COMPARISONS)} {self.number(0)}",
                f"{self.field(Kind.DATE)} {pick(_COMPARISONS)} {self.operand(Kind.DATE)}",
                f"{self.operand(Kind.TEXT)} {pick(_MEMBERSHIPS)} {self.operand(Kind.TEXT)}",
                f"{self.field(kind)} {pick(_EQUALITIES)} {self.operand(kind)}",
                f"{self.field(kind)} {pick(['is', 'is not', *_EQUALITIES])} None",
                f"{self.field(kind)} {pick(_MEMBERSHIPS)} {pick(['[{}]', '({},)', '{{{}}}']).format(choices)}",
                f"{self.field(Kind.TRUTH)} {pick(['is', 'is not'])} {pick([True, False])}",
                f"{self.sim()} {pick(_COMPARISONS)} {pick([0, 0.1, 0.4, 1])}",
                self.operand(Kind.TRUTH),
            ]
        )

    def number(self, depth):
        if not depth:
            return self.pick([self.operand(Kind.NUMBER)] * 8 + ["1e308", f"({self.sim()} * 2)"])
        one, other = self.number(depth - 1), self.number(0)
        return self.pick([one, f"{self.pick('+-')}{one}", *(f"({one} {sign} {other})" for sign in "+-*/")])

    def sim(self):
        field = self.pick(["relation_type", "relation_type", "text", "tgt.tier"])
        return f"sim({field}, {self.pick(['APPROVAL', repr('REFUND')])})"

    def field(self, kind):
        return self.pick([name for name, own in KINDS.items() if own == kind])

    def operand(self, kind):
        return self.pick([self.field(kind), repr(self.pick(POOLS[kind]))])
