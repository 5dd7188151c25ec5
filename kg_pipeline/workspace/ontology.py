"""Looking into the ontology."""

from kg_pipeline.workspace.base import Base


class Modelling(Base):
    pass
