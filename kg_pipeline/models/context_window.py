"""The room that a server has, learnt from the requests that it turns down or cuts."""

import re

from kg_pipeline.models.complaints import Complaint
from kg_pipeline.schema.chat import Request, likely_tokens, most_tokens, was_truncated

_SHORTEST_REPLY = 64
_MARGIN = 1.1
_TOOL_TOKENS = 200
"""What a chat template makes of our one tool, at most."""
_SIZE = re.compile(
    r"(?:context length (?:is(?: only)?|of) |max_model_len=(?:max_total_tokens=)?|must be <= |\d > )(\d+)"
)
_PROMPT = re.compile(
    r"(\d+) (?:in (?:the|your) (?:messages|prompt)|`?inputs?`? tokens|of text input|tokens from the input|\+ \d)"
)
_CEILING = re.compile(r"(?:supports at most|less than or equal to) `?(\d+)|> (\d+), which is the maximum")
_ABOUT_THE_REPLY = re.compile(r"max_(?:completion_|new_)?tokens|output tokens|(?:in|for) the (?:completion|output)")


class ContextWindow:
    """Some servers, such as vLLM, refuse a limit on the reply that would not fit beside the prompt."""

    def __init__(self) -> None:
        self._size: int | None = None
        self._ceiling: int | None = None
        """On any reply of this model."""
        self._density = 1.0
        """The server's last count of a prompt, as a multiple of our guess."""
        self._cuts_at = -1
        self._openings: dict[int, int] = {}
        """The count of each conversation's first two messages, by their hash."""

    def fitted(self, request: Request, reply_tokens: int) -> int:
        """A limit that is likely to be taken, so that not every request has to be turned down first."""
        room = self._size - int(_guess(request) * self._density * _MARGIN) if self._size else 0
        # Whether there is really no room is for the server to say.
        return min(reply_tokens, self._ceiling or reply_tokens, room if room >= _SHORTEST_REPLY else reply_tokens)

    def has_cut(self, request: Request, counted: int, *, is_known_to: bool) -> bool:
        """Whether the server dropped some of the prompt. One that is only a little too long shows by an earlier one."""
        sent = most_tokens(request.said()) if is_known_to else _guess(request)
        if counted == self._cuts_at < sent or was_truncated(request, counted, is_known_to=is_known_to):
            self._cuts_at = counted
            return True
        self._density = counted / _guess(request)
        return is_known_to and self._has_left_out_a_turn(request, counted)

    def _has_left_out_a_turn(self, request: Request, counted: int) -> bool:
        """Ollama makes room in a conversation by dropping its oldest messages, the first of which is the text."""
        opening, rest = (Request(part, None).said() for part in (request.messages[:2], request.messages[2:]))
        if not rest:
            self._openings[hash(opening)] = counted - (_TOOL_TOKENS if request.tools else 0)
            return False
        # A conversation has to grow by about what was added, at its own rate of tokens.
        before = self._openings.get(hash(opening), 0)
        return counted < before * (1 + 0.85 * len(rest) / len(opening))

    def shorter(self, request: Request, refused: int, complaint: Complaint) -> int | None:
        """The limit to ask again with. None if a shorter reply would not help."""
        if not _ABOUT_THE_REPLY.search(complaint.said):
            return None
        if 0 < (ceiling := _number(_CEILING, complaint)) < refused:
            self._ceiling = ceiling
            return ceiling
        if not complaint.is_too_long:
            return None
        size, prompt = _number(_SIZE, complaint), _number(_PROMPT, complaint)
        self._size = size or self._size
        # Newer versions of vLLM stop counting at the first token too many.
        if size and prompt and prompt + refused > size + 1 and "at least" not in complaint.said:
            self._density = prompt / _guess(request)
            limit = size - prompt
        else:
            guess = self.fitted(request, refused)
            limit = guess if guess < refused else refused // 2
        return limit if limit >= _SHORTEST_REPLY else None


def _guess(request: Request) -> int:
    return max(likely_tokens(request.said()), 1)


def _number(pattern: re.Pattern[str], complaint: Complaint) -> int:
    found = pattern.search(complaint.said)
    return int(found[found.lastindex or 0]) if found else 0
