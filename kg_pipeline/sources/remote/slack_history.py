"""Which messages a Slack channel has, kept up to date with few requests.

Slack tells of a change only by showing the message again, and of a thread only its length and its latest reply. So the
cursor has a hash of each message, and what is still to be read. It is true after each request, wherever a poll ends.
"""

import re
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kg_pipeline.schema.ids import digest
from kg_pipeline.sources.formats.slack_export import name_of
from kg_pipeline.sources.remote.connector import UnavailableError
from kg_pipeline.sources.remote.slack_api import CUT_SHORT, Api, Json, RefusedError, next_cursor

NEWEST, PAGE = 50, 200
"""How many messages each poll looks at again, and how many are asked for at a time beyond those."""
LIVELY_SECONDS, MOST_LIVELY = 3600, 5
"""Threads with so recent a reply are read at each poll."""
REST_SECONDS = 600
"""Between two rounds through the older messages."""
_SHOWN_SECONDS = 89 * 86400
"""A free plan hides no message younger than this."""
_START, _END = "0", "9"
"""Before and after every `ts`, which sort as texts."""
_NONE = "1"
"""The newest message of a channel that has been read, and is empty."""
_TS = re.compile(r"\d{10}\.\d+")
_READ = "ts subtype user username bot_id app_id text blocks attachments reactions comment"


def mark_of(message: Json) -> str:
    return digest(message)[:10]


class History:
    def __init__(self, api: Api, channel: str, state: dict[str, Any]) -> None:
        self._api, self._channel, self._state = api, channel, state
        self.threads: dict[str, dict[str, str]] = state.setdefault("threads", {})
        """For each message in the channel itself, its own mark and those of its replies. All keys are a `ts`."""
        self._stamps: dict[str, list[Any]] = state.setdefault("stamps", {})
        """Each thread's latest reply and length, when it was read."""
        self._due: dict[str, Json] = state.setdefault("due", {})
        """Threads to read, with how far that has come."""
        self._gaps: list[list[str]] = state.setdefault("gaps", [])
        """Spans of time to read, newest last."""
        self._roots = sorted(self.threads)
        self._just_read: set[str] = set()
        """The threads of which this poll has seen every page."""
        self.seen: dict[str, Json] = {}
        """The messages that this poll was given."""
        self.news: list[Json] = []
        """Those of them that are new or changed."""

    def start_over(self) -> None:
        """Have everything read again."""
        self._stamps.clear()
        self._gaps.clear()
        self._state["newest"] = _START

    def catch_up(self) -> None:
        reached = self._read_page(_END, NEWEST)
        if reached > self._state["newest"]:
            self._gaps.append([self._state["newest"], reached])
        is_whole = self._state["newest"] == _START
        self._state["newest"] = max(self.threads, default=_NONE)
        self._read_backlog()
        if is_whole or reached == _START:
            self._state |= {"round": None, "rested": time.time()}
        with _unless_limited():
            self._look_further_back(reached)
        self._read_backlog()
        with _unless_limited():
            self._look_at_lively_threads()

    def read_again(self, roots: dict[str, str], held: dict[str, Json]) -> None:
        """Those of these messages that are neither seen nor held. `roots` has the start of each one's thread."""
        reached = _END
        for ts, root in sorted(roots.items(), reverse=True):
            if ts in self.seen or self.threads.get(root, {}).get(ts) in (None, mark_of(held.get(ts, {}))):
                continue
            if ts == root and ts < reached:
                reached = self._read_page(ts, PAGE, inclusive=True)
            elif ts != root and root not in self._just_read:
                self._read_thread(root, {})
            if ts not in self.seen and ts in (marks := self.threads.get(root, {})):
                # It is hidden by now. Should it be shown again, that is a change.
                del marks[ts]
                marks |= {ts: mark_of(held[ts])} if ts in held else {}
                self._stamps.pop(root, None)

    def _read_backlog(self) -> None:
        while self._due or self._gaps:
            if self._due:
                self._read_thread(root := max(self._due), self._due[root])
            else:
                gap = self._gaps[-1]
                gap[1] = self._read_page(gap[1], PAGE)
                if gap[1] <= gap[0]:
                    self._gaps.pop()

    def _look_further_back(self, reached: str) -> None:
        """One page a poll, since nothing else tells of a reply to an old message."""
        if self._state.get("round") or abs(time.time() - self._state.get("rested", 0)) > REST_SECONDS:
            reached = self._read_page(self._state.get("round") or reached, PAGE, may_wait=False)
            self._state |= {"round": None if reached == _START else reached, "rested": time.time()}

    def _look_at_lively_threads(self) -> None:
        since = str(time.time() - LIVELY_SECONDS)
        lively = sorted((latest, root) for root, (latest, _) in self._stamps.items() if latest > since)
        for _, root in lively[-MOST_LIVELY:]:
            if root not in self._just_read:
                self._read_thread(root, {}, may_wait=False)

    def _read_page(self, before: str, limit: int, **more: bool) -> str:
        """Gives how far back it has come. Pages go by time, since Slack's cursors do not last until a later poll."""
        asked: Json = {"channel": self._channel, "limit": limit, "latest": None if before == _END else before, **more}
        cursor = None
        while True:
            answer = self._api.call("conversations.history", cursor=cursor, **asked)
            if answer["messages"] or not (cursor := next_cursor(answer, cursor)):
                break
        shown = {message["ts"]: message for message in answer["messages"]}
        has_more = answer.get("has_more") or next_cursor(answer, None)
        reached = known_from = min(shown) if shown and has_more else _START
        if reached >= before and not more.get("inclusive"):
            raise UnavailableError(CUT_SHORT)
        if answer.get("is_limited"):
            self._state["hidden"] = str(time.time() - _SHOWN_SECONDS)
        if not has_more:
            # What a plan has once hidden was deleted by nobody.
            known_from = min([*shown, self._state.get("hidden", _START)])
        for root in self._roots[bisect_left(self._roots, known_from) : bisect_left(self._roots, before)]:
            if root not in shown:
                for table in (self.threads, self._stamps, self._due):
                    table.pop(root, None)
        for message in shown.values():
            self._note_in_channel(message)
        return reached

    def _note_in_channel(self, message: Json) -> None:
        ts, root = message["ts"], message.get("thread_ts") or message["ts"]
        if ts != root and ts not in self.threads.get(root, ()):
            # A reply that was also sent to the channel.
            self._due[root] = {}
        self._note(root, message)
        if ts == root and not message.get("reply_count"):
            self.threads[root] = {root: self.threads[root][root]}
            self._stamps.pop(root, None)
            self._due.pop(root, None)
        elif ts == root and _stamp_of(message) != self._stamps.get(root):
            self._due.setdefault(root, {})

    def _read_thread(self, root: str, progress: Json, may_wait: bool = True) -> None:
        is_resumed = bool(progress)
        while True:
            asked: Json = {"channel": self._channel, "ts": root, "limit": PAGE, "cursor": progress.get("cursor")}
            try:
                answer = self._api.call("conversations.replies", may_wait, **asked)
            except RefusedError as error:
                if error.code == "invalid_cursor" and is_resumed:
                    is_resumed = False
                    progress.clear()
                    continue
                if error.code != "thread_not_found":
                    raise
                # Whether it is deleted or hidden, the channel's own pages tell.
                break
            cursor = next_cursor(answer, progress.get("cursor"))
            for message in answer["messages"]:
                self._note(root, message)
                progress.setdefault("shown", []).append(message["ts"])
                if message["ts"] == root:
                    progress.setdefault("stamp", _stamp_of(message))
            progress["cursor"] = cursor
            if not cursor:
                self._close_thread(root, set(progress.get("shown", ())), progress.get("stamp"))
                break
        if not is_resumed:
            self._just_read.add(root)
        self._due.pop(root, None)

    def _close_thread(self, root: str, shown: set[str], stamp: list[Any] | None) -> None:
        # An answer without the first message reaches back into what the plan hides, and proves no deletion.
        if stamp:
            self.threads[root] = {ts: mark for ts, mark in self.threads.get(root, {}).items() if ts in shown}
            self._stamps[root] = stamp

    def _note(self, root: str, message: Json) -> None:
        if not _TS.fullmatch(message["ts"]):
            raise UnavailableError(CUT_SHORT)
        kept = self.seen[message["ts"]] = _as_exported(message)
        marks = self.threads.setdefault(root, {})
        if marks.get(kept["ts"]) != (mark := mark_of(kept)):
            marks[kept["ts"]] = mark
            self.news.append(kept)


@contextmanager
def _unless_limited() -> Iterator[None]:
    """For a look that is not worth a wait."""
    try:
        yield
    except RefusedError as error:
        if error.code != "ratelimited":
            raise


def _stamp_of(message: Json) -> list[Any]:
    return [message.get("latest_reply") or _START, message.get("reply_count") or 0]


def _as_exported(message: Json) -> Json:
    """Only what the reader needs: the rest changes without a word changing, or has links to private files."""
    kept = {key: message[key] for key in _READ.split() if message.get(key)}
    if (message.get("thread_ts") or message["ts"]) != message["ts"]:
        kept["thread_ts"] = message["thread_ts"]
    if files := message.get("files") or [message[key] for key in ["file"] if message.get(key)]:
        kept["files"] = [{"name": file.get("name") or file.get("title")} for file in files]
    if profile := message.get("user_profile") or message.get("bot_profile"):
        kept["user_profile"] = {"name": name_of(profile)}
    return kept
