"""A document cut into chunks at places that its nearby content alone decides, so that an edit moves no far cut."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from zlib import crc32

from kg_pipeline.schema.documents import Chunk, Document
from kg_pipeline.schema.limits import LONGEST_LEAD
from kg_pipeline.sources.spoken import Speech, is_transcript, speech_of
from kg_pipeline.text.markdown import Line, lines_of, readable
from kg_pipeline.text.markers import ADDS_TERMS, ON_A_MOTION

VERSION = 2
LONGEST = 1600
"""Code points in a chunk: about 400 tokens, which one window of a BERT model holds."""

_PARAGRAPH, _ENTRY, _SENTENCE, _WRAP, _CONTINUATION = range(5)
_SENTENCE_END = re.compile(r"[.!?][\"'”’)]?\s+(?=[^\sa-z])|[。！？]")
_LINE_END = re.compile(r"\n+")
_TURN = re.compile(r"[\s>*]*(?:[\[(]?\d{1,2}:\d\d|<\S+>|[^\W\d][^:\n]{0,40}:)")
_Cut = tuple[int, tuple[int, int, int]]
_Piece = tuple[int, int, tuple[tuple[int, str], ...], str]
"""A chunk's start, end, headings and lead."""


def chunks_of(document: Document) -> list[Chunk]:
    speech = speech_of(document)
    cuts = _turn_cuts(speech) if is_transcript(document) else _text_cuts(speech, document.body_start)
    chunks = []
    for start, end, headings, lead in cuts:
        piece = document.text[start:end].rstrip()
        if any(letter.isalnum() for letter in speech.text[start:end]):
            end = start + len(piece)
            chunks.append(speech.chunk(end - len(piece.lstrip("\n")), end, headings, lead))
    return chunks


def closed_chunks(document: Document) -> list[Chunk]:
    """The chunks that no appending can change: all but the last of those that it has without its unfinished end.

    That end is the last turn or, in a text, the last two lines that are not empty, since one can underline the other.
    """
    text = document.text
    if is_transcript(document):
        end = document.turns[-1]["start"]
    else:
        end = len(text)
        for _ in range(2):
            end = max(text.rfind("\n", 0, len(text[:end].rstrip())), 0)
    if end <= document.body_start:
        return []
    # More text adds cuts only after the last one: a place between two cuts has its better neighbours already.
    turns = [turn for turn in document.turns if turn["start"] < end]
    return chunks_of(replace(document, text=text[:end], turns=turns))[:-1]


def _text_cuts(speech: Speech, body_start: int) -> Iterator[_Piece]:
    heads = [turn.head for turn in speech.turns]

    def parts_a_name_from_its_words(at: int) -> bool:
        return (n := bisect_left(heads, at)) > 0 and at <= speech.turns[n - 1].start

    for headings, lines in _sections(lines_of(speech.text, body_start)):
        starts, leads = [line.start for line in lines], _leads(lines)
        first, last = lines[0].start, lines[-1].end
        places = _candidates(speech.text, lines) if last - first > LONGEST else ()
        cuts = _choose(sorted(cut for cut in places if not parts_a_name_from_its_words(cut[0])), first, last)
        for left, right in pairwise([first, *cuts, last]):
            for start, end in _bounded(speech.text, left, right):
                opening = end - len(speech.text[start:end].lstrip("\n"))
                yield start, end, headings, leads[bisect_right(starts, opening) - 1]


def _turn_cuts(speech: Speech) -> Iterator[_Piece]:
    text, turns = speech
    heads = [turn.head for turn in turns]
    for left, right in pairwise([0, *_choose(sorted(_turn_candidates(speech)), 0, len(text)), len(text)]):
        for start, end in _bounded(text, left, left + len(text[left:right].rstrip())):
            turn = turns[bisect_right(heads, start) - 1]
            yield start, end, (), f"{turn.speaker}:" if turn.speaker and turn.head < start < turn.end else ""


def _turn_candidates(speech: Speech) -> Iterator[_Cut]:
    text = speech.text
    for words, end, _, head in speech.turns:
        if head:
            yield _ranked(text, head, end, _ENTRY if _continues(text, words, end) else _PARAGRAPH)
        if end - head > LONGEST:
            for pattern, quality in ((_SENTENCE_END, _SENTENCE), (_LINE_END, _WRAP)):
                for at in (found.end() for found in pattern.finditer(text, words, end) if found.end() < end):
                    yield _cut(text, at, end, quality)


def _sections(lines: list[Line]) -> Iterator[tuple[tuple[tuple[int, str], ...], list[Line]]]:
    """A heading starts a section, unless only headings have come since the last one."""
    above: dict[int, str] = {}
    section: list[Line] = []
    has_body = False
    for line in lines:
        if line.kind == "heading":
            if has_body:
                yield tuple(above.items()), section
                section, has_body = [], False
            above = {level: title for level, title in above.items() if level < line.level}
            above[line.level] = readable(line.title)
        elif line.kind != "blank":
            has_body = True
        section.append(line)
    yield tuple(above.items()), section


def _leads(lines: list[Line]) -> list[str]:
    """For each line, the earlier one without which it cannot be understood."""
    leads = []
    label = opener = ""
    for before, line in pairwise([Line(0, "", "blank"), *lines]):
        if line.kind == "code":
            leads.append("" if line.level else opener)
            opener = line.text[:LONGEST_LEAD] if line.level else opener
        elif line.kind == "row":
            leads.append(opener if before.kind == "row" else "")
            opener = opener if before.kind == "row" else line.text[:LONGEST_LEAD]
        elif line.kind in ("item", "blank") or (line.kind == "text" and before.kind != "blank"):
            leads.append(label)
        else:
            leads.append("")
            label = line.text if line.kind == "label" else ""
    return leads


def _bounded(text: str, left: int, right: int) -> Iterator[tuple[int, int]]:
    while right - left > LONGEST:
        space = max(text.rfind(gap, left + LONGEST // 2, left + LONGEST) for gap in " \n")
        yield left, (left := space + 1 if space > 0 else left + LONGEST)
    yield left, right


def _continues(text: str, at: int, end: int) -> bool:
    return bool(ADDS_TERMS.match(text, at, min(end, at + 80)) or ON_A_MOTION.match(text, at, min(end, at + 80)))


def _cut(text: str, at: int, end: int, quality: int) -> _Cut:
    return _ranked(text, at, end, _CONTINUATION if _continues(text, at, end) else quality)


def _ranked(text: str, at: int, end: int, quality: int) -> _Cut:
    # The first words weigh most, so that an edit further into a paragraph leaves its rank alone.
    return at, (quality, crc32(text[at : min(end, at + 24)].encode()), crc32(text[at : min(end, at + 400)].encode()))


def _candidates(text: str, lines: list[Line]) -> Iterator[_Cut]:
    """Places to cut, each with a rank: by how natural a break it is, then by a hash of what follows."""
    last = "heading"
    for before, line in pairwise(lines[:1] + lines):
        if line.kind == "blank":
            continue
        if last not in ("heading", "label") and line is not lines[0]:
            yield _cut(text, line.start, line.end, _quality(before, line))
        if line.kind != "code":
            for found in _SENTENCE_END.finditer(line.text, 8):
                yield _cut(text, line.start + found.end(), line.end, _SENTENCE)
        last = line.kind


def _quality(before: Line, line: Line) -> int:
    if line.kind == "code" and not line.level:
        return _WRAP
    if not line.text[0].isspace():
        if before.kind == "blank":
            return _PARAGRAPH
        if line.kind != "text" or _TURN.match(line.text):
            return _ENTRY
    return _SENTENCE if line.kind == "item" or before.text.rstrip().endswith((".", "!", "?")) else _WRAP


def _choose(candidates: list[_Cut], start: int, end: int) -> list[int]:
    """Cut wherever the stretch between the nearest better-ranked places on both sides is too long."""
    chosen = []
    rising: list[_Cut] = []
    for at, rank in [*candidates, (end, (-1, 0, 0))]:
        while rising and rising[-1][1] > rank:
            middle, _ = rising.pop()
            if at - (rising[-1][0] if rising else start) > LONGEST:
                chosen.append(middle)
        rising.append((at, rank))
    return sorted(chosen)
