"""Which OpenAI-compatible server a workspace talks to, with which key, and whether its user has accepted it."""

import os
from dataclasses import dataclass, field

from kg_pipeline.config.settings import NO_MODEL, Settings, origin_of
from kg_pipeline.schema.errors import KgError
from kg_pipeline.store.trust import is_trusted


@dataclass(frozen=True)
class Endpoint:
    address: str
    section: str
    """Of `kg.toml`. It also names the environment's variables, which a workspace cannot choose."""
    is_from_environment: bool = False
    key: str = field(default="", repr=False)

    @property
    def key_variable(self) -> str:
        return f"KG_{self.section.upper()}_API_KEY"

    @property
    def is_accepted(self) -> bool:
        return self.is_from_environment or is_trusted(self.address)

    def require_trust(self) -> None:
        if not self.is_accepted:
            raise KgError(
                f"kg.toml: {self.section}.base_url would send this workspace's text, and ${self.key_variable} if set, "
                f"to {origin_of(self.address)}, which you have not accepted. If you trust that server, run `kg trust`."
            )

    def without_key(self, text: str) -> str:
        """Servers quote a wrong key back. A placeholder such as "none" is no secret, and may be an ordinary word."""
        return text.replace(self.key, "[key]") if len(self.key) >= 8 else text


def endpoint_of(section: str, address: str | None) -> Endpoint | None:
    variable = f"KG_{section.upper()}_BASE_URL"
    chosen = os.environ.get(variable, "").strip()
    try:
        origin_of(chosen or address or "http://localhost")
    except ValueError as error:
        raise KgError(f"${variable} must be {error}.") from None
    key = os.environ.get(f"KG_{section.upper()}_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise KgError(f"$KG_{section.upper()}_API_KEY has a character that no key has. Copy it again.")
    return Endpoint(found, section, bool(chosen), key) if (found := chosen or address) else None


def llm_endpoint(settings: Settings) -> Endpoint:
    endpoint = endpoint_of("llm", settings.llm.base_url)
    if not endpoint:
        raise KgError(
            'kg.toml: the method "llm" needs a server. Under [llm], set base_url = "http://localhost:11434/v1".'
        )
    return endpoint


def endpoints_in_use(settings: Settings) -> list[Endpoint]:
    llm = llm_endpoint(settings) if "llm" in settings.extraction.methods else None
    address = settings.embeddings.base_url if settings.embeddings.search.casefold() != NO_MODEL else None
    return [endpoint for endpoint in (llm, endpoint_of("embeddings", address) if address else None) if endpoint]
