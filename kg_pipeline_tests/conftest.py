import gc
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from kg_pipeline import Workspace
from kg_pipeline.engine.run import refresh
from kg_pipeline_tests.folders import Folder, QuickFolder

settings.register_profile("ci", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
settings.load_profile("ci")

# Thousands of small runs spend much of their time on a disk's syncs. To test on a disk, set TMPDIR.
if "TMPDIR" not in os.environ and Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").free > 4 * 2**30:
    os.environ["TMPDIR"] = tempfile.tempdir = "/dev/shm"
# As `kg` does for itself.
gc.set_threshold(200_000, 20, 100)


@pytest.fixture(autouse=True)
def no_settings_of_the_users(tmp_path_factory, monkeypatch):
    """No test may see the developer's key, servers or list of trusted addresses."""
    monkeypatch.setenv("KG_CONFIG", str(tmp_path_factory.mktemp("config")))
    # No address, so that no test can reach GitHub itself.
    monkeypatch.setenv("GITHUB_API_URL", "none")
    for name in (
        "DAGSTER_HOME",
        "KG_LLM_API_KEY",
        "KG_LLM_BASE_URL",
        "KG_EMBEDDINGS_API_KEY",
        "KG_EMBEDDINGS_BASE_URL",
        "KG_PGVECTOR_URL",
        "SLACK_BOT_TOKEN",
        "SLACK_USER_TOKEN",
    ):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def workspace(tmp_path, request, monkeypatch):
    """An empty workspace that uses no model. Tests of the pipeline itself run it through Dagster."""
    is_of_the_pipeline = request.path.parent.name in ("kg_pipeline_tests", "defs") or request.path.stem in (
        "test_staleness",
        "test_failures",
    )
    if not is_of_the_pipeline and request.path.parent.name != "cli":
        # For the commands that a test types.
        monkeypatch.setattr(Workspace, "_materialize", staticmethod(refresh))
    return (Folder if is_of_the_pipeline else QuickFolder)(tmp_path / "notes")


@pytest.fixture(scope="session")
def postgres_url():
    if not os.environ.get("KG_TEST_POSTGRES_URL") and not os.environ.get("CI"):
        pytest.skip("run it with .ci/with-postgres")
    return os.environ["KG_TEST_POSTGRES_URL"]
