"""The versions of the rules that have been in force.

The log outlives the language, so old files are only cut into rules and compared word by word. They are never loaded.
"""

import json
import re
from itertools import pairwise
from typing import Any, NamedTuple

from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.events import EVENTS
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.review_results import RuleChange, RuleVersion
from kg_pipeline.store.log import COMMIT, Log

Row = dict[str, Any]
_HEADER = re.compile(r'^[ \t\ufeff]*rule\s+(?:"([^"\n]*)"|([^\n#]+))', re.IGNORECASE | re.MULTILINE)
_INCLUDE = re.compile(r'^[ \t]*include\s+".*', re.IGNORECASE | re.MULTILINE)
_WORD = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|#.*|\w+|\S""")


class _Written(NamedTuple):
    words: list[str]
    is_enabled: bool


def versions(log: Log) -> list[RuleChange]:
    """Oldest first, each with what sets it apart from the one before. A version that came back is listed again."""
    events = log.read("policies", columns=[COMMIT, *EVENTS["policies"]]).to_dicts()
    edits = log.read("edits", columns=[COMMIT, "path", "digest", "by"]).to_dicts()
    return [_changes(before, event, edits, event is events[-1]) for before, event in pairwise([{}, *events])]


def _editors(before: Row, after: Row, edits: list[Row]) -> list[str]:
    old, new = _part(before, "files"), _part(after, "files")
    between = (one for one in edits if before.get(COMMIT, 0) < one[COMMIT] < after[COMMIT])
    by = {(one["path"], one["digest"]): one["by"] for one in between}
    changed = (name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
    return sorted({by[key] for name in changed if (key := (name, digest(new.get(name)))) in by})


def one_version(log: Log, prefix: str) -> RuleVersion:
    """As it last came into force, with its files."""
    pairs = zip(versions(log), log.read("policies").to_dicts(), strict=False)
    matching = {row["version"]: (row, event) for row, event in pairs if row["version"].startswith(prefix.lower())}
    if not matching:
        raise KgError(f'no version of the rules starts with "{prefix}". `kg rules history` lists them.')
    if len(matching) > 1:
        raise KgError(f'several versions start with "{prefix}": {", ".join(matching)}. Give more of one.')
    [(row, event)] = matching.values()
    files, concepts, ontology = (_part(event, part) for part in ("files", "concepts", "ontology"))
    return {**row, "files": files, "concepts": concepts, "ontology": ontology}


def _changes(before: Row, after: Row, edits: list[Row], is_current: bool) -> RuleChange:
    old, new = _rules(before), _rules(after)
    was_on, is_on = ({name for name, rule in rules.items() if rule.is_enabled} for rules in (old, new))
    both = old.keys() & new.keys()
    old_concepts, concepts = _part(before, "concepts"), _part(after, "concepts")
    named = {*old_concepts, *concepts} if before else set()
    return {
        "version": after["version"],
        "at": after["at"],
        "current": is_current,
        "by": _editors(before, after, edits),
        "rules": sorted(is_on),
        "added": sorted(is_on - both),
        "changed": sorted(name for name in is_on & both if old[name].words != new[name].words),
        "removed": sorted(was_on - both),
        "switched_on": sorted(both & (is_on - was_on)),
        "switched_off": sorted(both & (was_on - is_on)),
        "concepts_changed": sorted(name for name in named if old_concepts.get(name) != concepts.get(name)),
        "ontology_changed": bool(before) and _types(before) != _types(after),
    }


def _part(event: Row, name: str) -> Row:
    """A column that a later release added is null in older events."""
    return dict(json.loads(event.get(name) or "{}"))


def _types(event: Row) -> Row:
    """Of the ontology, rules read only the properties of its types."""
    return _part(event, "ontology").get("types") or {}


def _rules(event: Row) -> dict[str, _Written]:
    rules = {}
    for text in _part(event, "files").values():
        parts = _HEADER.split(_INCLUDE.sub("", text))
        for quoted, bare, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            rules[quoted or (bare or "").strip()] = _written(body)
    return rules


def _written(body: str) -> _Written:
    words = [word for word in _WORD.findall(body) if not word.startswith("#")]
    folded = [word.lower() for word in words]
    header = folded[: folded.index("when")] if "when" in folded else folded
    if "enabled" not in header:
        return _Written(words, True)
    at = header.index("enabled")
    return _Written(words[:at] + words[at + 2 :], header[at + 1 : at + 2] != ["false"])
