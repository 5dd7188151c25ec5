from kg_pipeline_tests.extraction.llm.conftest import server, use_llm  # noqa: F401
