"""What `sim()` makes of a text. Nothing is written."""

from typing import get_args

from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stages.gated_decisions import concept_model
from kg_pipeline.query.listings import Row
from kg_pipeline.rules.concepts import catalogue
from kg_pipeline.rules.similarity import Match, match_labels, match_texts
from kg_pipeline.schema.errors import KgError, check_choice
from kg_pipeline.schema.findings import Polarity
from kg_pipeline.text.stance import label_words, stance_of


def scores(project: Project, text: str, polarity: str | None) -> Row:
    """Against every concept, the nearest first: as a decision's `relation_type`, and as any other field."""
    if not label_words(text):
        raise KgError("there is no word to score. Give a label or a phrase, such as SIGNED_OFF.")
    stance = stance_of(text) if polarity is None else polarity
    check_choice("polarity", stance, get_args(Polarity))
    model = concept_model(project, pin=False)
    rows: list[Row] = [
        {
            "concept": name,
            "label": _shown(*match_labels([text], stance, concept, model)),
            "topic": _shown(*match_texts([text], concept, model)),
        }
        for name, concept in catalogue(project.settings.concepts).items()
    ]
    rows.sort(key=lambda row: (-row["label"]["score"], -row["topic"]["score"], row["concept"]))
    return {"text": text, "polarity": stance, "model": model.id, "concepts": rows}


def _shown(match: Match) -> Row:
    return {"score": match.score, "matched_by": match.matched_by, "nearest": match.nearest}
