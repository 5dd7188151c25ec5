"""Relations' free-text labels mapped onto the ontology's link types."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache

from kg_pipeline.config.ontology import SINGLE_ENDS, Ontology
from kg_pipeline.extract.llm.answers import label_of
from kg_pipeline.resolve.findings import Row
from kg_pipeline.resolve.hybrid import combine, unite
from kg_pipeline.resolve.relations import type_key
from kg_pipeline.schema.judgements import Judgement
from kg_pipeline.text.labels import label_key

_BUILT_IN = {"OWNS": "src", "REPORTS_TO": "tgt"}


def link_finder(ontology: Ontology) -> Callable[[str], tuple[str, bool] | None]:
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
    find = link_finder(ontology)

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
    find = link_finder(ontology)

    def mapped(one: Judgement) -> Judgement:
        if not one.relation or not (meaning := find(one.relation)):
            return one
        name, is_turned = meaning
        return replace(one, relation=name, left=one.right, right=one.left) if is_turned else replace(one, relation=name)

    return [mapped(one) for one in judgements]


def misfits(relations: list[Row], entities: Iterable[Row], ontology: Ontology) -> set[str]:
    """The ids of the relations that a closed world keeps out of the graph for the type of an end."""
    if ontology.world != "closed":
        return set()
    links, types = ontology.stated_links, {entity["id"]: entity["type"] for entity in entities}
    return {
        row["id"]
        for row in relations
        if (link := links.get(row["type"]))
        and not (ontology.allows(types[row["src"]], link.src) and ontology.allows(types[row["tgt"]], link.tgt))
    }


def single_valued(ontology: Ontology) -> dict[str, str]:
    """For a type of relation, the end that has one value at a time: "src", "tgt" or "both"."""
    # A link that only adds labels or types to a built-in one keeps its one value at a time.
    declared = {type_key(name) for name, link in ontology.links.items() if "cardinality" in link.model_fields_set}
    ends = {name: end for name, end in _BUILT_IN.items() if type_key(name) not in declared}
    for name, link in ontology.stated_links.items():
        if single := SINGLE_ENDS[link.cardinality]:
            ends[name] = "both" if len(single) == 2 else single[0]
    return ends
