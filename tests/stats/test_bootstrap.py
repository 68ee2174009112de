import tracemalloc

import numpy as np
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st

from shadowlane.stats.bootstrap import LARGE, interval

SHAPES = {
    "normal": lambda random, n: random.normal(0.03, 0.25, n),
    "skewed": lambda random, n: random.exponential(1, n),
    "heavy tail": lambda random, n: random.lognormal(0, 2, n),
    "wins and losses": lambda random, n: random.choice([-1.0, 0.0, 1.0], n, p=[0.2, 0.5, 0.3]),
    "sparse": lambda random, n: np.where(np.arange(n) % 10 == 0, random.random(n), 0),
    "three events": lambda random, n: np.where(np.arange(n) < 3, 1.0, 0),
    "one outlier": lambda random, n: np.append(random.normal(0, 0.001, n - 1), 50),
}


@pytest.mark.parametrize("size", [200, LARGE - 1, LARGE])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_interval_agrees_with_scipy_on_both_sides_of_the_switch_to_normal(shape, size):
    deltas = SHAPES[shape](np.random.default_rng(1), size)
    low, high = scipy.stats.bootstrap(
        (deltas,), np.mean, method="percentile", n_resamples=4000, batch=100, rng=np.random.default_rng(2)
    ).confidence_interval
    # With a handful of events the bounds lie on a lattice, and another seed may move one by a step.
    step = 1.001 / size if shape == "three events" else 0
    assert interval(deltas) == pytest.approx((low, high), abs=max(0.06 * (high - low), step))


@pytest.mark.parametrize("shape", ["normal", "skewed", "wins and losses", "sparse"])
def test_the_normal_interval_stands_in_for_a_large_sample_and_agrees_with_resampling(shape):
    deltas = SHAPES[shape](np.random.default_rng(3), 2 * LARGE)
    low, high = scipy.stats.bootstrap(
        (deltas,), np.mean, method="percentile", n_resamples=4000, batch=100, rng=np.random.default_rng(4)
    ).confidence_interval
    assert interval(deltas) == pytest.approx(scipy.stats.norm.interval(0.95, deltas.mean(), deltas.std() / 100))
    assert interval(deltas) == pytest.approx((low, high), abs=0.04 * (high - low))


def test_a_few_gains_in_a_huge_sample_never_give_a_negative_bound():
    assert interval(SHAPES["three events"](None, 1_000_000))[0] == 0


def test_there_is_no_interval_under_30_clusters():
    assert interval(np.array([])) is None
    assert interval(np.arange(29.0)) is None
    assert interval(np.arange(30.0)) is not None


@pytest.mark.parametrize("size", [30, LARGE])
def test_equal_deltas_give_a_point(size):
    assert interval(np.full(size, 0.25)) == (0.25, 0.25)


@given(st.lists(st.floats(-1, 1), min_size=30, max_size=60), st.randoms())
def test_the_order_of_the_records_does_not_matter(deltas, random):
    low, high = interval(np.array(deltas))
    random.shuffle(deltas)
    assert interval(np.array(deltas)) == (low, high)
    assert min(deltas) - 1e-12 <= low <= high <= max(deltas) + 1e-12


def test_the_interval_covers_the_true_mean_about_95_times_in_100():
    random = np.random.default_rng(5)
    bounds = [interval(random.normal(0.1, 0.3, 100)) for _ in range(600)]
    assert 0.92 <= np.mean([low <= 0.1 <= high for low, high in bounds]) <= 0.975


def test_resampling_never_holds_all_its_resamples():
    deltas = SHAPES["one outlier"](np.random.default_rng(6), 20_000)
    tracemalloc.start()
    try:
        interval(deltas)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10_000_000  # All of them would be 320 MB.
