"""The connector, against the stand-in."""

import json
import os
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kg_pipeline.config.addresses import address_of
from kg_pipeline.sources.remote.connector import LONGEST_WAIT, OutOfTimeError, Poll, UnavailableError, connect
from kg_pipeline_tests.sources.remote.github_server import serving, user
from kg_pipeline_tests.sources.remote.polls import contents, fault_of


class Copy:
    """Does with a connector what the mirror does."""

    def __init__(self, github):
        self.github, self.cursor, self.versions, self.files, self.failed = github, {}, {}, {}, {}

    def poll(self, thorough=False):
        """The numbers that it has fetched."""
        poll, fetched = Poll(address_of(self.github.address), Path(), self.cursor, thorough), []
        self.github.requests.clear()
        try:
            with connect(poll) as connector:
                listed = {int(Path(one.name).stem): one for one in connector.entries()}
                differing = {one: n for n, one in listed.items() if self.versions.get(n) != one.version}
                for entry, content in connector.fetch(list(differing)):
                    if isinstance(content, UnavailableError):
                        self.failed[differing[entry]] = str(content)
                    else:
                        fetched.append(number := differing[entry])
                        self.versions[number], self.files[number] = entry.version, content.decode()
        finally:
            self.cursor = json.loads(json.dumps(poll.cursor, sort_keys=True))
        for number in self.files.keys() - listed:
            del self.files[number], self.versions[number]
        return fetched


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The pauses that were asked for, which take no time."""
    asked, wait = [], Poll.wait

    def noted(poll, seconds=0):
        asked.extend([seconds] if seconds else [])
        wait(poll, seconds if seconds > LONGEST_WAIT else 0)

    monkeypatch.setattr(Poll, "wait", noted)
    return asked


@pytest.fixture
def github(github_service):
    """With more issues and comments than a page holds."""
    github_service.page_size = 3
    for number in range(1, 8):
        github_service.open(number, body="Secret words.", is_pull=number == 1)
        github_service.comment(number, "obrenlow", "More words.")
    return github_service


@pytest.fixture
def copy(github):
    (copy := Copy(github)).poll(thorough=True)
    return copy


def test_an_idle_poll_is_four_answers_of_not_modified_and_a_thorough_one_fetches_nothing(github, copy):
    assert list(copy.files) == [1, 2, 3, 4, 5, 6, 7]
    assert copy.poll() == []
    assert [status for _, status in github.requests] == [304] * 4
    assert copy.poll(thorough=True) == []
    assert "words" not in json.dumps(copy.cursor)


def test_the_next_poll_has_new_posts_edits_dismissals_and_what_happens_to_the_latest(github, copy):
    review, remark = github.review(1, "imarlune"), github.remark(1, "imarlune", "Why?")
    assert copy.poll() == [1]
    github.edit(remark, "Why not?")
    github.edit(github.comments[1], "Other words.")
    assert copy.poll() == [1, 2]
    assert "Why not?" in copy.files[1]
    assert "Other words." in copy.files[2]

    github.react(github.comments[1], "imarlune")
    github.comments.pop()
    assert copy.poll() == [2, 7]
    assert "imarlune" in copy.files[2]
    assert "More words." not in copy.files[7]

    for number in range(2, 8):
        github.event(number, "torrel", "labeled")
    assert copy.poll() == [2, 3, 4, 5, 6, 7]
    github.dismiss(review, "torrel")
    for _ in range(4):
        github.event(7, "torrel", "labeled")
    github.delete(6)
    assert copy.poll() == [1, 7]
    assert "DISMISSED" in copy.files[1]
    assert 6 not in copy.files


def test_a_thorough_poll_has_what_moves_no_time(github):
    review = github.review(1, "imarlune", body="Fine.")
    github.react(github.issues[4], "torrel")
    for number in (5, 6, 7):
        github.comment(number, "torrel", "Later.")
    (copy := Copy(github)).poll(thorough=True)
    github.edit(review, "Fine until June.")
    github.react(github.comments[1], "imarlune")
    del github.comments[2]
    github.reactions[github.issues[4]["id"]][0]["user"] = user("imarlune")
    assert copy.poll(thorough=True) == [1, 2, 3, 4]
    assert list(copy.files.values()) == [content.decode() for content in contents(github.address).values()]
    assert copy.poll(thorough=True) == []


def test_reviews_and_reactions_beyond_one_thorough_poll_have_their_turn_in_the_next(github, monkeypatch):
    monkeypatch.setattr("kg_pipeline.sources.remote.github._MOST_RECHECKS", 2)
    for number in (1, 2, 3):
        github.react(github.issues[number], "torrel")
    (copy := Copy(github)).poll(thorough=True)
    for [reaction] in github.reactions.values():
        reaction["user"] = user("imarlune")
    assert [copy.poll(thorough=True) for _ in range(2)] == [[1, 2], [3]]


@pytest.mark.parametrize("status", [410, 404, 301])
def test_a_deleted_hidden_or_transferred_issue_goes(github, copy, status):
    github.delete(2, status)
    copy.poll(thorough=True)
    assert list(copy.files) == [1, 3, 4, 5, 6, 7]


@pytest.mark.parametrize("is_renamed", [False, True])
def test_an_issue_that_shifting_pages_skip_stays(github, copy, is_renamed):
    for issue in github.issues.values():
        issue["updated_at"] = "2026-06-01T00:00:00Z"
    copy.poll(thorough=True)
    github.name = "Quorvane/store" if is_renamed else github.name
    github.intercept = lambda target: github.delete(1) if "page=2" in target and 1 in github.issues else None
    copy.poll(thorough=True)
    assert any(target.endswith("/issues/4") for target, _ in github.requests)
    assert set(copy.files) >= {2, 3, 4, 5, 6, 7}


def test_a_token_that_loses_sight_of_the_repository_midway_deletes_nothing(github, copy):
    issue = github.issues.pop(7)
    github.intercept = lambda target: None if "?" in target else (404, {}, {})
    with pytest.raises(UnavailableError, match="cannot see it"):
        copy.poll()
    assert "7" in copy.cursor["/issues"]["items"]
    github.issues[7], github.intercept = issue, lambda target: None
    assert copy.poll() == []
    assert 7 in copy.files


def test_a_first_load_goes_on_through_polls_that_each_end_early(github, monkeypatch):
    def wait(poll, seconds=0):
        if len(github.requests) == 7:
            raise OutOfTimeError

    monkeypatch.setattr(Poll, "wait", wait)
    copy = Copy(github)
    for _ in range(12):
        with suppress(OutOfTimeError):
            copy.poll(thorough=True)
    assert list(copy.files) == [1, 2, 3, 4, 5, 6, 7]


def test_a_draft_review_is_not_fetched(github):
    draft = github.review(1, "imarlune", "PENDING", "Unsent.")
    github.remark(1, "imarlune", "Unsent too.", review=draft)
    assert not any(b"Unsent" in content for content in contents(github.address).values())


def test_one_issue_that_fails_holds_up_no_other(github):
    github.intercept = lambda target: (502, {}, {}) if "/issues/2/comments" in target else None
    copy = Copy(github)
    assert copy.poll() == [1, 3, 4, 5, 6, 7]
    assert copy.failed == {2: "GitHub has a fault of its own. Run again later."}


@pytest.mark.parametrize(
    ("kind", "says"),
    [
        ("outage", "fault of its own"),
        ("cut short", "fault of its own"),
        ("expired", "refuses the token from $GH_TOKEN"),
        ("hidden", "no such repository, or the token from $GH_TOKEN cannot see it"),
        ("forbidden", "needs read access"),
        ("sso", "single sign-on"),
        ("portal", "not as GitHub's API gives it"),
        ("limited", "rate limit is used up"),
    ],
)
def test_a_fault_is_no_shorter_listing(github, kind, says):
    with github.fault(kind):
        fault = fault_of(github.address)
    assert says in str(fault)
    assert (fault.seconds > 2900) == (kind == "limited")
    assert len(github.requests) <= 3


def test_an_answer_that_breaks_off_is_a_fault(github):
    github.intercept = lambda target: (200, b"[]", {"Content-Length": 900})
    assert "broke off" in str(fault_of(github.address))


@pytest.mark.parametrize(
    ("answer", "seconds"),
    [
        ((403, {}, {"Retry-After": "7"}), 7),
        ((429, {}, {}), 60),
        ((403, {"message": "You have exceeded a secondary rate limit."}, {}), 60),
    ],
)
def test_a_secondary_limit_is_waited_for_as_long_as_it_asks_but_not_for_ever(github, waits, answer, seconds):
    github.intercept = lambda target: None if github.requests else answer
    assert len(contents(github.address)) == 7
    assert waits == [seconds]
    github.intercept = lambda target: answer
    assert fault_of(github.address).seconds > 60


def test_a_primary_limit_that_ends_soon_is_waited_for(github, waits):
    limit = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) - 5)}
    github.intercept = lambda target: None if github.requests else (403, {}, limit)
    assert len(contents(github.address)) == 7
    assert waits == [1]


@pytest.mark.parametrize("header", ["Location", "Link"])
def test_the_token_goes_to_no_other_host(github, header):
    with serving() as other:
        url = f"{other.url}/repositories/7/issues"
        answer = (301, {}, {header: url}) if header == "Location" else (200, [], {header: f'<{url}>; rel="next"'})
        github.intercept = lambda target: answer
        assert "another host" in str(fault_of(github.address))
    assert other.requests == []


def test_the_token_is_the_first_of_the_usual_places(github, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("GITHUB_TOKEN", "stale")
    assert contents(github.address)
    monkeypatch.setenv("GH_TOKEN", "two\nlines")
    assert (
        str(fault_of(github.address))
        == "the token from $GH_TOKEN has a space or an odd character in it. Copy it again."
    )
    monkeypatch.setenv("GH_TOKEN", "")
    assert "refuses the token from $GITHUB_TOKEN" in str(fault_of(github.address))
    monkeypatch.delenv("GITHUB_TOKEN")
    assert "gh auth login" in str(fault_of(github.address))
    if os.name == "posix":
        (tmp_path / "gh").write_text(
            f'#!/bin/sh\n[ "$*" = "auth token --hostname 127.0.0.1" ] && echo {github.secret}\n'
        )
        (tmp_path / "gh").chmod(0o700)
        assert contents(github.address)


@pytest.mark.parametrize("scheme", ["", "ftp://", "http://user:password@"])
def test_an_odd_address_of_the_api_is_refused(github, monkeypatch, scheme):
    monkeypatch.setenv("GITHUB_API_URL", github.url.replace("http://", scheme))
    assert str(fault_of(github.address)).startswith("$GITHUB_API_URL must be written like https://")
    assert github.requests == []


ACTS = {
    "open": lambda github, n: github.open(max([*github.issues, *github.gone]) + 1, is_pull=True),
    "edit": lambda github, n: github.put(n, str(github.clock)),
    "comment": lambda github, n: github.comment(n, "torrel", "Words."),
    "uncomment": lambda github, n: github.comments and github.comments.pop(n % len(github.comments)),
    "react": lambda github, n: github.comments and github.react(github.comments[n % len(github.comments)], "torrel"),
    "delete": lambda github, n: len(github.issues) > 1 and github.delete(n),
}


@settings(max_examples=5, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from(list(ACTS)), st.integers(0, 9)), max_size=15), st.sampled_from([0, 1, 60]))
def test_changes_during_a_poll_delete_nothing_and_a_quiet_one_catches_up(github_service, acts, seconds):
    github, url = github_service, github_service.url
    github.__init__()
    github.url, github.page_size, github.step = url, 3, timedelta(seconds=seconds)
    for number in range(1, 6):
        github.open(number)
    (copy := Copy(github)).poll(thorough=True)

    def meddle(target):
        if acts:
            act, n = acts.pop()
            ACTS[act](github, list(github.issues)[n % len(github.issues)])

    github.intercept = meddle
    while acts:
        held = set(copy.files)
        copy.poll(thorough=len(acts) % 2 == 0)
        assert held & set(github.issues) <= set(copy.files)
    copy.poll(thorough=True)
    assert [copy.files[n].encode() for n in sorted(copy.files)] == list(contents(github.address).values())
