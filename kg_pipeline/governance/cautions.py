"""Rules that are well formed, but compare a field with a value that it will hardly ever have."""

import re
from collections.abc import Iterator
from itertools import product

from kg_pipeline.governance.rules import Constant, Field, Operation, Rule, terms
from kg_pipeline.model.documents import Notice

_COMPARISONS = ("==", "among", "<", "<=", ">", ">=")
_PAST_TENSES = {
    "APPROVED": "APPROVES",
    "REJECTED": "REJECTS",
    "REFUNDED": "REFUNDS",
    "ESCALATED": "ESCALATES",
    "DEFERRED": "DEFERS",
    "DECIDED": "DECIDES",
}


def cautions(rules: tuple[Rule, ...], relation_types: set[str]) -> Iterator[Notice]:
    """`relation_types` are those that the workspace's decisions have."""
    for rule in rules:
        for term in terms(rule.condition):
            if isinstance(term, Operation) and term.operator in _COMPARISONS:
                fields = [one.name for one in term.operands if isinstance(one, Field)]
                values = [one.value for one in term.operands if isinstance(one, Constant)]
                found = (_caution(field, value, relation_types) for field, value in product(fields, values))
                yield from (Notice(f'rule "{rule.name}"', caution) for caution in found if caution)


def _caution(field: str, value: object, relation_types: set[str]) -> str | None:
    match field, value:
        case "percent", float(number) if number > 1:
            return f"percent is a fraction, so {number:g} means {number:.0%}. For {number:g}%, write {number / 100:g}."
        case "approved_via", str(channel) if channel != channel.casefold():
            return f'channels are in lower case. Write "{channel.casefold()}".'
        case "currency", str(code) if not re.fullmatch("[A-Z]{3}", code):
            return f'currency is a code such as "USD", never "{code}".'
        case "relation_type", str(label) if label not in relation_types:
            meant = _PAST_TENSES.get(label.upper(), label.upper())
            if meant in relation_types:
                return f'no decision has the type "{label}". Did you mean "{meant}"?'
    return None
