"""From a raw reply to checked items. A reply that cannot be used is never taken for "no facts"."""

import json
import re
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Annotated, Any, TypeGuard

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, ValidationError

from kg_pipeline.schema.findings import Polarity
from kg_pipeline.text.stance import label_words

CONFIDENCE = 0.8
"""Of a fact for which the model gives none."""
OTHER_LINK = "OTHER"
"""The type of a relation that fits none of the ontology's links."""
_LABELS = {"WORKS_FOR": "WORKS_AT", "EMPLOYED_BY": "WORKS_AT", "REQUIRES": "DEPENDS_ON", "RELIES_ON": "DEPENDS_ON"}
_LABELS |= {"HAS": "HAS_A", "BASED_IN": "LOCATED_IN"}
_LANDMARK = re.compile(r"\{|</?think(?:ing)?>")
_DECODER = json.JSONDecoder(strict=False)
_DEEPEST = 32
"""Far beyond the schema, and far short of the stack that comparing or copying a value needs."""
_NOTHING = frozenset({"", "null", "none", "n/a", "unknown", "not stated"})
Words = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"\w")]


class UnusableError(Exception):
    """The message says what is wrong with the reply, to the user and to the model."""


def label_of(words: str) -> str:
    """A relation's type, spelled as the patterns spell theirs."""
    label = label_words(words).upper().replace(" ", "_")[:80] or "RELATED_TO"
    return _LABELS.get(label, label)


def _text_or_none(value: Any) -> str | None:
    text = "; ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
    return None if text.strip().casefold() in _NOTHING else text.strip()


def _texts(value: Any) -> list[str]:
    return [text for text in (value if isinstance(value, list) else [value]) if isinstance(text, str)]


def _pairs(value: Any) -> list[tuple[str, str]]:
    """A server that takes no schema may give an object in place of the list of names and values."""
    listed = (one for one in value if isinstance(one, dict)) if isinstance(value, list) else ()
    pairs = value.items() if isinstance(value, dict) else ((one.get("name"), one.get("value")) for one in listed)
    return [(str(name), text) for name, given in pairs if (text := _text_or_none(given))]


def _share(value: Any) -> float | None:
    return value if isinstance(value, int | float) and 0 <= value <= 1 else None


def _is_true(value: Any) -> bool:
    return str(value).strip().casefold() == "true"


def _folded(value: Any) -> Any:
    return value.strip().casefold() if isinstance(value, str) else value


Maybe = Annotated[str | None, BeforeValidator(_text_or_none)]


class _Item(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class EntityItem(_Item):
    name: Words
    type: Maybe = None
    quote: Maybe = None
    properties: Annotated[list[tuple[str, str]], BeforeValidator(_pairs)] = []


class RelationItem(_Item):
    src: Words = Field(validation_alias=AliasChoices("src", "source"))
    type: Words = Field(validation_alias=AliasChoices("type", "relation_type", "relation"))
    tgt: Words = Field(validation_alias=AliasChoices("tgt", "target"))
    quote: Words
    valid_from: Maybe = None
    valid_until: Maybe = None
    ended: Annotated[bool, BeforeValidator(_is_true)] = False
    other_type: Maybe = None


class DecisionItem(_Item):
    src: Maybe = Field(None, validation_alias=AliasChoices("src", "source"))
    tgt: Maybe = Field(None, validation_alias=AliasChoices("tgt", "target"))
    relation_type: Words = Field(validation_alias=AliasChoices("relation_type", "type"))
    polarity: Annotated[Polarity | None, BeforeValidator(_folded)] = None
    quote: Words
    supporting_sentences: Annotated[list[str], BeforeValidator(_texts)] = []
    temporal_info: Maybe = None
    quantitative_data: Maybe = None
    decision_trace: Maybe = None
    provenance: Maybe = None
    approved_by: Maybe = None
    approved_via: Maybe = None
    valid_from: Maybe = None
    valid_until: Maybe = None
    policy_ref: Maybe = None
    confidence_score: Annotated[float | None, BeforeValidator(_share)] = None


class RecordItem(_Item):
    kind: Words = Field(validation_alias="class")
    title: Words
    owner: Maybe = None
    date: Maybe = Field(None, validation_alias=AliasChoices("date", "due", "when"))
    where: Maybe = None
    fields: Annotated[list[tuple[str, str]], BeforeValidator(_pairs)] = []
    quote: Words


_ITEMS: dict[str, type[_Item]] = {
    "entities": EntityItem,
    "relations": RelationItem,
    "decisions": DecisionItem,
    "records": RecordItem,
}


@dataclass
class Answer:
    entities: list[EntityItem] = field(default_factory=list)
    relations: list[RelationItem] = field(default_factory=list)
    decisions: list[DecisionItem] = field(default_factory=list)
    records: list[RecordItem] = field(default_factory=list)
    malformed: int = 0


def parse(content: str) -> dict[str, Any]:
    """The reply's own JSON object, past any thinking, prose or code fence around it."""
    if not content.strip():
        raise UnusableError("it is empty")
    objects: list[dict[str, Any]] = []
    at = answer_start = 0
    is_thinking = False
    # Whole objects are stepped over, so that a tag inside a quote is not taken for the end of the thinking.
    while mark := _LANDMARK.search(content, at):
        at = mark.end()
        if mark[0] != "{":
            objects, answer_start, is_thinking = [], at, not mark[0].startswith("</")
            continue
        try:
            value, at = _DECODER.raw_decode(content, mark.start())
        except (ValueError, RecursionError):
            continue
        objects += [value] if _is_answer(value) and value not in objects else []
    if len(objects) > 1:
        raise UnusableError("it holds several different answers")
    found = None if is_thinking else objects[0] if objects else _mended(content[answer_start:])
    if not found:
        raise UnusableError(f"it is not a JSON object with the lists {', '.join(_ITEMS)}")
    # An escape may stand for half a character, which cannot be stored.
    return dict(json.loads(json.dumps(found, ensure_ascii=False).encode(errors="replace")))


def _is_answer(value: Any) -> TypeGuard[dict[str, Any]]:
    return isinstance(value, dict) and bool(value.keys() & _ITEMS) and _is_within(value, _DEEPEST)


def _is_within(value: Any, levels: int) -> bool:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return levels > 0 and all(_is_within(part, levels - 1) for part in parts)


def _mended(text: str) -> dict[str, Any] | None:
    """An object with a slip such as a trailing comma. One that stops short is not completed, as that loses facts."""
    text = text[text.find("{") : text.rfind("}") + 1]
    if not text or text.count("{") != text.count("}") or text.count("[") != text.count("]"):
        return None
    # The library reads the rest of the text again at every level of brackets.
    steps = (1 if bracket in "([{" else -1 for bracket in re.findall(r"[][(){}]", text))
    if max(accumulate(steps, lambda depth, step: max(depth + step, 0))) > _DEEPEST:
        return None
    import json_repair

    try:
        value = json_repair.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if _is_answer(value) else None


def validate(parsed: dict[str, Any]) -> Answer:
    """A malformed item is dropped and counted, unless the reply has nothing else."""
    answer = Answer()
    flaw = None
    for name, model in _ITEMS.items():
        items = parsed.get(name, [])
        if not isinstance(items, list):
            if items is not None:
                raise UnusableError(f'"{name}" is not a list')
            flaw = flaw or f'"{name}" is null, and not a list'
            continue
        for item in items:
            try:
                getattr(answer, name).append(model.model_validate(item))
            except ValidationError as error:
                answer.malformed += 1
                place = ".".join(map(str, error.errors()[0]["loc"]))
                flaw = flaw or (
                    f'an item of "{name}" has no valid "{place}"' if place else f'"{name}" holds no objects'
                )
    if flaw and not any(getattr(answer, name) for name in _ITEMS):
        raise UnusableError(flaw)
    return answer
