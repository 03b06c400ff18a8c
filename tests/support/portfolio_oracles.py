"""Right answers that owe nothing to riskxl: plain simulation, and sums of gamma losses."""

import numpy as np
import pytest
from scipy import optimize, stats

BATCHES = 40


def compute_p99(losses):
    return np.quantile(losses, 0.99, method="inverted_cdf")


def compute_tvar99(losses):
    return np.sort(losses)[-len(losses) // 100 :].mean()


def approximate_by_simulation(statistic, years, error=0.0):
    """The statistic, to within four standard errors of this simulation and another together."""
    batches = [statistic(batch) for batch in np.split(years, BATCHES, axis=-1)]
    own = np.std(batches, ddof=1) / np.sqrt(BATCHES)
    return pytest.approx(statistic(years), abs=4 * np.hypot(own, error or 0))


def draw_event_years(rng, rate, years):
    """The year that each event of a Poisson process falls in."""
    return np.repeat(np.arange(years), rng.poisson(rate, years))


def draw_gaussian_ranks(rng, rank_correlation, risks, years):
    """For each risk, the rank of each year, with this Spearman correlation between any two."""
    matrix = np.full((risks, risks), 2 * np.sin(np.pi * rank_correlation / 6))
    np.fill_diagonal(matrix, 1)
    return rng.multivariate_normal(np.zeros(risks), matrix, years).T.argsort().argsort()


class PoissonGamma:
    """A Poisson number of gamma losses: n of them add up to a gamma, with n times the shape."""

    def __init__(self, rate, shape, scale):
        counts = np.arange(1, 200)
        self._probabilities = stats.poisson.pmf(counts, rate)
        self._shapes, self._scale = counts * shape, scale
        self.mean = rate * shape * scale

    def sf(self, amount):
        return self._probabilities @ stats.gamma.sf(amount, self._shapes, scale=self._scale)

    def quantile(self, p):
        return optimize.brentq(lambda x: self.sf(x) - (1 - p), 0, 1e4 * self._scale)

    def stop_loss(self, amount):
        """E[(X - amount)+]"""
        above = stats.gamma.sf(amount, self._shapes + 1, scale=self._scale)
        return self._probabilities @ (self._shapes * self._scale * above) - amount * self.sf(amount)

    def tvar(self, p):
        return self.quantile(p) + self.stop_loss(self.quantile(p)) / (1 - p)
