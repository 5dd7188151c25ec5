import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

import kg_pipeline.publish.keywords as keywords
from kg_pipeline.publish.keywords import searchable

TEXTS = st.lists(
    st.lists(st.sampled_from(["ship", "ships", "Café", "queue", "…"]), max_size=3).map(" ".join), max_size=6
)


def things(texts):
    return searchable("decisions", pl.DataFrame({"text": texts}, {"text": pl.String}))


@settings(max_examples=40)
@given(TEXTS, TEXTS)
def test_an_index_that_is_brought_up_to_date_equals_a_fresh_one(before, after):
    updated, fresh = keywords.index(things(after), keywords.index(things(before))), keywords.index(things(after))
    assert all(one.equals(other) and one.schema == other.schema for one, other in zip(updated, fresh, strict=True))


def test_only_new_texts_are_read(monkeypatch):
    earlier, read, stem = keywords.index(things(["ship it", "queue it"])), [], keywords.terms_of
    monkeypatch.setattr(keywords, "terms_of", lambda words: read.extend(words) or stem(words))
    keywords.index(things(["wait", "queue it"]), earlier)
    assert read == ["wait"]
