"""The net under extraction: figures that no decision covers. The gate keeps those that a rule would stop."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from kg_pipeline.resolve.answers import Answers, answer_to, item_id
from kg_pipeline.resolve.findings import REQUEST, TALK, Placed, Row, is_settled
from kg_pipeline.resolve.threads import Threads
from kg_pipeline.text import spending
from kg_pipeline.text.quantities import read_figures


def uncovered(
    figures: list[Row], decisions: list[Row], threads: Threads, texts: Mapping[str, str], answers: Answers
) -> list[Row]:
    """One for each figure of an exchange, and for each wording, with how often it `repeats`. The likeliest first."""
    citing = Placed(
        piece | {"said": one["text"], "read": one["quantitative_data"] or one["amount"] or one["percent"]}
        for one in decisions
        if is_settled(one) and not _is_guessed_refusal(one)
        for piece in (one, *one["evidence"])
    )
    # A mail that is only quoted may be in the workspace too.
    quoted = {_wording(said) for one in decisions for said in one.get(REQUEST, ()) if said["start"] is None}
    groups: dict[object, list[Row]] = defaultdict(list)
    for figure in figures:
        message = threads.at(figure["document"], figure["start"])
        read = read_figures(figure["text"])
        exchange = threads.thread_of(message) if message else figure["document"]
        groups[exchange, read.written if read.unreadable else (read.amount, read.percent)].append(figure)

    def is_covered(figure: Row) -> bool:
        parts = figure["quantitative_data"].split("; ")
        around = " ".join(one["said"] for one in citing.overlapping(figure) if one["read"])
        return all(part in around for part in parts) or _wording(figure) in quoted

    declined = {id(one): one for one in figures if answer_to(one, answers.get(one["document"], ())) is False}
    alike: dict[str, list[Row]] = defaultdict(list)
    for group in groups.values():
        if not any(map(is_covered, group)):
            # A likelier sentence than the one that was declined is news: "quoted $24k", and then "ordered it".
            floor = max([spending.FOREIGN, *(_score(one) for one in group if id(one) in declined)])
            if waiting := [one for one in group if _score(one) > floor]:
                head = max(waiting, key=_score)
                alike[_wording(head)] += [head, *(one for one in waiting if one is not head)]
    for one in declined.values():
        alike.pop(_wording(one), None)
    return sorted(_items(alike, texts), key=lambda item: (-item["score"], item["document"], item["start"]))


def _is_guessed_refusal(decision: Row) -> bool:
    """No model's word alone takes a figure past the rules."""
    is_refusal = decision["polarity"] == "denied" or decision["relation_type"] == "DEFERS"
    return is_refusal and bool(decision.get("is_guess", decision["method"] == TALK))


def _score(figure: Row) -> float:
    return float(figure["confidence_score"])


def _wording(figure: Row) -> str:
    return " ".join(figure["text"].casefold().split())


def _items(alike: Mapping[str, list[Row]], texts: Mapping[str, str]) -> Iterator[Row]:
    for head, *others in alike.values():
        yield head | {"item": item_id(head, texts), "score": _score(head), "repeats": len(others)}
