"""Whether the labels bear a judge out, or contradict it.

A label says which side is better overall. So does the metric `preference`, and it must match the labels. Any other
metric measures one quality, which may really differ from what people prefer. It is contradicted only if it ranks the
sides backwards, or if it would promote a candidate against the labels.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.estimates import roughly
from shadowlane.analysis.labels import DELTA, choices, label_rate, label_values, strata
from shadowlane.analysis.results import LabelCheck
from shadowlane.stats.agreement import Tally
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Ints
from shadowlane.store.scores import SCORER

OVERALL = "preference"


class JudgeChecks:
    """The checks of one whole comparison. Its slices share them, since a slice has too few labels of its own."""

    def __init__(self, data: ComparisonData) -> None:
        self._data = data.whole or data
        self._found: dict[tuple[str, str], LabelCheck | None] = {}

    def of(self, metric: str, judge: str | None) -> LabelCheck | None:
        """None for a user's scorer and for scores that name no judge: they may know what a reviewer cannot see."""
        if judge is None or judge.startswith(SCORER):
            return None
        if (metric, judge) not in self._found:
            data = self._data
            if data.pairs.metrics[metric].judge != judge:  # A slice shows another if the first scored none of it.
                data = replace(data, pairs=replace(data.pairs, preferred_judge=judge))
            self._found[metric, judge] = self._check(data, metric)
        return self._found[metric, judge]

    @cached_property
    def _labels(self) -> tuple[Ints, Floats]:
        """The records that have a label, and each one's: 1 for the candidate, -1 for the primary and 0 for neither."""
        found = {at: each for part in strata(self._data).values() for at, each in part.preferences.items()}
        return np.fromiter(found, np.int64), label_values(DELTA, found.values())

    @cached_property
    def _preferred(self) -> int:
        return label_rate(self._data, DELTA, list(strata(self._data).values())).side

    def _check(self, data: ComparisonData, metric: str) -> LabelCheck:
        chosen, (records, labels) = choices(data, data.scores[metric]), self._labels
        tally = Tally(labels, chosen[records], data.pairs.clusters[data.pairs.first_trials[records]])
        found = tally.contradiction(overall=metric == OVERALL) if len(records) else None
        if found or (len(records) and self._reversed(data, metric)):
            return LabelCheck(result="contradicted", contradiction=found or "reversed")
        if tally.agrees():
            return LabelCheck(result="agrees")
        offered = chosen[data.review.offered_rows >= 0]
        choosing = float(np.mean(np.abs(offered) == 1)) if len(offered) else 0.0
        needed = tally.labels_needed(choosing)
        return LabelCheck(result="unchecked", labels_needed=None if needed is None else roughly(needed))

    def _reversed(self, data: ComparisonData, metric: str) -> bool:
        """That people prefer the candidate does not clear it of a fault in one quality."""
        if not self._preferred or (self._preferred > 0 and metric != OVERALL):
            return False
        measure = data.scores[metric]
        side = data.figure(measure).estimate("delta", data.alpha).side
        return side * (1 if measure.higher_is_better else -1) == -self._preferred
