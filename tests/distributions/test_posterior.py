"""Numerical Bayes, against conjugate answers."""

import numpy as np
import pytest
from scipy import special, stats

from riskxl.distributions.derived.posterior import compute_posterior
from riskxl.errors import AccuracyError
from riskxl.notation import parse_distribution


def update_with_count(prior, events, years):
    def log_likelihood(rate):
        return special.xlogy(events, rate * years) - rate * years - special.gammaln(events + 1)

    width = np.sqrt(events + 1) / years
    return compute_posterior(parse_distribution(prior), log_likelihood, events / years, width)


@pytest.mark.parametrize(("events", "years"), [(0, 3), (7, 2), (400, 5), (50_000, 10_000)])
@pytest.mark.parametrize("shape", [0.3, 2, 60])
def test_gamma_prior_matches_conjugate_posterior(shape, events, years):
    posterior, log_marginal = update_with_count(f"gamma({shape}, 0.5)", events, years)
    exact = stats.gamma(shape + events, scale=1 / (2 + years))
    assert posterior.mean == pytest.approx(exact.mean(), rel=1e-9)
    for p in (0.05, 0.5, 0.999):
        assert posterior.quantile(p) == pytest.approx(exact.ppf(p), rel=1e-6)
    marginal = stats.nbinom(shape, 2 / (2 + years))
    assert log_marginal == pytest.approx(marginal.logpmf(events), abs=1e-7)


def test_posterior_reweights_atoms():
    posterior, _ = update_with_count("mixture(0.5, 1, 0.5, 3)", 2, 1)
    odds = stats.poisson.pmf(2, 3) / stats.poisson.pmf(2, 1)
    assert posterior.sf(2) == pytest.approx(odds / (1 + odds))


def test_prior_underflow_raises_error():
    with pytest.raises(AccuracyError, match="too far out"):
        update_with_count("0.9 to 1.1", 100_000, 10)
