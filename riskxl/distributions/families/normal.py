"""The normal distribution."""

from dataclasses import dataclass, field
from functools import cached_property
from math import inf, pi, sqrt

import numpy as np
from scipy.special import ndtr, ndtri

from riskxl.distributions.affine import apply_affine
from riskxl.distributions.base import Distribution
from riskxl.distributions.continuous import Continuous
from riskxl.distributions.domains import ANY, POSITIVE
from riskxl.distributions.mode import find_mode
from riskxl.numerics.discrete_measure import Array, Reals


@dataclass(frozen=True)
class Normal(Continuous):
    """The normal distribution.

    f(x) = exp(-(x - mean)^2 / (2 sd^2)) / (sd sqrt(2 pi)), for real x.

    Parameters
    ----------
    mean : float
    sd : float
        Above 0.
    """

    mean: float = field()
    sd: float = field()

    family = "normal"
    domains = {"mean": ANY, "sd": POSITIVE}

    @cached_property
    def support(self) -> tuple[float, float]:
        return -inf, inf

    @cached_property
    def variance(self) -> float:
        return self.sd**2

    def _sf(self, x: Array) -> Array:
        return ndtr((self.mean - x) / self.sd)

    def _cdf(self, x: Array) -> Array:
        return ndtr((x - self.mean) / self.sd)

    def _pdf(self, x: Array) -> Array:
        return np.exp(-0.5 * ((x - self.mean) / self.sd) ** 2) / (self.sd * sqrt(2 * pi))

    def isf(self, tail: Reals) -> Array:
        return self.mean - self.sd * ndtri(tail)

    def ppf(self, p: Reals) -> Array:
        return self.mean + self.sd * ndtri(p)

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return rng.normal(self.mean, self.sd, size)


@find_mode.register(Normal)
def _find_normal_mode(distribution: Normal) -> float:
    return distribution.mean


@apply_affine.register(Normal)
def _apply_affine_to_normal(distribution: Normal, scale: float, shift: float) -> Distribution:
    return Normal(distribution.mean * scale + shift, distribution.sd * scale)
