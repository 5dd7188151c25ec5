"""Settings changed for one question, as `--set KEY=VALUE` gives them."""

import tomllib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from kg_pipeline.config.settings import Settings, suggest_key
from kg_pipeline.config.toml_files import explain
from kg_pipeline.schema.errors import KgError

_UPSTREAM = ("sources", "extraction", "llm")


def parse_override(text: str) -> tuple[str, Any]:
    """The value is TOML, or else plain text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key:
        raise KgError(f'--set takes KEY=VALUE, such as consolidation.threshold=0.9, but got "{text}".')
    with suppress(tomllib.TOMLDecodeError):
        return key, tomllib.loads(f"value = {value}")["value"]
    return key, value


def overridden(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    values = settings.model_dump()
    for key, value in overrides.items():
        *sections, name = key.split(".")
        if key.partition(".")[0] in _UPSTREAM:
            raise KgError(f"{key} changes what is extracted. Set it in kg.toml, and try `kg run --dry-run`.")
        within = values
        for section in sections:
            within = within.setdefault(section, {})
            if not isinstance(within, dict):
                raise KgError(f'unknown key "{key}": {section} has no keys of its own.')
        within[name] = value
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise KgError("\n".join(f"--set: {explain(problem, suggest_key)}" for problem in error.errors())) from None
