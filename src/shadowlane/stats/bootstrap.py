"""The 95% paired percentile bootstrap of a mean."""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MIN_CLUSTERS = 30  # With fewer, the interval excludes a true 0 far more often than 5% of the time.
LARGE = 5000
RESAMPLES = 2000

_SEED = 0
_TAILS = (0.025, 0.975)
_BATCH_CELLS = 250_000
# Skew moves a 95% bound by about half this many standard errors, which is less than another seed would.
_MAX_LYAPUNOV_RATIO = 0.05


def interval(deltas: Floats) -> tuple[float, float] | None:
    """The interval for the mean of one delta per cluster. The same deltas, in any order, give the same interval."""
    if len(deltas) < MIN_CLUSTERS:
        return None
    deltas = np.sort(deltas)
    if deltas[0] == deltas[-1]:
        return float(deltas.mean()), float(deltas.mean())
    if len(deltas) >= LARGE and _mean_is_normal(deltas):
        normal = NormalDist(deltas.mean(), deltas.std() / np.sqrt(len(deltas)))
        return normal.inv_cdf(_TAILS[0]), normal.inv_cdf(_TAILS[1])
    low, high = np.quantile(np.concatenate(list(_resampled_means(deltas))), _TAILS)
    return float(low), float(high)


def _mean_is_normal(deltas: Floats) -> bool:
    """Size alone is not enough: the mean of a million zeros and three ones is far from normal."""
    distances = np.abs(deltas - deltas.mean())
    squares = distances * distances
    return bool((squares * distances).sum() < _MAX_LYAPUNOV_RATIO * squares.sum() ** 1.5)


def _resampled_means(deltas: Floats) -> Iterator[Floats]:
    random = np.random.default_rng(_SEED)
    size = len(deltas)
    values, counts = np.unique(deltas, return_counts=True)
    # Drawing how often each value comes up is the same resample, and far cheaper when most deltas are ties.
    by_count = len(values) * 10 < size
    batch = max(1, _BATCH_CELLS // (len(values) if by_count else size))
    for done in range(0, RESAMPLES, batch):
        rows = min(batch, RESAMPLES - done)
        if by_count:
            yield (random.multinomial(size, counts / size, rows) * values).sum(axis=1) / size
        else:
            yield deltas[random.integers(size, size=(rows, size))].mean(axis=1)
