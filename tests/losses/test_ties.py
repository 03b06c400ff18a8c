"""Quantiles at ties and in gaps, and probabilities at density jumps."""

import json
from math import exp, log
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats
from typer.testing import CliRunner

from riskxl.cli.app import app
from riskxl.distributions import ties
from riskxl.notation import parse_distribution
from riskxl.numerics import cache, inversion

CASES = Path(__file__).parents[1] / "data" / "defaults"


def format_risk(probability, loss):
    return f"fair(bernoulli({probability}), {loss})"


def parse_total(*risks):
    return parse_distribution(f"sum({', '.join(risks)})")


def run_case(name, *options):
    result = CliRunner().invoke(app, ["run", str(CASES / name), *options])
    assert result.exit_code == 0, result.output
    assert "n/a" not in result.output
    return result.stdout


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("tie_fixed.csv", 2_000_000),  # All 20 small risks at once, with probability 1e-26.
        ("gap_p99.csv", 50_000),
        ("pert_mode_is_max.csv", 200_000 + 800_000 * (1 - 0.01 / 0.3) ** 0.2),
    ],
)
def test_case_p99(name, expected):
    assert json.loads(run_case(name, "--json"))["portfolio"]["p99"] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["pert_mode_is_max.csv", "pert_mode_is_max_tolerance.xlsx"])
def test_case_report_has_every_statistic(name, tmp_path):
    run_case(name, "--show", "all", "--out", str(tmp_path / "report.html"))
    assert "n/a" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_gap_needs_no_fine_grid(monkeypatch):
    cache.clear_caches()
    monkeypatch.setattr(inversion, "MAX_TERMS", 2**16)
    run_case("gap_slow.xlsx", "--show", "all")


@pytest.mark.parametrize(("p", "probability"), [(0.99, 0.01), (0.95, 0.05), (0.5, 0.5)])
@pytest.mark.parametrize(
    "large", ["5M", "pert(5M, 5M, 9M)", "uniform(5M, 9M)", "triangular(5M, 9M, 9M)", "5M to 50M"]
)
@pytest.mark.parametrize(
    "small", ["50k", "pert(5k, 50k, 50k)", "uniform(0, 50k)", "triangular(5k, 10k, 50k)"]
)
def test_gap_quantile_is_lower_maximum(p, probability, large, small):
    assert parse_distribution(format_risk(probability, large)).quantile(p) == 0
    total = parse_total(format_risk(probability, large), format_risk(0.1, small))
    assert total.quantile(p) == pytest.approx(50_000, rel=1e-4)


@pytest.mark.parametrize(
    ("text", "p", "expected"),
    [
        ("mixture(0.5, fair(bernoulli(0.02), 1M to 5M), 0.5, fair(bernoulli(0), 1M))", 0.99, 0),
        ("mixture(0.5, fair(bernoulli(1), pert(1, 2, 3)), 0.5, fair(bernoulli(1), 9))", 0.5, 3),
        (
            "mixture(0.5, fair(bernoulli(0.02), pert(1M, 2M, 3M)),"
            " 0.5, fair(bernoulli(0.1), pert(1k, 2k, 3k)))",
            0.99,
            3000,
        ),
        (
            "sum(mixture(0.5, fair(bernoulli(0.02), pert(1M, 2M, 3M)), 0.5, fair(bernoulli(0), 1)),"
            " fair(bernoulli(0.1), pert(1k, 2k, 3k)))",
            0.99,
            3000,
        ),
        # Both risks at once have probability 1%.
        (
            "sum(fair(bernoulli(0.1), pert(8, 9, 10)), fair(bernoulli(0.1), pert(8, 9, 11)))",
            0.99,
            11,
        ),
        # The secondary loss has probability 10% x 10%.
        ("fair(bernoulli(0.1), pert(1k, 2k, 3k), 1, 0.1, pert(1M, 2M, 3M))", 0.99, 3000),
        # The supports touch.
        ("sum(fair(bernoulli(0.01), pert(5, 7, 9)), fair(bernoulli(0.1), pert(1, 2, 5)))", 0.99, 5),
        # A Poisson count is unbounded, so the tail stays above 1% up to the large loss.
        ("sum(fair(bernoulli(0.01), 50M), fair(2, 100k))", 0.99, 50e6),
        ("sum(fair(bernoulli(0.01), 50M), fair(2, pert(1k, 2k, 5k)))", 0.99, 50e6),
        ("sum(fair(bernoulli(0.01), 50M), fair(1 to 3, 1k to 5k))", 0.99, 50e6),
        ("sum(fair(bernoulli(0.01), pert(5M, 7M, 9M)), fair(2, 10k))", 0.99, 5e6),
        ("sum(fair(bernoulli(0.01), 1M to 5M), fair(binomial(3, 0.5), pert(1, 2, 5)))", 0.99, 15),
        (
            "sum(fair(bernoulli(0.01), 50M), fair(2, 1k to 5k, 1, beta(2, 5), 5k to 20k))",
            0.99,
            50e6,
        ),
    ],
)
def test_tie_quantile(text, p, expected):
    assert parse_distribution(text).quantile(p) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("text", "large"),
    [
        ("lognormal(17, 0.5)", stats.lognorm(0.5, scale=exp(17))),
        ("lognormal(20, 0.3)", stats.lognorm(0.3, scale=exp(20))),
        ("pert(800k, 1M, 1.2M)", stats.beta(3, 3, 800e3, 400e3)),
        ("pert(300k, 5M, 5M)", stats.beta(5, 1, 300e3, 4.7e6)),
    ],
)
def test_unbounded_tails_balance(text, large):
    small = stats.lognorm(0.6, scale=exp(9))

    def compute_log_ratio(x):
        top = log(x - large.support()[0])
        y = np.exp(np.linspace(top - 25, top, 20_001))
        both = integrate.simpson(small.pdf(y) * y * large.cdf(x - y), x=np.log(y))
        return log(0.99 * 0.1 * small.sf(x)) - log(0.01 * (0.9 * large.cdf(x) + 0.1 * both))

    expected = optimize.brentq(
        compute_log_ratio, max(large.support()[0] + 1e-3, 1e5), large.median()
    )
    total = parse_total(format_risk(0.01, text), format_risk(0.1, "lognormal(9, 0.6)"))
    assert total.quantile(0.99) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("frequency", "count"), [("2", stats.poisson(2)), ("negbin(2, 4)", stats.nbinom(4, 2 / 3))]
)
def test_compound_tail_balances_lognormal(frequency, count):
    n, large = np.arange(1, 400), stats.lognorm(0.4, scale=exp(16))

    def compute_log_ratio(x):
        y = np.linspace(0, x, 2001)
        density = stats.gamma.pdf(y[:, None], 2 * n, scale=5000) @ count.pmf(n)
        below = count.pmf(0) * large.cdf(x) + integrate.simpson(density * large.cdf(x - y), x=y)
        return log(0.99 * special.gammaincc(2 * n, x / 5000) @ count.pmf(n)) - log(0.01 * below)

    expected = optimize.brentq(compute_log_ratio, 1e5, 2e6)
    total = parse_total(format_risk(0.01, "lognormal(16, 0.4)"), f"fair({frequency}, gamma(2, 5k))")
    assert total.quantile(0.99) == pytest.approx(expected, rel=1e-4)


def test_tie_between_two_experts_matches_saddlepoint_approximation(monkeypatch):
    scores = np.linspace(-10, 10, 2001)
    weights = 100 * stats.norm.pdf(scores) * (scores[1] - scores[0])
    losses = np.sqrt(800 * 1200) * 1.5 ** (scores / (2 * stats.norm.ppf(0.95)))

    def compute_log_tail(x):
        """The Lugannani-Rice approximation to the nearer tail of the first expert's total."""
        tilt = optimize.brentq(lambda t: weights @ (losses * np.exp(t * losses)) - x, -0.01, 0.002)
        w = np.sqrt(2 * (tilt * x - weights @ np.expm1(tilt * losses)))
        u = abs(tilt) * np.sqrt(weights @ (losses**2 * np.exp(tilt * losses)))
        return log(stats.norm.sf(w) + stats.norm.pdf(w) * (1 / u - 1 / w))

    expected = optimize.brentq(lambda x: compute_log_tail(x) - compute_log_tail(x / 10), 15e4, 3e5)
    monkeypatch.setattr(ties, "_CELL_COUNTS", (2**10, 2**10, 2**10, 2**11, 2**12))
    total = parse_distribution("mixture(0.5, fair(100, 800 to 1200), 0.5, fair(100, 8k to 12k))")
    assert total.quantile(0.5) == pytest.approx(expected, rel=1e-5)


def test_fixed_compound_balances_lognormal():
    n, count, large = np.arange(200), stats.poisson(2), stats.lognorm(0.4, scale=exp(16))

    def is_exceeded(x):
        return 0.99 * count.sf(x // 20e3) > 0.01 * count.pmf(n) @ large.cdf(x - 20e3 * n)

    expected = optimize.bisect(lambda x: is_exceeded(x) - 0.5, 1e4, 3e6)
    total = parse_total(format_risk(0.01, "lognormal(16, 0.4)"), "fair(2, 20k)")
    assert total.quantile(0.99) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("small", ["pert(100, 200, 500)", "lognormal(5, 1)"])
def test_sf_at_density_jump_beside_tiny_loss(small):
    # Only both losses together exceed 50M, and the large one's density there is 5 / 40M.
    total = parse_total(format_risk(0.5, "pert(10M, 50M, 50M)"), format_risk(0.5, small))
    expected = 0.25 * 5 / 40e6 * parse_distribution(small).mean
    assert total.sf(50e6) == pytest.approx(expected, rel=1e-4)


def test_poisson_density_jump_beside_tiny_loss():
    total = parse_total("fair(0.01, uniform(0, 50M))", format_risk(1, "pert(100, 300, 500)"))
    # The Poisson part's sf at 50M, as in the test below, plus its density there times 300.
    expected = 1 - exp(-0.01) * special.i0(0.2) + exp(-0.01) * 0.1 * special.i1(0.2) * 300 / 50e6
    assert total.sf(50e6) == pytest.approx(expected, rel=1e-4)


def test_large_fixed_loss_beside_tiny_loss():
    total = parse_total(format_risk(0.02, "50M"), format_risk(0.5, "pert(100, 300, 500)"))
    assert total.sf(50e6 + 300) == pytest.approx(0.02 * 0.5 * 0.5, rel=1e-4)
    assert total.limited_expected_value(50e6) == pytest.approx(0.02 * 50e6 + 0.98 * 150, rel=1e-6)


@pytest.mark.parametrize("rate", [0.01, 0.3, 2])
def test_poisson_sf_at_density_jump(rate):
    # The sum of n uniforms is at most their maximum with probability 1 / n!.
    expected = 1 - exp(-rate) * special.i0(2 * rate**0.5)
    actual = parse_distribution(f"fair({rate}, uniform(0, 1M))").sf(1e6)
    assert actual == pytest.approx(expected, rel=1e-4)
