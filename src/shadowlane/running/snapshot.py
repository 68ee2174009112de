"""Snapshots: a value copied as plain data, so that later changes to it do not show and its size is known."""

import marshal
import sys
from collections import deque
from functools import partial
from pathlib import PurePath
from types import MappingProxyType
from typing import Any

from msgspec import msgpack, to_builtins

MAX_BYTES = 2 * 1024 * 1024

_SUBSTITUTES: dict[type, Any] = {str: str.__str__, int: int, float: float, deque: list, MappingProxyType: dict}


class SnapshotError(Exception):
    """The message holds a type's name at most, never a value."""

    reason = "unsnapshottable"


class TooLargeError(SnapshotError):
    reason = "too_large"

    def __init__(self) -> None:
        super().__init__(f"it is over the limit of {MAX_BYTES // 2**20} MiB")


def snapshot(value: Any) -> tuple[Any, int]:
    """A plain copy, and its size when serialised. Strings cannot change, so they are shared."""
    if type(value) is str:
        size = len(value) if value.isascii() else len(value.encode(errors="surrogatepass"))
    else:
        try:
            value = _copy(value)
            try:
                size = len(_pack(value))
            except (OverflowError, UnicodeError):  # A huge integer or a lone surrogate.
                size = len(marshal.dumps(value))
        except SnapshotError:
            raise
        except RecursionError:
            raise SnapshotError("it contains itself or is nested too deeply") from None
        except Exception as error:
            raise SnapshotError(f"reading it raised {type(error).__name__}") from None
    if size > MAX_BYTES:
        raise TooLargeError
    return value, size


def fresh(plain: Any) -> Any:
    """Another copy of a snapshot, for code that may change it."""
    return _copy(plain)


def _plainer(value: Any) -> Any:
    # A library that is not loaded cannot have made the value, and loading one here would hold up the request.
    numpy, pydantic = sys.modules.get("numpy"), sys.modules.get("pydantic")
    if numpy and isinstance(value, numpy.ndarray | numpy.generic):
        if value.nbytes > MAX_BYTES:
            raise TooLargeError
        return (value.astype(str) if value.dtype.kind == "M" else value).tolist()
    if pydantic and isinstance(value, pydantic.BaseModel):
        return value.model_dump(round_trip=True, warnings=False, serialize_as_any=True)
    if isinstance(value, PurePath) or (pydantic and isinstance(value, pydantic.AnyUrl)):
        return str(value)
    for kind, plain in _SUBSTITUTES.items():
        if isinstance(value, kind):
            return plain(value)
    raise SnapshotError(f"it holds a {type(value).__name__}, which is not plain data")


_copy = partial(to_builtins, builtin_types=(bytes,), enc_hook=_plainer)
_pack = msgpack.Encoder().encode


class Chunks:
    """A stream's output: its chunks, joined when they are all text."""

    def __init__(self) -> None:
        self._parts: list[Any] = []
        self._size = 0

    def add(self, chunk: Any) -> None:
        part, size = snapshot(chunk)
        self._parts.append(part)
        self._size += size + 1  # Or a stream of empty chunks would have no bound.
        if self._size > MAX_BYTES:
            raise TooLargeError

    def value(self) -> Any:
        chunks = self._parts
        return "".join(chunks) if all(isinstance(chunk, str) for chunk in chunks) else chunks
