"""FIT_LOSSES and TAIL_CHECK."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from riskxl.errors import InputError
from riskxl.functions import CATALOGUE
from riskxl.notation import parse_distribution

FIT_LOSSES, DIST_STAT, FAIR_ALE = map(CATALOGUE.get, ["FIT_LOSSES", "DIST_STAT", "FAIR_ALE"])

KNOWN = {
    "lognormal": (stats.lognorm(1.5, scale=math.exp(10)), {"mu": 10, "sigma": 1.5}),
    "gamma": (stats.gamma(3, scale=2000), {"shape": 3, "scale": 2000}),
    "weibull": (stats.weibull_min(0.6, scale=5e4), {"shape": 0.6, "scale": 5e4}),
    "pareto": (stats.pareto(1.1, scale=5000), {"alpha": 1.1}),
}
LOGNORMAL, PARETO = KNOWN["lognormal"][0], KNOWN["pareto"][0]


def build_levels(size):
    """Evenly spread levels give a sample without noise, so recovery can be held to 1%."""
    return (np.arange(size) + 0.5) / size


def build_quantile_sample(dist, size):
    return dist.ppf(build_levels(size))


def compare_families(losses, *options):
    header, *rows = FIT_LOSSES(losses, "compare", *options)
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


def run_tail_check(losses, **options):
    return dict(CATALOGUE["TAIL_CHECK"](losses, **options))


def extract_numbers(text):
    """The numbers of a distribution's text, in order."""
    tokens = text.translate(str.maketrans("(),=", "    ")).split()
    return [float(token) for token in tokens if not token[0].isalpha()]


@pytest.fixture(scope="module")
def danish(samples):
    return np.loadtxt(samples / "danish_fire.csv", skiprows=1)


@pytest.mark.parametrize("unrecorded", [0, 0.4])
@pytest.mark.parametrize("family", KNOWN)
def test_known_families_and_parameters_are_recovered(family, unrecorded):
    dist, expected = KNOWN[family]
    threshold = dist.ppf(unrecorded) if unrecorded else 0
    losses = build_quantile_sample(dist, 10_000)
    losses = losses[losses >= threshold]
    text = FIT_LOSSES(losses, None, threshold)
    assert text == FIT_LOSSES(losses, family, threshold)
    for name, value in expected.items():
        assert DIST_STAT(text, name) == pytest.approx(value, rel=0.01)
    # The result describes the recorded losses, as a recorded frequency needs.
    assert DIST_STAT(text, "median") == pytest.approx(np.median(losses), rel=0.01)
    assert FAIR_ALE("bernoulli(0.5)", text, stat="p75") == pytest.approx(np.median(losses), 0.01)


@pytest.mark.parametrize(
    ("family", "scipy_family"),
    [("lognormal", stats.lognorm), ("gamma", stats.gamma), ("weibull", stats.weibull_min)],
)
def test_fits_agree_with_scipy(family, scipy_family):
    losses = np.random.default_rng(4).lognormal(3, 1, 200)
    fitted = scipy_family(*scipy_family.fit(losses, floc=0))
    row = compare_families(losses)[family]
    assert row["Log-likelihood"] == pytest.approx(fitted.logpdf(losses).sum(), abs=1e-5)
    assert [row["Mean"], row["p99"]] == pytest.approx([fitted.mean(), fitted.ppf(0.99)], rel=1e-4)


@pytest.mark.parametrize("threshold", [0, 5000])
def test_log_likelihood_matches_fitted_distribution(threshold):
    losses = np.random.default_rng(5).lognormal([9, 10.5], [0.5, 1], (400, 2))
    losses = losses[losses >= threshold]
    rows = [
        row for row in compare_families(losses, threshold, 60_000).values() if row["Distribution"]
    ]
    assert len(rows) >= 5
    for row in rows:
        density = parse_distribution(row["Distribution"]).pdf(losses)
        assert row["Log-likelihood"] == pytest.approx(np.log(density).sum(), abs=1e-6)


@pytest.mark.parametrize("xi", [-0.2, 0, 0.5, 1.5])
def test_a_generalised_pareto_is_recovered(xi):
    losses = build_quantile_sample(stats.genpareto(xi, 1000, 700), 5000)
    found = FIT_LOSSES(losses, "gpd", 1000, stat=["xi", "scale"])
    assert found == [pytest.approx(xi, abs=0.005), pytest.approx(700, rel=0.01)]


def test_a_splice_is_recovered():
    body, p = stats.lognorm(0.8, scale=math.exp(9)), build_levels(10_000)
    start = body.ppf(0.9)
    tail = stats.genpareto(0.7, start, 30_000).ppf((p[p > 0.9] - 0.9) / 0.1)
    text = FIT_LOSSES(np.append(body.ppf(p[p < 0.9]), tail))
    assert text.startswith("splice(")
    assert extract_numbers(text) == pytest.approx([9, 0.8, start, 0.7, 30_000, start], rel=0.01)


@pytest.mark.parametrize(("size", "threshold"), [(2000, 0), (100_000, 0), (10_000, 5000)])
def test_a_mixture_is_recovered(size, threshold):
    routine, severe = (
        build_quantile_sample(stats.norm(9, 0.8), size * 9 // 10),
        build_quantile_sample(stats.norm(14), size // 10),
    )
    losses = np.exp(np.append(routine, severe))
    text = FIT_LOSSES(losses[losses >= threshold], None, threshold)
    found = [number for number in extract_numbers(text) if number != threshold]
    assert found == pytest.approx([0.9, 9, 0.8, 0.1, 14, 1], rel=0.01)


def test_small_lognormal_samples_usually_select_lognormal():
    samples = np.random.default_rng(6).lognormal(10, 1.5, (100, 12))
    assert sum(not FIT_LOSSES(losses).startswith("lognormal") for losses in samples) <= 10


def test_the_comparison_has_every_family_even_where_one_fails():
    table = compare_families([[1200, None], [3400, 150], [900, ""], [52_000, 7100]])
    assert len(table) == 6
    assert table["lognormal"]["Verdict"] == "Chosen"
    assert table["pareto"]["Mean"] == "infinite"
    assert table["mixture"]["Verdict"] == "Not fitted"
    assert table["mixture"]["Note"].startswith("At least 20 losses")


@pytest.mark.parametrize("family", ["lognormal", "gamma", "weibull", "splice"])
def test_a_family_that_needs_nearly_all_losses_unrecorded_is_refused(family):
    with pytest.raises(InputError, match="fewer than one loss in a million"):
        FIT_LOSSES(build_quantile_sample(PARETO, 2000), family, 5000)


def test_danish_fire_losses_above_ten(danish):
    for options in ({"threshold": 10}, {"threshold": 1, "tail_from": 10}):
        found = FIT_LOSSES(danish, "gpd", stat=["xi", "scale"], **options)
        assert found == pytest.approx([0.497, 6.975], abs=0.001)
    found = run_tail_check(danish, threshold=1, tail_from=10)
    assert (found["Losses"], found["Losses in tail"]) == (2167, 109)


def test_danish_fire_losses_spliced(danish):
    text = FIT_LOSSES(danish, "splice", 1, 10)
    assert extract_numbers(text)[-4:-2] == pytest.approx([0.497, 6.975], abs=0.001)
    assert CATALOGUE["DIST_EXCEED"](text, 10) == pytest.approx(109 / 2167)
    unaware = FIT_LOSSES(danish, "splice", stat=["p95", "p99"])
    assert unaware == pytest.approx(np.quantile(danish, [0.95, 0.99]), rel=0.06)


def test_danish_fire_fit_matches_observed_annual_losses(danish):
    # They cover eleven years.
    year = FAIR_ALE(len(danish) / 11, FIT_LOSSES(danish, None, 1), stat="median")
    assert year == pytest.approx(danish.sum() / 11, rel=0.1)
    assert run_tail_check(danish)["Recommendation"].startswith("Use a Pareto tail")


def test_descriptive_tail_statistics():
    found = run_tail_check(list(range(1, 101)))
    expected = {"Top 5% share": 490 / 5050, "p95/p90": 95.05 / 90.1, "p99/p95": 99.01 / 95.05}
    expected |= {"Tail from": 90, "Losses in tail": 10, "p95": 95.05, "p99": 99.01}
    # Binomial(100, 0.95) has its 5th percentile at 91 and its 95th at 98.
    expected |= {"p95 low": 91, "p95 high": 99, "p99 high": "unbounded"}
    assert {label: found[label] for label in expected} == pytest.approx(expected)


def test_the_lognormal_interval_uses_the_tabulated_tolerance_factor():
    losses = build_quantile_sample(LOGNORMAL, 30)
    logs = np.log(losses)
    factor = (math.log(run_tail_check(losses)["p95 high if lognormal"]) - logs.mean()) / logs.std(
        ddof=1
    )
    assert factor == pytest.approx(2.220, abs=0.0005)
    assert run_tail_check(losses)["p95 high"] == "unbounded"
    assert "30 losses say little" in run_tail_check(losses)["Recommendation"]


def test_intervals_have_nominal_coverage():
    checks = [run_tail_check(losses) for losses in PARETO.rvs((300, 200), np.random.default_rng(7))]
    for label, expected in (("Tail index", 1.1), ("p95", PARETO.ppf(0.95))):
        covered = np.mean(
            [each[f"{label} low"] < expected < each[f"{label} high"] for each in checks]
        )
        assert 0.85 < covered < 0.97


@pytest.mark.parametrize(
    ("dist", "verdict"),
    [
        (PARETO, "Use a Pareto tail"),
        (stats.lognorm(1), "Use a lognormal"),
        (stats.lognorm(2.5), "Use a lognormal"),
        (stats.expon(), "The tail is lighter"),
    ],
)
def test_large_sample_discriminates_tails(dist, verdict):
    assert run_tail_check(dist.rvs(20_000, np.random.default_rng(8)))["Recommendation"].startswith(
        verdict
    )


@pytest.mark.parametrize("size", [30, 300])
def test_heavy_lognormal_is_not_classified_as_pareto(size):
    samples = np.random.default_rng(9).lognormal(0, 2.5, (200, size))
    assert (
        sum("Use a Pareto" in run_tail_check(losses)["Recommendation"] for losses in samples) <= 10
    )


@pytest.mark.parametrize("name", ["FIT_LOSSES", "TAIL_CHECK"])
@pytest.mark.parametrize(
    ("losses", "options", "message"),
    [
        ([["Loss"], [5], [7]], {}, "row 1 of the range: 'Loss' is text"),
        ([[5, 6], [7, "#N/A"]], {}, "row 2, column 2 of the range: #N/A is an error"),
        ([[5], [True]], {}, "row 2 of the range: TRUE is not a number"),
        ([[5], [0]], {}, "row 2 of the range: 0 is not a loss"),
        ([[5], [-3]], {}, "row 2 of the range: -3 is not a loss"),
        ([5], {}, "at least 2 losses"),
        ([5] * 9, {}, "every loss is about 5"),
        ([5, 6, 7, 8, 9], {"threshold": 6}, r"5 is below the threshold \(6\)"),
        ([5, 6, 7, 8, 9], {"tail_from": 60}, r"tail_from \(60\) is outside"),
    ],
)
def test_bad_losses_are_reported(name, losses, options, message):
    with pytest.raises(InputError, match=f"^losses: {message}"):
        CATALOGUE[name](losses, **options)


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from([1.0, 100.0, 5000.0]) | st.floats(1, 1e12), min_size=2, max_size=40),
    st.sampled_from([0, 1]),
)
def test_degenerate_losses_give_complete_table_or_error(losses, threshold):
    for name, options in (("FIT_LOSSES", {"family": "compare"}), ("TAIL_CHECK", {})):
        try:
            table = CATALOGUE[name](losses, threshold=threshold, **options)
        except InputError as error:
            assert str(error).startswith("losses: ")
        else:
            for cell in (cell for row in table for cell in row):
                assert len(cell) <= 255 if isinstance(cell, str) else math.isfinite(cell)
