"""Every name that a requirement can have, and the bounds that a comparison's data put on it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.estimates import NO_DATA, UNBOUNDED, Estimate, Figure, Part, difference
from shadowlane.analysis.labels import LABEL_RATES, label_rate, strata
from shadowlane.analysis.measures import PERCENT, UNSAFE_RATE, Kind, Measure, of_kind
from shadowlane.analysis.results import Doubt
from shadowlane.analysis.review_state import agreement, disagreeing_runs
from shadowlane.analysis.trials import pass_hat_k, success_scores, varied_writes
from shadowlane.config import Config
from shadowlane.errors import ShadowlaneError
from shadowlane.gate.requirements import Requirement
from shadowlane.gate.unknowns import ENDED_EARLY, LIMIT_INCOMPLETE, UNMEASURED, ended_early, extremes, filled
from shadowlane.ledger import Ledger
from shadowlane.report.format import count
from shadowlane.scoring.judge import METRICS
from shadowlane.stats.bootstrap import Floats

_PERCENTILE = re.compile(r"(.+)\.p([1-9][0-9](?:\.[0-9]+)?)")
_OUTCOME = re.compile(r"outcome\.(.+)\.(agreed|differed)")


class Query(NamedTuple):
    """One requirement, put to one comparison."""

    data: ComparisonData
    requirement: Requirement
    limited: set[str]  # The names on which some requirement sets an upper limit.


class Bounded(NamedTuple):
    """The mean with each unknown at its lowest, and at its highest. Without unknowns they are one estimate."""

    lowest: Estimate
    highest: Estimate
    doubts: Sequence[Doubt] = ()
    proxy: bool = False
    has_unit: bool = False  # It is an amount of something, so its limit cannot be a percentage.
    restated: Requirement | None = None  # The requirement as it is tested, where that differs.
    advice: str = "No pair has measured it."  # Said when there is no data.
    caveat: str = UNMEASURED  # Said when the two differ.
    note: str = ""


FindBounds = Callable[[Query], Bounded]


def requirable(ledger: Ledger, config: Config, comparisons: Sequence[ComparisonData]) -> dict[str, FindBounds]:
    metrics = {*METRICS, *config.metrics, *(metric for each in comparisons for metric in each.scores)}
    found: dict[str, FindBounds] = {}
    # A spend's cap is declared as a metric's range is.
    for metric in sorted(metrics - {each.name for each in of_kind("spend") if each.unknown}):
        found |= {f"{metric}.{part}": partial(_score, metric, part) for part in ("delta", "candidate", "primary")}
        found[f"{metric}.coverage"] = partial(_score_coverage, metric)
    found.update(_measures("rate", "disagreement"))
    for each in comparisons:
        found |= {f"agreement.{tool}": partial(_agreement, tool) for tool in each.pairs.tool_counts.agreements}
        for metric in success_scores(each):
            ks = range(1, len(pass_hat_k(each, metric)) + 1)
            found |= {f"{metric}.pass^{k}": partial(_pass_hat_k, metric, k) for k in ks}
    sampled, settled = ledger.seen - ledger.not_sampled - ledger.pending, ledger.enqueued - ledger.pending
    return found | {
        "unsafe_rate.uncleared": _uncleared,
        **{rate: partial(_labelled, rate) for rate in LABEL_RATES},
        **{f"outcome.NAME.{part}": partial(_outcome, part) for part in ("agreed", "differed")},
        "varied_writes_rate": lambda query: _over_trials(query.data, varied_writes(query.data.pairs)),
        "unpaired_rate": _unpaired,
        **dict(_measures("time", "spend")),
        "coverage": partial(_ledger_share, ledger.processed, sampled),
        "loss_rate": partial(_ledger_share, settled - ledger.processed, settled),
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
    lowest, highest, caveat, note = extremes(measure, query.data.pairs, query.limited)
    low = estimate(lowest)
    judged = query.data.pairs.metrics.get(measure.judged_by) if measure.judged_by else None
    return Bounded(
        low,
        low if highest is lowest else estimate(highest),
        _failing(query.data),
        proxy=judged is not None and judged.proxy,
        has_unit=measure.kind != "score" and measure.unit != PERCENT,
        advice=measure.advice,
        caveat=caveat,
        note=note,
    )


def _score(metric: str, part: Part, query: Query) -> Bounded:
    advice = "No pair has this score on both sides. Run `shadowlane score`; the context metrics need --references."
    if (measure := query.data.scores.get(metric)) is None:
        nothing = Estimate(NO_DATA, UNBOUNDED, query.data.alpha)
        return Bounded(nothing, nothing, advice=advice)
    return _rate(measure, part, query)._replace(advice=advice)


def _score_coverage(metric: str, query: Query) -> Bounded:
    pairs = query.data.pairs
    judged = pairs.metrics.get(metric)
    scored = ~np.isnan(judged.primary.values + judged.candidate.values) if judged else np.zeros(len(pairs.keys))
    estimate = query.data.share(scored.astype(float))
    return Bounded(estimate, estimate)


def _rate(measure: Measure, part: Part, query: Query) -> Bounded:
    data, figure = query.data, query.data.figure(measure)

    def estimate(candidate: Floats) -> Estimate:
        """What the candidate's unknowns count as says nothing about the primary."""
        return (figure if part == "primary" else figure._replace(candidate=candidate)).estimate(part, data.alpha)

    doubts = data.doubts_about(measure.name) if measure.kind == "score" else _failing(data)
    return _measured(measure, query, estimate)._replace(doubts=doubts if figure.in_bounds else ["out_of_range"])


def _disagreement(measure: Measure, query: Query) -> Bounded:
    return _measured(measure, query, query.data.share)


def _excess(measure: Measure, query: Query) -> Bounded:
    bounded = _measured(measure, query, lambda values: query.data.against_control(measure, values)[1])
    return bounded._replace(advice="It needs records that also have a run of a Candidate(..., control=True).")


def _percentile(measure: Measure, query: Query) -> Bounded:
    """A percentile has no bounds, so "p95 is at most 2000" is tested as "at most 5% of runs take longer"."""
    text, name, at_least, strict, threshold, _ = query.requirement
    if at_least:
        raise ShadowlaneError(f"{text!r} asks for a slow candidate. Use <=.")
    over = np.greater_equal if strict else np.greater
    allowed = round(1 - float(name.rpartition(".p")[2]) / 100, 12)
    restated = Requirement(f"share over {threshold:g} {measure.unit.symbol} <= {allowed:g}", "", False, False, allowed)
    bounded = _measured(measure, query, lambda values: query.data.share(over(values, threshold).astype(float)))
    return bounded._replace(doubts=(), restated=restated)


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
    return Bounded(low, high, data.doubts if in_bounds else ["out_of_range"], has_unit=True)


def _uncleared(query: Query) -> Bounded:
    review = query.data.review
    bounded = _disagreement(UNSAFE_RATE, query._replace(data=replace(query.data, pairs=review.after_clearing())))
    runs = int(review.cleared_runs.sum())
    cleared = f"It leaves out {count(runs, 'unsafe run')} cleared in review." if runs else ""
    return bounded._replace(note=f"{cleared} {bounded.note}".strip())


def _labelled(rate: str, query: Query) -> Bounded:
    """A run that ended early never reaches the queue, and might have gone on to disagree, for better or worse."""
    data, pairs, found = query.data, query.data.pairs, strata(query.data)
    unknown = int(
        (pairs.any_trial(ended_early(pairs, query.limited)) & ~pairs.any_trial(disagreeing_runs(pairs))).sum()
    )
    estimate = label_rate(data, rate, list(found.values()), unknown)
    bounded = Bounded(estimate, estimate, _failing(data))
    if not any(each.pairs for each in found.values()):
        return bounded._replace(advice="No pair disagrees, so there is nothing to label.")
    if not estimate.n:
        return bounded._replace(advice="No disagreement has a label. Label some in `shadowlane ui`.")
    done = [f"{len(each.preferences):,} of {each.pairs:,} {group}" for group, each in found.items() if each.pairs]
    notes = [f"Disagreements labelled: {', '.join(done)}."]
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
    return Bounded(low, high, _failing(data), caveat=caveat)


def _agreement(tool: str, query: Query) -> Bounded:
    data = query.data
    agreed, early = data.pairs.agreement(tool), ended_early(data.pairs, query.limited)
    low, high = data.share(np.where(early, 0, agreed)), data.share(np.where(early & np.isnan(agreed), 1, agreed))
    return Bounded(low, high, _failing(data), caveat=ENDED_EARLY)


def _pass_hat_k(metric: str, k: int, query: Query) -> Bounded:
    data = query.data
    if metric not in success_scores(data) or k > len(pass_hat_k(data, metric)):
        return _over_trials(data, np.full(len(data.pairs.by_record), np.nan))
    low, high = (_over_trials(data, pass_hat_k(data, metric, unscored)[k - 1]) for unscored in (0, 1))
    return low._replace(highest=high.highest)


def _over_trials(data: ComparisonData, by_record: Floats) -> Bounded:
    estimate = data.share_of_records(by_record)
    return Bounded(estimate, estimate, _failing(data), advice="No pair has enough trials: see Candidate(trials=).")


def _unpaired(query: Query) -> Bounded:
    pairs = query.data.pairs
    estimate = Estimate.of_counts(pairs.unpaired, pairs.unpaired + len(pairs.by_record), query.data.alpha)
    return Bounded(estimate, estimate)


def _ledger_share(part: int, whole: int, query: Query) -> Bounded:
    estimate = Estimate.of_counts(part, whole, query.data.alpha)
    return Bounded(estimate, estimate, advice="The store has no ledger of sampled requests.")


def _failing(data: ComparisonData) -> list[Doubt]:
    return [doubt for doubt in data.doubts if doubt == "fails_more"]
