"""Conjugate posteriors and confidence intervals for a probability or an annual rate."""

import math
from collections.abc import Sequence

from scipy import special

from riskxl.distributions import Beta, Gamma
from riskxl.errors import InputError


def compute_beta_posterior(
    series: Sequence[tuple[int, int]], prior_a: float, prior_b: float
) -> Beta:
    """Update a beta prior with binomial counts.

    Parameters
    ----------
    series : sequence of (events, trials)
    prior_a, prior_b : float
        The shape parameters of the prior.
    """
    for events, trials in series:
        _validate_event_count(events, trials)
    return Beta(
        float(prior_a + sum(events for events, _ in series)),
        float(prior_b + sum(trials - events for events, trials in series)),
    )


def compute_gamma_posterior(
    periods: Sequence[tuple[int, float]], prior_shape: float, prior_years: float
) -> Gamma:
    """Update a gamma prior for a Poisson rate.

    Parameters
    ----------
    periods : sequence of (events, years)
    prior_shape, prior_years : float
        The prior's shape, and the reciprocal of its scale.
    """
    shape = prior_shape + sum(events for events, _ in periods)
    return Gamma(shape, 1 / (prior_years + math.fsum(years for _, years in periods)))


def compute_wilson_interval(events: int, trials: int, confidence: float) -> tuple[float, float]:
    """Compute the Wilson score interval for a binomial probability, as (low, high)."""
    _validate_event_count(events, trials)
    if trials == 0:
        raise InputError("trials: 0 trials say nothing of a probability.", "Enter 1 or more.")
    z = -float(special.ndtri((1 - confidence) / 2))
    centre = (events + z**2 / 2) / (trials + z**2)
    half_width = z * math.sqrt(events * (trials - events) / trials + z**2 / 4) / (trials + z**2)
    return centre - half_width if events else 0.0, centre + half_width if events < trials else 1.0


def _validate_event_count(events: int, trials: int) -> None:
    if events > trials:
        raise InputError(
            f"events ({events:,}) is more than trials ({trials:,}).",
            "Swap them, or count each trial at most once.",
        )
