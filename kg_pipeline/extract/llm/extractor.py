"""The extractor that asks a language model."""

from collections.abc import Mapping
from pathlib import Path

from pathspec import GitIgnoreSpec

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.config.settings import Settings
from kg_pipeline.extract.extractor import View, turns_shown
from kg_pipeline.extract.llm import flow
from kg_pipeline.extract.llm.calls import Budget, Caller
from kg_pipeline.extract.llm.pieces import Piece, answer_among, fully_read, unanswered
from kg_pipeline.extract.llm.prompt import Prompt, Question, Vocabulary
from kg_pipeline.models import openai_api
from kg_pipeline.models.endpoints import llm_endpoint
from kg_pipeline.schema.chat import Reply, Request, likely_tokens
from kg_pipeline.schema.documents import Chunk, Document
from kg_pipeline.schema.findings import Findings
from kg_pipeline.schema.ids import digest
from kg_pipeline.schema.reports import Progress, Spending
from kg_pipeline.sources.chunks import chunks_of
from kg_pipeline.store.replies import Replies

PARSER_VERSION = 5
"""Raise it when a reply may give other findings. It is no part of a question's key, so that costs no call."""


class LanguageModel:
    method = "llm"

    def __init__(self, settings: Settings, ontology: Ontology, replies: Replies, progress: Progress) -> None:
        self._settings, self._llm = settings, settings.llm
        self._replies, self._progress = replies, progress
        self._prompt = Prompt(self._llm, Vocabulary.of(ontology))
        self._agentic = GitIgnoreSpec.from_lines(self._llm.agentic)
        self._documents: dict[str, list[str]] = {}
        self._last: tuple[Document, list[Chunk], str] | None = None
        self._logged: dict[str, list[Reply]] = {}
        self._budget = Budget(self._llm)
        self._caller: Caller | None = None
        self.model = self._llm.model or ""
        self.version = f"{PARSER_VERSION}-{self._prompt.version}"
        # More threads than calls, so that a reply is grounded while the next call is out.
        self.threads = self._llm.concurrency * 3 // 2 + 1

    def view(self, document: Document, chunk: Chunk) -> View:
        # Neither the document's name nor its date is shown, so that changing them costs nothing.
        heading = chunk.headings[-1][1] if chunk.headings and not chunk.text.lstrip().startswith("#") else ""
        question = Question(chunk.text, "\n".join(filter(None, (heading, chunk.lead))), turns=turns_shown(chunk.turns))
        if self._agentic.match_file(document.id) or self._agentic.match_file(document.source):
            chunks, whole = self._parts_of(document)
            if len(chunks) > 1 and chunk in chunks:
                question = question._replace(document=whole, part=f"{chunks.index(chunk) + 1} of {len(chunks)}")
        return question if question.turns else question[:-1]

    def estimate(self, views: list[View]) -> Spending:
        """What the views will cost at best: a call for each piece that the log has no answer to."""
        questions = [Question(*view) for view in views]
        self._logged = self._replies.to({self._prompt.key(question) for question in questions})
        waiting = [one for whole in questions for one in unanswered(Piece(whole), self._replies_to, answer_among)]
        requests = (Request(self._prompt.messages(one), self._prompt.schema) for one in waiting)
        asked = sum(likely_tokens(request.as_text()) for request in requests)
        # A reply quotes the text's facts and spells out their fields, which comes to about twice its length.
        answered = sum(min(2 * likely_tokens(one.text) + 20, self._llm.max_reply_tokens) for one in waiting)
        return self._spending(len(waiting), asked, answered)

    def spent(self) -> Spending:
        tally = self._budget.tally
        return self._spending(tally.calls, tally.input_tokens, tally.output_tokens)

    def share_caps(self, caps: Mapping[str, int | None], ledger: Path) -> None:
        """Spend under these caps, together with all who have the same ledger."""
        self._budget = Budget(self._llm.model_copy(update=caps), ledger)

    def subject(self, view: View) -> str:
        """The `chunk` under which the replies about a view are logged."""
        return self._prompt.key(Question(*view))

    def has_tried(self, view: View) -> bool:
        return self._caller is not None and self.subject(view) in self._caller.tried

    def prepare(self) -> None:
        """`estimate` has loaded what the log knows of the views to come."""
        provider = openai_api.OpenAiChat(llm_endpoint(self._settings), self._llm, self._progress)
        self._caller = Caller(provider, self._llm, self._budget)

    def stop(self) -> None:
        if self._caller:
            self._caller.stop("not done, as the run was stopped.")

    def extract(self, view: View) -> Findings:
        whole, subject = Question(*view), self.subject(view)

        def call(question: Question, request: Request) -> Reply:
            return self._call(request, subject, self._prompt.key(question))

        parts = self._documents.get(whole.document, [])
        return flow.run_flow(
            flow.Work(self._prompt, [Piece(whole)], self._replies_to, call, parts, self._llm.agentic_turns)
        )

    def _call(self, request: Request, subject: str, key: str) -> Reply:
        """The reply is in the log before anything is made of it."""
        assert self._caller, "prepare() comes first"
        reply = self._caller.call(request, subject, lambda reply: self._replies.add(subject, key, self.model, reply))
        self._replies.sync()
        return reply

    def _replies_to(self, question: Question) -> list[Reply]:
        replies = self._logged.get(self._prompt.key(question), [])
        return fully_read(replies, lambda: Request(self._prompt.messages(question), None))

    def _parts_of(self, document: Document) -> tuple[list[Chunk], str]:
        if not self._last or self._last[0] is not document:
            chunks = chunks_of(document)
            parts = [chunk.text for chunk in chunks]
            self._last = document, chunks, digest(parts)
            self._documents[self._last[2]] = parts
        return self._last[1:]

    def _spending(self, calls: int, asked: int, answered: int) -> Spending:
        return Spending(calls, asked, answered, self._llm.cost(asked, answered))
