"""A pass must hold for the average request, as well as for the average subject.

Intervals weigh subjects equally, because one subject's requests are not independent. But a bill, or a count of unsafe
runs, is a sum over requests, and a few busy subjects can spoil it while the average subject does well.
"""

from dataclasses import replace
from typing import NamedTuple

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.estimates import pairs_to_decide
from shadowlane.gate.bounded import Bounded, FindBounds, Query, with_unseen_requests
from shadowlane.gate.requirements import Requirement
from shadowlane.gate.units import value_of
from shadowlane.stats.anytime import Bounds


def without_subjects(data: ComparisonData) -> ComparisonData | None:
    """The comparison with each record as a cluster of its own, or None if that is so already."""
    pairs = data.pairs
    if pairs.cluster_count == len(pairs.first_trials):
        return None
    return replace(data, pairs=replace(pairs, clusters=pairs.keys))


class Deciding(NamedTuple):
    """A requirement's bounds over subjects, which can pass or fail it, and over requests, which a pass needs too."""

    requirement: Requirement  # As it was written.
    by_subject: Bounded
    by_request: Bounded | None = None

    @property
    def tested(self) -> Requirement:
        return self.by_subject.restated or self.requirement

    @property
    def interval(self) -> Bounds | None:
        """The one over subjects. The end that decides a pass is the one over requests, if that is worse."""
        own, other = self.by_subject.interval, self.by_request and self.by_request.interval
        if not (own and other):
            return own
        return (min(own[0], other[0]), own[1]) if self.tested.at_least else (own[0], max(own[1], other[1]))

    def pairs_needed(self, pairs: int) -> int | None:
        """None also if the subjects are heading for a pass and the requests are not."""
        threshold = self.tested.threshold
        needed = pairs_to_decide(self.by_subject.lowest, self.by_subject.highest, threshold, pairs)
        if not (needed and self.by_request and self._would_pass(self.by_subject)):
            return needed
        also = pairs_to_decide(self.by_request.lowest, self.by_request.highest, threshold, pairs)
        return max(needed, also) if also and self._would_pass(self.by_request) else None

    def with_nothing_missing(self) -> "Deciding":
        def known(bounded: Bounded) -> Bounded:
            return bounded._replace(lowest=bounded.seen, highest=bounded.seen) if bounded.seen else bounded

        return Deciding(self.requirement, known(self.by_subject), self.by_request and known(self.by_request))

    @property
    def note(self) -> str:
        """Said if the two means lie on opposite sides of the limit. Neither need be proven."""
        _, by_subject, by_request = self.with_nothing_missing()
        if not (by_request and self._would_pass(by_subject)) or by_request.lowest.mean != by_request.highest.mean:
            return ""
        if self._would_pass(by_request):
            return ""
        return (
            "So far the mean over subjects is within the limit, but the mean over requests is "
            f"{value_of(self.requirement.text, by_request.lowest.mean)}, because the busiest subjects have worse "
            "values. A pass needs both."
        )

    def _would_pass(self, bounded: Bounded) -> bool:
        """Whether the mean is within the limit, with each unknown at its worst."""
        mean = (bounded.lowest if self.tested.at_least else bounded.highest).mean
        return mean is not None and self.tested.holds_for(mean)


def deciding_bounds(find: FindBounds, query: Query, requests: ComparisonData | None) -> Deciding:
    found = find(query)
    by_subject = with_unseen_requests(found, query)
    if requests is None or found.counts_unseen:  # Labels are too few, and the ledger's shares are of requests already.
        return Deciding(query.requirement, by_subject)
    return Deciding(query.requirement, by_subject, with_unseen_requests(find(query._replace(data=requests)), query))
