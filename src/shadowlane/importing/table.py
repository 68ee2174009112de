"""A table with named columns, from JSON Lines, a JSON array or from CSV as a spreadsheet saves it."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from shadowlane.importing.jsonl import (
    MAX_LINE_BYTES,
    FileError,
    LineError,
    in_file,
    json_lines,
    read_lines,
    read_objects,
)
from shadowlane.importing.packing import plain_name, unpacked

MAX_TABLE_BYTES = 256 * 2**20  # A table is held in memory whole.
MAX_TABLE_LINES = 2_000_000

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # Rows.
_JSON = re.compile(r"\s*(\[\s*)?\{")

Needs = Sequence[Sequence[str]]
Aliases = Mapping[str, str]  # Another name of a column, which counts if the table lacks the usual one.


class TableRow(NamedTuple):
    line: int
    cells: dict[str, str]  # Every column that is needed, as "" if the row lacks it, and the optional ones it has.


def read_table(
    path: Path, needs: Needs, optional: Sequence[str] = (), aliases: Aliases | None = None
) -> list[TableRow]:
    """The rows that are not empty. The table must have a column from each group of lower-case names in `needs`."""
    with in_file(path), path.open("rb") as file, unpacked(file) as stream:
        lines = _whole(read_lines(stream))
        named_json = plain_name(path).suffix.lower() in (".json", ".jsonl", ".ndjson")
        is_json = named_json or _JSON.match("".join(islice(filter(str.strip, lines), 2)))
        rows = (_json_rows if is_json else _csv_rows)(lines, needs, optional, aliases or {})
        read = list(islice(rows, MAX_TABLE_LINES + 1))  # An array can have many rows on one line.
        if len(read) > MAX_TABLE_LINES:
            raise _too_large()
        return [row for row in read if any(row.cells.values())]


def _whole(numbered: Iterator[tuple[int, str]]) -> list[str]:
    lines, size = [], 0
    for number, line in numbered:
        size += len(line.encode())
        if size > MAX_TABLE_BYTES or number > MAX_TABLE_LINES:
            raise _too_large()
        lines.append(line)
    return lines


def _too_large() -> FileError:
    limit = f"{MAX_TABLE_BYTES // 2**20} MiB or {MAX_TABLE_LINES:,} lines"
    return FileError(f"is over the limit of {limit}, unpacked. Split it, and run the command for each part.")


def _json_rows(lines: list[str], needs: Needs, optional: Sequence[str], aliases: Aliases) -> Iterator[TableRow]:
    for number, line in read_objects(json_lines(enumerate(lines, start=1))):
        names = _names(list(line), aliases)
        columns = _columns(number, names, [*needs, optional])
        if line and not _meets(names, needs):
            raise LineError(number, f"it needs the keys {_described(needs)}, and has {list(line)[:10]}")
        values = list(line.values())
        for name, position in columns.items():
            if isinstance(values[position], dict | list):
                raise LineError(number, f"{name!r} must be one text or number, not a list or an object")
        yield _row(number, ["" if value is None else str(value) for value in values], columns, needs)


def _csv_rows(lines: list[str], needs: Needs, optional: Sequence[str], aliases: Aliases) -> Iterator[TableRow]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    start, header, separator = _header(lines, needs, aliases)
    columns = _columns(start, _names(header, aliases), [*needs, optional])
    for number, cells in _split(lines, separator, skip=start - 1):
        if any(cell.strip() for cell in cells[len(header) :]):
            raise LineError(
                number,
                f"it has {len(cells)} cells and the header has {len(header)}. "
                f"Put double quotes around a text that holds {separator!r}",
            )
        if cells != header:
            yield _row(number, cells, columns, needs)


def _header(lines: list[str], needs: Needs, aliases: Aliases) -> tuple[int, list[str], str]:
    """The first line that names the columns. It passes over titles, and shows which separator is in use."""
    for number, line in enumerate(lines[:_HEADER_WITHIN], start=1):
        for separator in _SEPARATORS:
            with suppress(LineError):
                if _meets(_names(next(_split([line], separator))[1], aliases), needs):
                    return number, next(_split(lines, separator, skip=number - 1))[1], separator
    first = next(filter(None, map(str.strip, lines)), "")
    raise LineError(1, f"no header names the columns {_described(needs)}. The file starts with {first[:80]!r}")


def _split(lines: list[str], separator: str, skip: int = 0) -> Iterator[tuple[int, list[str]]]:
    # Strict, or a quote that is never closed would swallow the rows after it.
    reader = csv.reader(lines[skip:], delimiter=separator, skipinitialspace=True, strict=True)
    number = skip + 1
    try:
        for cells in reader:
            yield number, cells
            number = skip + reader.line_num + 1
    except csv.Error as error:
        advice = "Put double quotes around the whole cell, and write each one inside it twice"
        raise LineError(number, f"its quotes do not pair up ({error}). {advice}") from None


def _names(header: list[str], aliases: Aliases) -> list[str]:
    """A spreadsheet's "Request ID" is request_id."""
    names = ["_".join(name.lower().replace("-", " ").split()) for name in header]
    return [aliases[name] if name in aliases and aliases[name] not in names else name for name in names]


def _meets(names: list[str], needs: Needs) -> bool:
    return all(set(names).intersection(group) for group in needs)


def _columns(number: int, names: list[str], needs: Needs) -> dict[str, int]:
    columns: dict[str, int] = {}
    for position, name in enumerate(names):
        if any(name in group for group in needs) and columns.setdefault(name, position) != position:
            raise LineError(number, f"two columns are named {name!r}. Rename or remove one")
    return columns


def _row(number: int, cells: list[str], columns: dict[str, int], needs: Needs) -> TableRow:
    found = {name: cells[position].strip() if position < len(cells) else "" for name, position in columns.items()}
    return TableRow(number, {name: "" for group in needs for name in group} | found)


def _described(needs: Needs) -> str:
    return ", and ".join(" or ".join(map(repr, group)) for group in needs)
