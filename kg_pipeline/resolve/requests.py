"""Which request a message answers."""

import re
from collections import defaultdict
from typing import NamedTuple

from kg_pipeline.extract.amounts import Amounts
from kg_pipeline.extract.extractor import turns_shown
from kg_pipeline.resolve.findings import Placed, Row
from kg_pipeline.resolve.threads import Message, Threads
from kg_pipeline.schema.documents import Spoken
from kg_pipeline.text import english, spending
from kg_pipeline.text.quantities import read_figures, read_quantities
from kg_pipeline.text.replies import asks, reply_in

_TOTAL = re.compile(r"(?i)\b(?:total|all.in|altogether|comes?\s+(?:out\s+)?to)\b")
_REVISES = re.compile(
    r"(?i)\b(?:down\s+to|instead|revised|updated|corrected|correction|actually|new\s+(?:quote|price)|now|final|cheaper)\b"
)


class Request(NamedTuple):
    message: Message
    """The one that has its figure, if it has any."""
    sentences: list[Row]
    is_clear: bool = True
    """Otherwise, several were open at once."""

    @property
    def is_priced(self) -> bool:
        return any(one["quantitative_data"] for one in self.sentences)


def telling(figures: list[Row]) -> list[Row]:
    """Where a message names its total, the other figures are parts of it."""
    totals = [one for one in figures if _TOTAL.search(one["text"]) and _largest([one]) >= _largest(figures)]
    return totals[-1:] or figures


def _largest(figures: list[Row]) -> float:
    return max(read_figures(one["text"]).amount or 0 for one in figures)


class Requests:
    def __init__(self, threads: Threads, figures: Placed) -> None:
        self._threads, self._figures = threads, figures
        self.answered: dict[Message, set[str]] = defaultdict(set)
        """The stances that each has been answered with so far."""

    def answered_by(self, answer: Message, *, is_plain: bool, is_decision: bool) -> Request | None:
        """`is_plain` if it grants or refuses in so many words, and `is_decision` if an extractor found one."""
        request = self._nearest(answer, is_plain, is_decision)
        return (
            None if request and not is_plain and any(one.get("is_doubtful") for one in request.sentences) else request
        )

    def _nearest(self, answer: Message, is_plain: bool, is_decision: bool) -> Request | None:
        earlier = self._threads.earlier(answer)
        others = [one for one in earlier if one.speaker != answer.speaker or not one.speaker]
        if answer.is_threaded:
            named = [one for one in others if _content(answer.text) & _content(one.speaker or "")]
            request = self.among(named if any(map(self._figures_in, named)) else others)
            if is_decision and is_plain and not (request and request.is_priced):
                request = self.among(earlier)
            is_a_price = request and any(one.get("confidence_score", 0) >= spending.PRICED for one in request.sentences)
            is_asked = any(asks(one.text) for one in others) or (is_a_price and reply_in(answer.text.lstrip()))
            return request if is_plain or is_asked else None
        if answer.via == "meeting" and not is_plain:
            # In speech, "yeah" mostly means only that somebody is listening.
            others = [one for one in earlier[:1] if one in others and one.text.rstrip().endswith("?")]
        return self._open(answer, others, is_plain)

    def _open(self, answer: Message, others: list[Message], is_plain: bool) -> Request | None:
        """With no thread to go by: the one that the answer names, or else the only one that is open."""
        by_speaker = defaultdict(list)
        for one in others:
            by_speaker[one.speaker].append(one)
        words, runs = _content(answer.text), list(by_speaker.values())
        named = [run for run in runs if words & _content(run[0].speaker or "")]
        runs = named or [run for run in runs if any(asks(one.text) for one in run)] or runs[: int(is_plain)]
        # One person may have asked for two things.
        starts = (run[n:] for run in runs for n, one in enumerate(run) if not n or self._asks_price(one))
        requests = list({one.message: one for one in filter(None, map(self.among, starts))}.values())
        if not is_plain and not named and requests and not requests[0].is_priced:
            # "Yes" answers the last question. If that was small talk, the net has the figure.
            return requests[0]
        waiting = [one for one in requests if one.is_priced and not self.answered[one.message]]
        meant = [one for one in waiting if words & _content(one.message.text)] or waiting
        if len({tuple(said["quantitative_data"] for said in one.sentences) for one in meant}) > 1:
            return meant[0]._replace(is_clear=False)
        return next(iter(meant or [one for one in requests if is_plain or not one.is_priced]), None)

    def among(self, messages: list[Message]) -> Request | None:
        """`messages` are the nearest first. The figure is the last that whoever first asked has named."""
        priced = [(one, figures) for one in messages if (figures := self._figures_in(one))]
        if not priced:
            return next((Request(one, found[:1]) for one in messages if (found := _questions(one))), None)
        asker = next((one.speaker for one in reversed(messages) if asks(one.text)), None)
        message, figures = next((one for one in priced if one[0].speaker == asker), priced[0])
        rivals = [
            its for one, its in priced if (one.speaker == message.speaker or asks(one.text)) and not self.answered[one]
        ]
        if any(_largest(its) > _largest(figures) for its in rivals) and not _REVISES.search(message.text):
            return Request(message, figures, is_clear=False)
        theirs = [message, *(one for one in messages if one.speaker == message.speaker)]
        question = next((said for one in theirs for said in _questions(one)), None)
        if not question or any(question["text"] == one["text"] for one in figures):
            return Request(message, figures)
        if read_quantities(question["text"]).written:
            # A price that was named again has changed.
            return Request(message, figures)
        is_after = message.holds(question) and question["start"] > figures[0]["start"]
        return Request(message, [*figures, question] if is_after else [question, *figures])

    def _asks_price(self, message: Message) -> bool:
        return asks(message.text) and bool(self._figures_in(message))

    def _figures_in(self, message: Message) -> list[Row]:
        if message.start is None:
            view = message.text, "", turns_shown([Spoken(0, len(message.text), None)]), ""
            placeless = {"document": message.document, "start": None, "end": None}
            figures = [one | placeless for one in Amounts().extract(view).as_event()["decisions"]]
        else:
            figures = message.own(self._figures)
        ours = [one for one in figures if one["confidence_score"] > spending.FOREIGN]
        # "Can we do 20%?" needs no word for a discount.
        asked = [one | {"is_doubtful": not asks(one["text"])} for one in figures if asks(message.text)]
        return telling(ours or asked)


def _questions(message: Message) -> list[Row]:
    """Not a mere "ok?", which says nothing of what is wanted."""
    return [said for said in message.sentences() if asks(said["text"]) and len(said["text"].split()) > 3]


def _content(words: str) -> set[str]:
    return {word for word in re.findall(r"[^\W\d]{3,}", words.casefold()) if not english.is_common(word)}
