"""What followed the primary's runs, by whether the candidate agreed. The candidate never acted, so it has none."""

import numpy as np

from shadowlane.comparison.evidence import Evidence
from shadowlane.comparison.figures import SHARE, Estimate
from shadowlane.comparison.pairs import Mask
from shadowlane.comparison.report import OutcomeRate
from shadowlane.comparison.standing import agreement
from shadowlane.stats.bootstrap import Floats


def outcomes(evidence: Evidence) -> dict[str, dict[str, OutcomeRate]]:
    """Those that are known for some pair of this comparison."""
    names, found = evidence.standing.outcome_names, {}
    parts = agreement(evidence.pairs) if names else {}
    for name in names:
        if not np.isnan(happened := evidence.standing.outcome(name)).all():
            found[name] = {part: _rate(evidence, happened, members) for part, members in parts.items()}
    return found


def share_among(evidence: Evidence, by_record: Floats, members: Mask) -> Estimate:
    return Estimate(evidence.pairs.records_clustered(np.where(members, by_record, np.nan)), SHARE, evidence.alpha)


def _rate(evidence: Evidence, happened: Floats, members: Mask) -> OutcomeRate:
    known = share_among(evidence, happened, members)
    return OutcomeRate(
        pairs=int(members.sum()),
        n=known.n,
        happened=int(np.nansum(happened[members])),
        rate=known.mean,
        anytime_interval=known.interval,
    )
