"""`rules/*.examples.toml`: decisions with the outcomes that the rules should give them."""

import re
from collections.abc import Iterator
from datetime import date, time
from typing import Any, Literal, NamedTuple

from pydantic import Field, ValidationError

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.config.toml_files import Section, explain, line_of, parse_toml
from kg_pipeline.rules.policy import Policy
from kg_pipeline.schema.errors import KgError, did_you_mean
from kg_pipeline.sources.supplied import Label, SuppliedDecision

SUFFIX = "examples.toml"
_HEADING = re.compile(r"""^[ \t]*\[\[\s*["']?example["']?\s*\]\]""", re.MULTILINE)
_START = " Start each example with [[example]]."

_Mistake = tuple[list[str], str]
"""The path of a key, and what is wrong with it."""


class Example(SuppliedDecision):
    name: Label
    outcome: Literal["PASS", "FLAG", "REJECT"]
    fire: list[str] | None = None
    """All the rules that should fire, if the example says."""
    src: Label = "someone"
    tgt: Label = "something"
    src_type: Label = "other"
    tgt_type: Label = "other"
    src_properties: dict[str, Any] = Field(default_factory=dict)
    tgt_properties: dict[str, Any] = Field(default_factory=dict)
    approver_role: Label | None = None
    text: Label | None = None
    document: Label = "example"

    @property
    def approver(self) -> str | None:
        """A role needs someone to hold it."""
        return self.approved_by or (self.src if self.approver_role else None)


class Placed(NamedTuple):
    file: str
    line: int
    example: Example


class _File(Section):
    example: Any = Field(default_factory=list)


# An example has no document for a span to point into.
_KEYS = [key for key in Example.model_fields if key not in ("start", "end")]


def parse_examples(text: str, file: str, policy: Policy, ontology: Ontology) -> list[Placed]:
    """Raises one `KgError` with a line for each mistake."""
    tables = parse_toml(_File, text, file, lambda _: _START).example
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise KgError(f"{file}:{line_of(['example'], text)}: this is no list of examples.{_START}")
    starts = [heading.start() for heading in _HEADING.finditer(text)]
    if len(starts) != len(tables):
        starts = [0] * len(tables)
    examples: list[Placed] = []
    mistakes: list[str] = []
    for table, start, end in zip(tables, starts, [*starts[1:], None], strict=False):
        line = text.count("\n", 0, start) + 1
        found = [([key], _unknown(key)) for key in table if key not in _KEYS]
        try:
            example = Example.model_validate({key: _plain(table[key]) for key in table if key in _KEYS})
        except ValidationError as error:
            found += [([str(one["loc"][0])], _explained(one)) for one in error.errors()]
        else:
            found += _unknown_names(example, policy, ontology)
            if first := next((one for one in examples if one.example.name == example.name), None):
                found.append((["name"], f'a second example named "{example.name}". The first is at line {first.line}.'))
            examples.append(Placed(file, line, example))
        placed = sorted((line + line_of(path, text[start : end or None]) - 1, said) for path, said in found)
        mistakes += [f"{file}:{number}: {said}" for number, said in placed]
    if mistakes:
        raise KgError("\n".join(mistakes))
    return examples


def _explained(problem: Any) -> str:
    # A section of that name would stand outside the example.
    if problem["type"] == "dict_type":
        return f'{problem["loc"][0]} must be a table, such as {{ tier = "gold" }}.'
    return explain(problem, lambda _: "")


def _unknown(key: str) -> str:
    hint = did_you_mean(key, _KEYS) or f" The keys are {', '.join(_KEYS)}."
    return f'unknown key "{key}".{hint}'


def _unknown_names(example: Example, policy: Policy, ontology: Ontology) -> Iterator[_Mistake]:
    for rule in example.fire or ():
        if rule not in policy.places:
            hint = did_you_mean(rule, policy.places) or " `kg rules list` names them."
            yield ["fire"], f'there is no rule "{rule}".{hint}'
    for key, given in (("src_properties", example.src_properties), ("tgt_properties", example.tgt_properties)):
        for name in given:
            if name not in ontology.properties:
                hint = did_you_mean(name, ontology.properties) or " Declare it under a type in ontology.toml."
                yield [key, name], f'unknown property "{name}".{hint}'


def _plain(value: Any) -> Any:
    """TOML has dates of its own, where a supplied decision has text."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value.isoformat() if isinstance(value, date | time) else value
