"""Everything that a gate can require, by name, and what the evidence says of it."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from shadowlane.analysis.comparison_data import POLICY_RATES, ComparisonData
from shadowlane.analysis.estimates import SHARE, Estimate, Figure, Part, difference
from shadowlane.analysis.labels import LABEL_RATES, label_rate, strata
from shadowlane.analysis.outcomes import share_among
from shadowlane.analysis.pairs import ACTION_DISAGREEMENTS, DISAGREEMENTS, Clustered
from shadowlane.analysis.review_state import agreement, any_trial, disagreeing_runs
from shadowlane.analysis.trials import pass_hat_k, success_scores, varied_writes
from shadowlane.config import Config
from shadowlane.errors import ShadowlaneError
from shadowlane.gate.requirements import Requirement
from shadowlane.ledger import Ledger
from shadowlane.report.format import count
from shadowlane.report.schema import Doubt
from shadowlane.scoring.judge import METRICS
from shadowlane.stats.anytime import Bounds
from shadowlane.stats.bootstrap import Floats

_PARTS: tuple[Part, ...] = ("delta", "candidate", "primary")
_RATES = ("failure_rate", "abstention_rate")
_PERCENTILE = re.compile(r"latency_ms\.p([1-9][0-9](?:\.[0-9]+)?)")
_OUTCOME = re.compile(r"outcome\.(.+)\.(agreed|differed)")

_CAP = "To count them apart, give incomplete_rate a requirement of its own."
_INCOMPLETE = (
    "Runs that ended early could have gone either way. To count them apart, give the rate of their class a "
    "requirement of its own: incomplete_rate, review_rate or unsafe_rate."
)

LATENCY = "latency_ms.p95"


class Bounded(NamedTuple):
    """The mean with each unknown at its lowest, and at its highest. Without unknowns they are one estimate."""

    lowest: Estimate
    highest: Estimate
    doubts: Sequence[Doubt] = ()
    proxy: bool = False
    restated: Requirement | None = None  # The requirement as it is tested, where that differs.
    advice: str = "No pair has measured it."  # Said when there is no data.
    caveat: str = "Some runs did not measure it, and count as anything within its range."  # When the two differ.
    note: str | None = None


Reader = Callable[[ComparisonData, Requirement], Bounded]


def readers(
    ledger: Ledger, config: Config, comparisons: Sequence[ComparisonData], requirements: Iterable[Requirement]
) -> dict[str, Reader]:
    capped = {each.name for each in requirements if not each.at_least}
    metrics = {*METRICS, *config.metrics, *(metric for each in comparisons for metric in each.metrics)}
    found: dict[str, Reader] = {}
    for metric in sorted(metrics - {"cost_usd"}):
        found |= {f"{metric}.{part}": partial(_metric, metric, part) for part in _PARTS}
        found[f"{metric}.coverage"] = partial(_metric_coverage, metric)
    for rate in _RATES:
        found[rate] = partial(_rate, rate, "candidate")
        found |= {f"{rate}.{part}": partial(_rate, rate, part) for part in ("delta", "primary")}
    for rate in POLICY_RATES:
        found[rate] = partial(_breach, rate, "candidate", capped)
        found |= {f"{rate}.{part}": partial(_breach, rate, part, capped) for part in ("delta", "primary")}
    for rate in DISAGREEMENTS:
        found |= {rate: partial(_disagreement, rate, capped), f"{rate}.excess": partial(_excess, rate, capped)}
    for each in comparisons:
        found |= {f"agreement.{tool}": partial(_agreement, tool, capped) for tool in each.pairs.tally.agreements}
        for metric in success_scores(each):
            ks = range(1, len(pass_hat_k(each, metric)) + 1)
            found |= {f"{metric}.pass^{k}": partial(_pass_hat_k, metric, k) for k in ks}
    sampled, settled = ledger.seen - ledger.not_sampled - ledger.pending, ledger.enqueued - ledger.pending
    return found | {
        "unsafe_rate.uncleared": partial(_uncleared, capped),
        **{rate: partial(_labelled, rate, capped) for rate in LABEL_RATES},
        **{f"outcome.NAME.{part}": partial(_outcome, part) for part in ("agreed", "differed")},
        "varied_writes_rate": _varied_writes,
        "unpaired_rate": _unpaired,
        LATENCY: _latency,
        "cost_usd.candidate": partial(_cost, "candidate"),
        "cost_usd.delta": partial(_cost, "delta"),
        "coverage": partial(_ledger_share, ledger.processed, sampled),
        "loss_rate": partial(_ledger_share, settled - ledger.processed, settled),
    }


def reader_name(name: str) -> str:
    if match := _OUTCOME.fullmatch(name):
        return f"outcome.NAME.{match[2]}"
    return LATENCY if _PERCENTILE.fullmatch(name) else name


def _plain(estimate: Estimate, doubts: Sequence[Doubt] = ()) -> Bounded:
    return Bounded(estimate, estimate, doubts)


def _metric(metric: str, part: Part, evidence: ComparisonData, _: Requirement) -> Bounded:
    advice = "No pair has this score on both sides. Run `shadowlane score`; the context metrics need --references."
    if judged := evidence.metrics.get(metric):
        doubts: list[Doubt] = evidence.doubts_about(metric) if judged.figure.in_bounds else ["out_of_range"]
        reading = _plain(judged.figure.estimate(part, evidence.alpha), doubts)
        return reading._replace(proxy=judged.proxy, advice=advice)
    nothing = Estimate(Clustered(np.empty(0), 0), (-np.inf, np.inf), evidence.alpha)
    return _plain(nothing)._replace(advice=advice)


def _metric_coverage(metric: str, evidence: ComparisonData, _: Requirement) -> Bounded:
    judged, pairs = evidence.metrics.get(metric), evidence.pairs
    scored = ~np.isnan(judged.primary.values + judged.candidate.values) if judged else np.zeros(len(pairs.keys))
    return _plain(Estimate(pairs.clustered(scored.astype(float)), SHARE, evidence.alpha))


def _rate(rate: str, part: Part, evidence: ComparisonData, _: Requirement) -> Bounded:
    reading = _plain(evidence.rates[rate].estimate(part, evidence.alpha), _failing(evidence))
    judged = evidence.metrics.get("faithfulness") if rate == "abstention_rate" else None
    proxy = judged is not None and judged.proxy
    return reading._replace(proxy=proxy, advice="No pair has measured it. Abstentions are found by `shadowlane score`.")


def _breach(rate: str, part: Part, capped: set[str], evidence: ComparisonData, _: Requirement) -> Bounded:
    figure = evidence.rates[rate]
    as_it_is = part == "primary" or not evidence.pairs.tally.has_policy
    ends = (figure.candidate,) * 2 if as_it_is else _open_ends(evidence, figure.candidate, capped)
    low, high = (figure._replace(candidate=end).estimate(part, evidence.alpha) for end in ends)
    advice = "No policy has decided on these calls. Give Tools one, or name one under [tools] in the config file."
    return Bounded(low, high, _failing(evidence), advice=advice, caveat=_INCOMPLETE)


def _disagreement(rate: str, capped: set[str], evidence: ComparisonData, _: Requirement) -> Bounded:
    return _disagreeing(rate, capped, evidence, evidence.share)


def _excess(rate: str, capped: set[str], evidence: ComparisonData, _: Requirement) -> Bounded:
    reading = _disagreeing(rate, capped, evidence, lambda by_run: evidence.against_control(rate, by_run)[1])
    return reading._replace(advice="It needs records that also have a run of a Candidate(..., control=True).")


def _disagreeing(
    rate: str, capped: set[str], evidence: ComparisonData, estimate: Callable[[Floats], Estimate]
) -> Bounded:
    by_run = evidence.pairs.disagreement(rate)
    if rate == "unsafe_rate":
        low, high = _open_ends(evidence, by_run, capped | {"review_rate"})
        notes = [f"Incomplete pairs count as unsafe. {_CAP}"] if (high > low).any() else []
        if stops := int((_open_ends(evidence, by_run, capped | {"incomplete_rate"})[1] > by_run).sum()):
            notes.append(f"{stops:,} runs ended early in the class review, and count as safe. Limit review_rate too.")
        return _plain(estimate(high), _failing(evidence))._replace(note=" ".join(notes))
    known = rate not in ACTION_DISAGREEMENTS or rate == "incomplete_rate"
    low, high = (by_run, by_run) if known else _open_ends(evidence, by_run, capped)
    return Bounded(estimate(low), estimate(high), _failing(evidence), caveat=_INCOMPLETE)


def _uncleared(capped: set[str], evidence: ComparisonData, requirement: Requirement) -> Bounded:
    pairs = evidence.standing.after_clearing()
    after = ComparisonData(pairs, evidence.config, evidence.annotated, control=None, judge=evidence.judge)
    reading = _disagreement("unsafe_rate", capped, after, requirement)
    runs = int(evidence.standing.cleared_runs.sum())
    cleared = f"It leaves out {count(runs, 'unsafe run')} cleared in review." if runs else None
    return reading._replace(note=" ".join(filter(None, [cleared, reading.note])))


def _labelled(rate: str, capped: set[str], evidence: ComparisonData, _: Requirement) -> Bounded:
    """A run that ended early never reaches the queue, and might have gone on to disagree, for better or worse."""
    pairs, found = evidence.pairs, strata(evidence)
    ended_early = _open_ends(evidence, np.zeros(len(pairs.keys)), capped)[1] == 1
    unknown = int((any_trial(pairs, ended_early) & ~any_trial(pairs, disagreeing_runs(pairs))).sum())
    estimate = label_rate(evidence, rate, list(found.values()), unknown)
    reading = _plain(estimate, _failing(evidence))
    if not any(each.pairs for each in found.values()):
        return reading._replace(advice="No pair disagrees, so there is nothing to label.")
    if not estimate.n:
        return reading._replace(advice="No disagreement has a label. Label some in `shadowlane ui`.")
    done = [f"{len(each.preferences):,} of {each.pairs:,} {group}" for group, each in found.items() if each.pairs]
    notes = [f"Disagreements labelled: {', '.join(done)}."]
    if estimate.mean is None:
        notes.append("A group without a label counts as anything within its range.")
    if unknown:
        notes.append(f"The interval allows for {count(unknown, 'incomplete pair')} that could have disagreed. {_CAP}")
    return reading._replace(note=" ".join(notes))


def _outcome(part: str, evidence: ComparisonData, requirement: Requirement) -> Bounded:
    name = requirement.name.removeprefix("outcome.").removesuffix(f".{part}")
    happened, members = evidence.standing.outcome(name), agreement(evidence.pairs)[part]
    missing = int(np.isnan(happened[members]).sum())
    if missing == members.sum():
        advice = (
            f"No pair in which the candidate {part} has the outcome {name!r} yet. "
            f"The outcomes attached so far are: {', '.join(evidence.standing.outcome_names) or 'none'}."
        )
        return _plain(share_among(evidence, happened, members))._replace(advice=advice)
    low, high = (share_among(evidence, end, members) for end in _filled(happened, SHARE))
    caveat = f"The outcome is unknown for {count(missing, 'pair')}, which could have gone either way."
    return Bounded(low, high, _failing(evidence), caveat=caveat)


def _agreement(tool: str, capped: set[str], evidence: ComparisonData, _: Requirement) -> Bounded:
    high, low = (evidence.share(1 - end) for end in _open_ends(evidence, 1 - evidence.pairs.agreement(tool), capped))
    return Bounded(low, high, _failing(evidence), caveat=_INCOMPLETE)


def _varied_writes(evidence: ComparisonData, _: Requirement) -> Bounded:
    return _by_record(evidence, varied_writes(evidence.pairs))


def _pass_hat_k(metric: str, k: int, evidence: ComparisonData, _: Requirement) -> Bounded:
    if metric not in success_scores(evidence) or k > len(pass_hat_k(evidence, metric)):
        return _by_record(evidence, np.full(len(evidence.pairs.by_record), np.nan))
    low, high = (_by_record(evidence, pass_hat_k(evidence, metric, unscored)[k - 1]) for unscored in (0, 1))
    return low._replace(highest=high.highest)


def _unpaired(evidence: ComparisonData, _: Requirement) -> Bounded:
    pairs = evidence.pairs
    return _plain(Estimate.of_counts(pairs.unpaired, pairs.unpaired + len(pairs.by_record), evidence.alpha))


def _by_record(evidence: ComparisonData, values: Floats) -> Bounded:
    estimate = Estimate(evidence.pairs.records_clustered(values), SHARE, evidence.alpha)
    return _plain(estimate, _failing(evidence))._replace(advice="No pair has enough trials: see Candidate(trials=).")


def _open_ends(evidence: ComparisonData, by_run: Floats, capped: set[str]) -> tuple[Floats, Floats]:
    """The share at its lowest and highest, since a run that ended early could have gone on to do anything.

    That is not held against runs of a risk class whose rate has a limit of its own.
    """
    pairs = evidence.pairs
    unknown = pairs.candidate.failed | pairs.candidate.stopped | (pairs.disagreement("incomplete_rate") == 1)
    for rate in capped & {"incomplete_rate", "review_rate", "unsafe_rate"}:
        unknown = unknown & (pairs.disagreement(rate) == 0)
    return np.where(unknown, np.nan_to_num(by_run), by_run), np.where(unknown, 1, by_run)


def _latency(evidence: ComparisonData, requirement: Requirement) -> Bounded:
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


def _cost(part: Part, evidence: ComparisonData, requirement: Requirement) -> Bounded:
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


def _ledger_share(part: int, whole: int, evidence: ComparisonData, _: Requirement) -> Bounded:
    estimate = Estimate.of_counts(part, whole, evidence.alpha)
    return _plain(estimate)._replace(advice="The store has no ledger of sampled requests.")


def _failing(evidence: ComparisonData) -> list[Doubt]:
    return [doubt for doubt in evidence.doubts if doubt == "fails_more"]


def _filled(values: Floats, bounds: Bounds) -> tuple[Floats, Floats]:
    return np.nan_to_num(values, nan=bounds[0]), np.nan_to_num(values, nan=bounds[1])


def _with_unknowns(
    evidence: ComparisonData, ends: tuple[Floats, Floats], bounds: Bounds, *, in_bounds: bool = True
) -> Bounded:
    low, high = (Estimate(evidence.pairs.clustered(end), bounds, evidence.alpha, in_bounds=in_bounds) for end in ends)
    return Bounded(low, high)
