"""A pass must hold for the average request, as well as for the average subject.

Intervals weigh subjects equally, because one subject's requests are not independent. But a bill, or a count of unsafe
runs, is a sum over requests, and a few busy subjects can spoil it while the average subject does well.
"""

from dataclasses import replace

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.gate.bounded import Bounded, FindBounds, Query, with_unseen_requests
from shadowlane.gate.units import value_of


def without_subjects(data: ComparisonData) -> ComparisonData | None:
    """The comparison with each record as a cluster of its own, or None if that is so already."""
    pairs = data.pairs
    if pairs.cluster_count == len(pairs.first_trials):
        return None
    return replace(data, pairs=replace(pairs, clusters=pairs.keys))


def deciding_bounds(find: FindBounds, query: Query, requests: ComparisonData | None) -> Bounded:
    """The bounds over subjects. The end that decides a pass is the one over requests, if that is worse."""
    found = find(query)
    by_subject = with_unseen_requests(found, query)
    if requests is None or found.counts_unseen:  # Labels are too few, and the ledger's shares are of requests already.
        return by_subject
    by_request = with_unseen_requests(find(query._replace(data=requests)), query)
    if not (by_subject.interval and by_request.interval):
        return by_subject
    if query.requirement.at_least and by_request.interval[0] < by_subject.interval[0]:
        wider = by_subject._replace(lowest=by_request.lowest)
    elif not query.requirement.at_least and by_request.interval[1] > by_subject.interval[1]:
        wider = by_subject._replace(highest=by_request.highest)
    else:
        return by_subject
    if by_subject.lowest.mean == by_subject.highest.mean:  # The two ends now differ, but no value is unknown.
        wider = wider._replace(seen=by_subject.seen or by_subject.lowest, caveat="")
    return wider._replace(note=f"{_about_busy_subjects(query, by_subject, by_request)} {wider.note}".strip())


def _about_busy_subjects(query: Query, by_subject: Bounded, by_request: Bounded) -> str:
    tested = by_subject.restated or query.requirement
    subject, request = ((each.seen or each.lowest).mean for each in (by_subject, by_request))
    if subject is None or request is None or tested.holds_for(request) or not tested.holds_for(subject):
        return ""
    return (
        f"It holds for the average subject, but the mean over requests is {value_of(query.requirement.text, request)}, "
        "because the candidate does worse for the busiest subjects. A pass needs both."
    )
