"""Priors from SciPy, and their posteriors by brute force."""

from math import log, sqrt

import numpy as np
from scipy import stats


def make_pert(low, mode, high):
    span = high - low
    return stats.beta(1 + 4 * (mode - low) / span, 1 + 4 * (high - mode) / span, low, span)


def make_lognormal(low, high):
    return stats.lognorm(log(high / low) / 2 / stats.norm.ppf(0.95), scale=sqrt(low * high))


def compute_grid_posterior(prior, log_likelihood, low, high):
    """The posterior's mean, p5 and p95, by the midpoint rule."""
    edges = np.linspace(low, high, 400_001)
    x = (edges[1:] + edges[:-1]) / 2
    logs = prior.logpdf(x) + log_likelihood(x)
    weights = np.exp(logs - logs.max())
    weights /= weights.sum()
    return [weights @ x, *np.interp([0.05, 0.95], np.cumsum(weights), edges[1:])]
