"""A document as read from its source, and the chunks that extractors see of it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, NotRequired, TypedDict

from kg_pipeline.schema.ids import digest


class Reaction(TypedDict):
    name: str
    by: str | None


class Turn(TypedDict):
    """One speaker's stretch of a conversation, or one message."""

    start: int
    end: int
    speaker: str | None
    at: str | None
    """An ISO 8601 date and time; or HH:MM:SS, into a recording or on a day that is not given."""
    words: NotRequired[int | None]
    """Where they begin, in a turn that was found in a text. Any other starts with its speaker's name and ": "."""
    id: NotRequired[str | None]
    """Slack's `ts`, or a mail's `Message-ID`."""
    answers: NotRequired[str | None]
    """The `id` of the message that this one answers, which may be in another document."""
    reactions: NotRequired[list[Reaction] | None]
    quoted: NotRequired[str | None]
    """What it quotes or shares of earlier messages, where that is not in the text."""


class Spoken(NamedTuple):
    """A turn as an extractor is shown it."""

    start: int
    """Of the words; in a chunk, 0 if the turn began in an earlier one."""
    end: int
    speaker: str | None
    head: int = 0
    """Where the speaker's name and the time begin."""


@dataclass(frozen=True, kw_only=True)
class Document:
    id: str
    source: str
    """The file that holds it, relative to the workspace."""
    format: str
    title: str
    text: str
    body_start: int = 0
    """Where the text begins after any front matter."""
    published_at: str | None = None
    uri: str | None = None
    via: str | None = None
    tags: list[str] = field(default_factory=list)
    metadata: str = "{}"
    annotations: str | None = None
    """The facts that a JSON line brought, or that its reader found stated in the file, as JSON."""
    turns: list[Turn] = field(default_factory=list)
    pages: list[int] = field(default_factory=list)
    """Where each page starts."""

    @cached_property
    def version(self) -> str:
        return digest(vars(self))


class Chunk(NamedTuple):
    start: int
    end: int
    text: str
    """With spaces in place of what stands there and is not said."""
    headings: tuple[tuple[int, str], ...] = ()
    """The levels and titles of the headings above the chunk's last line, outermost first."""
    lead: str = ""
    """The earlier line that the chunk continues: a list's label, a table's header or an open code fence."""
    turns: tuple[Spoken, ...] = ()
    """Counted from its start."""


class Notice(NamedTuple):
    """Something to tell the user about a file or a line of it."""

    place: str
    reason: str
