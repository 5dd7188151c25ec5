"""A document as it was said: its text without the asides, and who speaks where. Extractors see nothing else.

An aside stands in a text and is not said: struck and hidden words, comments and note marks. Markdown and plain text are
stored as they were written, so asides are blanked, and every other word keeps its offset.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kg_pipeline.schema.documents import Chunk, Document, Spoken, Turn
from kg_pipeline.sources.marks import is_legible, mark_of, raised, style_of
from kg_pipeline.text.columns import is_voided
from kg_pipeline.text.markdown import CODE_SPAN, STRUCK, lines_of, readable, without_code
from kg_pipeline.text.markers import DANGLING

_Span = tuple[int, int]

_MAY_HAVE_ANY = re.compile(r"~|<[A-Za-z!]|\^|\u0336|ed to [\"“]|ing to [\"“]")
_UNSAID = re.compile(
    r"(?:[^\n\u0336]\u0336 ?)+|\[\^[^\]\s]{1,40}\](?!:)|(?<=[\d%])\^\d{1,3}\^"
    # Zoom repeats the message that is answered.
    r"|\b(?:Replying|Reacted) to [\"“][^\n]{0,300}[\"”](?: with \S+)?(?=[ \t]*(?:\n|$))"
)
_TABLE, _LINE = re.compile(r"(?m)(?:^[ \t]*\|.*\n?)+"), re.compile(r".+")
_CELL, _SHOWN = re.compile(r"(?<=\|)(?:[^|\\]|\\.)*"), re.compile(r"\s*(?!<!--)\S")
_TICKED = re.compile(r"(?:\[[xX]\]|[☑☒])[ \t]+$")
_TAG = re.compile(r"(?s)<!--(?:(?!<!--).)*?-->|<(/?)([A-Za-z][A-Za-z0-9]*)((?:\s[^<>]{0,1000})?)>")
_ATTRIBUTE = re.compile(r"""([\w-]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+)))?""")

_HUM = r"m+-?h+m+|m{2,}|hm+|uh-?huh|u+[hm]+|ah|oh"
_HUMS = re.compile(rf"(?i)(?:\W*(?:{_HUM})\b){{1,4}}\W*")
_NODS = re.compile(rf"(?i)(?:\W*(?:{_HUM}|yeah|yes|yep|right|ok(?:ay)?|sure|I see|got it|go on|sorry)\b){{1,4}}\W*")
_FIGURE = re.compile(r"[….-]*\s*(?:[$€£¥₹]\s?)?\d")
_ENDED = re.compile(r"[.!?][\"'”’)]?$")
_BLOCKQUOTE = re.compile(r"(?is)<blockquote\b[^<>]*>(?:(?!<blockquote).)*?</blockquote>")
_LONG = 600
"""Code points after which a speaker's next sentence starts another turn, as in captions."""


def without_asides(text: str) -> str:
    if not _MAY_HAVE_ANY.search(text):
        return text
    prose = without_code(lines_of(text)) if "```" in text or "~~~" in text else text
    prose = CODE_SPAN.sub(lambda code: "x" * len(code[0]), prose)
    said = blanked(text, [*_struck(prose), *(found.span() for found in _UNSAID.finditer(prose)), *_tagged(prose)])
    return blanked(said, [*_voided_rows(prose, said)], kept="|") if said != text else said


def _voided_rows(prose: str, said: str) -> Iterator[_Span]:
    """Those of a log whose request or status is struck out."""
    for table in _TABLE.finditer(said):
        header, *rows = _LINE.finditer(said, *table.span())
        names = [readable(cell) for cell in _CELL.findall(header[0])]
        for row in rows:
            cells = enumerate(_CELL.finditer(said, *row.span()))
            gone = (n for n, cell in cells if not cell[0].strip() and _SHOWN.match(prose, *cell.span()))
            yield from [row.span()] if is_voided(names, gone) else []


def blanked(text: str, spans: list[_Span], kept: str = "\n") -> str:
    """With a space for each letter in the spans, but for those in `kept`."""
    pieces, at = [], 0
    for start, end in sorted(spans):
        if end > at:
            start = max(start, at)
            pieces += [text[at:start], "".join(one if one in kept else " " for one in text[start:end])]
            at = end
    return "".join(pieces) + text[at:]


def _struck(prose: str) -> Iterator[_Span]:
    for found in STRUCK.finditer(prose):
        start, end = found.span()
        # Checklists strike out the whole of an item that is done.
        if _TICKED.search(prose[max(start - 8, 0) : start]) and prose[end : end + 80].partition("\n")[0].strip() == "":
            yield from ((start + one.start(), start + one.end()) for one in re.finditer("^~+|~+$", found[0]))
        else:
            yield start, end


def _tagged(prose: str) -> Iterator[_Span]:
    """HTML in Markdown. A tag that is never closed is more often talk of that tag."""
    opened: dict[str, list[re.Match[str]]] = defaultdict(list)
    for tag in _TAG.finditer(prose):
        if not tag[2]:
            yield tag.span()
        elif not tag[1]:
            opened[tag[2].lower()].append(tag)
        elif opened[name := tag[2].lower()]:
            first = opened[name].pop()
            given = {key.lower(): "".join(value) for key, *value in _ATTRIBUTE.findall(first[3])}
            style = style_of(given.get("style", ""))
            mark = mark_of(name, given, style)
            if mark == "raised":
                words = _TAG.sub("", prose[first.end() : min(tag.start(), first.end() + 500)])
                before, after = prose[max(first.start() - 24, 0) : first.start()], prose[tag.end() : tag.end() + 1]
                # Digits that stayed, behind the spaces left for the tags, would read as another number.
                is_unsaid = words.strip().isdigit() or not raised(before, words, after).strip()
            else:
                is_unsaid = bool(mark) or name in ("script", "style") or not is_legible(style, None)
            if is_unsaid:
                yield first.start(), tag.end()


class Speech(NamedTuple):
    text: str
    """At the offsets of the document's text."""
    turns: list[Spoken]

    def chunk(self, start: int, end: int, headings: tuple[tuple[int, str], ...] = (), lead: str = "") -> Chunk:
        first = bisect_right(self.turns, start, key=lambda turn: turn.end)
        last = bisect_left(self.turns, end, key=lambda turn: turn.start)
        return Chunk(start, end, self.text[start:end], headings, lead, within(self.turns[first:last], start, end))


def is_transcript(document: Document) -> bool:
    """Its reader wrote its text from its turns. Otherwise any turns were found in the text."""
    return bool(document.turns) and document.turns[0].get("words") is None


def speech_of(document: Document) -> Speech:
    turns = list(map(as_spoken, document.turns))
    # No message can hide another.
    parts = [(one.start, one.end) for one in turns] if is_transcript(document) else [(document.body_start, None)]
    pieces, at = [], 0
    for start, end in parts:
        words = without_asides(document.text[start:end])
        pieces += [document.text[at:start], _BLOCKQUOTE.sub(_as_markdown, words) if "</" in words else words]
        at = start + len(words)
    return _rejoined(document, "".join(pieces) + document.text[at:], turns)


def within(turns: Iterable[Spoken], start: int, end: int) -> tuple[Spoken, ...]:
    """Counted from `start`, and clipped, so that they say nothing of how far a turn reaches beyond the stretch."""
    clipped = (
        Spoken(max(one.start - start, 0), min(one.end, end) - start, one.speaker, max(one.head - start, 0))
        for one in turns
    )
    return tuple(turn for turn in clipped if turn.start < turn.end)


def as_spoken(turn: Turn) -> Spoken:
    words = turn.get("words") or turn["start"] + (len(turn["speaker"]) + 2 if turn["speaker"] else 0)
    return Spoken(words, turn["end"], turn["speaker"], turn["start"])


def _as_markdown(quote: re.Match[str]) -> str:
    opening, closing = quote[0].index(">") + 1, len("</blockquote>")
    return "\n\n".ljust(opening - 2) + "> " + quote[0][opening:-closing].replace("\n", " ") + "\n\n".rjust(closing)


def _rejoined(document: Document, text: str, turns: list[Spoken]) -> Speech:
    """A sentence goes on across a listener's "mm-hm", which is blanked along with the speaker's name after it."""
    joined: list[Spoken] = []
    gaps: list[_Span] = []
    threads = {turn["start"]: (turn.get("answers"), (turn["at"] or "")[:4]) for turn in document.turns}
    for turn in turns:
        back = next((n for n, one in enumerate(joined[:-5:-1], 1) if one.speaker == turn.speaker), 0)
        if back and turn.speaker and threads[joined[-back].head] == threads[turn.head]:
            first, *between = joined[-back:]
            if (end := _resumed(document, text, first, between, turn)) is not None:
                gaps.append((end, turn.start))
                joined[-back:] = [first._replace(end=turn.end)]
                continue
        joined.append(turn)
    return Speech(blanked(text, gaps, kept=""), joined)


def _resumed(document: Document, text: str, first: Spoken, between: list[Spoken], last: Spoken) -> int | None:
    """Where the first turn breaks off, if the last goes on from there."""
    stretches = zip([first, *between], [*between, last], strict=True)
    if any(text[one.end : other.head].strip() for one, other in stretches):
        return None
    others = [text[one.start : one.end] for one in between]
    if not all(len(words) < 60 and _NODS.fullmatch(words) for words in others):
        return None
    tail = text[max(first.start, first.end - 40) : first.end]
    opening, is_speech = text[last.start : last.start + 8], document.via == "meeting"
    # A nick in angle brackets is typed chat, where a line needs no full stop to be whole.
    is_speech &= text[last.start - 2] != ">"
    is_figure, is_lower = bool(_FIGURE.match(opening)), opening.lstrip(".… ")[:1].islower()
    if (dangling := DANGLING.search(tail)) and (is_figure or (is_speech and is_lower)):
        return first.end - len(dangling["marks"])
    if not is_speech:
        return None
    if not _ENDED.search(tail):
        return first.end if is_figure or (is_lower and others and all(map(_HUMS.fullmatch, others))) else None
    goes_on = not between and not is_transcript(document) and opening[:1].isupper()
    return first.end if goes_on and first.end - first.start < _LONG else None
