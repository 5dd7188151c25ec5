"""A decision as a program or an agent emits it."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import StringConstraints, ValidationError

from kg_pipeline.schema.errors import KgError, did_you_mean
from kg_pipeline.sources.supplied import Label, SuppliedDecision

_Type = Annotated[Label, StringConstraints(to_lower=True)]
_MOST_PERCENT = 10
_SPAN = ("start", "end")
EXAMPLE = '{"src": "Isbet", "tgt": "Quorvane", "relation_type": "APPROVES", "percent": 0.2}'


class Emitted(SuppliedDecision):
    src: Label
    tgt: Label
    src_type: _Type | None = None
    tgt_type: _Type | None = None
    key: Label | None = None


def emitted_schema() -> dict[str, Any]:
    fields = {name: field for name, field in Emitted.model_json_schema()["properties"].items() if name not in _SPAN}
    required = ["src", "tgt", "relation_type"]
    return {
        "properties": fields,
        "required": required,
        "additionalProperties": False,
        "examples": [json.loads(EXAMPLE)],
    }


def read_emitted(given: Any) -> dict[str, Any]:
    """Only the fields that were given a value."""
    if not isinstance(given, Mapping):
        raise KgError(f"A decision is one JSON object, such as {EXAMPLE}.")
    fields = [name for name in Emitted.model_fields if name not in _SPAN]
    for name in (name for name in given if name not in fields):
        hint = did_you_mean(str(name), fields) or f" The fields are {', '.join(fields)}."
        raise KgError(f'A decision has no field "{name}".{hint}')
    given = {name: value.strip() if isinstance(value, str) else value for name, value in given.items()}
    if isinstance(written := given.get("currency"), str) and written and not re.fullmatch("[A-Za-z]{3}", written):
        raise KgError(f'currency: give a code such as "USD", not "{written}".')
    present = {name: value for name, value in given.items() if value is not None and (value != "" or name == "key")}
    for name in (name for name in ("amount", "percent") if isinstance(present.get(name), bool)):
        raise KgError(f"{name}: give a number.")
    try:
        emitted = Emitted.model_validate(
            present | ({"key": str(key)} if isinstance(key := present.get("key"), int) else {})
        )
        emitted.model_dump_json()
    except ValidationError as error:
        raise KgError("\n".join(map(_explain, error.errors()))) from None
    except ValueError:
        raise KgError("The decision has an escape such as \\ud800 that is no character. Remove it.") from None
    if emitted.percent and abs(emitted.percent) > _MOST_PERCENT:
        raise KgError(f"percent is a fraction: for {emitted.percent:g}%, give {emitted.percent / 100:g}.")
    channel = {"approved_via": emitted.approved_via.lstrip("#")} if emitted.approved_via else {}
    return emitted.model_dump(exclude_unset=True) | channel


def _explain(problem: Any) -> str:
    name = problem["loc"][0]
    if problem["type"] == "missing":
        return f'The decision has no "{name}". It needs at least src, tgt and relation_type.'
    hint = ' Put what was written, such as "$5k", in quantitative_data.' if name in ("amount", "percent") else ""
    return f"{name}: {problem['msg'].lower()}, but is {problem['input']!r:.80}.{hint}"
