"""One comparison's figures, as a pure function of its columns."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from shadowlane.comparison.evidence import Evidence
from shadowlane.comparison.metrics import disagreement, metric_result, rate
from shadowlane.comparison.pairs import Pairs
from shadowlane.comparison.report import Comparison, Latency, PerRequest, Sides, Spend
from shadowlane.comparison.slices import slices
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import mean

T = TypeVar("T")


def summarize(evidence: Evidence) -> Comparison:
    pairs = evidence.pairs
    first = pairs.first_trials
    latencies = _latencies(pairs)
    cost, cost_each = _spend(pairs, pairs.primary.cost_usd, pairs.candidate.cost_usd, float)
    read, read_each = _spend(pairs, pairs.primary.input_tokens, pairs.candidate.input_tokens, int)
    written, written_each = _spend(pairs, pairs.primary.output_tokens, pairs.candidate.output_tokens, int)
    return Comparison(
        primary=pairs.primary_variant.name,
        primary_version=pairs.primary_variant.version,
        candidate=pairs.candidate_variant.name,
        candidate_version=pairs.candidate_variant.version,
        control=pairs.control,
        pairs=len(first),
        evidence=pairs.evidence.counts(),
        runs=Sides(len(first), len(pairs.keys)),
        failures=Sides(int(pairs.primary.failed[first].sum()), int(pairs.candidate.failed.sum())),
        latency_ms=Sides(*map(_percentiles, latencies)),
        latency_pairs=Sides(*map(len, latencies)),
        cost_usd=cost,
        input_tokens=read,
        output_tokens=written,
        per_request=PerRequest(cost_each, read_each, written_each),
        metrics={name: metric_result(evidence, name) for name in evidence.metrics},
        rates={name: rate(figure, evidence.alpha) for name, figure in evidence.rates.items()},
        disagreements={name: disagreement(evidence, name) for name in pairs.disagreements},
        slices=slices(evidence),
    )


def _latencies(pairs: Pairs) -> list[Floats]:
    """From the first trial alone: an average of trials would trim the candidate's tail and not the primary's."""
    primary, candidate = pairs.primary, pairs.candidate
    succeeded = ~(primary.failed | primary.stopped | candidate.failed | candidate.stopped)
    rows = pairs.first_trials[succeeded[pairs.first_trials]]
    return [times[~np.isnan(times)] for times in (primary.latency_ms[rows], candidate.latency_ms[rows])]


def _percentiles(times: Floats) -> Latency:
    return Latency(*np.percentile(times, [50, 95]).tolist()) if len(times) else Latency(None, None)


def _spend(
    pairs: Pairs, primary: Floats, candidate: Floats, unit: Callable[[float], T]
) -> tuple[Sides[T | None], Sides[Spend]]:
    """Each side's total, and its mean for one request."""
    first = pairs.first_trials
    totals = [None if np.isnan(side).any() else unit(np.sort(side).sum()) for side in (primary[first], candidate)]
    each = [_per_request(primary[first], primary[first]), _per_request(candidate, pairs.by_record.means(candidate))]
    return Sides(*totals), Sides(*each)


def _per_request(runs: Floats, records: Floats) -> Spend:
    return Spend(mean(records[~np.isnan(records)]), int(np.count_nonzero(~np.isnan(runs))))
