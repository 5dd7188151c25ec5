"""A comment's Markdown, with what GitHub hides taken out, and what is not its writer's own marked as such."""

import re

from markdown_it import MarkdownIt

from kg_pipeline.sources.turns import storable

_BLOCKS = MarkdownIt("commonmark").enable("table").disable("inline")
_COMMENT = re.compile(r"(?s)<!--.*?(?:-->|\Z)")
_NOTE = re.compile(r"(?m)^ {0,3}\[[^\]\n]{1,200}\]:[ \t]*(?:#|<>)(?:[ \t].*)?$")
"""A link's definition that leads nowhere, which is Markdown's own kind of comment."""
_BOX = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+\[[ xX]\]\s")
_PLEDGE = re.compile(rf"{_BOX.pattern}\W*(?:I|My|This|There)\b")
_CHECKLIST = re.compile(r"(?i)check\s?(?:list|s\b)|before\s+(?:you\s+)?submit|prerequisites|code of conduct")
_MAILED = re.compile(r"(?m)^(?:-+ ?Original Message ?-+$|_{20,}\nFrom: )")
"""Outlook puts no mark before the lines of the notification that it answers."""


def words_of(body: str | None, *, is_pull_request: bool = False) -> str:
    """The boxes of a pull request's description are its template's. An issue's are mostly real tasks."""
    text = storable(body or "")
    if mailed := _MAILED.search(text):
        text = text[: mailed.start()] + quoted(text[mailed.start() :])
    lines, is_checklist = text.split("\n"), False
    for token in _BLOCKS.parse(text):
        first, last = token.map or (0, 0)
        block = "\n".join(lines[first:last]) if token.level == 0 or token.type == "html_block" else ""
        if token.type == "list_item_open":
            if _PLEDGE.match(lines[first]) or ((is_pull_request or is_checklist) and _BOX.match(lines[first])):
                lines[first:last] = map(quoted, lines[first:last])
        elif not block:
            continue
        elif token.type == "heading_open":
            is_checklist = bool(_CHECKLIST.search(block))
        elif token.type == "blockquote_open":
            # A quotation goes on to the end of its paragraph, even without the mark.
            lines[first:last] = map(quoted, lines[first:last])
        elif token.type == "code_block" or (token.type == "html_block" and block.lstrip().startswith("<pre")):
            lines[first:last] = [f"````\n{block}\n````", *[""] * (last - first - 1)]
        elif token.type == "html_block":
            lines[first:last] = [_COMMENT.sub("", block), *[""] * (last - first - 1)]
    return re.sub(r"\n\s*\n", "\n\n", _NOTE.sub("", "\n".join(lines))).strip()


def quoted(text: str) -> str:
    return re.sub(r"(?m)^(?: {0,3}> ?)?(?=.*\S)", "> ", text)
