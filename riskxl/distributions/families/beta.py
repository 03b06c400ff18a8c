"""The beta distribution, for an uncertain probability."""

from dataclasses import dataclass
from functools import cache, cached_property
from math import exp, log, pi, sqrt

import numpy as np
from scipy.special import betainc, betainccinv, betaincinv, btdtria, xlog1py, xlogy

from riskxl.distributions.continuous import Continuous
from riskxl.distributions.domains import Domain, get_interval_quantiles, require_quantiles
from riskxl.distributions.families.gamma import SHAPE, compute_stirling_error
from riskxl.distributions.gauss_rule import build_gauss_rule
from riskxl.distributions.mode import find_mode
from riskxl.errors import InputError, format_number
from riskxl.numerics.discrete_measure import Array, DiscreteMeasure, Reals
from riskxl.numerics.roots import find_root

_VALUE = Domain(
    1e-12, 1 - 1e-12, "A beta stays above 0 and below 1: give such a probability, as 20%."
)


@dataclass(frozen=True)
class Beta(Continuous):
    """The beta distribution.

    f(x) = x^(a - 1) (1 - x)^(b - 1) / B(a, b), for 0 <= x <= 1.

    Parameters
    ----------
    a, b : float
        Shape parameters, from 1e-6 to 1e12.
    """

    a: float
    b: float

    family = "beta"
    domains = {"a": SHAPE, "b": SHAPE}
    stacked_attributes = ("a", "b", "mean", "_log_pdf_at_mean")

    @classmethod
    def from_quantiles(cls, x1: float, p1: float, x2: float, p2: float) -> Beta:
        require_quantiles(_VALUE.check("x1", x1), p1, _VALUE.check("x2", x2), p2)

        @cache
        def compute_residual(log_b: float) -> float:
            """The cdf's error at `x2`, for the beta with this b that matches the first quantile."""
            return float(betainc(btdtria(p1, exp(log_b), x1), exp(log_b), x2)) - p2

        low, step = 0.0, 2.0 if (compute_residual(0.0) < 0) == (p1 < p2) else -2.0
        while compute_residual(low) * compute_residual(low + step) > 0 and abs(low) < log(
            SHAPE.high
        ):
            low += step
        if not compute_residual(low) * compute_residual(low + step) <= 0:
            raise InputError(
                f"No beta fits {format_number(x1)} and {format_number(x2)}.",
                "Move them further apart.",
            )
        b = exp(find_root(compute_residual, low, low + step, 5e-15))
        return cls(btdtria(p1, b, x1), b)

    @classmethod
    def from_interval(cls, low: float, high: float, coverage: float = 0.9) -> Beta:
        bounds = _VALUE.check("low", low), _VALUE.check("high", high)
        return cls.from_quantiles(*get_interval_quantiles(*bounds, coverage))

    @cached_property
    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    @cached_property
    def mean(self) -> float:
        return self.a / (self.a + self.b)

    @cached_property
    def variance(self) -> float:
        return self.a * self.b / ((self.a + self.b) ** 2 * (self.a + self.b + 1))

    def _sf(self, x: Array) -> Array:
        # By symmetry where 1 - x keeps its digits: betaincc is many times slower.
        flip = x > np.maximum(self.mean, 1e-4)
        a, b = np.where(flip, self.b, self.a), np.where(flip, self.a, self.b)
        smaller = betainc(a, b, np.where(flip, 1 - x, x))
        return np.where(flip, smaller, 1 - smaller)

    def _cdf(self, x: Array) -> Array:
        return betainc(self.a, self.b, x)

    @cached_property
    def _log_pdf_at_mean(self) -> float:
        a, b, total = self.a, self.b, self.a + self.b
        at_mean = log(total**3 / (2 * pi * a * b)) / 2 + compute_stirling_error(total)
        return at_mean - (compute_stirling_error(a) + compute_stirling_error(b))

    def _pdf(self, x: Array) -> Array:
        near_one = xlog1py(self.b - 1, (self.mean - x) / (1 - self.mean))
        return np.exp(self._log_pdf_at_mean + xlogy(self.a - 1, x / self.mean) + near_one)

    def isf(self, tail: Reals) -> Array:
        return betainccinv(self.a, self.b, tail)

    def ppf(self, p: Reals) -> Array:
        return betaincinv(self.a, self.b, p)

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return rng.beta(self.a, self.b, size)


@find_mode.register(Beta)
def _find_beta_mode(distribution: Beta) -> float:
    if distribution.a > 1 and distribution.b > 1:
        return (distribution.a - 1) / (distribution.a + distribution.b - 2)
    if distribution.a == distribution.b or max(distribution.a, distribution.b) < 1:
        raise InputError("This is flat or peaks at both ends, so it has no mode.", "Use the mean.")
    return float(distribution.a > distribution.b)


@build_gauss_rule.register(Beta)
def _build_beta_gauss_rule(distribution: Beta, count: int) -> DiscreteMeasure:
    """Gauss-Jacobi, from the continued fraction of the beta's moments."""
    a, b, odd = distribution.a, distribution.b, distribution.mean
    diagonal, off_diagonal = [odd], []
    for n in range(1, count):
        total = a + b + 2 * n
        even = n * (b + n - 1) / ((total - 2) * (total - 1))
        off_diagonal.append(sqrt(odd * even))
        odd = (a + n) * (a + b + n - 1) / ((total - 1) * total)
        diagonal.append(odd + even)
    return DiscreteMeasure.from_recurrence(diagonal, off_diagonal)
