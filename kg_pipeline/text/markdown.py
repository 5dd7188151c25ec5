"""What each line of a text is, and its words without their markup. Markdown, plain text and meeting logs mix freely."""

import re
from typing import Literal, NamedTuple

from kg_pipeline.schema.limits import LONGEST_TITLE

CODE_SPAN = re.compile(r"`[^`\n]{1,200}`")
WIKILINK = re.compile(r"(?<!!)\[\[([^\[\]|#\n]{1,200})(?:#[^\[\]|\n]{0,200})?(?:\|([^\[\]\n]{1,200}))?\]\]")
EMBED = re.compile(WIKILINK.pattern.replace("(?<!!)", "!", 1))
COMMENT = re.compile(r"<!--.{0,2000}?-->|%%.{1,2000}?%%", re.DOTALL)
LINK = re.compile(
    r"(?<!!)\[([^\[\]\n]{0,300})\]\((<[^<>\n]{1,500}>|(?:[^()\s]|\([^()\s]{0,200}\)){0,2000})(?: \"[^\"\n]{0,200}\")?\)"
)
# Slack and WhatsApp strike with one tilde, which "~5 to ~10" must not pass for.
STRUCK = re.compile(
    r"~~(?:[^~\n]|~(?!~)|\n(?![ \t]*\n)){1,2000}+~~"
    r"|(?<![^\s(\[*_\"“>])~(?![\s~/])[^~\n]{1,2000}+(?<![\s(/–-])~(?![\w~$€£/])"
)
_URL = re.compile(r"<?\b(?:https?://|mailto:|www\.)[^\s<>`]*[^\s<>`.,;:!?)*\]\"']>?")
_EMPHASIS = re.compile(r"\*{2,3}|(?<![\w*])\*(?=[^\s*])|(?<=[^\s*])\*(?![\w*])|(?<!\w)_{1,3}(?=[^\s_])|_{2,3}(?!\w)")
_CLOSING_UNDERSCORE = re.compile(r"(?<!\w)_[^_\n]{1,200}(_)(?!\w)")
_UNSEEN = re.compile(
    rf"{COMMENT.pattern}|{STRUCK.pattern}|\x1b\[[\d;]{{0,12}}m"
    # Obsidian's block ids, and those of its callouts that mark no decision and no task.
    r"|(?<!\S)\^(?:[A-Za-z][A-Za-z0-9-]{2,40}|[0-9a-z]{6})(?=[ \t]*(?:\n|$))"
    r"|\[!(?i:note|abstract|summary|tldr|info|tip|hint|important|success|question|help|faq|warning|caution|attention"
    r"|failure|danger|error|bug|example|quote|cite)\][+-]?"
    r"|\{:[^{}\n]{0,200}\}|\{#[\w-]{1,80}\}|!\[\[[^\]\n]{0,300}\]\]|!\[[^\]\n]{0,300}\]\([^)\n]{0,2000}\)"
    r"|</?(?:a|b|i|em|strong|br|p|div|span|img|sub|sup|details|summary|u|code|kbd)(?: [^<>\n]{0,500})?/?>",
    re.DOTALL,
)

Kind = Literal["blank", "heading", "code", "item", "row", "label", "text"]

_FENCE = re.compile(r"[ \t>]*(`{3,}(?=[^`]*$)|~{3,})")
_HASHES = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_BOT_TOPIC = re.compile(r"(?:.{0,60}?[>:] +)?[#!]topic +(\S.*)|(?:.{0,60}?> +)?topic: +(\S.*)", re.IGNORECASE)
_RULE = re.compile(r"\s*(?:(?:[-=_*] ?){3,}|\{:.*\})\s*")
_UNDERLINE = re.compile(r" {0,3}(?:(={3,})|-{3,})\s*")
BULLET = re.compile(r"[\s>]*(?:[-*+•◦▪‣–]|\(?(?:\d{1,3}|[a-z])\)|\d{1,3}\.)\s+")
_LABEL = re.compile(r"\s*(?:[^\W\d][^:]{0,60}[:：]|(\*\*|__)[^*_]{1,60}\1:?|[A-Z][A-Z /&-]{3,40})\s*")
_LONGEST_HEADING = 120


def plain_spaces(text: str) -> str:
    """Word processors and web pages leave no-break spaces where people meant ordinary ones."""
    return text.replace("\xa0", " ").replace("\u202f", " ")


def unmarked(text: str, *, keep_urls: bool = False) -> str:
    """The text with spaces in place of its markup, so that every word keeps its offset. Code spans stay."""
    letters = list(text := plain_spaces(text))

    def blank(start: int, end: int) -> None:
        letters[start:end] = ["\n" if letter == "\n" else " " for letter in letters[start:end]]

    outside_code = CODE_SPAN.sub(lambda code: "x" * len(code[0]), text)
    for pattern in (_UNSEEN, _EMPHASIS) if keep_urls else (_UNSEEN, _EMPHASIS, _URL):
        for found in pattern.finditer(outside_code):
            blank(*found.span())
    for found in _CLOSING_UNDERSCORE.finditer(outside_code):
        blank(*found.span(1))
    for link in (*LINK.finditer(outside_code), *WIKILINK.finditer(outside_code)):
        shown = 2 if link.re is WIKILINK and link[2] else 1
        blank(link.start(), link.start(shown))
        blank(link.end(shown), link.end())
    return "".join(letters)


def readable(text: str) -> str:
    """One line of text as a reader would say it."""
    words = " ".join(re.sub(r"\n[ \t>]*", " ", unmarked(text, keep_urls=True)).split())
    return re.sub(r"(?<=\() | (?=[,.;:!?)](?:\s|$))", "", words)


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
