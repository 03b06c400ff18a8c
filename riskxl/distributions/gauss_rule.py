"""Gauss quadrature rules with a distribution as the weight function."""

from functools import singledispatch

import numpy as np

from riskxl.distributions.base import Distribution
from riskxl.numerics.discrete_measure import DiscreteMeasure

_CLIPPED_TAIL = 1e-11  # Tuned: the tail mass that is moved to the largest node.


@singledispatch
def build_gauss_rule(distribution: Distribution, count: int) -> DiscreteMeasure:
    """The Gauss rule of `count` nodes for a non-negative `distribution`."""
    maximum = distribution.estimate_upper_quantile(_CLIPPED_TAIL)
    rule = distribution.build_quadrature(maximum * np.linspace(0, 1, count // 3 + 2) ** 2)
    clipped = DiscreteMeasure(np.minimum(rule.values, maximum), rule.weights)
    return clipped.reduce_to_gauss_rule(count)
