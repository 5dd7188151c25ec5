"""Edits and deletions of Slack messages, which an export files under the day on which they were made."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from kg_pipeline.sources.decoding import UnreadableError
from kg_pipeline.sources.files import TooLargeError
from kg_pipeline.sources.formats.slack_export import entries_of, may_change_others
from kg_pipeline.sources.formats.slack_messages import SHAPE_ERRORS, wrong_shape
from kg_pipeline.sources.formats.slack_text import Entry

_CHANGES = ("message_changed", "message_deleted")
_WORDING = ("text", "blocks", "attachments", "files")


class Edits:
    """Those of one channel. `days` gives the content of each of its files, by its name."""

    def __init__(self, days: Mapping[str, Callable[[], bytes]]) -> None:
        self._changes: dict[str, list[Entry]] = defaultdict(list)
        self._homes: dict[str, str] = {}
        """The file in which each changed message stands: its own or, if the export lacks that, its first change's."""
        self._damaged = ""
        for file, entries in self._entries(days, only_changes=True):
            for entry in entries:
                with suppress(*SHAPE_ERRORS):
                    if entry.get("subtype") in _CHANGES:
                        self._changes[_target(entry)].append(entry | {"made": float(entry.get("ts") or "inf")})
                        self._homes.setdefault(_target(entry), file)
        for file, entries in self._entries(days if self._changes else {}, only_changes=False):
            originals = (one for one in entries if isinstance(one, dict) and one.get("subtype") not in _CHANGES)
            self._homes |= {key: file for one in originals if (key := str(one.get("ts"))) in self._changes}

    def applied(self, file: str, entries: list[Entry]) -> Iterator[tuple[int, Entry]]:
        """A day's messages as they last stood, each with its number in the file."""
        if self._damaged > file:
            raise UnreadableError(
                f"{self._damaged} may edit or delete its messages, and cannot be read. Mend that first."
            )
        standing: dict[str, tuple[int, Entry]] = {}
        for number, entry in enumerate(entries, 1):
            try:
                if entry.get("subtype") not in _CHANGES:
                    message = entry["message"] if entry.get("subtype") == "message_replied" else entry
                    standing[str(message.get("ts") or number)] = number, message
                elif self._homes.get(_target(entry)) == file:
                    standing.setdefault(_target(entry), (number, {}))
            except SHAPE_ERRORS:
                raise wrong_shape(number) from None
        for key, (number, message) in standing.items():
            try:
                if last := self._last_wording(key, message):
                    yield number, last
            except SHAPE_ERRORS:
                raise wrong_shape(number) from None

    def _last_wording(self, key: str, message: Entry) -> Entry | None:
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
    ) -> Iterator[tuple[str, list[Entry]]]:
        for file, load in days.items():
            # A day that cannot be read says so itself.
            with suppress(OSError, TooLargeError, UnreadableError):
                has_changes = may_change_others(content := load())
                try:
                    yield file, entries_of(content) if has_changes or not only_changes else []
                except UnreadableError:
                    self._damaged = max(self._damaged, file) if has_changes else self._damaged


def _target(change: Entry) -> str:
    """The `ts` of the message that it changes, which exports and Slack's events name in several ways."""
    inner = change.get("message") or change.get("original") or change.get("previous_message") or change
    return str(change.get("deleted_ts") or change.get("original_ts") or inner["ts"])
