"""A stand-in for Slack on loopback, which answers as the documentation of its Web API says, and can be exported."""

import json
from collections import defaultdict
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from math import inf
from threading import Thread
from urllib.parse import parse_qsl
from zoneinfo import ZoneInfo

import pytest

from kg_pipeline_tests.sources.remote.service import Faulty

MAY_FIRST = 1777662000
"""2026-05-01, at noon in California."""
DAY = 86400
SCOPES = {"channels:read", "channels:history", "groups:read", "groups:history", "users:read"}


class SlackError(Exception):
    def __init__(self, error, status=200, headers=None, **more):
        self.answer = status, headers or {}, {"ok": False, "error": error, **more}


class Channel:
    def __init__(self, id, name, is_private=False):
        self.id, self.name, self.is_private = id, name, is_private
        self.is_member, self.previous_names, self.messages = True, [], {}

    def about(self):
        return {key: getattr(self, key) for key in ("id", "name", "is_private", "is_member", "previous_names")}

    def rename(self, name):
        self.previous_names, self.name = [self.name, *self.previous_names], name

    def post(self, second, text, user="U01", **more):
        ts = f"{second:.6f}"
        self.messages[ts] = {"type": "message", "ts": ts, "user": user, "text": text, **more}
        return ts

    def reply(self, root, second, text, user="U02", broadcast=False):
        return self.post(second, text, user, thread_ts=root, **{"subtype": "thread_broadcast"} if broadcast else {})

    def edit(self, ts, text):
        self.messages[ts] |= {"text": text, "edited": {"user": self.messages[ts]["user"], "ts": ts}}

    def react(self, ts, name, user="U02"):
        self.messages[ts]["reactions"] = [{"name": name, "users": [user], "count": 1}]

    def delete(self, ts):
        """A tombstone stands for a thread's first message for as long as it has replies."""
        root = self.messages.pop(ts).get("thread_ts")
        if self.replies(ts):
            self.post(float(ts), "This message was deleted.", "USLACKBOT", subtype="tombstone", hidden=True)
        elif root and self.messages[root].get("subtype") == "tombstone" and not self.replies(root):
            del self.messages[root]

    def replies(self, root):
        return sorted(ts for ts, one in self.messages.items() if one.get("thread_ts") == root)

    def shown(self, ts):
        message = self.messages[ts]
        if replies := self.replies(ts):
            return message | {"thread_ts": ts, "reply_count": len(replies), "latest_reply": replies[-1]}
        return message

    def in_channel(self):
        """Newest first."""
        items = sorted(self.messages.items(), reverse=True)
        return [ts for ts, one in items if "thread_ts" not in one or one.get("subtype") == "thread_broadcast"]


class Slack(Faulty):
    address, secret = "slack://quorvane/general", "xoxb-made-up-for-tests"
    faults = "outage", "expired", "limited", "cut short"

    def __init__(self):
        self.reset()

    def reset(self):
        self.url = "https://quorvane.slack.com/"
        self.general = Channel("C01", "general")
        self.channels = [self.general]
        self.users = [
            {"id": "U01", "name": "tavi", "tz": "Asia/Tokyo", "profile": {"real_name": "Tavi Orlo", "phone": "555"}},
            {"id": "U02", "name": "isbet", "real_name": "Isbet Marn", "tz": "Europe/Oslo", "profile": {}},
        ]
        self.scopes = set(SCOPES)
        self.page = 999
        """An app that is sold outside Slack's marketplace gets 15."""
        self.allowance, self.retry_after = defaultdict(lambda: inf), 3600
        """How many more requests it answers, by their method or as "all"."""
        self.hidden_before = 0
        """As on the free plan."""
        self.cursors = "at"
        """Starts those of a thread that have not expired."""
        self.redirect, self.tokens = None, []
        self.requests, self.messages_sent = [], 0
        self._wordings = set()

    def put(self, number, text):
        self.general.post(MAY_FIRST + (number - 1) * DAY, text)

    def delete(self, number):
        self.general.delete(f"{MAY_FIRST + (number - 1) * DAY:.6f}")

    def downloads(self):
        """Slack's only listing is the messages themselves, so one that is shown again does not count. A thread does."""
        return len(self._wordings) + self.requests.count("conversations.replies")

    def export(self):
        files = {
            "users.json": self.users,
            "channels.json": [{"id": one.id, "name": one.name} for one in self.channels if not one.is_private],
            "groups.json": [{"id": one.id, "name": one.name} for one in self.channels if one.is_private],
        }
        for channel in self.channels:
            for ts in sorted(channel.messages):
                day = datetime.fromtimestamp(float(ts), ZoneInfo("America/Los_Angeles"))
                files.setdefault(f"{channel.name}/{day:%Y-%m-%d}.json", []).append(channel.shown(ts))
        return files

    def answer(self, method, token, asked):
        self.requests.append(method)
        self.tokens.append(token)
        if self.redirect:
            return 302, {"Location": self.redirect}, {}
        try:
            if self.has_fault == "outage":
                raise SlackError(f"<html>Down. You sent: {token}</html>", 503)
            if token != f"Bearer {self.secret}" or self.has_fault == "expired":
                raise SlackError("token_expired" if self.has_fault else "invalid_auth" if token else "not_authed")
            for counted in ("all", method):
                self.allowance[counted] -= 1
                if self.has_fault == "limited" or self.allowance[counted] < 0:
                    raise SlackError("ratelimited", 429, {"Retry-After": str(self.retry_after)})
            return 200, {}, {"ok": True} | getattr(self, f"_{method.replace('.', '_')}")(asked)
        except SlackError as error:
            return error.answer

    def _auth_test(self, asked):
        return {"url": self.url, "team": "Quorvane", "team_id": "T01", "user_id": "U99"}

    def _users_list(self, asked):
        self._needs("users:read")
        return self._paged("members", self.users, asked)

    def _conversations_list(self, asked):
        is_private = asked.get("types") == "private_channel"
        self._needs("groups:read" if is_private else "channels:read")
        found = [one for one in self.channels if one.is_private == is_private and (one.is_member or not is_private)]
        return self._paged("channels", [one.about() for one in found], asked)

    def _conversations_info(self, asked):
        return {"channel": self._channel(asked, "read").about()}

    def _conversations_history(self, asked):
        channel = self._channel(asked, "history")
        latest = float(asked.get("latest", inf)) + (5e-7 if asked.get("inclusive") == "1" else 0)
        within = [ts for ts in channel.in_channel() if float(asked.get("oldest", 0)) < float(ts) < latest]
        if self.has_fault == "cut short":
            if "latest" in asked or "cursor" in asked:
                raise SlackError("fatal_error")
            asked |= {"limit": 1}
        answer = self._messages(channel, within, asked)
        is_limited = not answer["has_more"] and any(float(ts) < self.hidden_before for ts in within)
        return answer | ({"is_limited": True} if is_limited else {})

    def _conversations_replies(self, asked):
        channel, root = self._channel(asked, "history"), asked["ts"]
        if root not in channel.messages or float(root) < self.hidden_before:
            raise SlackError("thread_not_found")
        # A cursor names the next message, so that no deletion shifts the pages.
        start = asked.pop("cursor", f"{self.cursors}:0").partition(f"{self.cursors}:")[2]
        if not start:
            raise SlackError("invalid_cursor")
        thread = [ts for ts in (root, *channel.replies(root)) if ts >= start]
        answer = self._messages(channel, thread, asked)
        if answer["has_more"]:
            answer["response_metadata"]["next_cursor"] = f"{self.cursors}:{thread[len(answer['messages'])]}"
        return answer

    def _messages(self, channel, stamps, asked):
        answer = self._paged("messages", [ts for ts in stamps if float(ts) >= self.hidden_before], asked)
        messages = [channel.shown(ts) for ts in answer["messages"]]
        self.messages_sent += len(messages)
        self._wordings |= {(channel.id, one["ts"], one.get("text")) for one in messages}
        return answer | {"messages": messages, "has_more": bool(answer["response_metadata"]["next_cursor"])}

    def _paged(self, key, items, asked):
        start = int(asked.get("cursor", 0))
        end = start + min(int(asked.get("limit", 100)), self.page)
        return {key: items[start:end], "response_metadata": {"next_cursor": str(end) if end < len(items) else ""}}

    def _channel(self, asked, right):
        channel = next((one for one in self.channels if one.id == asked["channel"]), None)
        if not channel or (channel.is_private and not channel.is_member):
            raise SlackError("channel_not_found")
        self._needs(f"{'groups' if channel.is_private else 'channels'}:{right}")
        if right == "history" and not channel.is_member:
            raise SlackError("not_in_channel")
        return channel

    def _needs(self, scope):
        if scope not in self.scopes:
            raise SlackError("missing_scope", needed=scope, provided=",".join(self.scopes))


@contextmanager
def serving(slack):
    """Gives the address of its API."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
            status, headers, body = slack.answer(self.path.rpartition("/")[2], self.headers["Authorization"], asked)
            content = json.dumps(body).encode()
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/api/"
        finally:
            server.shutdown()


@pytest.fixture
def slack_service(monkeypatch):
    with serving(slack := Slack()) as slack.api:
        monkeypatch.setenv("SLACK_API_URL", slack.api)
        monkeypatch.setenv("SLACK_BOT_TOKEN", slack.secret)
        monkeypatch.delenv("SLACK_USER_TOKEN", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield slack
