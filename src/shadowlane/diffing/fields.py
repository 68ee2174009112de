"""The fields of structured outputs: which paths they have, and at which of those two outputs differ."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from shadowlane.diffing.outputs import equal
from shadowlane.diffing.paths import Every, Path, Step, written

MOST_FIELDS = 200
ABSENT: Any = object()  # In place of the value of a side that lacks the path.

_SUBJECTS_FOR_A_NAME = 3
_SUBJECTS_FOR_NO_TEXT = 5
_DATA = re.compile(r"\S@\S|(?:\d[ ()./-]{0,2}){5}|.{65}", re.DOTALL)  # An address, an id, a date or a sentence.
_CODE = re.compile(r"[A-Za-z_$@][\w-]*", re.ASCII)


class Seen(NamedTuple):
    """A value in an output, as data, and whose request it answers."""

    value: Any
    subject: int
    input: int
    anonymous: bool = False  # The record has no subject, so it may be anyone's.


class Field:
    """One path. A pair's fields are given as the bits of a number."""

    def __init__(self, path: Path, number: int, impersonal: bool) -> None:
        self.path, self.number, self.bit = path, number, 1 << number
        self.name = written(path)
        self.impersonal = impersonal  # Its keys are the application's own names, as far as can be told.
        self.inner: dict[Step, Field] = {}


def find_fields(outputs: Sequence[Seen]) -> list[Field]:
    """The whole output, and then its paths: the shallowest first, and of one object the commonest first.

    Keys can be data. One is a field's name only if it looks like a name and recurs, and `*` stands for all the others.
    """
    enough = min(_SUBJECTS_FOR_A_NAME, (_subjects(outputs) + 1) // 2)
    found = [Field((), 0, impersonal=True)]
    waiting = deque([(found[0], outputs)])
    while waiting and len(found) <= MOST_FIELDS:
        outer, values = waiting.popleft()
        for step, inner in _steps(values, enough, MOST_FIELDS + 1 - len(found)):
            impersonal = outer.impersonal and (isinstance(step, Every) or _is_impersonal(str(step), inner))
            outer.inner[step] = field = Field((*outer.path, step), len(found), impersonal)
            found.append(field)
            waiting.append((field, inner))
    return found


def field_at(found: list[Field], path: Path) -> Field:
    """The field with this path. If the sample lacked it, it is added to those `found`."""
    field = found[0]
    for step in path:
        if step not in field.inner:
            field.inner[step] = Field((*field.path, step), len(found), impersonal=False)
            found.append(field.inner[step])
        field = field.inner[step]
    return field


def compare_fields(field: Field, a: Any, b: Any) -> tuple[int, int]:
    """The bits of the fields at and below this one that either side has, and of those at which the two differ."""
    if equal(a, b):
        return _held(field, a), 0
    held = differing = field.bit
    for inner, one, other in inner_values(field, a, b):
        if inner.inner:
            more_held, more_differing = compare_fields(inner, one, other)
            held, differing = held | more_held, differing | more_differing
        else:
            held |= inner.bit
            if one is not other and not equal(one, other):
                differing |= inner.bit
    return held, differing


def inner_values(field: Field, a: Any, b: Any) -> list[tuple[Field, Any, Any]]:
    """Each item or key that either side has, with its field and the two sides' values."""
    found = []
    if items := field.inner.get(Every.ITEM):
        lists = a if isinstance(a, list) else (), b if isinstance(b, list) else ()
        found = [(items, one, other) for one, other in zip_longest(*lists, fillvalue=ABSENT)]
    a, b = a if isinstance(a, dict) else {}, b if isinstance(b, dict) else {}
    for key in a | b:
        if inner := field.inner.get(key) or field.inner.get(Every.KEY):
            found.append((inner, a.get(key, ABSENT), b.get(key, ABSENT)))
    return found


def _held(field: Field, value: Any) -> int:
    """The bits of the fields at and below this one that the value has."""
    held = field.bit
    if isinstance(value, dict):
        for key, item in value.items():
            if inner := field.inner.get(key) or field.inner.get(Every.KEY):
                held |= _held(inner, item) if inner.inner else inner.bit
    elif isinstance(value, list) and (inner := field.inner.get(Every.ITEM)):
        for item in value:
            held |= _held(inner, item) if inner.inner else inner.bit
    return held


def _steps(values: Iterable[Seen], enough: int, room: int) -> list[tuple[Step, list[Seen]]]:
    by_key: defaultdict[str, list[Seen]] = defaultdict(list)
    items, has_objects = list[Seen](), False
    for value, subject, given, anonymous in values:
        if isinstance(value, dict):
            has_objects = True
            for key, item in value.items():
                by_key[key].append(Seen(item, subject, given, anonymous))
        elif isinstance(value, list):
            items += [Seen(item, subject, given, anonymous) for item in value]
    subjects = {key: _subjects(inner) for key, inner in by_key.items() if not _DATA.search(key)}
    names = sorted((key for key in subjects if subjects[key] >= enough), key=lambda key: (-subjects[key], key))
    named: list[tuple[Step, list[Seen]]] = [(key, by_key.pop(key)) for key in names[: max(0, room - 2)]]
    # An object always has a `*`, for the keys that only outputs outside the sample have.
    others = [(Every.KEY, [each for inner in by_key.values() for each in inner])] if has_objects else []
    return [*named, *([(Every.ITEM, items)] if items else []), *others][:room]


def _subjects(values: Iterable[Seen]) -> int:
    return len({each.subject for each in values})


def _is_impersonal(key: str, values: Sequence[Seen]) -> bool:
    values = [each for each in values if not each.anonymous]
    requests = min(_subjects(values), len({each.input for each in values}))
    return requests >= _SUBJECTS_FOR_NO_TEXT and _CODE.fullmatch(key) is not None
