"""Messages, and which earlier ones each may answer: by a Slack thread, by a mail's headers, or by standing near."""

import posixpath
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import cast

import polars as pl

from kg_pipeline.extract.extractor import QUOTED
from kg_pipeline.resolve.findings import Documents, Placed, Row
from kg_pipeline.schema.documents import Reaction, Turn
from kg_pipeline.sources.formats.mail_body import bare_subject
from kg_pipeline.sources.spoken import as_spoken, without_asides
from kg_pipeline.sources.supplied import GITHUB
from kg_pipeline.text.blocks import blanked, sentences_in
from kg_pipeline.text.markdown import readable

_BACK, _DEEPEST = 10, 50
"""Messages: how far back an answer reaches in an open channel, and in a thread."""
_SECONDS = 3 * 86_400
_PARAGRAPH = re.compile(r"(?m)^ *\S.*(?:\n(?![ \t]*[*-])(?<![,:]\n) *\S.*)*")
_QUOTED = re.compile(rf"(?m)^{QUOTED.pattern}(.*)")
_EARLIER_MAIL = re.compile(r"(?m)^[> ]*(?:On .{5,200}wrote:|-+ ?Original Message ?-+|From: .*)$")


@dataclass(eq=False, slots=True)
class Message:
    document: str
    start: int | None
    """Of its words. None for what a mail only quotes, which is in no document's text."""
    text: str
    """With blanks for what it quotes."""
    speaker: str | None = None
    at: str | None = None
    via: str | None = None
    id: str | None = None
    answers: str | None = None
    reactions: list[Reaction] | None = None
    quoted: str | None = None
    line: "list[Message]" = field(default_factory=list)
    """The messages of its thread or its channel, oldest first."""
    place: int = 0
    has_replies: bool = False
    _sentences: list[Row] | None = None

    @property
    def end(self) -> int:
        return (self.start or 0) + len(self.text)

    @property
    def is_threaded(self) -> bool:
        return bool(self.answers or self.quoted) or self.via == "email"

    @property
    def is_on_code(self) -> bool:
        return self.via == GITHUB and (self.id or "").startswith("discussion_r")

    def holds(self, fact: Row) -> bool:
        """By where the fact ends, since it may begin with what it answers."""
        is_placed = self.start is not None and fact["end"] is not None and fact["document"] == self.document
        return is_placed and bool((self.start or 0) < fact["end"] <= self.end)

    def own(self, facts: Placed) -> list[Row]:
        span = {"document": self.document, "start": self.start, "end": self.end}
        return list(filter(self.holds, facts.overlapping(span)))

    def sentences(self) -> list[Row]:
        if self._sentences is None:
            spans = (span for part in _PARAGRAPH.finditer(self.text) for span in sentences_in(part[0], part.start()))
            self._sentences = [self._said(*span) for span in spans]
        return self._sentences

    def _said(self, start: int, end: int) -> Row:
        span = (None, None) if self.start is None else (self.start + start, self.start + end)
        words = {"text": readable(self.text[start:end]), "quantitative_data": None}
        return {"document": self.document, "start": span[0], "end": span[1]} | words


class Threads:
    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self.by_document: dict[str, list[Message]] = {}
        self._mails: dict[str, Message] = {}
        lines: dict[tuple[str, str | None], list[Message]] = defaultdict(list)
        spoken = documents.frame.filter(pl.col("turns").list.len() > 0).sort("id")
        for name, via, turns in spoken.select("id", "via", "turns").iter_rows():
            for message in self.by_document.setdefault(name, list(_messages(name, documents.texts[name], via, turns))):
                if via == "email" and message.id:
                    self._mails.setdefault(message.id, message)
                lines[_line_of(message)].append(message)
        roots = {(channel, one.id): one for (channel, thread), line in lines.items() if thread is None for one in line}
        for (channel, thread), line in lines.items():
            if _is_slack(line[0]):
                line.sort(key=lambda message: float(message.id or 0))
            for place, message in enumerate(line, bool(root := thread and roots.get((channel, thread)))):
                message.line, message.place = line, place
            if root:
                root.has_replies = True
                line.insert(0, root)

    def __iter__(self) -> Iterator[Message]:
        """An answer comes after what it answers."""
        every = (message for messages in self.by_document.values() for message in messages)
        return iter(sorted(every, key=lambda one: float(one.id or 0) if _is_slack(one) else 0))

    def at(self, document: str, offset: int) -> Message | None:
        messages = self.by_document.get(document, [])
        begun = bisect_right(messages, offset, key=lambda one: one.start or 0)
        return messages[begun - 1] if begun and offset < messages[begun - 1].end else None

    def earlier(self, message: Message) -> list[Message]:
        """The nearest first."""
        if message.via == "email":
            return self._answered_mails(message)
        quoted = [Message(message.document, None, message.quoted)] if message.quoted else []
        before = (
            quoted
            + message.line[max(message.place - (_DEEPEST if message.answers else _BACK), 0) : message.place][::-1]
        )
        if quoted and not message.answers:
            return quoted
        if message.answers:
            return before + [one for one in message.line[:1] if one is not message and one not in before]
        if _is_slack(message):
            since = float(message.id or 0) - _SECONDS
            return [one for one in before if not one.has_replies and float(one.id or 0) > since]
        return before

    def later(self, message: Message, count: int) -> list[Message]:
        return [] if message.via == "email" else message.line[message.place + 1 :][:count]

    def is_orphan(self, message: Message) -> bool:
        """It answers a message that the workspace does not have."""
        if message.via == "email":
            return bool(message.answers or message.quoted) and message.answers not in self._mails
        return bool(message.answers) and message.line[0].id != message.answers

    def thread_of(self, message: Message) -> object:
        """The same for all the messages of one exchange."""
        if _is_slack(message) and (message.answers or message.has_replies):
            return posixpath.dirname(message.document), message.answers or message.id
        ancestors = [one for one in self.earlier(message) if one.id] if message.via == "email" else []
        return (ancestors or [message])[-1].document

    def _answered_mails(self, message: Message) -> list[Message]:
        if message.place:
            return []
        chain, last = message.line[1:], message
        while (parent := self._mails.get(last.answers or "")) and parent not in (message, *chain):
            chain += parent.line
            last = parent
            if len(chain) > _DEEPEST:
                return chain
        if last.answers not in self._mails:
            title = self._documents[last.document]["title"]
            subject = [] if bare_subject(title)[0] == title else [bare_subject(title)[0]]
            parts = (re.sub(r"(?m)^[> ]+", "", part).strip() for part in _EARLIER_MAIL.split(last.quoted or ""))
            chain += [Message(last.document, None, part, via="email") for part in (*parts, *subject) if part]
        return chain


def _line_of(message: Message) -> tuple[str, str | None]:
    if _is_slack(message):
        return posixpath.dirname(message.document), message.answers
    # A remark on a line of code starts a thread of its own.
    return message.document, (message.answers or message.id) if message.is_on_code else ""


def _is_slack(message: Message) -> bool:
    return message.via == "slack" and message.id is not None


def _messages(document: str, text: str, via: str | None, turns: list[Row]) -> Iterator[Message]:
    for turn in turns:
        start = as_spoken(cast(Turn, turn)).start
        about = {name: turn[name] for name in ("speaker", "at", "id", "answers", "reactions", "quoted")}
        words = without_asides(text[start : turn["end"]])
        if via != "email" and (quoted := _QUOTED.findall(words)):
            about["quoted"], words = "\n".join(quoted), blanked(_QUOTED, words)
        yield Message(document, start, words, via=via, **about)


def ties_of(documents: pl.DataFrame) -> pl.DataFrame:
    """Each `document` with its `ties`. Those that share one may answer each other, as a channel's days do."""
    mails = pl.concat_list(pl.col("turns").list.eval(pl.element().struct.field(name)) for name in ("id", "answers"))
    channel = pl.concat_list(pl.col("id").str.replace(r"(?:^|/+)[^/]*$", "") + "/")
    is_slack = (pl.col("via") == "slack") & (mails.list.drop_nulls().list.len() > 0)
    ties = pl.when(via="email").then(mails).when(is_slack).then(channel)
    return documents.select(document="id", ties=ties.list.drop_nulls().list.unique().list.sort())
