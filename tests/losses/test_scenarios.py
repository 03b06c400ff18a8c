"""An uncertain secondary probability, and the choice of an alternative, are drawn once a year."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from riskxl.errors import InputError
from riskxl.losses import list_scenarios, simulate
from riskxl.notation import parse_distribution
from riskxl.udfs import FAIR_ALE, FAIR_SHORTCUT, INSURANCE_NET

UNCERTAIN = "fair(20, gamma(2, 5k), 1, beta(2, 9), gamma(3, 100k))"
EXPERTS = "mixture(0.75, fair(1, 100k), 0.25, fair(10, 50k))"


def tabulate_counts(count, a, b):
    """P(N = n, K = k), where K of the N events have a secondary loss: a beta-binomial."""
    n = np.arange(max(count.ppf(1e-10), 0), count.isf(1e-10) + 1)[:, None]
    k = np.arange(0, n.max() + 1)
    table = count.pmf(n) * stats.betabinom.pmf(k, n, a, b)
    return n, k, table / table.sum()


def test_reference_percentile():
    actual = FAIR_ALE(50, "2k to 30k", None, "1% to 20%", "50k to 900k", "p99")
    assert actual == pytest.approx(6_440_722, rel=1e-4)


@pytest.mark.parametrize(("a", "b"), [(2, 9), (0.5, 0.7), (60, 300)])
@pytest.mark.parametrize(
    ("frequency", "count"),
    [
        ("0.01", stats.poisson(0.01)),
        ("3", stats.poisson(3)),
        ("50", stats.poisson(50)),
        ("binomial(200, 1)", stats.binom(200, 1)),
        ("gamma(5, 20)", stats.nbinom(5, 1 / 21)),
    ],
)
def test_gamma_losses_match_the_beta_binomial_sum(frequency, count, a, b):
    n, k, table = tabulate_counts(count, a, b)
    shapes = np.bincount((n + 30 * k).astype(int).ravel(), table.ravel())
    loss = parse_distribution(f"fair({frequency}, gamma(1, 1k), 1, beta({a}, {b}), gamma(30, 1k))")
    for level in (0.5, 0.995, 0.9999) if count.mean() > 1 else (0.995, 0.9999):

        def compute_residual(x, level=level):
            return special.gammaincc(np.arange(1, len(shapes)), x / 1000) @ shapes[1:] - (1 - level)

        expected = optimize.brentq(compute_residual, 1e-6, 1e9)
        assert loss.quantile(level) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("rate", [0.05, 50, 1000])
@pytest.mark.parametrize(("primary", "secondary"), [(2000, 50_000), (0, 100), (123.457, 98_765.4)])
def test_fixed_losses_match_enumeration(rate, primary, secondary):
    n, k, table = tabulate_counts(stats.poisson(rate), 2, 9)
    totals = (n * primary + k * secondary).ravel()
    order = np.argsort(totals)
    loss = parse_distribution(f"fair({rate}, {primary}, 1, beta(2, 9), {secondary})")
    for level in (0.5, 0.99, 0.999):
        expected = totals[order][np.cumsum(table.ravel()[order]).searchsorted(level)]
        assert loss.quantile(level) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("losses", ["2k, 1, beta(2, 9), 50k", "gamma(2, 1k), 1, beta(2, 9), 50k"])
def test_high_rate_matches_the_conditional_normal(losses):
    rate, q = 1e5, np.linspace(0, 1, 20_001)
    weights = stats.beta(2, 9).pdf(q)
    mean, second_moment = 2000 + 50_000 * q, 4e6 + (2e8 + 2.5e9) * q
    conditional = stats.norm(rate * mean, np.sqrt(rate * second_moment))
    expected = optimize.brentq(lambda x: np.average(conditional.sf(x), 0, weights) - 0.01, 0, 1e10)
    actual = parse_distribution(f"fair({rate}, {losses})").quantile(0.99)
    assert actual == pytest.approx(expected, rel=1e-4)


def simulate_events(years):
    """UNCERTAIN, as each event's year and loss."""
    rng = np.random.default_rng(1)
    year = np.repeat(np.arange(years), rng.poisson(20, years))
    has_secondary = rng.random(len(year)) < rng.beta(2, 9, years)[year]
    return year, rng.gamma(2, 5e3, len(year)) + has_secondary * rng.gamma(3, 1e5, len(year))


def assert_exceedance(samples, amount, expected, simulation_count=1):
    error = np.sqrt(simulation_count * expected * (1 - expected) / len(samples))
    assert np.mean(samples > amount) == pytest.approx(expected, abs=4 * error)


def test_samples_and_insurance_match_an_independent_simulation():
    years = 100_000
    year, amounts = simulate_events(years)
    totals = np.bincount(year, amounts, years)
    ceded = np.bincount(year, np.clip(amounts - 200e3, 0, 300e3), years)
    samples = simulate(parse_distribution(UNCERTAIN), years, seed=2)
    assert_exceedance(samples, np.quantile(totals, 0.95), 0.05, 2)
    computed = INSURANCE_NET(UNCERTAIN, 200e3, 300e3, None, None, "p95")
    assert_exceedance(totals - ceded, computed, 0.05)
    simulated = INSURANCE_NET(UNCERTAIN, 200e3, 300e3, None, 800e3, "p95")
    assert_exceedance(totals - np.minimum(ceded, 800e3), simulated, 0.05, 2)
    exhaustion = INSURANCE_NET(UNCERTAIN, 200e3, 300e3, None, None, "exhaustion")
    assert_exceedance(np.bincount(year, amounts > 500e3, years), 0, exhaustion)


def test_shortcut_has_one_event_so_only_the_mean_probability_matters():
    fixed = UNCERTAIN.replace("beta(2, 9)", "2/11")
    assert FAIR_SHORTCUT(UNCERTAIN, "p99") == pytest.approx(FAIR_SHORTCUT(fixed, "p99"))


@pytest.mark.parametrize(
    ("annual_loss", "event_count"),
    [
        (EXPERTS, 3.25),
        (f"sum({EXPERTS}, {EXPERTS})", 6.5),
        (f"mixture(0.5, sum({EXPERTS}, fair(2, 30k)), 0.5, 0)", 2.625),
        (f"product(2, {EXPERTS})", 3.25),
    ],
)
def test_retention_applies_to_each_event_of_a_combined_loss(annual_loss, event_count):
    actual = INSURANCE_NET(annual_loss, 20_000, None, None, None, "mean")
    assert actual == pytest.approx(20_000 * event_count)


def test_mixture_keeps_one_alternative_for_the_whole_year():
    counts = np.arange(60)
    cdf = 0.75 * stats.poisson(1).cdf(counts) + 0.25 * stats.poisson(10).cdf(counts)
    count = cdf.searchsorted(0.95)
    assert INSURANCE_NET(EXPERTS, 20_000, None, None, None, "p95") == 20_000 * count
    assert INSURANCE_NET(EXPERTS, 20_000, None, None, 1e7, "p95") == pytest.approx(20_000 * count)
    exhaustion = INSURANCE_NET(EXPERTS, 20_000, 60_000, None, None, "exhaustion")
    assert exhaustion == pytest.approx(0.75 * (1 - np.exp(-1)))


@pytest.mark.parametrize(
    "annual_loss", ["product(uniform(1, 2), fair(3, 100k))", "above(fair(3, 100k), 50k)"]
)
def test_total_without_event_losses_is_refused_under_event_terms(annual_loss):
    with pytest.raises(InputError, match="no loss for each event"):
        INSURANCE_NET(annual_loss, 20_000, None, None, None, "mean")


def test_list_scenarios_flattens_a_mixture():
    scenarios = list_scenarios(parse_distribution(f"mixture(0.5, {UNCERTAIN}, 0.5, {EXPERTS})"))
    expected = (20 * (10e3 + 300e3 * 2 / 11) + 200e3) / 2
    assert sum(weight for weight, _, _ in scenarios) == pytest.approx(1)
    assert sum(w * count.mean * loss.mean for w, count, loss in scenarios) == pytest.approx(
        expected
    )
