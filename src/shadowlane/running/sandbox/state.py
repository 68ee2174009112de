"""Data that the service has put into a module since its import, as a start-up hook does. A child's import lacks it.

The child names what is still empty after its first run, by when caches have content. The service looks at its own.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from shadowlane.running.sandbox.sending import is_users, module_variables

_CONTAINERS = (list, dict, set, tuple, str)
_MOST_OBJECTS = 10_000


def empty_variables(candidate: Callable[..., Any]) -> Iterator[str]:
    """In the child: each `module:name.attribute` that the candidate's code names, and that is None or has no items."""
    known = dict(module_variables())
    names: set[str] = set()
    places: dict[str, object] = {}
    seen: dict[int, object] = {}
    waiting: list[object] = [candidate]
    while waiting and len(seen) < _MOST_OBJECTS:
        if id(value := waiting.pop()) not in seen:
            seen[id(value)] = value
            names |= set(_names(value.__code__)) if _is_users_function(value) else set()  # type: ignore[attr-defined]
            waiting += _parts(value, names)
        if not waiting:  # Code that was reached later may name more of the objects that were reached earlier.
            waiting += [part for each in seen.values() for part in _parts(each, names) if id(part) not in seen]
    for value in seen.values():
        if isinstance(value, FunctionType) and vars(sys.modules.get(value.__module__, sys)) is value.__globals__:
            places |= {f"{value.__module__}:{name}": found for name, found in _globals(value).items()}
        elif isinstance(value, ModuleType) and is_users(value):
            places |= {f"{value.__name__}:{name}": found for name, found in _named(value, names).items()}
        elif id(value) in known:
            places |= {f"{known[id(value)]}.{name}": found for name, found in _named(value, names).items()}
    return (place for place, value in places.items() if _is_empty(value))


def is_filled(place: str) -> bool:
    """In the service. It imports nothing and runs no code, since the name comes from the child."""
    module, _, path = place.partition(":")
    value: object = sys.modules.get(module)
    for name in path.split("."):
        value = _attributes(value).get(name)
    return not _is_empty(value)


def _parts(value: object, names: set[str]) -> Iterable[object]:
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, partial):
        return value.func, *value.args, *value.keywords.values()
    wrapped = [found] if (found := _attributes(value).get("__wrapped__")) is not None else []
    if isinstance(value, FunctionType):
        return [*wrapped, *_globals(value).values()]
    owner = value if isinstance(value, ModuleType) else sys.modules.get(type(value).__module__)
    if not (owner and is_users(owner)):
        return wrapped
    return [*wrapped, *_named(value, names).values(), *_named(type(value), {*names, "__call__"}).values()]


def _is_users_function(value: object) -> bool:
    module = sys.modules.get(value.__module__) if isinstance(value, FunctionType) else None
    return module is not None and (module.__name__ == "__main__" or is_users(module))


def _globals(function: FunctionType) -> dict[str, object]:
    used = _names(function.__code__) if _is_users_function(function) else ()
    return {name: function.__globals__[name] for name in used if name in function.__globals__}


def _names(code: CodeType) -> list[str]:
    return [*code.co_names, *(name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))]


def _named(owner: object, names: set[str]) -> dict[str, object]:
    return {name: value for name, value in _attributes(owner).items() if name in names}


def _attributes(owner: object) -> dict[str, object]:
    try:
        return dict(object.__getattribute__(owner, "__dict__"))
    except AttributeError:
        return {}


def _is_empty(value: Any) -> bool:
    return value is None or any(issubclass(type(value), kind) and not kind.__len__(value) for kind in _CONTAINERS)
