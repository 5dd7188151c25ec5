"""A run's summary and a workspace's status, for people."""

from collections import defaultdict
from collections.abc import Iterator

from kg_pipeline import RunReport, Status
from kg_pipeline.cli.terminal import counted, safe, styled

_MOST = 10


def run_summary(report: RunReport, where: str) -> Iterator[str]:
    """`where` is what a suggested command needs to find the workspace."""
    if not report.materialized:
        yield styled("Nothing to do: the graph is up to date.", bold=True)
    else:
        documents, chunks = report.documents, report.chunks
        changes = {
            "added": documents.added - documents.moved,
            "changed": documents.changed,
            "moved": documents.moved,
            "removed": documents.removed - documents.moved,
            "unchanged": documents.unchanged,
            "failed": documents.failed,
        }
        yield _row("Documents", ", ".join(f"{n:,} {what}" for what, n in changes.items() if n) or "none")
        failed = f", {chunks.failed:,} failed" if chunks.failed else ""
        yield _row("Chunks", f"{chunks.extracted:,} extracted, {chunks.reused:,} reused{failed}")
        yield _row("Assets", ", ".join(report.materialized))
    yield from _totals(report.totals)
    yield from _problems(report)
    if report.materialized:
        yield from _next_steps(report.totals, where)


def status_summary(status: Status) -> Iterator[str]:
    if not status.published:
        yield _row("State", "no graph yet; build it with `kg run`")
    elif status.stale:
        yield _row("State", f"`kg run` would refresh {', '.join(status.stale)}")
    else:
        yield _row("State", "up to date")
    if status.published:
        yield _row("Documents", f"{status.totals['documents']:,}, in {counted(status.totals['passages'], 'chunk')}")
        yield from _totals(status.totals)
    yield from _problems(status)


def _row(label: str, text: str) -> str:
    return styled(label, bold=True) + " " * (11 - len(label)) + text


def _totals(totals: dict[str, int]) -> Iterator[str]:
    sizes = (
        counted(totals["entities"], "entity", "entities") + f" ({counted(totals['merges'], 'merge')})",
        counted(totals["relations"], "relation"),
        counted(totals["decisions"], "decision"),
        counted(totals["records"], "task"),
    )
    yield _row("Graph", ", ".join(sizes))
    if stale := totals["stale_documents"]:
        yield _row("Stale", f"{counted(stale, 'document')} in it failed, and may be old or incomplete")
    verdicts = ", ".join(f"{totals[name]:,} {name}" for name in ("passed", "flagged", "rejected"))
    yield _row(
        "Gate",
        f"{verdicts}, by {counted(totals['rules'], 'rule')}"
        if totals["rules"]
        else "no rules, so every decision passes",
    )


def _problems(report: RunReport | Status) -> Iterator[str]:
    by_reason = defaultdict(list)
    for skipped in report.skipped:
        by_reason[skipped.reason].append(skipped.place)
    if by_reason:
        yield f"\n{styled(f'Skipped ({len(report.skipped):,})', bold=True)}"
    for reason, places in by_reason.items():
        more = f" and {len(places) - 3:,} more" if len(places) > 3 else ""
        yield safe(f"  {', '.join(places[:3])}{more}: {reason}")
    for heading, colour, problems in (("Warnings", "yellow", report.warnings), ("Failed", "red", report.failures)):
        if problems:
            yield f"\n{styled(f'{heading} ({len(problems):,})', bold=True, fg=colour)}"
            yield from (safe(f"  {problem.place}: {problem.reason}") for problem in problems[:_MOST])
        if len(problems) > _MOST:
            yield f"  and {len(problems) - _MOST:,} more; `kg status --json` lists them all."
    if report.failures:
        yield "  The rest is published, and the next run tries these again."


def _next_steps(totals: dict[str, int], where: str) -> Iterator[str]:
    if not totals["documents"]:
        yield "\nNo documents were found. Add .md, .txt or .jsonl files, and run again."
        return
    steps = {
        f"kg decisions --outcome flag{where}": totals["flagged"] and "what needs review",
        f"kg decisions{where}": totals["decisions"] and "each decision with its sentence and verdict",
        f"kg tasks{where}": totals["records"] and "who is to do what",
        f"kg show NAME{where}": totals["entities"] and "all that is known of a person or a thing",
        f'kg search "WORDS"{where}': "passages by keyword and by meaning",
        f"kg init{where}": not totals["rules"] and "start a settings file and a first rule",
    }
    yield f"\n{styled('Try next', bold=True)}"
    width = max(len(command) for command, why in steps.items() if why)
    yield from (safe(f"  {command:<{width}}  # {why}") for command, why in steps.items() if why)
