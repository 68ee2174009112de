"""What a pairwise judge chose, and two signs that it chose for the wrong reason: the order, and the length."""

import numpy as np

from shadowlane.analysis.pairs import Pairs
from shadowlane.analysis.results import Pairwise
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import mean
from shadowlane.store.scores import LONGER, SPLIT


def pairwise(pairs: Pairs, metric: str) -> Pairwise | None:
    if not (judged := pairs.metrics[metric]).pairwise:
        return None
    scores = judged.candidate.values
    split, longer = _beside(pairs, metric, SPLIT), _beside(pairs, metric, LONGER)
    won, lost = scores > 0.5, scores < 0.5
    unequal = (won | lost) & ~np.isnan(longer)
    return Pairwise(
        wins=int(won.sum()),
        ties=int((scores == 0.5).sum()),
        losses=int(lost.sum()),
        asked=int((~np.isnan(split)).sum()),
        order_changed=int((split == 1).sum()),
        unequal_length=int(unequal.sum()),
        longer_won=int((unequal & (won == (longer == 1))).sum()),
    )


def doubtful_ties(pairs: Pairs, metric: str) -> float:
    """How much lower the delta would be if every split were a loss. It is 0 unless most of the choices are splits.

    A split counts as a tie, but from a judge that mostly follows the order it is no evidence that the sides are equal.
    """
    if not ((found := pairwise(pairs, metric)) and found.follows_order):
        return 0
    unscored = np.isnan(pairs.metrics[metric].candidate.values)
    return mean(pairs.clustered(np.where(unscored, np.nan, _beside(pairs, metric, SPLIT) == 1)).means) or 0


def _beside(pairs: Pairs, metric: str, ending: str) -> Floats:
    judged = pairs.metrics[metric]
    found = pairs.candidate.scores.get((metric + ending, judged.judges[0]))
    return np.where(np.isnan(judged.candidate.values), np.nan, found.values if found else np.nan)
