"""Whether the labels confirm a judge, or contradict it.

A label says which side is better overall. So does the metric `preference`, and it must match the labels. Any other
metric measures one quality, which may really differ from what people prefer. It is contradicted only if it ranks the
sides backwards, or if it would promote a candidate against the labels.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.estimates import Estimate, roughly
from shadowlane.analysis.labels import DELTA, Stratum, choices, label_rate, labels_and_choices, strata
from shadowlane.analysis.results import Contradiction, LabelCheck
from shadowlane.analysis.review_state import disagreeing_runs
from shadowlane.config.judges import PREFERENCE
from shadowlane.stats.agreement import Tally, agree
from shadowlane.stats.anytime import Bounds
from shadowlane.stats.clusters import mean
from shadowlane.store.scores import SCORER


class JudgeChecks:
    """The checks of one whole comparison. Its slices share them, since a slice has too few labels of its own."""

    def __init__(self, data: ComparisonData) -> None:
        self._data = data.whole or data
        self._found: dict[tuple[str, str, float], LabelCheck] = {}

    def of(self, metric: str, judge: str | None, threshold: float = 0) -> LabelCheck | None:
        """For a verdict on which side of `threshold` the delta lies.

        None for a user's scorer and for scores that name no judge: they may know what a reviewer cannot see.
        """
        if judge is None or judge.startswith(SCORER):
            return None
        if (metric, judge, threshold) not in self._found:
            found = self._own(metric, judge, threshold)
            if found.result == "unchecked" and self._contradicted_elsewhere(metric, judge, threshold):
                found = found.replace(result="contradicted", contradiction="elsewhere")
            self._found[metric, judge, threshold] = found
        return self._found[metric, judge, threshold]

    @cached_property
    def _groups(self) -> list[Stratum]:
        return [part for part in strata(self._data).values() if part.pairs]

    @cached_property
    def _preferred(self) -> Estimate:
        return label_rate(self._data, DELTA, self._groups)

    @cached_property
    def _others(self) -> list["JudgeChecks"]:
        """Of the experiment's other comparisons that have labels."""
        data, own = self._data, (self._data.pairs.primary_variant, self._data.pairs.candidate_variant)
        others = [each for each in data.compared if (each.primary_variant, each.candidate_variant) != own]
        found = (replace(data, pairs=each, control=None, ledger=None) for each in others)
        return [JudgeChecks(each) for each in found if each.review.labels]

    def _contradicted_elsewhere(self, metric: str, judge: str, threshold: float) -> bool:
        """Any edit makes a new version, which has no labels yet, but it does not make a better judge."""
        return any(
            each._own(metric, judge, threshold).contradiction
            for each in self._others
            if (judged := each._data.pairs.metrics.get(metric)) and judge in judged.judges
        )

    def _own(self, metric: str, judge: str, threshold: float) -> LabelCheck:
        data = self._data
        if data.pairs.metrics[metric].judge != judge:  # A slice or another comparison may show another judge.
            data = replace(data, pairs=replace(data.pairs, preferred_judge=judge))
        if data.pairs.metrics[metric].judge != judge:  # It completed no pair here.
            return LabelCheck(result="unchecked")
        measure, overall = data.scores[metric], metric == PREFERENCE
        clusters = data.pairs.clusters[data.pairs.first_trials]
        tallies = [
            Tally(*labels_and_choices(data, measure, part.preferences), clusters[list(part.preferences)])
            for part in self._groups
        ]
        if self._preferred.n:
            delta = data.figure(measure).estimate("delta", data.alpha)
            side = delta.side * (1 if measure.higher_is_better else -1)
            found: Contradiction | None = next(
                filter(None, (each.contradiction(overall=overall) for each in tallies)), None
            )
            # That people prefer the candidate does not clear it of a fault in one quality.
            if side * self._preferred.side < 0 and (overall or side > 0):
                found = found or "reversed"
            if overall and data.pairs.metrics[metric].pairwise and delta.interval:
                labelled = self._in_all_pairs(data)
                found = found or _apart(delta.interval, labelled, 0) or _apart(delta.interval, labelled, threshold)
            if found:
                return LabelCheck(result="contradicted", contradiction=found)
            confirmed = overall and side * self._preferred.side > 0
            sizes = [part.pairs for part in self._groups]
            if all(part.preferences for part in self._groups) and (confirmed or agree(tallies, sizes)):
                return LabelCheck(result="agrees")
        return LabelCheck(result="unchecked", labels_needed=self._labels_needed(data, metric, tallies))

    def _in_all_pairs(self, data: ComparisonData) -> Bounds:
        """The labels' interval on the scale of `preference.delta`. Where the sides agree, the judge's word is taken."""
        pairs, judged = data.pairs, data.pairs.metrics[PREFERENCE]
        disagrees, deltas = disagreeing_runs(pairs), judged.candidate.values - judged.primary.values
        share = mean(pairs.clustered(np.where(pairs.finished, disagrees, np.nan)).means) or 0
        rest = mean(pairs.clustered(deltas * ~disagrees).means) or 0
        low, high = self._preferred.interval or self._preferred.bounds
        return share * low + rest, share * high + rest

    def _labels_needed(self, data: ComparisonData, metric: str, tallies: list[Tally]) -> int | None:
        """The queue offers a group only once those before it are used up. The largest group decides the check."""
        if not self._groups:
            return None
        left = [part.pairs - len(part.preferences) for part in self._groups]
        largest = int(np.argmax([part.pairs for part in self._groups]))
        chosen = choices(data, data.scores[metric])[self._groups[largest].members]
        ways = [tallies[largest].labels_needed(float(np.mean(np.abs(chosen) == 1)))]
        if metric == PREFERENCE:  # Few labels fall on a small sample of scores, but any can confirm its verdict.
            ways.append(tallies[largest].labels_to_decide(chosen))
        if (needed := min(filter(None, ways), default=None)) is None:
            return None
        to_start = [sum(left[:at]) + 1 for at, part in enumerate(self._groups) if not part.preferences]
        return roughly(max([sum(left[:largest]) + needed, *to_start]))


def _apart(judged: Bounds, labelled: Bounds, threshold: float) -> Contradiction | None:
    """Whether two intervals for one delta are disjoint, in a way that matters at this threshold.

    Splits and errors draw even a good judge's delta towards 0. That is no fault where the labels give the same
    verdict, or where it only makes the judge slower to pass the candidate.
    """
    if labelled[1] < judged[0] and labelled[0] <= threshold <= judged[1]:
        return "favours_candidate"
    return "favours_primary" if judged[1] < labelled[0] and judged[1] < threshold <= labelled[1] else None
