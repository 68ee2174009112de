"""A TOML file as a typed value, with errors that name the key and suggest the one that was meant."""

import difflib
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

import msgspec

from shadowlane.record import Frozen

T = TypeVar("T")

MAX_CHARS = 1_000_000

# tomllib takes quadratic time and memory for the parts of a dotted key.
_LONG_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+){32}""")


def read_toml(path: Path, kind: type[T]) -> T:
    """Raises OSError or ValueError."""
    value: T = _converted(_parsed(path), kind, (), kind)
    return value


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


def _converted(value: Any, kind: Any, at: tuple[str, ...], root: type) -> Any:
    """The innermost values are checked first, since msgspec's own errors do not name a table's keys."""
    kind = _required(kind)
    if isinstance(value, dict) and (keys := _keys(kind)):
        for key, item in value.items():
            if key not in keys and "NAME" not in keys:
                raise ValueError(_unknown(key, at, list(keys), root))
            _converted(item, keys.get(key) or keys["NAME"], (*at, key), root)
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`object`", "`table`").replace("Object missing", "Missing").rstrip(".")
        choices = (
            f" Use {' or '.join(get_args(kind)[0])}."
            if "Invalid enum value" in problem and get_origin(kind) is list
            else ""
        )
        raise ValueError(f"{_dotted(at)}: {problem}.{choices}".removeprefix(": ")) from None


def _unknown(key: str, at: tuple[str, ...], siblings: list[str], root: type) -> str:
    """A key may also be in the wrong table, as one that is added to the end of a file is."""
    homes = {path[-1]: path for path in every_key(root) if path[-1] != "NAME"} | {
        each: (*at, each) for each in siblings
    }
    typed = key[:100].lower()
    hint = ""
    if close := difflib.get_close_matches(typed, homes, cutoff=0.85) or difflib.get_close_matches(typed, siblings):
        meant = homes[close[0]]
        table = meant[:-1]
        place = "" if table == at else f", under [{_dotted(table)}]" if table else ", above the first table"
        hint = f" Did you mean {_dotted(meant)}{place}?"
    where = f"[{_dotted(at)}]" if at else "The file"
    return f"nothing is named {_dotted((*at, key))}.{hint} {where} takes: {', '.join(siblings)}."


def every_key(kind: Any, at: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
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
