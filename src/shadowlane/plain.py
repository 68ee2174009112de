"""Plain data: what JSON can hold, and so what a record is made of."""

import json
import re
import unicodedata
from collections.abc import Callable
from typing import Any

import msgspec

MAX_DEPTH = 100

_OPENING = re.compile(r"[\s\ufeff]*+(?:(`{3,}+|~{3,}+)[ \t]*+\w*+\s*+)?(?=[{\[])")


class TooDeepError(ValueError):
    def __init__(self, depth: int) -> None:
        super().__init__(f"it is nested more than {depth} levels deep")


def parse_json(text: str, depth: int = MAX_DEPTH) -> Any:
    """Plain data from JSON as Python writes it, which may hold NaN, lone surrogates and integers of any size.

    Raises `json.JSONDecodeError` or `TooDeepError`.
    """
    try:
        try:
            value = msgspec.json.decode(text)
        except (ValueError, msgspec.DecodeError):
            value = as_json_data(LENIENT.decode(text))
    except RecursionError:
        raise TooDeepError(depth) from None
    if text.count("[") + text.count("{") > depth and too_deep(value, depth):
        raise TooDeepError(depth)
    return value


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


def with_json(text: str, encoded: str) -> str:
    """Other JSON in the place of the text's, within its code fence if it has one."""
    if not ((opening := _OPENING.match(text)) and opening[1]):
        return encoded
    return opening[0] + encoded + text[max(text.rfind("}"), text.rfind("]")) + 1 :]


def as_data(value: Any, depth: int = MAX_DEPTH) -> Any:
    """A copy in which each text that is a JSON object or list, at any level, has become one, and 1.0 is 1."""
    if isinstance(value, str):
        if (found := json_in(value, depth) if depth > 0 else None) is None:
            return value
        value = found
    if isinstance(value, dict):
        return {key: as_data(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_data(item, depth - 1) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def as_json_data(value: Any) -> Any:
    """A copy that reads back from JSON unchanged: keys are text, bytes are base64, and NaN is None."""
    if type(value) is str and value.isascii():
        return value
    try:
        return msgspec.json.decode(msgspec.json.encode(value))
    except (TypeError, ValueError, msgspec.MsgspecError):
        return msgspec.json.decode(msgspec.json.encode(_encodable(value)))


def as_text(text: str) -> str:
    """Lone surrogates, which UTF-8 cannot hold, are spelt out."""
    return text.encode(errors="backslashreplace").decode()


def normalised(value: Any) -> Any:
    """Without what a comparison ignores: 1 against 1.0, and Unicode normal form."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    if isinstance(value, dict):
        return {normalised(key): normalised(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [normalised(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A copy with `change` applied to every text but the keys."""
    if isinstance(value, dict):
        return {key: map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def too_deep(value: Any, depth: int = MAX_DEPTH) -> bool:
    level = [value]
    for _ in range(depth):
        level = [
            child
            for node in level
            if isinstance(node, dict | list | tuple)
            for child in (node.values() if isinstance(node, dict) else node)
        ]
        if not level:
            return False
    return True


def _encodable(value: Any) -> Any:
    if isinstance(value, str):
        return as_text(value)
    if isinstance(value, dict):
        return {
            as_text(str(_encodable(key) if isinstance(key, int) else key)): _encodable(item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_encodable(item) for item in value]
    return _integer_or_text(value) if isinstance(value, int) else value


def _integer_or_text(number: int | str) -> int | str:
    """An integer, given as such or as its digits. A huge one is text: the digits as they came, or else hexadecimal.

    Python refuses to read or print more than 4,300 decimal digits, because that takes quadratic time.
    """
    if isinstance(number, int):
        return hex(number) if number.bit_length() > 14_000 else number
    try:
        return int(number)
    except ValueError:
        return number


LENIENT = json.JSONDecoder(parse_int=_integer_or_text)
