"""The generalised Pareto distribution, for losses above a high threshold."""

from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np
from scipy.special import boxcox, xlog1py

from riskxl.distributions.affine import apply_scale
from riskxl.distributions.base import Distribution
from riskxl.distributions.continuous import Continuous
from riskxl.distributions.domains import ANY, POSITIVE, Domain
from riskxl.distributions.mode import find_mode
from riskxl.numerics.discrete_measure import Array, Reals


@dataclass(frozen=True)
class Gpd(Continuous):
    """The generalised Pareto distribution (GPD).

    f(x) = (1 + xi z)^(-1 / xi - 1) / scale, where z = (x - threshold) / scale, for z >= 0 and
    1 + xi z > 0. It is exponential for xi = 0.

    Parameters
    ----------
    xi : float
        The shape, from -10 to 10. The mean is infinite for xi >= 1.
    scale : float
        Above 0.
    threshold : float
        The minimum.
    """

    xi: float
    scale: float
    threshold: float

    family = "gpd"
    domains = {
        "xi": Domain(-10, 10, "Give a shape from -10 to 10."),
        "scale": POSITIVE,
        "threshold": ANY,
    }

    @cached_property
    def support(self) -> tuple[float, float]:
        return self.threshold, self.threshold - self.scale / self.xi if self.xi < -1e-15 else inf

    @cached_property
    def mean(self) -> float:
        return self.threshold + self.scale / (1 - self.xi) if self.xi < 1 else inf

    @cached_property
    def variance(self) -> float:
        return (self.scale / (1 - self.xi)) ** 2 / (1 - 2 * self.xi) if self.xi < 0.5 else inf

    def _logsf(self, x: Array) -> Array:
        excess = (x - self.threshold) / self.scale
        if abs(self.xi) <= 1e-15:
            return -excess
        inside = xlog1py(-1 / self.xi, np.maximum(self.xi * excess, -1))
        return np.where(x < self.support[1], inside, -inf)

    def _sf(self, x: Array) -> Array:
        return np.exp(self._logsf(x))

    def _pdf(self, x: Array) -> Array:
        return np.exp((1 + self.xi) * self._logsf(x)) / self.scale

    def isf(self, tail: Reals) -> Array:
        return self.threshold - self.scale * boxcox(tail, -self.xi)


@find_mode.register(Gpd)
def _find_gpd_mode(distribution: Gpd) -> float:
    return distribution.support[distribution.xi < -1]


@apply_scale.register(Gpd)
def _apply_scale_to_gpd(distribution: Gpd, factor: float) -> Distribution:
    return Gpd(distribution.xi, distribution.scale * factor, distribution.threshold * factor)
