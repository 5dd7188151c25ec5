"""The commands with which a person overrules the pipeline, or tries a change without making it."""

from collections.abc import Iterator, Sequence

import click

from kg_pipeline import KgError
from kg_pipeline.cli.app import Call, as_reader, by_whom, command, named
from kg_pipeline.cli.listings import (
    Row,
    decision_lines,
    faint_id,
    figures_of,
    flip_line,
    link_line,
    place,
    rule_reason,
    said_by,
)
from kg_pipeline.cli.terminal import counted, quoted, styled
from kg_pipeline.config import settings

_note = click.option("--note", metavar="TEXT", help="Why; kept with the judgement.")
_MOST_OF_A_KIND, _MOST_CHANGES = 10, 50


def _made(call: Call, judgement: Row) -> None:
    call.answer(judgement, _made_lines([judgement]))


def _made_lines(made: Sequence[Row]) -> Iterator[str]:
    for one in made:
        yield f"Recorded {styled(one['id'], bold=True)}: {styled(one['summary'])}"
    if made and made[-1]["action"] != "undo":
        yield styled(f"To take it back: kg undo {made[-1]['id'] if len(made) == 1 else 'ID'}", dim=True)


@command
@click.option("--accept", multiple=True, metavar="ID", help="Agree with this item. May be repeated.")
@click.option("--decline", multiple=True, metavar="ID", help="Disagree with this item. May be repeated.")
@click.option("--dismiss", multiple=True, metavar="ID", help="Say that this decision is none. May be repeated.")
@click.option("-i", "--interactive", is_flag=True, help="Go through the queue, answering each item.")
@_note
@by_whom
@as_reader
def review(
    call: Call,
    accept: tuple[str, ...],
    decline: tuple[str, ...],
    dismiss: tuple[str, ...],
    interactive: bool,
    note: str | None,
) -> None:
    """List what awaits a person's judgement, or give it."""
    if both := set(accept) & set(decline):
        raise KgError(f"{min(both)} is both accepted and declined. Choose one.")
    workspace = call.workspace()
    answers = dict.fromkeys(accept, True) | dict.fromkeys(decline, False)
    if not (answers or dismiss or interactive):
        items = workspace.review_queue()
        return call.answer(items, _queue_lines(items), "Nothing awaits review.")
    if interactive:
        answers |= _ask([item for item in workspace.review_queue() if item["id"] not in answers])
    taught = len(dismiss) + sum(one.startswith("p-") for one in answers)
    before = {one["id"] for one in workspace.decisions()} if taught else set()
    made = workspace.review(answers, note=note) if answers else []
    made += [workspace.dismiss(one, note=note) for one in dismiss]
    lines = list(_made_lines(made))
    after = {one["id"] for one in workspace.decisions()} if taught else set()
    if len(before ^ after) > taught:
        came, went = len(after - before), len(before - after)
        lines.insert(-1, f"The model has learnt from this: {counted(came, 'decision')} came, and {went:,} went.")
    return call.answer(made, lines, "Nothing was judged.")


@command
@click.argument("one", metavar="A")
@click.argument("other", metavar="B")
@_note
@by_whom
@as_reader
def merge(call: Call, one: str, other: str, note: str | None) -> None:
    """Make two names one entity, at any threshold.

    A and B are names or ids. NAME@DOCUMENT means the name as one document uses it.
    """
    _made(call, call.workspace().merge(one, other, note=note))


@command
@click.argument("one", metavar="A")
@click.argument("other", metavar="B")
@_note
@by_whom
@as_reader
def separate(call: Call, one: str, other: str, note: str | None) -> None:
    """Keep two names apart, at any threshold.

    A and B are names or ids. To part two people of one name: kg separate "NAME@DOCUMENT" "NAME"
    """
    _made(call, call.workspace().separate(one, other, note=note))


@named("assert")
@click.argument("src")
@click.argument("type")
@click.argument("tgt")
@click.option("--from", "valid_from", metavar="DATE", help="Its first day. By default it holds from today.")
@click.option("--until", "valid_until", metavar="DATE", help="Its last day.")
@_note
@by_whom
@as_reader
def assert_fact(call: Call, src: str, type: str, tgt: str, **details: str | None) -> None:
    """Add a fact by hand, which beats extracted ones.

    For example: kg assert "Tavi Orrel" WORKS_AT Quorvane --from "March 2026"

    It also links two decisions by their ids: kg assert LATER REVERSES EARLIER, or AMENDS, RESTATES or SETTLES.
    """
    _made(call, call.workspace().assert_fact(src, type, tgt, **details))


@command
@click.argument("src")
@click.argument("type", required=False)
@click.argument("tgt", required=False)
@_note
@by_whom
@as_reader
def retract(call: Call, src: str, type: str | None, tgt: str | None, note: str | None) -> None:
    """Withdraw a fact, wherever it is stated.

    Give SRC TYPE TGT, or only the id of a relation. SRC and TGT may be the ids of two linked decisions.
    """
    _made(call, call.workspace().retract_fact(src, type, tgt, note=note))


@command
@click.argument("id", required=False)
@_note
@by_whom
@as_reader
def undo(call: Call, id: str | None, note: str | None) -> None:
    """Take back a judgement; by default, the last."""
    _made(call, call.workspace().undo(id, note=note))


@command
@as_reader
def judgements(call: Call) -> None:
    """List what has been judged by hand."""
    history = call.workspace().judgements()
    call.answer(history, _history_lines(history), "No judgements.")


def _history_lines(history: Sequence[Row]) -> Iterator[str]:
    for one in history:
        undone = f"  (undone by {one['undone_by']})" if one["undone_by"] else ""
        summary = styled(one["summary"], dim=bool(undone)) + said_by(one["by"])
        lost = "  (its decision is gone)" if one["is_lost"] else ""
        yield f"{styled(one['id'], bold=True)}  {one['at'][:10]}  {summary}{undone}{lost}"
        if one["note"]:
            yield quoted(one["note"])


def _item_lines(item: Row) -> Iterator[str]:
    if item["kind"] == "decision":
        yield f"{faint_id(item)}  Does this decision stand?"
        yield from filter(None, decision_lines([item]))
        return
    if item["kind"] == "possible":
        yield f"{faint_id(item)}  Is this a decision?"
        yield quoted(item["text"])
        repeats = item["repeats"] and f"said {counted(item['repeats'], 'more time')}"
        about = item["speaker"], *figures_of(item), f"score {item['score']:g}", repeats
        yield "    " + " · ".join([place(item), *(styled(one) for one in about if one)])
        yield from link_line(item)
        for rule in item["rules"]:
            yield "    " + styled(f'as an approval, rule "{rule}" would stop it', fg="yellow")
        return
    name = styled(item["name"], bold=True) + (f" in {styled(item['document'])}" if item["document"] else "")
    yield f"{faint_id(item)}  Is {name} the same as {styled(item['other'], bold=True)}?"
    yield quoted(f"{item['reason']} ({item['score']:g})")
    for example in filter(None, (item["example"], item["other_example"])):
        yield f"    {place(example)}"
        yield quoted(example["quote"], indent=8)
        yield from link_line(example, 8)


def _queue_lines(items: Sequence[Row]) -> Iterator[str]:
    kinds = ([item for item in items if item["kind"] == kind] for kind in ("decision", "possible", "merge"))
    shown = [item for some in kinds for item in some[:_MOST_OF_A_KIND]]
    for item in shown:
        yield from (*_item_lines(item), "")
    if len(items) > len(shown):
        yield f"and {counted(len(items) - len(shown), 'more item')}; --json lists them all."
    if items:
        yield "Answer with `kg review --accept ID` or `--decline ID`, or go through them with `kg review -i`."


def _ask(items: Sequence[Row]) -> dict[str, bool]:
    """Stopping keeps the answers given so far."""
    answers = {}
    for number, item in enumerate(items, 1):
        click.echo("\n".join(("", *_item_lines(item))), err=True)
        question = f"{number}/{len(items)}: [y]es, [n]o, [s]kip or [q]uit"
        try:
            answer = click.prompt(question, type=click.Choice("ynsq", False), default="s", show_choices=False, err=True)
        except click.Abort:
            break
        if answer == "q":
            break
        if answer != "s":
            answers[item["id"]] = answer == "y"
    return answers


@command
@click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="A setting to try. May be repeated.")
@click.option("--rules", metavar="FILE", help="A rule file to try, in place of the one with its name, if any.")
@as_reader
def diff(call: Call, overrides: tuple[str, ...], rules: str | None) -> None:
    """Show what a change would merge, split or flip.

    Nothing is changed. For example: kg diff --set consolidation.threshold=0.9

    Edits to kg.toml and the rules that no run has applied yet count too.
    """
    found = call.workspace().diff(dict(map(settings.parse_override, overrides)), rules=rules)
    call.answer(found, _diff_lines(found))


def _diff_lines(found: Row) -> Iterator[str]:
    entities, verdicts = found["entities"], found["verdicts"]
    for heading, changes, lines in (
        ("Would merge", entities["merged"], _regrouped_lines),
        ("Would split", entities["split"], _regrouped_lines),
        ("Would change", entities["changed"], _property_lines),
        ("Would flip", verdicts, _flip_lines),
        ("Would find", found["added"], _find_lines),
        ("Would lose", found["removed"], _find_lines),
    ):
        if changes:
            yield styled(f"{heading} ({len(changes):,})", underline=True)
            for change in changes[:_MOST_CHANGES]:
                yield from lines(change)
            if len(changes) > _MOST_CHANGES:
                yield f"and {len(changes) - _MOST_CHANGES:,} more; --json lists them all."
            yield ""
    counts = f"{entities['before']:,} → {entities['after']:,}"
    flips = counted(len(verdicts), "verdict") if verdicts else "no verdict"
    if (waiting := found["possible"])["before"] != waiting["after"]:
        yield f"Possible decisions to review: {waiting['before']:,} → {waiting['after']:,}."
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


def _find_lines(find: Row) -> Iterator[str]:
    label = find["outcome"] if find["kind"] == "decision" else find["kind"]
    yield f"{styled(label, bold=True)}  {styled(find['document'])}"
    yield quoted(find["text"])


def _flip_lines(flip: Row) -> Iterator[str]:
    yield flip_line(flip)
    yield quoted(flip["text"])
    for sign, these, those in (("-", "rules_before", "rules_after"), ("+", "rules_after", "rules_before")):
        for entry in flip[these]:
            if entry not in flip[those]:
                yield quoted(f"{sign} {rule_reason(entry)}")


@command
@as_reader
def tune(call: Call) -> None:
    """Show what each threshold would merge.

    Each is scored against your judgements.
    """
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
