"""Slack exports, as a folder or a zip: one document a channel and day."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import groupby

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document, Notice
from kg_pipeline.sources.decoding import UnreadableError
from kg_pipeline.sources.files import read_whole
from kg_pipeline.sources.formats.slack_edits import Edits
from kg_pipeline.sources.formats.slack_export import days_in, entries_of, export_of, is_list, slack_files
from kg_pipeline.sources.formats.slack_messages import Directory, turns_of, wrong_shape
from kg_pipeline.sources.readers import Source, largest_file
from kg_pipeline.sources.turns import day_named, transcript

_ZIP_ERRORS = zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError


def read(source: Source) -> Iterator[tuple[str, Document]]:
    if source.name.lower().endswith(".zip"):
        yield from _read_archive(source)
        return
    directory = source.shared.setdefault(("slack", export_of(source.name)), Directory())
    if is_list(source.name):
        _read_list(source.name, source.content, directory)
        return
    if (key := ("slack edits", str(source.path.parent))) not in source.shared:
        limit = largest_file(source.name, source.format)
        source.shared[key] = Edits({day.name: partial(read_whole, day, limit) for day in days_in(source.path.parent)})
    yield from _read_day(source, source.name, source.content, directory, source.shared[key])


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
    # An export that was unpacked and zipped again has a folder around it, and keeps its ids.
    around = next(iter(directories)) if len(directories) == 1 else ""
    for folder, group in groupby(names, lambda name: name if is_list(name) else name[: name.rfind("/") + 1]):
        files = {name: partial(_unpacked, archive, members[name]) for name in group}
        directory = directories[export_of(min(files))]
        if not is_list(folder) and (reason := directory.channels.why_private(folder.split("/")[-2])):
            prefix = f"{source.name}/{folder.removeprefix(around)}"
            source.skipped.append(Notice(prefix, f"{reason}; to have it read, unpack it and name it in `sources`"))
            source.withheld.append(Notice(prefix, reason))
            continue
        edits = Edits({} if is_list(folder) else {name.rpartition("/")[2]: one for name, one in files.items()})
        for name, unpack in files.items():
            place = f"{source.name}/{name.removeprefix(around)}"
            try:
                if is_list(name):
                    _read_list(place, unpack(), directory)
                else:
                    yield from _read_day(source, place, unpack(), directory, edits)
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


def _read_day(
    source: Source, name: str, content: bytes, directory: Directory, edits: Edits
) -> Iterator[tuple[str, Document]]:
    if directory.damaged:
        raise UnreadableError(f"its names are in {directory.damaged}, which cannot be read. Mend that first.")
    channel, file = name.split("/")[-2:]
    text, turns = transcript(turns_of(edits.applied(file, entries_of(content)), directory))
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
        directory.channels.add(name, entries := entries_of(content))
        for number, entry in enumerate(entries, 1):
            try:
                directory.add(entry)
            except (KeyError, TypeError, AttributeError):
                raise wrong_shape(number) from None
    except UnreadableError:
        directory.damaged = name
        raise
