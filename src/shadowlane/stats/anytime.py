"""A confidence sequence for a bounded mean: an interval that stays valid however often one looks.

A gambler bets a fixed share of their wealth, again and again, that the next value lies above `m`. If `m` is the true
mean the game is fair, and by Ville's inequality the wealth ever reaches 2/alpha with probability at most alpha/2. So
every `m` at which it has is ruled out, and likewise from above. Averaging gamblers of several shares keeps the game
fair, and fixed shares make the result independent of the values' order (Waudby-Smith and Ramdas, "Estimating means of
bounded random variables by betting").
"""

import math
from collections.abc import Callable

import numpy as np

from shadowlane.stats.bootstrap import Floats

ALPHA = 0.05

Bounds = tuple[float, float]

# Bold shares decide large effects and rare events early. Timid ones keep the interval narrowing into the millions.
_SHARES = np.array([0.95, 0.75, 0.55, 0.4, *(0.25 / 2.0 ** np.arange(9))])
_WEIGHTS = np.array([6, 5, 5, 4, 3, 2, 1, 1, 0.5, 0.5, 0.25, 0.25, 0.25])
FOR_LARGE_SAMPLES = np.array([0.1, 0.1, 0.2, 0.5, 2, 3, 3, 2, 1, 0.5, 0.25, 0.1, 0.1])  # Of hundreds or more.
_CELLS = 1024
_HALVINGS = 40
_MOST_GROWTH = 1e9
_PRECISION = 2.0**-_HALVINGS


class Sample:
    """Independent values within `bounds`, which must have been fixed before the values were seen."""

    def __init__(
        self,
        values: Floats,
        bounds: Bounds,
        alpha: float = ALPHA,
        repeats: Floats | None = None,
        first_wealth: Floats = _WEIGHTS,
    ) -> None:
        self._log_weights = np.log(first_wealth / first_wealth.sum())
        self._low, self._width = bounds[0], bounds[1] - bounds[0]
        self._goal = math.log(2 / alpha)
        # Each value is shared between its two neighbours on a grid, keeping its mean. That can only lower the
        # wealth, since its logarithm is concave, and it makes the cost of a search independent of the sample's size.
        values, times = (np.sort(values), 1.0) if repeats is None else (values, repeats)
        places = np.clip((values - self._low) / self._width, 0, 1) * _CELLS
        below = np.minimum(places.astype(np.int64), _CELLS - 1)
        upper_part = (places - below) * times
        counts = np.bincount(below, times - upper_part, _CELLS + 1) + np.bincount(below + 1, upper_part, _CELLS + 1)
        self._points, self._counts = np.flatnonzero(counts) / _CELLS, counts[counts > 0]

    def interval(self) -> Bounds:
        """With no values, the whole of the bounds."""
        low, high = self._ruled_out(self._points), 1 - self._ruled_out(1 - self._points)
        return self._low + low * self._width, self._low + high * self._width

    def growth_needed(self, threshold: float) -> float | None:
        """By what factor the sample must grow, if it keeps its shape, for the interval to clear `threshold`."""
        m = (threshold - self._low) / self._width
        sides = [(points, at) for points, at in ((self._points, m), (1 - self._points, 1 - m)) if 0 < at < 1]
        gains = [self._gains(points, at) for points, at in sides]

        def undecided(log_factor: float) -> bool:
            return not any(self._wins(side * math.exp(log_factor)) for side in gains)

        most = math.log(_MOST_GROWTH)
        return None if undecided(most) else math.exp(boundary(undecided, most))

    def excludes(self, mean: float) -> bool:
        """For a mean strictly within the bounds. Far cheaper than finding the interval's ends."""
        m = (mean - self._low) / self._width
        higher = (self._points - m) @ self._counts > 0  # A bet against the sample's own mean always loses.
        return self._wins(self._gains(self._points, m) if higher else self._gains(1 - self._points, 1 - m))

    def log_wealth(self, m: float, upward: bool) -> float:
        """Of all who bet on values above `m`, on the scale from 0 to 1. Downward, that scale is reversed."""
        gains = self._gains(self._points if upward else 1 - self._points, m)
        return float(np.logaddexp.reduce(gains + self._log_weights))

    def _ruled_out(self, points: Floats) -> float:
        """The greatest mean, on the scale from 0 to 1, that betting on higher values rules out.

        The log of the wealth falls with log(m) and is convex in it. So each step of Newton's method lands on a mean
        that is ruled out, and the steps after the first approach the answer from that side.
        """
        if not points.any():
            return 0.0
        m = max(_PRECISION, float(points @ self._counts / self._counts.sum()))
        for _ in range(_HALVINGS):
            factors = 1 + np.outer(_SHARES, points / m - 1)
            gains = np.log(factors) @ self._counts + self._log_weights
            wealth = np.logaddexp.reduce(gains)
            if m == _PRECISION and wealth < self._goal:
                return 0.0
            fall = np.exp(gains - wealth) @ ((1 - (1 - _SHARES[:, None]) / factors) @ self._counts)
            last, m = m, max(_PRECISION, m * math.exp((wealth - self._goal) / fall))
            if abs(m - last) < _PRECISION * m:
                break
        return m

    def _gains(self, points: Floats, m: float) -> Floats:
        """The logarithm of each gambler's wealth."""
        gains: Floats = (np.log1p(np.outer(_SHARES, points / m - 1)) * self._counts).sum(axis=1)
        return gains

    def _wins(self, gains: Floats) -> bool:
        return bool(np.logaddexp.reduce(gains + self._log_weights) >= self._goal)


def boundary(holds: Callable[[float], bool], end: float) -> float:
    """The last point from 0 to `end` at which `holds` was seen to be true, given that it turns false only once."""
    low, high = 0.0, end
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low
