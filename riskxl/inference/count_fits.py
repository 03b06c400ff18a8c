"""Maximum-likelihood fits to the number of events in each of several periods."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from riskxl.distributions import Distribution, NegBin, Poisson, Sum, ZeroInflated
from riskxl.errors import InputError
from riskxl.inference.fits import Fit, maximize_on_grid, require_at_least

# For each family: (is overdispersed, is zero-inflated).
FAMILIES = {
    "poisson": (False, False),
    "negbin": (True, False),
    "zip": (False, True),
    "zinb": (True, True),
}
MAX_INFLATED_PERIODS = 53  # Derived: the most weeks in a year.
LOG_EXCESS_VARIANCE = np.arange(-9.0, 26.0)  # Tuned: the search grid of log(variance / mean - 1)


@dataclass(frozen=True)
class _CountModel:
    """A negative binomial (a Poisson if `k` is inf) with zero-inflation probability `p0`."""

    mean: float
    k: float
    p0: float = 0.0

    @property
    def log_zero(self) -> float:
        """log P(X = 0), before zero inflation."""
        return -self.mean if self.k == math.inf else -self.k * math.log1p(self.mean / self.k)

    def logpmf(self, x: np.ndarray) -> np.ndarray:
        mean, k = self.mean, self.k
        if k == math.inf:
            shape = x * math.log(mean) - special.gammaln(x + 1)
        else:
            shape = -x * math.log1p(k / mean) - special.betaln(k, x + 1) - np.log(x + k)
        uninflated = math.log1p(-self.p0) + self.log_zero + shape
        return (
            np.where(x == 0, np.logaddexp(math.log(self.p0), uninflated), uninflated)
            if self.p0
            else uninflated
        )

    def aggregate_periods(self, periods: int) -> Distribution:
        """Build the distribution of the sum over `periods` independent periods."""
        if self.p0:
            if periods > MAX_INFLATED_PERIODS:
                raise InputError(
                    f"the total of {periods} zero-inflated periods is too long to write in a cell.",
                    "Add the counts up by week or by month, or choose negbin.",
                )
            single_period = ZeroInflated(
                self.p0, _CountModel(self.mean, self.k).aggregate_periods(1)
            )
            return Sum((single_period,) * periods) if periods > 1 else single_period
        mean = periods * self.mean
        return Poisson(mean) if self.k == math.inf else NegBin(mean, periods * self.k)


class CountSeries:
    """Counts of events in equal periods."""

    def __init__(self, counts: np.ndarray) -> None:
        require_at_least(len(counts), 2, "counts")
        if not counts.any():
            raise InputError(
                "every count is 0, which fits only a rate of 0.",
                "Use GAMMA_POST for a rate from years without events.",
            )
        self.size = len(counts)
        self.mean = float(counts.mean())
        self.zeros = int(np.sum(counts == 0))
        self._values, self._multiplicities = np.unique(counts, return_counts=True)

    def fit(self, family: str, periods: int = 1) -> Fit:
        """Fit `family` by maximum likelihood, and aggregate it over `periods` periods.

        An estimate on the boundary of the parameter space gives the nested, simpler family.
        """
        dispersed, inflated = FAMILIES[family]
        model = self._fit_given_shape(math.inf, inflated)
        if dispersed:

            def fit_at_dispersion(log_excess: float) -> _CountModel:
                return self._fit_given_shape(self.mean / math.exp(log_excess), inflated)

            peak = maximize_on_grid(
                lambda x: self._compute_log_likelihood(fit_at_dispersion(x)), LOG_EXCESS_VARIANCE
            )
            if peak > LOG_EXCESS_VARIANCE[1]:
                model = max(model, fit_at_dispersion(peak), key=self._compute_log_likelihood)
        free_parameters = 1 + dispersed + inflated
        return Fit(
            model.aggregate_periods(periods),
            self._compute_log_likelihood(model),
            free_parameters,
            self.size,
        )

    def _compute_log_likelihood(self, model: _CountModel) -> float:
        return float(self._multiplicities @ model.logpmf(self._values))

    def _fit_given_shape(self, k: float, inflated: bool) -> _CountModel:
        """With `k` fixed, the estimate matches the mean and, if `inflated`, the zero fraction."""
        positive_mean = self.mean * self.size / (self.size - self.zeros)

        def compute_residual(mean: float) -> float:
            return mean / -math.expm1(_CountModel(mean, k).log_zero) - positive_mean

        if not inflated or not self.zeros or compute_residual(self.mean) >= 0:
            return _CountModel(self.mean, k)
        mean = optimize.brentq(compute_residual, self.mean, positive_mean)
        return _CountModel(mean, k, 1 - self.mean / mean)
