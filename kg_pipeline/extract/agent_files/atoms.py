"""The keyless extractor: a section split into rules that each stand alone."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kg_pipeline.extract.extractor import Extractor, View
from kg_pipeline.schema.documents import Chunk, Document
from kg_pipeline.schema.findings import Findings, Memory
from kg_pipeline.schema.memories import (
    INSTRUCTIONS,
    LONGEST,
    LONGEST_CODE,
    PATH_SEPARATOR,
    SHORTEST,
    MemoryType,
    has_code,
)
from kg_pipeline.sources.formats.agent_file import instruction_lines
from kg_pipeline.text.blocks import Block, Span, blocks_of, sentences_in
from kg_pipeline.text.markdown import BULLET, Line

_INLINE_CODE = re.compile(r"`[^`]+`")
_CLOSED = re.compile(r"[.!?:。！？：][*_]*\s*$")
_BOLD_START = re.compile(r"\s*\*\*[^*]+(?::\*\*|\*\*:)")
_WRAPPED = 60
"""A shorter line was ended by its author, not by the margin."""


_CLAUSE = r"(?:^|[.:;,(—–]\s*|\s-\s+|\b(?:and|but|so|please|you|we)\s+)"
_FORBIDS = re.compile(
    rf"{_CLAUSE}(?:never|do not|don['’]?t|avoid)\b|^no\s|\b(?:must|should|shall) ?(?:not|never|n['’]t)\b"
    r"|\b(?:is|are) (?:forbidden|prohibited|banned|not allowed)\b",
    re.IGNORECASE,
)
_BAD_HEADING = re.compile(r"(?i)\W*(?:never|do not|don['’]?ts?|(?:things to )?avoid|anti-?patterns?|forbidden)\W*")
_VERBS = (
    "add always ask build call check commit consider create document ensure explain export favor favour fix follow "
    "format implement include inspect install keep maintain make mention mock open place prefer preserve push put read "
    "rebase register remove report review run set sign squash start store tag treat update use validate verify wrap "
    "write"
)
_INSTRUCTS = re.compile(
    rf"{_CLAUSE}(?:{'|'.join(_VERBS.split())})\s(?!(?:is|are|of)\b)|\b(?:must|should|needs? to|ha(?:ve|s) to)\b",
    re.IGNORECASE,
)
_COMMANDS = re.compile(r"(?:```|~~~)(?:ba|z|power)?sh(?:ell)?\b|```console|(?i:\b(?:run|install|build)\b)")

_LONGEST_LEAD = 140
_LEANS_BACK = re.compile(
    r"(?:It|Its|They|Their|This|These|That|Those|Otherwise|Then|Also|But|So|Same|Especially|For example|Exceptions?"
    r"|If (?:so|not|it|that|such))\b(?! (?:project|repo|repository|file|library)\b)|(?s:.*)\binstead\b(?! of)"
)
_TOPIC = re.compile(r"\*\*[^*]{1,60}(?::\*\*|\*\*:)")
_INTRODUCES = re.compile(r"[:：][*_]*$|^\*\*[^*]+\*\*$")
_RULER = re.compile(r"[\s|:-]+")


def type_of(text: str, section: str) -> MemoryType:
    prose = re.sub(r"`[^`]*`", "X", re.split(r"```|~~~", text)[0]).replace("*", "")
    if _FORBIDS.search(prose) or _BAD_HEADING.fullmatch(section.rpartition(PATH_SEPARATOR)[2]):
        return "anti_pattern"
    return "procedural" if _INSTRUCTS.search(prose) or (has_code(text) and _COMMANDS.search(text)) else "semantic"


class _Atom(NamedTuple):
    text: str
    start: int
    end: int


class _Lead(NamedTuple):
    """What the items below need in front of them."""

    words: str
    indent: int


class Atoms(Extractor):
    method = "patterns"
    model = "atoms"
    version = "1"

    def view(self, document: Document, chunk: Chunk) -> View | None:
        return (chunk.text, section_path(chunk)) if document.format == INSTRUCTIONS else None

    def extract(self, view: View) -> Findings:
        text, section = view
        found = Findings()
        for words, start, end in _atoms(text):
            if not any(map(str.isalnum, words)):
                continue
            if len(words) < SHORTEST:
                words = f"{section[-_LONGEST_LEAD:] or 'Instruction'}: {words}"
            if len(words) < SHORTEST:
                words = f"Instruction, {words}"
            found.memories.append(Memory(words, section, type_of(words, section), start, end))
        return found


def section_path(chunk: Chunk) -> str:
    return PATH_SEPARATOR.join(title for _, title in chunk.headings)


def _atoms(text: str) -> Iterator[_Atom]:
    blocks = [block for block in blocks_of(instruction_lines(text), _block_at) if block.kind != "heading"]
    for block in blocks:
        block.end = block.start + len(text[block.start : block.end].rstrip())
    leads: list[_Lead] = []
    header: list[str] = []
    caption = ""
    # Words that only ride in front of the next atom are part of its span.
    carried: int | None = None
    for at, block in enumerate(blocks):
        after = blocks[at + 1] if at + 1 < len(blocks) else None
        if block.kind != "code":
            # A paragraph leads the items level with it; an item, only those below it.
            depth = block.indent if block.kind == "item" else block.indent - 1
            leads = [lead for lead in leads if lead.indent < depth]
        lead = _joined(leads)
        held: Span | None = None
        if block.kind == "code":
            atoms, caption = list(_code(text, block, caption)), ""
        elif block.kind == "row":
            row = text[block.start : block.end]
            cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", row.strip("|"))]
            atoms = []
            if after and after.kind == "row" and _RULER.fullmatch(text, after.start, after.end):
                header, held = [cell[: 2 * LONGEST] for cell in cells], (block.start, block.end)
            elif not _RULER.fullmatch(row):
                atoms = _row(text, block, header, cells)
        else:
            header, spans = [], _statements(text, block)
            last = _plain(text[slice(*spans[-1])]) if spans else ""
            if last and after and after.kind == "code" and len(last) <= LONGEST:
                caption, held = f"{lead} {last}".strip(), spans.pop()
            elif last and after and after.kind == "item" and len(last) <= _LONGEST_LEAD:
                introduces = bool(_INTRODUCES.search(last))
                if after.indent > block.indent if block.kind == "item" else introduces:
                    words = last if last.endswith((":", "：", ".")) else f"{last}:"
                    leads.append(_Lead(words, block.indent - (block.kind != "item")))
                    held = spans.pop() if introduces else None
            atoms = list(_prose(text, block, spans, lead))
        if atoms and carried is not None:
            atoms[0], carried = atoms[0]._replace(start=carried), None
        if held and carried is None:
            carried = held[0]
        yield from atoms


def _block_at(line: Line, before: Line, above: Block | None) -> Block | None:
    indent = len(line.text) - len(line.text.lstrip())
    if above:
        # Many files have a rule a line, with no bullet and no full stop.
        is_own_line = len(before.text) < _WRAPPED and line.text[:1].isupper()
        is_after_item = above.kind == "item" and not indent and _CLOSED.search(before.text)
        if not (is_own_line or is_after_item or _BOLD_START.match(line.text)):
            return None
    if line.kind == "item" and (bullet := BULLET.match(line.text)):
        return Block(line.start + bullet.end(), line.end, "item", indent)
    return Block(line.start + indent, line.end, "text" if line.kind == "item" else line.kind, indent)


def _joined(leads: list[_Lead]) -> str:
    """The nearest leads that leave room for the rule itself."""
    words = ""
    for lead in reversed(leads):
        if len(more := f"{lead.words} {words}".rstrip()) > _LONGEST_LEAD:
            break
        words = more
    return words


def _statements(text: str, block: Block) -> list[Span]:
    """A list item is its author's own unit, so it stays whole if it can."""
    spans: list[Span] = []
    is_whole = block.kind == "item" and block.end - block.start <= LONGEST - _LONGEST_LEAD
    # No stop in code ends a sentence, and bold marks close one as quotation marks do.
    words = _INLINE_CODE.sub(lambda code: "X" * len(code[0]), text[block.start : block.end]).replace("*", "'")
    for start, end in sentences_in(words, block.start):
        if spans and end - spans[-1][0] <= LONGEST:
            is_scrap = min(end - start, spans[-1][1] - spans[-1][0]) < SHORTEST
            if is_whole or (is_scrap and not text.endswith(":", start, end)) or _LEANS_BACK.match(text[start:end]):
                start = spans.pop()[0]
        spans.append((start, end))
    return spans


def _prose(text: str, block: Block, spans: list[Span], lead: str) -> Iterator[_Atom]:
    topic = _TOPIC.match(text, block.start, block.end)
    for span in spans:
        front = f"{lead} {_plain(topic[0])}".strip() if topic and span[0] > block.start else lead
        for start, end in _cut_to(text, *span, LONGEST - len(front) - bool(front), ("; ", ", ", " ", "\n")):
            if words := _plain(text[start:end]):
                yield _Atom(f"{front} {words}".strip(), start, end)


def _row(text: str, block: Block, header: list[str], cells: list[str]) -> list[_Atom]:
    names = header if len(header) == len(cells) else [""] * len(cells)
    words = _plain("; ".join(f"{name}: {cell}" if name else cell for name, cell in zip(names, cells, strict=True)))
    if len(words) <= LONGEST:
        return [_Atom(words, block.start, block.end)]
    return list(_prose(text, block, [(block.start, block.end)], ""))


def _code(text: str, block: Block, caption: str) -> Iterator[_Atom]:
    """Each part of a long block has the caption and the fences again."""
    opening, _, rest = text[block.start : block.end].partition("\n")
    fence = "~~~" if "~~~" in opening else "````" if "````" in opening else "```"
    body = re.sub(rf"(?:^|\n)[ \t>]*{fence[0]}{{3,}}\Z", "", rest)
    if not body.strip():
        yield from [_Atom(caption[-LONGEST:], block.start, block.end)] if caption else []
        return
    top, first = f"{caption}\n{opening.lstrip('> ')[:40]}".lstrip(), block.start + len(opening) + 1
    last = first + len(body)
    for start, end in _cut_to(text, first, last, LONGEST_CODE - len(top) - len(fence) - 2, ("\n\n", "\n", " ")):
        if code := re.sub(rf"(?m)^ {{0,{block.indent}}}", "", text[start:end]).strip("\n").rstrip():
            span = block.start if start == first else start, block.end if end == last else end
            yield _Atom(f"{top}\n{code}\n{fence}", *span)


def _cut_to(text: str, start: int, end: int, room: int, breaks: tuple[str, ...]) -> Iterator[Span]:
    """Stretches that fit, parted at the first kind of break that leaves neither side tiny."""
    while end - start > room:
        latest = min(start + room, end - room // 5)
        places = (text.rfind(mark, start + room // 3, latest) for mark in breaks)
        at = next((place + 1 for place in places if place >= 0), latest)
        yield start, at
        start = at
    yield start, end


def _plain(words: str) -> str:
    """On one line, without the bold marks, which cost tokens; those inside code are globs."""
    words = re.sub(r"(?m)^[ \t]*> ?", "", words)
    return " ".join(re.sub(r"(`[^`]*`)|(?<![\w/*])\*\*(?=[^\s/.])((?s:.+?))\*\*", r"\1\2", words).split())
