"""Commands that list, search, ask and export."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import click

from kg_pipeline.api.workspace import BUDGET
from kg_pipeline.cli import listings
from kg_pipeline.cli.app import SOME_FAILED, Call, command
from kg_pipeline.cli.listings import COLOURS, REVIEWS, Row, arrow, decision_lines, entity_line, place, record_lines
from kg_pipeline.cli.terminal import counted, quoted, safe, styled
from kg_pipeline.schema.memories import as_prompt

_SCREENFUL = 100


def as_of_option(meaning: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option("--as-of", metavar="DATE", help=f'{meaning} DATE is such as 2024-03-01, "March 2024" or today.')


limit_option = click.option(
    "--limit", type=click.IntRange(min=0), metavar="N", help=f"By default {_SCREENFUL}, or all with --json."
)


def _limit(call: Call, given: int | None) -> int | None:
    return _SCREENFUL if given is None and not call.as_json else given


def none_found(things: str, as_of: str | None) -> str:
    return safe(f"{things} as of {as_of}." if as_of else f"{things}.")


@command
@click.argument("name", nargs=-1, required=True)
@as_of_option("Only what held on that day.")
@limit_option
def show(call: Call, name: tuple[str, ...], as_of: str | None, limit: int | None) -> None:
    """Show all that is known of an entity, by name, alias or id."""
    entity = call.workspace().show(" ".join(name), as_of=as_of, limit=_limit(call, limit))
    call.answer(entity, listings.entity_lines(entity))


@command
@click.argument("name", nargs=-1, required=True)
def timeline(call: Call, name: tuple[str, ...]) -> None:
    """List an entity's facts, decisions, tasks and events by date."""
    events = call.workspace().timeline(" ".join(name))
    call.answer(events, listings.timeline_lines(events), "No facts, decisions, tasks or events. Try `kg show`.")


def decision_filters(function: Callable[..., None]) -> Callable[..., None]:
    options = (
        click.option(
            "--outcome",
            type=click.Choice(["pass", "flag", "reject"], case_sensitive=False),
            callback=lambda _, __, given: given and given.upper(),
            help="Only with this verdict.",
        ),
        click.option("--approver", metavar="NAME", help="Only approved by this person, under any of their names."),
        click.option("--about", metavar="NAME", help="Only with this entity as a party."),
        click.option("--channel", metavar="NAME", help="Only made in this channel, such as slack, email or meeting."),
        click.option("--policy-ref", metavar="REF", help="Only those that cite this policy."),
        click.option("--min-confidence", type=float, metavar="0..1", help="Only found with this confidence or more."),
        click.option("--active-on", metavar="DATE", help="Only in force on that day."),
    )
    for option in reversed(options):
        function = option(function)
    return function


@command
@decision_filters
@click.option("--needs-review", is_flag=True, default=None, help="Only those that await a review.")
@as_of_option("Only those made by then, and whether each was active.")
@limit_option
@click.option("--offset", type=click.IntRange(min=0), metavar="N", default=0, help="Skip this many.")
def decisions(call: Call, limit: int | None, offset: int, **filters: Any) -> None:
    """List decisions with their sentences and verdicts, oldest first."""
    found = call.workspace().decisions(limit=_limit(call, limit), offset=offset, **filters)
    as_of = filters.pop("as_of")
    nothing = "No decisions match" if any(value is not None for value in filters.values()) else "No decisions"
    call.answer(found, listings.decision_lines(found), none_found("None shown" if found.total else nothing, as_of))
    if len(found) < found.total:
        last = offset + len(found)
        shown = f"{offset + 1:,} to {last:,} of " if found else ""
        more = f" For more, pass --offset {last} or a higher --limit." if found and last < found.total else ""
        call.bars.note(f"{shown}{counted(found.total, 'decision')}.{more}")


@command
@click.option("--owner", metavar="NAME", help="Only this person's.")
@as_of_option("Only from documents dated by then.")
def tasks(call: Call, owner: str | None, as_of: str | None) -> None:
    """List tasks with their owners and due dates."""
    found = call.workspace().tasks(owner=owner, as_of=as_of)
    call.answer(found, listings.task_lines(found), none_found("No tasks", as_of))


@command
@click.option("--class", "kind", metavar="NAME", help="Only Task, Event, or a class of the ontology.")
@click.option("--document", metavar="ID", help="Only from this document.")
@as_of_option("Only from documents dated by then.")
def records(call: Call, kind: str | None, document: str | None, as_of: str | None) -> None:
    """List tasks, events and your own classes of record."""
    found = call.workspace().records(kind, document=document, as_of=as_of)
    call.answer(found, record_lines(found), none_found("No records", as_of))


@command
@click.argument("query", nargs=-1, required=True)
@click.option("-k", type=click.IntRange(min=1), default=5, show_default=True, help="How many results.")
@click.option(
    "--among",
    type=click.Choice(["passages", "entities", "decisions"]),
    default="passages",
    show_default=True,
    help="What to find.",
)
@click.option("--type", metavar="TYPE", help="Only entities of this type, or what involves one, such as person.")
@click.option("--source", metavar="PATH", help="Only from this document, file or folder. * matches anything.")
@click.option("--channel", metavar="NAME", help="Only from this channel, such as slack, email or meeting.")
@click.option("--since", metavar="DATE", help="Only what is dated then or later.")
@click.option("--until", metavar="DATE", help="Only what is dated then or earlier.")
@as_of_option("As the workspace stood then, with what is undated.")
@click.option("--graph/--no-graph", default=True, help="Follow entities and titles to further passages. On by default.")
def search(call: Call, query: tuple[str, ...], **options: Any) -> None:
    """Find passages by keywords, by meaning and through the graph."""
    hits = call.workspace().search(" ".join(query), **options)
    lines = passage_lines(hits) if options["among"] == "passages" else _other_lines(hits, options["among"])
    call.answer(hits, lines, none_found("Nothing matches", options["as_of"]))


def _other_lines(hits: Sequence[Row], among: str) -> Iterator[str]:
    for hit in hits:
        first, *rest = [entity_line(hit)] if among == "entities" else decision_lines([hit])
        ways = styled(f"({', '.join(hit['matched'])})", dim=True)
        yield from (f"{first}  {ways}", *rest)


def passage_lines(hits: Sequence[Row]) -> Iterator[str]:
    for hit in hits:
        ways = [*hit["matched"]]
        if via := hit["via"]:
            ways.append(f"through {via['name']} in {via['document']}" if via["document"] else f"names {via['name']}")
        about = " ".join(filter(None, (hit["title"], f"({', '.join(ways or ['its title'])})")))
        yield f"{place(hit)}  {styled(about, dim=True)}"
        yield quoted(hit["text"], longest=600) + "\n"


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


_VERDICTS = {"REJECT": "REJECTED, so it does not stand", "FLAG": "FLAGGED, and awaits review"}


@command
@click.argument("text", nargs=-1, required=True)
@click.option("-k", type=click.IntRange(min=1), default=5, show_default=True, help="How many at most.")
@decision_filters
@as_of_option("Only those made by then, and whether each was active then.")
@click.option("--include-rejected", is_flag=True, help="Also those that the rules or a review refused.")
def precedents(call: Call, text: tuple[str, ...], **options: Any) -> None:
    """Find past decisions like a case, with who approved them and why."""
    found = call.workspace().precedents(" ".join(text), **options)
    call.answer(found, _precedent_lines(found), none_found("No similar decisions", options["as_of"]))


def _precedent_lines(found: Sequence[Row]) -> Iterator[str]:
    for row in found:
        yield from filter(None, decision_lines([{**row, "audit": []}]))
        if row["outcome"] == "REJECT":
            yield "    " + styled(_VERDICTS["REJECT"], fg="red", bold=True)
        given = {"approved by": "approved_by", "under policy": "policy_ref", "reason:": "decision_trace"}
        if grounds := " · ".join(f"{words} {row[name]}" for words, name in given.items() if row[name]):
            yield quoted(grounds)
        yield from _reason_lines(row, 4)
        likeness = (
            "" if row["similarity"] is None else f"similarity {row['similarity']:.2f}",
            row["shared_words"] and f"shares {', '.join(row['shared_words'])}",
        )
        yield f"    {styled(' · '.join(filter(None, likeness)), dim=True)}\n"


def _reason_lines(decision: Row, indent: int) -> Iterator[str]:
    for one in decision["reasons"]:
        yield " " * indent + styled(f'rule "{one["rule"]}": {one["reason"]}', fg=COLOURS[one["outcome"]])


@command
@click.argument("question", nargs=-1, required=True)
@click.option("-k", type=click.IntRange(min=1), default=5, show_default=True, help="How many passages to start from.")
@click.option("--no-llm", is_flag=True, help="Give the evidence alone.")
def ask(call: Call, question: tuple[str, ...], k: int, no_llm: bool) -> None:
    """Answer a question with checked citations, or without an LLM give the evidence."""
    result = call.workspace().ask(" ".join(question), k=k, llm=not no_llm)
    call.answer(result, _answer_lines(result, no_llm))
    if result["status"] == "failed":
        sys.exit(SOME_FAILED)


def _answer_lines(result: Row, no_llm: bool) -> Iterator[str]:
    if result["status"] == "answered":
        yield from _cited_lines(result)
    else:
        yield from _apology_lines(result, no_llm)
        yield ""
        for source in result["evidence"]:
            yield from (_origin(source), quoted(source["text"], longest=600))
            yield from (*_verdict_lines(source["decisions"]), *_lapsed_lines(source["facts"]), "")
        if not result["evidence"]:
            yield "Nothing matches the question.\n"
    if dropped := result["dropped_citations"]:
        yield styled(f"Dropped {counted(dropped, 'citation')} that could not be found in the text.", fg="yellow")
    if result["model"]:
        tokens = f"{result['input_tokens']:,} tokens in, {result['output_tokens']:,} out"
        yield styled(f"{result['model']}: {counted(result['llm_calls'], 'call')}, {tokens}", dim=True)


def _cited_lines(result: Row) -> Iterator[str]:
    yield from (quoted(line, indent=0, longest=len(line)) for line in result["answer"].splitlines())
    yield ""
    for citation in result["citations"]:
        yield from (_origin(citation), quoted(citation["quote"]), *_verdict_lines(citation["decisions"]), "")
    # The model may lean on a refused decision and cite something else.
    cited = {one["id"] for citation in result["citations"] for one in citation["decisions"]}
    if others := [one for one in result["rejected"] if one["id"] not in cited]:
        yield from ("Also in what the model read:", *_verdict_lines(others), "")


def _apology_lines(result: Row, no_llm: bool) -> Iterator[str]:
    match result["status"]:
        case "unsupported":
            yield styled("UNSUPPORTED: no citation bears the model out, so do not rely on what it said:", fg="red")
            yield quoted(result["unsupported"])
        case "unanswered":
            yield "The model found no answer in this evidence."
        case "failed":
            yield styled(result["reason"], fg="red")
        case _ if no_llm:
            yield "No LLM was asked, so this is the evidence and not an answer."
        case _:
            yield "No LLM is set up, so this is the evidence and not an answer. Name one under [llm] in kg.toml."


def _origin(row: Row) -> str:
    return place(row) if row["document"] else styled(f"in no document; see kg why {row['id']}", fg="cyan")


def _verdict_lines(decisions: Sequence[Row]) -> Iterator[str]:
    for one in decisions:
        if words := _VERDICTS.get(one["outcome"]):
            verdict = styled(words, fg=COLOURS[one["outcome"]], bold=True)
            yield f"    {verdict}: {arrow(one, one['relation_type'])}  {styled(one['id'], dim=True)}"
            yield from _reason_lines(one, 8)
            if one["review"]:
                yield quoted(REVIEWS[one["review"]], indent=8)


def _lapsed_lines(facts: Sequence[Row]) -> Iterator[str]:
    for one in facts:
        if not one["holds_today"]:
            lapsed = styled("Does not hold today", fg="yellow")
            yield f"    {lapsed}: {arrow(one, one['type'])}  {styled(one['id'], dim=True)}"


@command
@click.option(
    "--format",
    metavar="FORMAT",
    help="For the tables: jsonl, csv or parquet. For the graph: graphml, turtle, cypher or neo4j. "
    "By default jsonl, unless PATH ends in .graphml, .ttl or .cypher.",
)
@click.option("--out", required=True, metavar="PATH", help="A file for graphml, turtle and cypher; otherwise a folder.")
@as_of_option("The graph as it stood on that day.")
def export(call: Call, format: str | None, out: str, as_of: str | None) -> None:
    """Write the tables or the graph for another tool."""
    files = call.workspace().export(out, format=format and format.lower(), as_of=as_of)
    names = ", ".join(path.name for path in files)
    wrote = f"Wrote {names} to {out}" if len(files) > 1 else f"Wrote {out}"
    call.answer({"files": [str(path) for path in files]}, [safe(wrote)])
