import numpy as np
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st

from shadowlane.stats.anytime import Sample, boundary
from tests.stats.experiments import NEVER, NULLS, normal, simulate

SHARES = st.lists(st.floats(0, 1), min_size=1, max_size=200).map(np.array)


@pytest.mark.parametrize("name", NULLS)
def test_rereading_a_null_experiment_gives_at_most_five_percent_false_verdicts(name):
    assert np.mean(simulate(NULLS[name], 150) < NEVER) <= 0.05


def test_a_small_true_gain_is_found_within_a_median_of_550_pairs():
    assert np.median(simulate(lambda random: normal(random, 0.033), 400)) <= 550


def test_no_event_in_40_is_not_a_rate_of_zero():
    low, high = Sample(np.zeros(40), (0, 1)).interval()
    exact_for_one_look = 1 - 0.025 ** (1 / 40)
    assert low == 0
    assert exact_for_one_look < high < 0.12


def test_no_data_rules_nothing_out():
    assert Sample(np.empty(0), (-3, 5)).interval() == (-3, 5)


@pytest.mark.parametrize(("size", "rate"), [(1, 0.5), (5, 0.1), (40, 0.02), (300, 0.5)])
def test_coverage_holds_exactly_at_small_sizes(size, rate):
    intervals = [Sample(1.0 * (np.arange(size) < events), (0, 1)).interval() for events in range(size + 1)]
    assert (
        sum(scipy.stats.binom.pmf(events, size, rate) for events, (a, b) in enumerate(intervals) if a <= rate <= b)
        >= 0.95
    )


@given(SHARES, st.randoms(use_true_random=False))
def test_the_interval_holds_the_mean_in_any_order_and_on_any_scale(values, random):
    low, high = Sample(values, (0, 1)).interval()
    assert 0 <= low <= values.mean() <= high <= 1
    assert Sample(np.array(random.sample(list(values), len(values))), (0, 1)).interval() == (low, high)
    assert Sample(10 - 20 * values, (-10, 10)).interval() == pytest.approx((10 - 20 * high, 10 - 20 * low), abs=1e-6)


@given(SHARES, st.floats(0.01, 0.99))
def test_the_quick_test_agrees_with_the_interval(values, mean):
    sample = Sample(values, (0, 1))
    low, high = sample.interval()
    assert sample.excludes(mean) == (not low < mean < high)


def test_the_growth_needed_is_where_a_like_sample_decides():
    deltas = np.repeat([1.0, -1.0, 0.0], [12, 8, 80])
    growth = Sample(deltas, (-1, 1)).growth_needed(0)
    assert not Sample(np.tile(deltas, int(growth)), (-1, 1)).excludes(0)
    assert Sample(np.tile(deltas, int(growth) + 1), (-1, 1)).excludes(0)
    assert Sample(np.zeros(100), (-1, 1)).growth_needed(0) is None


@pytest.mark.parametrize("alpha", [0.05, 1e-9])
@pytest.mark.parametrize("size", [0, 1, 2, 30, 100_000])
def test_an_intervals_ends_are_where_a_plain_search_finds_them(size, alpha):
    random = np.random.default_rng(size)
    shapes = [np.zeros(size), np.ones(size), np.arange(size) == 0, random.random(size), random.beta(0.01, 5, size)]
    for values in shapes:
        sample, goal = Sample(values.astype(float), (0, 1), alpha), np.log(2 / alpha)
        low = boundary(lambda m, sample=sample, goal=goal: sample.log_wealth(m, upward=True) >= goal, 1)
        high = 1 - boundary(lambda m, sample=sample, goal=goal: sample.log_wealth(m, upward=False) >= goal, 1)
        assert sample.interval() == pytest.approx((low, high), abs=1e-10)
