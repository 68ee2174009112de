"""The hosts that are known to take one key at all their paths, and the APIs that each of them speaks."""

import re
from functools import lru_cache
from typing import NamedTuple

from shadowlane.record import Api

OPENAI: tuple[Api, ...] = ("chat", "responses")
ALL: tuple[Api, ...] = (*OPENAI, "anthropic")


class Host(NamedTuple):
    """One provider's host. An address with no path gets the base of the API that is wanted."""

    apis: tuple[Api, ...]  # Those that it speaks unless the path says otherwise.
    openai_base: str = ""
    anthropic_base: str = ""

    def base(self, api: Api) -> str:
        return self.anthropic_base if api == "anthropic" else self.openai_base


_AZURE = r".+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)|.+\.api\.cognitive\.microsoft\.com"
_BEDROCK = r"(.+\.)?bedrock-runtime(-fips)?\.[\w.-]+\.(amazonaws\.com(\.cn)?|api\.aws)"
_HOSTS = {
    r"(\w+\.)?api\.openai\.com|api\.x\.ai": Host(OPENAI),
    r"api\.anthropic\.com|claude\.googleapis\.com|aws-external-anthropic\.[\w-]+\.api\.aws": Host(("anthropic",)),
    _AZURE: Host(OPENAI, "/openai", "/anthropic"),
    _BEDROCK: Host(("anthropic",), "/openai"),
    r"bedrock-mantle\.[\w-]+\.api\.aws": Host(ALL, "/openai", "/anthropic"),
    r"([\w-]+-)?aiplatform(\.\w+\.rep)?\.googleapis\.com": Host(ALL),
    r"generativelanguage\.googleapis\.com": Host(("chat",), "/v1beta/openai"),
    r"openrouter\.ai": Host(ALL, "/api", "/api"),
    r"api\.groq\.com": Host(OPENAI, "/openai"),
    r"api\.(deepseek\.com|moonshot\.(ai|cn))": Host(("chat",), "", "/anthropic"),
    r"api\.(mistral\.ai|cerebras\.ai|together\.(xyz|ai))": Host(("chat",)),
    r"api\.cohere\.(ai|com)": Host(("chat",), "/compatibility"),
}
_MAKERS = {"openai": r"gpt|o\d", "anthropic": "claude", "google": "gemini", "xai": "grok"}


@lru_cache(maxsize=64)
def known_host(name: str) -> Host | None:
    return next((host for pattern, host in _HOSTS.items() if re.fullmatch(pattern, name)), None)


def is_azure(name: str) -> bool:
    """API Management is a gateway, so it is no known host, but it takes Azure's header for a key."""
    return known_host(name) is _HOSTS[_AZURE] or name.endswith(".azure-api.net")


def is_bedrock(name: str) -> bool:
    return known_host(name) is _HOSTS[_BEDROCK]


@lru_cache(maxsize=64)
def maker_of(model: str) -> str:
    """The provider that a gateway would pick by the model's name, or "" if the name does not tell."""
    if "/" in model:
        return model.partition("/")[0].lstrip("@")
    return next((maker for maker, pattern in _MAKERS.items() if re.match(pattern, model)), "")
