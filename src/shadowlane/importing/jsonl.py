"""Text files and JSON Lines, read one line at a time."""

import io
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, BinaryIO

import msgspec

from shadowlane.errors import ShadowlaneError
from shadowlane.plain import parse_json

MAX_LINE_BYTES = 64 * 2**20

_ONE_A_LINE = "JSON Lines has one object on each line"
_MOST_CHARS = 500  # Of a message, which may quote the file.


class LineError(ShadowlaneError):
    """A mistake on one line of a file. `in_file` adds the file's name."""

    def __init__(self, number: int, cause: object) -> None:
        text = str(cause).rstrip(".")
        super().__init__(f"line {number}: {text}{'' if text.endswith('?') else '.'}")


@contextmanager
def at_line(number: int, part: str = "") -> Iterator[None]:
    """Blames that line for a bad value, in words that are safe to print in a terminal."""
    try:
        yield
    except (ValueError, msgspec.ValidationError) as error:
        cause = "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(error)[:_MOST_CHARS])
        raise LineError(number, part + cause) from None


@contextmanager
def in_file(name: object, *, advice: str = "") -> Iterator[None]:
    """Names the file in an error from reading it. `advice` follows the error of a line."""
    try:
        yield
    except OSError as error:
        raise ShadowlaneError(f"Cannot read {name}: {error.strerror}.") from None
    except LineError as error:
        raise ShadowlaneError(f"{name}, {error}{advice}") from None


def read_lines(stream: BinaryIO) -> Iterator[tuple[int, str]]:
    """Each line with its number, without a byte-order mark, and with any line end as a newline."""
    # Latin-1 leaves the bytes as they are, so that the limit counts them and a bad one has a line.
    lines = io.TextIOWrapper(stream, "latin-1")
    try:
        for number, line in enumerate(iter(partial(lines.readline, MAX_LINE_BYTES + 1), ""), start=1):
            if len(line) > MAX_LINE_BYTES:
                limit = f"{MAX_LINE_BYTES // 2**20} MiB"
                raise LineError(number, f"it is over the limit of {limit} for a line. Give each record its own line")
            try:
                yield number, line.encode("latin-1").decode().removeprefix("\ufeff")
            except UnicodeDecodeError:
                advice = 'Save the file uncompressed, as UTF-8 (in a spreadsheet, "CSV UTF-8")'
                raise LineError(number, f"it is not UTF-8 text. {advice}") from None
    finally:
        with suppress(ValueError):  # The caller may have closed the stream.
            lines.detach()


def read_objects(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object as plain data, with its line's number."""
    for number, line in lines:
        if text := line.strip():
            with at_line(number):
                data = _object(text)
            yield number, data


def _object(text: str) -> dict[str, Any]:
    if text.startswith("["):
        raise ValueError(f"it starts a JSON array, but {_ONE_A_LINE}. Convert the file with: jq -c '.[]'")
    if not text.startswith("{"):
        raise ValueError(f"it is not a JSON object, and starts with {text[:20]!r}. {_ONE_A_LINE}")
    try:
        data: dict[str, Any] = parse_json(text)
    except json.JSONDecodeError as error:
        if error.pos < len(text):
            raise ValueError(f"it is not valid JSON ({error.msg}: column {error.pos + 1}). {_ONE_A_LINE}") from None
        raise ValueError(
            f"it ends inside an object, so the file is cut short or pretty-printed. {_ONE_A_LINE}: "
            "convert a pretty-printed file with: jq -c ."
        ) from None
    return data
