"""The tokens that open a workspace over HTTP. Only their hashes are kept, and outside every workspace."""

import json
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Literal

from kg_pipeline.schema.errors import NotFoundError
from kg_pipeline.schema.readers import groups_in
from kg_pipeline.store.files import replacing, sync_folder
from kg_pipeline.store.log import now
from kg_pipeline.store.trust import config_folder

Scope = Literal["read", "write"]
_TOKEN = re.compile(r"kg_([0-9a-f]{12})_[A-Za-z0-9_-]{43}")


@dataclass(frozen=True)
class Grant:
    id: str
    workspace: str
    """Its real path."""
    scope: Scope
    label: str
    created_at: str
    hash: str
    readers: list[str] = field(default_factory=list)
    """Its groups."""


def create(workspace: Path, scope: Scope, label: str, readers: Iterable[str] = ()) -> tuple[str, Grant]:
    name = secrets.token_hex(6)
    token = f"kg_{name}_{secrets.token_urlsafe(32)}"
    grant = Grant(name, str(workspace), scope, label, now(), _hash(token), groups_in(readers))
    _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(_folder() / f"{name}.json") as file:
        file.write(json.dumps(asdict(grant)).encode())
    return token, grant


def grant_of(token: str) -> Grant | None:
    """Read for each request, so that a revoked token stops at once."""
    grant = _read(_folder() / f"{parts[1]}.json") if (parts := _TOKEN.fullmatch(token)) else None
    return grant if grant and secrets.compare_digest(grant.hash, _hash(token)) else None


def grants(workspace: Path) -> list[Grant]:
    found = filter(None, map(_read, _folder().glob("*.json")))
    return sorted((one for one in found if one.workspace == str(workspace)), key=lambda one: (one.created_at, one.id))


def revoke(workspace: Path, name: str) -> None:
    if name not in {grant.id for grant in grants(workspace)}:
        raise NotFoundError("This workspace has no token with that id. `kg token list` gives the ids.")
    (_folder() / f"{name}.json").unlink()
    sync_folder(_folder())


def _folder() -> Path:
    return config_folder() / "tokens"


def _hash(token: str) -> str:
    return sha256(token.encode()).hexdigest()


def _read(file: Path) -> Grant | None:
    with suppress(OSError, ValueError, TypeError):
        return Grant(**json.loads(file.read_bytes()))
    return None
