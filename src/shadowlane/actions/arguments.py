"""Reading a call's arguments, and telling when two calls are the same."""

import re
import unicodedata
from collections.abc import Collection
from typing import Any

import msgspec

from shadowlane.plain import MAX_DEPTH, too_deep

MAX_ARGUMENT_DEPTH = MAX_DEPTH - 10  # Room is left for the levels of the record around them.

_encode = msgspec.json.Encoder(order="sorted").encode
_WHOLE_FLOAT = re.compile(rb"\.0[,\]}]|[0-9]e\+?[0-9]+[,\]}]")


def parse_arguments(text: str) -> dict[str, Any] | None:
    """A model's JSON text. Blank means no arguments. Anything else that is not one whole object is None, never {}."""
    try:
        parsed = msgspec.json.decode(text) if text.strip() else {}
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None
    return parsed if isinstance(parsed, dict) and not too_deep(parsed, MAX_ARGUMENT_DEPTH) else None


def identity(args: Any, ignoring: Collection[str] = ()) -> bytes:
    """Equal for JSON data that is equal up to key order, 1 against 1.0, and Unicode normal form."""
    if ignoring and isinstance(args, dict):
        args = {name: value for name, value in args.items() if name not in ignoring}
    text = _encode([args])
    return text if text.isascii() and not _WHOLE_FLOAT.search(text) else _encode([normalised(args)])


def normalised(value: Any) -> Any:
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    if isinstance(value, dict):
        return {normalised(key): normalised(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [normalised(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def whole_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [whole_numbers(item) for item in value]
    return value if isinstance(value, str) else normalised(value)
