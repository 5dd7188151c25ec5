"""What a run's summary says of memories."""

from collections.abc import Iterator
from typing import Any

from kg_pipeline.cli.terminal import quoted, styled
from kg_pipeline.schema.memories import tally


def memory_counts(counts: dict[str, Any]) -> Iterator[str]:
    if counts.get("count"):
        types, triggers = (", ".join(f"{n:,} {name}" for name, n in counts[by].items()) for by in ("types", "triggers"))
        yield f"{styled('Memories', bold=True)}   {types}; about {counts['tokens']:,} tokens"
        yield from [f"{styled('Triggers', bold=True)}   {triggers}"] if triggers else []


def memory_preview(atoms: list[dict[str, Any]]) -> Iterator[str]:
    yield from memory_counts(tally(atoms))
    last = None
    for atom in atoms:
        if (place := f"{atom['document']}: {atom['section']}".rstrip(": ")) != last:
            yield f"  {styled(last := place, dim=True)}"
        yield quoted(f"[{atom['type']}] {atom['text']}")
