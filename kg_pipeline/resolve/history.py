"""How decisions follow each other: a later one may restate, amend, reverse or settle an earlier one."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence

import polars as pl

from kg_pipeline.resolve.claims import Claim, claim_of, link_of, read_claim
from kg_pipeline.resolve.findings import REQUEST, Placed, Row, is_settled
from kg_pipeline.schema.judgements import DECISION, Judgement
from kg_pipeline.schema.tables import conform, table

LINKS = ("restates", "amends", "reverses", "settles")
_LINKED = (*LINKS, "superseded_by")
_SAME = ("src", "tgt", "relation_type", "polarity", "amount", "percent", "wording")
_COMPARED = (
    *("id", "document", "start", "decided_at", "published", "answered", "relation_type", "polarity", "topic"),
    *("amount", "percent", "is_answer", "claim"),
)
_LOOKED_BACK = 30
"""For each word and topic, so that a common one does not cost its square."""


def with_claims(statements: list[Row], documents: Mapping[str, Row]) -> pl.DataFrame:
    """With all that their history takes from their own thread, as rows of `kept_statements`."""
    for row in statements:
        row["published"] = documents[row["document"]]["published_at"] if row["document"] else row["at"]
        row |= {"is_answer": bool(row.get(REQUEST)), "claim": read_claim(row)}
    _link_requests(statements)
    return table("kept_statements", statements)


def with_history(kept: pl.DataFrame, judgements: Sequence[Judgement], places: Container[str]) -> pl.DataFrame:
    """As `statements`, with the columns in `LINKS` and `superseded_by`. `places` has the names of locations."""
    first = pl.col("id").sort_by(pl.col("decided_at").fill_null("~"), maintain_order=True).first().over(_SAME)
    kept = kept.with_columns(restates=pl.when(pl.col("document").is_not_null(), first != pl.col("id")).then(first))
    statements = kept.select(*_COMPARED, *_LINKED).to_dicts()
    recent: dict[str, list[int]] = defaultdict(list)
    comparable = (row for row in statements if row["answered"] != "REJECT" and row["relation_type"] != "ESCALATES")
    claims = [claim_of(row, places) for row in sorted(comparable, key=_moment)]
    for n, later in enumerate(claims):
        # A topic counts as two words in common, since the same thing may have been given two.
        keys = [*later.words, *[later.row["topic"]] * 2 * bool(later.row["topic"])]
        shared = Counter(at for key in keys for at in recent[key][-_LOOKED_BACK:])
        near = (claims[at] for at in sorted(shared, reverse=True) if shared[at] > 1)
        if is_settled(later.row):
            _link(later, (one for one in near if _precedes(one.row, later.row)))
        for key in set(keys):
            recent[key].append(n)
    by_id = {row["id"]: row for row in statements}
    _judge(by_id, judgements)
    _supersede(statements, by_id)
    linked = (pl.Series(name, [row[name] for row in statements], pl.String) for name in _LINKED)
    return conform("statements", kept.with_columns(linked))


def _link(later: Claim, earlier: Iterator[Claim]) -> None:
    """To the nearest decision of the same thing, and the nearest proposal of it since."""
    for one in earlier:
        if link := link_of(one, later):
            later.row[link] = later.row[link] or one.row["id"]
            if link in ("amends", "reverses"):
                later.row["restates"] = None
            if link != "settles":
                return


def _moment(row: Row) -> tuple[str, str, str, int]:
    return row["decided_at"] or "", row["published"] or "", row["document"] or "", row["start"] or 0


def _precedes(one: Row, other: Row) -> bool:
    """Of two documents, only their dates say which came first."""
    if one["document"] and one["document"] == other["document"]:
        return True
    first, second = (_moment(row)[:2] for row in (one, other))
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
        if one.relation and one.right and one.left and one.left.type == DECISION:
            later, earlier = (by_id.get(side.name) for side in one.sides)
            if later and earlier:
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
