"""From plain data back to the types that a function's hints ask for."""

import dataclasses
import inspect
import sys
import typing
from collections import Counter, OrderedDict, abc, deque
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import msgspec

from shadowlane import checks

_LISTS = (list, abc.Sequence, abc.MutableSequence, abc.Iterable, abc.Collection)
_DICTS = (dict, abc.Mapping, abc.MutableMapping)


def parameter_hints(function: abc.Callable[..., Any], *, extras: bool = False) -> dict[str, Any]:
    parameters = checks.signature(function).parameters.values()
    written = {each.name: each.annotation for each in parameters if each.kind is not each.VAR_POSITIONAL}
    return _resolved(function, written, extras)


def return_hint(function: abc.Callable[..., Any]) -> Any:
    return _resolved(function, {"return": checks.signature(function).return_annotation}, False).get("return", Any)


def _resolved(function: abc.Callable[..., Any], written: dict[str, Any], extras: bool) -> dict[str, Any]:
    """One by one, so that a name imported for type checkers alone costs only its own hint."""
    source = inspect.unwrap(function.func if isinstance(function, partial) else function)
    scope = getattr(source if inspect.isroutine(source) else type(source).__call__, "__globals__", {})
    hints: dict[str, Any] = {}
    for name, hint in written.items():
        if hint is not inspect.Parameter.empty:
            with suppress(Exception):
                hints |= typing.get_type_hints(SimpleNamespace(__annotations__={name: hint}), scope, None, extras)
    return hints


def rebuild(value: Any, hint: Any) -> Any:
    """Python does not enforce hints, so a value that does not fit its own is passed on as plain data."""
    try:
        return _convert(value, hint)
    except Exception:
        return value


def _convert(value: Any, hint: Any) -> Any:
    # msgspec refuses unions of classes, and drops the keys that a TypedDict does not list, so containers are ours.
    origin, inner = get_origin(hint), get_args(hint)
    if hint is Any or hint is type(value) or (hint is float and isinstance(value, int)):
        return value
    if hasattr(alias := origin or hint, "__value__"):
        return _convert(value, alias.__value__[inner] if inner else alias.__value__)
    if origin is Annotated:
        return _convert(value, inner[0])
    if origin in (Union, UnionType):
        return value if type(value) in inner else _best_member(value, inner)
    if origin in _LISTS and inner and isinstance(value, list | tuple):
        return type(value)(rebuild(item, inner[0]) for item in value)
    if origin in _DICTS and inner and isinstance(value, dict):
        return {rebuild(key, inner[0]): rebuild(item, inner[1]) for key, item in value.items()}
    if isinstance(value, dict) and isinstance(kind := origin or hint, type):
        if issubclass(kind, dict):
            return kind(value) if kind in (Counter, OrderedDict) else _fields(value, kind)
        if _field_names(kind):
            return _instance(value, min(_family(kind), key=partial(_mismatch, value)))
    return msgspec.convert(value, hint, dec_hook=_construct, str_keys=True)


def _best_member(value: Any, members: tuple[Any, ...]) -> Any:
    for member in sorted(members, key=partial(_mismatch, value)):
        with suppress(Exception):
            return _convert(value, member)
    return value


def _mismatch(value: Any, kind: Any) -> int:
    """Of several classes, a mapping was most likely the one whose fields are its keys."""
    return len(value.keys() ^ _field_names(kind)) if isinstance(value, dict) else 0


def _field_names(kind: Any) -> set[str]:
    if dataclasses.is_dataclass(kind):
        return {field.name for field in dataclasses.fields(kind)}
    return set(getattr(kind, "model_fields", ()))


def _family(kind: type) -> list[type]:
    children: list[type] = kind.__subclasses__()
    return [kind, *(member for child in children for member in _family(child))]


def _fields(value: dict[str, Any], owner: type) -> dict[str, Any]:
    try:
        hints = typing.get_type_hints(owner)
    except NameError:
        hints = {}
    return {key: rebuild(item, hints.get(key, Any)) for key, item in value.items()}


def _instance(value: dict[str, Any], kind: Any) -> Any:
    """The values have been through the class's validators or `__post_init__` once, and must not be again."""
    if not dataclasses.is_dataclass(kind):
        fields = kind.model_fields
        if any(field.is_required() and name not in value for name, field in fields.items()):
            return kind.model_validate(value)
        hints = {name: field.annotation for name, field in fields.items()}
        return kind.model_construct(**{name: rebuild(item, hints.get(name, Any)) for name, item in value.items()})
    build: Any = kind
    if _mismatch(value, kind):
        return build(**_fields(value, build))
    instance = object.__new__(build)
    for name, item in _fields(value, build).items():
        object.__setattr__(instance, name, item)
    return instance


def _construct(hint: Any, value: Any) -> Any:
    numpy, kind = sys.modules.get("numpy"), get_origin(hint) or hint
    pydantic = sys.modules.get("pydantic")
    if pydantic and issubclass(kind, pydantic.AnyUrl):
        return kind(value)
    if numpy and kind is numpy.ndarray:
        scalar = next((dtype for part in get_args(hint)[1:] for dtype in get_args(part)), None)
        return numpy.array(value, dtype=scalar if scalar in numpy.sctypeDict.values() else None)
    if issubclass(kind, PurePath | deque | str | int | float) or (numpy and issubclass(kind, numpy.generic)):
        return kind(value)
    raise TypeError(hint)
