"""The variables that the service has, and those that a child gets."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from shadowlane.llm.providers import PROVIDERS, VARIABLES
from shadowlane.running.relay.environment import relay_variables, replacements
from shadowlane.running.sandbox_options import Sandbox

_MODEL_SERVER = re.compile(
    r"(?i)\w*(LLM|MODEL|OPENAI|ANTHROPIC|EMBED|INFERENCE|API_BASE)\w*=https?://\S+"
    r"|\w*(BASE_URL|ENDPOINT|GATEWAY)\w*=https?://\S+/v1/?"
)


def of_service() -> dict[str, str]:
    """Its environment, over the `.env` that its code may read without exporting anything, as pydantic-settings does."""
    in_file: Mapping[str, str | None] = {}
    if Path(".env").is_file():
        with suppress(ImportError, OSError, ValueError):  # Without python-dotenv, the service does not read it either.
            from dotenv import dotenv_values

            in_file = dotenv_values(".env")
    return {name: value for name, value in in_file.items() if value is not None} | dict(os.environ)


def of_child(sandbox: Sandbox, service: Mapping[str, str]) -> dict[str, str]:
    """A variable that only repeats a provider's server or key points at the relay too. One in `env` stays as it is."""
    swapped = replacements(sandbox)
    copies = {name: swapped[text] for name, value in service.items() if (text := value.strip().rstrip("/")) in swapped}
    passed = (*sandbox.env, "OPENAI_API_VERSION", "SYSTEMROOT")
    return copies | relay_variables(sandbox) | {name: service[name] for name in passed if name in service}


def model_servers(service: Mapping[str, str]) -> list[str]:
    """The variables that seem to name a model's server. Without its variable, an SDK would call the relay's server."""
    if not any(provider.is_named() for provider in PROVIDERS):
        return []
    return [
        name for name, value in service.items() if name not in VARIABLES and _MODEL_SERVER.fullmatch(f"{name}={value}")
    ]
