"""The linter: rules that are well formed, but hardly test what their author meant."""

import re
from collections.abc import Collection, Iterator
from itertools import product

from kg_pipeline.rules.rule import Constant, Field, Operation, Rule, terms
from kg_pipeline.schema.documents import Notice

_COMPARISONS = ("==", "among", "<", "<=", ">", ">=")
_PAST_TENSES = {
    "APPROVED": "APPROVES",
    "REJECTED": "REJECTS",
    "REFUNDED": "REFUNDS",
    "ESCALATED": "ESCALATES",
    "DEFERRED": "DEFERS",
    "MERGED": "MERGES",
    "DECIDED": "DECIDES",
}


def cautions(
    rules: tuple[Rule, ...], relation_types: set[str], currencies: Collection[str | None] = ()
) -> Iterator[Notice]:
    """`relation_types` and `currencies` are those that the workspace's decisions have."""
    codes = sorted({code for code in currencies if code})
    for rule in rules:
        for caution in dict.fromkeys(_about(rule, relation_types, codes)):
            yield Notice(f'rule "{rule.name}"', caution)


def _about(rule: Rule, relation_types: set[str], currencies: list[str]) -> Iterator[str]:
    for term in terms(rule.condition):
        if isinstance(term, Operation) and term.operator in _COMPARISONS:
            fields = [one.name for one in term.operands if isinstance(one, Field)]
            values = [one.value for one in term.operands if isinstance(one, Constant)]
            yield from filter(None, (_caution(*pair, relation_types) for pair in product(fields, values)))
            if len(currencies) > 1 and "currency" not in rule.fields and _weighs_amount(term):
                yield (
                    f"it tests amount but not currency, and the decisions are in {', '.join(currencies)}. "
                    f'Nothing is converted, so add a test such as: and currency == "{currencies[0]}"'
                )


def _weighs_amount(comparison: Operation) -> bool:
    """Whether there is an amount, and whether it is above zero, are the same in every currency."""
    neutral = (Field("amount"), Constant(None), Constant(0.0))
    return Field("amount") in terms(comparison) and not all(one in neutral for one in comparison.operands)


def _caution(field: str, value: object, relation_types: set[str]) -> str | None:
    match field, value:
        case "percent", float(number) if number > 1:
            return f"percent is a fraction, so {number:g} means {number:.0%}. For {number:g}%, write {number / 100:g}."
        case "approved_via", str(channel) if channel != channel.casefold():
            return f'channels are in lower case. Write "{channel.casefold()}".'
        case "currency", str(code) if not re.fullmatch("[A-Z]{3}|USD[CT]", code):
            return f'currency is a code such as "USD", never "{code}".'
        case "relation_type", str(label) if label not in relation_types:
            meant = _PAST_TENSES.get(label.upper(), label.upper())
            if meant in relation_types:
                return f'no decision has the type "{label}". Did you mean "{meant}"?'
    return None
