"""How many labels a judge saves, how often it causes a false verdict, and how soon labels catch a bad one."""

from pathlib import Path

import numpy as np

from shadowlane.stats.agreement import Tally
from shadowlane.stats.anytime import ALPHA
from shadowlane.stats.assisted import Assisted, predictors, usable
from shadowlane.stats.clusters import Groups
from tests.stats.labelling import HARD_CASES, PAIRS, comparison, estimate, false_verdicts, recorded, sides

DATA = Path(__file__).parents[2] / "shared" / "data" / "llmbar" / "pairs.jsonl"
EXPERIMENTS = 400
EVERY_PAIR = np.arange(PAIRS)
OWN = Groups(EVERY_PAIR)
ALONE, GOOD, BAD = "labels alone", "gpt-4 on natural", "gpt-3.5 on neighbor"
TARGETS = {GOOD: " (target: at most 0.5x)", BAD: " (target: at most 1.3x)"}


def judges():
    """Each gives its choices for pairs whose better side is known, by resampling its recorded votes."""

    def replaying(judge, subset):
        votes = recorded(DATA, subset, judge)
        return lambda random, truth: truth * random.choice(votes, PAIRS)

    found = {
        f"{judge} on {subset}": replaying(judge, subset)
        for judge in ("gpt-4", "gpt-3.5")
        for subset in ("natural", "neighbor")
    }
    return found | {
        "always the candidate": lambda random, truth: np.ones(PAIRS),
        "the candidate in 90%, at random": lambda random, truth: sides(random, 0.9),
    }


def experiments(judge, share):
    """Every judge meets the same pairs, in the same queue."""
    for seed in range(EXPERIMENTS):
        random = np.random.default_rng(seed)
        truth, queue = sides(random, share), random.permutation(PAIRS)
        yield truth, queue, judge(random, truth) if judge else None


def first_verdict(truth, queue, choices, most):
    """The labels until the report's interval first excludes 0, and its side.

    To save time, the interval is found only at the looks that pass a quick test, which every verdict passes.
    """
    helps = choices is not None and usable(choices, OWN)
    found = predictors([(choices + 1) / 2] if helps else [], EVERY_PAIR, OWN, ALPHA)
    for labels in range(10, most + 1, 10):
        labelled = queue[:labels]
        if Assisted(labelled, (truth[labelled] + 1) / 2, OWN, found, ALPHA).excludes(0.5):
            data = comparison(truth, labelled, None if choices is None else {"preference": choices})
            if side := estimate(data).side:
                return labels, side
    return np.inf, 0


def first_check(truth, queue, choices, most):
    """The labels until the judge is first contradicted, and until it is first borne out."""
    agreed = np.inf
    for labels in range(10, most + 1, 10):
        tally = Tally(truth[queue[:labels]], choices[queue[:labels]], queue[:labels])
        if tally.contradiction(overall=True):
            return labels, agreed
        if agreed > labels and tally.agrees():
            agreed = labels
    return np.inf, agreed


def main():
    for case in HARD_CASES:
        false = false_verdicts(case, 100, (30, 60, 100, 150, 250, 400))
        print(f"{case.__name__.replace('_', ' ')}: {false:.1%} false verdicts (target: at most 5%)", flush=True)
    if not DATA.exists():
        print("Recorded judges: skipped, needs ../shared/data/llmbar/pairs.jsonl.")
        return
    medians = {}
    for name, judge in ({ALONE: None} | judges()).items():
        labels, side = np.transpose([first_verdict(*each, PAIRS) for each in experiments(judge, 0.6)])
        medians[name] = np.median(labels)
        false = np.mean([first_verdict(*each, 1000)[1] != 0 for each in experiments(judge, 0.5)])
        print(
            f"{name}: a median of {medians[name]:.0f} labels, {medians[name] / medians[ALONE]:.2f}x"
            f"{TARGETS.get(name, '')}; the wrong side in {np.mean(side < 0):.1%}; with equal sides, "
            f"{false:.1%} false verdicts in 1,000 labels (target: at most 5%)",
            flush=True,
        )
        if judge:
            caught, agreed = np.transpose([first_check(*each, 300) for each in experiments(judge, 0.6)])
            print(
                f"  within 300 labels, contradicted in {np.mean(caught < np.inf):.1%} (median {np.median(caught):.0f}),"
                f" and borne out in {np.mean(agreed < np.inf):.1%} (median {np.median(agreed):.0f})"
            )
