"""Recalling what agents' instruction files say."""

from kg_pipeline.workspace.base import Base


class Recalling(Base):
    pass
