"""Making columns of codes, and joining those of several chunks of records."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np

from shadowlane.analysis.pairs import NO_CODE, Coded


def coded(values: Sequence[Any]) -> Coded:
    """None has no code. The codes take as few bytes as they can, until they are `joined`."""
    if values.count(values[0]) == len(values):
        names = [] if values[0] is None else [values[0]]
        return Coded(np.broadcast_to(np.int32(0 if names else NO_CODE), len(values)), names)
    codes = _coder()
    found = np.fromiter(map(codes.__getitem__, values), np.int32, len(values))
    return Coded(found.astype(np.min_scalar_type(-len(codes))), list(codes)[1:])


def without_codes(rows: int) -> Coded:
    """It takes no memory."""
    return Coded(np.broadcast_to(np.int32(NO_CODE), rows), [])


def joined(parts: Iterable[Coded]) -> Coded:
    """One after the other, with the names in the order of their first appearance."""
    codes, columns = _coder(), []
    for part in parts:
        table = [*map(codes.__getitem__, part.names), NO_CODE]
        kept = table[:-1] == list(range(len(part.names)))
        columns.append(part.codes if kept else np.array(table, np.int32)[part.codes])
    whole = np.concatenate(columns, dtype=np.int32) if len(codes) > 1 else None
    if whole is None or (len(codes) == 2 and not whole.any()):  # One value throughout takes no memory.
        whole = np.broadcast_to(np.int32(len(codes) - 2), sum(map(len, columns)))
    return Coded(whole, list(codes)[1:])


def _coder() -> defaultdict[Any, int]:
    return defaultdict(count().__next__, {None: NO_CODE})
