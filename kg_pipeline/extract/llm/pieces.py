"""A chunk, or a part of one that was too much for the model, and what the log already knows about it."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from kg_pipeline.extract.extractor import read_turns, turns_shown
from kg_pipeline.extract.llm.answers import UnusableError, parse, validate
from kg_pipeline.extract.llm.prompt import Question
from kg_pipeline.schema.chat import Reply, Request, was_truncated
from kg_pipeline.sources.spoken import within
from kg_pipeline.text.markers import ADDS_TERMS

_DEEPEST = 3
_BREAKS = (re.compile(r"\n\s*\n"), re.compile(r"[.!?][\"”’)]*\s+(?=[^\sa-z])|[。！？]|\n(?=[^a-z])"), re.compile(r"\s"))
_LONG_SENTENCE = 400
Logged = Callable[[Question], list[Reply]]


class Piece(NamedTuple):
    question: Question
    offset: int = 0
    depth: int = 0


def halves(piece: Piece) -> list[Piece]:
    """Two pieces, parted at the most natural break near the middle; none if it should not be split further."""
    question, text = piece.question, piece.question.text
    middle = len(text) // 2
    paragraphs, sentences, words = (
        [at for found in pattern.finditer(text) if text[(at := found.end()) :].strip() and text[:at].strip()]
        for pattern in _BREAKS
    )
    for cuts in (
        [at for at in paragraphs if abs(at - middle) < middle / 2],
        [at for at in sentences if not ADDS_TERMS.match(text, at)],
        words if len(text) > _LONG_SENTENCE else [],
    ):
        if cuts and piece.depth < _DEEPEST:
            at = min(cuts, key=lambda at: abs(at - middle))
            return [
                Piece(_part(question, start, end), piece.offset + start, piece.depth + 1)
                for start, end in ((0, at), (at, len(text)))
            ]
    return []


def _part(question: Question, start: int, end: int) -> Question:
    turns = turns_shown(within(read_turns(question.turns), start, end))
    return question._replace(text=question.text[start:end], turns=turns)


def answer_among(replies: list[Reply]) -> Reply | None:
    """The first reply that today's parser can use. A bad one is kept for a better parser, but is never an answer."""
    for reply in replies:
        if reply.ending == "whole" and reply.tool_calls == "[]":
            with suppress(UnusableError):
                validate(parse(reply.content))
                return reply
    return None


def fully_read(replies: list[Reply], request: Callable[[], Request]) -> list[Reply]:
    """Without those to a prompt that the server had cut, which a log may hold as whole."""
    return [one for one in replies if one.ending == "too_long" or not was_truncated(request(), one.input_tokens)]


def unanswered(piece: Piece, logged: Logged, answer: Callable[[list[Reply]], object]) -> Iterator[Question]:
    """What has still to be asked: the piece, or its parts, for whose logged replies `answer` gives None."""
    if answer(logged(piece.question)) is None:
        smaller = known_halves(piece, logged)
        yield from (
            [one for half in smaller for one in unanswered(half, logged, answer)] if smaller else [piece.question]
        )


def known_halves(piece: Piece, logged: Logged) -> list[Piece]:
    """The halves, if the log shows that this piece is too much for the model."""
    has_overflowed = any(reply.ending != "whole" for reply in logged(piece.question))
    return halves(piece) if has_overflowed and not _had_no_room_at_all(piece, logged) else []


def _had_no_room_at_all(piece: Piece, logged: Logged) -> bool:
    """That is the server's fault and not the text's, so once it is mended the text is asked about whole."""
    if [reply.ending for reply in logged(piece.question)[-1:]] != ["too_long"]:
        return False
    return all(_had_no_room_at_all(first, logged) for first in halves(piece)[:1])
