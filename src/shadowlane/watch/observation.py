"""What one round sees of an experiment. Nothing here holds text from a request, so any of it may be sent out."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.experiment import ExperimentData
from shadowlane.analysis.findings.listed import findings
from shadowlane.analysis.input_traits import LENGTHS, TURNS
from shadowlane.analysis.missing import set_up_fault
from shadowlane.analysis.pairs import NO_CODE, Variant
from shadowlane.analysis.results import SINCE, Finding
from shadowlane.analysis.tool_call_summary import decisions
from shadowlane.gate.gate import Checked, Gate, Result
from shadowlane.gate.units import figures_of
from shadowlane.running.pauses import by_watch
from shadowlane.store.process import Process

LATEST_RUNS = 20
_USUAL_SECONDS = 8 * 86_400  # It takes in the last weekend.
_FEWEST_RECORDS = 20


class CandidateState(NamedTuple):
    """The newest version of one candidate, against every version of the primary."""

    variant: Variant
    pairs: int
    result: Result | None  # None without a gate.
    unmet: list[str]  # The requirements that gave that result, with their figures.
    findings: list[Finding]
    unsafe: int  # The pairs that nobody has cleared.
    latest_runs: int
    latest_failures: int
    error_type: str | None  # The commonest in those.


class Traffic(NamedTuple):
    last_record: float
    longest_gap: float  # In seconds, between two records of the days before that.


def candidate_states(data: ExperimentData, gate: Gate | None) -> list[CandidateState]:
    comparisons: defaultdict[Variant, list[ComparisonData]] = defaultdict(list)
    for each in data.comparisons:
        if each.pairs.newest and not each.pairs.control:
            comparisons[each.pairs.candidate_variant].append(each)
    checked = gate.comparisons if gate else []
    return [
        _state(variant, its, [each for each in checked if (each.candidate, each.candidate_version) == variant])
        for variant, its in comparisons.items()
    ]


def traffic_of(data: ExperimentData) -> Traffic | None:
    """None if too few requests were captured to tell what is usual."""
    live = [each.pairs.times[~each.pairs.evidence.among("imported")] for each in data.comparisons]
    times = np.unique(np.concatenate([np.empty(0), *live]))
    times = times[np.isfinite(times)]
    if len(times) < _FEWEST_RECORDS or not data.ledger.seen:
        return None
    first = min(int(times.searchsorted(times[-1] - _USUAL_SECONDS)), len(times) - _FEWEST_RECORDS)
    return Traffic(float(times[-1]), float(np.diff(times[first:]).max()))


def halted_candidates(processes: Sequence[Process]) -> set[str | None]:
    """Those that have paused by themselves, or None for a halt of them all. The messages may quote a server."""
    messages = {each.halted for each in processes if each.state == "running"} | {set_up_fault(processes)}
    names = {ran.name for each in processes for ran in each.candidates}
    found: set[str | None] = set()
    for message in filter(None, messages):
        for name in names:  # A pause by `watch` has an event of its own.
            message = message.replace(by_watch(name).message, "")
        if message.strip():
            found.update([name for name in names if repr(name) in message] or [None])
    return found


def _state(variant: Variant, comparisons: list[ComparisonData], checked: list[Checked]) -> CandidateState:
    results = {each.result for each in checked}
    result: Result = "fail" if "fail" in results else "pass" if results == {"pass"} else "undecided"
    unmet = [
        f"{check.requirement} is "
        + (f"at {figures_of(check.requirement, check.value, check.anytime_interval)}" if check.n else "not measured")
        for each in checked
        for check in each.checks
        if check.result == result != "pass"
    ]
    runs = sorted(
        (int(pairs.keys[row]), bool(pairs.candidate.failed[row]), _error_type(each, row))
        for each in comparisons
        for pairs in [each.pairs]
        for row in range(len(pairs.keys))[-LATEST_RUNS:]
    )[-LATEST_RUNS:]
    errors = Counter(error_type for _, failed, error_type in runs if failed)
    return CandidateState(
        variant,
        sum(len(each.pairs.first_trials) for each in comparisons),
        result if checked else None,
        unmet,
        [found.replace(where=_public(found.where), examples=[]) for each in comparisons for found in findings(each)],
        sum(decisions(each.pairs).unsafe - int(each.review.cleared.sum()) for each in comparisons),
        len(runs),
        errors.total(),
        max(errors, key=errors.__getitem__, default="") or None,
    )


def _error_type(data: ComparisonData, row: int) -> str:
    """An imported run can have any text as its type, so only what reads as the name of a class is given."""
    codes, names = data.pairs.error_types
    name = "" if codes[row] == NO_CODE else str(names[codes[row]])
    return name if re.fullmatch(r"HTTP\d{3}|[A-Z][A-Za-z]{0,50}(Error|Exception|Timeout)", name) else ""


def _public(where: Mapping[str, str | None]) -> dict[str, str | None]:
    """A slice stays named only if its values are ours. A user's tag can take the name of a trait."""

    def is_ours(name: str, value: str | None) -> bool:
        if name == "language":
            return bool(re.fullmatch("[a-z]{2}", value or ""))
        return name == SINCE or value in {"length": LENGTHS, "turns": TURNS}.get(name, ())

    return dict(where) if all(is_ours(*each) for each in where.items()) else {}
