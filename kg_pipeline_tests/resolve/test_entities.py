import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline.resolve.matching.comparison import compare, conflict
from kg_pipeline.resolve.matching.names import name_key
from kg_pipeline.schema.judgements import Judgement, Side
from kg_pipeline_tests.resolve.grouping import Grouped


def apart(*names, kind):
    return [f"[{name}|{kind}]" for name in names]


@pytest.mark.parametrize(
    ("one", "canonical", "kind"),
    [
        ("Marlune, Isbet", "Isbet Marlune", "person"),
        ("isbet marlune", "Isbet Marlune", "person"),
        ("Marlune Isbet", "Marlune Isbet", "person"),
        ("Dr. Isbet Marlune", "Isbet Marlune", "person"),
        ("Velmoran Ambassador Isbet Marlune", "Isbet Marlune", "person"),
        ("Isbet Marlune of Quorvane", "Isbet Marlune", "person"),
        ("Isbet Marlune", "Isbet R. Marlune", "person"),
        ("I. Marlune", "Isbet Marlune", "person"),
        ("Bob Orrel", "Robert Orrel", "person"),
        ("isbetmarlune", "Isbet Marlune", "person"),
        ("Isbet Marlnue", "Isbet Marlune", "person"),
        ("Isbet Marlune's", "Isbet Marlune", "person"),
        ("Søren Orrel", "Søren Orrel", "person"),
        ("Quorvane", "Quorvane, Inc.", "organization"),
        ("Quorvane Ltd", "Quorvane Limited", "organization"),
        ("Quorvane", "Quorvane Industries", "organization"),
        ("Univ. of Velmora", "University of Velmora", "organization"),
        ("V.H. Trade Board", "Velmora Harbour Trade Board", "organization"),
        ("Tarn & Orrel", "Tarn and Orrel", "organization"),
        ("the Tarn Valve Works", "Tarn Valve Works", "organization"),
        ("ＱＶ Labs", "ＱＶ Labs", "organization"),
        ("青嵐堂製作所", "青嵐堂 製作所", "organization"),
        ("青嵐堂", "株式会社青嵐堂", "organization"),
        ("青嵐太郎さん", "青嵐太郎", "person"),
    ],
)
def test_forms_of_one_name_merge_under_the_one_that_a_person_would_choose(one, canonical, kind):
    other = {"Marlune Isbet": "Isbet Marlune", "Søren Orrel": "Soren Orrel", "ＱＶ Labs": "QV Labs"}.get(one, canonical)
    grouped = Grouped(*apart(one, other, kind=kind))
    assert grouped.called == [canonical] * 2
    assert grouped.entities[0]["aliases"] == sorted({one, other} - {canonical})


def test_unicode_forms_are_one_name_at_any_threshold():
    assert Grouped("[Café]", f"[{unicodedata.normalize('NFD', 'Café')}]", threshold=1).count == 1


@pytest.mark.parametrize(
    ("one", "other", "kind"),
    [
        ("Inspection Order 7741", "Inspection Order 7742", "other"),
        ("Python 2", "Python 3", "other"),
        ("Python 3.11", "Python 311", "other"),
        ("node-1", "node-2", "other"),
        ("Q1 2025 Budget", "Q2 2025 Budget", "other"),
        ("Plan A", "Plan B", "other"),
        ("C++", "C#", "other"),
        ("John Smith", "Joan Smith", "person"),
        ("John Orrel", "Jonathan Orrel", "person"),
        ("Daniel Orrel", "Daniela Orrel", "person"),
        ("Francis Orrel", "Frances Orrel", "person"),
        ("Isbet R. Marlune", "Isbet T. Marlune", "person"),
        ("Tavi Orrel", "Tavi Orrel Jr.", "person"),
        ("Mr. Orrel", "Mrs. Orrel", "person"),
        ("Velmora", "North Velmora", "location"),
        ("Velmora", "Bank of Velmora", "other"),
        ("青嵐堂製作所", "白霧堂製作所", "organization"),
        ("青嵐堂製作所", "青霧堂製作所", "organization"),
    ],
)
def test_different_names_stay_apart_at_any_threshold_in_one_document_or_two(one, other, kind):
    assert Grouped(*apart(one, other, kind=kind), threshold=0).count == 2
    assert Grouped(" spoke. Then ".join(apart(one, other, kind=kind)), threshold=0).count == 2


@pytest.mark.parametrize(
    ("one", "other", "kind"),
    [
        ("Rajesh Orrel", "Ramesh Orrel", "person"),
        ("Tavi Andersen", "Tavi Anderson", "person"),
        ("TarnAI Client", "TarnAPI Client", "other"),
        ("Legacy Search API", "Search API", "other"),
        ("Tarn Weekly Australia", "Australia", "other"),
        ("IBM PC DOS", "MS-DOS", "other"),
        ("Admin SPA", "Admin", "other"),
        ("Payments Router", "PR", "other"),
        ("Quorvane Cloud", "Quorvane", "organization"),
    ],
)
def test_names_that_are_only_alike_stay_apart_by_default(one, other, kind):
    assert Grouped(" is here. So is ".join(apart(one, other, kind=kind))).count == 2


def test_an_initial_and_a_nickname_meet_in_the_full_name():
    assert Grouped(*apart("R. Orrel", "Bob Orrel", "Robert Orrel", kind="person")).count == 1


def test_a_name_of_nothing_but_an_accent_is_still_a_name():
    assert Grouped("[´] [\u0301|person] [¨|code]").count


def test_a_person_and_a_country_of_one_name_stay_apart():
    assert Grouped("[Jordan|person] flew to [Jordan|location].", threshold=0).count == 2


def test_a_company_is_not_reordered():
    assert Grouped("[Quorvane, Inc.|organization]", "[Inc Quorvane|organization]", threshold=0.85).count == 2
    assert name_key("Quorvane, Inc.", is_person=True) == "quorvane inc"


def test_a_full_name_is_one_entity_whatever_its_neighbours():
    grouped = Grouped("[Isbet Marlune|person] sails [Redfinch].", "[Isbet Marlune|person] audits [Hallowick].")
    assert grouped.entities[0] is grouped.entities[2]


@pytest.mark.parametrize(
    ("text", "full"),
    [
        ("[Tavi Orrel] spoke. Later [Orrel] left.", "Tavi Orrel"),
        ("[Lawrence Orrel|person] spoke. Later [Larry|person] left.", "Lawrence Orrel"),
        ("[Dr. Orrel|person] spoke. Later [Tavi Orrel|person] left.", "Tavi Orrel"),
        ("[Tavi van Orrel|person] spoke. Later [Van Orrel|person] left.", "Tavi van Orrel"),
        ("The [Essary Gulls|organization] won. The [Gulls|organization] rest.", "Essary Gulls"),
        ("[Quorvane Marine] grew. [Quorvane] hired.", "Quorvane Marine"),
        ("[Velmora|location] voted. In [Velm.|location] it rained.", "Velmora"),
        ("The [Velmora Trade Board] ([VelTB]) met.", "Velmora Trade Board"),
        ("[Project Lilacfern], also known as [Greyling], ships.", "Project Lilacfern"),
    ],
)
def test_a_document_explains_its_own_short_names(text, full):
    assert Grouped(text).called == [full] * 2


@pytest.mark.parametrize(
    "text",
    [
        "We met in [Essary]. [Essary Valves Ltd] sent nobody.",
        "She lives in [Essary City|location], [Essary|location].",
        "[Quorvane] grew. [Quorvane Cloud] did not.",
        "[Tavi Orrel|person] ([Quorvane|organization]) spoke.",
    ],
)
def test_the_words_around_two_names_can_keep_them_apart(text):
    assert Grouped(text).count == 2


def test_a_short_name_is_its_own_documents_full_name_and_else_a_matter_for_review():
    grouped = Grouped(
        "[Isbet Marlune|person] came. [Isbet|person] left.",
        "[Isbet Orrel|person] came. [Isbet|person] left.",
        "[Isbet|person] rang.",
    )
    assert grouped.called == [*["Isbet Marlune"] * 2, *["Isbet Orrel"] * 2, "Isbet"]
    assert grouped.doubts == [("Isbet", "Isbet Marlune"), ("Isbet", "Isbet Orrel")]


def test_neighbours_choose_between_two_full_names():
    grouped = Grouped(
        "[Isbet Marlune|person] runs [Redfinch].",
        "[Isbet Orrel|person] runs [Greyling].",
        "[Isbet|person] on [Greyling].",
    )
    assert grouped.called[-2] == "Isbet Orrel" and "used beside Greyling" in grouped.merges[0][3]


def test_a_long_name_takes_its_acronym_unless_another_fits_too():
    assert Grouped("[Velmora Trade Board] met.", "[VTB] met.").called[1] == "Velmora Trade Board"
    assert Grouped("[Velmora Trade Board] met.", "[Vane Transit Bureau] met.", "[VTB] met.").called[2] == "VTB"


def test_an_acronym_takes_the_long_name_that_a_later_document_gives():
    grouped = Grouped("[VHTB] met.", "[VHTB] voted.", "the [Velmora Harbour Trade Board] ([VHTB])")
    assert grouped.called == ["Velmora Harbour Trade Board"] * 4


def test_a_veto_holds_against_the_whole_cluster():
    grouped = Grouped(*apart("Isbet R. Marlune", "Isbet Marlunne", "Isbet Marlune", "Isbet T. Marlune", kind="person"))
    assert grouped.entities[0] is not grouped.entities[3]
    assert Grouped("[Sam Orrel|person] came. [Mr. Orrel|person] sat; [Mrs. Orrel|person] stood.").count == 3


def test_a_slip_is_found_among_hundreds_who_share_the_surname():
    given = [
        a + b + c for a in ("Bar", "Cor", "Dul", "Fen", "Gim", "Hov") for b in "aeiou" for c in ("lith", "mund", "rask")
    ]
    grouped = Grouped(*apart(*(f"{name} Marlune" for name in [*given, "Isbetha", "Isbehta"]), kind="person"))
    assert {"Isbetha Marlune", "Isbehta Marlune"} in map(set, grouped.doubts)


def test_a_higher_threshold_merges_less_and_what_just_missed_is_in_doubt():
    names = apart("Quorvane Inc", "Quorvane", kind="organization")
    assert Grouped(*names).merges == [("Quorvane", "Quorvane Inc", 0.95, "the same but for a company suffix")]
    strict = Grouped(*names, threshold=0.96)
    assert (strict.count, strict.doubts) == (2, [("Quorvane", "Quorvane Inc")])


NAMES = st.sampled_from(
    [
        *("Isbet Marlune", "I. Marlune", "Isolde Marlune", "Isbet R. Marlune", "Isbet Marlunne", "Marlune, Isbet"),
        *("Marlune", "isbet", "IM", "Mr. Marlune", "Mrs. Marlune", "Bob Marlune", "Robert Marlune", "Marlune Jr."),
        *("Quorvane", "Quorvane Inc", "Quorvane Ltd", "Quorvane Marine Inc", "QM", "Marine", "Quorvane 2"),
    ]
)
KINDS = st.sampled_from(["person", "organization", "other"])
GAPS = st.sampled_from([" met. ", ", ", " aka ", " in "])
TEXTS = st.lists(st.lists(st.builds("[{}|{}]{}".format, NAMES, KINDS, GAPS), max_size=5).map("".join), max_size=4)
THRESHOLDS = st.sampled_from([0, 0.8, 0.85, 0.9, 1])


@settings(max_examples=80)
@given(TEXTS, st.randoms(), THRESHOLDS)
def test_order_makes_no_difference_and_ids_are_distinct(texts, random, threshold):
    one = Grouped(*texts, threshold=threshold)
    other = Grouped(*texts, threshold=threshold, shuffle=lambda items: random.sample(items, len(items)))
    assert (one.entities, one.merges, one.doubts) == (other.entities, other.merges, other.doubts)
    assert one.count == len(set(map(id, one.entities)))


@settings(max_examples=80)
@given(TEXTS, THRESHOLDS, st.data())
def test_a_judgement_beats_any_threshold(texts, threshold, data):
    # A short name that a chain of introductions has taken is judged as its document uses it, which needs a graph.
    texts = [text.replace(" aka ", " met. ", text.count(" aka ") - 1) for text in texts]
    unjudged = Grouped(*texts, "[Isbet Marlune|person]", "[Quorvane|organization]", threshold=threshold)
    pair = data.draw(st.lists(st.sampled_from(unjudged.names), min_size=2, max_size=2, unique=True))
    known_as = [unjudged.entities_of(name)[0]["name"] for name in pair]
    left, right = (
        Side(str(name), name.type, name.is_firm, known_as=its) for name, its in zip(pair, known_as, strict=True)
    )

    def entities(action):
        judgement = Judgement(action=action, left=left, right=right)
        grouped = Grouped(
            *texts, "[Isbet Marlune|person]", "[Quorvane|organization]", threshold=threshold, judgements=[judgement]
        )
        return [{entity["id"] for entity in grouped.entities_of(name)} for name in pair]

    assert not set.intersection(*entities("separate"))
    assert set.intersection(*entities("merge"))


@settings(max_examples=80)
@given(st.lists(st.tuples(NAMES | st.text("abAB .1-", min_size=1).filter(str.strip), KINDS), min_size=2, max_size=4))
def test_scores_and_vetoes_are_symmetric_and_scores_bounded(mentions):
    names = Grouped(*(f"[{name}|{kind}]" for name, kind in mentions)).names
    for one in names:
        for other in (name for name in names if name is not one):
            reason = compare(one, other)
            assert reason == compare(other, one) and conflict(one, other) == conflict(other, one)
            assert reason is None or 0 <= reason.across <= reason.within <= 1


@settings(max_examples=500)
@given(st.text() | st.text("aAsSthe .,'’&1+#ßİǅ\u0301\u093f"), st.booleans())
def test_normalising_twice_changes_nothing(name, is_person):
    key = name_key(name, is_person)
    assert name_key(key, is_person) == key
    assert name_key(name + "x", is_person)
