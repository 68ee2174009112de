"""What a pairwise judge chose, and two signs that it chose for the wrong reason: the order, and the length."""

import numpy as np

from shadowlane.analysis.pairs import Pairs
from shadowlane.analysis.results import Pairwise
from shadowlane.stats.bootstrap import Floats
from shadowlane.store.scores import LONGER, SPLIT


def pairwise(pairs: Pairs, metric: str) -> Pairwise | None:
    if not (judged := pairs.metrics[metric]).pairwise:
        return None
    scores = judged.candidate.values

    def beside(ending: str) -> Floats:
        found = pairs.candidate.scores.get((metric + ending, judged.judges[0]))
        return np.where(np.isnan(scores), np.nan, found.values if found else np.nan)

    split, longer, won, lost = beside(SPLIT), beside(LONGER), scores > 0.5, scores < 0.5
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
