"""How often the anytime interval gives a false verdict, and how soon it finds a true gain."""

import numpy as np

from tests.stats.experiments import NEVER, NULLS, normal, simulate


def main():
    for name, make in NULLS.items():
        print(f"{name}: {np.mean(simulate(make, 2000) < NEVER):.1%} false verdicts (target: at most 5%)")
    needed = np.median(simulate(lambda random: normal(random, 0.033), 2000))
    print(f"a gain of 0.033 with standard deviation 0.244: found at a median of {needed:.0f} pairs (target: 550)")
