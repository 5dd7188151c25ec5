"""A model's citations, kept only where their words stand in what it was shown."""

from typing import Any

from kg_pipeline.extract.llm.quotes import Locator
from kg_pipeline.query.listings import Row
from kg_pipeline.query.sources import overlap

_SHORTEST = 8
"""In characters. "The" stands in any text, and backs nothing."""


def checked(given: list[Any], sources: list[Row]) -> tuple[list[Row], int]:
    """The citations that could be placed, each once, and how many could not."""
    locators = {source["source"]: Locator(source["text"]) for source in sources}
    placed = [_placed(one, sources, locators) for one in given]
    distinct = {(one["source"], one["start"], one["quote"]): one for one in placed if one}
    return list(distinct.values()), placed.count(None)


def _placed(given: Any, sources: list[Row], locators: dict[str, Locator]) -> Row | None:
    if not isinstance(given, dict) or not isinstance(quote := given.get("quote"), str):
        return None
    # Models miscount their sources more often than they misquote them.
    for source in sorted(sources, key=lambda source: source["source"] != given.get("source")):
        for start, end in locators[source["source"]].all(quote):
            if end - start >= min(_SHORTEST, len(source["text"].strip())):
                return _citation(source, start, end)
    return None


def _citation(source: Row, start: int, end: int) -> Row:
    text, offset = source["text"], source["start"]
    citation = {name: source[name] for name in ("source", "id", "document")} | {"quote": text[start:end]}
    if offset is None:
        return citation | dict.fromkeys(("start", "end", "line")) | {"decisions": source["decisions"]}
    citation |= {"start": offset + start, "end": offset + end, "line": source["line"] + text.count("\n", 0, start)}
    return citation | {"decisions": [one for one in source["decisions"] if overlap(one, citation)]}
