"""Reader groups, and the labels by which a document names them."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any
from unicodedata import normalize

Labels = list[list[str]]
"""A reader needs one group of each. With no label a document is open, and with an empty one it is the owner's."""
NOBODY: list[str] = []
KEYS = ("readers", "reader")


def groups_in(written: Iterable[str]) -> list[str]:
    """Letter case does not count, nor the # or @ that chat puts before a name."""
    names = (name for some in written for name in re.split("[,;]", normalize("NFKC", some).casefold()))
    return sorted({re.sub(r"(?<![^:]) ?[#@]*", "", " ".join(name.split()).strip("\"'“”‘’")) for name in names} - {""})


def admits(labels: Labels | None, groups: Collection[str]) -> bool:
    return all(any(group in groups for group in label) for label in labels or ())


def declared_labels(metadata: Mapping[str, Any]) -> Labels:
    """Of front matter or a JSON line. What cannot be read as groups was still meant to close the document."""
    values = (value for key, value in metadata.items() if key.strip().casefold() in KEYS)
    return [groups_in(_names(value)) for value in values if value not in (None, "", [])]


def _names(value: Any) -> list[str]:
    if isinstance(value, list):
        return [name for one in value for name in _names(one)]
    return [str(value)] if type(value) in (str, int) else []
