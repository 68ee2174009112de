"""The JSON object or list that a model wrote as text."""

import re
from typing import Any

import msgspec

from shadowlane.plain import too_deep

_OPENING = re.compile(r"[\s\ufeff]*+(?:(`{3,}+|~{3,}+)[ \t]*+\w*+\s*+)?(?=[{\[])")


def may_be_json(text: str) -> bool:
    """Whether `json_in` could find any. It reads only the start."""
    return _OPENING.match(text) is not None


def json_in(text: str, depth: int) -> dict[str, Any] | list[Any] | None:
    """The object or list that is the whole text, with or without a code fence, and at most `depth` levels deep."""
    if not (opening := _OPENING.match(text)):
        return None
    inner, fence = text[opening.end() :].rstrip(), opening[1] or ""
    if not inner.endswith(fence):
        return None
    try:
        found: dict[str, Any] | list[Any] = msgspec.json.decode(inner.removesuffix(fence))
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None
    return None if inner.count("[") + inner.count("{") >= depth and too_deep(found, depth) else found
