"""JSON Lines, read one line at a time."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

from shadowlane.errors import ShadowlaneError
from shadowlane.plain import MAX_DEPTH, too_deep

MAX_LINE_BYTES = 64 * 2**20

_ONE_A_LINE = "JSON Lines has one object on each line"


class LineError(ShadowlaneError):
    def __init__(self, number: int, cause: object) -> None:
        super().__init__(f"line {number}: {str(cause).rstrip('.')}.")


def read_objects(stream: BinaryIO) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with its line's number. As in Python's own JSON, it may hold NaN and lone surrogates."""
    for number, line in enumerate(iter(partial(stream.readline, MAX_LINE_BYTES + 1), b""), start=1):
        if len(line) > MAX_LINE_BYTES:
            raise LineError(number, f"it is over the limit of {MAX_LINE_BYTES // 2**20} MiB. {_ONE_A_LINE}")
        try:
            if text := line.decode("utf-8-sig").strip():
                yield number, _object(text)
        except UnicodeDecodeError:
            raise LineError(number, "it is not UTF-8 text. Save the file uncompressed, as UTF-8") from None
        except ValueError as error:
            raise LineError(number, error) from None


def _object(text: str) -> dict[str, Any]:
    if text.startswith("["):
        raise ValueError(f"it starts a JSON array, but {_ONE_A_LINE}. Convert the file with: jq -c '.[]'")
    try:
        value = json.loads(text)
        if text.count("[") + text.count("{") > MAX_DEPTH and too_deep(value):
            raise RecursionError
    except RecursionError:
        raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep") from None
    except json.JSONDecodeError as error:
        if error.pos < len(text):
            raise ValueError(f"it is not valid JSON ({error.msg}: column {error.pos + 1}). {_ONE_A_LINE}") from None
        raise ValueError(
            f"it ends inside an object, so the file is cut short or pretty-printed. {_ONE_A_LINE}: "
            "convert a pretty-printed file with: jq -c ."
        ) from None
    if not isinstance(value, dict):
        raise ValueError(f"it is not a JSON object. {_ONE_A_LINE}")
    return value
