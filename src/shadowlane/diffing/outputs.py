"""Whether two outputs are the same. JSON is compared as data, and any other text letter for letter."""

from collections.abc import Iterable
from typing import Any

from shadowlane.diffing.paths import Every, Path, parse_path
from shadowlane.plain import as_data as as_data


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


def remove(data: Any, path: Path) -> bool:
    """Takes the path out of the data, and says whether it was there. An object on its way goes too, if it is empty."""
    step, rest = path[0], path[1:]
    places: list[Any] = []
    if isinstance(data, dict):
        places = list(data) if step is Every.KEY else [step] if step in data else []
    elif isinstance(data, list):
        every = range(len(data) - 1, -1, -1)
        places = list(every) if step is Every.ITEM else [step] if isinstance(step, int) and step in every else []
    if rest:
        found = sum(remove(data[place], rest) for place in places) > 0
        if isinstance(data, dict) and (isinstance(rest[0], str) or rest[0] is Every.KEY):
            for place in places:
                if data[place] == {}:
                    del data[place]
        return found
    for place in places:
        if isinstance(step, int):
            data[place] = None  # The later items keep their numbers, which other paths may name.
        else:
            del data[place]
    return bool(places)


def equal(a: Any, b: Any) -> bool:
    """For what `as_data` gives. Python's own == takes True for 1."""
    # Equal texts of the two settle it far sooner than a walk, which is left for keys in another order.
    return bool(a == b) and (type(a) is str or repr(a) == repr(b) or _same_types(a, b))


def _same_types(a: Any, b: Any) -> bool:
    if isinstance(a, dict):
        return all(_same_types(item, b[key]) for key, item in a.items())
    return all(map(_same_types, a, b)) if isinstance(a, list) else isinstance(a, bool) == isinstance(b, bool)
