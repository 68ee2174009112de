"""A judge's scores narrow the interval from labels, and cannot mislead it."""

import numpy as np
import pytest

from shadowlane.analysis.labels import DELTA, labels
from shadowlane.stats.agreement import Tally
from shadowlane.stats.assisted import Assisted, predictors
from shadowlane.stats.clusters import Groups
from tests.stats.labelling import HARD_CASES, PAIRS, comparison, estimate, false_verdicts, judged, recorded, sides

RATES = {"preference_rate": 0.6, "preference_rate.primary": 0.4, DELTA: 0.2}


def width(data, rate=DELTA):
    return np.ptp(estimate(data, rate).interval)


@pytest.mark.parametrize("case", HARD_CASES, ids=lambda case: case.__name__)
def test_no_judge_makes_a_verdict_of_equal_sides(case):
    assert false_verdicts(case, 20, (100, 300)) <= 0.05


@pytest.mark.parametrize("right", [1, 0.9, 0.1])
def test_looking_every_ten_labels_gives_at_most_five_percent_false_verdicts(right):
    random, every, false = np.random.default_rng(0), np.arange(400), 0
    for _ in range(60):
        truth, own = sides(random, size=400), Groups(every)
        found = predictors([(judged(random, truth, right) + 1) / 2], every, own, 0.05)
        false += any(
            Assisted(every[:n], (truth[:n] + 1) / 2, own, found, 0.05).excludes(0.5) for n in range(10, 400, 10)
        )
    assert false <= 3


@pytest.mark.parametrize("rate", RATES)
def test_a_good_judge_narrows_every_rate_and_a_bad_one_costs_little(rate):
    random = np.random.default_rng(1)
    truth, labelled = sides(random, 0.6), random.permutation(PAIRS)[:150]
    good, bad = (comparison(truth, labelled, {"preference": judged(random, truth, each)}) for each in (0.97, 0.5))
    alone = width(comparison(truth, labelled), rate)
    assert width(good, rate) < 0.75 * alone
    assert alone < width(bad, rate) < 1.1 * alone
    low, high = estimate(good, rate).interval
    assert low < RATES[rate] < high


def test_the_best_metric_corrects_a_lucky_draw_and_the_three_rates_add_up():
    random = np.random.default_rng(2)
    truth = sides(random, 0.6)
    labelled = np.r_[random.choice(np.flatnonzero(truth > 0), 68, False), random.choice(np.flatnonzero(truth < 0), 32)]
    choices = {name: judged(random, truth, right) for name, right in (("a", 0.7), ("b", 0.98), ("c", 0.1))}
    found = labels(comparison(truth, labelled, choices))
    rate = found.preference_rate
    assert found.helped_by == ["b"]
    assert rate.candidate == pytest.approx(0.6, abs=0.04)
    assert rate.delta == pytest.approx(rate.candidate - rate.primary)
    assert found.interval_alone == labels(comparison(truth, labelled)).preference_rate.anytime_interval


def test_the_order_of_the_labels_does_not_matter():
    random = np.random.default_rng(3)
    truth, labelled = sides(random), random.permutation(PAIRS)[:80]
    choices = {"preference": judged(random, truth)}
    one, other = (estimate(comparison(truth, each, choices)) for each in (labelled, labelled[::-1]))
    assert (one.mean, *one.interval) == pytest.approx((other.mean, *other.interval), abs=1e-9)


@pytest.mark.parametrize("useless", ["constant", "few scored", "few subjects"])
def test_a_metric_that_cannot_help_costs_nothing(useless):
    random = np.random.default_rng(4)
    truth, labelled = sides(random), random.permutation(PAIRS)[:80]
    choices = {"constant": np.ones(PAIRS), "few scored": np.where(np.arange(PAIRS) < 150, truth, np.nan)}
    subjects = np.arange(PAIRS) % 150 if useless == "few subjects" else None
    data = comparison(truth, labelled, {"preference": choices.get(useless, truth)}, subjects)
    assert estimate(data).interval == estimate(comparison(truth, labelled, subjects=subjects)).interval


def test_a_judge_helps_with_returning_subjects_and_with_some_pairs_unscored():
    random = np.random.default_rng(5)
    truth, labelled, subjects = sides(random), random.permutation(PAIRS)[:150], random.integers(2500, size=PAIRS)
    choices = {"preference": np.where(random.random(PAIRS) < 0.9, truth, np.nan)}
    assert width(comparison(truth, labelled, choices, subjects)) < 0.85 * width(
        comparison(truth, labelled, {}, subjects)
    )


@pytest.mark.parametrize("seed", range(10))
def test_the_quick_test_agrees_with_the_interval(seed):
    random, every = np.random.default_rng(seed), np.arange(300)
    values, clusters, items = (
        random.random(300),
        Groups(random.integers(250, size=300)),
        every[: random.integers(1, 300)],
    )
    predictions = np.where(random.random(300) < 0.8, values ** random.uniform(0.2, 5), np.nan)
    sample = Assisted(items, values[items], clusters, predictors([predictions], items, clusters, 0.05), 0.05)
    low, high = sample.interval()
    assert [sample.excludes(m) for m in np.arange(0.02, 1, 0.02)] == [
        not low < m < high for m in np.arange(0.02, 1, 0.02)
    ]


def contradicted(judge, labels, overall, share=0.6):
    """In what share of the experiments, at some look."""
    random, found = np.random.default_rng(0), []
    for _ in range(40):
        truth = sides(random, share, labels)
        choices = judge(random, truth)
        tallies = (Tally(truth[:n], choices[:n], np.arange(n)) for n in range(10, labels + 1, 10))
        found.append(any(each.contradiction(overall=overall) for each in tallies))
    return np.mean(found)


@pytest.mark.parametrize(("overall", "labels"), [(True, 40), (False, 100)])
def test_labels_catch_a_recorded_bad_judge_and_not_a_good_one(shared_data, overall, labels):
    def replaying(subset, judge):
        votes = recorded(shared_data / "llmbar" / "pairs.jsonl", subset, judge)
        return lambda random, truth: truth * random.choice(votes, len(truth))

    assert contradicted(replaying("neighbor", "gpt-3.5"), labels, overall) >= 0.9
    assert contradicted(replaying("natural", "gpt-4"), 200, overall) == 0


@pytest.mark.parametrize("overall", [True, False])
def test_labels_catch_a_judge_that_always_favours_the_candidate(overall):
    assert contradicted(lambda _, truth: np.ones(len(truth)), 100, overall) >= 0.9


@pytest.mark.parametrize("overall", [True, False])
def test_a_judge_at_the_edge_of_being_opposed_is_seldom_contradicted(overall):
    assert contradicted(lambda random, truth: judged(random, truth, 0.5), 200, overall, share=0.5) <= 0.05


def test_a_cautious_judge_is_not_contradicted():
    assert contradicted(lambda random, truth: truth * (random.random(len(truth)) < 0.3), 200, True, share=0.9) == 0


def test_one_subjects_labels_cannot_contradict_a_judge():
    wrong = np.ones(100), -np.ones(100)
    assert Tally(*wrong, np.arange(100)).contradiction(overall=True) == "opposed"
    assert Tally(*wrong, np.zeros(100, int)).contradiction(overall=True) is None


@pytest.mark.parametrize("choosing", [1, 0.25])
def test_the_labels_needed_are_about_what_a_fair_judge_takes(choosing):
    random, taken = np.random.default_rng(0), []
    for _ in range(30):
        truth = sides(random, size=1000)
        choices = judged(random, truth, 0.85) * (random.random(1000) < choosing)
        taken.append(next(n for n in range(4, 1000, 4) if Tally(truth[:n], choices[:n], np.arange(n)).agrees()))
    nothing = Tally(np.empty(0), np.empty(0), np.empty(0, int))
    assert nothing.labels_needed(choosing) == pytest.approx(np.median(taken), rel=0.35)
    assert nothing.labels_needed(0) is None
