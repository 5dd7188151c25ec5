"""An entity's name and properties, chosen from all that its mentions say."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from kg_pipeline.resolve.findings import Row, Sighting
from kg_pipeline.resolve.matching.names import PERSON, Name
from kg_pipeline.resolve.matching.words import TITLES

_CLUTTER = re.compile(r"['’]s\b|^the\s|,(?! (?i:inc|ltd|llc|jr|sr)\b)")


def best_spelling(names: Iterable[Name]) -> tuple[str, Name]:
    """What a person would call it: whole words in their usual order and case, with no title, and then the commonest."""
    spelled = [(spelling, name) for name in names for spelling in name.spellings]
    return spelled[0] if len(spelled) == 1 else max(spelled, key=lambda one: _merit(*one))


def _merit(spelling: str, name: Name) -> tuple[Any, ...]:
    # A hyphen makes no fuller name: "Quor-Vane" is only another spelling of "Quorvane".
    words = min(sum(len(word) > 1 and word not in name.dotted for word in name.core), len(spelling.split()))
    is_post = name.kind == PERSON and not TITLES.isdisjoint(name.core)
    is_bare = not name.titles and (name.kind != PERSON or "of" not in name.words)
    return (
        not is_post,
        min(words, 2),
        is_bare,
        not name.dotted.intersection(name.core),
        not _CLUTTER.search(spelling),
        not spelling.islower() and not spelling.isupper(),
        name.spellings[spelling],
        len(spelling),
        spelling,
        -name.index,
    )


def merged_properties(
    sightings: list[Sighting], canonical: str, strategies: Mapping[str, str], documents: Mapping[str, Row]
) -> str:
    """A JSON object. Among equals the newest document wins; an undated one counts as the oldest."""
    said: dict[str, list[tuple[Sighting, Any]]] = {}
    for one in sorted(sightings, key=lambda one: (documents[one.document]["published_at"] or "", *_place(one))):
        for name, value in json.loads(one.properties or "{}").items():
            if value not in (None, "", []):
                said.setdefault(name, []).append((one, value))
    merged = {name: _value(values, canonical, strategies.get(name, "canonical")) for name, values in said.items()}
    return json.dumps(merged, ensure_ascii=False, sort_keys=True)


def _place(sighting: Sighting) -> tuple[str, int, str]:
    return sighting.document, sighting.start or 0, sighting.properties or ""


def _value(values: list[tuple[Sighting, Any]], canonical: str, strategy: str) -> Any:
    if strategy == "union":
        items = (item for _, value in values for item in (value if isinstance(value, list) else [value]))
        by_text = {json.dumps(item, sort_keys=True): item for item in items}
        return [by_text[text] for text in sorted(by_text)]
    preferred = [value for one, value in values if one.name == canonical and strategy == "canonical"]
    return preferred[-1] if preferred else values[-1][1]
