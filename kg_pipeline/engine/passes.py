"""One unattended pass, and the record of the last, which all of a workspace's watchers share."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from kg_pipeline.schema.errors import KgError
from kg_pipeline.schema.reports import Pass, RunReport
from kg_pipeline.store.files import replacing
from kg_pipeline.store.paths import Paths

FIRST_WAIT, _LONGEST_WAIT = 5.0, 900.0
_RECORD = "last_pass.json"


class _Record(NamedTuple):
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
