"""`kg ontology`: commands that look into the ontology."""

import sys
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from kg_pipeline.cli.app import SOME_FAILED, Call, named, ontology
from kg_pipeline.cli.listings import place
from kg_pipeline.cli.terminal import counted, styled

_MOST = 10


@named("check", ontology)
def check(call: Call) -> None:
    """Validate ontology.toml, and list what violates it.

    It judges what has been extracted by the file as it is now, and exits 1 if there are violations.
    """
    found = call.workspace().check_ontology()
    call.answer(found, _lines(found))
    if found["violations"]:
        sys.exit(SOME_FAILED)


def _lines(found: dict[str, Any]) -> Iterator[str]:
    sizes = f"{counted(len(found['types']), 'type')} and {counted(len(found['links']), 'link')}"
    yield f"ontology.toml is valid: {sizes}, {found['world']} world."
    yield from (styled(f"{one['place']}: {one['reason']}", fg="yellow") for one in found["warnings"])
    if not found["documents"] and not found["violations"]:
        yield "There are no documents to check yet; `kg run` reads them."
        return
    violations = counted(len(found["violations"]), "violation") if found["violations"] else "No violations"
    yield f"{violations} in {counted(found['documents'], 'document')}."
    for (kind, name), group in groupby(found["violations"], key=lambda row: (row["kind"], row["name"])):
        rows = list(group)
        yield "\n" + styled(f"{kind.replace('_', ' ').capitalize()}: {name} ({len(rows):,})", bold=True)
        yield from (f"  {place(row)}  {styled(row['problem'])}" for row in rows[:_MOST])
        if len(rows) > _MOST:
            yield f"  and {len(rows) - _MOST:,} more; --json lists them all."
