import numpy as np
import pytest

from kg_pipeline.models import trained
from kg_pipeline.models.condensed import CondensingEmbedder, token_depths
from kg_pipeline.models.embedders import SentenceEmbedder
from kg_pipeline.models.embeddings import DEFAULT_SEARCH_MODEL, load_embedder
from kg_pipeline.models.hub import ModelFiles
from kg_pipeline.models.loading import model_revision
from kg_pipeline.schema.reports import Progress

CHATTER = "Yeah, so, um, I think that we could maybe do it, if you are okay with that. " * 8


@pytest.fixture(scope="module")
def embedder():
    return load_embedder(DEFAULT_SEARCH_MODEL, Progress())


def depths_in(text):
    tokens = trained.tokenizer(Progress()).encode(text)
    return list(zip(tokens.tokens, token_depths(tokens, 6).tolist(), strict=True))


def test_the_default_model_is_the_one_that_workspaces_name(embedder):
    assert isinstance(embedder, CondensingEmbedder)


def test_a_short_text_gets_the_published_models_vector(embedder):
    texts = ["Quorvane", "We did not approve the budget, and the budget is at https://example.com/budget."]
    published = SentenceEmbedder(ModelFiles(DEFAULT_SEARCH_MODEL, Progress())).embed(texts)
    assert (embedder.embed(texts) * published).sum(axis=1).min() > 0.98


def test_a_long_text_has_each_word_read_once_and_minor_ones_briefly():
    depths = depths_in(f"The budget, not the budget. {CHATTER}")
    assert [depth for _, depth in depths[:7]] == [6, 2, 6, 2, 6, 0, 0]
    assert depths[-1] == ("[SEP]", 6)


def test_a_word_is_kept_whole_though_its_pieces_came_before():
    before = f"{CHATTER} in tokens"
    pieces, depths = zip(*depths_in(f"{before} inodes")[len(depths_in(before)) - 1 : -1], strict=True)
    assert pieces[0] == "in"
    assert set(depths) == {6}


def test_what_a_long_text_is_about_is_found_in_other_words(embedder):
    said = ["The canteen will close in spring.", "The database crashed overnight.", "We hired two lawyers."]
    asked = ["staff restaurant shutting down", "storage outage", "recruiting legal counsel"]
    scores = embedder.embed(asked) @ embedder.embed([CHATTER + one + CHATTER for one in said]).T
    assert scores.argmax(axis=1).tolist() == [0, 1, 2]


def test_a_long_texts_vector_does_not_depend_on_its_batch(embedder):
    texts = [f"{CHATTER} budget", "a", f"launch {CHATTER}"]
    assert np.array_equal(embedder.embed(texts), np.vstack([embedder.embed([text]) for text in texts]))


@pytest.mark.parametrize("text", ["https://example.com/a/b " * 40, "? " * 200, "18:11:42 " * 50, "予算" * 200])
def test_a_long_text_with_little_to_read_still_has_a_vector(embedder, text):
    assert np.linalg.norm(embedder.embed([text])) == pytest.approx(1)


def test_condensed_vectors_never_share_a_space_with_the_published_models(tmp_path):
    assert model_revision(tmp_path, DEFAULT_SEARCH_MODEL) != model_revision(tmp_path, "owner/model") == ""


def test_the_default_models_need_no_folder_to_write_to(embedder, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("KG_CACHE", str(tmp_path / "file" / "built"))
    assert np.array_equal(CondensingEmbedder(Progress()).embed([CHATTER]), embedder.embed([CHATTER]))
