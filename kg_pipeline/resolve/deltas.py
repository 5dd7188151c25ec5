"""Which documents must be read again, given what was kept of the last consolidation. A full build has kept nothing."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import polars as pl

from kg_pipeline.resolve.readings import Corpus, Reading
from kg_pipeline.resolve.tallies import Tallies
from kg_pipeline.resolve.threads import ties_of
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.tables import Tables, table

KEPT = (
    *("kept_documents", "kept_sightings", "kept_votes", "kept_lookups", "kept_relations", "kept_statements"),
    *("kept_figures", "records", "doubtful", "memories"),
)
"""The tables in which each row is one document's, and comes from its reading alone."""


class Delta(NamedTuple):
    reading: Reading
    kept: Tables
    """With what has been read in place of what was there. Those documents have no entities and no facts yet."""
    is_empty: bool


def among(names: Collection[str]) -> pl.Expr:
    return pl.col("document").is_in(pl.Series(list(names), dtype=pl.String).implode())


def nothing_kept() -> Tables:
    return {name: table(name) for name in KEPT}


def read_changes(corpus: Corpus, kept: Tables) -> Delta:
    before, now = kept["kept_documents"], _states(corpus)
    same = before.join(now, on=["document", "state"], how="semi")
    new = now.join(same, on="document", how="anti")
    new = new.join(ties_of(corpus.documents.frame.filter(pl.col("id").is_in(new["document"].implode()))), on="document")
    documents, gone = pl.concat([same, new]).sort("document"), before.join(same, on="document", how="anti")
    # A thread that has lost a message is another thread.
    names = whole_threads(new["document"], documents, gone["ties"].explode().drop_nulls())
    while True:
        is_stale = among({*names, *gone["document"]})
        reading = Reading(corpus, names, tallies := Tallies(kept["kept_votes"].filter(~is_stale)))
        others = tallies.misinformed(kept["kept_lookups"].filter(~is_stale), kept["kept_votes"].filter(is_stale))
        if not others:
            break
        names = whole_threads({*names, *others}, documents)
    left = {name: frame.filter(~is_stale) if frame.height else frame for name, frame in kept.items()} | {
        "kept_documents": documents
    }
    return Delta(reading, joined(left, reading.tables), not (names or gone.height))


def read_again(corpus: Corpus, kept: Tables, names: Iterable[str]) -> Reading:
    """Documents that say what they did, but whose sightings have other entities now."""
    names = whole_threads(names, kept["kept_documents"])
    return Reading(corpus, names, Tallies(kept["kept_votes"].filter(~among(names))))


def joined(kept: Tables, new: Tables) -> Tables:
    """In the order of the documents, so that no table shows when each was read."""
    return kept | {
        name: pl.concat([kept[name], frame]).sort("document", maintain_order=True)
        for name, frame in new.items()
        if frame.height
    }


def whole_threads(names: Iterable[str], documents: pl.DataFrame, broken: Iterable[str] = ()) -> set[str]:
    """With all that are tied to these, or have a tie that is `broken`."""
    ties = documents.select("document", "ties").explode("ties").drop_nulls()
    found, wanted = set(names), set(broken)
    while True:
        wanted.update(ties.filter(among(found))["ties"])
        if not (more := set(ties.filter(pl.col("ties").is_in(list(wanted)))["document"]) - found):
            return found
        found |= more


def _states(corpus: Corpus) -> pl.DataFrame:
    answered = {name: digest(answers) for name, answers in corpus.answers.items()}
    said = pl.col("document").replace_strict(answered, default="", return_dtype=pl.String) if answered else ""
    return corpus.active.states.with_columns(state=pl.col("state") + said)
