"""Quadrature over a multiplier that is drawn once and then scales the loss of every event.

Given the multiplier m, a total is smooth in log(m) on the scale of its own relative spread. The
rule is a Gauss rule on each of some panels of that scale.
"""

from itertools import pairwise
from math import exp, log, sqrt

import numpy as np

from riskxl.distributions import DiscreteMeasure, Distribution
from riskxl.losses.event_loss import is_constant
from riskxl.losses.probability_nodes import estimate_relative_spread
from riskxl.numerics.cache import memoize

# Tuned against quadrature of closed forms, for an error in a percentile below 1e-4.
_PANEL_WIDTH, _PANEL_NODE_COUNT = 6, 8  # The width is in spreads.
_MIN_SPREAD, _MAX_SPREAD = 0.002, 0.4
_JUMP_SPREAD = 0.015  # For a loss whose density has a jump.
_MAX_PEAK_COUNT = 16  # Later peaks are so close together that their errors cancel.
_NEGLIGIBLE_TAIL = 1e-5


@memoize
def build_multiplier_nodes(
    multiplier: Distribution, loss: Distribution, count: Distribution
) -> DiscreteMeasure:
    """Values of `multiplier` with weights, to integrate the density of a sum of `count` losses."""
    if is_constant(multiplier):
        return DiscreteMeasure.from_point(multiplier.mean)
    rule, spread = multiplier.build_quadrature().merge_ties(), _estimate_spread(loss, count)
    low, high = rule.quantile(_NEGLIGIBLE_TAIL), rule.quantile(1 - _NEGLIGIBLE_TAIL)
    edges = [high]
    while edges[-1] > max(low, _NEGLIGIBLE_TAIL * high):
        # Low panels that hold little of the mass need less relative accuracy.
        mass_below = np.clip(2 * (1 - float(rule.sf(edges[-1]))), _NEGLIGIBLE_TAIL, 1)
        edges.append(edges[-1] * exp(-_PANEL_WIDTH * spread / mass_below**0.25))
    inner = edges[-2:0:-1]
    rule = multiplier.build_quadrature(inner).merge_ties()
    bounds = [0, *rule.values.searchsorted(inner), len(rule)]
    panels = (rule.select(slice(start, stop)) for start, stop in pairwise(bounds))
    nodes = DiscreteMeasure.from_weighted_parts(
        (
            panel.mass,
            DiscreteMeasure(panel.values, panel.weights / panel.mass).reduce_to_gauss_rule(
                _PANEL_NODE_COUNT
            ),
        )
        for panel in panels
        if len(panel)
    ).merge_ties()
    return DiscreteMeasure(np.maximum(nodes.values, 0), nodes.weights / nodes.mass)


def _estimate_spread(loss: Distribution, count: Distribution) -> float:
    """The width, in log(amount), of the narrowest feature of the sum's density."""
    spread = 1.0
    jump_spread = _JUMP_SPREAD if loss.singular_terms else _MAX_SPREAD
    if loss.has_closed_form:
        for _, component in loss.continuous_components:
            median, upper = component.isf([0.5, 0.16])
            spread = min(spread, max(log(upper / median), _MIN_SPREAD))
    if loss.mean < np.inf and loss.sd:
        spread = min(spread, loss.sd / loss.mean)
    high_count = max(count.estimate_upper_quantile(1e-3), 1)
    count_spread = max(estimate_relative_spread(count), 0.5 / sqrt(high_count))
    # The sum of n losses has its own peak, until the peaks merge at n = 1 / (2 spread^2).
    peak_count = np.clip(0.5 / spread**2, 1, min(high_count, _MAX_PEAK_COUNT))
    if count.support[0] > 1:
        peak_count = high_count
    return max(min(spread / sqrt(peak_count), count_spread, jump_spread), _MIN_SPREAD)
