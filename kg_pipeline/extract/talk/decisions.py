"""Decisions: those that their author marked, and those that a plain sentence tells of."""

import re
from itertools import pairwise, takewhile

from kg_pipeline.extract.blocks import Block, Page, Sentence, is_disowned, is_own, with_markup
from kg_pipeline.extract.phrases import CONFIDENCE, names_in
from kg_pipeline.extract.talk.acts import Act, acts_in, marked_act, target_in
from kg_pipeline.extract.talk.markers import Entry
from kg_pipeline.extract.talk.rows import approvers, is_answered_by_another, is_header, with_cells
from kg_pipeline.extract.terms import context_of, when_decided
from kg_pipeline.schema.findings import Decision, Findings, Polarity
from kg_pipeline.text import english
from kg_pipeline.text.blocks import Span
from kg_pipeline.text.markdown import readable
from kg_pipeline.text.markers import ADDS_TERMS, DANGLING, ON_A_MOTION, marker_at
from kg_pipeline.text.replies import REFERS_BACK

_CARRIED = re.compile(r"(?i)\b(?:carrie[sd]|passe[sd]|(?:motion|was)\s+(?:was\s+)?(?:\w+ly\s+)?(?:adopted|approved))\b")
_LOST = re.compile(r"(?i)\b(?:fail(?:s|ed)|was\s+lost|defeated|withdrawn|did\s+not\s+(?:pass|carry)|not\s+carried)\b")
_MOTION = re.compile(r"(?i)\b(?:motion|moved|resolution)")
_TRADE = re.compile(r"(?i)\b(?:discount|refund|rebate|credit|contract|renewal|invoice|quote|deal)")
_WE_WILL = re.compile(r"(?i)\bwe\s+(?:will|shall|(?:have\s+)?(?:decided|chosen?))\s+(?!not\b|never\b|against\b)")
_LABEL = re.compile(r"@?(?:[\w.-]+ ){0,2}([\w.-]+):\s")
_Sentences = list[tuple[Block, Sentence]]


def find_decisions(page: Page, entries: list[Entry], stance: Polarity, found: Findings) -> None:
    """`stance` is that of the decision record's status, for its Decision section."""
    sentences = [(block, sentence) for block in page.blocks for sentence in block.sentences]
    taken = [(entry.start, entry.end) for entry in entries]
    # Nor does a label such as "Approved" decide anything but what is listed under it.
    labels = (block.under for block in page.blocks if block.under and block.under.kind == "label" and block.role)
    taken += [(one.start, one.end) for one in (*labels, *(one for one in page.blocks if is_header(page, one)))]
    taken += [(one.start, one.end) for one, after in pairwise(page.blocks) if one.kind == "label" and after.status]
    for entry in entries:
        if entry.kind != "task":
            taken.append(_add_marked(page, entry, sentences, stance, found))
    for n, (block, sentence) in enumerate(sentences):
        if block.kind == "heading" or any(start < sentence.end and sentence.start < end for start, end in taken):
            continue
        acts = [act for act in acts_in(page.plain, sentence) if not is_disowned(page, block, act.verb or act.start)]
        items = (
            [item for item in page.blocks if item.start > block.end][:40] if page.plain[sentence.end - 1] == ":" else []
        )
        items = list(takewhile(lambda item: item.kind == "item" and item.sentences, items))
        if acts and items and acts[-1].polarity != "proposed":
            taken += [_add_item(page, block, acts[-1], item, found) for item in items]
            continue
        for act in acts:
            spans = [(act.start, act.end), *(terms_after(page, block, sentences[n + 1 :]) if act is acts[-1] else [])]
            if not act.target and REFERS_BACK.search(page.plain, act.start, act.end):
                # Whoever opens the sentence is the one who asked.
                party = target_in(page.plain, sentence, sentence.start + 1, sentence.end, act.actors, common=False)
                act = act._replace(target=party)
            taken.append(_add(page, block, act, spans[0][0], spans, False, found))


def _add_item(page: Page, block: Block, act: Act, item: Block, found: Findings) -> Span:
    """One of the things in "Isbet approved the following:"."""
    first = item.sentences[0]
    target = target_in(page.plain, first, first.start, first.end, act.actors, common=act.type != "DECIDES")
    spans = [(sentence.start, sentence.end) for sentence in item.sentences]
    return _add(page, block, act._replace(target=target), first.start, spans, False, found)


def _add_marked(page: Page, entry: Entry, sentences: _Sentences, stance: Polarity, found: Findings) -> Span:
    start, end = entry.words
    inside = [(max(one.start, start), min(one.end, end)) for _, one in sentences if one.start < end and start < one.end]
    spans = [*inside[:-1], (inside[-1][0] if inside else start, end)]
    first, *later = (Sentence(*span, names_in(page.plain, *span)) for span in spans)
    act = marked_act(page.plain, first)
    if entry.block.role == "decision" and (act.type, act.polarity) == ("DECIDES", "denied"):
        # A record may open with what stays as it is, and only then say what is decided.
        chosen = (marked_act(page.plain, one) for one in later if _WE_WILL.search(page.plain, one.start, one.end))
        act = next((one for one in chosen if one.polarity == "affirmed"), act)
    approvals = (one for sentence in later for one in acts_in(page.plain, sentence) if one.type == "APPROVES")
    if act.type == "DECIDES" and (approval := next((one for one in approvals if one.actors and not one.target), None)):
        act = act._replace(type="APPROVES", polarity=approval.polarity, actors=approval.actors)
    if entry.kind == "approved":
        act = act._replace(type="APPROVES", polarity="affirmed", by_speaker=True)
    elif entry.kind == "rejected":
        act = act._replace(type="REJECTS", polarity="denied")
    elif entry.kind == "proposed":
        act = act._replace(polarity="proposed")
    elif entry.kind == "deferred":
        act = act._replace(type="DEFERS", polarity="affirmed")
    elif entry.kind == "void":
        act = act._replace(polarity="denied")
    elif entry.listed and entry.block.role == "decision" and stance != "affirmed":
        act = act._replace(polarity=stance)
    if "approver" in entry.cells:
        act = act._replace(actors=approvers(page, entry.cells["approver"]) or act.actors)
    elif "owner" in entry.cells and not act.actors and not is_answered_by_another(entry.block, entry.kind):
        act = act._replace(actors=names_in(page.plain, *entry.cells["owner"]))
    if "party" in entry.cells:
        act = act._replace(target=next(iter(names_in(page.plain, *entry.cells["party"])), act.target))
    if entry.block.kind == "row" and not act.target:
        act = act._replace(target=next((name for name in first.names if name not in act.actors), None))
    terms = terms_after(page, entry.block, [pair for pair in sentences if pair[1].start >= entry.end])
    span = _add(page, entry.block, act._replace(end=entry.end), entry.start, spans + terms, entry.listed, found)
    if entry.block.kind == "row":
        found.decisions[-1] = with_cells(page, entry.block, entry.words, found.decisions[-1])
    return span


def terms_after(page: Page, block: Block, later: _Sentences) -> list[Span]:
    """The sentences directly after a decision that only add to it: "Valid through Q3.", "Motion carried."."""
    spans = _resumed(page, block, later)
    if spans:
        return spans
    is_motion = _MOTION.search(page.plain, block.start, block.end)
    for other, (start, end, _) in later:
        if not (is_motion and ON_A_MOTION.match(page.plain, start, end)):
            is_field = ":" in page.plain[start : start + 14] and not other.speaker and other.kind != "heading"
            if not (other.turn == block.turn or is_field) or not ADDS_TERMS.match(page.plain, start, end):
                break
            if acts_in(page.plain, Sentence(start, end, [])):
                break
        spans.append((start, end))
    return spans


def _resumed(page: Page, block: Block, later: _Sentences) -> list[Span]:
    """The rest of a sentence that somebody broke into."""
    if not block.in_turn or not block.speaker or not later or later[0][0] is block:
        return []
    name = block.speaker.name
    rest = next((one for other, one in later[:4] if other.speaker and other.speaker.name == name), None)
    is_cut = DANGLING.search(page.plain[max(block.end - 40, block.start) : block.end])
    has_figure = rest and re.match(r"\W{0,3}\d|[a-z].{0,40}(?:\d|per ?cent)", page.plain[rest.start : rest.end])
    return [(rest.start, rest.end)] if rest and is_cut and has_figure else []


def _add(page: Page, block: Block, act: Act, start: int, spans: list[Span], listed: bool, found: Findings) -> Span:
    sentences = [readable(page.text[slice(*with_markup(page, *span))]) for span in spans]
    text, polarity = " ".join(sentences), act.polarity
    if polarity == "proposed" and _MOTION.search(page.plain, start, spans[-1][1]):
        polarity = "denied" if _LOST.search(text) else "affirmed" if _CARRIED.search(text) else polarity
    actors = [actor.mention(page.plain, "person") for actor in act.actors]
    is_theirs = act.by_speaker and is_own(page, block, act.verb or act.start) and not _is_relayed(page, block)
    if is_theirs and block.speaker and not actors:
        actors = [block.speaker]
    ends = [found.mention(actor) for actor in actors]
    customer = "organization" if _TRADE.search(sentences[0]) else None
    approved = act.type == "APPROVES" and polarity == "affirmed"
    start, end = with_markup(page, start, max(act.end, spans[-1][1]))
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


def _is_relayed(page: Page, block: Block) -> bool:
    """A line "Tavi: approved" inside a message tells of someone else's act."""
    label = _LABEL.match(page.plain, block.start, block.end) if block.in_turn else None
    if not label or marker_at(page.plain, block.start, block.end) or english.is_common(label[1]):
        return False
    return not re.search(r"\b[Ii]\b", page.plain[block.start : block.end])
