"""Which files make up a Slack export: lists of users and channels, beside a folder of days for each channel."""

import re
from collections.abc import Iterable
from pathlib import Path

CHANNEL_LISTS = ("channels.json", "groups.json", "dms.json", "mpims.json")
LISTS = (*CHANNEL_LISTS, "users.json", "org_users.json")
_DAY = re.compile(r"((?:.*/)?)[^/]+/\d{4}-\d\d-\d\d\.json", re.IGNORECASE)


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


def is_other_archive(path: Path) -> bool:
    """Told from its index alone, so that a large archive of something else is not read on every run."""
    import zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            return not slack_files(name.replace("\\", "/") for name in archive.namelist())
    except (OSError, zipfile.BadZipFile, ValueError, NotImplementedError):
        # It may be a damaged export, which the reader reports.
        return False
