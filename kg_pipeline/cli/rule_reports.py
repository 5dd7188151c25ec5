"""What the commands for the rules, the ontology and the gate print."""

import sys
from collections.abc import Iterator, Sequence
from itertools import groupby

import click

from kg_pipeline.cli.listings import (
    COLOURS,
    Row,
    flip_line,
    link_line,
    place,
    problem_line,
    rule_reason,
    said_by,
    verdict,
)
from kg_pipeline.cli.terminal import counted, json_text, quoted, safe, styled, table

NO_RULES = "There are no rules, so every decision passes. Write some in rules/NAME.rules."
_CHANGES = ("added", "changed", "removed", "switched_on", "switched_off")
_MOST_VIOLATIONS, _MOST_FLIPS = 10, 20


def _title(row: Row) -> str:
    place = styled(f"{row['file']}:{row['line']}", fg="cyan")
    return f"{styled(row['name'], bold=True)}  {place}"


def _names(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def rule_lines(rule: Row) -> Iterator[str]:
    state = rule["outcome"] if rule["enabled"] else "off"
    priority = f"  priority {rule['priority']}" if rule["priority"] else ""
    yield f"{click.style(f'{state:<6}', fg=COLOURS.get(state), bold=True)}  {_title(rule)}{priority}"
    if rule["description"]:
        yield quoted(rule["description"], 8)
    yield from (quoted(f'{action["verb"]}("{action["message"]}")', 8) for action in rule["actions"])


def check_lines(found: Row) -> Iterator[str]:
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
        yield NO_RULES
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
        yield f"    expected {verdict(expected)}, got {verdict(example['outcome'])}"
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


def score_lines(found: Row) -> Iterator[str]:
    def cell(match: Row) -> str:
        nearest = f' "{match["nearest"]}"' if match["nearest"] else ""
        return f"{match['score']:.4f} by {match['matched_by']}{nearest}"

    columns = "concept", f"as relation_type, {found['polarity']}", "as topic alone"
    rows = [(row["concept"], cell(row["label"]), cell(row["topic"])) for row in found["concepts"]]
    yield from (*table(columns, rows), "", f"Model: {safe(found['model'])}")


def _version_heading(entry: Row) -> str:
    current = "  ← current" if entry["current"] else ""
    when = entry["at"] + said_by(" and ".join(entry["by"]))
    return f"{styled(entry['version'][:12], bold=True)}  {when}  {counted(len(entry['rules']), 'rule')}{current}"


def version_lines(entry: Row) -> Iterator[str]:
    yield _version_heading(entry)
    changes = {change.replace("_", " "): entry[change] for change in _CHANGES}
    touched = {name for names in changes.values() for name in names}
    changes["concepts changed"] = entry["concepts_changed"]
    changes["unchanged"] = [name for name in entry["rules"] if name not in touched]
    yield from (quoted(f"{change}: {_names(names)}", longest=2000) for change, names in changes.items() if names)
    if entry["ontology_changed"]:
        yield quoted("the types in ontology.toml changed")


def file_lines(entry: Row) -> Iterator[str]:
    """All but the files is a comment, so that the output can be saved as rules."""
    yield f"# {_version_heading(entry)}"
    for name, words in entry["concepts"].items():
        yield styled(f"# concept {name} = {json_text(words)}")
    for name, text in entry["files"].items():
        yield from ("", styled(f"# {name}", fg="cyan"), safe(text).rstrip())


def ontology_lines(found: Row) -> Iterator[str]:
    sizes = f"{counted(len(found['types']), 'type')} and {counted(len(found['links']), 'link')}"
    yield f"ontology.toml is valid: {sizes}, {found['world']} world."
    yield from (styled(problem_line(one), fg="yellow") for one in found["warnings"])
    if not found["documents"] and not found["violations"]:
        yield "There are no documents to check yet; `kg run` reads them."
        return
    violations = counted(len(found["violations"]), "violation") if found["violations"] else "No violations"
    yield f"{violations} in {counted(found['documents'], 'document')}."
    for (kind, name), group in groupby(found["violations"], key=lambda row: (row["kind"], row["name"])):
        rows = list(group)
        yield "\n" + styled(f"{kind.replace('_', ' ').capitalize()}: {name} ({len(rows):,})", bold=True)
        for row in rows[:_MOST_VIOLATIONS]:
            yield from (f"  {place(row)}  {styled(row['problem'])}", *link_line(row))
        if len(rows) > _MOST_VIOLATIONS:
            yield f"  and {len(rows) - _MOST_VIOLATIONS:,} more; --json lists them all."


def draft_lines(draft: Row) -> Iterator[str]:
    if draft["status"] != "drafted":
        tries = len(draft["repairs"]) + 1
        is_refused = draft["status"] == "refused"
        yield f"Refused, as all {tries} drafts were flawed. The last:" if is_refused else "No rule. The model says:"
        yield from map(quoted, draft["reason"].splitlines())
        yield "Reword the policy, or write the rule yourself."
        return
    yield f"\n{safe(draft['text'])}"
    yield styled("What it does", underline=True)
    yield quoted(draft["explanation"], longest=sys.maxsize)
    yield "\n" + styled("The model's examples, through the gate", underline=True)
    for example in draft["examples"]:
        outcome = "FIRES" if example["fires"] and example["outcome"] == "PASS" else example["outcome"]
        yield f"{click.style(outcome.ljust(6), fg=COLOURS[example['outcome']], bold=True)}  {styled(example['about'])}"
        fields = (f"{name} {json_text(value).removesuffix('.0')}" for name, value in example["fields"].items())
        yield quoted(", ".join(fields) or "no fields", 8)
    yield "\n" + styled("Past decisions", underline=True)
    yield from _history_lines(draft["history"])
    for warning in draft["warnings"]:
        yield "\n" + click.style(quoted(f"Warning: {warning}", 0), fg="yellow")


def _history_lines(history: Row | None) -> Iterator[str]:
    if history is None:
        yield "There is no graph yet to try it on. `kg run` builds one."
        return
    flips = history["flips"]
    for flip in flips[:_MOST_FLIPS]:
        yield flip_line(flip)
        yield from (quoted(text) for text in (flip["text"], flip["reason"] and f"+ {flip['reason']}") if text)
    if len(flips) > _MOST_FLIPS:
        yield f"and {len(flips) - _MOST_FLIPS:,} more; --json lists them all."
    flipped = counted(len(flips), "verdict") if flips else "no verdict"
    yield f"It fires on {history['fired']:,} of {counted(history['decisions'], 'decision')}; {flipped} would flip."


def answer_lines(answer: Row) -> Iterator[str]:
    again = "  (the answer that stands for this key; nothing was logged)" if answer["repeat"] else ""
    yield f"{verdict(answer['outcome'])}  {answer['id']}{again}"
    for entry in answer["audit"]:
        if entry["outcome"] != "PASS" or entry["fired"]:
            yield quoted(rule_reason(entry))


def message_lines(messages: Sequence[Row], held: int) -> Iterator[str]:
    for one in messages:
        yield f"{styled(one['key'], dim=True)}  {one['state']}  {one['verb']}: {styled(one['message'], bold=True)}"
        yield quoted(one["decision"]["text"])
        yield quoted(f'rule "{one["rule"]}" · {one["decision"]["document"] or one["decision"]["id"]}') + "\n"
    if not messages:
        yield "No message waits."
    if held:
        yield f"{counted(held, 'message')} held, about old decisions. To send: kg outbox --release RULE"
