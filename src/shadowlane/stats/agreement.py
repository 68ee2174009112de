"""Tests of a judge's choices against labels, which stay valid however often one looks.

A choice or a label is 1 for the candidate, -1 for the primary and 0 for neither. A choice is NaN where there is none.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from shadowlane.stats.anytime import ALPHA, Bounds, Sample
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Groups, Ints

Fault = Literal["opposed", "favours_candidate", "favours_primary"]

# Judges and people both err. Unless so much is allowed, enough labels would contradict every judge.
_LEAN = 0.2  # In the mean of choice less label.
_OVERRULED = 0.1  # Of the labelled pairs.
_ALPHA = ALPHA / 2  # For each test, of which a half is for either side.
_SIGNS: Bounds = (-1, 1)
_EXPECTED = np.array([0.6, 3.4])  # Wrong and right choices that `labels_needed` adds to those seen: 85% are right.


class Tally:
    """The labelled pairs of one group of the review queue, with each one's label, choice and cluster."""

    def __init__(self, labels: Floats, choices: Floats, clusters: Ints) -> None:
        self._labels, self._choices, self._clusters = labels, choices, Groups(clusters)
        # Where both name a side: 1 if it is the same, and otherwise -1.
        self._same = np.where(labels * choices == 0, np.nan, labels * choices)

    def contradiction(self, *, overall: bool) -> Fault | None:
        """`overall` says that the judge was asked what the reviewer was: which side is better."""
        return self._as_overall() if overall else self._as_one_quality()

    def agrees(self) -> bool:
        """The judge names the label's side more often than the other."""
        return self._side(self._same, 0) > 0

    def least_agreement(self, alpha: float) -> float:
        """The low end for the share of choices that match the label, less the share that are opposed to it."""
        return Sample(self._means(self._same), _SIGNS, alpha).interval()[0]

    def labels_needed(self, choosing: float) -> float | None:
        """Roughly how many more would show that it agrees or is opposed, if it names a side in this share of pairs."""
        return self._needed(self._same, _EXPECTED, choosing)

    def labels_to_decide(self, choices: Floats) -> float | None:
        """Roughly how many more would name the better side by themselves, if the judge's `choices` are mostly right."""
        sides = np.array([np.sum(choices == side) for side in _SIGNS], float)
        if not sides.any():
            return None
        expected = (sides * _EXPECTED[1] + sides[::-1] * _EXPECTED[0]) / sides.sum()
        naming = sides.sum() / np.count_nonzero(~np.isnan(choices))
        return self._needed(np.where(self._labels == 0, np.nan, self._labels), expected, naming)

    def _needed(self, values: Floats, expected: Floats, having: float) -> float | None:
        """The further labels that would show the sign of the values' mean, if this share of pairs has a value."""
        if not having:
            return None
        seen = self._means(values)
        repeats = np.append(np.ones(len(seen)), expected)
        growth = Sample(np.append(seen, _SIGNS), _SIGNS, _ALPHA, repeats).growth_needed(0)
        # A label counts if it gives a value, and its cluster has no such label yet.
        counting = (len(seen) + having * expected.sum()) / (len(self._labels) + expected.sum())
        return None if growth is None else max(1.0, float((growth * repeats.sum() - len(seen)) / counting))

    def _as_overall(self) -> Fault | None:
        if self._side(self._same, 0) < 0:
            return "opposed"
        lean = self._choices - self._labels
        if self._side(lean, _LEAN, (-2, 2)) > 0:
            return "favours_candidate"
        # A judge that only understates the candidate's lead is cautious, and not wrong.
        if self._side(lean, -_LEAN, (-2, 2)) < 0 and self._means(self._choices).mean() < 0:
            return "favours_primary"
        return None

    def _as_one_quality(self) -> Fault | None:
        """A candidate may lose in one quality and still be preferred, so one side's labels alone show no opposition."""
        if all(self._side(np.where(self._labels == side, self._same, np.nan), 0) < 0 for side in _SIGNS):
            return "opposed"
        overruled = np.where(self._labels < 0, np.where(self._choices > 0, 1.0, -1.0), 0.0)
        scored = np.where(np.isnan(self._choices), np.nan, overruled)
        return "favours_candidate" if self._side(scored, _OVERRULED) > 0 else None

    def _side(self, values: Floats, mean: float, bounds: Bounds = _SIGNS) -> int:
        """1 if the values' true mean is shown to be above `mean`, -1 if below, and otherwise 0."""
        means = self._means(values)
        if not (len(means) and Sample(means, bounds, _ALPHA).excludes(mean)):
            return 0
        return 1 if means.mean() > mean else -1

    def _means(self, values: Floats) -> Floats:
        means = self._clusters.means(values)
        return means[~np.isnan(means)]


def agree(groups: Sequence[Tally], sizes: Sequence[int]) -> bool:
    """`Tally.agrees` for groups that were labelled at different rates. Each weighs as its size."""
    if len(groups) == 1:
        return groups[0].agrees()
    return bool(np.dot([each.least_agreement(_ALPHA / len(groups)) for each in groups], sizes) > 0)
