"""Commands for programs' decisions, and for what rules set off."""

import json
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import click

from kg_pipeline import KgError
from kg_pipeline.cli.app import REJECTED, SOME_FAILED, Call, command
from kg_pipeline.cli.listings import COLOURS, Row, decision_lines
from kg_pipeline.cli.terminal import counted, quoted, safe, styled
from kg_pipeline.sources import files, supplied


@command
def emit(call: Call) -> None:
    """Put a decision through the gate, and log it.

    Reads one JSON object from stdin, with src, tgt and relation_type, and optionally a key that makes a retry safe.
    Exits with 3 if the decision is rejected.
    """
    workspace = call.workspace()
    answer = workspace.emit(_from_stdin())
    call.answer(answer, _answer_lines(answer))
    # The exit code is the verdict's alone, since a caller must not take a webhook's failure for its own.
    _warn(workspace.send())
    if answer["outcome"] == "REJECT":
        sys.exit(REJECTED)


def _from_stdin() -> Any:
    usage = f"Pipe in one JSON object: echo '{supplied.EXAMPLE}' | kg emit"
    try:
        text = "" if sys.stdin.isatty() else files.decode(sys.stdin.buffer.read())
        if not text.strip():
            raise KgError(f"There is nothing on stdin. {usage}")
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise KgError(f"stdin:{error.lineno}: this is not one JSON value ({error.msg}). {usage}") from None
    except (files.UnreadableError, RecursionError, ValueError):
        raise KgError(f"stdin cannot be read as JSON. {usage}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise KgError(f'stdin gives "{name}" twice. Give it once.')
        fields[name] = value
    return fields


def _answer_lines(answer: Row) -> Iterator[str]:
    again = "  (the answer that stands for this key; nothing was logged)" if answer["repeat"] else ""
    yield f"{styled(answer['outcome'], fg=COLOURS[answer['outcome']], bold=True)}  {answer['id']}{again}"
    for entry in answer["audit"]:
        if entry["outcome"] != "PASS" or entry["fired"]:
            yield quoted(f'rule "{entry["rule"]}": {entry["reason"]}')


def _warn(failures: Sequence[Row]) -> None:
    for failure in failures:
        click.echo(safe(f"{failure['place']}: {failure['reason']}"), err=True)


@command
@click.option("--all", "everything", is_flag=True, help="List held and delivered messages too.")
@click.option("--send", is_flag=True, help="Post the waiting messages to their webhooks now.")
@click.option("--release", metavar="RULE", help="Send this rule's messages about decisions that are older than it.")
@click.option("--ack", multiple=True, metavar="KEY", help="Take a message off the outbox. May be repeated.")
def outbox(call: Call, everything: bool, send: bool, release: str | None, ack: tuple[str, ...]) -> None:
    """List the messages of notify() and open_ticket() that wait."""
    workspace = call.workspace()
    if ack:
        workspace.acknowledge(ack)
    failures = workspace.send(release=release) if send or release else []
    messages = workspace.outbox(state=None)
    shown = [one for one in messages if everything or one["state"] == "waiting"]
    held = sum(one["state"] == "held" for one in messages)
    call.answer(shown, _message_lines(shown, held))
    _warn(failures)
    if failures:
        sys.exit(SOME_FAILED)


def _message_lines(messages: Sequence[Row], held: int) -> Iterator[str]:
    for one in messages:
        yield f"{styled(one['key'], dim=True)}  {one['state']}  {one['verb']}: {styled(one['message'], bold=True)}"
        yield quoted(one["decision"]["text"])
        yield quoted(f'rule "{one["rule"]}" · {one["decision"]["document"] or one["decision"]["id"]}') + "\n"
    if not messages:
        yield "No message waits."
    if held:
        yield f"{counted(held, 'message')} held, about old decisions. To send: kg outbox --release RULE"


@command
@click.argument("day", metavar="DATE")
@click.option("--since", metavar="DATE", help="Only those that were still valid on this day.")
def sweep(call: Call, day: str, since: str | None) -> None:
    """List the affirmed decisions that have expired by a day."""
    found = call.workspace().expired(day, since=since)
    call.answer(found, decision_lines(found), "Nothing has expired.")
