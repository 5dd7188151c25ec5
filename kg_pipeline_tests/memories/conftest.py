import pytest

from kg_pipeline_tests.extraction.llm.conftest import server, use_llm  # noqa: F401


@pytest.fixture(autouse=True)
def no_search_index(monkeypatch):
    """Recall does not use it, and it takes longer to build than all the rest."""
    monkeypatch.setattr("kg_pipeline.projections.vectors.KINDS", ())
    monkeypatch.setattr("kg_pipeline.projections.vectors.VectorStore.remove_others", lambda _: None)
