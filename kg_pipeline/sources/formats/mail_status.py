"""Mail that a mailbox still holds and nobody stands behind: drafts, spam, and what was deleted."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

DRAFT, SPAM, DELETED = "a draft, never sent", "marked as spam", "deleted, or in the trash"
# Exports name their labels and folders in the account's language.
_PLACES = {
    DRAFT: "drafts?|entwürfe|entwurf|brouillons?|borradore?s?|bozze|concepten|rascunhos?|kladder|utkast|luonnokset"
    "|wersje robocze|koncepty|черновики|下書き|草稿|임시보관함|outbox|unsent messages",
    SPAM: "spam|junk(?:[ -]?e-?mail| mail)?|bulk mail|ongewenste e-mail|courrier indésirable|correo no deseado"
    "|posta indesiderata|uønsket (?:mail|post)|skräppost|søppelpost|roskaposti|спам|迷惑メール|垃圾邮件|스팸함",
    DELETED: "trash|bin|deleted(?: items| messages)?|papierkorb|gelöschte elemente|corbeille|éléments supprimés"
    "|papelera|elementos eliminados|cestino|prullenbak|lixeira|papirkurv|papperskorg|roskakori|kosz|koš|корзина"
    "|ゴミ箱|已删除邮件|휴지통",
}
_AROUND_A_BOX = re.compile(r"(?i)^(?:inbox|\[[\w ]+\])?[._]|(?:-\d| \(\d\))?(?:\.mbox|\.sbd)?$")
_EXPUNGED, _QUEUED, _DELETED_ON_SERVER, _TEMPLATE = 0x8, 0x800, 0x200000, 0x1000000
"""Bits of Thunderbird's two status headers."""


def why_unsaid(headers: Mapping[str, str], file: str) -> str | None:
    """`headers` are decoded, by their names in lower case."""
    bits = _bits(headers.get("x-mozilla-status")) | _bits(headers.get("x-mozilla-status2"))
    flags = headers.get("x-status", "").upper()
    if (
        bits & (_EXPUNGED | _DELETED_ON_SERVER)
        or "D" in flags
        or re.fullmatch("[RO]*D[RO]*", headers.get("status", ""))
    ):
        return DELETED
    is_unsent = headers.get("x-unsent", "0").lower() not in ("0", "false", "no") or "x-mozilla-draft-info" in headers
    is_unsent |= headers.get("x-uniform-type-identifier") == "com.apple.mail-draft"
    if is_unsent or "T" in flags or bits & (_QUEUED | _TEMPLATE):
        return DRAFT
    if "x-gmail-labels" in headers:
        # Gmail's own word on where the message is now, which beats its file's name and a filter's guess.
        return _named(re.findall(r'"[^"]*"|[^,"]+', headers["x-gmail-labels"]))
    path = PurePosixPath(file)
    keywords = re.split(r"[\s,]+", f"{headers.get('x-keywords', '')} {headers.get('x-mozilla-keys', '')}".lower())
    is_filtered = any(headers.get(name, "").lower().startswith("yes") for name in ("x-spam-flag", "x-spam-status"))
    if is_filtered and not any(re.fullmatch(r"\$?no[nt]junk", keyword) for keyword in keywords):
        return SPAM
    boxes = path.parts if path.suffix.lower() == ".mbox" else path.parts[:-1]
    return _named([*keywords, *(_AROUND_A_BOX.sub("", box) for box in boxes)])


def _bits(written: str | None) -> int:
    return int(written, 16) if written and re.fullmatch(r"[0-9a-fA-F]{1,8}", written) else 0


def _named(labels: list[str]) -> str | None:
    names = [label.strip(' "\\$').casefold() for label in labels]
    return next((why for why, pattern in _PLACES.items() if any(re.fullmatch(pattern, name) for name in names)), None)
