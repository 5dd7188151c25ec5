"""Decisions: those that their author marked, and those that a plain sentence tells of."""

import re

from kg_pipeline.extraction.acts import Act, acts_in, marked_act
from kg_pipeline.extraction.blocks import Block, Page, Sentence
from kg_pipeline.extraction.context import FOLLOW_ON, context_of, when_decided
from kg_pipeline.extraction.entries import Entry
from kg_pipeline.extraction.phrases import CONFIDENCE, names_in
from kg_pipeline.model.findings import Decision, Findings
from kg_pipeline.model.stance import Polarity
from kg_pipeline.sources.markup import readable

_CARRIED = re.compile(
    r"(?i)\b(?:motion|resolution)\s+(?:was\s+|is\s+)?(?:\w+ly\s+)?(?:carrie[sd]|passe[sd]|adopted|approved)|\bcarried\b"
)
_LOST = re.compile(
    r"(?i)\b(?:motion|resolution)\s+(?:was\s+|is\s+)?(?:fail(?:s|ed)|lost|defeated|withdrawn|did\s+not|not\s+carried)"
)
_TRADE = re.compile(r"(?i)\b(?:discount|refund|rebate|credit|contract|renewal|invoice|quote|deal)")
_RESULT = re.compile(r"(?i)\W*(?:the\s+)?motion\s+(?:was\s+|is\s+)?\w+")


def find_decisions(page: Page, entries: list[Entry], stance: Polarity, found: Findings) -> None:
    """`stance` is that of the decision record's status, for its Decision section."""
    sentences = [(block, sentence) for block in page.blocks for sentence in block.sentences]
    taken = [(entry.start, entry.end) for entry in entries]
    for entry in entries:
        if entry.kind != "task":
            taken.append(_add_marked(page, entry, sentences, stance, found))
    for n, (block, sentence) in enumerate(sentences):
        if block.kind == "heading" or any(start < sentence.end and sentence.start < end for start, end in taken):
            continue
        acts = acts_in(page.plain, sentence)
        for act in acts:
            terms = _terms(page, block, sentences[n + 1 :]) if act is acts[-1] else []
            taken.append(_add(page, block, act, act.start, [(act.start, act.end), *terms], False, found))


def _add_marked(
    page: Page, entry: Entry, sentences: list[tuple[Block, Sentence]], stance: Polarity, found: Findings
) -> tuple[int, int]:
    start, end = entry.words
    inside = [(max(one.start, start), min(one.end, end)) for _, one in sentences if one.start < end and start < one.end]
    spans = [*inside[:-1], (inside[-1][0] if inside else start, end)]
    act = marked_act(page.plain, Sentence(*spans[0], names_in(page.plain, *spans[0])))
    if entry.kind == "approved":
        act = act._replace(type="APPROVES", by_speaker=True)
    elif entry.kind == "rejected":
        act = act._replace(type="REJECTS", polarity="denied")
    elif entry.kind == "proposed":
        act = act._replace(polarity="proposed")
    elif entry.listed and entry.block.role == "decision" and stance != "affirmed":
        act = act._replace(polarity=stance)
    if "owner" in entry.cells and not act.actors:
        act = act._replace(actors=names_in(page.plain, *entry.cells["owner"]))
    terms = _terms(page, entry.block, [pair for pair in sentences if pair[1].start >= entry.end])
    return _add(page, entry.block, act._replace(end=entry.end), entry.start, spans + terms, entry.listed, found)


def _terms(page: Page, block: Block, later: list[tuple[Block, Sentence]]) -> list[tuple[int, int]]:
    """The sentences directly after a decision that only add to it: "Valid through Q3.", "Motion carried."."""
    spans = []
    for other, (start, end, _) in later:
        is_result = _RESULT.match(page.plain, start, end)
        if not is_result and (other.turn != block.turn or not FOLLOW_ON.match(page.plain, start, end)):
            break
        if not is_result and acts_in(page.plain, Sentence(start, end, [])):
            break
        spans.append((start, end))
    return spans


def _add(
    page: Page, block: Block, act: Act, start: int, spans: list[tuple[int, int]], listed: bool, found: Findings
) -> tuple[int, int]:
    sentences = [readable(page.text[slice(*_with_markup(page, *span))]) for span in spans]
    text, polarity = " ".join(sentences), act.polarity
    if polarity == "proposed":
        polarity = "denied" if _LOST.search(text) else "affirmed" if _CARRIED.search(text) else polarity
    actors = [actor.mention(page.plain, "person") for actor in act.actors]
    if act.by_speaker and block.speaker and not actors:
        actors = [block.speaker]
    ends = [found.mention(actor) for actor in actors]
    customer = "organization" if _TRADE.search(sentences[0]) else None
    approved = act.type == "APPROVES" and polarity == "affirmed"
    start, end = _with_markup(page, start, max(act.end, spans[-1][1]))
    found.decisions.append(
        Decision(
            src=ends[0] if ends else None,
            tgt=found.mention(act.target.mention(page.plain, customer)) if act.target else None,
            relation_type=act.type,
            polarity=polarity,
            text=text,
            start=start,
            end=end,
            listed=listed,
            decided_at=when_decided(sentences[0]) if act.is_past else None,
            approved_by=", ".join(actor.name for actor in actors) or None if approved else None,
            confidence_score=CONFIDENCE,
            **context_of(sentences),
        )
    )
    return start, end


def _with_markup(page: Page, start: int, end: int) -> tuple[int, int]:
    """Widen a span that begins or ends inside a link or a quotation, so that it quotes the whole of it."""
    text, inner = page.text, page.text[start:end]
    if re.match(r"[^\[]*\]", inner) and (opening := re.search(r"\[\[?$", text[max(start - 2, 0) : start])):
        start -= len(opening[0])
    if re.search(r"\[[^\]]*$", inner) and (closing := re.compile(r"\]\]|\]\([^)\s]*\)").match(text, end)):
        end = closing.end()
    if len(re.findall(r"[\"“”]", inner)) % 2:
        if text[start - 1 : start] in ('"', "“"):
            start -= 1
        elif text[end : end + 1] in ('"', "”"):
            end += 1
    return start, end
