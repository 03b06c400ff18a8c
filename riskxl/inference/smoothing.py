"""A continuous distribution from the weighted nodes of a quadrature."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import ndtr, ndtri
lazy from scipy.interpolate import CubicHermiteSpline, CubicSpline

from riskxl.distributions import Constant, Distribution, Tabulated
from riskxl.numerics.discrete_measure import Array, DiscreteMeasure

# Tuned: the normal scores of the knots. Cubic interpolation between them errs by about 1e-5.
_SCORES = np.concatenate([[-6, -5, -4.5], np.arange(-4, 4.1, 0.25), np.arange(4.5, 7.1, 0.5)])
_MIN_SCORE_STEP = 0.02  # Tuned: closer knots would amplify noise in the slopes.
_MIN_TAIL = 1e-13  # Derived: above the rounding error of a sum of weights.
_PANEL_FRACTIONS = (chebyshev.chebpts2(17) + 1) / 2  # Where `Tabulated` holds its values.


def interpolate_sf(points: DiscreteMeasure) -> Callable[[Array], Array]:
    """The survival function of sorted `points`, with each one's mass spread around it."""
    merged = points.merge_ties()
    tails = (merged.tail_weights[:-1] + merged.tail_weights[1:]) / (2 * merged.mass)
    scores = ndtri(tails.clip(1e-300, 1 - 1e-16))
    return lambda x: ndtr(np.interp(x, merged.values, scores))


def build_smooth_distribution(
    points: DiscreteMeasure, compute_sf: Callable[[Array], Array], maximum: float
) -> Distribution:
    """A monotone cubic through `compute_sf` at quantiles of the sorted `points`, with their mean.

    `maximum` bounds the support.
    """
    mean = points.first_moment / points.mass
    indices = np.cumsum(points.weights).searchsorted(ndtr(_SCORES) * points.mass)
    knots = np.unique(points.values[indices.clip(0, len(points) - 1)])
    knots = knots[np.diff(knots, prepend=-1) > 1e-11 * knots]
    scores = -ndtri(np.minimum.accumulate(compute_sf(knots)).clip(_MIN_TAIL, 1 - _MIN_TAIL))
    kept = [0]
    for index, score in enumerate(scores):
        if score > scores[kept[-1]] + _MIN_SCORE_STEP:
            kept.append(index)
    if len(kept) < 2:
        return Constant(mean)
    knots, scores = knots[kept], scores[kept]
    tails = ndtr(-scores)
    secants = -np.diff(tails) / np.diff(knots)
    limits = 3 * np.minimum(np.append(secants, np.inf), np.append(np.inf, secants))  # Monotone.
    derivatives = np.maximum(CubicSpline(scores, knots)(scores, 1), 1e-300)
    densities = np.minimum(np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi) / derivatives, limits)
    x = knots[:-1, None] + np.diff(knots)[:, None] * _PANEL_FRACTIONS
    x[:, -1] = knots[1:]
    table = (CubicHermiteSpline(knots, tails, -densities)(x) - tails[-1]) / (tails[0] - tails[-1])
    scale = min(mean / Tabulated(DiscreteMeasure(x, table)).mean, maximum / knots[-1])
    return Tabulated(DiscreteMeasure(x * scale, table))
