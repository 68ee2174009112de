"""What the labels say of all the disagreements, although the queue offers the unsafe ones first."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, get_args

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.estimates import SHARE, Estimate, Stratified, difference, roughly
from shadowlane.analysis.measures import Measure
from shadowlane.analysis.pairs import Clustered
from shadowlane.analysis.results import JudgeAgreement, Labels, Rate, Reviewed
from shadowlane.analysis.review_state import groups
from shadowlane.scoring.judge import REFERENCE_METRICS
from shadowlane.stats.anytime import Bounds, Sample
from shadowlane.stats.assisted import Assisted, predictors, usable
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Groups, Ints
from shadowlane.store.annotations import Group, Preference
from shadowlane.store.scores import SCORER

DELTA, BOTH_WRONG = "preference_rate.delta", "both_wrong_rate"
_TREND = 5  # Fewer labels say nothing of how the next will fall.

# What a label adds to each rate. One that is not listed adds 0.
LABEL_RATES: dict[str, Mapping[Preference, int]] = {
    "preference_rate": {"candidate_better": 1},
    "preference_rate.primary": {"primary_better": 1},
    DELTA: {"candidate_better": 1, "primary_better": -1},
    BOTH_WRONG: {"both_wrong": 1},
}


class Stratum(NamedTuple):
    """One group of the review queue: its records, and the labels that were drawn from it."""

    members: Ints  # The records' indices, oldest first.
    preferences: dict[int, Preference]  # By the record's index.
    passed: Sequence[int] = ()  # The records that were drawn before one that has a label, and have none themselves.

    @property
    def pairs(self) -> int:
        return len(self.members)


def strata(data: ComparisonData) -> dict[Group, Stratum]:
    """A label that was drawn from another group had another chance, so it is no part of this one's sample."""
    review, found = data.review, {}
    labels = {at: label for at, label in review.labels.items() if review.disagreeing[review.labelled_rows[at]]}
    waiting = {at: drawn for at, drawn in review.drawn.items() if at not in labels}
    for group, members in groups(data.pairs).items():
        own = {at: label for at, label in labels.items() if members[at] and label.group == group}
        last = max((review.drawn.get(at, label.time) for at, label in own.items()), default=None)
        passed = [at for at, drawn in waiting.items() if last and drawn < last and members[at]]
        found[group] = Stratum(np.flatnonzero(members), {at: label.preference for at, label in own.items()}, passed)
    return found


def label_values(rate: str, preferences: Iterable[Preference]) -> Floats:
    return np.array([LABEL_RATES[rate].get(each, 0) for each in preferences], float)


def choices(data: ComparisonData, measure: Measure, rows: Ints | None = None) -> Floats:
    """For each disagreement, the side that scores better in the trial that the queue shows, as a label's delta.

    Only the sign counts, so a score's scale and range do not matter. Any other record has NaN. With `rows`, it is the
    side in each of those instead.
    """
    rows, judged = data.review.offered_rows if rows is None else rows, data.pairs.metrics[measure.name]
    signs = np.sign(judged.candidate.stored[rows] - judged.primary.stored[rows])
    return np.where(rows < 0, np.nan, signs if measure.higher_is_better else -signs)


def labels_and_choices(
    data: ComparisonData, measure: Measure, given: Mapping[int, Preference]
) -> tuple[Floats, Floats]:
    """Each label's delta, and the metric's choice in the trial that was labelled."""
    rows = np.array([data.review.labelled_rows[at] for at in given], np.int64)
    return label_values(DELTA, given.values()), choices(data, measure, rows)


class GroupRates:
    """One group's rates, from its labels and from every metric that could stand in for more of them."""

    def __init__(self, data: ComparisonData, part: Stratum, alpha: float) -> None:
        self._data, self._part, self._alpha = data, part, alpha
        self._items = part.members.searchsorted(list(part.preferences))
        self._clusters = Groups(data.pairs.clusters[data.pairs.first_trials[part.members]])
        found = {each.name: choices(data, each)[part.members] for each in _blind_to_labels(data) if part.preferences}
        self._choices = {name: each for name, each in found.items() if usable(each, self._clusters)}

    @property
    def helped_by(self) -> str | None:
        return list(self._choices)[self._best[0]] if self._best else None

    def estimate(self, rate: str) -> Estimate:
        return self._with_passed(rate, GroupRates._helped)

    def alone(self, rate: str) -> Estimate:
        return self._with_passed(rate, GroupRates._alone)

    def projected(self, rate: str, like: Floats, *, own_first: bool) -> Callable[[int], Bounds]:
        """The interval after so many more labels `like` these. With `own_first`, like the group's own if it has any."""
        alone, helped, bounds = self._alone(rate), self._helped(rate), _bounds(rate)
        known, future = alone.values, alone.values if own_first and alone.n else like
        clusters_per_label, values = len(known) / alone.n if alone.n else 1, np.append(known, future)
        narrowing = np.ptp(helped.interval) / np.ptp(alone.interval) if alone.interval and helped.interval else 1
        correction = (helped.mean or 0) - (alone.mean or 0)

        def interval(more: int) -> Bounds:
            if not (clusters := min(more * clusters_per_label, len(self._clusters.sizes) - len(known))):
                return helped.interval or bounds
            repeats = np.append(np.ones(len(known)), np.full(len(future), clusters / len(future)))
            ends, mean = Sample(values, bounds, self._alpha, repeats).interval(), np.average(values, weights=repeats)
            low, high = mean + correction + (np.array(ends) - mean) * narrowing
            return low, high

        return interval

    def _with_passed(self, rate: str, method: Callable[["GroupRates", str], Estimate]) -> Estimate:
        """A pair may have been left because it is hard. So the interval holds whichever label it comes to have."""
        found, part = method(self, rate), self._part
        if part.passed and found.interval:
            ordered = sorted(get_args(Preference), key=lambda each: LABEL_RATES[rate].get(each, 0))
            ends = list(found.interval)
            for preference in (ordered[0], ordered[-1]):
                filled = Stratum(part.members, part.preferences | dict.fromkeys(part.passed, preference))
                ends += method(GroupRates(self._data, filled, self._alpha), rate).interval or ()
            found.interval = min(ends), max(ends)
        return found

    def _helped(self, rate: str) -> Estimate:
        found = self._alone(rate)
        if self._choices and rate != BOTH_WRONG:
            (bottom, top), sample = found.bounds, self._delta if rate == DELTA else self._assisted(rate)
            low, high = found.interval = _scaled(sample.interval(), found.bounds)
            if self._best:
                found.mean = min(max(bottom + (top - bottom) * sample.mean(*self._best), low), high)
        return found

    def _alone(self, rate: str) -> Estimate:
        means = self._clusters.take(self._items).means(label_values(rate, self._part.preferences.values()))
        return Estimate(Clustered(means, len(self._items)), _bounds(rate), self._alpha)

    @cached_property
    def _delta(self) -> Assisted:
        return self._assisted(DELTA)

    @cached_property
    def _best(self) -> tuple[int, float] | None:
        """The metric and weight that correct all three means, if the delta's interval is narrower than without any."""
        if not (self._choices and (alone := self._alone(DELTA).interval)):
            return None
        return self._delta.best() if np.ptp(_scaled(self._delta.interval(), _bounds(DELTA))) < np.ptp(alone) else None

    def _assisted(self, rate: str) -> Assisted:
        """A metric predicts the label that names its side. Both are put on the scale from 0 to 1."""
        bottom, top = _bounds(rate)
        worth = (label_values(rate, ["primary_better", "both_fine", "candidate_better"]) - bottom) / (top - bottom)
        predictions = [np.interp(each, [-1, 0, 1], worth) for each in self._choices.values()]
        labels = (label_values(rate, self._part.preferences.values()) - bottom) / (top - bottom)
        found = predictors(predictions, self._items, self._clusters, self._alpha)
        return Assisted(self._items, labels, self._clusters, found, self._alpha)


class LabelRates:
    """The rates in all the disagreements. The groups that have pairs share alpha."""

    def __init__(self, data: ComparisonData, parts: Sequence[Stratum]) -> None:
        parts, self._alpha = [part for part in parts if part.pairs], data.alpha
        self._parts = parts
        self._groups = [(part.pairs, GroupRates(data, part, data.alpha / len(parts))) for part in parts]

    @property
    def helped_by(self) -> list[str]:
        return sorted({each.helped_by for _, each in self._groups if each.helped_by})

    def estimate(self, rate: str, unknown: int = 0) -> Estimate:
        parts = [(size, each.estimate(rate)) for size, each in self._groups]
        return Stratified(parts, _bounds(rate), self._alpha, unknown)

    def alone(self, rate: str) -> Estimate:
        return Stratified([(size, each.alone(rate)) for size, each in self._groups], _bounds(rate), self._alpha)

    def labels_needed(self, rate: str, threshold: float, unknown: int = 0) -> int | None:
        """Roughly how many more labels would take the interval clear of the threshold, if they go on as they began.

        None if there are too few to tell, or if the pairs that are left would not be enough.
        """
        so_far = label_values(rate, (each for part in self._parts for each in part.preferences.values()))
        return self._needed(rate, threshold, unknown, so_far, own_first=True) if len(so_far) >= _TREND else None

    def fewest_labels(self, rate: str, threshold: float, unknown: int = 0) -> int | None:
        """The same, if all further labels fall on one side."""
        ways = (self._needed(rate, threshold, unknown, np.array([end]), own_first=False) for end in _bounds(rate))
        return min(filter(None, ways), default=None)

    def _needed(self, rate: str, threshold: float, unknown: int, like: Floats, *, own_first: bool) -> int | None:
        """The queue uses up each group before it offers the next."""
        left = np.array([part.pairs - len(part.preferences) for part in self._parts], int)
        if not (most := int(left.sum())):
            return None
        projections = [each.projected(rate, like, own_first=own_first) for _, each in self._groups]
        weights = [*(part.pairs for part in self._parts), unknown]

        def decides(more: int) -> bool:
            shares = np.clip(more - (left.cumsum() - left), 0, left)
            intervals = [interval(share) for interval, share in zip(projections, shares.tolist(), strict=True)]
            low, high = np.average([*intervals, _bounds(rate)], axis=0, weights=weights)
            return not low <= threshold <= high

        counts = sorted({min(roughly(each), most) for each in np.geomspace(1, most, 127)})
        at = bisect_left(counts, True, key=decides)
        return counts[at] if at < len(counts) else None


def label_rate(data: ComparisonData, rate: str, parts: Sequence[Stratum]) -> Estimate:
    return LabelRates(data, parts).estimate(rate)


def _bounds(rate: str) -> Bounds:
    return difference(SHARE) if rate == DELTA else SHARE


def _scaled(interval: Bounds, bounds: Bounds) -> Bounds:
    low, high = np.interp(interval, SHARE, bounds).tolist()
    return low, high


def _blind_to_labels(data: ComparisonData) -> Iterator[Measure]:
    """A reference that a reviewer wrote gives the labelled pairs other scores than the rest, in what may read it."""
    referenced = any(each.reference for each in data.review.labels.values())
    for name, measure in data.scores.items():
        if not (referenced and (name in REFERENCE_METRICS or data.pairs.metrics[name].judges[0].startswith(SCORER))):
            yield measure


def labels(data: ComparisonData) -> Labels | None:
    if not data.review.labels:
        return None
    found = strata(data)
    parts = list(found.values())
    rates = LabelRates(data, parts)
    candidate, primary, delta = map(rates.estimate, ("preference_rate", "preference_rate.primary", DELTA))
    return Labels(
        groups={group: _reviewed(part) for group, part in found.items()},
        regrouped=len(data.review.labels) - sum(len(part.preferences) for part in parts),
        preference_rate=Rate(
            n=delta.n, primary=primary.mean, candidate=candidate.mean, delta=delta.mean, anytime_interval=delta.interval
        ),
        helped_by=rates.helped_by,
        interval_alone=rates.alone(DELTA).interval,
        judge_agreement={name: _judge_agreement(data, measure) for name, measure in data.scores.items()},
    )


def _reviewed(part: Stratum) -> Reviewed:
    counts = Counter(part.preferences.values())
    return Reviewed(pairs=part.pairs, labelled=counts.total(), **{each: counts[each] for each in get_args(Preference)})


def counted(data: ComparisonData) -> dict[int, Preference]:
    """The labels that are part of a sample, by the record's index."""
    return {at: preference for part in strata(data).values() for at, preference in part.preferences.items()}


def accord(data: ComparisonData, measure: Measure) -> dict[int, int]:
    """By the record's index: 1 where score and label name the same side, -1 for different ones, and 0 for a tie."""
    given = counted(data)
    found = zip(given, *labels_and_choices(data, measure, given), strict=True)
    return {at: int(label * choice) for at, label, choice in found if label and not np.isnan(choice)}


def _judge_agreement(data: ComparisonData, measure: Measure) -> JudgeAgreement:
    found = Counter(accord(data, measure).values())
    n, agrees, judge = found.total(), found[1], data.pairs.metrics[measure.name].judge
    return JudgeAgreement(judge=judge, n=n, agrees=agrees, ties=found[0], rate=agrees / n if n else None)
