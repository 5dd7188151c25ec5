"""GitHub's issues and pull requests: which one "#57" means, and what nobody can make true by typing it."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from posixpath import dirname

from kg_pipeline.resolve.findings import (
    AMOUNTS,
    MARKED,
    REPLY,
    TALK,
    Documents,
    Found,
    Placed,
    Row,
    Sighting,
    is_settled,
)
from kg_pipeline.resolve.tallies import Tallies
from kg_pipeline.resolve.threads import Message, Threads
from kg_pipeline.sources.readers import ISSUE_ENDING
from kg_pipeline.sources.spoken import without_asides
from kg_pipeline.sources.supplied import GITHUB
from kg_pipeline.text.identifiers import IDENTIFIER, number_of, small_numbers_in
from kg_pipeline.text.markdown import CODE_SPAN

IsInsider = Callable[[str, str | None], bool]
"""Of a login, in the repository of a document."""

_OF_ANOTHER_KIND = re.compile(
    r"(?i)\b(?:ticket|mr|order|po|invoice|receipt|quote|case|item|room|account|customer|build|run)\W*(?:number\W*)?\d+$"
)
_GLUED = re.compile(r"([\w.-]+)#\d+$")
_REACH = 60
_NOBODY = {"src": None, "approved_by": None}
_MERGES = re.compile(r"(?i)merg")
_ANSWERS = re.compile(r"(?i)approv|reject|clos")


def issues_of(sightings: Iterable[Sighting]) -> dict[str, Sighting]:
    """The documents that are an issue or a pull request, each with its own number."""
    return {one.document: one for one in sightings if one.model == GITHUB and one.type == IDENTIFIER}


def with_issues(sightings: list[Sighting], texts: Mapping[str, str], tallies: Tallies) -> list[Sighting]:
    """A number alone means that of the same repository, of the only one that has it, or of the one that is named."""
    issues = issues_of(sightings)
    tally = tallies.name("issues", ((document, number_of(one.name), one.name) for document, one in issues.items()))
    having = tallies.question("issues", lambda number: " ".join(sorted(tally[number])) or None, tally)
    small = [one for one in _small_numbers(texts) if having(one.document, one.name[1:])]
    for one in (one for one in (*sightings, *small) if one.type == IDENTIFIER and one.name[0] == "#" and one.end):
        text = texts[one.document]
        written = text[max((one.end or 0) - _REACH, 0) : one.end]
        if _OF_ANOTHER_KIND.search(written):
            continue
        glued = (found := _GLUED.search(written)) and found[1].lower() not in ("issue", "pr", "bug") and found[1]
        if one.document in issues and not glued:
            one.name = issues[one.document].name.partition("#")[0] + one.name
            continue
        names = (having(one.document, one.name[1:]) or "").split()
        if glued or len(names) > 1:
            names = [name for name in names if _names_its_repository(glued or text, name)]
        one.name = names[0] if len(names) == 1 else one.name
    return [*sightings, *(one for one in small if one.name[0] != "#")]


def _small_numbers(texts: Mapping[str, str]) -> Iterator[Sighting]:
    for document in sorted(name for name, text in texts.items() if any(small_numbers_in(text))):
        for name, start, end in small_numbers_in(without_asides(texts[document])):
            yield Sighting(document, name, IDENTIFIER, start, end, 0.9, "patterns", "kg-identifiers")


def _names_its_repository(text: str, issue: str) -> bool:
    return bool(re.search(rf"(?i)(?<![\w-]){re.escape(re.split('[/#]', issue)[1])}(?![\w-])", text))


def without_hearsay(found: Found, threads: Threads) -> Found:
    """Anybody can comment. So only GitHub's record tells of a merge, and only people themselves of their yes or no."""
    recorded = Placed(one for one in (*found.decisions, *found.records) if one["model"] == GITHUB)

    def stands(fact: Row) -> bool:
        message = fact["end"] and fact["model"] != GITHUB and threads.at(fact["document"], fact["end"] - 1)
        if not message or message.via != GITHUB:
            return True
        act, has_figure = fact.get("relation_type", ""), bool(fact.get("quantitative_data"))
        if fact["method"] == MARKED:
            return True
        if _MERGES.match(act) or any(fact["end"] <= one["end"] + 1 for one in recorded.overlapping(fact)):
            return False
        if _is_misheard(fact, message, has_figure):
            return False
        if not _ANSWERS.match(act) or not is_settled(fact) or fact["method"] == REPLY:
            return True
        if {fact["approved_by"], fact["src"] and fact["src"].name} - {None, message.speaker}:
            # The rules still see its figure, as one that has no approver.
            fact |= _NOBODY | {"known_as": fact["known_as"] | {"src": None}}
            return has_figure
        # The "LGTM" of an approving review is no second approval, and no answer to a comment.
        return has_figure or fact["polarity"] == "denied" or not message.own(recorded)

    return found._replace(decisions=list(filter(stands, found.decisions)), records=list(filter(stands, found.records)))


def insiders_of(threads: Threads, documents: Documents, tallies: Tallies) -> IsInsider:
    """Any issue of a repository may tell of them, since a reaction does not. Their reactions are put first."""
    issues = [name for name in threads.by_document if _is_issue(name)]
    logins = ((name, login) for name in issues for login in json.loads(documents[name]["metadata"]).get("insiders", ()))
    is_known = tallies.gathered("insiders", ((name, f"{dirname(name)} {login}") for name, login in logins))

    def is_insider(document: str, login: str | None) -> bool:
        return bool(login and is_known(document, f"{dirname(document)} {login}"))

    for post in (post for name in issues for post in threads.by_document[name]):
        # Only the first thumb counts.
        post.reactions = sorted(post.reactions or (), key=lambda one: not is_insider(post.document, one["by"]))
    return is_insider


def without_outsiders(found: Found, threads: Threads, is_insider: IsInsider) -> Found:
    """Anybody can register a login that looks like the CFO's. So the rules see what an outsider says as nobody's."""
    for fact in (*found.decisions, *found.figures):
        message = fact["end"] and _is_issue(fact["document"]) and threads.at(fact["document"], fact["end"] - 1)
        if not message:
            continue
        # A reaction stands in the post that it answers, whose words must not name another in its place.
        if fact["method"] == REPLY:
            by = fact["known_as"]["src"] and fact["known_as"]["src"].name
            is_theirs = fact["src"] and fact["src"].name == by
        else:
            by, is_theirs = message.speaker, True
        if not (is_theirs and is_insider(message.document, by)):
            fact |= _NOBODY | {"known_as": fact.get("known_as", {}) | {"src": None}}
    return found


def _is_issue(document: str) -> bool:
    return document.lower().endswith(ISSUE_ENDING)


def _is_misheard(fact: Row, message: Message, has_figure: bool) -> bool:
    """A title only asks, "yes, done" beside a line of code settles nothing, and code is not speech."""
    said = message.text[: fact["end"] - (message.start or 0)]
    if (message.id or "").startswith("issue-") and "\n" not in said:
        return bool(fact["method"] != REPLY)
    is_code = any(_ANSWERS.search(code) for code in CODE_SPAN.findall(said.rpartition("\n")[2]))
    return fact["method"] in (TALK, AMOUNTS) and (is_code or (message.is_on_code and not has_figure))


def unrecorded_figures(found: Found) -> list[Row]:
    """But that of a title, where the rules have seen it with a review or a merge."""
    recorded = (one for one in found.decisions if one["model"] == GITHUB)
    titles = {(one["document"], f"{one['tgt'].name}: {one['supporting_sentences'][-1]}") for one in recorded}
    return [one for one in found.figures if (one["document"], one["text"]) not in titles]
