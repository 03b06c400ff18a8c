"""The posterior of uncertain multipliers of a loss, from amounts before and after they applied.

The logarithms of the amounts are taken as normal, with the loss estimate worth `estimate_weight`
observations. Their mean and spread, and the other multipliers, are profiled out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import exp, log, pi, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr
lazy from scipy import optimize
lazy from scipy.interpolate import PchipInterpolator

from riskxl.distributions import Distribution, apply_affine
from riskxl.distributions.derived.mixture import assemble_distribution
from riskxl.inference.smoothing import build_smooth_distribution, interpolate_sf
from riskxl.numerics.discrete_measure import Array, DiscreteMeasure

_MIN_MULTIPLIER = 1e-6  # Tuned: the likelihood is taken as constant below this.
_MIN_LOG_VARIANCE = 1e-6  # Tuned: keeps the precision of a narrow prior finite.
# Tuned: the profile's nodes, in conditional standard deviations from its peak.
_NODE_OFFSETS = np.sinh(np.linspace(-6, 6, 37))
_MIN_LOSS_LOG_VARIANCE = 0.0025  # Tuned: amounts are taken to vary by at least 5%.
_NEGLIGIBLE_MASS = 1e-14
_PANEL_COUNT = 400  # Tuned: panels of the posterior's quadrature.


class MultiplierPosterior(NamedTuple):
    """`marginal` is what is known of the multiplier.

    `conditional` has only the spread that remains for a known uncontrolled loss. It
    multiplies the updated loss, since the amounts determine their product better than either.
    """

    marginal: Distribution
    conditional: Distribution


def _compute_log_moments(distribution: Distribution, minimum: float = 0.0) -> tuple[float, float]:
    """The mean and the variance of the logarithm of the positive values of `distribution`."""
    rule = distribution.build_quadrature()
    rule = rule.select(np.maximum(rule.values, minimum) > 0)
    logs = np.log(np.maximum(rule.values, minimum))
    mean = float(np.average(logs, weights=rule.weights))
    return mean, max(float(np.average((logs - mean) ** 2, weights=rule.weights)), _MIN_LOG_VARIANCE)


def _narrow_fraction(fraction: Distribution, mean: float, max_sd: float) -> Distribution:
    """`fraction` moved to `mean`, and narrowed to stay within 0 to 1 and within `max_sd`."""
    if not (fraction.variance > 0 and 0 < mean < 1 and 0 < fraction.mean < 1):
        return fraction
    bounds = mean / fraction.mean, (1 - mean) / (1 - fraction.mean)
    scale = float(min(max_sd / sqrt(fraction.variance), *bounds))
    return apply_affine(fraction, scale, float(mean) - scale * fraction.mean)


@dataclass(frozen=True, eq=False)
class LossObservations:
    """`amounts` of `loss`, each recorded above its one of `thresholds`.

    `is_active[amount, multiplier]` says which of the uncertain `multipliers` scaled each amount.
    """

    loss: Distribution
    estimate_weight: float
    multipliers: Sequence[Distribution]
    amounts: Array
    thresholds: Array
    is_active: NDArray[np.bool_]

    def update_multipliers(self) -> list[MultiplierPosterior]:
        """The posterior of each of `multipliers`."""
        marginals = list(map(self._compute_marginal, range(len(self.multipliers))))
        means = np.array([each.mean for each in marginals])
        if len(marginals) > 1:  # They are dependent, so the product of their means misfits.
            refitted = replace(self, multipliers=marginals)
            means = np.exp(refitted._prior_means + refitted._peak[2:]).clip(max=1)
        return [
            MultiplierPosterior(marginal, _narrow_fraction(marginal, mean, spread * mean))
            for marginal, mean, spread in zip(marginals, means, self._spreads, strict=True)
        ]

    @cached_property
    def _peak(self) -> Array:
        return np.asarray(self._minimize(np.zeros(2 + len(self.multipliers))).x)

    @cached_property
    def _spreads(self) -> Array:
        """The standard deviation of each log multiplier, given every other parameter."""
        log_variance = exp(2 * self._peak[1]) * self._loss_moments[1]
        return 1 / np.sqrt(self._prior_precisions + self.is_active.sum(axis=0) / log_variance)

    def _compute_marginal(self, index: int) -> Distribution:
        prior, peak, spread = self.multipliers[index], self._peak, self._spreads[index]
        low, high = (log(max(bound, _MIN_MULTIPLIER)) for bound in prior.support)
        centre = np.clip(self._prior_means[index] + peak[2 + index], low, high)
        inner = centre + spread * _NODE_OFFSETS
        nodes = np.array([low, *inner[(low + 1e-9 < inner) & (inner < high - 1e-9)], high])
        offsets = nodes - self._prior_means[index]
        profile = PchipInterpolator(
            nodes, [self._minimize(peak, index, each).fun for each in offsets]
        )

        edges = np.interp(np.linspace(0, len(nodes) - 1, _PANEL_COUNT), range(len(nodes)), nodes)
        rule = prior.build_quadrature(np.exp(edges)).merge_ties()
        rule = rule.select(rule.weights > 0)
        log_weights = np.log(rule.weights) - profile(np.log(rule.values.clip(_MIN_MULTIPLIER)))
        weights = np.exp(log_weights - log_weights.max())
        points = DiscreteMeasure(rule.values, weights / weights.sum())
        is_atom = np.isin(points.values, prior.atoms.values)
        atoms, rest = points.select(is_atom), points.select(~is_atom)
        if rest.mass < _NEGLIGIBLE_MASS:
            return assemble_distribution(atoms, ())
        smooth = build_smooth_distribution(rest, interpolate_sf(rest), prior.support[1])
        return assemble_distribution(atoms, [(rest.mass, smooth)])

    @cached_property
    def _loss_moments(self) -> tuple[float, float]:
        mean, variance = _compute_log_moments(self.loss)
        return mean, max(variance, _MIN_LOSS_LOG_VARIANCE)

    @cached_property
    def _prior_moments(self) -> Array:
        return np.array([_compute_log_moments(each, _MIN_MULTIPLIER) for each in self.multipliers])

    @property
    def _prior_means(self) -> Array:
        return self._prior_moments[:, 0]

    @property
    def _prior_precisions(self) -> Array:
        return 1 / self._prior_moments[:, 1]

    @cached_property
    def _groups(self) -> tuple[Array, Array, Array, Array, Array]:
        """The design, count, mean, variance and threshold of each group of like amounts.

        The last three are of logarithms, less their prior mean. The first group is the estimate.
        """
        keys = np.column_stack([self.thresholds, self.is_active])
        unique, labels, counts = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
        design, logs = unique[:, 1:], np.log(self.amounts)
        means = np.bincount(labels, logs) / counts
        variances = np.bincount(labels, (logs - means[labels]) ** 2) / counts
        expected = self._loss_moments[0] + design @ self._prior_means
        log_thresholds = np.log(np.maximum(unique[:, 0], 1e-300))
        return (
            np.vstack([np.zeros(design.shape[1]), design]),
            np.append(self.estimate_weight, counts),
            np.append(0.0, means - expected),
            np.append(self._loss_moments[1], variances),
            np.append(log(1e-300), log_thresholds - expected),
        )

    def _minimize(
        self, start: Array, fixed_index: int | None = None, offset: float = 0.0
    ) -> optimize.OptimizeResult:
        """Minimise the negative log posterior, or its profile at one multiplier's `offset`.

        The parameters are offsets from the priors: of the location, log scale and log multipliers.
        """
        design, counts, means, variances, thresholds = self._groups
        is_free = np.arange(len(start)) - 2 != fixed_index
        precisions = self._prior_precisions * is_free[2:]

        def compute_loss(free: Array) -> tuple[float, Array]:
            parameters = np.full(len(start), offset)
            parameters[is_free] = free
            log_scale, shifts = parameters[1].clip(-20, 20), parameters[2:]
            scale = exp(log_scale) * sqrt(self._loss_moments[1])
            locations = parameters[0] + design @ shifts
            scores, margins = (means - locations) / scale, (locations - thresholds) / scale
            squares, log_recorded = scores**2 + variances / scale**2, log_ndtr(margins)
            hazards = np.exp(-(margins**2) / 2 - log_recorded) / sqrt(2 * pi)
            loss = counts @ (log_scale + squares / 2 + log_recorded) + precisions @ shifts**2 / 2
            slopes = counts * (hazards - scores) / scale
            scale_slope = counts @ (1 - squares - hazards * margins)
            gradient = np.r_[slopes.sum(), scale_slope, slopes @ design + precisions * shifts]
            return loss, gradient[is_free]

        return optimize.minimize(compute_loss, start[is_free], jac=True, method="BFGS")
