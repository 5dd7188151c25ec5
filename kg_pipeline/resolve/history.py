"""How the decisions on one topic follow each other: a later one may restate, amend, reverse or settle an earlier one.

A wrong link hides a decision that still stands, so two are linked only where their words leave little doubt.
"""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from kg_pipeline.extract.phrases import names_in
from kg_pipeline.resolve.findings import REQUEST, Placed, Row, is_settled
from kg_pipeline.schema.judgements import DECISION, Judgement
from kg_pipeline.text import english
from kg_pipeline.text.date_forms import dates_in
from kg_pipeline.text.statements import stems, title_of

LINKS = ("restates", "amends", "reverses", "settles")
_LOOKED_BACK = 50
_AGAINST = re.compile(
    r"(?i)\b(?:drop(?:s|ped|ping)?|remov(?:e[sd]?|ing)|cancel\w*|revert\w*|revok\w+|scrap\w*|stop\w*|exclud\w+|abandon\w*"
    r"|withdraw\w*|rescind\w*|against)\b"
)
_CHOOSES = re.compile(
    r"(?i)\b(?:us(?:e|es|ing)|cho+sen?|pick(?:ed)?|adopt\w*|(?:go|goes|going|went)\s+with|stays?\s+on|runs?\s+on)\b"
)
_SWITCHES = re.compile(
    r"(?i)\b(?:(?:mov|switch|migrat|chang)\w*\s+(?:\w+\s+){0,4}?to|instead|after\s+all|replac\w+|now\s+use)\b"
)
_ADJUSTS = re.compile(
    r"(?i)\b(?:rais|increas|lower|reduc|cut|bump|extend|push|postpon|amend|revis|chang|mov|correct|instead)\w*"
)
_ASIDE = re.compile(r"(?i)[,;]?\s+(?:because|since|as\s+(?:it|we|they)|due\s+to|given\s+that|so\s+that)\b.*")
_REPLACED = re.compile(
    r"(?i)\b(?:instead\s+of|rather\s+than|in\s+place\s+of|from(?=\s+\S+\s+to\b)|,\s*not)\s+((?:the\s+)?\S+)"
)
_PROCEDURE = frozenset(stems("yes ok okay fine lgtm ship sounds good great objection none off"))


class _Claim(NamedTuple):
    row: Row
    words: frozenset[str]
    """What it says of its topic."""
    replaced: frozenset[str]
    is_for: bool
    values: tuple[object, ...]
    names_topic: bool
    is_a_choice: bool
    """It says no more than one name, as of a tool or a vendor."""


def with_history(
    statements: list[Row], documents: Mapping[str, Row], judgements: Sequence[Judgement], places: Container[str]
) -> list[Row]:
    """With the columns in `LINKS`, and `superseded_by`. `places` has the names of locations."""
    by_topic = defaultdict(list)
    for row in statements:
        row |= {name: row.get(name) for name in (*LINKS, "superseded_by")}
        if row["topic"] and row.get("answered") != "REJECT":
            by_topic[row["topic"]].append(row)
    _link_requests(statements)
    for rows in (rows for rows in by_topic.values() if len(rows) > 1):
        claims = [_claim(row, places) for row in sorted(rows, key=lambda row: _moment(row, documents))]
        for n, later in enumerate(claims):
            earlier = (
                one for one in claims[max(n - _LOOKED_BACK, 0) : n][::-1] if _precedes(one.row, later.row, documents)
            )
            _link(later, earlier)
    by_id = {row["id"]: row for row in statements}
    _judge(by_id, judgements)
    _supersede(statements, by_id)
    return statements


def _judge(by_id: Mapping[str, Row], judgements: Sequence[Judgement]) -> None:
    for one in judgements:
        if one.relation and one.right and one.left and one.left.type == DECISION:
            later, earlier = (by_id.get(side.name) for side in one.sides)
            if later and earlier:
                later |= {name: None for name in LINKS if later[name] == earlier["id"]}
                later |= {one.relation.lower(): earlier["id"]} if one.action == "assert" else {}


def _moment(row: Row, documents: Mapping[str, Row]) -> tuple[str, str, str, int]:
    published = (documents[row["document"]]["published_at"] if row["document"] else row["at"]) or ""
    return row["decided_at"] or "", published, row["document"] or "", row["start"] or 0


def _precedes(one: Row, other: Row, documents: Mapping[str, Row]) -> bool:
    """Of two documents, only their dates say which came first."""
    if one["document"] and one["document"] == other["document"]:
        return True
    first, second = (_moment(row, documents)[:2] for row in (one, other))
    return bool(first[0]) and (first[0] < second[0] or (first < second and "T" in first[1]))


def _link_requests(statements: list[Row]) -> None:
    """An answer settles the proposal that it cites, whatever their topics."""
    proposals = Placed(row for row in statements if not is_settled(row))
    for row in filter(is_settled, statements):
        asked = (
            one["id"] for cited in row["evidence"] if cited["method"] == REQUEST for one in proposals.overlapping(cited)
        )
        row["settles"] = next(asked, None)


def _claim(row: Row, places: Container[str]) -> _Claim:
    said = _ASIDE.sub(
        "", " ".join(title_of(one) if len(one) < 100 else one for one in row["supporting_sentences"][:2]) or row["text"]
    )
    dates = [date[0] for date in dates_in(said)]
    replaced = " ".join(_REPLACED.findall(said))
    rest = _REPLACED.sub(" ", said)
    topic, everything = stems(row["topic_name"]), stems(rest)
    others = stems(" ".join([*dates, row["src_given"] or "", *_ADJUSTS.findall(said)]))
    main = re.split(r",? (?:but|if|unless|until|which)\b", rest)[0]
    is_negated = row["polarity"] == "denied" or bool(english.NEGATION.search(main) and not row.get(REQUEST))
    # "We will not drop it" is for it, and "we drop it", which may be logged as denied, against.
    is_for = bool(english.NEGATION.search(main)) if _AGAINST.search(main) else not is_negated
    values = row["amount"], row["percent"], row["valid_until"] or tuple(dates)
    words, names = (
        everything - topic - others - _PROCEDURE,
        [rest[one.start : one.end] for one in names_in(rest, 0, len(rest))],
    )
    is_a_name = len(words) == 1 or (bool(words) and any(words == stems(name) for name in names))
    is_a_choice = is_a_name and not any(name in places for name in names)
    return _Claim(row, words, stems(replaced), is_for, values, not topic.isdisjoint(everything), is_a_choice)


def _link(later: _Claim, earlier: Iterable[_Claim]) -> None:
    """To the nearest earlier claim of the same thing, and the nearest proposal of it."""
    if not is_settled(later.row) or later.row["relation_type"] in ("DEFERS", "ESCALATES"):
        return
    for one in earlier:
        if not is_settled(one.row):
            if not later.row["settles"] and _are_alike(one, later) and _agree(one.values[:2], later.values[:2]):
                later.row["settles"] = one.row["id"]
        elif one.row["relation_type"] not in ("DEFERS", "ESCALATES") and (link := _link_of(one, later)):
            later.row[link] = later.row[link] or one.row["id"]
            if link != "restates":
                later.row["restates"] = None
            return


def _are_alike(one: _Claim, other: _Claim) -> bool:
    if not ((one.names_topic and other.names_topic) or (one.words and other.words)):
        return False
    numbers = [{word for word in claim.words if word[0].isdigit()} for claim in (one, other)]
    if all(numbers) and numbers[0] != numbers[1]:
        return False
    return len(one.words & other.words) >= 0.6 * len(one.words | other.words)


def _agree(earlier: tuple[object, ...], later: tuple[object, ...]) -> bool:
    return all(not new or new == old for old, new in zip(earlier, later, strict=True))


def _link_of(earlier: _Claim, later: _Claim) -> str | None:
    is_new_choice = earlier.is_for and later.is_for and earlier.words and earlier.words.isdisjoint(later.words)
    if is_new_choice and not later.replaced.isdisjoint(earlier.words):
        return "reverses"
    is_brief = earlier.is_a_choice and later.is_a_choice
    was_chosen = _CHOOSES.search(earlier.row["text"]) or _SWITCHES.search(earlier.row["text"])
    if is_new_choice and is_brief and was_chosen and _SWITCHES.search(later.row["text"]):
        return "reverses"
    if not _are_alike(earlier, later):
        return None
    is_same_sum = _agree(earlier.values[:2], later.values[:2])
    if earlier.is_for != later.is_for:
        # Refusing one purchase from a vendor does not undo another.
        is_another = any(earlier.values[:2]) and not any(later.values[:2]) and not _AGAINST.search(later.row["text"])
        is_answer = earlier.row.get(REQUEST) or later.row.get(REQUEST)
        return "reverses" if is_same_sum and not is_another and not (is_answer and not any(later.values[:2])) else None
    if _agree(earlier.values, later.values):
        return "restates" if earlier.words == later.words and not any(earlier.values[:2]) else None
    is_both = all(bool(old) == bool(new) for old, new in zip(earlier.values[:2], later.values[:2], strict=True))
    return "amends" if later.is_for and is_both and _ADJUSTS.search(later.row["text"]) else None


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
