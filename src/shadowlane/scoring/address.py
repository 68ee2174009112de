"""Where a model judge is, and which key may be sent there."""

import os
import re
from dataclasses import dataclass, field

import httpx2

from shadowlane.errors import ShadowlaneError

KEY_VARIABLE = "SHADOWLANE_JUDGE_API_KEY"
_OPENAI = "https://api.openai.com/v1"
_EXAMPLE = "Give --judge-url the API's base, such as http://127.0.0.1:8080/v1."


@dataclass(frozen=True)
class Address:
    base: httpx2.URL
    key: str = field(repr=False)
    key_variable: str

    def __str__(self) -> str:
        return str(self.base.copy_with(query=None))  # Some providers take a key there.

    def url(self, path: str) -> httpx2.URL:
        return self.base.copy_with(path=f"{self.base.path.rstrip('/')}/{path}")

    def key_advice(self) -> str:
        if self.key:
            return f"Check the key in {self.key_variable}."
        return f"No key was sent: set {KEY_VARIABLE}. OPENAI_API_KEY goes only to OpenAI, or to OPENAI_BASE_URL."


def address_of(url: str | None) -> Address:
    """OPENAI_API_KEY was set for one service, and a URL on a command line is no reason to give it to another."""
    paired = os.environ.get("OPENAI_BASE_URL") or _OPENAI
    base = _base(paired if url is None else url)
    variable = KEY_VARIABLE
    if not os.environ.get(variable) and _origin(base) == _origin(_base(paired)):
        variable = "OPENAI_API_KEY"
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise ShadowlaneError(f"{variable} holds a character that no key has. Set it again.")
    if not key and _origin(base) == _origin(_base(_OPENAI)):
        raise ShadowlaneError(
            f"A model judge needs a key for OpenAI in OPENAI_API_KEY or {KEY_VARIABLE}, or --judge-url for another "
            "server. The judges lexical and local need neither."
        )
    return Address(base, key, variable)


def _base(text: str) -> httpx2.URL:
    # The messages leave the value out, because it may hold a password.
    try:
        url = httpx2.URL(text.strip())
    except httpx2.InvalidURL:
        raise ShadowlaneError(f"The judge's URL is malformed. {_EXAMPLE}") from None
    if url.scheme not in ("http", "https") or not url.host:
        raise ShadowlaneError(f"The judge's URL must start with http:// or https:// and a host. {_EXAMPLE}")
    if url.userinfo:
        raise ShadowlaneError(f"The judge's URL holds a user or password. Put the key in {KEY_VARIABLE}.")
    path = url.path.rstrip("/")
    whole = path.endswith("/chat/completions") or re.search(r"/v\d", path)
    return url.copy_with(path=path.removesuffix("/chat/completions") or "/" if whole else f"{path}/v1")


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port
