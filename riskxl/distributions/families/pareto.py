"""The Pareto distribution, for a power-law tail."""

from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np

from riskxl.distributions.affine import apply_scale
from riskxl.distributions.base import Distribution
from riskxl.distributions.continuous import Continuous
from riskxl.distributions.domains import POSITIVE, Domain
from riskxl.distributions.mode import find_mode
from riskxl.numerics.discrete_measure import Array, Reals


@dataclass(frozen=True)
class Pareto(Continuous):
    """The Pareto (type I) distribution.

    f(x) = alpha xm^alpha / x^(alpha + 1), for x >= xm.

    Parameters
    ----------
    alpha : float
        The tail index, from 0.1 to 1e6. The mean is infinite for alpha <= 1.
    xm : float
        The minimum, above 0.
    """

    alpha: float
    xm: float

    family = "pareto"
    domains = {"alpha": Domain(0.1, 1e6, "Give a tail index from 0.1 to 1e6."), "xm": POSITIVE}

    @cached_property
    def support(self) -> tuple[float, float]:
        return self.xm, inf

    @cached_property
    def mean(self) -> float:
        return self.alpha * self.xm / (self.alpha - 1) if self.alpha > 1 else inf

    @cached_property
    def variance(self) -> float:
        return self.mean**2 / (self.alpha * (self.alpha - 2)) if self.alpha > 2 else inf

    def _sf(self, x: Array) -> Array:
        return (self.xm / x) ** self.alpha

    def _pdf(self, x: Array) -> Array:
        return self.alpha / x * self._sf(x)

    def isf(self, tail: Reals) -> Array:
        return self.xm * np.power(tail, -1 / self.alpha)


@find_mode.register(Pareto)
def _find_pareto_mode(distribution: Pareto) -> float:
    return distribution.xm


@apply_scale.register(Pareto)
def _apply_scale_to_pareto(distribution: Pareto, factor: float) -> Distribution:
    return Pareto(distribution.alpha, distribution.xm * factor)
