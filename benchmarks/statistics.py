"""How often the anytime interval and the gate give a false verdict, and how soon they find a true one."""

import numpy as np

from tests.stats import gaps
from tests.stats.experiments import NEVER, NULLS, normal, simulate


def main():
    for name, make in NULLS.items():
        print(f"{name}: {np.mean(simulate(make, 2000) < NEVER):.1%} false verdicts (target: at most 5%)")
    needed = np.median(simulate(lambda random: normal(random, 0.033), 2000))
    print(f"a gain of 0.033 with standard deviation 0.244: found at a median of {needed:.0f} pairs (target: 550)")
    missing_evidence()


def missing_evidence():
    for fate, limit in gaps.FATES.items():
        plain, accepted = gaps.false_passes(fate, 400), gaps.false_passes(fate, 400, [limit])
        print(
            f"the worst requests are {fate}: {plain:.1%} false passes (target: at most 5%), {accepted:.1%} with {limit}"
        )
    random = np.random.default_rng(0)
    experiments = [gaps.equal(random) for _ in range(400)]
    by_gate = np.mean([gaps.requests_to_pass(each) for each in experiments])
    alone = np.mean([gaps.requests_for_the_interval_alone(each) for each in experiments])
    print(
        f"nothing is missing: the gate passes at a mean of {by_gate:.0f} pairs, and the interval alone at {alone:.0f}"
    )
