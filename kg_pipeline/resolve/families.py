"""Names are clustered family by family: those that links, judgements or a key connect. Only changed ones are again.

Scores do not depend on the threshold, so a new one concerns only the families with a link between the two.
"""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from kg_pipeline.config.settings import Consolidation
from kg_pipeline.resolve.clusters import keys_meant_by, least_doubted
from kg_pipeline.resolve.components import connected
from kg_pipeline.resolve.matching.changes import Matched, keys_of
from kg_pipeline.resolve.matching.names import Name
from kg_pipeline.resolve.matching.scores import Link
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.judgements import Judgement
from kg_pipeline.schema.patches import rows_of
from kg_pipeline.schema.tables import table


class Families(NamedTuple):
    """All that `Clusters` needs."""

    keys: set[str]
    """Also of the names that are gone."""
    names: dict[str, Name]
    links: list[Link]
    judgements: list[Judgement]


def judged_keys(judgements: Sequence[Judgement]) -> pl.DataFrame:
    """As rows of `kept_judged`. A fact has no `judgement`, since its ends are looked up in every run."""
    rows = (
        {"judgement": digest(repr(one)) if one.relation is None else None, "key": key}
        for one in judgements
        for key in sorted(_keys_in(one))
    )
    return table("kept_judged", rows)


def changed_families(
    matched: Matched, judgements: Sequence[Judgement], last: Consolidation, settings: Consolidation
) -> Families:
    """`last` are the settings under which the kept names were clustered."""
    scores, judged = matched.kept["scores"].rows, judged_keys(judgements)
    both = pl.concat([matched.kept["kept_judged"].rows, judged]).drop_nulls("key")
    starts = {*matched.keys, *both.filter(pl.col("judgement").is_null() | both.is_unique())["key"]}
    if settings.strategies != last.strategies:
        starts.update(matched.register.rows["key"].to_list())
    if settings.threshold != last.threshold:
        score, (low, high) = pl.col("score"), sorted((settings.threshold, last.threshold))
        is_cut = score.is_between(low, high, "left") | score.is_between(least_doubted(low), least_doubted(high), "left")
        starts.update(_ends(scores.filter(is_cut))["key"].to_list())
    links = scores.filter(pl.col("score") >= least_doubted(settings.threshold))
    pairs = judged.drop_nulls("judgement").select("key", group=pl.col("judgement").rank("dense") + links.height)
    return _families(matched, connected(starts, pl.concat([_ends(links), pairs])), links, judgements)


def all_families(matched: Matched, judgements: Sequence[Judgement]) -> Families:
    """But the names that are on their own under any threshold."""
    links = matched.kept["scores"].rows
    return _families(matched, {*_ends(links)["key"], *judged_keys(judgements)["key"]}, links, judgements)


def _families(matched: Matched, keys: set[str], links: pl.DataFrame, judgements: Sequence[Judgement]) -> Families:
    ids = rows_of(matched.register.rows[["key", "id"]], "key", keys)["id"].to_list()
    loaded = matched.register.load(ids)
    order = -pl.col("score"), "short", "long", "document", "reason", "has_rivals"
    best_first = [Link(*row) for row in rows_of(links, "short", ids).sort(order).iter_rows()]
    concerning = [one for one in judgements if not keys.isdisjoint(_keys_in(one))]
    return Families(keys, {one: loaded[one] for one in ids}, best_first, concerning)


def _keys_in(judgement: Judgement) -> set[str]:
    return {key for side in (judgement.sides if judgement.right else ()) for key in keys_meant_by(side)}


def _ends(links: pl.DataFrame) -> pl.DataFrame:
    """The `key` of each end, with its link's number as the `group`."""
    return pl.concat(
        keys_of(links[end]).to_frame("key").with_row_index("group")["key", "group"] for end in ("short", "long")
    )
