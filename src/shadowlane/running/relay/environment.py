"""What a child is told in place of the providers' servers and keys."""

import os
import secrets
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from shadowlane.llm.providers import PROVIDERS, Provider
from shadowlane.running.sandbox_options import Sandbox, endpoint

ADDRESS = "127.255.255.253", 9  # It only marks a connection as the relay's. No packet is sent there.
URL = "http://{}:{}".format(*ADDRESS)
WORTHLESS_KEY = f"shadowlane-relay-{secrets.token_hex(8)}"

_SHORTEST_KEY = 8
# Without these, two frameworks would call home, which counts as a blocked attempt.
_QUIET = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}


def relayed_providers(sandbox: Sandbox) -> list[Provider]:
    """All but those whose server is in `hosts`, which the candidate calls by itself with a key of its own."""
    listed = set(map(endpoint, sandbox.hosts))
    return [
        each for each in PROVIDERS if each.url() and listed.isdisjoint(map(_server, {each.url(), each.default_url}))
    ]


def relay_variables(sandbox: Sandbox) -> dict[str, str]:
    variables = dict(_QUIET)
    for provider in relayed_providers(sandbox):
        variables |= {name: _relay_url(provider, name) for name in provider.url_variables}
        if provider.is_named():
            variables |= dict.fromkeys([each for each in provider.keys if each in os.environ], WORTHLESS_KEY)
            variables[next(each for each in provider.keys if each.endswith("_API_KEY"))] = WORTHLESS_KEY
    if (encodings := tiktoken_cache()).is_dir():
        variables["DATA_GYM_CACHE_DIR"] = str(encodings)
    return variables


def replacements(sandbox: Sandbox) -> dict[str, str]:
    """Texts that the service's code may have read from its environment, and what a child gets for each."""
    keys = [os.environ.get(name, "").strip() for each in PROVIDERS for name in each.keys if name not in sandbox.env]
    found = {key: WORTHLESS_KEY for key in keys if len(key) >= _SHORTEST_KEY and not key.isalpha()}
    for provider in relayed_providers(sandbox):
        for name in reversed(provider.url_variables):
            # Also the default server, which a framework's model holds as text when no variable names another.
            if name not in sandbox.env and "://" in (url := (provider.url(name) or "").rstrip("/")):
                found[url] = _relay_url(provider, name)
    return found


def tiktoken_cache() -> Path:
    """Where the service keeps the token tables that LangChain's embeddings need. A child cannot download them."""
    named = os.environ.get("TIKTOKEN_CACHE_DIR") or os.environ.get("DATA_GYM_CACHE_DIR")
    return Path(named or Path(tempfile.gettempdir(), "data-gym-cache")).resolve()


def _relay_url(provider: Provider, variable: str) -> str:
    return f"{URL}/{variable}{provider.version}"


def _server(url: str | None) -> tuple[str, int] | None:
    try:
        parts = urlsplit(url or "")
        return parts.hostname or "", parts.port or (80 if parts.scheme == "http" else 443)
    except ValueError:
        return None
