"""Bayes' rule by quadrature, for a prior of any shape."""

from collections.abc import Callable
from math import inf, nan

import numpy as np
from scipy.special import logsumexp, ndtr

from riskxl.distributions.base import Distribution
from riskxl.distributions.continuous import Continuous
from riskxl.distributions.derived.mixture import assemble_distribution
from riskxl.distributions.derived.tabulated import Tabulated
from riskxl.errors import AccuracyError, InputError
from riskxl.numerics.discrete_measure import Array, DiscreteMeasure

LogLikelihood = Callable[[Array], Array]

# Tuned: initial breakpoints in likelihood widths from its peak, and quantiles for refinement.
_LIKELIHOOD_OFFSETS = np.array([0, *(sign * 2.0**power for sign in (-1, 1) for power in range(8))])
_REFINEMENT_LEVELS = ndtr(np.arange(-8.0, 8.5))
_CONVERGED_CHANGE = 1e-12  # Tuned: in the log marginal likelihood, from one refinement.
_TABLE_RESOLUTION = 1e-7  # Tuned: a tabulated prior's density is unreliable below this.
_CONFLICT_MESSAGE = "This evidence lies too far out in the estimate's tail for a reliable update."
_CONFLICT_REMEDY = "Check both, or widen the estimate."


def compute_posterior(
    prior: Distribution, log_likelihood: LogLikelihood, peak: float, width: float
) -> tuple[Distribution, float]:
    """Apply Bayes' rule to `prior` by quadrature.

    Parameters
    ----------
    prior : Distribution
    log_likelihood : callable
        Maps an array of parameter values to their log likelihoods.
    peak, width : float
        The likelihood's approximate maximiser and standard error.

    Returns
    -------
    posterior : Distribution
    log_marginal_likelihood : float
    """
    breakpoints = peak + width * _LIKELIHOOD_OFFSETS
    updates = [
        _update_continuous_prior(component, log_likelihood, breakpoints)
        for _, component in prior.continuous_components
    ]
    log_weights = [np.log(weight) for weight, _ in prior.continuous_components]
    logs = np.append(
        np.add(log_weights, [log for _, log in updates]),
        _compute_log_weights(prior.atoms, log_likelihood),
    )
    if logs.max() == -inf:
        raise InputError(
            "The estimate rules this evidence out.", "Check both, or widen the estimate."
        )
    log_marginal = float(logsumexp(logs))
    if any(isinstance(component, Tabulated) for _, component in prior.continuous_components):
        max_log_likelihood = float(log_likelihood(np.array([peak]))[0])
        if log_marginal - max_log_likelihood < np.log(_TABLE_RESOLUTION * min(width / prior.sd, 1)):
            raise AccuracyError(_CONFLICT_MESSAGE, _CONFLICT_REMEDY)
    weights = np.exp(logs - log_marginal)
    components = [
        (float(weight), component) for weight, (component, _) in zip(weights, updates, strict=False)
    ]
    return assemble_distribution(
        DiscreteMeasure(prior.atoms.values, weights[len(updates) :]), components
    ), log_marginal


def _compute_log_weights(rule: DiscreteMeasure, log_likelihood: LogLikelihood) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(rule.weights) + log_likelihood(rule.values)
    return np.where(np.isnan(logs), -inf, logs)


def _update_continuous_prior(
    prior: Continuous, log_likelihood: LogLikelihood, breakpoints: Array
) -> tuple[Continuous, float]:
    def build_posterior_rule(breakpoints: Array) -> tuple[DiscreteMeasure, float]:
        rule = prior.build_quadrature(breakpoints)
        logs = _compute_log_weights(rule, log_likelihood)
        if (max_log := logs.max()) == -inf:
            return rule, -inf
        weights = np.exp(logs - max_log)
        if rule.weights[weights > 1e-9].min() < 1e-280:  # Beyond here the prior rounds to 0.
            raise AccuracyError(_CONFLICT_MESSAGE, _CONFLICT_REMEDY)
        return DiscreteMeasure(rule.values, weights / weights.sum()), float(
            max_log + np.log(weights.sum())
        )

    previous = nan
    for _ in range(4):  # Refine around the posterior, which may be far from prior and likelihood.
        rule, log_marginal = build_posterior_rule(breakpoints)
        if log_marginal == -inf:
            return prior, -inf
        if abs(log_marginal - previous) < _CONVERGED_CHANGE:
            break
        previous = log_marginal
        indices = np.cumsum(rule.weights).searchsorted(_REFINEMENT_LEVELS * (1 - 1e-14))
        neighbours = np.unique(np.clip([indices - 1, indices + 1], 0, len(rule) - 1))
        breakpoints = np.append(breakpoints, rule.values[neighbours])
    else:
        rule, log_marginal = build_posterior_rule(breakpoints)
    significant_values = rule.values[rule.weights > 1e-19]
    edges = np.union1d(prior.panel_edges, np.clip(breakpoints, *prior.support))
    low = edges[max(edges.searchsorted(significant_values[0]) - 1, 0)]
    high = edges[min(edges.searchsorted(significant_values[-1], side="right"), len(edges) - 1)]
    low_quantile = rule.values[np.cumsum(rule.weights).searchsorted(1e-6)]

    def compute_sf(x: Array) -> Array:
        fine = build_posterior_rule(np.append(breakpoints, x))[0]
        return fine.tail_weights[fine.values.searchsorted(x)]

    return Tabulated.from_survival(compute_sf, low, high, low_quantile - low, 1e-10), log_marginal
