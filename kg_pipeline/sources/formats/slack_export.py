"""Which files make up a Slack export: lists of users and channels, beside a folder of days for each channel."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from unicodedata import normalize

from kg_pipeline.schema import limits
from kg_pipeline.sources.files import UnreadableError, decode

_PUBLIC_LIST, _PRIVATE_LISTS = "channels.json", ("groups.json", "dms.json", "mpims.json")
CHANNEL_LISTS = (_PUBLIC_LIST, *_PRIVATE_LISTS)
LISTS = (*CHANNEL_LISTS, "users.json", "org_users.json")
LIVE = "channel_live"
"""The subtype of the entry that starts each day of a live channel, and says which channel that is."""
_DIRECT = re.compile(r"D(?=.*\d)[A-Z0-9]{8,12}|mpdm-.+")
_DAY = re.compile(r"((?:.*/)?)[^/]+/\d{4}-\d\d-\d\d\.json", re.IGNORECASE)


class Channels:
    """Which of an export's folders everybody in the workspace could read."""

    def __init__(self) -> None:
        self._is_public: dict[str, bool] = {}
        self._was_public: dict[str, bool] = {}
        """By the names that channels had before, since a live one keeps its folder."""

    def add(self, list_name: str, entries: list[Any]) -> None:
        if (file := list_name.rpartition("/")[2].lower()) not in CHANNEL_LISTS:
            return
        for entry in (one for one in entries if isinstance(one, dict)):
            is_public = file == _PUBLIC_LIST and not any(entry.get(flag) for flag in ("is_private", "is_im", "is_mpim"))
            for name in (_folded(str(entry[key])) for key in ("id", "name") if key in entry):
                self._is_public[name] = is_public and self._is_public.get(name, True)
            earlier = entry.get("previous_names")
            for name in (_folded(str(one)) for one in (earlier if isinstance(earlier, list) else ())):
                self._was_public[name] = is_public and self._was_public.get(name, True)

    def why_private(self, folder: str) -> str | None:
        """A folder that no list names is not taken for public, since its list may be gone or ignored."""
        is_public = self._is_public.get(_folded(folder), self._was_public.get(_folded(folder)))
        if is_public is False or (is_public is None and _DIRECT.fullmatch(folder)):
            return "a private Slack channel or direct messages"
        return (
            f"a Slack channel that {_PUBLIC_LIST} does not list as public"
            if not is_public and self._is_public
            else None
        )


def name_of(entry: dict[str, Any]) -> str | None:
    profile = entry.get("profile") or {}
    names = entry.get("real_name"), profile.get("real_name"), profile.get("display_name"), entry.get("name")
    return next((str(name) for name in names if name), None)


def _folded(name: str) -> str:
    return normalize("NFC", name).casefold()


def is_day(name: str) -> bool:
    return bool(_DAY.fullmatch(name))


def days_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if is_day(f"channel/{path.name}") and not path.is_symlink())


def export_of(name: str) -> str:
    """The folder, with its slash, of the export that a day or a list would belong to."""
    return day[1] if (day := _DAY.fullmatch(name)) else name[: name.rfind("/") + 1]


def is_list(name: str) -> bool:
    return name.rpartition("/")[2].lower() in LISTS


def slack_files(names: Iterable[str]) -> list[str]:
    """Those of the paths that belong to an export. The lists come first, since the days need them."""
    visible = sorted(name for name in names if not name.startswith("__MACOSX/"))
    days, lists = list(filter(_DAY.fullmatch, visible)), list(filter(is_list, visible))
    exports = {export_of(name) for name in lists if name.lower().endswith(CHANNEL_LISTS)} & set(map(export_of, days))
    return [name for name in lists + days if export_of(name) in exports]


def may_change_others(content: bytes) -> bool:
    """Whether a day may have edits or deletions, which can be of any earlier day's messages."""
    return bool(re.search(rb"message_(?:changed|deleted)", content.replace(b"\0", b"")))


def is_other_archive(path: Path) -> bool:
    """Told from its index alone, so that a large archive of something else is not read on every run."""
    import zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            return not slack_files(name.replace("\\", "/") for name in archive.namelist())
    except (OSError, zipfile.BadZipFile, ValueError, NotImplementedError):
        # It may be a damaged export, which the reader reports.
        return False


def entries_of(content: bytes) -> list[dict[str, Any]]:
    if not content:
        raise UnreadableError("this file is empty, and Slack writes none that is. Export it again.")
    try:
        entries = json.loads(decode(content))
    except RecursionError:
        raise UnreadableError(f"{limits.too_deep('this')} Export it again, or list it in .kgignore.") from None
    except ValueError as error:
        cause = getattr(error, "msg", "a number is too long")
        raise UnreadableError(
            f"this is not valid JSON ({cause}). Export it again.", getattr(error, "lineno", None)
        ) from None
    if not isinstance(entries, list):
        raise UnreadableError("this is not a JSON list, as Slack writes. Export it again, or list it in .kgignore.")
    return entries
