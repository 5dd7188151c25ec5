"""An agent's instruction file: one document, whose chunks are its sections."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import PurePosixPath

from kg_pipeline.schema.documents import Chunk, Document
from kg_pipeline.sources.files import decode
from kg_pipeline.sources.formats.markdown import readers_in
from kg_pipeline.sources.readers import Source
from kg_pipeline.text.markdown import Line, lines_of, readable, without_code

# Stepped over and not parsed: Cursor writes `globs: *.ts`, which is not YAML.
_FRONT_MATTER = re.compile(r"---[ \t]*\n[\w-]+:.*?^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*<!--(?:(?!<!--).)*?-->", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"\s*(?:[-*+] +)?@(?:import\s+\S+|[^\s./]*[./]\S*\w|[A-Z]+)\s*")


def read(source: Source) -> Iterator[tuple[str, Document]]:
    if (text := decode(source.content)).strip():
        start = front.end() if (front := _FRONT_MATTER.match(text)) else 0
        yield (
            source.name,
            source.document(text, PurePosixPath(source.name).name, body_start=start, metadata=readers_in(text[:start])),
        )


def instruction_lines(text: str, start: int = 0) -> list[Line]:
    """With imports and comments as blank lines."""
    lines = lines_of(text, start)
    bare = _COMMENT.sub(lambda comment: re.sub(r"[^\n]", " ", comment[0]), without_code(lines)).split("\n")

    def cleaned(line: Line, left: str) -> Line:
        if line.kind == "code":
            return line
        if not left.strip() or _IMPORT.fullmatch(left):
            return line._replace(kind="blank")
        # In a meeting's log "Topic: …" is a heading; here it is a sentence.
        is_sentence = line.level == 6 and not left.lstrip().startswith("#")
        return line._replace(text=left, kind="text" if is_sentence else line.kind)

    return list(map(cleaned, lines, bare))


def sections_of(document: Document) -> list[Chunk]:
    """A section is never cut, so that code stays with its caption and a list with its label."""
    lines = instruction_lines(document.text, document.body_start)
    starts = sorted({0, *(at for at, line in enumerate(lines) if line.kind == "heading")})
    above: dict[int, str] = {}
    sections = []
    for first, last in pairwise([*starts, len(lines)]):
        if (top := lines[first]).kind == "heading":
            above = {level: title for level, title in above.items() if level < top.level}
            above[top.level] = readable(top.title)
        if any(line.kind not in ("heading", "blank") for line in lines[first:last]):
            text = document.text[top.start : lines[last - 1].end].rstrip()
            sections.append(Chunk(top.start, top.start + len(text), text, tuple(above.items())))
    return sections
