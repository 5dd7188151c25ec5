import shutil

import pytest

from kg_pipeline_tests.extract.llm.conftest import server, use_llm  # noqa: F401
from kg_pipeline_tests.folders import QuickFolder
from kg_pipeline_tests.server.firm import build


@pytest.fixture(scope="session")
def copy_firm(tmp_path_factory):
    """Gives copies of one workspace that has been run."""
    built = build(tmp_path_factory.mktemp("built") / "firm")

    def copy(name="firm"):
        made = QuickFolder(tmp_path_factory.mktemp("served") / name)
        shutil.copytree(built.path, made.path, dirs_exist_ok=True)
        return made

    return copy


@pytest.fixture
def firm(copy_firm):
    return copy_firm()
