"""Everything that a gate can require, by name, and what the evidence says of it."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from shadowlane.comparison.evidence import Evidence
from shadowlane.comparison.figures import SHARE, Estimate, Figure, Part, difference
from shadowlane.comparison.pairs import Clustered
from shadowlane.comparison.report import Doubt
from shadowlane.comparison.requirements import Requirement
from shadowlane.config import Config
from shadowlane.errors import ShadowlaneError
from shadowlane.ledger import Ledger
from shadowlane.stats.anytime import Bounds
from shadowlane.stats.bootstrap import Floats
from shadowlane.store.cards import is_lexical

_PARTS: tuple[Part, ...] = ("delta", "candidate", "primary")
_METRICS = ("faithfulness", "answer_relevance", "context_precision", "context_recall")
_RATES = ("failure_rate", "abstention_rate")
_DISAGREEMENTS = ("changed_output_rate", "changed_contexts_rate")
_PERCENTILE = re.compile(r"latency_ms\.p([1-9][0-9](?:\.[0-9]+)?)")

LATENCY = "latency_ms.p95"


class Reading(NamedTuple):
    """The mean with each unknown at its lowest, and at its highest. Without unknowns they are one estimate."""

    lowest: Estimate
    highest: Estimate
    doubts: Sequence[Doubt] = ()
    proxy: bool = False
    restated: Requirement | None = None  # The requirement as it is tested, where that differs.
    advice: str = "No pair has measured it."  # Said when there is no data.


Reader = Callable[[Evidence, Requirement], Reading]


def readers(ledger: Ledger, config: Config, comparisons: Iterable[Evidence]) -> dict[str, Reader]:
    metrics = {*_METRICS, *config.metrics, *(metric for each in comparisons for metric in each.metrics)}
    found: dict[str, Reader] = {}
    for metric in sorted(metrics - {"cost_usd"}):
        found |= {f"{metric}.{part}": partial(_metric, metric, part) for part in _PARTS}
        found[f"{metric}.coverage"] = partial(_metric_coverage, metric)
    for rate in _RATES:
        found[rate] = partial(_rate, rate, "candidate")
        found |= {f"{rate}.{part}": partial(_rate, rate, part) for part in ("delta", "primary")}
    for rate in _DISAGREEMENTS:
        found |= {rate: partial(_disagreement, rate), f"{rate}.excess": partial(_excess, rate)}
    sampled, settled = ledger.seen - ledger.not_sampled - ledger.pending, ledger.enqueued - ledger.pending
    return found | {
        LATENCY: _latency,
        "cost_usd.candidate": partial(_cost, "candidate"),
        "cost_usd.delta": partial(_cost, "delta"),
        "coverage": partial(_ledger_share, ledger.processed, sampled),
        "loss_rate": partial(_ledger_share, settled - ledger.processed, settled),
    }


def reader_name(requirement: Requirement) -> str:
    return LATENCY if _PERCENTILE.fullmatch(requirement.name) else requirement.name


def _plain(estimate: Estimate, doubts: Sequence[Doubt] = ()) -> Reading:
    return Reading(estimate, estimate, doubts)


def _metric(metric: str, part: Part, evidence: Evidence, _: Requirement) -> Reading:
    advice = "No pair has this score on both sides. Run `shadowlane score`; the context metrics need --references."
    if judged := evidence.metrics.get(metric):
        doubts: list[Doubt] = evidence.doubts_about(metric) if judged.figure.in_bounds else ["out_of_range"]
        reading = _plain(judged.figure.estimate(part, evidence.alpha), doubts)
        return reading._replace(proxy=is_lexical(judged.judges[0]), advice=advice)
    nothing = Estimate(Clustered(np.empty(0), 0), (-np.inf, np.inf), evidence.alpha)
    return _plain(nothing)._replace(advice=advice)


def _metric_coverage(metric: str, evidence: Evidence, _: Requirement) -> Reading:
    judged, pairs = evidence.metrics.get(metric), evidence.pairs
    scored = ~np.isnan(judged.primary.values + judged.candidate.values) if judged else np.zeros(len(pairs.keys))
    return _plain(Estimate(pairs.clustered(scored.astype(float)), SHARE, evidence.alpha))


def _rate(rate: str, part: Part, evidence: Evidence, _: Requirement) -> Reading:
    reading = _plain(evidence.rates[rate].estimate(part, evidence.alpha), _failing(evidence))
    return reading._replace(advice="No pair has measured it. Abstentions are found by `shadowlane score`.")


def _disagreement(rate: str, evidence: Evidence, _: Requirement) -> Reading:
    return _plain(evidence.disagreement(rate), _failing(evidence))


def _excess(rate: str, evidence: Evidence, _: Requirement) -> Reading:
    reading = _plain(evidence.against_control(rate)[1], _failing(evidence))
    return reading._replace(advice="It needs records that also have a run of a Candidate(..., control=True).")


def _latency(evidence: Evidence, requirement: Requirement) -> Reading:
    """A percentile has no bounds, so "p95 is at most 2000" is tested as "at most 5% of runs take longer"."""
    if requirement.at_least:
        raise ShadowlaneError(f"{requirement.text!r} asks for a slow candidate. Use <=.")
    runs = evidence.pairs.candidate
    slow = runs.latency_ms >= requirement.threshold if requirement.strict else runs.latency_ms > requirement.threshold
    # A run that failed gave no answer in time, and one that was stopped would have taken longer.
    slow = slow | runs.failed
    over = np.where(~slow & (np.isnan(runs.latency_ms) | runs.stopped), np.nan, slow)
    allowed = round(1 - float(requirement.name.partition(".p")[2]) / 100, 12)
    restated = Requirement(f"share over {requirement.threshold:g} ms <= {allowed:g}", "", False, False, allowed)
    return _with_unknowns(evidence, _filled(over, SHARE), SHARE)._replace(restated=restated)


def _cost(part: Part, evidence: Evidence, requirement: Requirement) -> Reading:
    if "cost_usd" not in evidence.config.metrics:
        raise ShadowlaneError(
            f"{requirement.text!r} needs a cap on what one run can cost. In the config file, write for example:\n"
            "[metrics.cost_usd]\nrange = [0, 0.50]"
        )
    pairs, bounds = evidence.pairs, evidence.config.metrics["cost_usd"].range
    spent = pairs.candidate.cost_usd
    primary = pairs.primary.cost_usd if part == "delta" else np.full(len(spent), bounds[0])
    in_bounds = Figure(pairs, primary, spent, bounds).in_bounds
    low, high = _filled(np.where(pairs.candidate.stopped, np.nan, spent), bounds)
    if part == "delta":
        least, most = _filled(primary, bounds)
        low, high, bounds = low - most, high - least, difference(bounds)
    reading = _with_unknowns(evidence, (low, high), bounds, in_bounds=in_bounds)
    return reading._replace(doubts=evidence.doubts if in_bounds else ["out_of_range"])


def _ledger_share(part: int, whole: int, evidence: Evidence, _: Requirement) -> Reading:
    estimate = Estimate.of_counts(part, whole, evidence.alpha)
    return _plain(estimate)._replace(advice="The store has no ledger of sampled requests.")


def _failing(evidence: Evidence) -> list[Doubt]:
    return [doubt for doubt in evidence.doubts if doubt == "fails_more"]


def _filled(values: Floats, bounds: Bounds) -> tuple[Floats, Floats]:
    return np.nan_to_num(values, nan=bounds[0]), np.nan_to_num(values, nan=bounds[1])


def _with_unknowns(
    evidence: Evidence, ends: tuple[Floats, Floats], bounds: Bounds, *, in_bounds: bool = True
) -> Reading:
    low, high = (Estimate(evidence.pairs.clustered(end), bounds, evidence.alpha, in_bounds=in_bounds) for end in ends)
    return Reading(low, high)
