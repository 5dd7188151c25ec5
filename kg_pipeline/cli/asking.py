"""Commands that read the graph."""

from typing import Any

import click

from kg_pipeline.cli import answers
from kg_pipeline.cli.app import Call, command
from kg_pipeline.cli.terminal import safe


@command
@click.argument("query", nargs=-1, required=True)
@click.option("-k", type=click.IntRange(min=1), default=5, show_default=True, help="How many results.")
@click.option(
    "--among", type=click.Choice(["passages", "entities", "decisions"]), default="passages", show_default=True
)
def search(call: Call, query: tuple[str, ...], k: int, among: Any) -> None:
    """Find passages by keywords and by meaning."""
    hits = call.workspace().search(" ".join(query), k=k, among=among)
    call.answer(hits, answers.hit_lines(hits, among), "Nothing matches.")


@command
@click.argument("name", nargs=-1, required=True)
def show(call: Call, name: tuple[str, ...]) -> None:
    """Show all that is known of an entity, by name, alias or id."""
    entity = call.workspace().show(" ".join(name))
    call.answer(entity, answers.entity_lines(entity))


@command
@click.option("--outcome", type=click.Choice(["pass", "flag", "reject"], case_sensitive=False), help="Only these.")
def decisions(call: Call, outcome: Any) -> None:
    """List decisions with their sentences and verdicts."""
    found = call.workspace().decisions(outcome=outcome and outcome.upper())
    call.answer(found, answers.decision_lines(found), "No decisions.")


@command
@click.option("--owner", metavar="NAME", help="Only this person's.")
def tasks(call: Call, owner: str | None) -> None:
    """List tasks with their owners and due dates."""
    found = call.workspace().tasks(owner=owner)
    call.answer(found, answers.task_lines(found), "No tasks.")


@command
@click.option("--format", default="jsonl", show_default=True, metavar="[jsonl|csv|parquet]")
@click.option("--out", required=True, metavar="DIR", help="The folder to write, one file a table.")
def export(call: Call, format: str, out: str) -> None:
    """Write every table to a folder."""
    files = call.workspace().export(out, format=format.lower())
    names = ", ".join(path.name for path in files)
    call.answer({"files": [str(path) for path in files]}, [safe(f"Wrote {names} to {out}")])
