"""Looking into the rules."""

from kg_pipeline.workspace.base import Base


class Governing(Base):
    pass
