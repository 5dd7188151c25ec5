"""Records, with their fields read. What a document says twice is one record."""

import json
import re
from collections.abc import Container, Hashable, Mapping
from datetime import date

from kg_pipeline.config.ontology import DONE, Ontology, Property, RecordClass, Value
from kg_pipeline.resolve.decisions import topic_of
from kg_pipeline.resolve.findings import Row
from kg_pipeline.resolve.matching.names import name_key
from kg_pipeline.resolve.overlaps import combine, unite
from kg_pipeline.resolve.relations import Ids, entity_of
from kg_pipeline.resolve.validity import bare_date, day_of
from kg_pipeline.text.dates import resolve

_SLIGHT = frozenset(("a", "an", "the", "our", "my", "by", "on", "before", "over", "out", "up", "please", "due"))
_PRONOUNS = frozenset(("it", "that", "this", "them", "those", "you"))
_IRREGULAR = {"sent": "send", "wrote": "write", "written": "write", "paid": "pay", "built": "build"}


def resolve_records(
    records: list[Row], documents: Mapping[str, Row], ontology: Ontology, places: Container[tuple[str, str]] = ()
) -> list[Row]:
    """`records` are in the order of their documents' text, so that a later value replaces an earlier one.

    `places` has each document with every name that it uses for a location.
    """
    ids = Ids("t", documents)
    kept: dict[str, list[Row]] = {}
    known: dict[Hashable, Row] = {}
    for group in unite(records, lambda record: record["kind"], _same_owner):
        record = combine(group)
        kind, earlier = record["kind"], kept.setdefault(record["document"], [])
        owner = entity_of(record["owner"]) if record["owner"] else None
        record |= {"class": kind, "owner": owner and owner["id"]}
        if kind == DONE:
            _close(record, earlier)
            continue
        own = ontology.records.get(kind)
        record["id"], written = ids.next(group[-1]), _written(group, places)
        # "Redfinch will send alerts" describes a system; with a date, it is a promise whoever makes it.
        if not record["marked"] and owner and owner["type"] != "person" and not written.get("due"):
            continue
        record["fields"] = {"owner": owner and owner["name"]} | _read(kind, own, written, day_of(record, documents))
        keys = [(record["document"], kind, _identity(record, one["title"], own)) for one in reversed(group)]
        first = next((known[key] for key in keys if key in known and not _recurs(known[key], record)), None)
        if first:
            _update(first, record)
        else:
            earlier.append(record)
        known |= dict.fromkeys(keys, first or record)
    return [
        record | topic_of(record) | {"fields": json.dumps(record["fields"], ensure_ascii=False, sort_keys=True)}
        for group in kept.values()
        for record in group
    ]


def _same_owner(one: Row, other: Row) -> float:
    if not one["owner"] or not other["owner"]:
        return 0
    return 1 if entity_of(one["owner"]) is entity_of(other["owner"]) else -1


def _written(group: list[Row], places: Container[tuple[str, str]]) -> dict[str, str]:
    # The patterns go last, as they see a ticked box, and copy a date without the words around it.
    written = {name: value for one in group for name, value in json.loads(one["fields"]).items() if value}
    if group[0]["kind"] == "Event" and (group[0]["document"], name := written.pop("named_after", "")) in places:
        written.setdefault("where", name)
    return written


def _read(kind: str, own: RecordClass | None, written: dict[str, str], day: date | None) -> Row:
    """A value that cannot be read as its type is null, and is kept as written beside it."""
    if own:
        fields: Row = {}
        for name, one in own.fields.items():
            fields[name] = _typed(one, written[name], day) if name in written else None
            if name in written and fields[name] != written[name]:
                fields[f"{name}_as_written"] = written[name]
        return fields
    when = "due" if kind == "Task" else "when"
    fields = {"Task": {"due": None}, "Event": {"when": None, "where": None}}.get(kind, {}) | written
    if when in written:
        period = resolve(bare_date(written[when]), day)
        read = period and (period.last if when == "due" else period.first).isoformat()
        fields |= {when: read, f"{when}_as_written": written[when]}
    return fields


def _typed(field: Property, written: str, day: date | None) -> Value | None:
    if field.type == "date":
        period = resolve(bare_date(written), day)
        return period.last.isoformat() if period else None
    try:
        value = field.read(written)
    except ValueError:
        return None
    if not isinstance(value, float):
        return value
    if (field.min is not None and value < field.min) or (field.max is not None and value > field.max):
        return None
    return int(value) if field.type == "integer" else value


def _identity(record: Row, title: str, own: RecordClass | None) -> Hashable:
    fields = record["fields"]
    if own:
        value = fields.get(own.identity)
        value = fields.get(f"{own.identity}_as_written") if value is None else value
        if value is None:
            return "title", name_key(title)
        return own.identity, name_key(value) if isinstance(value, str) else value
    words = _gist(title, fields)
    if record["class"] == "Task":
        # "Send it" says too little to be the same task on another day.
        return record["owner"], words, fields["due"] if _PRONOUNS.intersection(words) else None
    # So does "Workshop".
    return words, fields.get("when") if len(words) < 2 or "next" in words else None


def _gist(title: str, fields: Row) -> tuple[str, ...]:
    """A title's words without its date, which may change while the thing stays the same."""
    if written := fields.get("due_as_written") or fields.get("when_as_written"):
        title = title.replace(bare_date(written), " ")
    return tuple(word for word in name_key(title).split() if word not in _SLIGHT)


def _recurs(first: Row, later: Row) -> bool:
    """Work that was done, and is open under another heading, is to be done again."""
    states = first["fields"].get("status"), later["fields"].get("status")
    is_elsewhere = any(first.get(name) != later.get(name) for name in ("topic", "date"))
    return later["class"] == "Task" and states == ("done", "open") and is_elsewhere


def _update(first: Row, later: Row) -> None:
    fields = first["fields"]
    for name, value in later["fields"].items():
        written = f"{name}_as_written"
        # A recap that lists a task again does not reopen it.
        is_default = (later["class"], name, value) == ("Task", "status", "open") and fields[name] == "done"
        if (value is not None or written in later["fields"]) and not is_default:
            fields.pop(written, None)
            fields[name] = value
    first["title"] = later["title"]
    first["owner"] = later["owner"] or first["owner"]
    first["evidence"] = [*first["evidence"], *later["evidence"]]


def _close(done: Row, earlier: list[Row]) -> None:
    verb, *things = _gist(done["title"], {}) or ("",)
    for task in reversed(earlier):
        if task["class"] == "Task" and task["owner"] == done["owner"]:
            its_verb, *its_things = _gist(task["title"], task["fields"]) or ("",)
            is_same = _IRREGULAR.get(verb) == its_verb or re.fullmatch(rf"{re.escape(its_verb)}\w?e?d", verb)
            shared = min(len(things), len(its_things))
            if is_same and shared and things[:shared] == its_things[:shared] and things[0] not in _PRONOUNS:
                task["fields"]["status"] = "done"
                task["evidence"] = [*task["evidence"], *done["evidence"]]
                return
