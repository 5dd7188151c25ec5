"""A Slack channel, as the files that an export would have of it: its days, and the workspace's lists beside them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from kg_pipeline.schema.ids import digest, digest_bytes
from kg_pipeline.sources.formats.slack_export import LIVE, name_of
from kg_pipeline.sources.remote.connector import Connector, Entry, Poll, UnavailableError
from kg_pipeline.sources.remote.slack_api import CUT_SHORT, NO_CHANNEL, Api, Json, RefusedError
from kg_pipeline.sources.remote.slack_history import History

_EXPORT_ZONE = ZoneInfo("America/Los_Angeles")
"""An export files each message, a reply too, under the day that it was there."""
_PUBLIC, _PRIVATE, _USERS = "channels.json", "groups.json", "users.json"
_TYPES = {_PUBLIC: "public_channel", _PRIVATE: "private_channel"}
_ID = re.compile(r'(?<=["@#])[UWCG](?=[A-Z]*\d)[A-Z0-9]{2,20}(?=["|>])')

_Day = dict[str, str]
"""By each message's `ts`, the `ts` that starts its thread."""


@contextmanager
def connect(poll: Poll) -> Iterator[Connector]:
    yield _Channel(poll)
    poll.cursor["is_thorough"] = False


class _Channel:
    def __init__(self, poll: Poll) -> None:
        self._poll, self._state, self._api = poll, poll.cursor, Api(poll)
        self._workspace, self._name = poll.address.place.split("/")
        self._above = f"slack://{self._workspace}/"
        self._versions: dict[str, str] = self._state.setdefault("lists", {})
        self._stale: list[str] = self._state.setdefault("stale", [])
        """The lists that are to be asked for again."""
        self._revisions: dict[str, int] = self._state.setdefault("revisions", {})
        self._lists: dict[str, bytes] = {}
        """Those that this poll has asked for."""

    def entries(self) -> Iterator[Entry]:
        with _as_documented():
            host = self._check_workspace()
            channel = self._find_channel()
            self._head = {"subtype": LIVE, "id": channel, "uri": f"https://{host}/archives/{channel}"}
            self._history = History(self._api, channel, self._state.setdefault("history", {}))
            self._catch_up()
            self._days = self._by_day()
        if hidden := self._state["history"].get("hidden"):
            self._poll.hidden_until = self._name_of(_day_of(hidden))
        yield from (self._entry(self._above + file) for file in self._versions)
        yield from map(self._entry, self._days)

    def fetch(self, entries: Sequence[Entry]) -> Iterator[tuple[Entry, bytes]]:
        # Newest first, as Slack's pages go.
        for entry in sorted(entries, reverse=True):
            with _as_documented():
                is_day = entry.name in self._days
                content = self._day(entry.name) if is_day else self._list(entry.name.removeprefix(self._above))
            if self._entry(entry.name).version != entry.version:
                # It changed since the listing. Were that undone, the copy would pass for current.
                self._revisions[entry.name] = self._revisions.get(entry.name, 0) + 1
            yield entry, content

    def _check_workspace(self) -> str:
        host = urlsplit(self._api.call("auth.test")["url"]).hostname or ""
        if (found := host.partition(".")[0]) != self._workspace:
            raise UnavailableError(
                f'${self._api.variable} is a token of the workspace "{found[:63]}". '
                f'Set it to one of "{self._workspace}", or correct the address.'
            )
        return host

    def _find_channel(self) -> str:
        """By its name only once, so that it is followed when it is renamed."""
        if "channel" not in self._state:
            self._state["channel"] = self._id_in(_PUBLIC) or self._private_id() or self._renamed_id()
        about = self._api.call("conversations.info", channel=self._state["channel"])["channel"]
        if (standing := digest(about["name"], about["is_private"])) != self._state.get("standing"):
            self._mark_stale(_PUBLIC, *[_PRIVATE] * (about["is_private"] or _PRIVATE in self._versions))
            self._state["standing"] = standing
        return str(self._state["channel"])

    def _id_in(self, file: str) -> str | None:
        channels = json.loads(self._ask_for(file))
        return next((one["id"] for one in channels if self._name in (one["name"].lower(), one["id"].lower())), None)

    def _private_id(self) -> str | None:
        try:
            return self._id_in(_PRIVATE)
        except RefusedError as error:
            if error.code != "missing_scope":
                raise
        return None

    def _renamed_id(self) -> str:
        """A restored backup has only the address."""
        channels = (one for content in self._lists.values() for one in json.loads(content))
        if len(ids := [one["id"] for one in channels if self._name in (one["previous_names"] or ())]) != 1:
            raise UnavailableError(NO_CHANNEL)
        return str(ids[0])

    def _catch_up(self) -> None:
        # A thorough poll that was cut off goes on, however often the next ones are called thorough too.
        if (self._poll.is_thorough or _USERS not in self._versions) and not self._state.get("is_thorough"):
            self._state["is_thorough"] = True
            self._mark_stale(_USERS, *self._versions)
            self._history.start_over()
        self._renew_lists()
        try:
            self._history.catch_up()
        finally:
            self._notice_strangers()
        self._renew_lists()

    def _notice_strangers(self) -> None:
        """A person or channel that the lists lack is a reason to ask for them, but only once: a guest is in none."""
        met = set(self._state.get("met", ()))
        for one in (new := set(_ID.findall(json.dumps(self._history.news))) - met):
            file = _USERS if one[0] in "UW" else _PUBLIC
            if file not in self._lists and f'"{one}"'.encode() not in (self._poll.copy_of(self._above + file) or b""):
                self._mark_stale(file)
        self._state["met"] = sorted(met | new)

    def _mark_stale(self, *files: str) -> None:
        self._stale[:] = sorted({*self._stale, *files} - self._lists.keys())

    def _renew_lists(self) -> None:
        for file in list(self._stale):
            self._ask_for(file)

    def _ask_for(self, file: str) -> bytes:
        """All that the token sees, so that a list is the same whichever channel asks."""
        if file == _USERS:
            members = self._api.listed("users.list", "members")
            rows = [{"id": one["id"], "name": name_of(one), "tz": one.get("tz")} for one in members]
        else:
            channels = self._api.listed("conversations.list", "channels", types=_TYPES[file])
            rows = [{key: one.get(key) for key in ("id", "name", "is_private", "previous_names")} for one in channels]
        content = self._lists[file] = _encoded(sorted(rows, key=lambda row: row["id"]))
        self._versions[file] = digest_bytes(content)
        self._mark_stale()
        return content

    def _list(self, file: str) -> bytes:
        content = self._lists.get(file) or self._poll.copy_of(self._above + file) or b""
        return content if digest_bytes(content) == self._versions[file] else self._ask_for(file)

    def _by_day(self) -> dict[str, _Day]:
        days: dict[date, _Day] = defaultdict(dict)
        for root, marks in self._history.threads.items():
            for ts in marks:
                days[_day_of(ts)][ts] = root
        return {self._name_of(day): roots for day, roots in days.items()}

    def _name_of(self, day: date) -> str:
        return f"{self._poll.address.prefix}{day}.json"

    def _marks(self, name: str) -> dict[str, str]:
        threads, day = self._history.threads, sorted(self._days[name].items())
        return {ts: mark for ts, root in day if (mark := threads.get(root, {}).get(ts))}

    def _entry(self, name: str) -> Entry:
        content = [self._head, self._marks(name)] if name in self._days else self._versions[name[len(self._above) :]]
        return Entry(name, digest(content, self._revisions.get(name)))

    def _day(self, name: str) -> bytes:
        """From what this poll has read and the last copy. Only what both lack is asked for."""
        held, seen = {}, self._history.seen
        with suppress(KeyError, TypeError, ValueError):
            held = {message["ts"]: message for message in json.loads(self._poll.copy_of(name) or "[]")[1:]}
        self._history.read_again(self._days[name], held)
        return _encoded([self._head, *(seen.get(ts) or held[ts] for ts in self._marks(name))])


@contextmanager
def _as_documented() -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError):
        raise UnavailableError(CUT_SHORT) from None


def _day_of(ts: str) -> date:
    return datetime.fromtimestamp(int(float(ts)), _EXPORT_ZONE).date()


def _encoded(rows: list[Json]) -> bytes:
    return json.dumps(rows, sort_keys=True).encode()
