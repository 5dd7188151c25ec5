import pytest

from kg_pipeline_tests.extract.llm.conftest import server, use_llm  # noqa: F401


@pytest.fixture(autouse=True)
def no_vector_store(monkeypatch):
    """Recall does not use it, and it takes longer to fill than all the rest."""
    monkeypatch.setattr("kg_pipeline.engine.stages.vector_projection._store_name", lambda _: None)
