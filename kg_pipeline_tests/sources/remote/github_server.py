"""A stand-in for GitHub's REST API on loopback, with one private repository."""

import json
import re
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from threading import Thread
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

_FAULTS = {
    "outage": (503, {"message": "Service Unavailable"}, {}),
    "expired": (401, {"message": "Bad credentials"}, {}),
    "hidden": (404, {"message": "Not Found"}, {}),
    "forbidden": (403, {"message": "Resource not accessible by personal access token"}, {}),
    "sso": (403, {"message": "Resource protected by SAML enforcement"}, {"X-GitHub-SSO": "required"}),
    "portal": (200, b"<html>Please sign in</html>", {}),
}
_NOT_FOUND = _FAULTS["hidden"]


def user(login):
    return login and {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


class GitHub:
    """Only new posts, events and edits of an issue move its `updated_at`, which is the least that GitHub does."""

    address, secret = "github://quorvane/shop", "ghp_standIn0123456789"
    faults = ("outage", "expired", "limited", "cut short", "hidden")

    def __init__(self):
        self.name, self.url, self.page_size = "quorvane/shop", "", 100
        self.issues, self.gone, self.reactions = {}, {}, {}
        self.comments, self.review_comments, self.reviews, self.events = [], [], [], []
        self.outsiders = {None}
        """Their logins. All others are members."""
        self.requests = []
        """Each one's target and status."""
        self.intercept = lambda target: None
        """Called before each answer, for which it may give another."""
        self.clock, self.step, self._ids = datetime(2026, 5, 12, 9, tzinfo=UTC), timedelta(minutes=1), count(1001)

    def _new(self, number, by, who="user", **more):
        self.clock += self.step
        now = self.issues[number]["updated_at"] = f"{self.clock:%Y-%m-%dT%H:%M:%SZ}"
        return {"id": next(self._ids), "of": number, who: user(by), "created_at": now, "updated_at": now, **more}

    def open(self, number, title="Checkout", body=None, by="torrel", is_pull=False, labels=()):
        issue = self.issues[number] = {"number": number, "state": "open", "state_reason": None, "assignees": []}
        issue |= self._new(number, by, title=title, body=body, labels=[{"name": one} for one in labels])
        issue |= {"pull_request": {"merged_at": None}} if is_pull else {}
        return issue

    def comment(self, number, by, body):
        self.comments.append(one := self._new(number, by, body=body))
        return one

    def review(self, number, by, state="APPROVED", body=""):
        self.reviews.append(one := self._new(number, by, state=state, body=body))
        at, _ = one.pop("created_at"), one.pop("updated_at")
        one |= {} if state == "PENDING" else {"submitted_at": at}
        return one

    def remark(self, number, by, body, answers=None, review=None):
        one = self._new(number, by, body=body, pull_request_review_id=review and review["id"])
        self.review_comments.append(one)
        one |= {"in_reply_to_id": answers["id"]} if answers else {}
        return one

    def event(self, number, by, event, **more):
        self.events.append(one := self._new(number, by, "actor", event=event, **more))
        return one

    def close(self, number, by, reason="completed"):
        self.issues[number] |= {"state": "closed", "state_reason": reason}
        return self.event(number, by, "closed")

    def reopen(self, number, by):
        self.issues[number] |= {"state": "open", "state_reason": "reopened"}
        self.event(number, by, "reopened")

    def merge(self, number, by):
        merged = self.event(number, by, "merged")
        self.close(number, by, None)
        return merged

    def assign(self, number, by, login):
        self.issues[number]["assignees"].append(user(login))
        return self.event(number, login, "assigned", assignee=user(login), assigner=user(by))

    def rename(self, number, by, title):
        self.event(number, by, "renamed", rename={"from": self.issues[number]["title"], "to": title})
        self.issues[number]["title"] = title

    def dismiss(self, review, by):
        issue = self.issues[review["of"]]
        review["state"], before = "DISMISSED", issue["updated_at"]
        self.event(review["of"], by, "review_dismissed", dismissed_review={"review_id": review["id"]})
        issue["updated_at"] = before

    def edit(self, post, body):
        self.clock += self.step
        post |= {"body": body} | ({"updated_at": f"{self.clock:%Y-%m-%dT%H:%M:%SZ}"} if "updated_at" in post else {})

    def react(self, post, by, content="+1"):
        self.reactions.setdefault(post["id"], []).append({"id": next(self._ids), "user": user(by), "content": content})

    def put(self, number, text):
        self.edit(self.issues[number], text) if number in self.issues else self.open(number, body=text)

    def delete(self, number, status=410):
        """With 301, it is transferred."""
        self.gone[number] = status, self.issues.pop(number)

    def downloads(self):
        return sum(bool(re.search(r"/issues/\d+$", target)) and status == 200 for target, status in self.requests)

    @contextmanager
    def fault(self, kind):
        limit = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 3000)}
        answers = _FAULTS | {"limited": (403, {"message": "API rate limit exceeded"}, limit)}
        size = self.page_size
        if kind == "cut short":
            self.page_size = 1
            self.intercept = lambda target: _FAULTS["outage"] if re.search("&page=|since=", target) else None
        else:
            self.intercept = lambda target: answers[kind]
        yield
        self.page_size, self.intercept = size, lambda target: None

    def answer(self, target, headers):
        if other := self.intercept(target):
            return other
        if headers["Authorization"] != f"Bearer {self.secret}":
            return _FAULTS["expired"] if headers["Authorization"] else _NOT_FOUND
        path, query = urlsplit(target).path.removeprefix("/api/v3"), dict(parse_qsl(urlsplit(target).query))
        if found := re.fullmatch(r"/repositories/8/issues/(\d+)", path):
            return 200, self.gone[int(found[1])][1] | {"repository_url": f"{self.url}/repos/quorvane/attic"}, {}
        found = re.fullmatch(r"(?:/repos/([^/]+/[^/]+)|/repositories/7)(.*)", path)
        if found and found[1] == "quorvane/shop" != self.name.lower():
            return 301, {}, {"Location": f"{self.url}/repositories/7{found[2]}?{urlencode(query)}"}
        if not found or found[1] not in (None, self.name.lower()):
            return _NOT_FOUND
        if (issue := re.match(r"/(?:issues|pulls)/(\d+)", found[2])) and int(issue[1]) not in self.issues:
            status = self.gone.get(int(issue[1]), [404])[0]
            return status, {}, {"Location": f"{self.url}/repositories/8{found[2]}"} if status == 301 else {}
        content = self._content(found[2], query)
        content, more = self._page(content, found[2], query) if isinstance(content, list) else (content, {})
        more["ETag"] = f'W/"{sha256(json.dumps(content).encode()).hexdigest()}"'
        return (304, b"", more) if headers["If-None-Match"] == more["ETag"] else (200, content, more)

    def _content(self, path, query):
        def posts(kind, number=None):
            return [one for one in kind if one["of"] in self.issues and number in (None, str(one["of"]))]

        match path.split("/")[1:]:
            case []:
                return {"url": f"{self.url}/repos/{self.name}"}
            case ["issues"]:
                issues = [one for one in self.issues.values() if query.get("state", "open") in ("all", one["state"])]
                return issues[::-1]
            case ["issues", "events"]:
                return [one | {"issue": {"number": one["of"]}} for one in posts(self.events)[::-1]]
            case [_, "comments", key, "reactions"]:
                return self.reactions.get(int(key), [])
            case ["issues", number, "reactions"]:
                return self.reactions.get(self.issues[int(number)]["id"], [])
            case [kind, *number, "comments"]:
                return posts(self.comments if kind == "issues" else self.review_comments, *number)
            case [_, number, "events" | "reviews" as kind]:
                return posts(getattr(self, kind), number)
            case ["issues", number]:
                return self._shown(self.issues[int(number)], "/issues")

    def _shown(self, one, path):
        if "user" in one and "content" not in one:
            is_outsider = (one["user"] or {}).get("login") in self.outsiders
            one = one | {"author_association": "CONTRIBUTOR" if is_outsider else "MEMBER"}
        if "updated_at" not in one or "event" in one:
            return one
        given, number = [its["content"] for its in self.reactions.get(one["id"], [])], one["of"]
        one = one | {"reactions": {"total_count": len(given)} | {name: given.count(name) for name in given}}
        home = f"{self.url}/repos/{self.name}"
        if path.startswith("/pulls"):
            return one | {"pull_request_url": f"{home}/pulls/{number}"}
        if "number" not in one:
            return one | {"issue_url": f"{home}/issues/{number}"}
        page = f"https://github.example/{self.name}/{'pull' if 'pull_request' in one else 'issues'}/{number}"
        comments = sum(its["of"] == number for its in self.comments)
        return one | {"html_url": page, "repository_url": home, "comments": comments}

    def _page(self, items, path, query):
        if query.get("sort") == "updated":
            items = [one for one in items if one["updated_at"] > query.get("since", "")]
            items.sort(key=lambda one: (one["updated_at"], one["id"]), reverse=query.get("direction") != "asc")
        size, page = min(int(query.get("per_page", 30)), self.page_size), int(query.get("page", 1))
        last = -(-len(items) // size)
        pages = {"next": page + 1, "last": last} if page < last else {}
        links = (
            f'<{self.url}/repositories/7{path}?{urlencode(query | {"page": n})}>; rel="{rel}"'
            for rel, n in pages.items()
        )
        shown = [self._shown(one, path) for one in items[(page - 1) * size : page * size]]
        return shown, {"Link": ", ".join(links)} if pages else {}


@contextmanager
def serving():
    github = GitHub()

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self):
            status, content, headers = github.answer(self.path, self.headers)
            github.requests.append((self.path, status))
            body = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)
            self.close_connection = int(headers.get("Content-Length", 0)) > len(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        github.url = f"http://127.0.0.1:{server.server_port}/api/v3"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield github
        finally:
            server.shutdown()


@pytest.fixture
def github_service(monkeypatch):
    with serving() as github:
        monkeypatch.setenv("GITHUB_API_URL", github.url)
        monkeypatch.setenv("GH_TOKEN", github.secret)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield github
