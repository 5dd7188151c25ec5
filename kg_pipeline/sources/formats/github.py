"""An issue or a pull request, as `remote/github.py` keeps it: a conversation, and what GitHub itself records of it."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from kg_pipeline.schema.documents import Document, Reaction
from kg_pipeline.sources.files import UnreadableError
from kg_pipeline.sources.formats.github_markdown import quoted, words_of
from kg_pipeline.sources.readers import Source
from kg_pipeline.sources.spoken import as_spoken
from kg_pipeline.sources.supplied import GITHUB, StatedFacts, StatedMention, StatedTask, SuppliedDecision, annotations
from kg_pipeline.sources.turns import Said, storable, transcript
from kg_pipeline.text.identifiers import IDENTIFIER

_Item = dict[str, Any]
_ASSIGNS = "assigns"
_INSIDE = ("OWNER", "MEMBER", "COLLABORATOR")


class _Post(NamedTuple):
    said: Said
    act: str | None = None
    """What its first line records: a type of decision, or `_ASSIGNS`."""
    person: _Item | None = None
    """Who decided, or has the task."""


def read(source: Source) -> Iterator[tuple[str, Document]]:
    try:
        document = _Issue(json.loads(source.content)).document(source)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, RecursionError):
        raise UnreadableError("this is no issue as kg fetches it from GitHub. List it in .kgignore.") from None
    yield source.name, document


class _Issue:
    def __init__(self, issue: _Item) -> None:
        self._issue, self._title = issue, _one_line(issue["title"])
        self._name = f"{'/'.join(issue['html_url'].split('/')[-4:-2])}#{issue['number']}"
        self._anchor = f"issue-{issue['id']}"
        self._is_closed = issue["state"] == "closed"

    def document(self, source: Source) -> Document:
        issue = self._issue
        words = "" if _is_bot(issue["user"]) else words_of(issue.get("body"), is_pull_request=issue["is_pull_request"])
        opening = _said(issue, self._anchor, f"{self._name}: {self._title}\n\n{words}", None)
        others = sorted((*self._comments(), *self._reviews(), *self._events()), key=lambda one: one.said.at or "")
        posts = {one.said.id: one for one in (_Post(opening), *others)}
        text, turns = transcript(one.said for one in posts.values())
        start = as_spoken(turns[0]).start
        facts = StatedFacts(method="manual", model=GITHUB)
        facts.mentions.append(StatedMention(name=self._name, type=IDENTIFIER, start=start, end=start + len(self._name)))
        for turn in turns:
            if (post := posts[turn["id"]]).act:
                self._state(post, as_spoken(turn).start, facts)
        state = {name: issue[name] for name in ("number", "state", "state_reason") if name in issue}
        return source.document(
            text,
            f"{self._name}: {self._title}",
            published_at=issue["created_at"],
            uri=issue["html_url"],
            via=GITHUB,
            tags=[storable(label) for label in issue["labels"]],
            metadata=json.dumps(state | {"insiders": self._insiders()}),
            annotations=annotations(facts),
            turns=turns,
        )

    def _insiders(self) -> list[str]:
        """By GitHub's word, or by what no stranger can do: merge, close another's issue, or be an installed app."""
        issue = self._issue
        posts = (issue, *issue["comments"], *issue["review_comments"], *issue["reviews"])
        people = [one["user"] for one in posts if one.get("author_association") in _INSIDE or _is_bot(one["user"])]
        for one in issue["events"]:
            if one["event"] == "merged" or (one["event"] == "closed" and one["actor"] != issue["user"]):
                people.append(one["actor"])
        # Every deleted account is called so.
        return sorted({one["login"] for one in people} - {"ghost"})

    def _comments(self) -> Iterator[_Post]:
        for one in self._issue["comments"]:
            if not _is_bot(one["user"]):
                yield _Post(_said(one, f"issuecomment-{one['id']}", words_of(one.get("body")), self._anchor))
        for one in self._issue["review_comments"]:
            if not _is_bot(one["user"]):
                thread = one.get("in_reply_to_id") and f"discussion_r{one['in_reply_to_id']}"
                yield _Post(_said(one, f"discussion_r{one['id']}", words_of(one.get("body")), thread))

    def _reviews(self) -> Iterator[_Post]:
        reviews = sorted(self._issue["reviews"], key=lambda one: (one["submitted_at"], one["id"]))
        objected = {one["user"]["login"]: n for n, one in enumerate(reviews) if one["state"] == "CHANGES_REQUESTED"}
        for n, one in enumerate(reviews):
            words, act = "" if _is_bot(one["user"]) else words_of(one.get("body")), None
            # GitHub goes on listing it as approved, but counts only a reviewer's last verdict.
            is_withdrawn = one["state"] == "APPROVED" and n < objected.get(one["user"]["login"], -1)
            if one["state"] == "APPROVED" and not is_withdrawn:
                words, act = f"Approved {self._name}.\n\n{words}", "APPROVES"
            elif one["state"] == "DISMISSED" or is_withdrawn:
                # Its "LGTM" no longer counts.
                words = words and quoted(f"({'withdrawn' if is_withdrawn else 'dismissed'}) {words}")
            yield _Post(_said(one, f"pullrequestreview-{one['id']}", words, self._anchor), act, one["user"])

    def _events(self) -> Iterator[_Post]:
        """Those that still hold. None has the title in it, which is somebody else's words."""
        issue = self._issue
        last = {(one["event"], one.get("assignee", {}).get("login")): one for one in issue["events"]}
        merged, closed = last.get(("merged", None)), last.get(("closed", None))
        is_refused = self._is_closed and issue.get("state_reason") == "not_planned"
        if merged:
            yield self._event(merged, f"Merged {self._name}.", "MERGES", merged["actor"])
        elif is_refused and closed:
            yield self._event(closed, f"Closed {self._name} as not planned.", "REJECTS", closed["actor"])
        is_done = merged if issue["is_pull_request"] else issue.get("state_reason", "completed") == "completed"
        for person in issue["assignees"] if is_done or not self._is_closed else ():
            words = f"Assigned {self._name} to {person['login']}."
            if event := last.get(("assigned", person["login"])):
                # In these events, the `actor` may be the assignee.
                yield self._event(event | {"actor": event.get("assigner", event["actor"])}, words, _ASSIGNS, person)
            else:
                yield _Post(Said(None, words, issue["created_at"], f"assignee-{person['login']}"), _ASSIGNS, person)

    def _event(self, event: _Item, words: str, act: str, person: _Item) -> _Post:
        said = Said(event["actor"]["login"], words, event["created_at"], f"event-{event['id']}", self._anchor)
        return _Post(said, act, person)

    def _state(self, post: _Post, start: int, facts: StatedFacts) -> None:
        assert post.person and post.act
        sentence, login = post.said.text.partition("\n")[0], post.person["login"]
        end, who = start + len(sentence), len(facts.mentions)
        at = end - len(f"{login}.") if post.act == _ASSIGNS else start - len(f"{login}: ")
        kind = "other" if _is_bot(post.person) else "person"
        facts.mentions.append(StatedMention(name=login, type=kind, start=at, end=at + len(login)))
        if post.act == _ASSIGNS:
            status = "done" if self._is_closed else "open"
            facts.tasks.append(
                StatedTask(title=self._title or self._name, owner=who, status=status, start=start, end=end)
            )
            return
        decision = SuppliedDecision(src=who, tgt=0, relation_type=post.act, key=post.said.id, start=start, end=end)
        decision.approved_by = login if post.act == "APPROVES" else None
        decision.supporting_sentences = list(filter(None, [sentence, self._title_at(post.said.at or "")]))
        facts.decisions.append(decision)

    def _title_at(self, time: str) -> str:
        """A figure that is put in the title later is not what was approved."""
        later = (one for one in self._issue["events"] if one["event"] == "renamed" and one["created_at"] > time)
        return next((_one_line(one["rename"]["from"]) for one in later), self._title)


def _said(item: _Item, anchor: str, words: str, answers: str | None) -> Said:
    people = (one for one in item.get("reactions", ()) if not _is_bot(one["user"]))
    reactions = [Reaction(name=one["content"], by=one["user"]["login"]) for one in people]
    at = item.get("submitted_at") or item["created_at"]
    return Said(item["user"]["login"], words, at, anchor, answers, reactions or None)


def _one_line(title: str) -> str:
    # A title is no Markdown, so it must not open a comment.
    return re.sub(r"<(?=[!/A-Za-z])", "< ", " ".join(storable(title).split()))


def _is_bot(user: _Item) -> bool:
    return bool(user["type"] == "Bot")
