"""Slack exports, as a folder or a zip: one document a channel and day, with each message's words as it last stood."""

import io
import json
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import partial
from itertools import groupby
from typing import Any
from zoneinfo import ZoneInfo

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document, Notice, Reaction
from kg_pipeline.sources.files import UnreadableError, read_whole
from kg_pipeline.sources.formats.slack_export import (
    LIVE,
    Channels,
    days_in,
    entries_of,
    export_of,
    is_list,
    may_change_others,
    name_of,
    slack_files,
)
from kg_pipeline.sources.marks import Cell, table
from kg_pipeline.sources.readers import Source, largest_file
from kg_pipeline.sources.turns import Said, day_named, storable, transcript

_Entry = dict[str, Any]

_HOUSEKEEPING = re.compile(r"(?:channel|group)_\w+|bot_(?:add|remove|enable|disable)|(?:un)?pinned_item|tombstone")
_SHAPE_ERRORS = KeyError, TypeError, ValueError, AttributeError, OverflowError, OSError, RecursionError

_CHANGES = ("message_changed", "message_deleted")
_WORDING = ("text", "blocks", "attachments", "files")

_ZIP_ERRORS = zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError

_SHARED = {"is_share", "is_msg_unfurl"}
"""Keys of an attachment that is another message."""

_LINK = re.compile(r"<((?:[@#!]|[\w+.-]+:)[^<>|]+)(?:\|([^<>]*))?>")
_CODE = re.compile(r"\n?```\n?(.+?)\n?```\n?", re.DOTALL)
_QUOTED_TO_THE_END = re.compile(r"(?ms)^(?:>|&gt;){3} ?(.*)")
_FIELD = re.compile(r"\*?([^\n*:]{1,40}):?\*?:?\n(?=[^\n]+$)")
# A button's label is what somebody may yet answer.
_CONTROLS = re.compile(r"actions|input|image|button|overflow|\w+_select|\w*picker|checkboxes|radio_buttons")


@dataclass
class _Directory:
    """What an export's lists say of its ids."""

    names: dict[str, str] = field(default_factory=lambda: {"USLACKBOT": "Slackbot"})
    zones: dict[str, tzinfo] = field(default_factory=dict)
    channels: Channels = field(default_factory=Channels)
    damaged: str | None = None
    """A list that could not be read."""

    def add(self, entry: _Entry) -> None:
        if name := name_of(entry):
            self.names[entry["id"]] = name
        if zone := entry.get("tz"):
            try:
                self.zones[entry["id"]] = ZoneInfo(zone)
            except (KeyError, ValueError, OSError):
                self.zones[entry["id"]] = UTC


@contextmanager
def _as_slack_writes_it(number: int) -> Iterator[None]:
    try:
        yield
    except _SHAPE_ERRORS:
        reason = f"entry {number} is not as Slack writes it. Export it again, or list it in .kgignore."
        raise UnreadableError(reason) from None


class _Edits:
    """One channel's edits and deletions, which an export files under the day on which they were made.

    `days` gives the content of each of the channel's files, by its name.
    """

    def __init__(self, days: Mapping[str, Callable[[], bytes]]) -> None:
        self._changes: dict[str, list[_Entry]] = defaultdict(list)
        self._homes: dict[str, str] = {}
        """The file in which each changed message stands: its own or, if the export lacks that, its first change's."""
        self._damaged = ""
        for file, entries in self._entries(days, only_changes=True):
            for entry in entries:
                with suppress(*_SHAPE_ERRORS):
                    if entry.get("subtype") in _CHANGES:
                        self._changes[_target(entry)].append(entry | {"made": float(entry.get("ts") or "inf")})
                        self._homes.setdefault(_target(entry), file)
        for file, entries in self._entries(days if self._changes else {}, only_changes=False):
            originals = (one for one in entries if isinstance(one, dict) and one.get("subtype") not in _CHANGES)
            self._homes |= {key: file for one in originals if (key := str(one.get("ts"))) in self._changes}

    def applied(self, file: str, entries: list[_Entry]) -> Iterator[tuple[int, _Entry]]:
        """A day's messages as they last stood, each with its number in the file."""
        if self._damaged > file:
            raise UnreadableError(
                f"{self._damaged} may edit or delete its messages, and cannot be read. Mend that first."
            )
        standing: dict[str, tuple[int, _Entry]] = {}
        for number, entry in enumerate(entries, 1):
            with _as_slack_writes_it(number):
                if entry.get("subtype") not in _CHANGES:
                    message = entry["message"] if entry.get("subtype") == "message_replied" else entry
                    standing[str(message.get("ts") or number)] = number, message
                elif self._homes.get(_target(entry)) == file:
                    standing.setdefault(_target(entry), (number, {}))
        for key, (number, message) in standing.items():
            with _as_slack_writes_it(number):
                if last := self._last_wording(key, message):
                    yield number, last

    def _last_wording(self, key: str, message: _Entry) -> _Entry | None:
        changes = sorted(self._changes.get(key, ()), key=lambda change: change["made"])
        edited = float((message.get("edited") or {}).get("ts") or 0) if changes else 0
        for change in changes:
            if change["subtype"] == "message_deleted":
                return None
            new = change.get("message") or {name: change[name] for name in (*_WORDING, "user") if name in change}
            old = message or change.get("original") or change.get("previous_message") or {}
            # The message itself may have been exported later, as it stood after this change.
            if change["made"] >= edited:
                # Blocks repeat the text, so the old ones would bring the old wording back.
                message = {name: value for name, value in old.items() if name != "blocks"} | new | {"ts": key}
                message["user"] = old.get("user") or message.get("user")
        return message

    def _entries(
        self, days: Mapping[str, Callable[[], bytes]], only_changes: bool
    ) -> Iterator[tuple[str, list[_Entry]]]:
        for file, load in days.items():
            # A day that cannot be read says so itself.
            with suppress(OSError, UnreadableError):
                has_changes = may_change_others(content := load())
                try:
                    yield file, entries_of(content) if has_changes or not only_changes else []
                except UnreadableError:
                    self._damaged = max(self._damaged, file) if has_changes else self._damaged


def _target(change: _Entry) -> str:
    """The `ts` of the message that it changes, which exports and Slack's events name in several ways."""
    inner = change.get("message") or change.get("original") or change.get("previous_message") or change
    return str(change.get("deleted_ts") or change.get("original_ts") or inner["ts"])


def read(source: Source) -> Iterator[tuple[str, Document]]:
    if source.name.lower().endswith(".zip"):
        yield from _read_archive(source)
        return
    directory = source.shared.setdefault(("slack", export_of(source.name)), _Directory())
    if is_list(source.name):
        _read_list(source.name, source.content, directory)
        return
    if (key := ("slack edits", str(source.path.parent))) not in source.shared:
        limit = largest_file(source.name, source.format)
        source.shared[key] = _Edits({day.name: partial(read_whole, day, limit) for day in days_in(source.path.parent)})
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
    directories = {export: _Directory() for export in map(export_of, names)}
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
        edits = _Edits({} if is_list(folder) else {name.rpartition("/")[2]: one for name, one in files.items()})
        for name, unpack in files.items():
            place = f"{source.name}/{name.removeprefix(around)}"
            try:
                if is_list(name):
                    _read_list(place, unpack(), directory)
                else:
                    yield from _read_day(source, place, unpack(), directory, edits)
            except UnreadableError as error:
                source.failed.append(error.notice(place))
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
    source: Source, name: str, content: bytes, directory: _Directory, edits: _Edits
) -> Iterator[tuple[str, Document]]:
    if directory.damaged:
        raise UnreadableError(f"its names are in {directory.damaged}, which cannot be read. Mend that first.")
    channel, file = name.split("/")[-2:]
    text, turns = transcript(_turns_of(edits.applied(file, entries := entries_of(content)), directory))
    if turns:
        title, day = f"#{channel}, {file[:10]}", day_named(file) or turns[0]["at"]
        live = _of_live_channel(channel, entries[0], directory.channels) if name.startswith("slack://") else {}
        yield name, source.document(text, title, id=name, published_at=day, via="slack", turns=turns, **live)


def _of_live_channel(folder: str, head: _Entry, channels: Channels) -> dict[str, str]:
    if head.get("subtype") != LIVE:
        return {}
    # A private channel that is renamed keeps its folder, whose name a public one may then take.
    is_exposed = channels.why_private(head["id"]) and not channels.why_private(folder)
    return {"uri": head["uri"], "metadata": json.dumps({"readers": [f"slack:{folder}"]} if is_exposed else {})}


def _read_list(name: str, content: bytes, directory: _Directory) -> None:
    try:
        directory.channels.add(name, entries := entries_of(content))
        for number, entry in enumerate(entries, 1):
            with _as_slack_writes_it(number):
                directory.add(entry)
    except UnreadableError:
        directory.damaged = name
        raise


def _turns_of(messages: Iterable[tuple[int, _Entry]], directory: _Directory) -> list[Said]:
    """Each message comes with its number in its file."""
    placed = []
    for number, message in messages:
        with _as_slack_writes_it(number):
            if not _HOUSEKEEPING.fullmatch(message.get("subtype") or ""):
                sent = float(message["ts"])
                placed.append((float(message.get("thread_ts") or sent), sent, _said(message, directory)))
    return [said for _, _, said in sorted(placed, key=lambda one: one[:2])]


def _said(message: _Entry, directory: _Directory) -> Said:
    user = message.get("user") or (message.get("comment") or {}).get("user") or ""
    profile = message.get("user_profile") or message.get("bot_profile") or {}
    speaker = directory.names.get(user) or name_of(profile) or message.get("username") or user or message.get("bot_id")
    key, thread = str(message["ts"]), str(message.get("thread_ts") or message["ts"])
    shared = (one.get("text") or "" for one in message.get("attachments") or [] if one.keys() & _SHARED)
    reactions = [
        Reaction(name=storable(str(one["name"])), by=storable(directory.names.get(by, by)) if by else None)
        for one in message.get("reactions") or []
        for by in one.get("users") or [None]
    ]
    return Said(
        str(speaker) if speaker else None,
        _as_markdown(_words_of(message), directory.names),
        # "Tomorrow" counts from the speaker's own day.
        datetime.fromtimestamp(int(float(key)), directory.zones.get(user, UTC)).isoformat(),
        id=key,
        answers=thread if thread != key else None,
        reactions=reactions or None,
        quoted=_as_markdown("\n\n".join(shared), directory.names),
    )


def _words_of(message: _Entry) -> str:
    """Still in Slack's own markup."""
    is_app = bool(message.get("bot_id") or message.get("app_id") or message.get("subtype") == "bot_message")
    parts = list(_both(message.get("text") or "", message.get("blocks") or [], is_app))
    for file in message.get("files") or filter(None, [message.get("file")]):
        if name := file.get("name") or file.get("title"):
            parts.append(f"[file: {name}]")
    for attached in message.get("attachments") or []:
        # An app speaks through attachments. A link's preview and a shared message are someone else's words.
        if is_app and not attached.keys() & {"from_url", "original_url", *_SHARED}:
            said = [attached.get(key) for key in ("pretext", "title", "text")]
            said += (f"{one.get('title', '')}: {one.get('value', '')}" for one in attached.get("fields") or [])
            said += map(_block, attached.get("blocks") or [])
            parts += said if any(said) else [attached.get("fallback")]
        elif name := attached.get("title") or attached.get("from_url"):
            parts.append(f"[attachment: {name}]")
    return "\n".join(filter(None, parts))


def _as_markdown(text: str, names: Mapping[str, str]) -> str:
    def shown(link: re.Match[str]) -> str:
        target, label = link.groups("")
        if target[0] in "@#":
            return target[0] + (names.get(target[1:]) or label or target[1:])
        if target[0] == "!":
            return label or f"@{target[1:]}"
        address = target.removeprefix("mailto:")
        return address if label in address else f"{label} ({address})"

    text = _QUOTED_TO_THE_END.sub(lambda rest: _quoted(rest[1]), text)
    # Slack's code fences need no line of their own, and its quotations no space.
    text = re.sub(r"(?m)^&gt;(?=\S)", "> ", _CODE.sub(r"\n```\n\1\n```\n", _LINK.sub(shown, text)))
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _both(text: str, blocks: list[_Entry], is_app: bool) -> Iterator[str]:
    """A person's blocks repeat their text. An app's text is a notification, which may say less than they do or more."""
    shown = "\n".join(filter(None, map(_block, blocks)))
    is_typed = not is_app and all(block.get("type") == "rich_text" for block in blocks)
    has_lost_marks = any(mark in shown and mark not in text for mark in ("~", "&gt;"))
    if not has_lost_marks and text and (is_typed or _letters(shown) in _letters(text)):
        yield text
    else:
        yield from [shown] if is_typed or _letters(text) in _letters(shown) else [text, shown]


def _letters(text: str) -> str:
    return re.sub(r"&\w+;|[\W_]", "", text).casefold()


def _block(block: _Entry) -> str:
    inner = block.get("elements") or []
    match kind := block.get("type") or "":
        case "rich_text_section":
            return "".join(map(_inline, inner)).strip("\n")
        case "rich_text_quote":
            return _quoted("".join(map(_inline, inner)).strip("\n"))
        case "rich_text_preformatted":
            return f"```{''.join(map(_inline, inner))}```"
        case "rich_text_list":
            return "\n".join(f"{'  ' * min(block.get('indent') or 0, 8)}• {_block(item)}" for item in inner)
        case "table":
            return table([Cell(_block(cell or {})) for cell in row] for row in block.get("rows") or [])
    if _CONTROLS.fullmatch(kind):
        return ""
    text = block.get("text") or ""
    fields = (_FIELD.sub(r"\1: ", _block(field), count=1) for field in block.get("fields") or [])
    return "\n".join(filter(None, [text if isinstance(text, str) else _block(text), *fields, *map(_block, inner)]))


def _inline(element: _Entry) -> str:
    words = str(element.get("text") or "").replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    match element.get("type"):
        case "user" | "channel" as kind:
            words = f"<{'@' if kind == 'user' else '#'}{element[f'{kind}_id']}>"
        case "link":
            words = f"<{element['url']}|{words}>"
        case "emoji":
            words = f":{element['name']}:"
        case "broadcast":
            words = f"<!{element['range']}>"
        case "date":
            words = str(element.get("fallback") or "")
    style = element.get("style") or {}
    mark = "~~" if style.get("strike") else "`" if style.get("code") else ""
    return re.sub(r"\S(?:.*\S)?", lambda line: f"{mark}{line[0]}{mark}", words) if mark else words


def _quoted(text: str) -> str:
    return "\n".join(f"&gt; {line}" for line in text.split("\n"))
