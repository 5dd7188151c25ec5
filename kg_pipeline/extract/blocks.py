"""A chunk as the patterns read it: blocks (paragraphs, items, turns, rows), each with its speaker and section."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import NamedTuple

from kg_pipeline.extract.extractor import QUOTED, read_turns, speaker_of
from kg_pipeline.extract.phrases import Phrase, names_in
from kg_pipeline.schema.documents import Spoken
from kg_pipeline.schema.findings import Mention
from kg_pipeline.text import english
from kg_pipeline.text.blocks import Block as TextBlock
from kg_pipeline.text.blocks import Span, blanked, blocks_of, sentences_in
from kg_pipeline.text.markdown import BULLET, Line, lines_of, unmarked, without_code
from kg_pipeline.text.markers import STATUSES, Role, Status, marker_at, role_of
from kg_pipeline.text.speakers import TIMESTAMP, speaker_at

_QUOTING = re.compile(r"[ \t>]*")
_CHECKBOX = re.compile(r"\s*(?:\[([ xX/-]?)\]|[☐☑☒✅])\ufe0f?\s+")
_ELLIPSIS = re.compile(r"\s*(?:…|\.\.\.?)\s*")
_FIELD = re.compile(r"\s*[^\W\d][\w ()/-]{0,30}:\s")
_HEADING_MARK = re.compile(r"\s*#{1,6}\s+(?:[\d.]+\s+)?")
_DISOWNS = re.compile(
    r"(?i)(?:(?:\b(?:never|not|who)|n['’]t) (?:ever )?(?:wr[io]te|sa(?:y|id)|sen[dt]|post(?:ed)?)"
    r"|\b(?:scam|fake|forged|phishing|spam))\b[^.!]{0,40}$"
)
_QUOTATION = re.compile(r'"[^"]{8,}"|“[^”]{8,}”|„[^“”]{8,}[“”]|«[^»]{8,}»')
_INTRODUCES = re.compile(r"(?<!\bI )\b(?:wrote|writes|said|says|replied|reads):\s*$")
_RULE = re.compile(r"[ \t\r]*\n[ \t]*\|[ :]*-+[ :]*\|")
"""The line under a header. After an empty line, it shows that another table starts."""
_WRAPPED = 55
"""A line at least this long may have been wrapped."""


class Sentence(NamedTuple):
    start: int
    end: int
    names: list[Phrase]


@dataclass
class Block(TextBlock):
    """It starts after any time and speaker too."""

    speaker: Mention | None = None
    turn: int = 0
    """Shared by blocks that go on from one another with no break."""
    role: Role | None = None
    under: "Block | None" = None
    """The label, or the item, that it is listed under."""
    checkbox: str | None = None
    columns: list[str] = field(default_factory=list)
    """For a table's row, the header's cells."""
    sentences: list[Sentence] = field(default_factory=list)
    in_turn: bool = False
    """The document itself says who is speaking, so nothing in the words does."""
    is_quoted: bool = False

    @property
    def named(self) -> Mention | None:
        """The speaker, if only a name at the start of a line says so. In a list, that may be a task's owner."""
        return None if self.in_turn else self.speaker

    @property
    def status(self) -> Status | None:
        """What a title such as "Rejected" makes of it. Longer prose and talk under one speak for themselves."""
        is_line = self.kind == "text" and len(self.sentences) == 1 and not self.speaker and not self.in_turn
        return STATUSES.get(self.role) if is_line or self.kind in ("item", "row") else None


class Page(NamedTuple):
    text: str
    plain: str
    """The text with markup and code blanked, at the same offsets."""
    blocks: list[Block]
    quotes: list[Block]
    """What speakers quote of others. It states nothing here, but may be what they answer."""


def read_page(text: str, lead: str = "", role: Role | None = None, turns: Sequence[Spoken] = ()) -> Page:
    """`lead` is the line that the text continues, and `role` what its heading announces."""
    # Each turn is read by itself, so that a list or an open code fence ends with the message that has it.
    plain, blocks = "", list[Block]()
    for start, end, turn in _stretches(text, turns):
        lines = _lines(text[start:end], "" if start else lead, start)
        plain = plain.ljust(start - 1) + ("\n" if start else "") + unmarked(without_code(lines[1:]))
        blocks += _blocks(text, plain, lines, None if turn and start else role, turn)
    quotes = [block for block in blocks if block.in_turn and block.is_quoted]
    own = [block for block in blocks if not (block.in_turn and block.is_quoted)]
    return Page(text, plain.ljust(len(text)), own, quotes)


@lru_cache(maxsize=16)
def shared_page(text: str, lead: str, role: Role | None, turns: str) -> Page:
    """Of a view. The extractors read each chunk one after another, so none of them may change this."""
    return read_page(text, lead, role, read_turns(turns))


def is_own(page: Page, block: Block, at: int) -> bool:
    """Whether the speaker says this themselves, and does not repeat it in quotation marks or after "Isbet wrote:"."""
    if _INTRODUCES.search(page.plain, max(block.start - 40, 0), block.start) and not block.named:
        return False
    quotation = _quotation_at(page, block, at)
    # Minutes put all that somebody said in quotation marks.
    if quotation and quotation.start() == block.start:
        return not block.in_turn or not page.plain[quotation.end() : block.end].strip(" .")
    return not quotation


def is_disowned(page: Page, block: Block, at: int) -> bool:
    """Whether this is in a quotation that the words before it deny or question."""
    opening = quotation.start() if (quotation := _quotation_at(page, block, at)) else block.start
    return bool(_DISOWNS.search(page.plain, max(block.start, opening - 80), opening))


def _quotation_at(page: Page, block: Block, at: int) -> re.Match[str] | None:
    found = _QUOTATION.finditer(page.plain, block.start, block.end)
    return next((one for one in found if one.start() <= at < one.end()), None)


def _stretches(text: str, turns: Sequence[Spoken]) -> Iterator[tuple[int, int, Spoken | None]]:
    """The words of each turn, and any text between the turns."""
    at = 0
    for turn in turns:
        if text[at : turn.head].strip():
            yield at, turn.head - 1, None
        yield turn.start, turn.end, turn
        at = turn.end + 1
    if text[at:].strip():
        yield at, len(text), None


def _lines(text: str, lead: str, start: int) -> list[Line]:
    return [line._replace(start=line.start + start - len(lead) - 1) for line in lines_of(f"{lead}\n{text}")]


def _blocks(text: str, plain: str, lines: list[Line], role: Role | None, turn: Spoken | None) -> list[Block]:
    said = [line if plain[line.start : line.end].strip(" \t>") else line._replace(kind="blank") for line in lines[1:]]
    blocks = blocks_of(said, partial(_block_at, text, plain, turn))
    for block in blocks:
        # The splitter keeps a quotation whole, but quoted speech is several sentences to us.
        spans = sentences_in(blanked('["“”]', plain[block.start : block.end]), block.start)
        block.sentences = [Sentence(*span, names_in(plain, *span)) for span in spans]
    _place(plain, blocks, lines[0], role)
    return blocks


def _block_at(
    text: str, plain: str, turn: Spoken | None, line: Line, before: Line, above: Block | None
) -> Block | None:
    at, end = line.start, line.end
    indent = len(line.text.expandtabs(4)) - len(line.text.expandtabs(4).lstrip())
    block = Block(at, end, line.kind, indent, turn and speaker_of(turn, text), line.start, in_turn=bool(turn))
    block.is_quoted = bool(QUOTED.match(line.text))
    opening = {"item": BULLET, "heading": _HEADING_MARK}.get(line.kind, _QUOTING).match(text, at, end)
    at = opening.end() if opening else at
    if box := _CHECKBOX.match(plain, at, end):
        block.checkbox, at = box[0].strip(), box.end()
    if stamp := TIMESTAMP.match(plain, at, end):
        at = stamp.end()
    at = _skip_space(plain, at, end)
    may_name = not turn and line.kind != "row" and not marker_at(plain, at, end)
    if may_name and (spoken := speaker_at(text, plain, at, end)):
        name, confidence, at = spoken
        block.speaker = Mention(plain[name.start : name.end], "person", name.start, name.end, confidence)
        if quote := QUOTED.match(plain, at, end):
            block.speaker, block.is_quoted, at = None, True, quote.end()
    elif above and above.is_quoted == block.is_quoted and not (box or stamp):
        if dots := _ELLIPSIS.match(plain, at, end):
            at = dots.end()
        elif _wraps(plain[before.start : before.end].rstrip(), plain[at:end]) and not marker_at(plain, at, end):
            return None
        if not _FIELD.match(plain, at, end):
            block.speaker, block.turn = above.speaker, above.turn
    block.start = _skip_space(plain, at, end)
    return block


def _skip_space(plain: str, at: int, end: int) -> int:
    return end - len(plain[at:end].lstrip())


def _wraps(above: str, line: str) -> bool:
    if not line or TIMESTAMP.search(f"{above[-9:]} ") or _FIELD.match(line) or above.endswith(":"):
        return False
    last_word = above.rpartition(" ")[2]
    if last_word.endswith(",") or last_word in english.FUNCTION_WORDS:
        return True
    if line[0].islower():
        return not last_word.endswith((".", "!", "?")) or len(above) >= _WRAPPED
    return len(above) >= _WRAPPED and (last_word.islower() or bool(re.search(r"[.!?]", line)))


def cells(plain: str, start: int, end: int) -> list[Span]:
    """The spans of a table row's cells, without their padding."""
    found = re.compile(r"\|[ \t]*((?:[^|\\]|\\.)*)").finditer(plain, start, end)
    return [(cell.start(1), cell.start(1) + len(cell[1].rstrip())) for cell in found]


def _header(row: str) -> list[str]:
    return [row[start:end].casefold() for start, end in cells(row, 0, len(row))]


def _place(plain: str, blocks: list[Block], lead: Line, heading_role: Role | None) -> None:
    """Give each block the role of its nearest label, or else of its heading."""
    label_role = role_of(unmarked(lead.text)) if lead.kind == "label" else None
    label: Block | None = None
    header = _header(unmarked(lead.text)) if lead.kind == "row" else []
    items: list[tuple[Block, Role | None]] = []
    for before, block, after in zip([None, *blocks], blocks, [*blocks[1:], None], strict=False):
        words = plain[block.start : block.end].strip()
        announced = role_of(words) if len(words) < 50 and not block.named else None
        if announced in STATUSES and block.in_turn and not (after and after.kind in ("item", "row")):
            # "Declined" is an answer there.
            announced = None
        if block.kind == "row":
            if before and "\n" in plain[before.end + 1 : block.start] and _RULE.match(plain, block.end):
                header = []
            block.columns, header = header, header or _header(words)
        else:
            header = []
        if block.kind == "item":
            items = [(item, role) for item, role in items if item.indent < block.indent]
            block.under = items[-1][0] if items else label
            block.role = items[-1][1] if items else label_role or heading_role
            items.append((block, announced or block.role))
            if announced:
                block.kind, block.role = "label", announced
        elif block.kind != "heading":
            items = []
            if announced and (block.kind == "label" or words[0].isupper()) and not words.endswith("."):
                block.kind, label, label_role = "label", block, announced
            elif block.kind == "label":
                label, label_role = block, None
            elif before and before is not label and before.turn != block.turn and block.kind != "row":
                label, label_role = None, None
            block.role = label_role or heading_role


def with_markup(page: Page, start: int, end: int) -> Span:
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
