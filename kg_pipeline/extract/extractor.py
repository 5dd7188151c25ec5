"""What every extractor of chunks offers, and how it is shown a conversation's turns."""

import json
import re
from collections.abc import Iterable
from typing import Protocol

from kg_pipeline.schema.documents import Chunk, Document, Spoken
from kg_pipeline.schema.findings import Findings, Mention
from kg_pipeline.schema.ids import digest
from kg_pipeline.text.markers import STATUSES, Role, role_of

View = tuple[str, ...]
"""All that an extractor is shown of a chunk. It gets nothing else, so a view's hash can stand for its findings."""

_SURE = 0.99
_BRIEF = 600
QUOTED = re.compile(r"[ \t]*>(?!>[^>]|[\d$€£=.:<_])")
"""Opens a line of somebody else's words. ">50%" is a comparison, and captions start a new voice with ">>"."""


class ExtractionError(Exception):
    """A chunk could not be extracted this time. The message is for the user."""


class Extractor(Protocol):
    method: str
    model: str
    version: str
    """Changes whenever the same view may give other findings."""

    def view(self, document: Document, chunk: Chunk) -> View | None:
        """None if the chunk cannot hold anything for this extractor."""

    def prepare(self) -> None:
        """Load what `extract` needs, if anything. Not called when every view is in the log already."""
        return

    def extract(self, view: View) -> Findings:
        """Called from several threads at once."""


def identity(extractor: Extractor) -> tuple[str, str, str]:
    return extractor.method, extractor.model, extractor.version


def key_of(extractor: Extractor, view: View) -> str:
    return digest(identity(extractor), view)


def is_running_talk(document: Document, chunk: Chunk) -> bool:
    """In a long call, few sentences are what they sound like. A brief exchange is as much to the point as chat."""
    is_brief = chunk.start <= document.body_start + 1 and len(chunk.text) < _BRIEF
    return bool(document.turns) and document.via == "meeting" and not is_brief


def heading_role(chunk: Chunk) -> Role | None:
    """Only what a heading announces is shown, so that rewording one re-extracts nothing beneath it."""
    *_, parent, own = None, None, *(role_of(title) for _, title in chunk.headings)
    return own or (parent if parent in ("tasks", "decisions", *STATUSES) and len(chunk.headings) > 2 else None)


def view_of_talk(document: Document, chunk: Chunk) -> View:
    return chunk.text, chunk.lead, turns_shown(chunk.turns), "meeting" if is_running_talk(document, chunk) else ""


def turns_shown(turns: Iterable[Spoken]) -> str:
    """As a part of a view; empty if there are none."""
    return json.dumps(listed, ensure_ascii=False) if (listed := list(turns)) else ""


def read_turns(shown: str) -> list[Spoken]:
    return [Spoken(*turn) for turn in json.loads(shown)] if shown else []


def speaker_of(turn: Spoken, text: str) -> Mention | None:
    """With no span if their name stands in an earlier chunk, or in another form."""
    if not turn.speaker:
        return None
    at = text.find(turn.speaker, turn.head, turn.start)
    start, end = (at, at + len(turn.speaker)) if at >= 0 else (None, None)
    return Mention(turn.speaker, "person", start, end, _SURE)
