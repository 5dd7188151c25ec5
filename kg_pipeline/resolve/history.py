"""How decisions follow each other: a later one may restate, amend, reverse or settle an earlier one."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby

import numpy as np
import polars as pl

from kg_pipeline.resolve.claims import Claim, claim_of, link_of, read_claim
from kg_pipeline.resolve.findings import REQUEST, Placed, Row, is_settled
from kg_pipeline.schema.judgements import DECISION, Judgement
from kg_pipeline.schema.patches import Patched, fingerprints, recalled
from kg_pipeline.schema.tables import conform, table

LINKS = ("restates", "amends", "reverses", "settles")
_LINKED = (*LINKS, "superseded_by")
_SAME = ("src", "tgt", "relation_type", "polarity", "amount", "percent", "wording")
_COMPARED = (
    *("id", "document", "start", "decided_at", "published", "relation_type", "polarity", "topic"),
    *("amount", "percent", "is_answer", "claim"),
)
_MOMENT = ("decided_at", "published", "document", "start")
_LOOKED_BACK = 30
"""For each word and topic, so that a common one does not cost its square."""


def with_claims(statements: list[Row], documents: Mapping[str, Row]) -> pl.DataFrame:
    """With all that their history takes from their own thread, as rows of `kept_statements`."""
    for row in statements:
        row["published"] = documents[row["document"]]["published_at"] if row["document"] else row["at"]
        row |= {"is_answer": bool(row.get(REQUEST)), "claim": read_claim(row)}
    _link_requests(statements)
    return table("kept_statements", statements)


def with_history(
    kept: pl.DataFrame, judgements: Sequence[Judgement], places: pl.Series, last: Patched
) -> tuple[pl.DataFrame, Patched]:
    """As `statements`, with the columns in `LINKS` and `superseded_by`, and then what `last` is to be next time.

    `places` has the names of locations, and `last` is `recalled_links`.
    """
    timeline = _Timeline(kept, places)
    found = recalled(last, timeline.fingerprints(), timeline.links)
    links = kept.select("id", "decided_at", "amount", *_LINKED).with_columns(restates=_first_said(kept))
    links = links.with_columns(pl.coalesce(name, found.rows[name]) for name in LINKS).with_columns(
        restates=pl.when(found.rows["amends"].is_null() & found.rows["reverses"].is_null()).then("restates")
    )
    judged = [one for one in judgements if one.relation and one.right and one.left and one.left.type == DECISION]
    named = pl.concat(
        [pl.Series([side.name for one in judged for side in one.sides], dtype=pl.String)]
        + [links[name].drop_nulls() for name in LINKS]
    )
    is_linked = pl.any_horizontal(pl.col(*LINKS).is_not_null()) | pl.col("id").is_in(named.implode())
    statements = links.with_row_index().filter(is_linked).to_dicts()
    by_id = {row["id"]: row for row in statements}
    _judge(by_id, judged)
    _supersede(statements, by_id)
    at = pl.Series([row["index"] for row in statements], dtype=pl.UInt32)
    linked = (
        links[name].scatter(at, pl.Series([row[name] for row in statements], dtype=pl.String)) for name in _LINKED
    )
    return conform("statements", kept.with_columns(linked)), found


def _first_said(kept: pl.DataFrame) -> pl.Series:
    """For each that only repeats others, the earliest of them."""
    rows = kept.select("id", "document", pl.col("decided_at").fill_null("~"), same=kept.select(_SAME).hash_rows())
    repeated = rows.with_row_index().filter(pl.col("same").is_duplicated()).sort("decided_at", maintain_order=True)
    later = repeated.with_columns(first=pl.col("id").first().over("same")).filter(
        pl.col("document").is_not_null(), pl.col("first") != pl.col("id")
    )
    return kept["id"].clear(kept.height).scatter(later["index"], later["first"])


class _Timeline:
    """The decisions in the order of time, and for each word and topic a list of those that have it."""

    def __init__(self, kept: pl.DataFrame, places: pl.Series) -> None:
        names = kept.select(pl.col("claim").struct.field("names")).with_row_index().explode("names")
        placed = names.filter(pl.col("names").is_in(places.drop_nulls().implode()))["index"].unique()
        is_placed = pl.repeat(False, kept.height, eager=True).scatter(placed, True)
        self._rows = kept.select(*_COMPARED, is_placed=is_placed)

        is_comparable = pl.col("answered").ne_missing("REJECT") & pl.col("relation_type").ne_missing("ESCALATES")
        moments = pl.col(*_MOMENT[:3]).fill_null(""), pl.col("start").fill_null(0)
        ordered = kept.select(*moments, is_comparable=is_comparable).with_row_index().filter("is_comparable")
        ordered = ordered.sort(_MOMENT, maintain_order=True)
        self._order = ordered["index"].to_numpy()
        self._ties = _since_first(fingerprints(ordered.select(_MOMENT)))

        # A topic counts as two words in common, since the same thing may have been given two.
        keys = kept.select(pl.col("claim").struct.field("words"), "topic")[self._order].with_row_index("turn")
        words = keys.select("turn", key="words", weight=1).explode("key")
        entries = pl.concat([words, keys.select("turn", key="topic", weight=2)]).drop_nulls()
        entries = entries.with_columns(pl.col("key").hash()).sort("key", maintain_order=True)
        self._turns, self._weights = entries["turn"].to_numpy().astype(np.int64), entries["weight"].to_numpy()
        self._reaches = np.minimum(_since_first(entries["key"].to_numpy()), _LOOKED_BACK)
        """How many of the entries before it each one looks back over."""

    def fingerprints(self) -> np.ndarray:
        """Of each decision together with all that it looks back over."""
        own = fingerprints(self._rows)
        own[self._order] = fingerprints(pl.DataFrame({"own": own[self._order], "ties": self._ties}))
        rows = self._order[self._turns]
        sums, ends = np.append(np.uint64(0), own[rows].cumsum()), np.arange(len(rows))
        seen = np.zeros_like(own)
        np.add.at(seen, rows, (sums[ends] - sums[ends - self._reaches]) * self._weights.astype(np.uint64))
        return fingerprints(pl.DataFrame({"own": own, "seen": seen}))

    def links(self, wanted: np.ndarray) -> pl.DataFrame:
        """What the words of the decisions at these places link them to."""
        later, earlier = self._near(wanted)
        needed = np.union1d(later, earlier)
        rows = dict(zip(needed.tolist(), self._rows[needed].to_dicts(), strict=True))
        claim = cache(lambda place: claim_of(rows[place]))
        links: dict[int, dict[str, str]] = {place: {} for place in wanted.tolist()}
        for place, pairs in groupby(zip(later.tolist(), earlier.tolist(), strict=True), lambda pair: pair[0]):
            if is_settled(rows[place]):
                links[place] = _links(claim(place), (claim(at) for _, at in pairs if _precedes(rows[at], rows[place])))
        return pl.DataFrame(
            {name: [one.get(name) for one in links.values()] for name in LINKS}, dict.fromkeys(LINKS, pl.String)
        )

    def _near(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of places: each of these, with the earlier ones that share more than a word with it, latest first."""
        entries = np.flatnonzero(np.isin(self._order[self._turns], wanted, kind="table"))
        entries = entries.repeat(self._reaches[entries])
        count = max(len(self._order), 1)
        pairs = self._turns[entries] * count + self._turns[entries - _since_first(entries) - 1]
        pairs = np.sort(pairs.repeat(self._weights[entries]))
        later, earlier = np.divmod(pairs[_since_first(pairs) == 1][::-1], count)
        return self._order[later], self._order[earlier]


def _since_first(values: np.ndarray) -> np.ndarray:
    """How many equal ones stand just before each."""
    places = np.arange(len(values))
    firsts = places.copy()
    firsts[1:][values[1:] == values[:-1]] = 0
    return places - np.maximum.accumulate(firsts)


def _links(later: Claim, earlier: Iterator[Claim]) -> dict[str, str]:
    """To the nearest decision of the same thing, and the nearest proposal of it since."""
    links: dict[str, str] = {}
    for one in earlier:
        if link := link_of(one, later):
            links.setdefault(link, one.row["id"])
            if link != "settles":
                break
    return links


def _precedes(one: Row, other: Row) -> bool:
    """Of two documents, only their dates say which came first."""
    if one["document"] and one["document"] == other["document"]:
        return True
    first, second = ((row["decided_at"] or "", row["published"] or "") for row in (one, other))
    return bool(first[0]) and (first[0] < second[0] or (first < second and "T" in first[1]))


def _link_requests(statements: list[Row]) -> None:
    """An answer settles the proposal that it cites, and one that is taken back is reversed, whatever their words."""
    ids = {(row["document"], row["end"]): row["id"] for row in statements if is_settled(row)}
    proposals = Placed(row for row in statements if not is_settled(row))
    for row in filter(is_settled, statements):
        asked = (
            one["id"] for cited in row["evidence"] if cited["method"] == REQUEST for one in proposals.overlapping(cited)
        )
        row["settles"] = next(asked, None)
        if row.get("takes_back") is not None:
            row["reverses"] = ids.get((row["document"], row["takes_back"]))


def _judge(by_id: Mapping[str, Row], judgements: Sequence[Judgement]) -> None:
    for one in judgements:
        later, earlier = (by_id.get(side.name) for side in one.sides)
        if one.relation and later and earlier:
            later |= {name: None for name in LINKS if later[name] == earlier["id"]}
            later |= {one.relation.lower(): earlier["id"]} if one.action == "assert" else {}


def _supersede(statements: list[Row], by_id: Mapping[str, Row]) -> None:
    """What is replaced takes with it the earlier statements that it only repeated."""
    ordered = sorted(statements, key=lambda row: row["decided_at"] or "")
    for row in ordered:
        for earlier in filter(None, (by_id.get(row[name]) for name in LINKS[1:])):
            while earlier and not earlier["superseded_by"] and earlier is not row:
                earlier["superseded_by"] = row["id"]
                earlier = by_id.get(earlier["restates"]) if not earlier["amount"] else None  # type: ignore[assignment]
    for row in ordered:
        first = by_id.get(row["restates"])
        successor = first and not row["amount"] and by_id.get(first["superseded_by"])
        if successor and not row["superseded_by"] and (row["decided_at"] or "") < (successor["decided_at"] or ""):
            row["superseded_by"] = successor["id"]
