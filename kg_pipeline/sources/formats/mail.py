"""Mail: a `.eml` file is one document, and a `.mbox` has one for each message that was sent and kept.

Their attachments are further documents.
"""

import base64
import codecs
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from email import errors, message_from_bytes, policy
from email.message import Message
from email.utils import parseaddr
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document, Notice
from kg_pipeline.schema.ids import digest, digest_bytes
from kg_pipeline.sources import properties
from kg_pipeline.sources.files import UnreadableError, decode, encoding_of, text_of
from kg_pipeline.sources.formats.mail_attachments import Attached, Attachment, read_attachments
from kg_pipeline.sources.formats.mail_body import Mail, bare_subject, moment, text_of_html, turns_of
from kg_pipeline.sources.readers import Source
from kg_pipeline.sources.turns import Said, day_named, storable, transcript
from kg_pipeline.text.speakers import speaker_name

_DRAFT, _SPAM, _DELETED = "a draft, never sent", "marked as spam", "deleted, or in the trash"
# Exports name their labels and folders in the account's language.
_PLACES = {
    _DRAFT: "drafts?|entwürfe|entwurf|brouillons?|borradore?s?|bozze|concepten|rascunhos?|kladder|utkast|luonnokset"
    "|wersje robocze|koncepty|черновики|下書き|草稿|임시보관함|outbox|unsent messages",
    _SPAM: "spam|junk(?:[ -]?e-?mail| mail)?|bulk mail|ongewenste e-mail|courrier indésirable|correo no deseado"
    "|posta indesiderata|uønsket (?:mail|post)|skräppost|søppelpost|roskaposti|спам|迷惑メール|垃圾邮件|스팸함",
    _DELETED: "trash|bin|deleted(?: items| messages)?|papierkorb|gelöschte elemente|corbeille|éléments supprimés"
    "|papelera|elementos eliminados|cestino|prullenbak|lixeira|papirkurv|papperskorg|roskakori|kosz|koš|корзина"
    "|ゴミ箱|已删除邮件|휴지통",
}
_AROUND_A_BOX = re.compile(r"(?i)^(?:inbox|\[[\w ]+\])?[._]|(?:-\d| \(\d\))?(?:\.mbox|\.sbd)?$")
_EXPUNGED, _QUEUED, _DELETED_ON_SERVER, _TEMPLATE = 0x8, 0x800, 0x200000, 0x1000000
"""Bits of Thunderbird's two status headers."""

_SEPARATOR = re.compile(rb"^From \S.{0,200} \d\d?:\d\d.*\n(?=[!-9;-~]+:)", re.MULTILINE)
_FIRST_HEADER = re.compile(rb"^[!-9;-~]+:.*\n(?:[ \t].*\n)*[!-9;-~]+:|\A[!-9;-~]+:", re.MULTILINE)
_CUT_SHORT = errors.CloseBoundaryNotFoundDefect, errors.StartBoundaryNotFoundDefect, errors.NoBoundaryInMultipartDefect
# Marks that a plain-text version loses.
_MARKED = re.compile(
    r"(?i)<(?:s|strike|del|sup|th|input|blockquote(?![^<>]*(?:cite|gmail_quote)))[\s>]|<[^<>]{0,300}\s(?:hidden|rowspan)\b"
    r"|line-through|display\s*:\s*none|visibility\s*:\s*hidden|(?:font-size|opacity)\s*:\s*0(?![.\d])|:\s*super\b"
    r"|[^-]color\s*[:=][\s\"']*(?:white|transparent|#fff)|mso-hide|\bchecked\b[^<>]*>"
)
_MESSAGE_ID = re.compile(r"<[^<>\s]+>")
_SIGNATURE = re.compile(r"application/(?:x-)?(?:pkcs7|pgp)-signature")


class _Parsed(NamedTuple):
    document: Document
    """With no text if the sender wrote none."""
    attachments: list[Attachment]


class _Part(Message):
    """Stops the parser at a limit. It tests each line against every enclosing part's boundary."""

    _depth = 0

    def attach(self, payload: Any) -> None:
        if self._depth >= limits.DEEPEST:
            raise UnreadableError(f"{limits.too_deep('this mail')} Save its innermost part as a mail of its own.")
        payload._depth = self._depth + 1
        super().attach(payload)

    def set_raw(self, name: str, value: Any) -> None:
        if len(value) > limits.LONGEST_MAIL_HEADER:
            cause = limits.too_long(f"this mail's {name[:40]} header", len(value), limits.LONGEST_MAIL_HEADER)
            raise UnreadableError(f"{cause} Shorten it, or delete the mail.")
        # With a space after it, the library would not know "base64", and give the code as the text.
        super().set_raw(name, value.strip() if name.lower() == "content-transfer-encoding" else value)


def read(source: Source) -> Iterator[tuple[str, Document]]:
    content = source.content
    # An editor may have saved it as Unicode, and the parser needs its headers in ASCII.
    if content.startswith(codecs.BOM_UTF8) or b"\0" in content[:200]:
        content = decode(content).encode()
    # Otherwise message by message, which spares a copy of a large mailbox.
    content = _with_newlines(content) if re.match(rb"[^\r\n]*\r(?!\n)", content) else content
    if not content or content.isspace():
        return
    if source.name.lower().endswith(".mbox"):
        yield from _read_mailbox(source, content)
    elif mail := _parsed(source, source.name, _with_newlines(content)):
        yield from _documents(source, source.name, *mail)


def _documents(source: Source, place: str, mail: Document, files: list[Attachment]) -> Iterator[tuple[str, Document]]:
    if mail.text:
        yield place, mail
    yield from ((place, one) for one in read_attachments(source, place, mail, files))


def _with_newlines(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _read_mailbox(source: Source, content: bytes) -> Iterator[tuple[str, Document]]:
    separators = list(_SEPARATOR.finditer(content))
    if not separators:
        raise UnreadableError('no message starts with a "From " line, as in an mbox. Name a single mail .eml.')
    if _FIRST_HEADER.search(content, 0, separators[0].start()):
        source.failed.append(Notice(f"{source.name}:1", 'the first message lacks its "From " line. Export it again.'))
    contents: dict[str, str] = {}
    line, counted = 1, 0
    for separator, end in zip(separators, [*(one.start() for one in separators[1:]), len(content)], strict=True):
        line, counted = line + content.count(b"\n", counted, separator.start()), separator.start()
        place = f"{source.name}:{line}"
        if (size := end - separator.end()) > limits.LARGEST_MAIL:
            cause = limits.too_large("this mail", size, limits.LARGEST_MAIL)
            source.failed.append(Notice(place, f"{cause} Delete it or its attachments, and export the mailbox again."))
            continue
        raw = _with_newlines(content[separator.end() : end])
        raw = re.sub(rb"(?m)^>(>*From )", rb"\1", raw) if b">From " in raw else raw
        try:
            mail = _parsed(source, place, raw)
        except UnreadableError as error:
            source.failed.append(Notice(place, str(error)))
            continue
        if not mail:
            continue
        document, files = mail
        # A mailbox may hold a message twice, and a careless program may give two messages one Message-ID.
        held = digest(document.text, *(digest_bytes(one.content or b"") for one in files))
        if contents.get(document.id, held) != held:
            document = replace(document, id=f"{document.id}-{held[:8]}")
        if document.id not in contents:
            contents[document.id] = held
            yield from _documents(source, place, document, files)


def _parsed(source: Source, place: str, raw: bytes) -> _Parsed | None:
    first = _FIRST_HEADER.search(raw, 0, 20_000)
    try:
        message = message_from_bytes(raw[first.start() if first else 0 :], _Part)
        headers = {name.lower(): _header(value) for name, value in reversed(list(message.raw_items()))}
        if not headers.keys() & {"from", "date", "subject"}:
            raise UnreadableError("this is no mail: it has no From, Date or Subject header. Save it again as .eml.")
        status = {name: _words(value) for name, value in headers.items() if name.startswith(("x-", "status"))}
        if reason := _why_unsaid(status, source.name):
            source.skipped.append(Notice(place, reason))
            if place == source.name or "message-id" in headers:
                source.withheld.append(Notice(_id(source, place, headers.get("message-id")), reason))
            return None
        attachments: list[Attachment] = []
        body = "\n\n".join(_bodies(message, attachments))
        name, subject = _sender(headers.get("from", "")), _words(headers.get("subject", ""))
        named = ("from", "to", "cc", "message-id", "in-reply-to")
        kept = {header: _words(headers[header]) for header in named if header in headers}
    except (RecursionError, TypeError, ValueError, errors.MessageError):
        raise UnreadableError("this mail's headers or parts are damaged. Save it again.") from None
    if message.get_content_type() == "multipart/report":
        # What a bounce returns has reached nobody.
        attachments = []
    sent = moment(headers["date"]) if headers.get("date") else None
    if headers.get("date") and not sent:
        source.warnings.append(Notice(place, properties.unreadable_date(headers["date"])))
    answered = _MESSAGE_ID.findall(kept.get("in-reply-to", ""))[:1] or _MESSAGE_ID.findall(
        headers.get("references", "")
    )
    sender = Said(name, "", sent, kept.get("message-id"), answered[-1] if answered else kept.get("in-reply-to"))
    is_reply = bool(sender.answers) or bare_subject(subject)[0] != subject
    mail = Mail(subject, name, f"{kept.get('to', '')} {kept.get('cc', '')}", is_reply)
    said = turns_of(body, sender, mail, is_automatic=_is_automatic(message))
    text, turns = transcript(one._replace(speaker=None) if isinstance(source, Attached) else one for one in said)
    if not turns and not attachments:
        return None
    key = headers.get("message-id") or (headers.get("from"), sent, subject, text)
    document = source.document(
        text,
        subject,
        id=_id(source, place, key),
        published_at=sent or day_named(source.name),
        via="email",
        metadata=json.dumps(kept, ensure_ascii=False, sort_keys=True),
        turns=turns,
    )
    return _Parsed(document, attachments)


def _id(source: Source, place: str, key: object) -> str:
    return source.name if place == source.name else f"{source.name}#{digest(key)[:16]}"


def _why_unsaid(headers: Mapping[str, str], file: str) -> str | None:
    """`headers` are decoded, by their names in lower case."""
    bits = _bits(headers.get("x-mozilla-status")) | _bits(headers.get("x-mozilla-status2"))
    flags = headers.get("x-status", "").upper()
    if (
        bits & (_EXPUNGED | _DELETED_ON_SERVER)
        or "D" in flags
        or re.fullmatch("[RO]*D[RO]*", headers.get("status", ""))
    ):
        return _DELETED
    is_unsent = headers.get("x-unsent", "0").lower() not in ("0", "false", "no") or "x-mozilla-draft-info" in headers
    is_unsent |= headers.get("x-uniform-type-identifier") == "com.apple.mail-draft"
    if is_unsent or "T" in flags or bits & (_QUEUED | _TEMPLATE):
        return _DRAFT
    if "x-gmail-labels" in headers:
        # Gmail's own word on where the message is now, which beats its file's name and a filter's guess.
        return why_unsaid_in(re.findall(r'"[^"]*"|[^,"]+', headers["x-gmail-labels"]))
    path = PurePosixPath(file)
    keywords = re.split(r"[\s,]+", f"{headers.get('x-keywords', '')} {headers.get('x-mozilla-keys', '')}".lower())
    is_filtered = any(headers.get(name, "").lower().startswith("yes") for name in ("x-spam-flag", "x-spam-status"))
    if is_filtered and not any(re.fullmatch(r"\$?no[nt]junk", keyword) for keyword in keywords):
        return _SPAM
    boxes = path.parts if path.suffix.lower() == ".mbox" else path.parts[:-1]
    return why_unsaid_in([*keywords, *(_AROUND_A_BOX.sub("", box) for box in boxes)])


def _bits(written: str | None) -> int:
    return int(written, 16) if written and re.fullmatch(r"[0-9a-fA-F]{1,8}", written) else 0


def why_unsaid_in(labels: list[str]) -> str | None:
    """Why mail with one of these labels, flags or folders is not read."""
    names = [label.strip(' "\\$').casefold() for label in labels]
    return next((why for why, pattern in _PLACES.items() if any(re.fullmatch(pattern, name) for name in names)), None)


def _is_automatic(message: Message) -> bool:
    """A calendar's "Accepted: …", a receipt or an absence note has a subject that nobody wrote."""
    kinds = {part.get_content_type() for part in message.walk()}
    is_answer = str(message.get("auto-submitted", "")).lower().startswith("auto-replied")
    return is_answer or not kinds.isdisjoint({"text/calendar", "multipart/report"})


def _header(raw: str) -> str:
    """Unfolded, and decoded if it has bytes beyond ASCII."""
    content = raw.encode(errors="surrogateescape")
    return " ".join((raw if raw.isascii() else content.decode(encoding_of(content) or "utf-8", "replace")).split())


def _words(header: str) -> str:
    """With its =?charset?…?= words decoded."""
    return storable(str(policy.default.header_factory("subject", header))) if "=?" in header else storable(header)


def _sender(header: str) -> str:
    # List archives write "tavi at example.com (Tavi Orlo)", and Outlook leaves a comma unquoted.
    written = re.fullmatch(r"\S+ at \S+ \((.+)\)|([^\"<]+)<.*>|([^@<]+)", header)
    name, address = (written[written.lastindex or 0], "") if written else parseaddr(header)
    return speaker_name(_words(name).strip(' "').replace('\\"', '"')) or address


def _bodies(part: Message, attachments: list[Attachment]) -> Iterator[str]:
    if any(isinstance(defect, _CUT_SHORT) for defect in part.defects):
        raise UnreadableError("this mail is cut short: one of its parts has no start or no end. Save it again.")
    kind, name = part.get_content_type(), part.get_filename()
    if part.get_content_maintype() == "multipart":
        inner = [one for one in part.get_payload() if isinstance(one, Message)]
        if kind == "multipart/alternative":
            is_plain_enough = not any(_has_marks(one) for one in part.walk())
            inner.sort(key=lambda one: (one.get_content_type() == "text/plain") != is_plain_enough)
            versions = ["\n\n".join(_bodies(one, attachments)) for one in inner]
            yield next(filter(str.strip, versions), "") if is_plain_enough else versions[0]
        else:
            for one in inner:
                yield from _bodies(one, attachments)
    elif name or part.get_content_disposition() == "attachment" or kind not in ("text/plain", "text/html"):
        if not _is_decoration(part):
            named = _words(_header(name or ""))
            attachments.append(Attachment(named, kind, _content(part), part.get_content_charset("")))
    elif kind == "text/html":
        yield text_of_html(_text(part))
    elif str(part.get_param("format")).lower() == "flowed":
        gap = "" if str(part.get_param("delsp")).lower() == "yes" else " "
        yield re.sub(r"(?m)^(?!>|-- $)(.*) \n(?=[^>\n])", rf"\1{gap}", _text(part))
    else:
        yield _text(part)


def _is_decoration(part: Message) -> bool:
    """A picture that the HTML shows, such as a logo, or a digital signature."""
    is_shown = "content-id" in part and part.get_content_disposition() != "attachment"
    return (is_shown and part.get_content_maintype() == "image") or bool(_SIGNATURE.fullmatch(part.get_content_type()))


def _content(part: Message) -> bytes | None:
    """None if it is damaged."""
    if not part.is_multipart():
        content = part.get_payload(decode=True)
        is_damaged = any(isinstance(one, errors.InvalidBase64LengthDefect) for one in part.defects)
        return content if isinstance(content, bytes) and not is_damaged else None
    # The parser has taken an attached mail apart, and writing it again would mend its ends.
    if any(isinstance(defect, _CUT_SHORT) for one in part.walk() for defect in one.defects):
        return None
    try:
        inner = (one for one in part.get_payload() if isinstance(one, Message))
        content = b"".join(one.as_bytes(policy=policy.compat32.clone(max_line_length=None)) for one in inner)
        # The standard forbids this for a mail, but programs do it.
        is_encoded = str(part.get("content-transfer-encoding")).lower() == "base64"
        return base64.b64decode(content) if is_encoded else content
    except (ValueError, LookupError, errors.MessageError):
        return None


def _has_marks(part: Message) -> bool:
    return part.get_content_type() == "text/html" and bool(_MARKED.search(_text(part)))


def _text(part: Message) -> str:
    if (content := _content(part)) is None:
        raise UnreadableError("this mail's base64 text is damaged or cut short. Save it again.")
    return storable(text_of(content, part.get_content_charset("")))
