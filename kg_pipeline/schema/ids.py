"""Ids derive from content, so that the same input gives the same id on any machine and day."""

import json
from hashlib import blake2b

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest(*parts: object) -> str:
    """A 128-bit hash of JSON values, for keys and versions."""
    return digest_bytes(_encode(parts).encode())


def digest_bytes(content: bytes) -> str:
    return blake2b(content, digest_size=16).hexdigest()


def short_id(prefix: str, *parts: object) -> str:
    """An id that a person can paste; the prefix says what it names."""
    return f"{prefix}-{digest(*parts)[:16]}"
