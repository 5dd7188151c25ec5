"""A model's decisions, with no more context than their own sentences bear out, since the rules hang on it."""

import re
from typing import Any

from kg_pipeline.extract.llm.answers import CONFIDENCE, DecisionItem, label_of
from kg_pipeline.extract.llm.placing import Placer
from kg_pipeline.extract.llm.quotes import Locator, Span
from kg_pipeline.extract.terms import context_of, main_clause
from kg_pipeline.schema.findings import Decision, Findings, Polarity
from kg_pipeline.text import english
from kg_pipeline.text.date_expressions import whole_date
from kg_pipeline.text.quantities import read_quantities
from kg_pipeline.text.stance import stance_of

_NEARBY = 300
"""Supporting sentences this close to the quote are part of the decision's span."""
_Placed = list[tuple[DecisionItem, Span]]
_Numbers = tuple[str, ...]


def ground_decisions(items: list[DecisionItem], placer: Placer, found: Findings) -> None:
    placed: _Placed = []
    for item in items:
        # "Approved." may stand many times; what it answers stands once.
        anchors = (placer.locator.all(words) for words in item.supporting_sentences)
        near = next((places[0] for places in anchors if len(places) == 1), None)
        if quote := placer.quote(item.quote, (item.src, item.tgt, item.relation_type), near):
            placed.append((item, quote))
    found.dropped += len(items) - len(placed)
    # Read once, and not once for each sibling: a model that is stuck in a loop gives hundreds.
    claims = {(quote, _claimed(item, quote, placer)) for item, quote in placed}
    for item, quote in placed:
        decision = _decision(item, quote, placed, claims, placer)
        if not any(_is_repeat(decision, earlier, found) for earlier in found.decisions):
            found.decisions.append(decision)


def _overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def _decision(
    item: DecisionItem, quote: Span, placed: _Placed, claims: set[tuple[Span, _Numbers]], placer: Placer
) -> Decision:
    # The whole sentence, so that a quote which stops short of a number cannot take it past the rules.
    own = placer.sentence(quote)
    cited = (placer.locator.nearest(words, quote) for words in item.supporting_sentences)
    # Another decision's sentence lends this one no terms, unless it is the request that this one answers.
    taken = [span for other, span in placed if other is not item and other.polarity != "proposed"]
    others = [span for span in cited if span and not any(_overlap(span, one) for one in (own, *taken))]
    if not any(read_quantities(placer.read(span)).written for span in (own, *others)):
        number = placer.locator.nearest(item.quantitative_data, quote)
        others += [placer.sentence(number)] if number and not _overlap(number, own) else []
    others = sorted(set(others))
    sentences = [_without_speaker(placer.read(span), placer.read(quote)) for span in sorted({own, *others})]
    context: dict[str, Any] = context_of([placer.read(own), *map(placer.read, others)]) | {
        "supporting_sentences": sentences
    }
    context |= _stated(item, placer.read(own), " ".join(sentences), context)
    siblings = [numbers for span, numbers in claims if _overlap(span, own)]
    if number_of_its_own := _number_among(_claimed(item, quote, placer), siblings, " ".join(sentences)):
        context["quantitative_data"] = number_of_its_own
    near = [quote, *(span for span in others if max(span[0] - quote[1], quote[0] - span[1]) < _NEARBY)]
    start, end = placer.shifted((min(span[0] for span in near), max(span[1] for span in near)))
    is_approver = item.approved_by in (item.src, None) or Locator(" ".join(sentences)).all(item.approved_by)
    return Decision(
        src=placer.party(item.src, quote),
        tgt=placer.party(item.tgt, quote),
        relation_type=label_of(item.relation_type),
        polarity=_polarity(item, placer.locator.text[own[0] : quote[0]]),
        text=" ".join(sentences),
        start=start,
        end=end,
        approved_by=placer.written(item.approved_by, quote) if is_approver else None,
        provenance=placer.written(item.provenance, quote),
        confidence_score=CONFIDENCE if item.confidence_score is None else item.confidence_score,
        **context,
    )


def _without_speaker(sentence: str, quote: str) -> str:
    before, found, _ = sentence.partition(quote)
    return (
        sentence[len(before) :]
        if found and re.fullmatch(r"[^:]{1,40}: ?[\"“]?|[-*+] (?:\[.\] )?", before)
        else sentence
    )


def _polarity(item: DecisionItem, before_quote: str) -> Polarity:
    if (of_label := stance_of(item.relation_type)) != "affirmed":
        return of_label
    is_cut_from_negation = english.NEGATION.search(" ".join(before_quote.split()[-1:]))
    return "denied" if is_cut_from_negation and item.polarity != "proposed" else item.polarity or "affirmed"


def _stated(item: DecisionItem, own: str, sentences: str, by_patterns: dict[str, Any]) -> dict[str, Any]:
    """The model's fields that fill what the patterns found nothing for."""
    stated = {"decision_trace": item.decision_trace} if item.decision_trace else {}
    locator = Locator(sentences)
    for name in ("temporal_info", "valid_from", "valid_until", "policy_ref"):
        if not by_patterns[name] and (places := locator.all(getattr(item, name))):
            stated[name] = sentences[slice(*places[0] if name == "policy_ref" else whole_date(sentences, *places[0]))]
    # "Without any policy" has the word, but cites none.
    if re.fullmatch(r"(?i)(?:(?:an?|any|the|no)\s+)?polic(?:y|ies)", stated.get("policy_ref", "")):
        del stated["policy_ref"]
    channel = (item.approved_via or "").casefold()
    is_named = channel.isalpha() and re.search(rf"(?i)\b(?:via|over|through)\s+{channel}\b", main_clause(own))
    return stated | ({"approved_via": channel} if is_named and not by_patterns["approved_via"] else {})


def _claimed(item: DecisionItem, quote: Span, placer: Placer) -> _Numbers:
    return read_quantities(item.quantitative_data or placer.read(quote)).written


def _number_among(mine: _Numbers, siblings: list[_Numbers], sentences: str) -> str | None:
    """One of a sentence's several numbers, but only if each of the others goes to a decision too, and is judged."""
    written = set(read_quantities(sentences).written)
    claims = {numbers[0] for numbers in siblings if len(numbers) == 1}
    return mine[0] if len(mine) == 1 and claims == written else None


def _is_repeat(one: Decision, other: Decision, found: Findings) -> bool:
    targets = {end for end in (one.tgt, other.tgt) if end is not None and found.mentions[end].type != "topic"}
    return (
        _overlap((one.start or 0, one.end or 0), (other.start or 0, other.end or 0))
        and (one.src, one.polarity) == (other.src, other.polarity)
        and len({one.relation_type, other.relation_type} - {"DECIDES"}) < 2
        and len({one.quantitative_data, other.quantitative_data} - {None}) < 2
        and len({found.mentions[end].name for end in targets}) < 2
    )
