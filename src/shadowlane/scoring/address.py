"""Where a model judge is, which API it speaks, and which key may be sent there."""

import os
from dataclasses import dataclass, field

import httpx2

from shadowlane.errors import ShadowlaneError
from shadowlane.llm.addresses import api_shown, api_url, candidate_api, checked_url, origin, read_key
from shadowlane.llm.wire.paths import PATHS, with_deployment
from shadowlane.record import Api

KEY_VARIABLE = "SHADOWLANE_JUDGE_API_KEY"
_HOMES = {"OpenAI": "https://api.openai.com/v1", "Anthropic": "https://api.anthropic.com/v1"}


@dataclass(frozen=True)
class Address:
    """A model judge's server, its API, the key for it, and the environment variable that the key was read from."""

    base: httpx2.URL
    api: Api
    key: str = field(repr=False)
    key_variable: str

    def __str__(self) -> str:
        return str(self.base.copy_with(query=None)).rstrip("/")  # Some providers take a key there.

    @property
    def at_home(self) -> bool:
        """Whether the server is that of the API's own maker."""
        return origin(self.base) == origin(httpx2.URL(_HOMES[_maker(self.api)]))

    @property
    def has_embeddings(self) -> bool:
        return candidate_api("chat", self.base) != "anthropic"

    def url(self, model: str) -> httpx2.URL:
        return api_url(self.base, self.api, model)

    def embeddings_url(self, model: str) -> httpx2.URL:
        """At Azure the path picks the model, so the embedding model's name is that of its own deployment."""
        chat = api_url(self.base, "chat", model)
        path = with_deployment(chat.path.removesuffix(PATHS["chat"]), model)
        return chat.copy_with(path=f"{path}/embeddings")

    def key_advice(self) -> str:
        if self.key:
            return f"Check the key in {self.key_variable}."
        maker = _maker(self.api)
        prefix = maker.upper()
        return f"No key was sent: set {KEY_VARIABLE}. {prefix}_API_KEY goes only to {maker}, or to {prefix}_BASE_URL."


def address_of(url: str | None, api: Api | None = None) -> Address:
    """A provider's key was set for one service, and a URL on a command line is no reason to give it to another."""
    given = None if url is None else _base(url)
    api = api or (given and api_shown(given)) or "chat"
    maker = _maker(api)
    makers_variable = f"{maker.upper()}_API_KEY"
    paired = os.environ.get(f"{maker.upper()}_BASE_URL") or _HOMES[maker]
    base, variable = given or _base(paired), KEY_VARIABLE
    if not os.environ.get(variable) and origin(base) == origin(_base(paired)):
        variable = makers_variable
    if (key := read_key(variable)) is None:
        raise ShadowlaneError(f"{variable} holds a character that no key has. Set it again.")
    address = Address(base, api, key, variable)
    if not key and address.at_home:
        raise ShadowlaneError(
            f"A model judge needs a key for {maker} in {makers_variable} or {KEY_VARIABLE}, or --judge-url for another "
            "server. The judges lexical and local need neither."
        )
    return address


def _maker(api: Api) -> str:
    return "Anthropic" if api == "anthropic" else "OpenAI"


def _base(text: str) -> httpx2.URL:
    try:
        return checked_url("The judge's URL", text, KEY_VARIABLE)
    except ValueError as error:
        raise ShadowlaneError(str(error)) from None
