"""Commands that draft rules and ontologies."""

import json
import select
import sys
from collections.abc import Iterator
from typing import Any

import click

from kg_pipeline.cli.app import BAD_INPUT, Call, named, ontology, rules
from kg_pipeline.cli.listings import COLOURS
from kg_pipeline.cli.terminal import counted, quoted, safe, styled

Row = dict[str, Any]
_MOST_FLIPS, _WHOLE = 20, sys.maxsize
_APPROVALS, _QUITS = ("a", "approve", "y", "yes"), ("q", "quit", "n", "no")


@named("draft", rules)
@click.argument("policy")
def draft_rule(call: Call, policy: str) -> None:
    """Have the LLM draft a rule from a policy in plain words, and save it if you approve.

    For example: kg rules draft "Discounts over 15% agreed in Slack need a review"

    With no terminal, or with --json, it only prints the draft, unless answers are piped in, one a line.
    """
    workspace, previous, saved = call.workspace(), None, None
    objections: list[str] = []
    while True:
        draft = workspace.draft_rule(policy, previous=previous, objection=objections)
        previous = draft["rule"] or previous
        if not call.as_json:
            call.answer(draft, _draft_lines(draft))
        verdict = _ask(can_approve=bool(draft["text"])) if _has_answers(call) else False
        if isinstance(verdict, bool):
            break
        objections.append(verdict)
    if verdict:
        saved = workspace.save_rule(draft["text"]).relative_to(workspace.path).as_posix()
    call.answer(draft | {"saved": saved}, [f"Saved {saved}. `kg run` applies it." if saved else "Nothing was saved."])
    if not draft["text"]:
        sys.exit(BAD_INPUT)


def _has_answers(call: Call) -> bool:
    if sys.stdin is None:
        return False
    if sys.stdin.isatty():
        # Nobody can approve what they were not shown.
        return sys.stdout.isatty() and not call.as_json
    try:
        # A pipe that a scheduler leaves open would otherwise be waited on for ever.
        return bool(select.select([sys.stdin], [], [], 1)[0])
    except (OSError, ValueError):
        return True


def _ask(can_approve: bool) -> bool | str:
    """True to approve, False to quit, or an objection."""
    question = "[a]pprove, [o]bject or [q]uit? " if can_approve else "[o]bject, to say more, or [q]uit? "
    while (answer := _read(question)) is not None and answer.lower() not in _QUITS:
        word, _, rest = answer.partition(" ")
        if answer.lower() in _APPROVALS and can_approve:
            return True
        if word.lower().rstrip(":") in ("o", "object") and (objection := rest or _read("What should change? ")):
            return objection
    return False


def _read(question: str) -> str | None:
    if sys.stdin.isatty():
        click.echo(question, nl=False, err=True)
    # As bytes, so that a line in another encoding is no crash.
    line = sys.stdin.buffer.readline()
    return line.decode(sys.stdin.encoding, errors="replace").strip() if line else None


def _draft_lines(draft: Row) -> Iterator[str]:
    if draft["status"] != "drafted":
        tries = len(draft["repairs"]) + 1
        is_refused = draft["status"] == "refused"
        yield f"Refused, as all {tries} drafts were flawed. The last:" if is_refused else "No rule. The model says:"
        yield from map(quoted, draft["reason"].splitlines())
        yield "Reword the policy, or write the rule yourself."
        return
    yield f"\n{safe(draft['text'])}"
    yield styled("What it does", underline=True)
    yield quoted(draft["explanation"], longest=_WHOLE)
    yield "\n" + styled("The model's examples, through the gate", underline=True)
    for example in draft["examples"]:
        outcome = "FIRES" if example["fires"] and example["outcome"] == "PASS" else example["outcome"]
        yield f"{click.style(outcome.ljust(6), fg=COLOURS[example['outcome']], bold=True)}  {styled(example['about'])}"
        yield quoted(
            ", ".join(f"{name} {_shown(value)}" for name, value in example["fields"].items()) or "no fields", 8
        )
    yield "\n" + styled("Past decisions", underline=True)
    yield from _history_lines(draft["history"])
    for warning in draft["warnings"]:
        yield "\n" + click.style(quoted(f"Warning: {warning}", 0), fg="yellow")


def _shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).removesuffix(".0")


def _history_lines(history: Row | None) -> Iterator[str]:
    if history is None:
        yield "There is no graph yet to try it on. `kg run` builds one."
        return
    flips = history["flips"]
    for flip in flips[:_MOST_FLIPS]:
        before, after = (styled(flip[state], fg=COLOURS[flip[state]], bold=True) for state in ("before", "after"))
        yield f"{before} → {after}  {styled(flip['document'] or flip['decision'], fg='cyan')}"
        yield from (quoted(text) for text in (flip["text"], flip["reason"] and f"+ {flip['reason']}") if text)
    if len(flips) > _MOST_FLIPS:
        yield f"and {len(flips) - _MOST_FLIPS:,} more; --json lists them all."
    flipped = counted(len(flips), "verdict") if flips else "no verdict"
    yield f"It fires on {history['fired']:,} of {counted(history['decisions'], 'decision')}; {flipped} would flip."


@named("draft", ontology)
@click.option("--no-llm", is_flag=True, help="Use the graph's statistics alone, even if there is an LLM.")
@click.option("--save", is_flag=True, help="Write it to ontology.toml, unless there is one.")
def draft_ontology(call: Call, no_llm: bool, save: bool) -> None:
    """Propose an ontology from the graph. An LLM, if there is one, adds hints and groups synonyms."""
    from kg_pipeline.review.saving import require_no_ontology

    workspace = call.workspace()
    if save:
        require_no_ontology(workspace.path)
    draft = workspace.draft_ontology(llm=not no_llm)
    saved = workspace.save_ontology(draft["text"]).name if save else None
    call.answer(draft | {"saved": saved}, [draft["text"]])
    if not call.as_json:
        call.bars.note(f"Saved {saved}. `kg run` applies it." if saved else "Nothing was saved. --save does that.")
