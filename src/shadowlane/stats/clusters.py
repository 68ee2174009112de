"""Means of values that come in groups."""

import numpy as np
from numpy.typing import NDArray

from shadowlane.stats.bootstrap import Floats

Ints = NDArray[np.int64]


class Groups:
    """The rows that share a code, in the order of the codes."""

    def __init__(self, codes: Ints) -> None:
        _, self.first_rows, self._group, self._sizes = np.unique(
            codes, return_index=True, return_inverse=True, return_counts=True
        )

    def __len__(self) -> int:
        return len(self._sizes)

    def means(self, values: Floats) -> Floats:
        return np.bincount(self._group, weights=values) / self._sizes


def mean(values: Floats) -> float | None:
    """None for no values. They are summed in sorted order, so that their own order cannot change the rounding."""
    return float(np.sort(values).mean()) if len(values) else None
