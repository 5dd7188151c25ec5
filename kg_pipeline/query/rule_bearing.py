"""The rules that could fire on a kind of decision."""

from typing import get_args

from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stages.gated_decisions import concept_model
from kg_pipeline.rules.semantics import fields_read
from kg_pipeline.rules.single import Judge
from kg_pipeline.schema.errors import KgError, check_choice
from kg_pipeline.schema.findings import Polarity
from kg_pipeline.text.stance import label_words


def bearing_on(project: Project, relation_type: str, polarity: str | None) -> set[str]:
    """Their names. All else about the decision is put to the gate as unknown, so only its kind can rule one out."""
    if not label_words(relation_type):
        raise KgError("relation_type has no word in it. Give a label such as APPROVES, or leave it out.")
    if polarity is not None:
        check_choice("polarity", polarity, get_args(Polarity))
    policy, known = project.policy, {"relation_type": relation_type.strip(), "polarity": polarity}
    unknown = [name for name in fields_read(policy) if name not in known]
    # With an amount, a bare DECIDES may be an approval.
    judge = Judge(policy, concept_model(project, pin=False) if policy.uses_concepts else None)
    _, audit = judge.judge_one(known | {"unreadable": [*unknown, "amount"]}, None, None, None)
    return {entry["rule"] for entry in audit if entry["fired"] is not False}
