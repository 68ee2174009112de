"""JSON as Python writes it, which may hold NaN, lone surrogates and integers of any size."""

import json
from typing import Any

import msgspec

from shadowlane.plain import MAX_DEPTH, as_json_data, too_deep


class TooDeepError(ValueError):
    def __init__(self, depth: int) -> None:
        super().__init__(f"it is nested more than {depth} levels deep")


def parse_json(text: str, depth: int = MAX_DEPTH) -> Any:
    """Plain data. Raises `json.JSONDecodeError` or `TooDeepError`."""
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


def _integer(digits: str) -> int | str:
    """Python refuses to convert more than 4,300 digits, which takes quadratic time."""
    try:
        return int(digits)
    except ValueError:
        return digits


LENIENT = json.JSONDecoder(parse_int=_integer)
