from kg_pipeline_tests.extract.llm.conftest import server, use_llm  # noqa: F401
