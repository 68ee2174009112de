"""Every name that a requirement can have, and the bounds that a comparison's data put on each measure."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.estimates import NO_DATA, UNBOUNDED, Estimate, Figure, Part, difference
from shadowlane.analysis.fields import field_measures
from shadowlane.analysis.labels import LABEL_RATES
from shadowlane.analysis.measures import FAILURE_RATE, PERCENT, UNSAFE_RATE, Kind, Measure, of_kind
from shadowlane.analysis.pairs import SIDES
from shadowlane.analysis.pairwise import doubtful_ties
from shadowlane.analysis.trials import pass_hat_k, success_scores
from shadowlane.analysis.unknowns import (
    ENDED_EARLY,
    UNMEASURED,
    Extremes,
    ended_early,
    ends_of,
    extremes,
    filled,
    with_fewer_tries,
)
from shadowlane.config import Config
from shadowlane.config.judges import PREFERENCE
from shadowlane.errors import ShadowlaneError
from shadowlane.gate.bounded import Bounded, FindBounds, Query
from shadowlane.gate.ledger_bounds import coverage_bounds, loss_rate_bounds, unpaired_bounds
from shadowlane.gate.requirements import Requirement
from shadowlane.gate.review_bounds import label_bounds, outcome_bounds
from shadowlane.gate.trial_bounds import pass_hat_k_bounds, varied_writes_bounds
from shadowlane.ledger import Ledger
from shadowlane.report.format import count
from shadowlane.scoring.judge import METRICS
from shadowlane.stats.bootstrap import Floats

_PERCENTILE = re.compile(r"(.+)\.p([1-9][0-9](?:\.[0-9]+)?)")
_OUTCOME = re.compile(r"outcome\.(.+)\.(agreed|differed)")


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
            found |= {f"{metric}.pass^{k}": partial(pass_hat_k_bounds, metric, k) for k in ks}
    return found | {
        "unsafe_rate.uncleared": _uncleared,
        **{rate: partial(label_bounds, rate) for rate in LABEL_RATES},
        **{f"outcome.NAME.{part}": partial(outcome_bounds, part) for part in ("agreed", "differed")},
        "varied_writes_rate": varied_writes_bounds,
        "unpaired_rate": unpaired_bounds,
        **dict(_measures("time", "spend")),
        "coverage": partial(coverage_bounds, ledger),
        "loss_rate": partial(loss_rate_bounds, ledger),
    }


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
        dearest = np.fmax.reduce([np.fmax.reduce(measure.values(pairs, side), initial=0) for side in SIDES])
        cap = np.format_float_positional(2 * dearest or 0.5, 2, fractional=False, trim="-")
        basis = " This one is about twice the dearest run so far." if dearest else ""
        raise ShadowlaneError(
            f"{query.requirement.text!r} needs a cap on what one run can cost. A tight cap decides sooner, but a run "
            f"above it leaves no verdict.{basis} In the config file, write:\n"
            f"[metrics.{measure.name}]\nrange = [0, {cap}]"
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


def _agreement(tool: str, query: Query) -> Bounded:
    data = query.data
    agreed, early = data.pairs.agreement(tool), ended_early(data.pairs, query.limited)
    low, high = data.share(np.where(early, 0, agreed)), data.share(np.where(early & np.isnan(agreed), 1, agreed))
    return Bounded(low, high, caveat=ENDED_EARLY)
