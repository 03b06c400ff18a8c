"""The choice of a half-life for discounting counts."""

from math import inf

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from riskxl.distributions import Beta, Gamma
from riskxl.inference.drift import choose_half_life
from riskxl.inference.updating import EventsInTrials, EventsInYears


@pytest.mark.parametrize("row_count", [2, 4, 12, 40])
@pytest.mark.parametrize("rate", [0.3, 20])
def test_stationary_counts_are_seldom_discounted(row_count, rate):
    rng = np.random.default_rng(row_count)
    discounted = 0
    for true_rate in rng.gamma(2, rate / 2, 200):
        series = [EventsInYears(count, 1) for count in rng.poisson(true_rate, row_count)]
        discounted += choose_half_life(Gamma(2, rate / 2), series, range(row_count)) < inf
    assert discounted <= 8


def test_half_life_maximizes_the_predictive_likelihood():
    clicks = [100, 110, 95, 80, 85, 70, 60, 66, 50, 45]

    def compute_score(half_life):
        total = 0.0
        for index, count in enumerate(clicks):
            weights = 0.5 ** (np.arange(index, 0, -1) / half_life)
            events = weights @ clicks[:index]
            total += stats.betabinom.logpmf(
                count, 1600, 2 + events, 38 + 1600 * weights.sum() - events
            )
        return total

    expected = max(np.geomspace(0.1, 30, 100), key=compute_score)
    observations = [EventsInTrials(count, 1600) for count in clicks]
    assert choose_half_life(Beta(2, 38), observations, range(10)) == approx(expected, rel=0.08)
