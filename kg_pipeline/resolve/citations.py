"""Giving a decision the terms of other sentences, and citing those."""

import re
from datetime import date

from kg_pipeline.extract import blocks, terms
from kg_pipeline.extract.phrases import names_in
from kg_pipeline.extract.talk.acts import target_in
from kg_pipeline.resolve.findings import REQUEST, Row, Sighting
from kg_pipeline.resolve.requests import Request
from kg_pipeline.resolve.validity import resolve_validity
from kg_pipeline.text import spending
from kg_pipeline.text.quantities import is_unit_price, read_figures, read_quantities

NEAR = 300
"""Code points."""
_TRADE = re.compile(r"(?i)\b(?:discount|refund|rebate|credit|contract|renewal|invoice|quote|deal|from)")
_CAPS = re.compile(r"(?i)\b(?:up\s+to|only|under|max|at\s+most|no\s+more|cap\w*|instead|make\s+it|but|not)\b")
_PERIOD = "valid_from", "valid_until"


def cite_request(decision: Row, request: Request) -> None:
    cited = [one for one in request.sentences if one["text"] not in decision["text"]]
    own = [decision[name] for name in _PERIOD]
    _cite(decision, cited, REQUEST, request.sentences)
    decision["about"] = request.sentences[0]
    if (day := request.message.at or "")[4:5] == "-" and day[:10] != decision["date"] and not any(own):
        # "Until Friday" counts from the day on which it was asked.
        period = resolve_validity(
            decision["valid_from"], decision["valid_until"], date.fromisoformat(day[:10]), "nearest"
        )
        decision |= {name: getattr(period, name) or decision[name] for name in _PERIOD}
    starts = [one["start"] for one in cited if one["document"] == decision["document"] and one["start"] is not None]
    if request.is_priced and starts and 0 < decision["start"] - min(starts) < NEAR:
        # One quotation then shows both.
        decision["start"] = decision["known_as"]["start"] = min(starts)


def cite_terms(decision: Row, figures: list[Row]) -> None:
    """They stand in its own sentences, or after them."""
    if figures:
        decision["disputed"] = [one for one in decision["disputed"] if one not in ("amount", "percent")]
        _cite(decision, [one for one in figures if one["text"] not in decision["text"]], "terms", figures)


def _cite(decision: Row, cited: list[Row], method: str, said: list[Row]) -> None:
    """What the decision itself says comes first."""
    added, own = [one["text"] for one in cited], decision["supporting_sentences"]
    figures = [one for one in said if one["quantitative_data"]]
    stated = [read_quantities(text) for text in decision["numbers_in"] if text]
    for name in ("amount", "percent"):
        # "Approved, and add the $50 cable" is no approval of $50.
        values = {getattr(one, name) for one in (*stated, *(read_figures(one["text"]) for one in figures))} - {None}
        is_mixed = len(values) > 1 and any(getattr(one, name) for one in stated) and not _CAPS.search(decision["text"])
        is_foreign = any(one.get("is_doubtful") and getattr(read_figures(one["text"]), name) for one in figures)
        decision["disputed"] = [*decision["disputed"], *[name] * (is_mixed or is_foreign)]
    if not any(one.written for one in stated):
        decision["bare"] = " ".join(one["text"] for one in figures if not read_quantities(one["text"]).written)
        if any(is_unit_price(one["text"], one["quantitative_data"]) for one in figures):
            decision["disputed"] = [*decision["disputed"], "amount"]
    if added:
        sentences = [*added, *own] if method == REQUEST else [*own, *added]
        context = terms.context_of(sentences) | {"approved_via": None}
        decision |= {name: value for name, value in context.items() if not decision[name]}
        decision |= {"supporting_sentences": sentences, "text": " ".join(sentences)}
        decision["numbers_in"] = (*decision["numbers_in"], " ".join(added))
    written = "; ".join(dict.fromkeys(one["quantitative_data"] for one in figures))
    decision["quantitative_data"] = decision["quantitative_data"] or written or None
    places = ({name: one[name] for name in ("document", "start", "end")} for one in cited if one["start"] is not None)
    decision["evidence"] = [*decision["evidence"], *({"method": method, "model": None} | place for place in places)]


def cut_to(decision: Row, own: list[Row]) -> None:
    """To these, its sentences in its last message: an extractor sees no threads, and may have joined two."""
    sentences, span = [one["text"] for one in own], {"start": own[0]["start"]}
    decision |= terms.context_of(sentences) | span | {"text": " ".join(sentences), "tgt": None}
    decision |= {"amount": None, "percent": None, "currency": None, "numbers_in": (decision["text"],)}
    decision["known_as"] |= span | {"tgt": None}
    decision["evidence"] = [one | span for one in decision["evidence"] if one["end"] > span["start"]]


def party_in(said: Row, text: str) -> Sighting | None:
    """Whom a sentence of this document's text is about. Whoever opens it is the one who asks."""
    words = said["text"]
    # In "Paid Quorvane $900", the verb only looks like part of a name.
    start = verb.end() if (verb := spending.spending_verb(words)) and verb["verb"] else 0
    words = words[:start].lower() + words[start:] if words[:start].isascii() else words
    sentence = blocks.Sentence(0, len(words), names_in(words, 0, len(words)))
    if not (phrase := target_in(words, sentence, start or 1, len(words), [], common=False)):
        return None
    party = phrase.mention(words, "organization" if _TRADE.search(words) else None)
    found = Sighting(said["document"], party.name, party.type, None, None, party.confidence, "patterns", "kg-replies")
    if said["start"] is not None and (at := text.find(party.name, said["start"], said["end"])) >= 0:
        found.start, found.end = at, at + len(party.name)
    return found
