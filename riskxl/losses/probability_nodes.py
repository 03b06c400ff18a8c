"""Quadrature over a probability that is drawn once and then applies to each event of a year.

Given the probability q, a year's loss is smooth in q on the scale of the binomial's spread, which
for n events is 1 / (2 sqrt(n)) in arcsin(sqrt(q)); or on that of the count's own relative spread,
where that is wider. The rule is a Gauss rule on each of some panels of that scale.
"""

from itertools import pairwise
from math import asin, ceil, pi, sin, sqrt

import numpy as np
from scipy.special import ndtr

from riskxl.distributions import DiscreteMeasure, Distribution, Mixture
from riskxl.errors import AccuracyError
from riskxl.numerics.cache import memoize

# Tuned against beta-binomial sums, to keep the rule's error in a percentile below 1e-5.
_PANEL_WIDTH = 12  # In standard deviations.
_MIN_PANEL_NODES, _MAX_PANEL_NODES = 4, 12
_MAX_RELATIVE_SPREAD = 0.75
_NEGLIGIBLE_TAIL = 1e-8
_MAX_PANEL_COUNT = 2000


@memoize
def build_probability_nodes(probability: Distribution, count: Distribution) -> DiscreteMeasure:
    """Values of `probability` with weights, as many as `count` events can resolve."""
    # A Gauss rule of m nodes is exact for up to 2m - 1 events.
    exact_node_count = ceil((min(count.estimate_upper_quantile(_NEGLIGIBLE_TAIL), 1e9) + 1) / 2)
    if exact_node_count <= 1 or probability.support[0] == probability.support[1]:
        return DiscreteMeasure.from_point(probability.mean)
    rule = probability.build_quadrature().merge_ties()
    cumulative = np.cumsum(rule.weights) / rule.mass
    low, high = rule.values[cumulative.searchsorted([_NEGLIGIBLE_TAIL, 1 - _NEGLIGIBLE_TAIL])]
    edges, last_fraction = _list_panel_edges(max(low, 0.0), min(high, 1.0), count)
    rule = probability.build_quadrature(edges).merge_ties()
    bounds = [0, *rule.values.searchsorted(edges[1:-1]), len(rule)]
    # Low panels that hold little of the mass need less relative accuracy.
    mass_below = np.maximum(np.append(0, np.cumsum(rule.weights))[bounds[1:]], _NEGLIGIBLE_TAIL)
    accuracies = 1 - np.log(mass_below) / np.log(_NEGLIGIBLE_TAIL)
    node_counts = [max(round(_MAX_PANEL_NODES * accuracy), 2) for accuracy in accuracies]
    node_counts[-1] = _MIN_PANEL_NODES + ceil(last_fraction * (_MAX_PANEL_NODES - _MIN_PANEL_NODES))
    panels = (rule.select(slice(start, stop)) for start, stop in pairwise(bounds))
    nodes = DiscreteMeasure.from_weighted_parts(
        _reduce_panel(panel, min(node_count, exact_node_count))
        for panel, node_count in zip(panels, node_counts, strict=True)
        if len(panel)
    ).merge_ties()
    return DiscreteMeasure(nodes.values.clip(0, 1), nodes.weights / nodes.mass)


def _reduce_panel(panel: DiscreteMeasure, node_count: int) -> tuple[float, DiscreteMeasure]:
    return panel.mass, DiscreteMeasure(
        panel.values, panel.weights / panel.mass
    ).reduce_to_gauss_rule(node_count)


def _list_panel_edges(low: float, high: float, count: Distribution) -> tuple[list[float], float]:
    """Edges from `low` to `high`, and the last panel's width as a fraction of a full panel's."""
    angle_step = _PANEL_WIDTH / (2 * sqrt(max(count.estimate_upper_quantile(1e-4), 1)))
    ratio = 1 + _PANEL_WIDTH * estimate_relative_spread(count)
    edges = [low]
    while len(edges) <= _MAX_PANEL_COUNT:
        start = edges[-1]
        angle = asin(sqrt(start))
        stop = max(sin(min(angle + angle_step, pi / 2)) ** 2, start * ratio)
        if stop >= high:
            return [*edges, high], min((asin(sqrt(high)) - angle) / angle_step, 1.0)
        edges.append(stop)
    raise AccuracyError(
        f"An uncertain secondary probability cannot be computed for {count.mean:,.0f} loss events "
        "a year.",
        "Give the probability as a number, or the frequency as a range.",
    )


def estimate_relative_spread(count: Distribution) -> float:
    """The smallest step in log(count) between unit normal scores, from the median up."""
    if isinstance(count, Mixture):
        return min(map(estimate_relative_spread, count.parts))
    quantiles = np.maximum(
        [count.estimate_upper_quantile(float(tail)) for tail in ndtr(-np.arange(5.0))], 1
    )
    return float(np.clip(np.diff(np.log(quantiles)).min(), 0, _MAX_RELATIVE_SPREAD))
