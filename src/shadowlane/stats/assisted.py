"""A confidence sequence for the mean of a few labels, narrowed by predictions that many more items have.

This is prediction-powered inference (Angelopoulos and others), by betting. If `f` predicts the label `y` and has the
mean `mu`, then `y - weight * (f - mu)` has the same mean as `y`, whether the predictions are good or bad. If they are
good, it varies less. Gamblers bet on it as those of `anytime` bet on `y`: several for each predictor, with fixed
weights and shares. One average of their wealth and of those who ignore every predictor is still a fair game, so the
choice of the best among them is paid for, and the order of the labels does not matter.

`mu` is not known either. It has a confidence sequence of its own, and each gambler is credited with the least wealth
that any `mu` within it would give. Labels and predictions lie between 0 and 1.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from shadowlane.stats.anytime import FOR_LARGE_SAMPLES, Bounds, Sample, boundary
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Groups, Ints

MIN_PREDICTED = 200  # Clusters. The mean of fewer is too uncertain to save a label.

_ALPHA_FOR_MEANS = 0.2  # The part of alpha that the predictors' means share.
_UNASSISTED = 0.55  # The part of the first wealth that goes to the gamblers who ignore every predictor.
_NEIGHBOURS = 8  # So many labels in a row give the chance of the items between them.
_STANDARD_ERRORS = 2  # A false alarm only widens the interval.
# For each of a predictor's gamblers: the weight of the prediction, the share of wealth bet, and the first wealth.
_WEIGHT, _SHARE, _WEALTH = np.array(
    [(0.8, 0.85, 0.5), (0.8, 0.55, 0.2), (0.8, 0.25, 0.07), (0.8, 0.1, 0.03), (0.5, 0.4, 0.15), (0.5, 0.15, 0.05)]
).T[:, :, None]


class Predictor(NamedTuple):
    """A prediction for each item, and what all of them say of the mean prediction for a labelled cluster."""

    values: Floats  # NaN where there is none.
    mean: float
    interval: Bounds


def usable(predictions: Floats, clusters: Groups) -> bool:
    """Whether these could save a label. It does not look at any label, so the choice cannot bias the estimate."""
    means = clusters.means(predictions)
    known = means[~np.isnan(means)]
    return len(known) >= MIN_PREDICTED and bool(np.ptp(known))


def predictors(predictions: Sequence[Floats], items: Ints, clusters: Groups, alpha: float) -> list[Predictor]:
    """The predictions are in order of age, and `items` are those that have a label.

    Labels are drawn from the items that exist at the time. If later items have other predictions, the labels say
    nothing of those, and the difference must not pass for a correction. So the interval is then widened to hold the
    mean of items as old as the labelled ones.
    """
    if not predictions:
        return []
    found, size = [], len(predictions[0])
    even, by_age = (_any_of(each, clusters) for each in (np.full(size, len(items) / size), _chances(items, size)))
    alpha *= _ALPHA_FOR_MEANS / len(predictions)
    for values in predictions:
        known = clusters.means(1.0 * ~np.isnan(values))
        means = np.nan_to_num(clusters.means(values))
        mean, (low, high) = _weighted(means, even * known, alpha)
        if (by_age * known).any():
            shift = by_age * known / (by_age @ known) - even * known / (even @ known)
            if abs(shift @ means) > _STANDARD_ERRORS * np.linalg.norm(shift * (means - mean)):
                mean, (aged_low, aged_high) = _weighted(means, by_age * known, alpha)
                low, high = min(low, aged_low), max(high, aged_high)
        found.append(Predictor(values, mean, (low, high)))
    return found


def _chances(items: Ints, size: int) -> Floats:
    """For each item, the share with a label among those of about its age."""
    ends = np.append(np.sort(items)[::-_NEIGHBOURS][::-1], size - 1) + 1
    sizes, labelled = np.diff(ends, prepend=0), np.diff(np.sort(items).searchsorted(ends), prepend=0)
    return np.repeat(labelled / np.maximum(sizes, 1), sizes)


def _any_of(chances: Floats, clusters: Groups) -> Floats:
    """Each cluster's chance of having a label. Without it, a predictor that favours large ones biases the rate."""
    found: Floats = -np.expm1(clusters.sizes * clusters.means(np.log1p(-np.minimum(chances, 1 - 1e-9))))
    return found


def _weighted(means: Floats, weights: Floats, alpha: float) -> tuple[float, Bounds]:
    """Unequal weights count as fewer clusters: Kish's effective size."""
    sample = Sample(means, (0, 1), alpha, weights * weights.sum() / (weights @ weights), FOR_LARGE_SAMPLES)
    return float(np.average(means, weights=weights)), sample.interval()


class Assisted:
    """The labels of some items, as one mean for each cluster. `predictors` must have been made with the same alpha."""

    def __init__(
        self, items: Ints, labels: Floats, clusters: Groups, predictors: Sequence[Predictor], alpha: float
    ) -> None:
        labelled = clusters.take(items)
        self.values, self._predictors = labelled.means(labels), predictors
        self._alone = Sample(self.values, (0, 1))
        self._goal = math.log(2 / (alpha * (1 - _ALPHA_FOR_MEANS) if predictors else alpha))
        # Only an item that has a prediction is corrected, and by the mean of those that have one. So it does not matter
        # if the labelled items, which are the older ones, have a prediction more often than the rest.
        self._predicted = [
            (labelled.means(np.nan_to_num(values)), labelled.means(1.0 * ~np.isnan(values)))
            for values in (each.values[items] for each in predictors)
        ]
        self._distinct = [_distinct(self.values, *each) for each in self._predicted]

    def interval(self) -> Bounds:
        low, high = (boundary(partial(self._rules_out, upward=each), 1.0) for each in (True, False))
        # The two cross only if the labelled items are unlike the others. Then neither end can be trusted.
        return (low, 1 - high) if low + high <= 1 else (0.0, 1.0)

    def excludes(self, mean: float) -> bool:
        """For a mean strictly between 0 and 1. Far cheaper than finding the interval's ends."""
        return self._rules_out(mean, True) != self._rules_out(1 - mean, False)

    def best(self) -> tuple[int, float] | None:
        """The predictor that explains most of the labels' variance, and its weight. None if none explains any."""
        found, most = None, 0.0
        for index in range(len(self._predictors)):
            surplus = self._surplus(index)
            if np.ptp(surplus) and (covariance := np.cov(surplus, self.values, ddof=0)[0, 1]) > 0:
                weight = min(1.0, float(covariance / surplus.var()))
                if (explained := weight * (2 * covariance - weight * surplus.var())) > most:
                    found, most = (index, weight), explained
        return found

    def mean(self, index: int, weight: float) -> float:
        """The labels' mean, less what this predictor says that the labelled items have over the others."""
        return float(np.sort(self.values - weight * self._surplus(index)).mean())

    def _surplus(self, index: int) -> Floats:
        predicted, known = self._predicted[index]
        return predicted - known * self._predictors[index].mean

    def _rules_out(self, m: float, upward: bool) -> bool:
        """Whether betting on higher values rules out `m`. Downward, the same with each value taken from 1."""
        alone = self._alone.log_wealth(m, upward)
        if not self._predictors:
            return alone >= self._goal
        wealth = [np.array([alone + math.log(_UNASSISTED)])]
        first = np.log(_WEALTH[:, 0] * (1 - _UNASSISTED) / len(self._predictors))
        for (labels, predicted, known, counts), predictor in zip(self._distinct, self._predictors, strict=True):
            # The logarithm of the wealth is concave in 1 / stake, which rises with mu, so it is least at an end.
            mu = np.array(predictor.interval)[:, None, None]
            if not upward:
                labels, predicted, mu = 1 - labels, known - predicted, 1 - mu
            stake = m + _WEIGHT * (1 - mu)  # The most by which a corrected label can fall short of m.
            gains = np.log1p(_SHARE * (labels - _WEIGHT * (predicted - known * mu) - m) / stake) @ counts
            wealth.append(first + gains.min(axis=0))
        return bool(np.logaddexp.reduce(np.concatenate(wealth)) >= self._goal)


def _distinct(*columns: Floats) -> tuple[Floats, ...]:
    """The distinct rows of these columns, and last how often each occurs."""
    rows = np.array(columns)[:, np.lexsort(columns)]
    starts = np.flatnonzero(np.diff(rows, prepend=np.nan).any(axis=0))
    return *rows[:, starts], np.diff(starts, append=rows.shape[1]).astype(float)
