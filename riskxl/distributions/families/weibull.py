"""The Weibull distribution, for a tail between the gamma's and the lognormal's."""

from dataclasses import dataclass
from functools import cached_property
from math import expm1, gamma, inf, lgamma

import numpy as np

from riskxl.distributions.affine import apply_scale
from riskxl.distributions.base import Distribution
from riskxl.distributions.continuous import Continuous
from riskxl.distributions.domains import POSITIVE, Domain
from riskxl.distributions.mode import find_mode
from riskxl.numerics.discrete_measure import Array, Reals


@dataclass(frozen=True)
class Weibull(Continuous):
    """The Weibull distribution.

    f(x) = (shape / scale) z^(shape - 1) exp(-z^shape), where z = x / scale, for x >= 0.

    Parameters
    ----------
    shape : float
        From 0.02 to 10,000.
    scale : float
        Above 0.
    """

    shape: float
    scale: float

    family = "weibull"
    domains = {"shape": Domain(0.02, 1e4, "Give a shape from 0.02 to 10,000."), "scale": POSITIVE}

    @cached_property
    def support(self) -> tuple[float, float]:
        return 0.0, inf

    @cached_property
    def mean(self) -> float:
        return self.scale * gamma(1 + 1 / self.shape)

    @cached_property
    def variance(self) -> float:
        return self.mean**2 * expm1(lgamma(1 + 2 / self.shape) - 2 * lgamma(1 + 1 / self.shape))

    def _sf(self, x: Array) -> Array:
        return np.exp(-((x / self.scale) ** self.shape))

    def _cdf(self, x: Array) -> Array:
        return -np.expm1(-((x / self.scale) ** self.shape))

    def _pdf(self, x: Array) -> Array:
        hazard = self.shape / self.scale * (x / self.scale) ** (self.shape - 1)
        return np.minimum(hazard, 1e300) * self._sf(x)

    def isf(self, tail: Reals) -> Array:
        return self.scale * np.abs(np.log(np.asarray(tail))) ** (1 / self.shape)

    def ppf(self, p: Reals) -> Array:
        return self.scale * np.abs(np.log1p(-np.asarray(p))) ** (1 / self.shape)


@find_mode.register(Weibull)
def _find_weibull_mode(distribution: Weibull) -> float:
    return distribution.scale * max(1 - 1 / distribution.shape, 0) ** (1 / distribution.shape)


@apply_scale.register(Weibull)
def _apply_scale_to_weibull(distribution: Weibull, factor: float) -> Distribution:
    return Weibull(distribution.shape, distribution.scale * factor)
