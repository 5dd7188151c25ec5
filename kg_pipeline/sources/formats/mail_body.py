"""What the sender of a mail wrote, apart from what they quoted, forwarded and signed with.

Where a mail goes on with an earlier one is told by its shape, since programs word that in any language.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from kg_pipeline.schema import limits
from kg_pipeline.sources import properties
from kg_pipeline.sources.files import UnreadableError
from kg_pipeline.sources.formats.html import line_too_deep, markdown, remove
from kg_pipeline.sources.turns import Said

_REPLY = "re|aw|sv|antw|antwort|odp|res|rif|r|ynt|vá|vs|atb|απ|σχετ|отв|ответ|на|回复|回覆|答复|返信|회신|답장|השב|رد"
_FORWARD = "fwd?|wg|tr|rv|vb|vl|enc|i|doorst|pd|ilt|πρθ|пересл|转发|轉寄|転送|전달"
_AUTOMATIC = "auto(?:matic reply|reply)?|out of office|undeliverable|read|not read|recall"
_TAGS = r"(?:\s*\[[^\[\]]{1,40}\])*\s*"
_PREFIX = re.compile(rf"(?i){_TAGS}(?:{_REPLY}|{_AUTOMATIC}|(?P<forward>{_FORWARD}))(?:\[\d+\]|\^\d+)? ?[:：]\s*")

_FORWARDED = re.compile(
    r"(?i)\s*(?:-+ ?(?:forwarded (?:message|by .{0,200})|weitergeleitete nachricht|message transféré"
    r"|mensaje reenviado) ?-+|begin forwarded message:)\s*"
)
_ORIGINAL = re.compile(
    r"(?i)\s*-+ ?(?:original message|ursprüngliche nachricht|message d'origine|mensaje original) ?-+\s*"
)
_RULE = re.compile(r"\s*(?:-{2,} ?[^\W\d][^-]{2,60}-{2,}|[_-]{5,})\s*")
_FIELD = re.compile(r"[\s*]*([^\W\d][\w .'-]{0,24}?)[\s*]*[:：]\**\s*(?!//)(.*)")
_FROM = re.compile(
    r"(?i)from|von|de|van|fra|från|frá|da|od|lähettäjä|feladó|kimden|de la"
    r"|από|от|від|发件人|寄件者|差出人|보낸 사람|מאת|من"
)
_ADDRESS = re.compile(r"[^\s<>\[\]:@]{1,64}@[\w-]{1,63}\.[\w.-]{2,100}")
_TIME = re.compile(r"(?<![\d.])\d\d?[:.h]\d\d(?![.\d])")
_DAY = re.compile(
    r"(?<!\d)(?:19|20)\d\d(?!\d)|\d[/.-]\d\d?[/.-]\d\d|(?i:\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b)"
)
_WROTE = re.compile(
    r"(?i)\b(?:wrote|writes|schrieb|écrit|escribió|escreveu|schreef|scritto|skrev|kirjoitti|napisał\w*|napsal\w*)\b"
)
_ENDS_WITH_AUTHOR = re.compile(
    rf"(?:{_ADDRESS.pattern}\W{{0,3}}|(?i:{_WROTE.pattern[4:]})(?:\(a\))?(?:,? [^\sa-z]\S*){{0,5}})\s*[:：]\s*$"
)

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


class Mail(NamedTuple):
    """What is known of the mail that quotes."""

    subject: str
    sender: str
    recipients: str
    is_reply: bool


class _Earlier(NamedTuple):
    """The lines that introduce an earlier mail."""

    end: int
    sent: str | None = None
    is_forwarded: bool = False


def bare_subject(subject: str) -> tuple[str, bool]:
    """Without "Re:", "Fwd:" and their like, and whether the first of them forwards."""
    first, at = _PREFIX.match(subject), 0
    while prefix := _PREFIX.match(subject, at):
        at = prefix.end()
    return subject[at:], bool(first and first["forward"])


def _earlier_at(lines: list[str], at: int, mail: Mail) -> _Earlier | None:
    """If an earlier mail begins at this line and runs to the end, with no > before its lines."""
    is_forwarded = bool(_FORWARDED.fullmatch(lines[at]))
    is_named, is_ruled = is_forwarded or bool(_ORIGINAL.fullmatch(lines[at])), bool(_RULE.fullmatch(lines[at]))
    first = _next_words(lines, at + 1) if is_named or is_ruled else at
    if is_forwarded:
        _unquote(lines, first)
        first = _next_words(lines, first)
    fields, end = _fields(lines, first)
    sent = next((value for _, value in fields[1:] if _DAY.search(value) and _TIME.search(value)), None)
    if is_named or _are_headers(fields, is_ruled, mail):
        return _Earlier(
            end, sent or next((value for _, value in fields[1:3] if _DAY.search(value)), None), is_forwarded
        )
    for count in (1, 2):
        following = _next_words(lines, at + count)
        is_unmarked = following < len(lines) and not lines[following].lstrip().startswith(">")
        if is_unmarked and _is_dated(words := " ".join(lines[at : at + count])) and _opens(lines[at], count):
            is_timed = _TIME.search(words) and (_WROTE.search(words) or _ADDRESS.search(words))
            return _Earlier(following) if is_timed or _ENDS_WITH_AUTHOR.search(words) else None
    return None


def _attribution(lines: list[str]) -> int:
    """How many of the last lines are "On Monday, Tavi wrote:", which may be wrapped."""
    for count in (1, 2, 3):
        words = " ".join(line[:400] for line in lines[-count:])[:400]
        if len(lines) >= count and _is_dated(words) and _opens(lines[-count], count):
            return count
    return int(bool(lines) and len(lines[-1]) < 200 and bool(re.search(r"(?i)\b(?:wrote|writes):$", lines[-1])))


def _is_dated(words: str) -> bool:
    if len(words) > 400 or not words.rstrip().endswith((":", "：")) or words.lstrip().startswith(">"):
        return False
    is_stamped = _DAY.search(words) and (_TIME.search(words) or _ADDRESS.search(words))
    return bool(
        is_stamped or (re.search(r"\d", words) and re.match(r"(?i)\s*\w{2,3} ", words) and _WROTE.search(words))
    )


def _opens(line: str, count: int) -> bool:
    """A wrapped attribution has its date in its first line, and a line of the sender's own above it has none."""
    return count == 1 or bool(_DAY.search(line) and (_TIME.search(line) or re.match(r"(?i)on \w+,? \w+,? \w+", line)))


def _are_headers(fields: list[tuple[str, str]], is_ruled: bool, mail: Mail) -> bool:
    """A sender, a date and more. An order or an invitation has that much too, so something has to confirm it."""
    if len(fields) < 3:
        return False
    (label, author), *others = fields
    values = [value for _, value in others]
    dates = [value for value in values if _DAY.search(value)]
    name = _ADDRESS.sub("", author).replace("mailto:", "").strip(" <>[]\"'")
    if not dates or not author or (re.search(rf"\d|{_DAY.pattern}", name) and not _ADDRESS.search(author)):
        return False
    has_time, subject = any(map(_TIME.search, dates)), bare_subject(mail.subject)[0].casefold()
    is_to_author = bool(name) and name in mail.recipients
    was_to_sender = bool(mail.sender) and any(mail.sender in one for one in values)
    is_marked, is_full = is_ruled or bool(_ADDRESS.search(author)), len(fields) > 3
    is_known = is_to_author or was_to_sender or any(map(_ADDRESS.search, values))
    return (
        (bool(_FROM.fullmatch(label)) and (mail.is_reply or is_marked or is_full or is_known))
        or (bool(subject) and bare_subject(values[-1])[0].casefold() == subject)
        or (is_to_author and was_to_sender)
        or (has_time and is_marked and (mail.is_reply or is_full))
        or (mail.is_reply and is_full and is_known and bool(_TIME.search(values[0])))
    )


def _fields(lines: list[str], start: int) -> tuple[list[tuple[str, str]], int]:
    """The `label: value` lines from here, and where they end. HTML may have made a paragraph of each."""
    fields: list[tuple[str, str]] = []
    end = start
    is_spaced = start + 1 < len(lines) and not lines[start + 1].strip()
    for at in range(start, min(start + 40, len(lines))):
        line = lines[at][:2000]
        if not line.strip():
            if not is_spaced or len(fields) > 3:
                break
        elif field := _FIELD.fullmatch(line):
            fields.append((field[1], field[2].strip()))
            end = at + 1
        elif fields and end == at and (line[0].isspace() or _ADDRESS.search(line)):
            end = at + 1
        else:
            break
    return fields, end


def _next_words(lines: list[str], start: int) -> int:
    return next((at for at in range(start, min(start + 20, len(lines))) if lines[at].strip()), start)


def _unquote(lines: list[str], at: int) -> None:
    """Apple Mail forwards as a quote."""
    while at < len(lines) and lines[at].startswith(">"):
        lines[at] = lines[at][1:].removeprefix(" ")
        at += 1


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
        if not _MAY_INTRODUCE.search(lines[at]) or not (earlier := _earlier_at(lines, at, mail)):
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
    with suppress(ValueError, OverflowError):
        if re.match(r"\s*(?:\w+,\s*)?\d\d?\s[A-Za-z]{3}\s+\d+\s+\d+:\d\d(?!.*[AP]M)", written):
            return parsedate_to_datetime(written).isoformat()
    return properties.iso_date(written.strip())


def text_of_html(markup: str) -> str:
    """As its plain-text twin would be, with > before what is quoted."""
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
            count = _attribution(kept) if len(kept) != after_quote else 0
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
