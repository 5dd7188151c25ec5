"""What the commands that build print: a run's summary, an estimate and a workspace's status."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kg_pipeline import Estimate, RunReport, Status
from kg_pipeline.cli.terminal import abridged, counted, quoted, safe, styled
from kg_pipeline.schema.memories import tally
from kg_pipeline.schema.reports import Pass, Problem

_MOST, _MOST_PLACES = 10, 5
_PURGE = re.compile(r"`kg purge(?:(?= -- )| .*(?=`\.$))")
"""Up to where an option can go."""


def run_summary(report: RunReport, where: str) -> Iterator[str]:
    """`where` is what a suggested command needs to find the workspace."""
    if not report.materialized:
        yield styled("Nothing to do: the graph is up to date.", bold=True)
    else:
        yield _changes(report)
        chunks = report.chunks
        failed = f", {chunks.failed:,} failed" if chunks.failed else ""
        yield _row("Chunks", f"{chunks.extracted:,} extracted, {chunks.reused:,} reused{failed}")
        if report.llm.calls:
            yield _row("LLM", str(report.llm))
        if report.dropped:
            yield _row("Dropped", f"{counted(report.dropped, 'item')} that the text does not bear out")
        yield _row("Assets", ", ".join(report.materialized))
    yield from _totals(report.totals)
    yield from _memory_counts(report.memories)
    if report.closed:
        yield _row(
            "Closed", safe(", ".join(f"{n:,} for {group or 'the owner alone'}" for group, n in report.closed.items()))
        )
    yield from _problems(report, where)
    if report.materialized:
        yield from _next_steps(report.totals, where)


def estimate_summary(estimate: Estimate, where: str) -> Iterator[str]:
    yield styled("A dry run: nothing was sent or changed.", bold=True)
    yield _changes(estimate)
    yield _row("Chunks", f"{estimate.chunks.extracted:,} to extract, {estimate.chunks.reused:,} to reuse")
    unpriced = " (for a cost, set llm.input_price and llm.output_price)" if estimate.llm.cost is None else ""
    yield _row("LLM", f"about {estimate.llm}{unpriced}" if estimate.llm.calls else "no calls")
    yield from _memory_preview(estimate.memories)
    yield from _problems(estimate, where)


def _changes(report: RunReport | Estimate) -> str:
    documents = report.documents
    changes = {
        "added": documents.added - documents.moved,
        "changed": documents.changed,
        "moved": documents.moved,
        "removed": documents.removed - documents.moved,
        "unchanged": documents.unchanged,
        "failed": documents.failed,
    }
    return _row("Documents", ", ".join(f"{n:,} {what}" for what, n in changes.items() if n) or "none")


def status_summary(status: Status, where: str) -> Iterator[str]:
    if status.is_damaged:
        yield _row("State", styled("the log is damaged; run `kg repair`", fg="red"))
    elif not status.published:
        yield _row("State", "no graph yet; build it with `kg run`")
    elif status.stale:
        yield _row("State", f"`kg run` would refresh {', '.join(status.stale)}")
    else:
        yield _row("State", "up to date")
    if status.published:
        yield _row("Documents", f"{status.totals['documents']:,}, in {counted(status.totals['passages'], 'chunk')}")
        yield from _totals(status.totals)
    yield _row("Unattended", f"LLM spending is {'on' if status.unattended else 'off'} (llm.unattended)")
    if status.waiting:
        yield _row("Waiting", f"{counted(status.waiting, 'chunk')} for the LLM; `kg run` reads them now")
    for one in status.sources:
        polled = f"{counted(one.files, 'file')} as of {one.polled_at}" if one.polled_at else "not fetched yet"
        yield _row("Source", safe(f"{one.source}, {polled}"))
    last = status.last_pass
    yield _row("Last pass", f"{last.at[:10]} {last.at[11:19]}, {pass_summary(last)}" if last else "none by `kg watch`")
    yield from _problems(status, where)


def pass_summary(made: Pass) -> str:
    """On one line."""
    parts = (
        made.documents and counted(made.documents, "document"),
        made.extracted and f"{counted(made.extracted, 'chunk')} extracted",
        made.llm_calls and counted(made.llm_calls, "LLM call"),
        made.waiting and f"{counted(made.waiting, 'chunk')} waiting for the LLM",
        made.index_waits and "the search index waiting for `kg run`",
    )
    said = ", ".join(part for part in parts if part)
    retry = made.retry_at and f"Next try at {made.retry_at[11:19]}, or after a change."
    rest = " ".join(filter(None, (f"{said}." if said and made.reason else said, made.reason, retry)))
    return " ".join(safe(f"{made.outcome}: {rest}" if rest else made.outcome).split())


def _row(label: str, text: str) -> str:
    return styled(label, bold=True) + " " * (11 - len(label)) + text


def _totals(totals: Mapping[str, Any]) -> Iterator[str]:
    sizes = (
        counted(totals["entities"], "entity", "entities") + f" ({counted(totals['merges'], 'merge')})",
        counted(totals["relations"], "relation")
        + (f" ({totals['inferred']:,} inferred)" if totals.get("inferred") else ""),
        counted(totals["decisions"], "decision"),
        counted(totals["tasks"], "task"),
    )
    yield _row("Graph", ", ".join(sizes))
    if stale := totals["stale_documents"]:
        yield _row("Stale", f"{counted(stale, 'document')} in it failed, and may be old or incomplete")
    if totals.get("violations"):
        withheld = f"; {counted(totals['withheld'], 'relation')} left out of the edges" if totals["withheld"] else ""
        yield _row("Ontology", styled(counted(totals["violations"], "violation"), fg="yellow") + withheld)
    elif "inferred" in totals:
        yield _row("Ontology", "no violations")
    verdicts = ", ".join(f"{totals[name]:,} {name}" for name in ("passed", "flagged", "rejected"))
    yield _row(
        "Gate",
        f"{verdicts}, by {counted(totals['rules'], 'rule')}"
        if totals["rules"]
        else "no rules, so every decision passes",
    )
    if figures := totals.get("uncovered_figures"):
        words = f"{counted(figures, 'figure')} outside any decision would break a rule; see `kg review`"
        yield _row("Unjudged", styled(words, fg="yellow"))


def _memory_counts(counts: Mapping[str, Any]) -> Iterator[str]:
    if counts.get("count"):
        types, triggers = (", ".join(f"{n:,} {name}" for name, n in counts[by].items()) for by in ("types", "triggers"))
        yield f"{styled('Memories', bold=True)}   {types}; about {counts['tokens']:,} tokens"
        yield from [f"{styled('Triggers', bold=True)}   {triggers}"] if triggers else []


def _memory_preview(atoms: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    yield from _memory_counts(tally(atoms))
    last = None
    for atom in atoms:
        if (place := f"{atom['document']}: {atom['section']}".rstrip(": ")) != last:
            yield f"  {styled(last := place, dim=True)}"
        yield quoted(f"[{atom['type']}] {atom['text']}")


def by_reason(problems: list[Problem]) -> list[str]:
    """A line for each reason, with the first few of its places."""
    places = defaultdict(list)
    for problem in problems:
        places[problem.reason].append(problem.place)
    return [safe(f"{abridged(where, _MOST_PLACES)}: {reason}") for reason, where in places.items()]


def _problems(report: RunReport | Status | Estimate, where: str) -> Iterator[str]:
    for heading, colour, problems in (
        ("Skipped", None, report.skipped),
        ("Warnings", "yellow", report.warnings),
        ("Failed", "red", report.failures),
    ):
        if lines := by_reason(problems):
            yield f"\n{styled(heading, bold=True, fg=colour)}"
            yield from (f"  {_PURGE.sub(lambda found: found[0] + safe(where), line)}" for line in lines[:_MOST])
        if len(lines) > _MOST:
            yield f"  and {len(lines) - _MOST:,} more reasons; `kg status --json` lists them."
    if report.failures and not isinstance(report, Estimate) and not (isinstance(report, Status) and report.is_damaged):
        yield "  The rest is published, and the next run tries these again."


def _next_steps(totals: Mapping[str, Any], where: str) -> Iterator[str]:
    if not totals["documents"]:
        yield "\nNo documents were found. Add .md, .txt or .jsonl files, and run again."
        return
    possible = totals.get("possibles") and counted(totals["possibles"], "possible decision")
    doubts = totals["doubts"] and f"{counted(totals['doubts'], 'pair')} of names that may be one"
    steps = {
        f"kg decisions --outcome flag{where}": totals["flagged"] and "what needs review",
        f"kg ontology check{where}": totals.get("violations") and "what violates the ontology, and where",
        f"kg review{where}": " and ".join(filter(None, (possible, doubts))),
        f"kg decisions{where}": totals["decisions"] and "each decision with its sentence and verdict",
        f"kg tasks{where}": totals["tasks"] and "who is to do what",
        f"kg show NAME{where}": totals["entities"] and "all that is known of a person or a thing",
        f'kg search "WORDS"{where}': "passages by keyword and by meaning",
        f"kg init{where}": not totals["rules"] and "start a settings file and a first rule",
    }
    yield f"\n{styled('Try next', bold=True)}"
    width = max(len(command) for command, why in steps.items() if why)
    yield from (safe(f"  {command:<{width}}  # {why}") for command, why in steps.items() if why)
