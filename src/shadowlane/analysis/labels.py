"""What the labels say of all the disagreements, although the queue offers the unsafe ones first."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, get_args

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.estimates import SHARE, Estimate, Stratified, difference
from shadowlane.analysis.measures import Measure
from shadowlane.analysis.results import JudgeAgreement, Labels, Rate, Reviewed
from shadowlane.analysis.review_state import groups
from shadowlane.store.annotations import Group, Preference

DELTA = "preference_rate.delta"

# What a label adds to each rate. One that is not listed adds 0.
LABEL_RATES: dict[str, Mapping[Preference, int]] = {
    "preference_rate": {"candidate_better": 1},
    "preference_rate.primary": {"primary_better": 1},
    DELTA: {"candidate_better": 1, "primary_better": -1},
    "both_wrong_rate": {"both_wrong": 1},
}


class Stratum(NamedTuple):
    """One group of the review queue: its size, and the labels that were drawn from it."""

    pairs: int
    preferences: dict[int, Preference]  # By the record's index.


def strata(data: ComparisonData) -> dict[Group, Stratum]:
    """A label that was drawn from another group had another chance, so it is no part of this one's sample."""
    labels = data.review.labels
    return {
        group: Stratum(
            int(members.sum()),
            {at: label.preference for at, label in labels.items() if members[at] and label.group == group},
        )
        for group, members in groups(data.pairs).items()
    }


def label_rate(data: ComparisonData, rate: str, parts: Sequence[Stratum], unknown: int = 0) -> Estimate:
    pairs, worth = data.pairs, LABEL_RATES[rate]
    samples = []
    for size, preferences in parts:
        values = np.full(len(pairs.by_record), np.nan)
        values[list(preferences)] = [worth.get(each, 0) for each in preferences.values()]
        samples.append((size, pairs.records_clustered(values)))
    return Stratified(samples, difference(SHARE) if rate == DELTA else SHARE, data.alpha, unknown)


def labels(data: ComparisonData) -> Labels | None:
    if not data.review.labels:
        return None
    found = strata(data)
    parts = list(found.values())
    candidate, primary, delta = (
        label_rate(data, rate, parts) for rate in ("preference_rate", "preference_rate.primary", DELTA)
    )
    return Labels(
        groups={group: _reviewed(part) for group, part in found.items()},
        regrouped=len(data.review.labels) - sum(len(part.preferences) for part in parts),
        preference_rate=Rate(
            n=delta.n, primary=primary.mean, candidate=candidate.mean, delta=delta.mean, anytime_interval=delta.interval
        ),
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
    found, judged, direction = {}, data.pairs.metrics[measure.name], 1 if measure.higher_is_better else -1
    for at, preference in counted(data).items():
        row = data.review.labelled_rows[at]
        delta = judged.candidate.values[row] - judged.primary.values[row]
        if preference in LABEL_RATES[DELTA] and not np.isnan(delta):
            found[at] = int(np.sign(delta)) * LABEL_RATES[DELTA][preference] * direction
    return found


def _judge_agreement(data: ComparisonData, measure: Measure) -> JudgeAgreement:
    found = Counter(accord(data, measure).values())
    n, agrees, judge = found.total(), found[1], data.pairs.metrics[measure.name].judge
    return JudgeAgreement(judge=judge, n=n, agrees=agrees, ties=found[0], rate=agrees / n if n else None)
