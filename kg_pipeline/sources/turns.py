"""A conversation as one text, in which each turn starts a line with its speaker's name."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Reaction, Turn
from kg_pipeline.sources.properties import day_in
from kg_pipeline.text.markdown import lines_of
from kg_pipeline.text.speakers import speaker_name

_MAY_BE_LAYOUT = re.compile(r"(?i)[\n#]|topic|```|~~~")
_FENCE = re.compile(r"[\s>]*(`{3,}|~{3,})")
_UNDERLINE = re.compile(r"\s*(?:={3,}|-{3,})\s*")
_LIKE_A_TURN = re.compile(r"[^\W\d][^:]{0,60}:\s+\S")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_ZOOM_NAME = re.compile(r"GMT(\d{4})(\d\d)(\d\d)-\d{6}")


class Said(NamedTuple):
    speaker: str | None
    text: str
    at: str | None = None
    """An ISO 8601 date and time, or the time into a recording as HH:MM:SS."""
    id: str | None = None
    answers: str | None = None
    reactions: list[Reaction] | None = None
    quoted: str | None = None


def transcript(turns: Iterable[Said]) -> tuple[str, list[Turn]]:
    """A blank line parts the turns, so that appending one changes nothing before it."""
    pieces: list[str] = []
    placed: list[Turn] = []
    start = 0
    for said in turns:
        speaker = speaker_name(storable(said.speaker or ""))
        if words := storable(said.text).strip():
            if speaker:
                words = f"{speaker}: \n{words}" if _FENCE.match(words) else f"{speaker}: {words}"
            pieces.append("\n".join(_contained(words)).rstrip() if _MAY_BE_LAYOUT.search(words) else words)
            placed.append(Turn(start=start, end=start + len(pieces[-1]), speaker=speaker, at=said.at))
            if said.id or said.answers or said.quoted:
                quoted = storable(said.quoted or "").strip()[: limits.LONGEST_QUOTATION] or None
                placed[-1] |= {"id": said.id, "answers": said.answers, "reactions": said.reactions, "quoted": quoted}
            start += len(pieces[-1]) + 2
    return "\n\n".join(pieces), placed


def storable(text: str) -> str:
    """With `\\n` line ends and composed accents, and without terminal colours or halves of an emoji."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    text = _COLOUR.sub("", text)
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def clock(seconds: float) -> str:
    """The time into a recording."""
    whole = int(seconds)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}"


def day_named(name: str) -> str | None:
    """The day in a recording's title or path."""
    return day_in(_ZOOM_NAME.sub(r" \1-\2-\3 ", name))


def _contained(turn: str) -> Iterator[str]:
    """The turn's lines, none of which passes for a heading or another's turn, or leaves a code block open."""
    fence = ""
    *lines, after = lines_of(f"{turn}\n.")
    for line, text in zip(lines, turn.split("\n"), strict=True):
        if line.kind == "code":
            fence = mark[1] if line.level and (mark := _FENCE.match(line.text)) else fence
        elif _UNDERLINE.fullmatch(line.text):
            text = ""
        else:
            if line.kind == "heading":
                text = re.sub(r"(?i)^(\s*)(?=#)|(?<=\s)(?=[#!]topic)|^(?=!topic)", r"\1\\", text)
                text = re.sub(r"(?i)(^|>\s+)(topic):", r"\1\2 :", text)
            if line.start and _LIKE_A_TURN.match(text):
                text = f"  {text}"
        yield text
    if after.kind == "code":
        yield fence
