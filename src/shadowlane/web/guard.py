"""Who may see the pages: the checks on `Host`, `Origin` and the token, and the headers of every reply."""

import base64
import hmac
import ipaddress
import secrets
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
    """The access rules of one server. `names` are those under which it is reached, besides its address.

    With no `token` it makes one, which a link exchanges for a cookie. A browser sends a host's cookies to all of its
    ports. So the cookie is sent, and taken, only below `root`: a path that no other server knows.
    """

    def __init__(self, address: str, names: Collection[str], token: str | None) -> None:
        self._local, self._names = _is_loopback(address), {name.lower() for name in (address, *names)}
        advice = f"Set {TOKEN_VARIABLE} to at least {_MIN_TOKEN_CHARS} characters. Make one with: openssl rand -hex 32"
        if token is None and (names or not self._local):
            raise ShadowlaneError(f"The pages show stored requests, so beyond this machine they need a token. {advice}")
        if token is not None and len(token.strip()) < _MIN_TOKEN_CHARS:
            raise ShadowlaneError(f"The token is {'too short' if token.strip() else 'blank'}. {advice}")
        self.made_token = secrets.token_hex(24) if token is None else None
        self._token = (self.made_token or token or "").strip()
        self._session, self.root = secrets.token_hex(24), f"/{secrets.token_hex(16)}"

    @property
    def challenge(self) -> str:
        """A browser asks for a password only if the user has chosen one."""
        return "Bearer" if self.made_token else 'Basic realm="shadowlane", charset="UTF-8"'

    @property
    def cookie(self) -> str:
        return f"shadowlane={self._session}; Path={self.root}/; HttpOnly; SameSite=Lax"

    def is_below_root(self, path: str) -> bool:
        return _same(path[: len(self.root) + 1], f"{self.root}/")

    def refusal(
        self, method: str, headers: Mapping[str, str], path: str = "/", link_token: str = ""
    ) -> tuple[int, str] | None:
        host, origin = headers.get("Host", ""), headers.get("Origin")
        if not self._knows(host):  # Or any site could point a name of its own at this address, and read the pages.
            return 403, "This server does not go by that name. To add one, start it with --allow-host NAME."
        if (origin is not None or method not in ("GET", "HEAD")) and origin not in (
            f"http://{host}",
            f"https://{host}",
        ):
            return 403, "The request did not come from one of this server's pages."
        if _same(link_token, self._token) or _same(_given_token(headers.get("Authorization", "")), self._token):
            return None
        # Not with a cookie parser, which another program's odd cookie for this host can stop.
        cookies = headers.get("Cookie", "").split(";") if self.is_below_root(path) else ()
        if any(_same(each.partition("=")[2], self._session) for each in cookies):
            return None
        if self.made_token:
            return 401, "To sign in, open the link that `shadowlane ui` printed. Each start prints a new one."
        return 401, f"Give the token in {TOKEN_VARIABLE} as the password, with any user name."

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


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="backslashreplace"), secret.encode(errors="backslashreplace"))


def _given_token(authorization: str) -> str:
    scheme, _, value = authorization.partition(" ")
    try:
        return base64.b64decode(value).decode().partition(":")[2] if scheme.lower() == "basic" else value
    except ValueError:
        return ""
