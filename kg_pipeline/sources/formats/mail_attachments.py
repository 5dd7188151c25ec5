"""A mail's attachments, each as a document of its own.

Anyone can send a mail, so an attachment gives its words and nothing more: no roles, no ids and no speakers.
"""

import json
import mimetypes
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import NamedTuple

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document, Notice, Turn
from kg_pipeline.schema.readers import KEYS
from kg_pipeline.sources.files import UnreadableError, text_of
from kg_pipeline.sources.readers import EMPTY, FORMATS, OTHER_KIND, Source, largest_file, reader_of
from kg_pipeline.sources.spoken import as_spoken
from kg_pipeline.sources.turns import storable

_ONLY_AS_A_FILE = "this is read only as a file, since anyone can send a mail. Save it if you trust it"
_TYPES = mimetypes.MimeTypes()
"""Python's own table. The system's differs between machines."""
_MAILS = ("email", "outlook")
_COLLECTIONS = (".jsonl", ".ndjson", ".mbox", ".zip")
# What parts an id or a path, and what is invisible or turns the text around.
_NOT_IN_A_NAME = re.compile(r"[#\x00-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2066-\u2069]")
_LONGEST_STEM, _LONGEST_ENDING = 120, 12


class Attachment(NamedTuple):
    name: str
    kind: str
    """Its MIME type."""
    content: bytes | None
    """None if it is damaged."""
    charset: str = ""


@dataclass
class Allowance:
    """What is left for one mail, with all the mails inside it."""

    attachments: int = limits.MOST_ATTACHMENTS
    characters: int = limits.LONGEST_TEXT
    scanned_pages: int = limits.MOST_SCANNED_PAGES


@dataclass(frozen=True)
class Attached(Source):
    depth: int = 1
    allowance: Allowance = field(default_factory=Allowance)


def read_attachments(source: Source, place: str, mail: Document, files: list[Attachment]) -> Iterator[Document]:
    """What cannot be read gives a warning. A failure would let any sender fail every run."""
    depth, allowance = (source.depth + 1, source.allowance) if isinstance(source, Attached) else (1, Allowance())
    taken: set[str] = set()
    for file in files:
        name = _name_of(file, taken)
        ending = PurePosixPath(name).suffix.lower()
        inner = Attached(name, FORMATS.get(ending, ""), source.path, b"", [], [], [], depth=depth, allowance=allowance)
        documents = []
        if not inner.format or ending in _COLLECTIONS:
            inner.skipped.append(Notice(name, _ONLY_AS_A_FILE if inner.format else OTHER_KIND))
        else:
            try:
                documents = _read(inner, file)
            except UnreadableError as error:
                inner.failed.append(error.notice(name))
            # Parsers of other people's formats fail in many ways.
            except Exception as error:
                inner.failed.append(Notice(name, f"it could not be read as {inner.format} ({type(error).__name__})."))
        # Under the mail's own place, which decides who may see a notice.
        for notices, more in ((source.warnings, inner.failed + inner.warnings), (source.skipped, inner.skipped)):
            notices.extend(Notice(place, f'the attachment "{where}": {reason}') for where, reason in more)
        yield from (_of_the_mail(one, mail) for one in documents)


def _name_of(file: Attachment, taken: set[str]) -> str:
    """One that no other attachment of the mail has, and that is no path."""
    name = _NOT_IN_A_NAME.sub("_", re.split(r"[/\\]", storable(file.name))[-1]).strip(" .")
    stem, dot, ending = name.rpartition(".")
    is_mail = file.kind == "message/rfc822"
    if not dot or not ending.isalnum() or len(ending) > _LONGEST_ENDING or (is_mail and ending.lower() != "eml"):
        usual = _TYPES.guess_extension(file.kind) or ".bin"
        stem, ending = name or ("message" if is_mail else "attachment"), usual[1:]
    name, count = f"{stem[:_LONGEST_STEM]}.{ending}", 1
    while name.casefold() in taken:
        count += 1
        name = f"{stem[:_LONGEST_STEM]} ({count}).{ending}"
    taken.add(name.casefold())
    return name


def _read(source: Attached, file: Attachment) -> list[Document]:
    allowance, save = source.allowance, "Save it as a file to have it read."
    if (content := file.content) is None:
        raise UnreadableError("it is damaged or cut short. Ask for it again.")
    if source.depth > limits.DEEPEST_ATTACHMENT:
        raise UnreadableError(f"{limits.too_deep('it', limits.DEEPEST_ATTACHMENT)} {save}")
    if len(content) > (largest := largest_file(source.name, source.format)):
        raise UnreadableError(f"{limits.too_large('it', len(content), largest)} Save it in parts to have it read.")
    allowance.attachments -= 1
    if allowance.attachments < 0 or allowance.characters < 0:
        limit = f"{limits.MOST_ATTACHMENTS} attachments or {limits.LONGEST_TEXT:,} characters"
        raise UnreadableError(f"the mail is past the limit of {limit}. {save}")
    if file.charset and source.format in ("text", "markdown", "captions"):
        content = text_of(content, file.charset).encode()
    found = [one for _, one in reader_of(source.format)(replace(source, content=content))] if content else []
    # Those of a mail inside this one are counted already.
    allowance.characters -= sum(len(one.text) for one in found if source.format not in _MAILS or one.id == source.name)
    if allowance.characters < 0:
        raise UnreadableError(f"the mail is past the limit of {limits.LONGEST_TEXT:,} characters. {save}")
    documents = [one for one in found if one.format != "roster" and one.id.partition("#")[0] == source.name]
    if len(documents) < len(found):
        source.skipped.append(Notice(source.name, f"a roster; {_ONLY_AS_A_FILE}"))
    elif not (found or source.failed or source.skipped):
        source.skipped.append(Notice(source.name, EMPTY))
    return documents


def _of_the_mail(document: Document, mail: Document) -> Document:
    # `readers` can only close it.
    kept = {key: value for key, value in json.loads(document.metadata).items() if key.strip().casefold() in KEYS}
    return replace(
        document,
        id=f"{mail.id}#{document.id}",
        source=mail.source,
        published_at=document.published_at or mail.published_at,
        uri=mail.uri,
        via=mail.via,
        metadata=json.dumps(kept, ensure_ascii=False, sort_keys=True),
        annotations=None,
        turns=[_unsigned(turn) for turn in document.turns],
    )


def _unsigned(turn: Turn) -> Turn:
    """As forwarded text is, since anyone can type a name."""
    unsigned = Turn(start=turn["start"], end=turn["end"], speaker=None, at=turn["at"])
    return unsigned | {"words": as_spoken(turn).start} if turn["speaker"] else unsigned
