"""Entities from marked texts, without a workspace."""

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.resolve.clusters import Clusters
from kg_pipeline.resolve.entities import Entities
from kg_pipeline.resolve.findings import Sighting, table_of
from kg_pipeline.resolve.library import Library
from kg_pipeline.resolve.matching.blocking import BLOCK_ORDER, blocks_of, candidates
from kg_pipeline.resolve.matching.distinct import distinct_names
from kg_pipeline.resolve.matching.introductions import introductions_in
from kg_pipeline.resolve.matching.names import Use
from kg_pipeline.resolve.matching.scores import Surroundings, score_names
from kg_pipeline.schema import tables
from kg_pipeline_tests.folders import marked


class Grouped:
    """Each text is a document that marks its mentions as [Isbet|person]."""

    def __init__(self, *texts, threshold=0.85, judgements=(), shuffle=None):
        lines = {f"d{n:03}": marked(text) for n, text in enumerate(texts)}
        library = Library(tables.table("documents", ({"id": name, **line} for name, line in lines.items())))
        self.sightings = [
            Sighting(name, line["text"][m["start"] : m["end"]], m["type"], m["start"], m["end"], 1.0, "manual")
            for name, line in lines.items()
            for m in line["mentions"]
        ]
        given = shuffle(self.sightings) if shuffle else self.sightings
        self.names, ids = distinct_names(table := table_of(given), library)
        names, table = {name.id: name for name in self.names}, table.with_columns(ids)
        self.named = dict(zip(given, (names[one] for one in ids), strict=True))
        for one, name in self.named.items():
            name.uses.setdefault(one.document, []).append(Use(one.start, one.end, one.method))

        uses = table.select(name="named", document="document").unique()
        around = Surroundings(
            library,
            sum(name.is_full_name for name in self.names),
            lambda document: [name for name in self.names if document in name.uses],
            introductions_in(table.sort("document"), library.frame).rows(),
        )
        links, _ = score_names(
            names, names, candidates(blocks_of(self.names).sort(BLOCK_ORDER), lambda _: uses), around
        )
        links.sort(key=lambda link: (-link.score, link.short, link.long, link.document or "", link.reason))
        entities = Entities(Clusters(names, links, judgements, threshold, Ontology()), table, library, {})
        by_id = {entity["id"]: entity for entity in entities.by_cluster.values()}
        for one, entity in zip(given, entities.of_sightings["entity"], strict=True):
            one.entity = by_id[entity]
        self.entities = [one.entity for one in self.sightings]
        self.called = [entity["name"] for entity in self.entities]
        self.count = len({entity["id"] for entity in self.entities})
        self.merges = sorted((one["name"], one["into"], one["score"], one["reason"]) for one in entities.merges())
        self.doubts = [(one["name"], one["other"]) for one in entities.doubts()]

    def entities_of(self, name):
        return [one.entity for one, its in self.named.items() if its.id == name.id]
