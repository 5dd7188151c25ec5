"""The workspace's language model, asked for one JSON object under the same trust, retries and caps as extraction."""

import json
import re
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from kg_pipeline.config.settings import Settings
from kg_pipeline.extract.extractor import ExtractionError
from kg_pipeline.extract.llm.budget import Budget
from kg_pipeline.extract.llm.calls import Caller
from kg_pipeline.models.endpoints import endpoint_of
from kg_pipeline.schema.chat import Reply, Request, no_room
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.progress import Progress

Shape = TypeVar("Shape", bound=BaseModel)
TEXT = {"type": "string"}
_THINKING = re.compile(r"\A\s*<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL)
_DECODER = json.JSONDecoder(strict=False)


class FlawError(KgError):
    """Something wrong with a draft. The message is for the model as well as for the user."""


def has_llm(settings: Settings) -> bool:
    """Half of a set-up counts, so that it is reported and not passed over."""
    return bool(settings.llm.model or endpoint_of("llm", settings.llm.base_url))


class Drafter:
    def __init__(self, settings: Settings, progress: Progress, making: str = "draft") -> None:
        endpoint = endpoint_of("llm", settings.llm.base_url)
        if not endpoint or not settings.llm.model:
            raise KgError(
                f"{making.title()}ing needs a language model. Name any OpenAI-compatible server in kg.toml, as in:\n\n"
                '[llm]\nbase_url = "http://localhost:11434/v1"\nmodel = "qwen3"\n\n'
                "A hosted one also needs $KG_LLM_API_KEY and `kg trust`. Extraction will not use it unless you ask."
            )
        endpoint.require_trust()
        from kg_pipeline.models.openai_api import OpenAiChat

        self.model, self.progress, self._making = settings.llm.model, progress, making
        self.budget = Budget(settings.llm)
        self._caller = Caller(OpenAiChat(endpoint, settings.llm, progress), settings.llm, self.budget)

    def ask(self, request: Request) -> Reply:
        try:
            reply = self._caller.call(request, "draft", lambda _: None)
        except ExtractionError as error:
            raise KgError(f"No {self._making}: {str(error).removeprefix('not done: ')}") from None
        if reply.ending == "too_long":
            raise KgError(f"No {self._making}: {no_room('the question', reply)}.")
        return reply


def object_of(**properties: Any) -> dict[str, Any]:
    """A JSON schema as strict servers want it: closed, with every key required."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def list_of(item: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": item}


def read_reply(reply: Reply, shape: type[Shape]) -> Shape:
    """The reply's JSON object, past any thinking, prose or code fence around it."""
    if reply.ending == "cut":
        raise FlawError("the reply was cut off at its limit (llm.max_reply_tokens). Be brief.")
    content = _THINKING.sub("", reply.content)
    for brace in re.finditer(r"\{", content):
        try:
            value, _ = _DECODER.raw_decode(content, brace.start())
        except (ValueError, RecursionError):
            continue
        if value.keys() & shape.model_fields.keys():
            try:
                # An escape may stand for half a character, which cannot be stored.
                return shape.model_validate_json(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
            except ValidationError as error:
                first = error.errors()[0]
                raise FlawError(f'"{".".join(map(str, first["loc"]))}" is not valid: {first["msg"]}.') from None
    raise FlawError(f"the reply is not a JSON object with the keys {', '.join(shape.model_fields)}.")
