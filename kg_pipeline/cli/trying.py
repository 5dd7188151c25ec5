"""Commands that show a change's effect without making it."""

from collections.abc import Iterator
from typing import Any

import click

from kg_pipeline.cli.app import Call, command
from kg_pipeline.cli.listings import COLOURS
from kg_pipeline.cli.terminal import counted, quoted, styled

Row = dict[str, Any]
_MOST = 50


@command
@click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="A setting to try. May be repeated.")
@click.option("--rules", metavar="FILE", help="A rule file to try, in place of the one with its name, if any.")
def diff(call: Call, overrides: tuple[str, ...], rules: str | None) -> None:
    """Show what a change would merge, split or flip, changing nothing.

    For example: kg diff --set consolidation.threshold=0.9

    Edits to kg.toml and the rules that no run has applied yet count too.
    """
    from kg_pipeline.config.overrides import parse_override

    found = call.workspace().diff(dict(map(parse_override, overrides)), rules=rules)
    call.answer(found, _diff_lines(found))


def _diff_lines(found: Row) -> Iterator[str]:
    entities, verdicts = found["entities"], found["verdicts"]
    for heading, changes, lines in (
        ("Would merge", entities["merged"], _regrouped_lines),
        ("Would split", entities["split"], _regrouped_lines),
        ("Would change", entities["changed"], _property_lines),
        ("Would flip", verdicts, _flip_lines),
    ):
        if changes:
            yield styled(f"{heading} ({len(changes):,})", underline=True)
            for change in changes[:_MOST]:
                yield from lines(change)
            yield f"and {len(changes) - _MOST:,} more; --json lists them all.\n" if len(changes) > _MOST else ""
    counts = f"{entities['before']:,} → {entities['after']:,}"
    flips = counted(len(verdicts), "verdict") if verdicts else "no verdict"
    yield f"Entities: {counts}; {flips} would flip. Nothing was changed."


def _regrouped_lines(change: Row) -> Iterator[str]:
    def shown(part: Row) -> str:
        is_whole = part["name"] in part["names"]
        return styled(part["name"] if is_whole else f"{part['names'][0]} (as {part['name']})")

    yield f"{styled(change['name'], bold=True)}: {' | '.join(map(shown, change['parts']))}"
    for merge in change["merges"]:
        yield quoted(f'"{merge["name"]}" is "{merge["into"]}": {merge["reason"]} ({merge["score"]:g})')


def _property_lines(change: Row) -> Iterator[str]:
    yield styled(change["name"], bold=True)
    for name in sorted(change["before"] | change["after"]):
        if (before := change["before"].get(name)) != (after := change["after"].get(name)):
            yield quoted(f"{name}: {before} → {after}")


def _flip_lines(flip: Row) -> Iterator[str]:
    before, after = (styled(flip[state], fg=COLOURS[flip[state]], bold=True) for state in ("before", "after"))
    yield f"{before} → {after}  {styled(flip['document'] or flip['decision'], fg='cyan')}"
    yield quoted(flip["text"])
    for sign, these, those in (("-", "rules_before", "rules_after"), ("+", "rules_after", "rules_before")):
        for entry in flip[these]:
            if entry not in flip[those]:
                yield quoted(f'{sign} rule "{entry["rule"]}": {entry["reason"]}')


@command
def tune(call: Call) -> None:
    """Show what each threshold would merge, scored against your judgements."""
    found = call.workspace().tune()
    call.answer(found, _curve_lines(found))


def _curve_lines(found: Row) -> Iterator[str]:
    columns = ["threshold", "entities", "merges", "to_review"]
    if found["suggested"] is not None:
        columns += ["agreed", "wrong_merges", "missed_merges"]
    yield click.style("  ".join(name.replace("_", " ") for name in columns), bold=True)
    for point in found["curve"]:
        marks = [mark for mark, at in (("now", "threshold"), ("best", "suggested")) if found[at] == point["threshold"]]
        cells = (f"{point[name]:>{len(name)}{'g' if name == 'threshold' else ','}}" for name in columns)
        yield "  ".join((*cells, *([f"← {', '.join(marks)}"] if marks else [])))
    yield ""
    yield "Entities are those with names; documents, tags, folders and URLs never merge."
    if found["suggested"] is None:
        yield "To score these, judge some pairs with `kg review`, `kg merge` or `kg separate`."
    else:
        yield "The last three columns say how each threshold would do on your judgements without their help."
    if found["suggested"] not in (None, found["threshold"]):
        yield f"To see the change: kg diff --set consolidation.threshold={found['suggested']:g}"
