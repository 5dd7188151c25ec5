"""What the other cells of a table's row say of its decision: its status, its amount, who gave it and when."""

import re
from dataclasses import replace

from kg_pipeline.extract.blocks import Block, Page, cells
from kg_pipeline.extract.phrases import Phrase, names_in
from kg_pipeline.extract.terms import context_of
from kg_pipeline.schema.findings import Decision
from kg_pipeline.text.blocks import Span
from kg_pipeline.text.columns import (
    Verdict,
    is_status,
    meaning_of,
    names_columns,
    objection_in,
    plain_status,
    verdict_of,
    with_unit,
)
from kg_pipeline.text.date_forms import dates_in
from kg_pipeline.text.markdown import readable
from kg_pipeline.text.markers import NOTHING
from kg_pipeline.text.numerals import ILLEGIBLE
from kg_pipeline.text.quantities import read_quantities

_ONLY_YES_OR_NO = re.compile(r"yes|no?|y|true|false")
_OF_APPROVAL = re.compile(r"approv|decision|sign.?off")
_NOBODY = re.compile(r"(?i)no(?:body| one)?|none yet")
_REFUSED = re.compile(r"(?:rejected|declined|denied)(?: by| on)?\W*")
_BY_WEIGHT = ("rejected", "void", "deferred", "proposed", "approved", "decided", None)
_FIGURE = re.compile(r"(?i)\d|illegible|hundred|thousand|illion")
_FORMULA_ERROR = re.compile(r"#(?:[A-Z/0]+[!?]|N/A|##+)|Err:\d{3}")
_TERMS = ("granted", "amount", "percent", "terms", "reason")


def is_header(page: Page, block: Block) -> bool:
    """Of a log or a list. It states nothing, though it may have "Approved by" in it."""
    return block.kind == "row" and not block.columns and names_columns([one for _, _, one in _cells(page, block)])


def is_in_log(page: Page, block: Block) -> bool:
    """Its cells go with the header above them, and not with their neighbours as a form's do."""
    return is_header(page, block) or names_columns(block.columns)


def _cells(page: Page, block: Block) -> list[tuple[str, Span, str]]:
    """Each with its header and its words."""
    spans = cells(page.plain, block.start, block.end)
    headers = [*block.columns, *[""] * len(spans)]
    return [(header, span, page.plain[slice(*span)]) for header, span in zip(headers, spans, strict=False)]


def cells_by_meaning(page: Page, block: Block) -> dict[str, Span]:
    found: dict[str, Span] = {}
    for header, span, words in _cells(page, block):
        meaning = meaning_of(header)
        if meaning == "decided" and _is_verdict(words, block):
            meaning = "status"
        if meaning and not NOTHING.fullmatch(words):
            found.setdefault(meaning, span)
    return found


def _is_verdict(words: str, block: Block) -> bool:
    """Of a cell under "Outcome" beside "Decision", or under "Decision" beside "Request"."""
    start = " ".join(words.split()[:2])
    is_waiting = words.count(" ") < 5 and (objection_in(start) == "proposed" or start.casefold() == "on hold")
    return is_status(words) or (is_waiting and "what" in map(meaning_of, block.columns))


def _status(page: Page, block: Block) -> tuple[str, str]:
    """The header and the words of the cell that says what became of the row. A no in any outweighs a yes."""
    is_of_approvals = any(map(_OF_APPROVAL.search, block.columns))
    said, hints = [], []
    for header, _, cell in _cells(page, block):
        meaning, words, objection = meaning_of(header), plain_status(cell), objection_in(cell)
        if NOTHING.fullmatch(words) and not objection:
            continue
        if meaning == "status" or (meaning == "decided" and _is_verdict(words, block)):
            is_of_work = not is_of_approvals or header.startswith(("done", "complete"))
            said += [] if is_of_work and _ONLY_YES_OR_NO.fullmatch(words) else [(header, words)]
        elif meaning == "approver" and (objection or _NOBODY.fullmatch(words)):
            hints.append((header, words if objection else "pending"))
        elif is_of_approvals and _REFUSED.fullmatch(header):
            hints += [] if re.fullmatch(r"no?|false|0", words) else [(header, "rejected")]
        elif is_of_approvals and not meaning and objection and is_status(words):
            # Under any other header, it may be a payment that is pending.
            hints += [(header, words)] if objection != "proposed" or header in ("result", "stage") else []
    said = said or hints + ([("", block.status)] if block.status and any(map(meaning_of, block.columns)) else [])
    # A ticket stays open after its request is approved.
    return min(
        said, key=lambda one: (one[1] in ("open", "new"), _BY_WEIGHT.index(verdict_of(one[1]))), default=("", "")
    )


def is_minuted(block: Block, found: dict[str, Span]) -> bool:
    """A table of a program's actions or a test's outcomes has a log's headers too, but nobody answers for its rows."""
    return bool(block.role) or not found.keys().isdisjoint(("owner", "approver", "due", "date"))


def row_verdict(page: Page, block: Block, found: dict[str, Span]) -> Verdict | None:
    """None unless the row is a decision, a proposal or a rejection."""
    meanings = [*map(meaning_of, block.columns)]
    label, status = _status(page, block)
    verdict = verdict_of(status)
    is_signed = any(
        re.match("approved|authori|signed", header) and span == found.get("approver")
        for header, span, _ in _cells(page, block)
    )
    minuted = is_minuted(block, found)
    is_log = any(header.startswith("decision") for header in block.columns) or (minuted and "decided" in meanings)
    if "task" in found:
        if "decided" not in found or not minuted:
            return None
        # The status is the task's, unless it speaks of a decision.
        is_own = verdict in ("approved", "rejected") or _OF_APPROVAL.search(f"{label} {status}")
        return (verdict or "proposed") if is_own or status.startswith("propos") else "decided"
    if "decided" in found and (is_log or minuted):
        if not status:
            return "approved" if is_signed else "proposed" if "status" in meanings else "decided"
        # What is not known to be a yes is none.
        return "approved" if verdict == "decided" and is_signed else verdict or "proposed"
    has_matter = not found.keys().isdisjoint(("what", "party", "granted", "amount", "percent"))
    if verdict in ("approved", "rejected"):
        # "No-go" or "Granted" alone may be said of anything.
        is_plain = status in ("approved", "rejected", "declined")
        return verdict if is_plain or is_log or "approver" in meanings or has_matter else None
    if has_matter and (is_log or "approver" in meanings or block.status):
        if is_signed and (verdict == "decided" or not status):
            return "approved"
        # A request is closed when it is refused, too.
        return "proposed" if status == "closed" else verdict or "proposed"
    return None


def approvers(page: Page, cell: Span) -> list[Phrase]:
    """As in a form, a post or an address stands for whoever has it. "Grant Orrel" starts no sentence."""
    words = page.plain[slice(*cell)]
    if _NOBODY.fullmatch(words) or objection_in(words):
        return [name for name in names_in(page.plain, *cell) if not verdict_of(page.plain[name.start : name.end])]
    is_one = re.fullmatch(r"[A-Z][a-z]+ [A-Z][a-z]+|[A-Z]{2,4}|\S+@\S+", words)
    return [Phrase(*cell)] if is_one else names_in(page.plain, *cell)


def is_answered_by_another(block: Block, verdict: str) -> bool:
    """Than the row's owner, who has asked for it or must carry it out."""
    is_judged = block.kind == "row" and verdict in ("approved", "rejected")
    return is_judged or "approver" in map(meaning_of, block.columns)


def with_cells(page: Page, block: Block, words: Span, decision: Decision) -> Decision:
    """The decision, whose own `words` are one cell or the whole row, with the terms that the other cells give."""
    row = [
        (head, span, ILLEGIBLE if _FORMULA_ERROR.fullmatch(cell) else cell) for head, span, cell in _cells(page, block)
    ]
    row = [one for one in row if not NOTHING.fullmatch(one[2])]
    given = {meaning_of(header): (header, cell) for header, _, cell in reversed(row)}
    figures = []
    sums = [(head, cell) for head, _, cell in row if meaning_of(head) in ("granted", "amount") and _FIGURE.search(cell)]
    if amount := min(sums, key=lambda one: _rank_of_sum(one[0]), default=None):
        figures.append(("Amount", with_unit(*amount, given.get("currency", ("", ""))[1])))
    if "percent" in given:
        label = "Discount" if "discount" in given["percent"][0] else "Share"
        figures.append((label, with_unit(*given["percent"], "%")))
    # Numbers are read from a decision's text.
    stated = read_quantities(decision.text).written
    text = "; ".join([decision.text, *(f"{label}: {figure}" for label, figure in figures if figure not in stated)])
    terms = [one for one in row if meaning_of(one[0]) in _TERMS and not words[0] <= one[1][0] < words[1]]
    context = context_of([f"{text}.", *(f"{head}: {cell}." for head, _, cell in terms if meaning_of(head) == "terms")])
    context["supporting_sentences"] = [decision.text, *(readable(page.text[slice(*span)]) for _, span, _ in terms)]
    context["decision_trace"] = given["reason"][1] if "reason" in given else decision.decision_trace
    day = next(iter(dates_in(given["date"][1])), None) if "date" in given else None
    return replace(decision, text=text, decided_at=day[0] if day else decision.decided_at, **context)


def _rank_of_sum(header: str) -> tuple[bool, ...]:
    """A total is what the row commits, and a budget may be all that there is to spend."""
    return meaning_of(header) != "granted", "total" not in header or "budget" in header, "budget" in header
