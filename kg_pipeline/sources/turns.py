"""A conversation as one text, in which each turn starts a line with its speaker's name."""

from collections.abc import Iterable
from typing import NamedTuple

from kg_pipeline.model.documents import Turn


class Said(NamedTuple):
    speaker: str | None
    text: str
    at: str | None = None
    """An ISO 8601 date and time, or the time into a recording as HH:MM:SS."""


def transcript(turns: Iterable[Said]) -> tuple[str, list[Turn]]:
    """A blank line parts the turns, so that appending one changes nothing before it."""
    pieces: list[str] = []
    placed: list[Turn] = []
    start = 0
    for said in turns:
        speaker = " ".join((said.speaker or "").split()) or None
        if words := said.text.strip():
            pieces.append(f"{speaker}: {words}" if speaker else words)
            placed.append(Turn(start=start, end=start + len(pieces[-1]), speaker=speaker, at=said.at))
            start += len(pieces[-1]) + 2
    return "\n\n".join(pieces), placed
