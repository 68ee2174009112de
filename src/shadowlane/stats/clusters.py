"""Means of values that come in groups."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from shadowlane.stats.bootstrap import Floats

Ints = NDArray[np.int64]


class Groups:
    """The rows that share a code, in the order of the codes."""

    def __init__(self, codes: Ints) -> None:
        if (codes[1:] > codes[:-1]).all():  # Each row is a group of its own.
            self.codes, self.first_rows = codes, np.arange(len(codes))
            self._group, self._single = self.first_rows, True
        else:
            self.codes, self.first_rows, self._group = np.unique(codes, return_index=True, return_inverse=True)
            self._single = False

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self._group)

    def take(self, rows: Ints) -> "Groups":
        return Groups(self._group[rows])

    def means(self, values: Floats) -> Floats:
        """Of the values that are not NaN, and NaN for a group without one."""
        if self._single:
            return np.add(values, 0.0, dtype=float)
        if (known := ~np.isnan(values)).all():
            return np.bincount(self._group, values) / self.sizes
        if not known.any():
            return np.full(len(self), np.nan)
        with np.errstate(invalid="ignore"):
            return np.bincount(self._group, np.where(known, values, 0)) / np.bincount(self._group, known)


def looked_up(wanted: Ints, codes: Ints, values: Floats | Ints) -> Floats:
    """The value of each wanted code, or NaN. Neither list of codes has repeats."""
    found = np.full(len(wanted), np.nan)
    _, here, there = np.intersect1d(wanted, codes, assume_unique=True, return_indices=True)
    found[here] = values[there]
    return found


def mean(values: Floats) -> float | None:
    """None for no values. They are summed in sorted order, so that their own order cannot change the rounding."""
    return float(np.sort(values).mean()) if len(values) else None
