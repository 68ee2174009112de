"""The config file, `shadowlane.toml`."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import StrEnum
from pathlib import Path
from typing import Any, cast, get_args

import msgspec

from shadowlane import checks
from shadowlane.config.judges import Rubric, Score, check_rubrics
from shadowlane.errors import ShadowlaneError
from shadowlane.privacy.pseudonyms import KEY_VARIABLE
from shadowlane.record import Amount, Frozen, Record, Risk

Redact = Callable[[Record], Record]  # As in `privacy.applying`, which is slow to import.

DEFAULT_PATH = Path("shadowlane.toml")
_ignored = ContextVar("shadowlane_ignores_config", default=False)


class Metric(Frozen, frozen=True):
    range: tuple[float, float] = (0.0, 1.0)
    higher_is_better: bool = True

    def __post_init__(self) -> None:
        if not -1e50 <= self.range[0] < self.range[1] <= 1e50:  # Wider, and an interval's arithmetic overflows.
            raise ValueError(f"range must be two finite numbers up to 1e50, the lower first, got {list(self.range)}")


class Acceptance(StrEnum):
    LEXICAL = "lexical"
    LOCAL = "local"
    UNVERIFIED = "unverified"
    SANDBOX_DIFFERS = "sandbox_differs"
    SLICES = "slices"


class Gate(Frozen, frozen=True):
    require: list[str] = []
    accept: list[Acceptance] = []


class Write(Frozen, frozen=True):
    risk: str = "low"
    cosmetic: list[str] = []
    unordered: list[str] = []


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
    """USD for a million tokens. `cached_input` and `cache_write` default to the price of other input."""

    input: Amount
    output: Amount
    cached_input: Amount | None = None
    cache_write: Amount | None = None
    cache_write_1h: Amount | None = None  # By default twice `input`, as Anthropic bills it, or a higher `cache_write`.

    def __post_init__(self) -> None:
        if float("inf") in (self.input, self.output, self.cached_input, self.cache_write, self.cache_write_1h):
            raise ValueError("a price must be finite")


class Redaction(Frozen, frozen=True):
    patterns: dict[str, str] | None = None
    drop: list[str] | None = None
    keep: list[str] | None = None
    detector: str | None = None
    timeout: float | None = None
    function: str | None = None  # The import string of the user's own, in place of a Redactor.

    def __post_init__(self) -> None:
        if self.function is not None and self.options:
            raise ValueError(f"function takes the place of the Redactor, so leave out {min(self.options)}")

    @property
    def options(self) -> dict[str, Any]:
        """Those that are given for a Redactor."""
        given = msgspec.structs.asdict(self)
        return {name: value for name, value in given.items() if value is not None and name != "function"}


class SandboxSettings(Frozen, frozen=True):
    env: list[str] = []
    hosts: list[str] = []
    read: list[str] = []
    memory_mb: int = 2048


class Output(Frozen, frozen=True):
    ignore: list[str] = []  # Paths that never count as a difference.


class Watch(Frozen, frozen=True):
    daily_budget_usd: float | None = None  # For the judge. By default `[score] budget_usd`, or else 1.
    pause_failed: bool = False
    quiet_minutes: float = 15.0  # The shortest silence that can mean that traffic or workers have stopped.

    def __post_init__(self) -> None:
        for name in ("daily_budget_usd", "quiet_minutes"):
            if (value := getattr(self, name)) is not None and not 0 < value < float("inf"):
                raise ValueError(f"{name} must be a finite number above 0, got {value}")


class Config(Frozen, frozen=True):
    metrics: dict[str, Metric] = {}
    gate: Gate = Gate()
    tools: ToolSettings = ToolSettings()
    output: Output = Output()
    score: Score = Score()
    judges: dict[str, Rubric] = {}
    prices: dict[str, Price] = {}
    redact: Redaction | None = None
    sandbox: SandboxSettings = SandboxSettings()
    watch: Watch = Watch()
    retention_days: float | None = None

    def __post_init__(self) -> None:
        checks.days("retention_days", self.retention_days)
        check_rubrics(self.judges)

    def redactor(self) -> Redact | None:
        if self.redact is None:
            return None
        from shadowlane.privacy.redactor import Redactor

        function = self.redact.function
        if function is None and not redact_key():
            raise ShadowlaneError(
                f"The config file's [redact] needs a key. Set the environment variable {KEY_VARIABLE}."
            )
        if function or ":" in (self.redact.detector or ""):
            search_working_folder()
        try:
            if function is None:
                return Redactor(key=redact_key(), **self.redact.options)
            checks.plain_function("function", own := checks.imported(function))
            return cast(Redact, own)
        except (TypeError, ValueError) as error:
            raise ShadowlaneError(f"The config file's [redact]: {error}") from None


def redact_key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


def search_working_folder() -> None:
    """For an import string. Not otherwise, or a stray `queue.py` there would be run in place of the real one."""
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, folder)


def load_config(path: Path | None) -> Config:
    """The named file, or else the default one if it is there."""
    if (config := _read(path)).tools.policy:
        search_working_folder()
    return config


@contextmanager
def ignoring_the_file() -> Iterator[None]:
    """For the demo, whose `Shadow`s are not the user's."""
    token = _ignored.set(True)
    try:
        yield
    finally:
        _ignored.reset(token)


def privacy_settings(redact: Redact | None, retention_days: float | None) -> tuple[Redact | None, float | None]:
    """A `Shadow`'s arguments, with the default file's setting for each that is None. Raises ValueError."""
    try:
        wanted = (redact is None or retention_days is None) and not _ignored.get()
        config = _read(None) if wanted else Config()
        return config.redactor() if redact is None else redact, retention_days or config.retention_days
    except ShadowlaneError as error:
        raise ValueError(f"A Shadow takes [redact] and retention_days from {DEFAULT_PATH}. {error}") from None


def _read(path: Path | None) -> Config:
    if path is None and not os.path.lexists(DEFAULT_PATH):  # A broken link must not turn redaction off.
        return Config()
    from shadowlane.config.toml import read_toml

    path = path or DEFAULT_PATH
    try:
        return read_toml(path, Config)
    except OSError as error:
        raise ShadowlaneError(f"Cannot read the config file {path}: {error.strerror}.") from None
    except ValueError as error:
        raise ShadowlaneError(f"Cannot read the config file {path}: {error}") from None
