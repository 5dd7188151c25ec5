"""Outlook's `.msg`, which is read as the `.eml` that says the same. Its properties are numbered as in MS-OXPROPS."""

import base64
import io
import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.parser import HeaderParser
from email.utils import format_datetime, quote
from typing import Any
from urllib.parse import quote as percent_encoded

import compressed_rtf
import olefile

from kg_pipeline.schema import limits
from kg_pipeline.schema.documents import Document, Notice
from kg_pipeline.sources.files import UnreadableError, text_of
from kg_pipeline.sources.formats import mail, mail_rtf
from kg_pipeline.sources.readers import Source

_CLASS, _SUBJECT, _HEADERS, _FLAGS = 0x001A, 0x0037, 0x007D, 0x0E07
_SUBMITTED, _DELIVERED = 0x0039, 0x0E06
_BODY, _RTF, _HTML = 0x1000, 0x1009, 0x1013
_INTERNET_CODE_PAGE, _CODE_PAGE = 0x3FDE, 0x3FFD
_THREAD = {"Message-ID": 0x1035, "In-Reply-To": 0x1042, "References": 0x1039}
# A name, and where the address may be. A delegate sends in the author's name.
_AUTHOR, _SENDER, _RECIPIENT = (0x0042, 0x5D02, 0x0065), (0x0C1A, 0x5D01, 0x0C1F), (0x3001, 0x39FE, 0x3003)
_RECIPIENT_TYPE = 0x0C15
_DATA, _NAMES, _MIME_TYPE, _CONTENT_ID = 0x3701, (0x3707, 0x3704, 0x3001), 0x370E, 0x3712
_UNSENT = 0x8
_SAVE_AGAIN = "Save it again from Outlook."


class _Storage:
    """A message, a recipient or an attachment. `header` is the length of what precedes its properties."""

    def __init__(self, file: Any, entry: Any, path: list[str], header: int, charset: str = "") -> None:
        self._file, self._path = file, path
        self._entries = {one.name.lower(): one for one in entry.kids}
        fixed = self._stream("__properties_version1.0")[header:]
        self._numbers = {key: value for _, key, value in struct.iter_unpack("<HH4xQ", fixed[: len(fixed) // 16 * 16])}
        self._charset = self.charset(_CODE_PAGE) or self.charset(_INTERNET_CODE_PAGE) or charset

    def _stream(self, name: str) -> bytes:
        return bytes(self._file.openstream([*self._path, name]).read()) if name in self._entries else b""

    def number(self, key: int) -> int:
        return int(self._numbers.get(key, 0) & 0xFFFFFFFF)

    def charset(self, key: int) -> str:
        return mail_rtf.charset_of(page) if (page := self.number(key)) else ""

    def time(self, key: int) -> datetime | None:
        ticks = self._numbers.get(key)
        return datetime(1601, 1, 1, tzinfo=UTC) + timedelta(seconds=ticks // 10**7) if ticks else None

    def binary(self, key: int) -> bytes:
        return self._stream(f"__substg1.0_{key:04x}0102")

    def text(self, key: int) -> str:
        if narrow := self._stream(f"__substg1.0_{key:04x}001e").rstrip(b"\0"):
            return text_of(narrow, self._charset)
        return self._stream(f"__substg1.0_{key:04x}001f").decode("utf-16-le", "replace").rstrip("\0")

    def inner(self, prefix: str, header: int = 8) -> list["_Storage"]:
        found = (entry for name, entry in sorted(self._entries.items()) if name.startswith(prefix))
        return [_Storage(self._file, one, [*self._path, one.name], header, self._charset) for one in found]


def read(source: Source) -> Iterator[tuple[str, Document]]:
    content = source.content
    if content.startswith(olefile.MAGIC):
        content = _converted(content)
    elif b"\0\0" not in content[:2000] and not re.search(rb"(?im)^From:.*@", content[:20_000].replace(b"\0", b"")):
        # Other programs name their text files so too.
        source.skipped.append(Notice(source.name, "a text, and no mail from Outlook"))
        return
    yield from mail.read(replace(source, format="email", content=content))


def _converted(content: bytes) -> bytes:
    try:
        with olefile.OleFileIO(io.BytesIO(content), raise_defects=olefile.DEFECT_INCORRECT) as file:
            # Streams that share their sectors would unpack to any size.
            if sum(one.size for one in file.direntries if one and one is not file.root) > len(content):
                raise ValueError
            message = _Storage(file, file.root, [], 32)
            if not message.text(_CLASS):
                raise ValueError
            return _as_mail(message, 0)
    except UnreadableError:
        raise
    except Exception:  # Both libraries raise plain ones too.
        raise UnreadableError(f"this is damaged, cut short or no mail from Outlook. {_SAVE_AGAIN}") from None


def _as_mail(message: _Storage, depth: int) -> bytes:
    """Written directly, since the standard library would fold and encode the headers anew."""
    kind = message.text(_CLASS).lower()
    attachments = message.inner("__attach_version1.0_") if depth <= limits.DEEPEST_ATTACHMENT else []
    head = "".join(f"{name}: {' '.join(value.split())}\n" for name, value in _headers(message, kind) if value).encode()
    if kind.endswith(".smime.multipartsigned") and attachments:
        # The signed parts are kept as they came, with their own Content-Type.
        return head + attachments[0].binary(_DATA)
    if kind.endswith(".smime"):
        raise UnreadableError(
            "this mail is encrypted or sealed with S/MIME. Forward it without that, and save the copy."
        )
    plain, markup = message.text(_BODY), _markup(message)
    versions = [
        _part(f"text/{form}; charset=utf-8", one.encode()) for form, one in (("plain", plain), ("html", markup)) if one
    ]
    parts = [_multipart("alternative", versions)] if versions else [_part("text/plain", b"")]
    parts += [_attached(one, markup, depth) for one in attachments]
    return head + _multipart("report" if kind.startswith("report.") else "mixed", parts)


def _headers(message: _Storage, kind: str) -> list[tuple[str, str]]:
    """Those that it came with, if any. Only they have the sender's time zone."""
    written = re.sub(r"\AMicrosoft Mail Internet Headers.*\n", "", message.text(_HEADERS).lstrip())
    came_with = HeaderParser().parsestr(written)
    sent, recipients = message.time(_SUBMITTED) or message.time(_DELIVERED), message.inner("__recip_version1.0_")
    own = {
        "From": _address(message, *_AUTHOR) or _address(message, *_SENDER),
        "Date": format_datetime(sent) if sent else "",
        "Subject": message.text(_SUBJECT),
        "X-Unsent": "1" if message.number(_FLAGS) & _UNSENT else "0",
        "Auto-Submitted": "auto-replied" if re.search(r"^ipm\.schedule\.|ooftemplate", kind) else "",
        **{name: message.text(key) for name, key in _THREAD.items()},
    }
    for number, name in enumerate(("To", "Cc"), 1):
        own[name] = ", ".join(
            _address(one, *_RECIPIENT) for one in recipients if one.number(_RECIPIENT_TYPE) & 3 == number
        )
    # The first of a name counts. The body is made anew, and a draft may be a copy of a mail that came.
    kept = [(name, str(value)) for name, value in came_with.items() if not name.lower().startswith("content-")]
    return [("X-Unsent", own.pop("X-Unsent")), *kept, *own.items()]


def _address(storage: _Storage, name_key: int, *keys: int) -> str:
    """Within a company, Exchange may give only a path in its directory."""
    name, address = storage.text(name_key), next((one for one in map(storage.text, keys) if "@" in one), "")
    if not address or name.strip("'") in ("", address):
        return address or name
    return f'"{quote(name)}" <{address}>' if re.search(r'[][()<>@,:;".\\]', name) else f"{name} <{address}>"


def _markup(message: _Storage) -> str:
    if markup := message.binary(_HTML).rstrip(b"\0"):
        return text_of(markup, message.charset(_INTERNET_CODE_PAGE))
    if (written := message.text(_HTML)) or not (packed := message.binary(_RTF)):
        return written
    if (size := max(len(packed), int.from_bytes(packed[4:8], "little"))) > limits.LARGEST_NOTE:
        raise UnreadableError(f"{limits.too_large('its Rich Text', size, limits.LARGEST_NOTE)} Save the mail as .eml.")
    rtf = compressed_rtf.decompress(packed)
    return "" if mail_rtf.is_from_text(rtf) and message.text(_BODY) else mail_rtf.html_of(rtf)


def _attached(attachment: _Storage, markup: str, depth: int) -> bytes:
    name, content = next(filter(None, map(attachment.text, _NAMES)), ""), attachment.binary(_DATA)
    kind = attachment.text(_MIME_TYPE).lower()
    kind = kind if re.fullmatch(r"(?:text|image|application)/[\w.+-]+", kind, re.ASCII) else "application/octet-stream"
    for inner in attachment.inner(f"__substg1.0_{_DATA:04x}000d", 24):
        try:
            # Otherwise it is an embedded object, such as a chart.
            if inner.text(_CLASS):
                name, content = f"{name.removesuffix('.eml') or 'message'}.eml", _as_mail(inner, depth + 1)
        except Exception:  # It must not lose the mail that holds it. As it is, it is reported as damaged.
            name, content = f"{name}.msg", olefile.MAGIC
    if (identity := attachment.text(_CONTENT_ID).strip("<>")) and f"cid:{identity}" in markup:
        return _part("image/png\nContent-ID: <shown>", b"")
    return _part(f"{kind}\nContent-Disposition: attachment; filename*=utf-8''{percent_encoded(name, safe='')}", content)


def _part(kind: str, content: bytes) -> bytes:
    return f"Content-Type: {kind}\nContent-Transfer-Encoding: base64\n\n".encode() + base64.encodebytes(content)


def _multipart(kind: str, parts: list[bytes]) -> bytes:
    boundary = f"={kind}=".encode()
    inner = b"".join(b"--%b\n%b\n" % (boundary, part) for part in parts)
    return b'Content-Type: multipart/%b; boundary="%b"\n\n%b--%b--\n' % (kind.encode(), boundary, inner, boundary)
