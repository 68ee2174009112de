"""Each metric's delta and verdict, and each rate."""

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.estimates import Figure
from shadowlane.report.schema import Disagreement, Doubt, MetricResult, Rate, Sides, Verdict
from shadowlane.stats.anytime import ALPHA
from shadowlane.stats.bootstrap import interval
from shadowlane.stats.clusters import mean
from shadowlane.store.scores import NO_JUDGE


def metric_result(evidence: ComparisonData, metric: str) -> MetricResult:
    judged = evidence.metrics[metric]
    (_, *others), primary, candidate, figure, settings = judged
    delta = figure.estimate("delta", evidence.alpha)
    low, high = delta.interval or (0, 0)
    verdict: Verdict = (
        "undecided" if low <= 0 <= high else "better" if (low > 0) == settings.higher_is_better else "worse"
    )
    withheld: list[Doubt] = [] if figure.in_bounds else ["out_of_range"]
    if verdict == "better" and (withheld := sorted(evidence.doubts_about(metric))):
        verdict = "undecided"
    return MetricResult(
        judge=judged.judge,
        n=delta.n,
        clusters=len(delta.values),
        primary=mean(figure.clustered("primary").means),
        candidate=mean(figure.clustered("candidate").means),
        delta=delta.mean,
        # Resampling does not reach the tails that a correction for many slices asks for.
        interval=interval(delta.values) if evidence.alpha == ALPHA else None,
        anytime_interval=delta.interval,
        verdict=verdict,
        withheld=withheld,
        pairs_needed=delta.pairs_needed(0) if low <= 0 <= high else None,
        proxy=judged.proxy,
        higher_is_better=settings.higher_is_better,
        unscored=Sides(primary.reasons.take(evidence.pairs.first_trials).counts(), candidate.reasons.counts()),
        other_judges=[None if name == NO_JUDGE else name for name in others],
    )


def rate(figure: Figure, alpha: float) -> Rate:
    delta = figure.estimate("delta", alpha)
    primary, candidate = (mean(figure.clustered(side).means) for side in ("primary", "candidate"))
    return Rate(n=delta.n, primary=primary, candidate=candidate, delta=delta.mean, anytime_interval=delta.interval)


def disagreement(evidence: ComparisonData, name: str) -> Disagreement:
    by_run = evidence.pairs.disagreement(name)
    own = evidence.share(by_run)
    control, excess = evidence.against_control(name, by_run)
    return Disagreement(
        n=own.n,
        candidate=own.mean,
        anytime_interval=own.interval,
        control_pairs=control.n,
        control=control.mean,
        excess=excess.mean,
        excess_interval=excess.interval,
    )
