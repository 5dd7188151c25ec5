import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kg_pipeline.consolidation.entities import group_entities
from kg_pipeline.consolidation.found import Sighting
from kg_pipeline.consolidation.names import name_key


def grouped(*mentions, threshold=0.85):
    """Mentions are (document, name, type); returns each one's entity."""
    sightings = [Sighting(*mention, 0, 1, 1.0, "manual") for mention in mentions]
    group_entities(sightings, {}, threshold)
    return [sighting.entity for sighting in sightings]


def are_one(one, other, kind, threshold=0.85):
    first, second = grouped(("a", one, kind), ("b", other, kind), threshold=threshold)
    return first is second


@pytest.mark.parametrize(
    ("one", "other", "kind"),
    [
        ("Marlune, Isbet", "isbet marlune", "person"),
        ("Dr. Isbet Marlune", "Isbet Marlune", "person"),
        ("Isbet R. Marlune", "Isbet Marlune", "person"),
        ("I. Marlune", "Isbet Marlune", "person"),
        ("isbetmarlune", "Isbet Marlune", "person"),
        ("Isbet Marlunne", "Isbet Marlune", "person"),
        ("Quorvane, Inc.", "Quorvane", "organization"),
        ("ＱＶ Labs", "QV Labs", "organization"),
        ("青嵐堂製作所", "青嵐堂 製作所", "organization"),
        ("Café", unicodedata.normalize("NFD", "Café"), "other"),
    ],
)
def test_spellings_of_one_name_merge(one, other, kind):
    assert are_one(one, other, kind)


@pytest.mark.parametrize(
    ("one", "other", "kind"),
    [
        ("Inspection Order 7741", "Inspection Order 7742", "other"),
        ("Python 2", "Python 3", "other"),
        ("Python 3.11", "Python 311", "other"),
        ("node-1", "node-2", "other"),
        ("Q1 2025 Budget", "Q2 2025 Budget", "other"),
        ("C++", "C#", "other"),
        ("John Smith", "Joan Smith", "person"),
        ("Daniel Orrel", "Daniela Orrel", "person"),
        ("青嵐堂製作所", "白霧堂製作所", "organization"),
    ],
)
def test_different_names_stay_apart_at_any_threshold(one, other, kind):
    assert not are_one(one, other, kind, threshold=0)


def test_a_person_and_a_country_of_one_name_stay_apart():
    person, country = grouped(("a", "Jordan", "person"), ("a", "Jordan", "location"), threshold=0)
    assert person["id"] != country["id"]


def test_a_short_name_is_its_own_documents_full_name_and_else_only_an_unrivalled_one():
    names = [("a", "Isbet Marlune"), ("a", "Isbet"), ("b", "Isbet Orrel"), ("b", "Isbet"), ("c", "Isbet")]
    entities = grouped(*((document, name, "person") for document, name in names))
    assert [entity["name"] for entity in entities] == [*["Isbet Marlune"] * 2, *["Isbet Orrel"] * 2, "Isbet"]


def test_an_acronym_takes_the_long_name():
    names = [("a", "VHTB"), ("b", "Velmora Harbour Trade Board"), ("b", "VHTB")]
    entities = grouped(*((document, name, "organization") for document, name in names))
    assert [entity["name"] for entity in entities] == ["Velmora Harbour Trade Board"] * 3


def test_a_higher_threshold_merges_less():
    assert not are_one("Quorvane Inc", "Quorvane", "organization", threshold=0.96)


NAMES = [
    "Isbet Marlune",
    "I. Marlune",
    "Isolde Marlune",
    "Marlune",
    "isbet",
    "IM",
    "Quorvane",
    "Quorvane Inc",
    "Quorvane Ltd",
]
MENTIONS = st.tuples(
    st.sampled_from("abc"), st.sampled_from(NAMES), st.sampled_from(["person", "organization", "other"])
)


@given(st.lists(MENTIONS, max_size=10, unique=True), st.randoms(), st.sampled_from([0, 0.85, 0.9]))
def test_order_makes_no_difference_and_ids_are_distinct(mentions, random, threshold):
    shuffled = random.sample(mentions, len(mentions))
    entities = dict(zip(mentions, grouped(*mentions, threshold=threshold), strict=True))
    assert entities == dict(zip(shuffled, grouped(*shuffled, threshold=threshold), strict=True))
    assert len({entity["id"] for entity in entities.values()}) == len(set(map(id, entities.values())))


@given(st.text(), st.booleans())
def test_a_name_with_any_letter_has_a_key(name, is_person):
    assert name_key(name + "x", is_person)
