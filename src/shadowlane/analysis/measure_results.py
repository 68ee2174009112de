"""The result of each measure, by its kind."""

import math

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.estimates import Estimate, pairs_to_decide, widened
from shadowlane.analysis.judge_checks import JudgeChecks
from shadowlane.analysis.measures import Measure, of_kind
from shadowlane.analysis.pairs import SIDES, Pairs, Scores
from shadowlane.analysis.pairwise import doubtful_ties, pairwise
from shadowlane.analysis.results import Disagreement, Doubt, Latency, MetricResult, Rate, Sides, Spend, Verdict
from shadowlane.analysis.unknowns import ends_of, extremes, unseen_requests
from shadowlane.stats.anytime import ALPHA
from shadowlane.stats.bootstrap import Floats, interval
from shadowlane.stats.clusters import mean
from shadowlane.store.scores import NO_JUDGE, NOT_DRAWN


def metrics(data: ComparisonData, checks: JudgeChecks | None = None) -> dict[str, MetricResult]:
    checks = checks or JudgeChecks(data)
    return {name: _metric(data, measure, checks) for name, measure in data.scores.items()}


def rates(data: ComparisonData) -> dict[str, Rate]:
    return {measure.name: _rate(data, measure) for measure in of_kind("rate")}


def disagreements(data: ComparisonData) -> dict[str, Disagreement]:
    return {measure.name: _disagreement(data, measure) for measure in of_kind("disagreement")}


def times(pairs: Pairs, measure: Measure) -> tuple[Sides[Latency], Sides[int]]:
    """Each side's percentiles, and the number of pairs that they cover."""
    rows = measure.reported(pairs)
    known = [_known(values[rows]) for values in paired_values(pairs, measure)]
    return Sides(*map(_percentiles, known)), Sides(*map(len, known))


def spend(pairs: Pairs, measure: Measure) -> tuple[Sides[float | None], Sides[Spend], float | None]:
    """Each side's total, its amount for one request, and the total of the candidate's runs that those leave out."""
    rows, whole = measure.reported(pairs), measure.values(pairs, "candidate")
    records = pairs.any_trial(rows)
    primary, candidate = paired_values(pairs, measure)
    primary = np.fmax.reduceat(primary, pairs.first_trials)[records]  # It ran once, however many trials there are.
    return (
        Sides(
            _total(measure.values(pairs, "primary")[pairs.first_trials][records], measure), _total(whole[rows], measure)
        ),
        Sides(_per_request(primary, primary), _per_request(candidate[rows], pairs.by_record.means(candidate))),
        _total(whole[~rows], measure),
    )


def paired_values(pairs: Pairs, measure: Measure) -> tuple[Floats, Floats]:
    """Both sides' amounts in the rows where both measured it. If one side never did, the other has nothing to match."""
    rows = measure.reported(pairs)
    primary, candidate = (np.where(rows, measure.values(pairs, side), np.nan) for side in SIDES)
    if np.isnan(primary).all() or np.isnan(candidate).all():
        return primary, candidate
    return np.where(np.isnan(candidate), np.nan, primary), np.where(np.isnan(primary), np.nan, candidate)


def _metric(data: ComparisonData, measure: Measure, checks: JudgeChecks) -> MetricResult:
    judged, figure = data.pairs.metrics[measure.name], data.figure(measure)
    (_, *others), primary, candidate = judged
    delta = figure.estimate("delta", data.alpha)
    found, unseen = extremes(measure, data.pairs, set()), unseen_requests(data, set())
    missing, records = found.gaps | unseen, math.ceil(sum(unseen.values()) * data.pairs.share_drawn(measure.name))
    direction, withheld = delta.side, list[Doubt]([] if figure.in_bounds else ["out_of_range"])
    lowest = highest = delta
    if missing and not judged.proxy:
        low, high = ends_of(figure, found, "delta", data.alpha)
        lowest, highest = widened(low, high, records, higher_is_better=measure.higher_is_better)
    if direction and (judged.proxy or not _direction(lowest, highest)):
        direction, withheld = 0, ["proxy" if judged.proxy else "missing"]
    if direction == (1 if measure.higher_is_better else -1) and lowest.interval and highest.interval:
        lead = lowest.interval[0] if direction > 0 else -highest.interval[1]
        if lead <= doubtful_ties(data.pairs, measure.name):
            direction, withheld = 0, ["follows_order"]
    check = checks.of(measure.name, judged.judge)
    if contradicted := bool(check and check.contradiction):
        direction, withheld = 0, [*withheld, "contradicted"]
    settled = direction or judged.proxy or contradicted or "follows_order" in withheld
    verdict: Verdict = "better" if (direction > 0) == measure.higher_is_better else "worse"
    return MetricResult(
        judge=judged.judge,
        n=delta.n,
        clusters=len(delta.values),
        primary=mean(figure.clustered("primary").means),
        candidate=mean(figure.clustered("candidate").means),
        delta=delta.mean,
        # Resampling does not reach the tails that a correction for many slices asks for.
        interval=interval(delta.values) if data.alpha == ALPHA else None,
        anytime_interval=delta.interval,
        verdict=verdict if direction else "undecided",
        withheld=withheld,
        missing=missing,
        pairs_needed=None if settled else pairs_to_decide(lowest, highest, 0, len(data.pairs.first_trials)),
        proxy=judged.proxy is not None,
        higher_is_better=measure.higher_is_better,
        unscored=Sides({} if judged.pairwise else _reasons(primary.take(data.pairs.first_trials)), _reasons(candidate)),
        other_judges=[None if name == NO_JUDGE else name for name in others],
        not_drawn=data.not_drawn(measure.name),
        pairwise=pairwise(data.pairs, measure.name),
        label_check=check,
    )


def _reasons(scores: Scores) -> dict[str, int]:
    return {reason: runs for reason, runs in scores.reasons.counts().items() if reason != NOT_DRAWN}


def _direction(lowest: Estimate, highest: Estimate) -> int:
    """1 if the whole interval is above 0, -1 if it is below, and otherwise 0."""
    return 1 if lowest.side > 0 else -1 if highest.side < 0 else 0


def _rate(data: ComparisonData, measure: Measure) -> Rate:
    figure = data.figure(measure)
    delta = figure.estimate("delta", data.alpha)
    primary, candidate = (mean(figure.clustered(side).means) for side in SIDES)
    return Rate(n=delta.n, primary=primary, candidate=candidate, delta=delta.mean, anytime_interval=delta.interval)


def _disagreement(data: ComparisonData, measure: Measure) -> Disagreement:
    by_run = measure.values(data.pairs, "candidate")
    own = data.share(by_run)
    control, excess = data.against_control(measure, by_run)
    return Disagreement(
        n=own.n,
        candidate=own.mean,
        anytime_interval=own.interval,
        control_pairs=control.n,
        control=control.mean,
        excess=excess.mean,
        excess_interval=excess.interval,
    )


def _per_request(runs: Floats, records: Floats) -> Spend:
    spread = _percentiles(measured := _known(runs))
    return Spend(mean(_known(records)), spread.p50, spread.p95, len(measured), len(runs))


def _percentiles(values: Floats) -> Latency:
    return Latency(*np.percentile(values, [50, 95]).tolist()) if len(values) else Latency(None, None)


def _total(amounts: Floats, measure: Measure) -> float | None:
    if not len(amounts) or np.isnan(amounts).any():
        return None
    total = np.sort(amounts).sum()
    return float(total) if measure.unit.decimals else int(total)


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]
