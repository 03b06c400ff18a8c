"""The complement 1 - X of a probability or a fraction."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskxl.distributions.base import Distribution
from riskxl.distributions.continuous import Continuous
from riskxl.distributions.derived.mixture import assemble_distribution
from riskxl.distributions.derived.product import clip_distribution
from riskxl.distributions.families.beta import Beta
from riskxl.numerics.discrete_measure import Array, Reals


@dataclass(frozen=True)
class Complement(Continuous):
    """1 - `base`."""

    base: Continuous

    @cached_property
    def support(self) -> tuple[float, float]:
        low, high = self.base.support
        return max(1 - high, 0.0), 1 - low

    @cached_property
    def mean(self) -> float:
        return 1 - self.base.mean

    @cached_property
    def variance(self) -> float:
        return self.base.variance

    @cached_property
    def panel_edges(self) -> Array:
        return np.unique(np.clip(1 - self.base.panel_edges, *self.support))

    def _sf(self, x: Array) -> Array:
        return self.base.cdf(1 - x)

    def _cdf(self, x: Array) -> Array:
        return self.base.sf(1 - x)

    def _pdf(self, x: Array) -> Array:
        return self.base.pdf(1 - x)

    def isf(self, tail: Reals) -> Array:
        return 1 - self.base.ppf(tail)

    def ppf(self, p: Reals) -> Array:
        return 1 - self.base.isf(p)


def build_complement(fraction: Distribution) -> Distribution:
    """The distribution of 1 - `fraction`, for a `fraction` within 0 to 1."""
    fraction = clip_distribution(fraction, 1)
    components = [
        (weight, Beta(part.b, part.a) if type(part) is Beta else Complement(part))
        for weight, part in fraction.continuous_components
    ]
    return assemble_distribution(fraction.atoms.apply_affine(-1, 1), components)
