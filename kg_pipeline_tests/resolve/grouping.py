"""Entities from marked texts, without a workspace."""

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.resolve.clusters import Clusters
from kg_pipeline.resolve.entities import Entities
from kg_pipeline.resolve.findings import Sighting, Sightings
from kg_pipeline.resolve.matching.distinct import distinct_names
from kg_pipeline.resolve.matching.scores import Surroundings, score_names
from kg_pipeline_tests.folders import marked


class Grouped:
    """Each text is a document that marks its mentions as [Isbet|person]."""

    def __init__(self, *texts, threshold=0.85, judgements=(), shuffle=None):
        lines = {f"d{n}": marked(text) for n, text in enumerate(texts)}
        plain = {name: line["text"] for name, line in lines.items()}
        self.sightings = [
            Sighting(name, plain[name][m["start"] : m["end"]], m["type"], m["start"], m["end"], 1.0, "manual")
            for name, line in lines.items()
            for m in line["mentions"]
        ]
        held = Sightings()
        named = distinct_names(held.add(shuffle(self.sightings) if shuffle else self.sightings), held, plain)
        self.names = named.names
        links = score_names(self.names, Surroundings(plain, named.names_in, list(plain)))
        entities = Entities(Clusters(self.names, links, judgements, threshold, Ontology()), named, {}, {})
        self.entities = [one.entity for one in self.sightings]
        self.called = [entity["name"] for entity in self.entities]
        self.count = len({entity["id"] for entity in self.entities})
        self.merges = sorted((one["name"], one["into"], one["score"], one["reason"]) for one in entities.merges())
        self.doubts = [(one["name"], one["other"]) for one in entities.doubts()]
