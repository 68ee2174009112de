"""A table with named columns, from JSON Lines or from CSV as a spreadsheet saves it."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from shadowlane.importing.jsonl import MAX_LINE_BYTES, LineError, in_file, read_lines, read_objects

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # Rows.

Needs = Sequence[Sequence[str]]


class TableRow(NamedTuple):
    line: int
    cells: dict[str, str]  # Every column that is needed, as "" if the row lacks it, and the optional ones it has.


def read_table(path: Path, needs: Needs, optional: Sequence[str] = ()) -> list[TableRow]:
    """The rows that are not empty. The table must have a column from each group of lower-case names in `needs`."""
    with in_file(path), path.open("rb") as stream:
        lines = [line for _, line in read_lines(stream)]
        is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson") or _first(lines).startswith(("{", "[{"))
        rows = (_json_rows if is_json else _csv_rows)(lines, needs, optional)
        return [row for row in rows if any(row.cells.values())]


def _first(lines: list[str]) -> str:
    return next(filter(None, map(str.strip, lines)), "")


def _json_rows(lines: list[str], needs: Needs, optional: Sequence[str]) -> Iterator[TableRow]:
    for number, line in read_objects(enumerate(lines, start=1)):
        columns = _columns(number, list(line), [*needs, optional])
        if line and not _meets(list(line), needs):
            raise LineError(number, f"it needs the keys {_described(needs)}, and has {list(line)[:10]}")
        values = list(line.values())
        for name, position in columns.items():
            if isinstance(values[position], dict | list):
                raise LineError(number, f"{name!r} must be one text or number, not a list or an object")
        yield _row(number, ["" if value is None else str(value) for value in values], columns, needs)


def _csv_rows(lines: list[str], needs: Needs, optional: Sequence[str]) -> Iterator[TableRow]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    start, header, separator = _header(lines, needs)
    columns = _columns(start, header, [*needs, optional])
    for number, cells in _split(lines, separator, skip=start - 1):
        if any(cell.strip() for cell in cells[len(header) :]):
            raise LineError(
                number,
                f"it has {len(cells)} cells and the header has {len(header)}. "
                f"Put double quotes around a text that holds {separator!r}",
            )
        if cells != header:
            yield _row(number, cells, columns, needs)


def _header(lines: list[str], needs: Needs) -> tuple[int, list[str], str]:
    """The first line that names the columns. It passes over titles, and shows which separator is in use."""
    for number, line in enumerate(lines[:_HEADER_WITHIN], start=1):
        for separator in _SEPARATORS:
            with suppress(LineError):
                if _meets(next(_split([line], separator))[1], needs):
                    return number, next(_split(lines, separator, skip=number - 1))[1], separator
    raise LineError(1, f"no header names the columns {_described(needs)}. The file starts with {_first(lines)[:80]!r}")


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


def _folded(name: str) -> str:
    """A spreadsheet's "Request ID" is request_id."""
    return "_".join(name.lower().replace("-", " ").split())


def _meets(names: list[str], needs: Needs) -> bool:
    found = set(map(_folded, names))
    return all(found.intersection(group) for group in needs)


def _columns(number: int, names: list[str], needs: Needs) -> dict[str, int]:
    columns: dict[str, int] = {}
    for position, name in enumerate(map(_folded, names)):
        if any(name in group for group in needs) and columns.setdefault(name, position) != position:
            raise LineError(number, f"two columns are named {name!r}. Rename or remove one")
    return columns


def _row(number: int, cells: list[str], columns: dict[str, int], needs: Needs) -> TableRow:
    found = {name: cells[position].strip() if position < len(cells) else "" for name, position in columns.items()}
    return TableRow(number, {name: "" for group in needs for name in group} | found)


def _described(needs: Needs) -> str:
    return ", and ".join(" or ".join(map(repr, group)) for group in needs)
