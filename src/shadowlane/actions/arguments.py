"""Reading a call's arguments, and telling when two calls are the same."""

import json
import math
import re
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import Any

import msgspec

from shadowlane.plain import MAX_DEPTH, as_json_data, normalised, too_deep

MAX_ARGUMENT_DEPTH = MAX_DEPTH - 10  # Room is left for the levels of the record around them.

_encode = msgspec.json.Encoder(order="sorted").encode
_WHOLE_FLOAT = re.compile(rb"\.0[,\]}]|[0-9]e\+?[0-9]+[,\]}]")


def parse_arguments(text: str, *, exact: bool = False) -> dict[str, Any] | None:
    """A model's JSON text. Blank means no arguments. Anything else that is not one whole object is None, never {}.

    Like the frameworks, it takes NaN and lone surrogates. They come as a record holds them, unless `exact`.
    """
    try:
        try:
            parsed = msgspec.json.decode(text) if text.strip() else {}
        except (ValueError, msgspec.DecodeError):
            parsed = json.loads(text) if exact else as_recorded(json.loads(text))
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) and not too_deep(parsed, MAX_ARGUMENT_DEPTH) else None


def as_recorded(value: Any) -> Any:
    """JSON data, in which NaN and the infinities are spelt out. As None they would all be the same argument."""
    return as_json_data(_mapped(value, _spelt_out))


def _spelt_out(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def is_finite(value: Any) -> bool:
    """Whether every number in it is. NaN passes any `amount > limit`, and validation can make one out of "NaN"."""
    if isinstance(value, dict | list | tuple | set | frozenset):
        return all(map(is_finite, value.values() if isinstance(value, dict) else value))
    if isinstance(value, float | Decimal):
        return value.is_finite() if isinstance(value, Decimal) else math.isfinite(value)
    kind = type(value)
    fields = getattr(kind, "__struct_fields__", None) or getattr(kind, "__dataclass_fields__", None)
    return all(is_finite(getattr(value, name, None)) for name in fields or getattr(kind, "model_fields", ()))


def require_finite(args: dict[str, Any]) -> None:
    if not is_finite(args):
        raise ValueError("a number must be finite")


def identity(args: Any, ignoring: Collection[str] = (), unordered: Collection[str] = ()) -> bytes:
    """A key that is equal for JSON data that is equal up to key order, 1 against 1.0, and Unicode normal form.

    The lists that `unordered` names count as multisets. A list inside one of their items keeps its order.
    """
    if (ignoring or unordered) and isinstance(args, dict):
        args = {
            name: sorted(value, key=identity) if name in unordered and isinstance(value, list) else value
            for name, value in args.items()
            if name not in ignoring
        }
    text = _encode([args])
    return text if text.isascii() and not _WHOLE_FLOAT.search(text) else _encode([normalised(args)])


def whole_numbers(value: Any) -> Any:
    return _mapped(value, lambda leaf: leaf if isinstance(leaf, str) else normalised(leaf))


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(item, change) for key, item in value.items()}
    return [_mapped(item, change) for item in value] if isinstance(value, list | tuple) else change(value)
