"""Plain data: what JSON can hold, and so what a record is made of."""

import unicodedata
from typing import Any

import msgspec

MAX_DEPTH = 100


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
    # Python refuses to print an integer of more than 4,300 decimal digits.
    return hex(value) if isinstance(value, int) and value.bit_length() > 14_000 else value
