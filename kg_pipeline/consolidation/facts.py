"""Relations and records between entities."""

import json
from collections import Counter
from collections.abc import Iterator

from kg_pipeline.consolidation.found import Row, Sighting
from kg_pipeline.consolidation.names import name_key
from kg_pipeline.consolidation.validity import day_of, resolve_validity
from kg_pipeline.model.dates import resolve
from kg_pipeline.model.ids import short_id


class Ids:
    """A fact's id hashes its document, its words and which occurrence of them it is, so an edit elsewhere spares it."""

    def __init__(self, prefix: str, documents: dict[str, Row]) -> None:
        self._prefix = prefix
        self._documents = documents
        self._seen: Counter[tuple[object, ...]] = Counter()

    def next(self, fact: Row, *more: object) -> str:
        text = self._documents[fact["document"]]["text"]
        key = fact["document"], "" if fact["start"] is None else text[fact["start"] : fact["end"]], *more
        self._seen[key] += 1
        return short_id(self._prefix, *key, self._seen[key])


def entity_of(end: Sighting) -> Row:
    entity = end.best.entity
    assert entity is not None, "entities are grouped before facts are resolved"
    return entity


def resolve_relations(relations: list[Row], documents: dict[str, Row]) -> Iterator[Row]:
    ids = Ids("r", documents)
    seen = set()
    for relation in relations:
        identifier = ids.next(relation, relation["src"].name, relation["type"], relation["tgt"].name)
        src, tgt = entity_of(relation["src"])["id"], entity_of(relation["tgt"])["id"]
        # A tag or a link is one fact about its document, however often it is written.
        place = None if relation["method"] == "structure" else relation["start"]
        same = relation["document"], place, src, relation["type"], tgt
        if same in seen or (src == tgt and relation["method"] != "manual"):
            continue
        seen.add(same)
        anchor = day_of(relation, documents)
        valid_from, valid_until, _ = resolve_validity(relation["valid_from"], relation["valid_until"], anchor, "past")
        yield relation | {
            "id": identifier,
            "src": src,
            "tgt": tgt,
            "valid_from": valid_from,
            "valid_until": valid_until,
        }


def resolve_records(records: list[Row], documents: dict[str, Row]) -> list[Row]:
    ids = Ids("t", documents)
    kept: dict[tuple[object, ...], Row] = {}
    for record in records:
        identifier = ids.next(record)
        owner = entity_of(record["owner"]) if record["owner"] else None
        fields = {"owner": owner["name"] if owner else None, "due": None} | json.loads(record["fields"])
        # "Redfinch will send alerts" describes a system; with a date, it is a promise whoever makes it.
        if not record["marked"] and owner and owner["type"] != "person" and not fields["due"]:
            continue
        if written := fields["due"]:
            due = resolve(written, day_of(record, documents))
            fields |= {"due": due.last.isoformat() if due else None, "due_as_written": written}
        # Minutes repeat their actions in a closing list.
        same = (
            record["document"],
            record["kind"],
            owner and owner["id"],
            name_key(record["title"]),
            fields["due"],
            fields["status"],
        )
        resolved = {"id": identifier, "class": record["kind"], "owner": owner and owner["id"]}
        kept.setdefault(same, record | resolved | {"fields": json.dumps(fields, ensure_ascii=False, sort_keys=True)})
    return list(kept.values())
