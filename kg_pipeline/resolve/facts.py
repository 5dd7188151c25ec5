"""What only all facts together can tell: the history of each decision, the end of each relation, repeated figures.

What is slow to work out is recalled by a fingerprint of all that it depends on, so nobody has to say what has changed.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.resolve.decisions import Emitted, statement_of, with_approvers
from kg_pipeline.resolve.endings import with_periods_closed
from kg_pipeline.resolve.history import with_claims, with_history
from kg_pipeline.resolve.net import one_of_each_wording
from kg_pipeline.schema.judgements import Judgement
from kg_pipeline.schema.patches import Patched, recalled
from kg_pipeline.schema.tables import Tables, table

TABLES = ("statements", "relations", "figures", "recalled_emits", "recalled_links", "recalled_periods")


def across_documents(
    kept: Tables,
    emits: Sequence[Emitted],
    entities: pl.DataFrame,
    judgements: Sequence[Judgement],
    ontology: Ontology,
    last: Mapping[str, Patched],
) -> dict[str, Patched]:
    """The `TABLES`, from `kept_statements`, `kept_relations` and `kept_figures`.

    `last` is empty, or any earlier result of the same code and ontology.
    """
    last = last or {name: Patched.new(table(name)) for name in TABLES}
    emitted = _emitted(emits, last["recalled_emits"])
    claimed = pl.concat([with_approvers(kept["kept_statements"], entities), emitted.rows.drop("fingerprint")])
    places = entities["name"].filter(entities["type"] == "location")
    statements, links = with_history(claimed, judgements, places, last["recalled_links"])
    relations, periods = with_periods_closed(
        kept["kept_relations"], entities, ontology, last["relations"], last["recalled_periods"]
    )
    return {
        "statements": last["statements"].becoming(statements),
        "relations": relations,
        "figures": last["figures"].becoming(one_of_each_wording(kept["kept_figures"])),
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
