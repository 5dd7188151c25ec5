"""What each line of a text is. One scanner serves Markdown, plain text and meeting logs, which people mix freely."""

import re
from typing import Literal, NamedTuple

from kg_pipeline.schema.limits import LONGEST_TITLE
from kg_pipeline.text.markup import plain_spaces

Kind = Literal["blank", "heading", "code", "item", "row", "label", "text"]

_FENCE = re.compile(r"[ \t>]*(`{3,}(?=[^`]*$)|~{3,})")
_HASHES = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_BOT_TOPIC = re.compile(r"(?:.{0,60}?[>:] +)?[#!]topic +(\S.*)|(?:.{0,60}?> +)?topic: +(\S.*)", re.IGNORECASE)
_RULE = re.compile(r"\s*(?:(?:[-=_*] ?){3,}|\{:.*\})\s*")
_UNDERLINE = re.compile(r" {0,3}(?:(={3,})|-{3,})\s*")
BULLET = re.compile(r"[\s>]*(?:[-*+•◦▪‣–]|\(?(?:\d{1,3}|[a-z])\)|\d{1,3}\.)\s+")
_LABEL = re.compile(r"\s*(?:[^\W\d][^:]{0,60}[:：]|(\*\*|__)[^*_]{1,60}\1:?|[A-Z][A-Z /&-]{3,40})\s*")
_LONGEST_HEADING = 120


class Line(NamedTuple):
    start: int
    text: str
    kind: Kind
    level: int = 0
    title: str = ""

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def lines_of(text: str, start: int = 0) -> list[Line]:
    lines: list[Line] = []
    fence = ""
    in_comment = False
    for raw in plain_spaces(text[start:]).split("\n"):
        mark = _FENCE.match(raw)
        if fence == "%%" or (not fence and not in_comment and raw.strip() == "%%"):
            # Obsidian's block comment is fenced like code, so that no cut inside it turns it into prose.
            lines.append(Line(start, raw, "code", level=0 if fence else 1))
            fence = "" if fence and "%%" in raw else "%%"
        elif fence or mark:
            # A fence's own opening line has level 1, so that a chunk cut inside it can carry it as its lead.
            lines.append(Line(start, raw, "code", level=0 if fence else 1))
            if mark and not fence:
                fence = mark[1]
            elif mark and mark[1].startswith(fence) and not raw[mark.end() :].strip():
                fence = ""
        else:
            if (underline := _UNDERLINE.fullmatch(raw)) and _can_be_underlined(lines):
                above = lines[-1]
                lines[-1] = above._replace(kind="heading", level=1 if underline[1] else 2, title=above.text.strip())
            lines.append(_classify(start, raw))
            in_comment ^= raw.count("%%") % 2 == 1
        start += len(raw) + 1
    return lines


def without_code(lines: list[Line]) -> str:
    """The lines' text with spaces in place of fenced code, so that every other word keeps its offset."""
    return "\n".join(" " * len(line.text) if line.kind == "code" else line.text for line in lines)


def _classify(start: int, raw: str) -> Line:
    if not raw.strip(" \t\r>") or _RULE.fullmatch(raw):
        return Line(start, raw, "blank")
    if heading := _HASHES.match(raw):
        return Line(start, raw, "heading", len(heading[1]), heading[2][:LONGEST_TITLE].rstrip().rstrip("#").rstrip())
    if topic := _BOT_TOPIC.match(raw):
        return Line(start, raw, "heading", 6, (topic[1] or topic[2])[:LONGEST_TITLE].strip())
    if BULLET.match(raw):
        return Line(start, raw, "item")
    if raw.lstrip().startswith("|"):
        return Line(start, raw, "row")
    return Line(start, raw, "label" if len(raw) < 90 and _LABEL.fullmatch(raw) else "text")


def _can_be_underlined(lines: list[Line]) -> bool:
    """Dashes under a whole paragraph or a sentence are a separator, whatever Markdown makes of them."""
    if not lines or lines[-1].kind not in ("text", "label") or len(lines[-1].text) > _LONGEST_HEADING:
        return False
    return not lines[-1].text.rstrip().endswith(".") and (len(lines) == 1 or lines[-2].kind in ("blank", "heading"))
