"""What is connected to a change."""

from collections.abc import Iterable

import polars as pl

from kg_pipeline.schema.tables import among


def connected(starts: Iterable[str], members: pl.DataFrame) -> set[str]:
    """These, and all that share a group with one of them, and so on. `members` has a column of each."""
    member, group = members.columns
    found = newest = set(starts)
    while newest and members.height:
        groups = pl.col(group).filter(among(member, newest)).implode()
        newest = set(members.filter(pl.col(group).is_in(groups))[member].to_list()) - found
        found |= newest
    return found
