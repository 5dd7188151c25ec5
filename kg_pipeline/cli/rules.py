"""The commands for the rules and the ontology, and for the gate. What they print is in rule_reports.py."""

import json
import select
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click

from kg_pipeline import KgError
from kg_pipeline.cli import rule_reports
from kg_pipeline.cli.app import BAD_INPUT, REJECTED, SOME_FAILED, Call, as_reader, by_whom, command, main, named
from kg_pipeline.cli.listings import Row, decision_lines, problem_line
from kg_pipeline.cli.terminal import styled
from kg_pipeline.review import edits
from kg_pipeline.sources import files, supplied

_APPROVALS, _QUITS = ("a", "approve", "y", "yes"), ("q", "quit", "n", "no")


@main.group()
def rules() -> None:
    """Check, try and draft the rules."""


@named("list", rules)
def list_rules(call: Call) -> None:
    """List the rules, with their places and what they do."""
    found = call.workspace().rules()
    call.answer(found, (line for rule in found for line in rule_reports.rule_lines(rule)), rule_reports.NO_RULES)


@named("check", rules)
@as_reader
def check(call: Call) -> None:
    """Lint the rules, and try them on examples and on history.

    Examples are in rules/*.examples.toml. Nothing is changed. Exits with 1 if an example fails, and with 2 if a rule
    or an example does not load.
    """
    found = call.workspace().check_rules()
    call.answer(found, rule_reports.check_lines(found), ok=found["ok"])


@named("sim", rules)
@click.argument("text", nargs=-1, required=True)
@click.option("--polarity", metavar="affirmed|denied|proposed", help="By default, the one that the words give.")
def sim(call: Call, text: tuple[str, ...], polarity: str | None) -> None:
    """Score a phrase against every concept, as sim() would.

    TEXT may be a label too.
    """
    found = call.workspace().sim(" ".join(text), polarity)
    call.answer(found, rule_reports.score_lines(found))


@named("history", rules)
@click.argument("version", required=False)
def history(call: Call, version: str | None) -> None:
    """List the versions of the rules, or show one's files.

    A verdict names its version in the column `policy`. The first few characters are enough.
    """
    if version is None:
        found = call.workspace().rule_history()
        lines = (line for entry in found for line in rule_reports.version_lines(entry))
        call.answer(found, lines, "No rules have been in force yet. `kg run` puts them in force.")
    else:
        entry = call.workspace().rule_version(version)
        call.answer(entry, rule_reports.file_lines(entry))


@named("enable", rules)
@click.argument("name")
@by_whom
def enable(call: Call, name: str) -> None:
    """Switch a rule on, by editing its file."""
    _switch(call, name, enabled=True)


@named("disable", rules)
@click.argument("name")
@by_whom
def disable(call: Call, name: str) -> None:
    """Switch a rule off, by editing its file."""
    _switch(call, name, enabled=False)


def _switch(call: Call, name: str, *, enabled: bool) -> None:
    rule = call.workspace().toggle_rule(name, enabled=enabled)
    state = "on" if enabled else "off"
    said = f"now {state}. `kg diff` shows the effect; `kg run` applies it" if rule["changed"] else f"already {state}"
    call.answer(rule, [styled(f'{rule["file"]}:{rule["line"]}: rule "{name}" is {said}.')])


@named("draft", rules)
@click.argument("policy")
@by_whom
@as_reader
def draft_rule(call: Call, policy: str) -> None:
    """Have the LLM draft a rule from a policy in plain words.

    It is saved if you approve. For example: kg rules draft "Discounts over 15% agreed in Slack need a review"

    With no terminal, or with --json, it only prints the draft, unless answers are piped in, one a line.
    """
    workspace, previous, saved = call.workspace(), None, None
    objections: list[str] = []
    while True:
        draft = workspace.draft_rule(policy, previous=previous, objection=objections)
        previous = draft["rule"] or previous
        if not call.as_json:
            call.answer(draft, rule_reports.draft_lines(draft))
        verdict = _ask(can_approve=bool(draft["text"])) if _has_answers(call) else False
        if isinstance(verdict, bool):
            break
        objections.append(verdict)
    if verdict and draft["text"]:
        saved = workspace.save_rule(draft["text"]).relative_to(workspace.path).as_posix()
    call.answer({**draft, "saved": saved}, [f"Saved {saved}. `kg run` applies it." if saved else "Nothing was saved."])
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


@main.group()
def ontology() -> None:
    """Check and draft the ontology."""


@named("check", ontology)
@as_reader
def check_ontology(call: Call) -> None:
    """Validate ontology.toml, and list what violates it.

    It judges what has been extracted by the file as it is now, and exits 1 if there are violations.
    """
    found = call.workspace().check_ontology()
    call.answer(found, rule_reports.ontology_lines(found), ok=not found["violations"])


@named("draft", ontology)
@click.option("--no-llm", is_flag=True, help="Use the graph's statistics alone, even if there is an LLM.")
@click.option("--save", is_flag=True, help="Write it to ontology.toml, unless there is one.")
@as_reader
def draft_ontology(call: Call, no_llm: bool, save: bool) -> None:
    """Propose an ontology from the graph.

    An LLM, if there is one, adds hints and groups synonyms.
    """
    workspace = call.workspace()
    if save:
        edits.require_no_ontology(workspace.path)
    draft = workspace.draft_ontology(llm=not no_llm)
    saved = workspace.save_ontology(draft["text"]).name if save else None
    call.answer({**draft, "saved": saved}, [draft["text"]])
    if not call.as_json:
        call.bars.note(f"Saved {saved}. `kg run` applies it." if saved else "Nothing was saved. --save does that.")


@command
@by_whom
@as_reader
def emit(call: Call) -> None:
    """Check a program's decision against the rules, and log it.

    Reads one JSON object from stdin, with src, tgt and relation_type, and optionally a key that makes a retry safe.
    Exits with 3 if the decision is rejected.
    """
    answer = call.workspace().emit(_from_stdin())
    call.answer(answer, rule_reports.answer_lines(answer))
    # The exit code is the verdict's alone, since a caller must not take a webhook's failure for its own.
    _warn(replace(call, readers=()).workspace().send())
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


@command
@click.option("--all", "everything", is_flag=True, help="List held and delivered messages too.")
@click.option("--send", is_flag=True, help="Post the waiting messages to their webhooks now.")
@click.option("--release", metavar="RULE", help="Send this rule's messages about decisions that are older than it.")
@click.option("--ack", multiple=True, metavar="KEY", help="Take a message off the outbox. May be repeated.")
def outbox(call: Call, everything: bool, send: bool, release: str | None, ack: tuple[str, ...]) -> None:
    """List the waiting messages of notify() and open_ticket()."""
    workspace = call.workspace()
    if ack:
        workspace.acknowledge(ack)
    failures = workspace.send(release=release) if send or release else []
    messages = workspace.outbox(state=None)
    shown = [one for one in messages if everything or one["state"] == "waiting"]
    held = sum(one["state"] == "held" for one in messages)
    call.answer(shown, rule_reports.message_lines(shown, held))
    _warn(failures)
    if failures:
        sys.exit(SOME_FAILED)


def _warn(failures: Sequence[Row]) -> None:
    for failure in failures:
        click.echo(problem_line(failure), err=True)


@command
@click.argument("day", metavar="DATE")
@click.option("--since", metavar="DATE", help="Only those that were still valid on this day.")
@as_reader
def sweep(call: Call, day: str, since: str | None) -> None:
    """List the affirmed decisions that have expired by a day."""
    found = call.workspace().expired(day, since=since)
    call.answer(found, decision_lines(found), "Nothing has expired.")
