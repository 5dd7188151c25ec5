"""Decisions with their parties, dates and numbers resolved: what the gate judges."""

from collections import defaultdict
from collections.abc import Iterator

from kg_pipeline.consolidation.facts import Ids, entity_of
from kg_pipeline.consolidation.found import Row
from kg_pipeline.consolidation.validity import day_of, resolve_validity
from kg_pipeline.model.dates import resolve
from kg_pipeline.model.ids import short_id
from kg_pipeline.model.quantities import read_quantities


def _wording(decision: Row) -> str:
    return "".join(decision["text"].casefold().split()).rstrip(".")


def without_recaps(decisions: list[Row]) -> list[Row]:
    """A closing list that repeats, word for word, what the minutes recorded earlier is an index, not a decision."""
    topics = defaultdict(set)
    kept = []
    for decision in decisions:
        words = decision["document"], decision["date"], decision["polarity"], _wording(decision)
        if not decision["listed"]:
            topics[words].add(decision["topic"])
        # A list under another topic's heading is about that topic, however alike its words.
        elif topics[words] and (decision["topic"] in topics[words] or not decision["is_subtopic"]):
            continue
        kept.append(decision)
    return kept


def resolve_statements(decisions: list[Row], documents: dict[str, Row]) -> list[Row]:
    statements = list(_resolve(decisions, documents))
    first: dict[tuple[object, ...], str] = {}
    for row in sorted(statements, key=lambda row: row["decided_at"] or "~"):
        same = row["src"], row["tgt"], row["relation_type"], row["polarity"], _wording(row)
        original = first.setdefault(same, row["id"])
        row["restates"] = None if original == row["id"] else original
    return statements


def _resolve(decisions: list[Row], documents: dict[str, Row]) -> Iterator[Row]:
    ids = Ids("d", documents)
    keyed = set()
    for decision in decisions:
        document = documents[decision["document"]]
        identifier = ids.next(decision, *([decision["text"]] if decision["start"] is None else []))
        if decision["key"] and (key := (document["id"], decision["key"])) not in keyed:
            keyed.add(key)
            identifier = short_id("d", *key)
        src = entity_of(decision["src"])
        numbers, unreadable = _numbers(decision)
        day = day_of(decision, documents)
        if written := decision["decided_at"]:
            period = resolve(written, day, prefer="past")
            day = (
                min(period.last, day or period.last)
                if period and period.first != period.last
                else period.first
                if period
                else None
            )
            unreadable += [] if period else ["decided_at"]
        period_of_validity = resolve_validity(decision["valid_from"], decision["valid_until"], day, "nearest")
        yield (
            decision
            | numbers
            | {
                "id": identifier,
                "src": src["id"],
                "tgt": entity_of(decision["tgt"])["id"],
                "decided_at": day.isoformat() if day else None,
                "valid_from": period_of_validity.valid_from,
                "valid_until": period_of_validity.valid_until,
                "unreadable": unreadable + period_of_validity.unreadable,
                "provenance": decision["provenance"] or document["uri"] or document["id"],
                "approved_via": decision["approved_via"] or document["via"],
                # Rules name people in full, whatever the sentence called them.
                "approved_by": src["name"]
                if decision["approved_by"] == decision["src"].name
                else decision["approved_by"],
            }
        )


def _numbers(decision: Row) -> tuple[Row, list[str]]:
    """Each number from the first place that speaks of it: its own field, `quantitative_data`, or the sentences."""
    # The patterns' `quantitative_data` is only an excerpt of the sentences, without the words that explain it.
    stated = None if decision["method"] == "patterns" else decision["quantitative_data"]
    readings = [read_quantities(text) for text in (stated, decision["text"]) if text]
    numbers = {"currency": decision["currency"] or next((one.currency for one in readings if one.currency), None)}
    unreadable = []
    for name in ("amount", "percent"):
        reading = next((one for one in readings if getattr(one, name) is not None or name in one.unreadable), None)
        numbers[name] = decision[name] if decision[name] is not None or not reading else getattr(reading, name)
        if reading and numbers[name] is None:
            unreadable.append(name)
    return numbers, unreadable
