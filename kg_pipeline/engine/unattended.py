"""Runs that nobody asked for, a watcher's or a sensor's: what they may spend, and the record of the last."""

import json
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from kg_pipeline.config.settings import NO_MODEL, Settings
from kg_pipeline.engine.project import Project
from kg_pipeline.extract.llm.extractor import LanguageModel
from kg_pipeline.extract.plan import Job, Plan
from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.memories import INSTRUCTIONS
from kg_pipeline.schema.reports import Pass, Progress, RunReport, Spending
from kg_pipeline.store.files import replacing
from kg_pipeline.store.paths import Paths

_DAY = 86400
FIRST_WAIT, _LONGEST_WAIT = 5.0, 900.0
_RECORD = "last_pass.json"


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


class _Record(NamedTuple):
    """Of the last pass. All of a workspace's watchers share it."""

    last: Pass
    files: str
    """A hash of how the files stood."""
    failures: int
    """In a row, with the files standing so."""


def _recall(paths: Paths) -> _Record | None:
    with suppress(OSError, ValueError, TypeError, KeyError):
        found = json.loads((paths.state / _RECORD).read_bytes())
        return _Record(Pass(**found["last"]), found["files"], found["failures"])
    return None


def last_pass(paths: Paths) -> Pass | None:
    record = _recall(paths)
    return record.last if record else None


def make_pass(paths: Paths, files: str, followed: str | None, run: Callable[[], RunReport]) -> Pass:
    """Run, unless these same files failed a moment ago. Needs the run lock."""
    before = _recall(paths)
    failures = before.failures if before and before.files == files else 0
    if before and failures and seconds_to_retry(before.last):
        made = Pass(_in(0), "backed off", reason=before.last.reason, retry_at=before.last.retry_at)
    else:
        made = _attempt(run, followed)
        failures = failures + 1 if made.outcome == "failed" else 0
        if failures:
            made = replace(made, retry_at=_in(min(FIRST_WAIT * 2 ** min(failures - 1, 30), _LONGEST_WAIT)))
    # A full disk fails the pass, and must not end the watcher by failing its record too.
    with suppress(OSError), replacing(paths.state / _RECORD) as file:
        file.write(json.dumps({"last": asdict(made), "files": files, "failures": failures}).encode())
    return made


def seconds_to_retry(made: Pass) -> float:
    left = (datetime.fromisoformat(made.retry_at) - datetime.now().astimezone()).total_seconds() if made.retry_at else 0
    # More than the longest wait means that the clock was put back.
    return left if 0 < left <= _LONGEST_WAIT else 0


def _in(seconds: float) -> str:
    return (datetime.now().astimezone() + timedelta(seconds=seconds)).isoformat(timespec="milliseconds")


def _attempt(run: Callable[[], RunReport], followed: str | None) -> Pass:
    try:
        report = run()
    except Exception as error:
        reason = str(error) if isinstance(error, KgError) else f"{type(error).__name__}: {error}"
        return Pass(_in(0), "failed", reason=reason)
    changed = report.documents.added + report.documents.changed + report.documents.removed
    made = Pass(
        _in(0), "processed", changed, report.chunks.extracted, report.llm_calls, report.waiting, report.index_waits
    )
    if report.failures:
        first, *rest = report.failures
        more = f" (and {len(rest):,} more)" if rest else ""
        return replace(made, outcome="failed", reason=f"{first.place}: {first.reason}{more}")
    # A file that was only touched, or is still empty, is read and leads no further.
    has_built = bool(set(report.materialized) - {"source_documents"})
    if not report.totals["documents"] or any((one.place, one.reason) == (followed, "empty") for one in report.skipped):
        return replace(made, outcome="empty transcript")
    return made if has_built else replace(made, outcome="nothing new")
