"""Links between documents, which only the whole workspace can resolve."""

import json
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Mapping

from kg_pipeline.resolve.findings import Found, Row
from kg_pipeline.sources.properties import declared

_LINKS = ("wikilink", "attachment", "path")
_SUFFIXES = ("", ".md", ".markdown", ".txt")


def resolve_links(found: Found, documents: Mapping[str, Row]) -> Found:
    """Point each link at its document. A wikilink with no note names a thing; a broken path or file, nothing."""
    links = [one for one in found.sightings if one.method == "structure" and one.type in _LINKS]
    if not links:
        return found
    by_ending, by_alias = _by_ending(documents), _by_alias(documents)
    broken = set()
    for link in links:
        folder = posixpath.dirname(link.document)
        path = posixpath.normpath(posixpath.join(folder, link.name)).lstrip("/")
        targets = [path + suffix for suffix in _SUFFIXES if path + suffix in documents]
        if link.type != "path":
            targets = targets or by_ending.get(link.name.casefold()) or by_alias.get(link.name.casefold(), [])
        if targets:
            link.name, link.type, link.start, link.end = targets[0], "document", None, None
        elif link.type == "wikilink":
            link.type, link.confidence = None, 0.0
        else:
            broken.add(link)
    return found._replace(
        sightings=[sighting for sighting in found.sightings if sighting not in broken],
        relations=[relation for relation in found.relations if relation["tgt"] not in broken],
    )


def _by_alias(documents: Mapping[str, Row]) -> dict[str, list[str]]:
    index = defaultdict(list)
    for document in sorted(documents, key=lambda path: (path.count("/"), path)):
        if "alias" in (metadata := documents[document]["metadata"] or "").lower():
            aliases = declared(json.loads(metadata), "aliases", "alias") or []
            for alias in aliases if isinstance(aliases, list) else str(aliases).split(","):
                index[str(alias).strip().casefold()].append(document)
    return index


def _by_ending(documents: Iterable[str]) -> dict[str, list[str]]:
    """Documents by every ending of their path, as a wikilink may give any. Notes come first, then the shallowest."""
    index = defaultdict(list)
    for document in sorted(documents, key=lambda path: (not path.endswith(_SUFFIXES[1:]), path.count("/"), path)):
        for path in {document.casefold(), posixpath.splitext(document)[0].casefold()}:
            parts = path.split("/")
            for n in range(len(parts)):
                index["/".join(parts[n:])].append(document)
    return index
