"""Each metric's means, delta and interval, from one judge."""

from collections import defaultdict

import numpy as np

from shadowlane.comparison.columns import NO_REASON, Mask, Pairs, Scores
from shadowlane.comparison.report import MetricResult, Sides
from shadowlane.config import Config, Metric
from shadowlane.stats.bootstrap import interval
from shadowlane.stats.clusters import Groups, mean
from shadowlane.store.cards import NO_JUDGE, is_lexical, standing


def compare_metrics(pairs: Pairs, config: Config) -> dict[str, MetricResult]:
    judges: defaultdict[str, list[str]] = defaultdict(list)
    for metric, judge in sorted(pairs.primary.scores):
        if any(_has_entries(side.scores[metric, judge]) for side in (pairs.primary, pairs.candidate)):
            judges[metric].append(judge)
    return {
        metric: _result(pairs, metric, _ranked(pairs, metric, names), config.metrics.get(metric, Metric()))
        for metric, names in judges.items()
    }


def _has_entries(scores: Scores) -> bool:
    return bool((~np.isnan(scores.values) | (scores.reason_codes != NO_REASON)).any())


def _both_scored(pairs: Pairs, metric: str, judge: str) -> Mask:
    primary, candidate = pairs.primary.scores[metric, judge], pairs.candidate.scores[metric, judge]
    return ~(np.isnan(primary.values) | np.isnan(candidate.values))


def _ranked(pairs: Pairs, metric: str, judges: list[str]) -> list[str]:
    """The judge to show comes first. One that completed no pair must not hide one that did."""

    def rank(judge: str) -> tuple[bool, int, int]:
        scored = len(Groups(pairs.keys[_both_scored(pairs, metric, judge)]))
        return scored > 0, standing(judge), scored

    return sorted(judges, key=rank, reverse=True)


def _result(pairs: Pairs, metric: str, judges: list[str], settings: Metric) -> MetricResult:
    judge = judges[0]
    primary, candidate = pairs.primary.scores[metric, judge], pairs.candidate.scores[metric, judge]
    rows = _both_scored(pairs, metric, judge)
    # Trials are averaged first, or a record with extra trials would outweigh its subject's other records.
    records = Groups(pairs.keys[rows])
    clusters = Groups(pairs.clusters[rows][records.first_rows])
    before, after = primary.values[rows], candidate.values[rows]
    before, after, deltas = (clusters.means(records.means(each)) for each in (before, after, after - before))
    shown, *others = (None if name == NO_JUDGE else name for name in judges)
    return MetricResult(
        judge=shown,
        n=len(records),
        clusters=len(clusters),
        primary=mean(before),
        candidate=mean(after),
        delta=mean(deltas),
        interval=interval(deltas),
        proxy=is_lexical(judge),
        higher_is_better=settings.higher_is_better,
        unscored=Sides(_unscored(primary.take(pairs.first_trials)), _unscored(candidate)),
        other_judges=others,
    )


def _unscored(scores: Scores) -> dict[str, int]:
    codes, counts = np.unique(scores.reason_codes[scores.reason_codes != NO_REASON], return_counts=True)
    return dict(sorted((scores.reasons[code], int(runs)) for code, runs in zip(codes, counts, strict=True)))
