"""The lowest and the highest value that each run could have, under a measure's rule for unknowns."""

from collections.abc import Set
from typing import NamedTuple

import numpy as np

from shadowlane.analysis.measures import Measure, Unknown
from shadowlane.analysis.pairs import Mask, Pairs
from shadowlane.stats.anytime import Bounds
from shadowlane.stats.bootstrap import Floats

LIMIT_INCOMPLETE = "To count them apart, give incomplete_rate a requirement of its own."
ENDED_EARLY = (
    "Runs that ended early could have gone either way. To count them apart, give the rate of their class a "
    "requirement of its own: incomplete_rate, review_rate or unsafe_rate."
)
UNMEASURED = "Some runs did not measure it, and count as anything within its range."


class Extremes(NamedTuple):
    """Two values for each of the candidate's runs. They are equal where the run is known."""

    lowest: Floats
    highest: Floats
    caveat: str = UNMEASURED  # Why the two differ.
    note: str = ""


def extremes(measure: Measure, pairs: Pairs, limited: Set[str]) -> Extremes:
    """`limited` has the names on which some requirement sets an upper limit."""
    values, runs, (bottom, top) = measure.values(pairs, "candidate"), pairs.candidate, measure.range
    match measure.unknown:
        case Unknown.ANYTHING:
            return Extremes(*filled(np.where(runs.stopped, np.nan, values), measure.range))
        case Unknown.ANYTHING_IF_ENDED_EARLY:
            early = ended_early(pairs, limited)
            lowest = np.where(early & np.isnan(values), bottom, values)
            return Extremes(lowest, np.where(early, top, values), ENDED_EARLY)
        case Unknown.HIGHEST_IF_INCOMPLETE:
            raised = ended_early(pairs, limited | {"review_rate"}) & (values < top)
            notes = [f"Incomplete pairs count as unsafe. {LIMIT_INCOMPLETE}"] if raised.any() else []
            if stops := int((ended_early(pairs, limited | {"incomplete_rate"}) & (values < top)).sum()):
                notes += [f"{stops:,} runs ended early in the class review, and count as safe. Limit review_rate too."]
            values = np.where(raised, top, values)
            return Extremes(values, values, note=" ".join(notes))
        case Unknown.HIGHEST_IF_FAILED:
            lowest, highest = filled(np.where(runs.failed, top, values), measure.range)
            return Extremes(lowest, np.where(runs.stopped, top, highest))
    return Extremes(values, values)


def ended_early(pairs: Pairs, limited: Set[str]) -> Mask:
    """The runs that could have gone on to do anything, but for those of a risk class whose rate has its own limit."""
    found = pairs.candidate.failed | pairs.candidate.stopped | pairs.in_class("incomplete")
    for risk_class in ("incomplete", "review", "unsafe"):
        if f"{risk_class}_rate" in limited:
            found &= ~pairs.in_class(risk_class)
    return found


def filled(values: Floats, bounds: Bounds) -> tuple[Floats, Floats]:
    """The values with each NaN at the lower bound, and with each at the upper."""
    return np.where(np.isnan(values), bounds[0], values), np.where(np.isnan(values), bounds[1], values)
