"""What each decision and task is about: by its sentence, else by the talk before it, else by its heading or subject."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from math import exp

from kg_pipeline.resolve.findings import Documents, Found, Row, Sighting
from kg_pipeline.resolve.issues import issues_of
from kg_pipeline.resolve.threads import Message, Threads
from kg_pipeline.sources.formats.mail_body import bare_subject
from kg_pipeline.text import english
from kg_pipeline.text.identifiers import IDENTIFIER, identifiers_in, small_numbers_in
from kg_pipeline.text.markdown import unmarked
from kg_pipeline.text.markers import marker_at
from kg_pipeline.text.statements import SETTLING, is_vague, noun_phrases

_NO_THINGS = ("person", "location", "document", "tag", "folder", "url")
_CHANGES = re.compile(
    r"(?i)\s+(?:will|won['’]t|shall|should|must|is|are|to\s+(?:be|use|move|stay)|now|no\s+longer|does(?:n['’]t|\s+not)"
    r"|moves?|stays?|switch(?:es)?|uses|goes|gets|remains?|keeps?|migrates?|runs|becomes?|ships|drops)\b"
)
_CHOSEN_FOR = re.compile(
    r"(?i)\b(?:cho+sen?|us(?:e|ing)|pick(?:ed)?|adopt(?:ed)?|(?:go|going|went|stick(?:ing)?)\s+with|settled\s+on"
    r"|switch\w*\s+to|mov\w+\s+to|drop\w*|keep\w*)\s+(?:\S+\s+){1,3}?for\s+(?:the\s+|our\s+)?$"
)
_SETTLES = re.compile(
    rf"(?i)(?:(?P<with>\b(?:go|going|went|stick|sticking)\s+with)"
    rf"|{english.any_of(SETTLING | english.VERBS)}(?:\s+(?:on|to))?)"
    r"\s+(?P<the>(?:the|our)\s+)?(?:\W?\d\S*\s+)?$"
)
_OF_A_MEETING = re.compile(r"(?i)\b(?:meetings?|minutes|notes|weekly|daily|monthly|sync|standup|call|log|20\d\d)\b")
_AGENDA = re.compile(r"(?i)^(?:proposal|topic|item|discussion):\s*|,?\s+(?:for|to)\s+stage\s+\d\W*$")
_NUMBER = re.compile(r"[ -]\d{1,2}\b(?![.,]\d|%)")
_SALIENT = 0.7
_NEAR, _FAR = 550, 2500
"""Code points of speech before a decision, in which its subject is looked for."""


def with_topics(found: Found, threads: Threads, documents: Documents) -> Found:
    """Each decision and task gets its `subject`, a sighting or None. The sightings have been aligned."""
    finder = _Finder(found.sightings, threads, documents)
    for fact in (*found.decisions, *(one for one in found.records if one["kind"] == "Task")):
        is_supplied = fact["method"] == "manual" or fact["start"] is None
        fact["subject"] = (
            (fact.get("tgt") or finder.issues.get(fact["document"])) if is_supplied else finder.topic_of(fact)
        )
    return found._replace(sightings=[*found.sightings, *finder.added.values()])


class _Finder:
    def __init__(self, sightings: list[Sighting], threads: Threads, documents: Documents) -> None:
        self._threads, self._documents = threads, documents
        self.added: dict[tuple[str, str], Sighting] = {}
        self.issues = issues_of(sightings)
        self._placed = defaultdict(list)
        for one in sorted((one for one in sightings if one.start is not None), key=_start):
            self._placed[one.document].append(one)
        self._spans = lru_cache(maxsize=8)(self._noun_phrases)
        self._lowered: dict[str, str] = {}
        self._people: dict[str, set[str]] = {}

    def topic_of(self, fact: Row) -> Sighting | None:
        name, message = fact["document"], self._threads.at(fact["document"], fact["end"] - 1)
        is_spoken = bool(message and message.via == "meeting" and len(self._documents.texts[name]) > _FAR)
        said = fact["about"] if fact.get("about", {}).get("start") is not None else fact
        place = said["document"], said["start"], said["end"]
        heading = (
            fact["topic"]
            if fact["topic"] and (fact["is_subtopic"] or not _OF_A_MEETING.search(fact["topic"]))
            else None
        )
        identifier = self._identifier(*place) or self._identifier(name, fact["start"], fact["end"])
        if identifier and identifier.name != fact.get("policy_ref"):
            return identifier
        if name in self.issues:
            return self.issues[name]
        if heading and (numbered := next(identifiers_in(heading), None)):
            same = (one for one in self._placed[name] if one.type == IDENTIFIER and one.name.endswith(numbered.name))
            return next(same, None) or self._new(name, numbered.name, IDENTIFIER)
        for small in small_numbers_in(heading or ""):
            same = (one for one in self._placed[name] if one.type == IDENTIFIER and one.name.endswith(small.name))
            if issue := next(same, None):
                return issue
        if is_spoken:
            return self._new(name, heading) if heading else self._in_speech(*place)
        party = fact.get("tgt") if fact.get("relation_type") != "DECIDES" else None
        own = self._framed(*place) or (party.best if party and party.best.type not in ("topic", None) else None)
        if heading:
            # Minutes are terse: beside an agenda item, a stray noun of "Stage 3 acceptance" is no subject.
            return own or self._object(*place) or self._new(name, _AGENDA.sub("", heading) or heading)
        own = own or self._object(*place) or next(self._names(*place), None) or next(self._phrases(*place), None)
        return own or self._before(fact, message) or self._subject_line(fact)

    def _within(self, document: str, start: int, end: int) -> list[Sighting]:
        placed = self._placed[document]
        return placed[bisect_left(placed, start, key=_start) : bisect_left(placed, end, key=_start)]

    def _identifier(self, document: str, start: int, end: int) -> Sighting | None:
        return next((one for one in self._within(document, start, end) if one.type == IDENTIFIER), None)

    def _names(self, document: str, start: int, end: int) -> Iterator[Sighting]:
        for one in self._within(document, start, end):
            is_thing = one.type not in (*_NO_THINGS, "topic") and one.name[0] != "?" and len(one.name) > 1
            if is_thing and not self._is_somebody(document, one.name) and not all(map(is_vague, one.name.split())):
                yield one

    def _is_somebody(self, document: str, words: str) -> bool:
        if document not in self._people:
            people = (one.name for one in self._placed[document] if one.type == "person")
            self._people[document] = {word for name in people for word in name.casefold().split()}
        return not self._people[document].isdisjoint(words.casefold().split())

    def _noun_phrases(self, document: str, start: int, end: int) -> tuple[str, list[tuple[int, int]]]:
        text = self._documents.texts[document]
        words = re.sub(r"https?://\S+", lambda url: " " * len(url[0]), unmarked(text[start:end]))
        marker = marker_at(words, 0, len(words))
        spans = noun_phrases(words, marker.end if marker else 0)
        return words, [span for span in spans if not self._is_somebody(document, words[slice(*span)])]

    def _phrases(self, document: str, start: int, end: int) -> Iterator[Sighting]:
        words, spans = self._spans(document, start, end)
        return (self._new(document, words[left:right]) for left, right in spans)

    def _framed(self, document: str, start: int, end: int) -> Sighting | None:
        """In "billing will use Postgres" and "we chose Postgres for billing", billing outlasts the choice."""
        words, spans = self._spans(document, start, end)
        for n, (left, right) in enumerate(spans):
            opening = re.split(r"[:,]|\bthat\b", words[:left])[-1].split()
            is_subject = not n and english.DETERMINERS.issuperset(word.lower() for word in opening)
            if (is_subject and _CHANGES.match(words, right)) or _CHOSEN_FOR.search(words, 0, left):
                same = (one for one in self._names(document, start + left, start + right) if one.end == start + right)
                return next(same, None) or self._new(document, words[left:right])
        return None

    def _before(self, fact: Row, message: Message | None) -> Sighting | None:
        """What "it" or "that" points to."""
        if (about := fact.get("about")) and about["start"] is None:
            spans = noun_phrases(about["text"])
            return next((self._new(fact["document"], about["text"][slice(*span)]) for span in spans), None)
        if not message or (fact["topic"] and fact["is_subtopic"]):
            return None
        earlier = [one for one in self._threads.earlier(message)[:3] if one.start is not None]
        places = [(fact["document"], message.start or 0, fact["start"])]
        places += [(one.document, one.start or 0, one.end) for one in earlier if message.via != "email"]
        for place in places:
            if found := self._identifier(*place) or self._framed(*place) or next(self._names(*place), None):
                return found
        return next(self._phrases(*places[-1]), None) if message.answers and message.via != "email" else None

    def _object(self, document: str, start: int, end: int) -> Sighting | None:
        """Of a verb that settles: "we drop the Android app", "ok, going with postgres"."""
        words, spans = self._spans(document, start, end)
        for left, right in spans[:1]:
            named = next(self._names(document, start + left, start + right), None)
            if (verb := _SETTLES.search(words, 0, left)) and (named or verb["the"] or verb["with"]):
                is_whole = named and (named.end or 0) - _start(named) == right - left
                return (
                    named
                    if is_whole or (named and named.type == "organization")
                    else self._new(document, words[left:right])
                )
        return None

    def _in_speech(self, document: str, start: int, end: int) -> Sighting | None:
        """Captions garble words, so a subject is a term that this stretch of the call keeps coming back to."""
        text, opening = self._documents.texts[document], max(start - _FAR, 0)
        uses: dict[str, list[tuple[int, float, Sighting | str]]] = defaultdict(list)
        for one in self._names(document, opening, end):
            number = _NUMBER.match(text, one.end or 0) if one.type != IDENTIFIER else None
            term = one.name + number[0] if number else one
            is_numbered = number or one.name[-1].isdigit()
            weight = 2.5 if one.type == IDENTIFIER else 1.5 if is_numbered else 0.7 if len(one.name) > 3 else 0.4
            uses[_term(one.name + (number[0] if number else ""))].append((_start(one), weight, term))
        words, spans = self._spans(document, opening, end)
        for left, right in (
            span for span in spans if " " in words[slice(*span)] and not is_vague(words[slice(*span)].split()[-1])
        ):
            key = _term(words[left:right])
            if all(at != opening + left for at, *_ in uses[key]):
                uses[key].append((opening + left, 1.2, words[left:right]))
        lowered = self._lowered[document] = self._lowered.get(document) or text.casefold()

        def salience(key: str) -> float:
            # The last use counts most: talk moves on from a thing, however long it stayed with it.
            *others, last = sorted(
                weight * (2 if at >= start else exp((at - start) / _NEAR)) for at, weight, _ in uses[key]
            )
            near = last + sum(others) / 3
            is_numbered = isinstance(term := uses[key][0][2], Sighting) and term.type == IDENTIFIER
            everywhere = len(uses[key]) if is_numbered else lowered.count(key)
            # What the whole call is about says little of this decision, and what is said once may be garbled.
            return float(
                near
                * min(len(uses[key]) / max(everywhere, 1), 1) ** 0.3
                * (1 if is_numbered or everywhere > 1 else 0.3)
            )

        best = max(sorted(uses), key=salience, default=None)
        if not best or salience(best) < _SALIENT:
            return None
        return self._new(document, term) if isinstance(term := uses[best][-1][2], str) else term

    def _subject_line(self, fact: Row) -> Sighting | None:
        document = self._documents[fact["document"]]
        is_written = document["via"] == "email" and document["title"] not in fact["document"]
        return (
            self._new(fact["document"], subject)
            if is_written and (subject := bare_subject(document["title"])[0])
            else None
        )

    def _new(self, document: str, words: str, kind: str = "topic") -> Sighting:
        name = " ".join(words.replace("`", "").split())
        return self.added.setdefault((document, name), Sighting(document, name, kind, confidence=0.1))


def _term(words: str) -> str:
    return " ".join(words.casefold().split()).removesuffix("s")


def _start(sighting: Sighting) -> int:
    return sighting.start or 0
