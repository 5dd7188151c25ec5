"""Which passages mention which entities, and which names and titles a text contains. Both go by their rows."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from kg_pipeline.publish.keywords import words_in
from kg_pipeline.query.overlays import distinct, found_in, hashes_of, texts
from kg_pipeline.query.snapshot import Snapshot
from kg_pipeline.resolve.findings import EXACT_TYPES
from kg_pipeline.schema.patches import GONE, Part
from kg_pipeline.schema.tables import among
from kg_pipeline.text.english import FUNCTION_WORDS

_QUALIFIER = r"\s*\([^()]*\)$"
_SPAN = ("document", "start", "end")
_PLACES = {"mentions": pl.col("start"), "decisions": pl.when(pl.col("polarity") != "proposed").then(pl.col("end") - 1)}
"""Where a row counts as standing. A proposal stands nowhere."""


class _Phrases:
    """Rows by a phrase of theirs, to be found in a list of words."""

    def __init__(self, phrases: pl.DataFrame) -> None:
        worded = phrases.select("row", words=words_in(pl.col("phrase")))
        says_something = pl.col("words").list.eval(~pl.element().is_in(sorted(FUNCTION_WORDS))).list.any()
        keyed = worded.filter(says_something).select("row", key=pl.col("words").list.join(" ")).unique()
        keyed = keyed.filter(pl.col("key").str.len_chars() > 1).sort("key", "row")
        self._keys, self._rows = keyed["key"].to_list(), keyed["row"].to_numpy()

    def within(self, words: Sequence[str]) -> Iterator[tuple[tuple[int, int], np.ndarray]]:
        for start in range(len(words)):
            for end in range(start + 1, len(words) + 1):
                first = bisect_left(self._keys, phrase := " ".join(words[start:end]))
                if first == len(self._keys) or not self._keys[first].startswith(phrase):
                    break
                if self._keys[first] == phrase:
                    yield (start, end), self._rows[first : bisect_right(self._keys, phrase, first)]


def titles_in(snapshot: Snapshot, words: Sequence[str]) -> list[tuple[range, np.ndarray]]:
    """Each title that the words contain: where, and of which passages."""

    def index(part: Part) -> _Phrases:
        titles = part.columns("title").with_row_index("row")
        return _Phrases(titles.select("row", phrase=pl.col("title").str.replace(_QUALIFIER, "")).drop_nulls())

    return _within(snapshot.table("passages").each("titles", index), words)


def names_in(snapshot: Snapshot, words: Sequence[str]) -> list[tuple[range, np.ndarray]]:
    """The same for the names of entities."""

    def index(part: Part) -> _Phrases:
        things = part.columns("type", "name", "aliases").with_row_index("row").filter(~among("type", EXACT_TYPES))
        return _Phrases(things.select("row", phrase=pl.concat_list("name", "aliases")).explode("phrase"))

    return _within(snapshot.table("entities").each("names", index), words)


def _within(parts: list[tuple[_Phrases, np.ndarray]], words: Sequence[str]) -> list[tuple[range, np.ndarray]]:
    found = defaultdict(list)
    for phrases, places in parts:
        for span, rows in phrases.within(words):
            if (rows := (rows := places[rows])[rows != GONE]).size:
                found[span].append(rows)
    return [(range(*span), np.sort(np.concatenate(found[span]))) for span in sorted(found)]


def entities_in(snapshot: Snapshot, passage: int) -> np.ndarray:
    mentions = snapshot.table("mentions")
    rows = mentions.find("document", texts([snapshot.table("passages").row(passage)["document"]]))
    ids = mentions.at(rows[passages_of(snapshot, "mentions")[rows] == passage], ["entity"]).to_series()
    return snapshot.table("entities").find("id", ids)


def passages_with(snapshot: Snapshot, entities: pl.Series) -> list[np.ndarray]:
    """For each of the ids."""
    passages, mentions = passages_of(snapshot, "mentions"), snapshot.table("mentions").by("entity")
    found = (distinct(passages[found_in(mentions, one)]) for one in hashes_of(entities)[:, None])
    return [rows[rows != GONE] for rows in found]


def mentioning(snapshot: Snapshot, entities: pl.Series) -> np.ndarray:
    """For each passage, whether it mentions one of them."""
    return holding(snapshot, "mentions", snapshot.table("mentions").find("entity", entities))


def holding(snapshot: Snapshot, name: str, rows: np.ndarray | slice = np.s_[:]) -> np.ndarray:
    """For each passage, whether one of these rows of the table stands in it."""
    found = np.zeros(snapshot.table("passages").height + 1, bool)
    found[passages_of(snapshot, name)[rows]] = True
    return found[:GONE]


def passages_of(snapshot: Snapshot, name: str) -> np.ndarray:
    """For each row of the table, the passage in which it stands, or `GONE`."""
    table, passages = snapshot.table(name), snapshot.table("passages")
    columns = ["document", *_PLACES[name].meta.root_names()]

    def place(rows: pl.DataFrame, spans: pl.DataFrame) -> np.ndarray:
        points = rows.select("document", at=_PLACES[name]).with_row_index("row").drop_nulls().sort("at")
        spans = spans.with_row_index("passage").sort("start")
        pairs = points.join_asof(spans, left_on="at", right_on="start", by="document", check_sortedness=False)
        pairs, found = pairs.filter(pl.col("at") < pl.col("end")), np.full(rows.height, GONE, np.int32)
        found[pairs["row"].to_numpy()] = pairs["passage"].to_numpy()
        return found

    def overlay() -> np.ndarray:
        (base, *patch), (old, *changed) = table.parts, passages.parts
        bases = base.generation, old.generation
        had = snapshot.shelf.get(
            ("passages of", name), bases, lambda: place(base.columns(*columns), old.columns(*_SPAN))
        )
        found = np.empty(table.height + 1, np.int32)
        found[base.places] = np.append(old.places, GONE)[had]
        # Only where either table has changed are the rows placed again.
        documents = [part.columns("document")["document"] for part in (*patch, *changed)]
        if changed:
            documents.append(old.read(None)["document"].filter(old.places == GONE))
        if documents:
            rows, spans = (one.find("document", pl.concat(documents)) for one in (table, passages))
            found[[row for part in patch for row in part.places.tolist()]] = GONE
            found[rows] = np.append(spans, GONE)[place(table.at(rows, columns), passages.at(spans, _SPAN))]
        return found[:GONE]

    return snapshot.kept(("passages of", name), [name, "passages"], overlay)
