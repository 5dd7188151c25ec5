"""Relations and records between entities."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from kg_pipeline.consolidation.found import Row, Sighting
from kg_pipeline.consolidation.hybrid import combine, unite
from kg_pipeline.consolidation.names import name_key
from kg_pipeline.consolidation.validity import bare_date, day_of, resolve_validity
from kg_pipeline.model.dates import resolve
from kg_pipeline.model.ids import short_id
from kg_pipeline.model.stance import label_words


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
    def claim(relation: Row) -> tuple[str, tuple[str, ...], str]:
        return entity_of(relation["src"])["id"], type_key(relation["type"]), entity_of(relation["tgt"])["id"]

    ids = Ids("r", documents)
    seen = set()
    for group in unite(relations, claim, lambda *_: 0):
        # Named as the keyless methods name it, so that turning a model on changes no id.
        relation, known = combine(group), group[-1]
        identifier = ids.next(known, known["src"].name, known["type"], known["tgt"].name)
        src, _, tgt = claim(relation)
        # A tag or a link is one fact about its document, however often it is written.
        place = relation["document"], None if relation["method"] == "structure" else relation["start"]
        same = place, claim(relation), relation["valid_from"], relation["valid_until"]
        if same in seen or (src == tgt and relation["method"] != "manual"):
            continue
        seen.add(same)
        # One method's silence about an ending does not undo another's reading of it.
        day, ended = day_of(relation, documents), any(one["ended"] for one in group)
        period = resolve_validity(relation["valid_from"], relation["valid_until"], day, "past", ended=ended)
        resolved = {"id": identifier, "src": src, "type": known["type"], "tgt": tgt}
        yield relation | period._asdict() | resolved | {"stated_at": day and day.isoformat(), "ended": ended}


@lru_cache(maxsize=4096)
def type_key(label: str) -> tuple[str, ...]:
    return tuple(word.removesuffix("s") for word in label_words(label).split()) or (label,)


def resolve_records(records: list[Row], documents: dict[str, Row]) -> list[Row]:
    ids = Ids("t", documents)
    kept: dict[tuple[object, ...], Row] = {}
    for group in unite(records, lambda record: record["kind"], _same_owner):
        record, identifier = combine(group), ids.next(group[-1])
        owner = entity_of(record["owner"]) if record["owner"] else None
        when = "due" if record["kind"] == "Task" else "when"
        fields = {"owner": owner["name"] if owner else None, when: None}
        # The patterns go last, as they see a ticked box, and copy a date without the words around it.
        for one in group:
            fields |= {name: value for name, value in json.loads(one["fields"]).items() if value}
        # "Redfinch will send alerts" describes a system; with a date, it is a promise whoever makes it.
        if not record["marked"] and owner and owner["type"] != "person" and not fields[when]:
            continue
        if written := fields[when]:
            period = resolve(bare_date(written), day_of(record, documents))
            day = period and (period.last if when == "due" else period.first)
            fields |= {when: day.isoformat() if day else None, f"{when}_as_written": written}
        # Minutes repeat their actions in a closing list.
        title = name_key(group[-1]["title"])
        same = record["document"], record["kind"], owner and owner["id"], title, fields[when], fields.get("status")
        resolved = {"id": identifier, "class": record["kind"], "owner": owner and owner["id"]}
        kept.setdefault(same, record | resolved | {"fields": json.dumps(fields, ensure_ascii=False, sort_keys=True)})
    return list(kept.values())


def _same_owner(one: Row, other: Row) -> float:
    if not one["owner"] or not other["owner"]:
        return 0
    return 1 if entity_of(one["owner"]) is entity_of(other["owner"]) else -1
