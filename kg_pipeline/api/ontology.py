"""Looking into the ontology."""

from typing import Any

from kg_pipeline.api.workspace import Base
from kg_pipeline.schema.errors import KgError
from kg_pipeline.store.paths import ONTOLOGY_FILE
from kg_pipeline.text.unicode import storable


class Modelling(Base):
    def check_ontology(self, text: str | None = None) -> dict[str, Any]:
        """Validate `ontology.toml`, or a `text` in its place, and hold what was extracted against it. Changes nothing.

        Gives the `world`, the names of the `types` and `links`, the number of `documents` that were checked,
        the `violations`, each with its `line` and `quote`, and `warnings`.
        """
        from kg_pipeline.config.ontology import parse_ontology
        from kg_pipeline.engine.stages.consolidated_entities import consolidated_now
        from kg_pipeline.query.listings import with_evidence
        from kg_pipeline.query.snapshot import Snapshot
        from kg_pipeline.rules.conformance import apply_ontology

        if text is None and not (self.path / ONTOLOGY_FILE).exists():
            raise KgError(f"{self.path} has no {ONTOLOGY_FILE}. Write one, with sections such as [types.customer].")
        project = self._open()
        if text is not None:
            project.ontology = parse_ontology(storable(text), ONTOLOGY_FILE)
        ontology, tables = project.ontology, consolidated_now(project, "documents", "entities", "mentions", "relations")
        found = apply_ontology(ontology, tables["entities"], tables["mentions"], tables["relations"])
        return {
            "world": ontology.world,
            "types": sorted(ontology.types),
            "links": sorted(ontology.links),
            "documents": tables["documents"].height,
            "violations": with_evidence(Snapshot.of(project.paths, tables), found.violations),
            "warnings": [{"place": place, "reason": reason} for place, reason in found.warnings],
        }
