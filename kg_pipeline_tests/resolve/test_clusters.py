"""Clustering alone, with the links given. "Isbet@a" is the name as document a uses it."""

import json

import pytest

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.resolve.clusters import Clusters
from kg_pipeline.resolve.matching.names import Name
from kg_pipeline.resolve.matching.scores import Link
from kg_pipeline.schema.judgements import Judgement, Side

ISBET, MARLUNE, ORREL, TAVI = "Isbet", "Isbet Marlune", "Isbet Orrel", "Tavi Orrel"
MANY = "".join(chr(0x100 + n) for n in range(300))


def side(use, **fields):
    name, _, document = use.partition("@")
    return Side(name, "person", document=document or None, **fields)


def said(action, left, right):
    sides = [side(one) if isinstance(one, str) else one for one in (left, right)]
    # Text from the log is equal to a literal, but not the same object.
    return Judgement(id="j", action=json.loads(f'"{action}"'), left=sides[0], right=sides[1])


class Clustered(Clusters):
    """`used` gives each name's documents, a letter each. A link is (short, long, score), and True if it has rivals."""

    def __init__(self, used, *links, judgements=(), threshold=0.85):
        names = [
            Name(text.lower(), "person", uses={one: [] for one in used[text]}, spellings={text: 1}) for text in used
        ]
        for n, name in enumerate(names):
            name.take_apart(None)
            name.id = f"{n:03}"
        self.called = {name.id: str(name) for name in names}
        scored = [
            Link(score, self.use(short)[0], self.use(long)[0], self.use(short)[1], "alike", *rivals)
            for short, long, score, *rivals in links
        ]
        super().__init__({name.id: name for name in names}, scored, judgements, threshold, Ontology())

    def use(self, text):
        return f"{list(self.called.values()).index(side(text).name):03}", side(text).document

    def are_one(self, *uses):
        return len({self.of_use(*self.use(one)) for one in uses}) == 1

    def in_doubt(self):
        return [(self.called[link.short], self.called[link.long]) for link in self.doubts()]


def both_ways(used):
    """No result may hang on how the names are numbered."""
    return pytest.mark.parametrize("used", [used, dict(reversed(used.items()))])


@both_ways({MARLUNE: "a", TAVI: "b"})
def test_a_merge_by_hand_needs_no_link_and_is_recorded_as_it_was_said(used):
    clusters = Clustered(used, judgements=[said("merge", MARLUNE, TAVI)])
    assert clusters.are_one(MARLUNE, TAVI)
    assert clusters.merges == [(clusters.use(MARLUNE)[0], MARLUNE, TAVI, 1.0, "merged by hand (j)")]


@both_ways({ISBET: "a", MARLUNE: "a"})
def test_a_separation_beats_every_link_and_merge_and_leaves_nothing_to_review(used):
    links = [(ISBET, MARLUNE, 1.0), ("Isbet@a", MARLUNE, 0.9), (ISBET, MARLUNE, 0.8)]
    clusters = Clustered(used, *links, judgements=[said("merge", ISBET, MARLUNE), said("separate", ISBET, MARLUNE)])
    assert (clusters.count(), clusters.merges, clusters.in_doubt()) == (2, [], [])
    assert clusters.are_one(ISBET, "Isbet@a")


@pytest.mark.parametrize(
    "judgement",
    [
        said("assert", ISBET, MARLUNE),
        said("retract", ISBET, MARLUNE),
        said("merge", ISBET, side(MARLUNE, entity="a-tag")),
        said("separate", ISBET, side(MARLUNE, entity="a-tag")),
        Judgement(action="accept", decision="d"),
    ],
)
def test_only_a_merge_or_separation_of_two_names_changes_the_clusters(judgement):
    used = {ISBET: "a", MARLUNE: "b"}
    assert Clustered(used, judgements=[judgement]).count() == 2
    assert Clustered(used, (ISBET, MARLUNE, 0.9), judgements=[judgement]).count() == 1


def test_a_name_is_not_separated_from_itself():
    judgements = [said("separate", ISBET, ISBET), said("separate", ISBET, MARLUNE)]
    clusters = Clustered({ISBET: "ab", MARLUNE: "a"}, ("Isbet@a", MARLUNE, 0.9), judgements=judgements)
    assert clusters.are_one("Isbet@a", "Isbet@b")


def test_a_use_that_is_only_named_in_a_fact_stays_with_its_name():
    clusters = Clustered({ISBET: "ab", TAVI: "a"}, judgements=[said("assert", "Isbet@a", TAVI)])
    assert clusters.are_one("Isbet@a", "Isbet@b") and clusters.count() == 2


def test_two_documents_uses_of_one_name_can_be_parted():
    clusters = Clustered({ISBET: "abc"}, judgements=[said("separate", "Isbet@b", "Isbet@a")])
    assert clusters.are_one("Isbet@a", "Isbet@c") and not clusters.are_one("Isbet@a", "Isbet@b")


@pytest.mark.parametrize("pair", [("Isbet@a", TAVI), (TAVI, "Isbet@a")])
def test_a_use_merged_by_hand_leaves_its_name_and_no_link_claims_it(pair):
    used = {ISBET: "ab", MARLUNE: "a", TAVI: "c"}
    clusters = Clustered(used, ("Isbet@a", MARLUNE, 0.9), judgements=[said("merge", *pair)])
    assert clusters.are_one("Isbet@a", TAVI) and clusters.count() == 3


def test_each_merge_by_hand_holds_against_links_whatever_was_merged_after_it():
    judgements = [said("merge", "Isbet@a", TAVI), said("merge", "Isbet@a", "Skipper")]
    used = {ISBET: "ab", MARLUNE: "a", TAVI: "c", "Skipper": "c"}
    assert Clustered(used, ("Isbet@a", MARLUNE, 0.9), judgements=judgements).count() == 3


def test_the_mentions_of_a_side_are_those_of_its_document_or_of_all():
    clusters = Clustered({ISBET: "ab", MARLUNE: "a"}, ("Isbet@a", MARLUNE, 0.9))
    here, there = clusters.of_side(side(MARLUNE)), clusters.of_side(side(ISBET))
    found = [clusters.holding_mentions_of(side(one)) for one in ("Isbet@a", "Isbet@b", ISBET, "Nobody")]
    assert found == [{here}, {there}, {here, there}, set()] and here != there


@pytest.mark.parametrize(("documents", "count"), [("ab", 2), ("abc", 3)])
def test_a_name_counts_as_a_cluster_only_if_a_document_still_uses_it_alone(documents, count):
    used = {ISBET: documents, MARLUNE: "a", ORREL: "b"}
    assert Clustered(used, ("Isbet@a", MARLUNE, 0.9), ("Isbet@b", ORREL, 0.9)).count() == count


@pytest.mark.parametrize("short", [ISBET, "Isbet@a"])
@pytest.mark.parametrize(
    ("score", "count", "doubts"), [(0.86, 1, 0), (0.85, 1, 0), (0.849, 2, 1), (0.77, 2, 1), (0.769, 2, 0)]
)
def test_a_link_merges_from_the_threshold_and_is_in_doubt_within_the_margin(short, score, count, doubts):
    clusters = Clustered({ISBET: "a", MARLUNE: "a"}, (short, MARLUNE, score))
    assert (clusters.count(), len(clusters.in_doubt())) == (count, doubts)


def test_rounding_does_not_push_a_link_out_of_the_margin():
    assert Clustered({ISBET: "a", MARLUNE: "b"}, (ISBET, MARLUNE, 0.82), threshold=0.9).in_doubt()


def test_a_pair_of_clusters_is_in_doubt_once_and_never_with_itself():
    links = [(ISBET, MARLUNE, 0.9), (ISBET, MARLUNE, 0.84), ("Marlune", MARLUNE, 0.83), ("Marlune", ISBET, 0.82)]
    clusters = Clustered({ISBET: "a", MARLUNE: "b", "Marlune": "c", TAVI: "d"}, *links, (ISBET, TAVI, 0.1))
    assert clusters.in_doubt() == [("Marlune", MARLUNE)]


def test_a_link_with_rivals_waits_for_a_person_until_one_has_chosen():
    used, links = {ISBET: "a", MARLUNE: "b", ORREL: "c"}, [(ISBET, MARLUNE, 0.9, True), (ISBET, ORREL, 0.9, True)]
    assert Clustered(used, *links).in_doubt() == [(ISBET, MARLUNE), (ISBET, ORREL)]
    assert Clustered(used, *links, judgements=[said("merge", ISBET, TAVI)]).in_doubt() == []


@pytest.mark.parametrize("score", [0.9, 0.8])
@pytest.mark.parametrize("pair", [(ISBET, TAVI), (TAVI, ISBET)])
def test_a_name_whose_every_use_means_another_is_neither_merged_nor_in_doubt(pair, score):
    clusters = Clustered({ISBET: "a", MARLUNE: "a", TAVI: "b"}, ("Isbet@a", MARLUNE, 0.95), (*pair, score))
    assert (len(clusters.merges), clusters.in_doubt()) == (1, [])


@both_ways({ISBET: "a", MARLUNE: "b", ORREL: "c"})
@pytest.mark.parametrize("score", [0.9, 0.85, 0.8])
def test_a_link_that_the_rest_of_the_cluster_vetoes_is_neither_merged_nor_in_doubt(used, score):
    clusters = Clustered(used, (ISBET, MARLUNE, 0.95), (ISBET, ORREL, score))
    assert (clusters.count(), clusters.in_doubt()) == (2, [])


@both_ways({MARLUNE: "a", TAVI: "b", "Tavi": "c"})
def test_the_two_names_of_a_link_do_not_veto_each_other(used):
    assert Clustered(used, (MARLUNE, TAVI, 0.8)).in_doubt() == [(MARLUNE, TAVI)]
    assert Clustered(used, (MARLUNE, TAVI, 0.9)).count() == 2
    clusters = Clustered(used, ("Tavi", TAVI, 0.95), ("Tavi", MARLUNE, 0.9), (MARLUNE, TAVI, 0.86))
    assert [merge.score for merge in clusters.merges] == [0.95, 0.9]


def test_a_use_whose_link_is_vetoed_stays_with_its_name():
    used = {"Mr Orrel": "a", "Mrs Orrel": "ab", TAVI: "a"}
    clusters = Clustered(used, ("Mr Orrel@a", TAVI, 0.9), ("Mrs Orrel@a", TAVI, 0.9))
    assert clusters.are_one("Mrs Orrel@a", "Mrs Orrel@b") and clusters.count() == 2


def test_what_a_text_declares_beats_a_veto_and_brings_none():
    used = {ISBET: "a", MARLUNE: "b", TAVI: "c"}
    assert Clustered(used, (ISBET, MARLUNE, 0.9), (ISBET, TAVI, 1.0)).count() == 1
    assert Clustered(used, (ISBET, TAVI, 1.0), (ISBET, MARLUNE, 0.9)).count() == 1


@both_ways({ISBET: "a", "Marlune": "b", MARLUNE: "c"})
@pytest.mark.parametrize("score", [0.9, 1.0])
def test_a_link_within_a_cluster_is_no_further_merge(used, score):
    clusters = Clustered(used, (ISBET, MARLUNE, score), ("Marlune", MARLUNE, score), (ISBET, "Marlune", 0.9))
    assert [merge[1:] for merge in clusters.merges] == [(one, MARLUNE, score, "alike") for one in (ISBET, "Marlune")]


@pytest.mark.parametrize(
    ("short", "documents", "other", "is_reached"),
    [
        ("I Marlune", "ab", MARLUNE, True),
        ("I R Marlune", "ab", MARLUNE, True),
        ("I Marlune", "abc", MARLUNE, False),
        ("I Marlune", "ab", "Isbeth Marlune", False),
        ("Marlune", "ab", MARLUNE, False),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_a_name_of_several_words_that_always_means_one_thing_leads_there(short, documents, other, is_reached, step):
    used = dict([(short, documents), (MARLUNE, "ab"), ("Isbeth Marlune", "b"), ("Skipper", "d")][::step])
    links = [(f"{short}@a", MARLUNE, 0.95), (f"{short}@b", other, 0.95), ("Skipper", short, 0.9)]
    clusters = Clustered(used, *links)
    assert (clusters.are_one("Skipper", MARLUNE), clusters.are_one("Skipper", other)) == (is_reached, is_reached)


@pytest.mark.parametrize("documents", ["a", "abc", "abcd", MANY], ids=len)
def test_a_judged_short_name_follows_the_one_meaning_that_all_its_documents_give_it(documents):
    links = [(f"Isbet@{one}", MARLUNE, 0.9) for one in documents]
    used = {ISBET: documents, MARLUNE: documents, "Skipper": "e"}
    assert Clustered(used, *links, judgements=[said("merge", ISBET, "Skipper")]).count() == 1
    assert Clustered(used, *links).count() == 2


@pytest.mark.parametrize("short", ["Bob", "Bob@a"])
@pytest.mark.parametrize(("known_as", "count"), [(None, 2), ("Bob Tarn", 1)])
@pytest.mark.parametrize("step", [1, -1])
def test_a_short_name_given_to_one_person_is_not_anothers_unless_it_was_already(short, known_as, count, step):
    judgement = said("merge", *(side("Bob", known_as=known_as), TAVI)[::step])
    clusters = Clustered({"Bob": "a", "Bob Tarn": "a", TAVI: "b"}, (short, "Bob Tarn", 0.9), judgements=[judgement])
    assert clusters.count() == count


@pytest.mark.parametrize("score", [0.85, 0.9])
def test_a_link_that_a_merge_by_hand_has_overruled_is_not_in_doubt(score):
    used, judgements = {"Bob": "a", "Bob Tarn": "a", TAVI: "b"}, [said("merge", "Bob", TAVI)]
    assert Clustered(used, ("Bob", "Bob Tarn", score), judgements=judgements).in_doubt() == []


@pytest.mark.parametrize(("short", "partner"), [("Bob", "Gone Away"), ("Bob", "Skipper"), ("B Tarn", TAVI)])
def test_a_merge_by_hand_blocks_no_link_that_does_not_contradict_it(short, partner):
    used = {short: "a", "Bob Tarn": "b", TAVI: "c", "Skipper": "d"}
    judgements = [said("merge", short, partner), said("merge", short, "Gone Too")]
    assert Clustered(used, (short, "Bob Tarn", 0.9), judgements=judgements).are_one(short, "Bob Tarn")
