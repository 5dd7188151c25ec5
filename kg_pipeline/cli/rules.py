"""`kg rules` and `kg ontology`: looking into them, and drafting them."""

import json
import select
import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import click

from kg_pipeline.cli.app import BAD_INPUT, SOME_FAILED, Call, named, ontology, rules
from kg_pipeline.cli.listings import COLOURS, Row, place
from kg_pipeline.cli.terminal import counted, quoted, safe, styled
from kg_pipeline.review import edits

_NO_RULES = "There are no rules, so every decision passes. Write some in rules/NAME.rules."
_CHANGES = ("added", "changed", "removed", "switched_on", "switched_off")


def _outcome(outcome: str) -> str:
    return styled(outcome, fg=COLOURS[outcome], bold=True)


def _title(row: Row) -> str:
    place = styled(f"{row['file']}:{row['line']}", fg="cyan")
    return f"{styled(row['name'], bold=True)}  {place}"


def _names(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


@named("list", rules)
def list_rules(call: Call) -> None:
    """List the rules, with their places and what they do."""
    found = call.workspace().rules()
    call.answer(found, (line for rule in found for line in _rule_lines(rule)), _NO_RULES)


def _rule_lines(rule: Row) -> Iterator[str]:
    state = rule["outcome"] if rule["enabled"] else "off"
    priority = f"  priority {rule['priority']}" if rule["priority"] else ""
    yield f"{click.style(f'{state:<6}', fg=COLOURS.get(state), bold=True)}  {_title(rule)}{priority}"
    if rule["description"]:
        yield quoted(rule["description"], 8)
    yield from (quoted(f'{action["verb"]}("{action["message"]}")', 8) for action in rule["actions"])


@named("check", rules)
def check(call: Call) -> None:
    """Lint the rules, and try them on their examples and on history.

    Examples are in rules/*.examples.toml. Nothing is changed. Exits with 1 if an example fails, and with 2 if a rule
    or an example does not load.
    """
    found = call.workspace().check_rules()
    call.answer(found, _check_lines(found))
    if not found["ok"]:
        sys.exit(SOME_FAILED)


def _check_lines(found: Row) -> Iterator[str]:
    failed = [example for example in found["examples"] if not example["ok"]]
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in found["outcomes"].items())
    tried = [rule for rule in found["rules"] if rule["enabled"] and found["decisions"]]
    for heading, lines in (
        (
            f"On {counted(found['decisions'], 'decision')} so far: {outcomes}",
            [line for rule in tried for line in _record_lines(rule, found)],
        ),
        ("Switched off", [_title(rule) for rule in found["rules"] if not rule["enabled"]]),
        ("Warnings", [line for warning in found["warnings"] for line in _warning_lines(warning)]),
        ("Failed examples", [line for one in failed for line in _failure_lines(one, found["switched_off"])]),
    ):
        if lines:
            yield from (styled(heading, underline=True), *lines, "")
    if not found["rules"]:
        yield _NO_RULES
    elif not found["decisions"]:
        yield "There are no decisions yet to try the rules on; `kg run` finds them."
    total = len(found["examples"])
    examples = f"{total - len(failed):,} of {counted(total, 'example')} passed" if total else "no examples"
    yield f"{counted(len(found['rules']), 'rule')} loaded, {counted(len(found['warnings']), 'warning')}, {examples}."


def _record_lines(rule: Row, found: Row) -> Iterator[str]:
    yield _title(rule)
    if rule["name"] in found["never_tested"]:
        yield click.style(quoted("never fired, and always had nothing to test"), fg="yellow")
    elif rule["fired"]:
        yield quoted(f"fired on {rule['fired']:,}")
    else:
        yield click.style(quoted("never fired"), fg="yellow")
    if rule["not_evaluated"]:
        causes = ", ".join(f"{cause} in {count:,}" for cause, count in rule["causes"].items())
        yield quoted(f"could not be evaluated on {rule['not_evaluated']:,}: {causes}")
    if rule["nothing_to_test"]:
        absent = ", ".join(f"{field} is absent in {count:,}" for field, count in rule["absent"].items())
        yield quoted(f"nothing to test on {rule['nothing_to_test']:,}: {absent}")


def _warning_lines(warning: Row) -> Iterator[str]:
    place = styled(warning["place"], fg="cyan")
    yield f"{styled(warning['rule'], bold=True)}  {place}" if warning["rule"] else place
    yield quoted(warning["reason"])


def _failure_lines(example: Row, switched_off: Sequence[str]) -> Iterator[str]:
    expected, fire = example["expected"]["outcome"], example["expected"]["fire"]
    yield _title(example)
    if expected != example["outcome"]:
        yield f"    expected {_outcome(expected)}, got {_outcome(example['outcome'])}"
    if fire not in (None, example["fired"]):
        yield quoted(f"expected {_names(fire) or 'no rule'} to fire, but {_names(example['fired']) or 'none'} did")
    yield from (quoted(f'rule "{name}" is switched off') for name in fire or () if name in switched_off)
    for entry in example["audit"]:
        # With no word on which rule was meant, a pass may be the fault of any.
        is_suspect = entry["rule"] in fire if fire else example["outcome"] == "PASS"
        if is_suspect or entry["fired"] is not False:
            said = f"fired: {entry['reason']}" if entry["fired"] else entry["reason"] or "did not fire"
            score = f" ({entry['matched_concept']} scored {entry['score']:g})" if entry["score"] is not None else ""
            yield quoted(f'rule "{entry["rule"]}": {said}{score}')
    yield quoted("read as: " + ", ".join(f"{name} {value}" for name, value in example["read"].items()))


@named("sim", rules)
@click.argument("text", nargs=-1, required=True)
@click.option("--polarity", metavar="affirmed|denied|proposed", help="By default, the one that the words give.")
def sim(call: Call, text: tuple[str, ...], polarity: str | None) -> None:
    """Score a label or a phrase against every concept, as sim() would."""
    found = call.workspace().sim(" ".join(text), polarity)
    call.answer(found, _score_lines(found))


def _score_lines(found: Row) -> Iterator[str]:
    def cell(match: Row) -> str:
        nearest = f' "{match["nearest"]}"' if match["nearest"] else ""
        return f"{match['score']:.4f} by {match['matched_by']}{nearest}"

    rows = [("concept", f"as relation_type, {found['polarity']}", "as topic alone")]
    rows += [(row["concept"], cell(row["label"]), cell(row["topic"])) for row in found["concepts"]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    heading, *lines = (safe("  ".join(map(str.ljust, row, widths)).rstrip()) for row in rows)
    yield from (click.style(heading, bold=True), *lines, "", f"Model: {safe(found['model'])}")


@named("history", rules)
@click.argument("version", required=False)
def history(call: Call, version: str | None) -> None:
    """List the versions that have been in force, or show one's files.

    A verdict names its version in the column `policy`. The first few characters are enough.
    """
    if version is None:
        found = call.workspace().rule_history()
        lines = (line for entry in found for line in _version_lines(entry))
        call.answer(found, lines, "No rules have been in force yet. `kg run` puts them in force.")
    else:
        entry = call.workspace().rule_version(version)
        call.answer(entry, _file_lines(entry))


def _version_heading(entry: Row) -> str:
    current = "  ← current" if entry["current"] else ""
    return f"{styled(entry['version'][:12], bold=True)}  {entry['at']}  {counted(len(entry['rules']), 'rule')}{current}"


def _version_lines(entry: Row) -> Iterator[str]:
    yield _version_heading(entry)
    changes = {change.replace("_", " "): entry[change] for change in _CHANGES}
    touched = {name for names in changes.values() for name in names}
    changes["concepts changed"] = entry["concepts_changed"]
    changes["unchanged"] = [name for name in entry["rules"] if name not in touched]
    yield from (quoted(f"{change}: {_names(names)}", longest=2000) for change, names in changes.items() if names)
    if entry["ontology_changed"]:
        yield quoted("the types in ontology.toml changed")


def _file_lines(entry: Row) -> Iterator[str]:
    """All but the files is a comment, so that the output can be saved as rules."""
    yield f"# {_version_heading(entry)}"
    for name, words in entry["concepts"].items():
        yield styled(f"# concept {name} = {json.dumps(words, ensure_ascii=False)}")
    for name, text in entry["files"].items():
        yield from ("", styled(f"# {name}", fg="cyan"), safe(text).rstrip())


@named("enable", rules)
@click.argument("name")
def enable(call: Call, name: str) -> None:
    """Switch a rule on, by editing its file."""
    _switch(call, name, enabled=True)


@named("disable", rules)
@click.argument("name")
def disable(call: Call, name: str) -> None:
    """Switch a rule off, by editing its file."""
    _switch(call, name, enabled=False)


def _switch(call: Call, name: str, *, enabled: bool) -> None:
    rule = call.workspace().toggle_rule(name, enabled=enabled)
    state = "on" if enabled else "off"
    said = (
        f"is now {state}. `kg diff` shows the effect; `kg run` applies it" if rule["changed"] else f"is already {state}"
    )
    call.answer(rule, [styled(f'{rule["file"]}:{rule["line"]}: rule "{name}" {said}.')])


_MOST = 10


@named("check", ontology)
def check_ontology(call: Call) -> None:
    """Validate ontology.toml, and list what violates it.

    It judges what has been extracted by the file as it is now, and exits 1 if there are violations.
    """
    found = call.workspace().check_ontology()
    call.answer(found, _lines(found))
    if found["violations"]:
        sys.exit(SOME_FAILED)


def _lines(found: Mapping[str, Any]) -> Iterator[str]:
    sizes = f"{counted(len(found['types']), 'type')} and {counted(len(found['links']), 'link')}"
    yield f"ontology.toml is valid: {sizes}, {found['world']} world."
    yield from (styled(f"{one['place']}: {one['reason']}", fg="yellow") for one in found["warnings"])
    if not found["documents"] and not found["violations"]:
        yield "There are no documents to check yet; `kg run` reads them."
        return
    violations = counted(len(found["violations"]), "violation") if found["violations"] else "No violations"
    yield f"{violations} in {counted(found['documents'], 'document')}."
    for (kind, name), group in groupby(found["violations"], key=lambda row: (row["kind"], row["name"])):
        rows = list(group)
        yield "\n" + styled(f"{kind.replace('_', ' ').capitalize()}: {name} ({len(rows):,})", bold=True)
        yield from (f"  {place(row)}  {styled(row['problem'])}" for row in rows[:_MOST])
        if len(rows) > _MOST:
            yield f"  and {len(rows) - _MOST:,} more; --json lists them all."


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
    workspace = call.workspace()
    if save:
        edits.require_no_ontology(workspace.path)
    draft = workspace.draft_ontology(llm=not no_llm)
    saved = workspace.save_ontology(draft["text"]).name if save else None
    call.answer({**draft, "saved": saved}, [draft["text"]])
    if not call.as_json:
        call.bars.note(f"Saved {saved}. `kg run` applies it." if saved else "Nothing was saved. --save does that.")
