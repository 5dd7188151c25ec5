"""Every amount and percentage with its sentence, logged as the approval that it might be. None is a decision yet."""

import re

from kg_pipeline.extract import blocks, terms
from kg_pipeline.extract.extractor import Extractor, View, read_turns, view_of_talk
from kg_pipeline.schema.documents import Chunk, Document
from kg_pipeline.schema.findings import Decision, Findings
from kg_pipeline.text import markdown, quantities, spending

_MAY_HAVE_ONE = re.compile(
    r"(?i)\d|cent|thousand|hundred|illion|grand|lakh|crore|figure|half|quarter|third|dollar|euro|pound|buck|\soff\b"
)
_CONTEXT = 200


class Amounts(Extractor):
    method = "amounts"
    version = "1"
    model = f"kg-amounts-{version}"

    def view(self, document: Document, chunk: Chunk) -> View | None:
        if not (_MAY_HAVE_ONE.search(chunk.text) and quantities.read_quantities(chunk.text, loosely=True).written):
            return None
        return view_of_talk(document, chunk)

    def extract(self, view: View) -> Findings:
        text, lead, turns, setting = view
        found = Findings()
        page, spoken = blocks.shared_page(text, lead, None, turns), read_turns(turns)
        for block in page.blocks:
            opening, closing = next(
                (one[:2] for one in spoken if one.start <= block.start < one.end), (block.start, block.end)
            )
            for start, end, _ in block.sentences:
                around = (
                    page.plain[max(opening, start - _CONTEXT) : start],
                    page.plain[end : min(closing, end + _CONTEXT)],
                )
                if _MAY_HAVE_ONE.search(page.plain, start, end) and not blocks.is_disowned(page, block, start + 1):
                    _add(page, block, (start, end), around, bool(setting), found)
        return found


def _add(
    page: "blocks.Page",
    block: "blocks.Block",
    span: tuple[int, int],
    around: tuple[str, str],
    is_spoken: bool,
    found: Findings,
) -> None:
    start, end = blocks.with_markup(page, *span)
    said, is_message = markdown.readable(page.text[start:end]), block.in_turn and not is_spoken
    figures = quantities.read_quantities(said)
    if not figures.written and not is_spoken and (is_message or spending.speaks_of_money(said)):
        figures = quantities.read_quantities(said, loosely=True)
    if not figures.written:
        return
    score = spending.commitment(said, *around, figures, is_message=is_message)
    if not blocks.is_own(page, block, span[0] + 1):
        score = min(score, spending.LIKELY)
    # In a call, "a cost of 20,000" is as often gas, bytes or cycles.
    if is_spoken and figures.percent is None and not figures.currency and score < spending.DONE:
        score = spending.FOREIGN
    context = terms.context_of([said])
    context["quantitative_data"] = "; ".join(figures.written)
    found.decisions.append(
        Decision(
            src=found.mention(block.speaker) if block.speaker else None,
            tgt=None,
            relation_type="APPROVES",
            polarity="affirmed",
            text=said,
            start=start,
            end=end,
            confidence_score=score,
            **context,
        )
    )
