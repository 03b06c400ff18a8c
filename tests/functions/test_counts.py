"""FIT_COUNTS and COUNT_CHECK."""

import math

import numpy as np
import pytest
from scipy import optimize, stats

from riskxl.errors import InputError
from riskxl.functions import CATALOGUE

FIT_COUNTS, FAIR_ALE = map(CATALOGUE.get, ["FIT_COUNTS", "FAIR_ALE"])
BURSTS = [0, 0, 7, 1, 0, 12, 0, 2, 0, 0, 9, 0, 0, 3, 0, 25, 0, 0, 5, 0, 8, 0, 0, 4]


def run_count_check(counts):
    return dict(CATALOGUE["COUNT_CHECK"](counts))


def sample_counts(size, mean, k=None, p0=0.0):
    rng = np.random.default_rng(1)
    counts = rng.poisson(mean if k is None else rng.gamma(k, mean / k, size), size)
    return counts * (rng.random(size) >= p0)


def log_likelihood(counts, mean, k=None, p0=0.0):
    plain = stats.poisson(mean) if k is None else stats.nbinom(k, k / (k + mean))
    return np.log((1 - p0) * plain.pmf(counts) + p0 * (np.array(counts) == 0)).sum()


@pytest.mark.parametrize(
    ("family", "expected"),
    [
        ("poisson", {"mean": 2.5}),
        ("negbin", {"mean": 2.5, "k": 3}),
        ("zip", {"p0": 0.4, "mean": 3}),
        ("zinb", {"p0": 0.3, "mean": 8, "k": 2}),
    ],
)
def test_known_families_and_parameters_are_recovered(family, expected):
    counts = sample_counts(20_000, **expected)
    text = FIT_COUNTS(counts)
    assert text == FIT_COUNTS(counts, family)
    assert run_count_check(counts)["Family"] == family
    for name, value in expected.items():
        # The widest standard error, that of k, is about 2.5%.
        found = float(text.partition(f"{name}=")[2].split(",")[0].strip(")"))
        assert found == pytest.approx(value, rel=0.08)


def test_fit_matches_generic_likelihood_optimiser():
    header, *rows = FIT_COUNTS(BURSTS, "compare")
    table = {row[0]: dict(zip(header, row, strict=True)) for row in rows}
    bounds = {"mean": (0.1, 30), "k": (0.01, 100), "p0": (0, 0.95)}
    families = {"poisson": "mean", "negbin": "mean k", "zip": "mean p0", "zinb": "mean k p0"}
    for family, tokens in families.items():
        names = tokens.split()
        peak = optimize.minimize(
            lambda x, names=names: -log_likelihood(BURSTS, **dict(zip(names, x, strict=True))),
            [0.5] * len(names),
            bounds=[bounds[name] for name in names],
        )
        assert table[family]["Log-likelihood"] == pytest.approx(-peak.fun, abs=1e-5)
        assert table[family]["BIC"] == pytest.approx(2 * peak.fun + len(names) * math.log(24))
    assert [row[2] for row in rows] == sorted(row[2] for row in rows)
    assert table["poisson"]["Verdict"] == "Worse"
    assert [row[7] for row in rows if row[1] == "Chosen"] == [FIT_COUNTS(BURSTS)]


@pytest.mark.parametrize("family", ["best", "poisson", "negbin", "zip", "zinb"])
def test_underdispersed_counts_reduce_to_poisson(family):
    assert FIT_COUNTS([2, 3, None, 2, "", 3], family) == "poisson(mean=2.5)"


@pytest.mark.parametrize("family", ["poisson", "negbin", "zip", "zinb"])
def test_annual_fit_aggregates_monthly_fit(family):
    month, year = (FIT_COUNTS(BURSTS, family, periods) for periods in (1, 12))
    probabilities = -np.diff([1, *CATALOGUE["DIST_EXCEED"](month, list(range(400)))])
    total = np.polynomial.Polynomial(probabilities) ** 12
    assert FAIR_ALE(year, 1000) == pytest.approx(38_000)
    assert FAIR_ALE(year, 1000, stat="p99") == 1000 * np.searchsorted(total.coef.cumsum(), 0.99)


def test_a_table_holds_no_text_that_is_too_long_for_excel():
    table = {row[0]: row[7:] for row in FIT_COUNTS(BURSTS, "compare", 12)}
    assert table["poisson"] == ["poisson(mean=38)", ""]
    assert table["zinb"][0] == "" and "by name" in table["zinb"][1]


def test_a_year_of_zero_inflated_days_is_refused():
    assert FIT_COUNTS(BURSTS, "negbin", 365, "mean") == pytest.approx(365 * 76 / 24)
    with pytest.raises(InputError, match=r"^periods_per_year: .*by week"):
        FIT_COUNTS(BURSTS, "zip", 365)


def test_high_variance_ratio_is_insignificant_in_short_series():
    years = np.random.default_rng(2).poisson(2.5, (400, 12))
    checks = [run_count_check(months) for months in years]
    three_errors = 3 * math.sqrt(0.12 * 0.88 / 400)
    fired = np.mean([each["Variance over mean"] > 1.5 for each in checks])
    assert fired == pytest.approx(0.12, abs=three_errors)
    for test in ("Overdispersion p-value", "Trend p-value", "Excess zeros p-value"):
        assert 0.005 < np.mean([each[test] < 0.05 for each in checks]) < 0.07


@pytest.mark.parametrize(
    ("counts", "p_value"),
    [([3, 0, 0], 3 / 27), ([2, 1, 0], 21 / 27), ([1, 1, 1], 1), ([2] + [0] * 999, 1 / 1000)],
)
def test_overdispersion_in_a_short_series_is_exact(counts, p_value):
    assert run_count_check(counts)["Overdispersion p-value"] == pytest.approx(p_value)


@pytest.mark.parametrize(("size", "mean", "k"), [(12, 2.5, 2), (12, 40, 40), (400, 0.9, 6)])
def test_overdispersion_matches_multinomial_simulation(size, mean, k):
    counts = sample_counts(size, mean, k)
    thrown = np.random.default_rng(3).multinomial(counts.sum(), [1 / size] * size, 20_000)
    share = np.mean((thrown**2).sum(axis=1) >= counts @ counts)
    error = math.sqrt(share * (1 - share) / 20_000)
    assert run_count_check(counts)["Overdispersion p-value"] == pytest.approx(share, abs=4 * error)


def test_trend_overrides_overdispersion():
    rising = [1, 0, 2, 3, 2, 5, 6, 5, 9, 11, 10, 14]
    found = run_count_check(rising)
    assert found["Overdispersion p-value"] < 0.05
    assert found["Trend per period"] == pytest.approx(stats.linregress(range(12), rising).slope)
    assert "rising trend" in found["Recommendation"]
    assert "falling trend" in run_count_check(rising[::-1])["Recommendation"]
    assert "trend" not in run_count_check(BURSTS)["Recommendation"]


def test_blank_period_keeps_time_index():
    found = run_count_check([[1], [2], [None], [None], [5]])
    assert (found["Periods"], found["Trend per period"]) == (3, pytest.approx(1))


def test_zero_inflation_test_allows_for_overdispersion():
    bursty, inflated = (
        run_count_check(sample_counts(300, 2, k=0.5)),
        run_count_check(sample_counts(300, 6, p0=0.3)),
    )
    assert inflated["Excess zeros p-value"] < 0.05 < bursty["Excess zeros p-value"]
    assert bursty["Recommendation"].startswith("Use a negative binomial")
    assert inflated["Recommendation"].startswith("Use a zero-inflated Poisson")
    assert run_count_check([0, 1, 2, 1])["Zeros expected"] == pytest.approx(4 / math.e)


@pytest.mark.parametrize("name", ["FIT_COUNTS", "COUNT_CHECK"])
@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ([[1], ["Jan"], [2]], "row 2 of the range: 'Jan' is text"),
        ([[1], ["3"]], "row 2 of the range: '3' is text"),
        ([1, 2, "#REF!"], "column 3 of the range: #REF! is an error"),
        ([1, 2.5], "column 2 of the range: 2.5 is not a count"),
        ([1, -2], "column 2 of the range: -2 is not a count"),
        ([0, 0, 0], "every count is 0.*GAMMA_POST"),
        ([3, None], "at least 2 counts"),
    ],
)
def test_bad_counts_are_reported(name, counts, message):
    with pytest.raises(InputError, match=f"^counts: {message}"):
        CATALOGUE[name](counts)


def test_block_range_and_table_statistic_are_rejected():
    with pytest.raises(InputError, match="counts: a block"):
        run_count_check([[1, 2], [3, 4]])
    with pytest.raises(InputError, match="stat: a table"):
        FIT_COUNTS(BURSTS, "compare", stat="mean")
