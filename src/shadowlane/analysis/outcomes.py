"""What followed the primary's runs, by whether the candidate agreed. The candidate never acted, so it has none."""

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.pairs import Mask
from shadowlane.analysis.results import OutcomeRate
from shadowlane.analysis.review_state import agreement
from shadowlane.stats.bootstrap import Floats


def outcomes(data: ComparisonData) -> dict[str, dict[str, OutcomeRate]]:
    """Those that are known for some pair of this comparison."""
    names, found = data.annotations.outcomes, {}
    parts = agreement(data.pairs) if names else {}
    for name in names:
        if not np.isnan(happened := data.review.outcome(name)).all():
            # Where only events were ever attached, the pairs that are known are those in which it happened.
            absences_known = not (names[name][1].all() and np.isnan(happened).any())
            found[name] = {part: _rate(data, happened, members, absences_known) for part, members in parts.items()}
    return found


def _rate(data: ComparisonData, happened: Floats, members: Mask, absences_known: bool) -> OutcomeRate:
    known = data.share_of_records(happened, members)
    return OutcomeRate(
        pairs=int(members.sum()),
        n=known.n,
        happened=int(np.nansum(happened[members])),
        rate=known.mean if absences_known else None,
        anytime_interval=known.interval if absences_known else None,
    )
