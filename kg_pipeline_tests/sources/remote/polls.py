"""A connector by itself, without the mirror."""

from pathlib import Path

import pytest

from kg_pipeline.config.addresses import address_of
from kg_pipeline.sources.remote.connector import Poll, UnavailableError, connect


def connected(address, root=Path(), **more):
    return connect(Poll(address_of(address), root, **more))


def contents(address, root=Path()):
    """Each file's content or fault, by its name."""
    with connected(address, root) as connector:
        return {entry.name: content for entry, content in connector.fetch(list(connector.entries()))}


def fault_of(address, root=Path()):
    with pytest.raises(UnavailableError) as raised:
        contents(address, root)
    return raised.value
