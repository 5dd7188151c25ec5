import pytest
from hypothesis import HealthCheck, settings

from kg_pipeline_tests.folders import Folder

settings.register_profile("ci", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
settings.load_profile("ci")


@pytest.fixture
def workspace(tmp_path):
    """An empty workspace that uses no model."""
    return Folder(tmp_path / "notes")
