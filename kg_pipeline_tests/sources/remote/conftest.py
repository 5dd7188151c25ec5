from kg_pipeline_tests.sources.remote.dovecot import dovecot, imaps_service  # noqa: F401
