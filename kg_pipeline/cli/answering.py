"""`kg precedents` and `kg ask`."""

import sys
from collections.abc import Iterator
from typing import Any

import click

from kg_pipeline.cli.app import SOME_FAILED, Call, command
from kg_pipeline.cli.listings import COLOURS, REVIEWS, Row, arrow, decision_lines, place
from kg_pipeline.cli.read import as_of_option, decision_filters, none_found
from kg_pipeline.cli.terminal import counted, quoted, styled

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


def _precedent_lines(found: list[Row]) -> Iterator[str]:
    for row in found:
        yield from filter(None, decision_lines([row | {"audit": []}]))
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


def _verdict_lines(decisions: list[Row]) -> Iterator[str]:
    for one in decisions:
        if words := _VERDICTS.get(one["outcome"]):
            verdict = styled(words, fg=COLOURS[one["outcome"]], bold=True)
            yield f"    {verdict}: {arrow(one, one['relation_type'])}  {styled(one['id'], dim=True)}"
            yield from _reason_lines(one, 8)
            if one["review"]:
                yield quoted(REVIEWS[one["review"]], indent=8)


def _lapsed_lines(facts: list[Row]) -> Iterator[str]:
    for one in facts:
        if not one["holds_today"]:
            lapsed = styled("Does not hold today", fg="yellow")
            yield f"    {lapsed}: {arrow(one, one['type'])}  {styled(one['id'], dim=True)}"
