import polars as pl

from kg_pipeline.schema.events import EVENTS
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.tables import SCHEMAS
from kg_pipeline.store import derived, log
from kg_pipeline_tests.releases.surface import offered, promised


def shape(of):
    """In our own words, since how Polars prints a type may change."""
    if isinstance(of, dict):
        return [[name, shape(inner)] for name, inner in of.items()]
    if isinstance(of, pl.Struct):
        return shape(dict(of.to_schema()))
    return [shape(of.inner)] if isinstance(of, pl.List) else of.base_type().__name__


def test_all_that_was_promised_is_offered_and_nothing_is_offered_by_accident():
    now, before = offered(), promised()
    assert not sorted(before - now), "users' programs rely on these"
    assert not sorted(now - before), "to promise these for good: python -m kg_pipeline_tests.releases.surface"


def test_another_shape_of_event_is_another_format():
    assert (log.FORMAT, digest(shape(EVENTS))) == (5, "6efe5c1bfd14796deec3708ceb4bfc79"), (
        "see Compatibility in CONTRIBUTING.md"
    )


def test_another_shape_of_table_is_another_layout():
    assert (derived._LAYOUT, digest(shape(SCHEMAS))) == (7, "a2c7d1672ac9ad8d511249345d0aecd9"), (
        "raise both, so that old tables are built again"
    )
