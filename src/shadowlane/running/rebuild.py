"""From plain data back to the types that a function's hints ask for."""

import dataclasses
import inspect
import sys
import typing
from collections import abc, deque
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import msgspec

_LISTS = (list, abc.Sequence, abc.MutableSequence, abc.Iterable, abc.Collection)
_DICTS = (dict, abc.Mapping, abc.MutableMapping)


def parameter_hints(function: abc.Callable[..., Any]) -> dict[str, Any]:
    """Resolved one by one, so that a name imported for type checkers alone costs only its own hint."""
    source = inspect.unwrap(function.func if isinstance(function, partial) else function)
    scope = getattr(source if inspect.isroutine(source) else type(source).__call__, "__globals__", {})
    hints: dict[str, Any] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.annotation is not parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
            with suppress(Exception):
                hints |= typing.get_type_hints(SimpleNamespace(__annotations__={name: parameter.annotation}), scope)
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
    if isinstance(hint, type) and issubclass(hint, dict) and isinstance(value, dict):
        return _fields(value, hint)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint) and isinstance(value, dict):
        return _dataclass(value, hint)
    return msgspec.convert(value, hint, dec_hook=_construct, str_keys=True)


def _best_member(value: Any, members: tuple[Any, ...]) -> Any:
    """Of several classes that accept a mapping, the one whose fields are its keys."""

    def mismatch(member: Any) -> int:
        fields = getattr(member, "model_fields", None) or getattr(member, "__dataclass_fields__", ())
        return len(value.keys() ^ set(fields)) if isinstance(value, dict) else 0

    for member in sorted(members, key=mismatch):
        with suppress(Exception):
            return _convert(value, member)
    return value


def _fields(value: dict[str, Any], owner: type) -> dict[str, Any]:
    try:
        hints = typing.get_type_hints(owner)
    except NameError:
        hints = {}
    return {key: rebuild(item, hints.get(key, Any)) for key, item in value.items()}


def _dataclass(value: dict[str, Any], hint: Any) -> Any:
    # The values have been through __post_init__ once, and must not go through it again.
    fields = dataclasses.fields(hint)
    if value.keys() != {field.name for field in fields}:
        return hint(**_fields(value, hint))
    instance = object.__new__(hint)
    for name, item in _fields(value, hint).items():
        object.__setattr__(instance, name, item)
    return instance


def _construct(hint: Any, value: Any) -> Any:
    numpy, kind = sys.modules.get("numpy"), get_origin(hint) or hint
    if hasattr(kind, "model_validate"):
        return kind.model_validate(value, strict=False, by_name=True)
    if numpy and kind is numpy.ndarray:
        scalar = next((dtype for part in get_args(hint)[1:] for dtype in get_args(part)), None)
        return numpy.array(value, dtype=scalar if scalar in numpy.sctypeDict.values() else None)
    if issubclass(kind, PurePath | deque | str | int | float) or (numpy and issubclass(kind, numpy.generic)):
        return kind(value)
    raise TypeError(hint)
