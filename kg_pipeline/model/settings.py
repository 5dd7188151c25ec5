"""`kg.toml`: every key, its default, and errors that name the line."""

import re
import tomllib
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from kg_pipeline.model.addresses import origin_of
from kg_pipeline.model.errors import KgError, did_you_mean


def _address(address: str) -> str:
    origin_of(address)
    return address


def _path_pattern(pattern: str) -> str:
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([pattern])
    except ValueError:
        raise ValueError('patterns as in .gitignore, such as "contracts/**"') from None
    return pattern


Address = Annotated[str, AfterValidator(_address)]
PathPattern = Annotated[str, AfterValidator(_path_pattern)]
Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
NO_MODEL = "none"


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Extraction(_Section):
    methods: list[Literal["patterns", "ner", "llm"]] = ["patterns", "ner"]
    ner_model: Name = "dslim/bert-base-NER"
    skip_tags: list[Name] = ["test", "fixture", "cross-project-qa"]


class Llm(_Section):
    base_url: Address | None = None
    model: Name | None = None
    temperature: float = Field(default=0.0, ge=0, le=2)
    instructions: str = ""
    entity_types: list[Name] = Field(default=["person", "organization", "location", "other"], min_length=1)
    max_calls: int = Field(default=1000, ge=0)
    max_tokens: int | None = Field(default=None, ge=0)
    max_reply_tokens: int = Field(default=4096, ge=1)
    input_price: Price | None = None
    output_price: Price | None = None
    concurrency: int = Field(default=4, ge=1, le=256)
    timeout: float = Field(default=120.0, gt=0, le=86400)
    retries: int = Field(default=3, ge=0, le=20)
    agentic: list[PathPattern] = []
    agentic_turns: int = Field(default=3, ge=1, le=20)


class Consolidation(_Section):
    threshold: float = Field(default=0.85, ge=0, le=1)
    single_valued: dict[str, Literal["src", "tgt"]] = {"OWNS": "src", "REPORTS_TO": "tgt"}
    """For a relation's type, the end that has one value at a time."""
    strategies: dict[str, Literal["canonical", "union", "latest"]] = {}


class Embeddings(_Section):
    concepts: Name = "minishlab/potion-retrieval-32M"
    search: Name = "Xenova/all-MiniLM-L6-v2"
    base_url: Address | None = None


class Settings(_Section):
    sources: list[Name] = Field(default=["."], min_length=1)
    extraction: Extraction = Extraction()
    llm: Llm = Llm()
    consolidation: Consolidation = Consolidation()
    concepts: dict[str, Annotated[list[Name], Field(min_length=1)]] = {}
    embeddings: Embeddings = Embeddings()


def parse_settings(text: str, file: str) -> Settings:
    try:
        settings = Settings.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        place = re.search(r" \(at (?:line (\d+), column \d+|end of document)\)", str(error))
        line = int(place[1]) if place and place[1] else len(text.splitlines())
        cause = str(error)[: place.start() if place else None]
        raise KgError(
            f"{file}:{line}: this is not valid TOML ({cause}). "
            'Write each key once, as key = "text", key = 0.85 or key = ["a", "b"].'
        ) from None
    except ValidationError as error:
        raise KgError(
            "\n".join(f"{file}:{_line_of(_path(one), text)}: {explain(one)}" for one in error.errors())
        ) from None
    if "llm" in settings.extraction.methods and not settings.llm.model:
        line = _line_of(["extraction", "methods"], text)
        raise KgError(f'{file}:{line}: the method "llm" needs a model. Under [llm], set base_url and model = "NAME".')
    return settings


def _path(problem: Any) -> list[str]:
    return [part for part in problem["loc"] if isinstance(part, str)]


def explain(problem: Any) -> str:
    """One of pydantic's errors in a user's words."""
    path = _path(problem)
    key, given = ".".join(path), problem["input"]
    if problem["type"] == "value_error":
        # The value is left out, since an address may have a password in it.
        return f"{key} must be {problem['ctx']['error']}."
    if problem["type"] == "extra_forbidden" and "key" in path[-1].casefold():
        return f'unknown key "{key}". A key is never kept in a workspace: set $KG_LLM_API_KEY.'
    if problem["type"] == "extra_forbidden":
        return f'unknown key "{key}".{_suggest_key(path)}'
    if problem["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", problem["ctx"]["expected"])
        hint = did_you_mean(str(given), choices) or f" Choose from: {', '.join(choices)}."
        return f'unknown value "{given}" in {key}.{hint}'
    wanted = {
        "list_type": 'a list, such as ["a", "b"]',
        "float_type": "a number without quotes",
        "int_type": "a whole number without quotes",
        "string_type": "text in quotes",
        "model_type": f"a section that starts with [{key}]",
        "dict_type": f"a section that starts with [{key}]",
        "too_short": "a list with at least one item",
        "string_too_short": "text that is not empty",
    }.get(problem["type"], problem["msg"].removeprefix("Input should be "))
    return f"{key} must be {wanted}, but is {given!r}."


def _suggest_key(path: list[str]) -> str:
    keys = list(Settings.model_fields)
    for name, field in Settings.model_fields.items():
        keys += [f"{name}.{inner}" for inner in getattr(field.annotation, "model_fields", ())]
    beside = [key.split(".")[-1] for key in keys if key.split(".")[:-1] == path[:-1]]
    for key in keys:
        *section, name = key.split(".")
        if name == path[-1]:
            return f" It belongs under [{section[0]}]." if section else " It belongs above the first [section]."
    return did_you_mean(path[-1], beside) or f" The keys here are: {', '.join(beside)}."


def _line_of(path: list[str], text: str) -> int:
    """tomllib keeps no positions, so look for each part of the key in turn."""
    at = 0
    for part in path:
        pattern = re.compile(rf"""^[^#\n]*?(?<![\w-])["']?{re.escape(part)}["']?\s*[=.\]]""", re.MULTILINE)
        if found := pattern.search(text, at):
            at = found.start()
    return text.count("\n", 0, at) + 1
