"""What has changed in a repository, from its lists of all issues, all comments and all events."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

from kg_pipeline.schema.ids import digest
from kg_pipeline.sources.remote.github_api import PAGE, Api, Item, ServerError

ISSUES, COMMENTS, REVIEW_COMMENTS = "/issues", "/issues/comments", "/pulls/comments"
_SHOWN = ("html_url", "title", "body", "state", "state_reason", "comments", "updated_at", "author_association")
_MOST_EVENT_PAGES = 10


def fingerprint(*parts: object) -> str:
    return digest(*parts)[:10]


def login_of(user: Item | None) -> str:
    """GitHub itself calls a deleted account so."""
    return str(user["login"]) if user else "ghost"


class Feed:
    """One list, as far as it is known. `state` is its part of the cursor.

    `is_gone` confirms that an item which the list lacks is deleted.
    """

    def __init__(self, api: Api, path: str, state: dict[str, Any], is_gone: Callable[[int], bool]) -> None:
        self._api, self._path, self._state, self._is_gone = api, path, state, is_gone
        self._items: dict[str, list[Any]] = state.setdefault("items", {})
        """By id: the issue's number, the time of the last update, and a fingerprint."""

    def __iter__(self) -> Iterator[tuple[int, str]]:
        """Each item's issue, and its fingerprint."""
        return ((number, mark) for number, _, mark in self._items.values())

    def start_walk(self, after: int = 0) -> None:
        """Through all that was updated after this time. It may take several polls."""
        self._state["walk"] = {"after": after, "since": after, "next": None, "seen": []}

    def update(self) -> None:
        self._walk()
        # Reactions and deletions move no time, but among the latest items they change this page.
        page = self._api.list(self._url(direction="desc"), self._state.get("etag"))
        if page.content is None:
            return
        after = min(map(_time_of, page.content)) if page.next else 0
        if after >= (newest := self._newest()) and page.next:
            self.start_walk(max(newest - 1, 0))
        seen = self._note(page.content)
        self._drop_unseen(after, seen)
        self._state["etag"] = page.etag
        self._walk()

    def _newest(self) -> int:
        return max((int(at) for _, at, _ in self._items.values()), default=0)

    def _walk(self) -> None:
        """From one time to the next, since numbered pages shift when an item goes, and end after some thousands."""
        while walk := self._state.get("walk"):
            if walk["since"] is None:
                self._drop_unseen(walk["after"], walk["seen"])
                del self._state["walk"]
                return
            since = (
                {"since": f"{datetime.fromtimestamp(walk['since'], UTC):%Y-%m-%dT%H:%M:%SZ}"} if walk["since"] else {}
            )
            page = self._api.list(walk["next"] or self._url(direction="asc", **since))
            walk["seen"] += self._note(page.content)
            if not page.next:
                walk["since"] = None
            # A second earlier, as the next page may have more of the same second.
            elif (reached := max(map(_time_of, page.content), default=0) - 1) > walk["since"]:
                walk |= {"since": reached, "next": None}
            elif page.next == walk["next"]:
                raise ServerError("GitHub's pages lead in a circle. Run again later.")
            else:
                walk["next"] = page.next

    def _url(self, **query: str) -> str:
        states = {"state": "all"} if self._path == ISSUES else {}
        return self._api.url(self._path, **states, sort="updated", **query, per_page=PAGE)

    def _note(self, items: list[Item]) -> list[str]:
        noted = {}
        for one in items:
            number = one.get("number") or int((one.get("issue_url") or one["pull_request_url"]).rpartition("/")[2])
            people = map(login_of, [one.get("user"), *(one.get("assignees") or ())])
            mark = fingerprint([one.get(name) for name in _SHOWN], list(people), one.get("reactions"), labels_of(one))
            noted[str(one.get("number") or one["id"])] = [number, _time_of(one), mark]
        self._items.update(noted)
        return list(noted)

    def _drop_unseen(self, after: int, seen: list[str]) -> None:
        for key in sorted(self._items.keys() - seen):
            number, at, _ = self._items[key]
            if at > after and self._is_gone(number):
                del self._items[key]


def labels_of(issue: Item) -> list[str]:
    return sorted(one["name"] if isinstance(one, dict) else one for one in issue.get("labels") or ())


def _time_of(item: Item) -> int:
    return int(datetime.fromisoformat(item["updated_at"]).timestamp())


def dismissals(api: Api, state: dict[str, Any]) -> Iterator[tuple[int, str]]:
    """The pull requests of which a review was dismissed since the last look, each with the event's id."""
    head = page = api.list(api.url("/issues/events", per_page=PAGE), state.get("etag"))
    if page.content is None:
        return
    found: dict[int, Item] = {}
    # The newest come first. Before the first look there is no copy to correct.
    for _ in range(_MOST_EVENT_PAGES):
        new = [one for one in page.content if one["id"] > state.get("newest", float("inf"))]
        found |= {one["id"]: one for one in new if one["event"] == "review_dismissed" and one.get("issue")}
        if not page.next or len(new) < len(page.content):
            break
        page = api.list(page.next)
    yield from ((found[key]["issue"]["number"], str(key)) for key in sorted(found))
    state |= {"etag": head.etag, "newest": max((one["id"] for one in head.content), default=0)}
