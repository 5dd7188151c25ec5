"""What is built from the published tables: the graph, the vectors and exports."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
