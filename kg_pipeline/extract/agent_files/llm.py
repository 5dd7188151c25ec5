"""The LLM extractor, with a prompt of its own for instruction files. Both prompts share one run's caps."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from kg_pipeline.extract.agent_files.atoms import section_path
from kg_pipeline.extract.agent_files.prompt import VERSION, items_of, place, request_for
from kg_pipeline.extract.extractor import ExtractionError, View
from kg_pipeline.extract.llm.answers import UnusableError
from kg_pipeline.extract.llm.extractor import LanguageModel
from kg_pipeline.extract.llm.pieces import Piece, fully_read, halves, known_halves
from kg_pipeline.extract.llm.prompt import Question
from kg_pipeline.schema.chat import Reply, likely_tokens, no_room
from kg_pipeline.schema.documents import Chunk, Document
from kg_pipeline.schema.findings import Findings
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.memories import INSTRUCTIONS
from kg_pipeline.schema.reports import Spending

_ATTEMPTS = 2


def _is_section(view: View) -> bool:
    return view[2:] == (VERSION,)


class InstructedModel(LanguageModel):
    def view(self, document: Document, chunk: Chunk) -> View:
        if document.format == INSTRUCTIONS:
            return chunk.text, section_path(chunk), VERSION
        return super().view(document, chunk)

    def estimate(self, views: list[View]) -> Spending:
        facts = super().estimate([view for view in views if not _is_section(view)])
        sections = [Question(*view[:2]) for view in views if _is_section(view)]
        self._about_sections = self._replies.to(set(map(self._section_key, sections))) if sections else {}
        waiting = [one for section in sections for one in self._waiting(Piece(section))]
        asked = sum(likely_tokens(request_for(one.text, one.context).as_text()) for one in waiting)
        # A reply has each rule twice, and examples of about the same length again.
        answered = sum(min(4 * likely_tokens(one.text) + 20, self._llm.max_reply_tokens) for one in waiting)
        return self._spending(facts.calls + len(waiting), facts.input_tokens + asked, facts.output_tokens + answered)

    def subject(self, view: View) -> str:
        return self._section_key(Question(*view[:2])) if _is_section(view) else super().subject(view)

    def extract(self, view: View) -> Findings:
        if not _is_section(view):
            return super().extract(view)
        section, found = Question(*view[:2]), Findings()
        try:
            self._read_rules(Piece(section), self._section_key(section), found)
        except ExtractionError as error:
            raise ExtractionError(f"{error} Meanwhile the keyless memories stand.") from None
        return found

    def _read_rules(self, piece: Piece, section: str, found: Findings) -> None:
        question, flaw = piece.question, ""
        replies = self._replies_about(question)
        smaller = known_halves(piece, self._replies_about)
        for attempt in range(_ATTEMPTS + 1):
            if (items := _usable(replies)) is not None:
                return place(items, question.text, piece.offset, question.context, found)
            if smaller:
                for half in smaller:
                    self._read_rules(half, section, found)
                return None
            if attempt < _ATTEMPTS:
                replies.append(reply := self._ask_for_rules(question, section, flaw))
                smaller = [] if reply.ending == "whole" else halves(piece)
                if reply.ending == "too_long" and not smaller:
                    raise ExtractionError(f"{no_room('even a small piece', reply)}.")
                flaw = "it is not a JSON object with the list memories" if reply.ending == "whole" else "too long"
        raise ExtractionError(f"the model's reply cannot be used, even when asked again: {flaw}.")

    def _ask_for_rules(self, question: Question, section: str, flaw: str) -> Reply:
        assert self._caller, "prepare() comes first"
        key, request = self._section_key(question), request_for(question.text, question.context, flaw)
        reply = self._caller.call(request, section, lambda reply: self._replies.add(section, key, self.model, reply))
        self._replies.sync()
        return reply

    def _waiting(self, piece: Piece) -> Iterator[Question]:
        if _usable(self._replies_about(piece.question)) is None:
            smaller = known_halves(piece, self._replies_about)
            yield from [one for half in smaller for one in self._waiting(half)] if smaller else [piece.question]

    def _replies_about(self, question: Question) -> list[Reply]:
        replies = self._about_sections.get(self._section_key(question), [])
        return fully_read(replies, lambda: request_for(question.text, question.context))

    def _section_key(self, question: Question) -> str:
        """Of the request alone, so that a new ontology or a better parser costs no call."""
        return digest(self.model, self._llm.temperature, request_for(question.text, question.context).as_text())


def _usable(replies: list[Reply]) -> list[Any] | None:
    for reply in replies:
        if reply.ending == "whole":
            with suppress(UnusableError):
                return items_of(reply.content)
    return None
