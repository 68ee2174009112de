"""The environment variables from which the providers' SDKs, and the frameworks on top of them, find their servers."""

import os
import re
from typing import NamedTuple


class Provider(NamedTuple):
    """One kind of SDK client. Each method reads this process's environment as it is at that moment."""

    url_variables: tuple[str, ...]  # The SDK's own, and then those of frameworks.
    default_url: str | None
    keys: dict[str, str]  # The header that each variable's key is sent in. The first that is set serves.
    accounts: dict[str, str]  # The same for variables that choose an account.
    custom_headers: str  # The variable with further headers, one on each line.
    routes: re.Pattern[str]  # The model and embedding calls, below the base URL.
    version: str = ""  # How the SDK's base URL ends.

    def url(self, variable: str | None = None) -> str | None:
        named = (os.environ.get(each, "").strip() for each in (variable or "", self.url_variables[0]))
        return next(filter(None, named), self.default_url)

    def key(self) -> tuple[str, str] | None:
        """The header's name, and the key."""
        found = ((header, os.environ.get(variable, "").strip()) for variable, header in self.keys.items())
        return next((each for each in found if each[1]), None)

    def headers(self) -> dict[str, str]:
        lines = [line.partition(":") for line in os.environ.get(self.custom_headers, "").splitlines()]
        accounts = {header: os.environ[name] for name, header in self.accounts.items() if os.environ.get(name)}
        return accounts | {name.strip().lower(): value.strip() for name, colon, value in lines if colon}

    def is_named(self) -> bool:
        """Whether the environment has a key for it, or names a server, which may need none."""
        return any(os.environ.get(each, "").strip() for each in (*self.keys, *self.url_variables))


_OPENAI_CALLS = "/(chat/completions|responses|embeddings)"
PROVIDERS = (
    Provider(
        ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        "https://api.openai.com/v1",
        {"OPENAI_API_KEY": "authorization"},
        {"OPENAI_ORG_ID": "openai-organization", "OPENAI_PROJECT_ID": "openai-project"},
        "OPENAI_CUSTOM_HEADERS",
        re.compile(_OPENAI_CALLS),
        "/v1",
    ),
    Provider(
        ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"),
        "https://api.anthropic.com",
        {"ANTHROPIC_API_KEY": "x-api-key", "ANTHROPIC_AUTH_TOKEN": "authorization"},
        {},
        "ANTHROPIC_CUSTOM_HEADERS",
        re.compile("/v1/messages"),
    ),
    Provider(
        ("AZURE_OPENAI_ENDPOINT",),
        None,
        {"AZURE_OPENAI_AD_TOKEN": "authorization", "AZURE_OPENAI_API_KEY": "api-key"},
        {},
        "",
        re.compile(rf"/openai(/v1|/deployments/\w[\w.-]*)?{_OPENAI_CALLS}", re.ASCII),
    ),
)
KEY_VARIABLES = frozenset(name for each in PROVIDERS for name in each.keys)
VARIABLES = KEY_VARIABLES.union(*((*each.url_variables, *each.accounts, each.custom_headers) for each in PROVIDERS))
