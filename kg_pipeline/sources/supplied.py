"""Facts that are given outright: with a document's JSON line, in a file that states them, or as an emitted decision."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, ValidationError, model_validator

from kg_pipeline.schema.errors import KgError, did_you_mean
from kg_pipeline.schema.findings import Polarity

Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Index = Annotated[int, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Written = Annotated[
    str | None, BeforeValidator(lambda value: value if isinstance(value, str | None) else json.dumps(value))
]

_Type = Annotated[Label, StringConstraints(to_lower=True)]
_MOST_PERCENT = 10
_SPAN = ("start", "end")
GITHUB = "github"
"""The `via` of an issue or a pull request, and the model of what GitHub itself records of it."""
EXAMPLE = '{"src": "Isbet", "tgt": "Quorvane", "relation_type": "APPROVES", "percent": 0.2}'


class SuppliedMention(BaseModel):
    start: Index
    end: Index
    type: Label = "other"
    properties: dict[str, Any] = Field(default_factory=dict)


class SuppliedRelation(BaseModel):
    src: Index
    type: Label
    tgt: Index
    confidence: Share = 1.0
    valid_from: Written = None
    valid_until: Written = None
    ended: bool = False


class SuppliedDecision(BaseModel):
    # A misspelt field would slip past the rules that test it.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    src: Index | Label
    tgt: Index | Label
    relation_type: Label
    polarity: Polarity | None = None
    key: str | None = None
    start: Index | None = None
    end: Index | None = None
    decided_at: Written = None
    amount: float | None = None
    currency: Annotated[str, StringConstraints(to_upper=True)] | None = None
    percent: float | None = None
    supporting_sentences: Annotated[list[str], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)] = (
        Field(default_factory=list)
    )
    temporal_info: Written = None
    quantitative_data: Written = None
    decision_trace: Written = None
    provenance: Written = None
    approved_by: str | None = None
    approved_via: Annotated[str, StringConstraints(to_lower=True)] | None = None
    valid_from: Written = None
    valid_until: Written = None
    policy_ref: Written = None
    confidence_score: Share = 1.0


class Annotations(BaseModel):
    mentions: list[SuppliedMention] = Field(default_factory=list)
    relations: list[SuppliedRelation] = Field(default_factory=list)
    decisions: list[SuppliedDecision] = Field(default_factory=list)


class SuppliedDocument(Annotations):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    id: Annotated[str, StringConstraints(min_length=1)]
    text: str
    title: str | None = None
    uri: str | None = None
    published_at: str | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, line: Any) -> Any:
        return {key: value for key, value in line.items() if value is not None} if isinstance(line, dict) else line

    @model_validator(mode="after")
    def _annotations_point_at_something(self) -> Self:
        spans: list[tuple[str, int | None, int | None]]
        spans = [(f"mentions[{n}]", m.start, m.end) for n, m in enumerate(self.mentions)]
        spans += [
            (f"decisions[{n}]", d.start, d.end)
            for n, d in enumerate(self.decisions)
            if (d.start, d.end) != (None, None)
        ]
        for place, start, end in spans:
            if start is None or end is None or end > len(self.text) or not self.text[start:end].strip():
                raise ValueError(
                    f"{place} spans {start} to {end}, which is no part of a text of {len(self.text)} code points"
                )
        for kind in ("relations", "decisions"):
            for n, fact in enumerate(getattr(self, kind)):
                for end in (fact.src, fact.tgt):
                    if isinstance(end, int) and end >= len(self.mentions):
                        raise ValueError(
                            f"{kind}[{n}] points at mention {end}, but there are {len(self.mentions)}, counted from 0"
                        )
        return self


class StatedMention(BaseModel):
    """Unlike a supplied mention, it need not stand in the text."""

    name: str
    type: str
    start: Index | None = None
    end: Index | None = None
    same_as: str | None = None
    properties: dict[str, Any] = Field(default_factory=dict)


class StatedRelation(BaseModel):
    """An end that is None is the document itself."""

    src: Index | None
    type: str
    tgt: Index | None
    start: Index | None = None
    end: Index | None = None


class StatedTask(BaseModel):
    title: str
    owner: Index
    status: str
    start: Index
    end: Index


class StatedFacts(BaseModel):
    """What a file states outright in one notation, such as JSON-LD."""

    method: str
    model: str
    mentions: list[StatedMention] = Field(default_factory=list)
    relations: list[StatedRelation] = Field(default_factory=list)
    decisions: list[SuppliedDecision] = Field(default_factory=list)
    """Each has indexes as its ends, and its sentences."""
    tasks: list[StatedTask] = Field(default_factory=list)


class ReaderAnnotations(BaseModel):
    """The part of `Document.annotations` that only a reader can give, and no JSON line."""

    stated: list[StatedFacts] = Field(default_factory=list)


def annotations(*stated: StatedFacts) -> str | None:
    kept = [facts for facts in stated if facts.mentions]
    return ReaderAnnotations(stated=kept).model_dump_json(exclude_defaults=True) if kept else None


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
