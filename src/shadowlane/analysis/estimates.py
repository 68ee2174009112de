"""Estimates of a mean over clusters, each with its anytime interval."""

import math
from collections.abc import Sequence
from copy import copy
from typing import Literal, NamedTuple, Self

import numpy as np

from shadowlane.analysis.pairs import Clustered, Pairs
from shadowlane.stats.anytime import Bounds, Sample
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import mean

SHARE: Bounds = (0.0, 1.0)
UNBOUNDED: Bounds = (-math.inf, math.inf)
NO_DATA = Clustered(np.empty(0), 0)

Part = Literal["primary", "candidate", "delta"]


class Estimate:
    """The mean over clusters, with its anytime interval. There is none without data, or with data out of bounds."""

    def __init__(self, clustered: Clustered, bounds: Bounds, alpha: float, *, in_bounds: bool = True) -> None:
        self.values, self.n, self.bounds, self._alpha = clustered.means, clustered.records, bounds, alpha
        self.mean = mean(self.values)
        self._sample = Sample(self.values, bounds, alpha) if in_bounds and self.n else None
        self.interval = self._sample.interval() if self._sample else None

    @classmethod
    def of_counts(cls, part: int, whole: int, alpha: float) -> Self:
        """A share of independent events, of which only the counts are known."""
        self = cls(NO_DATA, SHARE, alpha)
        if whole:
            self._sample = Sample(np.array(SHARE), SHARE, alpha, repeats=np.array([whole - part, part], float))
            self.n, self.mean, self.interval = whole, part / whole, self._sample.interval()
        return self

    def with_unseen(self, records: int, value: float, *, own_subjects: bool) -> Self:
        """As if so many more records had this value. Each is a cluster of its own, or weighs as an average record."""
        if not (records and self._sample):
            return self
        clusters = records if own_subjects else records * len(self.values) / self.n
        wider, repeats = copy(self), np.append(np.ones(len(self.values)), clusters)
        wider._sample = Sample(values := np.append(np.sort(self.values), value), self.bounds, self._alpha, repeats)
        wider.mean, wider.interval = float(np.average(values, weights=repeats)), wider._sample.interval()
        return wider

    @property
    def side(self) -> int:
        """1 if the whole interval is above 0, -1 if it is below, and otherwise 0."""
        return (self.interval[0] > 0) - (self.interval[1] < 0) if self.interval else 0

    def pairs_needed(self, threshold: float, pairs: int) -> int | None:
        """Roughly how many more pairs would take the interval clear of the threshold.

        `pairs` are all that it took to get this sample, also those that lack the measure.
        """
        growth = self._sample.growth_needed(threshold) if self._sample else None
        return roughly(pairs * (growth - 1)) if growth else None


class Stratified(Estimate):
    """The mean of groups that were sampled at different rates, from each group's size and its estimate.

    The groups must have shared alpha. Their intervals then hold together, and the weighted sum of them holds too. It
    is widened for `unknown` more members, which could have any value.
    """

    def __init__(self, groups: Sequence[tuple[int, Estimate]], bounds: Bounds, alpha: float, unknown: int = 0) -> None:
        super().__init__(NO_DATA, bounds, alpha)
        sizes, parts = [size for size, _ in groups], [part for _, part in groups]
        self.n = sum(part.n for part in parts)
        if self.n:
            intervals = [*(part.interval or bounds for part in parts), bounds]
            low, high = np.average(intervals, axis=0, weights=[*sizes, unknown]).tolist()
            self.interval = low, high
            means = [part.mean for part in parts if part.mean is not None]
            self.mean = float(np.average(means, weights=sizes)) if len(means) == len(parts) else None


class Figure(NamedTuple):
    """A value for each side in each row of `pairs`, or NaN. A row counts only if both sides have one."""

    pairs: Pairs
    primary: Floats
    candidate: Floats
    bounds: Bounds
    broken: bool = False  # A value other than these was seen outside the bounds.

    @property
    def in_bounds(self) -> bool:
        return not self.broken and not any(
            ((side < self.bounds[0]) | (side > self.bounds[1])).any() for side in (self.primary, self.candidate)
        )

    def clustered(self, part: Part) -> Clustered:
        deltas = self.candidate - self.primary
        return self.pairs.clustered(
            deltas if part == "delta" else np.where(np.isnan(deltas), np.nan, getattr(self, part))
        )

    def estimate(self, part: Part, alpha: float) -> Estimate:
        bounds = difference(self.bounds) if part == "delta" else self.bounds
        return Estimate(self.clustered(part), bounds, alpha, in_bounds=self.in_bounds)


def widened(lowest: Estimate, highest: Estimate, records: int, *, higher_is_better: bool) -> tuple[Estimate, Estimate]:
    """Both ends, with so many unseen records. At the end that is bad for the candidate, they weigh the most."""
    return (
        lowest.with_unseen(records, lowest.bounds[0], own_subjects=higher_is_better),
        highest.with_unseen(records, highest.bounds[1], own_subjects=not higher_is_better),
    )


def pairs_to_decide(lowest: Estimate, highest: Estimate, threshold: float, pairs: int) -> int | None:
    """Roughly how many more pairs would take both ends to one side. None if the threshold lies between the two."""
    if lowest.mean is not None and lowest.mean > threshold:
        return lowest.pairs_needed(threshold, pairs)
    return highest.pairs_needed(threshold, pairs) if highest.mean is not None and highest.mean < threshold else None


def difference(bounds: Bounds) -> Bounds:
    return bounds[0] - bounds[1], bounds[1] - bounds[0]


def roughly(count: float) -> int:
    """Rounded up to two significant digits."""
    step: int = 10 ** max(0, math.floor(math.log10(max(count, 1))) - 1)
    return max(1, math.ceil(count / step)) * step
