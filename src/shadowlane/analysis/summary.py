"""One comparison's figures, as a pure function of its columns."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from shadowlane.analysis import tool_call_summary as conduct
from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.labels import labels
from shadowlane.analysis.metrics import disagreement, metric_result, rate
from shadowlane.analysis.outcomes import outcomes
from shadowlane.analysis.pairs import DISAGREEMENTS, Fetch, Pairs, Runs
from shadowlane.analysis.slices import slices
from shadowlane.report.schema import Comparison, Latency, PerRequest, Sides, Spend, StoppedSpend
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import mean

T = TypeVar("T")


def summarize(evidence: ComparisonData, worst: int, fetch: Fetch) -> Comparison:
    pairs = evidence.pairs
    first = pairs.first_trials
    timed = [times[~np.isnan(times)] for times in latencies(pairs)]
    # A stopped run did part of the work, so its spend is not set against the primary's whole run.
    stopped = pairs.candidate.take(pairs.candidate.stopped)
    whole = pairs.take(~pairs.candidate.stopped) if len(stopped.failed) else pairs
    cost, cost_each = _spend(whole, whole.primary.cost_usd, whole.candidate.cost_usd, float)
    read, read_each = _spend(whole, whole.primary.input_tokens, whole.candidate.input_tokens, int)
    written, written_each = _spend(whole, whole.primary.output_tokens, whole.candidate.output_tokens, int)
    return Comparison(
        primary=pairs.primary_variant.name,
        primary_version=pairs.primary_variant.version,
        candidate=pairs.candidate_variant.name,
        candidate_version=pairs.candidate_variant.version,
        control=pairs.control,
        pairs=len(first),
        clusters=pairs.cluster_count,
        unpaired=pairs.unpaired,
        evidence=pairs.evidence.counts(),
        redacted_runs=int(pairs.candidate.saw_redacted.sum()),
        altered_runs=int(pairs.candidate.altered.sum()),
        runs=Sides(len(first), len(pairs.keys)),
        failures=Sides(int(pairs.primary.failed[first].sum()), int(pairs.candidate.failed.sum())),
        latency_ms=Sides(*map(_percentiles, timed)),
        latency_pairs=Sides(*map(len, timed)),
        cost_usd=cost,
        input_tokens=read,
        output_tokens=written,
        per_request=PerRequest(cost_each, read_each, written_each),
        stopped=_stopped(stopped) if len(stopped.failed) else None,
        metrics={name: metric_result(evidence, name) for name in evidence.metrics},
        rates={name: rate(figure, evidence.alpha) for name, figure in evidence.rates.items()},
        disagreements={name: disagreement(evidence, name) for name in DISAGREEMENTS},
        decisions=conduct.decisions(pairs),
        cleared=int(evidence.standing.cleared.sum()),
        labels=labels(evidence),
        outcomes=outcomes(evidence),
        tools=conduct.tool_use(evidence),
        trials=conduct.trials(evidence),
        worst_pairs=conduct.worst_pairs(pairs, worst, fetch),
        slices=slices(evidence),
    )


def latencies(pairs: Pairs) -> list[Floats]:
    """From the first trial alone: an average of trials would trim the candidate's tail and not the primary's."""
    primary, candidate = pairs.primary, pairs.candidate
    succeeded = ~(primary.failed | primary.stopped | candidate.failed | candidate.stopped)
    # A model candidate runs no retriever and no tool, so it is set against the primary's model calls alone.
    alone = pairs.evidence.among("no_code") & ~np.isnan(primary.model_ms)
    theirs = np.where(alone, primary.model_ms, primary.latency_ms)
    return [np.where(succeeded, times, np.nan)[pairs.first_trials] for times in (theirs, candidate.latency_ms)]


def _percentiles(times: Floats) -> Latency:
    return Latency(*np.percentile(times, [50, 95]).tolist()) if len(times) else Latency(None, None)


def _spend(
    pairs: Pairs, primary: Floats, candidate: Floats, unit: Callable[[float], T]
) -> tuple[Sides[T | None], Sides[Spend]]:
    """Each side's total, and its mean for one request."""
    first = pairs.first_trials
    totals = [_total(side, unit) for side in (primary[first], candidate)]
    each = [_per_request(primary[first], primary[first]), _per_request(candidate, pairs.by_record.means(candidate))]
    return Sides(*totals), Sides(*each)


def _per_request(runs: Floats, records: Floats) -> Spend:
    measured = runs[~np.isnan(runs)]
    spread = _percentiles(measured)
    return Spend(mean(records[~np.isnan(records)]), spread.p50, spread.p95, len(measured), len(runs))


def _total(amounts: Floats, unit: Callable[[float], T]) -> T | None:
    return unit(np.sort(amounts).sum()) if len(amounts) and not np.isnan(amounts).any() else None


def _stopped(runs: Runs) -> StoppedSpend:
    tokens = _total(runs.input_tokens, int), _total(runs.output_tokens, int)
    return StoppedSpend(len(runs.failed), _total(runs.cost_usd, float), *tokens)
