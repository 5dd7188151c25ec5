"""Answers, reactions and purchases as decisions, and the terms that stand outside a decision's own words.

This is downstream of extraction, since a request may be in another document, and may change or arrive later.
"""

import re

from kg_pipeline.resolve.answers import Answers, answer_to
from kg_pipeline.resolve.citations import NEAR, cite_request, cite_terms, cut_to, party_in
from kg_pipeline.resolve.decisions import new_decision
from kg_pipeline.resolve.findings import (
    AMOUNTS,
    REPLY,
    REQUEST,
    TALK,
    Documents,
    Found,
    Placed,
    Row,
    Sighting,
    is_settled,
    overlap,
)
from kg_pipeline.resolve.requests import Request, Requests, telling
from kg_pipeline.resolve.threads import Message, Threads
from kg_pipeline.text import replies, spending
from kg_pipeline.text.markdown import unmarked
from kg_pipeline.text.quantities import read_quantities
from kg_pipeline.text.replies import REFERS_BACK, Reply, Stance, asks, asks_leave, reply_in

_ACTS = {"yes": ("APPROVES", "affirmed"), "no": ("REJECTS", "denied"), "later": ("DEFERS", "affirmed")}
_BRIEF = 14
"""Words. A longer sentence says for itself what it is about."""
_AFTER_A_REQUEST = 0.15
"""The score that makes an answer, which is far less than in open talk."""
_BESIDE_A_FIGURE = 0.25


def with_conversations(
    found: Found, heard: list[Row], threads: Threads, documents: Documents, answers: Answers
) -> Found:
    """`heard` has all of the model's finds, however unlikely."""
    reader = _Reader(found, heard, threads, documents, answers)
    for figure in found.figures:
        figure["party"] = party_in(figure, documents.texts[figure["document"]])
        reader.add_purchase(figure)
    for message in threads:
        reader.read(message)
    for decision in (one for one in reader.decisions if one["method"] != "manual" and one["start"] is not None):
        reader.link_in_note(decision)
        reader.add_terms(decision)
    kept = [one for one in reader.decisions if not reader.is_needless(one)]
    kept.sort(key=lambda one: (one["document"], one["start"] is None, one["start"] or 0))
    return found._replace(sightings=[*found.sightings, *reader.sightings], decisions=kept)


def _stance_of(decision: Row) -> Stance:
    return "no" if decision["polarity"] == "denied" else "later" if decision["relation_type"] == "DEFERS" else "yes"


class _Reader:
    def __init__(
        self, found: Found, heard: list[Row], threads: Threads, documents: Documents, answers: Answers
    ) -> None:
        self.decisions, self.sightings = Placed(found.decisions), list[Sighting]()
        self._figures, self._heard = Placed(found.figures), Placed(filter(is_settled, heard))
        self._threads, self._documents, self._answers = threads, documents, answers
        self._requests = Requests(threads, self._figures)

    def _add(self, said: Row, by: str | None, stance: Stance, method: str = REPLY) -> Row | None:
        """Unless a person has said that it is no decision."""
        if answer_to(said, self._answers.get(said["document"], ())) is False:
            return None
        kind, polarity = _ACTS[stance]
        decision = new_decision(said, self._documents, method, "kg-replies", relation_type=kind, polarity=polarity)
        if by:
            self.sightings.append(src := Sighting(said["document"], by, "person", confidence=0.99, method="patterns"))
            decision["src"] = decision["known_as"]["src"] = src
            decision["approved_by"] = by if (stance, method) == ("yes", REPLY) else None
        self.decisions.add(decision)
        return decision

    def _give_party(self, decision: Row, party: Sighting | None) -> None:
        if party and (not decision["tgt"] or decision["tgt"].type == "topic"):
            self.sightings.append(party)
            decision["tgt"] = decision["known_as"]["tgt"] = party

    def add_purchase(self, figure: Row) -> None:
        """The figure may be in the report itself, or near it."""
        said, message = figure, self._threads.at(figure["document"], figure["start"])
        if figure["confidence_score"] < spending.DONE:
            if (
                not message
                or figure["confidence_score"] == spending.FOREIGN
                or not (report := self._report(figure, message))
            ):
                return
            said = min(report, figure, key=lambda one: one["start"])
        # The model takes a report for news, or may have heard a request in it.
        rivals = self.decisions.overlapping(said)
        if any(
            one.get("listed") or (is_settled(one) and (one["method"] != TALK or said is not figure)) for one in rivals
        ):
            return
        if decision := self._add(said, figure["src"] and figure["src"].name, "yes", AMOUNTS):
            self.decisions.remove(*(one for one in rivals if one["method"] == TALK))
            self._give_party(decision, party_in(said, self._documents.texts[said["document"]]) or figure["party"])

    def _report(self, figure: Row, message: Message) -> Row | None:
        """A sentence by which its writer tells of having spent, in the figure's message or in one just before."""
        earlier = self._threads.earlier(message)[:4] if message.via != "email" else []
        theirs = [
            message,
            *(one for one in earlier if one.speaker == message.speaker and one.document == message.document),
        ]
        if message.via == "meeting" or any(
            asks(one.text) or (one is not message and one.own(self._figures)) for one in theirs
        ):
            return None
        for said in (
            said for one in theirs for said in one.sentences() if abs(figure["start"] - said["end"]) < 2 * NEAR
        ):
            heard = (
                one
                for one in self._heard.overlapping(said)
                if _stance_of(one) == "yes" and one["end"] <= said["end"] + 1
            )
            is_reported = spending.spending_verb(said["text"]) and not self._figures.overlapping(said)
            # The model takes a mere price, or any remark before one, for a decision far too often.
            is_priced = spending.prices_it(figure["text"]) and not overlap(said, figure)
            is_spending = message.answers or figure["confidence_score"] >= spending.LIKELY or is_priced
            if is_reported or (is_spending and any(one["confidence_score"] >= _BESIDE_A_FIGURE for one in heard)):
                return said
        return None

    def read(self, message: Message) -> None:
        """A message as an answer to those before it, and its reactions as answers to it."""
        own, reply = list(filter(is_settled, message.own(self.decisions))), self._worded(message)
        if message.via != "meeting" and replies.takes_back(message.text.lstrip()) and self._take_back(message, own):
            return
        for decision in (one for one in own if one["method"] != "manual"):
            self._link(decision, message, reply)
        if not own and message.speaker:
            self._add_reply(message, reply)
        for reaction in message.reactions or ():
            if (reply := replies.reaction_to(reaction["name"])) and reaction["by"] != message.speaker and not own:
                self._add_reaction(message, reply, reaction["by"])

    def _take_back(self, message: Message, own: list[Row]) -> bool:
        """Refuse the request that the speaker's last message granted."""
        last = next((one for one in self._threads.earlier(message) if one.speaker == message.speaker), None)
        own_then = last.own(self.decisions) if last and last.document == message.document else []
        granted = [one for one in own_then if one.get(REQUEST)]
        if not (last and granted and _stance_of(granted[0]) == "yes") or any(one["method"] == "manual" for one in own):
            return False
        self.decisions.remove(*own)
        if decision := self._add(message.sentences()[0], message.speaker, "no"):
            self._settle(decision, Request(last, granted[0][REQUEST]))
            decision["takes_back"] = granted[0]["end"]
        return True

    def _worded(self, message: Message) -> Reply | None:
        """The answer may follow a name or a remark: "noor thats fine", "Sorry, I was out. Yes."."""
        words = unmarked(message.text.lstrip()[:400])
        if (reply := reply_in(words)) or message.via == "meeting" or len(words.split()) > 3 * _BRIEF:
            return reply
        first, _, rest = words.partition(" ")
        if any(
            (one.speaker or "").casefold().startswith(f"{first.casefold()} ") for one in self._threads.earlier(message)
        ):
            return reply_in(rest)
        later = (reply_in(one) for one in re.split(r"(?<=[.!])\s+", words)[1:3])
        return None if replies.is_hedged(words) else next(filter(None, later), None)

    def _guess(self, message: Message) -> Reply | None:
        find = max(message.own(self._heard), key=lambda one: one["confidence_score"], default=None)
        if not find or find["confidence_score"] < _AFTER_A_REQUEST or len(message.text.split()) > 3 * _BRIEF:
            return None
        stance = _stance_of(find)
        return (
            None
            if message.via == "meeting" or (stance == "yes" and replies.is_hedged(message.text))
            else Reply(stance, False)
        )

    def _add_reply(self, message: Message, worded: Reply | None) -> None:
        if not (reply := worded or self._guess(message)):
            return
        if request := self._requests.answered_by(message, is_plain=reply.is_plain, is_decision=False):
            if reply == ("no", False) and replies.asks_for_objections(request.message.text):
                reply = Reply("yes", is_plain=False)
            is_wanted = request.is_priced or any(asks_leave(one["text"]) for one in request.sentences)
            is_wanted &= reply.stance not in self._requests.answered[request.message]
        else:
            is_wanted = reply == ("yes", True) and self._threads.is_orphan(message)
        if is_wanted and (sentences := message.sentences()):
            # A greeting is no part of the answer.
            said = next((one for one in sentences[:3] if reply_in(one["text"])), sentences[0])
            if decision := self._add(said, message.speaker, reply.stance):
                decision["is_guess"] = not worded
                self._settle(decision, request)

    def _add_reaction(self, message: Message, reply: Reply, by: str | None) -> None:
        run = [message, *(one for one in self._threads.earlier(message)[:2] if one.speaker == message.speaker)]
        request = self._requests.among(run[:1] if message.own(self._figures) else run)
        if not request or reply.stance in self._requests.answered[request.message]:
            return
        is_a_price = any(one.get("confidence_score", 0) >= spending.PRICED for one in request.sentences)
        is_asked = reply.is_plain or is_a_price or any(asks(one.text) or "@" in one.text for one in run)
        is_about_it = request.message is message or asks(message.text)
        if is_about_it and (is_asked if request.is_priced else asks_leave(message.text)):
            said = [*message.sentences(), *filter(message.holds, request.sentences)][-1:]
            if said and (decision := self._add(said[0], by, reply.stance)):
                self._settle(decision, request)

    def _link(self, decision: Row, message: Message, reply: Reply | None) -> None:
        """A decision that an extractor has found, if its words leave open what it is about."""
        if not (own := [one for one in message.sentences() if overlap(one, decision)]):
            return
        words, is_heard = " ".join(one["text"] for one in own), decision["method"] == TALK
        has_figure, is_typed = bool(read_quantities(words).written), message.via != "meeting"
        origin = self._threads.at(message.document, decision["start"])
        is_joined, refers_back = origin not in (None, message), bool(REFERS_BACK.search(own[0]["text"]))
        is_bare = refers_back or bool(reply_in(words))
        is_whole = has_figure and decision["tgt"] and decision["tgt"].type != "topic"
        is_brief = is_heard and is_typed and not has_figure and len(words.split()) <= _BRIEF
        if not (is_joined or is_brief or (is_bare and not is_whole)) or (is_heard and not is_typed and is_joined):
            return
        is_plain = refers_back or bool(reply and reply.is_plain)
        # "Tavi asked for $5,000. Isbet approved it."
        lead = Message(message.document, message.start, message.text[: own[0]["start"] - (message.start or 0)])
        request = self._requests.among([lead]) if is_bare else None
        if not (request and request.is_priced):
            request = self._requests.answered_by(message, is_plain=is_plain, is_decision=True) or request
        if request and not is_bare and not request.is_priced and self._requests.answered[request.message]:
            request = None
        is_priced = bool(request and request.is_priced)
        is_joined_well = origin and not origin.own(self._figures) and origin in self._threads.earlier(message)
        if is_joined and not is_priced and is_joined_well:
            return
        if is_joined:
            cut_to(decision, own)
        if is_priced and is_heard and not reply and _stance_of(decision) == "yes" and replies.is_hedged(words):
            # "Love it, but there is no money": the model is not believed, and the net has the figure.
            self.decisions.remove(decision)
            return
        if is_priced and is_heard and is_typed:
            worded = None if request and replies.asks_for_objections(request.message.text) else reply_in(words)
            decision["is_guess"] = not worded
            decision["relation_type"], decision["polarity"] = _ACTS[worded.stance if worded else _stance_of(decision)]
            decision["approved_by"] = message.speaker if decision["relation_type"] == "APPROVES" else None
        if request or (is_plain and (decision["relation_type"] == "APPROVES" or self._threads.is_orphan(message))):
            self._settle(decision, request)

    def link_in_note(self, decision: Row) -> None:
        name, first = decision["document"], next(iter(decision["supporting_sentences"]), "")
        is_bare = REFERS_BACK.search(first) or ((reply := reply_in(first)) and reply.is_plain)
        if is_bare and is_settled(decision) and not self._threads.at(name, decision["end"] - 1):
            text, start = self._documents.texts[name], decision["start"]
            opening = max(text.rfind("\n#", max(start - NEAR, 0), start), start - NEAR, 0)
            request = self._requests.among([Message(name, opening, text[opening:start])])
            if request and request.is_priced and any(asks(one["text"]) for one in request.sentences):
                self._settle(decision, request)

    def _settle(self, decision: Row, request: Request | None) -> None:
        if request and request.is_clear:
            self._requests.answered[request.message].add(_stance_of(decision))
            decision[REQUEST] = request.sentences
            cite_request(decision, request)
            for said in request.sentences:
                self._give_party(decision, party_in(said, self._documents.texts[said["document"]]))
        elif _stance_of(decision) == "yes" and not decision["quantitative_data"]:
            decision["disputed"] = [*decision["disputed"], "amount", "percent"]

    def add_terms(self, decision: Row) -> None:
        """To a decision with no figure: a bare one in its own words, or one that follows them."""
        if decision["quantitative_data"] or decision["amount"] is not None:
            return
        if inside := [one for one in self._figures.overlapping(decision) if one["text"] in decision["text"]]:
            cite_terms(decision, [one for one in inside if one["confidence_score"] > spending.FOREIGN])
            return
        after = {"document": decision["document"], "start": decision["end"], "end": decision["end"] + 2 * NEAR}
        others = (one["start"] for one in self.decisions.overlapping(after) if is_settled(one) and one is not decision)
        limit = min(others, default=after["end"])
        free = (
            one for one in self._figures.overlapping(after) if decision["end"] <= one["start"] and one["end"] <= limit
        )
        cite_terms(decision, telling([one for one in free if self._prices(one, decision)]))

    def _prices(self, figure: Row, decision: Row) -> bool:
        gap = self._documents.texts[decision["document"]][decision["end"] : figure["start"]]
        message, points_back = (
            self._threads.at(decision["document"], decision["end"] - 1),
            spending.prices_it(figure["text"]),
        )
        if not message or message.via == "meeting":
            return points_back and bool(re.fullmatch(r"[\s*_\"”>.]*", gap))
        if message.holds(figure):
            return len(gap) < NEAR and (points_back or figure["confidence_score"] > spending.FOREIGN)
        later = [one for one in self._threads.later(message, 4) if one.speaker == message.speaker]
        return (
            figure["confidence_score"] > spending.FOREIGN
            and not asks(figure["text"])
            and any(one.holds(figure) for one in later)
        )

    def is_needless(self, decision: Row) -> bool:
        """A find of the model's that is news of somebody else's money, or a proposal that its answer quotes."""
        if decision["method"] != TALK or answer_to(decision, self._answers.get(decision["document"], ())):
            return False
        if is_settled(decision):
            return not decision.get(REQUEST) and any(
                spending.is_foreign(one["text"])
                for one in self._figures.overlapping(decision)
                if one["confidence_score"] == spending.FOREIGN
            )
        around = decision | {"end": decision["end"] + NEAR}
        return any(one.get(REQUEST) and overlap(one, decision) for one in self.decisions.overlapping(around))
