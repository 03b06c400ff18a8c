"""Discounting by age, for counts whose probability or rate changes over time.

A count's likelihood is raised to the power 0.5 ** (age / half_life): a power prior.
"""

from collections.abc import Sequence
from math import inf, log

import numpy as np
from scipy import special

from riskxl.distributions import Distribution
from riskxl.inference.updating import Observation
from riskxl.numerics.discrete_measure import Array, Reals

# Tuned: stationary series of 2 to 40 counts pass this log-likelihood ratio under 2% of the time.
MIN_LOG_LIKELIHOOD_GAIN = 2.0
_CANDIDATES_PER_DOUBLING = 8  # Tuned.
_MIN_HALF_LIFE = 1 / 12  # Of the median interval between counts. Tuned.
_MAX_HALF_LIFE = 4.0  # Of the time from the first count to the last. Tuned.


def compute_discount_weights(times: Reals, half_life: float, now: float | None = None) -> Array:
    """The weight of a count made at each of `times`. `now` defaults to the latest of them."""
    times = np.asarray(times, dtype=float)
    return 0.5 ** (((times.max() if now is None else now) - times) / half_life)


def choose_half_life(
    prior: Distribution, observations: Sequence[Observation], times: Reals
) -> float:
    """The half-life that best predicts each observation from earlier ones, in the unit of `times`.

    Returns inf, which pools the observations, unless discounting predicts clearly better.
    Predictions use the conjugate prior with the mean and variance of `prior`.
    """
    distinct_times, time_index = np.unique(times, return_inverse=True)
    if len(distinct_times) < 2:
        return inf
    events = np.bincount(time_index, [each.events for each in observations])
    exposures = np.bincount(time_index, [each.effective_exposure for each in observations])
    intervals = np.diff(distinct_times)
    min_half_life = _MIN_HALF_LIFE * float(np.median(intervals))
    steps = np.arange(
        0, log(_MAX_HALF_LIFE * intervals.sum() / min_half_life, 2) * _CANDIDATES_PER_DOUBLING
    )
    half_lives = np.append(min_half_life * 2 ** (steps / _CANDIDATES_PER_DOUBLING), inf)

    past = np.zeros((2, len(distinct_times), len(half_lives)))
    for index, interval in enumerate(intervals):
        latest = np.array([[events[index]], [exposures[index]]])
        past[:, index + 1] = (past[:, index] + latest) * 0.5 ** (interval / half_lives)
    log_marginal = type(observations[0]).approximate_log_marginal
    scores = (
        log_marginal(prior, past[0] + events[:, None], past[1] + exposures[:, None])
        - log_marginal(prior, past[0], past[1])
    ).sum(axis=0)
    best = int(np.argmax(scores))
    return float(half_lives[best]) if scores[best] - scores[-1] > MIN_LOG_LIKELIHOOD_GAIN else inf


def compute_homogeneity_p_value(observations: Sequence[Observation]) -> float:
    """The p-value of a likelihood-ratio test that all `observations` have one rate."""
    observations = [each for each in observations if each.effective_exposure]
    if len(observations) < 2:
        return 1.0
    events = sum(each.events for each in observations)
    pooled_rate = events / sum(each.effective_exposure for each in observations)
    log_likelihoods = sum(
        each.log_likelihood(np.array([each.rate, pooled_rate])) for each in observations
    )
    deviance = 2 * float(np.subtract(*np.asarray(log_likelihoods)))
    return float(special.chdtrc(len(observations) - 1, max(deviance, 0.0)))
