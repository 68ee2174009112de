"""Snapshots: a value copied as plain data, so that later changes to it do not show and its size is known."""

import dataclasses
import io
import pickle
import sys
from collections import deque
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import accumulate
from operator import mul
from pathlib import PurePath
from types import MappingProxyType, MemberDescriptorType
from typing import Any
from uuid import UUID

from msgspec import Struct, to_builtins

MAX_BYTES = 2 * 1024 * 1024
_MOST_ITEMS = 250_000  # Of an array, where a row counts as four. More take over a tenth of a second to copy.

_KEPT = (bytes,)
_SIZED = (dict, MappingProxyType, list, set, frozenset, deque, tuple, str, bytes, bytearray)
_SCALARS: dict[type, Any] = {str: str.__str__, int: int, float: float, bytes: bytes, bytearray: bytes}


class SnapshotError(Exception):
    """The message holds a type's name at most, never a value."""

    reason = "unsnapshottable"

    def __init__(self, message: str, kind: type | None = None) -> None:
        super().__init__(message)
        self.kind = kind  # The class that is not plain data.


class TooLargeError(SnapshotError):
    reason = "too_large"

    def __init__(self) -> None:
        super().__init__(f"it is over the limit of {MAX_BYTES // 2**20} MiB")


def snapshot(value: Any) -> tuple[Any, int]:
    """A plain copy, and its size when serialised. Strings cannot change, so they are shared."""
    if type(value) is str:
        size = len(value) if value.isascii() or len(value) > MAX_BYTES else len(value.encode(errors="surrogatepass"))
        if size > MAX_BYTES:
            raise TooLargeError
        return value, size
    try:
        try:
            gauge = _idle.pop()  # Making one costs as much as using it.
        except IndexError:
            gauge = _Gauge()
        try:
            found = gauge.copy(value)
        except (TypeError, ValueError, KeyError):
            return _SetsAsLists().copy(value)
        _idle.append(gauge)
        return found
    except SnapshotError:
        raise
    except Exception as error:
        if isinstance(error, RecursionError):
            raise SnapshotError("it contains itself or is nested too deeply") from None
        raise SnapshotError(f"reading it raised {type(error).__name__}") from None


def fresh(plain: Any) -> Any:
    """Another copy of a snapshot, for code that may change it."""
    return to_builtins(plain, builtin_types=_KEPT, enc_hook=_plainer)


class _Gauge(pickle.Pickler):
    """Walks the exact built-in types in C, up to the limit. Of any other object it asks `_plainer`, not the object."""

    __slots__ = ("objects", "written")

    def __init__(self) -> None:
        self.written = b""
        self.objects: dict[int, tuple[Any, Any]] = {}  # So that a cycle of objects is one of containers too.
        super().__init__(self, protocol=5)
        self.fast = True  # A value that is there twice counts twice, as it will in the record.

    def copy(self, value: Any) -> tuple[Any, int]:
        self.dump(value)
        written, self.written = self.written, b""
        if self.objects:  # msgspec would read their fields, which can run code.
            self.objects.clear()
            value = _Loader(io.BytesIO(written)).load()  # It names no class, and no function but `_same`.
        return to_builtins(value, builtin_types=_KEPT), len(written)

    def write(self, piece: bytes) -> None:
        if len(self.written) + len(piece) > MAX_BYTES:
            raise TooLargeError
        self.written += piece

    def reducer_override(self, value: Any) -> Any:
        if value is _same:
            return NotImplemented
        if id(value) not in self.objects:
            self.objects[id(value)] = value, _plainer(value)
        return _same, self.objects[id(value)][1:]


class _SetsAsLists(_Gauge):
    """Slower. A set cannot hold an object's fields, and at a frozen one a `fast` pickler loses count of its depth."""

    def dump(self, value: Any) -> None:
        try:
            super().dump(value)
        except ValueError as error:
            if error.__traceback__ and error.__traceback__.tb_next:
                raise
            raise RecursionError from None  # No Python code raised it, so the pickler has found a cycle.

    def persistent_id(self, value: Any) -> list[Any] | None:
        return list(value) if type(value) in (set, frozenset) else None


class _Loader(pickle.Unpickler):
    def persistent_load(self, members: list[Any]) -> list[Any]:
        return members


_idle: list[_Gauge] = []


def _same(plain: Any) -> Any:
    return plain


def _plainer(value: Any) -> Any:
    """One step from an object towards plain data."""
    # A library that is not loaded cannot have made the value, and loading one here would hold up the request.
    numpy, pydantic = sys.modules.get("numpy"), sys.modules.get("pydantic")
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, _SIZED) and len(value) > MAX_BYTES:  # Each item takes a byte at least.
        raise TooLargeError
    if isinstance(value, dict | MappingProxyType):
        return dict(value.items())
    if isinstance(value, list | set | frozenset | deque | tuple):
        return tuple(value) if isinstance(value, tuple) else list(value)
    if isinstance(value, date | time | timedelta | Decimal | UUID):
        return value.isoformat() if isinstance(value, date | time) else to_builtins(value)
    if numpy and isinstance(value, numpy.ndarray | numpy.generic):
        if value.nbytes > MAX_BYTES or value.size + 4 * sum(accumulate(value.shape[:-1], mul)) > _MOST_ITEMS:
            raise TooLargeError
        return (value.astype(str) if value.dtype.kind == "M" else value).tolist()
    if pydantic and isinstance(value, pydantic.BaseModel):
        return _model_fields(value)
    if dataclasses.is_dataclass(type(value)):
        return {field.name: _stored(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Struct):
        return fresh(value)
    if isinstance(value, PurePath) or (pydantic and isinstance(value, pydantic.AnyUrl)):
        return str(value)
    for kind, plain in _SCALARS.items():
        if isinstance(value, kind):
            return plain(value)
    raise SnapshotError(f"it holds a {type(value).__name__}, which is not plain data", type(value))


def _model_fields(model: Any) -> dict[str, Any]:
    """The values that the primary sees. `model_dump` would run serialisers, which the candidate could not undo."""
    fields = type(model).model_fields
    hidden = {name for name, field in fields.items() if field.exclude}
    if withheld := hidden & model.model_fields_set:
        raise SnapshotError(f"{type(model).__name__}.{min(withheld)} is set, and is marked as not to be serialised")
    return {name: _stored(model, name) for name in fields if name not in hidden} | (model.model_extra or {})


def _stored(owner: object, name: str) -> Any:
    """A field, without running a descriptor: an ORM's would query, and flush, on the caller's own session."""
    if name in (held := getattr(owner, "__dict__", {})):
        return held[name]
    found = getattr(type(owner), name)
    if hasattr(type(found), "__get__") and not isinstance(found, MemberDescriptorType):
        raise SnapshotError(f"reading {type(owner).__name__}.{name} would run code, such as a query")
    return getattr(owner, name)


class Chunks:
    """A snapshot of each chunk of a stream, within one size limit."""

    def __init__(self) -> None:
        self.parts: list[Any] = []
        self._size = 0

    def add(self, chunk: Any) -> None:
        part, size = snapshot(chunk)
        self.parts.append(part)
        self._size += size + 1  # Or a stream of empty chunks would have no bound.
        if self._size > MAX_BYTES:
            raise TooLargeError


def joined(chunks: list[Any]) -> str | list[Any]:
    """One text, if the chunks are all text or UTF-8, which may be split within a character."""
    with suppress(TypeError):
        return "".join(chunks)
    with suppress(TypeError, UnicodeError):
        return b"".join(chunk.encode() if isinstance(chunk, str) else chunk for chunk in chunks).decode()
    return chunks
