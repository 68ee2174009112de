"""Two outputs as a page shows them. They look different exactly if the report counts them as different."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from shadowlane.diffing.fields import ABSENT
from shadowlane.diffing.outputs import as_data, equal, without
from shadowlane.diffing.paths import Path, written
from shadowlane.record import Error, Run
from shadowlane.scoring.sample import ANSWER_FIELDS
from shadowlane.web.texts import MOST_CHARS, Shown, Span, literal, marked

MOST_FIELDS = 200

_MOST_PATH_CHARS = 200
_LEAST_CHARS = 400  # Of each field, once the others have used up the room.
_STOPS = {"new_write": "a new write", "unrecorded_read": "a read that nothing could answer"}


class FieldRow(NamedTuple):
    path: str  # Empty for the whole output.
    changed: bool
    values: list[Shown | None]  # None for a side that lacks the field, or has no answer.


class Answers(NamedTuple):
    rows: list[FieldRow]  # Those that differ come first.
    changed: int  # How many fields differ, and how many do not, with those that `rows` has no room for.
    unchanged: int
    ignored: list[str]  # The paths that were taken out of either.


def compared(outputs: Sequence[Any], ignore: Sequence[str], claims: Sequence[Sequence[str]] = ((), ())) -> Answers:
    """An output is `ABSENT` if its run gave no answer. Each side's `claims` are marked as unsupported."""
    given = [without(output, ignore) for output in outputs if output is not ABSENT]
    # A lone answer is set against itself, so that nothing in it is marked.
    fields = [(path, not equal(*values), values) for path, values in _fields(given[0], given[-1])] if given else []
    fields.sort(key=lambda field: not field[1])
    rows, room = [], 3 * MOST_CHARS
    for path, changed, values in fields[:MOST_FIELDS]:
        most = min(MOST_CHARS, max(_LEAST_CHARS, room))
        shown = _values(values, claims, changed=changed, quoted=bool(path), most=most)
        room -= max(sum(len(piece.text) for piece in each.pieces) for each in shown if each)
        shown = [None if output is ABSENT else each for output, each in zip(outputs, shown, strict=True)]
        rows.append(FieldRow(_name(path), changed, shown))
    differing = sum(changed for _, changed, _ in fields)
    ignored = [path for path in ignore if any(without(each, [path]) != as_data(each) for each in outputs)]
    return Answers(rows, differing, len(fields) - differing, ignored)


def brief(output: Any, most: int = 120) -> str:
    """An output, an error or a whole run's answer, in one line of up to `most` characters."""
    if isinstance(output, Run):
        if output.stopped and not output.error:
            return f"Stopped at {_STOPS[output.stopped]}"
        output = output.error or output.output
    if isinstance(output, Error):
        output = f"{output.type}: {output.message}".removesuffix(": ")
    if isinstance(data := as_data(output), dict):
        data = dict(sorted(data.items(), key=lambda item: _answer_first(item[0])))
    line = " ".join((data if isinstance(data, str) and data.strip() else json.dumps(data, ensure_ascii=False)).split())
    return line if len(line) <= most else line[: most - 1] + "…"


def _fields(left: Any, right: Any, path: Path = ()) -> Iterator[tuple[Path, tuple[Any, Any]]]:
    """The innermost values, in an order that depends neither on the side nor on the order of an object's keys."""
    steps: Sequence[Any] = ()
    if isinstance(left, dict) and isinstance(right, dict):
        steps = sorted(left | right, key=_answer_first)
    elif isinstance(left, list) and isinstance(right, list) and not _one_row(left, right):
        steps = range(max(len(left), len(right)))
        left, right = dict(enumerate(left)), dict(enumerate(right))
    if not steps:
        yield path, (left, right)
    for step in steps:
        yield from _fields(left.get(step, ABSENT), right.get(step, ABSENT), (*path, step))


def _one_row(left: list[Any], right: list[Any]) -> bool:
    """A list of numbers or short names that both sides have."""
    plain = (len(each) < 40 if isinstance(each, str) else not isinstance(each, dict | list) for each in left)
    return equal(left, right) and all(plain)


def _answer_first(key: str) -> tuple[bool, str]:
    return key.lower() not in ANSWER_FIELDS, key


def _values(
    values: Sequence[Any], claims: Sequence[Sequence[str]], *, changed: bool, quoted: bool, most: int
) -> Sequence[Shown | None]:
    if all(isinstance(value, str) for value in values):
        return marked(values, list(map(_places, values, claims)), quoted=quoted, most=most)
    return [None if value is ABSENT else literal(value, changed=changed, most=most) for value in values]


def _places(text: str, claims: Sequence[str]) -> list[Span]:
    found, at = [], 0
    for claim in claims:
        if (start := text.find(claim, at)) >= 0:
            found.append((start, at := start + len(claim)))
    return found


def _name(path: Path) -> str:
    name, half = written(path), _MOST_PATH_CHARS // 2
    return name if len(name) <= _MOST_PATH_CHARS else f"{name[:half]}…{name[-half:]}"
