"""What the sender of a mail wrote, apart from what they quoted, forwarded and signed with."""

import re
from collections.abc import Iterator
from email.utils import parsedate_to_datetime

from kg_pipeline.schema import limits
from kg_pipeline.sources import properties
from kg_pipeline.sources.decoding import UnreadableError
from kg_pipeline.sources.formats.html_depth import line_too_deep
from kg_pipeline.sources.formats.mail_quotes import Mail, attribution, bare_subject, earlier_at
from kg_pipeline.sources.turns import Said

_FOOTER = re.compile(r"(?i)-- |(?:sent from my|get outlook for) \w+(?: \w+){0,3}\.?\s*")
_CLOSING = re.compile(
    r"(?i)(?:(?:best|kind|warm) )?(?:regards|wishes)[,.]?|(?:best|cheers|sincerely|thanks|thank you),|--"
)
_MAY_INTRODUCE = re.compile(r"[:：]|^\s*[_-]{2}|\d")
_STATES_SOMETHING = re.compile(r"\d|\wed\b|\S\s+\S+\s+\S")
_TAGGED = re.compile(
    r"(?i)^(?:\s*(?:\[(?!approved|rejected)[^\[\]\d]{1,40}\]:?|\W?(?:external|ext|urgent|fyi)\W?:))+\s*"
)
_SEE_SUBJECT = re.compile(r"(?i)\W*(?:(?:please )?see|(?:as )?per|as in) (?:the )?(?:subject|title)\b")
_SIGNATURES = ".gmail_signature,.gmail_signature_prefix,.moz-signature"


def turns_of(body: str, sender: Said, mail: Mail, *, is_automatic: bool = False) -> list[Said]:
    """The sender's turn, and one for each forwarded mail. Those have no speaker: anyone can type a From line."""
    subject, is_forward = bare_subject(mail.subject)
    own, *forwarded = _parts(body, sender, mail, is_forward)
    # The subject of a reply is the words of whoever began the thread.
    is_new, subject = subject == mail.subject, _TAGGED.sub("", subject)
    if _SEE_SUBJECT.match(own.text) and not (is_forward or is_automatic):
        own = _with_subject(own, subject, is_alone=False)
    elif is_new and not is_automatic and subject not in (own.quoted or ""):
        if not mail.is_reply:
            own = _with_subject(own, subject, is_alone=not forwarded)
        elif _STATES_SOMETHING.search(subject):
            forwarded.insert(0, Said(None, subject, sender.at))
    elif is_forward and forwarded:
        forwarded[0] = _with_subject(forwarded[0], subject, is_alone=False)
    return [own, *forwarded]


def _with_subject(said: Said, subject: str, *, is_alone: bool) -> Said:
    """A word or two only name the topic, which the title has."""
    is_wanted = _STATES_SOMETHING.search(subject) or (is_alone and not said.text)
    is_repeated = subject.casefold().rstrip(".!") in " ".join(said.text.casefold().split())
    return said._replace(text=f"{subject}\n\n{said.text}") if is_wanted and not is_repeated else said


def _parts(body: str, voice: Said, mail: Mail, is_forward: bool) -> Iterator[Said]:
    lines = body.split("\n")
    start = at = 0
    while at < len(lines):
        if not _MAY_INTRODUCE.search(lines[at]) or not (earlier := earlier_at(lines, at, mail)):
            at += 1
            continue
        if not (earlier.is_forwarded or is_forward):
            break
        yield _said(voice, lines[start:at], [])
        voice, is_forward = Said(None, "", moment(earlier.sent) if earlier.sent else None), False
        start = at = max(earlier.end, at + 1)
    yield _said(voice, lines[start:at], lines[at:])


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

    from kg_pipeline.sources.formats.html import markdown
    from kg_pipeline.sources.formats.html_marks import remove

    if line_too_deep(markup):
        raise UnreadableError(f"{limits.too_deep('its HTML', limits.DEEPEST_HTML)} Save the mail as plain text.")
    if (body := LexborHTMLParser(markup).body) is None:
        return ""
    remove(body.css(_SIGNATURES))
    return markdown(body, is_mail=True)


def _said(voice: Said, lines: list[str], below: list[str]) -> Said:
    kept: list[str] = []
    quoted: list[str] = []
    is_signature, after_quote = False, 0
    for line in lines:
        is_signature |= line == "-- "
        if line.lstrip().startswith(">"):
            while kept and not kept[-1]:
                kept.pop()
            # Only above a quotation's first line.
            count = attribution(kept) if len(kept) != after_quote else 0
            quoted += [*kept[len(kept) - count :], line.lstrip()[1:].removeprefix(" ")]
            del kept[len(kept) - count :]
            while kept and not kept[-1]:
                kept.pop()
            after_quote = len(kept)
            kept.append("")
        elif not is_signature and not _FOOTER.fullmatch(line):
            kept.append(line.rstrip())
    text = "\n".join(_unsigned(kept)).strip().rstrip("_\n")
    return voice._replace(text=re.sub(r"\n{3,}", "\n\n", text), quoted="\n".join(quoted + below).strip("_\n ") or None)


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
