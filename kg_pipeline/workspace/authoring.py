"""Drafting rules and ontologies."""

from kg_pipeline.workspace.base import Base


class Authoring(Base):
    pass
