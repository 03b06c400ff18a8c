"""A continuous distribution, conditional on an interval."""

from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np

from riskxl.distributions.continuous import Continuous
from riskxl.numerics.discrete_measure import Array, Reals


@dataclass(frozen=True)
class Truncated(Continuous):
    base: Continuous
    low: float
    high: float

    @cached_property
    def support(self) -> tuple[float, float]:
        return self.low, self.high

    @cached_property
    def _mass(self) -> float:
        return self.base.compute_interval_probability(self.low, self.high)

    @cached_property
    def _in_upper_half(self) -> bool:
        """Whether the survival function of `base` is more precise here than its cdf."""
        return self.high == inf or bool(self.base.sf(self.low) < 0.5)

    @cached_property
    def panel_edges(self) -> Array:
        inner = self.base.panel_edges[
            (self.base.panel_edges > self.low) & (self.base.panel_edges < self.high)
        ]
        return np.union1d(super().panel_edges, inner)

    def _sf(self, x: Array) -> Array:
        if self._in_upper_half:
            return (self.base.sf(x) - self.base.sf(self.high)) / self._mass
        return (self.base.cdf(self.high) - self.base.cdf(x)) / self._mass

    def _pdf(self, x: Array) -> Array:
        return self.base.pdf(x) / self._mass

    def isf(self, tail: Reals) -> Array:
        mass = np.multiply(tail, self._mass)
        if self._in_upper_half:
            x = self.base.isf(np.minimum(self.base.sf(self.high) + mass, 1))
        else:
            x = self.base.ppf(np.maximum(self.base.cdf(self.high) - mass, 0))
        return np.clip(x, self.low, self.high)

    def _compute_moment(self, order: int, base_moment: float) -> float:
        """E[X^order] for an infinite `high`: `base_moment` less the part below `low`."""
        rule = self.base.build_quadrature([self.low])
        below = rule.select(rule.values < self.low)
        return (base_moment - float((below.weights * below.values**order).sum())) / self._mass

    @cached_property
    def mean(self) -> float:
        if self.high < inf:
            return super().mean
        return max(self._compute_moment(1, self.base.mean), self.low)

    @cached_property
    def variance(self) -> float:
        if self.high < inf:
            return super().variance
        if self.base.variance == inf:
            return inf
        return max(
            self._compute_moment(2, self.base.variance + self.base.mean**2) - self.mean**2, 0
        )
