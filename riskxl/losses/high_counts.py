"""The years with too many occurrences to condition on each count: a rule over the count instead."""

from itertools import product
from math import ceil, sqrt

import numpy as np
from scipy.special import log1p

from riskxl.distributions import DiscreteMeasure, Distribution
from riskxl.losses.row_scenarios import ModelNodes
from riskxl.numerics.discrete_measure import EMPTY_MEASURE, ComplexArray
from riskxl.numerics.laplace_grid import convolve_transforms

COUNT_TAIL = 1e-7  # Tuned: the probability of the counts that are rounded down to the highest.
_MIN_CELLS, _MAX_CELLS = 8, 400  # Tuned: the error is the mass over the square of the cell count.
_DECAYED_EXPONENT = 40  # Derived: exp(-40) is below the rounding error of 1.


def build_high_count_rule(count: Distribution, cutoff: int, mass: float) -> DiscreteMeasure:
    """The midpoint rule, on geometric cells, for the `mass` of `count` that is above `cutoff`."""
    if not mass:
        return EMPTY_MEASURE
    low = cutoff if mass < 1 - COUNT_TAIL else max(count.quantile(COUNT_TAIL) - 1, cutoff)
    high = max(count.estimate_upper_quantile(COUNT_TAIL), low + 1)
    cell_count = int(np.clip(ceil(10 * _MAX_CELLS * sqrt(mass)), _MIN_CELLS, _MAX_CELLS))
    # Odd widths make each midpoint a whole count.
    widths = 2 * np.rint(np.diff(np.geomspace(low, high, cell_count + 1)) / 2) + 1
    edges = low + np.append(0, np.cumsum(widths))
    exceedances = np.minimum.accumulate([mass, *count.sf(edges[1:-1]), 0.0])
    weights = -np.diff(exceedances)
    return DiscreteMeasure(edges[:-1] + (widths + 1) / 2, weights).select(weights > 0)


def compute_model_complements(
    nodes: ModelNodes, primary: ComplexArray, secondary: ComplexArray, counts: DiscreteMeasure
) -> ComplexArray:
    """One model's Laplace complement, given each of `counts`.

    `primary` and `secondary` are those of one loss, at each node of its multiplier.
    """
    table = np.zeros((len(counts), primary.shape[1]), dtype=complex)
    rules = (nodes.vulnerability, nodes.secondary_chance, *nodes.multipliers)
    values = product(rules[0].values, rules[1].values, primary, secondary)
    weights = map(np.prod, product(*(rule.weights for rule in rules)))
    for (v, q, first, second), weight in zip(values, weights, strict=True):
        with np.errstate(divide="ignore"):
            logs = log1p(-v * convolve_transforms(first, q * second))
        live = np.flatnonzero(counts.values[0] * logs.real > -_DECAYED_EXPONENT)
        exponents = np.multiply.outer(counts.values, logs[live])
        indices, columns = np.nonzero(exponents.real > -_DECAYED_EXPONENT)
        table[indices, live[columns]] += weight * np.exp(exponents[indices, columns])
    return 1 - table
