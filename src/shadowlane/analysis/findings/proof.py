"""The test that makes a slice a finding."""

import math

import numpy as np

from shadowlane.analysis.findings.harms import Harm
from shadowlane.analysis.findings.screen import Target
from shadowlane.analysis.findings.search import Search, Suspect
from shadowlane.stats.anytime import Bounds, Sample
from shadowlane.stats.bootstrap import Floats

_CLEARLY = 0.25  # So much of a slice's harm, at least, must be harm that the other pairs do not have.


def is_finding(search: Search, harm: Harm, suspect: Suspect, target: Target) -> bool:
    """It is worse than the primary, whatever its unknown values are, and clearly worse than the other pairs."""
    needed, (low, high) = suspect.evidence_needed, harm.bounds
    if evidence(search.means(harm.least, suspect.members), harm.bounds, harm.floor) < needed:
        return False
    own, outside = search.means(target.values, suspect.members), 1 - suspect.size / search.records
    if evidence(own, harm.bounds, target.rounded.mean) < needed * outside / 3:  # This spares a pass over all records.
        return False
    if not len(rest := search.means(target.values, ~suspect.members)):
        return False
    if own.mean() - rest.mean() < max(harm.slight, _CLEARLY * own.mean()):
        return False
    # If the two had one mean, the slice could not be proven above it and the rest below it.
    pooled = (own.sum() + rest.sum()) / (len(own) + len(rest))
    return evidence(own, harm.bounds, pooled) + max(0, evidence(-rest, (-high, -low), -pooled)) >= needed


def evidence(means: Floats, bounds: Bounds, above: float) -> float:
    """That the true mean is above this: the log of the gamblers' wealth. It reaches -log(alpha) by chance `alpha`."""
    if not len(means) or means.mean() <= above:
        return 0
    if above <= bounds[0]:
        return math.inf
    sample = Sample(means, bounds, repeats=np.ones(len(means)))
    return sample.log_wealth((above - bounds[0]) / (bounds[1] - bounds[0]), upward=True)
