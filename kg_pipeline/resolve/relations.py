"""Relations between entities."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache

from kg_pipeline.resolve.findings import Row, Sighting
from kg_pipeline.resolve.hybrid import combine, unite
from kg_pipeline.resolve.validity import day_of, resolve_validity
from kg_pipeline.schema.ids import short_id
from kg_pipeline.text.stance import label_words


class Ids:
    """A fact's id hashes its document, its words and which occurrence of them it is, so an edit elsewhere spares it."""

    def __init__(self, prefix: str, documents: Mapping[str, Row]) -> None:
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


def resolve_relations(relations: list[Row], documents: Mapping[str, Row]) -> Iterator[Row]:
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
        if relation["type"] == "ATTENDED" and relation["tgt"].type == "document":
            # So is a speaker's presence, however often they speak.
            place = relation["document"], relation["date"]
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
