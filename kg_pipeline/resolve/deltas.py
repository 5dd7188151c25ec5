"""Which documents must be read again, given what was kept of the last consolidation. A full build has kept nothing."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import polars as pl

from kg_pipeline.resolve.components import connected
from kg_pipeline.resolve.readings import Corpus, Reading
from kg_pipeline.resolve.tallies import Tallies
from kg_pipeline.resolve.threads import ties_of
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.patches import Kept, Patched, places_of, rows_of
from kg_pipeline.schema.tables import Tables, conform, table
from kg_pipeline.store.replay import Active


class Delta(NamedTuple):
    reading: Reading | None
    kept: Kept
    """With what has been read in place of what was there. Those documents have no entities, and their old facts."""
    stale: set[str]
    """The documents that have been read, and those that are gone."""


def with_texts(active: Active, kept: Kept) -> tuple[Kept, pl.DataFrame]:
    """With `documents` and `passages` as the log has them now, and each document's `state` there."""
    states = active.states()
    changed = _differing(kept["kept_documents"].rows, states)
    new = active.texts(changed) if changed else {name: table(name) for name in ("documents", "passages")}
    documents = kept["documents"].replacing(places_of(kept["documents"].rows["id"], changed), new["documents"], ["id"])
    return replaced(kept, changed, {"passages": new["passages"]}) | {"documents": documents}, states


def read_changes(corpus: Corpus, kept: Kept, states: pl.DataFrame) -> Delta:
    before, now = kept["kept_documents"].rows, states.with_columns(answers=_answers(corpus))
    if not (changed := _differing(before, now)):
        return Delta(None, kept, changed)
    new = now.join(ties_of(rows_of(corpus.library.frame, "id", changed)), on="document")
    kept = replaced(kept, changed, {"kept_documents": conform("kept_documents", new)})
    # A thread that has lost a message is another thread.
    ties = _ties(pl.concat([kept["kept_documents"].rows, rows_of(before, "document", changed)]))
    stale, gone = connected(changed, ties), changed.difference(new["document"].to_list())
    while True:
        reading = Reading(corpus, stale - gone, tallies := Tallies(_without(kept["kept_votes"], stale)))
        withdrawn = rows_of(kept["kept_votes"].rows, "document", stale)
        if not (others := tallies.misinformed(_without(kept["kept_lookups"], stale), withdrawn)):
            return Delta(reading, replaced(kept, stale, reading.tables), stale)
        stale = connected({*stale, *others}, ties)


def read_again(corpus: Corpus, kept: Kept, names: Iterable[str]) -> Reading:
    """Documents that say what they did, but whose sightings have other entities now."""
    names = connected(names, _ties(kept["kept_documents"].rows))
    return Reading(corpus, names, Tallies(_without(kept["kept_votes"], names)))


def replaced(kept: Kept, names: Collection[str], new: Tables) -> Kept:
    """With new rows for these documents, in the order of the documents, so that no table shows when each was read."""
    return kept | {
        name: kept[name].replacing(places_of(kept[name].rows["document"], names), rows) for name, rows in new.items()
    }


def _without(kept: Patched, names: Collection[str]) -> pl.DataFrame:
    return kept.replacing(places_of(kept.rows["document"], names), kept.rows.clear()).rows


def _ties(documents: pl.DataFrame) -> pl.DataFrame:
    return documents.select("document", "ties").drop_nulls().explode("ties").drop_nulls()


def _differing(before: pl.DataFrame, now: pl.DataFrame) -> set[str]:
    """The documents that came, went or have other values."""
    both = pl.concat([before[now.columns], now])
    return set(both["document"].filter(both.hash_rows().is_unique()).to_list())


def _answers(corpus: Corpus) -> pl.Expr:
    """What people said of a document's sentences, and of all those that the model of talk is refitted on."""
    examples = digest(corpus.examples)[:8]
    own = {name: digest(answers, examples) for name, answers in corpus.answers.items()}
    return pl.col("document").replace_strict(own, default=examples, return_dtype=pl.String) if own else pl.lit(examples)
