"""Recalling what agents' instruction files say."""

import click

from kg_pipeline.api.recalling import BUDGET
from kg_pipeline.cli.app import Call, command
from kg_pipeline.cli.terminal import safe
from kg_pipeline.schema.memories import as_prompt


@command
@click.argument("query", nargs=-1)
@click.option("--action", default="", metavar="TEXT", help="A command or an action that is about to be taken.")
@click.option("-k", type=click.IntRange(min=1), default=5, show_default=True, help="At most so many memories.")
@click.option("--budget", type=click.IntRange(min=1), default=BUDGET, show_default=True, help="At most so many tokens.")
@click.option("--agent", metavar="NAME", help="Also the memories that are scoped to this agent.")
@click.option("--user", metavar="NAME", help="Also the memories that are scoped to this user.")
def recall(
    call: Call, query: tuple[str, ...], action: str, k: int, budget: int, agent: str | None, user: str | None
) -> None:
    """Recall the rules of CLAUDE.md, AGENTS.md and the like that bear on a question or an action."""
    found = call.workspace().recall(" ".join(query), action=action, k=k, budget=budget, agent=agent, user=user)
    if found or call.as_json:
        call.answer(found, (safe(as_prompt(memory)) for memory in found))
    else:
        # A hook pastes stdout into a prompt.
        call.bars.note("No memory matches.")
