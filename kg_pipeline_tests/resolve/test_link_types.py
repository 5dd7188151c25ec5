from itertools import permutations

import pytest

from kg_pipeline.config.ontology import Ontology, parse_ontology
from kg_pipeline.resolve.endings import close_periods
from kg_pipeline.resolve.relations import relabelled, single_valued

ONTOLOGY = parse_ontology(
    """
    [links]
    EMPLOYS = { inverse = "WORKS_FOR", labels = ["has hired"] }
    TAGS = {}
    OWNS = {}
    CAPTAINS = { cardinality = "one-to-one" }
    MARRIED_TO = { cardinality = "one-to-one", symmetric = true }
    """,
    "ontology.toml",
)


def said(fact, month=1, **more):
    src, label, tgt = fact.split()
    row = {"id": f"{month} {fact}", "src": src, "type": label, "tgt": tgt, "method": "patterns", "start": None}
    return row | {"stated_at": f"2024-0{month}-10"} | more


def last_days(*rows):
    """The same in whatever order the rows come."""
    closed = (close_periods(relabelled(list(one), ONTOLOGY), single_valued(ONTOLOGY)) for one in permutations(rows))
    (days,) = {tuple(row["valid_until"] for row in sorted(one, key=lambda row: row["id"])) for one in closed}
    return days


def test_a_label_takes_its_links_name_and_an_inverse_is_turned_round():
    rows = [said(f"a {label} b") for label in ("employed", "hasHired", "works-for", "WORKS_AT", "MET")]
    rows.append(said("a TAGGED b", method="structure"))
    assert [(row["src"], row["type"], row.get("label")) for row in relabelled(rows, ONTOLOGY)] == [
        ("a", "EMPLOYS", "employed"),
        ("a", "EMPLOYS", "hasHired"),
        ("b", "EMPLOYS", "works-for"),
        ("b", "EMPLOYS", "WORKS_AT"),
        ("a", "MET", None),
        ("a", "TAGGED", None),
    ]


def test_an_ontologys_links_join_the_built_in_ones():
    assert single_valued(Ontology()) == {"OWNS": "src", "REPORTS_TO": "tgt"}
    assert single_valued(ONTOLOGY) == {"OWNS": "src", "REPORTS_TO": "tgt", "CAPTAINS": "both", "MARRIED_TO": "both"}


def test_one_to_one_is_closed_from_either_end():
    rows = said("a CAPTAINS x"), said("b CAPTAINS x", 2), said("b CAPTAINS y", 3)
    assert last_days(*rows) == ("2024-02-09", "2024-03-09", None)


def test_a_symmetric_fact_is_closed_whichever_way_round_it_is_said():
    rows = said("a MARRIED_TO b"), said("c MARRIED_TO a", 2), said("a MARRIED_TO c", 3, ended=True)
    assert last_days(*rows) == ("2024-02-09", "2024-03-10", "2024-03-10")


@pytest.mark.parametrize(("more", "ends"), [("", {"OWNS": "src"}), ('cardinality = "many-to-many"', {})])
def test_a_built_in_link_keeps_its_cardinality_unless_another_is_given(more, ends):
    ontology = parse_ontology(f'[links.OWNS]\nlabels = ["holds"]\n{more}', "ontology.toml")
    assert single_valued(ontology) == ends | {"REPORTS_TO": "tgt"}
