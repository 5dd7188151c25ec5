import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kg_pipeline.publish.keywords as keywords
from kg_pipeline.publish.keywords import Keywords, searchable
from kg_pipeline.store import table_files
from kg_pipeline.store.derived import Derived, Receipt
from kg_pipeline.store.paths import Paths

WORDS = ["ship", "ships", "Café", "queue", "…"]
ROWS = st.lists(
    st.tuples(st.sampled_from("abcd"), st.lists(st.sampled_from(WORDS), max_size=3).map(" ".join)), max_size=6
)


def frame(rows):
    return pl.DataFrame(rows, {"document": pl.String, "text": pl.String}, orient="row")


class Indexed:
    """Decisions, published with their keywords as a run does."""

    def __init__(self, folder, rows):
        self.derived, self.last = Derived(Paths(folder)), Receipt("")
        self.publish(frame(rows).sort("document"))

    def publish(self, table):
        state = Receipt("", self.derived.write({"decisions": table}, self.last))
        kept, new = keywords.bring_up_to_date(self.derived, "decisions", state, self.last)
        self.last = Receipt("", state.tables | kept | self.derived.write(new, self.last))
        self.derived.save("stage", self.last)

    def replace(self, gone, rows):
        self.publish(self.derived.open(self.last, "decisions").replacing(pl.col("document") == gone, frame(rows)))

    def stored(self):
        return keywords.stored(self.derived, "decisions", self.last)


@settings(max_examples=15)
@given(ROWS, st.lists(st.tuples(st.sampled_from("abcd"), ROWS, st.sampled_from([0, 100, 100])), min_size=1, max_size=3))
def test_an_index_that_is_patched_or_folded_scores_as_a_fresh_one(tmp_path_factory, first, edits):
    held, terms = (
        Indexed(tmp_path_factory.mktemp("keywords"), first),
        keywords.terms_of(["ship", "cafe", "queue", "no"]),
    )
    with pytest.MonkeyPatch.context() as patch:
        for gone, rows, folded_from in edits:
            patch.setattr(table_files, "FOLDED_FROM", folded_from)
            held.replace(gone, rows)
            things = searchable("decisions", held.derived.read(held.last, "decisions"))
            parts = zip(held.stored(), held.derived.parts(held.last, "decisions"), strict=True)
            patched = Keywords([(keywords.Postings(*index), part.places) for index, part in parts])
            assert patched.shares(terms).tolist() == Keywords.of(things).shares(terms).tolist()
            for one, other in zip(keywords.index(things, held.stored()), keywords.index(things), strict=True):
                assert one.equals(other) and one.schema == other.schema


def test_plain_text_has_the_same_words_either_way():
    text = "x".join(map(chr, range(128)))
    assert list(keywords.words_of(text)) == pl.select(keywords.words_in(pl.lit(text))).item().to_list()


def test_a_text_is_read_once_and_a_patch_leaves_the_base_alone(tmp_path, monkeypatch):
    held, read, stem = Indexed(tmp_path, [("a", "ship it"), ("b", "queue it")]), [], keywords.terms_of
    base = held.last.tables["decisions_terms"]
    monkeypatch.setattr(keywords, "terms_of", lambda words: read.extend(words) or stem(words))
    monkeypatch.setattr(table_files, "FOLDED_FROM", 100)
    held.replace("a", [("a", "wait")])
    held.replace("c", [("c", "go")])
    assert held.last.tables["decisions_terms"] == base

    monkeypatch.setattr(table_files, "FOLDED_FROM", 0)
    held.replace("d", [("d", "stop")])
    assert read == ["wait", "go", "stop"]
    assert [terms["term"].to_list() for _, terms in held.stored()] == [["go", "it", "queue", "stop", "wait"]]
