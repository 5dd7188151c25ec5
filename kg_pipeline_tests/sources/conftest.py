import json

import pytest

from kg_pipeline.sources.documents import read_documents
from kg_pipeline.sources.folders import take_inventory


@pytest.fixture
def read_files(tmp_path):
    """Writes files, given as bytes, text or JSON, beside the earlier ones, and reads the folder."""

    def read(files, sources=(".",)):
        for name, content in files.items():
            text = content if isinstance(content, str | bytes) else json.dumps(content)
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return read_documents(take_inventory(tmp_path, list(sources)), [], {}, {})

    return read
