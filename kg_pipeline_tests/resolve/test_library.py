import polars as pl

from kg_pipeline.resolve.library import Spans


def test_a_search_and_the_index_that_takes_over_from_it_find_the_same_rows():
    column = pl.Series(sorted(f"é{n % 700:03}" for n in range(2000)))
    spans = Spans(column)
    for text in ["é000", "é699", "f", "é350"] * 3:
        assert column.slice(*spans.of(text)).to_list() == column.filter(column == text).to_list()
