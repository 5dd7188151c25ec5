"""Text without its Markdown."""

import re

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
URL = re.compile(r"<?\b(?:https?://|mailto:|www\.)[^\s<>`]*[^\s<>`.,;:!?)*\]\"']>?")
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


def plain_spaces(text: str) -> str:
    """Word processors and web pages leave no-break spaces where people meant ordinary ones."""
    return text.replace("\xa0", " ").replace("\u202f", " ")


def unmarked(text: str, *, keep_urls: bool = False) -> str:
    """The text with spaces in place of its markup, so that every word keeps its offset. Code spans stay."""
    letters = list(text := plain_spaces(text))

    def blank(start: int, end: int) -> None:
        letters[start:end] = ["\n" if letter == "\n" else " " for letter in letters[start:end]]

    outside_code = CODE_SPAN.sub(lambda code: "x" * len(code[0]), text)
    for pattern in (_UNSEEN, _EMPHASIS) if keep_urls else (_UNSEEN, _EMPHASIS, URL):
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
