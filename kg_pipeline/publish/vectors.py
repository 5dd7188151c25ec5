"""Which vectors a space lacks, and which it should lose, found without going through all of a table's texts."""

from typing import NamedTuple

import polars as pl

from kg_pipeline.publish.keywords import Kind, embeddable
from kg_pipeline.publish.stores.ports import VectorStore
from kg_pipeline.schema.patches import GONE
from kg_pipeline.schema.tables import Tables
from kg_pipeline.store.derived import Derived, Receipt


class Change(NamedTuple):
    new: pl.DataFrame
    """Each `key` and its `words`."""
    gone: list[str]
    size: int
    """How many vectors the space is to have."""
    tables: Tables
    """What the next change starts from."""


def tables_of(kind: Kind) -> tuple[str, str]:
    """The `row` and `key` of each text in the base. And whether each `key` that the patch concerns `is_held`."""
    return f"{kind}_embedded", f"{kind}_embedded_since"


def change_of(derived: Derived, kind: Kind, state: Receipt, last: Receipt, store: VectorStore, space: str) -> Change:
    """`last` is a receipt of what the store holds. If that is of another base, or empty, the store is asked."""
    (base, *patch), names = derived.parts(state, kind), tables_of(kind)
    is_known = names[0] in last.tables and last.details["sources"][kind].partition(".")[0] == base.generation
    old = derived.read(last, names[0]) if is_known else embeddable(kind, base.read(None))
    stays = pl.Series(base.places[old["row"].to_numpy()] != GONE)
    added = embeddable(kind, patch[0].read(None) if patch else base.read(None).clear()).select("key", "words")

    touched = pl.concat([added["key"], old["key"].filter(~stays)])
    before = (
        derived.read(last, names[1]) if is_known else pl.DataFrame(schema={"key": pl.String, "is_held": pl.Boolean})
    )
    touched = pl.concat([touched, before["key"]]).unique().sort()
    # Another row may have the same text.
    is_touched = old["key"].is_in(touched.implode())
    wanted = pl.concat([added["key"], old["key"].filter(is_touched & stays)])
    since = pl.DataFrame({"key": touched, "is_held": touched.is_in(wanted.implode())})

    if is_known:
        held = old["key"].filter(is_touched)
        held = pl.concat([held.filter(~held.is_in(before["key"].implode())), before.filter("is_held")["key"]]).unique()
        texts, size = added, last.details["sizes"][kind]
    else:
        held = pl.Series(list(store.keys(space)), dtype=pl.String)
        texts, size = pl.concat([old.filter(stays).select("key", "words"), added]), len(held)
        wanted = texts["key"]
    new = texts.filter(~pl.col("key").is_in(held.implode()), pl.col("key").is_first_distinct())
    gone = held.filter(~held.is_in(wanted.implode())).sort().to_list()
    return Change(new, gone, size + new.height - len(gone), {names[0]: old.select("row", "key"), names[1]: since})
