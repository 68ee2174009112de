"""How much worse the candidate is than the primary in each pair, for each measure in which it can be worse."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.estimates import SHARE, difference
from shadowlane.analysis.findings.search import Search
from shadowlane.analysis.judge_checks import JudgeChecks
from shadowlane.analysis.measures import FAILURE_RATE, UNSAFE_RATE, Measure, of_kind
from shadowlane.analysis.pairs import SIDES, Mask, Pairs, Side
from shadowlane.analysis.unknowns import Limited, extremes, filled
from shadowlane.stats.anytime import ALPHA, Bounds
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import looked_up

COVERAGE = ".coverage"  # After a score's name, the share of runs that have that score.
MOST_TIMES = 10  # Latency and cost have no bound, so a pair counts as at most so many times slower or dearer.

_LEAST_TIMES = 1.1
_LEAST_MS = 10  # A pair whose latencies are closer counts as equal.
_LEAST_OF_RANGE = 0.01
_FOR_SCORES = 0.75  # Of the chance of a false finding. They are the noisiest, and what most users decide on.


class Harm(NamedTuple):
    """One measure, with a value for each record of a search. A higher value is worse, and NaN is unknown."""

    values: Floats
    least: Floats  # With each value that a verdict counts as missing at its best for the candidate.
    bounds: Bounds
    unit: Literal["points", "share", "relative"]
    floor: float = 0  # A mean up to this is no harm.
    slight: float = 0  # Two means that are closer than this are alike.


def searched(data: ComparisonData) -> dict[Measure, float]:
    """The measures that can show a harm, each with its part of the chance of a false finding."""
    pairs, checks = data.pairs, JudgeChecks(data)

    def usable(measure: Measure) -> bool:
        if measure.about_tools:
            return bool(pairs.tool_counts.runs)
        if any(np.isnan(measure.values(pairs, side)).all() for side in SIDES):
            return False
        if measure.kind != "score":
            return True
        check = checks.of(measure.name, pairs.metrics[measure.name].judge)
        return data.figure(measure).in_bounds and not (check and check.contradiction)

    scores = list(filter(usable, data.scores.values()))
    others = [*of_kind("rate"), UNSAFE_RATE, *(each for each in of_kind("time", "spend") if each.unknown)]
    weights = {each: 3.0 if each in (FAILURE_RATE, UNSAFE_RATE) else 1.0 for each in filter(usable, others)}
    weights |= {_coverage(each): 1 / len(scores) for each in scores}
    for_others = (1 - _FOR_SCORES if scores else 1) / max(1, sum(weights.values()))
    shares = {each: _FOR_SCORES / len(scores) for each in scores}
    shares |= {each: for_others * weight for each, weight in weights.items()}
    return {each: ALPHA * share for each, share in shares.items()}


def _coverage(score: Measure) -> Measure:
    """An answer that is too bad to be scored lowers no score. A run that ended early has other measures."""

    def applies(pairs: Pairs) -> Mask:
        return pairs.finished & score.applies(pairs)

    def values(pairs: Pairs, side: Side) -> Floats:
        return np.where(applies(pairs), ~np.isnan(score.values(pairs, side)), np.nan)

    return Measure(score.name + COVERAGE, "rate", values, applies=applies, higher_is_better=True)


def sides(data: ComparisonData, measure: Measure) -> tuple[Floats, Floats]:
    """The primary's and the candidate's values. For a disagreement, the control stands in for the primary."""
    pairs = data.pairs
    candidate = measure.values(pairs, "candidate")
    if measure.kind == "disagreement":
        if not data.control:
            return np.zeros(len(candidate)), candidate
        records, values = data.control.by_record, measure.values(data.control, "candidate")
        control = looked_up(pairs.by_record.codes, records.codes, records.means(values))
        return np.repeat(control, pairs.trial_counts), candidate
    primary = measure.values(pairs, "primary")
    if measure.kind in ("time", "spend"):  # A run that ended early did only a part of the work.
        return primary, np.where(measure.reported(pairs) & pairs.finished, candidate, np.nan)
    return primary, candidate


def harm(search: Search, measure: Measure, limited: Limited) -> Harm:
    found = _by_run(search.data, measure, limited)
    values = search.column(found.values)
    return found._replace(values=values, least=values if found.least is found.values else search.column(found.least))


def _by_run(data: ComparisonData, measure: Measure, limited: Limited) -> Harm:
    primary, candidate = sides(data, measure)
    if measure.kind in ("time", "spend"):
        most, floor = math.log(MOST_TIMES), math.log(_LEAST_TIMES)
        with np.errstate(divide="ignore", invalid="ignore"):
            values = np.log(candidate / primary).clip(-most, most)
        values[np.abs(candidate - primary) <= (_LEAST_MS if measure.kind == "time" else 0)] = 0
        return Harm(values, values, (-most, most), "relative", floor, floor)
    values = least = primary - candidate if measure.higher_is_better else candidate - primary
    if measure.kind == "disagreement":
        return Harm(values, values, difference(SHARE) if data.control else SHARE, "share")
    if np.isnan(values).any():
        found = extremes(measure, data.pairs, limited)
        low, high = (primary, primary) if found.missing is None else filled(primary, measure.range, found.missing)
        least = low - found.highest if measure.higher_is_better else found.lowest - high
    bounds = difference(measure.range)
    if measure.kind == "score":
        return Harm(values, least, bounds, "points", slight=_LEAST_OF_RANGE * bounds[1])
    return Harm(values, least, bounds, "share")


def as_delta(measure: Measure) -> Callable[[float], float]:
    """From a mean harm to the figure that a finding gives: candidate minus primary, or the relative change."""
    if measure.kind in ("time", "spend"):
        return math.expm1
    return lambda mean: -mean if measure.higher_is_better else mean
