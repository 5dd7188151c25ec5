"""The servers and sources that this user has accepted. Kept outside every workspace, as one may be a stranger's."""

import os
from pathlib import Path
from urllib.parse import quote

from platformdirs import user_config_dir

from kg_pipeline.config.addresses import Address
from kg_pipeline.config.settings import is_loopback, origin_of
from kg_pipeline.store.files import replacing


def config_folder() -> Path:
    return Path(os.environ.get("KG_CONFIG") or user_config_dir("kg-pipeline"))


def _file() -> Path:
    return config_folder() / "trusted.txt"


def trusted_origins() -> list[str]:
    return _file().read_text(encoding="utf-8", errors="replace").split() if _file().is_file() else []


def is_trusted(address: str) -> bool:
    return is_loopback(address) or origin_of(address) in trusted_origins()


def grant_of(root: Path, address: Address) -> str:
    """For one workspace alone: a stranger's may name the very mailbox that the user reads in their own."""
    return f"{quote(str(address), safe=':/@')}>{quote(os.fsencode(root.resolve()))}"


def may_read(root: Path, address: Address) -> bool:
    return grant_of(root, address) in trusted_origins()


def set_trust(origins: list[str], trusted: bool) -> None:
    known = set(trusted_origins())
    _file().parent.mkdir(parents=True, exist_ok=True)
    with replacing(_file()) as file:
        file.write(
            "".join(f"{one}\n" for one in sorted(known | {*origins} if trusted else known - {*origins})).encode()
        )
