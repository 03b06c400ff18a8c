"""The update of a loss estimate from observed amounts.

The estimate counts as `estimate_weight` observations. A lognormal stays a lognormal, by weighted
maximum likelihood. Any other family becomes a mixture of the estimate and the smoothed amounts:
the predictive distribution of a Dirichlet process (Ferguson, 1973).

An amount is recorded if it is positive and not below its threshold. Others are ignored.
"""

from math import exp, log, log1p, pi, sqrt

import numpy as np
from scipy.special import log_ndtr, ndtri
lazy from scipy import optimize

from riskxl.distributions import Constant, Distribution, Lognormal, Mixture, scale_distribution
from riskxl.distributions.delegating import DelegatingDistribution
from riskxl.distributions.derived.limits import Between, Capped
from riskxl.distributions.domains import POSITIVE
from riskxl.numerics.discrete_measure import Array, Reals

type WeightedParts = list[tuple[float, Distribution]]

_BELOW = 1 - 1e-11  # Derived: P(X > x * _BELOW) includes an atom at x, despite tie tolerances.
_MAX_INVERTED_POINTS = 256  # Tuned: above this, tabulating a transform is cheaper.
_GROUP_SCORES = np.arange(-2.0, 3.6, 0.5)  # Tuned: the normal scores that separate kernels.
_MIN_BANDWIDTH = 0.02  # Tuned, in logs: narrower kernels slow the transform inversion.
_MAX_THRESHOLD_GROUPS = 4  # Tuned.
# Tuned: an estimate that records less than this share says nothing about unrecorded losses.
_MIN_RECORDED_SHARE = 1e-3
_WINDOW = 0.05  # Tuned: the half-width, in logs, over which a likelihood is averaged.
_OUTLIER_PROBABILITY = 1e-3  # Tuned: the weight of a log-Cauchy term in the likelihood.


def update_severity(
    prior: Distribution, amounts: Reals, estimate_weight: float, thresholds: Reals = 0.0
) -> tuple[Distribution, float]:
    """Update `prior` with `amounts`.

    Parameters
    ----------
    prior : Distribution
        The estimate of one loss, recorded or not. A constant is returned unchanged.
    amounts : array_like
    estimate_weight : float
        The number of observations that `prior` is worth, above 0.
    thresholds : float or array_like
        The reporting threshold of every amount, or of each.

    Returns
    -------
    posterior : Distribution
        Of one loss, recorded or not.
    log_marginal : float
        The approximate log marginal likelihood of `amounts`. It is finite, and comparable
        between priors of any family for the same other arguments.
    """
    POSITIVE.check("The estimate's weight", estimate_weight)
    values, limits = _broadcast_observations(amounts, thresholds)
    is_recorded = (values > 0) & (values >= limits * _BELOW)
    values, limits = values[is_recorded], limits[is_recorded]
    if not len(values):
        return prior, 0.0
    log_marginal = _compute_log_marginal(prior, values, limits, estimate_weight)
    if prior.support[0] == prior.support[1]:
        return prior, log_marginal
    simplified = prior
    while isinstance(simplified, DelegatingDistribution):
        simplified = simplified.delegate
    if isinstance(simplified, Lognormal):
        return _update_lognormal(simplified, values, limits, estimate_weight), log_marginal
    parts = [
        (estimate_weight, prior),
        *_smooth_amounts(prior, values),
        *_impute_unrecorded(prior, values, limits, estimate_weight),
    ]
    return Mixture.from_weighted_parts(parts), log_marginal


def compute_tail_probabilities(
    estimate: Distribution, amounts: Reals, thresholds: Reals = 0.0
) -> Array:
    """P(X >= amount | X is recorded) for each amount; 0 if `estimate` records nothing."""
    values, limits = _broadcast_observations(amounts, thresholds)
    return _condition_on_recorded(estimate, _compute_sf(estimate, values * _BELOW), limits)


def compute_lower_tail_probabilities(
    estimate: Distribution, amounts: Reals, thresholds: Reals = 0.0
) -> Array:
    """P(X <= amount | X is recorded) for each amount; 0 if `estimate` records nothing."""
    values, limits = _broadcast_observations(amounts, thresholds)
    mass = _compute_sf(estimate, limits * _BELOW) - _compute_sf(estimate, values / _BELOW)
    return _condition_on_recorded(estimate, mass, limits)


def _broadcast_observations(amounts: Reals, thresholds: Reals) -> tuple[Array, Array]:
    values = np.array(amounts, dtype=float, ndmin=1)
    return values, np.broadcast_to(np.asarray(thresholds, dtype=float), values.shape)


def _compute_sf(distribution: Distribution, x: Array) -> Array:
    """`distribution.sf(x)`, in time linear in the length of `x`."""
    points, indices = np.unique(x, return_inverse=True)
    if len(points) and (distribution.has_closed_form or len(points) <= _MAX_INVERTED_POINTS):
        return distribution.sf(points)[indices]
    tails = (weight * part.sf(points) for weight, part in distribution.continuous_components)
    return sum(tails, distribution.atoms.sf(points))[indices]


def _condition_on_recorded(estimate: Distribution, mass: Array, thresholds: Array) -> Array:
    recorded = _compute_sf(estimate, thresholds * _BELOW)
    return np.divide(mass, recorded, out=np.zeros(len(mass)), where=recorded > 0).clip(0, 1)


def _compute_log_marginal(
    prior: Distribution, amounts: Array, thresholds: Array, estimate_weight: float
) -> float:
    """The log density of `amounts` under `prior`, tempered for what the posterior learns.

    Averaging over a window puts atoms and densities on one scale. Against an estimate worth n0
    observations, n amounts carry the evidence of n (n0 + 1) / (n0 + n) independent ones.
    """
    lows = np.maximum(amounts * exp(-_WINDOW), thresholds * _BELOW)
    mass = _compute_sf(prior, lows) - _compute_sf(prior, lows * exp(2 * _WINDOW))
    density = _condition_on_recorded(prior, mass, thresholds) / (2 * _WINDOW)
    median = max(prior.estimate_upper_quantile(max(float(prior.sf(0.0)), 1e-9) / 2), POSITIVE.low)
    outlier_density = 1 / (pi * (1 + np.log(amounts / median) ** 2))
    density += _OUTLIER_PROBABILITY * (outlier_density - density)
    tempering = (estimate_weight + 1) / (estimate_weight + len(amounts))
    return tempering * float(np.log(density / amounts).sum())


def _update_lognormal(
    prior: Lognormal, amounts: Array, thresholds: Array, estimate_weight: float
) -> Lognormal:
    """Maximise `estimate_weight` x E_prior[log f] + the truncated log-likelihood of `amounts`."""
    logs, total = np.log(amounts), estimate_weight + len(amounts)
    mu = float(estimate_weight * prior.mu + logs.sum()) / total
    prior_squares = estimate_weight * (prior.sigma**2 + (prior.mu - mu) ** 2)
    sigma = sqrt((prior_squares + ((logs - mu) ** 2).sum()) / total)
    limits, counts = np.unique(thresholds[thresholds > 0], return_counts=True)
    if not len(limits):
        return Lognormal(mu, sigma)
    scores, shares = (np.log(limits) - mu) / sigma, counts / total

    # In units of (mu, sigma) the weighted logs have mean 0 and variance 1. The parameters are
    # Olsen's (1978): location / scale, and the logarithm of 1 / scale.
    def compute_loss(parameters: Array) -> tuple[float, Array]:
        location, precision = parameters[0], exp(parameters[1])
        margins = location - precision * scores
        log_recorded = log_ndtr(margins)
        hazards = shares * np.exp(-(margins**2) / 2 - log_recorded) / sqrt(2 * pi)
        loss = (precision**2 + location**2) / 2 - parameters[1] + shares @ log_recorded
        gradient = location + hazards.sum(), precision * (precision - hazards @ scores) - 1
        return loss, np.array(gradient)

    location, log_precision = optimize.minimize(
        compute_loss, np.zeros(2), jac=True, method="BFGS", options={"gtol": 1e-10}
    ).x
    scale = sigma * exp(-log_precision)
    return Lognormal(mu + scale * location, scale)


def _smooth_amounts(prior: Distribution, amounts: Array) -> WeightedParts:
    """Lognormal kernels with the count and the mean of each group of adjacent `amounts`.

    An amount at an atom of `prior` stays an atom, and a cap holds until an amount exceeds it.
    """
    atoms, maximum = prior.atoms, prior.support[1]
    is_atom = atoms.sf(amounts * _BELOW) > atoms.sf(amounts / _BELOW)
    tied, counts = np.unique(amounts[is_atom], return_counts=True)
    if len(tied) > len(_GROUP_SCORES):
        tied, counts, is_atom = tied[:0], counts[:0], np.zeros_like(is_atom)
    parts: WeightedParts = list(zip(counts.tolist(), map(Constant, tied), strict=True))
    is_capped = atoms.sf(maximum * _BELOW) > 0 and amounts.max() * _BELOW <= maximum
    ordered = np.sort(amounts[~is_atom])
    spread = sqrt(log1p(prior.variance / prior.mean**2)) if prior.variance < np.inf else 1.0
    bandwidth = max(np.clip(spread, 0.2, 1) / (2 * len(amounts) ** (1 / 3)), _MIN_BANDWIDTH)
    scores = ndtri((np.arange(len(ordered)) + 0.5) / max(len(ordered), 1))
    for group in filter(len, np.split(ordered, scores.searchsorted(_GROUP_SCORES))):
        # Twice the group's variance makes adjacent kernels overlap. The limit keeps a kernel's
        # median near its amounts.
        variance = min(2 * np.log(group).var(), 1) + bandwidth**2
        kernel = Lognormal(log(group.mean()) - variance / 2, sqrt(variance))
        exceeds_cap = is_capped and kernel.sf(maximum) > 1e-15
        parts.append((len(group), Capped(kernel, maximum) if exceeds_cap else kernel))
    return parts


def _impute_unrecorded(
    prior: Distribution, amounts: Array, thresholds: Array, estimate_weight: float
) -> WeightedParts:
    """The losses below the thresholds that `amounts` imply, with the shape of `prior`."""
    if not np.any(_compute_sf(prior, thresholds * _BELOW) < 1 - 1e-9):
        return []
    labels = np.unique(thresholds, return_inverse=True)[1]
    if labels.max() >= _MAX_THRESHOLD_GROUPS:
        labels = labels * _MAX_THRESHOLD_GROUPS // (labels.max() + 1)
    counts = np.bincount(labels)
    limits = np.bincount(labels, thresholds) / counts
    mean_logs = np.bincount(labels, np.log(amounts)) / counts
    scale = _fit_scale(prior, limits, mean_logs, counts / estimate_weight)
    scaled = scale_distribution(prior, scale)
    parts: WeightedParts = []
    for count, limit in zip(counts.tolist(), limits.tolist(), strict=True):
        if scaled.atoms.sf(limit * _BELOW) > scaled.atoms.sf(limit):
            limit *= _BELOW  # An atom at the threshold is recorded.
        recorded = float(scaled.sf(limit))
        if 1 - recorded > 2 * _MIN_RECORDED_SHARE:
            # The odds of being unrecorded, damped to 0 where `prior` rules out a record.
            odds = (1 - recorded) * recorded / (recorded**2 + _MIN_RECORDED_SHARE**2)
            parts.append((count * odds, Between(scaled, 0.0, limit)))
    return parts


def _fit_scale(prior: Distribution, thresholds: Array, mean_logs: Array, weights: Array) -> float:
    """The multiple of `prior` whose recorded losses best match `mean_logs`, shrunk towards 1.

    It is at least 1. Amounts near a threshold may mean only a narrower spread, and a smaller
    multiple would then impute many unrecorded losses from no evidence.
    """
    top = prior.estimate_upper_quantile(1e-6)
    rule = prior.build_quadrature(np.geomspace(1e-6 * top, top, 400)).merge_ties()
    rule = rule.select(rule.values > 0)
    logs = np.log(rule.values)
    tail_means = np.cumsum((logs * rule.weights)[::-1])[::-1] / rule.tail_weights[:-1]
    log_thresholds = np.log(np.maximum(thresholds, POSITIVE.low))
    shifts = np.linspace(0, max(mean_logs.max() - tail_means[0], 0), 4001)[:, None]
    expected = shifts + np.interp(log_thresholds - shifts, logs, tail_means)
    losses = shifts[:, 0] ** 2 + (expected - mean_logs) ** 2 @ weights
    return exp(shifts[losses.argmin(), 0])
