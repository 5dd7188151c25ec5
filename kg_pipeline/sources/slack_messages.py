"""Slack's messages as turns, with names in place of ids and each thread's replies together."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from kg_pipeline.sources.decoding import UnreadableError
from kg_pipeline.sources.turns import Said

Entry = dict[str, Any]
_HOUSEKEEPING = re.compile(r"(?:channel|group)_\w+|bot_(?:add|remove|enable|disable)|(?:un)?pinned_item|tombstone")
_LINK = re.compile(r"<((?:[@#!]|[\w+.-]+:)[^<>|]+)(?:\|([^<>]*))?>")
_CODE = re.compile(r"\n?```\n?(.+?)\n?```\n?", re.DOTALL)


@dataclass
class Directory:
    """What an export's lists say of its ids."""

    names: dict[str, str] = field(default_factory=lambda: {"USLACKBOT": "Slackbot"})
    zones: dict[str, tzinfo] = field(default_factory=dict)
    damaged: str | None = None
    """A list that could not be read."""

    def add(self, entry: Entry) -> None:
        if name := _name(entry):
            self.names[entry["id"]] = name
        if zone := entry.get("tz"):
            try:
                self.zones[entry["id"]] = ZoneInfo(zone)
            except (KeyError, ValueError, OSError):
                self.zones[entry["id"]] = UTC


def wrong_shape(number: int) -> UnreadableError:
    return UnreadableError(f"entry {number} is not as Slack writes it. Export it again, or list it in .kgignore.")


def turns_of(entries: list[Entry], directory: Directory) -> list[Said]:
    standing: dict[str, tuple[float, float, Said]] = {}
    for number, entry in enumerate(entries, 1):
        try:
            _apply(entry, standing, directory)
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError, OSError, RecursionError):
            raise wrong_shape(number) from None
    return [said for _, _, said in sorted(standing.values(), key=lambda placed: placed[:2])]


def _apply(entry: Entry, standing: dict[str, tuple[float, float, Said]], directory: Directory) -> None:
    """`standing` has each message under its `ts`, with the time of its thread and its own."""
    subtype = entry.get("subtype") or ""
    if subtype == "message_deleted":
        standing.pop(entry.get("deleted_ts") or (entry.get("original") or entry)["ts"], None)
        return
    if subtype in ("message_changed", "message_replied"):
        original = entry.get("original") or {}
        entry = entry.get("message") or original | entry | {"ts": original.get("ts", entry["ts"])}
    if _HOUSEKEEPING.fullmatch(subtype):
        return
    key, sent = entry["ts"], float(entry["ts"])
    thread = standing[key][0] if key in standing else float(entry.get("thread_ts") or sent)
    user = entry.get("user") or (entry.get("comment") or {}).get("user") or ""
    profile = entry.get("user_profile") or entry.get("bot_profile") or {}
    speaker = directory.names.get(user) or _name(profile) or entry.get("username") or user or entry.get("bot_id")
    # "Tomorrow" counts from the speaker's own day.
    at = datetime.fromtimestamp(int(sent), directory.zones.get(user, UTC)).isoformat()
    text = _readable("\n".join(filter(None, _parts(entry))), directory)
    standing[key] = thread, sent, Said(str(speaker) if speaker else None, text, at)


def _name(entry: Entry) -> str | None:
    profile = entry.get("profile") or {}
    names = entry.get("real_name"), profile.get("real_name"), profile.get("display_name"), entry.get("name")
    return next((str(name) for name in names if name), None)


def _parts(entry: Entry) -> Iterator[str | None]:
    yield entry.get("text") or "\n".join(_block_texts(entry.get("blocks") or []))
    for file in entry.get("files") or filter(None, [entry.get("file")]):
        if name := file.get("name") or file.get("title"):
            yield f"[file: {name}]"
    for attached in entry.get("attachments") or []:
        # An app speaks through attachments. A link's preview and a shared message are someone else's words.
        is_preview = attached.keys() & {"from_url", "original_url", "is_share", "is_msg_unfurl"}
        if not is_preview and (entry.get("bot_id") or entry.get("subtype") == "bot_message"):
            said = [attached.get(key) for key in ("pretext", "title", "text")]
            said += (f"{one.get('title', '')}: {one.get('value', '')}" for one in attached.get("fields") or [])
            yield from said if any(said) else [attached.get("fallback")]
        elif name := attached.get("title") or attached.get("from_url"):
            yield f"[attachment: {name}]"


def _block_texts(blocks: list[Entry]) -> Iterator[str]:
    for block in blocks:
        inner = [block.get("text"), *(block.get("fields") or []), *(block.get("elements") or [])]
        for part in filter(None, inner):
            yield from [part] if isinstance(part, str) else _block_texts([part])


def _readable(text: str, directory: Directory) -> str:
    def shown(link: re.Match[str]) -> str:
        target, label = link.groups("")
        if target[0] in "@#":
            return target[0] + (directory.names.get(target[1:]) or label or target[1:])
        if target[0] == "!":
            return label or f"@{target[1:]}"
        address = target.removeprefix("mailto:")
        return address if label in address else f"{label} ({address})"

    # Slack's code fences need no line of their own.
    text = _CODE.sub(r"\n```\n\1\n```\n", _LINK.sub(shown, text))
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
