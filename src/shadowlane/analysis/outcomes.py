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
            found[name] = {part: _rate(data, happened, members) for part, members in parts.items()}
    return found


def _rate(data: ComparisonData, happened: Floats, members: Mask) -> OutcomeRate:
    known = data.share_of_records(happened, members)
    return OutcomeRate(
        pairs=int(members.sum()),
        n=known.n,
        happened=int(np.nansum(happened[members])),
        rate=known.mean,
        anytime_interval=known.interval,
    )
