"""The lognormal distribution, the default severity."""

from dataclasses import dataclass
from functools import cached_property
from math import exp, expm1, inf, log, log1p, pi, sqrt

import numpy as np
from scipy.special import ndtr, ndtri

from riskxl.distributions.affine import apply_scale
from riskxl.distributions.base import Distribution
from riskxl.distributions.continuous import Continuous
from riskxl.distributions.domains import POSITIVE, Domain, get_interval_quantiles, require_quantiles
from riskxl.distributions.mode import find_mode
from riskxl.numerics.discrete_measure import Array, Reals

_LOG_SCALE_HINT = "mu and sigma describe the logarithm of the amount; for amounts, type 50k to 2M."
_VALUE = Domain(POSITIVE.low, POSITIVE.high, "A lognormal stays above 0: give a value above 0.")


@dataclass(frozen=True)
class Lognormal(Continuous):
    """The lognormal distribution.

    f(x) = exp(-(log(x) - mu)^2 / (2 sigma^2)) / (x sigma sqrt(2 pi)), for x > 0.

    Parameters
    ----------
    mu : float
        The mean of log(X), from -70 to 70.
    sigma : float
        The standard deviation of log(X), from 1e-9 to 15.
    """

    mu: float
    sigma: float

    family = "lognormal"
    stacked_attributes = ("mu", "sigma")
    domains = {
        "mu": Domain(-70, 70, f"Give one from -70 to 70: {_LOG_SCALE_HINT}"),
        "sigma": Domain(1e-9, 15, f"Give one above 0 and up to 15: {_LOG_SCALE_HINT}"),
    }

    @classmethod
    def from_quantiles(cls, x1: float, p1: float, x2: float, p2: float) -> Lognormal:
        require_quantiles(_VALUE.check("x1", x1), p1, _VALUE.check("x2", x2), p2)
        z1, z2 = ndtri(p1), ndtri(p2)
        sigma = log(x2 / x1) / (z2 - z1)
        return cls(log(x1) - sigma * z1, sigma)

    @classmethod
    def from_interval(cls, low: float, high: float, coverage: float = 0.9) -> Lognormal:
        bounds = _VALUE.check("low", low), _VALUE.check("high", high)
        return cls.from_quantiles(*get_interval_quantiles(*bounds, coverage))

    @classmethod
    def from_moments(cls, mean: float, sd: float) -> Lognormal:
        sigma_squared = log1p((POSITIVE.check("sd", sd) / _VALUE.check("mean", mean)) ** 2)
        return cls(log(mean) - sigma_squared / 2, sqrt(sigma_squared))

    @cached_property
    def support(self) -> tuple[float, float]:
        return 0.0, inf

    @cached_property
    def mean(self) -> float:
        return exp(self.mu + self.sigma**2 / 2)

    @cached_property
    def variance(self) -> float:
        return self.mean**2 * expm1(self.sigma**2)

    def _compute_z_score(self, x: Array) -> Array:
        return (np.log(x) - self.mu) / self.sigma

    def _sf(self, x: Array) -> Array:
        return ndtr(-self._compute_z_score(x))

    def _cdf(self, x: Array) -> Array:
        return ndtr(self._compute_z_score(x))

    def _pdf(self, x: Array) -> Array:
        return np.exp(-0.5 * self._compute_z_score(x) ** 2) / (x * (self.sigma * sqrt(2 * pi)))

    def isf(self, tail: Reals) -> Array:
        return np.exp(self.mu - self.sigma * ndtri(tail))

    def ppf(self, p: Reals) -> Array:
        return np.exp(self.mu + self.sigma * ndtri(p))

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        # exp is four times as fast in single precision, and seven digits are plenty for a draw.
        fits_single = 0.01 < self.sigma < 8
        draws = rng.standard_normal(size).astype(np.float32 if fits_single else float)
        draws *= self.sigma
        return np.multiply(np.exp(draws, out=draws), exp(self.mu), dtype=float)


@find_mode.register(Lognormal)
def _find_lognormal_mode(distribution: Lognormal) -> float:
    return exp(distribution.mu - distribution.sigma**2)


@apply_scale.register(Lognormal)
def _apply_scale_to_lognormal(distribution: Lognormal, factor: float) -> Distribution:
    return Lognormal(distribution.mu + log(factor), distribution.sigma)
