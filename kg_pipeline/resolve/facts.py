"""What only all facts together can tell: the history of each decision, the end of each relation, repeated figures.

What is slow to work out is recalled by a fingerprint of all that it depends on, so nobody has to say what has changed.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.resolve.decisions import Emitted, statement_of, with_approvers
from kg_pipeline.resolve.endings import with_periods_closed
from kg_pipeline.resolve.history import with_claims, with_history
from kg_pipeline.resolve.net import one_of_each_wording
from kg_pipeline.schema.judgements import Judgement
from kg_pipeline.schema.patches import Kept, Patched, recalled

TABLES = ("statements", "relations", "figures", "recalled_emits", "recalled_links", "recalled_periods")


def across_documents(
    kept: Kept, relations: pl.DataFrame, emits: Sequence[Emitted], judgements: Sequence[Judgement], ontology: Ontology
) -> Kept:
    """The `TABLES`. `relations` are the kept ones with the judged facts.

    `kept` has the present `entities`, `kept_statements` and `kept_figures`. Its own `TABLES` are empty, or any earlier
    result of the same code and ontology.
    """
    entities = kept["entities"].rows
    emitted = _emitted(emits, kept["recalled_emits"])
    claimed = pl.concat([with_approvers(kept["kept_statements"].rows, entities), emitted.rows.drop("fingerprint")])
    places = entities["name"].filter(entities["type"] == "location")
    statements, links = with_history(claimed, judgements, places, kept["recalled_links"])
    closed, periods = with_periods_closed(relations, entities, ontology, kept["relations"], kept["recalled_periods"])
    return {
        "statements": kept["statements"].becoming(statements),
        "relations": closed,
        "figures": kept["figures"].becoming(one_of_each_wording(kept["kept_figures"].rows)),
        "recalled_emits": emitted,
        "recalled_links": links,
        "recalled_periods": periods,
    }


def _emitted(emits: Sequence[Emitted], last: Patched) -> Patched:
    def read(places: np.ndarray) -> pl.DataFrame:
        return with_claims([statement_of(emits[at].event) | emits[at].placing for at in places], {})

    # The audit is most of an event, and no part of its statement.
    said = [repr([*(one.event | {"audit": None}).values(), one.placing]) for one in emits]
    return recalled(last, pl.Series(said, dtype=pl.String).hash().to_numpy(), read)
