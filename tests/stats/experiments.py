"""Simulated experiments, read every 50 pairs up to 5,000. The tests and the benchmark share them."""

import numpy as np

from shadowlane.stats.anytime import Sample

PAIRS = 5000
NEVER = np.inf
OWN = np.arange(PAIRS)


def coins(random, size=PAIRS):
    return random.choice([-1.0, 1.0], size)


def by_user(random, users, noise):
    """Each user has a leaning of their own, and the leanings average 0."""
    return (1 - noise) * coins(random)[users] + noise * coins(random), users


def normal(random, mean):
    return np.clip(random.normal(mean, 0.244, PAIRS), -1, 1), OWN


# Each gives the deltas, and the subject of each pair.
NULLS = {
    "normal deltas": lambda random: normal(random, 0),
    "deltas of -1 or 1": lambda random: (coins(random), OWN),
    "small gains and rare large losses": lambda random: (np.where(random.random(PAIRS) < 0.02, -0.98, 0.02), OWN),
    "20 users with near-identical requests": lambda random: by_user(random, random.integers(20, size=PAIRS), 0.02),
    "500 users who return in waves": lambda random: by_user(random, OWN % 500, 1),
    "a few heavy users among newcomers": lambda random: by_user(random, random.zipf(1.2, PAIRS) % PAIRS, 0.5),
    "newcomers who each return once": lambda random: by_user(random, random.permutation(PAIRS) // 2, 1),
}


def pairs_to_verdict(deltas, subjects):
    for pairs in range(50, PAIRS + 1, 50):
        sizes = np.bincount(subjects[:pairs])
        means = np.bincount(subjects[:pairs], deltas[:pairs])[sizes > 0] / sizes[sizes > 0]
        if Sample(means, (-1, 1)).excludes(0):
            return pairs
    return NEVER


def simulate(make, experiments):
    random = np.random.default_rng(0)
    return np.array([pairs_to_verdict(*make(random)) for _ in range(experiments)])
