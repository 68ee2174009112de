"""The config file, `shadowlane.toml`."""

import os
import sys
import tomllib
from enum import StrEnum
from pathlib import Path
from typing import get_args

import msgspec

from shadowlane import checks
from shadowlane.errors import ShadowlaneError
from shadowlane.privacy.applying import Redact
from shadowlane.privacy.pseudonyms import KEY_VARIABLE
from shadowlane.record import Amount, Frozen, Risk

DEFAULT_PATH = Path("shadowlane.toml")


class Metric(Frozen, frozen=True):
    range: tuple[float, float] = (0.0, 1.0)
    higher_is_better: bool = True

    def __post_init__(self) -> None:
        if not float("-inf") < self.range[0] < self.range[1] < float("inf"):
            raise ValueError(f"range must be two finite numbers, the lower one first, got {list(self.range)}")


class Acceptance(StrEnum):
    LEXICAL = "lexical"
    UNVERIFIED = "unverified"


class Gate(Frozen, frozen=True):
    require: list[str] = []
    accept: list[Acceptance] = []


class Write(Frozen, frozen=True):
    risk: str = "low"
    cosmetic: list[str] = []


class ToolSettings(Frozen, frozen=True):
    read: list[str] = []
    write: dict[str, Write] = {}
    policy: str | None = None

    def __post_init__(self) -> None:
        if both := self.write.keys() & self.read:
            raise ValueError(f"{min(both)!r} is listed as both a read and a write")
        for name, write in self.write.items():
            if write.risk not in get_args(Risk):
                raise ValueError(f'the risk of {name!r} must be "low" or "high", got {write.risk!r}')


class Price(Frozen, frozen=True):
    """USD for a million tokens. The two cache prices default to that of other input."""

    input: Amount
    output: Amount
    cached_input: Amount | None = None
    cache_write: Amount | None = None

    def __post_init__(self) -> None:
        if float("inf") in (self.input, self.output, self.cached_input, self.cache_write):
            raise ValueError("a price must be finite")


class Redaction(Frozen, frozen=True):
    key_env: str = KEY_VARIABLE
    patterns: dict[str, str] | None = None
    drop: list[str] | None = None
    keep: list[str] | None = None
    detector: str | None = None
    timeout: float | None = None


class Config(Frozen, frozen=True):
    metrics: dict[str, Metric] = {}
    gate: Gate = Gate()
    tools: ToolSettings = ToolSettings()
    prices: dict[str, Price] = {}
    redact: Redaction | None = None
    retention_days: float | None = None

    def __post_init__(self) -> None:
        checks.days("retention_days", self.retention_days)

    def redactor(self) -> Redact | None:
        if self.redact is None:
            return None
        from shadowlane.privacy.redactor import Redactor

        options = {name: value for name, value in msgspec.structs.asdict(self.redact).items() if value is not None}
        variable = options.pop("key_env")
        if not (key := os.environ.get(variable, "").strip()):
            name = variable if variable.isupper() else "that key_env names"  # In case it is the key itself.
            raise ShadowlaneError(f"The config file's [redact] needs a key. Set the environment variable {name}.")
        if ":" in options.get("detector", ""):  # An import string.
            sys.path.insert(0, str(Path.cwd()))
        try:
            return Redactor(key=key, **options)
        except (TypeError, ValueError) as error:
            raise ShadowlaneError(f"The config file's [redact]: {error}") from None


def load_config(path: Path | None) -> Config:
    """The named file, or else the default one if it is there."""
    if path is None and not DEFAULT_PATH.exists():
        return Config()
    path = path or DEFAULT_PATH
    try:
        return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), Config)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise ShadowlaneError(f"Cannot read the config file {path}: {error}") from error
