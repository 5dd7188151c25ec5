"""Links between documents, which only the whole workspace can resolve."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable

from kg_pipeline.consolidation.found import Found

_SUFFIXES = ("", ".md", ".markdown", ".txt")


def resolve_links(found: Found, documents: Collection[str]) -> Found:
    """Point each link at its document. A wikilink with no note names a thing; a broken path names nothing."""
    by_ending = _by_ending(documents)
    broken = set()
    for link in found.sightings:
        if link.method != "structure" or link.type not in ("wikilink", "path"):
            continue
        folder = posixpath.dirname(link.document)
        path = posixpath.normpath(posixpath.join(folder, link.name)).lstrip("/")
        targets = [path + suffix for suffix in _SUFFIXES if path + suffix in documents]
        if link.type == "wikilink":
            targets = targets or by_ending.get(link.name.casefold(), [])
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


def _by_ending(documents: Iterable[str]) -> dict[str, list[str]]:
    """Documents by every ending of their path, shallowest first, as a wikilink may give any."""
    index = defaultdict(list)
    for document in sorted(documents, key=lambda path: (path.count("/"), path)):
        for path in {document.casefold(), posixpath.splitext(document)[0].casefold()}:
            parts = path.split("/")
            for n in range(len(parts)):
                index["/".join(parts[n:])].append(document)
    return index
