"""What the sender of a mail wrote, apart from what they quoted, forwarded and signed with."""

import re
from collections.abc import Iterator
from email.utils import parsedate_to_datetime

from kg_pipeline.model import limits
from kg_pipeline.sources import properties
from kg_pipeline.sources.decoding import UnreadableError
from kg_pipeline.sources.html_depth import line_too_deep
from kg_pipeline.sources.turns import Said

_FORWARD = re.compile(
    r"(?i)\s*(?:-+ ?(?:forwarded (?:message|by .{0,200})|weitergeleitete nachricht|message transféré"
    r"|mensaje reenviado) ?-+|begin forwarded message:)\s*"
)
_ORIGINAL = re.compile(
    r"(?i)\s*-+ ?(?:original message|ursprüngliche nachricht|message d'origine|mensaje original) ?-+\s*"
)
_FROM = re.compile(r"(?i)\s*\*?(?:from|von|de|van) ?:\*? ")
_SENT = re.compile(r"(?i)\s*\*?(?:sent|date|gesendet|datum|envoyé|enviado(?: el)?|fecha|verzonden) ?:\*? (.+)")
_HEADER = re.compile(r"\s*\*?[^\W\d][\w -]{0,15}:|\s+\S")
_IS_FORWARD = re.compile(r"(?i)\s*(?:fwd?|wg|tr|rv):")
_ATTRIBUTION = re.compile(
    r"(?i)(?:on|am|le|el|op|il|em) (?=.*\d).*\b(?:wrote|schrieb|écrit|escribió|schreef|scritto)\b.*:"
)
_WROTE = re.compile(r"(?i).{0,200}\b(?:wrote|writes):")
_FOOTER = re.compile(r"(?i)-- |(?:sent from my|get outlook for) \w+(?: \w+){0,3}\.?\s*")
_CLOSING = re.compile(
    r"(?i)(?:(?:best|kind|warm) )?(?:regards|wishes)[,.]?|(?:best|cheers|sincerely|thanks|thank you),|--"
)
_BLOCKS = "p, h1, h2, h3, h4, h5, h6, table, ul, ol, blockquote, pre, hr"


def turns_of(body: str, sender: Said, subject: str) -> Iterator[Said]:
    """Forwarded text has no speaker: anyone can type a From line."""
    lines = body.split("\n")
    voice, is_forward = sender, bool(_IS_FORWARD.match(subject))
    start = at = 0
    while at < len(lines):
        is_marked = bool(_FORWARD.fullmatch(lines[at]))
        if not (is_marked or _ORIGINAL.fullmatch(lines[at]) or _starts_headers(lines[at : at + 4])):
            at += 1
            continue
        yield voice._replace(text=_own_words(lines[start:at]))
        if not (is_marked or is_forward):
            return
        at += not _FROM.match(lines[at])
        while at < len(lines) and not lines[at].strip():
            at += 1
        at = _unquote(lines, at)
        voice, is_forward = Said(None, ""), False
        while at < len(lines) and _HEADER.match(lines[at]):
            if sent := _SENT.match(lines[at]):
                voice = Said(None, "", moment(sent[1]))
            at += 1
        start = at
    yield voice._replace(text=_own_words(lines[start:]))


def moment(written: str) -> str | None:
    """A mail's date in its sender's time zone, or the day alone if it is not written as the standard has it."""
    try:
        if re.match(r"\s*(?:\w+,\s*)?\d\d?\s[A-Za-z]{3}\s+\d+\s+\d+:\d\d(?!.*[AP]M)", written):
            return parsedate_to_datetime(written).isoformat()
    except (ValueError, OverflowError):
        pass
    return properties.iso_date(written.strip())


def text_of_html(markup: str) -> str:
    """As its plain-text twin would be, with > before what is quoted."""
    from selectolax.lexbor import LexborHTMLParser

    if line_too_deep(markup):
        raise UnreadableError(f"{limits.too_deep('its HTML', limits.DEEPEST_HTML)} Save the mail as plain text.")
    tree = LexborHTMLParser(markup if "<pre" in markup.lower() else " ".join(markup.split()))
    tree.strip_tags(["head", "style", "script"])
    # Control characters stand for a block's edges and a quote's, until the text is in lines.
    for selector, before, after in (
        ("br", "\n", ""),
        ("div, tr", "\x01", "\x01"),
        ("li", "\x01- ", "\x01"),
        ("td, th", "", " "),
        (_BLOCKS, "\n\n", "\n\n"),
        ("blockquote[type=cite], blockquote.gmail_quote, .gmail_signature, .moz-signature", "\n\x02", "\x03\n"),
    ):
        for node in {node.mem_id: node for node in tree.css(selector)}.values():
            node.insert_before(before)
            node.insert_after(after)
    lines, depth = [], 0
    for line in re.sub(r"\n?(?: *\x01)+", "\n", tree.body.text() if tree.body else "").split("\n"):
        depth += line.count("\x02")
        lines.append("> " * (depth > 0) + " ".join(re.sub("[\x02\x03]", "", line).split()))
        depth -= line.count("\x03")
    return "\n".join(lines)


def _starts_headers(lines: list[str]) -> bool:
    """Outlook quotes a mail by its headers alone."""
    if not _FROM.match(lines[0]) or not any(map(_SENT.match, lines[1:])):
        return False
    return sum(bool(_HEADER.match(line)) for line in lines) >= 3


def _unquote(lines: list[str], start: int) -> int:
    """Apple Mail forwards as a quote. Gives the first line that has words."""
    at = start
    while at < len(lines) and lines[at].startswith(">"):
        lines[at] = lines[at][1:].removeprefix(" ")
        at += 1
    return next((index for index in range(start, at) if lines[index].strip()), start)


def _own_words(lines: list[str]) -> str:
    kept: list[str] = []
    for line in lines:
        if line == "-- ":
            break
        if line.lstrip().startswith(">"):
            _drop_attribution(kept)
            kept.append("")
        elif not _FOOTER.fullmatch(line):
            kept.append(line.rstrip())
    text = "\n".join(_unsigned(kept)).strip().rstrip("_\n")
    return re.sub(r"\n{3,}", "\n\n", text)


def _drop_attribution(kept: list[str]) -> None:
    """Takes "On Monday, Tavi wrote:" off the end, which may be wrapped."""
    while kept and not kept[-1]:
        kept.pop()
    for count in (1, 2, 3):
        if _ATTRIBUTION.fullmatch(" ".join(line[:400] for line in kept[-count:])[:400]):
            del kept[-count:]
            return
    if kept and _WROTE.fullmatch(kept[-1]):
        kept.pop()


def _unsigned(lines: list[str]) -> list[str]:
    """A closing starts a signature only if what follows is a few short lines, none of them a sentence or an item."""
    filled = [index for index, line in enumerate(lines) if line.strip()]
    for index in reversed(filled[1:][-8:]):
        line = lines[index].strip()
        if _CLOSING.fullmatch(line):
            return lines[:index]
        if len(line) > 70 or re.match(r"(?i)p\.?s\b|[-*] ", line) or re.search(r"\s[a-z]+\s\S+[.!?]$", line):
            break
    return lines
