"""What every other folder speaks: ids, events, tables, findings, results and errors."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
