"""The slices of time: all requests since some start. They show a candidate that has lately got worse."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from shadowlane.analysis.findings.attributes import FEWEST, Attribute, repeated
from shadowlane.analysis.pairs import Mask
from shadowlane.analysis.results import SINCE
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Ints

_LONGER = 1.2  # Each window that is screened is about so many times as long as the next.
_MIDDLE_DOUBLING = 11  # The starts before record 2**11 have half of the chance of a false finding.


class Since(Attribute):
    """Each value is the time at which a window starts. A record's stratum is the number of windows that hold it."""

    key = SINCE

    def __init__(self, times: Floats, order: Ints) -> None:
        self._times, self._sorted = times[order], np.sort(times[~np.isnan(times)])
        shares = {float(self._sorted[at]): share_of_start(at) for at in sorted(_starts(len(self._sorted)))}
        self.values = [start for start in shares if start > self._sorted[0]]
        self.shares = np.array([shares[start] for start in self.values])
        self.strata = np.where(np.isnan(times), 0, np.searchsorted(self.values, times, "right")).astype(np.uint8)[order]
        self.per_record = max(1.0, float(self.strata.mean()))

    def met_by(self, records: Ints) -> tuple[Ints, Ints]:
        return repeated(self.strata[records].astype(np.int64))

    def having(self, value: float) -> Mask:
        return self._times >= value

    def share_of(self, start: float) -> float:
        """Also for a start that is not among `values`."""
        if start in self.values:
            return float(self.shares[self.values.index(start)])
        return share_of_start(int(self._sorted.searchsorted(start)))

    def change(self, values: Floats, among: Mask) -> float | None:
        """The time since which the values of these records stand out most from their earlier ones."""
        records = self._oldest_first[(among & ~np.isnan(values))[self._oldest_first]]
        if len(records) < 2 * FEWEST:
            return None
        times, own = self._times[records], values[records]
        starts = np.arange(1, len(own) - FEWEST + 1)
        starts = starts[times[starts] > times[starts - 1]]  # No window can part records that have one time.
        # For each start, how far the later values lie above the mean of all, in units of their standard error.
        excess = -np.cumsum(own - own.mean())[starts - 1] / np.sqrt(starts * (len(own) - starts))
        return float(times[starts[np.argmax(excess)]]) if len(starts) else None

    @cached_property
    def _oldest_first(self) -> Ints:
        return np.argsort(self._times)[: len(self._sorted)]


def share_of_start(start: int) -> float:
    """The fixed share of the window that starts after so many records.

    New windows open for as long as requests come, so the shares of all starts up to infinity add up to less than 1.
    Each doubling, from 2**k up to 2**(k+1), has a part, which is largest at the sizes that most experiments have.
    Within it, a start has more the rounder it is in binary.
    """
    if start < FEWEST:
        return 0.0
    k = start.bit_length() - 1
    before, through = (each**4 / (each**4 + _MIDDLE_DOUBLING**4) for each in (k, k + 1))
    roundness = (start & -start) / (1 << k)  # Over one doubling, these add up to 1 + k/2.
    return (through - before) * roundness / (1 + k / 2)


def _starts(records: int) -> Iterator[int]:
    """Where the screened windows start, counted in records. Each is as round a number as its window's length allows."""
    length = records * 0.9
    while length >= FEWEST:
        step = 2 ** int(np.log2(max(1, min(length, records - length) / 3)))
        if (start := round((records - length) / step) * step) >= FEWEST:
            yield start
        length /= _LONGER
