"""The stretches of a page that their author marked as a decision or a task, by a marker, a list or a table."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kg_pipeline.extract.blocks import Block, Page
from kg_pipeline.extract.talk.rows import cells_by_meaning, is_minuted, row_verdict
from kg_pipeline.text.blocks import Span
from kg_pipeline.text.columns import Verdict
from kg_pipeline.text.markers import BOT_STAMP, NOTHING, UNDO, MarkerKind, marker_at


class Entry(NamedTuple):
    kind: MarkerKind | Verdict
    block: Block
    start: int
    """Where the evidence starts, marker included."""
    words: Span
    """What it says."""
    end: int
    listed: bool = False
    """It has no marker of its own, but stands under a heading or a label."""
    cells: dict[str, Span] = {}  # noqa: RUF012
    """Its owner, due date and status, where these stand apart from its words."""


def marked_entries(page: Page) -> list[Entry]:
    entries: list[Entry] = []
    for block in page.blocks:
        if UNDO.match(page.plain, block.start, block.end):
            entries = entries[:-1] if entries and _is_last_command(page, entries[-1], block) else entries
        elif found := list(_by_row(page, block) if block.kind == "row" else _by_marker(page, block)):
            entries += found
        elif block.kind not in ("heading", "row"):
            _add_listed(page, block, entries)
    return [entry for entry in entries if not NOTHING.fullmatch(page.plain, *entry.words)]


def _is_last_command(page: Page, entry: Entry, undo: Block) -> bool:
    return not any(entry.end <= block.start < undo.start and page.plain[block.start] in "#!" for block in page.blocks)


def _end(page: Page, start: int, end: int) -> int:
    stamp = BOT_STAMP.search(page.text, start, end)
    return start + len(page.text[start : stamp.start() if stamp else end].rstrip(" \t\r\n*_"))


def _by_marker(page: Page, block: Block) -> Iterator[Entry]:
    starts = sorted({block.start, *(sentence.start for sentence in block.sentences[1:])})
    markers = [(at, marker) for at in starts if (marker := marker_at(page.plain, at, block.end))]
    for (at, marker), stop in zip(markers, [*(at for at, _ in markers[1:]), block.end], strict=False):
        end = _end(page, at, stop)
        # In the middle of talk, "proposal: …" is a turn of phrase.
        is_agenda_item = block.kind == "heading" and marker.kind == "proposed"
        if marker.end < end and (at == block.start or page.plain[at].isupper()) and not is_agenda_item:
            aside = {"owner": marker.aside} if marker.aside else {}
            yield Entry(marker.kind, block, at, (marker.end, end), end, block.role in ("decisions", "tasks"), aside)


def _by_row(page: Page, block: Block) -> Iterator[Entry]:
    found = cells_by_meaning(page, block)
    if "what" in found and block.role in ("tasks", "decisions"):
        found.setdefault("task" if block.role == "tasks" else "decided", found["what"])
    end = _end(page, block.start, block.end)
    if "task" in found and is_minuted(block, found):
        own = {"owner": found.get("owner", found.get("approver")), "due": found.get("due", found.get("date"))}
        yield Entry("task", block, block.start, found["task"], end, True, found | {k: v for k, v in own.items() if v})
    if verdict := row_verdict(page, block, found):
        words = found.get("decided") or found.get("what") or (block.start, end)
        yield Entry(verdict, block, block.start, words, end, True, found)


def _add_listed(page: Page, block: Block, entries: list[Entry]) -> None:
    words = page.plain[block.start : block.end].strip()
    end = _end(page, block.start, block.end)
    last = entries[-1] if entries else None
    is_nested = bool(last and block.under and last.start <= block.under.end and block.under.start < last.end)
    is_decision = block.role in ("decision", "decisions", "approvals") and block.checkbox is None
    if last and last.kind != "task" and _goes_on(page, last, block, is_nested):
        entries[-1] = last._replace(words=(last.words[0], end), end=end)
    elif (block.kind == "label" and not (is_decision and len(words.split()) > 3)) or len(words.split()) < 2:
        return
    elif block.checkbox is not None or (block.role == "tasks" and not is_nested and _is_action(block, words)):
        entries.append(Entry("task", block, block.start, (block.start, end), end, True))
    elif block.status:
        entries.append(Entry(block.status, block, block.start, (block.start, end), end, True))
    elif is_decision and not block.named and not words.endswith("?") and not re.match(r"\w+:\s", words):
        if block.indent and len(words.split()) < 4 and words.istitle():
            return
        kind: MarkerKind | Verdict = "approved" if block.role == "approvals" else "decided"
        entries.append(Entry(kind, block, block.start, (block.start, end), end, True))


def _goes_on(page: Page, last: Entry, block: Block, is_nested: bool) -> bool:
    """A decision takes in the list that it introduces, and a record's Decision section is one decision."""
    if block.named or block.checkbox is not None or block.role == "tasks":
        return False
    if is_nested:
        return True
    is_adjacent = not any(last.end <= other.start < block.start for other in page.blocks)
    return is_adjacent and last.listed and block.role == "decision" and "item" not in (last.block.kind, block.kind)


def _is_action(block: Block, words: str) -> bool:
    """Under "Action items", prose is a task only if it reads like one."""
    if block.kind == "item":
        return not words.endswith(":") and not (len(words.split()) < 4 and words.istitle())
    return bool(block.named or re.match(r"(?:\S+\s+){1,3}(?:to|will|[-–—])\s", words) or len(block.sentences) == 1)
