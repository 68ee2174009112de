"""The description of a sandbox."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from shadowlane import checks

if TYPE_CHECKING:
    from shadowlane.config import Config


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    """Runs a candidate in child processes which the kernel keeps from writing files or reaching other hosts.

    Args:
        env: The names of the environment variables to pass on. A model needs none: the service relays its calls.
        hosts: Each `host:port` that it may reach, for anything that its own credentials allow there.
        read: Files and folders that it may read, besides Python, the installed packages and its source.
        enforce: With False it is only a separate process, on any operating system, and its evidence is "none".
        memory_mb: What one child and its own children may hold. Beyond it the run fails.
    """

    env: Collection[str] = ()
    hosts: Collection[str] = ()
    read: Collection[str | os.PathLike[str]] = ()
    enforce: bool = True
    memory_mb: int = 2048

    def __post_init__(self) -> None:
        for option in ("env", "hosts", "read"):
            given = getattr(self, option)
            if isinstance(given, str | bytes | dict) or not isinstance(given, Iterable):
                raise TypeError(f"{option} must be a list of names, got a {type(given).__name__}.")
            object.__setattr__(self, option, tuple(given))
        for name in self.env:
            checks.label("A name in env", name)
            if "=" in name:
                raise ValueError(f"env takes names alone, such as {name.partition('=')[0]!r}.")
        for host in self.hosts:
            endpoint(host)
        object.__setattr__(self, "read", tuple(Path(path).expanduser().absolute() for path in self.read))
        if not isinstance(self.enforce, bool):
            raise TypeError(f"enforce must be True or False, got {self.enforce!r}.")
        checks.count("memory_mb", self.memory_mb)


def configured(config: "Config") -> Sandbox:
    """The config file's `[sandbox]`."""
    try:
        return Sandbox(**{name: getattr(config.sandbox, name) for name in config.sandbox.__struct_fields__})
    except ValueError as error:
        raise ValueError(f"The config file's [sandbox]: {error}") from None


def endpoint(host: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{host}")
        if parts.netloc == host and parts.hostname and parts.port and not set(host) & set("*,@ "):
            return parts.hostname.encode("idna").decode(), parts.port
    except ValueError:
        pass
    raise ValueError(f'Each of hosts must be one host and port, such as "api.openai.com:443", got {host!r}.')
