"""The contract test of every family, against scipy.stats."""

from math import inf

import numpy as np
import pytest
from scipy import integrate, stats

from riskxl.distributions import Statistic
from riskxl.distributions.affine import scale_distribution
from riskxl.distributions.truncation import truncate
from riskxl.losses import simulate
from riskxl.notation import FAMILIES, parse_distribution, write_distribution
from riskxl.numerics.laplace_grid import LaplaceGrid
from tests.support.loss_oracles import make_pert

CONTINUOUS = {
    "probability_quantiles(0.5, 0.5, 0.8413447460685429, 0.7310585786300049)": stats.johnsonsb(
        0, 1
    ),
    "lognormal(2, 1.3)": stats.lognorm(1.3, scale=np.exp(2)),
    "quantiles(0.5, 1, 0.8413447460685429, 2)": stats.lognorm(np.log(2)),
    "pareto(2.5, 30)": stats.pareto(2.5, scale=30),
    "pareto(0.9, 30)": stats.pareto(0.9, scale=30),
    "gpd(0.3, 7, 10)": stats.genpareto(0.3, 10, 7),
    "gpd(0, 7, 10)": stats.genpareto(0, 10, 7),
    "gpd(-0.4, 7, 10)": stats.genpareto(-0.4, 10, 7),
    "gamma(0.4, 20)": stats.gamma(0.4, scale=20),
    "gamma(300, 2)": stats.gamma(300, scale=2),
    "weibull(0.7, 50)": stats.weibull_min(0.7, scale=50),
    "weibull(8, 50)": stats.weibull_min(8, scale=50),
    "pert(1, 3, 20)": make_pert(1, 3, 20),
    "pert(0, 10, 100, 1)": make_pert(0, 10, 100, 1),
    "pert(2, 2, 9)": stats.beta(1, 5, 2, 7),
    "pert(2, 3, 9, 0)": stats.uniform(2, 7),
    "triangular(1, 3, 11)": stats.triang(0.2, 1, 10),
    "triangular(1, 11, 11)": stats.triang(1, 1, 10),
    "uniform(5, 25)": stats.uniform(5, 20),
    "normal(100, 12)": stats.norm(100, 12),
    "beta(77, 1530)": stats.beta(77, 1530),
    "beta(0.5, 0.7)": stats.beta(0.5, 0.7),
    "above(pareto(3, 1), 4)": stats.pareto(3, scale=4),
    "truncate(normal(10, 2), 9, 14)": stats.truncnorm(-0.5, 2, 10, 2),
    "max(uniform(5, 25), 2)": stats.uniform(5, 20),
    "splice(gamma(1, 5), 8, gpd(0, 5, 8))": stats.expon(scale=5),
    "mixture(0.25, uniform(0, 1), 0.75, uniform(1, 4))": stats.uniform(0, 4),
    "sum(gamma(2, 3), gamma(0.5, 3), 4)": stats.gamma(2.5, 4, 3),
    "sum(uniform(0, 2), uniform(1, 3))": stats.triang(0.5, 1, 4),
    "sum(normal(-3, 3), normal(1, 4))": stats.norm(-2, 5),
    "product(beta(2, 3), beta(5, 4))": stats.beta(2, 7),
    "product(beta(2, 3), gamma(5, 4), 10)": stats.gamma(2, scale=40),
    "product(lognormal(1, 0.3), lognormal(2, 0.4))": stats.lognorm(0.5, scale=np.exp(3)),
    "fair(binomial(3, 1), gamma(2, 5))": stats.gamma(6, scale=5),
}
COUNTS = {
    "poisson(2.5)": stats.poisson(2.5),
    "poisson(40000)": stats.poisson(40000),
    "negbin(2.5, 3)": stats.nbinom(3, 3 / 5.5),
    "binomial(40, 0.3)": stats.binom(40, 0.3),
    "bernoulli(0.2)": stats.bernoulli(0.2),
    "zero_inflated(0.5, bernoulli(0.6))": stats.bernoulli(0.3),
    "count_table(0.25, 0.5, 0.25)": stats.binom(2, 0.5),
    "min(poisson(0.5), 1)": stats.bernoulli(1 - np.exp(-0.5)),
    "truncate(poisson(0.25), 0, 1)": stats.bernoulli(0.2),
    "sum(poisson(1), poisson(2))": stats.poisson(3),
    "fair(binomial(30, 1), 1, beta(2, 5))": stats.betabinom(30, 2, 5),
    "fair(weibull(1, 7), 1)": stats.nbinom(1, 1 / 8),
}
CASES = CONTINUOUS | COUNTS
LEVELS = np.array([0.011, 0.31, 0.52, 0.95, 0.999])
parametrize_cases = pytest.mark.parametrize("text", CASES)


def get_tolerance(text):
    """The documented 1e-4 for forms that need Laplace inversion, and 1e-8 for the rest."""
    return 1e-4 if text.startswith(("sum(", "fair(")) else 1e-8


def test_every_family_is_covered():
    assert {text.partition("(")[0] for text in CASES} == set(FAMILIES)


@parametrize_cases
def test_moments(text):
    distribution, reference = parse_distribution(text), CASES[text]
    assert distribution.mean == pytest.approx(reference.mean(), rel=1e-10)
    assert distribution.variance == pytest.approx(reference.var(), rel=1e-9)


@parametrize_cases
def test_quantile_sf_and_cdf(text):
    distribution, reference = parse_distribution(text), CASES[text]
    amounts = reference.ppf(LEVELS)
    assert distribution.quantile(LEVELS) == pytest.approx(amounts, rel=get_tolerance(text))
    assert distribution.sf(amounts) == pytest.approx(reference.sf(amounts), rel=get_tolerance(text))
    assert distribution.cdf(amounts) == pytest.approx(
        reference.cdf(amounts), abs=get_tolerance(text)
    )
    assert distribution.sf([-inf, -1e9, inf]).tolist() == pytest.approx([1, 1, 0], abs=1e-12)


@pytest.mark.parametrize("text", CONTINUOUS)
def test_density(text):
    distribution, reference = parse_distribution(text), CASES[text]
    amounts = reference.ppf(LEVELS)
    assert distribution.pdf(amounts) == pytest.approx(
        reference.pdf(amounts), rel=10 * get_tolerance(text)
    )


@parametrize_cases
def test_tvar_and_limited_expected_value(text):
    distribution, reference = parse_distribution(text), CASES[text]
    limit = reference.ppf(0.95)
    if text in COUNTS:
        low = reference.ppf(1e-15)
        expected_limited_value = low + reference.sf(np.arange(low, limit)).sum()
    else:
        expected_limited_value = (
            limit - integrate.quad(reference.cdf, reference.ppf(1e-15), limit, epsabs=1e-11)[0]
        )
    assert distribution.limited_expected_value(limit) == pytest.approx(
        expected_limited_value, rel=get_tolerance(text)
    )
    expected_tvar = limit + (reference.mean() - expected_limited_value) / 0.05
    assert distribution.tvar(0.95) == pytest.approx(expected_tvar, rel=10 * get_tolerance(text))


@parametrize_cases
def test_samples_follow_the_distribution(text):
    reference, years = CASES[text], 40_000
    draws, amounts = simulate(parse_distribution(text), years, seed=1), reference.ppf(LEVELS)
    expected = reference.cdf(amounts)
    actual = (draws[:, None] <= amounts).mean(axis=0)
    assert np.all(np.abs(actual - expected) <= 4.5 * np.sqrt(expected * (1 - expected) / years))


@parametrize_cases
def test_scaling_scales_percentiles(text):
    distribution = parse_distribution(text)
    assert scale_distribution(distribution, 0.3).quantile(0.95) == pytest.approx(
        0.3 * CASES[text].ppf(0.95), rel=get_tolerance(text)
    )


@pytest.mark.parametrize("text", CONTINUOUS)
def test_truncation_has_conditional_median(text):
    low, median, high = CASES[text].ppf([0.3, 0.6, 0.9])
    distribution = parse_distribution(text)
    assert truncate(distribution, low, high).quantile(0.5) == pytest.approx(
        median, rel=get_tolerance(text)
    )


@pytest.mark.parametrize("text", ["gamma(2, 5)", "fair(binomial(2, 1), gamma(1, 5))"])
def test_statistics_preserve_the_shape_of_array_arguments(text):
    distribution, reference = parse_distribution(text), stats.gamma(2, scale=5)
    levels = np.array([[0.1, 0.5], [0.9, 0.99]])
    amounts = reference.ppf(levels)
    expected_tvar = 10 * stats.gamma.sf(amounts, 3, scale=5) / (1 - levels)
    for function, argument, expected in [
        (distribution.quantile, levels, amounts),
        (distribution.tvar, levels, expected_tvar),
        (distribution.cdf, amounts, levels),
        (distribution.sf, amounts, 1 - levels),
    ]:
        np.testing.assert_allclose(function(argument.tolist()), expected, rtol=1e-4, strict=True)
        assert isinstance(function(argument[0, 0]), float)
        assert function([]).shape == (0,)


@parametrize_cases
def test_text_round_trips(text):
    distribution = parse_distribution(text)
    assert parse_distribution(write_distribution(distribution)) == distribution


@pytest.mark.parametrize(("shape", "scale"), [(0.2, 3), (4, 1e-7), (4, 0.5), (5000, 0.004)])
def test_laplace_complement_has_relative_precision(shape, scale):
    from scipy.special import log1p

    grid = LaplaceGrid(200.0, 256)
    expected = -np.expm1(-shape * log1p(scale * grid.s))
    actual = parse_distribution(f"gamma({shape}, {scale})").compute_laplace_complement(grid)
    np.testing.assert_allclose(actual[:128], expected[:128], rtol=1e-9)


@pytest.mark.parametrize(
    ("text", "statistic", "expected"),
    [
        ("poisson(2.5)", "p95", 5),
        ("negbin(2.5, 3)", "p95", 7),
        ("lognormal(9.210340371976184, 1)", "p95", 51_802.5),
        ("lognormal(9.210340371976184, 1)", "p99", 102_404.7),
        ("pareto(1.1, 5325.205447199813)", "p95", 81_113.1),
        ("pareto(1.1, 5325.205447199813)", "p99", 350_363.0),
        ("mixture(0.9, lognormal(9, 0.8), 0.1, lognormal(14, 1))", "median", 9_061.30),
        ("mixture(0.9, lognormal(9, 0.8), 0.1, lognormal(14, 1))", "p95", 1_202_604),
        ("pert(0, 10, 100, 1)", "p95", 80.6653),
        ("pert(5, 5, 5)", "tvar99", 5),
        ("mixture(0.05, 100, 0.95, 0)", "tvar95", 100),
        ("mixture(0.05, 100, 0.95, 0)", "p95", 0),
        ("mixture(0.5, uniform(0, 1), 0.5, uniform(5, 6))", "median", 1),
        ("mixture(0.5, normal(10, 1), 0.5, normal(40, 1))", "median", 25),
        ("sum(10, 10)", "p99", 20),
        ("beta(77, 1530)", "mode", 0.0473520),
        ("beta(77, 1530)", "B", 1530),
        ("negbin(2.5, 3)", "mode", 1),
        ("sum(gamma(2, 3), gamma(3, 3))", "mode", 12),
        ("product(beta(2, 3), beta(5, 4))", "mode", 1 / 7),
        ("pareto(1, 5)", "tvar99", inf),
    ],
)
def test_known_statistics(text, statistic, expected):
    actual = Statistic.parse(statistic).evaluate(parse_distribution(text))
    assert actual == pytest.approx(expected, rel=1e-6, abs=0)
