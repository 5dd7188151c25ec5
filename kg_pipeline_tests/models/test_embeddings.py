from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline.models.embeddings import (
    DEFAULT_SEARCH_MODEL,
    DISTILLED_CONCEPT_MODEL,
    load_concept_model,
    load_embedder,
)
from kg_pipeline.schema.errors import ModelUnavailableError
from kg_pipeline.schema.reports import Progress

TEXTS = st.lists(st.sampled_from(["approved", "the budget", "Quorvane", "\ud83d"]) | st.text(max_size=9), max_size=9)


@pytest.fixture(scope="module", params=[DEFAULT_SEARCH_MODEL, DISTILLED_CONCEPT_MODEL])
def embedder(request):
    return load_embedder(request.param, Progress())


def test_like_meanings_are_closer_than_unlike_ones(embedder):
    approved, authorized, banana = embedder.embed(["approved", "authorized", "banana"])
    assert approved @ authorized > 0.4 > approved @ banana


def test_rows_have_length_one_or_are_zero_without_tokens(embedder):
    vectors = embedder.embed(["the budget", "", " \n\u200b"])
    assert vectors.dtype == np.float32
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1, 0, 0], abs=1e-6)


def test_no_texts_give_no_rows_of_the_usual_width(embedder):
    assert embedder.embed([]).shape == (0, embedder.embed(["a"]).shape[1])


def test_a_text_is_read_up_to_the_models_limit_and_no_further(embedder):
    within, beyond = "the budget " * 150, "the budget " * 400
    vectors = embedder.embed([within + "banana", within + "approved", beyond + "banana", beyond + "approved"])
    assert not np.array_equal(vectors[0], vectors[1])
    assert np.array_equal(vectors[2], vectors[3])


@settings(max_examples=25, deadline=None)
@given(texts=st.lists(TEXTS.map(" ".join), min_size=1, max_size=5), cores=st.integers(1, 4))
def test_a_vector_depends_on_neither_the_batch_nor_the_thread_count(embedder, texts, cores):
    with patch("kg_pipeline.models.loading.cores", return_value=cores):
        together = embedder.embed(texts)
    assert np.array_equal(together, np.vstack([embedder.embed([text]) for text in texts]))


def test_an_id_loads_the_same_model_again_silently(embedder, notes):
    assert load_embedder(embedder.id, notes) is embedder
    assert notes.said == []


def test_a_folders_id_holds_from_any_working_directory(tiny_static, monkeypatch):
    monkeypatch.chdir(tiny_static.parent)
    embedder = load_concept_model("static", Progress())
    monkeypatch.chdir(tiny_static)
    assert load_embedder(embedder.id, Progress()) is embedder
    assert embedder.embed(["Quorvane"]).tolist() == [[0, 0, 0, 0, 0, 0, 0, 1]]


def test_the_default_concept_model_has_a_stand_in_but_a_pinned_id_has_none(python, tmp_path):
    load_embedder(DISTILLED_CONCEPT_MODEL, Progress())
    script = """
from kg_pipeline.schema.reports import Progress
from kg_pipeline.models.embeddings import *
Progress.note = lambda self, message: print(message)
load_embedder(DISTILLED_CONCEPT_MODEL, Progress())
print(load_concept_model(DEFAULT_CONCEPT_MODEL, Progress()).id)
load_embedder(DEFAULT_CONCEPT_MODEL, Progress())
"""
    out, errors = python(script, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path)).communicate()
    note, id = out.splitlines()
    assert "distilled from" in note
    assert id == "distilled:Xenova/all-MiniLM-L6-v2"
    assert 'ModelUnavailableError: Cannot load the model "minishlab/potion-retrieval-32M"' in errors


def test_a_concept_model_that_the_user_chose_has_no_stand_in(hub):
    hub.refusal = 403
    with pytest.raises(ModelUnavailableError):
        load_concept_model(hub.model, Progress())


def test_a_sentence_model_is_no_concept_model():
    with pytest.raises(ModelUnavailableError, match="not a model2vec one"):
        load_concept_model(DEFAULT_SEARCH_MODEL, Progress())


def test_importing_loads_no_runtime(python):
    script = """
import sys, kg_pipeline.models.embeddings, kg_pipeline.extract.ner
print(sorted({"onnx", "onnxruntime", "model2vec", "huggingface_hub", "tokenizers"} & set(sys.modules)))
"""
    assert python(script).communicate() == ("[]\n", "")
