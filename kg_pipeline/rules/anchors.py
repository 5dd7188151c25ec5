"""Which of today's decisions a review is about, after its document has been moved or edited or read anew.

An id hashes a document's name, its words and their occurrence, so any of those changes it, or gives it to another
decision. A review is therefore anchored to a span of one version, and that span is carried to the present text.
"""

import json
import math
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from functools import cache, cached_property
from typing import Any

import polars as pl
from rapidfuzz import fuzz

from kg_pipeline.resolve.findings import AMOUNTS, Row
from kg_pipeline.rules.overrides import REVIEWS, Review, unchanged
from kg_pipeline.schema.ids import short_id
from kg_pipeline.schema.judgements import Anchor, Judgement
from kg_pipeline.store.log import COMMIT, Log
from kg_pipeline.store.replay import Life, heirs_of, lives_of
from kg_pipeline.text.blocks import Span
from kg_pipeline.text.revisions import Revision, is_revision

_SAME_NAME = 80


def followed(log: Log, judgements: Sequence[Judgement], decisions: pl.DataFrame) -> list[Review]:
    """The reviews among them, each with the present id of its decision, if it has one."""
    if not (reviews := [one for one in judgements if one.action in REVIEWS]):
        return []
    commits = dict(log.read("judgements", columns=["id", COMMIT]).iter_rows())
    trail = _Trail(log, decisions, {one.decision for one in reviews if not one.anchor})
    return [trail.follow(one, commits[one.id]) for one in reviews]


def present_id(log: Log, identifier: str, decisions: pl.DataFrame) -> str | None:
    """Of the decision that once had this one."""
    asked = Judgement(action="decline", decision=identifier, fired=[])
    return _Trail(log, decisions, {identifier}).follow(asked, math.inf).decision


class _Trail:
    def __init__(self, log: Log, decisions: pl.DataFrame, unanchored: set[str | None]) -> None:
        self._log, self._decisions, self._unanchored = log, decisions, unanchored
        self._ids = dict(decisions.select("id", "document").iter_rows())
        self._text, self._revision, self._in = cache(self._text_of), cache(self._revision_of), cache(self._decisions_in)

    def follow(self, review: Judgement, commit: float) -> Review:
        same = review.decision if review.decision in self._ids else None
        covers = self._rules_at(commit) if review.fired is None else review.fired
        if same and not self._ids[same]:
            return Review(review, same, covers=covers)
        earlier = () if review.anchor else self._recovered.get(review.decision or "", ())
        known = [(one, salt) for made, one, salt in earlier if made < commit][-1:]
        if not (review.anchor or known):
            return Review(review, same, covers=covers)
        anchor, salt = (review.anchor, review.anchor.version) if review.anchor else known[0]
        if self._versions.get(anchor.document) != anchor.version and self._text(anchor.version) is None:
            # A purge or a repair has taken that version.
            return Review(review, same, salt, covers)
        return Review(review, self._best(Review(review, same, salt), anchor, commit), salt, covers)

    def _best(self, review: Review, anchor: Anchor, commit: float) -> str | None:
        ranks: dict[str, tuple[int, ...]] = {}
        for document, is_own in self._homes(anchor, commit):
            for row, distance in self._near(review, anchor, document):
                kept = unchanged(review, row)
                if (row["id"] == review.decision and not distance) or self._may_be(row, kept, anchor, is_own):
                    rank = sum(kept.values()), is_own, -distance, row["id"] == review.decision
                    ranks[row["id"]] = max(rank, ranks.get(row["id"], rank))
            if is_own and any(rank[0] == len(json.loads(review.judgement.seen or "{}")) for rank in ranks.values()):
                break
        return max(ranks, key=ranks.__getitem__, default=None)

    def _may_be(self, row: Row, kept: dict[str, bool], anchor: Anchor, is_own: bool) -> bool:
        """With another party and other figures, it is another decision, however alike the words."""
        has_sum = kept.get("amount", True) and kept.get("percent", True)
        has_party = kept.get("tgt_given", True)
        if not has_party and row["tgt_given"]:
            words = (self._text(anchor.version) or "")[anchor.start : anchor.end]
            has_party = fuzz.partial_ratio(row["tgt_given"].split()[0], words) >= _SAME_NAME
        return (has_party or has_sum) if is_own else has_party and (has_sum or kept.get("decided_at", True))

    def _near(self, review: Review, anchor: Anchor, document: str) -> Iterator[tuple[Row, int]]:
        """The decisions that stand where the reviewed one did, each with how far its end is from there."""
        rows, version = self._in(document), self._versions[document]
        own = next((row for row in rows if row["id"] == review.decision), None)
        if anchor.start is None or anchor.end is None:
            alike = (row for row in rows if row["start"] is None and all(unchanged(review, row).values()))
            yield from ((row, 0) for row in (*alike, own) if row)
            return
        places: list[Span | None] = [(anchor.start, anchor.end)]
        if version != anchor.version:
            old, new = self._text(anchor.version) or "", self._text(version) or ""
            if own and (own["start"] is None or new[own["start"] : own["end"]] != old[anchor.start : anchor.end]):
                # Its id is a supplied key, and owes nothing to its words.
                yield own, 0
                return
            places = self._revision(anchor.version, version).carried(anchor.start, anchor.end)
        spans = [one for one in places if one]
        for row in (one for one in rows if one["start"] is not None):
            if any(row["start"] < end and start < row["end"] for start, end in spans):
                # A span that runs from a request to its answer is the answer's.
                yield row, abs(row["end"] - spans[-1][1])

    def _homes(self, anchor: Anchor, commit: float) -> Iterator[tuple[str, bool]]:
        """The document under its present name. Then those that look like it, and came when it changed or went."""
        if self._versions.get(anchor.document) == anchor.version:
            yield anchor.document, True
            return
        lives, heirs = self._lives
        own = [one for one in lives if one.id == anchor.document and anchor.version in one.versions]
        yield from ((name, True) for life in own[-1:] if (name := self._name_of(life)))
        changes = [(made, version) for made, name, version in self._listings if name == anchor.document]
        seen = max((made for made, version in changes if version == anchor.version and made < commit), default=0)
        since = next((made for made, version in changes if made > seen and version != anchor.version), math.inf)
        moved, text = set(heirs.values()), self._text(anchor.version) or ""
        born = {self._name_of(one) for one in lives if one.start >= since and one not in moved}
        changed = {name for made, name, _ in self._listings if made == since}
        for name in sorted(filter(None, (born | changed) & self._decided & self._versions.keys())):
            other = self._text(self._versions[name]) or ""
            if is_revision(text, other) if name in born else other == text:
                yield name, False

    @cached_property
    def _listings(self) -> list[tuple[Any, ...]]:
        return self._log.read("listings", columns=[COMMIT, "document", "version"]).rows()

    def _name_of(self, life: Life) -> str | None:
        while life in self._lives[1]:
            life = self._lives[1][life]
        return life.id if life.removed == math.inf and life.id in self._versions else None

    @cached_property
    def _lives(self) -> tuple[list[Life], dict[Life, Life]]:
        lives = lives_of(self._log)
        return lives, heirs_of(self._log, lives, {one for one in lives if one.removed < math.inf})

    @cached_property
    def _versions(self) -> dict[str, str]:
        last = dict(self._log.read("activations", columns=["document", "version"]).iter_rows())
        return {name: version for name, version in last.items() if version}

    @cached_property
    def _decided(self) -> set[str | None]:
        return set(self._ids.values())

    def _decisions_in(self, document: str) -> list[Row]:
        return self._decisions.filter(document=document).to_dicts() if document in self._decided else []

    def _text_of(self, version: str) -> str | None:
        return next(iter(self._log.read("documents", pl.col("version") == version, columns=["text"])["text"]), None)

    def _revision_of(self, old: str, new: str) -> Revision:
        return Revision(self._text(old) or "", self._text(new) or "")

    def _rules_at(self, commit: float) -> Container[str] | None:
        """A review that does not say which rules had fired covers those that had been written."""
        files = [text for made, text in self._policies if made < commit]
        return "\n".join(json.loads(files[-1]).values()) if files else None

    @cached_property
    def _policies(self) -> list[tuple[Any, ...]]:
        return self._log.read("policies", columns=[COMMIT, "files"]).rows()

    @cached_property
    def _recovered(self) -> dict[str, list[tuple[int, Anchor, str]]]:
        """For ids with no anchor, each place that has had one: its commit, the span, and the decision's words."""
        found = self._log.read("extractions", pl.col("method") != AMOUNTS, columns=["key", "decisions"])
        said = pl.col("decisions").struct.field("start", "end", "text")
        found = found.explode("decisions").select("key", said).drop_nulls()
        chunks = self._log.read("activations", columns=[COMMIT, "document", "version", "chunks"]).explode("chunks")
        offset, keys = (pl.col("chunks").struct.field(name) for name in ("start", "keys"))
        uses = chunks.select(COMMIT, "document", "version", offset=offset, key=keys).explode("key")
        spans = uses.join(found, on="key").with_columns(pl.col("start", "end") + pl.col("offset"))
        spans = spans.sort(COMMIT, "start", "end", "key").unique(
            [COMMIT, "document", "start", "end"], keep="first", maintain_order=True
        )
        is_wanted = pl.col("version").is_in(spans["version"].implode())
        texts = dict(self._log.read("documents", is_wanted, columns=["version", "text"]).iter_rows())
        places: dict[str, list[tuple[int, Anchor, str]]] = {}
        occurrences: Counter[tuple[int, str, str]] = Counter()
        for row in spans.iter_rows(named=True):
            words = texts.get(row["version"], "")[row["start"] : row["end"]]
            occurrences[key := (row[COMMIT], row["document"], words)] += 1
            if (identifier := short_id("d", *key[1:], occurrences[key])) in self._unanchored:
                anchor = Anchor(row["document"], row["version"], row["start"], row["end"])
                places.setdefault(identifier, []).append((row[COMMIT], anchor, row["text"]))
        return places
