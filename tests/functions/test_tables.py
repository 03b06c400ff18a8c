"""Points for charts, and seeded draws."""

import math

import numpy as np
import pytest
from scipy import stats

from riskxl.errors import InputError
from riskxl.functions import CATALOGUE

DIST_TABLE, DIST_SAMPLE = CATALOGUE["DIST_TABLE"], CATALOGUE["DIST_SAMPLE"]
CHARTS = ["exceedance", "cumulative", "density", "histogram"]


def get_chart_columns(*arguments, **named):
    return np.array(DIST_TABLE(*arguments, **named)).T


def test_each_chart_of_a_beta():
    beta = stats.beta(77, 1530)
    x = np.linspace(*beta.ppf([0.001, 0.999]), 50)
    heights = beta.sf(x), beta.cdf(x), beta.pdf(x), np.diff(beta.cdf(x), prepend=0)
    for chart, height in zip(CHARTS, heights, strict=True):
        assert get_chart_columns("beta(77, 1530)", chart) == pytest.approx(np.array([x, height]))


def test_a_pareto_is_a_straight_line_on_log_axes():
    table = get_chart_columns("pareto(1, 1)", points=4, low=1, high=1000, spacing="log")
    assert table == pytest.approx(np.array([[1, 10, 100, 1000], [1, 0.1, 0.01, 0.001]]))


def test_density_axis_excludes_pole():
    x, density = get_chart_columns("beta(0.5, 0.5)", "density")
    assert density == pytest.approx(stats.beta(0.5, 0.5).pdf(x))
    assert density.max() < 10 * density.min()


def test_count_axis_has_integer_steps():
    for chart in ("histogram", "density"):
        x, probabilities = get_chart_columns("poisson(2.5)", chart, 15)
        assert x.tolist() == list(range(15))
        assert probabilities == pytest.approx(stats.poisson.pmf(x, 2.5))


def test_histogram_starts_with_zero_loss_probability():
    x, probabilities = get_chart_columns("fair(0.5, gamma(1, 100))", "histogram", 20)
    events = np.arange(1, 30)[:, None]
    below = math.exp(-0.5) + (
        stats.poisson.pmf(events, 0.5) * stats.gamma.cdf(x / 100, events)
    ).sum(0)
    assert x[0] == 0
    assert probabilities.cumsum() == pytest.approx(below, rel=1e-4)


@pytest.mark.parametrize("spacing", ["linear", "log"])
@pytest.mark.parametrize("chart", CHARTS)
@pytest.mark.parametrize(
    "dist",
    [
        0,
        5,
        "fair(0, 100)",
        "fair(0.0001, 50k to 2M)",
        "fair(0.1, 1000000)",
        "fair(2, pareto(0.8, 1000))",
        "fair(40, lognormal(4.4, 0.4), beta(1.05, 10), 0.4, lognormal(4.6, 1.25))",
        "product(poisson(4), lognormal(4.6, 1.1))",
        "product(beta(77, 1530), beta(6, 171))",
        "bernoulli(0.2)",
        "negbin(500, 2)",
        "beta(0.5, 0.5)",
    ],
)
def test_any_distribution_gives_a_full_table_over_a_rising_axis(dist, chart, spacing):
    table = get_chart_columns(dist, chart, 12, spacing=spacing)
    assert table.shape == (2, 12)
    assert np.isfinite(table).all() and table.min() >= 0
    assert (np.diff(table[0]) > 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"low": 5, "high": 1}, r"low \(5\) is not below high \(1\)"),
        ({"low": 0, "spacing": "log"}, "low: 0 cannot be plotted on a log scale"),
        ({"points": 1e6}, "points: 1,000,000 is out of range"),
    ],
)
def test_an_impossible_axis_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        DIST_TABLE("uniform(1, 10)", **options)


def test_draws_follow_the_distribution_and_the_seed():
    draws = DIST_SAMPLE("lognormal(1, 0.5)", 2000, 7)
    assert np.shape(draws) == (2000, 1)
    assert stats.kstest(np.log(draws).ravel(), stats.norm(1, 0.5).cdf).pvalue > 0.001
    assert draws == DIST_SAMPLE("lognormal(mu=1, sigma=0.5)", 2000, 7)
    for other in (("lognormal(1, 0.5)", 2000, 8), ("lognormal(1, 0.6)", 2000, 7)):
        assert abs(stats.spearmanr(draws, DIST_SAMPLE(*other)).statistic) < 4 / 2000**0.5


def test_too_many_draws_are_refused():
    with pytest.raises(InputError, match="n: 2,000,000 is out of range"):
        DIST_SAMPLE(1, 2e6)
