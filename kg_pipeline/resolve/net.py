"""The net under extraction: figures that no decision covers. The gate keeps those that a rule would stop."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import polars as pl

from kg_pipeline.extract.phrases import names_in
from kg_pipeline.resolve.answers import Answers, answer_to, item_id
from kg_pipeline.resolve.findings import REQUEST, TALK, Placed, Row, is_settled
from kg_pipeline.resolve.tallies import Tallies
from kg_pipeline.resolve.threads import Threads
from kg_pipeline.schema.tables import conform
from kg_pipeline.text import spending
from kg_pipeline.text.quantities import read_figures

_LOOKED_BACK = 50


def uncovered(
    figures: list[Row],
    decisions: list[Row],
    threads: Threads,
    texts: Mapping[str, str],
    answers: Answers,
    tallies: Tallies,
) -> list[Row]:
    """One for each figure of an exchange, with how often it `repeats`."""
    citing = Placed(
        piece
        | {
            "polarity": one["polarity"],
            "said": one["text"],
            "read": one["quantitative_data"] or one["amount"] or one["percent"],
        }
        for one in decisions
        if is_settled(one) and not _may_be_misread(one)
        for piece in (one, *one["evidence"])
    )
    # A mail that is only quoted may be in the workspace too.
    is_quoted = tallies.gathered(
        "quoted requests",
        (
            (one["document"], _wording(said))
            for one in decisions
            if not _may_be_misread(one)
            for said in one.get(REQUEST, ())
            if said["start"] is None
        ),
    )

    def covering(figure: Row) -> list[Row]:
        parts = figure["quantitative_data"].split("; ")
        return [one for one in citing.overlapping(figure) if one["read"] and all(part in one["said"] for part in parts)]

    declined = {id(one): one for one in figures if answer_to(one, answers.get(one["document"], ())) is False}
    is_declined = tallies.gathered("declined", ((one["document"], _wording(one)) for one in declined.values()))
    items = []
    for every in _groups(figures, threads):
        # That a sum was refused once says nothing of its next mention.
        group = [one for one in every if not covering(one) and not is_quoted(one["document"], _wording(one))]
        if not any(cover["polarity"] == "affirmed" for one in every for cover in covering(one)):
            # A likelier sentence than the one that was declined is news: "quoted $24k", and then "ordered it".
            floor = max([spending.FOREIGN, *(_score(one) for one in group if id(one) in declined)])
            if waiting := [one for one in group if _score(one) > floor]:
                head = max(waiting, key=_score)
                if not is_declined(head["document"], wording := _wording(head)):
                    about = {"item": item_id(head, texts), "score": _score(head), "repeats": len(waiting) - 1}
                    items.append(head | about | {"wording": wording})
    return sorted(items, key=lambda item: (item["document"], item["start"]))


def one_of_each_wording(figures: pl.DataFrame) -> pl.DataFrame:
    """The first stands for the others, in any document. The likeliest comes first."""
    counted = figures.select("score", "wording", repeats=(pl.col("repeats") + 1).sum().over("wording") - 1)
    firsts = counted.with_row_index().filter(pl.col("wording").is_first_distinct())
    firsts = firsts.sort("score", descending=True, maintain_order=True)
    return conform("figures", figures)[firsts["index"]].with_columns(firsts["repeats"])


def _groups(figures: list[Row], threads: Threads) -> Iterator[list[Row]]:
    """The mentions of one sum in one exchange. One that brings a new name is about something else."""
    groups: dict[object, list[tuple[set[str], list[Row]]]] = defaultdict(list)
    for figure in figures:
        message, words = threads.at(figure["document"], figure["start"]), figure["text"]
        read, exchange = read_figures(words), threads.thread_of(message) if message else figure["document"]
        names = {words[one.start : one.end] for one in names_in(words, 0, len(words)) if one.start}
        alike = groups[exchange, read.written if read.unreadable else (read.amount, read.percent)]
        if home := next((listed for known, listed in alike[:-_LOOKED_BACK:-1] if names <= known), None):
            home.append(figure)
        else:
            alike.append((names, [figure]))
    return (listed for alike in groups.values() for _, listed in alike)


def _may_be_misread(decision: Row) -> bool:
    """That it is no approval is only the model's word, which alone takes no figure past the rules."""
    is_refusal = decision["polarity"] == "denied" or decision["relation_type"] == "DEFERS"
    return (is_refusal or decision["relation_type"] == "DECIDES") and bool(
        decision.get("is_guess", decision["method"] == TALK)
    )


def _score(figure: Row) -> float:
    return float(figure["confidence_score"])


def _wording(figure: Row) -> str:
    return " ".join(figure["text"].casefold().split())
