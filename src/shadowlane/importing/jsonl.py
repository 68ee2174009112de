"""Text files, JSON Lines, JSON arrays and pretty-printed JSON, read one object at a time."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, dropwhile
from typing import Any, BinaryIO

import msgspec

from shadowlane.errors import ShadowlaneError
from shadowlane.plain import parse_json

MAX_LINE_BYTES = 64 * 2**20

_ONE_A_LINE = "JSON Lines has one object on each line"
_OUTSIDE = "it has text after the end of the JSON array. Put every record inside the array"
_MOST_CHARS = 500  # Of a message, which may quote the file.
_STRUCTURE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[][{},]')  # A text is passed over whole.


class FileError(ShadowlaneError):
    """What is wrong with a whole file, as words that follow its name. `in_file` adds that."""


class LineError(ShadowlaneError):
    """A mistake on one line of a file. `in_file` adds the file's name."""

    def __init__(self, number: int, cause: object) -> None:
        text = str(cause).rstrip(".")
        super().__init__(f"line {number}: {text}{'' if text.endswith('?') else '.'}")


class TooLongError(LineError):
    """A line or an object that is over the limit. `split` is a filter of jq's that makes smaller ones of it."""

    def __init__(self, number: int, split: str | None = None) -> None:
        limit = f"{MAX_LINE_BYTES // 2**20} MiB for a line or a record"
        advice = "Give each record its own line, as this does for a JSON array: jq -c '.[]'"
        advice = f"Split it with: jq -c '{split}'" if split else advice
        super().__init__(number, f"it is over the limit of {limit}. {advice}")
        self.number = number


class _ItemLine(int):
    """The line on which an item of an array starts. A whole array may be on one, so it prints with the item."""

    item: int

    def __str__(self) -> str:
        return f"{int(self)} (item {self.item} of the array)"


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
    except FileError as error:
        raise ShadowlaneError(f"{name} {error}{advice}") from None
    except LineError as error:
        raise ShadowlaneError(f"{name}, {error}{advice}") from None


def read_lines(stream: BinaryIO) -> Iterator[tuple[int, str]]:
    """Each line with its number, without a byte-order mark, and with any line end as a newline."""
    # Latin-1 leaves the bytes as they are, so that the limit counts them and a bad one has a line.
    lines = io.TextIOWrapper(stream, "latin-1")
    try:
        for number, line in enumerate(iter(partial(lines.readline, MAX_LINE_BYTES + 1), ""), start=1):
            if len(line) > MAX_LINE_BYTES:
                raise TooLongError(number)
            try:
                yield number, line.encode("latin-1").decode().removeprefix("\ufeff")
            except UnicodeDecodeError:
                advice = 'Save the file as UTF-8 (in a spreadsheet, "CSV UTF-8")'
                raise LineError(number, f"it is not UTF-8 text. {advice}") from None
    finally:
        with suppress(ValueError):  # The caller may have closed the stream.
            lines.detach()


def json_lines(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """The text of each object, with the line on which it starts. The first line shows which form the file has."""
    rest = dropwhile(lambda each: not each[1].strip(), lines)
    if first := next(rest, None):
        whole, opening = chain([first], rest), first[1].strip()
        if opening.startswith("["):
            yield from _items(whole)
        else:
            yield from _pretty_printed(whole) if opening == "{" else whole


class _Pending:
    """The text of one object while its end is being looked for. Only one is in memory at a time."""

    def __init__(self) -> None:
        self.text, self.size, self.line = io.StringIO(), 0, 0

    def add(self, number: int, piece: str) -> None:
        if self.line or piece.strip():
            self.line, self.size = self.line or number, self.size + len(piece.encode())
            if self.size > MAX_LINE_BYTES:
                raise TooLongError(self.line)
            self.text.write(piece)


def _pretty_printed(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """It only finds where each object ends. Parsing checks the rest."""
    depth, number, pending = 0, 0, _Pending()
    for number, line in lines:
        at = 0
        for token in _STRUCTURE.finditer(line):
            depth += (token[0] == "{") - (token[0] == "}")
            if not depth and token[0] == "}":
                pending.add(number, line[at : token.end()])
                yield pending.line, pending.text.getvalue()
                pending, at = _Pending(), token.end()
        pending.add(number, line[at:])
    if pending.line:
        raise LineError(number + line.endswith("\n"), "it is cut short, or a quote or a brace is missing")


def _items(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """The same for the items of an array."""
    depth, count, number, pending = 0, 0, 0, _Pending()
    for number, line in lines:
        at = 0
        for token in _STRUCTURE.finditer(line):
            mark = token[0]
            if not depth:
                if mark != "[" or line[at : token.start()].strip():
                    raise LineError(number, _OUTSIDE)
                at = token.end()
            elif depth == 1 and mark in (",", "]"):
                pending.add(number, line[at : token.start()])
                if pending.line:
                    place = _ItemLine(pending.line)
                    place.item = count = count + 1
                    yield place, pending.text.getvalue()
                pending, at = _Pending(), token.end()
            depth += (mark in ("[", "{")) - (mark in ("]", "}") and (depth > 1 or mark == "]"))
        if not depth and line[at:].strip():
            raise LineError(number, _OUTSIDE)
        pending.add(number, line[at:])
    if depth:
        cause = "the JSON array is never closed, so the file is cut short, or a quote or a bracket is missing"
        raise LineError(pending.line or number, cause)


def read_objects(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object as plain data, with its line's number."""
    for number, line in lines:
        if text := line.strip():
            with at_line(number):
                data = _object(text)
            yield number, data


def _object(text: str) -> dict[str, Any]:
    if text.startswith("["):
        raise ValueError("it is a JSON array, where a record must be an object")
    if not text.startswith("{"):
        raise ValueError(f"it is not a JSON object, and starts with {text[:20]!r}. {_ONE_A_LINE}")
    try:
        data: dict[str, Any] = parse_json(text)
    except json.JSONDecodeError as error:
        if error.pos < len(text):
            where = f"column {error.colno}" + (f" of its line {error.lineno}" if error.lineno > 1 else "")
            raise ValueError(f"it is not valid JSON ({error.msg}: {where}). {_ONE_A_LINE}") from None
        raise ValueError(
            f"it ends inside an object, so the file is cut short or pretty-printed. {_ONE_A_LINE}: "
            "convert a pretty-printed file with: jq -c ."
        ) from None
    return data
