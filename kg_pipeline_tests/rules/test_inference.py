from itertools import combinations

import networkx as nx
from hypothesis import given, settings
from hypothesis import strategies as st

import kg_pipeline.rules.conformance as conformance
from kg_pipeline.config.ontology import LinkType, Ontology
from kg_pipeline.resolve.endings import begins, close_periods, ends
from kg_pipeline.rules.conformance import infer, too_many_values
from kg_pipeline.schema.tables import table

DAYS = [f"2024-01-0{day}" for day in range(1, 6)]
NODE, DAY = st.sampled_from("abcd"), st.sampled_from([None, *DAYS])
FACTS = st.lists(st.tuples(NODE, NODE, DAY, DAY).filter(lambda fact: fact[0] != fact[1]), max_size=8)


def stated(facts):
    columns = "src", "tgt", "valid_from", "valid_until"
    rows = [dict(zip(columns, fact, strict=False)) | {"id": f"r{n}"} for n, fact in enumerate(facts)]
    return close_periods([row | {"type": "IN", "confidence": 1.0} for row in rows], {})


def pairs(rows, day, kind="IN"):
    return {(row["src"], row["tgt"]) for row in rows if row["type"] == kind and begins(row) <= day <= ends(row)}


@settings(max_examples=120)
@given(FACTS, st.booleans(), st.booleans())
def test_on_every_day_the_edges_are_the_closure_of_that_days_facts(facts, symmetric, transitive):
    link, rows = (
        LinkType(symmetric=symmetric, transitive=transitive, inverse=None if symmetric else "HAS"),
        stated(facts),
    )
    inferred, _ = infer("IN", link, rows)
    assert inferred == infer("IN", link, rows[::-1])[0] and len({row["id"] for row in inferred}) == len(inferred)
    for day in DAYS:
        graph = nx.DiGraph(sorted(pairs(rows, day)))
        graph = graph.to_undirected().to_directed() if symmetric else graph
        expected = set((nx.transitive_closure(graph, reflexive=None) if transitive else graph).edges)
        assert pairs([*rows, *inferred], day) == expected
        assert pairs(inferred, day, "HAS") == (set() if symmetric else {pair[::-1] for pair in expected})
    for row in inferred:
        premises = [one for one in rows if one["id"] in row["premises"]]
        assert max(map(begins, premises)) == begins(row) <= ends(row) == min(map(ends, premises))


def test_what_is_stated_is_not_inferred():
    assert infer("IN", LinkType(transitive=True), stated(["ab", "bc", "ac"])) == ([], False)
    assert infer("IN", LinkType(symmetric=True), stated(["ab", "ba"])) == ([], False)


def test_a_cap_keeps_the_shortest_chains_and_says_so(monkeypatch):
    link, rows = LinkType(transitive=True), stated(["ab", "bc", "cd", "de"])
    for most, longest, kept, is_capped in ((6, 4, 6, False), (3, 4, 3, True), (6, 3, 5, True)):
        monkeypatch.setattr(conformance, "MOST_CHAINS", most)
        monkeypatch.setattr(conformance, "LONGEST_CHAIN", longest)
        inferred, was_capped = infer("IN", link, rows)
        assert ([len(row["premises"]) for row in inferred], was_capped) == ([2, 2, 2, 3, 3, 4][:kept], is_capped)


@settings(max_examples=120)
@given(FACTS)
def test_cardinality_is_broken_by_exactly_the_values_that_share_a_day(facts):
    rows = stated([(src, "z", *period) for src, _, *period in facts])
    clashing = [
        pair
        for pair in combinations(rows, 2)
        if pair[0]["src"] != pair[1]["src"] and max(map(begins, pair)) <= min(map(ends, pair))
    ]
    found = too_many_values(LinkType(cardinality="one-to-many"), rows, {name: {"name": name} for name in "abcdz"})
    assert sorted(row["id"] for row, _ in found) == sorted({row["id"] for pair in clashing for row in pair})


@settings(max_examples=10)
@given(FACTS, st.sampled_from([{"symmetric": True}, {"transitive": True, "inverse": "HAS"}, {"inverse": "HAS"}]))
def test_what_is_recalled_after_a_change_is_what_follows_from_all_facts(facts, traits):
    ontology = Ontology(
        links={"IN": {"cardinality": "many-to-many" if "symmetric" in traits else "one-to-many", **traits}}
    )
    link, rows = ontology.links["IN"], stated(facts)
    names = {row[end]: {"id": row[end], "name": row[end], "type": "other"} for row in rows for end in ("src", "tgt")}
    state = ontology, table("entities", names.values()), table("mentions")
    last = conformance.apply_ontology(*state, table("relations", rows[1:])).recalled
    found = conformance.apply_ontology(*state, table("relations", rows), last)
    assert found.inferred.equals(table("relations", infer("IN", link, rows)[0]).sort("type", "src", "tgt", "id"))
    assert set(found.violations["subject"]) == {row["id"] for row, _ in too_many_values(link, rows, names)}
