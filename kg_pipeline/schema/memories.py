"""What all that deals in memories agrees on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from kg_pipeline.schema.chat import likely_tokens

INSTRUCTIONS = "instructions"
"""The format of a document that instructs an agent."""
SHORTEST, LONGEST, LONGEST_CODE = 12, 350, 1800
PATH_SEPARATOR = " > "
MemoryType = Literal["semantic", "procedural", "anti_pattern"]


def has_code(text: str) -> bool:
    return "```" in text or "~~~" in text


def as_prompt(memory: Mapping[str, Any]) -> str:
    """A memory as an agent is shown it, under its nearest heading."""
    heading = memory["section"].rpartition(PATH_SEPARATOR)[2]
    return f"- [{heading}] {memory['text']}" if heading else f"- {memory['text']}"


def tokens_of(memory: Mapping[str, Any]) -> int:
    return likely_tokens(as_prompt(memory))


def tally(memories: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {
        "count": len(memories),
        "types": dict(sorted(Counter(one["type"] for one in memories).items())),
        "triggers": dict(sorted(Counter(name for one in memories for name in one["triggers"]).items())),
        "tokens": sum(map(tokens_of, memories)),
    }
