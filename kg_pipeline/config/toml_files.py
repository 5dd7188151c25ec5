"""A TOML file read into a pydantic model, with errors that name the line and the fix."""

import re
import tomllib
from collections.abc import Callable
from itertools import accumulate
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from kg_pipeline.schema import limits
from kg_pipeline.schema.errors import KgError, choose_from

Model = TypeVar("Model", bound=BaseModel)
Suggest = Callable[[list[str]], str]
"""From the path of an unknown key to a sentence about it, with its leading space."""
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_DEEP_KEY = re.compile(rf"(?m)(?:^|[{{,])[ \t\[]*+(?:{_KEY_PART}[ \t]*+\.[ \t]*+){{{limits.DEEPEST}}}")
_MOST_MISTAKES = 20
_HOW_TO_WRITE = 'Write each key once, as key = "text", key = 0.85 or key = ["a", "b"].'


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


def parse_toml(model: type[Model], text: str, file: str, suggest: Suggest) -> Model:
    # tomllib takes time and memory by the square of a key's parts.
    if key := _DEEP_KEY.search(text):
        raise _too_deep(file, text, key.end())
    try:
        return model.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        place = re.search(r" \(at (?:line (\d+), column (\d+)|end of document)\)", str(error))
        line = int(place[1]) if place and place[1] else len(text.splitlines())
        cause = str(error)[: place.start() if place else None]
        way_out = _way_out(text.split("\n")[line - 1], int(place[2]) - 1) if place and place[1] else _HOW_TO_WRITE
        raise KgError(f"{file}:{line}: this is not valid TOML ({cause}). {way_out}") from None
    except RecursionError:
        depths = accumulate((letter in "[{") - (letter in "]}") for letter in text)
        raise _too_deep(
            file, text, next((at for at, depth in enumerate(depths) if depth > limits.DEEPEST), 0)
        ) from None
    except ValidationError as error:
        problems = error.errors()
        lines = [f"{file}:{line_of(_path(one), text)}: {explain(one, suggest)}" for one in problems[:_MOST_MISTAKES]]
        more = [f"and {len(problems) - len(lines):,} more."] if len(problems) > len(lines) else []
        raise KgError("\n".join(lines + more)) from None


def _way_out(line: str, at: int) -> str:
    """What is pasted from a web page, a chat or Windows looks right, so the parser's words alone do not help."""
    letter = line[at : at + 1]
    if not letter.isprintable() and letter != "\t":
        return f"Column {at + 1} has an invisible character (U+{ord(letter):04X}). Delete it, or type a plain space."
    if letter in ("“", "”", "‘", "’", "„"):
        return "Use straight quotes."
    if line.lstrip().startswith("```"):
        return "Delete the lines of Markdown's code fence."
    if "\\" in line[max(at - 2, 0) : at]:
        return "Write a path with /, or put text that has a backslash in 'single quotes'."
    return _HOW_TO_WRITE


def _too_deep(file: str, text: str, at: int) -> KgError:
    line = text.count("\n", 0, at) + 1
    return KgError(f"{file}:{line}: {limits.too_deep('this')} Flatten it.")


def _path(problem: Any) -> list[str]:
    return [part for part in problem["loc"] if isinstance(part, str)]


def explain(problem: Any, suggest: Suggest) -> str:
    """One of pydantic's errors in a user's words."""
    path = _path(problem)
    key, given = ".".join(path), problem["input"]
    if problem["type"] == "value_error":
        # The value is left out, since an address may have a password in it.
        return f"{key} must be {problem['ctx']['error']}."
    if problem["type"] == "extra_forbidden":
        return f'unknown key "{key}".{suggest(path)}'
    if problem["type"] == "missing":
        return f"{key} is missing."
    if problem["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", problem["ctx"]["expected"])
        return f'unknown value "{given}" in {key}.{choose_from(str(given), choices)}'
    if problem["type"] == "list_type" and isinstance(given, dict):
        return f"{key} may come several times, so its heading has double brackets: [[{key}]]."
    wanted = {
        "list_type": 'a list, such as ["a", "b"]',
        "float_type": "a number without quotes",
        "int_type": "a whole number without quotes",
        "bool_type": "true or false, without quotes",
        "string_type": "text in quotes",
        "model_type": f"a section that starts with [{key}]",
        "dict_type": f"a section that starts with [{key}]",
        "too_short": "a list with at least one item",
        "string_too_short": "text that is not empty",
    }.get(problem["type"], problem["msg"].removeprefix("Input should be "))
    return f"{key} must be {wanted}, but is {given!r}."


def line_of(path: list[str], text: str) -> int:
    """tomllib keeps no positions, so look for each part of the key in turn."""
    at = 0
    for part in path:
        pattern = re.compile(rf"""^[^#\n]*?(?<![\w-])["']?{re.escape(part)}["']?\s*[=.\]]""", re.MULTILINE)
        if found := pattern.search(text, at):
            at = found.start()
    return text.count("\n", 0, at) + 1
