"""The addresses of model servers."""

import re
from ipaddress import ip_address
from urllib.parse import urlsplit

# Narrower than a URL, so that no two parsers can disagree on its host: no user, backslash, query or fragment.
_ADDRESS = re.compile(r"(?i)(https?)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(?::(\d{1,5}))?(/[\w./~%:@-]*)?", re.ASCII)


def origin_of(address: str) -> str:
    """The scheme, host and port, which is what a user trusts."""
    found = _ADDRESS.fullmatch(address)
    if not found or int(found[3] or 0) > 65535:
        raise ValueError('an address such as "http://localhost:11434/v1", with no key or password in it')
    scheme, host, port = found[1].lower(), found[2].lower(), int(found[3] or 0)
    return f"{scheme}://{host}" + ("" if port in (0, 443 if scheme == "https" else 80) else f":{port}")


def is_loopback(address: str) -> bool:
    try:
        host = urlsplit(origin_of(address)).hostname or ""
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
