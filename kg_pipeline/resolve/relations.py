"""Relations between entities: found, linked between documents, asserted or retracted, and typed by the ontology."""

import json
import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import cache, lru_cache, partial
from itertools import accumulate, product

import polars as pl

from kg_pipeline.config.ontology import SINGLE_ENDS, Ontology
from kg_pipeline.extract.llm.answers import label_of
from kg_pipeline.resolve.entities import Entities
from kg_pipeline.resolve.findings import Found, Row, Sighting
from kg_pipeline.resolve.library import Library
from kg_pipeline.resolve.overlaps import combine, unite
from kg_pipeline.resolve.tallies import Tallies
from kg_pipeline.resolve.validity import Validity, day_of, resolve_validity
from kg_pipeline.schema.ids import short_id
from kg_pipeline.schema.judgements import Judgement, Side
from kg_pipeline.schema.tables import table
from kg_pipeline.sources.properties import declared
from kg_pipeline.text.stance import label_key, label_words

ASSERTED = "asserted"

_LINKS = ("wikilink", "attachment", "path")
_SUFFIXES = ("", ".md", ".markdown", ".txt")

_SINGLE_VALUED = {"OWNS": "src", "REPORTS_TO": "tgt"}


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


def with_judged_facts(
    relations: pl.DataFrame, judgements: Sequence[Judgement], entities: Entities, exact: pl.Series, ontology: Ontology
) -> pl.DataFrame:
    """With what people asserted, and without what they retracted. Of two judgements on one fact, the later stands.

    `exact` has the ids of the documents, tags, folders and URLs that exist.
    """

    def meanings(side: Side) -> set[str]:
        """New documents may have given the name's mentions to fuller names."""
        found = (entities.of_side(side), *entities.holding_mentions_of(side))
        return {side.entity} if side.entity else {entity["id"] for entity in found if entity}

    def id_of(side: Side) -> str:
        return side.entity or (entities.of_side(side) or entities.create(side))["id"]

    def claim(judgement: Judgement) -> tuple[object, ...]:
        src, tgt = (side.entity or entities.clusters.of_side(side) for side in judgement.sides)
        return src, type_key(judgement.relation or ""), tgt

    standing: dict[tuple[object, ...], list[Judgement]] = {}
    retracted: set[tuple[str, str, str]] = set()
    for judgement in on_links(judgements, ontology):
        if judgement.action == "assert":
            standing.setdefault(claim(judgement), []).append(judgement)
        elif judgement.action == "retract":
            standing.pop(claim(judgement), None)
            sources, targets = map(meanings, judgement.sides)
            retracted.update(product(sources, [" ".join(type_key(judgement.relation or ""))], targets))
    if retracted:
        facts = pl.DataFrame(list(retracted), ["src", "kind", "tgt"], orient="row")
        relations = relations.join(
            facts,
            left_on=["src", kinds_of(relations), "tgt"],
            right_on=facts.columns,
            how="anti",
            maintain_order="left",
        )
    asserted = []
    for judgement in (one for group in standing.values() for one in group):
        if all(side.entity in exact for side in judgement.sides if side.entity):
            src, tgt = map(id_of, judgement.sides)
            asserted.append(_row(judgement) | {"src": src, "tgt": tgt})
    return pl.concat([relations, table("kept_relations", relabelled(asserted, ontology))])


def kinds_of(relations: pl.DataFrame) -> pl.Expr:
    """`type_key` for each row."""
    kinds = {label: " ".join(type_key(label)) for label in relations["type"].unique()}
    return pl.col("type").replace(kinds)


def validity_of(judgement: Judgement) -> Validity:
    return resolve_validity(judgement.valid_from, judgement.valid_until, date.fromisoformat(judgement.at[:10]), "past")


def _row(judgement: Judgement) -> Row:
    found_by = {"method": "manual", "model": ASSERTED, "evidence": [], "confidence": 1.0}
    row = {"id": short_id("r", judgement.id), "type": judgement.relation, "stated_at": judgement.at[:10]}
    return row | found_by | dict.fromkeys(("document", "start", "end")) | validity_of(judgement)._asdict()


def resolve_links(found: Found, documents: Library, tallies: Tallies) -> Found:
    """Point each link at one of all the `documents`. A wikilink with no note names a thing; a broken path, nothing."""
    by_ending, by_alias = cache(partial(_by_ending, documents)), cache(partial(_by_alias, documents.frame))

    def target_of(link: str) -> str | None:
        kind, folder, name = json.loads(link)
        scheme, gap, folder = folder.rpartition("://")
        path = scheme + gap + posixpath.normpath(posixpath.join(folder, name)).lstrip("/")
        targets = [path + suffix for suffix in _SUFFIXES if path + suffix in documents]
        if kind != "path":
            targets = targets or by_ending().get(name.casefold()) or by_alias().get(name.casefold(), [])
        return next(iter(targets), None)

    follow, broken = tallies.question("links", target_of), set()
    for link in (one for one in found.sightings if one.method == "structure" and one.type in _LINKS):
        if target := follow(link.document, json.dumps([link.type, posixpath.dirname(link.document), link.name])):
            link.name, link.type, link.start, link.end = target, "document", None, None
        elif link.type == "wikilink":
            link.type, link.confidence = None, 0.0
        else:
            broken.add(link)
    return found._replace(
        sightings=[sighting for sighting in found.sightings if sighting not in broken],
        relations=[relation for relation in found.relations if relation["tgt"] not in broken],
    )


def _by_alias(documents: pl.DataFrame) -> dict[str, list[str]]:
    index, having = (
        defaultdict(list),
        documents[["id", "metadata"]].filter(pl.col("metadata").str.contains("(?i)alias")),
    )
    for document, metadata in sorted(having.iter_rows(), key=lambda row: (row[0].count("/"), row[0])):
        aliases = declared(json.loads(metadata), "aliases", "alias") or []
        for alias in aliases if isinstance(aliases, list) else str(aliases).split(","):
            index[str(alias).strip().casefold()].append(document)
    return index


def _by_ending(documents: Iterable[str]) -> dict[str, list[str]]:
    """Documents by every ending of their path, as a wikilink may give any. Notes come first, then the shallowest."""
    index = defaultdict(list)
    for document in sorted(documents, key=lambda path: (not path.endswith(_SUFFIXES[1:]), path.count("/"), path)):
        for path in {document.casefold(), posixpath.splitext(document)[0].casefold()}:
            parts = path.split("/")
            for n in range(len(parts)):
                index["/".join(parts[n:])].append(document)
    return index


def _link_finder(ontology: Ontology) -> Callable[[str], tuple[str, bool] | None]:
    """From a label to the link that it means, and whether it says it from the other end."""
    meanings: dict[str, tuple[str, bool]] = {}
    for name, link in sorted(ontology.stated_links.items()):
        meanings |= dict.fromkeys((name, *link.labels), (name, False))
        if link.inverse:
            its_labels = ontology.links[link.inverse].labels if link.inverse in ontology.links else []
            meanings |= dict.fromkeys((link.inverse, *its_labels), (name, True))
    # The extractors write WORKS_AT for "works for", so that label has to catch it, unless another link claims it.
    by_key = {label_key(label_of(label)): meaning for label, meaning in meanings.items()}
    by_key |= {label_key(label): meaning for label, meaning in meanings.items()}
    return cache(lambda label: by_key.get(label_key(label)))


def relabelled(relations: list[Row], ontology: Ontology) -> list[Row]:
    """A row that is mapped keeps what was written in `label`, and says whether it `is_symmetric`."""
    if not ontology.links:
        return relations
    find = _link_finder(ontology)

    def mapped(row: Row) -> Row:
        # A note's TAGGED is no tense of a link called TAGS.
        is_reserved = row["method"] == "structure" and row["type"] not in ontology.links
        if row.get("label") or is_reserved or not (meaning := find(row["type"])):
            return row
        name, is_turned = meaning
        ends = {"src": row["tgt"], "tgt": row["src"]} if is_turned else {}
        return row | ends | {"type": name, "label": row["type"], "is_symmetric": ontology.links[name].symmetric}

    def claim(row: Row) -> object:
        return (row["src"], row["type"], row["tgt"]) if row.get("label") else row["id"]

    return [_as_one(group) for group in unite([mapped(row) for row in relations], claim, lambda *_: 0)]


def _as_one(group: list[Row]) -> Row:
    """Two methods' labels for the same words may turn out to be one link. The id is the keyless method's."""
    if len(group) == 1:
        return group[0]
    evidence = [one for row in group for one in row["evidence"]]
    return combine(group) | {"id": group[-1]["id"], "evidence": evidence, "ended": any(row["ended"] for row in group)}


def on_links(judgements: Sequence[Judgement], ontology: Ontology) -> list[Judgement]:
    """Assertions and retractions in the links' own terms, so that one made before a label was mapped still applies."""
    find = _link_finder(ontology)

    def mapped(one: Judgement) -> Judgement:
        if not one.relation or not one.right or not (meaning := find(one.relation)):
            return one
        name, is_turned = meaning
        return replace(one, relation=name, left=one.right, right=one.left) if is_turned else replace(one, relation=name)

    return [mapped(one) for one in judgements]


def misfits(relations: pl.DataFrame, entities: pl.DataFrame, ontology: Ontology) -> pl.Series:
    """Whether a closed world keeps each relation out of the graph for the type of an end."""
    if ontology.world != "closed":
        return pl.repeat(False, relations.height, eager=True)
    return has_wrong_end(relations, entities, ontology)


def has_wrong_end(relations: pl.DataFrame, entities: pl.DataFrame, ontology: Ontology) -> pl.Series:
    """Whether each relation has an entity at an end that its link does not allow there."""
    links = ontology.stated_links
    linked = relations.select("src", "type", "tgt").with_row_index().filter(pl.col("type").is_in(list(links)))
    typed = linked.with_columns(
        entities["type"].gather(rows).alias(rows.name) for rows in entity_places(entities, linked["src"], linked["tgt"])
    )
    wrong = [
        (src, name, tgt)
        for src, name, tgt in typed.select("src", "type", "tgt").unique().iter_rows()
        if not (ontology.allows(src, links[name].src) and ontology.allows(tgt, links[name].tgt))
    ]
    found = typed.join(pl.DataFrame(wrong, typed.drop("index").schema, orient="row"), on=["src", "type", "tgt"])
    return pl.repeat(False, relations.height, eager=True).scatter(found["index"], True)


def entity_places(entities: pl.DataFrame, *ids: pl.Series) -> list[pl.Series]:
    """For each id, its entity's place, or null. A join on the ids themselves takes five times as long."""
    wanted = pl.concat(ids).hash()
    known = entities.select(pl.col("id").hash()).with_row_index().filter(pl.col("id").is_in(wanted.implode()))
    rows = wanted.to_frame("id").join(known.unique("id"), on="id", how="left", maintain_order="left")["index"]
    return [
        rows.slice(start, len(one)).alias(one.name)
        for one, start in zip(ids, accumulate(map(len, ids), initial=0), strict=False)
    ]


def single_valued(ontology: Ontology) -> dict[str, str]:
    """For a type of relation, the end that has one value at a time: "src", "tgt" or "both"."""
    # A link that only adds labels or types to a built-in one keeps its one value at a time.
    declared = {type_key(name) for name, link in ontology.links.items() if "cardinality" in link.model_fields_set}
    ends = {name: end for name, end in _SINGLE_VALUED.items() if type_key(name) not in declared}
    for name, link in ontology.stated_links.items():
        if single := SINGLE_ENDS[link.cardinality]:
            ends[name] = "both" if len(single) == 2 else single[0]
    return ends
