"""What follows from all facts together is the same, whatever it was worked out from before."""

from functools import cache

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.resolve import history
from kg_pipeline.resolve.endings import close_periods
from kg_pipeline.resolve.facts import TABLES, across_documents
from kg_pipeline.resolve.relations import single_valued
from kg_pipeline.schema.judgements import DECISION, Judgement, Side
from kg_pipeline.schema.patches import NEW, Patched
from kg_pipeline.schema.tables import SCHEMAS, table
from kg_pipeline.store.table_files import hold

ONTOLOGY = Ontology(
    world="closed",
    links={"OWNS": {"src": ["person"]}, "WEDS": {"cardinality": "one-to-one", "symmetric": True}},
)
SAID = (
    *("We chose Postgres for billing.", "Billing will not use Postgres.", "Billing moves to Dunmere."),
    *("Billing will use Postgres.", "We hire a cook for billing."),
)
DAYS = st.sampled_from(["2026-05-01", "2026-05-02", "2026-05-03"])
DECISIONS = st.tuples(st.sampled_from(SAID), DAYS, st.sampled_from(["affirmed", "affirmed", "proposed"]))
ENDS = st.sampled_from("abc")
RELATIONS = st.tuples(ENDS, st.sampled_from(["OWNS", "WEDS", "LIKES"]), ENDS, DAYS, st.booleans())


@cache
def statement(document, text, day, polarity):
    row = dict.fromkeys(SCHEMAS["statements"]) | {
        "id": f"d-{document}",
        "document": str(document),
        "start": 0,
        "end": 1,
    }
    row |= {"text": text, "wording": text, "decided_at": day, "polarity": polarity, "relation_type": "DECIDES"}
    row |= {"src": "a", "approved_by": "Tavi", "topic": "b", "topic_name": "billing"}
    return history.with_claims(
        [row | {"supporting_sentences": [], "evidence": []}], {str(document): {"published_at": day}}
    )


def relation(document, src, kind, tgt, day, ended):
    row = {"id": f"r-{document}", "document": str(document), "src": src, "type": kind, "tgt": tgt}
    return row | {"stated_at": day, "ended": ended, "is_symmetric": kind == "WEDS"}


def facts(last, decisions=(), relations=(), kind="person", alias="Tavi", judgements=()):
    """A fact that is None leaves its document empty."""
    people = [{"id": "a", "name": "Tavi Orrel", "type": "person", "aliases": [alias]}, {"id": "b", "type": "person"}]
    kept = {
        "kept_statements": pl.concat(
            [table("kept_statements"), *(statement(n, *one) for n, one in enumerate(decisions) if one)]
        ),
        "kept_relations": table("kept_relations", (relation(n, *one) for n, one in enumerate(relations) if one)),
        "kept_figures": table("kept_figures"),
    }
    entities = table("entities", [*people, {"id": "c", "name": "Dunmere", "type": kind}])
    given = {name: table(name) for name in TABLES} | kept | {"entities": entities}
    given = {name: Patched.new(rows) for name, rows in given.items()} | last
    found = across_documents(given, kept["kept_relations"], [], judgements, ONTOLOGY)
    for name, one in last.items():
        is_old = found[name].origins != NEW
        assert found[name].rows.filter(is_old).equals(one.rows[found[name].origins[is_old]])
    return found


def stored(tables):
    return {name: hold([f"base/{name}"], one.rows, None) for name, one in tables.items()}


@settings(max_examples=15)
@given(st.data())
def test_a_change_ends_where_a_full_build_would(data):
    def some(items):
        return data.draw(st.lists(st.none() | items, min_size=6, max_size=6))

    first = {"decisions": some(DECISIONS), "relations": some(RELATIONS)}
    then = {name: [*listed] for name, listed in first.items()}
    for name, items in (("decisions", DECISIONS), ("relations", RELATIONS)):
        then[name][data.draw(st.integers(0, 5))] = data.draw(st.none() | items)
    judged = Judgement(action="assert", relation="AMENDS", left=Side("d-1", DECISION), right=Side("d-0", DECISION))
    then |= data.draw(st.sampled_from([{}, {"kind": "location"}, {"alias": "T"}, {"judgements": [judged]}]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(history, "_LOOKED_BACK", 2)
        changed, whole = facts(stored(facts({}, **first)), **then), facts({}, **then)
    assert all(changed[name].rows.equals(whole[name].rows) for name in TABLES)

    rows = [relation(n, *one) for n, one in enumerate(then["relations"]) if one]
    unfit = {row["id"] for row in rows if "kind" in then and (row["src"], row["type"]) == ("c", "OWNS")}
    assert whole["relations"].rows.equals(table("relations", close_periods(rows, single_valued(ONTOLOGY), unfit)))


def test_a_decision_that_goes_brings_an_earlier_one_back_within_reach(monkeypatch):
    monkeypatch.setattr(history, "_LOOKED_BACK", 1)
    chosen, hired, undone = ((SAID[n], f"2026-05-0{day}", "affirmed") for day, n in enumerate((0, 4, 1), 1))
    before = stored(facts({}, [chosen, hired, undone]))
    assert before["statements"].rows["reverses"].to_list() == [None] * 3
    assert facts(before, [chosen, None, undone])["statements"].rows["reverses"].to_list() == [None, "d-0"]


def test_only_the_rows_that_a_change_concerns_are_new():
    decisions = [(SAID[0], "2026-05-01", "affirmed"), (SAID[4], "2026-05-02", "affirmed")]
    relations = [("a", "OWNS", "b", "2026-05-01", False), ("a", "OWNS", "c", "2026-05-01", False)]
    before = stored(facts({}, decisions, relations))
    assert all(one is before[name] for name, one in facts(before, decisions, relations).items())

    after = facts(
        before, [*decisions, (SAID[1], "2026-05-03", "affirmed")], [*relations, ("b", "OWNS", "c", "2026-05-03", False)]
    )
    assert (after["statements"].added.tolist(), after["relations"].added.tolist()) == ([0, 2], [1, 2])
