"""Which of today's decisions a review is about, after its document has been moved or edited or read anew.

An id hashes a document's name, its words and their occurrence, so any of those changes it, or gives it to another
decision. A review is therefore anchored to a span of one version, and that span is carried to the present text.
A supplied decision that has a key, or no span, is looked for among those that its document supplies now.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import cache, cached_property

import polars as pl
from rapidfuzz import fuzz

from kg_pipeline.extract.structure import supplied_findings
from kg_pipeline.resolve.findings import AMOUNTS, Row
from kg_pipeline.resolve.relations import Ids
from kg_pipeline.rules.overrides import REVIEWS, Review, unchanged
from kg_pipeline.schema.documents import Document
from kg_pipeline.schema.ids import short_id
from kg_pipeline.schema.judgements import Anchor, Judgement
from kg_pipeline.store.log import COMMIT, Log
from kg_pipeline.store.replay import Life, heirs_of, lives_of
from kg_pipeline.text.revisions import Revision, is_revision, says_the_same

_SAME_NAME = 80
_Changes = list[tuple[int, str | None]]
"""The commits that listed a document, each with its version or, for a removal, None."""


def followed(log: Log, judgements: Sequence[Judgement], decisions: pl.DataFrame) -> list[Review]:
    """The reviews among them, each with the present id of its decision, if it has one."""
    if not (reviews := [one for one in judgements if one.action in REVIEWS]):
        return []
    commits = dict(log.read("judgements", columns=["id", COMMIT]).iter_rows())
    return _Trail(log, decisions, [(one, commits[one.id]) for one in reviews]).followed()


def present_id(log: Log, identifier: str, decisions: pl.DataFrame) -> str | None:
    """Of the decision that once had this one."""
    asked = Judgement(action="decline", decision=identifier, fired=[])
    return _Trail(log, decisions, [(asked, math.inf)]).followed()[0].decision


class _History:
    """The documents of a log through time. Each kind of event is read once, and only if it is needed."""

    def __init__(self, log: Log, decided: pl.Series, reviewed: Sequence[Anchor]) -> None:
        self._log, self._decided, self._reviewed = log, decided, reviewed
        self._changes: dict[str, _Changes] = {}
        self._versions: dict[str, str | None] = {}
        self._read: dict[str, tuple[str, str | None] | None] = {}
        self.revision, self.supplied = cache(self._revision_of), cache(self._supplied_in)
        self._words, self._arrivals = cache(self._words_in), cache(self._arrivals_since)

    @cached_property
    def activations(self) -> pl.DataFrame:
        return self._log.read("activations", columns=[COMMIT, "document", "version"])

    def version(self, document: str) -> str | None:
        """The present one."""
        if document not in self._versions:
            self._look_up([document])
        return self._versions[document]

    def _look_up(self, documents: Iterable[str]) -> None:
        wanted = {*documents, *(one.document for one in self._reviewed if not self._versions)}
        found = self.activations.filter(pl.col("document").is_in(list(wanted))).drop(COMMIT)
        self._versions |= dict.fromkeys(wanted) | dict(found.iter_rows())

    def version_at(self, document: str, commit: float) -> str | None:
        return next((version for made, version in reversed(self._changes_of(document)) if made < commit), None)

    def _changes_of(self, document: str) -> _Changes:
        if document not in self._changes:
            wanted = {document, *(one.document for one in self._reviewed if not self._changes)}
            self._changes |= {name: [] for name in wanted}
            for made, name, version in self._listings.filter(pl.col("document").is_in(list(wanted))).iter_rows():
                self._changes[name].append((made, version))
        return self._changes[document]

    def load(self, versions: Iterable[str]) -> None:
        # A read of the log takes about as long for one version as for thousands.
        changed = (one for one in self._reviewed if not self._read and self.version(one.document) != one.version)
        likely = (version for one in changed for version in (one.version, self.version(one.document)) if version)
        if wanted := {*versions, *likely} - self._read.keys():
            columns = "version", "text", "annotations"
            rows = self._log.read("documents", pl.col("version").is_in(list(wanted)), columns=columns).iter_rows()
            self._read |= dict.fromkeys(wanted) | {version: (text, given) for version, text, given in rows}

    def _content(self, version: str) -> tuple[str, str | None] | None:
        if version not in self._read:
            self.load([version])
        return self._read[version]

    def has(self, version: str) -> bool:
        return self._content(version) is not None

    def text(self, version: str) -> str:
        return (self._content(version) or ("",))[0]

    def homes(self, anchor: Anchor, commit: float, *, pasted: bool = False) -> Iterator[tuple[str, bool]]:
        """The document under its present name. Then those that look like it, and came when it changed or went.

        With `pasted`, also older ones that took in its words just then.
        """
        if self.version(anchor.document) == anchor.version:
            yield anchor.document, True
            return
        changes = self._changes_of(anchor.document)
        versions = [version for _, version in changes]
        if None in versions:
            own = [one for one in self._lives[anchor.document] if anchor.version in one.versions]
            yield from ((name, True) for life in own[-1:] if (name := self._name_of(life)) and self.version(name))
        elif anchor.version in versions and self.version(anchor.document):
            yield anchor.document, True
        seen = max((made for made, version in changes if version == anchor.version and made < commit), default=0)
        since = next((made for made, version in changes if made > seen and version != anchor.version), math.inf)
        text, words = self.text(anchor.version), self._words(anchor.version)
        for name, version, is_new in self._arrivals(since):
            if is_revision(words, self._words(version)) if is_new or pasted else self.text(version) == text:
                yield name, False

    def _arrivals_since(self, since: float) -> list[tuple[str, str, bool]]:
        """The documents with decisions that were changed by this commit, or are new since."""
        later = self._listings.filter(pl.col(COMMIT) >= since, pl.col("document").is_in(self._decided.implode()))
        if later.is_empty():
            return []
        self._look_up(later["document"])
        lives, moved = (one for some in self._lives.values() for one in some), set(self._heirs.values())
        born = {self._name_of(one) for one in lives if one.start >= since and one not in moved}
        changed = set(later.filter(pl.col(COMMIT) == since)["document"])
        names = sorted(name for name in set(later["document"]) if name in born or name in changed)
        found = [(name, version, name in born) for name in names if (version := self.version(name))]
        self.load(version for _, version, _ in found)
        return found

    @cached_property
    def _listings(self) -> pl.DataFrame:
        return self._log.read("listings", columns=[COMMIT, "document", "version"])

    @cached_property
    def _lives(self) -> dict[str, list[Life]]:
        lives = defaultdict(list)
        for life in lives_of(self._log):
            lives[life.id].append(life)
        return lives

    @cached_property
    def _heirs(self) -> dict[Life, Life]:
        lives = sorted((one for some in self._lives.values() for one in some), key=lambda one: one.start)
        gone = {one for one in lives if one.removed < math.inf}
        return heirs_of(self._log, lives, gone) if gone else {}

    def _name_of(self, life: Life) -> str | None:
        while life in self._heirs:
            life = self._heirs[life]
        return life.id if life.removed == math.inf else None

    def _revision_of(self, old: str, new: str) -> Revision:
        return Revision(self.text(old), self.text(new))

    def _words_in(self, version: str) -> frozenset[str]:
        supplied = (one["text"] for one in self.supplied("", version).values() if one["start"] is None)
        return frozenset(" ".join([self.text(version), *supplied]).split())

    def _supplied_in(self, document: str, version: str) -> dict[str, Row]:
        """The decisions that a version brought, by the ids that they have in a document of this name."""
        text, given = self._content(version) or ("", None)
        if not given:
            return {}
        found = supplied_findings(Document(id=document, source="", format="", title="", text=text, annotations=given))
        ids, supplied = Ids("d", {document: {"text": text}}), {}
        for one in found.decisions:
            row = asdict(one)
            row |= {end: found.mentions[row[end]].name for end in ("src", "tgt")}
            identifier = ids.next(row | {"document": document}, *([one.text] if one.start is None else []))
            keyed = short_id("d", document, one.key)
            supplied[keyed if one.key and keyed not in supplied else identifier] = row
        return supplied


class _Trail:
    def __init__(self, log: Log, decisions: pl.DataFrame, reviews: list[tuple[Judgement, float]]) -> None:
        self._log, self._decisions, self._reviews = log, decisions, reviews
        anchors = [one.anchor for one, _ in reviews if one.anchor]
        is_reviewed = pl.col("id").is_in([one.decision or "" for one, _ in reviews])
        self._ids = dict(decisions.select("id", "document").filter(is_reviewed).iter_rows())
        self._history = _History(log, decisions["document"].drop_nulls(), anchors)
        self._rows: dict[str, dict[str, Row]] = {}
        self._fetch({one.document for one in anchors})
        self._rules_at = cache(self._rules_written_by)

    def followed(self) -> list[Review]:
        return [self._follow(*one) for one in self._reviews]

    def _follow(self, judgement: Judgement, commit: float) -> Review:
        same = judgement.decision if judgement.decision in self._ids else None
        review = Review(judgement, same, covers=self._rules_at(commit) if judgement.fired is None else judgement.fired)
        history, is_decline = self._history, judgement.action == "decline"
        if same and not self._ids[same]:
            return review
        earlier = () if judgement.anchor else self._recovered.get(judgement.decision or "", ())
        known = [(one, salt) for made, one, salt in earlier if made < commit][-1:]
        if not (judgement.anchor or known):
            return review._replace(is_adrift=is_decline and not same)
        anchor, salt = (
            (judgement.anchor, judgement.anchor.salt or judgement.anchor.version) if judgement.anchor else known[0]
        )
        review = review._replace(salt=salt)
        if history.version(anchor.document) != anchor.version and not history.has(anchor.version):
            # A purge or a repair has taken that version.
            return review._replace(is_adrift=is_decline and not same and bool(history.version(anchor.document)))
        if not (row := self._best(review, anchor, commit)):
            return review._replace(decision=None, is_adrift=is_decline and self._may_remain(review, anchor, commit))
        is_reworded = not is_decline and self._is_reworded(judgement, anchor, commit, row)
        return review._replace(decision=row["id"], is_reworded=is_reworded)

    def _may_remain(self, review: Review, anchor: Anchor, commit: float) -> bool:
        """Not if its document was deleted, and none that looks like it has the party or the figure."""
        return any(
            is_own or any(self._may_be(review, row, anchor, is_own=True) for row in self._in(name).values())
            for name, is_own in self._history.homes(anchor, commit, pasted=True)
        )

    def _best(self, review: Review, anchor: Anchor, commit: float) -> Row | None:
        ranked: list[tuple[tuple[int, ...], Row]] = []
        for document, is_own in self._history.homes(anchor, commit):
            candidates = list(self._candidates(review, anchor, document, is_own))
            if len(candidates) == 1 and self._is_beyond_doubt(review, anchor, candidates[0][0]):
                return candidates[0][0]
            for row, distance in candidates:
                kept = sum(unchanged(review, row).values())
                ranked.append(((kept, is_own, -distance, row["id"] == review.decision), row))
            if is_own and any(rank[0] == len(json.loads(review.judgement.seen or "{}")) for rank, _ in ranked):
                break
        return max(ranked, key=lambda one: one[0])[1] if ranked else None

    def _is_beyond_doubt(self, review: Review, anchor: Anchor, row: Row) -> bool:
        """Its document is unchanged, or has a decision under the same key."""
        if self._history.version(row["document"]) == anchor.version:
            return True
        was = self._history.supplied(anchor.document, anchor.version).get(row["id"])
        return bool(was and was["key"] and row["id"] == review.decision)

    def _candidates(self, review: Review, anchor: Anchor, document: str, is_own: bool) -> Iterator[tuple[Row, int]]:
        """The decisions of a document that may be the reviewed one, each with how far it is from that one's place."""
        rows, history = self._in(document), self._history
        version, reviewed = history.version(document) or "", review.judgement.decision or ""
        if version != anchor.version:
            old, new = history.supplied(anchor.document, anchor.version), history.supplied(document, version)
            if (was := old.get(reviewed)) and new and (was["key"] or was["start"] is None):
                for identifier, distance in _successors(reviewed, old, new):
                    if row := rows.get(identifier):
                        has_date = unchanged(review, row).get("decided_at", True)
                        if _may_be_supplied(was, new[identifier], has_date, is_own, document == anchor.document):
                            yield row, distance
                return
        if anchor.start is None or anchor.end is None:
            alike = (row for row in rows.values() if row["start"] is None and all(unchanged(review, row).values()))
            yield from ((row, 0) for row in (*alike, rows.get(reviewed)) if row)
            return
        span = anchor.start, anchor.end
        places = [span] if version == anchor.version else history.revision(anchor.version, version).carried(*span)
        spans = [one for one in places if one]
        for row in (one for one in rows.values() if one["start"] is not None):
            if any(row["start"] < end and start < row["end"] for start, end in spans):
                # A span that runs from a request to its answer is the answer's.
                distance = abs(row["end"] - spans[-1][1])
                if (row["id"] == reviewed and not distance) or self._may_be(review, row, anchor, is_own):
                    yield row, distance

    def _may_be(self, review: Review, row: Row, anchor: Anchor, is_own: bool) -> bool:
        """With another party and other figures, it is another decision, however alike the words."""
        kept = unchanged(review, row)
        has_sum = kept.get("amount", True) and kept.get("percent", True)
        has_party = kept.get("tgt_given", True)
        if not has_party and row["tgt_given"]:
            has_party = _is_named(row["tgt_given"], self._history.text(anchor.version)[anchor.start : anchor.end])
        return (has_party or has_sum) if is_own else has_party and (has_sum or kept.get("decided_at", True))

    def _is_reworded(self, review: Judgement, anchor: Anchor, commit: float, row: Row) -> bool:
        """Its own words, those that it was supplied with, or those of a request that it answers."""
        history, document = self._history, row["document"]
        if (version := history.version(document) or "") != anchor.version:
            was = history.supplied(anchor.document, anchor.version).get(review.decision or "")
            now = history.supplied(document, version).get(row["id"])
            if was and now and not says_the_same(_wording(was), _wording(now)):
                return True
        cited = defaultdict(list)
        for one in (one for one in (row, *(row["evidence"] or ())) if one["start"] is not None):
            cited[one["document"]].append((one["start"], one["end"]))
        own = [] if anchor.start is None or anchor.end is None else [(anchor.start, anchor.end)]
        for name, spans in cited.items():
            old, before = (anchor.version, own) if name == document else (history.version_at(name, commit), [])
            new = history.version(name)
            if old and new and old != new and history.revision(old, new).is_reworded(before, spans):
                return True
        return False

    def _in(self, document: str) -> dict[str, Row]:
        if document not in self._rows:
            self._fetch({document})
        return self._rows[document]

    def _fetch(self, documents: set[str]) -> None:
        self._rows |= {name: {} for name in documents}
        for row in self._decisions.filter(pl.col("document").is_in(list(documents))).iter_rows(named=True):
            self._rows[row["document"]][row["id"]] = row

    def _rules_written_by(self, commit: float) -> Container[str] | None:
        """A review that does not say which rules had fired covers those that had been written."""
        files = [text for made, text in self._policies if made < commit]
        return "\n".join(json.loads(files[-1]).values()) if files else None

    @cached_property
    def _policies(self) -> list[tuple[int, str]]:
        return self._log.read("policies", columns=[COMMIT, "files"]).rows()

    @cached_property
    def _recovered(self) -> dict[str, list[tuple[int, Anchor, str]]]:
        """For ids with no anchor, each place that has had one: its commit, the span, and the decision's words."""
        unanchored = {one.decision: commit for one, commit in self._reviews if not one.anchor}
        # An id seldom changes in a document that was read only once, and one that is still there tells its document.
        documents, gone = self._history.activations["document"], unanchored.keys() - self._ids.keys()
        again = set(documents.filter(documents.is_duplicated()))
        again &= again if gone else {self._ids[one] for one in unanchored}
        places = self._places_of(unanchored, pl.col("document").is_in(list(again)))
        return places if gone <= places.keys() else self._places_of(unanchored)

    def _places_of(self, ids: dict[str | None, float], *where: pl.Expr) -> dict[str, list[tuple[int, Anchor, str]]]:
        """`ids` has the commit before which each is looked for."""
        columns = COMMIT, "document", "version", "chunks"
        chunks = self._log.read("activations", pl.col(COMMIT) < max(ids.values()), *where, columns=columns)
        offset, keys = (pl.col("chunks").struct.field(name) for name in ("start", "keys"))
        uses = chunks.explode("chunks").select(COMMIT, "document", "version", offset=offset, key=keys).explode("key")
        if uses.is_empty():
            return {}
        is_used = pl.col("key").is_in(uses["key"].implode())
        found = self._log.read("extractions", is_used, pl.col("method") != AMOUNTS, columns=["key", "decisions"])
        said = pl.col("decisions").struct.field("start", "end", "text")
        found = found.explode("decisions").select("key", said).drop_nulls()
        spans = uses.join(found, on="key").with_columns(pl.col("start", "end") + pl.col("offset"))
        spans = spans.sort(COMMIT, "start", "end", "key").unique(
            [COMMIT, "document", "start", "end"], keep="first", maintain_order=True
        )
        self._history.load(spans["version"])
        places: dict[str, list[tuple[int, Anchor, str]]] = {}
        occurrences: Counter[tuple[int, str, str]] = Counter()
        for made, document, version, start, end, text in spans.drop("offset", "key").iter_rows():
            occurrences[key := (made, document, self._history.text(version)[start:end])] += 1
            if (identifier := short_id("d", *key[1:], occurrences[key])) in ids:
                places.setdefault(identifier, []).append((made, Anchor(document, version, start, end), text))
        return places


def _is_named(name: str, words: str) -> bool:
    return fuzz.partial_ratio(name.split()[0], words) >= _SAME_NAME


def _wording(supplied: Row) -> str:
    return " ".join([*supplied["supporting_sentences"], supplied["quantitative_data"] or ""])


def _successors(reviewed: str, old: dict[str, Row], new: dict[str, Row]) -> Iterator[tuple[str, int]]:
    """The supplied decision with its key, or else those that were no other before, nor are more like another."""

    def likeness(one: Row, other: Row) -> tuple[bool, int]:
        return bool(one["key"]) and one["key"] == other["key"], sum(one[name] == other[name] for name in one)

    was = old[reviewed]
    if keyed := [(name, 0) for name, one in new.items() if was["key"] and one["key"] == was["key"]]:
        yield from keyed[:1]
    elif equal := [name for name, one in new.items() if one == was]:
        place = [name for name, one in old.items() if one == was].index(reviewed)
        yield from ((name, abs(n - place)) for n, name in enumerate(equal))
    else:
        gone = [one for one in old.values() if one not in new.values()]
        for name, one in new.items():
            if one not in old.values() and likeness(was, one) >= max(likeness(other, one) for other in gone):
                yield name, 0


def _may_be_supplied(was: Row, now: Row, has_date: bool, is_own: bool, has_name: bool) -> bool:
    """Records often share their text and their keys, so the less the document tells, the more the terms must."""
    has_actor, has_party = (_is_named(now[end], was[end]) for end in ("src", "tgt"))
    has_sum = all(was[name] == now[name] for name in ("amount", "percent", "quantitative_data"))
    if was["key"] and was["key"] == now["key"]:
        return (is_own and has_name) or has_party + has_sum + has_date >= 2
    if has_actor + has_party + (was["relation_type"] == now["relation_type"]) < 2:
        return False
    if is_own and has_name:
        return has_party or has_sum
    return has_party and ((has_sum or has_date) if is_own else has_sum and has_date)
