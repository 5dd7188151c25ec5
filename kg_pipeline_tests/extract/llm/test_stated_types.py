"""What a model says that a thing is survives the merging of names."""

import re

import pytest

from kg_pipeline_tests.extract.llm.scripted import facts


@pytest.fixture
def typed(workspace, server, use_llm):
    """Each note is a name and its type, which the model repeats."""

    def answer(call):
        return facts(
            entities=[{"name": name, "type": kind} for name, kind in re.findall(r"(.+) is typed (\w+)", call.text)]
        )

    def run(*notes):
        for n, (name, kind) in enumerate(notes):
            workspace.write(f"{n}.md", f"{name} is typed {kind}.")
        assert workspace.run().ok
        return sorted(entity["type"] for entity in workspace.rows("entities") if entity["type"] != "document")

    server.script = answer
    return run


@pytest.mark.parametrize("second", ["Sorrel Vane", "Sorel Vane"])
def test_two_stated_types_are_two_entities_until_a_reviewer_joins_them(workspace, typed, second):
    assert typed(("Sorrel Vane", "person"), (second, "vessel")) == ["person", "vessel"]
    (doubt,) = list(workspace.review_queue("merge"))
    assert "person" in doubt["reason"]
    assert "vessel" in doubt["reason"]
    assert workspace.kg("review", "--accept", doubt["id"]).exit_code == 0
    assert len(typed()) == 1


def test_a_declined_pair_stays_apart_and_leaves_the_queue(workspace, typed):
    typed(("Sorrel Vane", "person"), ("Sorrel Vane", "vessel"))
    assert workspace.kg("review", "--decline", next(iter(workspace.review_queue("merge")))["id"]).exit_code == 0
    assert (typed(), list(workspace.review_queue("merge"))) == (["person", "vessel"], [])


def test_a_vague_type_and_one_that_is_refined_give_way_to_the_exact_one(workspace, typed):
    workspace.write("ontology.toml", '[types.shipyard]\nis_a = "organization"\n')
    notes = [("Quorvane", kind) for kind in ("organization", "organization", "other", "shipyard")]
    assert typed(*notes, ("Quorvane Inc.", "organization")) == ["shipyard"]
    assert list(workspace.review_queue("merge")) == []


@pytest.mark.parametrize("kinds", [("customer", "supplier"), ("system", "tool")])
def test_types_that_one_thing_can_have_do_not_split_it(workspace, typed, kinds):
    assert len(typed(*(("Redfinch", kind) for kind in kinds))) == 1
    assert list(workspace.review_queue("merge")) == []


def test_a_speaker_is_not_the_ship_of_the_same_name(workspace, typed, use_llm):
    use_llm(["patterns", "llm"])
    workspace.write("call.vtt", "WEBVTT\n\n00:00.000 --> 00:05.000\n<v Sorrel Vane>Good morning.\n")
    assert typed(("Sorrel Vane", "vessel")) == ["person", "vessel"]
