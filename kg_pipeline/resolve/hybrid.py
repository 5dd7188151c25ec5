"""What several methods found in the same words is one fact, with all its evidence."""

from collections.abc import Callable, Hashable

from kg_pipeline.resolve.findings import Row

HYBRID = "hybrid"
_TRUST = {"manual": 0, "llm": 1}
"""Whose value stands where two methods both have one; the patterns come last."""
_EVIDENCE = ("method", "model", "start", "end")
_CONFIDENCES = ("confidence", "confidence_score")


def unite(
    facts: list[Row], kind_of: Callable[[Row], Hashable], likeness: Callable[[Row, Row], float]
) -> list[list[Row]]:
    """Groups of overlapping facts of one kind, at most one from each method, the most trusted first.

    `likeness` chooses among several that overlap; below zero, two facts are not the same.
    """
    groups: list[list[Row]] = []
    by_kind: dict[Hashable, list[list[Row]]] = {}
    for fact in facts:
        groups.append([fact])
        if fact["start"] is not None:
            by_kind.setdefault((fact["document"], kind_of(fact)), []).append(groups[-1])
    for rivals in by_kind.values():
        if len({group[0]["method"] for group in rivals}) > 1:
            _join(rivals, likeness)
    return [sorted(group, key=lambda fact: _TRUST.get(fact["method"], 2)) for group in groups if group]


def _join(groups: list[list[Row]], likeness: Callable[[Row, Row], float]) -> None:
    """The groups hold one fact each, in the order of their starts. Those that join another are left empty."""
    facts = [group[0] for group in groups]
    pairs = []
    for left, one in enumerate(facts):
        for right in range(left + 1, len(facts)):
            other = facts[right]
            if other["start"] >= one["end"]:
                break
            shared = (min(one["end"], other["end"]) - other["start"]) / (max(one["end"], other["end"]) - one["start"])
            if (alike := likeness(one, other)) >= 0:
                pairs.append((-alike - shared, left, right))
    home = list(groups)
    index = {id(fact): n for n, fact in enumerate(facts)}
    for _, left, right in sorted(pairs):
        staying, leaving = home[left], home[right]
        if {fact["method"] for fact in staying}.isdisjoint(fact["method"] for fact in leaving):
            for fact in leaving:
                home[index[id(fact)]] = staying
            staying += leaving
            leaving.clear()


def combine(group: list[Row]) -> Row:
    """The first value that any of the facts has for each field, the highest confidence, and a span over all."""
    fact = group[0] | {"evidence": [{name: one[name] for name in _EVIDENCE} for one in group]}
    if len(group) == 1:
        return fact
    fact |= {name: next((one[name] for one in group if one[name] is not None), None) for name in group[0]}
    fact |= {name: max(one[name] for one in group) for name in _CONFIDENCES if name in fact}
    span = {"start": min(one["start"] for one in group), "end": max(one["end"] for one in group)}
    return fact | span | {"method": HYBRID, "model": " + ".join(one["model"] for one in group)}
