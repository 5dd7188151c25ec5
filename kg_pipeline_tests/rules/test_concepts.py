import csv
from pathlib import Path

import pytest

from kg_pipeline.config.settings import ConceptWords
from kg_pipeline.rules.concepts import BUILT_IN, catalogue
from kg_pipeline.rules.similarity import match_labels, match_texts
from kg_pipeline.text.stance import stance_of, stems

CONCEPTS = catalogue(
    {
        "WAIVER": ConceptWords(phrases=["waived", "waiver", "wrote off"], counter_examples=["liability waiver"]),
        "HIRING": ConceptWords(phrases=["hired", "recruited"]),
    }
)


def labels(name):
    with (Path(__file__).parents[2] / "benchmarks" / "labels" / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def match(concept_model):
    return lambda label, name: match_labels([label], stance_of(label), CONCEPTS[name], concept_model)[0]


def test_the_built_in_concepts_are_precise_on_the_development_labels(concept_model):
    found, expected = set(), set()
    for polarity in ("affirmed", "denied", "proposed"):
        rows = [row for row in labels("development") if stance_of(row["label"]) == polarity]
        texts = [row["label"] for row in rows]
        expected |= {(row["label"], name) for row in rows for name in row["concepts"].split()}
        for concept in BUILT_IN:
            matches = match_labels(texts, polarity, concept, concept_model)
            found |= {(text, concept.name) for text, one in zip(texts, matches, strict=True) if one.score > 0.4}
    assert len(found & expected) >= 0.9 * len(found), found - expected
    assert len(found & expected) >= 0.9 * len(expected), expected - found


def test_no_held_out_label_is_a_development_label_in_another_form():
    development, held_out = ({stems(row["label"]) for row in labels(name)} for name in ("development", "held_out"))
    assert not development & held_out


def test_every_built_in_phrase_affirms():
    assert [phrase for concept in BUILT_IN for phrase in concept.phrases if stance_of(phrase) != "affirmed"] == []


@pytest.mark.parametrize(
    ("label", "name", "phrase"),
    [
        ("APPROVED_POLICY", "APPROVAL", "approved"),
        ("REVIEWED_AND_APPROVED", "APPROVAL", "approved"),
        ("GAVE_NOD", "APPROVAL", "gave the nod"),
        ("APPROVAL_OF_POLICY", "APPROVAL", "approval"),
        ("REFUND_CANCELLED_ORDER", "REFUND", "refunded"),
        ("REFUND_FOR_FAILED_DELIVERY", "REFUND", "refunded"),
        ("FEE_REVERSED", "REFUND", "reversed the fee"),
        ("WAIVER_ISSUED", "WAIVER", "waiver"),
    ],
)
def test_a_match_names_its_phrase(match, label, name, phrase):
    assert match(label, name) == (1.0, "phrase", phrase)


@pytest.mark.parametrize(
    "label", ["WAIVER_POLICY", "WAIVER_EXPIRED", "CHASED_WAIVER", "ENTITLED_TO_WAIVER", "SIGNED_LIABILITY_WAIVER"]
)
def test_a_label_that_only_speaks_of_a_workspaces_concept_does_not_match(match, label):
    assert match(label, "WAIVER")[:2] == (0.0, "phrase")


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("It sits in the approval queue.", "APPROVAL", (0.0, "phrase", "approval queue")),
        ("Tavi de-escalated the call.", "ESCALATE", (0.0, "phrase", "de-escalated")),
        ("Tavi de-escalated the call, then escalated the bug.", "ESCALATE", (1.0, "phrase", "escalated")),
        ("We paid them back.", "REFUND", (1.0, "phrase", "paid back")),
    ],
)
def test_a_phrase_inside_a_counter_example_does_not_count(concept_model, text, name, expected):
    assert match_texts([text], CONCEPTS[name], concept_model) == [expected]


@pytest.mark.parametrize("label", ["WORKS_AT", "HOSTED_ON", "SUBSCRIBED_TO", "SHIPPED_TO"])
def test_an_everyday_label_scores_nothing(match, label):
    assert {match(label, name).score for name in CONCEPTS} == {0.0}


def test_a_concept_may_mean_what_an_everyday_label_means(match):
    found = match("RECRUITMENT", "HIRING")
    assert (found.score > 0.4, found.matched_by, found.nearest) == (True, "vector", "recruited")
