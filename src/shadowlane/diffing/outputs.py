"""Whether two outputs are the same. JSON is compared as data, and any other text letter for letter."""

from collections.abc import Iterable, Iterator
from typing import Any

from shadowlane.diffing.paths import Every, Path, parse_path, written
from shadowlane.llm.wire.json_text import json_in
from shadowlane.plain import MAX_DEPTH


def same(a: Any, b: Any, ignore: Iterable[str] = ()) -> bool:
    """Key order, spacing, a code fence, 1 against 1.0 and the paths in `ignore` make no difference."""
    if isinstance(a, str) and a == b:
        return True
    paths = tuple(ignore)
    return equal(without(a, paths), without(b, paths))


def without(value: Any, ignore: Iterable[str] = ()) -> Any:
    """The output as data, less the paths in `ignore`. Raises `ShadowlaneError` for a path that is malformed."""
    data = as_data(value)
    for path in ignore:
        remove(data, parse_path(path))
    return data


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


def remove(data: Any, path: Path) -> bool:
    """Takes the path out of the data, and says whether it was there."""
    step, rest = path[0], path[1:]
    places: list[Any] = []
    if isinstance(data, dict):
        places = list(data) if step is Every.KEY else [step] if step in data else []
    elif isinstance(data, list):
        every = range(len(data) - 1, -1, -1)
        places = list(every) if step is Every.ITEM else [step] if isinstance(step, int) and step in every else []
    if rest:
        return sum(remove(data[place], rest) for place in places) > 0
    for place in places:
        if isinstance(step, int):
            data[place] = None  # The later items keep their numbers, which other paths may name.
        else:
            del data[place]
    return bool(places)


def equal(a: Any, b: Any) -> bool:
    """For what `as_data` gives. Python's own == takes True for 1."""
    return bool(a == b) and _same_types(a, b)


def differing_paths(a: Any, b: Any, path: Path = ()) -> Iterator[str]:
    """For what `as_data` gives, in an order that does not depend on which is which. The whole output has no path."""
    if isinstance(a, list) and isinstance(b, list):
        a, b = dict(enumerate(a)), dict(enumerate(b))
    elif not (isinstance(a, dict) and isinstance(b, dict)):
        yield from [written(path)] if path and not equal(a, b) else []
        return
    for step in sorted(a | b):
        inner = (*path, step)
        yield from differing_paths(a[step], b[step], inner) if step in a and step in b else [written(inner)]


def _same_types(a: Any, b: Any) -> bool:
    if isinstance(a, dict):
        return all(_same_types(item, b[key]) for key, item in a.items())
    return all(map(_same_types, a, b)) if isinstance(a, list) else isinstance(a, bool) == isinstance(b, bool)
