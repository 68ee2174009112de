"""Decoding many summaries at once. A part that recurs, such as the tags, is decoded once for each distinct text."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
import numpy as np
from msgspec import Raw

from shadowlane.analysis.coding import coded
from shadowlane.analysis.pairs import Codes
from shadowlane.stats.bootstrap import Floats

T = TypeVar("T")


class RawTraits(msgspec.Struct, array_like=True, gc=False):
    """`InputTraits`, with the values left as JSON."""

    values: Raw
    words: bytes


class RawSummary(msgspec.Struct, array_like=True, gc=False):
    """`RecordSummary`, with its lists and dicts left as JSON. Python's cycle collector has nothing to walk in it."""

    time: float | None
    subject: str | None
    tags: Raw
    uses_tools: bool
    runs: Raw
    amounts: Raw
    input: int = 0
    structured: bool | None = None
    traits: RawTraits | None = None


class Distinct(NamedTuple, Generic[T]):
    """A value for each record."""

    codes: Codes  # An index into `values`.
    values: list[T]


_decode_summaries = msgspec.json.Decoder(RawSummary).decode_lines


def raw_summaries(encoded: Iterable[bytes]) -> list[RawSummary]:
    return _decode_summaries(b"\n".join(encoded))


def distinct(texts: Sequence[Raw], kind: type[list[T]]) -> Distinct[T]:
    # A `Raw` has no hash, and this is the quickest way to make bytes of many. No JSON has a NUL.
    codes, found = coded(b"\0".join(texts).split(b"\0"))
    encoded: list[Any] = found
    return Distinct(codes, msgspec.json.decode(b"[%b]" % b",".join(encoded), type=kind))


def numbers(lists: Sequence[Raw]) -> Floats:
    """Those of each list in turn. No list is empty."""
    found = msgspec.json.decode(b"[%b]" % b",".join(lists).replace(b"[", b"").replace(b"]", b""), type=list[float])
    return floats(found).copy()


def floats(values: Sequence[Any]) -> Floats:
    """Twice as fast as NumPy's own ways. It raises `struct.error` for a text, even for one such as "1"."""
    return np.frombuffer(struct.pack(f"{len(values)}d", *values))
