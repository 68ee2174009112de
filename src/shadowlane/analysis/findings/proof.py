"""The test that makes a slice a finding."""

import math
from functools import cache

import numpy as np

from shadowlane.analysis.findings.harms import Harm
from shadowlane.analysis.findings.screen import Target
from shadowlane.analysis.findings.search import Search, Suspect
from shadowlane.stats.anytime import FOR_LARGE_SAMPLES, Bounds, Sample
from shadowlane.stats.bootstrap import Floats

_CLEARLY = 0.25  # So much of a slice's harm, at least, must be harm that the other pairs do not have.
_NARROWEST = 1e-6  # A range of means that is not ruled out is halved down to this part of the bounds.


def is_finding(search: Search, harm: Harm, suspect: Suspect, target: Target) -> bool:
    """It is worse than the primary, whatever its unknown values are, and clearly worse than the other pairs."""
    needed = suspect.evidence_needed
    if evidence(search.means(harm.least, suspect.members), harm.bounds, harm.floor) < needed:
        return False
    own, outside = search.means(target.values, suspect.members), 1 - suspect.size / search.records
    if evidence(own, harm.bounds, target.rounded.mean) < needed * outside / 3:  # This spares a pass over all records.
        return False
    if not len(rest := search.means(target.values, ~suspect.members)):
        return False
    if own.mean() - rest.mean() < max(harm.slight, _CLEARLY * own.mean()):
        return False
    return is_above(own, rest, harm.bounds, harm.floor, needed)


def evidence(means: Floats, bounds: Bounds, above: float) -> float:
    """That the true mean is above this: the log of the gamblers' wealth. It reaches -log(alpha) by chance `alpha`."""
    if not len(means) or means.mean() <= above:
        return 0
    if above <= bounds[0]:
        return math.inf
    sample = Sample(means, bounds, repeats=np.ones(len(means)))
    return sample.log_wealth((above - bounds[0]) / (bounds[1] - bounds[0]), upward=True)


def is_above(own: Floats, rest: Floats, bounds: Bounds, floor: float, needed: float) -> bool:
    """Whether the true mean of `own`, which is known to be above `floor`, is proven to be above that of `rest`.

    If it were not, some mean `m` would lie between the two, and gamblers who bet that `own` is above `m` and that
    `rest` is below it could not gain. So the two bets together must give the `needed` evidence against every `m`.
    """
    inside = Sample(own, bounds, repeats=np.ones(len(own)))
    outside = Sample(rest, bounds, repeats=np.ones(len(rest)), first_wealth=FOR_LARGE_SAMPLES)
    own_above = cache(lambda m: inside.log_wealth(m, upward=True))
    # Half of this wealth is kept back. Near the mean of a large sample, almost every bet loses.
    rest_below = cache(lambda m: np.logaddexp(0, outside.log_wealth(1 - m, upward=False)) - math.log(2))

    def rules_out(low: float, high: float) -> bool:
        """Every mean in this range, on the scale from 0 to 1. Each bet gains least at one of its ends."""
        if own_above(high) + rest_below(low) >= needed:
            return True
        middle = (low + high) / 2
        if own_above(middle) + rest_below(middle) < needed or high - low < _NARROWEST:
            return False
        return rules_out(low, middle) and rules_out(middle, high)

    return rules_out((floor - bounds[0]) / (bounds[1] - bounds[0]), 1)
