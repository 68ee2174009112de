"""What a requirement's data leave possible, and how missing records widen that."""

import math
from collections.abc import Callable
from typing import NamedTuple

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.estimates import Estimate, widened
from shadowlane.analysis.pairs import Mask
from shadowlane.analysis.results import Gap
from shadowlane.analysis.unknowns import Limited, unfinished, unseen_requests
from shadowlane.gate.requirements import Requirement
from shadowlane.stats.anytime import Bounds


class Query(NamedTuple):
    """One requirement, put to one comparison."""

    data: ComparisonData
    requirement: Requirement
    limited: Limited


class Bounded(NamedTuple):
    """The mean with each unknown at its lowest, and at its highest. Without unknowns they are one estimate."""

    lowest: Estimate
    highest: Estimate
    seen: Estimate | None = None  # Of the known values alone, where `gaps` sets the two apart.
    gaps: dict[Gap, int] = {}
    out_of_range: bool = False
    proxy: str | None = None  # The judge's name, if it is a rough one.
    metric: str | None = None  # The one whose coverage would accept the gaps in its scores.
    scored: str | None = None  # The metric whose scores these are, so that labels can check its judge.
    delta_threshold: float = 0  # The requirement's threshold as one on the delta of `preference`, which labels check.
    doubtful_ties: float = 0  # How far the splits of a judge that follows the order could move the mean.
    drawn: float = 1.0  # The share of the requests that its judge was to see. Only so many unseen ones count.
    counts_unseen: bool = False  # The requests without a pair are already allowed for.
    has_unit: bool = False  # It is an amount of something, so its limit cannot be a percentage.
    restated: Requirement | None = None  # The requirement as it is tested, where that differs.
    advice: str = "No pair has measured it."  # Said when there is no data.
    caveat: str = ""  # Said when the two differ.
    note: str = ""

    @property
    def interval(self) -> Bounds | None:
        lowest, highest = self.lowest.interval, self.highest.interval
        return lowest and highest and (lowest[0], highest[1])


FindBounds = Callable[[Query], Bounded]


def with_unseen_requests(bounded: Bounded, query: Query) -> Bounded:
    """The bounds, widened for the requests that have no pair. The measure could have applied to every one."""
    return bounded if bounded.counts_unseen else with_gaps(bounded, query, unseen_requests(query.data, query.limited))


def with_gaps(bounded: Bounded, query: Query, gaps: dict[Gap, int]) -> Bounded:
    """With the records of these gaps, which could have any value."""
    lowest, highest, records = bounded.lowest, bounded.highest, math.ceil(sum(gaps.values()) * bounded.drawn)
    if not records:
        return bounded
    low, high = widened(lowest, highest, records, higher_is_better=query.requirement.at_least)
    return bounded._replace(
        lowest=low,
        highest=high,
        seen=bounded.seen or (lowest if lowest.mean == highest.mean else None),
        gaps=bounded.gaps | gaps,
        caveat="" if lowest.mean == highest.mean else bounded.caveat,
    )


def with_unfinished(bounded: Bounded, query: Query, left_out: Mask) -> Bounded:
    """A mean over some of the records, widened for those that it `left_out` because a run failed or stopped."""
    pairs = query.data.pairs
    counts = {
        gap: int((pairs.any_trial(rows) & left_out).sum()) for gap, rows in unfinished(pairs, query.limited).items()
    }
    return with_gaps(bounded, query, {gap: count for gap, count in counts.items() if count})
