"""A TOML file as a typed value, with errors that name the key and suggest the one that was meant."""

import difflib
import re
import tomllib
from enum import EnumType
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

import msgspec

T = TypeVar("T")

MAX_CHARS = 1_000_000

# tomllib takes quadratic time and memory for the parts of a dotted key. A size cap would have to be 10,000 characters.
_LONG_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+){32}""")


def read_toml(path: Path, kind: type[T]) -> T:
    """Raises OSError or ValueError."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARS + 1)
        if len(text) > MAX_CHARS:
            raise ValueError(f"it is longer than {MAX_CHARS:,} characters.")
        if _LONG_KEY.search(text):
            raise ValueError("it is nested too deeply.")
        value: T = _converted(tomllib.loads(text), kind, ())
    except UnicodeError:
        raise ValueError("it is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise ValueError("it is nested too deeply.") from None
    return value


def keys_of(kind: Any) -> dict[str, Any]:
    """The type of each value in a table of this type. NAME stands for any key that the user chooses."""
    if get_origin(kind) is dict:
        return {"NAME": get_args(kind)[1]}
    fields = msgspec.structs.fields(kind) if hasattr(kind, "__struct_fields__") else ()
    # TOML has no null, so `X | None` is read as X.
    return {each.name: get_args(each.type)[0] if isinstance(each.type, UnionType) else each.type for each in fields}


def _converted(value: Any, kind: Any, at: tuple[str, ...]) -> Any:
    """The innermost values are checked first, since msgspec's own errors do not name a table's keys."""
    if isinstance(value, dict) and (keys := keys_of(kind)):
        for key, item in value.items():
            if key not in keys and "NAME" not in keys:
                close = difflib.get_close_matches(key[:100].lower(), keys)
                hint = f" Did you mean {_dotted(*at, close[0])}?" if close else ""
                table = f"[{_dotted(*at)}]" if at else "The file"
                raise ValueError(f"nothing is named {_dotted(*at, key)}.{hint} {table} takes: {', '.join(keys)}.")
            _converted(item, keys.get(key) or keys["NAME"], (*at, key))
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`object`", "`table`").replace("Object missing", "Missing").rstrip(".")
        choices: Any = next((each for each in get_args(kind) if isinstance(each, EnumType)), None)
        advice = f" Use one of: {', '.join(choices)}." if choices else ""
        raise ValueError(f"{_dotted(*at)}: {problem}.{advice}".removeprefix(": ")) from None


def _dotted(*path: str) -> str:
    return ".".join(key if re.fullmatch(r"[\w-]{1,80}", key) else repr(key[:80]) for key in path)
