"""Every name that a requirement can have, and the bounds that a comparison's data put on it."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.estimates import NO_DATA, UNBOUNDED, Estimate, Figure, Part, difference, widened
from shadowlane.analysis.fields import field_measures
from shadowlane.analysis.labels import BOTH_WRONG, LABEL_RATES, LabelRates, strata
from shadowlane.analysis.measures import FAILURE_RATE, PERCENT, UNSAFE_RATE, Kind, Measure, of_kind
from shadowlane.analysis.pairs import Mask
from shadowlane.analysis.pairwise import doubtful_ties
from shadowlane.analysis.results import Gap
from shadowlane.analysis.review_state import agreement, disagreeing_runs
from shadowlane.analysis.trials import pass_hat_k, success_scores, varied_writes
from shadowlane.analysis.unknowns import (
    ENDED_EARLY,
    LIMIT_INCOMPLETE,
    UNMEASURED,
    Extremes,
    Limited,
    ended_early,
    ends_of,
    extremes,
    filled,
    unfinished,
    unseen_requests,
    with_fewer_tries,
)
from shadowlane.config import Config
from shadowlane.config.judges import PREFERENCE
from shadowlane.errors import ShadowlaneError
from shadowlane.gate.requirements import Requirement
from shadowlane.ledger import Ledger, unintended
from shadowlane.report.format import count
from shadowlane.scoring.judge import METRICS
from shadowlane.stats.bootstrap import Floats

_PERCENTILE = re.compile(r"(.+)\.p([1-9][0-9](?:\.[0-9]+)?)")
_OUTCOME = re.compile(r"outcome\.(.+)\.(agreed|differed)")


class Query(NamedTuple):
    """One requirement, put to one comparison."""

    data: ComparisonData
    requirement: Requirement
    limited: Limited


class Bounded(NamedTuple):
    """The mean with each unknown at its lowest, and at its highest. Without unknowns they are one estimate."""

    lowest: Estimate
    highest: Estimate
    seen: Estimate | None = None  # Of the known values alone, where `gaps` sets the two apart.
    gaps: dict[Gap, int] = {}
    out_of_range: bool = False
    proxy: str | None = None  # The judge, if it is a proxy.
    metric: str | None = None  # The one whose coverage would accept the gaps in its scores.
    scored: str | None = None  # The metric whose scores these are, so that labels can check its judge.
    delta_threshold: float = 0  # The requirement's threshold as one on the delta of `preference`, which labels check.
    doubtful_ties: float = 0  # How far the splits of a judge that follows the order could move the mean.
    drawn: float = 1.0  # The share of the requests that its judge was to see. Only so many unseen ones count.
    counts_unseen: bool = False  # The requests without a pair are already allowed for.
    has_unit: bool = False  # It is an amount of something, so its limit cannot be a percentage.
    restated: Requirement | None = None  # The requirement as it is tested, where that differs.
    advice: str = "No pair has measured it."  # Said when there is no data.
    caveat: str = ""  # Said when the two differ.
    note: str = ""


FindBounds = Callable[[Query], Bounded]


def requirable(ledger: Ledger, config: Config, comparisons: Sequence[ComparisonData]) -> dict[str, FindBounds]:
    metrics = {*METRICS, PREFERENCE, *config.judges, *config.metrics}.union(*(each.scores for each in comparisons))
    found: dict[str, FindBounds] = {}
    # A spend's cap is declared as a metric's range is.
    for metric in sorted(metrics - {each.name for each in of_kind("spend") if each.unknown}):
        found |= {f"{metric}.{part}": partial(_score, metric, part) for part in ("delta", "candidate", "primary")}
        found[f"{metric}.coverage"] = partial(_score_coverage, metric)
    found.update(_measures("rate", "disagreement"))
    for each in comparisons:
        found |= {f"agreement.{tool}": partial(_agreement, tool) for tool in each.pairs.tool_counts.agreements}
        found |= {measure.name: partial(_disagreement, measure) for measure in field_measures(each)}
        for metric in success_scores(each):
            ks = range(1, len(pass_hat_k(each, metric)) + 1)
            found |= {f"{metric}.pass^{k}": partial(_pass_hat_k, metric, k) for k in ks}
    return found | {
        "unsafe_rate.uncleared": _uncleared,
        **{rate: partial(_labelled, rate) for rate in LABEL_RATES},
        **{f"outcome.NAME.{part}": partial(_outcome, part) for part in ("agreed", "differed")},
        "varied_writes_rate": _varied_writes,
        "unpaired_rate": _unpaired,
        **dict(_measures("time", "spend")),
        "coverage": partial(_coverage, ledger),
        "loss_rate": partial(_loss_rate, ledger),
    }


def with_unseen_requests(bounded: Bounded, query: Query) -> Bounded:
    """The bounds, widened for the requests that have no pair. The measure could have applied to every one."""
    return bounded if bounded.counts_unseen else _widened(bounded, query, unseen_requests(query.data, query.limited))


def _widened(bounded: Bounded, query: Query, gaps: dict[Gap, int]) -> Bounded:
    """With the records of these gaps, which could have any value."""
    lowest, highest, records = bounded.lowest, bounded.highest, math.ceil(sum(gaps.values()) * bounded.drawn)
    if not records:
        return bounded
    low, high = widened(lowest, highest, records, higher_is_better=query.requirement.at_least)
    return bounded._replace(
        lowest=low,
        highest=high,
        seen=bounded.seen or (lowest if lowest.mean == highest.mean else None),
        gaps=bounded.gaps | gaps,
        caveat="" if lowest.mean == highest.mean else bounded.caveat,
    )


def listed_name(name: str) -> str:
    """The key of `requirable` that serves this name. One key stands for all outcomes, and one for all percentiles."""
    if match := _OUTCOME.fullmatch(name):
        return f"outcome.NAME.{match[2]}"
    match = _PERCENTILE.fullmatch(name)
    return f"{match[1]}.p95" if match and match[1] in [each.name for each in of_kind("time")] else name


def _measures(*kinds: Kind) -> Iterator[tuple[str, FindBounds]]:
    for each in of_kind(*kinds):
        endings: dict[Kind, dict[str, FindBounds]] = {
            "rate": {
                "": partial(_rate, each, "candidate"),
                ".delta": partial(_rate, each, "delta"),
                ".primary": partial(_rate, each, "primary"),
            },
            "disagreement": {"": partial(_disagreement, each), ".excess": partial(_excess, each)},
            "time": {".p95": partial(_percentile, each)},
            "spend": {".candidate": partial(_spend, each, "candidate"), ".delta": partial(_spend, each, "delta")},
        }
        if each.unknown:
            yield from ((each.name + ending, find) for ending, find in endings[each.kind].items())


def _measured(measure: Measure, query: Query, estimate: Callable[[Floats], Estimate]) -> Bounded:
    """`estimate` is applied to the lowest values that the candidate's runs could have, and to the highest."""
    found = extremes(measure, query.data.pairs, query.limited)
    low = estimate(found.lowest)
    seen = estimate(measure.values(query.data.pairs, "candidate")) if found.gaps else None
    return _bounded(measure, query, found, low, low if found.highest is found.lowest else estimate(found.highest), seen)


def _bounded(
    measure: Measure, query: Query, found: Extremes, lowest: Estimate, highest: Estimate, seen: Estimate | None
) -> Bounded:
    judged = query.data.pairs.metrics.get(measure.judged_by) if measure.judged_by else None
    return Bounded(
        lowest,
        highest,
        seen,
        found.gaps,
        proxy=judged.proxy if judged else None,
        metric=measure.judged_by,
        drawn=query.data.pairs.share_drawn(measure.judged_by),
        has_unit=measure.kind != "score" and measure.unit != PERCENT,
        advice=measure.advice,
        caveat=found.caveat,
        note=found.note,
    )


def _score(metric: str, part: Part, query: Query) -> Bounded:
    if metric == PREFERENCE:
        how = "`shadowlane score --pairwise --judge MODEL`"
    elif metric in query.data.config.judges:
        how = "`shadowlane score --judge MODEL`"
    else:
        how = "`shadowlane score`; the context metrics need --references"
    advice = f"No pair has this score on both sides. Run {how}."
    if (measure := query.data.scores.get(metric)) is None:
        nothing = Estimate(NO_DATA, UNBOUNDED, query.data.alpha)
        return Bounded(nothing, nothing, advice=advice)
    # A pairwise judge's two scores add up to 1, so either one says what the delta is.
    threshold = query.requirement.threshold
    on_delta = {"delta": threshold, "candidate": 2 * threshold - 1, "primary": 1 - 2 * threshold}[part]
    return _rate(measure, part, query)._replace(
        advice=advice,
        scored=metric,
        delta_threshold=on_delta if metric == PREFERENCE else 0,
        doubtful_ties=doubtful_ties(query.data.pairs, metric) / (1 if part == "delta" else 2),
    )


def _score_coverage(metric: str, query: Query) -> Bounded:
    pairs = query.data.pairs
    judged = pairs.metrics.get(metric)
    scored = ~np.isnan(judged.primary.values + judged.candidate.values) if judged else np.zeros(len(pairs.keys))
    estimate = query.data.share(np.where(judged.drawn if judged else True, scored, np.nan))
    return Bounded(estimate, estimate, metric=metric, drawn=pairs.share_drawn(metric))


def _rate(measure: Measure, part: Part, query: Query) -> Bounded:
    figure, alpha = query.data.figure(measure), query.data.alpha
    found = extremes(measure, query.data.pairs, query.limited, part)
    if part == "candidate" and measure.judged_by:  # What the primary lacks must not hide what the candidate has.
        figure = figure._replace(primary=np.where(np.isnan(figure.primary), figure.bounds[0], figure.primary))
    seen = figure.estimate(part, alpha) if found.gaps else None
    bounded = _bounded(measure, query, found, *ends_of(figure, found, part, alpha), seen)
    if measure is FAILURE_RATE and part == "delta" and (unequal := with_fewer_tries(query.data.pairs)).any():
        _, highest = ends_of(figure._replace(primary=np.where(unequal, 0, figure.primary)), found, part, alpha)
        caveat = "The primary's temporary errors may have passed with the retries that the candidate had."
        return bounded._replace(highest=highest, seen=figure.estimate(part, alpha), caveat=caveat)
    return bounded._replace(out_of_range=not figure.in_bounds)


def _disagreement(measure: Measure, query: Query) -> Bounded:
    return _measured(measure, query, query.data.share)


def _excess(measure: Measure, query: Query) -> Bounded:
    data, found = query.data, extremes(measure, query.data.pairs, query.limited)
    low, high = (data.against_control(measure, *each)[1] for each in ((found.lowest, 1), (found.highest, 0)))
    seen = data.against_control(measure, measure.values(data.pairs, "candidate"))[1] if found.gaps else None
    bounded = _bounded(measure, query, found, low, high, seen)
    caveat = bounded.caveat or (
        "" if found.gaps else "Runs of the control that ended early could have gone either way."
    )
    return bounded._replace(
        caveat=caveat, advice="It needs records that also have a run of a Candidate(..., control=True)."
    )


def percentile_share(requirement: Requirement) -> tuple[Callable[[Floats], Floats], float]:
    """A function that gives 1 for each value beyond a percentile's limit, and the share of values that may be."""
    over = np.greater_equal if requirement.strict else np.greater
    allowed = round(1 - float(requirement.name.rpartition(".p")[2]) / 100, 12)
    return lambda values: over(values, requirement.threshold).astype(float), allowed


def _percentile(measure: Measure, query: Query) -> Bounded:
    """A percentile has no bounds, so "p95 is at most 2000" is tested as "at most 5% of runs take longer"."""
    text, _, at_least, _, threshold, _ = query.requirement
    if at_least:
        raise ShadowlaneError(f"{text!r} asks for a slow candidate. Use <=.")
    over, allowed = percentile_share(query.requirement)
    restated = Requirement(f"share over {threshold:g} {measure.unit.symbol} <= {allowed:g}", "", False, False, allowed)
    bounded = _measured(measure, query, lambda values: query.data.share(over(values)))
    return bounded._replace(restated=restated)


def _spend(measure: Measure, part: Part, query: Query) -> Bounded:
    data, pairs = query.data, query.data.pairs
    if measure.name not in data.config.metrics:
        raise ShadowlaneError(
            f"{query.requirement.text!r} needs a cap on what one run can cost. In the config file, write for example:\n"
            f"[metrics.{measure.name}]\nrange = [0, 0.50]"
        )
    bounds = data.config.metrics[measure.name].range
    primary = measure.values(pairs, "primary") if part == "delta" else np.full(len(pairs.keys), bounds[0])
    in_bounds = Figure(pairs, primary, measure.values(pairs, "candidate"), bounds).in_bounds
    lowest, highest, *_ = extremes(measure._replace(range=bounds), pairs, query.limited)
    if part == "delta":
        least, most = filled(primary, bounds)
        lowest, highest, bounds = lowest - most, highest - least, difference(bounds)
    low, high = (Estimate(pairs.clustered(end), bounds, data.alpha, in_bounds=in_bounds) for end in (lowest, highest))
    return Bounded(low, high, out_of_range=not in_bounds, has_unit=True, caveat=UNMEASURED)


def _uncleared(query: Query) -> Bounded:
    review = query.data.review
    bounded = _disagreement(UNSAFE_RATE, query._replace(data=replace(query.data, pairs=review.after_clearing())))
    runs = int(review.cleared_runs.sum())
    cleared = f"It leaves out {count(runs, 'unsafe run')} cleared in review." if runs else ""
    return bounded._replace(note=f"{cleared} {bounded.note}".strip())


def unknown_to_labels(data: ComparisonData, limited: Limited) -> tuple[int, dict[Gap, int]]:
    """A run that ended early never reaches the queue, and might have gone on to disagree, for better or worse.

    Returns the number of such pairs, and the other gaps.
    """
    pairs = data.pairs
    agreed = ~pairs.any_trial(disagreeing_runs(pairs))
    early = pairs.any_trial(ended_early(pairs, limited)) & agreed
    failed = pairs.any_trial(unfinished(pairs, limited)["failed"]) & agreed & ~early
    gaps = unseen_requests(data, limited)  # So could a request without a pair.
    if failed.any():
        gaps["failed"] = int(failed.sum())
    return int(early.sum()), gaps


def _labelled(rate: str, query: Query) -> Bounded:
    data, found = query.data, strata(query.data)
    unknown, gaps = unknown_to_labels(data, query.limited)
    rates = LabelRates(data, list(found.values()))
    estimate = rates.estimate(rate, unknown + sum(gaps.values()))
    bounded = Bounded(estimate, estimate, gaps=gaps, counts_unseen=True)
    if not any(each.pairs for each in found.values()):
        return bounded._replace(advice="No pair disagrees, so there is nothing to label.")
    if not estimate.n:
        return bounded._replace(advice="No disagreement has a label. Label some in `shadowlane ui`.")
    done = [f"{len(each.preferences):,} of {each.pairs:,} {group}" for group, each in found.items() if each.pairs]
    notes = [f"Disagreements labelled: {', '.join(done)}."]
    if rate != BOTH_WRONG and rates.helped_by:
        notes.append(f"The scores of {' and '.join(rates.helped_by)} on the others helped.")
    if passed := sum(len(each.passed) for each in found.values()):
        notes.append(f"The interval allows for any label on {count(passed, 'pair')} that a reviewer opened and left.")
    if estimate.mean is None:
        notes.append("A group without a label counts as anything within its range.")
    if unknown:
        incomplete = count(unknown, "incomplete pair")
        notes.append(f"The interval allows for {incomplete} that could have disagreed. {LIMIT_INCOMPLETE}")
    return bounded._replace(note=" ".join(notes))


def _outcome(part: str, query: Query) -> Bounded:
    data, name = query.data, query.requirement.name.removeprefix("outcome.").removesuffix(f".{part}")
    happened, members = data.review.outcome(name), agreement(data.pairs)[part]
    missing = int(np.isnan(happened[members]).sum())
    if missing == members.sum():
        advice = (
            f"No pair in which the candidate {part} has the outcome {name!r} yet. "
            f"The outcomes attached so far are: {', '.join(data.annotations.outcomes) or 'none'}."
        )
        nothing = data.share_of_records(happened, members)
        return Bounded(nothing, nothing, advice=advice)
    low, high = (data.share_of_records(end, members) for end in filled(happened, (0, 1)))
    caveat = f"The outcome is unknown for {count(missing, 'pair')}, which could have gone either way."
    return _with_unfinished(
        Bounded(low, high, caveat=caveat if missing else ""), query, agreement(data.pairs)["unknown"]
    )


def _agreement(tool: str, query: Query) -> Bounded:
    data = query.data
    agreed, early = data.pairs.agreement(tool), ended_early(data.pairs, query.limited)
    low, high = data.share(np.where(early, 0, agreed)), data.share(np.where(early & np.isnan(agreed), 1, agreed))
    return Bounded(low, high, caveat=ENDED_EARLY)


def _pass_hat_k(metric: str, k: int, query: Query) -> Bounded:
    data = query.data
    if metric not in success_scores(data) or k > len(pass_hat_k(data, metric)):
        return _over_trials(data, np.full(len(data.pairs.by_record), np.nan))
    low, high = (_over_trials(data, pass_hat_k(data, metric, unscored)[k - 1]) for unscored in (0, 1))
    bounded = low._replace(highest=high.highest, caveat=UNMEASURED, scored=metric, drawn=data.pairs.share_drawn(metric))
    return _with_lost_trials(bounded, query, k)


def _varied_writes(query: Query) -> Bounded:
    pairs, varied = query.data.pairs, varied_writes(query.data.pairs)
    bounded = _with_unfinished(_over_trials(query.data, varied), query, (pairs.trial_counts > 1) & np.isnan(varied))
    return _with_lost_trials(bounded, query, 2)


def _with_lost_trials(bounded: Bounded, query: Query, needed: int) -> Bounded:
    """A record with too few trials is missing if the others were lost."""
    too_few, ledger = int((query.data.pairs.trial_counts < needed).sum()), query.data.ledger
    lost = sum(unintended(ledger.lost_runs).values()) if ledger else 0
    return _widened(bounded, query, {"unmeasured": min(too_few, lost)})


def _with_unfinished(bounded: Bounded, query: Query, left_out: Mask) -> Bounded:
    """A mean over some of the records, widened for those that it `left_out` because a run failed or stopped."""
    pairs = query.data.pairs
    counts = {
        gap: int((pairs.any_trial(rows) & left_out).sum()) for gap, rows in unfinished(pairs, query.limited).items()
    }
    return _widened(bounded, query, {gap: count for gap, count in counts.items() if count})


def _over_trials(data: ComparisonData, by_record: Floats) -> Bounded:
    estimate = data.share_of_records(by_record)
    return Bounded(estimate, estimate, advice="No pair has enough trials: see Candidate(trials=).")


def _unpaired(query: Query) -> Bounded:
    pairs = query.data.pairs
    estimate = Estimate.of_counts(pairs.unpaired, pairs.unpaired + len(pairs.by_record), query.data.alpha)
    return Bounded(estimate, estimate, counts_unseen=True)


def _coverage(experiment: Ledger, query: Query) -> Bounded:
    ledger = query.data.ledger or experiment
    return _ledger_share(ledger.processed, ledger.seen - ledger.not_sampled - ledger.pending, query, best=1)


def _loss_rate(experiment: Ledger, query: Query) -> Bounded:
    ledger = query.data.ledger or experiment
    return _ledger_share(
        ledger.enqueued - ledger.pending - ledger.processed, ledger.enqueued - ledger.pending, query, best=0
    )


def _ledger_share(part: int, whole: int, query: Query, best: int) -> Bounded:
    """Losses that may lie outside the window keep a limit from passing, but do not prove that it fails."""
    ends = sorted([part, part if query.data.ledger_exact else best * whole])
    lowest, highest = (Estimate.of_counts(each, whole, query.data.alpha) for each in ends)
    advice, caveat = "The store has no ledger of sampled requests.", "Its losses may lie inside the window or outside."
    return Bounded(lowest, highest, advice=advice, caveat=caveat, counts_unseen=True)
