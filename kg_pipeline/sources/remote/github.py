"""A GitHub repository, with one file for each issue or pull request and all that was said and done in it."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from kg_pipeline.sources.readers import ISSUE_ENDING
from kg_pipeline.sources.remote.connector import Entry, OutOfTimeError, Poll, UnavailableError
from kg_pipeline.sources.remote.github_api import Api, GoneError, Item, ServerError, opened
from kg_pipeline.sources.remote.github_feeds import (
    COMMENTS,
    ISSUES,
    REVIEW_COMMENTS,
    Feed,
    dismissals,
    fingerprint,
    labels_of,
    login_of,
)

_KEPT = (
    *("id", "number", "html_url", "title", "body", "state", "state_reason", "created_at", "submitted_at"),
    *("event", "rename", "content", "in_reply_to_id", "pull_request_review_id", "author_association"),
)
_PEOPLE = ("user", "actor", "assignee", "assigner")
_EVENTS = ("closed", "merged", "assigned", "renamed")
_MOST_RECHECKS = 200
"""In one thorough poll. Each is a request."""


@contextmanager
def connect(poll: Poll) -> Iterator["Repository"]:
    with opened(poll) as api:
        is_paused = False
        try:
            yield Repository(poll, api)
        except (OutOfTimeError, UnavailableError) as error:
            is_paused = isinstance(error, OutOfTimeError) or bool(error.seconds)
            raise
        finally:
            # Polls stay thorough until one is complete, and a long load must not spend each on another sweep.
            if not is_paused:
                poll.cursor.pop("is_sweeping", None)


class Repository:
    def __init__(self, poll: Poll, api: Api) -> None:
        self._poll, self._api, self._cursor = poll, api, poll.cursor
        self._feeds = {
            # A comment that is wrongly missed only has its issue fetched again.
            path: Feed(api, path, poll.cursor.setdefault(path, {}), self._is_gone if path == ISSUES else lambda _: True)
            for path in (ISSUES, COMMENTS, REVIEW_COMMENTS)
        }
        self._unlisted: dict[str, dict[str, str]] = poll.cursor.setdefault("unlisted", {})
        """By issue and path, the fingerprints of its reviews and reactions, which no list of the repository has."""
        self._changes: dict[str, str] = poll.cursor.setdefault("changes", {})
        """By issue, a sign of the last change that was noticed in those."""

    def entries(self) -> Iterator[Entry]:
        if self._poll.is_thorough and not self._cursor.get("is_sweeping"):
            self._start_sweep()
        for feed in self._feeds.values():
            feed.update()
        for number, event in dismissals(self._api, self._cursor.setdefault("events", {})):
            self._changes[str(number)] = event
        self._recheck()
        marks = defaultdict(list)
        for number, mark in (one for feed in self._feeds.values() for one in feed):
            marks[number].append(mark)
        numbers = {str(number) for number, _ in self._feeds[ISSUES]}
        for kept in (self._unlisted, self._changes):
            for gone in kept.keys() - numbers:
                del kept[gone]
        for key in sorted(numbers, key=int):
            version = fingerprint(sorted(marks[int(key)]), self._changes.get(key))
            yield Entry(f"{self._poll.address.prefix}{key}{ISSUE_ENDING}", version)

    def _start_sweep(self) -> None:
        for feed in self._feeds.values():
            feed.start_walk()
        # In turn, so that a large repository has them all checked over some days.
        last = self._cursor.get("rechecked", [])
        lists = [[number, path] for number, paths in self._unlisted.items() for path in paths]
        lists.sort(key=lambda one: (one <= last, one))
        self._cursor |= {"is_sweeping": True, "rechecks": lists[:_MOST_RECHECKS]}

    def _recheck(self) -> None:
        """An edited review, and a reaction in place of another's, change nothing else."""
        while waiting := self._cursor.get("rechecks"):
            number, path = waiting[0]
            # What is deleted shows in the repository's lists, and what fails has its turn again.
            with suppress(GoneError, ServerError):
                known = self._unlisted.get(number, {}).get(path)
                if known and (mark := fingerprint(self._list(path))) != known:
                    self._changes[number] = fingerprint(mark, self._changes.get(number))
            self._cursor["rechecked"] = waiting.pop(0)

    def _is_gone(self, number: int) -> bool:
        return self._issue(number) is None

    def _issue(self, number: int) -> Item | None:
        """None if it is deleted or transferred. A renamed repository redirects too."""
        try:
            page = self._api.get(self._api.url(f"/issues/{number}"))
        except GoneError:
            self._repository()
            return None
        issue: Item = page.content
        return None if page.was_moved and issue["repository_url"] != self._repository()["url"] else issue

    def _repository(self) -> Item:
        """Raises if what seemed the fault of one issue is that of all."""
        repository: Item = self._api.get(self._api.url("")).content
        return repository

    def fetch(self, entries: Sequence[Entry]) -> Iterator[tuple[Entry, bytes | UnavailableError]]:
        reviewed = {number for number, _ in self._feeds[REVIEW_COMMENTS]}
        for entry in entries:
            number = int(entry.name.rpartition("/")[2].removesuffix(ISSUE_ENDING))
            try:
                if issue := self._issue(number):
                    yield entry, json.dumps(self._whole(issue, number in reviewed), sort_keys=True).encode()
            except GoneError:
                self._repository()
                yield entry, UnavailableError("a part of it was deleted while it was fetched. Run again.")
            except ServerError as error:
                self._repository()
                yield entry, error

    def _whole(self, issue: Item, has_review_comments: bool) -> Item:
        number, marks = issue["number"], {}

        def unlisted(path: str) -> list[Item]:
            if items := self._list(path):
                marks[path] = fingerprint(items)
            return items

        def with_reactions(one: Item, path: str) -> Item:
            count = (one.get("reactions") or {}).get("total_count")
            return _kept(one) | {"reactions": unlisted(f"{path}/reactions") if count else []}

        def comments(path: str, home: str) -> list[Item]:
            return [with_reactions(one, f"{home}/{one['id']}") for one in self._api.all(path)]

        path, pull, is_pull = f"/issues/{number}", f"/pulls/{number}", bool(issue.get("pull_request"))
        assignees = list(map(_person, issue.get("assignees") or ()))
        reviews = unlisted(f"{pull}/reviews") if is_pull else []
        events = self._list(f"{path}/events") if issue["state"] == "closed" or assignees or reviews else []
        remarks = comments(f"{pull}/comments", REVIEW_COMMENTS) if has_review_comments else []
        # What the token's owner has not yet submitted is theirs alone.
        drafts = {one["id"] for one in reviews if one["state"] == "PENDING"}
        whole = with_reactions(issue, path) | {
            "is_pull_request": is_pull,
            "labels": labels_of(issue),
            "assignees": assignees,
            "comments": comments(f"{path}/comments", COMMENTS) if issue["comments"] else [],
            "reviews": [one for one in reviews if one["id"] not in drafts],
            "review_comments": [one for one in remarks if one.get("pull_request_review_id") not in drafts],
            "events": [one for one in events if one["event"] in _EVENTS],
        }
        self._unlisted.pop(str(number), None)
        self._unlisted |= {str(number): marks} if marks else {}
        return whole

    def _list(self, path: str) -> list[Item]:
        return list(map(_kept, self._api.all(path)))


def _kept(item: Item) -> Item:
    people = {name: _person(item[name]) for name in _PEOPLE if name in item}
    return {name: item[name] for name in _KEPT if item.get(name) is not None} | people


def _person(user: Item | None) -> Item:
    return {"login": login_of(user), "type": (user or {}).get("type", "User")}
