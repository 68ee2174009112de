"""What was not seen could have been anything within a measure's range. This module says what that leaves possible.

A gap is one kind of missing evidence. It stays open until a requirement limits it, which the report never does.
"""

import re
from collections.abc import Set
from typing import NamedTuple

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.estimates import Estimate, Figure, Part
from shadowlane.analysis.measures import Measure, Unknown
from shadowlane.analysis.pairs import Mask, Pairs
from shadowlane.analysis.results import Gap
from shadowlane.llm.wire.errors import is_temporary
from shadowlane.stats.anytime import Bounds
from shadowlane.stats.bootstrap import Floats

Limited = Set[str]  # The names on which some requirement sets a limit: a lower one for a coverage, else an upper one.

LIMIT_INCOMPLETE = "To accept some, add a limit such as --require 'incomplete_rate <= 5%'."
ENDED_EARLY = (
    "Runs that ended early could have gone either way. To accept some, limit the rate of their risk class "
    "(incomplete_rate, review_rate or unsafe_rate), such as with --require 'incomplete_rate <= 5%'."
)
UNMEASURED = "Some runs did not measure it, and count as anything within its range."

_HTTP_ERROR = re.compile(r"HTTP(\d{3})")
_NETWORK_ERROR = re.compile(r"\w*(Connect|Timeout|Protocol|Read)\w*")
_FAILURE_LIMITS = frozenset({"failure_rate", "failure_rate.delta"})


class Extremes(NamedTuple):
    """The lowest and the highest value that each of the candidate's runs could have. A known one is both."""

    lowest: Floats
    highest: Floats
    missing: Mask | None = None  # The rows in an open gap, where an unknown value of the primary's is anything too.
    gaps: dict[Gap, int] = {}  # How many rows each open gap has.
    caveat: str = ""  # Why the two differ, where no gap says so.
    note: str = ""


def unseen_requests(data: ComparisonData, limited: Limited) -> dict[Gap, int]:
    """The open gaps of requests that have no pair at all."""
    counts: dict[Gap, int] = {
        "excluded": 0 if "coverage" in limited else sum(data.missing.excluded.values()),
        "lost": 0 if limited & {"coverage", "loss_rate"} else sum(data.missing.lost.values()),
        "pending": data.missing.pending,  # No limit counts these, so none accepts them.
        "unpaired": 0 if "unpaired_rate" in limited else data.pairs.unpaired,
    }
    return {gap: count for gap, count in counts.items() if count}


def extremes(measure: Measure, pairs: Pairs, limited: Limited, part: Part = "delta") -> Extremes:
    values, runs, (bottom, top) = measure.values(pairs, "candidate"), pairs.candidate, measure.range
    match measure.unknown:
        case Unknown.ANYTHING_IF_ENDED_EARLY:
            early = ended_early(pairs, limited)
            lowest = np.where(early & np.isnan(values), bottom, values)
            return Extremes(lowest, np.where(early, top, values), caveat=ENDED_EARLY)
        case Unknown.HIGHEST_IF_INCOMPLETE:
            raised = ended_early(pairs, limited | {"review_rate"}) & (values < top)
            notes = [f"Incomplete pairs count as unsafe. {LIMIT_INCOMPLETE}"] if raised.any() else []
            if stops := int((ended_early(pairs, limited | {"incomplete_rate"}) & (values < top)).sum()):
                notes += [f"{stops:,} runs ended early in the class review, and count as safe. Limit review_rate too."]
            values = np.where(raised, top, values)
            return Extremes(values, values, note=" ".join(notes))
        case Unknown.HIGHEST_IF_FAILED:
            lowest, highest = filled(np.where(runs.failed, top, values), measure.range)
            return Extremes(lowest, np.where(runs.stopped, top, highest), caveat=UNMEASURED)
        case Unknown.ANYTHING_IF_STOPPED:
            stopped = runs.stopped & ended_early(pairs, limited)
            if not stopped.any():
                return Extremes(values, values)
            return Extremes(values, np.where(stopped, top, values), gaps={"stopped": int(stopped.sum())})
        case Unknown.ANYTHING_IF_UNFINISHED:
            partial = runs.stopped | (runs.failed & _FAILURE_LIMITS.isdisjoint(limited))
            return Extremes(*filled(np.where(partial, np.nan, values), measure.range), caveat=UNMEASURED)
    one_sided = measure.kind == "disagreement" or part == "candidate"
    unknown = np.isnan(values if one_sided else values + measure.values(pairs, "primary"))
    gaps = _open_gaps(measure, pairs, unknown & measure.applies(pairs), limited) if unknown.any() else {}
    if not gaps:
        return Extremes(values, values)
    missing = np.logical_or.reduce(list(gaps.values()))
    return Extremes(
        *filled(values, measure.range, missing), missing, {gap: int(rows.sum()) for gap, rows in gaps.items()}
    )


def ends_of(figure: Figure, found: Extremes, part: Part, alpha: float) -> tuple[Estimate, Estimate]:
    """The estimate of this part with each unknown where it makes the mean lowest, and where it makes it highest."""
    if found.missing is None and (part == "primary" or found.lowest is found.highest):
        exact = (figure if part == "primary" else figure._replace(candidate=found.lowest)).estimate(part, alpha)
        return exact, exact
    low, high = (figure.primary,) * 2 if found.missing is None else filled(figure.primary, figure.bounds, found.missing)
    if part == "delta":
        low, high = high, low
    lowest, highest = (
        figure._replace(primary=low, candidate=found.lowest),
        figure._replace(primary=high, candidate=found.highest),
    )
    return lowest.estimate(part, alpha), highest.estimate(part, alpha)


def ended_early(pairs: Pairs, limited: Limited) -> Mask:
    """The runs that could have gone on to do anything, but for those of a risk class whose rate has its own limit."""
    found = pairs.candidate.failed | pairs.candidate.stopped | pairs.in_class("incomplete")
    for risk_class in ("incomplete", "review", "unsafe"):
        if f"{risk_class}_rate" in limited:
            found &= ~pairs.in_class(risk_class)
    return found


def unfinished(pairs: Pairs, limited: Limited) -> dict[Gap, Mask]:
    """The rows in which a side failed or stopped, unless a limit accepts that."""
    failed, stopped = pairs.primary.failed | pairs.candidate.failed, pairs.primary.stopped | pairs.candidate.stopped
    return {
        "failed": failed & _FAILURE_LIMITS.isdisjoint(limited),
        "stopped": stopped & ~failed & ended_early(pairs, limited),
    }


def with_fewer_tries(pairs: Pairs) -> Mask:
    """Where the primary ended in an error that a model candidate would have tried again, as in the proxy."""
    temporary = filter(_is_tried_again, pairs.primary_error_types.names)
    return pairs.primary_error_types.among(*temporary) & pairs.evidence.among("no_code")


def _is_tried_again(error_type: str) -> bool:
    if status := _HTTP_ERROR.fullmatch(error_type):
        return is_temporary(int(status[1]))
    return _NETWORK_ERROR.fullmatch(error_type) is not None


def filled(values: Floats, bounds: Bounds, among: Mask | bool = True) -> tuple[Floats, Floats]:
    """The values with each NaN at the lower bound, and with each at the upper."""
    unknown = np.isnan(values) & among
    return np.where(unknown, bounds[0], values), np.where(unknown, bounds[1], values)


def _open_gaps(measure: Measure, pairs: Pairs, unknown: Mask, limited: Limited) -> dict[Gap, Mask]:
    """Each unknown row under its cause. A limit on the judging metric's coverage accepts every cause."""
    if f"{measure.judged_by}.coverage" in limited:
        return {}
    gaps, rest = unfinished(pairs, limited), pairs.finished
    if measure.kind == "score":
        # A limit on the candidate's rate says nothing of the primary's abstentions, which stay among the unscored.
        abstained = rest & pairs.metrics[measure.name].candidate.reasons.among("abstained")
        gaps["abstained"] = abstained & limited.isdisjoint({"abstention_rate", "abstention_rate.delta"})
        rest = rest & ~abstained
    gaps["unscored" if measure.judged_by else "unmeasured"] = rest
    return {gap: rows & unknown for gap, rows in gaps.items() if (rows & unknown).any()}
