"""The bounds on what several trials of one record show."""

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.trials import pass_hat_k, success_scores, varied_writes
from shadowlane.analysis.unknowns import UNMEASURED
from shadowlane.gate.bounded import Bounded, Query, with_gaps, with_unfinished
from shadowlane.ledger import unintended
from shadowlane.stats.bootstrap import Floats


def pass_hat_k_bounds(metric: str, k: int, query: Query) -> Bounded:
    data = query.data
    if metric not in success_scores(data) or k > len(pass_hat_k(data, metric)):
        return _over_trials(data, np.full(len(data.pairs.by_record), np.nan))
    low, high = (_over_trials(data, pass_hat_k(data, metric, unscored)[k - 1]) for unscored in (0, 1))
    bounded = low._replace(highest=high.highest, caveat=UNMEASURED, scored=metric, drawn=data.pairs.share_drawn(metric))
    return _with_lost_trials(bounded, query, k)


def varied_writes_bounds(query: Query) -> Bounded:
    pairs, varied = query.data.pairs, varied_writes(query.data.pairs)
    bounded = with_unfinished(_over_trials(query.data, varied), query, (pairs.trial_counts > 1) & np.isnan(varied))
    return _with_lost_trials(bounded, query, 2)


def _with_lost_trials(bounded: Bounded, query: Query, needed: int) -> Bounded:
    """A record with too few trials is missing if the others were lost."""
    too_few, ledger = int((query.data.pairs.trial_counts < needed).sum()), query.data.ledger
    lost = sum(unintended(ledger.lost_runs).values()) if ledger else 0
    return with_gaps(bounded, query, {"unmeasured": min(too_few, lost)})


def _over_trials(data: ComparisonData, by_record: Floats) -> Bounded:
    estimate = data.share_of_records(by_record)
    return Bounded(estimate, estimate, advice="No pair has enough trials: see Candidate(trials=).")
