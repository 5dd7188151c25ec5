"""What goes to Ladybug from a user, and what comes back.

A read-only database refuses writes to itself, but still reads and writes other files and loads extensions.
"""

import math
import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any

from kg_pipeline.schema.errors import KgError

_QUOTED_OR_COMMENT = re.compile(
    r"""(?P<quoted>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`)|(?P<comment>//[^\r\n]*|/\*.*?\*/)|['"`]|/\*""",
    re.DOTALL,
)
_OPENING = re.compile(r"\s*(?:(?:EXPLAIN|PROFILE)\s+)?(?:MATCH|OPTIONAL|UNWIND|WITH|RETURN|CALL)\b", re.IGNORECASE)
# These two clauses may come in the middle of a query too.
_LOAD = re.compile(r"LOAD\W*(?:FROM|WITH\W*HEADERS)", re.IGNORECASE)
_CALL = re.compile(
    r"(?<![a-z_])CALL(?![a-z0-9_])(?!\s+(?:show_tables|table_info|show_connection|show_functions)\s*\()", re.IGNORECASE
)
_INTERNAL = ("_ID", "_SRC", "_DST")
"""Positions in the file, which differ from one generation to the next."""


def only_reading(query: str, parameters: Mapping[str, Any]) -> str:
    """The query to run, or an error. Its comments are blanked, as Ladybug ends some elsewhere than one would think."""

    def blanked(match: re.Match[str]) -> str:
        if not match.lastgroup:
            raise KgError(f"The query opens {match[0]} at character {match.start() + 1}, and does not close it.")
        return match[0] if match["quoted"] else re.sub(r"[^\n]", " ", match[0])

    query = _QUOTED_OR_COMMENT.sub(blanked, query).rstrip().removesuffix(";")
    code = _QUOTED_OR_COMMENT.sub("''", query)
    if ";" in code:
        raise KgError("Give one statement at a time.")
    if not _OPENING.match(code):
        raise KgError("Cypher is read-only here. Begin the query with MATCH, OPTIONAL MATCH, UNWIND, WITH or RETURN.")
    if _LOAD.search(code):
        raise KgError(
            "Cypher is read-only here, and reads only the graph. Pass values as parameters, not by LOAD FROM."
        )
    if _CALL.search(code):
        raise KgError(
            "Cypher is read-only here. CALL takes show_tables, table_info, show_connection or show_functions."
        )
    # Ladybug would take it for null, and find nothing.
    if missing := sorted(set(re.findall(r"\$(\w+)", code)) - parameters.keys()):
        raise KgError(f'The query uses ${missing[0]}. Give the parameter "{missing[0]}" a value.')
    return query


def as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): as_json(one) for key, one in value.items() if key not in _INTERNAL}
    if isinstance(value, list):
        return [as_json(one) for one in value]
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.hex()
    return value if value is None or isinstance(value, str | int) else str(value)
