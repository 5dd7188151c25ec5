"""What the other cells of a table's row say of its decision: its status, its amount, who gave it and when."""

import re
from dataclasses import replace

from kg_pipeline.extract.blocks import Block, Page, cells
from kg_pipeline.extract.terms import context_of
from kg_pipeline.schema.findings import Decision
from kg_pipeline.text.blocks import Span
from kg_pipeline.text.columns import Verdict, meaning_of, names_columns, verdict_of
from kg_pipeline.text.date_forms import dates_in
from kg_pipeline.text.markdown import readable
from kg_pipeline.text.markers import NOTHING
from kg_pipeline.text.quantities import read_quantities

_BARE = re.compile(r"\d[\d,.' ]*")
_UNIT = re.compile(r"[$€£¥%]|(?<=[(\[ _])[a-z]{3}(?=[)\]]|$)")
_SCALE = re.compile(r"\b(?:(?P<thousand>k|000s?|thousands?)|(?P<million>mn?|millions?))\b")
_ONLY_YES_OR_NO = re.compile(r"(?i)yes|no?|y|true|false")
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
        # "Outcome" beside "Decision", or "Decision" beside "Request".
        if meaning == "decided" and len(words.split()) < 3 and _is_verdict(words):
            meaning = "status"
        if meaning and not NOTHING.fullmatch(words):
            found.setdefault(meaning, span)
    return found


def _is_verdict(words: str) -> bool:
    """As "Not approved" is, and "Open office" is not."""
    return bool(verdict_of(words)) and not verdict_of(words.rpartition(" ")[0])


def row_verdict(page: Page, block: Block, found: dict[str, Span]) -> Verdict | None:
    """None unless the row is a decision, a proposal or a rejection."""
    meanings = [*map(meaning_of, block.columns)]
    status = page.plain[slice(*found.get("status", (0, 0)))]
    verdict = verdict_of(status)
    is_signed = any(
        re.match("approved|authori|signed", header) and span == found.get("approver")
        for header, span, _ in _cells(page, block)
    )
    # A table of a program's actions or a test's outcomes has such headers too, but nobody answers for its rows.
    is_minuted = block.role or not found.keys().isdisjoint(("owner", "approver", "due", "date"))
    is_log = any(header.startswith("decision") for header in block.columns) or (is_minuted and "decided" in meanings)
    if _ONLY_YES_OR_NO.fullmatch(status) and not any(re.match("approv|decision", one) for one in block.columns):
        verdict, status = None, ""
    if "task" in found:
        # The status is the task's.
        is_own = verdict in ("approved", "rejected") or status.casefold().startswith("propos")
        return (verdict if is_own else "decided") if "decided" in found and is_minuted else None
    if "decided" in found and (is_log or is_minuted):
        if not status:
            return "approved" if is_signed else "proposed" if "status" in meanings else "decided"
        # What is not known to be a yes is none.
        return "approved" if verdict == "decided" and is_signed else verdict or "proposed"
    has_matter = not found.keys().isdisjoint(("what", "party", "granted", "amount", "percent"))
    if verdict in ("approved", "rejected"):
        # "No-go" or "Granted" alone may be said of anything.
        is_plain = status.casefold() in ("approved", "rejected", "declined")
        return verdict if is_plain or is_log or "approver" in meanings or has_matter else None
    if has_matter and (is_log or "approver" in meanings):
        return "approved" if is_signed and (verdict == "decided" or not status) else verdict or "proposed"
    return None


def with_cells(page: Page, block: Block, words: Span, decision: Decision) -> Decision:
    """The decision, whose own `words` are one cell or the whole row, with the terms that the other cells give."""
    row = [(header, span, cell) for header, span, cell in _cells(page, block) if not NOTHING.fullmatch(cell)]
    given = {meaning_of(header): (header, cell) for header, _, cell in reversed(row)}
    figures = []
    if amount := given.get("granted") or given.get("amount"):
        figures.append(("Amount", _figure(*amount, given.get("currency", ("", ""))[1])))
    if "percent" in given:
        figures.append(("Discount" if "discount" in given["percent"][0] else "Share", _figure(*given["percent"], "%")))
    # Numbers are read from a decision's text.
    stated = read_quantities(decision.text).written
    text = "; ".join([decision.text, *(f"{label}: {figure}" for label, figure in figures if figure not in stated)])
    terms = [one for one in row if meaning_of(one[0]) in _TERMS and not words[0] <= one[1][0] < words[1]]
    context = context_of([f"{text}.", *(f"{head}: {cell}." for head, _, cell in terms if meaning_of(head) == "terms")])
    context["supporting_sentences"] = [decision.text, *(readable(page.text[slice(*span)]) for _, span, _ in terms)]
    context["decision_trace"] = given["reason"][1] if "reason" in given else decision.decision_trace
    day = next(iter(dates_in(given["date"][1])), None) if "date" in given else None
    return replace(decision, text=text, decided_at=day[0] if day else decision.decided_at, **context)


def _figure(header: str, value: str, usual: str) -> str:
    """With the unit that its header, or else its row, gives to a bare number."""
    if not _BARE.fullmatch(value):
        return value
    named = _UNIT.search(header)
    unit = named[0].upper() if named else usual
    if unit == "%":
        # A spreadsheet exports 20% as 0.2.
        is_fraction = not named and re.fullmatch(r"0[.,]\d+", value)
        return f"{float(value.replace(',', '.')) * 100:g}%" if is_fraction else f"{value}%"
    if scale := _SCALE.search(header):
        value += f" {scale.lastgroup}"
    return f"{unit}{value}" if unit in tuple("$€£¥") else f"{value} {unit}".strip()
