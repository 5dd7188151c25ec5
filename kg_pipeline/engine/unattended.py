"""What a run that nobody asked for may spend. A watcher or a sensor opens `Unattended`, and the stages do the rest."""

import json
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kg_pipeline.config.settings import NO_MODEL, Settings
from kg_pipeline.engine.project import Project
from kg_pipeline.extract.llm.extractor import LanguageModel
from kg_pipeline.extract.plan import Job, Plan
from kg_pipeline.schema.memories import INSTRUCTIONS
from kg_pipeline.schema.reports import Progress, Spending
from kg_pipeline.store.files import replacing

_DAY = 86400


class Spent(NamedTuple):
    day: int
    calls: int = 0
    tokens: int = 0


class Unattended(Project):
    def __init__(self, root: Path, progress: Progress, growing: Collection[str] = ()) -> None:
        """`growing` names the files that have not gone quiet, whose tails the LLM leaves for later."""
        super().__init__(root, progress)
        self.growing = frozenset(growing)
        self.may_spend = self.settings.llm.unattended

    def spent_today(self) -> Spent:
        today = int(time.time() // _DAY)
        with suppress(FileNotFoundError, ValueError, TypeError):
            if (spent := Spent(**json.loads(self.paths.spent.read_bytes()))).day == today:
                return spent
        return Spent(today)

    def charge(self, before: Spent, spending: Spending) -> None:
        """Needs the run lock."""
        tokens = before.tokens + spending.input_tokens + spending.output_tokens
        with replacing(self.paths.spent) as file:
            file.write(json.dumps(Spent(before.day, before.calls + spending.calls, tokens)._asdict()).encode())

    def allowance(self) -> Settings:
        """The settings, with caps lowered by what today's passes have spent, so that no pass starts them afresh."""
        llm, spent = self.settings.llm, self.spent_today()
        tokens = None if llm.max_tokens is None else max(llm.max_tokens - spent.tokens, 0)
        left = {"max_calls": max(llm.max_calls - spent.calls, 0), "max_tokens": tokens}
        return self.settings.model_copy(update={"llm": llm.model_copy(update=left)})

    def calls_left(self) -> int:
        left = self.allowance().llm
        is_drained = (
            left.max_tokens is not None and self.spent_today().tokens and left.max_tokens < left.max_reply_tokens
        )
        return left.max_calls if self.may_spend and not is_drained else 0

    def restraint(self) -> object:
        """Changes whenever work that waits may be free to go."""
        return sorted(self.growing) if self.calls_left() else None

    def held(self, plans: list[Plan], jobs: list[Job]) -> set[str]:
        """The keys of those jobs that have to wait. Under a cap, the first ones go."""
        paid = [job.key for job in jobs if job.method == "llm"]
        if not (calls := self.calls_left()) or not paid:
            return set(paid)
        ready: set[str] = set()
        for plan in plans:
            document = plan.document
            can_grow = document.turns or document.format in ("text", "markdown", INSTRUCTIONS)
            is_growing = can_grow and document.source in self.growing
            ready |= {job.key for job in (plan.closed_jobs() if is_growing else plan.jobs())}
        return set(paid) - set([key for key in paid if key in ready][:calls])


class Unpaid(Unattended):
    """For a repair: the LLM's logged replies are read again, and all that would take a call waits for a run."""

    def __init__(self, root: Path, progress: Progress) -> None:
        super().__init__(root, progress)
        self.may_spend = False

    def allowance(self) -> Settings:
        return self.settings.model_copy(update={"llm": self.settings.llm.model_copy(update={"max_calls": 0})})

    def held(self, plans: list[Plan], jobs: list[Job]) -> set[str]:
        if not (llm := next((job.extractor for job in jobs if isinstance(job.extractor, LanguageModel)), None)):
            return set()
        answered = set(self.log.read("replies", columns=["chunk"])["chunk"])
        paid = [job for job in jobs if job.extractor is llm]
        held = {job.key for job in paid if llm.subject(job.view) not in answered}
        # Each estimate reads the log, so the few whose replies will not do are found by halving.
        for some in (groups := [[job for job in paid if job.key not in held]]):
            if llm.estimate([job.view for job in some]).calls:
                if len(some) == 1:
                    held.add(some[0].key)
                else:
                    groups += [some[::2], some[1::2]]
        return held


def holds_vectors(project: Project) -> bool:
    """An embeddings server is paid too."""
    embeddings = project.settings.embeddings
    is_paid = bool(embeddings.base_url) and embeddings.search.casefold() != NO_MODEL
    return isinstance(project, Unattended) and is_paid and not project.may_spend


def seconds_to_next_day() -> float:
    return _DAY - time.time() % _DAY
