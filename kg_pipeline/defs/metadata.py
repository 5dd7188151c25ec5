"""What a materialisation shows. No document's text goes into it, so Dagster's storage has none to erase."""

import re
from collections.abc import Sequence
from typing import Any

import dagster as dg

from kg_pipeline.defs.previews import preview
from kg_pipeline.engine.project import Project
from kg_pipeline.engine.stage import Stage
from kg_pipeline.engine.steps import Step

_MOST_NOTICES, _LONGEST = 20, 200


def metadata_of(project: Project, stage: Stage, step: Step) -> dict[str, Any]:
    metadata: dict[str, Any] = {**step.figures(), "built": step.was_built}
    for heading, notices in step.receipt.notices.items():
        if notices:
            metadata[f"{heading} (details)"] = listed(notices if heading != "warnings" else _places(notices))
    if found := preview(project, stage, step.receipt):
        schema = dg.TableSchema([dg.TableColumn(name, kind) for name, kind in found.schema.items()])
        metadata |= {"dagster/table_name": found.table, "dagster/row_count": found.height}
        metadata |= {"dagster/column_schema": schema, "preview": as_table(found.rows)}
    return metadata


def as_table(rows: Sequence[dict[str, Any]]) -> dg.MetadataValue[Any]:
    """As JSON, which the UI shows as it is, where a file's name could be taken for Markdown."""
    return dg.MetadataValue.json([{name: _short(value) for name, value in row.items()} for row in rows])


def listed(notices: Sequence[tuple[str, str]]) -> dg.MetadataValue[Any]:
    lines = (f"{_short(place)}: {_own_words(reason)}".removesuffix(": ") for place, reason in notices[:_MOST_NOTICES])
    return dg.MetadataValue.json(list(lines))


def _places(notices: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """A warning may name a person anywhere in its sentence."""
    return [(place, "") for place, _ in notices[:_MOST_NOTICES]]


def _own_words(reason: str) -> str:
    """A reason up to where it starts to quote a file, a parser or a server."""
    return re.split(r""": |["“(]|\s'""", reason, maxsplit=1)[0].strip()


def _short(value: Any) -> Any:
    return value[:_LONGEST] if isinstance(value, str) else value
