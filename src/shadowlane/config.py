"""The config file, `shadowlane.toml`."""

import difflib
import os
import re
import sys
import tomllib
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

import msgspec

from shadowlane import checks
from shadowlane.errors import ShadowlaneError
from shadowlane.privacy.applying import Redact
from shadowlane.privacy.pseudonyms import KEY_VARIABLE
from shadowlane.record import Amount, Frozen, Risk

DEFAULT_PATH = Path("shadowlane.toml")
MAX_CHARS = 1_000_000

# tomllib takes quadratic time and memory for the parts of a dotted key.
_LONG_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+){32}""")


class Metric(Frozen, frozen=True):
    range: tuple[float, float] = (0.0, 1.0)
    higher_is_better: bool = True

    def __post_init__(self) -> None:
        if not -1e50 <= self.range[0] < self.range[1] <= 1e50:  # Wider, and an interval's arithmetic overflows.
            raise ValueError(f"range must be two finite numbers up to 1e50, the lower first, got {list(self.range)}")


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
        if not (key := redact_key()):
            raise ShadowlaneError(
                f"The config file's [redact] needs a key. Set the environment variable {KEY_VARIABLE}."
            )
        try:
            return Redactor(key=key, **options)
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
    if path is None and not os.path.lexists(DEFAULT_PATH):  # A broken link must not turn redaction off.
        return Config()
    path = path or DEFAULT_PATH
    try:
        config: Config = _converted(_parsed(path), Config, ())
    except OSError as error:
        raise ShadowlaneError(f"Cannot read the config file {path}: {error.strerror}.") from None
    except ValueError as error:
        raise ShadowlaneError(f"Cannot read the config file {path}: {error}") from None
    if config.tools.policy or (config.redact and ":" in (config.redact.detector or "")):
        search_working_folder()
    return config


def _parsed(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARS + 1)
    except UnicodeError:
        raise ValueError("it is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > MAX_CHARS:
        raise ValueError(f"it is longer than {MAX_CHARS:,} characters.")
    too_deep = ValueError("it is nested too deeply.")
    if _LONG_KEY.search(text):
        raise too_deep
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise too_deep from None


def _converted(value: Any, kind: Any, at: tuple[str, ...]) -> Any:
    """The innermost values are checked first, since msgspec's own errors do not name a table's keys."""
    kind = _required(kind)
    if isinstance(value, dict) and (keys := _keys(kind)):
        for key, item in value.items():
            if key not in keys and "NAME" not in keys:
                raise ValueError(_unknown(key, at, list(keys)))
            _converted(item, keys.get(key) or keys["NAME"], (*at, key))
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`object`", "`table`").replace("Object missing", "Missing").rstrip(".")
        choices = f" Use {' or '.join(Acceptance)}." if kind == list[Acceptance] and "enum" in problem else ""
        raise ValueError(f"{_dotted(at)}: {problem}.{choices}".removeprefix(": ")) from None


def _unknown(key: str, at: tuple[str, ...], siblings: list[str]) -> str:
    """A key may also be in the wrong table, as one that is added to the end of a file is."""
    homes = {path[-1]: path for path in every_key() if path[-1] != "NAME"} | {each: (*at, each) for each in siblings}
    typed = key[:100].lower()
    hint = ""
    if close := difflib.get_close_matches(typed, homes, cutoff=0.85) or difflib.get_close_matches(typed, siblings):
        meant = homes[close[0]]
        table = meant[:-1]
        place = "" if table == at else f", under [{_dotted(table)}]" if table else ", above the first table"
        hint = f" Did you mean {_dotted(meant)}{place}?"
    where = f"[{_dotted(at)}]" if at else "The file"
    return f"nothing is named {_dotted((*at, key))}.{hint} {where} takes: {', '.join(siblings)}."


def every_key(kind: Any = Config, at: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for key, inner in _keys(_required(kind)).items():
        yield (*at, key)
        yield from every_key(inner, (*at, key))


def _keys(kind: Any) -> dict[str, Any]:
    """The types of a table's values. NAME stands for any key that the user chooses."""
    if get_origin(kind) is dict:
        return {"NAME": get_args(kind)[1]}
    is_table = isinstance(kind, type) and issubclass(kind, Frozen)
    return {field.name: field.type for field in msgspec.structs.fields(kind)} if is_table else {}


def _required(kind: Any) -> Any:
    """TOML has no null."""
    return get_args(kind)[0] if isinstance(kind, UnionType) else kind


def _dotted(path: tuple[str, ...]) -> str:
    return ".".join(key if re.fullmatch(r"[\w-]{1,80}", key) else repr(key[:80]) for key in path)
