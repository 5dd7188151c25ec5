"""Write the parts of the manual that come from the code: the commands, the settings and the Python API."""

import dataclasses
import inspect
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import click
import networkx as nx
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typing_extensions import is_typeddict

from kg_pipeline import Workspace
from kg_pipeline.cli import main
from kg_pipeline.config.settings import Settings

DOCS = Path(__file__).parent
MARK = "<!-- Generated from here on by docs/generate.py. Edit the code, and run `make docs`. -->"
SHARED_BY = 3
"""An option that so many commands have is explained once, and so are keys that so many results inherit."""
LONG = 7
"""Fewer inherited keys than this are quicker to read than to look up."""
KINDS = {str: "text", int: "integer", float: "number", bool: "boolean"}
Option = tuple[str, str]


def table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def prose(text: str) -> str:
    """Help is plain text, in which Markdown would take a star for emphasis and a pair of dollars for a formula."""
    return re.sub(r"([*$])(?=[^`]*(?:`[^`]*`[^`]*)*$)", r"\\\1", " ".join(text.split()))


def options(command: click.Command) -> list[Option]:
    """Each option's form and help, as --help prints them but for the ranges of numbers."""
    found = []
    for option in command.params:
        if isinstance(option, click.Option):
            context = click.Context(command)
            form, _ = option.get_help_record(context)
            assert option.help, f"{form} of {command.name} has no help"
            extra = option.get_help_extra(context)
            default = f" Default: {extra['default']}." if "default" in extra else ""
            found.append(
                (re.sub("INTEGER( RANGE)?", "N", form), prose(option.help) + default + " Required." * option.required)
            )
    return found


def links(names: Iterable[str]) -> str:
    return " · ".join(f"[{name}](#kg-{name.replace(' ', '-')})" for name in names)


def command_entry(name: str, command: click.Command, shared: list[Option], everywhere: list[Option]) -> Iterator[str]:
    arguments = command.collect_usage_pieces(click.Context(command))[1:]
    yield f"#### {name}"
    usage = f"`{' '.join([name, *arguments])}`: " if arguments else ""
    yield usage + "\n\n".join(map(prose, inspect.cleandoc(command.help).split("\n\n")))
    own = [option for option in options(command) if option not in everywhere]
    lines = [f"- `{form}`: {help}" for form, help in own if (form, help) not in shared]
    if also := [f"`{form.split()[0]}`" for form, help in own if (form, help) in shared]:
        lines.append(f"- Shared: {', '.join(also)}")
    if lines:
        yield "\n".join(lines)


def command_reference() -> Iterator[str]:
    sections = main.sections()
    listed = {name: command for commands in sections.values() for name, command in commands.items()}
    counts = Counter(option for command in listed.values() for option in options(command))
    yield "## Commands"
    yield table(["section", "commands"], ([section, links(commands)] for section, commands in sections.items()))
    yield "### Shared options"
    shared = sorted((option for option in counts if counts[option] >= SHARED_BY), key=lambda one: -counts[one])
    yield table(
        ["option", "meaning"],
        ([f"`{form}`" + " (every command)" * (counts[form, help] == len(listed)), help] for form, help in shared),
    )
    everywhere = [option for option in shared if counts[option] == len(listed)]
    for section, commands in sections.items():
        yield f"### {section.capitalize()} commands"
        for name, command in commands.items():
            yield from command_entry(f"kg {name}", command, shared, everywhere)


def bare(annotation: Any) -> Any:
    """A type without its validators, and without None, which TOML cannot write."""
    while get_origin(annotation) in (Annotated, Union, UnionType):
        annotation = get_args(annotation)[0]
    return annotation


def kind(annotation: Any) -> str:
    annotation = bare(annotation)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return ", ".join(f'`"{choice}"`' for choice in arguments)
    if origin in (list, dict):
        return f"{'list' if origin is list else 'table'} of {kind(arguments[-1])}"
    return KINDS[annotation]


def bounds(field: FieldInfo) -> str:
    signs = {"ge": "≥", "gt": ">", "le": "≤"}
    return "".join(
        f", {sign} {getattr(one, name)}" for one in field.metadata for name, sign in signs.items() if hasattr(one, name)
    )


def keys(model: type[BaseModel] = Settings, prefix: str = "") -> Iterator[list[str]]:
    for name, field in model.model_fields.items():
        annotation = bare(field.annotation)
        step = {dict: ".NAME", list: "[]"}.get(get_origin(annotation), "")
        inner = bare(get_args(annotation)[-1]) if step else annotation
        if isinstance(inner, type) and issubclass(inner, BaseModel):
            yield from keys(inner, f"{prefix}{name}{step}.")
            continue
        assert field.description, f"{prefix}{name} has no description"
        default = (
            "required" if field.is_required() else "" if field.default is None else f"`{json.dumps(field.default)}`"
        )
        yield [f"`{prefix}{name}`", kind(annotation) + bounds(field), default, field.description]


def reference() -> Iterator[str]:
    yield "## Settings"
    yield "These are the keys of `kg.toml`. An unknown key is an error. `[]` marks an array of tables."
    yield table(["key", "type", "default", "meaning"], keys())
    yield from command_reference()


def signature(method: Any) -> str:
    parameters = [one for name, one in inspect.signature(method).parameters.items() if name != "self"]
    return str(inspect.Signature([one.replace(annotation=one.empty) for one in parameters])).replace("'", '"')


def returned(method: Any) -> Any:
    # The Workspace names networkx only for type checkers, and its graphs take no parameter when the code runs.
    written = inspect.signature(method).return_annotation
    if str(written).startswith("nx."):
        return nx.MultiDiGraph
    return Workspace if written == "Self" else get_type_hints(method)["return"]


def type_name(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return type_name(arguments[0])
    if origin in (Union, UnionType):
        return " | ".join(map(type_name, arguments))
    if origin:
        return f"{origin.__name__}[{', '.join(map(type_name, arguments))}]"
    return "None" if annotation in (None, NoneType) else annotation.__name__.lstrip("_")


def shapes_in(annotation: Any) -> list[type]:
    if is_typeddict(annotation) or dataclasses.is_dataclass(annotation):
        return [annotation]
    return [shape for argument in get_args(annotation) for shape in shapes_in(argument)]


def reached(annotations: Iterable[Any]) -> set[type]:
    found, pending = set(), list(annotations)
    while pending:
        for shape in set(shapes_in(pending.pop())) - found:
            found.add(shape)
            pending += get_type_hints(shape).values()
    return found


def ancestors(shape: type) -> set[type]:
    bases = [base for base in getattr(shape, "__orig_bases__", ()) if is_typeddict(base)]
    return set(bases).union(*map(ancestors, bases))


def listed_bases(shape: type, listed: set[type]) -> Iterator[type]:
    for base in getattr(shape, "__orig_bases__", ()):
        yield from [base] if base in listed else listed_bases(base, listed)


def fields(shape: type, listed: set[type]) -> str:
    """Those of a listed base go by its name, and a field has its type only if that is listed."""
    bases = list(listed_bases(shape, listed))
    inherited = [field for base in bases for field in get_type_hints(base).items()]
    parts = [f"all of `{type_name(base)}`" for base in bases]
    for name, annotation in get_type_hints(shape).items():
        if (name, annotation) not in inherited:
            mark = "?" * (name in getattr(shape, "__optional_keys__", ()))
            parts.append(f"`{name}{mark}`" + (f" (`{type_name(annotation)}`)" if shapes_in(annotation) else ""))
    return ", ".join(parts)


def python() -> Iterator[str]:
    methods = {name: method for name, method in inspect.getmembers(Workspace, callable) if name[0] != "_"}
    yield "## Methods"
    yield table(
        ["method of `Workspace`", "returns", "what it does"],
        (
            [f"`{name}{signature(one)}`", f"`{type_name(returned(one))}`", prose(inspect.getdoc(one).split("\n\n")[0])]
            for name, one in methods.items()
        ),
    )
    listed = reached(map(returned, methods.values()))
    heirs = Counter(base for shape in listed for base in ancestors(shape))
    listed |= {base for base in heirs if heirs[base] >= SHARED_BY and len(get_type_hints(base)) >= LONG}
    assert len({type_name(shape) for shape in listed}) == len(listed), "two types of result have one name"
    yield "## Results"
    yield "A key with `?` may be absent. Your editor and the HTTP API's OpenAPI description give each key's type."
    for header, is_dict in ((["dict", "keys"], True), (["object", "attributes"], False)):
        shapes = sorted((shape for shape in listed if is_typeddict(shape) == is_dict), key=type_name)
        yield table(header, ([f"`{type_name(shape)}`", fields(shape, listed)] for shape in shapes))


def pages() -> dict[Path, str]:
    """Each page as it should be: its own text up to the mark, and then what the code says."""
    parts = {DOCS / "reference.md": reference(), DOCS / "python.md": python()}
    return {
        page: page.read_text(encoding="utf-8").partition(MARK)[0] + "\n\n".join([MARK, *generated]) + "\n"
        for page, generated in parts.items()
    }


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
