"""Laplace inversion, against reference values, closed forms and a fine-grid FFT."""

import csv
from itertools import product
from math import exp, inf, log
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from riskxl.distributions import Gamma, Statistic, Sum
from riskxl.errors import InputError
from riskxl.losses import AnnualLoss
from riskxl.notation import parse_distribution
from riskxl.numerics import cache, series_kernels
from riskxl.udfs import FAIR_ALE
from tests.support.loss_oracles import (
    LEVELS,
    GammaSeries,
    Lattice,
    assert_four_digits,
    build_quadrature,
    compute_lognormal_sf,
    make_pert,
)

REFERENCE = Path(__file__).parents[1] / "data" / "reference" / "annual_loss.csv"
ROWS = list(csv.DictReader(REFERENCE.read_text().splitlines()))
INPUTS = ("frequency", "loss", "vulnerability", "secondary_chance", "secondary_loss")


@pytest.mark.parametrize("row", ROWS, ids=[row["case"] for row in ROWS])
def test_reference_statistics(row):
    for statistic in ("mean", "p50", "p95", "p99", "tvar99", "p99.9"):
        actual = FAIR_ALE(*(row[name] or None for name in INPUTS), statistic)
        assert actual == pytest.approx(float(row[statistic]), rel=1e-6, abs=0), statistic


@pytest.mark.parametrize(
    ("text", "statistic", "expected"),
    [
        (
            "fair(4, lognormal(4.605170185988092, 1.0986122886681098))",
            "mean",
            400 * 3 ** (log(3) / 2),
        ),
        ("fair(pert(0.05, 0.1, 0.2), 1)", "mean", 0.65 / 6),
        ("fair(bernoulli(1), 0, 1, 1, sum(10, 10))", "p50", 20),
        ("fair(bernoulli(1), 0, 1, 0, sum(10, 10))", "p99", 0),
        ("fair(0.1, 1000000)", "p90", 0),
        ("fair(0.1, 1000000)", "p95", 1_000_000),
        ("fair(0.1, 1M)", "tvar99", 1e6 + 1e6 * (0.1 - 1 + exp(-0.1)) / 0.01),
        ("fair(bernoulli(0.05), 100)", "p95", 0),
        ("fair(bernoulli(0.05), 100)", "tvar95", 100),
        ("fair(3, pareto(0.9, 1))", "mean", inf),
        ("fair(3, pareto(0.9, 1))", "tvar99", inf),
        ("fair(0, pareto(0.9, 1))", "mean", 0),
        ("fair(3, pareto(0.9, 1), 0)", "tvar99", 0),
        ("fair(1e-5, 1 to 10)", "p99.9", 0),
        ("fair(1e6, 7)", "p99.9", 7 * stats.poisson(1e6).ppf(0.999)),
        ("fair(weibull(1, 50000), 7)", "p99", 7 * stats.nbinom(1, 1 / 50001).ppf(0.99)),
        ("fair(2, normal(100, 20))", "mean", 200),
    ],
)
def test_closed_form_statistics(text, statistic, expected):
    assert Statistic.parse(statistic).evaluate(parse_distribution(text)) == pytest.approx(
        expected, rel=1e-11, abs=0
    )


def test_secondary_loss_is_bernoulli_per_event():
    event = parse_distribution("fair(1, 100, 1, 0.1, 1000)").loss_per_event
    assert event.atoms.values.tolist() == [100, 1100]
    assert event.atoms.weights == pytest.approx([0.9, 0.1])


@pytest.mark.parametrize("seed", range(60))
def test_random_counts_with_gamma_losses(seed):
    rng = np.random.default_rng(seed)
    rate, k, p = 10 ** rng.uniform(-5, 6), 10 ** rng.uniform(-0.5, 2), rng.uniform(0.05, 1)
    shape, scale, n = 10 ** rng.uniform(-1, 3.5), 10 ** rng.uniform(-2, 7), int(2 + rate**0.5)
    text, count = [
        (f"{rate!r}", stats.poisson(rate)),
        (f"negbin({rate**0.5!r}, {k!r})", stats.nbinom(k, k / (k + rate**0.5))),
        (f"binomial({n}, {p!r})", stats.binom(n, p)),
    ][seed % 3]
    annual = AnnualLoss(parse_distribution(text), Gamma(shape, scale))
    assert annual.mean == pytest.approx(count.mean() * shape * scale, rel=1e-9)
    assert_four_digits(annual, GammaSeries.from_count(count, shape, scale))


@pytest.mark.parametrize("rate", [1e-3, 0.3, 8, 500, 1e4, 1e6])
@pytest.mark.parametrize(
    "model",
    [
        "fair(negbin({}, 1), gamma(1, 1000))",
        "fair(weibull(1, {}), weibull(1, 1000))",
        "fair(gamma(4, {}), gpd(0, 1000, 0), beta(1, 3))",  # The product is exponential too.
    ],
)
def test_geometric_counts_with_exponential_losses(model, rate):
    annual, any_loss, scale = (
        parse_distribution(model.format(rate)),
        rate / (1 + rate),
        1000 * (1 + rate),
    )
    for p in LEVELS:
        expected = max(scale * log(any_loss / (1 - p)), 0)
        assert annual.quantile(p) == pytest.approx(expected, rel=1e-4, abs=0)
    if any_loss > 0.01:
        assert annual.tvar(0.99) == pytest.approx(scale * log(any_loss * 100 * np.e), rel=1e-4)
    assert annual.sf(scale * log(any_loss / 1e-4)) == pytest.approx(1e-4, rel=1e-4)


@pytest.mark.parametrize(
    ("frequency", "rate", "vulnerability", "probability"),
    [
        ("pert(1, 4, 30)", make_pert(1, 4, 30), "pert(0.1, 0.3, 0.9)", make_pert(0.1, 0.3, 0.9)),
        ("pert(90, 100, 140)", make_pert(90, 100, 140), "beta(0.6, 0.8)", stats.beta(0.6, 0.8)),
        ("lognormal(0, 0.6)", stats.lognorm(0.6), "beta(2, 9)", stats.beta(2, 9)),
        ("lognormal(0, 1.2)", stats.lognorm(1.2), "uniform(0, 0.5)", stats.uniform(0, 0.5)),
    ],
)
def test_an_uncertain_rate_and_vulnerability_together(frequency, rate, vulnerability, probability):
    (rates, v), (probabilities, w) = build_quadrature(rate, 200), build_quadrature(probability, 120)
    counts = np.arange(600.0)
    table = sum(
        a * w @ stats.poisson.pmf(counts, r * probabilities[:, None])
        for r, a in zip(rates, v, strict=True)
        if a > 1e-12
    )
    table[-1] += 1 - table.sum()
    oracle = GammaSeries(counts, table, 2.5, 40)
    assert_four_digits(
        parse_distribution(f"fair({frequency}, gamma(2.5, 40), {vulnerability})"), oracle
    )


def compute_bimodal_cdf(x):
    return 0.99 * stats.lognorm.cdf(x, 1) + 0.01 * stats.lognorm.cdf(x, 1, scale=exp(14))


@pytest.mark.parametrize(
    ("rate", "loss", "cdf"),
    [
        (2, "lognormal(0, 4)", stats.lognorm(4).cdf),
        (3, "pareto(0.3, 10)", stats.pareto(0.3, scale=10).cdf),
        (40, "pareto(0.95, 10)", stats.pareto(0.95, scale=10).cdf),
        (5, "pareto(1, 10)", stats.pareto(1, scale=10).cdf),
        (1, "uniform(100, 200)", stats.uniform(100, 100).cdf),
        (50, "pert(99, 100, 101)", make_pert(99, 100, 101).cdf),
        (2, "weibull(0.3, 9)", stats.weibull_min(0.3, scale=9).cdf),
        (2, "triangular(0, 0, 9)", stats.triang(0, 0, 9).cdf),
        (3, "gpd(-2, 7, 10)", stats.genpareto(-2, 10, 7).cdf),
        (3, "mixture(0.99, lognormal(0, 1), 0.01, lognormal(14, 1))", compute_bimodal_cdf),
    ],
)
def test_irregular_severities_match_fine_grid(rate, loss, cdf):
    annual = parse_distribution(f"fair({rate}, {loss})")
    for p in (0.5, 0.99, 0.999):
        x = annual.quantile(p)
        oracle = Lattice(3 * x, lambda spectrum: np.exp(rate * (spectrum(cdf) - 1)))
        assert oracle.sf(x * (1 - 1e-4)) > 1 - p > oracle.sf(x * (1 + 1e-4))


def test_a_portfolio_spanning_six_orders_of_magnitude():
    total = parse_distribution("sum(fair(1000, gamma(2, 1)), fair(0.02, gamma(2, 1e7)))")
    small = GammaSeries.from_count(stats.poisson(1000), 2, 1)
    large = GammaSeries.from_count(stats.poisson(0.02), 2, 1e7)
    for p in (0.5, 0.95):  # The large loss has negligible mass at these quantiles.
        assert total.quantile(p) == pytest.approx(small.quantile(p * exp(0.02)), rel=1e-4)
    for p in (0.99, 0.9999):
        assert total.quantile(p) == pytest.approx(large.quantile(p) + 2000, rel=1e-4)
    assert total.tvar(0.99) == pytest.approx(large.tvar(0.99) + 2000, rel=1e-4)


def test_risks_with_the_same_inputs_are_independent():
    total = Sum((parse_distribution("fair(0.01, gamma(0.8, 50))"),) * 700)
    assert_four_digits(total, GammaSeries.from_count(stats.poisson(7), 0.8, 50))


@pytest.mark.parametrize("digits", [-4, 2, 9])
def test_fixed_amounts_give_exact_percentiles(digits):
    rng = np.random.default_rng(3)
    probabilities, amounts = rng.uniform(0.01, 0.4, 14), rng.uniform(1e4, 1e6, 14).round(digits)
    risks = zip(probabilities, amounts, strict=True)
    total = Sum(tuple(parse_distribution(f"fair(bernoulli({p}), {amount})") for p, amount in risks))
    happens = np.array(list(product([0, 1], repeat=14)))
    years, weights = (
        happens @ amounts,
        np.where(happens, probabilities, 1 - probabilities).prod(axis=1),
    )
    order = np.argsort(years)
    for p in LEVELS:
        expected = years[order][np.cumsum(weights[order]).searchsorted(p)]
        assert total.quantile(p) == pytest.approx(expected, rel=1e-12)
        excess = weights @ np.maximum(years - expected, 0)
        assert total.tvar(p) == pytest.approx(expected + excess / (1 - p), rel=1e-9)


@pytest.mark.parametrize(
    ("frequency", "count"),
    [("300", stats.poisson(300)), ("negbin(20, 2)", stats.nbinom(2, 1 / 11))],
)
def test_fixed_primary_and_secondary_amounts(frequency, count):
    annual, n = parse_distribution(f"fair({frequency}, 100, 1, 0.1, 1000)"), np.arange(700)
    for p in LEVELS:
        x = annual.quantile(p)
        below, at = (
            count.pmf(n) @ stats.binom.cdf((y - 100 * n) // 1000, n, 0.1) for y in (x - 1, x)
        )
        assert x % 100 == 0
        assert below < p <= at


@pytest.mark.parametrize(("count", "offset"), [(27, 0), (60, 0), (45, 1)])
def test_sum_of_incommensurate_or_near_lattice_atoms(count, offset):
    rng = np.random.default_rng(count)
    probabilities, amounts = rng.uniform(0.05, 0.5, count), rng.integers(1000, 90_000, count)
    if offset:
        amounts = amounts.round(-4) + 10_000 + rng.integers(0, 300, count)
    masses = np.ones(1)
    for p, amount in zip(probabilities, amounts, strict=True):
        masses = (1 - p) * np.pad(masses, (0, amount)) + p * np.pad(masses, (amount, 0))
    unit, below = np.pi, np.cumsum(masses)  # So that no whole number of cents goes into them.
    risks = zip(probabilities, unit * amounts, strict=True)
    total = Sum(tuple(parse_distribution(f"fair(bernoulli({p}), {amount})") for p, amount in risks))
    for p in LEVELS:
        assert total.quantile(p) == pytest.approx(unit * below.searchsorted(p), rel=1e-4)
    x = below.searchsorted(0.999).round(-4) + 3000
    assert total.sf(unit * (x + 0.5)) == pytest.approx(1 - below[x], rel=1e-4)


def test_quantile_at_atom_is_exact():
    total = parse_distribution("sum(fair(0.1, 1M), fair(0.01, 1k to 5k))")
    assert total.quantile(0.95) == 1_000_000


def test_tvar_at_narrow_peak():
    expected = 1e6 + exp(0.5) * stats.norm.cdf(1 - stats.norm.ppf(0.99)) / 0.01
    assert parse_distribution("sum(1M, lognormal(0, 1))").tvar(0.99) == pytest.approx(
        expected, rel=1e-4
    )


def test_limited_expected_value_tends_to_mean():
    annual = parse_distribution("fair(0.5, gamma(2, 10))")
    assert annual.limited_expected_value([1e3, 1e7, 1e15]) == pytest.approx([10] * 3, rel=1e-6)


def test_rate_uncertainty_dominates_at_high_frequency():
    annual, rate = (
        parse_distribution("fair(lognormal(15, 0.7), lognormal(0, 1.4))"),
        stats.lognorm(0.7),
    )
    assert annual.sf(rate.isf(1e-4) * exp(15 + 0.98)) == pytest.approx(1e-4, rel=1e-4)


def test_pareto_sum_converges_to_levy():
    annual, limit = (
        parse_distribution("fair(1e6, pareto(0.5, 1))"),
        stats.levy(-1e6, np.pi / 2 * 1e12),
    )
    for p in LEVELS:
        assert annual.quantile(p) == pytest.approx(limit.ppf(p), rel=1e-4)


@pytest.mark.parametrize(("rate", "sigma"), [(1e6, 1), (1e6, 2), (1e5, 3), (1e6, 4)])
def test_high_rates_of_lognormal_losses(rate, sigma):
    annual = parse_distribution(f"fair({rate}, lognormal(0, {sigma}))")
    for p in (0.5, 0.999):
        x = annual.quantile(p)
        assert compute_lognormal_sf(rate, sigma, x) == pytest.approx(1 - p, rel=1e-4)
        assert annual.sf(x) == pytest.approx(1 - p, rel=1e-4)


def test_quantile_and_tvar_in_gap():
    total = parse_distribution("sum(fair(1000, 1 to 10), fair(bernoulli(0.01), pert(1M, 2M, 3M)))")
    # The small losses are unbounded, so p99 is just above the large loss's minimum.
    assert 1e6 < total.quantile(0.99) < 1e6 + 4040
    assert total.tvar(0.99) == pytest.approx(2e6 + 4040.013, rel=1e-4)


def test_statistics_are_independent_of_call_order():
    def compute_statistics(statistics):
        cache.clear_caches()
        return {
            statistic: FAIR_ALE("1 to 3", "10k to 5M", "beta(2, 5)", stat=statistic)
            for statistic in statistics
        }

    statistics = ["p50", "p95", "tvar99", "p99.9"]
    assert compute_statistics(statistics) == compute_statistics(statistics[::-1])


def test_several_statistics_share_one_transform(monkeypatch):
    calls, series = [], series_kernels.build_series
    monkeypatch.setattr(
        series_kernels,
        "build_series",
        lambda *arguments: calls.append(arguments) or series(*arguments),
    )
    cache.clear_caches()
    for statistic in ("p50", "p95", "p99", "tvar99", "p99.9"):
        FAIR_ALE(100, "lognormal(0, 2)", stat=statistic)
    assert len(calls) == 1


def test_the_cache_is_bounded():
    large = cache.memoize(lambda _: np.empty(2**22))
    for number in range(20):
        large(number)
    assert cache.MAX_CACHE_BYTES / 2 < cache.get_cache_size() <= cache.MAX_CACHE_BYTES
    cache.clear_caches()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fair(1, normal(100, 50))", "loss: This can be negative"),
        ("fair(1, pert(-1, 50, 100))", "loss: This can be negative"),
        ("fair(1, pert(-0.001, 50, 100))", "loss: This can be negative"),
        ("fair(-1, 5)", "frequency: -1 is negative"),
        ("fair(1, 5, 20)", "vulnerability: 20 is above 1.*type 20% or 0.2"),
        ("fair(1, 5, uniform(0, 2))", "vulnerability: This can be above 1"),
        ("fair(1, 5, 1, 0.5)", "secondary_chance is given without secondary_loss"),
    ],
)
def test_invalid_model_raises_error(text, message):
    with pytest.raises(InputError, match=message):
        parse_distribution(text)
