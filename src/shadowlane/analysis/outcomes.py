"""What followed the primary's runs, by whether the candidate agreed. The candidate never acted, so it has none."""

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.estimates import SHARE, Estimate
from shadowlane.analysis.pairs import Mask
from shadowlane.analysis.review_state import agreement
from shadowlane.report.schema import OutcomeRate
from shadowlane.stats.bootstrap import Floats


def outcomes(evidence: ComparisonData) -> dict[str, dict[str, OutcomeRate]]:
    """Those that are known for some pair of this comparison."""
    names, found = evidence.standing.outcome_names, {}
    parts = agreement(evidence.pairs) if names else {}
    for name in names:
        if not np.isnan(happened := evidence.standing.outcome(name)).all():
            found[name] = {part: _rate(evidence, happened, members) for part, members in parts.items()}
    return found


def share_among(evidence: ComparisonData, by_record: Floats, members: Mask) -> Estimate:
    return Estimate(evidence.pairs.records_clustered(np.where(members, by_record, np.nan)), SHARE, evidence.alpha)


def _rate(evidence: ComparisonData, happened: Floats, members: Mask) -> OutcomeRate:
    known = share_among(evidence, happened, members)
    return OutcomeRate(
        pairs=int(members.sum()),
        n=known.n,
        happened=int(np.nansum(happened[members])),
        rate=known.mean,
        anytime_interval=known.interval,
    )
