"""Values in a span's attributes, where structure is JSON text or is flattened into the keys."""

from collections.abc import Iterator
from typing import Any

from shadowlane.plain import MAX_DEPTH, parse_json

_MAX_INNER_DEPTH = MAX_DEPTH // 2  # Of JSON text within an attribute.


def indexed(attrs: dict[str, Any], prefix: str) -> Iterator[dict[str, Any]]:
    """The items of a list that was flattened into "prefix.N.key"."""
    items: dict[int, dict[str, Any]] = {}
    for name, value in attrs.items():
        index, _, key = name.removeprefix(f"{prefix}.").partition(".")
        if name.startswith(f"{prefix}.") and index.isdecimal():
            items.setdefault(int(index), {})[key] = value
    return (items[index] for index in sorted(items))


def listed(attrs: dict[str, Any], key: str) -> list[Any]:
    if not isinstance(items := decoded(attrs[key]), list):
        raise ValueError(
            f"{key} is not a whole JSON array of up to {_MAX_INNER_DEPTH} levels. "
            "If it was cut short, raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"
        )
    return [decoded(each) for each in items]


def decoded(value: Any) -> Any:
    """Structure is written as JSON text wherever an SDK has no nested attributes."""
    try:
        return parse_json(value, _MAX_INNER_DEPTH) if isinstance(value, str) else value
    except ValueError:
        return value


def first(attrs: dict[str, Any], *keys: str) -> Any:
    return next((attrs[key] for key in keys if attrs.get(key) is not None), None)


def text_of(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None
