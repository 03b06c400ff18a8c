"""The families that pass through stated quantiles."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from riskxl.distributions import ProbabilityQuantiles, Quantiles
from riskxl.errors import InputError
from riskxl.losses import AnnualLoss, simulate
from riskxl.notation import parse_distribution, write_distribution

IRREGULAR = [
    Quantiles((0.05, 0.5, 0.95), (10_000, 200_000, 300_000)),
    Quantiles((0.1, 0.5, 0.9), (100, 101, 5000)),
    Quantiles((0.01, 0.25, 0.5, 0.9, 0.99), (1, 30, 35, 900, 1000)),
    ProbabilityQuantiles((0.05, 0.5, 0.95), (0.02, 0.7, 0.9)),
]


@pytest.mark.parametrize("sigma", [0.01, 1.3, 8])
def test_lognormal_quantiles_give_that_lognormal(sigma):
    expected, levels = stats.lognorm(sigma, scale=5000), (0.1, 0.5, 0.95)
    actual = Quantiles(levels, tuple(expected.ppf(levels)))
    amounts = expected.ppf([1e-6, 0.3, 0.7, 0.99999])
    assert actual.sf(amounts) == pytest.approx(expected.sf(amounts), rel=1e-9)
    assert actual.pdf(amounts) == pytest.approx(expected.pdf(amounts), rel=1e-9)
    assert (actual.mean, actual.variance) == pytest.approx(expected.stats(), rel=1e-9)


@pytest.mark.parametrize("distribution", IRREGULAR)
def test_passes_through_every_quantile_and_round_trips(distribution):
    levels, values = distribution.probabilities, distribution.values
    assert [distribution.quantile(p) for p in levels] == pytest.approx(values, rel=1e-12)
    grid = np.linspace(0.001, 0.999, 999)
    assert distribution.cdf(distribution.ppf(grid)) == pytest.approx(grid, rel=1e-9)
    assert parse_distribution(write_distribution(distribution)) == distribution


@pytest.mark.parametrize("distribution", IRREGULAR)
def test_density_and_moments_agree_with_the_quantile_function(distribution):
    def evaluate_integrand(score):
        return distribution.isf(special.ndtr(-score)) * stats.norm.pdf(score)

    knots = special.ndtri(distribution.probabilities)
    expected = integrate.quad(evaluate_integrand, -8, 14, points=knots)[0]
    assert distribution.mean == pytest.approx(expected, rel=1e-8)
    assert distribution.build_quadrature().mass == pytest.approx(1, abs=1e-9)
    assert distribution.build_quadrature().first_moment == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("distribution", IRREGULAR)
def test_annual_loss_agrees_with_simulation(distribution):
    annual_loss, years = AnnualLoss(parse_distribution(3), distribution), 100_000
    frequency = np.mean(simulate(annual_loss, years, seed=1) > annual_loss.quantile(0.9))
    assert frequency == pytest.approx(0.1, abs=4 * np.sqrt(0.09 / years))


def test_stays_below_one_where_a_probability_is_expected():
    distribution = parse_distribution("quantiles(5%, 2%, 50%, 70%, 95%, 90%)", is_probability=True)
    assert distribution == IRREGULAR[-1]
    assert distribution.support == (0, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("quantiles(5%, 10k, 50%, 5k, 95%, 1M)", r"P50 \(5,?000\) is not above P5 \(10,?000\)"),
        ("quantiles(5%, 1, 5%, 2)", "same percentile"),
        ("quantiles(5%, 0, 95%, 2)", "P5 is 0"),
        ("quantiles(5, 1, 95, 2)", "95% is 0.95"),
        ("quantiles(5%, 1, 95%)", "pairs"),
        ("quantiles(5%, 1, 95%, 2 to 3)", "numbers only"),
    ],
)
def test_invalid_quantiles_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_distribution(text)
