"""The gamma distribution, for an uncertain rate or a light-tailed severity."""

from dataclasses import dataclass
from functools import cached_property
from math import inf, log, pi

import numpy as np
from scipy.special import gammainc, gammaincc, gammainccinv, gammaincinv, gammaln, xlogy

from riskxl.distributions.affine import apply_scale
from riskxl.distributions.base import Distribution
from riskxl.distributions.continuous import Continuous
from riskxl.distributions.domains import POSITIVE, Domain
from riskxl.distributions.mode import find_mode
from riskxl.numerics.discrete_measure import Array, Reals

SHAPE = Domain(1e-6, 1e12, "Give a number above 0, from 1e-6 to 1e12.")


def compute_stirling_error(a: float) -> float:
    """log Gamma(a + 1) less Stirling's formula, which keeps densities precise at large shapes."""
    if a > 100:
        return (1 - 1 / (30 * a**2)) / (12 * a)
    return float(gammaln(a + 1)) - (a + 0.5) * log(a) + a - log(2 * pi) / 2


@dataclass(frozen=True)
class Gamma(Continuous):
    """The gamma distribution.

    f(x) = x^(shape - 1) exp(-x / scale) / (Gamma(shape) scale^shape), for x >= 0.

    Parameters
    ----------
    shape : float
        From 1e-6 to 1e12.
    scale : float
        Above 0.
    """

    shape: float
    scale: float

    family = "gamma"
    domains = {"shape": SHAPE, "scale": POSITIVE}

    @cached_property
    def support(self) -> tuple[float, float]:
        return 0.0, inf

    @cached_property
    def mean(self) -> float:
        return self.shape * self.scale

    @cached_property
    def variance(self) -> float:
        return self.shape * self.scale**2

    def _sf(self, x: Array) -> Array:
        return gammaincc(self.shape, x / self.scale)

    def _cdf(self, x: Array) -> Array:
        return gammainc(self.shape, x / self.scale)

    def _pdf(self, x: Array) -> Array:
        ratio = x / self.mean
        at_mean = log(self.shape / (2 * pi)) / 2 - compute_stirling_error(self.shape)
        return np.exp(at_mean + xlogy(self.shape - 1, ratio) - self.shape * (ratio - 1)) / self.mean

    def isf(self, tail: Reals) -> Array:
        return self.scale * gammainccinv(self.shape, tail)

    def ppf(self, p: Reals) -> Array:
        return self.scale * gammaincinv(self.shape, p)

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return rng.gamma(self.shape, self.scale, size)


@find_mode.register(Gamma)
def _find_gamma_mode(distribution: Gamma) -> float:
    return max(distribution.shape - 1, 0) * distribution.scale


@apply_scale.register(Gamma)
def _apply_scale_to_gamma(distribution: Gamma, factor: float) -> Distribution:
    return Gamma(distribution.shape, distribution.scale * factor)
