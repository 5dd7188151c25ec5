import json

import pytest

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.config.settings import Settings
from kg_pipeline.models.embeddings import load_concept_model
from kg_pipeline.rules.gate import judge
from kg_pipeline.rules.policy import load_policy
from kg_pipeline.schema.reports import Progress
from kg_pipeline.schema.tables import table

PROPERTIES = {"tier": "string", "seats": "float", "vip": "boolean", "renews": "date"}
ONTOLOGY = Ontology(types={"organization": {"properties": PROPERTIES}})
APPROVAL = {"src": "e-1", "tgt": "e-2", "relation_type": "APPROVES", "polarity": "affirmed"}


def entity(id, name, type="person", aliases=(), **properties):
    return {"id": id, "name": name, "type": type, "aliases": list(aliases), "properties": json.dumps(properties)}


ENTITIES = [entity("e-1", "Isbet Marlune"), entity("e-2", "Quorvane", "organization")]


class Gate:
    """Judges decisions that are Isbet's approval for Quorvane, but for the fields given."""

    def __init__(self, embedder):
        self.embedder = embedder

    def policy(self, rules, concepts=None):
        return load_policy({"rules/test.rules": rules}, Settings(concepts=concepts or {}).concepts, ONTOLOGY)

    def judge(self, rules, *decisions, concepts=None, entities=ENTITIES):
        policy = self.policy(rules, concepts)
        statements = table("statements", ({"id": f"d-{n}", **APPROVAL, **own} for n, own in enumerate(decisions)))
        return judge(statements, table("entities", entities), policy, self.embedder if policy.uses_concepts else None)

    def audit(self, condition, concepts=None, entities=ENTITIES, **decision):
        """The audit's row for one decision and a rule that rejects, so that FLAG can only mean unknown."""
        rules = f'rule "r"\nwhen\n{condition}\nthen\nreject("because")\nend'
        return self.judge(rules, decision, concepts=concepts, entities=entities)["audit"].row(0, named=True)


@pytest.fixture(scope="session")
def concept_model():
    return load_concept_model("minishlab/potion-retrieval-32M", Progress())


@pytest.fixture(scope="session")
def gate(concept_model):
    return Gate(concept_model)


@pytest.fixture(scope="session")
def gate_with():
    return Gate
