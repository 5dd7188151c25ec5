"""Slack exports, as a folder or a zip: one document a channel and day, so that a new day changes no other."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress

from kg_pipeline.model import limits
from kg_pipeline.model.documents import Document, Notice
from kg_pipeline.sources.decoding import UnreadableError, decode
from kg_pipeline.sources.formats import Source
from kg_pipeline.sources.slack_layout import export_of, is_list, slack_files
from kg_pipeline.sources.slack_messages import Directory, Entry, turns_of, wrong_shape
from kg_pipeline.sources.turns import day_named, transcript

_ZIP_ERRORS = zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError


def read(source: Source) -> Iterator[tuple[str, Document]]:
    if source.name.lower().endswith(".zip"):
        yield from _read_archive(source)
    else:
        directory = source.shared.setdefault(("slack", export_of(source.name)), Directory())
        yield from _read_file(source, source.name, source.content, directory)


def _read_archive(source: Source) -> Iterator[tuple[str, Document]]:
    try:
        archive = zipfile.ZipFile(io.BytesIO(source.content))
    except _ZIP_ERRORS:
        raise UnreadableError("this zip is damaged or cut short. Download it again, or list it in .kgignore.") from None
    members = {_member_name(member): member for member in archive.infolist()}
    names = slack_files(members)
    if (size := sum(members[name].file_size for name in names)) > limits.LARGEST_ARCHIVE:
        cause = limits.too_large("unpacked, this", size, limits.LARGEST_ARCHIVE)
        raise UnreadableError(f"{cause} Unpack it yourself if you trust it.")
    directories = {export: Directory() for export in map(export_of, names)}
    for name in names:
        export = export_of(name)
        # An export that was unpacked and zipped again has a folder around it, and keeps its ids.
        place = f"{source.name}/{name.removeprefix(export) if len(directories) == 1 else name}"
        try:
            yield from _read_file(source, place, _unpacked(archive, members[name]), directories[export])
        except UnreadableError as error:
            source.failed.append(Notice(f"{place}:{error.line}" if error.line else place, str(error)))
            if is_list(name):
                return


def _member_name(member: zipfile.ZipInfo) -> str:
    name = member.filename.replace("\\", "/")
    # Many writers use UTF-8 without setting the flag that says so.
    if not member.flag_bits & 0x800:
        with suppress(UnicodeError):
            return name.encode("cp437").decode()
    return name


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.file_size > limits.LARGEST_MEMBER:
        cause = limits.too_large("unpacked, this", member.file_size, limits.LARGEST_MEMBER)
        raise UnreadableError(f"{cause} Unpack the zip if you trust it.")
    # Other methods cannot be stopped at the size that the index declares.
    if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UnreadableError("this is encrypted, or compressed in an unusual way. Unpack the zip.")
    try:
        with archive.open(member) as file:
            return file.read(member.file_size)
    except _ZIP_ERRORS:
        raise UnreadableError("this part of the zip is damaged. Download it again.") from None


def _read_file(source: Source, name: str, content: bytes, directory: Directory) -> Iterator[tuple[str, Document]]:
    if is_list(name):
        _read_list(name, content, directory)
        return
    if directory.damaged:
        raise UnreadableError(f"its names are in {directory.damaged}, which cannot be read. Mend that first.")
    text, turns = transcript(turns_of(_entries(content), directory))
    channel, file = name.split("/")[-2:]
    if turns:
        document = Document(
            id=name,
            source=source.name,
            format="slack",
            title=f"#{channel}, {file[:10]}",
            text=text,
            published_at=day_named(file) or turns[0]["at"],
            via="slack",
            turns=turns,
        )
        yield name, document


def _read_list(name: str, content: bytes, directory: Directory) -> None:
    try:
        for number, entry in enumerate(_entries(content), 1):
            try:
                directory.add(entry)
            except (KeyError, TypeError, AttributeError):
                raise wrong_shape(number) from None
    except UnreadableError:
        directory.damaged = name
        raise


def _entries(content: bytes) -> list[Entry]:
    if not content:
        raise UnreadableError("this file is empty, and Slack writes none that is. Export it again.")
    try:
        entries = json.loads(decode(content))
    except RecursionError:
        raise UnreadableError(f"{limits.too_deep('this')} Export it again, or list it in .kgignore.") from None
    except ValueError as error:
        cause = getattr(error, "msg", "a number is too long")
        raise UnreadableError(
            f"this is not valid JSON ({cause}). Export it again.", getattr(error, "lineno", None)
        ) from None
    if not isinstance(entries, list):
        raise UnreadableError("this is not a JSON list, as Slack writes. Export it again, or list it in .kgignore.")
    return entries
