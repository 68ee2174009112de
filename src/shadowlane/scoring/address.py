"""Where a model judge is, and which key may be sent there."""

import os
from dataclasses import dataclass, field

import httpx2

from shadowlane.errors import ShadowlaneError
from shadowlane.llm.addresses import below, checked_url, joined, key_header, origin, read_key

KEY_VARIABLE = "SHADOWLANE_JUDGE_API_KEY"
_OPENAI = "https://api.openai.com/v1"


@dataclass(frozen=True)
class Address:
    """A model judge's server, the key for it, and the environment variable that the key was read from."""

    base: httpx2.URL
    key: str = field(repr=False)
    key_variable: str

    def __str__(self) -> str:
        return str(self.base.copy_with(query=None))  # Some providers take a key there.

    def url(self, path: str) -> httpx2.URL:
        return joined(self.base, path)

    @property
    def headers(self) -> dict[str, str]:
        return key_header(self.key) if self.key else {}

    def key_advice(self) -> str:
        if self.key:
            return f"Check the key in {self.key_variable}."
        return f"No key was sent: set {KEY_VARIABLE}. OPENAI_API_KEY goes only to OpenAI, or to OPENAI_BASE_URL."


def address_of(url: str | None) -> Address:
    """OPENAI_API_KEY was set for one service, and a URL on a command line is no reason to give it to another."""
    paired = os.environ.get("OPENAI_BASE_URL") or _OPENAI
    base = _base(paired if url is None else url)
    variable = KEY_VARIABLE
    if not os.environ.get(variable) and origin(base) == origin(_base(paired)):
        variable = "OPENAI_API_KEY"
    if (key := read_key(variable)) is None:
        raise ShadowlaneError(f"{variable} holds a character that no key has. Set it again.")
    if not key and origin(base) == origin(_base(_OPENAI)):
        raise ShadowlaneError(
            f"A model judge needs a key for OpenAI in OPENAI_API_KEY or {KEY_VARIABLE}, or --judge-url for another "
            "server. The judges lexical and local need neither."
        )
    return Address(base, key, variable)


def _base(text: str) -> httpx2.URL:
    try:
        url = checked_url("The judge's URL", text, KEY_VARIABLE)
    except ValueError as error:
        raise ShadowlaneError(str(error)) from None
    if url.path.endswith("/chat/completions"):
        return url.copy_with(path=url.path.removesuffix("/chat/completions") or "/")
    return below(url, "")
