"""What users' programs may rely on, a promise a line: the Python names, commands, routes and settings in the manual.

python -m kg_pipeline_tests.releases.surface    adds what is new to surface.txt, and never removes a line
"""

import dataclasses
import inspect
from pathlib import Path

import click
from pydantic import TypeAdapter

import kg_pipeline
from kg_pipeline.cli import main
from kg_pipeline.config.ontology import Ontology
from kg_pipeline.config.settings import Settings
from kg_pipeline.defs import definitions
from kg_pipeline.rules.rule import FIELDS, VERBS
from kg_pipeline.server.app import create_app

FILE = Path(__file__).with_name("surface.txt")


def parameters(name, function):
    yield name
    listed = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    for place, one in enumerate(listed, 1):
        default = "" if one.default is one.empty else f"={one.default!r}"
        yield f"{name} {one.name}{default}" + f" at {place}" * (one.kind != one.KEYWORD_ONLY)


def attributes(name, kind):
    for field in dataclasses.fields(kind):
        yield f"{name}.{field.name}"
        if dataclasses.is_dataclass(field.type):
            yield from attributes(f"{name}.{field.name}", field.type)


def python():
    yield f"defs.definitions.defs is a {type(definitions.defs).__name__}"
    yield from parameters("defs.definitions.kg_definitions", definitions.kg_definitions)
    yield from parameters("Workspace", kg_pipeline.Workspace)
    for name in kg_pipeline.__all__:
        kind = getattr(kg_pipeline, name)
        yield f"{name} is a {kind.__base__.__name__}" if issubclass(kind, Exception | list) else name
        yield from attributes(name, kind) if dataclasses.is_dataclass(kind) else ()
        for member, value in inspect.getmembers(kind):
            if member[0] != "_" and (inspect.isfunction(value) or inspect.ismethod(value)):
                yield from parameters(f"{name}.{member}", value)
            elif member[0] != "_" and isinstance(value, property):
                yield f"{name}.{member}"


def flags(command):
    for option in (one for one in command.params if isinstance(one, click.Option)):
        for flag in (*option.opts, *option.secondary_opts):
            yield flag + " VALUE" * (not option.is_flag) + " required" * option.required
            yield from (f"{flag} {choice}" for choice in getattr(option.type, "choices", ()))


def commands():
    listed = {f"kg {name}": one for section in main.sections().values() for name, one in section.items()}
    shared = set.intersection(*(set(flags(command)) for command in listed.values()))
    yield from (f"kg {flag}" for flag in flags(main))
    yield from (f"kg COMMAND {flag}" for flag in shared)
    for name, command in listed.items():
        yield name
        yield from (f"{name} {flag}" for flag in flags(command) if flag not in shared)
        for place, one in enumerate((one for one in command.params if isinstance(one, click.Argument)), 1):
            yield f"{name} argument {place}" + " optional" * (not one.required) + " repeated" * (one.nargs < 0)


def keys(name, schema, whole):
    """Of a JSON Schema, whose references point into `whole`."""
    if "$ref" in schema:
        reference, schema = schema["$ref"], whole
        for part in reference.split("/")[1:]:
            schema = schema[part]
    yield from (f"{name}={choice}" for choice in schema.get("enum", ()))
    for key, inner in schema.get("properties", {}).items():
        yield f"{name}.{key}" + " required" * (key in schema.get("required", ()))
        yield from keys(f"{name}.{key}", inner, whole)
    for inner in (*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")):
        yield from keys(name, inner, whole) if isinstance(inner, dict) else ()


def routes():
    api = create_app({}).openapi()
    for path, operations in api["paths"].items():
        for method, operation in operations.items():
            yield (name := f"{method.upper()} {path.replace('/api/workspaces/{workspace}', '…')}")
            for one in (one for one in operation.get("parameters", ()) if one["in"] == "query"):
                yield f"{name} ?{one['name']}" + " required" * one["required"]
                yield from keys(f"{name} ?{one['name']}", one["schema"], api)
            for body in operation.get("requestBody", {}).get("content", {}).values():
                yield from keys(f"{name} body", body["schema"], api)


def settings():
    for name, model in (("kg.toml:", Settings), ("ontology.toml:", Ontology)):
        schema = TypeAdapter(model).json_schema()
        yield from (line.replace(":.", " ") for line in keys(name, schema, schema))
    yield from (f"rules {name}" for name in (*FIELDS, *(f"{verb}()" for verb in VERBS)))


def offered():
    parts = (python, commands, routes, settings)
    return {f"{part.__name__}: {line}" for part in parts for line in part()}


def promised():
    return set(FILE.read_text(encoding="utf-8").splitlines()) if FILE.exists() else set()


if __name__ == "__main__":
    FILE.write_text("".join(f"{line}\n" for line in sorted(promised() | offered())), encoding="utf-8")
