"""Who may see the pages: the checks on `Host`, `Origin` and the token, and the headers of every reply."""

import base64
import hmac
import ipaddress
from collections.abc import Collection, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from shadowlane.errors import ShadowlaneError
from shadowlane.web.rendering import POLICY

TOKEN_VARIABLE = "SHADOWLANE_UI_TOKEN"
HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # With none at all, a browser would send a form with `Origin: null`.
    "Cache-Control": "no-store",
}

_MIN_TOKEN_CHARS = 16


class Guard:
    """The access rules of one server. `names` are those under which it is reached, besides its address."""

    def __init__(self, address: str, names: Collection[str], token: str) -> None:
        self._local = _is_loopback(address)
        self._names, self._token = {name.lower() for name in (address, *names)}, token.strip().encode(errors="replace")
        if (self._token or names or not self._local) and len(self._token) < _MIN_TOKEN_CHARS:
            raise ShadowlaneError(
                f"The pages show stored requests, so beyond this machine they need a token. Set {TOKEN_VARIABLE} to at "
                f"least {_MIN_TOKEN_CHARS} characters. Make one with: openssl rand -hex 32"
            )

    def refusal(self, method: str, headers: Mapping[str, str]) -> tuple[int, str] | None:
        host, origin = headers.get("Host", ""), headers.get("Origin")
        if not self._knows(host):  # Or any site could point a name of its own at this address, and read the pages.
            return 403, "This server does not go by that name. To add one, start it with --allow-host NAME."
        if (origin is not None or method not in ("GET", "HEAD")) and origin not in (
            f"http://{host}",
            f"https://{host}",
        ):
            return 403, "The request did not come from one of this server's pages."
        if self._token and not hmac.compare_digest(_given_token(headers.get("Authorization", "")), self._token):
            return 401, f"Give the token in {TOKEN_VARIABLE} as the password, with any user name."
        return None

    def _knows(self, host: str) -> bool:
        with suppress(ValueError):
            parts = urlsplit(f"//{host}")
            if parts.netloc == host and "@" not in host and (name := parts.hostname):
                return (
                    name in self._names or _is_loopback(name) or (not self._local and bool(ipaddress.ip_address(name)))
                )
        return False


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _given_token(authorization: str) -> bytes:
    scheme, _, value = authorization.partition(" ")
    try:
        return base64.b64decode(value).partition(b":")[2] if scheme.lower() == "basic" else value.encode()
    except ValueError:
        return b""
