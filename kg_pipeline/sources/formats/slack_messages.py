"""Slack's messages as turns, with names in place of ids and each thread's replies together."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from kg_pipeline.schema.documents import Reaction
from kg_pipeline.sources.decoding import UnreadableError
from kg_pipeline.sources.formats.slack_export import Channels
from kg_pipeline.sources.formats.slack_text import SHARED, Entry, as_markdown, words_of
from kg_pipeline.sources.turns import Said, storable

_HOUSEKEEPING = re.compile(r"(?:channel|group)_\w+|bot_(?:add|remove|enable|disable)|(?:un)?pinned_item|tombstone")
SHAPE_ERRORS = KeyError, TypeError, ValueError, AttributeError, OverflowError, OSError, RecursionError


@dataclass
class Directory:
    """What an export's lists say of its ids."""

    names: dict[str, str] = field(default_factory=lambda: {"USLACKBOT": "Slackbot"})
    zones: dict[str, tzinfo] = field(default_factory=dict)
    channels: Channels = field(default_factory=Channels)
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


def turns_of(messages: Iterable[tuple[int, Entry]], directory: Directory) -> list[Said]:
    """Each message comes with its number in its file."""
    placed = []
    for number, message in messages:
        try:
            if not _HOUSEKEEPING.fullmatch(message.get("subtype") or ""):
                sent = float(message["ts"])
                placed.append((float(message.get("thread_ts") or sent), sent, _said(message, directory)))
        except SHAPE_ERRORS:
            raise wrong_shape(number) from None
    return [said for _, _, said in sorted(placed, key=lambda one: one[:2])]


def _said(message: Entry, directory: Directory) -> Said:
    user = message.get("user") or (message.get("comment") or {}).get("user") or ""
    profile = message.get("user_profile") or message.get("bot_profile") or {}
    speaker = directory.names.get(user) or _name(profile) or message.get("username") or user or message.get("bot_id")
    key, thread = str(message["ts"]), str(message.get("thread_ts") or message["ts"])
    shared = (one.get("text") or "" for one in message.get("attachments") or [] if one.keys() & SHARED)
    reactions = [
        Reaction(name=storable(str(one["name"])), by=storable(directory.names.get(by, by)) if by else None)
        for one in message.get("reactions") or []
        for by in one.get("users") or [None]
    ]
    return Said(
        str(speaker) if speaker else None,
        as_markdown(words_of(message), directory.names),
        # "Tomorrow" counts from the speaker's own day.
        datetime.fromtimestamp(int(float(key)), directory.zones.get(user, UTC)).isoformat(),
        id=key,
        answers=thread if thread != key else None,
        reactions=reactions or None,
        quoted=as_markdown("\n\n".join(shared), directory.names),
    )


def _name(entry: Entry) -> str | None:
    profile = entry.get("profile") or {}
    names = entry.get("real_name"), profile.get("real_name"), profile.get("display_name"), entry.get("name")
    return next((str(name) for name in names if name), None)
