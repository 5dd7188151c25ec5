"""Following a workspace as it changes."""

from kg_pipeline.workspace.base import Base


class Watching(Base):
    pass
