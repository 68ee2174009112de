import numpy as np
import pytest

from tests.stats.gaps import FATES, equal, false_passes, requests_for_the_interval_alone, requests_to_pass


@pytest.mark.parametrize("fate", FATES)
def test_hiding_the_worst_requests_earns_a_pass_only_under_a_stated_limit(fate):
    assert (false_passes(fate, 2), false_passes(fate, 2, [FATES[fate]])) == (0, 1)


def test_with_nothing_missing_the_gate_needs_no_more_pairs_than_the_interval():
    random = np.random.default_rng(0)
    for deltas in (equal(random) for _ in range(5)):
        assert requests_to_pass(deltas) == requests_for_the_interval_alone(deltas) <= 3000
