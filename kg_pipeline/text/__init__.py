"""Text in, values out: lines, markers, speakers, dates, amounts and stance."""

from kg_pipeline.deferred import deferred_modules

__getattr__ = deferred_modules(__name__)
